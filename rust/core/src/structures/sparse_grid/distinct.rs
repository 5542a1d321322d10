//! How many distinct rows there are. Grids take their size from it: copies add no detail.

use crate::context::{ranges, task_rows};
use crate::data::{Matrix, Weights};
use crate::{Context, Result};

/// Beyond this many rows, only a share of the hashes is kept, and the count is an estimate.
const KEPT: usize = 1 << 16;

/// The number of distinct rows that have weight, whatever their order.
pub(crate) fn distinct_rows(
    matrix: &Matrix<'_>,
    weights: &Weights<'_>,
    context: &Context,
) -> Result<usize> {
    let len = matrix.n_rows();
    Ok(distinct_from(kept_hashes(matrix, weights, len, context)?.len(), len))
}

fn thinning(n_rows: usize) -> usize {
    n_rows.div_ceil(KEPT).next_power_of_two()
}

/// The number of distinct rows among `n_rows`, from that of their distinct [`kept_hashes`].
pub fn distinct_from(n_kept: usize, n_rows: usize) -> usize {
    (n_kept.max(1) * thinning(n_rows)).min(n_rows)
}

/// A share of the distinct hashes of some rows, out of a table of `n_rows`.
pub fn kept_hashes(
    matrix: &Matrix<'_>,
    weights: &Weights<'_>,
    n_rows: usize,
    context: &Context,
) -> Result<Vec<u64>> {
    let rows = matrix.rows();
    let hash_of = |row| {
        (0..rows.width).fold(0x243f_6a88_85a3_08d3u64, |hash, column| {
            // Adding zero turns -0 into 0.
            let value = (rows.value(row, column) + 0.0).to_bits();
            let product = u128::from(hash ^ value) * 0x9e37_79b9_7f4a_7c15;
            product as u64 ^ (product >> 64) as u64
        })
    };
    let thinning = thinning(n_rows);
    let parts = context.map(ranges(rows.len, task_rows(4 * rows.width)), |span| {
        let hashes = span.filter(|&row| weights.of(row) > 0.0).map(hash_of);
        let is_kept = |hash: &u64| {
            hash.wrapping_mul(0x9e37_79b9_7f4a_7c15).leading_zeros() >= thinning.ilog2()
        };
        let mut kept = Vec::from_iter(hashes.filter(is_kept));
        kept.sort_unstable();
        kept.dedup();
        Ok(kept)
    })?;
    let mut kept = parts.concat();
    kept.sort_unstable();
    kept.dedup();
    Ok(kept)
}
