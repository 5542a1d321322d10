//! What a cell knows of one attribute: from a leaf's values, or from its children.

use std::f64::consts::SQRT_2;
use std::sync::LazyLock;

use statrs::function::erf::{erf_inv, erfc};
use statrs::function::gamma::gamma_ur;

/// The least count for which a type is fitted.
const LEAST_TO_FIT: f64 = 30.0;
const LEAST_BINS: usize = 5;
const MOST_BINS: usize = 20;
/// The least p-value of a type that fits.
const SIGNIFICANCE: f64 = 0.05;

/// A type of distribution.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Distribution {
    /// None of the others.
    Unknown,
    /// With the cell's mean and deviation.
    Normal,
    /// From its minimum to its maximum.
    Uniform,
    /// From its minimum, with its mean.
    Exponential,
}

impl Distribution {
    /// Every type, in the order of their numbers.
    pub const ALL: [Self; 4] = [Self::Unknown, Self::Normal, Self::Uniform, Self::Exponential];

    /// The type that a chi-squared test likes best, if it accepts any, from [`Summary::observe`].
    pub(super) fn best(observed: &[f64], count: f64) -> Self {
        let bins = observed.len() / 3;
        if bins == 0 {
            return Self::Unknown;
        }
        let squares: [f64; 3] = std::array::from_fn(|kind| {
            observed[kind * bins..][..bins].iter().map(|count| count * count).sum()
        });
        // Each type has two fitted parameters, so the least statistic has the best p-value.
        let best = (1..3).fold(0, |best, at| if squares[at] < squares[best] { at } else { best });
        let statistic = squares[best] * bins as f64 / count - count;
        let freedom = (bins - 3) as f64;
        let fits = statistic <= freedom
            || (statistic.is_finite() && gamma_ur(freedom / 2.0, statistic / 2.0) >= SIGNIFICANCE);
        if fits { Self::ALL[best + 1] } else { Self::Unknown }
    }
}

/// The statistics of one attribute in one cell.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Summary {
    /// The mean.
    pub mean: f64,
    /// The standard deviation of the population.
    pub deviation: f64,
    /// The least value.
    pub min: f64,
    /// The greatest value.
    pub max: f64,
    /// The type of distribution.
    pub distribution: Distribution,
}

/// For each number of bins, the inner edges of bins of equal probability: under the standard
/// normal distribution, and under the standard exponential one.
static EDGES: LazyLock<Vec<Vec<(f64, f64)>>> = LazyLock::new(|| {
    let edge = |share: f64| (SQRT_2 * erf_inv(2.0 * share - 1.0), -(-share).ln_1p());
    let edges = |bins: usize| (1..bins).map(|bin| edge(bin as f64 / bins as f64)).collect();
    (0..=MOST_BINS).map(edges).collect()
});

impl Summary {
    /// Sums up some values, in rising order, each with its weight.
    pub(super) fn of_sorted(
        values: impl DoubleEndedIterator<Item = (f64, f64)> + Clone,
        count: f64,
        given: Option<Distribution>,
    ) -> Self {
        let value = |end: Option<(f64, f64)>| end.map_or(0.0, |(value, _)| value);
        let range = (value(values.clone().next()), value(values.clone().next_back()));
        let parts = values.clone().map(|(value, weight)| (weight, value, 0.0));
        let summary = Self::of_parts(parts, count, range);
        Self { distribution: given.unwrap_or_else(|| summary.best_fit(values, count)), ..summary }
    }

    /// Pools children, each with its count.
    pub(super) fn pooled<'a>(
        children: impl Iterator<Item = (f64, &'a Self)> + Clone,
        count: f64,
        conflict_limit: f64,
    ) -> Self {
        let range = children.clone().fold((f64::MAX, f64::MIN), |(min, max), (_, child)| {
            (min.min(child.min), max.max(child.max))
        });
        let parts = children.clone().map(|(count, child)| (count, child.mean, child.deviation));
        let pooled = Self::of_parts(parts, count, range);
        let mut covered = [0.0; 4];
        for (count, child) in children {
            let agrees = (child.mean - pooled.mean).abs() <= 0.5 * pooled.deviation
                && (child.deviation - pooled.deviation).abs() <= 0.25 * pooled.deviation;
            if !agrees {
                return pooled;
            }
            covered[child.distribution as usize] += count;
        }
        let most = (1..4).fold(0, |most, at| if covered[at] > covered[most] { at } else { most });
        if (count - covered[most]) / count > conflict_limit {
            return pooled;
        }
        Self { distribution: Distribution::ALL[most], ..pooled }
    }

    /// From the count, mean and deviation of each part. The type is left unknown.
    fn of_parts(
        parts: impl Iterator<Item = (f64, f64, f64)> + Clone,
        count: f64,
        (min, max): (f64, f64),
    ) -> Self {
        let above: f64 = parts.clone().map(|(count, mean, _)| count * (mean - min)).sum();
        let mean = (min + above / count).min(max);
        // Squares are taken in units of the range, where they cannot underflow.
        let unit = (max - min).max(f64::MIN_POSITIVE);
        let squared = |length: f64| (length * unit.recip()).powi(2);
        let squares: f64 =
            parts.map(|(count, own, spread)| count * (squared(spread) + squared(own - mean))).sum();
        let deviation = unit * (squares / count).sqrt();
        Self { mean, deviation, min, max, distribution: Distribution::Unknown }
    }

    fn best_fit(&self, values: impl Iterator<Item = (f64, f64)>, count: f64) -> Distribution {
        let observed = &mut [0.0; 3 * MOST_BINS][..self.n_counts(count)];
        self.observe(values, observed);
        Distribution::best(observed, count)
    }

    /// The bins of all three types together; none if there is nothing to test.
    pub(super) fn n_counts(&self, count: f64) -> usize {
        let is_tested = count >= LEAST_TO_FIT && self.min < self.max;
        if is_tested { 3 * ((count / 10.0) as usize).clamp(LEAST_BINS, MOST_BINS) } else { 0 }
    }

    /// Adds rising values, each with its weight, to the bins of each type.
    pub(super) fn observe(&self, values: impl Iterator<Item = (f64, f64)>, observed: &mut [f64]) {
        let bins = observed.len() / 3;
        if bins == 0 {
            return;
        }
        let mut edges = [[f64::INFINITY; MOST_BINS]; 3];
        for (bin, (normal, exponential)) in EDGES[bins].iter().enumerate() {
            edges[0][bin] = self.mean + self.deviation * normal;
            edges[1][bin] = self.min + (self.max - self.min) * (bin + 1) as f64 / bins as f64;
            edges[2][bin] = self.min + (self.mean - self.min) * exponential;
        }
        let mut reached = [0; 3];
        for (value, weight) in values {
            for kind in 0..3 {
                while value >= edges[kind][reached[kind]] {
                    reached[kind] += 1;
                }
                observed[kind * bins + reached[kind]] += weight;
            }
        }
    }

    /// The probability of a lesser value, if the type is known and the values differ.
    pub(super) fn share_below(&self, value: f64) -> Option<f64> {
        let above = (value - self.min).max(0.0);
        let share = match self.distribution {
            Distribution::Unknown => return None,
            Distribution::Normal => erfc((self.mean - value) / self.deviation / SQRT_2) / 2.0,
            Distribution::Uniform => (above / (self.max - self.min)).min(1.0),
            Distribution::Exponential => -(-above / (self.mean - self.min)).exp_m1(),
        };
        share.is_finite().then_some(share)
    }
}
