//! OPTICS.

use coterie::density::{Optics, Xi};
use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;

use crate::convert::{SpaceArg, WeightsArg, weights_of};
use crate::input::Input1;
use crate::job::Job;

type Integers<'py> = Bound<'py, PyArray1<i64>>;
type Distances<'py> = Bound<'py, PyArray1<f64>>;

/// The ordering, reachabilities, predecessors and core distances.
#[pyfunction]
pub(crate) fn optics<'py>(
    py: Python<'py>,
    space: SpaceArg<'py>,
    weights: WeightsArg<'py>,
    min_samples: usize,
    max_eps: f64,
    job: Job<'py>,
) -> PyResult<(Integers<'py>, Distances<'py>, Integers<'py>, Distances<'py>)> {
    let (view, weights) = (space.view()?, weights_of(&weights)?);
    let fit = job.serial_if(space.calls_python()).run(py, |context| {
        Optics { min_samples, max_eps }.fit(&view.check(context)?, weights, context)
    })?;
    Ok((
        fit.ordering.into_pyarray(py),
        fit.reachability.into_pyarray(py),
        fit.predecessors.into_pyarray(py),
        fit.core_distances.into_pyarray(py),
    ))
}

/// The labels, and the first and last place of each cluster, one after another.
#[pyfunction]
pub(crate) fn optics_xi<'py>(
    py: Python<'py>,
    plot: (Input1<'py, i64>, Input1<'py, f64>, Input1<'py, i64>),
    weights: WeightsArg<'py>,
    settings: (f64, usize, usize, bool),
    job: Job<'py>,
) -> PyResult<(Integers<'py>, Integers<'py>)> {
    let (xi, min_samples, min_cluster_size, predecessor_correction) = settings;
    let method = Xi { xi, min_samples, min_cluster_size, predecessor_correction };
    let (plot, weights) =
        ((plot.0.as_slice()?, plot.1.as_slice()?, plot.2.as_slice()?), weights_of(&weights)?);
    let found = job.run(py, |context| method.extract(plot, weights, context))?;
    let places = found.hierarchy.as_flattened().iter().map(|&place| place as i64);
    let labels = found.labels.iter().map(|&label| label.into());
    Ok((PyArray1::from_iter(py, labels), PyArray1::from_iter(py, places)))
}
