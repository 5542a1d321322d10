//! The matrix that patterns are sought in.

use coterie_kernels::{Floats, Rows, zeroed};

use crate::context::ranges;
use crate::data::{check_cell, check_shape};
use crate::{Context, Error, Result};

/// Up to here, `f32` holds every whole number.
const WHOLE_IN_F32: f64 = (1 << f32::MANTISSA_DIGITS) as f64;

/// A checked copy of a matrix, column after column. A missing cell is NaN.
#[derive(Clone, Debug)]
pub struct Values {
    cells: Vec<f64>,
    n_rows: usize,
    single_precision: bool,
}

impl Values {
    /// Copies and checks rows in either precision and either order.
    pub fn new(rows: Rows<'_>, context: &Context) -> Result<Self> {
        check_shape(rows.len, rows.width)?;
        context.reserve(8 * rows.len * rows.width, "a working copy of X", "use fewer rows")?;
        let mut cells = zeroed(rows.len * rows.width);
        // A block of rows stays in the cache while its columns are copied.
        for block in ranges(rows.len, 256) {
            context.step()?;
            let mut is_sound = true;
            for (column, out) in cells.chunks_mut(rows.len).enumerate() {
                for row in block.clone() {
                    // Adding zero makes -0 equal to 0 in its bits too.
                    out[row] = rows.value(row, column) + 0.0;
                    is_sound &= out[row].is_nan() || out[row].abs() <= crate::data::MAX_MAGNITUDE;
                }
            }
            for row in block.filter(|_| !is_sound) {
                let present = (0..rows.width).filter(|&column| !rows.value(row, column).is_nan());
                for column in present {
                    check_cell(row, column, rows.value(row, column))?;
                }
            }
        }
        // Whole numbers were not rounded on their way into `f32`, and need no allowance for it.
        let single_precision = matches!(rows.values, Floats::F32(_))
            && cells.iter().any(|cell: &f64| cell.fract().abs() > 0.0 || cell.abs() > WHOLE_IN_F32);
        Ok(Self { cells, n_rows: rows.len, single_precision })
    }

    /// Copies and checks `f64` values, one row after another.
    pub fn from_rows(values: &[f64], width: usize) -> Result<Self> {
        let len = values.len() / width.max(1);
        if len * width != values.len() {
            return Err(Error::Data(format!(
                "{} values do not make rows of {width}",
                values.len()
            )));
        }
        let (values, layout) = (Floats::F64(values), coterie_kernels::Layout::RowMajor);
        Self::new(Rows { values, layout, len, width, maps: None }, &Context::new())
    }

    /// Rows.
    pub fn n_rows(&self) -> usize {
        self.n_rows
    }

    /// Columns.
    pub fn n_columns(&self) -> usize {
        self.cells.len() / self.n_rows
    }

    /// Every value, column after column.
    pub fn cells(&self) -> &[f64] {
        &self.cells
    }

    /// The values of one column.
    #[inline]
    pub fn column(&self, column: usize) -> &[f64] {
        &self.cells[column * self.n_rows..][..self.n_rows]
    }

    /// The relative rounding error of the type that the values came in.
    pub fn epsilon(&self) -> f64 {
        if self.single_precision { f32::EPSILON.into() } else { f64::EPSILON }
    }

    /// The natural logarithms of values that must be positive.
    pub fn into_logarithms(mut self, context: &Context) -> Result<Self> {
        if let Some(at) = self.cells.iter().position(|&cell| cell <= 0.0) {
            let problem = format!(
                "is {}, but scaling patterns need positive values; make it NaN to leave it out",
                self.cells[at]
            );
            return Err(Error::Cell { row: at % self.n_rows, column: at / self.n_rows, problem });
        }
        context.map(self.cells.chunks_mut(1 << 16), |cells| {
            cells.iter_mut().for_each(|cell| *cell = cell.ln());
            Ok(())
        })?;
        Ok(self)
    }

    /// The matrix with rows and columns exchanged.
    pub fn transposed(&self) -> Self {
        let width = self.n_columns();
        let at = |cell: usize| self.cells[cell % width * self.n_rows + cell / width];
        Self { cells: (0..self.cells.len()).map(at).collect(), n_rows: width, ..*self }
    }
}
