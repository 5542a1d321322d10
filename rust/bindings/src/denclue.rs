//! DENCLUE.

use coterie::density::denclue::{self as method, Cells, Denclue, Lattice, Stopping, Survey};
use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;

use crate::convert::{MatrixArg, WeightsArg, weights_of};
use crate::input::Input1;
use crate::job::Job;

type Array<'py, T> = Bound<'py, PyArray1<T>>;

/// The cell size, the tolerance and the most rounds.
type Settings = (f64, f64, usize);

/// The bandwidth; the origin and the attractors; the cells' keys, means, weights and densities;
/// and the cells' attractors.
type Arrays<Floats, Numbers> = (f64, [Floats; 2], [Floats; 4], Numbers);

/// Each row's attractor, each attractor's label and density, the noise level, the rounds, and the
/// arrays of a `Landscape`.
type Fit<'py> = (
    Array<'py, i32>,
    Array<'py, i32>,
    Array<'py, f64>,
    f64,
    usize,
    Arrays<Array<'py, f64>, Array<'py, u32>>,
);

/// Fits DENCLUE.
#[pyfunction]
pub(crate) fn denclue<'py>(
    py: Python<'py>,
    rows: MatrixArg<'py>,
    weights: WeightsArg<'py>,
    clusters: (Option<f64>, Option<f64>, bool),
    settings: Settings,
    job: Job<'py>,
) -> PyResult<Fit<'py>> {
    let (view, weights) = (rows.view()?, weights_of(&weights)?);
    let ((bandwidth, noise_level, joins_attractors), (cell_size, tol, max_iter)) =
        (clusters, settings);
    let stopping = Stopping { tol, max_iter };
    let model = Denclue { bandwidth, noise_level, joins_attractors, cell_size, stopping };
    let fit = job.run(py, |context| model.fit(&view.check(context)?, weights, context))?;
    let Survey { lattice, cells, densities, basins, attractors, .. } = fit.survey;
    let array = |values: Vec<f64>| values.into_pyarray(py);
    Ok((
        fit.attractor_of_rows.into_pyarray(py),
        fit.attractor_labels.into_pyarray(py),
        array(fit.attractor_densities),
        fit.noise_level,
        fit.rounds,
        (
            lattice.bandwidth,
            [lattice.origin, attractors].map(array),
            [cells.keys, cells.means, cells.weights, densities].map(array),
            basins.into_pyarray(py),
        ),
    ))
}

/// A fitted density, indexed for new rows.
#[pyclass(frozen, module = "coterie._core")]
pub(crate) struct Landscape(method::Landscape);

#[pymethods]
impl Landscape {
    #[new]
    fn new<'py>(
        py: Python<'py>,
        arrays: Arrays<Input1<'py, f64>, Input1<'py, u32>>,
        settings: Settings,
        job: Job<'py>,
    ) -> PyResult<Self> {
        let (bandwidth, places, cells, basins) = arrays;
        let copy = |array: Input1<'py, f64>| array.as_array().to_vec();
        let ([origin, attractors], (cell_size, tol, max_iter)) = (places.map(copy), settings);
        let [keys, means, weights, densities] = cells.map(copy);
        let survey = Survey {
            lattice: Lattice { origin, bandwidth, cell_size },
            stopping: Stopping { tol, max_iter },
            cells: Cells { keys, means, weights },
            densities,
            basins: basins.as_array().to_vec(),
            attractors,
        };
        job.run(py, |context| method::Landscape::new(survey, context)).map(Self)
    }

    /// The attractor of each row, or -1.
    fn attractors_of<'py>(
        &self,
        py: Python<'py>,
        rows: MatrixArg<'py>,
        job: Job<'py>,
    ) -> PyResult<Array<'py, i32>> {
        let view = rows.view()?;
        let found = job.run(py, |context| self.0.attractors_of(&view.check(context)?, context))?;
        Ok(found.into_pyarray(py))
    }

    /// The logarithm of the density at each row.
    fn log_densities<'py>(
        &self,
        py: Python<'py>,
        rows: MatrixArg<'py>,
        job: Job<'py>,
    ) -> PyResult<Array<'py, f64>> {
        let view = rows.view()?;
        let found = job.run(py, |context| self.0.log_densities(&view.check(context)?, context))?;
        Ok(found.into_pyarray(py))
    }
}
