//! What is read from the data when it is not given. Weights count as repeated rows throughout.

use coterie_kernels::TILE;

use super::cells::{Cells, Lattice, scramble};
use crate::data::{Matrix, Rows, Weights};
use crate::distance::{Metric, Space};
use crate::{Context, Result};

/// The bandwidth, as a share of the typical distance to the `√n`-th nearest row.
const SHARE_OF_REACH: f64 = 0.5;

/// Rows whose neighbours are found.
const QUERIES: usize = 1000;

/// Up to this many rows, neighbours are found among all; above, in a sample.
const ALL_TARGETS_UP_TO: usize = 10_000;

/// The least value at or below which half of the weight lies. Takes values with their weights.
pub(super) fn weighted_median(mut pairs: &mut [(f64, f64)]) -> f64 {
    let weight_of = |pairs: &[(f64, f64)]| pairs.iter().map(|pair| pair.1).sum::<f64>();
    // Just under half, so that rounding does not decide between two middle values.
    let mut wanted = weight_of(pairs) * (0.5 - 1e-10);
    while pairs.len() > 1 {
        let half = pairs.len() / 2;
        pairs.select_nth_unstable_by(half, |a, b| a.0.total_cmp(&b.0));
        let (lower, upper) = pairs.split_at_mut(half);
        let below = weight_of(lower);
        (pairs, wanted) = if below >= wanted { (lower, wanted) } else { (upper, wanted - below) };
    }
    pairs[0].0
}

/// The median of each column: an origin that moves with the data, and that no outlier moves.
pub(super) fn origin(rows: &Rows<'_>, weights: Weights<'_>, context: &Context) -> Result<Vec<f64>> {
    context.map_with(0..rows.width, Vec::new, |pairs, column| {
        pairs.clear();
        let all = (0..rows.len).map(|row| (rows.value(row, column), weights.of(row)));
        pairs.extend(all.filter(|pair| pair.1 > 0.0));
        Ok(weighted_median(pairs))
    })
}

/// A share of the median distance from a row to the `√n`-th nearest of the `n` distinct rows;
/// on one column, to the `n^(3/4)`-th.
pub(super) fn bandwidth(
    rows: &Rows<'_>,
    weights: Weights<'_>,
    origin: &[f64],
    context: &Context,
) -> Result<f64> {
    // Halved, so that differences from the origin are within the range of a matrix.
    let halving = Lattice { origin: origin.to_vec(), bandwidth: 2.0, cell_size: 0.0 };
    let distinct = Cells::of(rows, weights, &halving, context)?;
    let len = distinct.weights.len();
    let space = Matrix::from_rows(&distinct.means, rows.width)?;
    // On a line no path leads round a chance dip, so the density has to be smoother.
    let varying = (0..rows.width).map(|at| space.range(at)).filter(|(low, high)| low < high);
    let share = (len as f64).powf(if varying.count() == 1 { -0.25 } else { -0.5 });
    let space = Space::new(space, &Metric::Euclidean, context)?;
    let n_targets = len.min(ALL_TARGETS_UP_TO.max(16 * len.isqrt()));
    let rank = ((n_targets as f64 * share).round() as usize).min(n_targets - 1);
    let targets = space.gather(spread_over(len, n_targets), context)?;
    let mut reaches = context.map_with(
        spread_over(len, len.min(QUERIES)).into_iter(),
        || vec![[0.0; TILE]; targets.n_tiles()],
        |squared, query| {
            space.measure((&space, &[query]), (&targets, 0..targets.n_tiles()), squared)?;
            let squared = &mut squared.as_flattened_mut()[..n_targets];
            let reach = squared.select_nth_unstable_by_key(rank, |value| value.to_bits()).1.sqrt();
            Ok((reach * halving.bandwidth, distinct.weights[query as usize]))
        },
    )?;
    let reach = weighted_median(&mut reaches);
    // One distinct row has no scale, and any bandwidth finds its cluster.
    Ok(if reach > 0.0 { SHARE_OF_REACH * reach } else { 1.0 })
}

/// One number from each of `count` equal stretches of `0..len`.
fn spread_over(len: usize, count: usize) -> Vec<u32> {
    let (len, count) = (len as u64, count as u64);
    let pick = |part: u64| {
        let (start, end) = (part * len / count, (part + 1) * len / count);
        (start + scramble(part ^ (count << 32)) % (end - start)) as u32
    };
    (0..count).map(pick).collect()
}
