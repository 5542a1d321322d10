//! A tree from rows. Sorted by their paths from the root, the rows of any cell are one run.

use std::ops::Range;

use coterie_kernels::{TILE, prefetch};

use super::batch::Batch;
use super::cell::{Cell, Plan, Rules, Tree};
use super::grid::Grid;
use super::summary::Summary;
use crate::context::{chunks, ranges};
use crate::data::{Floats, Layout, zeroed};
use crate::structures::{sorted_keys, sorted_runs};
use crate::{Context, Result};

const TASK_ROWS: usize = 1 << 15;

/// A row is fetched from memory this many rows before it is copied.
const FETCH_AHEAD: usize = 32;

pub(super) fn tree_of(
    batch: &Batch<'_>,
    grid: &Grid,
    rules: &Rules,
    context: &Context,
) -> Result<Tree> {
    grid.check_holds(batch)?;
    let (len, n_axes) = (batch.len(), grid.n_axes() as u32);
    let row_bytes = len * (rules.width + 2) * size_of::<f64>();
    context.reserve(row_bytes, "an index of the rows", "use fewer rows or columns")?;
    context.begin("sorting the rows", 1);
    let (row_bits, path_bits) = (len.ilog2() + 1, n_axes * grid.depth());
    let path_of = |at: usize| grid.path(&batch.rows, batch.row(at));
    let (entries, long_paths) = if row_bits + path_bits <= u64::BITS {
        let append = |span: Range<usize>, entries: &mut Vec<u64>| {
            for first in span.clone().step_by(TILE) {
                let (mut listed, count) = ([0; TILE], TILE.min(span.end - first));
                (0..count).for_each(|lane| listed[lane] = batch.row(first + lane) as u32);
                let paths = grid.paths(&batch.rows, &listed[..count]);
                entries.extend((0..count).map(|at| paths[at] << row_bits | (first + at) as u64));
            }
        };
        (sorted_runs(len, row_bits + path_bits, append, context)?, Vec::new())
    } else {
        sorted_by_long_paths(len, (row_bits, path_bits), path_of, context)?
    };
    let sorted = Sorted { batch, entries, long_paths, row_bits, n_axes };

    let new_cells = |at: usize| {
        let differing = u64::BITS - (sorted.path(at) ^ sorted.path(at + 1)).leading_zeros();
        differing.div_ceil(n_axes) as usize
    };
    let counts =
        context.map(ranges(len - 1, TASK_ROWS), |span| Ok(span.map(new_cells).sum::<usize>()))?;
    let cell_bytes = 2 * size_of::<Cell>() + rules.attributes.len() * size_of::<Summary>();
    let bytes = row_bytes + counts.iter().sum::<usize>() * cell_bytes;
    context.reserve(bytes, "the hierarchy of cells", "lower depth, or use fewer columns")?;
    rules.carry_out(Run { sorted: &sorted, start: 0, end: len, height: grid.depth() }, context)
}

/// Sorts by as much of each path as fits beside the row, and then settles the ties.
fn sorted_by_long_paths(
    len: usize,
    (row_bits, path_bits): (u32, u32),
    path_of: impl Fn(usize) -> u64 + Sync,
    context: &Context,
) -> Result<(Vec<u64>, Vec<u64>)> {
    let (cut, row_mask) = (row_bits + path_bits - u64::BITS, (1 << row_bits) - 1);
    let entry = |at: usize| path_of(at) >> cut << row_bits | at as u64;
    let mut entries = sorted_keys(len, u64::BITS, entry, context)?;
    let path_in = |entry: u64| path_of((entry & row_mask) as usize);
    let ties = entries.chunk_by_mut(|a, b| a >> row_bits == b >> row_bits);
    context.map(ties.filter(|tie| tie.len() > 1).collect::<Vec<_>>().into_iter(), |tie| {
        // The leading bits are all the same, so the rest of the path can take their place.
        for entry in &mut *tie {
            *entry = (path_in(*entry) & ((1 << cut) - 1)) << row_bits | *entry & row_mask;
        }
        tie.sort_unstable();
        Ok(())
    })?;
    let mut paths = zeroed(len);
    context.map(chunks(&mut paths, TASK_ROWS), |(first, paths)| {
        paths.iter_mut().zip(&entries[first..]).for_each(|(path, &entry)| *path = path_in(entry));
        Ok(())
    })?;
    Ok((entries, paths))
}

struct Sorted<'a> {
    batch: &'a Batch<'a>,
    /// A path, and in the lowest `row_bits` a place in the batch.
    entries: Vec<u64>,
    /// The paths, if they are too long for the entries.
    long_paths: Vec<u64>,
    row_bits: u32,
    n_axes: u32,
}

impl Sorted<'_> {
    #[inline]
    fn path(&self, at: usize) -> u64 {
        self.long_paths.get(at).copied().unwrap_or_else(|| self.entries[at] >> self.row_bits)
    }

    #[inline]
    fn row(&self, at: usize) -> usize {
        self.batch.row((self.entries[at] & ((1 << self.row_bits) - 1)) as usize)
    }

    /// Copies a run of rows out of the batch's values, and starts fetching those that follow.
    fn copy<T: Copy + Into<f64>>(&self, all: &[T], run: Range<usize>) -> Vec<f64> {
        let (rows, last) = (self.batch.rows, self.entries.len() - 1);
        let (down, across) = match rows.layout {
            Layout::RowMajor => (rows.width, 1),
            Layout::ColumnMajor => (1, rows.len),
        };
        let mut values = Vec::with_capacity(run.len() * rows.width);
        for at in run {
            let (own, later) = (self.row(at) * down, self.row(last.min(at + FETCH_AHEAD)) * down);
            for column in 0..rows.width {
                prefetch(std::slice::from_ref(&all[later + column * across]));
                values.push(all[own + column * across].into());
            }
        }
        values
    }
}

/// The rows of one cell.
#[derive(Clone, Copy)]
struct Run<'a> {
    sorted: &'a Sorted<'a>,
    start: usize,
    end: usize,
    /// Levels above the leaves.
    height: u32,
}

impl Plan for Run<'_> {
    fn n_rows(&self) -> usize {
        self.end - self.start
    }

    fn is_whole(&self) -> bool {
        self.height == 0
    }

    fn make(&self, rules: &Rules, context: &Context) -> Result<Tree> {
        let (batch, run) = (self.sorted.batch, self.start..self.end);
        let values = match batch.rows.values {
            Floats::F32(all) => self.sorted.copy(all, run.clone()),
            Floats::F64(all) => self.sorted.copy(all, run.clone()),
        };
        let rows = run.map(|at| self.sorted.row(at));
        let weights = batch.weights.values().map(|all| rows.map(|row| all[row]).collect());
        rules.leaf(values, weights.unwrap_or_default(), context)
    }

    fn split(&self) -> Vec<(u8, Self)> {
        let (sorted, height) = (self.sorted, self.height - 1);
        let shift = height * sorted.n_axes;
        let (mut parts, mut start) = (Vec::with_capacity(1 << sorted.n_axes), self.start);
        while start < self.end {
            let child = sorted.path(start) >> shift;
            let inside = match &sorted.long_paths[..] {
                [] => sorted.entries[start..self.end]
                    .partition_point(|entry| entry >> sorted.row_bits >> shift == child),
                paths => paths[start..self.end].partition_point(|path| path >> shift == child),
            };
            let slot = (child & ((1 << sorted.n_axes) - 1)) as u8;
            parts.push((slot, Self { sorted, start, end: start + inside, height }));
            start += inside;
        }
        parts
    }
}
