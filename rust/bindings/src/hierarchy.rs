//! Methods that build a tree, and the loops over a tree's merges.

use coterie::data::SparseRows;
use coterie::hierarchical::dendrogram::{self, Against};
use coterie::hierarchical::{Agglomeration, Method};
use coterie::structures::Linkage;
use numpy::{IntoPyArray, PyArray1, PyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::convert::{SpaceArg, SparseArg, WeightsArg, labels_of, matrix_of, weights_of};
use crate::input::{Input1, Input2};
use crate::job::Job;

type Floats<'py> = Bound<'py, PyArray1<f64>>;

/// SciPy's linkage matrix, without a copy.
pub(crate) fn linkage_of(py: Python<'_>, tree: Linkage) -> PyResult<Bound<'_, PyArray2<f64>>> {
    matrix_of(py, tree.into_rows().into_flattened(), 4)
}

/// A checked copy of a row-major linkage matrix.
pub(crate) struct TreeArg(pub Linkage);

impl<'py> FromPyObject<'_, 'py> for TreeArg {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let matrix: Input2<'py, f64> = object.extract()?;
        Linkage::from_rows(matrix.as_slice()?.as_chunks().0.to_vec()).map(Self).map_err(refusal)
    }
}

fn refusal(error: coterie::Error) -> PyErr {
    PyValueError::new_err(error.to_string())
}

/// The linkage matrix, and the connected parts of the connectivity graph.
#[pyfunction]
pub(crate) fn agglomerate<'py>(
    py: Python<'py>,
    space: SpaceArg<'py>,
    weights: WeightsArg<'py>,
    method: &str,
    connectivity: Option<SparseArg<'py>>,
    job: Job<'py>,
) -> PyResult<(Bound<'py, PyArray2<f64>>, usize)> {
    let method = match method {
        "single" => Method::Single,
        "complete" => Method::Complete,
        "average" => Method::Average,
        "weighted" => Method::Weighted,
        "ward" => Method::Ward,
        "centroid" => Method::Centroid,
        "median" => Method::Median,
        _ => return Err(PyValueError::new_err(format!("there is no linkage {method:?}"))),
    };
    let (view, weights) = (space.view()?, weights_of(&weights)?);
    let edges = match &connectivity {
        Some((starts, columns, values, width)) => {
            Some((starts.as_slice()?, columns.as_slice()?, values.floats()?, *width))
        }
        None => None,
    };
    let fit = job.serial_if(space.calls_python()).run(py, |context| {
        let edges = edges.map(|(starts, columns, values, width)| {
            SparseRows::new(starts, columns, values, width, context)
        });
        let connectivity = edges.transpose().map_err(|error| error.within("connectivity"))?;
        Agglomeration { method, connectivity }.fit(&view.check(context)?, weights, context)
    })?;
    Ok((linkage_of(py, fit.linkage)?, fit.n_components))
}

/// DIANA's linkage matrix.
#[pyfunction]
pub(crate) fn diana<'py>(
    py: Python<'py>,
    space: SpaceArg<'py>,
    job: Job<'py>,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let (view, job) = (space.view()?, job.serial_if(space.calls_python()));
    linkage_of(
        py,
        job.run(py, |context| coterie::hierarchical::diana(&view.check(context)?, context))?,
    )
}

/// The two rows and the length of each edge.
#[pyfunction]
pub(crate) fn spanning_tree<'py>(
    py: Python<'py>,
    space: SpaceArg<'py>,
    job: Job<'py>,
) -> PyResult<(Bound<'py, PyArray2<i64>>, Floats<'py>)> {
    let (view, job) = (space.view()?, job.serial_if(space.calls_python()));
    let (ends, lengths): (Vec<_>, Vec<_>) = job.run(py, |context| {
        let edges = coterie::neighbors::spanning_tree(&view.check(context)?, context)?;
        Ok(edges.iter().map(|edge| ([edge.a, edge.b].map(i64::from), edge.height)).unzip())
    })?;
    Ok((matrix_of(py, ends.into_flattened(), 2)?, lengths.into_pyarray(py)))
}

/// The matrix with its leaves counted afresh.
#[pyfunction]
pub(crate) fn checked_linkage(py: Python<'_>, tree: TreeArg) -> PyResult<Bound<'_, PyArray2<f64>>> {
    linkage_of(py, tree.0)
}

/// Where each node's leaves begin.
#[pyfunction]
pub(crate) fn node_starts(py: Python<'_>, tree: TreeArg) -> Bound<'_, PyArray1<i32>> {
    labels_of(py, py.detach(|| dendrogram::starts(&tree.0)))
}

/// The greatest, or the sum, of the values at and below each node.
#[pyfunction]
pub(crate) fn accumulate<'py>(
    py: Python<'py>,
    tree: TreeArg,
    values: Input1<'py, f64>,
    adds: bool,
) -> PyResult<Floats<'py>> {
    let mut values = values.as_slice()?.to_vec();
    py.detach(|| dendrogram::accumulate(&tree.0, &mut values, adds)).map_err(refusal)?;
    Ok(values.into_pyarray(py))
}

/// The cluster of each leaf when only some merges are made.
#[pyfunction]
pub(crate) fn flat_clusters<'py>(
    py: Python<'py>,
    tree: TreeArg,
    is_made: Input1<'py, bool>,
) -> PyResult<Bound<'py, PyArray1<i32>>> {
    let is_made = is_made.as_slice()?;
    Ok(labels_of(py, py.detach(|| dendrogram::flat_clusters(&tree.0, is_made)).map_err(refusal)?))
}

/// The tree as text, with labels that are already quoted.
#[pyfunction]
pub(crate) fn newick(py: Python<'_>, tree: TreeArg, labels: Vec<String>) -> PyResult<String> {
    py.detach(|| dendrogram::newick(&tree.0, &labels)).map_err(refusal)
}

/// The condensed matrix of cophenetic distances.
#[pyfunction]
pub(crate) fn cophenetic<'py>(
    py: Python<'py>,
    tree: TreeArg,
    job: Job<'py>,
) -> PyResult<Floats<'py>> {
    Ok(job.run(py, |context| dendrogram::cophenetic(&tree.0, context))?.into_pyarray(py))
}

/// The correlation of a tree's distances with those of its rows.
#[pyfunction]
pub(crate) fn correlate_with_rows<'py>(
    py: Python<'py>,
    tree: TreeArg,
    space: SpaceArg<'py>,
    job: Job<'py>,
) -> PyResult<f64> {
    let view = space.view()?;
    job.serial_if(space.calls_python()).run(py, |context| {
        dendrogram::cophenetic_correlation(&tree.0, Against::Rows(&view.check(context)?), context)
    })
}

/// The correlation of two trees' distances.
#[pyfunction]
pub(crate) fn correlate_trees(
    py: Python<'_>,
    tree: TreeArg,
    other: TreeArg,
    job: Job<'_>,
) -> PyResult<f64> {
    job.run(py, |context| {
        dendrogram::cophenetic_correlation(&tree.0, Against::Tree(&other.0), context)
    })
}

/// The Fowlkes-Mallows index of two trees at 1, 2, ... clusters.
#[pyfunction]
pub(crate) fn fowlkes_mallows<'py>(
    py: Python<'py>,
    tree: TreeArg,
    other: TreeArg,
    job: Job<'py>,
) -> PyResult<Floats<'py>> {
    Ok(job
        .run(py, |context| dendrogram::fowlkes_mallows([&tree.0, &other.0], context))?
        .into_pyarray(py))
}

/// The merges whose children swap in the optimal order.
#[pyfunction]
pub(crate) fn optimal_flips<'py>(
    py: Python<'py>,
    tree: TreeArg,
    space: SpaceArg<'py>,
    job: Job<'py>,
) -> PyResult<Bound<'py, PyArray1<bool>>> {
    let (view, job) = (space.view()?, job.serial_if(space.calls_python()));
    Ok(job
        .run(py, |context| dendrogram::optimal_flips(&tree.0, &view.check(context)?, context))?
        .into_pyarray(py))
}
