//! One run of Lloyd's algorithm on rows that are elsewhere, and can only be passed over.
//!
//! No label is kept, so a round in which no row moves shows as one in which no centre does.

use coterie_kernels::Sums;

use super::repair::Vacancies;
use super::rounds::{Clustered, Rounds};
use super::{FarRow, KMeans, KMeansFit, Move, Tally};
use crate::data::Matrix;
use crate::distance::{Metric, Space};
use crate::{Context, Error, Result};

/// Passes over all the rows, each of which merges the answers of every [`super::Part`].
pub trait Passes {
    /// The merged [`super::Part::tally`].
    fn tally(&self, centres: &[f64], moves: &[Move]) -> Result<Tally>;
    /// The first of all [`super::Part::far_rows`], in their order, with copies added up.
    fn far_rows(&self, centres: &[f64]) -> Result<Vec<FarRow>>;
}

impl KMeans<'_> {
    /// Runs from the given centres, over rows of `width` columns. The fit has no labels.
    pub fn fit_passes(
        &self,
        passes: &impl Passes,
        (width, is_cosine): (usize, bool),
        context: &Context,
    ) -> Result<KMeansFit> {
        crate::partitioning::check_rounds(self.n_clusters, usize::MAX, 1, self.max_iter, self.tol)?;
        let centres = self.given_centres(width, is_cosine, context)?;
        let centres = centres.ok_or_else(|| Error::parameter("init", "must give the centres"))?;
        // The centres stand in for the rows, of which no part shows the scale.
        let start = Matrix::from_vec(centres.clone(), width, context)?;
        Space::new(start, &Metric::Euclidean, context)?.check_for_fitting()?;
        let mut rows = Partitioned::new(passes, &centres, width)?;
        let rounds = Rounds { rows: &mut rows, centres, width, is_cosine, context };
        let (centres, n_iter) = rounds.converge(self.max_iter, self.tol, None)?;
        let inertia = rows.tally.cost / if is_cosine { 2.0 } else { 1.0 };
        Ok(KMeansFit { centres, width, labels: Vec::new(), inertia, n_iter })
    }
}

struct Partitioned<'a, P> {
    passes: &'a P,
    width: usize,
    /// The centres of the tally.
    centres: Vec<f64>,
    tally: Tally,
    /// Whether the tally is that of a repair.
    was_refilled: bool,
}

impl<'a, P: Passes> Partitioned<'a, P> {
    fn new(passes: &'a P, centres: &[f64], width: usize) -> Result<Self> {
        let tally = passes.tally(centres, &[])?;
        Ok(Self { passes, width, centres: centres.to_vec(), tally, was_refilled: false })
    }
}

impl<P: Passes> Clustered for Partitioned<'_, P> {
    fn assign(&mut self, centres: &[f64]) -> Result<bool> {
        if self.was_refilled || self.centres != centres {
            *self = Self::new(self.passes, centres, self.width)?;
        }
        Ok(false)
    }

    fn relabel(&mut self, centres: &[f64]) -> Result<()> {
        self.assign(centres).map(drop)
    }

    fn refill(&mut self, centres: &[f64]) -> Result<()> {
        // Clusters that one repair leaves empty, a second one cannot fill.
        if std::mem::replace(&mut self.was_refilled, true) || self.tally.cost == 0.0 {
            return Ok(());
        }
        let mut vacancies = Vacancies::new(self.tally.sums.sizes());
        let far_rows = self.passes.far_rows(centres)?.into_iter();
        let moves: Vec<Move> = far_rows
            .filter_map(|(_, row, donor, copies)| Some((row, vacancies.offer(donor, copies)?)))
            .collect();
        if !moves.is_empty() {
            // Taking a wild row out of the merged sums would leave none of their digits.
            self.tally = self.passes.tally(centres, &moves)?;
        }
        Ok(())
    }

    fn sums(&self) -> &Sums {
        &self.tally.sums
    }

    fn mark_seen(&mut self) {}

    fn is_single_precision(&self) -> bool {
        self.tally.is_single_precision
    }

    fn mean_variance(&self) -> Result<f64> {
        Ok(self.greatest_variance())
    }

    /// The variance itself, from the cost. Digits are lost only while the centres are much further
    /// from their means than the rows are from each other, when no run is about to stop.
    fn greatest_variance(&self) -> f64 {
        let (sums, whole) = (&self.tally.sums, self.tally.sums.total());
        let (mut mean, mut overall) = (vec![0.0; self.width], vec![0.0; self.width]);
        whole.mean(0, &mut overall);
        let mut spread = self.tally.cost;
        for (cluster, centre) in self.centres.chunks(self.width).enumerate() {
            if sums.sizes()[cluster] > 0 {
                sums.mean(cluster, &mut mean);
                let columns = mean.iter().zip(&overall).zip(centre);
                let gain = columns
                    .map(|((mean, all), centre)| (mean - all).powi(2) - (mean - centre).powi(2));
                spread += sums.weight(cluster) * gain.sum::<f64>();
            }
        }
        spread.max(0.0) / whole.weight(0) / self.width as f64
    }
}
