//! Flat clusters from a condensed tree. A *density* is one over a height.

use super::CondensedTree;
use crate::data::Weights;
use crate::density::NOISE;
use crate::error::require;
use crate::structures::Linkage;
use crate::{Context, Result};

/// Which clusters are taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Selection {
    /// Those that, together, have the greatest excess of mass.
    ExcessOfMass,
    /// Those that never split.
    Leaves,
}

/// The parameters of a flat clustering.
#[derive(Clone, Copy, Debug)]
pub struct Extraction {
    /// The least weight of a cluster.
    pub min_cluster_size: usize,
    /// Under excess of mass, a heavier cluster gives way to its children.
    pub max_cluster_size: Option<usize>,
    /// Which clusters are taken.
    pub selection: Selection,
    /// A cluster that splits off below this height gives way to an ancestor that does not.
    pub epsilon: f64,
    /// Whether the root can be taken.
    pub allow_single_cluster: bool,
}

/// A flat clustering.
#[derive(Clone, Debug)]
pub struct Flat {
    /// The cluster of each row, numbered by first row with weight, or [`NOISE`].
    pub labels: Vec<i32>,
    /// How strongly each row belongs, from 0 to 1.
    pub probabilities: Vec<f64>,
    /// How far each row's density is below the greatest near it, from 0 to 1 (GLOSH).
    pub outlier_scores: Vec<f64>,
    /// For each label, its cluster of the tree.
    pub selected: Vec<u32>,
    /// For each label, the greatest height at which rows belong to it.
    pub reaches: Vec<f64>,
    /// The condensed tree.
    pub tree: CondensedTree,
}

const NOT_SELECTED: u32 = u32::MAX;

impl Extraction {
    /// Condenses single link by reach, and selects clusters from it.
    pub fn apply(
        &self,
        linkage: &Linkage,
        core_distances: &[f64],
        weights: Option<&[f64]>,
        context: &Context,
    ) -> Result<Flat> {
        let Self { min_cluster_size, epsilon, .. } = *self;
        require!(min_cluster_size > 1, "min_cluster_size", "must be at least 2");
        require!(
            epsilon >= 0.0 && epsilon.is_finite(),
            "cluster_selection_epsilon",
            "is {epsilon}; it must be finite and not negative"
        );
        let weights = Weights::new(weights, linkage.n_leaves())?;
        let tree = CondensedTree::new(
            linkage,
            (core_distances, &weights),
            min_cluster_size as f64,
            context,
        )?;
        let counted = || (0..tree.homes.len()).filter(|&row| weights.of(row) > 0.0);

        // Copies part at height zero. They count as twice as dense as anything else, not infinitely.
        let heights = counted().map(|row| tree.exits[row]).chain(tree.births.iter().copied());
        let least = heights.filter(|&height| height > 0.0).fold(f64::MAX, f64::min) / 2.0;
        // In units of the least height, so that no scale can overflow.
        let density = |height: f64| least / height.max(least);
        let (mut stabilities, mut peaks) =
            (vec![0.0; tree.parents.len()], vec![0.0f64; tree.parents.len()]);
        let born = Vec::from_iter(tree.births.iter().map(|&birth| density(birth)));
        let rows =
            counted().map(|row| (tree.homes[row], density(tree.exits[row]), weights.of(row)));
        let children = (1..tree.parents.len())
            .map(|child| (tree.parents[child], born[child], tree.sizes[child]));
        rows.chain(children).for_each(|(cluster, leaves_at, weight)| {
            stabilities[cluster as usize] += weight * (leaves_at - born[cluster as usize]);
            peaks[cluster as usize] = peaks[cluster as usize].max(leaves_at);
        });
        let owners = self.select(&tree, stabilities);
        let mut summits = peaks.clone();
        for child in (1..summits.len()).rev() {
            summits[tree.parents[child] as usize] =
                summits[tree.parents[child] as usize].max(summits[child]);
        }

        // The root has no birth to bound it, so it keeps the rows that stay to its end.
        let root_reach = || {
            let ends = counted().filter(|&row| tree.homes[row] == 0).map(|row| tree.exits[row]);
            let end = ends.chain(tree.births.get(1).copied()).fold(f64::MAX, f64::min);
            if epsilon > 0.0 { epsilon } else { end }
        };
        let root_reach = if owners[0] == 0 { root_reach() } else { 0.0 };
        let owner_of = |row: usize| {
            Some(owners[tree.homes[row] as usize]).filter(|&owner| {
                owner != NOT_SELECTED && (owner > 0 || tree.exits[row] <= root_reach)
            })
        };
        let (mut numbers, mut selected) = (vec![NOISE; owners.len()], Vec::new());
        for owner in counted().filter_map(owner_of) {
            if numbers[owner as usize] == NOISE {
                numbers[owner as usize] = selected.len() as i32;
                selected.push(owner);
            }
        }
        let share = |row: usize, peak: f64| {
            if peak > 0.0 { (density(tree.exits[row]) / peak).min(1.0) } else { 0.0 }
        };
        let rows = 0..tree.homes.len();
        let reach = |&owner: &u32| {
            if owner == 0 { root_reach } else { tree.births[owner as usize].next_down() }
        };
        Ok(Flat {
            labels: rows
                .clone()
                .map(|row| owner_of(row).map_or(NOISE, |owner| numbers[owner as usize]))
                .collect(),
            probabilities: rows
                .clone()
                .map(|row| owner_of(row).map_or(0.0, |owner| share(row, peaks[owner as usize])))
                .collect(),
            outlier_scores: rows
                .map(|row| 1.0 - share(row, summits[tree.homes[row] as usize]))
                .collect(),
            reaches: selected.iter().map(reach).collect(),
            selected,
            tree,
        })
    }

    /// For each cluster, the selected one that it is in.
    fn select(&self, tree: &CondensedTree, stabilities: Vec<f64>) -> Vec<u32> {
        let count = tree.parents.len();
        let (mut is_wanted, mut below) = (vec![false; count], vec![None; count]);
        let fits = |cluster: usize| {
            self.max_cluster_size
                .is_none_or(|most| tree.sizes[cluster] <= most as f64 * (1.0 + 1e-12))
        };
        let can_take = |cluster: usize| cluster > 0 || self.allow_single_cluster;
        for cluster in (0..count).rev() {
            let children: f64 = below[cluster].unwrap_or(0.0);
            is_wanted[cluster] = can_take(cluster)
                && match self.selection {
                    // The order of the rows changes the rounding of these sums, and must not settle a tie.
                    Selection::ExcessOfMass => {
                        fits(cluster) && stabilities[cluster] >= children * (1.0 - 1e-11)
                    }
                    Selection::Leaves => below[cluster].is_none(),
                };
            if cluster > 0 {
                *below[tree.parents[cluster] as usize].get_or_insert(0.0) +=
                    if is_wanted[cluster] { stabilities[cluster] } else { children };
            }
        }
        is_wanted[0] &= tree.sizes[0] >= self.min_cluster_size as f64 * (1.0 - 1e-12);
        let highest = |is_wanted: &[bool]| {
            let mut owners = vec![NOT_SELECTED; count];
            for cluster in 0..count {
                let above = owners[tree.parents[cluster] as usize];
                owners[cluster] = if above == NOT_SELECTED && is_wanted[cluster] {
                    cluster as u32
                } else {
                    above
                };
            }
            owners
        };
        let owners = highest(&is_wanted);
        let mut is_taken =
            Vec::from_iter((0..count).map(|cluster| owners[cluster] == cluster as u32));
        for cluster in (1..count).rev() {
            let parent = tree.parents[cluster] as usize;
            is_taken[parent] |=
                is_taken[cluster] && tree.births[cluster] < self.epsilon && can_take(parent);
        }
        highest(&is_taken)
    }
}
