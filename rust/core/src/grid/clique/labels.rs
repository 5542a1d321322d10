//! One label for each row, among clusters that overlap.
//!
//! A cluster's *lift* is its share of the weight over its share of the units of its subspace.
//! Clusters that are shadows of others, or hardly denser than even, are set aside. The rest are
//! ranked by `share * ln(lift)`, and a row takes the first that holds it.

use std::collections::BTreeMap;

use coterie_kernels::intervals::keep_within;
use coterie_kernels::{TILE, lanes_of, zeroed};

use super::grid::Codes;
use super::subspace::Subspace;
use super::{IntervalGrid, SubspaceCluster};
use crate::context::chunks;
use crate::data::{Matrix, Weights};
use crate::error::require;
use crate::{Context, Result};

/// How many times denser one more column must make a cluster, to replace it.
const SHARPER: f64 = 1.25;

/// The lift that a cluster needs, unless it uses every column. The stripe that a cluster casts
/// through an even background is mostly background only if its lift is below this.
const LEAST_LIFT: f64 = 2.0;

const NO_LABEL: u32 = u32::MAX;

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

    let labels = first_holders(&clusters[..n_rivals], codes, context)?;
    let mut won = vec![0.0; clusters.len()];
    for (row, &label) in labels.iter().enumerate().filter(|(_, label)| **label >= 0) {
        won[label as usize] += weights.of(row);
    }
    let is_winner = |cluster: &SubspaceCluster, won: f64| 2.0 * won > cluster.weight;
    let mut marked = Vec::from_iter(clusters.into_iter().zip(won));
    marked.sort_by_key(|(cluster, won)| !is_winner(cluster, *won));
    let n_labels = marked.partition_point(|(cluster, won)| is_winner(cluster, *won));
    let clusters = Vec::from_iter(marked.into_iter().map(|(cluster, _)| cluster));
    if n_labels == n_rivals {
        return Ok((clusters, n_labels, labels));
    }
    drop(labels);
    let labels = first_holders(&clusters[..n_labels], codes, context)?;
    Ok((clusters, n_labels, labels))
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

impl IntervalGrid {
    /// For each row, the first of some clusters fitted on this grid that holds it, or -1.
    pub fn label(
        &self,
        clusters: &[SubspaceCluster],
        matrix: &Matrix<'_>,
        context: &Context,
    ) -> Result<Vec<i32>> {
        let (width, fitted) = (matrix.width(), self.ranges.len());
        require!(width == fitted, "X", "has {width} columns, but the grid has {fitted}");
        let mut columns =
            Vec::from_iter(clusters.iter().flat_map(|cluster| &cluster.columns).copied());
        columns.sort_unstable();
        columns.dedup();
        first_holders(clusters, &self.encode(matrix, columns, context)?, context)
    }
}

/// The first cluster that holds each row, or -1.
fn first_holders(
    clusters: &[SubspaceCluster],
    codes: &Codes,
    context: &Context,
) -> Result<Vec<i32>> {
    let mut subspaces = BTreeMap::<&[usize], Vec<(u32, &SubspaceCluster)>>::new();
    for (label, cluster) in (0..).zip(clusters) {
        subspaces.entry(&cluster.columns).or_default().push((label, cluster));
    }
    let radix = usize::from(codes.intervals) + 1;
    let tables = Vec::from_iter(subspaces.values().map(|clusters| table(clusters, radix)));
    let mut labels: Vec<u32> = zeroed(codes.n_tiles() * TILE);
    context.begin("labelling rows", codes.n_rows);
    let scratch = <(Vec<u64>, Vec<u32>)>::default;
    context.map_with(
        chunks(&mut labels, 64 * TILE),
        scratch,
        |(rows, keys), (start, labels)| {
            let tiles = start / TILE..(start + labels.len()) / TILE;
            labels.fill(NO_LABEL);
            for (at, ((columns, clusters), table)) in subspaces.iter().zip(&tables).enumerate() {
                if at % 256 == 255 {
                    context.check()?;
                }
                let columns = columns.iter().map(|&column| codes.of(column, tiles.clone()));
                if let Some(table) = table {
                    keys.clear();
                    keys.resize(labels.len(), 0);
                    for column in columns {
                        let pairs = keys.iter_mut().zip(column.as_flattened());
                        pairs.for_each(|(key, &code)| *key = *key * radix as u32 + u32::from(code));
                    }
                    let pairs = labels.iter_mut().zip(&*keys);
                    pairs.for_each(|(label, &key)| *label = table[key as usize].min(*label));
                    continue;
                }
                for &(label, cluster) in clusters {
                    for sides in cluster.boxes.chunks(cluster.columns.len()) {
                        rows.clear();
                        rows.resize(tiles.len(), u64::MAX);
                        for (column, &[first, last]) in columns.clone().zip(sides) {
                            keep_within(column, first, last, rows);
                        }
                        for (&mask, labels) in rows.iter().zip(labels.chunks_mut(TILE)) {
                            lanes_of(mask).for_each(|lane| labels[lane] = labels[lane].min(label));
                        }
                    }
                }
            }
            context.advance(labels.len());
            Ok(())
        },
    )?;
    labels.truncate(codes.n_rows);
    Ok(bytemuck::cast_vec(labels))
}

/// The label of every unit of a subspace, if its boxes are so many that looking rows up is quicker.
fn table(clusters: &[(u32, &SubspaceCluster)], radix: usize) -> Option<Vec<u32>> {
    let width = clusters[0].1.columns.len();
    if width == 0 {
        return Some(vec![clusters[0].0]);
    }
    let sides: usize = clusters.iter().map(|(_, cluster)| cluster.boxes.len()).sum();
    let size = u32::try_from(radix.checked_pow(width as u32)?).ok()? as usize;
    if sides < 32 || size > 256 * sides {
        return None;
    }
    let mut table = vec![NO_LABEL; size];
    for &(label, cluster) in clusters {
        for unit in cluster.units.chunks(width) {
            table[unit.iter().fold(0, |key, &interval| key * radix + usize::from(interval))] =
                label;
        }
    }
    Some(table)
}
