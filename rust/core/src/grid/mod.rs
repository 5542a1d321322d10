//! Methods that cluster the occupied cells of a grid.

mod clique;
pub mod sting;
pub mod wavecluster;

pub use clique::{Clique, CliqueFit, IntervalGrid, SubspaceCluster};
