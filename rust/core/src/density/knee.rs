//! A radius for DBSCAN from the knee of the k-distance curve.
//!
//! The curve is each row's distance to its `min_samples`-th nearest, in rising order. The knee is
//! its point furthest below the chord between its ends (after Satopää et al. 2011).

use crate::data::Weights;
use crate::distance::Space;
use crate::error::require;
use crate::neighbors::{Index, Quota, QuotaDistance};
use crate::structures::BitSet;
use crate::{Context, Result};

/// The chord ends at this share of the weight, so that a few far outliers cannot tilt it.
const CHORD_END: f64 = 0.995;

pub(super) fn radius(
    space: &Space<'_>,
    weights: &Weights<'_>,
    min_samples: usize,
    context: &Context,
) -> Result<f64> {
    let index = Index::new(space.clone(), context)?;
    // The distance of a row to itself says nothing about density.
    let quota = Quota::new(min_samples.max(2), weights, &index);
    require!(
        quota.is_met(quota.of_run(0..space.n_rows())),
        "eps",
        "cannot be chosen: the rows (n_samples={}) weigh less than min_samples, or than 2; \
         lower min_samples or give eps",
        space.n_rows()
    );
    let all = BitSet::full(space.n_rows());
    let reduced = index.search(
        (&all, &all),
        || QuotaDistance::new(&quota),
        |found| found.reduced(),
        context,
    )?;
    let weighted = reduced
        .into_iter()
        .enumerate()
        .map(|(at, reduced)| (reduced, weights.of(index.row_at(at))));
    let mut curve: Vec<_> =
        weighted.filter(|&(reduced, weight)| reduced.is_finite() && weight > 0.0).collect();
    require!(
        !curve.is_empty(),
        "eps",
        "cannot be chosen: no row has min_samples stored distances; give eps"
    );
    curve.sort_unstable_by_key(|(reduced, weight)| (reduced.to_bits(), weight.to_bits()));
    let reduced = knee(&curve, |reduced| space.expand(reduced));
    // Rounding on the way back must not put the knee's own row outside the radius.
    let (mut eps, mut step) = (space.expand(reduced), f64::EPSILON);
    while space.reduce(eps) < reduced && eps.is_finite() {
        eps = (eps * (1.0 + step)).next_up();
        step *= 2.0;
    }
    Ok(eps)
}

/// The reduced distance at the knee of a sorted curve of (reduced distance, weight).
fn knee(curve: &[(f64, f64)], expand: impl Fn(f64) -> f64) -> f64 {
    let shares = || {
        let total: f64 = curve.iter().map(|point| point.1).sum();
        curve.iter().scan(0.0, move |so_far, &(reduced, weight)| {
            *so_far += weight;
            Some((*so_far / total, reduced))
        })
    };
    let end = shares().find(|point| point.0 >= CHORD_END).map_or(curve[0].0, |point| point.1);
    let rise = expand(end) - expand(curve[0].0);
    // Rows with many copies are cores at any radius; a radius of zero would join nothing else.
    let candidates = shares().take_while(|point| point.1 <= end).filter(|point| point.1 > 0.0);
    let depths =
        candidates.map(|(share, reduced)| (share.min(CHORD_END) * rise - expand(reduced), reduced));
    depths.max_by(|a, b| a.0.total_cmp(&b.0)).map_or(end, |(_, reduced)| reduced)
}
