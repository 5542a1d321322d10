//! Data structures that several families share.

mod bit_set;
mod union_find;

pub use bit_set::BitSet;
pub use union_find::UnionFind;
