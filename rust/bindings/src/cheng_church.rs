//! Cheng and Church's biclusters.

use coterie::pattern::ChengChurch;
use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;

use crate::biclusters::{BiclustersOut, biclusters_out};
use crate::convert::MatrixArg;
use crate::job::Job;

/// The biclusters, their scores, and whether each of their rows is inverted.
type Fit<'py> = (BiclustersOut<'py>, Bound<'py, PyArray1<f64>>, Bound<'py, PyArray1<bool>>);

/// Fits Cheng and Church's method.
#[pyfunction]
pub(crate) fn cheng_church<'py>(
    py: Python<'py>,
    matrix: MatrixArg<'py>,
    settings: (usize, f64, f64, usize, usize, bool, bool),
    masking: ((f64, f64), u64),
    job: Job<'py>,
) -> PyResult<Fit<'py>> {
    let (n_biclusters, delta, alpha, min_rows, min_columns, inverted_rows, fill) = settings;
    let (range, seed) = masking;
    let model = ChengChurch {
        n_biclusters,
        delta,
        alpha,
        min_rows,
        min_columns,
        inverted_rows,
        fill,
        range,
        seed,
    };
    let view = matrix.view()?;
    let fit = job.run(py, |context| model.fit(&view.pattern_values(context)?, context))?;
    let (scores, inverted) = (fit.scores.into_pyarray(py), fit.inverted.into_pyarray(py));
    Ok((biclusters_out(py, fit.biclusters), scores, inverted))
}
