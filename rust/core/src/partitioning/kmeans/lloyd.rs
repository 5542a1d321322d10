//! One run of Lloyd's algorithm.

use coterie_kernels::{Rows, Sums};

use super::{KMeansFit, inertia, normalise, repair, round_like};
use crate::context::{chunks, task_rows};
use crate::data::Weights;
use crate::distance::Points;
use crate::neighbors::{Assigner, Assignment, unassigned};
use crate::{Context, Result};

/// Rounds allowed after the end, for clusters that the last assignment left empty.
const MOST_EXTRA_ROUNDS: usize = 16;

/// The most parts that the sums are updated in; each needs sums of its own.
const MOST_PARTS: usize = 64;

/// Values of centres that one task moves.
const SHIFT_VALUES: usize = 1 << 15;

pub(super) struct Lloyd<'a> {
    points: Points<'a>,
    assigner: &'a Assigner<'a>,
    weights: Weights<'a>,
    context: &'a Context<'a>,
    centres: Vec<f64>,
    assignment: Assignment,
    /// The cluster in whose sums each row is.
    counted: Vec<u32>,
    sums: Sums,
}

impl<'a> Lloyd<'a> {
    pub(super) fn new(
        assigner: &'a Assigner<'a>,
        weights: Weights<'a>,
        (centres, assignment): (Vec<f64>, Assignment),
        context: &'a Context<'a>,
    ) -> Self {
        let points = assigner.points();
        let (len, width) = points.shape();
        let counted = unassigned(len);
        let sums = Sums::new(centres.len() / width, width);
        Self { points, assigner, weights, context, centres, assignment, counted, sums }
    }

    /// Runs to the end, and measures the inertia.
    pub(super) fn run(self, max_iter: usize, tol: f64) -> Result<KMeansFit> {
        let Self { points, assigner, weights, context, .. } = self;
        let fit = self.converge(max_iter, tol, None)?;
        let cost = assigner.cost(&fit.centres, &fit.labels, &weights, context)?;
        Ok(KMeansFit { inertia: inertia(points, cost), ..fit })
    }

    /// Runs to the end, and leaves the inertia as NaN. `tol` is a share of `variance`, which is by
    /// default the mean variance of the columns.
    pub(super) fn converge(
        mut self,
        max_iter: usize,
        tol: f64,
        mut variance: Option<f64>,
    ) -> Result<KMeansFit> {
        let (mut n_iter, mut settled) = (0, false);
        while n_iter < max_iter {
            n_iter += 1;
            self.context.step()?;
            settled = self.assign()? == 0;
            if settled {
                break;
            }
            let shift = self.move_centres()?;
            // The variance takes a pass over the rows, and many runs settle without it.
            if variance.is_none() && shift > 0.0 && shift <= tol * self.points.greatest_variance() {
                variance = Some(self.mean_variance()?);
            }
            // Clusters stay empty only when each of the others holds one distinct row.
            if shift <= tol * variance.unwrap_or(0.0) || self.has_empty() {
                break;
            }
        }
        self.context.advance(max_iter - n_iter);
        self.finish(settled)?;
        let (labels, width) = (self.assignment.labels, self.points.shape().1);
        Ok(KMeansFit { centres: self.centres, width, labels, inertia: f64::NAN, n_iter })
    }

    /// Makes the labels those of the centres as they are returned, with no cluster empty.
    fn finish(&mut self, settled: bool) -> Result<()> {
        if settled && !self.points.is_single_precision() {
            return Ok(());
        }
        for extra_round in 0..=MOST_EXTRA_ROUNDS {
            round_like(self.points, &mut self.centres);
            if !self.has_empty() {
                self.assign()?;
            }
            if !self.has_empty() || extra_round == MOST_EXTRA_ROUNDS {
                break;
            }
            self.move_centres()?;
        }
        if self.has_empty() {
            let centres = self.centres.chunks(self.points.shape().1).zip(self.sums.sizes());
            self.centres = centres
                .filter(|(_, size)| **size > 0)
                .flat_map(|(centre, _)| centre)
                .copied()
                .collect();
            self.assigner.assign(&self.centres, &mut self.assignment, self.context)?;
        }
        Ok(())
    }

    fn has_empty(&self) -> bool {
        self.sums.sizes().contains(&0)
    }

    /// Gives rows to their nearest centres, and returns how many moved.
    fn assign(&mut self) -> Result<usize> {
        let moved = self.assigner.assign(&self.centres, &mut self.assignment, self.context)?;
        self.update_sums(moved)?;
        Ok(moved)
    }

    fn update_sums(&mut self, moved: usize) -> Result<()> {
        self.follow_moves(moved)?;
        if self.sums.have_cancelled() {
            self.sums = Sums::new(self.sums.sizes().len(), self.points.shape().1);
            self.counted.fill(Sums::NOWHERE);
            return self.update_sums(self.counted.len());
        }
        Ok(())
    }

    fn follow_moves(&mut self, moved: usize) -> Result<()> {
        let (points, n_clusters) = (self.points, self.sums.sizes().len());
        let ((len, width), cycles) = (points.shape(), points.cycles().max(1));
        // A part must move enough rows to pay for its own sums.
        let least_moved = task_rows(40 + cycles).max(8 * n_clusters * width / cycles);
        let parts = ((moved + len / (256 + 4 * cycles)) / least_moved).clamp(1, MOST_PARTS);
        let (labels, weights, context) =
            (&self.assignment.labels, self.weights.values(), self.context);
        let follow = |sums: &mut Sums, start: usize, counted: &mut [u32]| {
            for (offset, counted) in chunks(counted, 64 * task_rows(cycles)) {
                if offset > 0 {
                    context.check()?;
                }
                let (first_row, labels) =
                    (start + offset, &labels[start + offset..][..counted.len()]);
                match points {
                    Points::Dense(dense) => {
                        sums.follow(&dense.rows(), weights, first_row, counted, labels)
                    }
                    Points::Sparse(sparse) => {
                        sums.follow_sparse(&sparse.csr(), weights, first_row, counted, labels)
                    }
                }
            }
            Ok(())
        };
        if parts == 1 {
            return follow(&mut self.sums, 0, &mut self.counted);
        }
        let changes =
            context.map(chunks(&mut self.counted, len.div_ceil(parts)), |(start, counted)| {
                let mut change = Sums::new(n_clusters, width);
                follow(&mut change, start, counted).map(|()| change)
            })?;
        changes.iter().for_each(|change| self.sums.merge(change));
        Ok(())
    }

    /// Refills empty clusters, moves each centre to its mean, and returns the squared shift.
    fn move_centres(&mut self) -> Result<f64> {
        if self.has_empty() {
            let clusters = (self.centres.as_slice(), self.sums.sizes());
            let moved = repair::refill(
                self.assigner,
                &self.weights,
                clusters,
                &mut self.assignment,
                self.context,
            )?;
            self.update_sums(moved)?;
        }
        let (sums, width, is_cosine) = (&self.sums, self.points.shape().1, self.points.is_cosine());
        let tasks = chunks(&mut self.centres, width * (SHIFT_VALUES / width).max(1));
        let shifts = self.context.map_with(
            tasks,
            || vec![0.0; width],
            |mean, (start, centres)| {
                let mut shift = 0.0;
                for (cluster, centre) in (start / width..).zip(centres.chunks_mut(width)) {
                    if sums.sizes()[cluster] > 0 && sums.has_changed(cluster) {
                        sums.mean(cluster, mean);
                        // Rows that cancel out are equally far from every direction.
                        if !is_cosine || normalise(mean) {
                            let mut squared = [0.0];
                            Rows::of(centre, width).squared_to_point(&[0], mean, &mut squared);
                            shift += squared[0];
                            centre.copy_from_slice(mean);
                        }
                    }
                }
                Ok(shift)
            },
        )?;
        self.sums.mark_seen();
        Ok(shifts.iter().sum())
    }

    /// The weighted variance of the columns, averaged.
    fn mean_variance(&self) -> Result<f64> {
        let (len, width) = self.points.shape();
        let whole = self.sums.total();
        let mut mean = vec![0.0; width];
        whole.mean(0, &mut mean);
        let spread = self.assigner.cost(&mean, &vec![0; len], &self.weights, self.context)?;
        Ok(spread / whole.weight(0) / width as f64)
    }
}
