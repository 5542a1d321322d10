//! Data structures that several families share.

mod bit_set;
pub(crate) mod means;
mod merges;
mod sort;
mod union_find;

pub use bit_set::BitSet;
pub(crate) use merges::sorted_by_height;
pub use merges::{Linkage, Merge};
pub(crate) use sort::sorted_keys;
pub use union_find::UnionFind;
