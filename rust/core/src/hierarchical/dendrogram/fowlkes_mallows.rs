//! The agreement of two trees at every number of clusters (Fowlkes and Mallows 1983).
//!
//! Both trees merge in step, over one table of the leaves that each two clusters share. The cluster
//! with fewer cells moves, so all cuts together take O(n log n).

use std::collections::BTreeMap;

use crate::error::require;
use crate::structures::Linkage;
use crate::{Context, Result};

/// The index when both trees are cut into 1, 2, ... n - 1 clusters.
pub fn fowlkes_mallows(trees: [&Linkage; 2], context: &Context) -> Result<Vec<f64>> {
    let (len, other) = (trees[0].n_leaves(), trees[1].n_leaves());
    require!(len == other, "other", "has {other} leaves, not {len}");
    context.reserve(400 * len, "comparing two trees", "truncate them first")?;
    context.begin("comparing trees", len);
    // For each tree: its clusters' cells, by the other tree's cluster, and the cluster of each node.
    let singles = || Vec::from_iter((0..len as u32).map(|leaf| BTreeMap::from([(leaf, 1u32)])));
    let mut cells = [singles(), singles()];
    let mut clusters = [(); 2].map(|()| Vec::from_iter(0..len as u32));
    let (mut pairs, mut shared, mut indexes) = ([0u64; 2], 0u64, Vec::with_capacity(len));
    for node in trees[0].branches() {
        context.step()?;
        for side in 0..2 {
            let children = trees[side].children(node);
            pairs[side] += (trees[side].size(children[0]) * trees[side].size(children[1])) as u64;
            let mut parts = children.map(|child| clusters[side][child]);
            parts.sort_by_key(|&cluster| cells[side][cluster as usize].len());
            let [gone, kept] = parts;
            for (across, count) in std::mem::take(&mut cells[side][gone as usize]) {
                let cell = cells[side][kept as usize].entry(across).or_default();
                shared += u64::from(*cell) * u64::from(count);
                *cell += count;
                let (total, mirror) = (*cell, &mut cells[1 - side][across as usize]);
                mirror.remove(&gone);
                mirror.insert(kept, total);
            }
            clusters[side].push(kept);
        }
        indexes.push(shared as f64 / (pairs[0] as f64 * pairs[1] as f64).sqrt());
    }
    indexes.reverse();
    Ok(indexes)
}
