//! Narrow rows stored as whole columns, so that a run of them can start anywhere.

use std::ops::Range;

use fearless_simd::{f64x8, prelude::*};

use crate::level::vectorized;
use crate::{Rows, first_lanes, zeroed};

/// Up to three columns of coordinates, under the Euclidean norm.
#[derive(Debug)]
pub struct Strips {
    /// Each has a spare vector at the end, so that loads need no remainder.
    columns: Vec<Vec<f64>>,
    len: usize,
}

impl Strips {
    /// The most columns.
    pub const MAX_WIDTH: usize = 3;

    /// Rows of zeros.
    pub fn new(len: usize, width: usize) -> Self {
        Self { columns: (0..width).map(|_| zeroed(len + 8)).collect(), len }
    }

    /// The columns of each `size` rows, for [`Self::fill`].
    pub fn parts_mut(&mut self, size: usize) -> impl ExactSizeIterator<Item = Vec<&mut [f64]>> {
        let mut columns: Vec<_> =
            self.columns.iter_mut().map(|column| column.chunks_mut(size)).collect();
        (0..self.len.div_ceil(size))
            .map(move |_| columns.iter_mut().filter_map(Iterator::next).collect())
    }

    /// Copies the given rows into a part.
    pub fn fill(part: Vec<&mut [f64]>, source: &Rows<'_>, rows: &[u32]) {
        for (column, values) in part.into_iter().enumerate() {
            source.load_column(rows, column, &mut values[..rows.len()]);
        }
    }

    /// The squared distance between two rows.
    #[inline]
    pub fn squared(&self, a: usize, b: usize) -> f64 {
        self.columns.iter().map(|column| (column[a] - column[b]).powi(2)).sum()
    }

    /// The rows in a run of at most 64 that are within a squared radius of row `query`.
    pub fn within(&self, query: usize, run: Range<usize>, radius: f64) -> u64 {
        let mut within = 0;
        vectorized!(simd => for offset in (0..run.len()).step_by(8) {
            let mut total = f64x8::splat(simd, 0.0);
            for column in &self.columns {
                let difference = f64x8::from_slice(simd, &column[run.start + offset..][..8]) - column[query];
                total += difference * difference;
            }
            within |= total.simd_le(radius).to_bitmask() << offset;
        });
        within & first_lanes(run.len())
    }
}
