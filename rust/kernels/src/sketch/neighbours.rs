//! Which pairs may be within a radius, and which must be.

use fearless_simd::{mask32x16, prelude::*};

use super::column::{VECTORS, fold_min, greatest, list_lanes, load, not_above};
use super::{MARGIN, NORM, Sketcher, Workspace, floats};
use crate::level::vectorized;
use crate::{Lanes, TILE, first_lanes, lanes_of};

impl Sketcher {
    /// For each active query, the targets that `may` be within its squared radius and, among
    /// those, the ones that `must` be. Returns the queries that may have any; the masks of the
    /// others are not set.
    pub fn neighbours(
        &self,
        (queries, active): (&[Lanes<u32>], u64),
        squared_radii: &Lanes<f64>,
        targets: &[Lanes<u32>],
        work: &mut Workspace,
        (may, must): (&mut Lanes<u64>, &mut Lanes<u64>),
    ) -> u64 {
        vectorized!(simd => {
            let (mut listed, mut count) = ([0; TILE + 16], 0);
            for v in 0..VECTORS {
                let mask = mask32x16::from_bitmask(simd, active >> (16 * v) & 0xffff);
                list_lanes(simd, mask, 16 * v, &mut listed, &mut count);
            }
            let bounds = work.bounds.columns_mut();
            self.lower_bounds(targets, queries, &listed[..count], bounds);

            let (norms, residuals) = (load(simd, floats(&targets[NORM])), load(simd, self.residuals(targets)));
            let worst = greatest(residuals);
            let (mut radii, mut widest) = ([0.0; TILE], [0.0; TILE]);
            for (lane, residual) in self.residuals(queries).iter().enumerate() {
                radii[lane] = ((squared_radii[lane] * self.frame.scale * self.frame.scale) as f32).sqrt();
                widest[lane] = ((radii[lane] + residual + worst) * MARGIN).powi(2);
            }
            let mut found = 0;
            for (&lane, bounds) in listed[..count].iter().zip(bounds.iter()) {
                let least = fold_min(load(simd, bounds));
                found |= u64::from(least.simd_le(widest[lane as usize % TILE]).any_true()) << lane;
            }
            for lane in lanes_of(found) {
                let mut bounds = load(simd, &bounds[(active & first_lanes(lane)).count_ones() as usize]);
                let (residual, norm) = (self.residuals(queries)[lane], floats(&queries[NORM])[lane]);
                let mut limits = residuals;
                for v in 0..VECTORS {
                    let reach = (residuals[v] + (radii[lane] + residual)) * MARGIN;
                    limits[v] = reach * reach;
                }
                may[lane] = not_above(bounds, limits);
                for v in 0..VECTORS {
                    bounds[v] += (norms[v] + norm) * (2.1 * self.rounding);
                    let reach = -residuals[v] + (radii[lane] / MARGIN - residual);
                    limits[v] = reach * reach.abs();
                }
                must[lane] = not_above(bounds, limits) & may[lane];
            }
            found
        })
    }
}
