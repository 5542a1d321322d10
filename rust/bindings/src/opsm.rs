//! Order-preserving submatrices.

use std::collections::BTreeMap;

use coterie::pattern::opsm::{Opsm, Ties, log10_bound};
use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;

use crate::biclusters::BiclusterStream;
use crate::convert::MatrixArg;
use crate::input::Input1;
use crate::job::Job;

/// Starts the beam search if it has a width, and else the exact one.
#[pyfunction]
pub(crate) fn opsm<'py>(
    py: Python<'py>,
    matrix: MatrixArg<'py>,
    least: (usize, usize),
    ties_break: bool,
    tolerance: f64,
    beam_width: Option<usize>,
    job: Job<'py>,
) -> PyResult<BiclusterStream> {
    let ties = if ties_break { Ties::Break } else { Ties::ColumnOrder };
    let wanted = Opsm { min_rows: least.0, min_columns: least.1, ties, tolerance };
    let matrix = matrix.view()?;
    let stream = job.run(py, |context| {
        let values = matrix.pattern_values(context)?;
        match beam_width {
            Some(width) => wanted.beam(&values, width, context),
            None => wanted.exact(&values, context),
        }
    })?;
    Ok(BiclusterStream(stream))
}

/// The significance of submatrices with these numbers of rows and of columns.
#[pyfunction]
pub(crate) fn opsm_bounds<'py>(
    py: Python<'py>,
    shape: (u32, u32),
    rows: Input1<'py, i64>,
    columns: Input1<'py, i64>,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let (sizes, mut known) = (rows.as_slice()?.iter().zip(columns.as_slice()?), BTreeMap::new());
    let bound = |(&rows, &columns): (&i64, &i64)| {
        let compute = || log10_bound((shape.0.into(), shape.1.into()), rows as u64, columns as u64);
        *known.entry((rows, columns)).or_insert_with(compute)
    };
    Ok(py.detach(|| sizes.map(bound).collect::<Vec<_>>()).into_pyarray(py))
}
