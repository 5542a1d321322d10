//! Clustering under limits on sizes, pairs of rows and obstacles.

pub mod transport;
