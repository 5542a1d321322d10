//! Methods that split the rows into a given number of clusters.

mod kmeans;

pub use kmeans::{KMeans, KMeansFit, Start, nearest_centres, nearest_cost};
