//! Bayes' rule for a tile of rows, with the same bits at every level.

use std::f64::consts::{LN_2, LOG2_E};

use fearless_simd::{f64x8, prelude::*};

use crate::level::vectorized;
use crate::power::{exp2, log2};
use crate::{Lanes, TILE};

/// A class this far below a row's best, in natural logarithms, gets exactly nothing: products of
/// smaller shares would be subnormal, and slow.
const NEGLIGIBLE: f64 = -460.0;

/// Turns each class's log joint densities into its responsibilities, and returns the log density
/// of each row. Minus infinity is a density of zero; a row that has no other is shared equally.
pub fn posterior(joint: &mut [Lanes<f64>]) -> Lanes<f64> {
    let mut densities = [0.0; TILE];
    vectorized!(simd => for at in (0..TILE).step_by(8) {
        let zero = f64x8::splat(simd, 0.0);
        let (mut best, mut total) = (f64x8::splat(simd, f64::NEG_INFINITY), zero);
        for class in joint.iter() {
            best = best.max(f64x8::from_slice(simd, &class[at..][..8]));
        }
        for class in joint.iter_mut() {
            let value = f64x8::from_slice(simd, &class[at..][..8]);
            let gap = value.simd_eq(best).select(zero, value - best);
            let share = exp2(gap.max(NEGLIGIBLE) * LOG2_E);
            let share = gap.simd_gt(NEGLIGIBLE).select(share, zero);
            share.store_slice(&mut class[at..][..8]);
            total += share;
        }
        let scale = f64x8::splat(simd, 1.0) / total;
        for class in joint.iter_mut() {
            let shares = &mut class[at..][..8];
            (f64x8::from_slice(simd, shares) * scale).store_slice(shares);
        }
        (best + log2(total) * LN_2).store_slice(&mut densities[at..][..8]);
    });
    densities
}

/// The class of greatest value in each lane; the first on a tie.
pub fn likeliest(joint: &[Lanes<f64>]) -> Lanes<u32> {
    let mut classes = [0.0; TILE];
    vectorized!(simd => for at in (0..TILE).step_by(8) {
        let (mut best, mut found) = (f64x8::splat(simd, f64::NEG_INFINITY), f64x8::splat(simd, 0.0));
        for (class, values) in (0u32..).zip(joint) {
            let value = f64x8::from_slice(simd, &values[at..][..8]);
            found = value.simd_gt(best).select(f64x8::splat(simd, f64::from(class)), found);
            best = best.max(value);
        }
        found.store_slice(&mut classes[at..][..8]);
    });
    classes.map(|class| class as u32)
}
