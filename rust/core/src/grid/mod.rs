//! Methods that cluster the occupied cells of a grid.

mod clique;

pub use clique::{Clique, CliqueFit, IntervalGrid, SubspaceCluster};
