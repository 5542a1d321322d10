//! Boxes and cells, as the methods on sparse grids pass them.

use coterie::structures::sparse_grid::{Cells, Extents};
use numpy::{PyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::convert::matrix_of;
use crate::input::Input2;

/// The least and the greatest value of each column.
pub(crate) type Ends = Vec<(f64, f64)>;

pub(crate) type CellsArg<'py> = Input2<'py, i32>;
pub(crate) type CellsOut<'py> = Bound<'py, PyArray2<i32>>;

pub(crate) fn extents_of(ends: Option<Ends>) -> coterie::Result<Option<Extents>> {
    ends.map(Extents::new).transpose()
}

/// The coordinates and the width, for `Cells::new` to check within the job.
pub(crate) fn unchecked_cells<'a>(cells: &'a CellsArg<'_>) -> PyResult<(&'a [i32], usize)> {
    Ok((cells.as_slice()?, cells.shape()[1]))
}

pub(crate) fn cells_out(py: Python<'_>, cells: Cells) -> PyResult<CellsOut<'_>> {
    let width = cells.width();
    matrix_of(py, cells.into_coordinates(), width)
}
