//! The expected number of right guesses in a group of rows, which category utility compares.
//!
//! A group's *record* has two [`Quad`]s for every four nominal columns: the number of values, and
//! the sum of the squared counts of the levels. Three follow for every four numeric columns: the
//! number of values, their mean, and the sum of their squared deviations. Unused lanes are zero.

use fearless_simd::{f64x4, prelude::*};

use crate::level::vectorized;

/// One figure for each of four columns.
pub type Quad = [f64; 4];

/// Four numeric columns each score `weight / max(sqrt(variance + blur), floor)`.
#[derive(Clone, Copy, Debug)]
pub struct Scales {
    /// The numerator.
    pub weight: Quad,
    /// What is added to every variance.
    pub blur: Quad,
    /// The least deviation, which is positive.
    pub floor: Quad,
}

/// The score of the union of two groups. `shared` has, for each nominal column, the number of
/// pairs of a row of each that have the same level.
pub fn expected(a: &[Quad], b: &[Quad], shared: &[Quad], scales: &[Scales]) -> f64 {
    let ((a, a_numbers), (b, b_numbers)) =
        (a.split_at(2 * shared.len()), b.split_at(2 * shared.len()));
    vectorized!(simd => {
        let mut sum = f64x4::splat(simd, 0.0);
        macro_rules! load {
            ($quad:expr) => { f64x4::from_slice(simd, &$quad) };
        }
        for ((a, b), shared) in a.as_chunks::<2>().0.iter().zip(b.as_chunks::<2>().0).zip(shared) {
            let count = (load!(a[0]) + load!(b[0])).max(1.0);
            sum += (load!(a[1]) + load!(b[1]) + load!(*shared) * 2.0) / (count * count);
        }
        let pairs = a_numbers.as_chunks::<3>().0.iter().zip(b_numbers.as_chunks::<3>().0);
        for ((a, b), scales) in pairs.zip(scales) {
            let (count, gap) = (load!(a[0]) + load!(b[0]), load!(a[1]) - load!(b[1]));
            // The variance times the square of the count, which spares two divisions.
            let spread = (load!(a[2]) + load!(b[2]) + load!(scales.blur) * count) * count
                + gap * gap * load!(a[0]) * load!(b[0]);
            sum += load!(scales.weight) * count / spread.sqrt().max(load!(scales.floor) * count.max(1.0));
        }
        (sum[0] + sum[1]) + (sum[2] + sum[3])
    })
}

/// Adds the group `b` to `a`. `shared` is as in [`expected`].
pub fn pool(a: &mut [Quad], b: &[Quad], shared: &[Quad]) {
    let ((a, a_numbers), (b, b_numbers)) =
        (a.split_at_mut(2 * shared.len()), b.split_at(2 * shared.len()));
    vectorized!(simd => {
        macro_rules! load {
            ($quad:expr) => { f64x4::from_slice(simd, &$quad) };
        }
        for ((a, b), shared) in a.as_chunks_mut::<2>().0.iter_mut().zip(b.as_chunks::<2>().0).zip(shared) {
            (load!(a[0]) + load!(b[0])).store_slice(&mut a[0]);
            (load!(a[1]) + load!(b[1]) + load!(*shared) * 2.0).store_slice(&mut a[1]);
        }
        for (a, b) in a_numbers.as_chunks_mut::<3>().0.iter_mut().zip(b_numbers.as_chunks::<3>().0) {
            let (count, gap) = (load!(a[0]) + load!(b[0]), load!(b[1]) - load!(a[1]));
            let shift = gap * (load!(b[0]) / count.max(1.0));
            (load!(a[2]) + load!(b[2]) + gap * shift * load!(a[0])).store_slice(&mut a[2]);
            (load!(a[1]) + shift).store_slice(&mut a[1]);
            count.store_slice(&mut a[0]);
        }
    });
}
