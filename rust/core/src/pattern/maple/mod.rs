//! All maximal blocks that follow a pattern within `delta`: the δ-pClusters of Wang et al. (2002),
//! found after MaPle (Pei et al. 2003), and blocks of constant values, rows or columns.
//!
//! Sets of columns are walked depth first. Each pair of columns gives a row a key, and rows agree
//! if their keys lie in one window: a maximal dimension set. MaPle's rules drop columns that keep
//! too few rows, rows that keep too few columns, and branches that cannot grow large enough, and
//! add common columns without branching. Both the time and the answer can be exponential in the
//! shorter side of the matrix, which is the one that is walked.
//!
//! Departures from the paper: dimension sets are found among a branch's own rows, and not stored;
//! windows that overlap are searched together for as long as that is cheaper; and no bicluster is
//! compared with earlier ones, so that the answer can be streamed.

mod keys;
mod search;
mod windows;

use super::{Enumeration, Stream, Values};
use crate::error::require;
use crate::{Context, Result};
use keys::{Keys, Model};
use search::Walk;

/// What the cells of a bicluster have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pattern {
    /// Any two rows differ by a constant.
    Shifting,
    /// The logarithms of any two rows differ by a constant.
    Scaling,
    /// All cells are equal.
    ConstantValues,
    /// The cells of each row are equal.
    ConstantRows,
    /// The cells of each column are equal.
    ConstantColumns,
}

/// The parameters of a search.
#[derive(Clone, Copy, Debug)]
pub struct MaPle {
    /// What to look for.
    pub pattern: Pattern,
    /// The largest spread of what the pattern holds equal.
    pub delta: f64,
    /// The fewest rows of a bicluster.
    pub min_rows: usize,
    /// The fewest columns of a bicluster.
    pub min_columns: usize,
}

impl MaPle {
    /// Sets up a search that gives each maximal bicluster once.
    pub fn search(&self, values: Values, context: &Context) -> Result<Box<dyn Stream>> {
        let Self { pattern, delta, min_rows, min_columns } = *self;
        require!(delta >= 0.0 && delta.is_finite(), "delta", "must be finite and at least 0");
        require!(min_rows >= 2, "min_rows", "must be at least 2");
        require!(min_columns >= 2, "min_columns", "must be at least 2");
        let is_transposed = values.n_columns() > values.n_rows();
        let bytes = 8 * values.n_rows() * values.n_columns();
        let scratch = 160 * values.n_rows().max(values.n_columns());
        context.reserve(2 * bytes + scratch, "the search", "use fewer rows")?;
        let is_logged = pattern == Pattern::Scaling;
        let values = if is_logged { values.into_logarithms(context)? } else { values };
        let model = match (pattern, is_transposed) {
            (Pattern::Shifting | Pattern::Scaling, _) => Model::Shifting,
            (Pattern::ConstantValues, _) => Model::Values,
            (Pattern::ConstantRows, false) | (Pattern::ConstantColumns, true) => Model::Rows,
            (Pattern::ConstantRows, true) | (Pattern::ConstantColumns, false) => Model::Columns,
        };
        let (values, min_rows, min_columns) = if is_transposed {
            (values.transposed(), min_columns, min_rows)
        } else {
            (values, min_rows, min_columns)
        };
        let keys = Keys::new(values, model, delta, is_logged);
        let walk = Walk { keys, min_rows, min_columns, is_transposed };
        let roots = walk.roots();
        Ok(Box::new(Enumeration::new(walk, roots)))
    }
}
