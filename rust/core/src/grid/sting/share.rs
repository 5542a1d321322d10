//! An interval for the share of a cell's rows whose attribute lies in a range.

use std::f64::consts::SQRT_2;

use statrs::function::erf::erfc_inv;

use super::summary::Summary;

#[derive(Clone, Copy)]
pub(super) struct Confidence {
    /// The probability left out at either end.
    tail: f64,
    /// The same in standard deviations.
    z: f64,
}

impl Confidence {
    pub(super) fn new(level: f64) -> Self {
        Self { tail: (1.0 - level) / 2.0, z: SQRT_2 * erfc_inv(1.0 - level) }
    }

    fn around(self, share: f64, count: f64) -> [f64; 2] {
        let rarer = share.min(1.0 - share);
        if count > 30.0 && count * rarer >= 5.0 {
            let margin = self.z * (share * (1.0 - share) / count).sqrt();
            return [(share - margin).max(0.0), (share + margin).min(1.0)];
        }
        let trials = count.round().max(1.0);
        let [low, high] = [self.tail, 1.0 - self.tail]
            .map(|level| binomial_quantile(trials, rarer, level) / trials);
        if share <= 0.5 { [low, high] } else { [1.0 - high, 1.0 - low] }
    }
}

/// Few successes are expected here, so adding up the terms is quicker than any special function.
fn binomial_quantile(trials: f64, chance: f64, level: f64) -> f64 {
    let mut term = (trials * (-chance).ln_1p()).exp();
    let (mut successes, mut sum) = (0.0, term);
    while sum < level && successes < trials && term > 0.0 {
        term *= (trials - successes) / (successes + 1.0) * chance / (1.0 - chance);
        sum += term;
        successes += 1.0;
    }
    successes
}

/// Without a confidence, the type is ignored and the interval holds for any distribution.
pub(super) fn interval(
    summary: &Summary,
    count: f64,
    (low, high): (f64, f64),
    confidence: Option<Confidence>,
) -> [f64; 2] {
    if high < summary.min || low > summary.max {
        return [0.0; 2];
    }
    if low <= summary.min && summary.max <= high {
        return [1.0; 2];
    }
    let estimate = confidence.and_then(|confidence| {
        let share = summary.share_below(high)? - summary.share_below(low)?;
        Some(confidence.around(share.clamp(0.0, 1.0), count))
    });
    estimate.unwrap_or_else(|| {
        // Cantelli's inequality. The gap is shortened by what rounding may have moved the mean.
        let rounding = 64.0 * f64::EPSILON * summary.mean.abs();
        let gap = (low - summary.mean).max(summary.mean - high) - rounding;
        [0.0, if gap > 0.0 { (1.0 + (gap / summary.deviation).powi(2)).recip() } else { 1.0 }]
    })
}
