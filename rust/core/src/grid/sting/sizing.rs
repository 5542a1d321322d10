//! Choosing the grid from the rows.
//!
//! Leaves are made as small as they can be while half of the distinct positions still lie in a
//! full one. "Full" grows with the cube root of their number, so more rows give both finer leaves
//! and steadier counts. Each axis is measured by its own spread, which outliers do not move.

use super::Sting;
use super::batch::Batch;
use super::grid::{Grid, MAX_AXES, check_position, max_depth};
use crate::data::Matrix;
use crate::error::require;
use crate::{Context, Error, Result};

/// A position. Unused axes hold 0.
pub type Point = [f64; MAX_AXES];

/// Sizes of leaf that are tried between one and its half.
const STEPS: u32 = 8;
/// The spread of an axis is halved at least this often, so that a few positions can still part.
const LEAST_HALVINGS: u32 = 2;
/// Levels that are left for the rows beyond the spread.
const SPARE_LEVELS: u32 = 6;
/// How far into its leaf the least value lies: no round share, so that round values miss borders.
const INSET: f64 = 0.381_966;
/// The share of the positions at either end of an axis that its spread leaves out.
const TAIL: f64 = 0.05;

/// What the choice of a grid asks of the rows that have weight, wherever they are.
pub trait Survey {
    /// The rows and the columns.
    fn shape(&self) -> (usize, usize);

    /// The least and the greatest value of a column.
    fn range(&self, column: usize) -> (f64, f64);

    /// What [`draw_positions`] would give for all the rows.
    fn draw(&self, position: &[usize], rate: f64, context: &Context) -> Result<Vec<Point>>;

    /// Fails if a column has a value outside `low..=high`; `problem` says what that means.
    fn check_within(
        &self,
        column: usize,
        (low, high): (f64, f64),
        problem: impl FnOnce() -> String,
    ) -> Result<()> {
        let ends = <[f64; 2]>::from(self.range(column));
        ends.iter().find(|end| !(low..=high).contains(end)).map_or(Ok(()), |value| {
            Err(Error::Data(format!("column {column} has a row at {value:?}, {}", problem())))
        })
    }
}

/// The distinct positions whose hashes are in the lowest share `rate`.
pub fn draw_positions(
    matrix: &Matrix<'_>,
    weights: Option<&[f64]>,
    (position, rate): (&[usize], f64),
    context: &Context,
) -> Result<Vec<Point>> {
    check_position(position, matrix.width())?;
    Batch::new(matrix, weights)?.draw(position, rate, context)
}

/// The grid that the settings give for some rows. With bounds and a depth, only their width counts.
pub fn grid_for(settings: &Sting, rows: &impl Survey, context: &Context) -> Result<Grid> {
    let position = position_for(settings, rows)?;
    let ranges = || position.iter().map(|&column| with_extent(rows.range(column))).collect();
    match (settings.bounds.clone(), settings.depth) {
        (bounds, Some(depth)) => Grid::new(position.clone(), bounds.unwrap_or_else(ranges), depth),
        (Some(bounds), None) => {
            let grid = Grid::new(position.clone(), bounds.clone(), 0)?;
            grid.check_holds(rows)?;
            let sample = Sample::of(rows, &position, context)?;
            let lows: Vec<_> = bounds.iter().map(|(low, _)| *low).collect();
            let depth = last_of(LEAST_HALVINGS, max_depth(position.len()), |depth| {
                let side = |(low, high): &(f64, f64)| (high - low) / f64::from(1u32 << depth);
                sample.fills(&lows, &bounds.iter().map(side).collect::<Vec<_>>())
            });
            Grid::new(position, bounds, depth)
        }
        (None, None) => around(rows, position.clone(), ranges(), context),
    }
}

fn position_for(settings: &Sting, rows: &impl Survey) -> Result<Vec<usize>> {
    let width = rows.shape().1;
    if let Some(position) = &settings.position {
        check_position(position, width)?;
        return Ok(position.clone());
    }
    if let Some(pairs) = settings.bounds.as_ref().map(Vec::len) {
        let most = width.min(MAX_AXES);
        require!((1..=most).contains(&pairs), "bounds", "has {pairs} pairs; give 1 to {most}");
        return Ok((0..pairs).collect());
    }
    let varies = |&column: &usize| matches!(rows.range(column), (low, high) if low < high);
    let varying: Vec<_> = (0..width).filter(varies).take(2).collect();
    Ok(if varying.is_empty() { (0..width.min(2)).collect() } else { varying })
}

/// A constant column still needs a box of some size.
fn with_extent((low, high): (f64, f64)) -> (f64, f64) {
    (low, if low < high { high } else { low + low.abs().max(1.0) })
}

fn around(
    rows: &impl Survey,
    position: Vec<usize>,
    ranges: Vec<(f64, f64)>,
    context: &Context,
) -> Result<Grid> {
    let (sample, most) = (Sample::of(rows, &position, context)?, max_depth(position.len()));
    let middles: Vec<_> = (0..position.len()).map(|axis| sample.middle(axis)).collect();
    let leaves = |step: u32| -> (Vec<f64>, Vec<f64>) {
        let scale = (-f64::from(step) / f64::from(STEPS)).exp2();
        let leaf = |(middle, range): (&(f64, f64), &(f64, f64))| {
            let (low, high) = if middle.0 < middle.1 { *middle } else { *range };
            let side = ((high - low) * scale).max(f64::MIN_POSITIVE);
            (range.0 - INSET * side, side)
        };
        middles.iter().zip(&ranges).map(leaf).unzip()
    };
    let (lows, sides) =
        leaves(last_of(LEAST_HALVINGS * STEPS, (most - SPARE_LEVELS) * STEPS, |step| {
            let (lows, sides) = leaves(step);
            sample.fills(&lows, &sides)
        }));
    let mut depth = 0;
    for (axis, &column) in position.iter().enumerate() {
        let reach = sides[axis] * f64::from((1u32 << most) - 2);
        let (low, high) = middles[axis];
        if ranges[axis].1 - ranges[axis].0 > reach {
            rows.check_within(column, (high - reach / 2.0, low + reach / 2.0), || {
                "too far from the other rows to share a grid; drop that row, or give depth".into()
            })?;
        }
        let needed = (ranges[axis].1 - lows[axis]) / sides[axis];
        depth = depth.max((needed.log2().ceil() as u32).min(most));
    }
    let bounds = (0..position.len()).map(|axis| {
        (lows[axis], (lows[axis] + sides[axis] * f64::from(1u32 << depth)).max(ranges[axis].1))
    });
    Grid::new(position.clone(), bounds.collect(), depth)
}

/// The last of `low..=high` that passes a test, by bisection, or `low` if none does.
fn last_of(mut low: u32, mut high: u32, passes: impl Fn(u32) -> bool) -> u32 {
    while low < high {
        let middle = (low + high).div_ceil(2);
        if passes(middle) { low = middle } else { high = middle - 1 }
    }
    low
}

/// The distinct positions that make a leaf full, when there are this many in all. On one axis any
/// chance dip splits a cluster, so counts must be steadier.
fn full_leaf(n_distinct: f64, n_axes: usize) -> f64 {
    (0.7 * n_distinct.cbrt().powi(if n_axes == 1 { 2 } else { 1 })).max(5.0)
}

pub(super) fn distinct(mut drawn: Vec<(u64, Point)>) -> Vec<(u64, Point)> {
    drawn.sort_unstable_by_key(|&(hash, _)| hash);
    drawn.dedup_by_key(|&mut (hash, _)| hash);
    drawn.shrink_to_fit();
    drawn
}

#[inline]
pub(super) fn hash(point: Point) -> u64 {
    point.iter().fold(0, |hash, value| {
        let product = u128::from(hash ^ (value + 0.0).to_bits() ^ 0x2545_f491_4f6c_dd1d)
            * 0x9e37_79b9_7f4a_7c15;
        product as u64 ^ (product >> 64) as u64
    })
}

/// Distinct positions, drawn by their hash so that neither order nor repeats matter.
struct Sample {
    points: Vec<Point>,
    /// The share that was drawn.
    rate: f64,
}

impl Sample {
    fn of(rows: &impl Survey, position: &[usize], context: &Context) -> Result<Self> {
        // Enough to draw three positions from a full leaf.
        let rate_for = |n: f64| (3.0 / full_leaf(n, position.len())).max(16_384.0 / n).min(1.0);
        let mut rate = rate_for(rows.shape().0 as f64);
        context.begin("sizing the cells", 1);
        loop {
            let points = rows.draw(position, rate, context)?;
            let wanted = rate_for(points.len().max(1) as f64 / rate);
            if wanted <= 1.5 * rate {
                return Ok(Self { points, rate });
            }
            rate = wanted;
        }
    }

    /// The range of an axis without its tails.
    fn middle(&self, axis: usize) -> (f64, f64) {
        let mut values: Vec<_> = self.points.iter().map(|point| point[axis]).collect();
        let (tail, last) = ((TAIL * values.len() as f64) as usize, values.len() - 1);
        let mut ranked = |rank| *values.select_nth_unstable_by(rank, f64::total_cmp).1;
        (ranked(tail), ranked(last - tail))
    }

    /// Whether half of the positions lie in full leaves.
    fn fills(&self, lows: &[f64], sides: &[f64]) -> bool {
        let leaf_of = |point: &Point| {
            let along = |axis: usize| ((point[axis] - lows[axis]) / sides[axis]) as i64 as f64;
            hash(std::array::from_fn(|axis| if axis < lows.len() { along(axis) } else { 0.0 }))
        };
        let mut leaves: Vec<_> = self.points.iter().map(leaf_of).collect();
        leaves.sort_unstable();
        let full = full_leaf(leaves.len() as f64 / self.rate, lows.len());
        let is_full = |&drawn: &usize| 1.0 + (drawn - 1) as f64 / self.rate >= full;
        let sizes = leaves.chunk_by(|a, b| a == b).map(<[u64]>::len);
        2 * sizes.filter(is_full).sum::<usize>() >= leaves.len()
    }
}
