//! What is left of a block of a matrix once its row and column effects are taken out.

use fearless_simd::{f64x8, prelude::*};

use crate::level::vectorized;

/// Lanes taken at a time, so that a second pass over them finds them in the cache.
const STRIP: usize = 256;

/// Sets the mean of each lane, and returns each column's sum about those means.
///
/// A column is the `means.len()` values of `cells` from one of `starts`.
pub fn centre(cells: &[f64], starts: &[usize], means: &mut [f64]) -> Vec<f64> {
    let mut sums = vec![0.0; starts.len()];
    vectorized!(simd => {
        for (strip, means) in means.chunks_mut(STRIP).enumerate() {
            let (cells, len) = (&cells[strip * STRIP..], means.len());
            means.fill(0.0);
            for &start in starts {
                for (mean, value) in means.iter_mut().zip(&cells[start..][..len]) {
                    *mean += value;
                }
            }
            for mean in means.iter_mut() {
                *mean /= starts.len() as f64;
            }
            let (means, last_means) = means.as_chunks::<8>();
            for (sum, &start) in sums.iter_mut().zip(starts) {
                let (values, last_values) = cells[start..][..len].as_chunks::<8>();
                let mut partial = f64x8::splat(simd, 0.0);
                for (values, means) in values.iter().zip(means) {
                    partial += f64x8::from_slice(simd, values) - f64x8::from_slice(simd, means);
                }
                let mut total = across(partial);
                for (value, mean) in last_values.iter().zip(last_means) {
                    total += value - mean;
                }
                *sum += total;
            }
        }
    });
    sums
}

/// Sets each lane's sum of squared residues, and returns each column's.
///
/// A residue is a value less the mean of its lane and the effect of its column.
pub fn square(
    cells: &[f64],
    starts: &[usize],
    (means, effects): (&[f64], &[f64]),
    squares: &mut [f64],
) -> Vec<f64> {
    let mut sums = vec![0.0; starts.len()];
    vectorized!(simd => {
        for (strip, squares) in squares.chunks_mut(STRIP).enumerate() {
            let (cells, len) = (&cells[strip * STRIP..], squares.len());
            squares.fill(0.0);
            let (squares, last_squares) = squares.as_chunks_mut::<8>();
            let (means, last_means) = means[strip * STRIP..][..len].as_chunks::<8>();
            for ((sum, &start), &effect) in sums.iter_mut().zip(starts).zip(effects) {
                let (values, last_values) = cells[start..][..len].as_chunks::<8>();
                let (mut partial, effects) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, effect));
                for ((values, means), out) in values.iter().zip(means).zip(squares.iter_mut()) {
                    let centred = f64x8::from_slice(simd, values) - f64x8::from_slice(simd, means);
                    let squared = (centred - effects) * (centred - effects);
                    partial += squared;
                    (f64x8::from_slice(simd, &out[..]) + squared).store_slice(&mut out[..]);
                }
                let mut total = across(partial);
                for ((value, mean), out) in last_values.iter().zip(last_means).zip(&mut *last_squares) {
                    let residue = value - mean - effect;
                    total += residue * residue;
                    *out += residue * residue;
                }
                *sum += total;
            }
        }
    });
    sums
}

#[inline(always)]
fn across<S: Simd>(vector: f64x8<S>) -> f64 {
    let mut v = [0.0; 8];
    vector.store_slice(&mut v[..]);
    ((v[0] + v[4]) + (v[2] + v[6])) + ((v[1] + v[5]) + (v[3] + v[7]))
}
