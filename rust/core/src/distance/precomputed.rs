//! Distances that the caller has already measured.

use coterie_kernels::{Lanes, Layout, TILE};

use super::Condensed;
use super::run::Run;
use crate::context::{ranges, task_rows};
use crate::data::{Matrix, SparseRows};
use crate::{Context, Error, Result};

/// A diagonal below this share of the greatest distance is taken for rounding error. Libraries
/// that expand the square in `f32` leave about 1e-3.
const DIAGONAL_TOLERANCE: f64 = 2e-3;

/// Two halves of a matrix agree if their squares differ by less than this share of theirs and of a
/// typical one. That is how libraries that expand the square round.
const SYMMETRY_TOLERANCE: f64 = 1e-5;

/// Distances from each query (a row) to each target (a column).
#[derive(Clone, Debug)]
pub enum Precomputed<'a> {
    /// Every distance.
    Dense(Matrix<'a>),
    /// Every distance among one set of rows, each pair once.
    Condensed(Condensed<'a>),
    /// Some distances. A stored zero is a distance; a pair that is not stored is infinitely far.
    Sparse(SparseRows<'a>),
}

pub(super) fn negative(row: usize, column: usize, value: f64) -> Error {
    let problem = format!("is {value}, but a precomputed distance cannot be negative");
    Error::Cell { row, column, problem }
}

impl Precomputed<'_> {
    /// Queries and targets.
    pub fn shape(&self) -> (usize, usize) {
        match self {
            Self::Dense(matrix) => (matrix.n_rows(), matrix.width()),
            Self::Condensed(half) => (half.n_rows(), half.n_rows()),
            Self::Sparse(graph) => (graph.n_rows(), graph.width()),
        }
    }

    /// Rows in a task that reads each of them once.
    pub(crate) fn task_rows(&self) -> usize {
        task_rows(match self {
            Self::Dense(matrix) => matrix.width(),
            Self::Condensed(half) => 8 * half.n_rows(),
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
            Self::Condensed(half) => {
                (0..half.n_rows()).map(|target| (target, half.get(row, target))).all(visit)
            }
            Self::Sparse(graph) => graph.row(row).all(visit),
        };
    }

    /// One distance.
    pub fn get(&self, row: usize, target: usize) -> f64 {
        match self {
            Self::Dense(matrix) => matrix.rows().value(row, target),
            Self::Condensed(half) => half.get(row, target),
            Self::Sparse(graph) => graph
                .row(row)
                .find(|entry| entry.0 == target)
                .map_or(f64::INFINITY, |entry| entry.1),
        }
    }

    /// The distances from each of the `listed` rows to the `targets`, in whole tiles a row.
    pub(super) fn fill(&self, listed: &[u32], targets: &[u32], out: &mut [Lanes<f64>]) {
        let (run, out) = (Run::of(targets), out.as_flattened_mut());
        match self {
            Self::Dense(matrix) if matrix.rows().layout == Layout::RowMajor => {
                let start = |row: usize| Some(row * matrix.width() + run.least);
                run.copy_rows(matrix.rows().values, listed, start, out);
            }
            Self::Condensed(half) => half.fill(listed, &run, out),
            _ => {
                for (&row, out) in listed.iter().zip(out.chunks_mut(run.lanes())) {
                    for (out, &target) in out.iter_mut().zip(targets) {
                        *out = self.get(row as usize, target as usize);
                    }
                }
            }
        }
    }

    /// Fails unless every pair of a square matrix has a distance, and the same one both ways.
    pub(crate) fn check_symmetric(&self, context: &Context) -> Result<()> {
        let matrix = match self {
            Self::Dense(matrix) => matrix,
            Self::Condensed(_) => return Ok(()),
            Self::Sparse(_) => {
                let problem = "a sparse matrix leaves out distances, and this method needs them \
                               all; give a square or a condensed one";
                return Err(Error::Data(problem.into()));
            }
        };
        let (rows, len) = (matrix.rows(), matrix.n_rows());
        let mut sample =
            Vec::from_iter((0..63).map(|i| rows.value(i * len / 63, i * 25 % 63 * len / 63)));
        let typical = *sample.select_nth_unstable_by(31, f64::total_cmp).1;
        context.map(ranges(len, 4 * TILE), |band| {
            let Some((a, b)) = rows.asymmetry(band, SYMMETRY_TOLERANCE, typical) else {
                return Ok(());
            };
            let (there, back) = (rows.value(a, b), rows.value(b, a));
            Err(Error::Data(format!(
                "precomputed distances must be symmetric, but from row {a} to row {b} is {there}, \
                 and back is {back}; to average the two, give (X + X.T) / 2"
            )))
        })?;
        Ok(())
    }

    pub(super) fn check_signs(&self, context: &Context) -> Result<()> {
        let suspect = match self {
            Self::Dense(matrix) => (0..matrix.width()).any(|column| matrix.range(column).0 < 0.0),
            Self::Condensed(_) => false,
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
