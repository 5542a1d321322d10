//! WaveCluster.

use coterie::grid::wavecluster::{Resolution, Threshold, WaveCluster, Wavelet};
use coterie::structures::sparse_grid::{Adjacency, Cells, Extents, Lattice, SparseGrid};
use numpy::{IntoPyArray, PyArray1, PyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::convert::{MatrixArg, WeightsArg, matrix_of, weights_of};
use crate::input::Input1;
use crate::job::Job;
use crate::sparse_grid::{CellsArg, CellsOut, Ends, cells_out, extents_of, unchecked_cells};

/// Cells, their values and labels, and the threshold.
type Level<'py> = (CellsOut<'py>, Bound<'py, PyArray1<f64>>, Bound<'py, PyArray1<i32>>, f64);
type LevelArg<'py> = (CellsArg<'py>, Input1<'py, f64>, Input1<'py, i32>, f64);

/// The labels at each level, the levels, the box and the cells along each column.
type Fit<'py> = (Bound<'py, PyArray2<i32>>, Vec<Level<'py>>, Ends, Vec<usize>);

fn wavelet_of(name: &str) -> PyResult<Wavelet> {
    match name {
        "haar" => Ok(Wavelet::Haar),
        "cdf22" => Ok(Wavelet::Cdf22),
        "daubechies4" => Ok(Wavelet::Daubechies4),
        _ => Err(PyValueError::new_err(format!("there is no wavelet {name:?}"))),
    }
}

/// Fits WaveCluster. `cut` has the threshold, the quantile and the least size of a cluster.
#[pyfunction]
pub(crate) fn wavecluster<'py>(
    py: Python<'py>,
    matrix: MatrixArg<'py>,
    weights: WeightsArg<'py>,
    grid: (Option<Ends>, Option<Vec<usize>>, bool),
    transform: (String, usize),
    cut: (Option<f64>, Option<f64>, Option<f64>),
    job: Job<'py>,
) -> PyResult<Fit<'py>> {
    let (view, weights) = (matrix.view()?, weights_of(&weights)?);
    let ((bounds, n_cells, by_corners), (value, quantile, min_cluster_size)) = (grid, cut);
    let (wavelet, n_levels) = (wavelet_of(&transform.0)?, transform.1);
    let given = value.map(Threshold::Value).or(quantile.map(Threshold::Quantile));
    let threshold = given.unwrap_or(Threshold::Automatic);
    let adjacency = if by_corners { Adjacency::Full } else { Adjacency::Face };
    let fit = job.run(py, |context| {
        let bounds = extents_of(bounds)?;
        WaveCluster { n_cells, bounds, wavelet, n_levels, threshold, adjacency, min_cluster_size }
            .fit(&view.check(context)?, weights, context)
    })?;
    let levels =
        fit.resolutions.into_iter().map(|Resolution { grid, labels, threshold, .. }| {
            let (cells, values) = grid.into_parts();
            Ok((cells_out(py, cells)?, values.into_pyarray(py), labels.into_pyarray(py), threshold))
        });
    let (ends, n_cells) = (fit.lattice.extents().ends().to_vec(), fit.lattice.n_cells());
    Ok((matrix_of(py, fit.labels, view.len)?, levels.collect::<PyResult<_>>()?, ends, n_cells))
}

/// The cluster of each row's cell at one level of a fit.
#[pyfunction]
pub(crate) fn wavecluster_predict<'py>(
    py: Python<'py>,
    matrix: MatrixArg<'py>,
    grid: (Ends, Vec<usize>),
    transform: (String, usize),
    fitted: LevelArg<'py>,
    job: Job<'py>,
) -> PyResult<Bound<'py, PyArray1<i32>>> {
    let (view, wavelet, level) = (matrix.view()?, wavelet_of(&transform.0)?, transform.1);
    let (coordinates, width) = unchecked_cells(&fitted.0)?;
    let (values, labels, threshold) = (fitted.1.as_slice()?, fitted.2.as_slice()?, fitted.3);
    let found = job.run(py, |context| {
        let lattice = Lattice::new(Extents::new(grid.0)?, &grid.1)?;
        let grid = SparseGrid::new(Cells::new(coordinates.to_vec(), width)?, values.to_vec())?;
        Resolution { wavelet, level, grid, labels: labels.to_vec(), threshold }.predict(
            &lattice,
            &view.check(context)?,
            context,
        )
    })?;
    Ok(found.into_pyarray(py))
}
