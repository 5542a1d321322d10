//! Compressed sparse rows.

use coterie_kernels::Floats;

use super::{check_cell, check_shape};
use crate::context::{ranges, task_rows};
use crate::{Context, Error, Result};

/// A matrix in CSR form, with finite values and rising columns in each row.
#[derive(Clone, Copy, Debug)]
pub struct SparseRows<'a> {
    starts: &'a [usize],
    columns: &'a [u32],
    values: Floats<'a>,
    width: usize,
}

impl<'a> SparseRows<'a> {
    /// Borrows and checks the arrays. Row `i` is stored at `starts[i]..starts[i + 1]`.
    pub fn new(
        starts: &'a [usize],
        columns: &'a [u32],
        values: Floats<'a>,
        width: usize,
        context: &Context,
    ) -> Result<Self> {
        let matrix = Self { starts, columns, values, width };
        check_shape(starts.len().saturating_sub(1), width)?;
        let stored = match values {
            Floats::F32(values) => values.len(),
            Floats::F64(values) => values.len(),
        };
        if !starts.is_sorted() || starts[matrix.n_rows()] > stored.min(columns.len()) {
            return Err(Error::Data("the sparse matrix has invalid row pointers".into()));
        }
        context.map(ranges(matrix.n_rows(), task_rows(2 * matrix.mean_stored())), |mut rows| {
            rows.try_for_each(|row| matrix.check_row(row))
        })?;
        Ok(matrix)
    }

    fn check_row(&self, row: usize) -> Result<()> {
        let mut least = 0;
        for (column, value) in self.row(row) {
            if !(least..self.width).contains(&column) {
                return Err(Error::Data(format!(
                    "row {row} of the sparse matrix has columns out of order or out of range"
                )));
            }
            least = column + 1;
            check_cell(row, column, value)?;
        }
        Ok(())
    }

    /// Rows.
    pub fn n_rows(&self) -> usize {
        self.starts.len() - 1
    }

    /// Columns.
    pub fn width(&self) -> usize {
        self.width
    }

    /// Stored values in a row, on average.
    pub fn mean_stored(&self) -> usize {
        self.starts[self.n_rows()].div_ceil(self.n_rows())
    }

    /// The stored columns of a row, with their values.
    #[inline]
    pub fn row(&self, row: usize) -> impl Iterator<Item = (usize, f64)> {
        let span = self.starts[row]..self.starts[row + 1];
        let values = self.values;
        self.columns[span.clone()].iter().zip(span).map(move |(&column, at)| match values {
            Floats::F32(values) => (column as usize, f64::from(values[at])),
            Floats::F64(values) => (column as usize, values[at]),
        })
    }
}
