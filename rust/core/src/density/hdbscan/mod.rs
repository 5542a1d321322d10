//! HDBSCAN (Campello, Moulavi and Sander 2013): DBSCAN at every radius at once.
//!
//! The *reach* between two rows is the greatest of their distance and their two core distances.
//! Single link by reach is condensed to the splits that leave two large sides, and the clusters
//! that last longest are selected. Time is that of the spanning tree, and memory is linear.
//!
//! All merges at one height count as one event, so nothing depends on the order of the rows.

mod condensed;
mod selection;

pub use condensed::CondensedTree;
pub use selection::{Extraction, Flat, Selection};

use crate::data::Weights;
use crate::distance::{Precomputed, Space};
use crate::error::require;
use crate::neighbors::{Index, Quota};
use crate::structures::{BitSet, Linkage, Merge, UnionFind, sorted_by_height};
use crate::{Context, Result};

/// The parameters of HDBSCAN's hierarchy.
#[derive(Clone, Copy, Debug)]
pub struct Hdbscan {
    /// A row's core distance is the least radius that holds this weight, its own included.
    pub min_samples: usize,
    /// Distances between rows are divided by this, and core distances are not.
    pub alpha: f64,
}

/// Single link by reach, from which any flat clustering can be taken.
#[derive(Clone, Debug)]
pub struct Hierarchy {
    /// The spanning tree, shortest edge first. Parts with no distance between them are joined at an
    /// infinite height.
    pub edges: Vec<Merge>,
    /// The core distance of each row.
    pub core_distances: Vec<f64>,
}

impl Hdbscan {
    /// Builds the hierarchy. A row of weight zero bridges nothing: it hangs on its nearest row.
    pub fn fit(
        &self,
        space: &Space<'_>,
        weights: Option<&[f64]>,
        context: &Context,
    ) -> Result<Hierarchy> {
        let (Self { min_samples, alpha }, len) = (*self, space.n_rows());
        require!(min_samples > 0, "min_samples", "must be at least 1");
        require!(
            (1e-6..=1e6).contains(&alpha),
            "alpha",
            "is {alpha}; it must lie between 1e-6 and 1e6"
        );
        space.check_for_fitting()?;
        if let Space::Precomputed(distances @ Precomputed::Dense(_)) = space {
            distances.check_symmetric(context)?;
        }
        let weights = Weights::new(weights, len)?;
        context.reserve(200 * len, "HDBSCAN", "use fewer rows")?;
        let index = Index::new(space.clone(), context)?;
        let quota = Quota::new(min_samples, &weights, &index);
        require!(
            quota.is_met(quota.of_run(0..len)),
            "min_samples",
            "is {min_samples} (by default, min_cluster_size), but the rows (n_samples={len}) weigh less"
        );
        let mut floors = index.core_distances(&quota, context)?;
        if alpha != 1.0 {
            floors.iter_mut().for_each(|floor| *floor = space.reduce(alpha * space.expand(*floor)));
        }
        let has_weight = |position: usize| weights.of(index.row_at(position)) > 0.0;
        let members =
            BitSet::from_fn(len, |position| has_weight(position) && floors[position].is_finite());
        let mut edges = index.spanning_tree(&members, Some(&floors), context)?;
        let mut core_distances = coterie_kernels::zeroed(len);
        for (position, &floor) in floors.iter().enumerate() {
            core_distances[index.row_at(position)] =
                if floor.is_finite() { space.expand(floor) } else { floor };
        }
        if edges.len() + 1 < len {
            let weightless = BitSet::from_fn(len, |position| !has_weight(position));
            for edge in index.edges_to_nearest((&weightless, &members), context)? {
                let height = edge.height.max(core_distances[edge.b as usize]);
                core_distances[edge.a as usize] = height;
                edges.push(Merge { height, ..edge });
            }
            let sets = UnionFind::new(len);
            edges.iter().for_each(|edge| _ = sets.union(edge.a, edge.b));
            let apart = (1..len as u32).filter(|&row| sets.union(0, row));
            edges.extend(apart.map(|b| Merge { a: 0, b, height: f64::INFINITY }));
            edges = sorted_by_height(&edges, context)?;
        }
        if alpha != 1.0 {
            let heights = edges.iter_mut().map(|edge| &mut edge.height);
            heights.chain(&mut core_distances).for_each(|height| *height /= alpha);
        }
        Ok(Hierarchy { edges, core_distances })
    }
}

impl Hierarchy {
    /// The tree of merges.
    pub fn linkage(&self) -> Linkage {
        Linkage::from_merges(self.core_distances.len(), &self.edges)
    }
}
