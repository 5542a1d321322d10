//! Clusters from shrinking at several scales.
//!
//! At each scale, the connected components of the shrunken rows' dense cells are candidates. Those
//! that are compact on the original rows are accepted unless they overlap an accepted one. The paper
//! takes the most compact first; here those that recur at the most scales go first, which keeps
//! touching clusters apart and large ones whole.

use std::collections::BTreeMap;

use coterie_kernels::{Rows, zeroed};

use super::{Rules, cube};
use crate::data::{Matrix, Weights};
use crate::density::NOISE;
use crate::distance::{Metric, Space};
use crate::error::require;
use crate::neighbors::spanning_tree_among;
use crate::structures::sparse_grid::{Adjacency, Extents, Grouping, distinct_rows};
use crate::structures::{BitSet, Merge};
use crate::{Context, Result};

/// The automatic scales, in cells a side, of which at least the first three are used.
const SCALES: [usize; 15] = [5, 7, 10, 14, 20, 28, 40, 56, 80, 112, 160, 224, 320, 448, 640];

/// By default a cluster has this share of the weight, and [`LEAST_ROWS`].
const LEAST_SHARE: f64 = 0.005;
const LEAST_ROWS: f64 = 5.0;

/// The parameters of clustering by shrinking.
#[derive(Clone, Debug)]
pub struct ShrinkingClustering {
    /// Cells a side at each scale; by default from 5 until the cells around a row hold few others.
    pub n_cells: Option<Vec<usize>>,
    /// The box that the cells divide; by default that of the rows.
    pub bounds: Option<Extents>,
    /// The least weight of a cluster.
    pub min_cluster_size: Option<f64>,
    /// When cells move.
    pub rules: Rules,
}

/// The result of clustering by shrinking.
#[derive(Clone, Debug)]
pub struct ShrinkingClusters {
    /// The cluster of each row, in the order of acceptance, or [`NOISE`].
    pub labels: Vec<i32>,
    /// The compactness of each cluster.
    pub compactness: Vec<f64>,
    /// The cells a side at which each cluster was found.
    pub found_at: Vec<usize>,
    /// The cells a side at each scale.
    pub n_cells: Vec<usize>,
    /// The box that the cells divide.
    pub extents: Extents,
    /// The most rounds made at a scale.
    pub n_iter: usize,
}

/// The candidates of one scale.
struct Scale {
    labels: Vec<i32>,
    sizes: Vec<f64>,
    n_iter: usize,
}

impl ShrinkingClustering {
    /// Clusters the rows.
    pub fn fit(
        &self,
        matrix: &Matrix<'_>,
        weights: Option<&[f64]>,
        context: &Context,
    ) -> Result<ShrinkingClusters> {
        let (len, width) = (matrix.n_rows(), matrix.width());
        let given = self.n_cells.as_deref().unwrap_or(&SCALES);
        require!(!given.is_empty(), "n_cells", "is empty; give at least one scale");
        given.iter().try_for_each(|&n_cells| self.rules.check(n_cells))?;
        let least = self.min_cluster_size.unwrap_or(0.0);
        require!(least >= 0.0, "min_cluster_size", "is {least:?}; it must be 0 or more");
        let weights = Weights::new(weights, len)?;
        let extents = Extents::or_around(self.bounds.as_ref(), matrix, &weights, context)?;
        let positions = cube::in_unit_cube(matrix, &extents, context)?;

        let total: f64 = (0..len).map(|row| weights.of(row)).sum();
        let distinct = distinct_rows(matrix, &weights, context)? as f64;
        // Weights that sum to less than the rows are shares, and not counts.
        let share = LEAST_SHARE.max(LEAST_ROWS / total.max(distinct));
        let least = self.min_cluster_size.unwrap_or(share * total);
        let mut n_cells = given.to_vec();
        if self.n_cells.is_none() {
            let share = (0.25 / distinct.sqrt()).max(LEAST_SHARE / 4.0);
            let data = (Rows::of(&positions, width), &weights);
            n_cells.truncate(3 + cube::count_crowded(data, &SCALES[3..], share, context)?);
        }
        let bytes = len * (8 * width + 4 * n_cells.len());
        context.reserve(bytes, "shrinking at each scale", "use fewer rows or scales")?;
        context.begin("shrinking", n_cells.len().saturating_mul(self.rules.max_iter));
        let (mut scales, mut moved) = (Vec::new(), zeroed(positions.len()));
        for &n_cells in &n_cells {
            moved.copy_from_slice(&positions);
            scales.push(self.candidates(
                (&mut moved, &weights),
                (width, n_cells),
                least,
                context,
            )?);
        }
        drop(moved);

        // A candidate that is alone at its scale has nothing to be apart from.
        let mut rivals = Vec::from_iter((0..scales.len()).filter(|&at| scales[at].sizes.len() > 1));
        let mut accepted = Vec::new();
        if !rivals.is_empty() {
            let rows = Matrix::from_vec(positions, width, context)?;
            let space = Space::new(rows, &Metric::Euclidean, context)?;
            let members = BitSet::from_fn(len, |row| weights.of(row) > 0.0);
            let edges = spanning_tree_among(&space, &members, context)?;
            rivals.sort_by_key(|&at| n_cells[at]);
            accepted = choose(&scales, &rivals, (&edges, &weights), context)?;
        }
        if accepted.is_empty() {
            let all = scales.iter().enumerate().flat_map(|(at, scale)| {
                scale.sizes.iter().enumerate().map(move |(label, &size)| (size, at, label))
            });
            let largest = all.min_by(|a, b| b.0.total_cmp(&a.0));
            accepted.extend(largest.map(|(_, scale, label)| (scale, label, f64::NAN)));
        }

        let mut numbers = Vec::from_iter(scales.iter().map(|scale| vec![NOISE; scale.sizes.len()]));
        (0..).zip(&accepted).for_each(|(number, &(at, label, _))| numbers[at][label] = number);
        let mut labels = vec![NOISE; len];
        for (scale, numbers) in scales.iter().zip(&numbers) {
            for (out, &label) in labels.iter_mut().zip(&scale.labels) {
                *out = numbers.get(label as usize).map_or(*out, |&number| number.max(*out));
            }
        }
        Ok(ShrinkingClusters {
            labels,
            compactness: accepted.iter().map(|cluster| cluster.2).collect(),
            found_at: accepted.iter().map(|cluster| n_cells[cluster.0]).collect(),
            n_cells,
            extents,
            n_iter: scales.iter().fold(0, |most, scale| scale.n_iter.max(most)),
        })
    }

    /// The components of dense cells that weigh `least` or more, after shrinking the positions.
    fn candidates(
        &self,
        (positions, weights): (&mut [f64], &Weights<'_>),
        (width, n_cells): (usize, usize),
        least: f64,
        context: &Context,
    ) -> Result<Scale> {
        let movement = self.rules.shrink((positions, weights), (width, n_cells), drop, context)?;
        let placed = cube::place(Rows::of(positions, width), n_cells, false, context)?;
        let counts = placed.sums(1, |row, sum| sum[0] += weights.of(row), context)?;
        let dense = Vec::from_iter((0..counts.len()).filter(|&c| self.rules.is_dense(counts[c])));
        let (components, count) = placed.cells.take(&dense).components(Adjacency::Full, context)?;
        let mut all_sizes = vec![0.0; count];
        dense.iter().zip(&components).for_each(|(&c, &of)| all_sizes[of as usize] += counts[c]);
        let (mut numbers, mut sizes) = (vec![NOISE; count], Vec::new());
        for (number, size) in numbers.iter_mut().zip(all_sizes).filter(|pair| pair.1 >= least) {
            *number = sizes.len() as i32;
            sizes.push(size);
        }
        let mut of_cells = vec![NOISE; counts.len()];
        dense.iter().zip(components).for_each(|(&c, of)| of_cells[c] = numbers[of as usize]);
        let mut labels = zeroed(positions.len() / width);
        placed.spread((&of_cells, NOISE), &mut labels, context)?;
        Ok(Scale { labels, sizes, n_iter: movement.len() })
    }
}

impl Scale {
    /// For each candidate, the mean length of the tree's edges that leave it over that of the edges
    /// within it. Edges between copies of a row do not count.
    fn compactness(&self, edges: &[Merge]) -> Vec<f64> {
        let mut sums = vec![[(0.0, 0.0); 2]; self.sizes.len()];
        for edge in edges.iter().filter(|edge| edge.height > 0.0) {
            let ends = [edge.a, edge.b].map(|row| self.labels[row as usize]);
            for label in ends.into_iter().filter(|&label| label != NOISE) {
                let sum = &mut sums[label as usize][usize::from(ends[0] != ends[1])];
                *sum = (sum.0 + edge.height, sum.1 + 1.0);
            }
        }
        let mean = |(sum, count): (f64, f64)| sum / count.max(1.0);
        sums.into_iter().map(|[within, leaving]| mean(leaving) / mean(within)).collect()
    }
}

/// The accepted candidates of the scales in `rivals`, as scale, label and compactness.
fn choose(
    scales: &[Scale],
    rivals: &[usize],
    (edges, weights): (&[Merge], &Weights<'_>),
    context: &Context,
) -> Result<Vec<(usize, usize, f64)>> {
    // Rows with the same label at every scale are one piece, and there are few pieces.
    let limits = Vec::from_iter(rivals.iter().map(|&at| (NOISE, scales[at].sizes.len() as i32)));
    let locate = |row: usize, labels: &mut [i32]| {
        labels.iter_mut().zip(rivals).for_each(|(out, &at)| *out = scales[at].labels[row]);
        weights.of(row) > 0.0
    };
    let pieces = Grouping::new(scales[0].labels.len(), &limits, locate, context)?
        .into_grid(|row| weights.of(row), context)?;

    let of_scales = context.map(rivals.iter().enumerate(), |(axis, &at)| {
        let mut members = vec![Vec::new(); scales[at].sizes.len()];
        for piece in 0..pieces.cells().len() {
            if let Some(members) = members.get_mut(pieces.cells().at(piece)[axis] as usize) {
                members.push(piece);
            }
        }
        let support = |members: &[usize], size: f64| -> f64 {
            let mut shared = BTreeMap::new();
            for &piece in members {
                for (&other, &label) in rivals.iter().zip(pieces.cells().at(piece)) {
                    if label != NOISE {
                        *shared.entry((other, label)).or_insert(0.0) += pieces.values()[piece];
                    }
                }
            }
            let jaccard = |((other, label), both): ((usize, i32), f64)| {
                both / (size + scales[other].sizes[label as usize] - both)
            };
            shared.into_iter().map(|overlap| jaccard(overlap).powi(4)).sum()
        };
        let measured = members.into_iter().zip(scales[at].compactness(edges)).enumerate();
        let compact = measured.filter(|(_, (_, compactness))| *compactness > 1.0);
        Ok(Vec::from_iter(compact.map(|(label, (members, compactness))| {
            (support(&members, scales[at].sizes[label]), members, (at, label, compactness))
        })))
    })?;
    let mut candidates = Vec::from_iter(of_scales.into_iter().flatten());
    candidates.sort_by(|a, b| b.0.total_cmp(&a.0));
    let (mut is_taken, mut accepted) = (vec![false; pieces.cells().len()], Vec::new());
    for (_, members, candidate) in candidates {
        if members.iter().all(|&piece| !is_taken[piece]) {
            members.iter().for_each(|&piece| is_taken[piece] = true);
            accepted.push(candidate);
        }
    }
    Ok(accepted)
}
