//! A first look at the rows: which are wild, and the plane in which they spread most.

use coterie_kernels::{blend, zeroed};

use super::euclidean;
use crate::context::{chunks, task_rows};
use crate::data::Weights;
use crate::distance::Space;
use crate::rng::Rng;
use crate::sampling::draw;
use crate::{Context, Result};

/// Rows whose medians stand for the middle of the data.
const MIDDLE_ROWS: usize = 63;

/// Rows that the plane is fitted to. It is only a start, which the first epoch bends anyway.
const PLANE_ROWS: usize = 1024;

/// Rounds of power iteration. Axes that they do not tell apart are about as good as each other.
const ROUNDS: usize = 16;

/// Checks rows and weights for a fit, and lists the rows of positive weight that are more than
/// `factor` times as far from the middle as the bulk reaches. The bulk is all but the furthest
/// rows, whose weight is a quarter of the root of the total.
pub fn wild_rows(
    (space, weights): (&Space<'_>, Option<&[f64]>),
    factor: f64,
    context: &Context,
) -> Result<Vec<u32>> {
    let rows = euclidean(space)?.rows();
    space.check_for_fitting()?;
    let weights = Weights::new(weights, rows.len)?;
    let counted =
        Vec::from_iter((0..rows.len as u32).filter(|&row| weights.of(row as usize) > 0.0));
    let median = |value: &dyn Fn(usize) -> f64| {
        let (count, mut sample) = (counted.len().min(MIDDLE_ROWS), [0.0; MIDDLE_ROWS]);
        (0..count).for_each(|i| sample[i] = value(i * counted.len() / count));
        *sample[..count].select_nth_unstable_by(count / 2, f64::total_cmp).1
    };
    let middle = Vec::from_iter(
        (0..rows.width).map(|column| median(&|at| rows.value(counted[at] as usize, column))),
    );
    let mut squared = zeroed(counted.len());
    context.map(chunks(&mut squared, task_rows(8 + rows.width)), |(first, out)| {
        rows.squared_to_point(&counted[first..][..out.len()], &middle, out);
        Ok(())
    })?;
    let beyond = |reach: f64| {
        let squared = &squared;
        (0..squared.len()).filter(move |&at| squared[at] > factor * factor * reach)
    };
    // The bulk reaches further than a typical row, so most tables are cleared without sorting.
    if beyond(median(&|at| squared[at])).next().is_none() {
        return Ok(Vec::new());
    }
    let weight = |at: usize| weights.of(counted[at] as usize);
    let total: f64 = (0..counted.len()).map(weight).sum();
    let mut spare = 0.25 * total / total.max(counted.len() as f64).sqrt();
    let mut order = Vec::from_iter(0..counted.len() as u32);
    order.sort_unstable_by(|&a, &b| squared[b as usize].total_cmp(&squared[a as usize]));
    let edge = order.into_iter().find(|&at| {
        spare -= weight(at as usize);
        spare <= 0.0
    });
    let reach = edge.map(|at| squared[at as usize]).filter(|&reach| reach > 0.0);
    Ok(reach.into_iter().flat_map(beyond).map(|at| counted[at]).collect())
}

/// The mean of some rows, and their first two principal axes.
#[derive(Clone, Debug)]
pub struct Plane {
    /// The weighted mean.
    pub mean: Vec<f64>,
    /// Each as long as the standard deviation along it, with its largest value positive.
    pub axes: [Vec<f64>; 2],
}

/// The principal plane of the rows or, if there are many, of a fixed sample of them.
///
/// Rows that are that sample already give the same plane if told how many were `left_out`.
pub fn principal_plane(
    (space, weights): (&Space<'_>, Option<&[f64]>),
    left_out: u64,
    context: &Context,
) -> Result<Plane> {
    let rows = euclidean(space)?.rows();
    let (weights, width) = (Weights::new(weights, rows.len)?, rows.width);
    let rng = &mut Rng::after(0, left_out);
    let drawn = draw((0..rows.len).map(|row| (row as u32, weights.of(row))), PLANE_ROWS, rng);
    let (len, total) = (drawn.len(), drawn.iter().map(|(_, weight)| weight).sum::<f64>());
    context.reserve(16 * len * width, "the principal axes", "use init='random'")?;
    let shares = Vec::from_iter(drawn.iter().map(|(_, weight)| weight / total));

    // Differences from one row keep constant columns exact, and the digits of far data.
    let (mut mean, mut scratch) = (rows.row(drawn[0].0 as usize), rows.scratch());
    let mut by_row = Vec::with_capacity(len * width);
    for &(row, _) in &drawn {
        by_row.extend(rows.load(row as usize, &mut scratch).iter().zip(&mean).map(|(a, b)| a - b));
    }
    let offset = product(&shares, &by_row);
    mean.iter_mut().zip(&offset).for_each(|(mean, offset)| *mean += offset);
    for (row, root) in by_row.chunks_mut(width).zip(shares.iter().map(|share| share.sqrt())) {
        row.iter_mut().zip(&offset).for_each(|(value, offset)| *value = (*value - offset) * root);
    }
    let mut by_column = zeroed(len * width);
    for (block, rows) in by_row.chunks(8 * width).enumerate() {
        for (column, out) in by_column.chunks_mut(len).enumerate() {
            let values = rows.chunks(width).map(|row| row[column]);
            out[8 * block..].iter_mut().zip(values).for_each(|(out, value)| *out = value);
        }
    }

    let mut axes = [(); 2].map(|()| Vec::from_iter((0..width).map(|_| rng.uniform() - 0.5)));
    for _ in 0..ROUNDS {
        context.check()?;
        axes = axes.map(|axis| product(&product(&axis, &by_column), &by_row));
        let [first, second] = &mut axes;
        normalise(first);
        // Twice, since what is left of a second axis that is not there is all rounding.
        for _ in 0..2 {
            let overlap: f64 = first.iter().zip(&*second).map(|(a, b)| a * b).sum();
            blend(&[-overlap], (first, width), second);
            normalise(second);
        }
    }
    let deviations = [0, 1].map(|at| normalise(&mut product(&axes[at], &by_column)));
    for (axis, deviation) in axes.iter_mut().zip(deviations) {
        let largest = axis.iter().fold(0f64, |a, &b| if b.abs() > a.abs() { b } else { a });
        axis.iter_mut().for_each(|value| *value *= deviation.copysign(largest));
    }
    Ok(Plane { mean, axes })
}

/// A vector times a row-major matrix.
fn product(vector: &[f64], matrix: &[f64]) -> Vec<f64> {
    let width = matrix.len() / vector.len();
    let mut out = vec![0.0; width];
    // A few rows at a time, so that memory is read nearly in order.
    for (vector, rows) in vector.chunks(16).zip(matrix.chunks(16 * width)) {
        blend(vector, (rows, width), &mut out);
    }
    out
}

/// Gives a vector unit length, unless it is zero, and returns the length that it had.
fn normalise(vector: &mut [f64]) -> f64 {
    let largest = vector.iter().fold(0f64, |largest, value| largest.max(value.abs()));
    if largest == 0.0 {
        return 0.0;
    }
    let length = largest * vector.iter().map(|value| (value / largest).powi(2)).sum::<f64>().sqrt();
    vector.iter_mut().for_each(|value| *value /= length);
    length
}
