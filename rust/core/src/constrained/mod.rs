//! Clustering under limits on sizes, pairs of rows and obstacles.

pub mod obstacles;
pub mod transport;
