//! Batch self-organising maps.

use coterie::Error;
use coterie::data::Matrix;
use coterie::model::som::{self, Epochs, Neighborhood, Plane};
use numpy::{IntoPyArray, PyArray1, PyArray2};
use pyo3::prelude::*;

use crate::convert::{MatrixArg, SpaceArg, WeightsArg, labels_of, matrix_of, weights_of};
use crate::input::{Input1, Input2};
use crate::job::Job;

/// Checks the rows, the weights and the memory for a fit, and lists the wild rows.
#[pyfunction]
pub(crate) fn som_wild_rows<'py>(
    py: Python<'py>,
    space: SpaceArg<'py>,
    weights: WeightsArg<'py>,
    n_units: usize,
    factor: f64,
    job: Job<'py>,
) -> PyResult<Bound<'py, PyArray1<i32>>> {
    let (space, weights) = (space.view()?, weights_of(&weights)?);
    let wild = |context: &coterie::Context<'_>| {
        let space = space.check(context)?;
        som::reserve(&space, n_units, context)?;
        som::wild_rows((&space, weights), factor, context)
    };
    Ok(labels_of(py, job.run(py, wild)?))
}

/// Three rows: the mean, and the first two principal axes.
#[pyfunction]
pub(crate) fn som_plane<'py>(
    py: Python<'py>,
    space: SpaceArg<'py>,
    weights: WeightsArg<'py>,
    left_out: u64,
    job: Job<'py>,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let (space, weights) = (space.view()?, weights_of(&weights)?);
    let Plane { mean, axes: [first, second] } = job.run(py, |context| {
        som::principal_plane((&space.check(context)?, weights), left_out, context)
    })?;
    let width = mean.len();
    matrix_of(py, [mean, first, second].concat(), width)
}

/// For each unit, the weighted sum of `row - origin` over the rows that it wins, and their weight.
#[pyfunction]
pub(crate) fn som_totals<'py>(
    py: Python<'py>,
    space: SpaceArg<'py>,
    weights: WeightsArg<'py>,
    units: MatrixArg<'py>,
    origin: Input1<'py, f64>,
    job: Job<'py>,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let (space, weights, units) = (space.view()?, weights_of(&weights)?, units.view()?);
    let origin = origin.as_slice()?;
    let totals = job.run(py, |context| {
        let (space, units) = (space.check(context)?, units.check(context)?);
        Epochs::new((&space, weights), &units, 1, context)?.totals(&units, origin, context)
    })?;
    matrix_of(py, totals, origin.len() + 1)
}

/// The number of epochs, the origin of the sums, and a function from an epoch and its totals to
/// the next units.
type Training<'py> = (usize, Input1<'py, f64>, Py<PyAny>);

/// Each row's unit, and the squared distance to it.
type Winners<'py> = (Bound<'py, PyArray1<i32>>, Bound<'py, PyArray1<f64>>);

/// The winners among the units, after any `training`. It calls back, so that one sketch of the
/// rows serves every epoch.
#[pyfunction]
pub(crate) fn som_epochs<'py>(
    py: Python<'py>,
    space: SpaceArg<'py>,
    weights: WeightsArg<'py>,
    units: MatrixArg<'py>,
    training: Option<Training<'py>>,
    job: Job<'py>,
) -> PyResult<Winners<'py>> {
    let (space, weights, units) = (space.view()?, weights_of(&weights)?, units.view()?);
    let training = match &training {
        Some((n_epochs, origin, update)) => Some((*n_epochs, origin.as_slice()?, update)),
        None => None,
    };
    let (winners, squared) = job.run(py, |context| {
        let (space, mut units) = (space.check(context)?, units.check(context)?);
        let passes = training.map_or(1, |(n_epochs, ..)| n_epochs.saturating_add(1));
        let mut epochs = Epochs::new((&space, weights), &units, passes, context)?;
        context.begin("epochs", passes);
        if let Some((n_epochs, origin, update)) = training {
            for epoch in 0..n_epochs {
                let (totals, width) = (epochs.totals(&units, origin, context)?, units.width());
                let moved = Python::attach(|py| {
                    let moved = update.call1(py, (epoch, matrix_of(py, totals, width + 1)?))?;
                    Ok(moved.extract::<Input2<f64>>(py)?.as_slice()?.to_vec())
                });
                let moved = moved.map_err(|error: PyErr| Error::Callback(error.into()))?;
                units = Matrix::from_vec(moved, width, context)?;
                context.step()?;
            }
        }
        epochs.winners(&units, context)
    })?;
    Ok((labels_of(py, winners), squared.into_pyarray(py)))
}

/// Spreads totals, a row for each unit, by the factors down and along a lattice.
#[pyfunction]
pub(crate) fn som_smooth<'py>(
    py: Python<'py>,
    totals: Input2<'py, f64>,
    factors: (Input1<'py, f64>, Input1<'py, f64>),
    staggered: bool,
    job: Job<'py>,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let near =
        Neighborhood { down: factors.0.as_slice()?, along: factors.1.as_slice()?, staggered };
    let (width, totals) = (totals.as_array().ncols(), totals.as_slice()?);
    matrix_of(py, job.run(py, |context| som::smooth(totals, near, context))?, width)
}

/// The nearest unit of each row, and the next nearest.
#[pyfunction]
pub(crate) fn som_two_nearest<'py>(
    py: Python<'py>,
    space: SpaceArg<'py>,
    weights: WeightsArg<'py>,
    units: MatrixArg<'py>,
    job: Job<'py>,
) -> PyResult<Bound<'py, PyArray2<u32>>> {
    let (space, weights, units) = (space.view()?, weights_of(&weights)?, units.view()?);
    let pairs = job.run(py, |context| {
        som::two_nearest((&space.check(context)?, weights), units.check(context)?, context)
    })?;
    matrix_of(py, pairs.into_flattened(), 2)
}
