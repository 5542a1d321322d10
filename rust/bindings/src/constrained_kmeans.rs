//! k-means under constraints.

use coterie::constrained::{self, ConstrainedKMeans};
use numpy::PyArray1;
use pyo3::prelude::*;

use crate::convert::{MatrixArg, SpaceArg, WeightsArg, labels_of};
use crate::input::Input1;
use crate::job::Job;
use crate::partitioning::{Fit, Settings, fit_of, run_kmeans};

/// The least and the greatest sizes: none, one, or one for each cluster.
type Limits = (Vec<usize>, Vec<usize>);

/// Fits k-means within limits on size, and with must-link and cannot-link pairs, each flattened.
#[pyfunction]
pub(crate) fn constrained_kmeans<'py>(
    py: Python<'py>,
    space: SpaceArg<'py>,
    weights: WeightsArg<'py>,
    settings: Settings<'py>,
    limits: Limits,
    pairs: (Input1<'py, usize>, Input1<'py, usize>),
    job: Job<'py>,
) -> PyResult<Fit<'py>> {
    let (min_size, max_size) = (limits.0.as_slice(), limits.1.as_slice());
    let (must_link, cannot_link) =
        (pairs.0.as_slice()?.as_chunks().0, pairs.1.as_slice()?.as_chunks().0);
    let fit = run_kmeans(py, (space, weights, settings, job), |base, space, weights, context| {
        let method = ConstrainedKMeans { base, min_size, max_size, must_link, cannot_link };
        method.fit(space, weights, context)
    })?;
    fit_of(py, fit)
}

/// The cheapest labels for fitted centres within limits on size.
#[pyfunction]
pub(crate) fn nearest_within_sizes<'py>(
    py: Python<'py>,
    space: SpaceArg<'py>,
    centres: MatrixArg<'py>,
    limits: Limits,
    job: Job<'py>,
) -> PyResult<Bound<'py, PyArray1<i32>>> {
    let (space, centres) = (space.view()?, centres.view()?);
    let labels = job.run(py, |context| {
        let (space, centres) = (space.check(context)?, centres.check(context)?);
        constrained::nearest_within_sizes(&space, &centres, (&limits.0, &limits.1), context)
    })?;
    Ok(labels_of(py, labels))
}
