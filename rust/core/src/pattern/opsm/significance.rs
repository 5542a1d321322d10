//! How surprising a submatrix is.

use std::f64::consts::LN_10;

use statrs::function::factorial::{ln_binomial, ln_factorial};

/// Ben-Dor's bound on the chance that a matrix of `shape`, each of whose rows is in a random order,
/// has `rows` rows that rise along some `columns` columns: the number of sequences, times the tail
/// of a binomial distribution. It is given as a logarithm to base 10.
pub fn log10_bound(shape: (u64, u64), rows: u64, columns: u64) -> f64 {
    let (n, width) = shape;
    if rows > n || columns > width {
        return f64::NEG_INFINITY;
    }
    let ln_sequences = ln_factorial(width) - ln_factorial(width - columns);
    let ln_tail = if columns < 2 { 0.0 } else { ln_tail(n, -ln_factorial(columns), rows) };
    (ln_sequences + ln_tail) / LN_10
}

/// Sums outward from the largest term, since the tail itself is often below the least float.
fn ln_tail(n: u64, ln_chance: f64, least: u64) -> f64 {
    let chance = ln_chance.exp();
    let peak = least.max((n as f64 * chance) as u64);
    let ratio = |k: u64| (n - k) as f64 / (k + 1) as f64 * chance / (1.0 - chance);
    let above = sum_of_products((peak..n).map(ratio));
    let below = sum_of_products((least..peak).rev().map(|k| 1.0 / ratio(k)));
    let ln_peak =
        ln_binomial(n, peak) + peak as f64 * ln_chance + (n - peak) as f64 * (-chance).ln_1p();
    ln_peak + (above + below).ln_1p()
}

fn sum_of_products(ratios: impl Iterator<Item = f64>) -> f64 {
    let terms = ratios.scan(1.0, |term, ratio| {
        *term *= ratio;
        (*term > 1e-18).then_some(*term)
    });
    terms.sum()
}
