//! Weights of rows.

use super::MAX_MAGNITUDE;
use crate::Result;
use crate::error::require;

/// One weight for each row: none negative, and not all zero. Without weights, every row has 1.
#[derive(Clone, Copy, Debug)]
pub struct Weights<'a> {
    values: Option<&'a [f64]>,
    greatest: f64,
}

impl<'a> Weights<'a> {
    /// Checks the weights of `n_rows` rows.
    pub fn new(values: Option<&'a [f64]>, n_rows: usize) -> Result<Self> {
        let Some(given) = values else { return Ok(Self { values, greatest: 1.0 }) };
        require!(
            given.len() == n_rows,
            "sample_weight",
            "has {} values for {n_rows} rows",
            given.len()
        );
        let mut greatest = 0f64;
        for (row, &weight) in given.iter().enumerate() {
            require!(
                (0.0..=MAX_MAGNITUDE).contains(&weight),
                "sample_weight",
                "of row {row} is {weight:?}; a weight cannot be negative, NaN or above {MAX_MAGNITUDE:e}"
            );
            greatest = greatest.max(weight);
        }
        require!(
            greatest >= MAX_MAGNITUDE.recip(),
            "sample_weight",
            "is zero, or below {:e}, for every row; at least one weight must be greater",
            MAX_MAGNITUDE.recip()
        );
        Ok(Self { values, greatest })
    }

    /// Weights that were taken from checked ones, with one at least above zero.
    pub(crate) fn trusted(values: Option<&'a [f64]>) -> Self {
        Self {
            values,
            greatest: values.map_or(1.0, |values| values.iter().fold(0.0, |a, &b| b.max(a))),
        }
    }

    /// The weights, if any were given.
    pub fn values(&self) -> Option<&'a [f64]> {
        self.values
    }

    /// The weight of a row.
    #[inline]
    pub fn of(&self, row: usize) -> f64 {
        self.values.map_or(1.0, |values| values[row])
    }

    /// The greatest weight.
    pub fn greatest(&self) -> f64 {
        self.greatest
    }

    /// The weighted sum of one value for each row from `first_row` on.
    #[inline]
    pub fn sum(&self, first_row: usize, values: &[f64]) -> f64 {
        // Eight running sums, so that the additions need not wait for each other.
        let mut sums = [0.0; 8];
        let (whole, rest) = values.as_chunks::<8>();
        match self.values {
            None => whole.iter().for_each(|values| (0..8).for_each(|i| sums[i] += values[i])),
            Some(weights) => {
                for (values, weights) in whole.iter().zip(weights[first_row..].as_chunks::<8>().0) {
                    (0..8).for_each(|i| sums[i] += values[i] * weights[i]);
                }
            }
        }
        for (i, value) in rest.iter().enumerate() {
            sums[i] += value * self.of(first_row + 8 * whole.len() + i);
        }
        sums.iter().sum()
    }
}
