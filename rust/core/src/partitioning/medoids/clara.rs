//! CLARA (Kaufman and Rousseeuw 1990): k-medoids on samples, each judged on all rows.
//!
//! Each sample holds the best medoids so far. A sample of s rows takes O(s² + n k) distances, and
//! only the sample is ever copied. Unlike in the book, rows are drawn by weight, and FasterPAM may
//! stand in for PAM.

use super::members::Members;
use super::{KMedoids, MedoidStart, MedoidsFit, Problem, Run, SwapRule, assign};
use crate::distance::Space;
use crate::error::require;
use crate::rng::Rng;
use crate::sampling;
use crate::{Context, Error, Result};

/// The parameters of CLARA.
#[derive(Clone, Debug)]
pub struct Clara {
    /// Clusters to find.
    pub n_clusters: usize,
    /// Samples to draw. If one holds every row, there is only that one.
    pub n_samples: usize,
    /// Rows in a sample. By default 1,000, or 80 + 4 k if that is more.
    pub sample_size: Option<usize>,
    /// The swaps made in a sample: PAM's from BUILD, or FasterPAM's from k-medoids++.
    pub rule: SwapRule,
    /// Decides the samples.
    pub seed: u64,
}

impl Clara {
    /// FasterPAM on five samples of the default size.
    pub fn new(n_clusters: usize) -> Self {
        Self { n_clusters, n_samples: 5, sample_size: None, rule: SwapRule::Eager, seed: 0 }
    }

    /// Clusters rows under any metric. `n_iter` counts the rounds in the sample that was kept.
    pub fn fit(
        &self,
        space: &Space<'_>,
        weights: Option<&[f64]>,
        context: &Context,
    ) -> Result<MedoidsFit> {
        let problem = Problem::new(space, weights, self.n_clusters, context)?;
        let best = self.runs(&problem)?.into_iter().min_by(|a, b| a.cost.total_cmp(&b.cost));
        problem.finish(best.ok_or_else(|| Error::parameter("n_samples", "must be at least 1"))?)
    }

    /// The medoids and the rounds of every sample, for rows that are themselves drawn from more.
    pub fn candidates(
        &self,
        space: &Space<'_>,
        weights: Option<&[f64]>,
        context: &Context,
    ) -> Result<Vec<(Vec<u32>, usize)>> {
        let problem = Problem::new(space, weights, self.n_clusters, context)?;
        let fits = self.runs(&problem)?.into_iter().map(|run| problem.finish(run));
        fits.map(|fit| fit.map(|fit| (fit.medoids, fit.n_iter))).collect()
    }

    /// The rows in a sample, or an error if they are too few for data of `n_rows`.
    pub fn rows_in_sample(&self, n_rows: usize) -> Result<usize> {
        let n_clusters = self.n_clusters;
        crate::partitioning::check_n_clusters(n_clusters, n_rows)?;
        let size = self.sample_size.unwrap_or((80 + 4 * n_clusters).max(1000));
        require!(
            size > n_clusters || size >= n_rows,
            "sample_size",
            "is {size}; it must be more than n_clusters, which is {n_clusters}"
        );
        Ok(size)
    }

    /// A run on each sample, with its cost on all rows; or one alone, if a sample holds all.
    fn runs(&self, problem: &Problem<'_>) -> Result<Vec<Run>> {
        let Problem { space, context, n_clusters, .. } = *problem;
        let (rule, size) = (self.rule, self.rows_in_sample(space.n_rows())?);
        let start = if rule == SwapRule::Best { MedoidStart::Build } else { MedoidStart::PlusPlus };
        let method = KMedoids { rule, start, ..KMedoids::new(n_clusters) };
        let mut runs: Vec<Run> = Vec::new();
        for number in 0..self.n_samples {
            context.begin("samples", self.n_samples.saturating_mul(size).saturating_mul(8));
            context.advance(number.saturating_mul(size).saturating_mul(8));
            let rng = &mut Rng::new(self.seed, number as u64);
            let best = runs.iter().min_by(|a, b| a.cost.total_cmp(&b.cost));
            let kept = best.map_or(&[][..], |best| &best.medoids);
            let sample = sample(problem, kept, size, rng);
            let is_everything = sample.len() < size || size >= space.n_rows();
            let members = Members::new(space, sample.into_iter(), context)?.remembering(context)?;
            let mut run = method.run(&members, rng, context)?;
            if is_everything {
                return Ok(vec![run]);
            }
            run.medoids.sort_unstable();
            run.cost =
                assign::assign(space, (space, &run.medoids), &problem.weights, context)?.inertia;
            runs.push(run);
        }
        Ok(runs)
    }
}

/// The rising rows `kept`, and others up to `size`.
fn sample(problem: &Problem<'_>, kept: &[u32], size: usize, rng: &mut Rng) -> Vec<(u32, f64)> {
    let weighted = |row: u32| (row, problem.weights.of(row as usize));
    let mut skipped = kept.iter().peekable();
    let others =
        (0..problem.space.n_rows() as u32).filter(|row| skipped.next_if_eq(&row).is_none());
    let mut sample = sampling::draw(others.map(weighted), size - kept.len(), rng);
    sample.extend(kept.iter().copied().map(weighted));
    sample.sort_unstable_by_key(|&(row, _)| row);
    sample
}
