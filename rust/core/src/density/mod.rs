//! Methods that find dense regions of any shape, and call the rest noise.

mod dbscan;
pub mod denclue;
mod hdbscan;
mod knee;
mod nearest_core;
mod optics;
pub mod shrinking;
pub mod splitting;

pub use dbscan::{Dbscan, DbscanFit};
pub use hdbscan::{CondensedTree, Extraction, Flat, Hdbscan, Hierarchy, Selection};
pub use knee::core_distances;
pub use nearest_core::CoreIndex;
pub use optics::{Optics, OpticsFit, Xi, XiClusters};

/// The label of a row that is in no cluster.
pub const NOISE: i32 = -1;
