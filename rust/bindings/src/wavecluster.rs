//! WaveCluster.

use coterie::Context;
use coterie::grid::wavecluster::{Resolution, Threshold, WaveCluster, Wavelet};
use coterie::structures::sparse_grid::{Adjacency, Extents, distinct_from};
use numpy::{IntoPyArray, PyArray1, PyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::convert::{MatrixArg, WeightsArg, matrix_of, weights_of};
use crate::input::Input1;
use crate::job::Job;
use crate::sparse_grid::{
    CellsArg, CellsOut, Ends, GridArg, extents_of, grid_out, lattice_of, unchecked_grid,
};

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

/// The cells along each column if they are given, and whether cells touch by corners; the wavelet
/// and the levels; and the threshold, the quantile and the least size of a cluster.
#[derive(FromPyObject)]
pub(crate) struct Settings((Option<Vec<usize>>, bool), (String, usize), [Option<f64>; 3]);

impl Settings {
    fn method(self) -> PyResult<WaveCluster> {
        let Self((n_cells, by_corners), (wavelet, n_levels), [value, quantile, min_cluster_size]) =
            self;
        let wavelet = wavelet_of(&wavelet)?;
        let given = value.map(Threshold::Value).or(quantile.map(Threshold::Quantile));
        let threshold = given.unwrap_or(Threshold::Automatic);
        let adjacency = if by_corners { Adjacency::Full } else { Adjacency::Face };
        Ok(WaveCluster {
            n_cells,
            bounds: None,
            wavelet,
            n_levels,
            threshold,
            adjacency,
            min_cluster_size,
        })
    }
}

fn levels_of(py: Python<'_>, resolutions: Vec<Resolution>) -> PyResult<Vec<Level<'_>>> {
    let level = |Resolution { grid, labels, threshold, .. }| {
        let (cells, values) = grid_out(py, grid)?;
        Ok((cells, values, labels.into_pyarray(py), threshold))
    };
    resolutions.into_iter().map(level).collect()
}

/// Fits WaveCluster.
#[pyfunction]
pub(crate) fn wavecluster<'py>(
    py: Python<'py>,
    matrix: MatrixArg<'py>,
    weights: WeightsArg<'py>,
    bounds: Option<Ends>,
    settings: Settings,
    job: Job<'py>,
) -> PyResult<Fit<'py>> {
    let (view, weights, method) = (matrix.view()?, weights_of(&weights)?, settings.method()?);
    let fit = job.run(py, |context| {
        WaveCluster { bounds: extents_of(bounds)?, ..method }.fit(
            &view.check(context)?,
            weights,
            context,
        )
    })?;
    let (ends, n_cells) = (fit.lattice.extents().ends().to_vec(), fit.lattice.n_cells());
    Ok((matrix_of(py, fit.labels, view.len)?, levels_of(py, fit.resolutions)?, ends, n_cells))
}

/// Checks the settings, and gives the cells along each column. `kept` counts the kept hashes of a
/// table, and its rows.
#[pyfunction]
pub(crate) fn wavecluster_sides<'py>(
    py: Python<'py>,
    bounds: Ends,
    kept: (usize, usize),
    settings: Settings,
    job: Job<'py>,
) -> PyResult<Vec<usize>> {
    let (method, distinct) = (settings.method()?, || Ok(distinct_from(kept.0, kept.1)));
    job.run(py, |_| Ok(method.lattice(Extents::new(bounds)?, distinct)?.n_cells()))
}

/// The levels, from the merged counts of a table's parts.
#[pyfunction]
pub(crate) fn wavecluster_resolve<'py>(
    py: Python<'py>,
    counts: GridArg<'py>,
    grid: (Ends, Vec<usize>),
    settings: Settings,
    job: Job<'py>,
) -> PyResult<Vec<Level<'py>>> {
    let (method, counts) = (settings.method()?, unchecked_grid(&counts.0, &counts.1)?);
    let resolve = |context: &Context<'_>| method.resolve(&lattice_of(grid)?, &counts()?, context);
    levels_of(py, job.run(py, resolve)?)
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
    let (values, labels, threshold) =
        (unchecked_grid(&fitted.0, &fitted.1)?, fitted.2.as_slice()?, fitted.3);
    let found = job.run(py, |context| {
        let (lattice, grid) = (lattice_of(grid)?, values()?);
        Resolution { wavelet, level, grid, labels: labels.to_vec(), threshold }.predict(
            &lattice,
            &view.check(context)?,
            context,
        )
    })?;
    Ok(found.into_pyarray(py))
}
