//! A grid for one Euclidean radius on up to three columns, after Gunawan (2013).
//!
//! A cell's diagonal is the radius, so rows that share a cell are neighbours unmeasured. Only
//! occupied cells are stored, sorted so that the cells around any one form a few runs.

mod queries;

use std::ops::Range;

use coterie_kernels::{Rows, Strips, zeroed};

use crate::context::{chunks, task_rows};
use crate::distance::{Space, Vectors};
use crate::rng::Rng;
use crate::structures::sorted_keys;
use crate::{Context, Result};

/// Cells between a row and its furthest neighbour, along one column.
const REACH: u64 = 2;

/// Covers the rounding of a cell's number, which is at most `MOST_CELLS`.
const SHRINK: f64 = 1.0 - 1e-5;
const MOST_CELLS: f64 = 1e9;

/// The rows in a typical row's cell from which the grid beats the tree, by columns.
const LEAST_FILLING: [f64; Strips::MAX_WIDTH] = [4.0, 8.0, 24.0];

/// Two full cells that do not touch take quadratic time to tell apart; the tree has no such case.
const MOST_FILLING: f64 = 1000.0;

/// Numbers the cells, last column fastest, with an empty margin all round.
#[derive(Debug)]
struct Numbering {
    lows: Vec<f64>,
    steps: Vec<u64>,
    cells_per_unit: f64,
    cell_bits: u32,
    row_bits: u32,
}

impl Numbering {
    /// `None` if a cell's number and a row's do not fit in one word together.
    fn new(vectors: &Vectors<'_>, radius: f64) -> Option<Self> {
        let Rows { len, width, .. } = vectors.rows();
        if width > Strips::MAX_WIDTH
            || !vectors.norm().is_euclidean()
            || !(1e-280..1e280).contains(&radius)
        {
            return None;
        }
        let cells_per_unit = (width as f64 / radius).sqrt() / SHRINK;
        let (mut steps, mut count) = (vec![0; width], 1u64);
        for column in (0..width).rev() {
            let (low, high) = vectors.range(column);
            let across =
                Some((high - low) * cells_per_unit).filter(|&across| across < MOST_CELLS)?;
            steps[column] = count;
            count = count.checked_mul(across as u64 + 2 + 2 * REACH)?;
        }
        let lows = (0..width).map(|column| vectors.range(column).0).collect();
        let (cell_bits, row_bits) = (count.ilog2() + 1, len.ilog2() + 1);
        (cell_bits + row_bits <= u64::BITS).then_some(Self {
            lows,
            steps,
            cells_per_unit,
            cell_bits,
            row_bits,
        })
    }

    #[inline]
    fn cell_of(&self, rows: &Rows<'_>, row: usize) -> u64 {
        let along = self.lows.iter().zip(&self.steps).enumerate().map(|(column, (low, step))| {
            (u64::from(((rows.value(row, column) - low) * self.cells_per_unit) as u32) + REACH)
                * step
        });
        along.sum()
    }
}

#[derive(Debug)]
pub(super) struct Grid {
    order: Vec<u32>,
    points: Strips,
    /// The number of each occupied cell, and its first position; one more entry ends each list.
    numbers: Vec<u64>,
    starts: Vec<u32>,
    /// From a cell's number to that of the middle of each run around it, in rising order.
    offsets: Vec<i64>,
}

impl Grid {
    /// Whether the grid would be quicker than the tree, judged from a sample.
    pub(super) fn pays(space: &Space<'_>, radius: f64) -> bool {
        let Space::Vectors(vectors) = space else { return false };
        let rows = vectors.rows();
        let Some(numbering) = Numbering::new(vectors, radius).filter(|_| rows.len >= 4096) else {
            return false;
        };
        let (size, mut rng) = (4 * rows.len.isqrt(), Rng::new(0, 0));
        let draw = |_| numbering.cell_of(&rows, (rng.uniform() * rows.len as f64) as usize);
        let mut cells: Vec<u64> = (0..size).map(draw).collect();
        cells.sort_unstable();
        let pairs: usize = cells.chunk_by(u64::eq).map(|same| same.len() * (same.len() - 1)).sum();
        let filling = pairs as f64 / (size * size) as f64 * rows.len as f64;
        (LEAST_FILLING[rows.width - 1]..MOST_FILLING).contains(&filling)
    }

    /// `None` if the grid cannot serve this metric, or is too fine to number.
    pub(super) fn new(
        vectors: &Vectors<'_>,
        radius: f64,
        context: &Context,
    ) -> Result<Option<Self>> {
        let Some(numbering) = Numbering::new(vectors, radius) else { return Ok(None) };
        let (rows, Numbering { cell_bits, row_bits, .. }) = (vectors.rows(), &numbering);
        context.reserve(
            rows.len * (32 + 8 * rows.width),
            "a grid over the rows",
            "use fewer rows",
        )?;
        let key_of = |row| numbering.cell_of(&rows, row) << row_bits | row as u64;
        let keys = sorted_keys(rows.len, cell_bits + row_bits, key_of, context)?;

        let (mut order, mut points) = (zeroed(rows.len), Strips::new(rows.len, rows.width));
        let size = task_rows(16);
        let cells = context.map(
            chunks(&mut order, size).zip(points.parts_mut(size)),
            |((first, order), part)| {
                let (mut starts, mut count) = (vec![0; order.len() + 1], 0);
                for (position, row) in (first..).zip(order.iter_mut()) {
                    *row = (keys[position] & ((1 << row_bits) - 1)) as u32;
                    starts[count] = position as u32;
                    count += usize::from(
                        position == 0
                            || keys[position] >> row_bits != keys[position - 1] >> row_bits,
                    );
                }
                Strips::fill(part, &rows, order);
                Ok(starts[..count].to_vec())
            },
        )?;
        let mut starts = cells.concat();
        let numbers = starts
            .iter()
            .map(|&start| keys[start as usize] >> row_bits)
            .chain([u64::MAX])
            .collect();
        starts.push(rows.len as u32);

        let mut offsets = vec![0];
        for &step in &numbering.steps[..rows.width - 1] {
            let around = |offset| {
                (-(REACH as i64)..=REACH as i64).map(move |cells| offset + cells * step as i64)
            };
            offsets = offsets.into_iter().flat_map(around).collect();
        }
        Ok(Some(Self { order, points, numbers, starts, offsets }))
    }

    /// The row at each position.
    #[inline]
    pub(super) fn order(&self) -> &[u32] {
        &self.order
    }

    #[inline]
    fn positions(&self, cells: Range<usize>) -> Range<usize> {
        self.starts[cells.start] as usize..self.starts[cells.end] as usize
    }

    /// The cell that holds a position.
    fn cell_at(&self, position: usize) -> usize {
        self.starts.partition_point(|&start| start as usize <= position) - 1
    }
}

/// The runs of cells around a cell, kept up to date as a task moves through the cells in order.
struct Surroundings<'a> {
    grid: &'a Grid,
    offsets: &'a [i64],
    runs: Vec<Range<usize>>,
}

impl<'a> Surroundings<'a> {
    fn new(grid: &'a Grid, offsets: &'a [i64], first_cell: usize) -> Self {
        let start_of = |&offset| {
            let least = grid.numbers[first_cell].wrapping_add_signed(offset) - REACH;
            let start = grid.numbers.partition_point(|&number| number < least);
            start..start
        };
        Self { grid, offsets, runs: offsets.iter().map(start_of).collect() }
    }

    #[inline]
    fn of(&mut self, cell: usize) -> &[Range<usize>] {
        let numbers = &self.grid.numbers;
        for (run, &offset) in self.runs.iter_mut().zip(self.offsets) {
            let middle = numbers[cell].wrapping_add_signed(offset);
            while numbers[run.start] < middle - REACH {
                run.start += 1;
            }
            // Counting the few that can follow is cheaper than a mispredicted loop.
            let following = numbers[run.start..].iter().take(2 * REACH as usize + 1);
            run.end = run.start + following.filter(|&&number| number <= middle + REACH).count();
        }
        &self.runs
    }
}
