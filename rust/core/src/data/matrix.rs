//! A dense matrix of finite numbers.

use std::sync::Arc;

use coterie_kernels::{Floats, Layout, Rows, Zeroable, zeroed};

use super::{MAX_MAGNITUDE, check_cell, check_shape};
use crate::context::{ranges, task_rows};
use crate::{Context, Error, Result};

#[derive(Clone, Debug)]
enum Values<'a> {
    Borrowed(Floats<'a>),
    OwnedF32(Arc<Vec<f32>>),
    OwnedF64(Arc<Vec<f64>>),
}

/// A matrix with at least one row and one column, whose values are finite and within
/// [`MAX_MAGNITUDE`]. Cloning does not copy the values.
#[derive(Clone, Debug)]
pub struct Matrix<'a> {
    values: Values<'a>,
    layout: Layout,
    len: usize,
    low: Vec<f64>,
    high: Vec<f64>,
}

impl<'a> Matrix<'a> {
    /// Borrows and checks values in either precision and either order.
    pub fn new(
        values: Floats<'a>,
        width: usize,
        layout: Layout,
        context: &Context,
    ) -> Result<Self> {
        Self::checked(Values::Borrowed(values), width, layout, context)
    }

    /// Borrows and checks `f64` values, one row after another.
    pub fn from_rows(values: &'a [f64], width: usize) -> Result<Self> {
        Self::new(Floats::F64(values), width, Layout::RowMajor, &Context::new())
    }

    /// Takes and checks `f64` values, one row after another.
    pub fn from_vec(values: Vec<f64>, width: usize, context: &Context) -> Result<Self> {
        Self::checked(Values::OwnedF64(Arc::new(values)), width, Layout::RowMajor, context)
    }

    /// Borrows the values of an earlier matrix, which had these ranges.
    pub(crate) fn checked_before(
        values: Floats<'a>,
        layout: Layout,
        ranges: &[(f64, f64)],
    ) -> Self {
        let (values, (low, high)) = (Values::Borrowed(values), ranges.iter().copied().unzip());
        Self { len: values.count() / ranges.len(), values, layout, low, high }
    }

    fn checked(
        values: Values<'a>,
        width: usize,
        layout: Layout,
        context: &Context,
    ) -> Result<Self> {
        let count = values.count();
        let len = count / width.max(1);
        check_shape(len, width)?;
        if len * width != count {
            return Err(Error::Data(format!("{count} values do not make rows of {width}")));
        }
        let rows = Rows { values: values.floats(), layout, len, width, maps: None };
        // Column-major tasks need long runs of each column.
        let size = task_rows(width / 4).max(if layout == Layout::RowMajor { 0 } else { 2048 });
        let parts = context.map(ranges(len, size), |span| {
            let fits = |limits: &[f64]| limits.iter().all(|limit| limit.abs() <= MAX_MAGNITUDE);
            match rows.column_ranges(span.clone()) {
                Some((low, high)) if fits(&low) && fits(&high) => Ok(Some((low, high))),
                _ => span
                    .flat_map(|row| (0..width).map(move |column| (row, column)))
                    .try_for_each(|(row, column)| check_cell(row, column, rows.value(row, column)))
                    .map(|()| None),
            }
        })?;
        let merged = parts.into_iter().flatten().reduce(|(mut low, mut high), part| {
            for column in 0..width {
                low[column] = low[column].min(part.0[column]);
                high[column] = high[column].max(part.1[column]);
            }
            (low, high)
        });
        let (low, high) =
            merged.ok_or_else(|| Error::Data("the data changed while it was being read".into()))?;
        Ok(Self { values, layout, len, low, high })
    }

    /// A copy that borrows nothing.
    pub fn into_owned(self, context: &Context) -> Result<Matrix<'static>> {
        let bytes = match self.values {
            Values::Borrowed(Floats::F32(values)) => size_of_val(values),
            Values::Borrowed(Floats::F64(values)) => size_of_val(values),
            Values::OwnedF32(_) | Values::OwnedF64(_) => 0,
        };
        context.reserve(bytes, "a working copy of the rows", "use fewer rows")?;
        let values = match self.values {
            Values::Borrowed(Floats::F32(values)) => Values::OwnedF32(Arc::new(values.to_vec())),
            Values::Borrowed(Floats::F64(values)) => Values::OwnedF64(Arc::new(values.to_vec())),
            Values::OwnedF32(values) => Values::OwnedF32(values),
            Values::OwnedF64(values) => Values::OwnedF64(values),
        };
        Ok(Matrix { values, layout: self.layout, len: self.len, low: self.low, high: self.high })
    }

    /// A copy of some rows, of which there is at least one. It keeps this matrix's ranges.
    pub fn take(&self, listed: &[u32], context: &Context) -> Result<Matrix<'static>> {
        fn copy<T: Copy + Send + Sync + Zeroable>(
            matrix: &Matrix<'_>,
            all: &[T],
            listed: &[u32],
            context: &Context,
        ) -> Result<Arc<Vec<T>>> {
            let (len, width) = (matrix.len, matrix.width());
            context.reserve(
                listed.len() * width * size_of::<T>(),
                "a working copy of the rows",
                "use fewer rows",
            )?;
            let (mut values, size) = (zeroed(listed.len() * width), task_rows(20 + width));
            context.map(
                listed.chunks(size).zip(values.chunks_mut(size * width)),
                |(listed, out)| {
                    if matrix.layout == Layout::RowMajor && width > 4 {
                        for (&row, out) in listed.iter().zip(out.chunks_exact_mut(width)) {
                            out.copy_from_slice(&all[row as usize * width..][..width]);
                        }
                        return Ok(());
                    }
                    let (row_step, column_step) =
                        if matrix.layout == Layout::RowMajor { (width, 1) } else { (1, len) };
                    for column in 0..width {
                        for (&row, out) in listed.iter().zip(out.chunks_exact_mut(width)) {
                            out[column] = all[row as usize * row_step + column * column_step];
                        }
                    }
                    Ok(())
                },
            )?;
            Ok(Arc::new(values))
        }
        let values = match self.values.floats() {
            Floats::F32(all) => Values::OwnedF32(copy(self, all, listed, context)?),
            Floats::F64(all) => Values::OwnedF64(copy(self, all, listed, context)?),
        };
        Ok(Matrix {
            values,
            layout: Layout::RowMajor,
            len: listed.len(),
            low: self.low.clone(),
            high: self.high.clone(),
        })
    }

    /// A symmetric matrix, with its rows read along the order in memory.
    pub(crate) fn symmetric_by_row(&self) -> Self {
        Self { layout: Layout::RowMajor, ..self.clone() }
    }

    /// Rows.
    pub fn n_rows(&self) -> usize {
        self.len
    }

    /// Columns.
    pub fn width(&self) -> usize {
        self.low.len()
    }

    /// Whether the values are `f32`.
    pub fn is_single_precision(&self) -> bool {
        matches!(self.values.floats(), Floats::F32(_))
    }

    /// The least and the greatest value of a column.
    pub fn range(&self, column: usize) -> (f64, f64) {
        (self.low[column], self.high[column])
    }

    /// The values, for reading.
    #[inline]
    pub fn rows(&self) -> Rows<'_> {
        let values = self.values.floats();
        Rows { values, layout: self.layout, len: self.len, width: self.width(), maps: None }
    }

    /// The values as `f64`, one row after another.
    pub fn to_vec(&self) -> Vec<f64> {
        let (rows, mut values) = (self.rows(), Vec::with_capacity(self.len * self.width()));
        let mut scratch = rows.scratch();
        (0..self.len).for_each(|row| values.extend_from_slice(rows.load(row, &mut scratch)));
        values
    }

    /// The first value of a column that satisfies `test`, with its row.
    pub(crate) fn find(&self, column: usize, test: impl Fn(f64) -> bool) -> Option<(usize, f64)> {
        let rows = self.rows();
        (0..self.len).map(|row| (row, rows.value(row, column))).find(|&(_, value)| test(value))
    }
}

impl Values<'_> {
    fn count(&self) -> usize {
        match self.floats() {
            Floats::F32(values) => values.len(),
            Floats::F64(values) => values.len(),
        }
    }

    #[inline]
    fn floats(&self) -> Floats<'_> {
        match self {
            Self::Borrowed(floats) => *floats,
            Self::OwnedF32(values) => Floats::F32(values),
            Self::OwnedF64(values) => Floats::F64(values),
        }
    }
}
