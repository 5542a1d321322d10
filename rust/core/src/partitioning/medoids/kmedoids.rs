//! k-medoids by PAM (Kaufman and Rousseeuw 1990) or FasterPAM (Schubert and Rousseeuw 2021).
//!
//! Both end where no single swap lowers the cost. A round tries every row against every medoid in
//! O(n²) distances at most; PAM then makes one swap, and FasterPAM has made all that it met. Unlike
//! in the papers, no matrix of distances is needed, and memory is linear in the data.

use super::members::Members;
use super::search::{Goal, Search};
use super::{MedoidStart, MedoidsFit, Problem, Run};
use crate::distance::Space;
use crate::error::require;
use crate::rng::Rng;
use crate::sampling::Shuffle;
use crate::{Context, Result};

/// Rows are shuffled in runs of this many, which lie together in a condensed matrix.
const SHUFFLED_RUN: usize = 16;

/// Rounds in a typical run of FasterPAM, for telling progress.
const USUAL_ROUNDS: usize = 4;

/// Which swaps are made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SwapRule {
    /// FasterPAM: each row in turn replaces the medoid that is missed least, if that helps. Rows
    /// take turns in a random order after a random start, and otherwise in their own.
    Eager,
    /// PAM: the best of all swaps.
    Best,
}

/// The parameters of k-medoids.
#[derive(Clone, Debug)]
pub struct KMedoids {
    /// Clusters to find.
    pub n_clusters: usize,
    /// Which swaps are made.
    pub rule: SwapRule,
    /// How the first medoids are chosen.
    pub start: MedoidStart,
    /// Runs from different random starts; the one of least cost is kept.
    pub n_init: usize,
    /// The most rounds in a run. With none, the result is the start.
    pub max_iter: usize,
    /// Decides the random starts.
    pub seed: u64,
}

impl KMedoids {
    /// One run of FasterPAM from a k-medoids++ start.
    pub fn new(n_clusters: usize) -> Self {
        let (rule, start) = (SwapRule::Eager, MedoidStart::PlusPlus);
        Self { n_clusters, rule, start, n_init: 1, max_iter: usize::MAX, seed: 0 }
    }

    /// Clusters rows under any metric. A row of weight zero is never a medoid.
    pub fn fit(
        &self,
        space: &Space<'_>,
        weights: Option<&[f64]>,
        context: &Context,
    ) -> Result<MedoidsFit> {
        let problem = Problem::new(space, weights, self.n_clusters, context)?;
        self.check_start(space.n_rows())?;
        let n_init = if self.start.is_random() { self.n_init } else { self.n_init.min(1) };
        let members = problem.members()?.remembering(context)?;
        let rounds = USUAL_ROUNDS + if self.rule == SwapRule::Best { self.n_clusters } else { 0 };
        context.begin("swaps", n_init.saturating_mul(rounds * members.len()));
        let run = |restart| self.run(&members, &mut Rng::new(self.seed, restart), context);
        let best = problem.best_of(n_init, run)?;
        drop(members);
        problem.finish(best)
    }

    fn check_start(&self, n_rows: usize) -> Result<()> {
        let MedoidStart::Given(rows) = &self.start else { return Ok(()) };
        let (count, wanted) = (rows.len(), self.n_clusters);
        require!(count == wanted, "init", "has {count} rows, but n_clusters is {wanted}");
        let mut rows = rows.clone();
        rows.sort_unstable();
        let last = rows[count - 1];
        require!((last as usize) < n_rows, "init", "names row {last}, but there are {n_rows} rows");
        for pair in rows.windows(2) {
            require!(
                pair[0] != pair[1],
                "init",
                "names row {} twice; medoids must differ",
                pair[0]
            );
        }
        Ok(())
    }

    pub(super) fn run(
        &self,
        members: &Members<'_>,
        rng: &mut Rng,
        context: &Context,
    ) -> Result<Run> {
        let mut search = self.start.search(members, self.n_clusters, rng, context)?;
        let n_iter = match self.rule {
            SwapRule::Best => self.swap_best(&mut search)?,
            SwapRule::Eager => {
                let len = members.len();
                let mut turns: Vec<u32> = (0..len as u32).collect();
                if self.start.is_random() {
                    let runs: Vec<_> = turns.chunks(SHUFFLED_RUN).collect();
                    let shuffle = Shuffle::new(runs.len(), rng);
                    turns = (0..runs.len()).flat_map(|at| runs[shuffle.at(at)]).copied().collect();
                }
                self.swap_eagerly(&mut search, &turns)?
            }
        };
        Ok(search.state.run(n_iter))
    }

    fn swap_eagerly(&self, search: &mut Search<'_>, turns: &[u32]) -> Result<usize> {
        let (len, mut tried) = (turns.len(), 0);
        loop {
            let count = len.min(self.max_iter.saturating_mul(len) - tried);
            match search.swap_first(count, |at| turns[(tried + at) % len].into())? {
                Some(at) => tried += at + 1,
                None => return Ok((tried + count).div_ceil(len)),
            }
        }
    }

    fn swap_best(&self, search: &mut Search<'_>) -> Result<usize> {
        for round in 0..self.max_iter {
            let mut bounds = vec![f64::INFINITY; search.state.members.len()];
            match search.best(Goal::Swap, &mut bounds)? {
                Some((place, change)) if search.state.helps(&change) => {
                    search.state.swap(change.leaving, place)?;
                }
                _ => return Ok(round + 1),
            }
        }
        Ok(self.max_iter)
    }
}
