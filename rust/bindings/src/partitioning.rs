//! The k-means family.

use coterie::Context;
use coterie::data::{Floats, Layout, MAX_MAGNITUDE, Rows};
use coterie::distance::Space;
use coterie::partitioning::{
    self, BisectingKMeans, KMeans, KMeansFit, MiniBatchKMeans, SplitTree, Start, Strategy, Stream,
};
use numpy::{IntoPyArray, PyArray1, PyArray2};
use pyo3::prelude::*;

use crate::convert::{
    MatrixArg, MatrixView, SpaceArg, WeightsArg, labels_of, matrix_of, weights_of,
};
use crate::input::Input1;
use crate::job::Job;

/// Up to this many rows, planning and releasing the GIL cost more than they save.
const FEW_ROWS: usize = 16;

/// The most multiplications done while holding the GIL: some tens of microseconds.
const FEW_PRODUCTS: usize = 1 << 19;

/// Centres, labels, inertia and rounds.
pub(crate) type Fit<'py> = (Bound<'py, PyArray2<f64>>, Bound<'py, PyArray1<i32>>, f64, usize);

pub(crate) fn fit_of(py: Python<'_>, fit: KMeansFit) -> PyResult<Fit<'_>> {
    Ok((matrix_of(py, fit.centres, fit.width)?, labels_of(py, fit.labels), fit.inertia, fit.n_iter))
}

/// What the k-means family shares: the given centres, or else whether to use k-means++; the seed;
/// and `n_clusters`, `n_init`, `max_iter` and `tol`.
pub(crate) type Settings<'py> = (Option<MatrixArg<'py>>, bool, u64, (usize, usize, usize, f64));

pub(crate) fn run_kmeans<'py, T: Send>(
    py: Python<'py>,
    (space, weights, settings, job): (SpaceArg<'py>, WeightsArg<'py>, Settings<'py>, Job<'py>),
    work: impl FnOnce(KMeans<'_>, &Space<'_>, Option<&[f64]>, &Context<'_>) -> coterie::Result<T> + Send,
) -> PyResult<T> {
    let (given, plus_plus, seed, (n_clusters, n_init, max_iter, tol)) = settings;
    let (space, weights) = (space.view()?, weights_of(&weights)?);
    let given = given.as_ref().map(MatrixArg::view).transpose()?;
    job.run(py, |context| {
        let space = space.check(context)?;
        let start = match given {
            Some(centres) => {
                Start::Given(centres.check(context).map_err(|error| error.within("init"))?)
            }
            None if plus_plus => Start::PlusPlus,
            None => Start::Random,
        };
        work(KMeans { n_clusters, start, n_init, max_iter, tol, seed }, &space, weights, context)
    })
}

/// Fits k-means.
#[pyfunction]
pub(crate) fn kmeans<'py>(
    py: Python<'py>,
    space: SpaceArg<'py>,
    weights: WeightsArg<'py>,
    settings: Settings<'py>,
    job: Job<'py>,
) -> PyResult<Fit<'py>> {
    fit_of(
        py,
        run_kmeans(py, (space, weights, settings, job), |base, space, weights, context| {
            base.fit(space, weights, context)
        })?,
    )
}

/// The centres that k-means would start from, one after another.
#[pyfunction]
pub(crate) fn first_centres<'py>(
    py: Python<'py>,
    space: SpaceArg<'py>,
    weights: WeightsArg<'py>,
    settings: Settings<'py>,
    job: Job<'py>,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let centres =
        run_kmeans(py, (space, weights, settings, job), |base, space, weights, context| {
            base.seeds(space, weights, context)
        })?;
    Ok(centres.into_pyarray(py))
}

/// Means, their weights, steps taken, and rows since the last look for starved centres.
type StreamArg<'py> = (Input1<'py, f64>, Input1<'py, f64>, usize, usize);
type StreamOut<'py> = (Bound<'py, PyArray1<f64>>, Bound<'py, PyArray1<f64>>, usize, usize);

/// Fits mini-batch k-means or, if `resume` says so, takes one step from its stream, if it has one.
#[pyfunction]
pub(crate) fn mini_batch_kmeans<'py>(
    py: Python<'py>,
    space: SpaceArg<'py>,
    weights: WeightsArg<'py>,
    settings: Settings<'py>,
    batches: (usize, usize, Option<usize>, f64, bool),
    resume: (bool, Option<StreamArg<'py>>),
    job: Job<'py>,
) -> PyResult<(Fit<'py>, StreamOut<'py>)> {
    let (batch_size, init_size, max_no_improvement, reassignment_ratio, compute_labels) = batches;
    let stream = match resume.1 {
        Some((means, totals, n_steps, unchecked)) => Some(Stream {
            means: means.as_slice()?.to_vec(),
            totals: totals.as_slice()?.to_vec(),
            n_steps,
            unchecked,
        }),
        None => None,
    };
    let is_partial = resume.0;
    let (fit, stream) =
        run_kmeans(py, (space, weights, settings, job), |base, space, weights, context| {
            let method = MiniBatchKMeans {
                base,
                batch_size,
                init_size,
                max_no_improvement,
                reassignment_ratio,
                compute_labels,
            };
            if is_partial {
                method.partial_fit(space, weights, stream, context)
            } else {
                method.fit(space, weights, context)
            }
        })?;
    let Stream { means, totals, n_steps, unchecked } = stream;
    Ok((fit_of(py, fit)?, (means.into_pyarray(py), totals.into_pyarray(py), n_steps, unchecked)))
}

/// The node of each split, and each node's centre, inertia and weight.
type Tree<'py> = (
    Bound<'py, PyArray1<i32>>,
    Bound<'py, PyArray2<f64>>,
    Bound<'py, PyArray1<f64>>,
    Bound<'py, PyArray1<f64>>,
);

/// Fits bisecting k-means, splitting the largest cluster or else that of greatest inertia.
#[pyfunction]
pub(crate) fn bisecting_kmeans<'py>(
    py: Python<'py>,
    space: SpaceArg<'py>,
    weights: WeightsArg<'py>,
    settings: Settings<'py>,
    largest: bool,
    job: Job<'py>,
) -> PyResult<(Fit<'py>, Tree<'py>)> {
    let strategy = if largest { Strategy::Largest } else { Strategy::BiggestInertia };
    let (fit, tree) =
        run_kmeans(py, (space, weights, settings, job), |base, space, weights, context| {
            BisectingKMeans { base, strategy }.fit(space, weights, context)
        })?;
    let SplitTree { splits, centres, inertias, weights } = tree;
    let tree = (
        labels_of(py, splits),
        matrix_of(py, centres, fit.width)?,
        inertias.into_pyarray(py),
        weights.into_pyarray(py),
    );
    Ok((fit_of(py, fit)?, tree))
}

/// The leaf of a fitted tree that each row reaches.
#[pyfunction]
pub(crate) fn descend<'py>(
    py: Python<'py>,
    space: SpaceArg<'py>,
    splits: Input1<'py, i32>,
    centres: MatrixArg<'py>,
    job: Job<'py>,
) -> PyResult<Bound<'py, PyArray1<i32>>> {
    let (space, splits, centres) =
        (space.view()?, bytemuck::cast_slice(splits.as_slice()?), centres.view()?);
    let labels = job.run(py, |context| {
        partitioning::descend(&space.check(context)?, splits, &centres.check(context)?, context)
    })?;
    Ok(labels_of(py, labels))
}

/// The distance from each row to each centre.
#[pyfunction]
pub(crate) fn centre_distances<'py>(
    py: Python<'py>,
    space: SpaceArg<'py>,
    centres: MatrixArg<'py>,
    job: Job<'py>,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let (space, centres) = (space.view()?, centres.view()?);
    let distances = job.run(py, |context| {
        partitioning::centre_distances(&space.check(context)?, &centres.check(context)?, context)
    })?;
    matrix_of(py, distances, centres.len)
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
