//! Lower bounds on the distances themselves, for sums over them.

use fearless_simd::prelude::*;

use super::column::{VECTORS, load};
use super::{MARGIN, Precision, Sketcher, Workspace};
use crate::level::vectorized;
use crate::{Lanes, TILE, lanes_of};

impl Sketcher {
    /// Finds the active probes that may be nearer to some row of `tile` than the row's squared
    /// ceiling, from [`Self::bound_above`]. Each of those gets an entry of `out`: lower bounds on
    /// its distances or, given a `square_factor`, on that multiple of their squares.
    pub fn floors(
        &self,
        (tile, ceilings): (&[Lanes<u32>], &Lanes<f32>),
        (probes, active): (&[Lanes<u32>], u64),
        square_factor: Option<f64>,
        work: &mut Workspace,
        out: &mut [Lanes<f64>],
    ) -> u64 {
        work.open.clear();
        work.open.extend(lanes_of(active).map(|lane| lane as u32));
        let bounds = work.bounds.columns_mut();
        self.lower_bounds(tile, probes, &work.open, bounds);
        let unit = self.frame.scale.recip();
        let mut near = 0u64;
        vectorized!(simd => {
            let (ceilings, residuals) = (load(simd, ceilings), load(simd, self.residuals(tile)));
            for (&probe, bounds) in work.open.iter().zip(&*bounds) {
                let mut bounds = load(simd, bounds);
                let mut excess = bounds[0] - ceilings[0];
                for v in 1..VECTORS {
                    excess = excess.min(bounds[v] - ceilings[v]);
                }
                if self.precision == Precision::Float && !excess.simd_lt(0.0).any_true() {
                    continue;
                }
                let (residual, mut floors) = (self.residuals(probes)[probe as usize], [0.0; TILE]);
                for v in 0..VECTORS {
                    bounds[v] = bounds[v].max(0.0).sqrt() * (1.0 / MARGIN) - (residuals[v] + residual);
                    bounds[v].max(0.0).store_slice(&mut floors[16 * v..][..16]);
                }
                let out = &mut out[near.count_ones() as usize];
                for lane in 0..TILE {
                    out[lane] = f64::from(floors[lane]) * unit;
                }
                if let Some(factor) = square_factor {
                    for lane in 0..TILE {
                        out[lane] = out[lane] * out[lane] * factor;
                    }
                }
                near |= 1 << probe;
            }
        });
        near
    }
}
