//! Partitioning methods.

use coterie::data::{Floats, Layout, MAX_MAGNITUDE, Rows};
use coterie::partitioning::{self, KMeans, Start};
use numpy::{PyArray1, PyArray2};
use pyo3::prelude::*;

use crate::convert::{
    MatrixArg, MatrixView, SpaceArg, WeightsArg, labels_of, matrix_of, weights_of,
};
use crate::job::Job;

/// Up to this many rows, planning and releasing the GIL cost more than they save.
const FEW_ROWS: usize = 16;

/// The most multiplications done while holding the GIL: some tens of microseconds.
const FEW_PRODUCTS: usize = 1 << 19;

/// Centres, labels, inertia and rounds.
type KMeansFit<'py> = (Bound<'py, PyArray2<f64>>, Bound<'py, PyArray1<i32>>, f64, usize);

/// Fits k-means from the given centres, or else from a k-means++ or a random start.
#[pyfunction]
pub(crate) fn kmeans<'py>(
    py: Python<'py>,
    space: SpaceArg<'py>,
    weights: WeightsArg<'py>,
    start: (Option<MatrixArg<'py>>, bool, u64),
    limits: (usize, usize, usize, f64),
    job: Job<'py>,
) -> PyResult<KMeansFit<'py>> {
    let ((given, plus_plus, seed), (n_clusters, n_init, max_iter, tol)) = (start, limits);
    let (space, weights) = (space.view()?, weights_of(&weights)?);
    let given = given.as_ref().map(MatrixArg::view).transpose()?;
    let fit = job.run(py, |context| {
        let space = space.check(context)?;
        let start = match given {
            Some(centres) => {
                Start::Given(centres.check(context).map_err(|error| error.within("init"))?)
            }
            None if plus_plus => Start::PlusPlus,
            None => Start::Random,
        };
        KMeans { n_clusters, start, n_init, max_iter, tol, seed }.fit(&space, weights, context)
    })?;
    Ok((matrix_of(py, fit.centres, fit.width)?, labels_of(py, fit.labels), fit.inertia, fit.n_iter))
}

/// The nearest centre of each row.
#[pyfunction]
pub(crate) fn nearest_centres<'py>(
    py: Python<'py>,
    space: SpaceArg<'py>,
    centres: MatrixArg<'py>,
    job: Job<'py>,
) -> PyResult<Bound<'py, PyArray1<i32>>> {
    let (space, centres) = (space.view()?, centres.view()?);
    let labels = job.run(py, |context| {
        partitioning::nearest_centres(&space.check(context)?, &centres.check(context)?, context)
    })?;
    Ok(labels_of(py, labels))
}

/// The Euclidean nearest centre of each of a few clean rows, or `None` for any other input.
#[pyfunction]
pub(crate) fn nearest_centres_of_few<'py>(
    data: &Bound<'py, PyAny>,
    centres: &Bound<'py, PyAny>,
) -> Option<Bound<'py, PyArray1<i32>>> {
    let arrays = (data.extract::<MatrixArg>().ok()?, centres.extract::<MatrixArg>().ok()?);
    let (MatrixView { values, len, width, layout }, centres) =
        (arrays.0.view().ok()?, arrays.1.view().ok()?);
    let is_small =
        (1..=FEW_ROWS).contains(&len) && (1..=FEW_PRODUCTS).contains(&(len * width * centres.len));
    if !is_small || centres.width != width || centres.layout != Layout::RowMajor {
        return None;
    }
    let rows = Rows { values, layout, len, width, maps: None };
    if !(0..len).all(|row| (0..width).all(|column| rows.value(row, column).abs() <= MAX_MAGNITUDE))
    {
        return None;
    }
    let mut labels = [0; FEW_ROWS];
    match centres.values {
        Floats::F64(centres) => rows.nearest(0, centres, &mut labels[..len]),
        Floats::F32(centres) => {
            rows.nearest(
                0,
                &Vec::from_iter(centres.iter().map(|&value| f64::from(value))),
                &mut labels[..len],
            );
        }
    }
    Some(PyArray1::from_slice(data.py(), bytemuck::cast_slice(&labels[..len])))
}

/// The inertia of rows around their nearest centres.
#[pyfunction]
pub(crate) fn nearest_cost<'py>(
    py: Python<'py>,
    space: SpaceArg<'py>,
    centres: MatrixArg<'py>,
    weights: WeightsArg<'py>,
    job: Job<'py>,
) -> PyResult<f64> {
    let (space, centres, weights) = (space.view()?, centres.view()?, weights_of(&weights)?);
    job.run(py, |context| {
        partitioning::nearest_cost(
            &space.check(context)?,
            &centres.check(context)?,
            weights,
            context,
        )
    })
}
