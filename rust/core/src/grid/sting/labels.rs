//! Finding leaves by their coordinates, and labelling rows by the leaves that they fall in.

use coterie_kernels::TILE;

use super::grid::{Coordinates, Grid, MAX_AXES};
use crate::context::{chunks, task_rows};
use crate::data::{Matrix, Rows, zeroed};
use crate::error::require;
use crate::{Context, Result};

/// Numbers left free on each side of the box, so that no neighbour of a neighbour wraps around.
const MARGIN: i64 = 2;

/// From one leaf to another that touches it: -1, 0 or 1 along each axis.
pub(super) type Step = [i8; MAX_AXES];

/// What a step along each axis adds to a leaf's key. Keys rise in the order of coordinates.
fn strides(grid: &Grid) -> [i64; MAX_AXES] {
    let side = i64::from(grid.side()) + 2 * MARGIN;
    std::array::from_fn(|axis| {
        grid.n_axes().checked_sub(axis + 1).map_or(0, |later| side.pow(later as u32))
    })
}

pub(super) fn key_of(grid: &Grid, at: Coordinates) -> i64 {
    strides(grid).iter().zip(at).map(|(stride, at)| stride * (i64::from(at) + MARGIN)).sum()
}

/// Some leaves, as rising keys.
pub(super) struct Leaves<'a> {
    keys: &'a [i64],
    /// Where the keys with each value of the leading bits start.
    starts: Vec<u32>,
    shift: u32,
    last_axis: usize,
    /// The steps to each line of three neighbours along the last axis, and what they add to a key.
    lines: Vec<(Step, i64)>,
}

impl<'a> Leaves<'a> {
    pub(super) fn new(grid: &Grid, keys: &'a [i64], n_searches: usize) -> Result<Self> {
        let greatest = keys.last().map_or(0, |&key| key);
        require!(
            keys.first().is_none_or(|&least| least >= key_of(grid, [0; MAX_AXES]))
                && greatest <= key_of(grid, [grid.side() - 1; MAX_AXES])
                && keys.is_sorted_by(|a, b| a < b),
            "the keys of the leaves",
            "must rise, and lie within the grid"
        );
        let (mut starts, mut shift) = (vec![0, keys.len() as u32], 63);
        // A few searches would not repay a pass over the keys.
        if 16 * n_searches > keys.len() {
            let wanted = (8 * keys.len()).min(2 * n_searches).max(1);
            shift = (greatest.max(1).ilog2()).saturating_sub(wanted.ilog2());
            starts = vec![0; (greatest >> shift) as usize + 2];
            keys.iter().for_each(|&key| starts[(key >> shift) as usize + 1] += 1);
            (1..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
        }
        let (last_axis, strides) = (grid.n_axes() - 1, strides(grid));
        let line = |number: i8| {
            let digits = [number % 3 - 1, number / 3 - 1, 0];
            let step: Step =
                std::array::from_fn(|axis| if axis < last_axis { digits[axis] } else { 0 });
            (step, strides.iter().zip(step).map(|(stride, step)| stride * i64::from(step)).sum())
        };
        let lines = (0..3i8.pow(last_axis as u32)).map(line).collect();
        Ok(Self { keys, starts, shift, last_axis, lines })
    }

    /// The place of the first leaf whose key is not below this one.
    #[inline]
    fn first_from(&self, key: i64) -> usize {
        let bucket = (key >> self.shift) as usize;
        let Some(&[start, end]) = self.starts.get(bucket..bucket + 2) else {
            return self.keys.len();
        };
        start as usize + self.keys[start as usize..end as usize].partition_point(|&own| own < key)
    }

    /// Visits the leaves at and around a key, with their places in the list.
    #[inline]
    pub(super) fn for_each_around(&self, key: i64, mut visit: impl FnMut(usize, Step)) {
        for &(mut step, offset) in &self.lines {
            let (middle, first) = (key + offset, self.first_from(key + offset - 1));
            let line = self.keys[first..].iter().take_while(|&&own| own <= middle + 1);
            for (at, own) in line.enumerate() {
                step[self.last_axis] = (own - middle) as i8;
                visit(first + at, step);
            }
        }
    }
}

/// The region of each row's leaf, or -1. With `border`, a row in a leaf that only touches regions
/// takes the nearest. `keys` and `regions` are those of a query's [`Regions`](super::Regions).
pub fn label_rows(
    grid: &Grid,
    (keys, regions): (&[i64], &[i32]),
    matrix: &Matrix<'_>,
    border: bool,
    context: &Context,
) -> Result<Vec<i32>> {
    super::grid::check_position(grid.position(), matrix.width())?;
    require!(keys.len() == regions.len(), "regions", "must have a label for each leaf");
    let (leaves, strides) = (Leaves::new(grid, keys, matrix.n_rows())?, strides(grid));
    let rows = matrix.rows();
    let region_at = |key: i64| {
        let at = leaves.first_from(key);
        (keys.get(at) == Some(&key)).then(|| regions[at])
    };
    let label = |row: usize| {
        let (key, within) = locate(grid, &strides, &rows, row)?;
        if let Some(region) = region_at(key) {
            return Some(region);
        }
        let mut nearest = (f64::INFINITY, None);
        if border {
            leaves.for_each_around(key, |at, step| {
                let gap = |axis: usize| {
                    [within[axis], 0.0, 1.0 - within[axis]][(step[axis] + 1) as usize]
                };
                let squared = (0..MAX_AXES).map(|axis| gap(axis).powi(2)).sum();
                if squared < nearest.0 {
                    nearest = (squared, Some(regions[at]));
                }
            });
        }
        nearest.1
    };
    // Where the rows outnumber the places for leaves, a table of all places replaces the search.
    let n_keys = key_of(grid, [grid.side() - 1; MAX_AXES]) as u64 + 1;
    let mut table = vec![-1; if n_keys <= rows.len as u64 { n_keys as usize } else { 0 }];
    if !table.is_empty() {
        keys.iter().zip(regions).for_each(|(&key, &region)| table[key as usize] = region);
    }
    let (corner, mut labels) = (key_of(grid, [0; MAX_AXES]), zeroed(rows.len));
    context.map(chunks(&mut labels, task_rows(30)), |(start, labels)| {
        for (first, labels) in (start..).step_by(TILE).zip(labels.chunks_mut(TILE)) {
            let listed: [u32; TILE] = std::array::from_fn(|lane| (first + lane) as u32);
            let (at, are_inside) = grid.leaves(&rows, &listed[..labels.len()]);
            let key = |lane: usize| {
                let along = |axis: usize| strides[axis] * i64::from(at[axis][lane]);
                corner + along(0) + along(1) + along(2)
            };
            let lanes = labels.iter_mut().enumerate();
            if !are_inside {
                lanes.for_each(|(lane, out)| *out = label(first + lane).unwrap_or(-1));
                continue;
            } else if table.is_empty() {
                lanes.for_each(|(lane, out)| *out = region_at(key(lane)).unwrap_or(-1));
            } else {
                lanes.for_each(|(lane, out)| *out = table[key(lane) as usize]);
            }
            if border {
                let outside = labels.iter_mut().enumerate().filter(|(_, out)| **out == -1);
                outside.for_each(|(lane, out)| *out = label(first + lane).unwrap_or(-1));
            }
        }
        Ok(())
    })?;
    Ok(labels)
}

/// The key of a row's leaf and its place within, unless it is more than a leaf from the box.
#[inline]
fn locate(
    grid: &Grid,
    strides: &[i64; MAX_AXES],
    rows: &Rows<'_>,
    row: usize,
) -> Option<(i64, [f64; MAX_AXES])> {
    let (side, mut key, mut within) = (i64::from(grid.side()), 0, [0.0; MAX_AXES]);
    for (axis, &column) in grid.position().iter().enumerate() {
        let value = rows.value(row, column);
        let offset = grid.offset(axis, value);
        if !(-1.0..side as f64 + 1.0).contains(&offset) {
            return None;
        }
        let last = if value <= grid.bounds()[axis].1 { side - 1 } else { side };
        let leaf = if offset < 0.0 { -1 } else { (offset as i64).min(last) };
        key += strides[axis] * (leaf + MARGIN);
        within[axis] = offset - leaf as f64;
    }
    Some((key, within))
}
