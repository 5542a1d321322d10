//! Spreading the totals of units over the lattice.
//!
//! The neighbourhood is a product of one factor for each direction, so `r` by `c` units take
//! O(r c (r + c)) steps for each value, and fewer once the factors have short tails.

use coterie_kernels::{blend, zeroed};

use crate::error::require;
use crate::{Context, Result};

/// Multiplications in a task, at least.
const TASK_PRODUCTS: usize = 1 << 19;

/// The share that a unit has in another's rows: `down` times `along`.
#[derive(Clone, Copy, Debug)]
pub struct Neighborhood<'a> {
    /// By how many rows of the lattice they are apart: one value for each row.
    pub down: &'a [f64],
    /// By how many half columns they are apart: two values for each column.
    pub along: &'a [f64],
    /// Whether odd rows are shifted by half a column, as on a hexagonal lattice.
    pub staggered: bool,
}

/// A factor at each offset from `1 - len` to `len - 1`.
struct Taps {
    shares: Vec<f64>,
    len: usize,
    /// Beyond this offset, every share is zero.
    reach: usize,
}

impl Taps {
    fn new(len: usize, share: impl Fn(isize) -> f64) -> Self {
        let offsets = 1 - len as isize..len as isize;
        let reach = offsets.clone().filter(|&at| share(at) != 0.0).map(isize::unsigned_abs).max();
        Self { shares: offsets.map(share).collect(), len, reach: reach.unwrap_or(0) }
    }

    /// The first place that has a share in `target`, and the shares from there on.
    fn around(&self, target: usize) -> (usize, &[f64]) {
        let (first, end) =
            (target.saturating_sub(self.reach), self.len.min(target + self.reach + 1));
        (first, &self.shares[self.len - 1 + first - target..][..end - first])
    }
}

/// For each unit, the sum of all units' `totals`, each times its share. Units come row by row.
pub fn smooth(totals: &[f64], near: Neighborhood<'_>, context: &Context) -> Result<Vec<f64>> {
    let (n_rows, n_columns) = (near.down.len(), near.along.len() / 2);
    let width = totals.len().checked_div(n_rows * n_columns).unwrap_or(0);
    let line = n_columns * width;
    require!(width > 0 && n_rows * line == totals.len(), "totals", "do not fit the lattice");
    let down = Taps::new(n_rows, |offset| near.down[offset.unsigned_abs()]);
    let along = [-1, 0, 1].map(|shift| {
        Taps::new(n_columns, |offset| near.along[(2 * offset + shift).unsigned_abs()])
    });
    // Rows with the same shift are summed first, and then spread along the row as one.
    let period = 1 + usize::from(near.staggered);
    let size = TASK_PRODUCTS.div_ceil(line * (n_rows + n_columns));
    let mut smoothed = zeroed(totals.len());
    context.map_with(
        smoothed.chunks_mut(size * line).enumerate(),
        || (vec![0.0; line], Vec::new()),
        |(summed, alike), (task, out)| {
            for (row, out) in (task * size..).zip(out.chunks_mut(line)) {
                let (top, shares) = down.around(row);
                for source in (top..top + shares.len()).take(period) {
                    alike.clear();
                    alike.extend(shares[source - top..].iter().step_by(period));
                    summed.fill(0.0);
                    blend(alike, (&totals[source * line..], period * line), summed);
                    let taps = &along[1 + source % period - row % period];
                    for (column, out) in out.chunks_mut(width).enumerate() {
                        if column % 256 == 255 {
                            context.check()?;
                        }
                        let (first, shares) = taps.around(column);
                        blend(shares, (&summed[first * width..], width), out);
                    }
                }
            }
            Ok(())
        },
    )?;
    Ok(smoothed)
}
