//! Clustering under limits on sizes, pairs of rows and obstacles.

pub mod obstacles;
mod assignment;
mod feasibility;
mod groups;
mod kmeans;
mod placement;
mod sizes;
pub mod transport;

pub use kmeans::{ConstrainedKMeans, nearest_within_sizes};
