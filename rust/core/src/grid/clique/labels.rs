//! One label for each row, among clusters that overlap.
//!
//! A cluster's *lift* is its share of the weight over its share of the units of its subspace.
//! Clusters that are shadows of others, or hardly denser than even, are set aside. The rest are
//! ranked by `share * ln(lift)`, and each in turn labels its unlabelled rows, if those are most
//! of it.

use std::collections::BTreeMap;

use coterie_kernels::intervals::intersect;
use coterie_kernels::{TILE, lanes_of};

use super::SubspaceCluster;
use super::grid::Codes;
use super::members::first_holders;
use super::subspace::Subspace;
use crate::context::ranges;
use crate::data::Weights;
use crate::structures::BitSet;
use crate::{Context, Result};

/// How many times denser one more column must make a cluster, to replace it.
const SHARPER: f64 = 1.25;

/// The lift that a cluster needs, unless it uses every column. The stripe that a cluster casts
/// through an even background is mostly background only if its lift is below this.
const LEAST_LIFT: f64 = 2.0;

impl SubspaceCluster {
    fn n_units(&self) -> usize {
        self.units.len().checked_div(self.columns.len()).unwrap_or(1)
    }
}

/// Every cluster, with those that label rows first; how many these are; and the labels.
pub(super) fn choose(
    levels: Vec<Vec<Subspace>>,
    codes: &Codes,
    weights: &Weights<'_>,
    total: f64,
    context: &Context,
) -> Result<(Vec<SubspaceCluster>, usize, Vec<i32>)> {
    if codes.columns.is_empty() {
        let everything = SubspaceCluster { weight: total, is_maximal: true, ..Default::default() };
        return Ok((vec![everything], 1, vec![0; codes.n_rows]));
    }
    let mut ranked = Vec::new();
    for (cluster, is_shadow) in clusters_and_shadows(&levels, codes.intervals, context)? {
        let (share, width) = (cluster.weight / total, cluster.columns.len());
        let units = (0..width).fold(1.0, |units, _| units * f64::from(codes.intervals));
        let lift = share / (cluster.n_units() as f64 / units);
        let competes = !is_shadow && (lift > LEAST_LIFT || width == codes.columns.len());
        ranked.push((competes, share * lift.ln(), cluster));
    }
    ranked.sort_by(|a, b| b.0.cmp(&a.0).then(b.1.total_cmp(&a.1)));
    let n_rivals = ranked.partition_point(|cluster| cluster.0);
    let clusters = Vec::from_iter(ranked.into_iter().map(|cluster| cluster.2));

    let winners = winners(&clusters[..n_rivals], codes, weights, total, context)?;
    let mut numbered = Vec::from_iter(clusters.into_iter().enumerate());
    numbered.sort_by_key(|(at, _)| winners.binary_search(at).is_err());
    let clusters = Vec::from_iter(numbered.into_iter().map(|(_, cluster)| cluster));
    let labels = first_holders(&clusters[..winners.len()], codes, context)?;
    Ok((clusters, winners.len(), labels))
}

/// The rivals, most of whose weight is in no winner before them.
fn winners(
    rivals: &[SubspaceCluster],
    codes: &Codes,
    weights: &Weights<'_>,
    total: f64,
    context: &Context,
) -> Result<Vec<usize>> {
    // Clusters of one subspace are disjoint, so the leading ones win without a look at the rows.
    let leading = rivals.iter().take_while(|rival| rival.columns == rivals[0].columns).count();
    let mut winners = Vec::from_iter(0..leading);
    if leading == rivals.len() {
        return Ok(winners);
    }
    let labels = first_holders(&rivals[..leading], codes, context)?;
    let mut free = BitSet::from_fn(codes.n_rows, |row| labels[row] < 0);
    let mut left = total - rivals[..leading].iter().map(|rival| rival.weight).sum::<f64>();
    context.begin("ranking clusters", rivals.len() - leading);
    for (at, rival) in rivals.iter().enumerate().skip(leading) {
        context.step()?;
        if 2.0 * left <= rival.weight {
            continue;
        }
        let parts = context.map(ranges(codes.n_tiles(), 2048), |tiles| {
            let mut rows = rival.rows(codes, tiles.clone());
            let count = intersect(&free.words()[tiles.clone()], &[0], &mut rows);
            let weight = weights.values().map_or(count as f64, |all| {
                let each = rows.iter().zip(all[tiles.start * TILE..].chunks(TILE));
                each.flat_map(|(&mask, tile)| lanes_of(mask).map(|lane| tile[lane])).sum()
            });
            Ok((rows, weight))
        })?;
        let won: f64 = parts.iter().map(|part| part.1).sum();
        if 2.0 * won > rival.weight {
            let taken = parts.iter().flat_map(|part| &part.0);
            free.words_mut().iter_mut().zip(taken).for_each(|(free, taken)| *free &= !taken);
            winners.push(at);
            left -= won;
        }
    }
    Ok(winners)
}

/// Each cluster, and whether most of it lies in sharper clusters of one subspace with one more
/// column.
fn clusters_and_shadows(
    levels: &[Vec<Subspace>],
    intervals: u16,
    context: &Context,
) -> Result<Vec<(SubspaceCluster, bool)>> {
    context.begin("describing clusters", levels.iter().map(Vec::len).sum());
    let mut all: Vec<(SubspaceCluster, bool)> = Vec::new();
    // For each subspace of the level below: its clusters in `all`, and the cluster of each unit.
    let mut below: Vec<(std::ops::Range<usize>, Vec<usize>)> = Vec::new();
    for (depth, level) in levels.iter().enumerate() {
        let found = context.map(level.iter(), |subspace| {
            let (clusters, owners) = subspace.clusters(context)?;
            let (mut projections, mut shadows) = (Vec::new(), Vec::new());
            for dropped in (0..=depth).filter(|_| depth > 0) {
                let columns = without(&subspace.columns, dropped);
                let at = levels[depth - 1].partition_point(|other| other.columns < columns);
                projections.push(at);
                let mut parts = BTreeMap::<usize, (f64, usize)>::new();
                for cluster in &clusters {
                    let cell = without(&cluster.units[..=depth], dropped);
                    if let Some(unit) = levels[depth - 1][at].find(&cell) {
                        let part = parts.entry(below[at].0.start + below[at].1[unit]).or_default();
                        *part = (part.0 + cluster.weight, part.1 + cluster.n_units());
                    }
                }
                for (whole, (weight, units)) in parts {
                    let cluster = &all[whole].0;
                    let density = weight * f64::from(intervals) / units as f64;
                    let is_sharper = density > SHARPER * cluster.weight / cluster.n_units() as f64;
                    shadows.extend((is_sharper && 2.0 * weight > cluster.weight).then_some(whole));
                }
            }
            context.advance(1);
            Ok((clusters, owners, projections, shadows))
        })?;
        let mut current = Vec::new();
        for (clusters, owners, projections, shadows) in found {
            for at in projections {
                // Emptied, so that each subspace is marked once.
                let marked = std::mem::take(&mut below[at].0);
                all[marked].iter_mut().for_each(|(cluster, _)| cluster.is_maximal = false);
            }
            shadows.into_iter().for_each(|cluster| all[cluster].1 = true);
            current.push((all.len()..all.len() + clusters.len(), owners));
            all.extend(clusters.into_iter().map(|cluster| (cluster, false)));
        }
        below = current;
    }
    Ok(all)
}

fn without<T: Copy>(values: &[T], dropped: usize) -> Vec<T> {
    [&values[..dropped], &values[dropped + 1..]].concat()
}
