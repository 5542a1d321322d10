//! Compressed sparse rows.

use coterie_kernels::{Csr, Floats};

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
    greatest_magnitude: f64,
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
        let matrix = Self { starts, columns, values, width, greatest_magnitude: 0.0 };
        check_shape(starts.len().saturating_sub(1), width)?;
        let stored = match values {
            Floats::F32(values) => values.len(),
            Floats::F64(values) => values.len(),
        };
        if !starts.is_sorted() || starts[matrix.n_rows()] > stored.min(columns.len()) {
            return Err(Error::Data("the sparse matrix has invalid row pointers".into()));
        }
        let tasks = ranges(matrix.n_rows(), task_rows(2 * matrix.mean_stored()));
        let greatest = context.map(tasks, |mut rows| {
            rows.try_fold(0.0, |greatest, row| Ok(matrix.check_row(row)?.max(greatest)))
        })?;
        Ok(Self { greatest_magnitude: greatest.into_iter().fold(0.0, f64::max), ..matrix })
    }

    /// Returns the greatest magnitude in the row.
    fn check_row(&self, row: usize) -> Result<f64> {
        let mut greatest = 0.0;
        let mut least = 0;
        for (column, value) in self.row(row) {
            if !(least..self.width).contains(&column) {
                return Err(Error::Data(format!(
                    "row {row} of the sparse matrix has columns out of order or out of range"
                )));
            }
            least = column + 1;
            if value.abs() > greatest || value.is_nan() {
                check_cell(row, column, value)?;
                greatest = value.abs();
            }
        }
        Ok(greatest)
    }

    /// The arrays, for reading.
    pub fn csr(&self) -> Csr<'a> {
        let Self { starts, columns, values, width, .. } = *self;
        Csr { starts, columns, values, width, scales: None }
    }

    /// The greatest magnitude of a value.
    pub fn greatest_magnitude(&self) -> f64 {
        self.greatest_magnitude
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
