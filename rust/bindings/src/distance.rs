//! Distances.

use coterie::distance::{condensed, square};
use numpy::{IntoPyArray, PyArray1, PyArray2};
use pyo3::prelude::*;

use crate::convert::{SpaceArg, matrix_of};
use crate::job::Job;

/// The distance from each query to each target.
#[pyfunction]
pub(crate) fn pairwise<'py>(
    py: Python<'py>,
    queries: SpaceArg<'py>,
    targets: SpaceArg<'py>,
    job: Job<'py>,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let (from, to) = (queries.view()?, targets.view()?);
    let (distances, width) = job.serial_if(queries.calls_python()).run(py, |context| {
        let (from, to) = (from.check(context)?, to.check(context)?);
        Ok((coterie::distance::pairwise(&from, &to, context)?, to.n_targets()))
    })?;
    matrix_of(py, distances, width)
}

/// The distances among some rows: the square matrix as one run of values, or its upper triangle.
#[pyfunction]
pub(crate) fn distances_within<'py>(
    py: Python<'py>,
    space: SpaceArg<'py>,
    is_condensed: bool,
    job: Job<'py>,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let view = space.view()?;
    let measure = if is_condensed { condensed } else { square };
    let job = job.serial_if(space.calls_python());
    Ok(job.run(py, |context| measure(&view.check(context)?, context))?.into_pyarray(py))
}
