//! A tree as plain arrays, from which it goes on exactly as if it had never been saved.

use coterie_kernels::features::Block;

use super::{CfTree, Members, TreeRules};
use crate::structures::Features;
use crate::{Error, Result};

/// A tree, level by level from the root. The members of one node follow those of the node before.
#[derive(Clone, Debug, PartialEq)]
pub struct TreeArrays {
    /// The members of each node: nodes or, for a leaf, entries.
    pub sizes: Vec<u32>,
    /// The feature of each node.
    pub nodes: Features,
    /// The entries of the leaves.
    pub entries: Features,
}

impl CfTree {
    /// A copy as plain arrays.
    pub fn to_arrays(&self) -> TreeArrays {
        let nodes = if self.is_empty() { Vec::new() } else { self.levels().concat() };
        let size = |&node: &u32| self.blocks[node as usize].members().len() as u32;
        TreeArrays {
            sizes: nodes.iter().map(size).collect(),
            nodes: self.nodes.features.select(nodes),
            entries: self.entries(),
        }
    }

    /// The tree that the arrays describe.
    pub fn from_arrays(rules: TreeRules, arrays: TreeArrays) -> Result<Self> {
        let TreeArrays { sizes, nodes, entries } = arrays;
        if sizes.is_empty() && entries.is_empty() {
            return Ok(Self::new(rules, entries.width()));
        }
        let damaged = || Error::Data("the saved CF-tree is damaged; call fit to start anew".into());
        if sizes.len() != nodes.len() || sizes.contains(&0) || nodes.width() != entries.width() {
            return Err(damaged());
        }
        let mut tree = Self {
            rules,
            blocks: vec![Block::default(); sizes.len()],
            entries: Members::new(entries),
            nodes: Members::new(nodes),
            spare: Vec::new(),
            root: 0,
            height: 1,
        };
        let mut row = 0..1;
        loop {
            let counts = sizes.get(row.clone()).ok_or_else(damaged)?;
            let total: usize = counts.iter().map(|&count| count as usize).sum();
            let are_leaves = row.end == sizes.len();
            if if are_leaves { total != tree.len() } else { row.end + total > sizes.len() } {
                return Err(damaged());
            }
            let mut members = if are_leaves { 0.. } else { row.end as u32.. };
            for (node, &count) in row.clone().zip(counts) {
                for member in members.by_ref().take(count as usize) {
                    tree.seat(usize::from(!are_leaves), node as u32, member);
                }
            }
            if are_leaves {
                return Ok(tree);
            }
            (row, tree.height) = (row.end..row.end + total, tree.height + 1);
        }
    }
}
