//! Density methods.

use coterie::Error;
use coterie::density::{self, Dbscan};
use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;

use crate::convert::{SpaceArg, WeightsArg, weights_of};
use crate::input::Input1;
use crate::job::Job;

/// Labels, core rows and the radius used.
type DbscanFit<'py> = (Bound<'py, PyArray1<i64>>, Bound<'py, PyArray1<i64>>, f64);

/// Fits DBSCAN; without `eps`, at the knee of the k-distance curve.
#[pyfunction]
pub(crate) fn dbscan<'py>(
    py: Python<'py>,
    space: SpaceArg<'py>,
    weights: WeightsArg<'py>,
    eps: Option<f64>,
    min_samples: usize,
    job: Job<'py>,
) -> PyResult<DbscanFit<'py>> {
    let (view, weights) = (space.view()?, weights_of(&weights)?);
    let (labels, cores, eps) = job.serial_if(space.calls_python()).run(py, |context| {
        let fit = Dbscan { eps, min_samples }.fit(&view.check(context)?, weights, context)?;
        let cores = filled(fit.cores.count(), fit.cores.iter().map(|row| row as i64));
        Ok((widened(&fit.labels), cores, fit.eps))
    })?;
    Ok((labels.into_pyarray(py), cores.into_pyarray(py), eps))
}

/// The radius at which each row has `min_samples` rows, itself included.
#[pyfunction]
pub(crate) fn core_distances<'py>(
    py: Python<'py>,
    space: SpaceArg<'py>,
    min_samples: usize,
    job: Job<'py>,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let view = space.view()?;
    let radii = job
        .serial_if(space.calls_python())
        .run(py, |context| density::core_distances(&view.check(context)?, min_samples, context))?;
    Ok(radii.into_pyarray(py))
}

fn filled(len: usize, values: impl Iterator<Item = i64>) -> Vec<i64> {
    let mut all = coterie::data::zeroed(len);
    values.enumerate().for_each(|(at, value)| all[at] = value);
    all
}

pub(crate) fn widened(labels: &[i32]) -> Vec<i64> {
    filled(labels.len(), labels.iter().map(|&label| label.into()))
}

/// Labels and distances.
type Nearest<'py> = (Bound<'py, PyArray1<i64>>, Bound<'py, PyArray1<f64>>);

/// Fitted cores, indexed for labelling new rows. Precomputed distances leave nothing to index.
#[pyclass(frozen, module = "coterie._core")]
pub(crate) struct CoreIndex(Cores);

enum Cores {
    Indexed(Box<density::CoreIndex<'static>>),
    Columns { labels: Vec<i32>, eps: f64 },
}

#[pymethods]
impl CoreIndex {
    /// `labels` belongs to the rows of `cores` or, without them, to the columns of distances to come.
    #[new]
    fn new<'py>(
        py: Python<'py>,
        cores: Option<SpaceArg<'py>>,
        labels: Input1<'py, i32>,
        eps: f64,
        job: Job<'py>,
    ) -> PyResult<Self> {
        let labels = labels.as_slice()?.to_vec();
        let Some(cores) = cores else { return Ok(Self(Cores::Columns { labels, eps })) };
        let cores = cores.view()?;
        let index = job.run(py, |context| {
            let cores = cores.check(context)?.into_owned(context)?;
            let cores =
                cores.ok_or_else(|| Error::Data("precomputed distances have no rows".into()))?;
            density::CoreIndex::new(cores, labels, eps, context)
        })?;
        Ok(Self(Cores::Indexed(Box::new(index))))
    }

    /// The cluster of each row's nearest core within the radius, or -1, and the distance.
    fn nearest<'py>(
        &self,
        py: Python<'py>,
        rows: SpaceArg<'py>,
        job: Job<'py>,
    ) -> PyResult<Nearest<'py>> {
        let view = rows.view()?;
        let (labels, distances): (Vec<_>, Vec<_>) =
            job.serial_if(rows.calls_python()).run(py, |context| {
                let rows = view.check(context)?;
                let found = match &self.0 {
                    Cores::Indexed(index) => index.nearest(&rows, context)?,
                    Cores::Columns { labels, eps } => {
                        density::CoreIndex::new(rows.clone(), labels.clone(), *eps, context)?
                            .nearest(&rows, context)?
                    }
                };
                Ok(found.into_iter().map(|(label, distance)| (i64::from(label), distance)).unzip())
            })?;
        Ok((labels.into_pyarray(py), distances.into_pyarray(py)))
    }
}
