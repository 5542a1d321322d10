//! Scaling columns.

use coterie::data::Rows;
use coterie::preprocessing::{Rescaled, Scaling, Spread};
use numpy::{IntoPyArray, PyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::convert::{MatrixArg, MatrixView, WeightsArg, weights_of};
use crate::input::Input1;
use crate::job::Job;

type PerColumn<'py> = Bound<'py, PyArray1<f64>>;

/// The rows as they are: blanks would not pass a `Matrix`'s check.
pub(crate) fn rows_of<'a>(matrix: &'a MatrixArg<'_>) -> PyResult<Rows<'a>> {
    let MatrixView { values, len, width, layout } = matrix.view()?;
    Ok(Rows { values, layout, len, width, maps: None })
}

/// The centre and the scale of each column.
#[pyfunction]
pub(crate) fn fit_scaling<'py>(
    py: Python<'py>,
    matrix: MatrixArg<'py>,
    method: &str,
    weights: WeightsArg<'py>,
    job: Job<'py>,
) -> PyResult<(PerColumn<'py>, PerColumn<'py>)> {
    let spread = match method {
        "mean_absolute_deviation" => Spread::MeanAbsolute,
        "zscore" => Spread::Standard,
        "range" => Spread::Range,
        _ => return Err(PyValueError::new_err(format!("there is no method {method:?}"))),
    };
    let (rows, weights) = (rows_of(&matrix)?, weights_of(&weights)?);
    let Scaling { centres, scales } =
        job.run(py, |context| Scaling::fit(&rows, spread, weights, context))?;
    Ok((centres.into_pyarray(py), scales.into_pyarray(py)))
}

/// The rescaled values as one run, in the matrix's own precision and order.
#[pyfunction]
pub(crate) fn rescale<'py>(
    py: Python<'py>,
    matrix: MatrixArg<'py>,
    centres: Input1<'py, f64>,
    scales: Input1<'py, f64>,
    undo: bool,
    job: Job<'py>,
) -> PyResult<Bound<'py, PyAny>> {
    let scaling =
        Scaling { centres: centres.as_array().to_vec(), scales: scales.as_array().to_vec() };
    let rows = rows_of(&matrix)?;
    Ok(match job.run(py, |context| scaling.apply(&rows, undo, context))? {
        Rescaled::F32(values) => values.into_pyarray(py).into_any(),
        Rescaled::F64(values) => values.into_pyarray(py).into_any(),
    })
}
