//! HDBSCAN.

use coterie::density::{Extraction, Flat, Hdbscan, Selection};
use coterie::structures::Linkage;
use numpy::{IntoPyArray, PyArray1, PyArray2};
use pyo3::prelude::*;

use crate::convert::{SpaceArg, WeightsArg, labels_of, weights_of};
use crate::density::widened;
use crate::hierarchy::linkage_of;
use crate::input::{Input1, Input2};
use crate::job::Job;

type Floats<'py> = Bound<'py, PyArray1<f64>>;
type Numbers<'py> = Bound<'py, PyArray1<i32>>;

/// Labels, probabilities and outlier scores; each label's cluster and reach; the condensed tree.
type FlatArrays<'py> = (
    (Bound<'py, PyArray1<i64>>, Floats<'py>, Floats<'py>),
    (Numbers<'py>, Floats<'py>),
    (Numbers<'py>, Floats<'py>, Floats<'py>, Numbers<'py>, Floats<'py>),
);

/// Single link by reach as a linkage matrix, and the core distances.
#[pyfunction]
pub(crate) fn hdbscan_hierarchy<'py>(
    py: Python<'py>,
    space: SpaceArg<'py>,
    weights: WeightsArg<'py>,
    min_samples: usize,
    alpha: f64,
    job: Job<'py>,
) -> PyResult<(Bound<'py, PyArray2<f64>>, Floats<'py>)> {
    let (view, weights) = (space.view()?, weights_of(&weights)?);
    let (linkage, cores) = job.serial_if(space.calls_python()).run(py, |context| {
        let hierarchy =
            Hdbscan { min_samples, alpha }.fit(&view.check(context)?, weights, context)?;
        Ok((hierarchy.linkage(), hierarchy.core_distances))
    })?;
    Ok((linkage_of(py, linkage)?, cores.into_pyarray(py)))
}

/// Flat clusters, given the two sizes, whether to take leaves, epsilon, and whether to allow one.
#[pyfunction]
pub(crate) fn hdbscan_extract<'py>(
    py: Python<'py>,
    hierarchy: (Input2<'py, f64>, Input1<'py, f64>),
    weights: WeightsArg<'py>,
    settings: (usize, Option<usize>, bool, f64, bool),
    job: Job<'py>,
) -> PyResult<FlatArrays<'py>> {
    let (min_cluster_size, max_cluster_size, takes_leaves, epsilon, allow_single_cluster) =
        settings;
    let selection = if takes_leaves { Selection::Leaves } else { Selection::ExcessOfMass };
    let extraction =
        Extraction { min_cluster_size, max_cluster_size, selection, epsilon, allow_single_cluster };
    let (matrix, cores, weights) =
        (hierarchy.0.as_slice()?, hierarchy.1.as_slice()?, weights_of(&weights)?);
    let Flat { labels, probabilities, outlier_scores, selected, reaches, tree } =
        job.run(py, |context| {
            extraction.apply(
                &Linkage::from_rows(matrix.as_chunks().0.to_vec())?,
                cores,
                weights,
                context,
            )
        })?;
    let floats = |values: Vec<f64>| values.into_pyarray(py);
    Ok((
        (widened(&labels).into_pyarray(py), floats(probabilities), floats(outlier_scores)),
        (labels_of(py, selected), floats(reaches)),
        (
            labels_of(py, tree.parents),
            floats(tree.births),
            floats(tree.sizes),
            labels_of(py, tree.homes),
            floats(tree.exits),
        ),
    ))
}
