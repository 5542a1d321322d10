//! Gaussian mixtures.

use coterie::model::gaussian::{self, Form, Mixture, Shares, Statistics};
use coterie::{Context, data::Rows};
use numpy::{IntoPyArray, PyArray1, PyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::convert::{MatrixArg, WeightsArg, labels_of, matrix_of, weights_of};
use crate::input::{Input1, InputDyn};
use crate::job::Job;
use crate::preprocessing::rows_of;

/// Values in row-major order, whatever their shape.
type Values<'py> = InputDyn<'py, f64>;
type Flat<'py> = Bound<'py, PyArray1<f64>>;

/// The covariance type, weights, means and the roots of the precisions.
type MixtureArg<'py> = (String, Values<'py>, Values<'py>, Values<'py>);

fn run<T: Send>(
    py: Python<'_>,
    (matrix, (form, weights, means, factors), job): (MatrixArg<'_>, MixtureArg<'_>, Job<'_>),
    work: impl FnOnce(&Mixture<'_>, &Rows<'_>, &Context<'_>) -> coterie::Result<T> + Send,
) -> PyResult<T> {
    let form = match form.as_str() {
        "full" => Form::Full,
        "tied" => Form::Tied,
        "diag" => Form::Diagonal,
        "spherical" => Form::Spherical,
        _ => return Err(PyValueError::new_err(format!("there is no covariance_type {form:?}"))),
    };
    let (weights, means, factors) = (weights.as_slice()?, means.as_slice()?, factors.as_slice()?);
    let rows = rows_of(&matrix)?;
    job.run(py, |context| work(&Mixture::new(form, weights, means, factors)?, &rows, context))
}

/// Counts, sums, products, the likelihood, and whether there are blanks. Rows are shared by
/// `start`'s labels, at random from its seed, or else by Bayes' rule.
#[pyfunction]
pub(crate) fn gaussian_statistics<'py>(
    py: Python<'py>,
    matrix: MatrixArg<'py>,
    weights: WeightsArg<'py>,
    mixture: MixtureArg<'py>,
    start: (Option<Input1<'py, i32>>, Option<u64>),
    centres: Option<Values<'py>>,
    job: Job<'py>,
) -> PyResult<(Flat<'py>, Flat<'py>, Flat<'py>, f64, bool)> {
    let shares = match &start {
        (Some(labels), _) => Shares::Labels(bytemuck::cast_slice(labels.as_slice()?)),
        (None, Some(seed)) => Shares::Random(*seed),
        (None, None) => Shares::Posterior,
    };
    let (weights, centres) =
        (weights_of(&weights)?, centres.as_ref().map(|array| array.as_slice()).transpose()?);
    let Statistics { counts, sums, products, likelihood, has_blanks } =
        run(py, (matrix, mixture, job), |mixture, rows, context| {
            mixture.statistics(rows, weights, (shares, centres), context)
        })?;
    let [counts, sums, products] = [counts, sums, products].map(|values| values.into_pyarray(py));
    Ok((counts, sums, products, likelihood, has_blanks))
}

/// The likeliest component of each row.
#[pyfunction]
pub(crate) fn gaussian_labels<'py>(
    py: Python<'py>,
    matrix: MatrixArg<'py>,
    mixture: MixtureArg<'py>,
    job: Job<'py>,
) -> PyResult<Bound<'py, PyArray1<i32>>> {
    let labels =
        run(py, (matrix, mixture, job), |model, rows, context| model.labels(rows, context));
    Ok(labels_of(py, labels?))
}

/// The log density of each row.
#[pyfunction]
pub(crate) fn gaussian_densities<'py>(
    py: Python<'py>,
    matrix: MatrixArg<'py>,
    mixture: MixtureArg<'py>,
    job: Job<'py>,
) -> PyResult<Flat<'py>> {
    run(py, (matrix, mixture, job), |model, rows, context| model.log_densities(rows, context))
        .map(|densities| densities.into_pyarray(py))
}

/// The probability of each component for each row.
#[pyfunction]
pub(crate) fn gaussian_probabilities<'py>(
    py: Python<'py>,
    matrix: MatrixArg<'py>,
    mixture: MixtureArg<'py>,
    job: Job<'py>,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let (values, count) = run(py, (matrix, mixture, job), |model, rows, context| {
        Ok((model.probabilities(rows, context)?, model.count()))
    })?;
    matrix_of(py, values, count)
}

/// The roots of the inverses of covariance matrices, or `None` if one has none.
#[pyfunction]
pub(crate) fn precision_factors<'py>(
    py: Python<'py>,
    covariances: Values<'py>,
    width: usize,
    job: Job<'py>,
) -> PyResult<Option<Flat<'py>>> {
    let covariances = covariances.as_slice()?;
    let factors =
        job.run(py, |context| gaussian::precision_factors(covariances, width, context))?;
    Ok(factors.map(|factors| factors.into_pyarray(py)))
}

/// Fails unless there is room for a fit's parameters, of this many values.
#[pyfunction]
pub(crate) fn reserve_gaussians(py: Python<'_>, values: usize, job: Job<'_>) -> PyResult<()> {
    job.run(py, |context| gaussian::reserve(values, context))
}
