//! Exact kernels over sparse rows, whose work follows the stored values and not the width.

mod band;
mod centres;

use std::cmp::Ordering;

pub use band::SparseBand;
pub use centres::{CentreTable, SparseScratch};

use crate::Floats;

/// Below this share of the squared lengths, `|x|² + |y|² - 2 x·y` has lost too many digits, and
/// the distance is measured from differences.
const CANCELLATION: f64 = 1e-3;

/// Borrowed CSR arrays, with rising columns in each row, whose rows are read as `f64`.
#[derive(Clone, Copy, Debug)]
pub struct Csr<'a> {
    /// Row `i` is stored at `starts[i]..starts[i + 1]`.
    pub starts: &'a [usize],
    /// The column of each stored value.
    pub columns: &'a [u32],
    /// The stored values.
    pub values: Floats<'a>,
    /// Columns.
    pub width: usize,
    /// A factor for each row, if rows are normalised.
    pub scales: Option<&'a [f64]>,
}

/// The stored columns of a row, and their values.
pub type Entries<'a> = (&'a [u32], &'a [f64]);

impl Csr<'_> {
    /// One row: borrowed if it is stored as plain `f64`, and otherwise converted into `scratch`.
    #[inline(always)]
    pub fn load<'s>(&'s self, row: usize, scratch: &'s mut Vec<f64>) -> Entries<'s> {
        let span = self.starts[row]..self.starts[row + 1];
        let (columns, scale) =
            (&self.columns[span.clone()], self.scales.map_or(1.0, |all| all[row]));
        scratch.clear();
        match self.values {
            Floats::F64(all) if self.scales.is_none() => return (columns, &all[span]),
            Floats::F64(all) => scratch.extend(all[span].iter().map(|value| value * scale)),
            Floats::F32(all) => {
                scratch.extend(all[span].iter().map(|&value| f64::from(value) * scale))
            }
        }
        (columns, scratch)
    }

    /// Orders two rows by their values, first column first.
    pub fn compare(&self, a: usize, b: usize) -> Ordering {
        let (mut a_scratch, mut b_scratch) = (Vec::new(), Vec::new());
        let mut differences =
            differences(self.load(a, &mut a_scratch), self.load(b, &mut b_scratch));
        differences
            .find(|&difference| difference != 0.0)
            .map_or(Ordering::Equal, |first| first.total_cmp(&0.0))
    }
}

/// `a - b` in each column that either stores, in rising order.
fn differences<'a>(a: Entries<'a>, b: Entries<'a>) -> impl Iterator<Item = f64> {
    let (mut i, mut j) = (0, 0);
    std::iter::from_fn(move || {
        let column = a.0.get(i).into_iter().chain(b.0.get(j)).min()?;
        let take = |(columns, values): Entries<'_>, at: &mut usize| {
            let is_stored = columns.get(*at) == Some(column);
            *at += usize::from(is_stored);
            if is_stored { values[*at - 1] } else { 0.0 }
        };
        Some(take(a, &mut i) - take(b, &mut j))
    })
}

#[inline(always)]
fn squared_length(values: &[f64]) -> f64 {
    let (mut sums, (whole, rest)) = ([0.0; 4], values.as_chunks::<4>());
    whole.iter().for_each(|values| (0..4).for_each(|i| sums[i] += values[i] * values[i]));
    rest.iter().fold((sums[0] + sums[1]) + (sums[2] + sums[3]), |sum, value| sum + value * value)
}
