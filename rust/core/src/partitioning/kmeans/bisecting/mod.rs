//! Bisecting k-means (Steinbach, Karypis and Kumar 2000).
//!
//! One cluster at a time is split by 2-means, the best of several trials, until there are enough.
//! A level of the tree costs one 2-means on all rows, so balanced splits take O(n d log k). Memory
//! is a copy of the largest cluster below the root.

mod tree;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use coterie_kernels::zeroed;

use super::lloyd::Lloyd;
use super::seeding::Sampler;
use super::{KMeans, KMeansFit, Start, inertia};
use crate::data::Weights;
use crate::distance::{Points, Space};
use crate::error::require;
use crate::neighbors::{Assigner, Assignment};
use crate::rng::Rng;
use crate::{Context, Result};
pub use tree::{SplitTree, descend};
use tree::{divide, first_children, leaves};

/// A large cluster's split starts from the best of this many on a sample of its rows.
const REHEARSALS: usize = 4;

/// The sample has one row in this many, within the limits below.
const SAMPLE_SHARE: usize = 24;
const LEAST_SAMPLED: usize = 24;
const MOST_SAMPLED: usize = 2048;

/// `tol` is a share of the mean variance of the columns, as in k-means, but counts no more columns
/// than this: the variance of one word in thousands would make a split run on for nothing.
const MOST_COLUMNS_COUNTED: usize = 8;

/// Splits of up to this many values are made side by side, and at most this many at once.
const SMALL_SPLIT: usize = 1 << 23;
const MOST_AHEAD: usize = 16;

/// Which cluster is split next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    /// The one of greatest weight.
    Largest,
    /// The least cohesive: that of greatest inertia.
    BiggestInertia,
}

/// The parameters of bisecting k-means.
#[derive(Clone, Debug)]
pub struct BisectingKMeans<'a> {
    /// `n_clusters` is the number of leaves; the rest is for each split.
    pub base: KMeans<'a>,
    /// Which cluster is split next.
    pub strategy: Strategy,
}

/// Rows with their weights.
type Part<'a> = (Points<'a>, Weights<'a>);

/// Rows prepared for 2-means, and the state of one run on them.
type Run<'r, 'a> = (&'r Assigner<'a>, &'r mut Assignment);

/// One or two clusters, with the sum of squared distances and the weight of each.
struct Sides {
    fit: KMeansFit,
    costs: [f64; 2],
    totals: [f64; 2],
}

impl BisectingKMeans<'_> {
    /// Clusters rows under the Euclidean or the cosine metric. Leaves are numbered from left to
    /// right, and a row's label is that of its leaf, whose centre need not be the nearest of all.
    pub fn fit(
        &self,
        space: &Space<'_>,
        weights: Option<&[f64]>,
        context: &Context,
    ) -> Result<(KMeansFit, SplitTree)> {
        require!(
            !matches!(self.base.start, Start::Given(_)),
            "init",
            "must be k-means++ or random for bisecting"
        );
        let (points, weights) = self.base.prepare(space, weights, context)?;
        let (len, width) = points.shape();
        let mut growth = Growth {
            tree: SplitTree::default(),
            members: Vec::new(),
            queue: BinaryHeap::new(),
            strategy: self.strategy,
        };
        let (assigner, mut first_row) = (Assigner::new(points, (1, &[]), 2, context)?, Vec::new());
        points.push_row(0, &mut first_row);
        let whole = Lloyd::new(&assigner, weights, (first_row, Assignment::new(len)), context);
        let whole = Sides::of(whole.converge(1, 0.0, None)?, &assigner, &weights, context)?;
        growth.add_nodes(&Vec::from_iter(0..len as u32), &whole);

        let (mut n_iter, mut ready) = (0, BTreeMap::new());
        while growth.tree.splits.len() + 1 < self.base.n_clusters {
            let Some((_, Reverse(node))) = growth.queue.pop() else { break };
            context.begin("bisecting", self.base.n_clusters);
            context.advance(growth.tree.splits.len());
            context.check()?;
            if !ready.contains_key(&node) {
                let nodes = growth.likely_next(node, self.base.n_clusters, points, &ready);
                let halves = context.map(nodes.iter(), |&node| {
                    let spread = growth.tree.inertias[node] / growth.tree.weights[node];
                    let variance = spread / width.min(MOST_COLUMNS_COUNTED) as f64;
                    let rng = &mut Rng::new(self.base.seed, node as u64);
                    let mut split = |part: Part<'_>| self.split(part, variance, rng, context);
                    match node {
                        0 => split((points, weights)),
                        _ => with_rows((points, weights), &growth.members[node], context, split),
                    }
                })?;
                ready.extend(nodes.into_iter().zip(halves));
            }
            let Some(halves) = ready.remove(&node) else { break };
            let rows = std::mem::take(&mut growth.members[node]);
            if halves.fit.centres.len() == width {
                // Its rows are all the same.
                growth.members[node] = rows;
            } else {
                n_iter = n_iter.max(halves.fit.n_iter);
                growth.tree.splits.push(node as u32);
                growth.add_nodes(&rows, &halves);
            }
        }

        let Growth { mut tree, members, .. } = growth;
        tree.inertias.iter_mut().for_each(|cost| *cost = inertia(points, *cost));
        let mut fit =
            KMeansFit { centres: Vec::new(), width, labels: zeroed(len), inertia: 0.0, n_iter };
        for (label, leaf) in (0..).zip(leaves(&first_children(&tree.splits)?)) {
            members[leaf].iter().for_each(|&row| fit.labels[row as usize] = label);
            fit.centres.extend_from_slice(&tree.centres[leaf * width..][..width]);
            fit.inertia += tree.inertias[leaf];
        }
        Ok((fit, tree))
    }

    /// The best of `n_init` runs of 2-means.
    fn split(
        &self,
        part: Part<'_>,
        variance: f64,
        rng: &mut Rng,
        context: &Context,
    ) -> Result<Sides> {
        let ((len, width), n_init) = (part.0.shape(), self.base.n_init);
        let size = (len / SAMPLE_SHARE).min(MOST_SAMPLED);
        self.best_of(n_init, part, variance, context, |run| {
            if size < LEAST_SAMPLED {
                return self.seed(run, &part.1, rng, context);
            }
            let mut sampled = Sampler::new(len, &part.1).draw(size, rng);
            sampled.sort_unstable();
            let sample = part.0.take(&sampled, context)?;
            let sample = (Points::of(&sample)?, Weights::trusted(None));
            // Fewer rows than columns show no direction that chance would not.
            let centres = if size < width {
                let assigner = Assigner::new(sample.0, (2, &[]), 1, context)?;
                self.seed((&assigner, &mut Assignment::new(size)), &sample.1, rng, context)?
            } else {
                let start = |run: Run<'_, '_>| self.seed(run, &sample.1, rng, context);
                self.best_of(REHEARSALS, sample, variance, context, start)?.fit.centres
            };
            // A sample of copies says nothing about where the other rows are.
            let found = Some(centres).filter(|both| both[..width] != both[both.len() - width..]);
            found.map_or_else(|| self.seed(run, &part.1, rng, context), Ok)
        })
    }

    fn seed(
        &self,
        run: Run<'_, '_>,
        weights: &Weights<'_>,
        rng: &mut Rng,
        context: &Context,
    ) -> Result<Vec<f64>> {
        KMeans { n_clusters: 2, ..self.base.clone() }
            .first_centres(run, &None, weights, rng, context)
    }

    fn best_of(
        &self,
        trials: usize,
        (points, weights): Part<'_>,
        variance: f64,
        context: &Context,
        mut start: impl FnMut(Run<'_, '_>) -> Result<Vec<f64>>,
    ) -> Result<Sides> {
        let KMeans { max_iter, tol, .. } = self.base;
        let assigner = Assigner::new(points, (2, &[]), max_iter.saturating_add(1), context)?;
        let mut trial = || {
            let mut assignment = Assignment::new(points.shape().0);
            let centres = start((&assigner, &mut assignment))?;
            let fit = Lloyd::new(&assigner, weights, (centres, assignment), context).converge(
                max_iter,
                tol,
                Some(variance),
            )?;
            Sides::of(fit, &assigner, &weights, context)
        };
        let first = trial()?;
        (1..trials).try_fold(first, |best, _| {
            let next = trial()?;
            Ok(if next.costs[0] + next.costs[1] < best.costs[0] + best.costs[1] {
                next
            } else {
                best
            })
        })
    }
}

/// Works on a copy of some rows.
fn with_rows<T>(
    (points, weights): Part<'_>,
    rows: &[u32],
    context: &Context,
    work: impl FnOnce(Part<'_>) -> Result<T>,
) -> Result<T> {
    let copy = points.take(rows, context)?;
    let weights: Option<Vec<f64>> =
        weights.values().map(|all| rows.iter().map(|&row| all[row as usize]).collect());
    work((Points::of(&copy)?, Weights::trusted(weights.as_deref())))
}

impl Sides {
    fn of(
        fit: KMeansFit,
        assigner: &Assigner<'_>,
        weights: &Weights<'_>,
        context: &Context,
    ) -> Result<Self> {
        let mut squared = zeroed(fit.labels.len());
        assigner.squared_to_own(&fit.centres, &fit.labels, &mut squared, context)?;
        let (mut costs, mut totals) = ([0.0; 2], [0.0; 2]);
        for (row, (&label, squared)) in fit.labels.iter().zip(squared).enumerate() {
            // Without a branch, which would be mispredicted half the time.
            let second = f64::from(label);
            for (side, share) in [1.0 - second, second].into_iter().enumerate() {
                costs[side] += share * weights.of(row) * squared;
                totals[side] += share * weights.of(row);
            }
        }
        Ok(Self { fit, costs, totals })
    }
}

struct Growth {
    /// Its inertias are sums of squared distances until it is grown.
    tree: SplitTree,
    /// The rows of each leaf.
    members: Vec<Vec<u32>>,
    /// Leaves that may yet be split, by the bits of their priority, and then the oldest first.
    queue: BinaryHeap<(u64, Reverse<usize>)>,
    strategy: Strategy,
}

impl Growth {
    /// `node`, which is split next, and small leaves that will very likely follow. A small split
    /// cannot keep several threads busy, so these are made side by side, ahead of their turn.
    fn likely_next(
        &self,
        node: usize,
        n_clusters: usize,
        points: Points<'_>,
        ready: &BTreeMap<usize, Sides>,
    ) -> Vec<usize> {
        let is_small = |node: usize| self.members[node].len() * points.cycles() <= SMALL_SPLIT;
        let room =
            (n_clusters - 1 - self.tree.splits.len()).saturating_sub(ready.len()).min(MOST_AHEAD);
        // The heap's first entries are its greatest ones, near enough.
        let rivals =
            self.queue.as_slice().iter().take(2 * MOST_AHEAD).map(|&(_, Reverse(rival))| rival);
        let mut rivals: Vec<usize> = rivals
            .filter(|&rival| is_small(node) && is_small(rival) && !ready.contains_key(&rival))
            .filter(|&rival| self.priority(rival) >= self.priority(node) / 2.0)
            .collect();
        rivals.sort_by(|&a, &b| self.priority(b).total_cmp(&self.priority(a)));
        [node].into_iter().chain(rivals).take(room.max(1)).collect()
    }

    fn priority(&self, node: usize) -> f64 {
        match self.strategy {
            Strategy::Largest => self.tree.weights[node],
            Strategy::BiggestInertia => self.tree.inertias[node],
        }
    }

    /// Adds a leaf for each of the clusters found among `rows`.
    fn add_nodes(&mut self, rows: &[u32], Sides { fit, costs, totals }: &Sides) {
        self.tree.centres.extend_from_slice(&fit.centres);
        for (side, members) in
            divide(rows, &fit.labels).into_iter().enumerate().take(fit.centres.len() / fit.width)
        {
            let node = self.members.len();
            self.tree.inertias.push(costs[side]);
            self.tree.weights.push(totals[side]);
            if costs[side] > 0.0 && members.len() > 1 {
                self.queue.push((self.priority(node).to_bits(), Reverse(node)));
            }
            self.members.push(members);
        }
    }
}
