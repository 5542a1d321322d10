//! The passes over rows of AutoClass.

use coterie::model::{self, ClassModel};
use numpy::{IntoPyArray, PyArray1, PyArray2, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::convert::{WeightsArg, labels_of, matrix_of, weights_of};
use crate::input::{Input1, Input2, Input3};
use crate::job::Job;

/// The log weights, normals and log chances, each with a row for each class.
#[derive(FromPyObject)]
struct ModelArg<'py>(Input1<'py, f64>, Input3<'py, f64>, Input2<'py, f64>);

fn require_row_major(are_row_major: bool) -> PyResult<()> {
    are_row_major.then_some(()).ok_or_else(|| PyValueError::new_err("arrays must be row-major"))
}

impl ModelArg<'_> {
    fn view(&self) -> PyResult<ClassModel<'_>> {
        require_row_major(self.1.is_c_contiguous() && self.2.is_c_contiguous())?;
        Ok(ClassModel {
            log_weights: self.0.as_slice()?,
            normals: self.1.as_slice()?,
            log_chances: self.2.as_slice()?,
        })
    }
}

/// The label and the log density of each row.
type Classified<'py> = (Bound<'py, PyArray1<i32>>, Bound<'py, PyArray1<f64>>);

/// A packed table of numbers and states. It never changes.
#[pyclass(frozen, module = "coterie._core")]
pub(crate) struct ClassRows(model::ClassRows);

#[pymethods]
impl ClassRows {
    /// Each array has a row for each column of the table.
    #[new]
    fn new<'py>(
        py: Python<'py>,
        numbers: Input2<'py, f64>,
        states: Input2<'py, u32>,
        n_states: usize,
        weights: WeightsArg<'py>,
        job: Job<'py>,
    ) -> PyResult<Self> {
        require_row_major(numbers.is_c_contiguous() && states.is_c_contiguous())?;
        let (len, weights) = (numbers.shape()[1], weights_of(&weights)?);
        let (numbers, states) = (numbers.as_slice()?, (states.as_slice()?, n_states));
        job.run(py, |context| model::ClassRows::new(len, numbers, states, weights, context))
            .map(Self)
    }

    /// A row of sums for each class.
    fn expect<'py>(
        &self,
        py: Python<'py>,
        model: ModelArg<'py>,
        job: Job<'py>,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let model = model.view()?;
        matrix_of(
            py,
            job.run(py, |context| self.0.expect(model, context))?,
            self.0.sums_per_class(),
        )
    }

    /// The likeliest class and the log density of each row.
    fn classify<'py>(
        &self,
        py: Python<'py>,
        model: ModelArg<'py>,
        job: Job<'py>,
    ) -> PyResult<Classified<'py>> {
        let model = model.view()?;
        let found = job.run(py, |context| self.0.classify(model, context))?;
        Ok((labels_of(py, found.labels), found.densities.into_pyarray(py)))
    }

    /// The probability of each class for each row.
    fn memberships<'py>(
        &self,
        py: Python<'py>,
        model: ModelArg<'py>,
        job: Job<'py>,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let model = model.view()?;
        let shares = job.run(py, |context| self.0.memberships(model, context))?;
        matrix_of(py, shares, model.log_weights.len())
    }
}
