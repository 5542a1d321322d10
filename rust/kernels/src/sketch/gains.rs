//! Bounds on what a new centre would gain, for seeding.

use fearless_simd::{f32x16, prelude::*};

use super::column::{VECTORS, load};
use super::{Centres, MARGIN, Precision, Sketcher, Workspace};
use crate::level::vectorized;
use crate::{Lanes, TILE};

impl Sketcher {
    /// For each trial centre, finds the rows of a run of tiles that it may bring nearer, and
    /// returns an upper bound on the weighted sum of their gains in squared distance.
    ///
    /// `current` holds each row's squared distance from [`Self::bound_above`]; weights are at most
    /// 1, and trials at most 64. `nearer` gets one mask a trial for each tile.
    pub fn gains(
        &self,
        tiles: &[Lanes<u32>],
        (current, weights): (&[Lanes<f32>], Option<&[Lanes<f32>]>),
        trials: &Centres<'_>,
        work: &mut Workspace,
        nearer: &mut [u64],
    ) -> Vec<f64> {
        let n_trials = trials.all.len();
        let bounds = &mut work.bounds.columns_mut()[..n_trials];
        let trial_residuals = self.residuals(trials.sketches.tile(0));
        let mut totals = vec![[0.0; 16]; n_trials];
        for (t, tile) in tiles.chunks(self.height()).enumerate() {
            self.lower_bounds(tile, trials.sketches.columns(), &trials.all, bounds);
            vectorized!(simd => {
                let current = load(simd, &current[t]);
                let weights = load(simd, weights.map_or(&[1.0; TILE], |weights| &weights[t]));
                let residuals = load(simd, self.residuals(tile));
                for (trial, total) in totals.iter_mut().enumerate() {
                    let bounds = load(simd, &bounds[trial]);
                    let (mut sum, mut mask) = (f32x16::from_slice(simd, total), 0);
                    for v in 0..VECTORS {
                        let mut lower = bounds[v].max(0.0);
                        if self.precision == Precision::Byte {
                            let error = residuals[v] + trial_residuals[trial];
                            let distance = (lower.sqrt() * (1.0 / MARGIN) - error).max(0.0);
                            lower = distance * distance;
                        }
                        mask |= lower.simd_lt(current[v]).to_bitmask() << (16 * v);
                        sum = (current[v] - lower).max(0.0).mul_add(weights[v], sum);
                    }
                    sum.store_slice(total);
                    nearer[t * n_trials + trial] = mask;
                }
            });
        }
        let additions = (VECTORS * current.len() + 16) as f64;
        let factor = (1.0 + additions * f64::from(f32::EPSILON)) / self.frame.scale.powi(2);
        let underflow = f32::MIN_POSITIVE * additions as f32;
        totals
            .iter()
            .map(|total| f64::from(total.iter().sum::<f32>() + underflow) * factor)
            .collect()
    }
}
