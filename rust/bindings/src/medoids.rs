//! Methods whose centres are rows.

use coterie::Context;
use coterie::distance::Space;
use coterie::partitioning::{self, Clara, Clarans, KMedoids, MedoidStart, MedoidsFit, SwapRule};
use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::convert::{SpaceArg, WeightsArg, labels_of, weights_of};
use crate::input::Input1;
use crate::job::Job;

/// Medoids, labels, inertia and rounds.
type Fit<'py> = (Bound<'py, PyArray1<i32>>, Bound<'py, PyArray1<i32>>, f64, usize);

fn fit<'py>(
    py: Python<'py>,
    (space, weights, job): (SpaceArg<'py>, WeightsArg<'py>, Job<'py>),
    method: impl FnOnce(&Space<'_>, Option<&[f64]>, &Context<'_>) -> coterie::Result<MedoidsFit> + Send,
) -> PyResult<Fit<'py>> {
    let (view, weights) = (space.view()?, weights_of(&weights)?);
    let job = job.serial_if(space.calls_python());
    let fit = job.run(py, |context| method(&view.check(context)?, weights, context))?;
    Ok((labels_of(py, fit.medoids), labels_of(py, fit.labels), fit.inertia, fit.n_iter))
}

fn rule(is_eager: bool) -> SwapRule {
    if is_eager { SwapRule::Eager } else { SwapRule::Best }
}

fn rows_of(rows: &Bound<'_, PyAny>) -> PyResult<Vec<u32>> {
    Ok(rows.extract::<Input1<'_, u32>>()?.as_slice()?.to_vec())
}

/// Fits FasterPAM or PAM from a named start, or from the given rows.
#[pyfunction]
pub(crate) fn kmedoids<'py>(
    py: Python<'py>,
    space: SpaceArg<'py>,
    weights: WeightsArg<'py>,
    start: (Bound<'py, PyAny>, u64),
    limits: (usize, usize, usize, bool),
    job: Job<'py>,
) -> PyResult<Fit<'py>> {
    let ((start, seed), (n_clusters, n_init, max_iter, is_eager)) = (start, limits);
    let start = match start.extract() {
        Ok("random") => MedoidStart::Random,
        Ok("k-medoids++") => MedoidStart::PlusPlus,
        Ok("build") => MedoidStart::Build,
        _ => MedoidStart::Given(rows_of(&start)?),
    };
    let method = KMedoids { n_clusters, rule: rule(is_eager), start, n_init, max_iter, seed };
    fit(py, (space, weights, job), |space, weights, context| method.fit(space, weights, context))
}

/// Fits CLARA.
#[pyfunction]
pub(crate) fn clara<'py>(
    py: Python<'py>,
    space: SpaceArg<'py>,
    weights: WeightsArg<'py>,
    seed: u64,
    limits: ClaraLimits,
    job: Job<'py>,
) -> PyResult<Fit<'py>> {
    let method = clara_of(limits, seed);
    fit(py, (space, weights, job), |space, weights, context| method.fit(space, weights, context))
}

/// The clusters, the samples, the rows in each, and whether swaps are eager.
type ClaraLimits = (usize, usize, Option<usize>, bool);

fn clara_of((n_clusters, n_samples, sample_size, is_eager): ClaraLimits, seed: u64) -> Clara {
    Clara { n_clusters, n_samples, sample_size, rule: rule(is_eager), seed }
}

/// The rows in each of CLARA's samples. It checks the limits against the rows of the data.
#[pyfunction]
pub(crate) fn clara_sample_size(
    py: Python<'_>,
    limits: ClaraLimits,
    n_rows: usize,
    job: Job<'_>,
) -> PyResult<usize> {
    job.run(py, |_| clara_of(limits, 0).rows_in_sample(n_rows))
}

/// The medoids and the rounds of each of CLARA's samples.
#[pyfunction]
pub(crate) fn clara_candidates<'py>(
    py: Python<'py>,
    space: SpaceArg<'py>,
    weights: WeightsArg<'py>,
    seed: u64,
    limits: ClaraLimits,
    job: Job<'py>,
) -> PyResult<Vec<(Vec<u32>, usize)>> {
    let (view, weights, method) = (space.view()?, weights_of(&weights)?, clara_of(limits, seed));
    let job = job.serial_if(space.calls_python());
    job.run(py, |context| method.candidates(&view.check(context)?, weights, context))
}

/// Fits CLARANS.
#[pyfunction]
pub(crate) fn clarans<'py>(
    py: Python<'py>,
    space: SpaceArg<'py>,
    weights: WeightsArg<'py>,
    seed: u64,
    limits: (usize, usize, Option<usize>),
    job: Job<'py>,
) -> PyResult<Fit<'py>> {
    let (n_clusters, n_init, max_neighbors) = limits;
    let method = Clarans { n_clusters, n_init, max_neighbors, seed };
    fit(py, (space, weights, job), |space, weights, context| method.fit(space, weights, context))
}

/// Each row's nearest medoid, and the inertia. The medoids are a space, or columns of distances.
#[pyfunction]
pub(crate) fn nearest_medoids<'py>(
    py: Python<'py>,
    space: SpaceArg<'py>,
    medoids: Bound<'py, PyAny>,
    weights: WeightsArg<'py>,
    job: Job<'py>,
) -> PyResult<(Bound<'py, PyArray1<i32>>, f64)> {
    let (medoids, columns) = if medoids.is_instance_of::<PyTuple>() {
        (Some(medoids.extract::<SpaceArg<'py>>()?), Vec::new())
    } else {
        (None, rows_of(&medoids)?)
    };
    let (rows, weights) = (space.view()?, weights_of(&weights)?);
    let medoids = medoids.as_ref().map(SpaceArg::view).transpose()?;
    let found = job.serial_if(space.calls_python()).run(py, |context| {
        let rows = rows.check(context)?;
        let Some(medoids) = medoids else {
            return partitioning::nearest_medoids(&rows, (&rows, &columns), weights, context);
        };
        let medoids = medoids.check(context)?;
        let all = Vec::from_iter(0..medoids.n_rows() as u32);
        partitioning::nearest_medoids(&rows, (&medoids, &all), weights, context)
    })?;
    Ok((labels_of(py, found.labels), found.inertia))
}
