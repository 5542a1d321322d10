//! A radius for DBSCAN from the knee of the k-distance curve.
//!
//! The curve is each row's distance to its `min_samples`-th nearest, in rising order. The knee is
//! its point furthest below the chord between its ends (after Satopää et al. 2011).
//!
//! Data without noise has only a false knee, made by chance, and at a small `min_samples` that one
//! shatters the clusters. Random points stay connected once each has neighbours of the order of
//! ln n, so the radius is then at least that at which the median row has so many.

use crate::data::Weights;
use crate::distance::Space;
use crate::error::require;
use crate::neighbors::{Index, Quota};
use crate::{Context, Result};

/// The chord ends at this share of the weight, so that a few far outliers cannot tilt it.
const CHORD_END: f64 = 0.995;

/// Neighbours that keep a cluster connected, in units of ln n.
const CONNECTING: f64 = 2.0;

/// A curve that ends this many times above the connecting radius has noise, and a true knee.
const NOISE_TAIL: f64 = 2.0;

/// Reduced distances in rising order, each with the share of the weight up to it.
type Curve = Vec<(f64, f64)>;

pub(super) fn radius(
    space: &Space<'_>,
    weights: &Weights<'_>,
    min_samples: usize,
    context: &Context,
) -> Result<f64> {
    let index = Index::new(space.clone(), context)?;
    let total: f64 = (0..space.n_rows()).map(|row| weights.of(row)).sum();
    // The distance of a row to itself says nothing about density.
    let k = min_samples.max(2);
    require!(
        total >= k as f64,
        "eps",
        "cannot be chosen: the rows (n_samples={}) weigh less than min_samples, or than 2; \
         lower min_samples or give eps",
        space.n_rows()
    );
    let curve = k_distances(&index, weights, k, context)?;
    require!(
        !curve.is_empty(),
        "eps",
        "cannot be chosen: no row has min_samples stored distances; give eps"
    );
    let mut reduced = knee(&curve, |reduced| space.expand(reduced));
    // On a handful of rows, that many would be a whole cluster.
    let connecting = (1.0 + CONNECTING * total.ln()).min(total / 10.0) as usize;
    if connecting > k {
        let connected = quantile(&k_distances(&index, weights, connecting, context)?, 0.5);
        if space.expand(quantile(&curve, CHORD_END)) <= NOISE_TAIL * space.expand(connected) {
            reduced = reduced.max(connected);
        }
    }
    // Rounding on the way back must not put the knee's own row outside the radius.
    let (mut eps, mut step) = (space.expand(reduced), f64::EPSILON);
    while space.reduce(eps) < reduced && eps.is_finite() {
        eps = (eps * (1.0 + step)).next_up();
        step *= 2.0;
    }
    Ok(eps.max(f64::MIN_POSITIVE))
}

/// The radius at which each row has `min_samples` rows, itself included; infinite if none has.
pub fn core_distances(
    space: &Space<'_>,
    min_samples: usize,
    context: &Context,
) -> Result<Vec<f64>> {
    require!(min_samples > 0, "min_samples", "must be at least 1");
    let (index, weights) =
        (Index::new(space.clone(), context)?, Weights::new(None, space.n_rows())?);
    let reduced = index.core_distances(&Quota::new(min_samples, &weights, &index), context)?;
    let mut radii = vec![0.0; reduced.len()];
    for (at, reduced) in reduced.into_iter().enumerate() {
        radii[index.row_at(at)] = space.expand(reduced);
    }
    Ok(radii)
}

fn k_distances(
    index: &Index<'_>,
    weights: &Weights<'_>,
    k: usize,
    context: &Context,
) -> Result<Curve> {
    let reduced = index.core_distances(&Quota::new(k, weights, index), context)?;
    let weighted = reduced
        .into_iter()
        .enumerate()
        .map(|(at, reduced)| (reduced, weights.of(index.row_at(at))));
    let mut curve: Curve =
        weighted.filter(|&(reduced, weight)| reduced.is_finite() && weight > 0.0).collect();
    curve.sort_unstable_by_key(|(reduced, weight)| (reduced.to_bits(), weight.to_bits()));
    let (total, mut so_far) = (curve.iter().map(|point| point.1).sum::<f64>(), 0.0);
    for (_, weight) in &mut curve {
        so_far += *weight;
        *weight = so_far / total;
    }
    Ok(curve)
}

fn quantile(curve: &Curve, share: f64) -> f64 {
    curve.get(curve.partition_point(|point| point.1 < share)).map_or(0.0, |point| point.0)
}

/// The reduced distance at the knee.
fn knee(curve: &Curve, expand: impl Fn(f64) -> f64) -> f64 {
    let end = quantile(curve, CHORD_END);
    let rise = expand(end) - expand(curve[0].0);
    // Rows with many copies are cores at any radius; a radius of zero would join nothing else.
    let candidates = curve.iter().take_while(|point| point.0 <= end).filter(|point| point.0 > 0.0);
    let depths = candidates
        .map(|&(reduced, share)| (share.min(CHORD_END) * rise - expand(reduced), reduced));
    depths.max_by(|a, b| a.0.total_cmp(&b.0)).map_or(end, |(_, reduced)| reduced)
}
