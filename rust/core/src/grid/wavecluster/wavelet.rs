//! The approximation band of a wavelet transform, over occupied cells.

use crate::error::require;
use crate::structures::sparse_grid::{Grouping, SparseGrid};
use crate::{Context, Result};

/// A transform may make this many cells, or [`MAX_GROWTH`] times those that it starts from.
const ALWAYS_ALLOWED: f64 = 8e6;
const MAX_GROWTH: f64 = 16.0;

const ROOT_3: f64 = 1.732_050_807_568_877_2;

/// A low-pass filter, scaled to sum to 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wavelet {
    /// The mean of two cells.
    Haar,
    /// Cohen-Daubechies-Feauveau (2,2), whose negative taps sharpen borders.
    Cdf22,
    /// Daubechies' filter with four taps.
    Daubechies4,
}

impl Wavelet {
    /// The taps, and the offset of the first: `out[j]` sums `taps[t] * in[2j + offset + t]`.
    fn filter(self) -> (&'static [f64], i32) {
        const DAUBECHIES: [f64; 4] = [
            (1.0 + ROOT_3) / 8.0,
            (3.0 + ROOT_3) / 8.0,
            (3.0 - ROOT_3) / 8.0,
            (1.0 - ROOT_3) / 8.0,
        ];
        match self {
            Self::Haar => (&[0.5, 0.5], 0),
            Self::Cdf22 => (&[-0.125, 0.25, 0.75, 0.25, -0.125], -2),
            Self::Daubechies4 => (&DAUBECHIES, 0),
        }
    }

    /// The whole cells to add to a coordinate before halving it `level` times, so that it lands in
    /// the coarse cell whose filter is centred on it.
    pub(super) fn delay(self, level: u32) -> i32 {
        let (taps, offset) = self.filter();
        let centre: f64 = taps.iter().zip(offset..).map(|(tap, at)| tap * f64::from(at)).sum();
        ((0.5 - centre) * f64::from((1 << level) - 1)) as i32
    }

    /// One level of the transform along `axes`, with zeros outside the grid.
    pub(super) fn halve(
        self,
        grid: &SparseGrid,
        axes: &[usize],
        context: &Context,
    ) -> Result<SparseGrid> {
        if self == Self::Haar || axes.is_empty() {
            return self.pass(grid, axes, context);
        }
        let (len, limits) = (grid.cells().len() as f64, grid.cells().limits());
        let spread = self.filter().0.len() as f64 / 2.0;
        let side = |&axis: &usize| f64::from(limits[axis].1 - limits[axis].0) / 2.0 + spread;
        let most = (len * spread.powi(axes.len() as i32)).min(axes.iter().map(side).product());
        require!(
            most <= ALWAYS_ALLOWED.max(MAX_GROWTH * len),
            "wavelet",
            "would spread {len} cells over up to {most:.1e} in {} columns; use wavelet=\"haar\", \
             which spreads none, a lower n_cells, or fewer columns",
            axes.len()
        );
        let first = self.pass(grid, &axes[..1], context)?;
        axes[1..].chunks(1).try_fold(first, |grid, axis| self.pass(&grid, axis, context))
    }

    /// Filters one axis or, with Haar's filter, any number at once.
    fn pass(self, grid: &SparseGrid, axes: &[usize], context: &Context) -> Result<SparseGrid> {
        let ((taps, offset), cells) = (self.filter(), grid.cells());
        // A cell meets every other tap. Each meeting is an item, and some items stay unused.
        let slots = taps.len().div_ceil(2).next_power_of_two().ilog2();
        let source = |item: usize| (item >> slots, (item & ((1 << slots) - 1)) as i32);
        let tap = |at: i32, slot: i32| taps.get((((at - offset) & 1) + 2 * slot) as usize);
        let target = |at: i32, slot: i32| ((at - offset) >> 1) - slot;
        let mut limits = cells.limits();
        for &axis in axes {
            limits[axis] = (target(limits[axis].0, (1 << slots) - 1), target(limits[axis].1, 0));
        }
        if let (2, &[axis]) = (cells.width(), axes) {
            // With a known width, a point stays in registers.
            let locate = |item, point: &mut [i32]| {
                let (cell, slot) = source(item);
                let at = cells.at(cell);
                let moved = target(at[axis], slot);
                (point[0], point[1]) = if axis == 0 { (moved, at[1]) } else { (at[0], moved) };
                tap(at[axis], slot).is_some()
            };
            let value = |item| {
                let (cell, slot) = source(item);
                grid.values()[cell] * tap(cells.at(cell)[axis], slot).unwrap_or(&0.0)
            };
            let grouping = Grouping::new(cells.len() << slots, &limits, locate, context)?;
            return grouping.into_grid(value, context);
        }
        let locate = |item, point: &mut [i32]| {
            let (cell, slot) = source(item);
            point.iter_mut().zip(cells.at(cell)).for_each(|(out, &at)| *out = at);
            axes.iter().all(|&axis| {
                let is_used = tap(point[axis], slot).is_some();
                point[axis] = target(point[axis], slot);
                is_used
            })
        };
        let value = |item| {
            let (cell, slot) = source(item);
            let taps = axes.iter().filter_map(|&axis| tap(cells.at(cell)[axis], slot));
            grid.values()[cell] * taps.product::<f64>()
        };
        Grouping::new(cells.len() << slots, &limits, locate, context)?.into_grid(value, context)
    }
}
