//! k-means on partitions: the calls for one part, and the loop that asks Python for each pass.

use std::sync::Mutex;

use coterie::distance::Space;
use coterie::partitioning::{FarRow, KMeans, Move, Notes, Part, Passes, Start, Sums, Tally};
use coterie::{Context, Error};
use numpy::{IntoPyArray, PyArray1, PyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::convert::{MatrixArg, SpaceArg, SpaceView, WeightsArg, matrix_of, weights_of};
use crate::input::Input1;
use crate::job::Job;
use crate::partitioning::{Fit, fit_of};

type Values<'py> = Bound<'py, PyArray1<f64>>;
type Rows<'py> = Bound<'py, PyArray2<f64>>;

/// Totals, sizes, cost, and whether the rows are `f32`.
type TallyArg<'py> = (Input1<'py, f64>, Input1<'py, i64>, f64, bool);
type TallyOut<'py> = (Values<'py>, Bound<'py, PyArray1<i64>>, f64, bool);

/// The rows, their weights, the centres, and any notes on these very rows and their metric.
type PartArg<'py> = (SpaceArg<'py>, WeightsArg<'py>, MatrixArg<'py>, Option<Py<KMeansNotes>>);

/// What one pass over a part leaves for the next.
#[pyclass(frozen, module = "coterie._core")]
pub(crate) struct KMeansNotes(Mutex<Notes>);

#[pymethods]
impl KMeansNotes {
    #[new]
    fn new() -> Self {
        Self(Mutex::default())
    }
}

fn import(tally: &TallyArg<'_>, (count, width): (usize, usize)) -> PyResult<Tally> {
    let sums = Sums::import(tally.0.as_slice()?, tally.1.as_slice()?, width)
        .filter(|sums| width > 0 && sums.sizes().len() == count)
        .ok_or_else(|| PyValueError::new_err("a tally does not suit the centres"))?;
    Ok(Tally { sums, cost: tally.2, is_single_precision: tally.3 })
}

fn export(py: Python<'_>, tally: Tally) -> TallyOut<'_> {
    let (totals, sizes) = tally.sums.export();
    (totals.into_pyarray(py), sizes.into_pyarray(py), tally.cost, tally.is_single_precision)
}

fn with_part<T: Send>(
    py: Python<'_>,
    (space, weights, centres, notes): &PartArg<'_>,
    job: &Job<'_>,
    work: impl FnOnce(Part<'_>, &Context<'_>) -> coterie::Result<T> + Send,
) -> PyResult<T> {
    let (space, weights, centres) = (space.view()?, weights_of(weights)?, centres.view()?);
    job.run(py, |context| {
        // A second task on the same part does without them.
        let mut notes = notes.as_ref().and_then(|notes| notes.get().0.try_lock().ok());
        let space = match (space, &mut notes) {
            (SpaceView::Dense(rows, metric), Some(notes)) => {
                let shape = (rows.len, rows.width);
                let matrix = notes.matrix((rows.values, rows.layout), shape, context)?;
                Space::new(matrix, metric, context)?
            }
            (space, _) => space.check(context)?,
        };
        let centres = centres.check(context)?;
        work(Part::new((&space, weights), &centres, notes.as_deref_mut(), context)?, context)
    })
}

/// What the rows of a part add up to, by nearest centre.
#[pyfunction]
pub(crate) fn kmeans_tally<'py>(
    py: Python<'py>,
    part: PartArg<'py>,
    moves: Vec<Move>,
    job: Job<'py>,
) -> PyResult<TallyOut<'py>> {
    Ok(export(py, with_part(py, &part, &job, |part, context| part.tally(&moves, context))?))
}

/// The rows of a part that could refill empty clusters.
#[pyfunction]
pub(crate) fn kmeans_far_rows(
    py: Python<'_>,
    part: PartArg<'_>,
    job: Job<'_>,
) -> PyResult<Vec<FarRow>> {
    with_part(py, &part, &job, |part, context| part.far_rows(context))
}

/// The tally of a part, and the keys and the coordinates of random rows.
#[pyfunction]
pub(crate) fn kmeans_draw<'py>(
    py: Python<'py>,
    part: PartArg<'py>,
    uniform: Input1<'py, f64>,
    draw: (usize, bool),
    job: Job<'py>,
) -> PyResult<(TallyOut<'py>, Values<'py>, Rows<'py>)> {
    let uniform = uniform.as_slice()?;
    let (tally, (keys, rows)) =
        with_part(py, &part, &job, |part, context| part.draw(uniform, draw, context))?;
    Ok((export(py, tally), keys.into_pyarray(py), matrix_of(py, rows, part.2.view()?.width)?))
}

/// The tally of the rows of two, for centres of this shape.
#[pyfunction]
pub(crate) fn kmeans_merge<'py>(
    py: Python<'py>,
    shape: (usize, usize),
    left: TallyArg<'py>,
    right: TallyArg<'py>,
) -> PyResult<TallyOut<'py>> {
    let mut tally = import(&left, shape)?;
    tally.merge(&import(&right, shape)?);
    Ok(export(py, tally))
}

/// The means and the weights of the clusters that have rows.
#[pyfunction]
pub(crate) fn kmeans_means<'py>(
    py: Python<'py>,
    shape: (usize, usize),
    tally: TallyArg<'py>,
) -> PyResult<(Rows<'py>, Values<'py>)> {
    let (means, weights) = import(&tally, shape)?.means(shape.1);
    Ok((matrix_of(py, means, shape.1)?, weights.into_pyarray(py)))
}

/// An object with the methods of [`Passes`], and the columns of its rows.
struct PythonPasses(Py<PyAny>, usize);

impl PythonPasses {
    fn ask<T>(
        &self,
        centres: &[f64],
        call: impl for<'py> FnOnce(&Bound<'py, PyAny>, Rows<'py>) -> PyResult<T>,
    ) -> coterie::Result<T> {
        Python::attach(|py| call(self.0.bind(py), matrix_of(py, centres.to_vec(), self.1)?))
            .map_err(|error| Error::Callback(error.into()))
    }
}

impl Passes for PythonPasses {
    fn tally(&self, centres: &[f64], moves: &[Move]) -> coterie::Result<Tally> {
        let shape = (centres.len() / self.1, self.1);
        self.ask(centres, |passes, centres| {
            import(&passes.call_method1("tally", (centres, moves.to_vec()))?.extract()?, shape)
        })
    }

    fn far_rows(&self, centres: &[f64]) -> coterie::Result<Vec<FarRow>> {
        self.ask(centres, |passes, centres| passes.call_method1("far_rows", (centres,))?.extract())
    }
}

/// Runs k-means from `start`. `form` is the columns and whether the metric is cosine; `limits` is
/// `n_clusters`, `max_iter` and `tol`.
#[pyfunction]
pub(crate) fn kmeans_passes<'py>(
    py: Python<'py>,
    passes: Py<PyAny>,
    form: (usize, bool),
    start: MatrixArg<'py>,
    limits: (usize, usize, f64),
    job: Job<'py>,
) -> PyResult<Fit<'py>> {
    let ((n_clusters, max_iter, tol), start) = (limits, start.view()?);
    let passes = PythonPasses(passes, form.0);
    let fit = job.run(py, |context| {
        let start = Start::Given(start.check(context).map_err(|error| error.within("init"))?);
        KMeans { start, max_iter, tol, ..KMeans::new(n_clusters) }
            .fit_passes(&passes, form, context)
    })?;
    fit_of(py, fit)
}
