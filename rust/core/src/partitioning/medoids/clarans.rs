//! CLARANS (Ng and Han 1994): k-medoids by random swaps.
//!
//! A run draws a medoid and another row, swaps them if that helps, and ends after so many failures
//! in a row. A trial takes O(n) distances at most, and memory is linear in the data. No swap is
//! drawn twice between two successes, so with enough trials a run ends where no swap helps.

use super::members::Members;
use super::state::Trial;
use super::{MedoidStart, MedoidsFit, Problem, Run};
use crate::distance::Space;
use crate::error::require;
use crate::rng::Rng;
use crate::sampling::Shuffle;
use crate::{Context, Result};

/// The parameters of CLARANS.
#[derive(Clone, Debug)]
pub struct Clarans {
    /// Clusters to find.
    pub n_clusters: usize,
    /// Runs from different random starts: the paper's `numlocal`.
    pub n_init: usize,
    /// The failures in a row that end a run: the paper's `maxneighbor`. By default 1.25% of the
    /// k (n - k) possible swaps, and at least 250.
    pub max_neighbors: Option<usize>,
    /// Decides the starts and the trials.
    pub seed: u64,
}

impl Clarans {
    /// The settings that the paper recommends.
    pub fn new(n_clusters: usize) -> Self {
        Self { n_clusters, n_init: 2, max_neighbors: None, seed: 0 }
    }

    /// Clusters rows under any metric. `n_iter` counts the swaps in the run that was kept.
    pub fn fit(
        &self,
        space: &Space<'_>,
        weights: Option<&[f64]>,
        context: &Context,
    ) -> Result<MedoidsFit> {
        require!(self.max_neighbors != Some(0), "max_neighbors", "must be at least 1");
        let problem = Problem::new(space, weights, self.n_clusters, context)?;
        let members = problem.members()?.remembering(context)?;
        // A run takes some ten times its last wait.
        let trials = self.patience(self.n_clusters * members.len()).saturating_mul(10);
        context.begin("swaps", self.n_init.saturating_mul(trials));
        let run = |restart| self.run(&members, &mut Rng::new(self.seed, restart), context);
        let best = problem.best_of(self.n_init, run)?;
        drop(members);
        problem.finish(best)
    }

    fn patience(&self, n_swaps: usize) -> usize {
        self.max_neighbors.unwrap_or((n_swaps / 80).max(250)).min(n_swaps)
    }

    fn run(&self, members: &Members<'_>, rng: &mut Rng, context: &Context) -> Result<Run> {
        let mut search = MedoidStart::Random.search(members, self.n_clusters, rng, context)?;
        let is_other = |&place: &u32| !search.state.is_medoid[place as usize];
        let mut others: Vec<u32> = (0..members.len() as u32).filter(is_other).collect();
        let count = search.state.medoids.len();
        let mut n_iter = 0;
        loop {
            let (shuffle, before) =
                (Shuffle::new(count * others.len(), rng), search.state.medoids.clone());
            let trial = |at| {
                let swap = shuffle.at(at);
                Trial { place: others[swap / count], leaving: Some((swap % count) as u32) }
            };
            let Some(at) = search.swap_first(self.patience(count * others.len()), trial)? else {
                return Ok(search.state.run(n_iter));
            };
            others[shuffle.at(at) / count] = before[shuffle.at(at) % count];
            n_iter += 1;
        }
    }
}
