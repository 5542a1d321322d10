//! CLIQUE.

use coterie::grid::{Clique, IntervalGrid, SubspaceCluster};
use numpy::{IntoPyArray, PyArray1, PyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::convert::{MatrixArg, WeightsArg, matrix_of, weights_of};
use crate::input::{Input1, Input2};
use crate::job::Job;

type Vector<'py, T> = Bound<'py, PyArray1<T>>;
type Matrix<'py, T> = Bound<'py, PyArray2<T>>;

/// Clusters, which may be too many for an object each. A row of the matrix has how many values
/// a cluster's columns, units and boxes take, and the vector has those values in that order.
type Packed<'py> = (Matrix<'py, usize>, Vector<'py, u32>);

/// Labels, how many clusters give them, the edges and the threshold; then the clusters, their
/// weights, and whether each is maximal.
type CliqueFit<'py> = (
    (Vector<'py, i32>, usize, Matrix<'py, f64>, f64),
    (Packed<'py>, Vector<'py, f64>, Vector<'py, bool>),
);

/// Fits CLIQUE.
#[pyfunction]
pub(crate) fn clique<'py>(
    py: Python<'py>,
    matrix: MatrixArg<'py>,
    weights: WeightsArg<'py>,
    settings: (Option<usize>, Option<f64>, bool, usize, usize),
    job: Job<'py>,
) -> PyResult<CliqueFit<'py>> {
    let (n_intervals, density_threshold, prune, max_dimensions, max_candidates) = settings;
    let model = Clique { n_intervals, density_threshold, prune, max_dimensions, max_candidates };
    let (view, weights) = (matrix.view()?, weights_of(&weights)?);
    let fit = job.run(py, |context| model.fit(&view.check(context)?, weights, context))?;
    let edges = (0..view.width).flat_map(|column| fit.grid.edges(column)).collect();
    let edges = matrix_of(py, edges, usize::from(fit.grid.intervals) + 1)?;
    let (mut sizes, mut values) = (Vec::new(), Vec::new());
    for SubspaceCluster { columns, units, boxes, .. } in &fit.clusters {
        sizes.extend([columns.len(), units.len(), 2 * boxes.len()]);
        values.extend(columns.iter().map(|&column| column as u32));
        values.extend(units.iter().chain(boxes.as_flattened()).map(|&at| u32::from(at)));
    }
    Ok((
        (fit.labels.into_pyarray(py), fit.n_labels, edges, fit.density_threshold),
        (
            (matrix_of(py, sizes, 3)?, values.into_pyarray(py)),
            PyArray1::from_iter(py, fit.clusters.iter().map(|cluster| cluster.weight)),
            PyArray1::from_iter(py, fit.clusters.iter().map(|cluster| cluster.is_maximal)),
        ),
    ))
}

/// The first of some packed clusters that holds each row, or -1.
#[pyfunction]
pub(crate) fn clique_labels<'py>(
    py: Python<'py>,
    matrix: MatrixArg<'py>,
    edges: Input2<'py, f64>,
    packed: (Input2<'py, usize>, Input1<'py, u32>),
    job: Job<'py>,
) -> PyResult<Vector<'py, i32>> {
    let edges = edges.as_array();
    if edges.ncols() < 2 || packed.0.as_array().ncols() != 3 {
        return Err(PyValueError::new_err("the edges or the packed clusters have a wrong shape"));
    }
    let last = edges.ncols() - 1;
    let ranges = edges.outer_iter().map(|edges| (edges[0], edges[last])).collect();
    let grid = IntervalGrid { intervals: last as u16, ranges };
    let mut values = packed.1.as_slice()?;
    let clusters = Vec::from_iter(packed.0.as_array().outer_iter().map(|sizes| {
        let [columns, units, boxes] =
            [0, 1, 2].map(|part| values.split_off(..sizes[part]).unwrap_or_default());
        SubspaceCluster {
            columns: columns.iter().map(|&column| column as usize).collect(),
            units: units.iter().map(|&interval| interval as u16).collect(),
            boxes: boxes.as_chunks::<2>().0.iter().map(|side| side.map(|at| at as u16)).collect(),
            ..Default::default()
        }
    }));
    let view = matrix.view()?;
    let labels = job.run(py, |context| grid.label(&clusters, &view.check(context)?, context))?;
    Ok(labels.into_pyarray(py))
}
