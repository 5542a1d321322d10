//! `coterie._core`: conversion and running, and no clustering logic.

mod autoclass;
mod biclusters;
mod birch;
mod chameleon;
mod cheng_church;
mod clique;
mod concepts;
mod constrained_kmeans;
mod convert;
mod cure;
mod denclue;
mod density;
mod distance;
mod evaluation;
mod gaussian;
mod genes;
mod genetic;
mod hdbscan;
mod hierarchy;
mod input;
mod job;
mod kmeans_parts;
mod maple;
mod medoids;
mod nearest_neighbor;
mod obstacles;
mod online;
mod opsm;
mod optics;
mod partitioning;
mod preprocessing;
mod prototypes;
mod shrinking;
mod som;
mod sparse_grid;
mod splitting;
mod sting;
mod table;
mod wavecluster;

use pyo3::prelude::*;

/// The name of the vector instructions in use.
#[pyfunction]
fn vector_level() -> &'static str {
    coterie::level::name()
}

#[pymodule]
mod _core {
    use pyo3::exceptions::PyValueError;
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::autoclass::ClassRows;
    #[pymodule_export]
    use crate::biclusters::{BiclusterStream, reserve_indicators, without_overlap};
    #[pymodule_export]
    use crate::birch::{BirchSummary, birch_merge, birch_summarise, mark_far_rows, pool_features};
    #[pymodule_export]
    use crate::chameleon::chameleon;
    #[pymodule_export]
    use crate::cheng_church::cheng_church;
    #[pymodule_export]
    use crate::clique::{clique, clique_labels};
    #[pymodule_export]
    use crate::concepts::{Concepts, category_utility};
    #[pymodule_export]
    use crate::constrained_kmeans::{constrained_kmeans, nearest_within_sizes};
    #[pymodule_export]
    use crate::cure::{cure, lucks};
    #[pymodule_export]
    use crate::denclue::{Landscape, denclue};
    #[pymodule_export]
    use crate::density::{CoreIndex, core_distances, dbscan};
    #[pymodule_export]
    use crate::distance::{distances_within, pairwise};
    #[pymodule_export]
    use crate::evaluation::{
        adjusted_rand, calinski_harabasz, davies_bouldin, dbcv, normalized_mutual_info,
        silhouette_samples, silhouette_score,
    };
    #[pymodule_export]
    use crate::gaussian::{
        gaussian_densities, gaussian_labels, gaussian_probabilities, gaussian_statistics,
        precision_factors, reserve_gaussians,
    };
    #[pymodule_export]
    use crate::genes::{coherent_gene_clusters, phenotypes};
    #[pymodule_export]
    use crate::genetic::{Solution, genetic_breed, genetic_populate};
    #[pymodule_export]
    use crate::hdbscan::{hdbscan_extract, hdbscan_hierarchy};
    #[pymodule_export]
    use crate::hierarchy::{
        accumulate, agglomerate, checked_linkage, cophenetic, correlate_trees, correlate_with_rows,
        diana, flat_clusters, fowlkes_mallows, newick, node_starts, optimal_flips, spanning_tree,
    };
    #[pymodule_export]
    use crate::job::thread_count;
    #[pymodule_export]
    use crate::kmeans_parts::{
        KMeansNotes, kmeans_draw, kmeans_far_rows, kmeans_means, kmeans_merge, kmeans_passes,
        kmeans_tally,
    };
    #[pymodule_export]
    use crate::maple::maple;
    #[pymodule_export]
    use crate::medoids::{
        clara, clara_candidates, clara_sample_size, clarans, kmedoids, nearest_medoids,
    };
    #[pymodule_export]
    use crate::nearest_neighbor::{Segment, nearest_neighbor_fit, nearest_neighbor_predict};
    #[pymodule_export]
    use crate::obstacles::Terrain;
    #[pymodule_export]
    use crate::online::{check_weights, online_pass, online_passes, winning_units};
    #[pymodule_export]
    use crate::opsm::{opsm, opsm_bounds};
    #[pymodule_export]
    use crate::optics::{optics, optics_xi};
    #[pymodule_export]
    use crate::partitioning::{
        bisecting_kmeans, centre_distances, descend, first_centres, kmeans, mini_batch_kmeans,
        nearest_centres, nearest_centres_of_few, nearest_cost,
    };
    #[pymodule_export]
    use crate::preprocessing::{fit_scaling, rescale};
    #[pymodule_export]
    use crate::prototypes::{
        kprototypes, kprototypes_of_parts, nearest_prototypes, prototype_costs, prototype_summary,
        prototype_tallies,
    };
    #[pymodule_export]
    use crate::shrinking::{in_unit_cube, shrink, shrink_again, shrinking_clusters};
    #[pymodule_export]
    use crate::som::{
        som_epochs, som_plane, som_smooth, som_totals, som_two_nearest, som_wild_rows,
    };
    #[pymodule_export]
    use crate::sparse_grid::{grid_count, grid_ends, grid_hashes, grid_merge};
    #[pymodule_export]
    use crate::splitting::{tree_flood, tree_groups, tree_joins, tree_peaks};
    #[pymodule_export]
    use crate::sting::{StingCensus, StingIndex, sting_draw, sting_grid, sting_labels};
    #[pymodule_export]
    use crate::vector_level;
    #[pymodule_export]
    use crate::wavecluster::{
        wavecluster, wavecluster_predict, wavecluster_resolve, wavecluster_sides,
    };

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        let level = std::env::var("COTERIE_SIMD").unwrap_or_default();
        if !level.is_empty() && !coterie::level::limit(&level) {
            let names = coterie::level::NAMES;
            return Err(PyValueError::new_err(format!(
                "COTERIE_SIMD is {level:?}, not one of {names:?}"
            )));
        }
        module.add("__version__", env!("CARGO_PKG_VERSION"))
    }
}
