//! The rows of one call, without those of no weight.

use crate::data::{Matrix, Rows, Weights};
use crate::{Error, Result};

pub(super) struct Batch<'a> {
    matrix: &'a Matrix<'a>,
    pub rows: Rows<'a>,
    pub weights: Weights<'a>,
    /// The rows that have weight, unless all do.
    kept: Option<Vec<u32>>,
}

impl<'a> Batch<'a> {
    pub(super) fn new(matrix: &'a Matrix<'a>, weights: Option<&'a [f64]>) -> Result<Self> {
        let checked = Weights::new(weights, matrix.n_rows())?;
        let kept = weights.filter(|weights| weights.contains(&0.0)).map(|weights| {
            (0..weights.len() as u32).filter(|&row| weights[row as usize] > 0.0).collect()
        });
        Ok(Self { matrix, rows: matrix.rows(), weights: checked, kept })
    }

    pub(super) fn len(&self) -> usize {
        self.kept.as_ref().map_or(self.rows.len, Vec::len)
    }

    /// The caller's number for a kept row.
    #[inline]
    pub(super) fn row(&self, at: usize) -> usize {
        self.kept.as_ref().map_or(at, |kept| kept[at] as usize)
    }

    /// Each kept row's number, and its value in a column.
    pub(super) fn column(&self, column: usize) -> impl Iterator<Item = (usize, f64)> {
        (0..self.len()).map(move |at| (self.row(at), self.rows.value(self.row(at), column)))
    }

    pub(super) fn range(&self, column: usize) -> (f64, f64) {
        if self.kept.is_none() {
            return self.matrix.range(column);
        }
        let widen = |(low, high): (f64, f64), (_, value)| (low.min(value), high.max(value));
        self.column(column).fold((f64::MAX, f64::MIN), widen)
    }

    /// Fails at the first value of a column outside `low..=high`; `problem` says what that means.
    pub(super) fn check_within(
        &self,
        column: usize,
        (low, high): (f64, f64),
        problem: impl FnOnce() -> String,
    ) -> Result<()> {
        let (least, greatest) = self.range(column);
        if low <= least && greatest <= high {
            return Ok(());
        }
        let outside = self.column(column).find(|(_, value)| !(low..=high).contains(value));
        outside.map_or(Ok(()), |(row, value)| {
            Err(Error::Cell { row, column, problem: format!("is {value:?}, {}", problem()) })
        })
    }

    pub(super) fn check_width(&self, width: usize) -> Result<()> {
        match self.rows.width {
            found if found == width => Ok(()),
            found => Err(Error::Data(format!("the rows have {found} columns, not {width}"))),
        }
    }
}
