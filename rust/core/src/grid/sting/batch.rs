//! The rows of one call, without those of no weight.

use super::sizing::{Point, Survey, distinct, hash};
use crate::context::ranges;
use crate::data::{Matrix, Rows, Weights};
use crate::{Context, Error, Result};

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

    /// The position of a kept row.
    #[inline]
    pub(super) fn point(&self, at: usize, position: &[usize]) -> Point {
        let value = |&column: &usize| self.rows.value(self.row(at), column);
        std::array::from_fn(|axis| position.get(axis).map_or(0.0, value))
    }

    pub(super) fn check_width(&self, width: usize) -> Result<()> {
        match self.rows.width {
            found if found == width => Ok(()),
            found => Err(Error::Data(format!("the rows have {found} columns, not {width}"))),
        }
    }
}

impl Survey for Batch<'_> {
    fn shape(&self) -> (usize, usize) {
        (self.len(), self.rows.width)
    }

    fn range(&self, column: usize) -> (f64, f64) {
        if self.kept.is_none() {
            return self.matrix.range(column);
        }
        let widen = |(low, high): (f64, f64), (_, value)| (low.min(value), high.max(value));
        self.column(column).fold((f64::MAX, f64::MIN), widen)
    }

    fn check_within(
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

    fn draw(&self, position: &[usize], rate: f64, context: &Context) -> Result<Vec<Point>> {
        let limit = (rate * u64::MAX as f64) as u64;
        let parts = context.map(ranges(self.len(), 1 << 17), |span| {
            let hashed = span.map(|at| self.point(at, position)).map(|point| (hash(point), point));
            Ok(distinct(hashed.filter(|&(hash, _)| hash <= limit).collect()))
        })?;
        Ok(distinct(parts.concat()).into_iter().map(|(_, point)| point).collect())
    }
}
