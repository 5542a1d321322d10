//! Methods that split the rows into a given number of clusters.

mod genetic;
mod kmeans;
mod nearest_neighbor;

pub use genetic::{Breeding, Crossover, Genetic, Mutation, Solution};
pub use kmeans::{
    BisectingKMeans, KMeans, KMeansFit, MiniBatchKMeans, SplitTree, Start, Strategy, Stream,
    centre_distances, descend, nearest_centres, nearest_cost,
};
pub use nearest_neighbor::{NearestNeighborClustering, NearestNeighborFit, Seen};
