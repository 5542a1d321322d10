//! Methods that find dense regions of any shape, and call the rest noise.

mod dbscan;
pub mod denclue;
mod hdbscan;
mod knee;
mod nearest_core;
pub mod shrinking;

pub use dbscan::{Dbscan, DbscanFit};
pub use hdbscan::{CondensedTree, Extraction, Flat, Hdbscan, Hierarchy, Selection};
pub use nearest_core::CoreIndex;

/// The label of a row that is in no cluster.
pub const NOISE: i32 = -1;
