//! Which cells of a transformed grid are significant.

use crate::error::require;
use crate::structures::sparse_grid::{Grouping, SparseGrid};
use crate::{Context, Result};

/// The automatic threshold is at least this share of the mean positive value.
const SHARE_OF_MEAN: f64 = 0.15;

/// Cells along each side of a block in which the background is measured.
const BLOCK: i32 = 8;

/// Among fewer blocks, the clusters themselves may reach into nearly all.
const FEWEST_BLOCKS: f64 = 100.0;

/// The value that a significant cell exceeds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Threshold {
    /// A share of the mean positive value, or the level of the background noise if that is higher.
    Automatic,
    /// This value.
    Value(f64),
    /// This quantile of the positive values.
    Quantile(f64),
}

impl Threshold {
    pub(super) fn check(self) -> Result<()> {
        if let Self::Value(value) = self {
            require!(value >= 0.0, "threshold", "is {value:?}; it must be 0 or more");
        } else if let Self::Quantile(share) = self {
            require!((0.0..=1.0).contains(&share), "quantile", "is {share:?}, not from 0 to 1");
        }
        Ok(())
    }

    /// Its value on a grid that has `sides` whole cells along its axes.
    pub(super) fn on(self, grid: &SparseGrid, sides: &[i32], context: &Context) -> Result<f64> {
        let mut positive = Vec::from_iter(grid.values().iter().copied().filter(|&v| v > 0.0));
        Ok(match self {
            Self::Value(value) => value,
            _ if positive.is_empty() => 0.0,
            Self::Quantile(share) => {
                let rank = (share * (positive.len() - 1) as f64) as usize;
                *positive.select_nth_unstable_by(rank, f64::total_cmp).1
            }
            Self::Automatic => {
                let mean = positive.iter().sum::<f64>() / positive.len() as f64;
                (SHARE_OF_MEAN * mean).max(background(grid, sides, context)?)
            }
        })
    }
}

/// The lowest decile, over blocks of cells, of the mean plus 1.5 standard deviations. It is zero
/// unless rows lie nearly everywhere, and otherwise too high for noise to link up.
fn background(grid: &SparseGrid, sides: &[i32], context: &Context) -> Result<f64> {
    let block_sides = Vec::from_iter(sides.iter().map(|&side| side.clamp(1, BLOCK)));
    let limits = Vec::from_iter(sides.iter().map(|side| (0, (side / BLOCK - 1).max(0))));
    let n_blocks: f64 = limits.iter().map(|limit| f64::from(limit.1 + 1)).product();
    if n_blocks < FEWEST_BLOCKS || 0.9 * n_blocks > grid.values().len() as f64 {
        return Ok(0.0);
    }
    let locate = |cell, block: &mut [i32]| {
        grid.cells().at(cell).iter().enumerate().all(|(axis, &at)| {
            block[axis] = at / BLOCK;
            (0..(limits[axis].1 + 1) * block_sides[axis]).contains(&at)
        })
    };
    let add = |cell: usize, sums: &mut [f64]| {
        sums[0] += grid.values()[cell];
        sums[1] += grid.values()[cell].powi(2);
    };
    let sums =
        Grouping::new(grid.values().len(), &limits, locate, context)?.sums(2, add, context)?;
    let volume: f64 = block_sides.iter().map(|&side| f64::from(side)).product();
    let mut levels = Vec::from_iter(sums.chunks_exact(2).map(|sums| {
        let mean = sums[0] / volume;
        mean + 1.5 * (sums[1] / volume - mean * mean).max(0.0).sqrt()
    }));
    levels.resize(n_blocks as usize, 0.0);
    Ok(*levels.select_nth_unstable_by(n_blocks as usize / 10, f64::total_cmp).1)
}
