//! CURE.

use coterie::hierarchical::Cure;
use numpy::{PyArray1, PyArray2};
use pyo3::prelude::*;

use crate::convert::{SpaceArg, WeightsArg, labels_of, matrix_of, weights_of};
use crate::job::{Job, reserve};

type Integers<'py> = Bound<'py, PyArray1<i32>>;
type Matrix<'py> = Bound<'py, PyArray2<f64>>;

/// Labels; representatives, their labels and the means; kept rows, dropped rows and the linkage.
type CureFit<'py> = (
    Integers<'py>,
    (Matrix<'py>, Integers<'py>, Matrix<'py>),
    (Integers<'py>, Integers<'py>, Matrix<'py>),
);

/// What a seeded draw divides the weights of `count` rows by, after `before` others.
#[pyfunction]
pub(crate) fn lucks(
    py: Python<'_>,
    seed: u64,
    before: u64,
    count: usize,
) -> PyResult<Bound<'_, PyArray1<f64>>> {
    reserve(py, count.saturating_mul(8), "drawing rows", "use smaller partitions")?;
    Ok(PyArray1::from_vec(py, py.detach(|| coterie::sampling::lucks(seed, before, count))))
}

/// Fits CURE.
#[pyfunction]
pub(crate) fn cure<'py>(
    py: Python<'py>,
    space: SpaceArg<'py>,
    weights: WeightsArg<'py>,
    merging: (usize, usize, f64),
    pipeline: (usize, usize, f64, bool, u64, u64),
    job: Job<'py>,
) -> PyResult<CureFit<'py>> {
    let (n_clusters, n_representatives, shrink) = merging;
    let (sample_size, n_partitions, reduction, remove_outliers, seed, left_out) = pipeline;
    let model = Cure {
        n_clusters,
        n_representatives,
        shrink,
        sample_size,
        n_partitions,
        reduction,
        remove_outliers,
        seed,
        left_out,
    };
    let (view, weights) = (space.view()?, weights_of(&weights)?);
    let fit = job.run(py, |context| model.fit(&view.check(context)?, weights, context))?;
    let width = fit.representatives.len() / fit.representative_labels.len();
    Ok((
        labels_of(py, fit.labels),
        (
            matrix_of(py, fit.representatives, width)?,
            labels_of(py, fit.representative_labels),
            matrix_of(py, fit.means, width)?,
        ),
        (
            labels_of(py, fit.sample),
            labels_of(py, fit.outliers),
            matrix_of(py, fit.linkage.into_rows().into_flattened(), 4)?,
        ),
    ))
}
