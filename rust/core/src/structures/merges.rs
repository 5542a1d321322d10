//! The merges that every hierarchical method emits, and the tree that they make.

use std::ops::Range;

use super::sorted_keys;
use crate::context::ranges;
use crate::error::require;
use crate::{Context, Result};

/// Two clusters joining, or an edge of a spanning tree.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Merge {
    /// Any leaf of one cluster.
    pub a: u32,
    /// Any leaf of the other.
    pub b: u32,
    /// How far apart they are; never negative.
    pub height: f64,
}

/// The merges in rising order of height. Those of equal height keep their order.
pub(crate) fn sorted_by_height(merges: &[Merge], context: &Context) -> Result<Vec<Merge>> {
    // The leading bits of a height share an integer with its place; the rest settle near ties.
    let place_bits = usize::BITS - merges.len().leading_zeros();
    let key = |at: usize| merges[at].height.abs().to_bits() >> place_bits << place_bits | at as u64;
    let keys = sorted_keys(merges.len(), 63, key, context)?;
    let parts = context.map(ranges(keys.len(), 1 << 15), |span| {
        Ok(Vec::from_iter(keys[span].iter().map(|key| merges[(key % (1 << place_bits)) as usize])))
    })?;
    let mut sorted = parts.concat();
    let leading = |merge: &Merge| merge.height.abs().to_bits() >> place_bits;
    for run in sorted.chunk_by_mut(|a, b| leading(a) == leading(b)).filter(|run| run.len() > 1) {
        run.sort_by(|a, b| a.height.abs().total_cmp(&b.height.abs()));
    }
    Ok(sorted)
}

/// A binary tree as SciPy's linkage matrix. Nodes below the number of leaves are leaves, and row
/// `i` makes the next node: it holds the two children, the height and the number of leaves.
#[derive(Clone, Debug, PartialEq)]
pub struct Linkage {
    rows: Vec<[f64; 4]>,
}

impl Linkage {
    /// The tree of these merges, in their order.
    ///
    /// # Panics
    /// Unless they join all the leaves into one cluster, and none joins a cluster with itself.
    pub fn from_merges(n_leaves: usize, merges: &[Merge]) -> Self {
        assert_eq!(merges.len() + 1, n_leaves, "a tree has one merge fewer than leaves");
        // A leaf's parent; at a root, also the node that its set is, and the leaves in that.
        let mut sets = Vec::from_iter((0..n_leaves as u32).map(|leaf| [leaf, leaf, 1]));
        let mut rows = coterie_kernels::zeroed::<[f64; 4]>(merges.len());
        for (at, merge) in merges.iter().enumerate() {
            if let Some(ahead) = merges.get(at + 16) {
                [ahead.a, ahead.b]
                    .iter()
                    .for_each(|&leaf| coterie_kernels::prefetch(&sets[leaf as usize]));
            }
            let [a, b] = [merge.a, merge.b].map(|leaf| {
                let mut member = leaf as usize;
                while sets[member][0] as usize != member {
                    sets[member][0] = sets[sets[member][0] as usize][0];
                    member = sets[member][0] as usize;
                }
                member
            });
            assert_ne!(a, b, "a merge joins two clusters");
            let ([_, first, first_size], [_, second, second_size]) = (sets[a], sets[b]);
            let (root, size) =
                (if first_size < second_size { b } else { a }, first_size + second_size);
            (sets[a][0], sets[b][0]) = (root as u32, root as u32);
            sets[root] = [root as u32, (n_leaves + at) as u32, size];
            rows[at] =
                [first.min(second).into(), first.max(second).into(), merge.height, size.into()];
        }
        Self { rows }
    }

    /// Checks a linkage matrix, and counts the leaves of each row afresh.
    pub fn from_rows(rows: Vec<[f64; 4]>) -> Result<Self> {
        let mut tree = Self { rows };
        let mut is_merged = vec![false; tree.n_nodes()];
        for at in 0..tree.rows.len() {
            let [a, b, height, _] = tree.rows[at];
            for child in [a, b] {
                let exists =
                    child.fract() == 0.0 && (0.0..(tree.n_leaves() + at) as f64).contains(&child);
                require!(
                    exists,
                    "linkage",
                    "row {at} merges {child}, which is no leaf and no earlier merge"
                );
                let is_again = std::mem::replace(&mut is_merged[child as usize], true);
                require!(!is_again, "linkage", "row {at} merges {child}, which is already merged");
            }
            require!(
                height >= 0.0,
                "linkage",
                "row {at} has the height {height}; it must be zero or more"
            );
            tree.rows[at][3] = (tree.size(a as usize) + tree.size(b as usize)) as f64;
        }
        Ok(tree)
    }

    /// The matrix.
    pub fn into_rows(self) -> Vec<[f64; 4]> {
        self.rows
    }

    /// Leaves.
    pub fn n_leaves(&self) -> usize {
        self.rows.len() + 1
    }

    /// Leaves and merges. The last node is the root.
    pub fn n_nodes(&self) -> usize {
        2 * self.rows.len() + 1
    }

    /// The nodes that are merges, children before their parents.
    pub fn branches(&self) -> Range<usize> {
        self.n_leaves()..self.n_nodes()
    }

    /// The left and the right child of a merge.
    #[inline]
    pub fn children(&self, node: usize) -> [usize; 2] {
        let [left, right, ..] = self.rows[node - self.n_leaves()];
        [left as usize, right as usize]
    }

    /// The height of a node; zero for a leaf.
    #[inline]
    pub fn height(&self, node: usize) -> f64 {
        node.checked_sub(self.n_leaves()).map_or(0.0, |at| self.rows[at][2])
    }

    /// The leaves below a node.
    #[inline]
    pub fn size(&self, node: usize) -> usize {
        node.checked_sub(self.n_leaves()).map_or(1, |at| self.rows[at][3] as usize)
    }
}
