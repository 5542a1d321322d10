//! Random numbers that are the same on every platform and in every release.

use rand_xoshiro::rand_core::{Rng as _, SeedableRng};
use rand_xoshiro::{SplitMix64, Xoshiro256PlusPlus};

/// One stream of random numbers.
#[derive(Clone, Debug)]
pub(crate) struct Rng(Xoshiro256PlusPlus);

impl Rng {
    /// The stream of one task, so that it does not matter which thread runs it.
    pub(crate) fn new(seed: u64, task: u64) -> Self {
        let mixed = SplitMix64::seed_from_u64(seed).next_u64();
        Self(Xoshiro256PlusPlus::seed_from_u64(mixed ^ task))
    }

    /// A seed for a whole job of its own.
    pub(crate) fn seed(&mut self) -> u64 {
        self.0.next_u64()
    }

    /// Uniform on [0, 1).
    pub(crate) fn uniform(&mut self) -> f64 {
        (self.0.next_u64() >> 11) as f64 / (1u64 << 53) as f64
    }
}

/// The index at which the running sum of `costs` passes `left`, which keeps the remainder.
/// Whatever rounding does, an index of zero cost is picked only if all are zero.
pub(crate) fn pick(costs: impl Iterator<Item = f64>, left: &mut f64) -> usize {
    let mut picked = 0;
    for (index, cost) in costs.enumerate().filter(|&(_, cost)| cost > 0.0) {
        picked = index;
        if *left < cost {
            break;
        }
        *left -= cost;
    }
    picked
}
