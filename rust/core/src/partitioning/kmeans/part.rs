//! What one pass of k-means asks of one part of the rows.

use std::collections::BinaryHeap;

use coterie_kernels::Sums;

use super::Notes;
use super::repair::Furthest;
use crate::context::{ranges, task_rows};
use crate::data::{Matrix, Weights};
use crate::distance::{Points, Space, ToCentres};
use crate::error::require;
use crate::neighbors::Assigner;
use crate::{Context, Result};

/// The most tasks that add up rows; each needs sums of its own.
const MOST_TASKS: usize = 16;

/// Values in one call of a kernel.
const BLOCK_VALUES: usize = 1 << 16;

/// What some rows add up to, by nearest centre.
#[derive(Clone, Debug)]
pub struct Tally {
    /// The sums of the clusters.
    pub sums: Sums,
    /// The weighted sum of squared distances to the centres.
    pub cost: f64,
    /// Whether all the rows are `f32`.
    pub is_single_precision: bool,
}

impl Tally {
    /// Takes in the tally of other rows, for the same centres.
    pub fn merge(&mut self, other: &Self) {
        self.sums.merge(&other.sums);
        self.cost += other.cost;
        self.is_single_precision &= other.is_single_precision;
    }

    /// The means of the clusters that have rows, one after another, and their weights.
    pub fn means(&self, width: usize) -> (Vec<f64>, Vec<f64>) {
        let sizes = self.sums.sizes();
        let filled: Vec<_> = (0..sizes.len()).filter(|&cluster| sizes[cluster] > 0).collect();
        let mut means = vec![0.0; filled.len() * width];
        means.chunks_mut(width).zip(&filled).for_each(|(mean, &at)| self.sums.mean(at, mean));
        (means, filled.iter().map(|&cluster| self.sums.weight(cluster)).collect())
    }
}

/// A row that could refill an empty cluster: its squared distance, its coordinates, its cluster,
/// and the number of its copies.
pub type FarRow = (f64, Vec<f64>, u32, i64);

/// The coordinates of a far row, and the empty cluster that it goes to.
pub type Move = (Vec<f64>, u32);

/// The keys of drawn rows in rising order, and the rows one after another.
pub type Drawn = (Vec<f64>, Vec<f64>);

/// A squared distance, coordinates, and the rows that have them.
type Copies = (f64, Vec<f64>, Vec<usize>);

/// Some rows, each with its nearest centre.
#[derive(Debug)]
pub struct Part<'a> {
    assigner: Assigner<'a>,
    weights: Weights<'a>,
    centres: Vec<f64>,
    labels: Vec<u32>,
}

impl<'a> Part<'a> {
    /// Assigns the rows. `notes` must be about no others.
    pub fn new(
        (space, weights): (&'a Space<'_>, Option<&'a [f64]>),
        centres: &Matrix<'_>,
        notes: Option<&mut Notes>,
        context: &Context,
    ) -> Result<Self> {
        let (points, count) = (super::fitted::points_like(space, centres)?, centres.n_rows());
        let weights = Weights::new(weights, space.n_rows())?;
        let bytes = 48 * count * centres.width() + 32 * space.n_rows();
        context.reserve(bytes, "k-means", "use smaller partitions, or fewer clusters")?;
        let values = centres.to_vec();
        let assigner = Assigner::new(points, (count, &values), 1, context)?;
        let labels = match (notes, points) {
            (Some(notes), Points::Dense(vectors)) => notes.nearest(vectors, centres, context)?,
            _ => assigner.nearest(&values, context)?,
        };
        Ok(Self { assigner, weights, centres: values, labels })
    }

    /// The tally, once the rows named in `moves` have changed cluster.
    pub fn tally(mut self, moves: &[Move], context: &Context) -> Result<Tally> {
        if !moves.is_empty() {
            let count = self.n_centres();
            require!(moves.iter().all(|to| (to.1 as usize) < count), "moves", "name no cluster");
            for (_, row, copies) in self.furthest(context)? {
                if let Some((_, cluster)) = moves.iter().find(|(moved, _)| *moved == row) {
                    copies.iter().for_each(|&copy| self.labels[copy] = *cluster);
                }
            }
        }
        self.add_up(|| (), |(), _, _| (), context).map(|(tally, _)| tally)
    }

    /// The furthest distinct rows, one for each centre. A repair passes over at most one row of
    /// each cluster that has rows, so it needs no more.
    pub fn far_rows(&self, context: &Context) -> Result<Vec<FarRow>> {
        let described = self.furthest(context)?.into_iter().map(|(squared, row, copies)| {
            (squared, row, self.labels[copies[0]], copies.len() as i64)
        });
        Ok(described.collect())
    }

    /// The tally, and `count` rows drawn by weight or, `by_cost`, by weighted squared distance.
    /// Each row has a number in `uniform`. The least keys of several parts are a draw from all.
    pub fn draw(
        &self,
        uniform: &[f64],
        (count, by_cost): (usize, bool),
        context: &Context,
    ) -> Result<(Tally, Drawn)> {
        require!(uniform.len() == self.labels.len(), "uniform", "must have a value for each row");
        let offer = |race: &mut Race, first_row: usize, squared: &[f64]| {
            for ((row, &squared), &uniform) in (first_row..).zip(squared).zip(&uniform[first_row..])
            {
                race.offer(
                    row,
                    uniform,
                    self.weights.of(row) * if by_cost { squared } else { 1.0 },
                );
            }
        };
        let (tally, races) = self.add_up(|| Race::new(count), offer, context)?;
        let mut least: Vec<_> = races.into_iter().flat_map(|race| race.least).collect();
        least.sort_unstable();
        least.truncate(count);
        let mut rows = Vec::new();
        least.iter().for_each(|&(_, row)| self.assigner.points().push_row(row, &mut rows));
        Ok((tally, (least.iter().map(|&(key, _)| f64::from_bits(key)).collect(), rows)))
    }

    fn n_centres(&self) -> usize {
        self.centres.len() / self.assigner.points().shape().1
    }

    fn furthest(&self, context: &Context) -> Result<Vec<Copies>> {
        let clusters = (self.centres.as_slice(), self.labels.as_slice());
        let furthest = Furthest::new(&self.assigner, &self.weights, clusters, context)?;
        let with_coordinates = furthest.take(self.n_centres()).map(|(squared, copies)| {
            let mut row = Vec::new();
            self.assigner.points().push_row(copies[0], &mut row);
            (squared, row, copies)
        });
        Ok(with_coordinates.collect())
    }

    /// The tally. Each task also has a state, to which `visit` shows its squared distances.
    fn add_up<S: Send>(
        &self,
        state: impl Fn() -> S + Sync,
        visit: impl Fn(&mut S, usize, &[f64]) + Sync,
        context: &Context,
    ) -> Result<(Tally, Vec<S>)> {
        let points = self.assigner.points();
        let ((len, width), cycles) = (points.shape(), points.cycles().max(1));
        let to_centres = points.against(&self.centres, context)?;
        let empty = || Tally {
            sums: Sums::new(self.n_centres(), width),
            cost: 0.0,
            is_single_precision: points.is_single_precision(),
        };
        // A task must have enough rows to pay for its own sums.
        let least = task_rows(16 + cycles).max(8 * self.centres.len() / cycles);
        let block = (BLOCK_VALUES / cycles).clamp(64, 2048);
        let tasks = context.map(ranges(len, least.max(len.div_ceil(MOST_TASKS))), |span| {
            let (mut tally, mut state) = (empty(), state());
            let mut squared = vec![0.0; block];
            for (at, labels) in self.labels[span.clone()].chunks(block).enumerate() {
                if at % 64 == 63 {
                    context.check()?;
                }
                let first_row = span.start + at * block;
                let (squared, weights) = (&mut squared[..labels.len()], self.weights.values());
                match &to_centres {
                    ToCentres::Dense(rows, centres) => {
                        tally.sums.add_and_measure(
                            (rows, weights),
                            first_row,
                            (labels, centres),
                            squared,
                        );
                    }
                    ToCentres::Sparse(rows, _) => {
                        to_centres.squared_to_own(first_row, labels, squared);
                        let counted = &mut vec![Sums::NOWHERE; labels.len()];
                        tally.sums.follow_sparse(rows, weights, first_row, counted, labels);
                    }
                }
                tally.cost += self.weights.sum(first_row, squared);
                visit(&mut state, first_row, squared);
            }
            Ok((tally, state))
        })?;
        let mut whole = empty();
        tasks.iter().for_each(|(tally, _)| whole.merge(tally));
        Ok((whole, tasks.into_iter().map(|(_, state)| state).collect()))
    }
}

/// The rows of least exponential key: a draw without replacement (Efraimidis and Spirakis 2006).
struct Race {
    count: usize,
    least: BinaryHeap<(u64, usize)>,
    /// The key to beat.
    bar: f64,
}

impl Race {
    fn new(count: usize) -> Self {
        Self { count, least: BinaryHeap::new(), bar: f64::INFINITY }
    }

    #[inline]
    fn offer(&mut self, row: usize, uniform: f64, rate: f64) {
        // The logarithm is at least `uniform`, so few rows need it. No rate of zero passes.
        if uniform < self.bar * rate {
            self.least.push((((-uniform).ln_1p() / rate).abs().to_bits(), row));
            if self.least.len() > self.count {
                self.least.pop();
                self.bar = self.least.peek().map_or(0.0, |&(key, _)| f64::from_bits(key));
            }
        }
    }
}
