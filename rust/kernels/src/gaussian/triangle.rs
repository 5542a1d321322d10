//! From a covariance matrix to the factor of its inverse, and from that to the inverse.

use crate::level::vectorized;

/// Makes a row-major covariance, of which the upper triangle is read, into the upper triangular
/// `U` whose `U U'` is its inverse. `go_on` is asked now and then. Returns false if it says no, or
/// if the matrix is not positive definite.
pub fn precision_factor(square: &mut [f64], width: usize, go_on: &dyn Fn() -> bool) -> bool {
    let mut sums = vec![0.0; width];
    vectorized!(_ => 'both: {
        // Cholesky's R, with R'R the covariance.
        for i in 0..width {
            let (above, rest) = square.split_at_mut(i * width);
            let (before, row) = rest[..width].split_at_mut(i);
            for earlier in above.chunks_exact(width) {
                add_multiple(row, -earlier[i], &earlier[i..]);
            }
            let root = row[0].sqrt();
            if !root.is_normal() || (i % 32 == 31 && !go_on()) {
                break 'both false;
            }
            before.fill(0.0);
            for value in row {
                *value /= root;
            }
        }
        // Its inverse, from the last row up.
        for i in (0..width).rev() {
            let (row, below) = square[i * width..].split_at_mut(width);
            sums.fill(0.0);
            sums[i] = 1.0;
            for (j, later) in (i + 1..).zip(below.chunks_exact(width)) {
                add_multiple(&mut sums[j..], -row[j], &later[j..]);
            }
            let root = row[i];
            for (value, sum) in row.iter_mut().zip(&sums) {
                *value = sum / root;
            }
            if i % 32 == 31 && !go_on() {
                break 'both false;
            }
        }
        true
    })
}

/// Writes `U U'` for an upper triangular `U`, unless `go_on` says to stop.
pub fn precision_of(factor: &[f64], width: usize, out: &mut [f64], go_on: &dyn Fn() -> bool) {
    let at = |at: usize| factor[at % width * width + at / width];
    let columns = Vec::from_iter((0..width * width).map(at));
    vectorized!(_ => for i in 0..width {
        if i % 32 == 31 && !go_on() {
            break;
        }
        let row = &mut out[i * width..][..=i];
        row.fill(0.0);
        for column in columns.chunks_exact(width).skip(i) {
            add_multiple(row, column[i], column);
        }
        for j in 0..i {
            out[j * width + i] = out[i * width + j];
        }
    });
}

#[inline(always)]
fn add_multiple(sums: &mut [f64], times: f64, values: &[f64]) {
    for (sum, value) in sums.iter_mut().zip(values) {
        *sum += times * value;
    }
}
