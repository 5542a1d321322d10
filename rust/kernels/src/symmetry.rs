//! Comparing a square matrix with its transpose.

use std::ops::Range;

use crate::buffer::prefetch;
use crate::level::vectorized;
use crate::{Floats, Rows};

/// Rows compared at a time: enough that both halves are read in long runs.
const SIDE: usize = 256;

impl Rows<'_> {
    /// Looks from each row in `band` to all earlier ones for a rising pair whose two entries have
    /// squares that differ by more than `tolerance` times the sum of the lesser and `typical²`.
    pub fn asymmetry(
        &self,
        band: Range<usize>,
        tolerance: f64,
        typical: f64,
    ) -> Option<(usize, usize)> {
        let differ = |a: f64, b: f64| {
            let (a, b) = (a * a, b * b);
            (a - b).abs() > tolerance * (if a < b { a } else { b } + typical * typical)
        };
        vectorized!(_ => match self.values {
            Floats::F32(values) => first_pair(values, self.len, band, differ),
            Floats::F64(values) => first_pair(values, self.len, band, differ),
        })
    }
}

#[inline(always)]
fn first_pair<T: Copy + Into<f64>>(
    values: &[T],
    len: usize,
    band: Range<usize>,
    differ: impl Fn(f64, f64) -> bool,
) -> Option<(usize, usize)> {
    // The band's columns of some rows, copied so that reading down them stays in the cache.
    let step = band.len() + 8;
    let mut copy = vec![0.0; SIDE * step];
    for first in (0..band.end).step_by(SIDE) {
        let count = SIDE.min(len - first);
        for (a, copy) in (first..first + count).zip(copy.chunks_mut(step)) {
            prefetch(&values[(a + 2).min(len - 1) * len..][band.clone()]);
            for (out, &value) in copy.iter_mut().zip(&values[a * len..][band.clone()]) {
                *out = value.into();
            }
        }
        for (offset, b) in band.clone().enumerate() {
            prefetch(&values[(b + 2).min(len - 1) * len + first..][..count]);
            let row = &values[b * len + first..][..count];
            let mut column = [0.0; SIDE];
            for (out, copy) in column.iter_mut().zip(copy.chunks_exact(step)) {
                *out = copy[offset];
            }
            let mut any = false;
            for (&there, back) in row.iter().zip(column) {
                any |= differ(there.into(), back);
            }
            if any {
                let a = first + row.iter().zip(column).position(|(&x, y)| differ(x.into(), y))?;
                return Some((a.min(b), a.max(b)));
            }
        }
    }
    None
}
