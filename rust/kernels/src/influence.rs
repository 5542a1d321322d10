//! Sums of influences that fall with distance, with the same bits at every level.

use std::f64::consts::LOG2_E;

use fearless_simd::{f64x8, prelude::*};

use crate::level::vectorized;
use crate::power::{exp2, power};
use crate::{Lanes, TILE, Tiles};

const VECTORS: usize = TILE / 8;

/// What Gaussians of unit deviation, one on each row, add up to at a point.
#[derive(Clone, Copy, Debug)]
pub struct Pull {
    /// The sum of weight times influence.
    pub density: f64,
    /// The same sum, with each term times its squared distance.
    pub spread: f64,
    /// The place of the nearest row within the limit, and its squared distance.
    pub nearest: Option<(usize, f64)>,
}

impl Pull {
    /// Sums `exp((offset - r²) / 2)` over the rows of the `listed` tiles whose `r²` is within
    /// `limit`. `moments` gets the like sums of the differences from the point, in eight parts for
    /// each column. Spare lanes must weigh zero.
    pub fn at(
        point: &[f64],
        (tiles, weights, listed): (&Tiles<f64>, &[Lanes<f64>], &[u32]),
        (offset, limit): (f64, f64),
        moments: &mut [[f64; 8]],
    ) -> Self {
        moments.fill([0.0; 8]);
        let (mut sums, mut nearest) = ([[0.0; 8]; 2], (usize::MAX, f64::INFINITY));
        vectorized!(simd => {
            let (zero, far) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, f64::INFINITY));
            let (mut density, mut spread) = (zero, zero);
            for &at in listed {
                let (tile, weights) = (tiles.tile(at as usize), &weights[at as usize]);
                let mut terms = [zero; VECTORS];
                for (column, &value) in tile.iter().zip(point) {
                    for v in 0..VECTORS {
                        let difference = f64x8::from_slice(simd, &column[8 * v..][..8]) - value;
                        terms[v] += difference * difference;
                    }
                }
                let mut least = far;
                for v in 0..VECTORS {
                    let weight = f64x8::from_slice(simd, &weights[8 * v..][..8]);
                    terms[v] = weight.simd_gt(zero).select(terms[v], far);
                    least = least.min(terms[v]);
                }
                let least = least.reduce_min();
                if least > limit {
                    continue;
                }
                if least < nearest.1 {
                    let mut lanes = 0;
                    for v in 0..VECTORS {
                        lanes |= terms[v].simd_eq(least).to_bitmask() << (8 * v);
                    }
                    nearest = (at as usize * TILE + lanes.trailing_zeros() as usize, least);
                }
                for v in 0..VECTORS {
                    // Capped, since subnormal results would be slow.
                    let (counts, squared) = (terms[v].simd_le(limit), terms[v].min(limit));
                    let weight = f64x8::from_slice(simd, &weights[8 * v..][..8]);
                    let influence = exp2((squared - offset) * (-0.5 * LOG2_E));
                    terms[v] = counts.select(influence * weight, zero);
                    density += terms[v];
                    spread += terms[v] * squared;
                }
                for ((column, &value), moment) in tile.iter().zip(point).zip(&mut *moments) {
                    let mut parts = terms;
                    for v in 0..VECTORS {
                        parts[v] *= f64x8::from_slice(simd, &column[8 * v..][..8]) - value;
                    }
                    let [a, b, c, d, e, f, g, h] = parts;
                    let sum = ((a + b) + (c + d)) + ((e + f) + (g + h));
                    (f64x8::from_slice(simd, moment) + sum).store_slice(moment);
                }
            }
            density.store_slice(&mut sums[0]);
            spread.store_slice(&mut sums[1]);
        });
        let [density, spread] = sums.map(|parts| parts.iter().sum());
        Self { density, spread, nearest: nearest.1.is_finite().then_some(nearest) }
    }
}

/// The sum of `distance^-exponent` over distances above zero, kept as a multiple of its greatest
/// term so that no exponent overflows it.
#[derive(Clone, Copy, Debug)]
pub struct InversePowers {
    /// The least distance above zero.
    pub least: f64,
    /// The sum of `(least / distance)^exponent`.
    pub sum: f64,
}

impl InversePowers {
    /// The sum of no terms.
    pub const NONE: Self = Self { least: f64::INFINITY, sum: 0.0 };

    /// Adds some distances.
    pub fn add(&mut self, distances: &[Lanes<f64>], exponent: f64) {
        let (vectors, before) = (distances.as_flattened().as_chunks::<8>().0, *self);
        vectorized!(simd => {
            let (zero, mut least) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, before.least));
            for values in vectors {
                let values = f64x8::from_slice(simd, values);
                least = values.simd_gt(zero).select(least.min(values), least);
            }
            self.least = least.reduce_min();
            if self.least.is_finite() {
                let (least, mut sums, mut parts) = (f64x8::splat(simd, self.least), zero, [0.0; 8]);
                for values in vectors {
                    let values = f64x8::from_slice(simd, values);
                    let term = power(least / values.max(least), exponent);
                    sums += values.simd_gt(zero).select(term, zero);
                }
                sums.store_slice(&mut parts);
                let rescaled = power(least / before.least, exponent)[0] * before.sum;
                self.sum = rescaled + parts.iter().sum::<f64>();
            }
        });
    }
}
