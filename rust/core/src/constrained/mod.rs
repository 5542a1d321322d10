//! Clustering under limits on sizes, pairs of rows and obstacles.

mod assignment;
mod feasibility;
mod groups;
mod kmeans;
pub mod obstacles;
mod placement;
mod sizes;
pub mod transport;

pub use kmeans::{ConstrainedKMeans, nearest_within_sizes};
