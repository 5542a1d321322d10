//! Chameleon.

use coterie::hierarchical::{Chameleon, Criterion};
use numpy::{IntoPyArray, PyArray1, PyArray2};
use pyo3::prelude::*;

use crate::convert::{SpaceArg, labels_of, matrix_of};
use crate::job::Job;

/// Labels, parts, the linkage, its scores, the number of components, and that of neighbours.
type ChameleonFit<'py> = (
    Bound<'py, PyArray1<i32>>,
    Bound<'py, PyArray1<i32>>,
    Bound<'py, PyArray2<f64>>,
    Bound<'py, PyArray1<f64>>,
    usize,
    usize,
);

/// Fits Chameleon or, if the first of `scoring` is set, Chameleon 2.
#[pyfunction]
pub(crate) fn chameleon<'py>(
    py: Python<'py>,
    space: SpaceArg<'py>,
    n_clusters: usize,
    graph: (Option<usize>, bool, Option<usize>),
    scoring: (bool, f64, f64),
    job: Job<'py>,
) -> PyResult<ChameleonFit<'py>> {
    let ((n_neighbors, mutual, part_size), (is_second, alpha, beta)) = (graph, scoring);
    let criterion = if is_second { Criterion::Chameleon2 } else { Criterion::Chameleon };
    let model = Chameleon { n_clusters, n_neighbors, mutual, part_size, criterion, alpha, beta };
    let (view, job) = (space.view()?, job.serial_if(space.calls_python()));
    let fit = job.run(py, |context| model.fit(&view.check(context)?, context))?;
    Ok((
        labels_of(py, fit.labels),
        labels_of(py, fit.parts),
        matrix_of(py, fit.linkage.into_rows().into_flattened(), 4)?,
        fit.scores.into_pyarray(py),
        fit.n_components,
        fit.n_neighbors,
    ))
}
