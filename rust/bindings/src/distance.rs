//! Distances.

use numpy::PyArray2;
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
