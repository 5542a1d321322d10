//! Methods that split the rows into a given number of clusters.

mod genetic;
mod kmeans;
mod medoids;
mod nearest_neighbor;
mod prototypes;

pub use coterie_kernels::Sums;
pub use genetic::{Breeding, Crossover, Genetic, Mutation, Solution};
pub use kmeans::{
    BisectingKMeans, Drawn, FarRow, KMeans, KMeansFit, MiniBatchKMeans, Move, Notes, Part, Passes,
    SplitTree, Start, Strategy, Stream, Tally, centre_distances, descend, nearest_centres,
    nearest_cost,
};
pub use medoids::{
    Assigned, Clara, Clarans, KMedoids, MedoidStart, MedoidsFit, SwapRule, nearest_medoids,
};
pub use nearest_neighbor::{NearestNeighborClustering, NearestNeighborFit, Seen};
pub use prototypes::{
    Balance, KPrototypes, KPrototypesFit, MixedRows, Pass, Prototype, PrototypeModel,
    PrototypeTally, Seeding, Summary,
};

use crate::Result;
use crate::error::require;

/// Checks the parameters of a method that moves centres round after round.
pub(crate) fn check_rounds(
    n_clusters: usize,
    n_rows: usize,
    n_init: usize,
    max_iter: usize,
    tol: f64,
) -> Result<()> {
    check_n_clusters(n_clusters, n_rows)?;
    require!(n_init > 0, "n_init", "must be at least 1");
    require!(max_iter > 0, "max_iter", "must be at least 1");
    require!(tol >= 0.0 && tol.is_finite(), "tol", "is {tol}; it must be finite and not negative");
    Ok(())
}

fn check_n_clusters(n_clusters: usize, n_rows: usize) -> Result<()> {
    require!(n_clusters > 0, "n_clusters", "must be at least 1");
    require!(
        n_clusters <= n_rows,
        "n_clusters",
        "is {n_clusters}, more than the rows (n_samples={n_rows}); ask for {n_rows} or fewer"
    );
    Ok(())
}
