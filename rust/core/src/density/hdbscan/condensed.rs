//! The condensed tree: only splits into two or more large parts make new clusters, and rows of
//! smaller parts fall out of the cluster that they were in.

use coterie_kernels::zeroed;

use crate::data::Weights;
use crate::error::require;
use crate::structures::Linkage;
use crate::{Context, Result};

/// Clusters, each after its parent. Cluster 0 holds all rows.
#[derive(Clone, Debug, Default)]
pub struct CondensedTree {
    /// Each cluster's parent; the root's is itself.
    pub parents: Vec<u32>,
    /// The height at which each cluster splits off; infinite for the root.
    pub births: Vec<f64>,
    /// The weight of each cluster's rows.
    pub sizes: Vec<f64>,
    /// The last cluster that each row is in.
    pub homes: Vec<u32>,
    /// The height at which each row falls out of it.
    pub exits: Vec<f64>,
}

/// What is known of a node of the full tree.
#[derive(Clone, Copy)]
struct Node {
    size: f64,
    /// The large parts among those that meet at its height: below it, and on the way down in all.
    large_parts: u32,
    cluster: u32,
    /// The height at which its rows have fallen out, or NaN.
    exit: f64,
}

impl CondensedTree {
    /// Condenses single link by reach. A part is large if it weighs `min_size`.
    pub fn new(
        tree: &Linkage,
        (core_distances, weights): (&[f64], &Weights<'_>),
        min_size: f64,
        context: &Context,
    ) -> Result<Self> {
        let len = tree.n_leaves();
        require!(core_distances.len() == len, "core_distances", "must hold one for each row");
        // A heavy row stands for copies, which part at its core distance.
        let height =
            |node: usize| if node < len { core_distances[node] } else { tree.height(node) };
        // Ten tenths weigh one, though their sum is a little less.
        let min_size = min_size * (1.0 - 1e-12);
        let size_of = |nodes: &[Node], node: usize| {
            if node < len { weights.of(node) } else { nodes[node - len].size }
        };
        let mut nodes: Vec<Node> = Vec::with_capacity(len);
        for node in tree.branches() {
            let (mut size, mut large_parts) = (0.0, 0);
            for child in tree.children(node) {
                let is_large = size_of(&nodes, child) >= min_size;
                size += size_of(&nodes, child);
                large_parts += match child.checked_sub(len) {
                    _ if !is_large => 0,
                    _ if height(child) < height(node) => 1,
                    below => below.map_or(0, |at| nodes[at].large_parts),
                };
            }
            nodes.push(Node { size, large_parts, cluster: 0, exit: f64::NAN });
        }
        context.check()?;

        let (homes, mut exits) = (zeroed(len), zeroed(len));
        exits[0] = core_distances[0];
        let sizes = vec![size_of(&nodes, tree.n_nodes() - 1)];
        let mut condensed =
            Self { parents: vec![0], births: vec![f64::INFINITY], sizes, homes, exits };
        for node in tree.branches().rev() {
            let (above, level) = (nodes[node - len], height(node));
            for child in tree.children(node) {
                let (size, mut cluster, mut exit) =
                    (size_of(&nodes, child), above.cluster, above.exit);
                if exit.is_nan() && size < min_size {
                    exit = level;
                } else if exit.is_nan() && height(child) >= level {
                    child
                        .checked_sub(len)
                        .into_iter()
                        .for_each(|at| nodes[at].large_parts = above.large_parts);
                } else if exit.is_nan() && above.large_parts > 1 {
                    cluster = condensed.parents.len() as u32;
                    condensed.parents.push(above.cluster);
                    condensed.births.push(level);
                    condensed.sizes.push(size);
                }
                if child < len {
                    condensed.homes[child] = cluster;
                    condensed.exits[child] = if exit.is_nan() { height(child) } else { exit };
                } else {
                    (nodes[child - len].cluster, nodes[child - len].exit) = (cluster, exit);
                }
            }
        }
        Ok(condensed)
    }
}
