//! Rows that have a mean: dense or sparse, under the Euclidean or the cosine metric.

use std::cmp::Ordering;

use coterie_kernels::{CentreTable, Csr, Rows, SparseScratch};

use super::form::Form;
use super::{Space, SparseVectors, Vectors};
use crate::context::task_rows;
use crate::{Context, Error, Result};

/// What methods with centres see of a [`Space`]. Under the cosine metric, rows have unit length.
#[derive(Clone, Copy, Debug)]
pub enum Points<'a> {
    /// Every value is stored.
    Dense(&'a Vectors<'a>),
    /// Zeros are left out.
    Sparse(&'a SparseVectors<'a>),
}

impl<'a, 'data: 'a> From<&'a Vectors<'data>> for Points<'a> {
    fn from(vectors: &'a Vectors<'data>) -> Self {
        Self::Dense(vectors)
    }
}

impl<'a> Points<'a> {
    /// The rows of a space, if its metric has means.
    pub fn of(space: &'a Space<'_>) -> Result<Self> {
        match space {
            Space::Vectors(vectors) if vectors.is_euclidean() || vectors.is_cosine() => {
                Ok(Self::Dense(vectors))
            }
            Space::Sparse(vectors) => Ok(Self::Sparse(vectors)),
            _ => Err(Error::parameter("metric", "must be euclidean or cosine for k-means")),
        }
    }

    /// Rows and columns.
    pub fn shape(self) -> (usize, usize) {
        match self {
            Self::Dense(vectors) => (vectors.matrix().n_rows(), vectors.matrix().width()),
            Self::Sparse(vectors) => (vectors.n_rows(), vectors.width()),
        }
    }

    /// Rough processor cycles to read a row, or to measure it against one centre.
    pub fn cycles(self) -> usize {
        match self {
            Self::Dense(vectors) => vectors.matrix().width(),
            Self::Sparse(vectors) => 8 * vectors.mean_stored(),
        }
    }

    /// Whether the metric is cosine distance.
    pub fn is_cosine(self) -> bool {
        match self {
            Self::Dense(vectors) => vectors.is_cosine(),
            Self::Sparse(vectors) => vectors.form().0 == Form::Cosine,
        }
    }

    /// Whether the caller's values are `f32`.
    pub fn is_single_precision(self) -> bool {
        match self {
            Self::Dense(vectors) => vectors.matrix().is_single_precision(),
            Self::Sparse(vectors) => vectors.is_single_precision(),
        }
    }

    /// The most that the mean variance of the columns can be, under any weights.
    pub fn greatest_variance(self) -> f64 {
        match self {
            Self::Dense(vectors) => {
                let ranges = (0..self.shape().1).map(|column| vectors.range(column));
                ranges.map(|(low, high)| (high - low).powi(2) / 4.0).sum::<f64>()
                    / self.shape().1 as f64
            }
            Self::Sparse(vectors) => vectors.reach().powi(2),
        }
    }

    /// Orders two rows by their coordinates.
    pub fn compare(self, a: usize, b: usize) -> Ordering {
        match self {
            Self::Dense(vectors) => vectors.rows().compare(a, b),
            Self::Sparse(vectors) => vectors.csr().compare(a, b),
        }
    }

    /// Appends all the coordinates of a row.
    pub fn push_row(self, row: usize, out: &mut Vec<f64>) {
        match self {
            Self::Dense(vectors) => {
                let rows = vectors.rows();
                out.extend_from_slice(rows.load(row, &mut rows.scratch()));
            }
            Self::Sparse(vectors) => {
                let (csr, start, mut scratch) = (vectors.csr(), out.len(), Vec::new());
                out.resize(start + csr.width, 0.0);
                let (columns, values) = csr.load(row, &mut scratch);
                columns
                    .iter()
                    .zip(values)
                    .for_each(|(&column, &value)| out[start + column as usize] = value);
            }
        }
    }

    /// A copy of some rows, of which there is at least one.
    pub fn take(self, listed: &[u32], context: &Context) -> Result<Space<'static>> {
        match self {
            Self::Dense(vectors) => vectors.take(listed, context).map(Space::Vectors),
            Self::Sparse(vectors) => vectors.take(listed, context).map(Space::Sparse),
        }
    }

    /// Prepares to measure from these rows to `f64` centres, given one after another.
    pub fn against(self, centres: &'a [f64], context: &Context) -> Result<ToCentres<'a>> {
        match self {
            Self::Dense(vectors) => Ok(ToCentres::Dense(vectors.rows(), centres)),
            Self::Sparse(vectors) => Ok(ToCentres::Sparse(
                vectors.csr(),
                centre_table(centres, vectors.width(), context)?,
            )),
        }
    }
}

/// Lays out centres for sparse rows.
pub(crate) fn centre_table(
    centres: &[f64],
    width: usize,
    context: &Context,
) -> Result<CentreTable> {
    let len = centres.len() / width;
    context.reserve(
        8 * width * (len + 7),
        "a table of the centres",
        "use fewer clusters or columns",
    )?;
    let mut table = CentreTable::new(len, width);
    // The parts depend on the width alone, so a centre's length does not depend on its company.
    let lengths = context
        .map(table.parts_mut(task_rows(50)), |part| Ok(CentreTable::fill(part, centres, width)))?;
    table.set_lengths(&lengths);
    Ok(table)
}

/// Exact squared distances from rows to centres.
#[derive(Debug)]
pub enum ToCentres<'a> {
    /// From dense rows.
    Dense(Rows<'a>, &'a [f64]),
    /// From sparse rows.
    Sparse(Csr<'a>, CentreTable),
}

impl ToCentres<'_> {
    /// From each of the listed rows to one centre.
    pub fn squared_to(&self, listed: &[u32], centre: usize, out: &mut [f64]) {
        match self {
            Self::Dense(rows, centres) => {
                rows.squared_to_point(listed, &centres[centre * rows.width..][..rows.width], out)
            }
            Self::Sparse(rows, table) => {
                let scratch = &mut SparseScratch::default();
                listed.iter().zip(out).for_each(|(&row, out)| {
                    *out = table.squared((rows, row as usize), centre, scratch)
                });
            }
        }
    }

    /// From each row, starting at `first_row`, to the centre that it is given.
    pub fn squared_to_own(&self, first_row: usize, own: &[u32], out: &mut [f64]) {
        match self {
            Self::Dense(rows, centres) => rows.squared_to_own(first_row, own, centres, out),
            Self::Sparse(rows, table) => {
                let scratch = &mut SparseScratch::default();
                for (row, (&own, out)) in (first_row..).zip(own.iter().zip(out)) {
                    *out = table.squared((rows, row), own as usize, scratch);
                }
            }
        }
    }

    /// The nearest centre of each row, starting at `first_row`; the lower on a tie.
    pub fn nearest(&self, first_row: usize, labels: &mut [u32]) {
        match self {
            Self::Dense(rows, centres) => rows.nearest(first_row, centres, labels),
            Self::Sparse(rows, table) => {
                let scratch = &mut SparseScratch::default();
                (first_row..)
                    .zip(labels)
                    .for_each(|(row, label)| *label = table.nearest((rows, row), scratch));
            }
        }
    }
}
