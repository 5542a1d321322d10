//! The operators of genetic clustering, for a whole population at once: the bit-map crossover
//! (Dunham 2003), and the mutation and the k-means step of Krishna and Murty (1999).
//!
//! The caller selects parents and decides when to stop. Every [`Solution`] is a partition into
//! non-empty clusters, with its sum of squared distances to the means. A child takes O(n k d) with
//! the k-means step and O(n d) without, and four bytes a row.

use std::sync::Arc;

use coterie_kernels::{Rows, Sums, TILE, zeroed};

use super::{KMeans, Start};
use crate::context::ranges;
use crate::data::Weights;
use crate::distance::{Block, Space, Vectors};
use crate::error::require;
use crate::neighbors::{Assigner, Assignment};
use crate::rng::Rng;
use crate::structures::means;
use crate::{Context, Error, Result};

/// Up to this many values, whole children are shared among the threads, not the rows of each.
const SMALL_DATA: usize = 1 << 21;

/// Rows that mutate from one random stream.
const MUTATION_ROWS: usize = 1 << 13;

/// Above 1, so that a guided mutation can choose the furthest cluster too.
const REACH: f64 = 1.01;

/// Assignments that share a sketch. They are unrelated, so this is too few for keeping bounds.
const PASSES: usize = 7;

/// A partition of the rows into non-empty clusters.
#[derive(Debug)]
pub struct Solution {
    labels: Vec<u32>,
    means: Vec<f64>,
    cost: f64,
    sums: Sums,
}

impl Solution {
    /// The cluster of each row.
    pub fn labels(&self) -> &[u32] {
        &self.labels
    }

    /// The means, one after another.
    pub fn means(&self) -> &[f64] {
        &self.means
    }

    /// The weighted sum of squared distances from the rows to their means.
    pub fn cost(&self) -> f64 {
        self.cost
    }
}

/// Two clusters of one solution, read as strings of bits, exchange their tails.
#[derive(Clone, Copy, Debug)]
pub struct Crossover {
    /// The two clusters.
    pub clusters: [u32; 2],
    /// The first row of the tails.
    pub cut: usize,
}

/// Each row is drawn with some probability, and moves unless it is alone in its cluster.
#[derive(Clone, Copy, Debug)]
pub enum Mutation {
    /// To any other cluster.
    Uniform(f64),
    /// To a cluster drawn in proportion to how much nearer its mean is than the furthest.
    Guided(f64),
}

/// How a child is made from its parent, in this order.
#[derive(Clone, Copy, Debug)]
pub struct Breeding {
    /// If it would empty a cluster, it is not made.
    pub crossover: Option<Crossover>,
    /// Guided by the means from before it.
    pub mutation: Option<Mutation>,
    /// Whether rows then go to their nearest means.
    pub kmeans_step: bool,
}

/// The rows that solutions are made for.
pub struct Genetic<'a> {
    space: &'a Space<'a>,
    vectors: &'a Vectors<'a>,
    rows: Rows<'a>,
    weights: Weights<'a>,
    n_clusters: usize,
    assigner: Assigner<'a>,
    context: &'a Context<'a>,
}

impl<'a> Genetic<'a> {
    /// For partitions of Euclidean rows.
    pub fn new(
        space: &'a Space<'a>,
        weights: Option<&'a [f64]>,
        n_clusters: usize,
        context: &'a Context<'a>,
    ) -> Result<Self> {
        let vectors = match space {
            Space::Vectors(vectors) if vectors.is_euclidean() => vectors,
            _ => {
                return Err(Error::parameter("metric", "must be euclidean for genetic clustering"));
            }
        };
        space.check_for_fitting()?;
        let rows = vectors.rows();
        let weights = Weights::new(weights, rows.len)?;
        let counted = (0..rows.len).filter(|&row| weights.of(row) > 0.0).count();
        require!(
            (1..=counted).contains(&n_clusters),
            "n_clusters",
            "is {n_clusters}; it must be from 1 to the rows that count (n_samples={counted})"
        );
        let assigner = Assigner::new(vectors, (n_clusters, &[]), PASSES, context)?;
        Ok(Self { space, vectors, rows, weights, n_clusters, assigner, context })
    }

    /// A first population: the rows of nearest centres from a `start`, or random partitions.
    pub fn populate(
        &self,
        size: usize,
        start: Option<&Start<'_>>,
        seed: u64,
    ) -> Result<Vec<Arc<Solution>>> {
        // Parents and children live side by side.
        self.reserve(size.saturating_mul(2))?;
        let distinct = if matches!(start, Some(Start::Given(_))) { size.min(1) } else { size };
        let solutions = self.each(distinct, |_, member| {
            let rng = &mut Rng::new(seed, member as u64);
            let Some(start) = start else {
                return self.finish(self.draft(self.random_partition(rng), None)?);
            };
            let seed = rng.seed();
            let kmeans =
                KMeans { start: start.clone(), max_iter: 1, seed, ..KMeans::new(self.n_clusters) };
            let fit = kmeans.fit(self.space, self.weights.values(), self.context)?;
            let mut draft = self.draft(fit.labels, None)?;
            self.refill(&mut draft, fit.centres)?;
            self.finish(draft)
        })?;
        Ok(solutions.iter().cycle().take(size).cloned().collect())
    }

    /// A child of each parent, which must be a solution for these rows.
    pub fn breed(
        &self,
        parents: &[(Arc<Solution>, Breeding)],
        seed: u64,
    ) -> Result<Vec<Arc<Solution>>> {
        let shape = (self.rows.len, self.n_clusters * self.rows.width, self.n_clusters);
        for (parent, breeding) in parents {
            let found = (parent.labels.len(), parent.means.len(), parent.sums.sizes().len());
            require!(found == shape, "parents", "belong to other rows");
            let fits = |Crossover { clusters, cut }| {
                cut <= shape.0 && clusters.iter().all(|&one| (one as usize) < shape.2)
            };
            require!(breeding.crossover.is_none_or(fits), "crossover", "is out of range");
            if let Some(Mutation::Uniform(rate) | Mutation::Guided(rate)) = breeding.mutation {
                require!(
                    (0.0..=1.0).contains(&rate),
                    "mutation_rate",
                    "is {rate}; it must be from 0 to 1"
                );
            }
        }
        self.reserve(parents.len())?;
        self.each(parents.len(), |run, member| {
            let (parent, breeding) = &parents[member];
            let mut draft = Draft { labels: parent.labels.clone(), sums: parent.sums.clone() };
            if let Some(crossover) = breeding.crossover {
                let crossed = self.draft(crossover.apply(&draft.labels), Some(&draft))?;
                if !crossed.sums.sizes().contains(&0) {
                    draft = crossed;
                }
            }
            if let Some(mutation) = breeding.mutation {
                self.mutate(&mut draft, mutation, (seed, member))?;
            }
            if breeding.kmeans_step {
                let centres = means::means(&draft.sums, self.rows.width);
                let run = run.get_or_insert_with(|| Assignment::new(self.rows.len));
                self.assigner.assign(&centres, run, self.context)?;
                draft = self.draft(run.labels.clone(), Some(&draft))?;
                self.refill(&mut draft, centres)?;
            }
            if draft.labels == parent.labels { Ok(parent.clone()) } else { self.finish(draft) }
        })
    }

    fn reserve(&self, solutions: usize) -> Result<()> {
        let each = 4 * self.rows.len + 24 * self.n_clusters * (self.rows.width + 2) + 256;
        self.context.reserve(
            each.saturating_mul(solutions),
            "the population",
            "lower population_size",
        )
    }

    fn each(
        &self,
        count: usize,
        make: impl Fn(&mut Option<Assignment>, usize) -> Result<Arc<Solution>> + Sync,
    ) -> Result<Vec<Arc<Solution>>> {
        let size = if self.rows.len * self.rows.width <= SMALL_DATA { 1 } else { count.max(1) };
        let made = self.context.map_with(
            ranges(count, size),
            || None,
            |run, members| members.map(|member| make(run, member)).collect::<Result<Vec<_>>>(),
        )?;
        Ok(made.concat())
    }

    fn random_partition(&self, rng: &mut Rng) -> Vec<u32> {
        let Self { rows, weights, n_clusters, .. } = self;
        let mut labels: Vec<u32> = (0..rows.len).map(|_| below(*n_clusters, rng) as u32).collect();
        let mut founders: Vec<usize> = (0..rows.len).filter(|&row| weights.of(row) > 0.0).collect();
        for cluster in 0..*n_clusters {
            labels[founders.swap_remove(below(founders.len(), rng))] = cluster as u32;
        }
        labels
    }

    /// Labels with their sums, made from those `before` by visiting only the rows that differ.
    fn draft(&self, labels: Vec<u32>, before: Option<&Draft>) -> Result<Draft> {
        let mut sums = before.map_or_else(
            || Sums::new(self.n_clusters, self.rows.width),
            |draft| draft.sums.clone(),
        );
        let change = (before.map(|draft| draft.labels.as_slice()), labels.as_slice());
        means::follow(&mut sums, (&self.rows, &self.weights), change, self.context)?;
        Ok(Draft { labels, sums })
    }

    fn finish(&self, Draft { labels, sums }: Draft) -> Result<Arc<Solution>> {
        let means = means::means(&sums, self.rows.width);
        let cost = self.assigner.cost(&means, &labels, &self.weights, self.context)?;
        Ok(Arc::new(Solution { labels, means, cost, sums }))
    }

    fn mutate(
        &self,
        draft: &mut Draft,
        mutation: Mutation,
        (seed, member): (u64, usize),
    ) -> Result<()> {
        let Self { rows, n_clusters, context, .. } = *self;
        let (Mutation::Uniform(rate) | Mutation::Guided(rate)) = mutation;
        if rate == 0.0 || n_clusters == 1 {
            return Ok(());
        }
        let (means, columns) =
            (means::means(&draft.sums, rows.width), Vec::from_iter(0..rows.width));
        let means = Block::of(
            &Rows::of(&means, rows.width),
            (0..n_clusters as u32).collect(),
            &columns,
            context,
        )?;
        let scratch = || (rows.scratch(), vec![[0.0; TILE]; means.n_tiles()]);
        let moves = context.map_with(
            ranges(rows.len, MUTATION_ROWS),
            scratch,
            |(values, distances), span| {
                let (mut rng, mut moves) =
                    (Rng::new(seed, (member as u64) << 32 | span.start as u64), Vec::new());
                // The gaps between the rows drawn are geometric.
                let (mut undrawn, scale) = (span, (-rate).ln_1p().recip());
                while let Some(row) = undrawn.nth(((1.0 - rng.uniform()).ln() * scale) as usize) {
                    let cluster = if let Mutation::Guided(_) = mutation {
                        self.vectors.norm().measure(
                            rows.load(row, values),
                            means.coordinates().columns(),
                            distances,
                        );
                        draw_near(&mut distances.as_flattened_mut()[..n_clusters], &mut rng)
                    } else {
                        Some(
                            (draft.labels[row] as usize + 1 + below(n_clusters - 1, &mut rng))
                                % n_clusters,
                        )
                    };
                    moves.extend(cluster.map(|cluster| (row, cluster)));
                }
                Ok(moves)
            },
        )?;
        let (mut labels, mut sizes) = (draft.labels.clone(), draft.sums.sizes().to_vec());
        for (row, to) in moves.into_iter().flatten() {
            let (from, counts) = (labels[row] as usize, i64::from(self.weights.of(row) > 0.0));
            if sizes[from] > counts {
                sizes[from] -= counts;
                sizes[to] += counts;
                labels[row] = to as u32;
            }
        }
        *draft = self.draft(labels, Some(draft))?;
        Ok(())
    }

    /// Gives each empty cluster the furthest row of the cluster that costs most around `centres`.
    fn refill(&self, draft: &mut Draft, centres: Vec<f64>) -> Result<()> {
        let Self { rows, weights, n_clusters, context, .. } = *self;
        if !draft.sums.sizes().contains(&0) {
            return Ok(());
        }
        let mut squared = zeroed(rows.len);
        self.assigner.squared_to_own(&centres, &draft.labels, &mut squared, context)?;
        let (mut members, mut costs) = (vec![Vec::new(); n_clusters], vec![0.0; n_clusters]);
        for (row, &label) in
            draft.labels.iter().enumerate().filter(|&(row, _)| weights.of(row) > 0.0)
        {
            members[label as usize].push(row);
            costs[label as usize] += weights.of(row) * squared[row];
        }
        let mut labels = draft.labels.clone();
        for empty in (0..n_clusters).filter(|&cluster| draft.sums.sizes()[cluster] == 0) {
            context.check()?;
            // There are no more clusters than rows that count, so one has a row to spare.
            let donors = (0..n_clusters).filter(|&cluster| members[cluster].len() > 1);
            let donor = donors.max_by(|&a, &b| costs[a].total_cmp(&costs[b])).unwrap_or(0);
            let spare = &mut members[donor];
            let furthest =
                (0..spare.len()).max_by(|&a, &b| squared[spare[a]].total_cmp(&squared[spare[b]]));
            let row = spare.swap_remove(furthest.unwrap_or(0));
            costs[donor] -= weights.of(row) * squared[row];
            labels[row] = empty as u32;
        }
        *draft = self.draft(labels, Some(draft))?;
        Ok(())
    }
}

/// Labels and their sums, on the way to a solution.
struct Draft {
    labels: Vec<u32>,
    sums: Sums,
}

impl Crossover {
    fn apply(self, labels: &[u32]) -> Vec<u32> {
        let ([a, b], mut labels) = (self.clusters, labels.to_vec());
        for label in &mut labels[self.cut..] {
            *label ^= if *label == a || *label == b { a ^ b } else { 0 };
        }
        labels
    }
}

fn below(limit: usize, rng: &mut Rng) -> usize {
    (rng.uniform() * limit as f64) as usize
}

/// Draws a cluster for a guided mutation from the squared distances; none if all are zero.
fn draw_near(distances: &mut [f64], rng: &mut Rng) -> Option<usize> {
    distances.iter_mut().for_each(|distance| *distance = distance.sqrt());
    let (furthest, total) =
        distances.iter().fold((0f64, 0.0), |(most, total), &one| (most.max(one), total + one));
    let mut left = rng.uniform() * (REACH * furthest * distances.len() as f64 - total);
    distances.iter().position(|distance| {
        left -= REACH * furthest - distance;
        left < 0.0
    })
}
