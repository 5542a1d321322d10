//! k-means with limits on size (Bradley, Bennett and Demiriz 2000), and with pairs of rows that
//! must or cannot share a cluster (Wagstaff, Cardie, Rogers and Schrödl 2001).
//!
//! Rounds alternate as in Lloyd's algorithm, with an [`Assignment`] that meets the constraints in
//! place of the nearest centre. Unlike COP-k-means, it does not stop at a dead end of a greedy
//! pass. A round takes O(n k d) time and O(n k) memory.

use coterie_kernels::Sums;

use super::assignment::{Assignment, Problem};
use super::feasibility;
use super::groups::Groups;
use super::sizes::Sizes;
use crate::context::ranges;
use crate::data::{Matrix, Weights};
use crate::distance::{Metric, Points, Space};
use crate::error::require;
use crate::partitioning::{KMeans, KMeansFit, Start};
use crate::rng::Rng;
use crate::structures::means::{follow, means, scatter};
use crate::{Context, Error, Result};

/// Rounds of plain k-means that settle a random start.
const PLAIN_ROUNDS: usize = 10;

/// Costs that the runs in progress may hold together, if there are several.
const SHARED_COSTS: usize = 1 << 25;

/// The parameters of k-means under constraints.
#[derive(Clone, Debug)]
pub struct ConstrainedKMeans<'a> {
    /// The clusters, the starts and when to stop.
    pub base: KMeans<'a>,
    /// The fewest rows in a cluster: one number, one for each cluster, or none.
    pub min_size: &'a [usize],
    /// The most rows in a cluster, likewise.
    pub max_size: &'a [usize],
    /// Pairs of rows that must share a cluster.
    pub must_link: &'a [[usize; 2]],
    /// Pairs of rows that must not.
    pub cannot_link: &'a [[usize; 2]],
}

impl ConstrainedKMeans<'_> {
    /// Clusters dense rows under the Euclidean metric. Weights count in the means and the cost,
    /// and not in sizes. No cluster is empty, unless there is no constraint: that is plain k-means.
    pub fn fit(
        &self,
        space: &Space<'_>,
        weights: Option<&[f64]>,
        context: &Context,
    ) -> Result<KMeansFit> {
        let matrix = dense(space)?;
        let Self { min_size, max_size, must_link, cannot_link, .. } = *self;
        if min_size.len() + max_size.len() + must_link.len() + cannot_link.len() == 0 {
            return self.base.fit(space, weights, context);
        }
        let (_, checked_weights) = self.base.prepare(space, weights, context)?;
        let (len, k) = (matrix.n_rows(), self.base.n_clusters);
        let problem = &Problem {
            space,
            width: matrix.width(),
            weights: checked_weights,
            sizes: Sizes::new((min_size, max_size), (len, k), 1)?,
            groups: Groups::new(len, must_link, cannot_link)?,
        };
        feasibility::check_counts(&problem.groups, &problem.sizes)?;
        let restarts = self.base.restarts();
        // Part of a round is serial, so whole runs share the threads where memory allows.
        let at_once = (SHARED_COSTS / (len * k)).clamp(1, restarts.min(64));
        problem.reserve(at_once, context)?;
        let (mut best, mut placement) = (None, Vec::new());
        for batch in ranges(restarts, at_once) {
            let starts = context.map(batch.clone(), |run| self.start(problem, run, context))?;
            context.begin("constrained k-means", restarts.saturating_mul(self.base.max_iter));
            let begin = |placement, run: usize| {
                Assignment::new(problem, placement, Rng::new(!self.base.seed, run as u64), context)
            };
            if placement.len() < problem.groups.len() {
                placement = begin(Vec::new(), restarts).first_placement(&starts[0])?;
            }
            context.advance(batch.start.saturating_mul(self.base.max_iter));
            let fits = context.map(batch.zip(starts), |(run, centres)| {
                self.run(problem, begin(placement.clone(), run), centres, context)
            })?;
            best = best.into_iter().chain(fits).min_by(|a, b| a.inertia.total_cmp(&b.inertia));
        }
        best.ok_or_else(|| Error::parameter("n_init", "must be at least 1"))
    }

    /// The first centres of a run. Of random ones, those with more rows get the higher limits.
    fn start(&self, problem: &Problem<'_>, run: usize, context: &Context) -> Result<Vec<f64>> {
        let (k, weights) = (self.base.n_clusters, problem.weights.values());
        if let Start::Given(_) = self.base.start {
            return self.base.seeds(problem.space, weights, context);
        }
        let seed = Rng::new(self.base.seed, run as u64).seed();
        let plain = KMeans { n_init: 1, max_iter: PLAIN_ROUNDS, seed, ..self.base.clone() };
        let fit = plain.fit(problem.space, weights, context)?;
        let mut counts = vec![0; k];
        fit.labels.iter().for_each(|&label| counts[label as usize] += 1);
        let (mut found, mut wanted) = (Vec::from_iter(0..k), Vec::from_iter(0..k));
        found.sort_by_key(|&cluster| counts[cluster]);
        wanted.sort_by_key(|&cluster| problem.sizes.least[cluster] + problem.sizes.most[cluster]);
        // With too few distinct rows, some centres start as copies.
        let plain = Vec::from_iter(fit.centres.chunks(fit.width).cycle().take(k));
        let mut centres = plain.clone();
        wanted.into_iter().zip(found).for_each(|(to, from)| centres[to] = plain[from]);
        Ok(centres.concat())
    }

    fn run(
        &self,
        problem: &Problem<'_>,
        mut assignment: Assignment<'_>,
        mut centres: Vec<f64>,
        context: &Context,
    ) -> Result<KMeansFit> {
        let (matrix, width) = (dense(problem.space)?, problem.width);
        let (rows, weights) = (&matrix.rows(), &problem.weights);
        let cost = |labels: &[u32], centres: &[f64]| -> Result<f64> {
            let term = |row, squared| weights.of(row) * squared;
            Ok(scatter(rows, (labels, centres), term, context)?.iter().sum())
        };
        let mut sums = Sums::new(self.base.n_clusters, width);
        let mut labels = assignment.assign(&centres, false)?;
        follow(&mut sums, (rows, weights), (None, &labels), context)?;
        let whole = sums.total();
        let variance = cost(&vec![0; rows.len], &means(&whole, width))? / whole.weight(0);
        let (mut n_iter, mut mean) = (0, vec![0.0; width]);
        loop {
            context.check()?;
            context.advance(1);
            n_iter += 1;
            let mut shift = 0.0;
            // A cluster of weightless rows has no mean, and keeps its centre.
            for (at, centre) in centres.chunks_mut(width).enumerate() {
                if sums.sizes()[at] > 0 {
                    sums.mean(at, &mut mean);
                    for (old, &new) in centre.iter_mut().zip(&mean) {
                        let new =
                            if matrix.is_single_precision() { f64::from(new as f32) } else { new };
                        shift += (new - std::mem::replace(old, new)).powi(2);
                    }
                }
            }
            let is_last =
                n_iter == self.base.max_iter || shift <= self.base.tol * variance / width as f64;
            let before = std::mem::replace(&mut labels, assignment.assign(&centres, is_last)?);
            if is_last || labels == before {
                break;
            }
            follow(&mut sums, (rows, weights), (Some(&before), &labels), context)?;
        }
        context.advance(self.base.max_iter - n_iter);
        Ok(KMeansFit { inertia: cost(&labels, &centres)?, centres, width, labels, n_iter })
    }
}

/// The cheapest labels of rows for fitted centres, within limits on size as in the fit's
/// parameters. A cluster may be empty.
pub fn nearest_within_sizes(
    space: &Space<'_>,
    centres: &Matrix<'_>,
    limits: (&[usize], &[usize]),
    context: &Context,
) -> Result<Vec<u32>> {
    let (len, width) = (space.n_rows(), dense(space)?.width());
    Space::new(centres.clone(), &Metric::Euclidean, context)?.check_comparable(space)?;
    let (weights, groups) = (Weights::new(None, len)?, Groups::new(len, &[], &[])?);
    let sizes = Sizes::new(limits, (len, centres.n_rows()), 0)?;
    let problem = Problem { space, width, weights, groups, sizes };
    problem.reserve(1, context)?;
    Assignment::new(&problem, Vec::new(), Rng::new(0, 0), context).assign(&centres.to_vec(), true)
}

fn dense<'s>(space: &'s Space<'_>) -> Result<&'s Matrix<'s>> {
    require!(!Points::of(space)?.is_cosine(), "metric", "must be Euclidean");
    match space {
        Space::Vectors(vectors) => Ok(vectors.matrix()),
        _ => Err(Error::Data("constrained k-means needs dense rows".into())),
    }
}
