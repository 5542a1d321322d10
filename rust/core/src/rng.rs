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

    /// The stream of task 0 once `drawn` numbers are taken, in time that grows with their digits.
    ///
    /// A step is linear over GF(2), so `drawn` steps are `x^drawn` modulo its polynomial.
    pub(crate) fn after(seed: u64, drawn: u64) -> Self {
        let mut jump = [1, 0, 0, 0];
        for bit in (0..u64::BITS - drawn.leading_zeros()).rev() {
            jump = evaluate(jump, jump, times_x);
            if (drawn >> bit) & 1 == 1 {
                jump = times_x(jump);
            }
        }
        let mut mixer = SplitMix64::seed_from_u64(SplitMix64::seed_from_u64(seed).next_u64());
        let state = evaluate(jump, [(); 4].map(|()| mixer.next_u64()), step);
        let bytes = state.map(u64::to_le_bytes);
        Self(Xoshiro256PlusPlus::from_seed(std::array::from_fn(|at| bytes[at / 8][at % 8])))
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

/// A state of the generator, or a polynomial over GF(2) with its lowest term first.
type Bits = [u64; 4];

/// The characteristic polynomial of [`step`], without its leading term.
const POLYNOMIAL: Bits =
    [0x9d11_6f2b_b0f0_f001, 0x0280_002b_cefd_1a5e, 0x04b4_edcf_2625_9f85, 0x0003_c03c_3f3e_cb19];

/// The generator's change of state, which its crate does not expose.
fn step([a, b, c, d]: Bits) -> Bits {
    [a ^ b ^ d, a ^ b ^ c, a ^ c ^ (b << 17), (b ^ d).rotate_left(45)]
}

fn times_x([a, b, c, d]: Bits) -> Bits {
    let shifted = [a << 1, (b << 1) | (a >> 63), (c << 1) | (b >> 63), (d << 1) | (c >> 63)];
    std::array::from_fn(|at| shifted[at] ^ (POLYNOMIAL[at] * (d >> 63)))
}

/// A polynomial in the linear map `x`, applied to `value`.
fn evaluate(polynomial: Bits, mut value: Bits, x: fn(Bits) -> Bits) -> Bits {
    let mut sum = [0; 4];
    for term in 0..256 {
        if (polynomial[term / 64] >> (term % 64)) & 1 == 1 {
            sum = std::array::from_fn(|at| sum[at] ^ value[at]);
        }
        value = x(value);
    }
    sum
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
