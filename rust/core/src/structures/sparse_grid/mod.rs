//! A grid that stores its occupied cells only, in any number of columns.
//!
//! A [`Lattice`] says which cell a row is in, a `Grouping` finds the distinct [`Cells`] of many
//! rows, and a [`SparseGrid`] holds a value for each. Cells are in lexicographic order, so nothing
//! here depends on the order of the rows, and grids over one lattice merge by addition.

mod distinct;
mod grouping;
mod lattice;
mod near;

pub(crate) use distinct::distinct_rows;
pub use distinct::{distinct_from, kept_hashes};
pub(crate) use grouping::Grouping;
pub use lattice::{Extents, Lattice};
pub use near::Adjacency;
pub(crate) use near::{Search, Surroundings};

use std::ops::Range;

use crate::data::MAX_ROWS;
use crate::error::require;
use crate::{Context, Result};

/// No coordinate is further from zero, so that sums of a few cannot overflow.
const MAX_COORDINATE: i32 = 1 << 28;

/// Distinct cells, in lexicographic order of their coordinates.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cells {
    coordinates: Vec<i32>,
    width: usize,
}

impl Cells {
    /// Checks the coordinates of cells, one cell after another.
    pub fn new(coordinates: Vec<i32>, width: usize) -> Result<Self> {
        require!(
            width > 0
                && coordinates.len().is_multiple_of(width)
                && coordinates.len() / width <= MAX_ROWS
                && coordinates.iter().all(|at| (-MAX_COORDINATE..=MAX_COORDINATE).contains(at))
                && coordinates.chunks_exact(width).is_sorted_by(|a, b| a < b),
            "cells",
            "must be distinct, in order and in range, with {width} coordinates each"
        );
        Ok(Self { coordinates, width })
    }

    /// The number of cells.
    pub fn len(&self) -> usize {
        self.coordinates.len() / self.width
    }

    /// Whether there is no cell.
    pub fn is_empty(&self) -> bool {
        self.coordinates.is_empty()
    }

    /// The number of axes.
    pub fn width(&self) -> usize {
        self.width
    }

    /// The coordinates of a cell.
    #[inline]
    pub fn at(&self, cell: usize) -> &[i32] {
        &self.coordinates[cell * self.width..][..self.width]
    }

    /// All coordinates, one cell after another.
    pub fn into_coordinates(self) -> Vec<i32> {
        self.coordinates
    }

    /// The cell with these coordinates. `hint` is where the last search ended, which makes a run of
    /// rising points quick.
    pub(crate) fn find_near(&self, point: &[i32], hint: &mut usize) -> Option<usize> {
        let is_reached = |cell: usize| self.at(cell).iter().ge(point);
        let (mut among, mut step) = (*hint..self.len(), 1);
        if *hint > 0 && is_reached(*hint - 1) {
            among = 0..*hint;
        } else {
            while among.len() > step && !is_reached(among.start + step - 1) {
                (among.start, step) = (among.start + step, 2 * step);
            }
            among.end = among.end.min(among.start + step);
        }
        *hint = first_where(among, is_reached);
        (*hint < self.len() && self.at(*hint).iter().eq(point)).then_some(*hint)
    }

    /// Some cells, listed in rising order.
    pub(crate) fn take(&self, listed: &[usize]) -> Self {
        if listed.len() == self.len() {
            return self.clone();
        }
        let mut coordinates = Vec::with_capacity(listed.len() * self.width);
        listed.iter().for_each(|&cell| coordinates.extend_from_slice(self.at(cell)));
        Self { coordinates, width: self.width }
    }

    /// The least and the greatest coordinate on each axis; zeros if there is no cell.
    pub(crate) fn limits(&self) -> Vec<(i32, i32)> {
        let first = |axis| self.coordinates.get(axis).map_or((0, 0), |&at| (at, at));
        let mut limits = Vec::from_iter((0..self.width).map(first));
        for cell in self.coordinates.chunks_exact(self.width) {
            for (limit, &at) in limits.iter_mut().zip(cell) {
                *limit = (limit.0.min(at), limit.1.max(at));
            }
        }
        limits
    }
}

/// The first number that passes a test which all later ones pass too, or the end of the range.
#[inline]
fn first_where(mut range: Range<usize>, test: impl Fn(usize) -> bool) -> usize {
    let mut size = range.len();
    while size > 1 {
        let middle = range.start + size / 2;
        range.start = std::hint::select_unpredictable(test(middle), range.start, middle);
        size -= size / 2;
    }
    range.start + usize::from(size == 1 && !test(range.start))
}

/// Cells with a value each: the weight of their rows, or something made from it.
#[derive(Clone, Debug, PartialEq)]
pub struct SparseGrid {
    cells: Cells,
    values: Vec<f64>,
}

impl SparseGrid {
    /// Checks that each cell has a finite value.
    pub fn new(cells: Cells, values: Vec<f64>) -> Result<Self> {
        require!(
            values.len() == cells.len() && values.iter().all(|value| value.is_finite()),
            "values",
            "must be finite, and one for each of the {} cells",
            cells.len()
        );
        Ok(Self { cells, values })
    }

    /// The cells.
    pub fn cells(&self) -> &Cells {
        &self.cells
    }

    /// The value of each cell.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// The cells and their values.
    pub fn into_parts(self) -> (Cells, Vec<f64>) {
        (self.cells, self.values)
    }

    /// The sum of two grids over one lattice, such as the counts of two parts of a table.
    pub fn merge(&self, other: &Self, context: &Context) -> Result<Self> {
        require!(self.cells.width == other.cells.width, "other", "has another number of columns");
        let both = self.cells.limits().into_iter().zip(other.cells.limits());
        let limits = Vec::from_iter(both.map(|(a, b)| (a.0.min(b.0), a.1.max(b.1))));
        let source = |item: usize| match item.checked_sub(self.values.len()) {
            None => (self, item),
            Some(cell) => (other, cell),
        };
        let locate = |item, point: &mut [i32]| {
            let (grid, cell) = source(item);
            point.copy_from_slice(grid.cells.at(cell));
            true
        };
        let len = self.values.len() + other.values.len();
        Grouping::new(len, &limits, locate, context)?
            .into_grid(|item| source(item).0.values[source(item).1], context)
    }
}
