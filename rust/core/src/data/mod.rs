//! Borrowed, validated views of the caller's data.

mod matrix;
mod sparse;
mod weights;

pub use coterie_kernels::{Floats, Layout, Rows, zeroed};
pub use matrix::Matrix;
pub use sparse::SparseRows;
pub use weights::Weights;

use crate::{Error, Result};

/// The most rows in one call: a row's number, and its label, fit in 32 bits.
pub const MAX_ROWS: usize = i32::MAX as usize;

/// The greatest magnitude of a value or a weight. Weighted sums of squares then cannot overflow.
pub const MAX_MAGNITUDE: f64 = 1e100;

pub(crate) fn check_shape(len: usize, width: usize) -> Result<()> {
    if len == 0 || width == 0 {
        return Err(Error::Data(format!(
            "the data has {len} rows and {width} columns; it needs at least one of each"
        )));
    }
    if len.max(width) > MAX_ROWS {
        return Err(Error::Data(format!(
            "the data has {len} rows and {width} columns; the limit is {MAX_ROWS}"
        )));
    }
    Ok(())
}

/// Fails unless the value is finite and in range.
pub(crate) fn check_cell(row: usize, column: usize, value: f64) -> Result<()> {
    let problem = if value.abs() <= MAX_MAGNITUDE {
        return Ok(());
    } else if value.is_nan() {
        "is NaN (a blank); drop that row or fill the value in".into()
    } else if value.is_infinite() {
        format!("is {value}inity; drop that row or replace the value")
    } else {
        format!("is {value:e}, out of the range of ±{MAX_MAGNITUDE:e}; rescale the data")
    };
    Err(Error::Cell { row, column, problem })
}
