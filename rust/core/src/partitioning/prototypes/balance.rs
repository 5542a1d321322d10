//! The spread of each column, and the balance of numbers against words that follows from it.

use super::rows::{BLANK, MixedRows, Prototype, level_or};
use crate::context::ranges;
use crate::data::{MAX_MAGNITUDE, Weights};
use crate::error::require;
use crate::{Context, Result};

/// Values that make a task worth handing to another thread.
pub(super) const TASK_VALUES: usize = 1 << 16;

/// How numbers are scaled, and what a word is worth.
#[derive(Clone, Debug)]
pub struct Balance {
    /// Subtracted from each column of numbers, so that no digits are lost far from the origin.
    pub offsets: Vec<f64>,
    /// The unit of each column of numbers. It is infinite for one that does not count.
    pub scales: Vec<f64>,
    /// The cost of a word that differs.
    pub gamma: f64,
}

impl Balance {
    /// Scales the values of a column. Even those of far-away new rows have finite squares.
    pub(super) fn scaler(&self, column: usize) -> impl Fn(f64) -> f64 {
        let (offset, scale) = (self.offsets[column], self.scales[column]);
        move |value| ((value - offset) / scale).clamp(-2.0 * MAX_MAGNITUDE, 2.0 * MAX_MAGNITUDE)
    }
}

/// The weighted statistics of a whole table, without its blanks.
#[derive(Clone, Debug)]
pub struct Summary {
    /// The means and the modes.
    pub centre: Prototype,
    /// For each column of numbers, the standard deviation.
    pub deviations: Vec<f64>,
    /// For each column of numbers, the weight of its values.
    pub totals: Vec<f64>,
    /// For each column of words, the weight of each level.
    pub frequencies: Vec<Vec<f64>>,
}

impl Summary {
    /// The statistics of some rows.
    pub fn of(rows: &MixedRows<'_>, weights: Option<&[f64]>, context: &Context) -> Result<Self> {
        Self::new(rows, &Weights::new(weights, rows.len)?, context)
    }

    /// The means, the deviations and the totals, and the frequencies, with the modes that follow.
    pub fn from_parts(
        (numbers, deviations, totals): (Vec<f64>, Vec<f64>, Vec<f64>),
        frequencies: Vec<Vec<f64>>,
    ) -> Self {
        let codes = frequencies.iter().map(|totals| mode(totals)).collect();
        Self { centre: Prototype { numbers, codes }, deviations, totals, frequencies }
    }

    pub(super) fn suits(&self, rows: &MixedRows<'_>) -> bool {
        rows.fits(std::slice::from_ref(&self.centre))
            && self.deviations.len() == rows.n_numbers()
            && self.frequencies.iter().map(Vec::len).eq(rows.levels.iter().copied())
    }

    pub(super) fn new(
        rows: &MixedRows<'_>,
        weights: &Weights<'_>,
        context: &Context,
    ) -> Result<Self> {
        let size = TASK_VALUES.div_ceil(rows.len);
        let moments = context.map(ranges(rows.n_numbers(), size), |columns| {
            Ok(Vec::from_iter(columns.map(|column| moments(rows.numbers(column, 1), weights))))
        })?;
        let frequencies = context.map(ranges(rows.levels.len(), size), |columns| {
            Ok(Vec::from_iter(
                columns.map(|at| frequencies(rows.codes(at), rows.levels[at], weights)),
            ))
        })?;
        let moments = moments.into_iter().flatten().collect();
        Ok(Self::from_parts(moments, frequencies.into_iter().flatten().collect()))
    }

    pub(super) fn balance(&self, gamma: Option<f64>, standardize: bool) -> Result<Balance> {
        let widest = self.deviations.iter().copied().fold(0.0, f64::max);
        require!(
            standardize || widest == 0.0 || widest >= MAX_MAGNITUDE.recip(),
            "standardize",
            "is off, and the numbers spread over only {widest:e}, which is out of range; rescale them"
        );
        let scale = |(mean, &deviation): (&f64, &f64)| match standardize {
            true if deviation > 0.0 => deviation,
            false if !mean.is_nan() => 1.0,
            _ => f64::INFINITY,
        };
        let means = &self.centre.numbers;
        let scales: Vec<_> = means.iter().zip(&self.deviations).map(scale).collect();
        let offsets = means.iter().map(|&mean| if mean.is_nan() { 0.0 } else { mean }).collect();
        let gamma = gamma.unwrap_or_else(|| {
            let chance = mean_of_positive(self.frequencies.iter().map(|totals| impurity(totals)));
            let gamma = 0.5 * self.mean_variance(&scales) / chance;
            if gamma.is_normal() { gamma.min(MAX_MAGNITUDE.powi(2)) } else { 1.0 }
        });
        let most = MAX_MAGNITUDE.powi(2);
        require!(
            (0.0..=most).contains(&gamma),
            "gamma",
            "is {gamma:?}; it must be from 0 to {most:.0e}"
        );
        Ok(Balance { offsets, scales, gamma })
    }

    /// The mean variance of the scaled columns of numbers that vary.
    pub(super) fn mean_variance(&self, scales: &[f64]) -> f64 {
        let scaled = self.deviations.iter().zip(scales).map(|(deviation, scale)| deviation / scale);
        mean_of_positive(scaled.map(|deviation| deviation * deviation))
    }
}

fn mean_of_positive(values: impl Iterator<Item = f64>) -> f64 {
    let positive = values.filter(|&value| value > 0.0);
    let (total, count) =
        positive.fold((0.0, 0.0), |(total, count), value| (total + value, count + 1.0));
    total / f64::max(count, 1.0)
}

/// The chance that two rows differ in a column (Gini's impurity).
fn impurity(frequencies: &[f64]) -> f64 {
    let total: f64 = frequencies.iter().sum();
    frequencies.iter().map(|part| part / total).map(|share| share * (1.0 - share)).sum()
}

/// The level of greatest total, the lower on a tie; a blank if there are no totals but zeros.
pub(super) fn mode<T: PartialOrd + Default + Copy>(totals: &[T]) -> i32 {
    let (mut mode, mut most) = (BLANK, T::default());
    for (level, &total) in totals.iter().enumerate() {
        if total > most {
            (mode, most) = (level as i32, total);
        }
    }
    mode
}

fn frequencies(codes: &[i32], levels: usize, weights: &Weights<'_>) -> Vec<f64> {
    // Neighbouring rows count apart, so that a frequent level does not make them wait in line.
    let mut totals = vec![[0.0; 4]; levels + 1];
    for (row, &code) in codes.iter().enumerate() {
        totals[level_or(code, levels, levels as u32) as usize][row % 4] += weights.of(row);
    }
    totals[..levels].iter().map(|parts| parts.iter().sum()).collect()
}

/// The mean, the standard deviation and the weight; NaN, 0 and 0 if there are no values.
fn moments(values: &[f64], weights: &Weights<'_>) -> (f64, f64, f64) {
    let present = || {
        let weighted = values.iter().enumerate().map(|(row, &value)| (value, weights.of(row)));
        weighted.filter(|(value, weight)| !value.is_nan() && *weight > 0.0)
    };
    // Differences from one of the values keep their digits, and are exactly 0 in a constant column.
    let Some((first, _)) = present().next() else { return (f64::NAN, 0.0, 0.0) };
    let (mut total, mut sum, mut reach) = (0.0, 0.0, f64::MIN_POSITIVE);
    for (value, weight) in present() {
        let difference = value - first;
        total += weight;
        sum += weight * difference;
        reach = if difference.abs() > reach { difference.abs() } else { reach };
    }
    // In units of the reach, squares neither overflow nor vanish.
    let (mean, unit) = (first + sum / total, reach.recip());
    let squares: f64 =
        present().map(|(value, weight)| weight * ((value - mean) * unit).powi(2)).sum();
    (mean, reach * (squares / total).sqrt(), total)
}
