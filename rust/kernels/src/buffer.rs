//! Memory: large allocations, prefetching and shared writes.

use std::sync::atomic::AtomicU32;

use bytemuck::Zeroable;

/// A vector of zeros whose pages are first touched by the threads that fill it.
///
/// Faulting in small pages costs more than a pass over the data, so huge ones are asked for.
pub fn zeroed<T: Zeroable + Clone>(len: usize) -> Vec<T> {
    let mut values = bytemuck::zeroed_vec(len);
    advise_huge_pages(&mut values);
    values
}

#[cfg(target_os = "linux")]
#[expect(unsafe_code)]
fn advise_huge_pages<T>(values: &mut [T]) {
    const HUGE_PAGE: usize = 2 << 20;
    let start = values.as_mut_ptr().cast::<u8>();
    let skip = start.align_offset(HUGE_PAGE);
    let len = size_of_val(values).saturating_sub(skip) / HUGE_PAGE * HUGE_PAGE;
    if len > 0 {
        // SAFETY: the range lies inside `values`, and this advice never changes contents.
        unsafe { libc::madvise(start.add(skip).cast(), len, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
fn advise_huge_pages<T>(_: &mut [T]) {}

/// Starts bringing `values` into the cache.
#[inline(always)]
#[cfg_attr(target_arch = "x86_64", expect(unsafe_code))]
pub fn prefetch<T>(values: &[T]) {
    #[cfg(target_arch = "x86_64")]
    for line in values.chunks(64 / size_of::<T>()) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: every x86-64 processor has SSE, and a prefetch cannot fault.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(line.as_ptr().cast()) };
    }
    let _ = values;
}

/// Lets several threads write to scattered places in `values`.
#[expect(unsafe_code)]
pub fn as_atomics(values: &mut [u32]) -> &[AtomicU32] {
    const { assert!(align_of::<AtomicU32>() == align_of::<u32>()) };
    // SAFETY: the layouts are equal, and the exclusive borrow rules out plain accesses.
    unsafe { std::slice::from_raw_parts(values.as_mut_ptr().cast(), values.len()) }
}
