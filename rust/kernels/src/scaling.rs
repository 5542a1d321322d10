//! Measuring and changing the scale of columns. NaN is a blank.

use fearless_simd::{f64x8, prelude::*};

use crate::level::vectorized;
use crate::rows::add_lanes;
use crate::{Lanes, TILE};

/// Weighted sums over a column's values that are neither blank nor weightless.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moments {
    /// Their weight.
    pub weight: f64,
    /// The sum of their deviations.
    pub sum: f64,
    /// The sum of the absolute deviations.
    pub absolute: f64,
    /// The sum of the squared deviations.
    pub squared: f64,
    /// The least value.
    pub low: f64,
    /// The greatest.
    pub high: f64,
}

impl Moments {
    /// Those of no values.
    pub const NONE: Self = Self {
        weight: 0.0,
        sum: 0.0,
        absolute: 0.0,
        squared: 0.0,
        low: f64::INFINITY,
        high: f64::NEG_INFINITY,
    };

    /// Those of two sets of values together.
    pub fn join(self, other: Self) -> Self {
        Self {
            weight: self.weight + other.weight,
            sum: self.sum + other.sum,
            absolute: self.absolute + other.absolute,
            squared: self.squared + other.squared,
            low: self.low.min(other.low),
            high: self.high.max(other.high),
        }
    }
}

/// Adds a run of tiles to each column's moments. A value deviates by `(value - centre) * factor`,
/// for the column's pair in `frames`. `weights` has an entry for each tile.
pub fn add_moments(
    tiles: &[Lanes<f64>],
    weights: &[Lanes<f64>],
    frames: &[(f64, f64)],
    moments: &mut [Moments],
) {
    vectorized!(simd => for (column, (moments, &(centre, factor))) in moments.iter_mut().zip(frames).enumerate() {
        let zero = f64x8::splat(simd, 0.0);
        let (mut weight, mut sum, mut absolute, mut squared) = (zero, zero, zero, zero);
        let (mut low, mut high) = (f64x8::splat(simd, moments.low), f64x8::splat(simd, moments.high));
        for (lanes, weights) in tiles[column..].iter().step_by(frames.len()).zip(weights) {
            for first in (0..TILE).step_by(8) {
                let values = f64x8::from_slice(simd, &lanes[first..][..8]);
                let weights = f64x8::from_slice(simd, &weights[first..][..8]);
                let counts = values.simd_eq(values) & weights.simd_gt(zero);
                let deviation = counts.select((values - centre) * factor, zero);
                let weighted = weights * deviation;
                weight += counts.select(weights, zero);
                sum += weighted;
                absolute += weighted.abs();
                squared += weighted * deviation;
                low = counts.select(low.min(values), low);
                high = counts.select(high.max(values), high);
            }
        }
        *moments = moments.join(Moments {
            weight: add_lanes(weight),
            sum: add_lanes(sum),
            absolute: add_lanes(absolute),
            squared: add_lanes(squared),
            low: low.reduce_min(),
            high: high.reduce_max(),
        });
    });
}

/// Compiles `$name` for one float type. The arithmetic is in `f64` for both.
macro_rules! rescale {
    ($name:ident, $float:ty) => {
        /// Writes `(value - centre) / scale` or, to `undo` that, `value * scale + centre`, where the
        /// two patterns repeat along the values. Returns whether no value is beyond `limit`.
        pub fn $name(
            values: &[$float],
            (centres, scales): (&[f64], &[f64]),
            (undo, limit): (bool, f64),
            out: &mut [$float],
        ) -> bool {
            let mut beyond = 0u64;
            vectorized!(_ => for (values, out) in values.chunks(centres.len()).zip(out.chunks_mut(centres.len())) {
                for ((&value, out), (centre, scale)) in values.iter().zip(out).zip(centres.iter().zip(scales)) {
                    let value = f64::from(value);
                    beyond += u64::from(value.abs() > limit);
                    *out = (if undo { value * scale + centre } else { (value - centre) / scale }) as $float;
                }
            });
            beyond == 0
        }
    };
}
rescale!(rescale_single, f32);
rescale!(rescale_double, f64);
