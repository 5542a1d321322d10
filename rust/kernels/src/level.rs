//! The choice of instruction set, made at run time.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use fearless_simd::{Level, Simd, SimdBase};

/// The names that [`limit`] accepts, from narrowest to widest.
pub const NAMES: [&str; 3] = ["baseline", "avx2", "avx512"];

static CEILING: AtomicU8 = AtomicU8::new(u8::MAX);

/// Keeps kernels at or below the named level. Returns false if there is no such name.
pub fn limit(name: &str) -> bool {
    let rank = NAMES.iter().position(|known| *known == name);
    rank.inspect(|&rank| CEILING.store(rank as u8, Relaxed)).is_some()
}

/// The name of the level in use. The baseline is SSE2 on x86-64 and NEON on AArch64.
pub fn name() -> &'static str {
    NAMES[rank(current())]
}

/// Runs `test` at each level that this processor has.
pub fn for_each(mut test: impl FnMut()) {
    static ONE_AT_A_TIME: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock();
    let before = CEILING.load(Relaxed);
    for ceiling in 0..=rank(Level::new()) {
        CEILING.store(ceiling as u8, Relaxed);
        test();
    }
    CEILING.store(before, Relaxed);
}

pub(crate) fn rank(level: Level) -> usize {
    match level {
        #[cfg(target_arch = "x86_64")]
        Level::Avx512(_) => 2,
        #[cfg(target_arch = "x86_64")]
        Level::Avx2(_) => 1,
        _ => 0,
    }
}

#[inline]
pub(crate) fn current() -> Level {
    let best = Level::new();
    match CEILING.load(Relaxed) {
        0 => Level::baseline(),
        #[cfg(target_arch = "x86_64")]
        1 => best.as_avx2().map_or(best, Simd::level),
        _ => best,
    }
}

/// Whether the level has 32 vector registers, and not 16.
#[inline(always)]
pub(crate) fn has_many_registers<S: Simd>(_: S) -> bool {
    S::f64s::LEN == 8 || cfg!(target_arch = "aarch64")
}

/// Compiles the body once for each level and runs the current one. Whatever the body calls must
/// be `#[inline(always)]`, closures included, or it is compiled for the baseline.
macro_rules! vectorized {
    ($simd:pat => $body:expr) => {
        fearless_simd::dispatch!($crate::level::current(), $simd => $body)
    };
}
pub(crate) use vectorized;
