//! The intervals of each column, and rows as the numbers of their intervals.

use std::collections::HashSet;
use std::ops::Range;

use coterie_kernels::intervals::Axis;
use coterie_kernels::{Lanes, TILE, zeroed};

use crate::context::{ranges, task_rows};
use crate::data::{Matrix, Weights};
use crate::{Context, Result};

/// Columns cut into equal intervals.
#[derive(Clone, Debug)]
pub struct IntervalGrid {
    /// The intervals in each column.
    pub intervals: u16,
    /// The least and greatest value of each column.
    pub ranges: Vec<(f64, f64)>,
}

/// The interval of each row in some columns. `intervals` itself stands for none.
pub(super) struct Codes {
    pub intervals: u16,
    pub n_rows: usize,
    pub columns: Vec<usize>,
    tiles: Vec<Lanes<u16>>,
}

impl Codes {
    pub(super) fn n_tiles(&self) -> usize {
        self.n_rows.div_ceil(TILE)
    }

    /// Some tiles of the column at a place in `columns`.
    pub(super) fn at(&self, place: usize, tiles: Range<usize>) -> &[Lanes<u16>] {
        &self.tiles[place * self.n_tiles()..][tiles]
    }

    /// Some tiles of a column.
    pub(super) fn of(&self, column: usize, tiles: Range<usize>) -> &[Lanes<u16>] {
        self.at(self.columns.partition_point(|&other| other < column), tiles)
    }
}

impl IntervalGrid {
    fn axis(&self, column: usize) -> Axis {
        let (low, high) = self.ranges[column];
        Axis { low, high, intervals: self.intervals }
    }

    /// The least value of each interval of a column, and then the column's greatest.
    pub fn edges(&self, column: usize) -> Vec<f64> {
        // Its own inverse, between the bits of floats and integers in the same order.
        let flip = |bits: i64| bits ^ ((bits >> 63) & i64::MAX);
        let value = |key: i64| f64::from_bits(flip(key) as u64);
        let axis = self.axis(column);
        // Bisection makes the edges agree with `interval` to the last bit.
        let edge = |interval: u16| {
            let [mut below, mut above] = [axis.low, axis.high].map(|at| flip(at.to_bits() as i64));
            while below + 1 < above {
                let middle = below.midpoint(above);
                let is_inside = axis.interval(value(middle)) >= interval;
                *(if is_inside { &mut above } else { &mut below }) = middle;
            }
            value(above)
        };
        [axis.low].into_iter().chain((1..self.intervals).map(edge)).chain([axis.high]).collect()
    }

    /// Encodes some columns, given in rising order, none of which is constant.
    pub(super) fn encode(
        &self,
        matrix: &Matrix<'_>,
        columns: Vec<usize>,
        context: &Context,
    ) -> Result<Codes> {
        let (rows, n_rows) = (matrix.rows(), matrix.n_rows());
        let (n_tiles, size) = (n_rows.div_ceil(TILE), task_rows(3 * columns.len()));
        let bytes = n_tiles * TILE * (2 * columns.len() + 4);
        context.reserve(bytes, "the intervals of the rows", "use fewer rows or columns")?;
        let mut tiles: Vec<Lanes<u16>> = zeroed(n_tiles * columns.len());
        let mut runs =
            Vec::from_iter(tiles.chunks_mut(n_tiles).map(|all| all.chunks_mut(size / TILE)));
        let tasks = ranges(n_rows, size)
            .map(|span| (span, Vec::from_iter(runs.iter_mut().filter_map(Iterator::next))));
        let scratch = || (Vec::new(), vec![[0.0; TILE]; n_tiles.min(size / TILE)]);
        context.map_with(tasks, scratch, |(listed, values), (span, runs)| {
            listed.clear();
            listed.extend(span.start as u32..span.end as u32);
            for (&column, run) in columns.iter().zip(runs) {
                rows.pack(listed, &[column], values);
                self.axis(column).encode(values, run);
                run.as_flattened_mut()[span.len()..].fill(self.intervals);
            }
            Ok(())
        })?;
        Ok(Codes { intervals: self.intervals, n_rows, columns, tiles })
    }
}

/// The range of each column, over the rows that have weight.
pub(super) fn ranges_of(
    matrix: &Matrix<'_>,
    weights: &Weights<'_>,
    context: &Context,
) -> Result<Vec<(f64, f64)>> {
    let (rows, width) = (matrix.rows(), matrix.width());
    if !weights.values().is_some_and(|all| all.contains(&0.0)) {
        return Ok((0..width).map(|column| matrix.range(column)).collect());
    }
    let boxes = context.map(ranges(rows.len, task_rows(width)), |span| {
        let listed = span.filter(|&row| weights.of(row) > 0.0).map(|row| row as u32);
        let (mut low, mut high) = (vec![0.0; width], vec![0.0; width]);
        rows.box_of(&Vec::from_iter(listed), &mut low, &mut high);
        Ok((low, high))
    })?;
    let range = |at: usize| {
        let none = (f64::MAX, f64::MIN);
        boxes.iter().fold(none, |all, (low, high)| (all.0.min(low[at]), all.1.max(high[at])))
    };
    Ok((0..width).map(range).collect())
}

/// How many different values the rows that have weight take in a few columns, up to `most`.
pub(super) fn count_distinct(
    matrix: &Matrix<'_>,
    weights: &Weights<'_>,
    columns: &[usize],
    most: usize,
    context: &Context,
) -> Result<usize> {
    let (rows, mut seen) = (matrix.rows(), HashSet::with_capacity(most));
    for span in ranges(rows.len, 1 << 16) {
        context.check()?;
        for row in span.filter(|&row| weights.of(row) > 0.0) {
            let bits = columns.iter().map(|&column| (rows.value(row, column) + 0.0).to_bits());
            let mix = |key: u64, bits: u64| (key ^ bits).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            seen.insert(bits.fold(0, |key, bits| mix(key, bits).rotate_left(29)));
            if seen.len() >= most {
                return Ok(most);
            }
        }
    }
    Ok(seen.len())
}
