//! Choosing subspaces by minimum description length.

use crate::{Context, Result};

/// The least coverage to keep: that of the cut into a high and a low group which takes the fewest
/// bits to write down, as each group's mean and the differences from it. Equal coverages stay
/// together, so the order of the columns has no say.
pub(super) fn least_coverage(mut coverages: Vec<f64>, context: &Context) -> Result<f64> {
    coverages.sort_unstable_by(|a, b| b.total_cmp(a));
    let runs = coverages.chunk_by(|a, b| a == b).map(|run| (run[0], run.len() as f64));
    let runs = Vec::from_iter(runs);
    let lengths =
        context.map(0..runs.len(), |last| Ok(bits(&runs[..=last]) + bits(&runs[last + 1..])))?;
    let best = lengths.iter().zip(&runs).rev().min_by(|a, b| a.0.total_cmp(b.0));
    Ok(best.map_or(0.0, |(_, run)| run.0))
}

/// The code length of coverages, each given with how often it occurs.
fn bits(runs: &[(f64, f64)]) -> f64 {
    let log = |value: f64| value.abs().max(1.0).log2();
    let (sum, count) =
        runs.iter().fold((0.0, 0.0), |all, run| (all.0 + run.0 * run.1, all.1 + run.1));
    let mean = (sum / f64::max(count, 1.0)).ceil();
    log(mean) + runs.iter().map(|(coverage, times)| times * log(coverage - mean)).sum::<f64>()
}
