//! Weighted sums of rows, in a fixed order.

use fearless_simd::{f64x8, prelude::*};

use crate::level::vectorized;

/// Adds `shares[i]` times the row at `values[i * stride..]` to `out`, for each `i` in turn.
pub fn blend(shares: &[f64], (values, stride): (&[f64], usize), out: &mut [f64]) {
    vectorized!(simd => {
        let done = blocks::<_, 4>(simd, shares, (values, stride), out, 0);
        let done = blocks::<_, 1>(simd, shares, (values, stride), out, done);
        for (column, out) in out.iter_mut().enumerate().skip(done) {
            let terms = shares.iter().enumerate();
            *out = terms.fold(*out, |sum, (i, share)| sum + share * values[i * stride + column]);
        }
    });
}

/// Takes columns from `first` on, `VECTORS` vectors at a time. Returns the first that is left.
#[inline(always)]
fn blocks<S: Simd, const VECTORS: usize>(
    simd: S,
    shares: &[f64],
    (values, stride): (&[f64], usize),
    out: &mut [f64],
    mut first: usize,
) -> usize {
    for out in out[first..].chunks_exact_mut(8 * VECTORS) {
        let mut sums = [f64x8::splat(simd, 0.0); VECTORS];
        for v in 0..VECTORS {
            sums[v] = f64x8::from_slice(simd, &out[8 * v..][..8]);
        }
        for (i, &share) in shares.iter().enumerate() {
            let row = &values[i * stride + first..][..8 * VECTORS];
            for v in 0..VECTORS {
                sums[v] += f64x8::from_slice(simd, &row[8 * v..][..8]) * share;
            }
        }
        for v in 0..VECTORS {
            sums[v].store_slice(&mut out[8 * v..][..8]);
        }
        first += 8 * VECTORS;
    }
    first
}
