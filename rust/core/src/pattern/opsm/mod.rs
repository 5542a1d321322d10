//! Order-preserving submatrices (Ben-Dor et al. 2002) and OP-clusters (Liu and Wang 2003): a
//! sequence of columns, with all the rows whose values rise along it. One is *maximal* if no column
//! can be inserted anywhere without losing a row.

mod beam;
mod exact;
mod heights;
mod significance;

pub use heights::Ties;
pub use significance::log10_bound;

use super::{Stream, Values};
use crate::error::require;
use crate::{Context, Result};
use heights::Heights;

/// What to search for.
#[derive(Clone, Copy, Debug)]
pub struct Opsm {
    /// The fewest rows of a result.
    pub min_rows: usize,
    /// The fewest columns of a result.
    pub min_columns: usize,
    /// What equal values do.
    pub ties: Ties,
    /// A value counts as equal to the least of its group, `v`, while below `v + tolerance * |v|`.
    pub tolerance: f64,
}

impl Opsm {
    /// Every maximal submatrix, once.
    pub fn exact(&self, values: &Values, context: &Context) -> Result<Box<dyn Stream>> {
        Ok(Box::new(exact::start(self.heights(values, context)?, self, context)?))
    }

    /// For each length in turn, the best that a beam of `width` partial sequences finds.
    pub fn beam(
        &self,
        values: &Values,
        width: usize,
        context: &Context,
    ) -> Result<Box<dyn Stream>> {
        require!(width >= 1, "beam_width", "is 0; it must be at least 1");
        Ok(Box::new(beam::Beam::new(self.heights(values, context)?, self, width, context)?))
    }

    fn heights(&self, values: &Values, context: &Context) -> Result<Heights> {
        let Self { min_rows, min_columns, ties, tolerance } = *self;
        require!(min_rows >= 1, "min_rows", "is 0; it must be at least 1");
        require!(min_columns >= 2, "min_columns", "is {min_columns}; it must be at least 2");
        require!(
            tolerance.is_finite() && tolerance >= 0.0,
            "tolerance",
            "is {tolerance}; it must be finite and at least 0"
        );
        Heights::new(values, ties, tolerance, context)
    }
}
