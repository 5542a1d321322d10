//! Shifting, scaling and constant biclusters.

use coterie::pattern::{MaPle, Pattern};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::biclusters::BiclusterStream;
use crate::convert::MatrixArg;
use crate::job::Job;

/// Sets up the search. `least` holds the fewest rows and columns.
#[pyfunction]
pub(crate) fn maple<'py>(
    py: Python<'py>,
    values: MatrixArg<'py>,
    pattern: &str,
    delta: f64,
    least: (usize, usize),
    job: Job<'py>,
) -> PyResult<BiclusterStream> {
    let pattern = match pattern {
        "shifting" => Pattern::Shifting,
        "scaling" => Pattern::Scaling,
        "values" => Pattern::ConstantValues,
        "rows" => Pattern::ConstantRows,
        "columns" => Pattern::ConstantColumns,
        _ => return Err(PyValueError::new_err(format!("there is no pattern {pattern:?}"))),
    };
    let (view, maple) =
        (values.view()?, MaPle { pattern, delta, min_rows: least.0, min_columns: least.1 });
    job.run(py, |context| maple.search(view.pattern_values(context)?, context)).map(BiclusterStream)
}
