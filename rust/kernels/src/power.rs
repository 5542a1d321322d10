//! Powers of vectors, with the same bits at every level.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use fearless_simd::prelude::*;

/// Adding this leaves a number's nearest integer in the low bits of the sum.
const ROUNDER: f64 = (3u64 << 51) as f64;
const MANTISSA: u64 = (1 << 52) - 1;

// The library's `to_bits` and `from_bits` are not always inlined, and then cost a call each.
#[inline(always)]
fn bits_of<S: Simd, V: SimdFloat<S>>(value: V) -> V::Bits {
    value.bitcast()
}

#[inline(always)]
fn from_bits<S: Simd, V: SimdFloat<S>>(bits: V::Bits) -> V {
    bits.bitcast()
}

/// Whether [`power`] gets there by multiplying.
#[inline(always)]
pub(crate) fn multiplies(exponent: f64) -> bool {
    f64::from(exponent as u32) == exponent && exponent <= 16.0
}

/// `base` to the power `exponent`, for `base >= 0` and `exponent > 0`. Small whole exponents
/// multiply, which is exact on integers; others have a relative error below 1e-12.
#[inline(always)]
pub(crate) fn power<S: Simd, V: SimdFloat<S, Element = f64>>(base: V, exponent: f64) -> V {
    if multiplies(exponent) {
        let mut product = base;
        for _ in 1..exponent as u32 {
            product *= base;
        }
        return product;
    }
    let zero = V::splat(base.token(), 0.0);
    base.simd_lt(f64::MIN_POSITIVE).select(zero, exp2(log2(base) * exponent))
}

#[inline(always)]
pub(crate) fn log2<S: Simd, V: SimdFloat<S, Element = f64>>(value: V) -> V {
    // Splits into 2^exponent * m with m in [sqrt(1/2), sqrt(2)), then ln m = 2 atanh(ratio).
    let shifted = bits_of(value) + (1f64.to_bits() - FRAC_1_SQRT_2.to_bits());
    let exponent = from_bits::<S, V>((shifted >> 52) | ROUNDER.to_bits()) - (ROUNDER + 1023.0);
    let mantissa = from_bits::<S, V>((shifted & MANTISSA) + FRAC_1_SQRT_2.to_bits());
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let square = ratio * ratio;
    let mut series = V::splat(value.token(), 1.0 / 19.0);
    for term in (0..9).rev() {
        series = series * square + 1.0 / f64::from(2 * term + 1);
    }
    exponent + series * ratio * (2.0 * LOG2_E)
}

#[inline(always)]
pub(crate) fn exp2<S: Simd, V: SimdFloat<S, Element = f64>>(value: V) -> V {
    exp2_each([value])[0]
}

/// Several vectors in step, since each series is one long chain of operations.
#[inline(always)]
pub(crate) fn exp2_each<S: Simd, V: SimdFloat<S, Element = f64>, const N: usize>(
    values: [V; N],
) -> [V; N] {
    const INVERSE_FACTORIALS: [f64; 13] = {
        let (mut table, mut n) = ([1.0; 13], 1);
        while n < 13 {
            table[n] = table[n - 1] / n as f64;
            n += 1;
        }
        table
    };
    let (mut scales, mut fractions) = (values, values);
    for at in 0..N {
        // At the limits the exponent field below reads as zero or infinity.
        let clamped = values[at].max(-1023.0).min(1024.0);
        let rounded = clamped + (ROUNDER + 1023.0);
        fractions[at] = (clamped - (rounded - (ROUNDER + 1023.0))) * LN_2;
        scales[at] = from_bits::<S, V>(bits_of(rounded) << 52);
    }
    let mut series = [V::splat(values[0].token(), INVERSE_FACTORIALS[12]); N];
    for term in (0..12).rev() {
        for at in 0..N {
            series[at] = series[at] * fractions[at] + INVERSE_FACTORIALS[term];
        }
    }
    for at in 0..N {
        series[at] *= scales[at];
    }
    series
}
