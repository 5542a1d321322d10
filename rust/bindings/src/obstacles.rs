//! Paths and sites among obstacles.

use coterie::constrained::obstacles::{self as method, ObstacleKMedoids, SizeBound, SizeLimits};
use numpy::{IntoPyArray, PyArray1, PyArray2};
use pyo3::prelude::*;

use crate::convert::{MatrixArg, WeightsArg, labels_of, matrix_of, weights_of};
use crate::input::Input1;
use crate::job::Job;

type Vector<'py, T> = Bound<'py, PyArray1<T>>;

/// Medoids, labels, distances, inertia and rounds.
type Fit<'py> = (Vector<'py, i32>, Vector<'py, i32>, Vector<'py, f64>, f64, usize);

/// The least and the greatest sizes, the type of each row, and the names of the types.
type Limits<'py> = (Sizes, Sizes, Input1<'py, u32>, Vec<String>);

#[derive(FromPyObject)]
enum Sizes {
    Total(Vec<usize>),
    ByType(Vec<Vec<usize>>),
}

impl From<Sizes> for SizeBound {
    fn from(sizes: Sizes) -> Self {
        match sizes {
            Sizes::Total(sizes) => Self::Total(sizes),
            Sizes::ByType(lists) => Self::ByType(lists),
        }
    }
}

/// Checked obstacles, with their visibility graph.
#[pyclass(frozen, module = "coterie._core")]
pub(crate) struct Terrain(method::Terrain);

#[pymethods]
impl Terrain {
    #[new]
    fn new(py: Python<'_>, outlines: Vec<Vec<method::Point>>, job: Job<'_>) -> PyResult<Self> {
        job.run(py, |context| method::Terrain::new(&outlines, context)).map(Self)
    }

    fn fit<'py>(
        &self,
        rows: MatrixArg<'py>,
        weights: WeightsArg<'py>,
        limits: Option<Limits<'py>>,
        settings: (usize, usize, usize, usize, f64, u64),
        job: Job<'py>,
        py: Python<'py>,
    ) -> PyResult<Fit<'py>> {
        let (n_clusters, sample_size, n_init, max_iter, tol, seed) = settings;
        let limits = limits.map(|(least, most, types, names)| SizeLimits {
            least: least.into(),
            most: most.into(),
            types: types.as_array().to_vec(),
            names,
        });
        let method =
            ObstacleKMedoids { n_clusters, limits, sample_size, n_init, max_iter, tol, seed };
        let (rows, weights) = (rows.view()?, weights_of(&weights)?);
        let fit =
            job.run(py, |context| method.fit((&self.0, &rows.check(context)?), weights, context))?;
        let (labels, distances) = (fit.labels.into_pyarray(py), fit.distances.into_pyarray(py));
        Ok((labels_of(py, fit.medoids), labels, distances, fit.inertia, fit.n_iter))
    }

    fn nearest<'py>(
        &self,
        py: Python<'py>,
        rows: MatrixArg<'py>,
        sites: MatrixArg<'py>,
        job: Job<'py>,
    ) -> PyResult<Vector<'py, i32>> {
        let (rows, sites) = (rows.view()?, sites.view()?);
        let labels = job.run(py, |context| {
            self.0.nearest(&rows.check(context)?, &sites.check(context)?, context)
        })?;
        Ok(labels.into_pyarray(py))
    }

    fn distances<'py>(
        &self,
        py: Python<'py>,
        rows: MatrixArg<'py>,
        others: MatrixArg<'py>,
        job: Job<'py>,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let (rows, others) = (rows.view()?, others.view()?);
        let all = job.run(py, |context| {
            let rows = rows.check(context)?;
            let others = others.check(context).map_err(|error| error.within("Y"))?;
            self.0.distances(&rows, &others, context)
        })?;
        matrix_of(py, all, others.len)
    }

    fn paths<'py>(
        &self,
        py: Python<'py>,
        rows: MatrixArg<'py>,
        sites: MatrixArg<'py>,
        labels: Input1<'py, i32>,
        job: Job<'py>,
    ) -> PyResult<Vec<Bound<'py, PyArray2<f64>>>> {
        let (rows, sites, labels) = (rows.view()?, sites.view()?, labels.as_slice()?);
        let paths = job.run(py, |context| {
            self.0.paths(&rows.check(context)?, (&sites.check(context)?, labels), context)
        })?;
        paths.into_iter().map(|path| matrix_of(py, path, rows.width)).collect()
    }
}
