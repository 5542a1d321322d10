//! Distances that the caller has already measured.

use crate::context::{ranges, task_rows};
use crate::data::{Matrix, SparseRows};
use crate::{Context, Error, Result};

/// A diagonal below this share of the greatest distance is taken for rounding error. Libraries
/// that expand the square in `f32` leave about 1e-3.
const DIAGONAL_TOLERANCE: f64 = 2e-3;

/// Distances from each query (a row) to each target (a column).
#[derive(Clone, Debug)]
pub enum Precomputed<'a> {
    /// Every distance.
    Dense(Matrix<'a>),
    /// Some distances. A stored zero is a distance; a pair that is not stored is infinitely far.
    Sparse(SparseRows<'a>),
}

fn negative(row: usize, column: usize, value: f64) -> Error {
    let problem = format!("is {value}, but a precomputed distance cannot be negative");
    Error::Cell { row, column, problem }
}

impl Precomputed<'_> {
    /// Queries and targets.
    pub fn shape(&self) -> (usize, usize) {
        match self {
            Self::Dense(matrix) => (matrix.n_rows(), matrix.width()),
            Self::Sparse(graph) => (graph.n_rows(), graph.width()),
        }
    }

    /// Rows in a task that reads each of them once.
    pub(crate) fn task_rows(&self) -> usize {
        task_rows(match self {
            Self::Dense(matrix) => matrix.width(),
            Self::Sparse(graph) => 4 * graph.mean_stored(),
        })
    }

    /// Calls `visit` with each target within `radius` of `row`, until it returns false.
    #[inline]
    pub fn within(&self, row: usize, radius: f64, mut visit: impl FnMut(usize, f64) -> bool) {
        let visit = |(target, distance)| distance > radius || visit(target, distance);
        match self {
            Self::Dense(matrix) => {
                let rows = matrix.rows();
                (0..rows.width).map(|target| (target, rows.value(row, target))).all(visit)
            }
            Self::Sparse(graph) => graph.row(row).all(visit),
        };
    }

    /// One distance.
    pub fn get(&self, row: usize, target: usize) -> f64 {
        match self {
            Self::Dense(matrix) => matrix.rows().value(row, target),
            Self::Sparse(graph) => graph
                .row(row)
                .find(|entry| entry.0 == target)
                .map_or(f64::INFINITY, |entry| entry.1),
        }
    }

    pub(super) fn check_signs(&self, context: &Context) -> Result<()> {
        let suspect = match self {
            Self::Dense(matrix) => (0..matrix.width()).any(|column| matrix.range(column).0 < 0.0),
            Self::Sparse(_) => true,
        };
        let len = if suspect { self.shape().0 } else { 0 };
        context.map(ranges(len, self.task_rows()), |rows| {
            let mut found = Ok(());
            for row in rows {
                self.within(row, -f64::MIN_POSITIVE, |column, value| {
                    found = Err(negative(row, column, value));
                    false
                });
                std::mem::replace(&mut found, Ok(()))?;
            }
            Ok(())
        })?;
        Ok(())
    }

    /// Fails unless these can be the distances among one set of rows.
    pub(super) fn check_square(&self) -> Result<()> {
        let (len, width) = self.shape();
        if len != width {
            return Err(Error::Data(format!(
                "precomputed distances must be square, but there are {len} rows and {width} \
                 columns; if these are features, choose another metric"
            )));
        }
        for row in 0..len {
            let (value, mut greatest) = (self.get(row, row), 0f64);
            if value > 0.0 && value.is_finite() {
                self.within(row, f64::INFINITY, |_, distance| {
                    greatest = greatest.max(distance);
                    value > DIAGONAL_TOLERANCE * greatest
                });
                if value > DIAGONAL_TOLERANCE * greatest {
                    let problem = format!(
                        "is {value}, but precomputed distances have a zero diagonal; turn \
                         similarities into distances first"
                    );
                    return Err(Error::Cell { row, column: row, problem });
                }
            }
        }
        Ok(())
    }
}
