//! Data structures that several families share.

mod bit_set;
mod cf_tree;
mod features;
pub(crate) mod means;
mod merges;
mod sort;
pub mod sparse_grid;
mod union_find;

pub use bit_set::BitSet;
pub use cf_tree::{CfTree, TreeArrays, TreeRules};
pub use coterie_kernels::features::{Distance, Extent, Threshold};
pub use features::Features;
pub(crate) use merges::sorted_by_height;
pub use merges::{Linkage, Merge};
pub(crate) use sort::{sorted_keys, sorted_runs};
pub use union_find::UnionFind;
