//! Walks that split a tree over the rows into clusters: at the gaps of a spanning tree, or at the
//! peaks of a hierarchy. Each takes near-linear time, and the caller decides what is significant.

use super::NOISE;
use crate::Result;
use crate::error::require;
use crate::structures::{Linkage, UnionFind};

/// The two rows that an edge joins.
pub type Edge = [u32; 2];

/// The places of the edges that, taken in order, join two groups of `fewest` rows or more.
pub fn large_joins(n_rows: usize, edges: &[Edge], fewest: usize) -> Result<Vec<u32>> {
    let mut joins = Vec::new();
    merge_along(vec![1_usize; n_rows], edges, |at, a, b| {
        if a.min(b) >= fewest {
            joins.push(at);
        }
        Some(a + b)
    })?;
    Ok(joins)
}

/// For each row, one row that stands for all those that the edges join it to.
pub fn groups(n_rows: usize, edges: &[Edge]) -> Result<Vec<u32>> {
    merge_along(Vec::from_iter(0..n_rows as u32), edges, |_, _, b| Some(b))
}

/// Spreads the labels of seeds to the rows that are noise, along the edges in order.
pub fn flood(seeds: Vec<i32>, edges: &[Edge]) -> Result<Vec<i32>> {
    merge_along(seeds, edges, |_, a, b| (a.min(b) == NOISE).then_some(a.max(b)))
}

/// The value of each row's group, after every edge has offered to merge two groups. `merge` takes
/// the edge's place and their values, and gives the value of their union or refuses it.
fn merge_along<T: Copy>(
    mut values: Vec<T>,
    edges: &[Edge],
    mut merge: impl FnMut(u32, T, T) -> Option<T>,
) -> Result<Vec<T>> {
    let n_rows = values.len();
    let are_rows = edges.as_flattened().iter().all(|&row| (row as usize) < n_rows);
    require!(are_rows, "edges", "must join rows below {n_rows}");
    let sets = UnionFind::new(n_rows);
    for (at, edge) in (0..).zip(edges) {
        let [a, b] = edge.map(|row| sets.find(row));
        require!(a != b, "edges", "must make no cycle");
        if let Some(value) = merge(at, values[a as usize], values[b as usize]) {
            sets.union(a, b);
            values[a.min(b) as usize] = value;
        }
    }
    Ok((0..n_rows as u32).map(|row| values[sets.find(row) as usize]).collect())
}

/// The node of the peak that each row is in, or noise.
///
/// A merge parts two peaks if each side has peaks already, or has `fewest` rows or more whose mean
/// depth is below the merge's level. There is a depth for each row, and a level for each merge.
pub fn peaks(tree: &Linkage, depths: &[f64], levels: &[f64], fewest: usize) -> Result<Vec<i32>> {
    let n_rows = tree.n_leaves();
    require!(depths.len() == n_rows, "depths", "must have a value for each row");
    require!(levels.len() + 1 == n_rows, "levels", "must have a value for each merge");
    let (mut sums, mut has_peaks) = (depths.to_vec(), vec![false; n_rows]);
    let mut labels = vec![NOISE; tree.n_nodes()];
    for (node, &level) in tree.branches().zip(levels) {
        let [a, b] = tree.children(node);
        let is_peak = |side: usize| {
            let size = tree.size(side);
            size >= fewest && sums[side] < level * size as f64
        };
        let splits = [a, b].into_iter().all(|side| has_peaks[side] || is_peak(side));
        for side in [a, b] {
            if splits && !has_peaks[side] {
                labels[side] = side as i32;
            }
        }
        sums.push(sums[a] + sums[b]);
        has_peaks.push(splits || has_peaks[a] || has_peaks[b]);
    }
    for node in tree.branches().rev() {
        let label = labels[node];
        if label != NOISE {
            tree.children(node).into_iter().for_each(|side| labels[side] = label);
        }
    }
    labels.truncate(n_rows);
    Ok(labels)
}
