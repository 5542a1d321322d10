//! Boxes and cells, as the methods on sparse grids pass them.

use coterie::data::Weights;
use coterie::structures::sparse_grid::{Cells, Extents, Lattice, SparseGrid, kept_hashes};
use numpy::{IntoPyArray, PyArray1, PyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::convert::{MatrixArg, WeightsArg, matrix_of, weights_of};
use crate::input::{Input1, Input2};
use crate::job::Job;

/// The least and the greatest value of each column.
pub(crate) type Ends = Vec<(f64, f64)>;

pub(crate) type CellsArg<'py> = Input2<'py, i32>;
pub(crate) type CellsOut<'py> = Bound<'py, PyArray2<i32>>;

/// Cells, and a value for each.
pub(crate) type GridArg<'py> = (CellsArg<'py>, Input1<'py, f64>);
type GridOut<'py> = (CellsOut<'py>, Bound<'py, PyArray1<f64>>);

pub(crate) fn lattice_of((ends, n_cells): (Ends, Vec<usize>)) -> coterie::Result<Lattice> {
    Lattice::new(Extents::new(ends)?, &n_cells)
}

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

/// A call that checks the grid, to be made within the job.
pub(crate) fn unchecked_grid(
    cells: &CellsArg<'_>,
    values: &Input1<'_, f64>,
) -> PyResult<impl FnOnce() -> coterie::Result<SparseGrid> + Send + use<>> {
    let (coordinates, width) = unchecked_cells(cells)?;
    let (coordinates, values) = (coordinates.to_vec(), values.as_slice()?.to_vec());
    Ok(move || SparseGrid::new(Cells::new(coordinates, width)?, values))
}

pub(crate) fn grid_out(py: Python<'_>, grid: SparseGrid) -> PyResult<GridOut<'_>> {
    let (cells, values) = grid.into_parts();
    Ok((cells_out(py, cells)?, values.into_pyarray(py)))
}

/// The box of the rows that have weight.
#[pyfunction]
pub(crate) fn grid_ends<'py>(
    py: Python<'py>,
    matrix: MatrixArg<'py>,
    weights: WeightsArg<'py>,
    job: Job<'py>,
) -> PyResult<Ends> {
    let (view, weights) = (matrix.view()?, weights_of(&weights)?);
    job.run(py, |context| {
        let (matrix, weights) = (view.check(context)?, Weights::new(weights, view.len)?);
        Ok(Extents::or_around(None, &matrix, &weights, context)?.ends().to_vec())
    })
}

/// The hashes from which the distinct rows of a table of `n_rows` are counted.
#[pyfunction]
pub(crate) fn grid_hashes<'py>(
    py: Python<'py>,
    matrix: MatrixArg<'py>,
    weights: WeightsArg<'py>,
    n_rows: usize,
    job: Job<'py>,
) -> PyResult<Bound<'py, PyArray1<u64>>> {
    let (view, weights) = (matrix.view()?, weights_of(&weights)?);
    let kept = job.run(py, |context| {
        kept_hashes(&view.check(context)?, &Weights::new(weights, view.len)?, n_rows, context)
    })?;
    Ok(kept.into_pyarray(py))
}

/// The weight of the rows in each occupied cell.
#[pyfunction]
pub(crate) fn grid_count<'py>(
    py: Python<'py>,
    matrix: MatrixArg<'py>,
    weights: WeightsArg<'py>,
    grid: (Ends, Vec<usize>),
    job: Job<'py>,
) -> PyResult<GridOut<'py>> {
    let (view, weights) = (matrix.view()?, weights_of(&weights)?);
    grid_out(
        py,
        job.run(py, |context| lattice_of(grid)?.count(&view.check(context)?, weights, context))?,
    )
}

/// The sum of two grids.
#[pyfunction]
pub(crate) fn grid_merge<'py>(
    py: Python<'py>,
    left: GridArg<'py>,
    right: GridArg<'py>,
    job: Job<'py>,
) -> PyResult<GridOut<'py>> {
    let (left, right) = (unchecked_grid(&left.0, &left.1)?, unchecked_grid(&right.0, &right.1)?);
    grid_out(py, job.run(py, |context| left()?.merge(&right()?, context))?)
}
