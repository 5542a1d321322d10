//! The rounds of Lloyd's algorithm, wherever the rows are.

use coterie_kernels::{Rows, Sums};

use super::{normalise, round_to_single};
use crate::context::chunks;
use crate::{Context, Result};

/// Rounds allowed after the end, for clusters that the last assignment left empty.
const MOST_EXTRA_ROUNDS: usize = 16;

/// Values of centres that one task moves.
const SHIFT_VALUES: usize = 1 << 15;

/// Rows that are each in a cluster, once they have been assigned.
pub(super) trait Clustered {
    /// Gives rows to their nearest centres. Returns true only if no row moved.
    fn assign(&mut self, centres: &[f64]) -> Result<bool>;
    /// Like `assign`, at the end of a run, when the centres of empty clusters have been dropped.
    fn relabel(&mut self, centres: &[f64]) -> Result<()>;
    /// Moves far rows to the empty clusters.
    fn refill(&mut self, centres: &[f64]) -> Result<()>;
    fn sums(&self) -> &Sums;
    /// Notes that the centres are the means of the sums.
    fn mark_seen(&mut self);
    fn is_single_precision(&self) -> bool;
    /// The weighted variance of the columns, averaged.
    fn mean_variance(&self) -> Result<f64>;
    /// A bound on `mean_variance` that takes no pass.
    fn greatest_variance(&self) -> f64;
}

/// One run.
pub(super) struct Rounds<'a, R> {
    pub rows: &'a mut R,
    pub centres: Vec<f64>,
    pub width: usize,
    pub is_cosine: bool,
    pub context: &'a Context<'a>,
}

impl<R: Clustered> Rounds<'_, R> {
    /// Runs to the end, and returns the centres and the rounds taken. `tol` is a share of
    /// `variance`, which is by default the mean variance of the columns.
    pub(super) fn converge(
        mut self,
        max_iter: usize,
        tol: f64,
        mut variance: Option<f64>,
    ) -> Result<(Vec<f64>, usize)> {
        let (mut n_iter, mut settled) = (0, false);
        while n_iter < max_iter {
            n_iter += 1;
            self.context.step()?;
            settled = self.rows.assign(&self.centres)?;
            if settled {
                break;
            }
            let shift = self.move_centres()?;
            // The variance takes a pass over the rows, and many runs settle without it.
            if variance.is_none() && shift > 0.0 && shift <= tol * self.rows.greatest_variance() {
                variance = Some(self.rows.mean_variance()?);
            }
            // Clusters stay empty only when each of the others holds one distinct row.
            if shift <= tol * variance.unwrap_or(0.0) || self.has_empty() {
                break;
            }
        }
        self.context.advance(max_iter - n_iter);
        self.finish(settled)?;
        Ok((self.centres, n_iter))
    }

    /// Makes the labels those of the centres as they are returned, with no cluster empty.
    fn finish(&mut self, settled: bool) -> Result<()> {
        let is_single = self.rows.is_single_precision();
        if settled && !is_single {
            return Ok(());
        }
        for extra_round in 0..=MOST_EXTRA_ROUNDS {
            if is_single {
                round_to_single(&mut self.centres);
            }
            if !self.has_empty() {
                self.rows.assign(&self.centres)?;
            }
            if !self.has_empty() || extra_round == MOST_EXTRA_ROUNDS {
                break;
            }
            self.move_centres()?;
        }
        if self.has_empty() {
            let centres = self.centres.chunks(self.width).zip(self.rows.sums().sizes());
            self.centres = centres
                .filter(|(_, size)| **size > 0)
                .flat_map(|(centre, _)| centre)
                .copied()
                .collect();
            self.rows.relabel(&self.centres)?;
        }
        Ok(())
    }

    fn has_empty(&self) -> bool {
        self.rows.sums().sizes().contains(&0)
    }

    /// Refills empty clusters, moves each centre to its mean, and returns the squared shift.
    fn move_centres(&mut self) -> Result<f64> {
        if self.has_empty() {
            self.rows.refill(&self.centres)?;
        }
        let (sums, width, is_cosine) = (self.rows.sums(), self.width, self.is_cosine);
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
        self.rows.mark_seen();
        Ok(shifts.iter().sum())
    }
}
