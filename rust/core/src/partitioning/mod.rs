//! Methods that split the rows into a given number of clusters.

mod kmeans;

pub use kmeans::{
    BisectingKMeans, KMeans, KMeansFit, MiniBatchKMeans, SplitTree, Start, Strategy, Stream,
    centre_distances, descend, nearest_centres, nearest_cost,
};
