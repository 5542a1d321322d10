//! Running core code without the GIL, and turning its errors into exceptions.

use std::ops::ControlFlow;
use std::sync::OnceLock;

use coterie::{Context, Error, Progress};
use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

/// How to run: `n_jobs`, a function that is told of progress, and the names of the columns.
#[derive(FromPyObject)]
pub(crate) struct Job<'py>(Option<isize>, Option<Py<PyAny>>, Option<Bound<'py, PyAny>>);

impl Job<'_> {
    /// Keeps the job on this thread if it calls Python: more threads would only fight for the GIL.
    pub(crate) fn serial_if(self, calls_python: bool) -> Self {
        if calls_python { Self(Some(1), self.1, self.2) } else { self }
    }

    pub(crate) fn run<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&Context<'_>) -> coterie::Result<T> + Send,
    ) -> PyResult<T> {
        let Self(n_jobs, report, names) = self;
        let interruption = OnceLock::new();
        let observer = |Progress { stage, done, total }| {
            let outcome = Python::attach(|py| {
                py.check_signals()?;
                report
                    .as_ref()
                    .map(|report| report.call1(py, (stage, done, total)))
                    .transpose()
                    .map(drop)
            });
            outcome.map_or_else(
                |error| ControlFlow::Break(_ = interruption.set(error)),
                ControlFlow::Continue,
            )
        };
        let mut context = Context::new().with_observer(&observer);
        if n_jobs.is_some() {
            context = context.with_threads(thread_count(*n_jobs));
        }
        if let Ok(limit) = std::env::var("COTERIE_MEMORY_LIMIT") {
            let invalid = |_| {
                PyValueError::new_err(format!(
                    "COTERIE_MEMORY_LIMIT is {limit:?}, not a number of bytes"
                ))
            };
            context = context.with_memory_limit(limit.parse().map_err(invalid)?);
        }
        let outcome = py.detach(|| work(&context));
        drop(context);
        match interruption.into_inner() {
            Some(error) => Err(error),
            None => outcome.map_err(|error| exception(error, names.as_ref())),
        }
    }
}

/// For a call too short to be a job: fails unless `bytes` more can be allocated.
pub(crate) fn reserve(
    py: Python<'_>,
    bytes: usize,
    work: &'static str,
    remedy: &'static str,
) -> PyResult<()> {
    Job(None, None, None).run(py, |context| context.reserve(bytes, work, remedy))
}

/// The threads that `n_jobs` stands for.
#[pyfunction]
pub(crate) fn thread_count(n_jobs: Option<isize>) -> usize {
    let n_jobs = n_jobs.unwrap_or(-1);
    let all_but = |spared: usize| Context::default_threads().saturating_sub(spared);
    n_jobs.try_into().unwrap_or_else(|_| all_but(n_jobs.unsigned_abs() - 1)).max(1)
}

fn exception(error: Error, names: Option<&Bound<'_, PyAny>>) -> PyErr {
    let name_of = |column: usize| names?.get_item(column).ok()?.repr().ok();
    match error {
        Error::Cell { row, column, ref problem } => PyValueError::new_err(match name_of(column) {
            Some(name) => format!("row {row}, column {name} {problem}"),
            None => error.to_string(),
        }),
        Error::Memory { .. } => PyMemoryError::new_err(error.to_string()),
        Error::Cancelled => PyKeyboardInterrupt::new_err(()),
        Error::Callback(cause) => cause
            .downcast::<PyErr>()
            .map_or_else(|cause| PyRuntimeError::new_err(cause.to_string()), |cause| *cause),
        _ => PyValueError::new_err(error.to_string()),
    }
}
