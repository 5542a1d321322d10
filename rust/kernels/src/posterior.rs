//! Bayes' rule for a tile of rows, with the same bits at every level.

use std::f64::consts::{LN_2, LOG2_E};

use fearless_simd::{f64x8, prelude::*};

use crate::level::{has_many_registers, vectorized};
use crate::power::{exp2_each, log2};
use crate::{Lanes, TILE};

/// A class this far below a row's best, in natural logarithms, gets exactly nothing: products of
/// smaller shares would be subnormal, and slow.
const NEGLIGIBLE: f64 = -460.0;

/// Turns each class's log joint densities into its responsibilities, and returns the log density
/// of each row. Minus infinity is a density of zero; a row that has no other is shared equally.
pub fn posterior(joint: &mut [Lanes<f64>]) -> Lanes<f64> {
    let mut densities = [0.0; TILE];
    vectorized!(simd => if has_many_registers(simd) {
        normalise::<_, 8>(simd, joint, &mut densities);
    } else {
        normalise::<_, 4>(simd, joint, &mut densities);
    });
    densities
}

/// Works on `V` vectors at a time.
#[inline(always)]
fn normalise<S: Simd, const V: usize>(simd: S, joint: &mut [Lanes<f64>], out: &mut Lanes<f64>) {
    let (lanes, zero) = (S::f64s::LEN, S::f64s::splat(simd, 0.0));
    for strip in 0..TILE / (V * lanes) {
        let (mut best, mut totals) = ([S::f64s::splat(simd, f64::NEG_INFINITY); V], [zero; V]);
        let start = strip * V * lanes;
        for class in joint.iter() {
            let values = &class[start..][..V * lanes];
            for v in 0..V {
                best[v] = best[v].max(S::f64s::from_slice(simd, &values[v * lanes..][..lanes]));
            }
        }
        for class in joint.iter_mut() {
            let (values, mut powers) = (&mut class[start..][..V * lanes], [zero; V]);
            for v in 0..V {
                let value = S::f64s::from_slice(simd, &values[v * lanes..][..lanes]);
                let gap = value.simd_eq(best[v]).select(zero, value - best[v]);
                powers[v] =
                    gap.simd_gt(NEGLIGIBLE).select(gap * LOG2_E, S::f64s::splat(simd, -1023.0));
            }
            let shares = exp2_each(powers);
            for v in 0..V {
                shares[v].store_slice(&mut values[v * lanes..][..lanes]);
                totals[v] += shares[v];
            }
        }
        for v in 0..V {
            (best[v] + log2(totals[v]) * LN_2).store_slice(&mut out[start + v * lanes..][..lanes]);
            totals[v] = S::f64s::splat(simd, 1.0) / totals[v];
        }
        for class in joint.iter_mut() {
            let values = &mut class[start..][..V * lanes];
            for v in 0..V {
                let shares = &mut values[v * lanes..][..lanes];
                (S::f64s::from_slice(simd, shares) * totals[v]).store_slice(shares);
            }
        }
    }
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
