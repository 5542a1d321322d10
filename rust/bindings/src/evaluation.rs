//! Scores.

use coterie::Context;
use coterie::distance::Space;
use coterie::evaluation::{self, Average, Noise, Partition, Sample};
use numpy::{IntoPyArray, PyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::convert::SpaceArg;
use crate::input::Input1;
use crate::job::Job;

type LabelsArg<'py> = Input1<'py, i64>;

/// The rows, their labels, and how noise counts.
#[derive(FromPyObject)]
pub(crate) struct Labelled<'py>(SpaceArg<'py>, LabelsArg<'py>, String);

impl Labelled<'_> {
    fn score<T: Send>(
        &self,
        job: Job<'_>,
        score: impl FnOnce(&Space<'_>, &Partition, &Context<'_>) -> coterie::Result<T> + Send,
    ) -> PyResult<T> {
        let (view, labels, noise) = (self.0.view()?, self.1.as_slice()?, noise_of(&self.2)?);
        job.serial_if(self.0.calls_python()).run(self.1.py(), |context| {
            score(&view.check(context)?, &Partition::new(labels, noise, context)?, context)
        })
    }
}

/// The silhouette of each row.
#[pyfunction]
pub(crate) fn silhouette_samples<'py>(
    py: Python<'py>,
    rows: Labelled<'py>,
    job: Job<'py>,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    Ok(rows.score(job, evaluation::silhouette_samples)?.into_pyarray(py))
}

/// The mean silhouette, of all rows or of a sample with this size and seed.
#[pyfunction]
pub(crate) fn silhouette_score(
    rows: Labelled<'_>,
    sample: Option<(usize, u64)>,
    job: Job<'_>,
) -> PyResult<f64> {
    let sample = sample.map(|(size, seed)| Sample { size, seed });
    rows.score(job, |space, partition, context| {
        evaluation::silhouette_score(space, partition, sample, context)
    })
}

/// The Caliński-Harabasz score.
#[pyfunction]
pub(crate) fn calinski_harabasz(rows: Labelled<'_>, job: Job<'_>) -> PyResult<f64> {
    rows.score(job, evaluation::calinski_harabasz)
}

/// The Davies-Bouldin score.
#[pyfunction]
pub(crate) fn davies_bouldin(rows: Labelled<'_>, job: Job<'_>) -> PyResult<f64> {
    rows.score(job, evaluation::davies_bouldin)
}

/// The density-based clustering validation index, in this many dimensions.
#[pyfunction]
pub(crate) fn dbcv(rows: Labelled<'_>, dimensions: f64, job: Job<'_>) -> PyResult<f64> {
    rows.score(job, |space, partition, context| {
        evaluation::dbcv(space, partition, dimensions, context)
    })
}

/// The adjusted Rand index.
#[pyfunction]
pub(crate) fn adjusted_rand(
    a: LabelsArg<'_>,
    b: LabelsArg<'_>,
    noise: &str,
    job: Job<'_>,
) -> PyResult<f64> {
    let (labels, noise) = ([a.as_slice()?, b.as_slice()?], noise_of(noise)?);
    job.run(a.py(), |context| evaluation::adjusted_rand(labels, noise, context))
}

/// Normalised mutual information.
#[pyfunction]
pub(crate) fn normalized_mutual_info(
    a: LabelsArg<'_>,
    b: LabelsArg<'_>,
    noise: &str,
    average: &str,
    job: Job<'_>,
) -> PyResult<f64> {
    let (labels, noise) = ([a.as_slice()?, b.as_slice()?], noise_of(noise)?);
    let average = match average {
        "min" => Average::Min,
        "geometric" => Average::Geometric,
        "arithmetic" => Average::Arithmetic,
        "max" => Average::Max,
        name => return Err(PyValueError::new_err(format!("there is no average {name:?}"))),
    };
    job.run(a.py(), |context| evaluation::normalized_mutual_info(labels, average, noise, context))
}

fn noise_of(name: &str) -> PyResult<Noise> {
    match name {
        "cluster" => Ok(Noise::Cluster),
        "ignore" => Ok(Noise::Ignore),
        "singletons" => Ok(Noise::Singletons),
        _ => Err(PyValueError::new_err(format!("there is no rule for noise {name:?}"))),
    }
}
