//! One run of Lloyd's algorithm on rows in memory.

use coterie_kernels::Sums;

use super::rounds::{Clustered, Rounds};
use super::{KMeansFit, inertia, repair};
use crate::context::{chunks, task_rows};
use crate::data::Weights;
use crate::distance::Points;
use crate::neighbors::{Assigner, Assignment, unassigned};
use crate::{Context, Result};

/// The most parts that the sums are updated in; each needs sums of its own.
const MOST_PARTS: usize = 64;

pub(super) struct Lloyd<'a> {
    points: Points<'a>,
    assigner: &'a Assigner<'a>,
    weights: Weights<'a>,
    context: &'a Context<'a>,
    start: Vec<f64>,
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
        Self { points, assigner, weights, context, start: centres, assignment, counted, sums }
    }

    /// Runs to the end, and measures the inertia.
    pub(super) fn run(self, max_iter: usize, tol: f64) -> Result<KMeansFit> {
        let Self { points, assigner, weights, context, .. } = self;
        let fit = self.converge(max_iter, tol, None)?;
        let cost = assigner.cost(&fit.centres, &fit.labels, &weights, context)?;
        Ok(KMeansFit { inertia: inertia(points, cost), ..fit })
    }

    /// Runs to the end, as [`Rounds::converge`] does, and leaves the inertia as NaN.
    pub(super) fn converge(
        mut self,
        max_iter: usize,
        tol: f64,
        variance: Option<f64>,
    ) -> Result<KMeansFit> {
        let (width, is_cosine) = (self.points.shape().1, self.points.is_cosine());
        let (centres, context) = (std::mem::take(&mut self.start), self.context);
        let rounds = Rounds { rows: &mut self, centres, width, is_cosine, context };
        let (centres, n_iter) = rounds.converge(max_iter, tol, variance)?;
        Ok(KMeansFit { centres, width, labels: self.assignment.labels, inertia: f64::NAN, n_iter })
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
}

impl Clustered for Lloyd<'_> {
    fn assign(&mut self, centres: &[f64]) -> Result<bool> {
        let moved = self.assigner.assign(centres, &mut self.assignment, self.context)?;
        self.update_sums(moved)?;
        Ok(moved == 0)
    }

    fn relabel(&mut self, centres: &[f64]) -> Result<()> {
        self.assigner.assign(centres, &mut self.assignment, self.context).map(drop)
    }

    fn refill(&mut self, centres: &[f64]) -> Result<()> {
        let clusters = (centres, self.sums.sizes());
        let moved = repair::refill(
            self.assigner,
            &self.weights,
            clusters,
            &mut self.assignment,
            self.context,
        )?;
        self.update_sums(moved)
    }

    fn sums(&self) -> &Sums {
        &self.sums
    }

    fn mark_seen(&mut self) {
        self.sums.mark_seen();
    }

    fn is_single_precision(&self) -> bool {
        self.points.is_single_precision()
    }

    fn greatest_variance(&self) -> f64 {
        self.points.greatest_variance()
    }

    fn mean_variance(&self) -> Result<f64> {
        let (len, width) = self.points.shape();
        let whole = self.sums.total();
        let mut mean = vec![0.0; width];
        whole.mean(0, &mut mean);
        let spread = self.assigner.cost(&mean, &vec![0; len], &self.weights, self.context)?;
        Ok(spread / whole.weight(0) / width as f64)
    }
}
