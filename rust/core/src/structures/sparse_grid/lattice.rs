//! Which cell a row is in.

use coterie_kernels::Rows;

use super::{Grouping, SparseGrid};
use crate::context::{ranges, task_rows};
use crate::data::{MAX_MAGNITUDE, Matrix, Weights};
use crate::error::require;
use crate::{Context, Result};

/// The most cells along an axis.
const MAX_CELLS: usize = 1 << 24;

/// A row up to this many cells outside the box is in the nearest cell. New rows often are.
const MARGIN: f64 = 2.0;

/// A value on a border is in the upper cell, however a change of units has rounded it.
const NUDGE: f64 = 1e-7;

/// The least and the greatest value of each column: a box.
#[derive(Clone, Debug, PartialEq)]
pub struct Extents(Vec<(f64, f64)>);

impl Extents {
    /// Checks a box.
    pub fn new(ends: Vec<(f64, f64)>) -> Result<Self> {
        for (column, &(low, high)) in ends.iter().enumerate() {
            require!(
                -MAX_MAGNITUDE <= low && low <= high && high <= MAX_MAGNITUDE,
                "bounds",
                "of column {column} are {low:?} and {high:?}; they must be finite, the lower first"
            );
        }
        require!(!ends.is_empty(), "bounds", "has no columns");
        Ok(Self(ends))
    }

    /// The given box or, without one, that of the rows that have weight.
    pub fn or_around(
        given: Option<&Self>,
        matrix: &Matrix<'_>,
        weights: &Weights<'_>,
        context: &Context,
    ) -> Result<Self> {
        let (rows, width) = (matrix.rows(), matrix.width());
        if let Some(given) = given {
            return given.check_width(width).map(|()| given.clone());
        }
        if !weights.values().is_some_and(|all| all.contains(&0.0)) {
            return Ok(Self((0..width).map(|column| matrix.range(column)).collect()));
        }
        let ends = context.map(0..width, |column| {
            let mut ends = (f64::INFINITY, f64::NEG_INFINITY);
            for span in ranges(rows.len, task_rows(4)) {
                context.check()?;
                for row in span.filter(|&row| weights.of(row) > 0.0) {
                    let value = rows.value(row, column);
                    ends = (ends.0.min(value), ends.1.max(value));
                }
            }
            Ok(ends)
        })?;
        Ok(Self(ends))
    }

    /// The ends of each column.
    pub fn ends(&self) -> &[(f64, f64)] {
        &self.0
    }

    pub(crate) fn check_width(&self, width: usize) -> Result<()> {
        require!(self.0.len() == width, "bounds", "has {} columns, not {width}", self.0.len());
        Ok(())
    }
}

/// A box, cut into equal cells. A column without extent has one cell.
#[derive(Clone, Debug)]
pub struct Lattice {
    extents: Extents,
    axes: Vec<Axis>,
}

#[derive(Clone, Copy, Debug)]
struct Axis {
    low: f64,
    cells_per_unit: f64,
    last: i32,
}

impl Lattice {
    /// Cuts each column of a box into its number of cells.
    pub fn new(extents: Extents, n_cells: &[usize]) -> Result<Self> {
        let width = extents.0.len();
        require!(n_cells.len() == width, "n_cells", "has {} values, not {width}", n_cells.len());
        let mut axes = Vec::with_capacity(width);
        for (&(low, high), &count) in extents.0.iter().zip(n_cells) {
            require!(
                (1..=MAX_CELLS).contains(&count),
                "n_cells",
                "is {count}; it must be from 1 to {MAX_CELLS}"
            );
            let cells_per_unit = (count as f64 / (high - low)).min(f64::MAX);
            axes.push(Axis {
                low,
                cells_per_unit,
                last: (count as i32 - 1) * i32::from(low < high),
            });
        }
        Ok(Self { extents, axes })
    }

    /// The box.
    pub fn extents(&self) -> &Extents {
        &self.extents
    }

    /// The number of cells along each axis.
    pub fn n_cells(&self) -> Vec<usize> {
        self.axes.iter().map(|axis| axis.last as usize + 1).collect()
    }

    /// The weight of the rows in each occupied cell. Rows outside the box do not count.
    pub fn count(
        &self,
        matrix: &Matrix<'_>,
        weights: Option<&[f64]>,
        context: &Context,
    ) -> Result<SparseGrid> {
        let weights = Weights::new(weights, matrix.n_rows())?;
        self.count_placed(&self.place(matrix.rows(), context)?, matrix, &weights, context)
    }

    /// [`Self::count`] of rows that have been placed.
    pub(crate) fn count_placed(
        &self,
        placed: &Grouping,
        matrix: &Matrix<'_>,
        weights: &Weights<'_>,
        context: &Context,
    ) -> Result<SparseGrid> {
        let (rows, ends) = (matrix.rows(), self.extents.ends());
        let holds = |column: usize, value| (ends[column].0..=ends[column].1).contains(&value);
        let overhanging = Vec::from_iter((0..rows.width).filter(|&column| {
            !holds(column, matrix.range(column).0) || !holds(column, matrix.range(column).1)
        }));
        let add = |row, sum: &mut [f64]| {
            if overhanging.iter().all(|&column| holds(column, rows.value(row, column))) {
                sum[0] += weights.of(row);
            }
        };
        let mut values = placed.sums(1, add, context)?;
        let occupied = Vec::from_iter((0..values.len()).filter(|&cell| values[cell] > 0.0));
        values.retain(|&value| value > 0.0);
        Ok(SparseGrid { cells: placed.cells.take(&occupied), values })
    }

    /// The cells of the rows.
    pub(crate) fn place(&self, rows: Rows<'_>, context: &Context) -> Result<Grouping> {
        self.extents.check_width(rows.width)?;
        let locate = |row, point: &mut [i32]| {
            let mut is_near = true;
            for (column, (out, axis)) in point.iter_mut().zip(&self.axes).enumerate() {
                let at = (rows.value(row, column) - axis.low) * axis.cells_per_unit + NUDGE;
                is_near &= (at >= -MARGIN) & (at < f64::from(axis.last + 1) + MARGIN);
                *out = (at as i32).min(axis.last).max(0);
            }
            is_near
        };
        let limits = Vec::from_iter(self.axes.iter().map(|axis| (0, axis.last)));
        Grouping::new(rows.len, &limits, locate, context)
    }
}
