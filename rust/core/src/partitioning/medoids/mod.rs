//! Methods whose centres are rows: the *medoids* of least total distance, under any metric.
//!
//! All of them swap a medoid for another row while that lowers the cost, and differ in which swaps
//! they try. They share one [`Search`](search::Search), which holds no matrix of distances.

mod assign;
mod clara;
mod clarans;
mod kmedoids;
mod layout;
mod members;
mod screen;
mod search;
mod start;
mod state;

pub use assign::{Assigned, nearest_medoids};
pub use clara::Clara;
pub use clarans::Clarans;
pub use kmedoids::{KMedoids, SwapRule};
pub use start::MedoidStart;

use crate::context::ranges;
use crate::data::Weights;
use crate::distance::Space;
use crate::{Context, Error, Result};
use members::Members;
use state::State;

/// Up to this many rows, whole restarts are shared among the threads, not the swaps of each.
const FEW_ROWS: usize = 4096;

/// The medoids that a method found.
#[derive(Clone, Debug)]
pub struct MedoidsFit {
    /// Their rows, in rising order. There are fewer than asked for only if the data has fewer
    /// distinct rows.
    pub medoids: Vec<u32>,
    /// The nearest medoid of each row; the lower on a tie.
    pub labels: Vec<u32>,
    /// The weighted sum of the distances to those.
    pub inertia: f64,
    /// Rounds, as the method counts them.
    pub n_iter: usize,
}

/// Where one run ended.
struct Run {
    medoids: Vec<u32>,
    cost: f64,
    n_iter: usize,
}

/// The checked input of a fit.
struct Problem<'a> {
    space: &'a Space<'a>,
    weights: Weights<'a>,
    n_clusters: usize,
    context: &'a Context<'a>,
}

impl<'a> Problem<'a> {
    fn new(
        space: &'a Space<'a>,
        weights: Option<&'a [f64]>,
        n_clusters: usize,
        context: &'a Context<'a>,
    ) -> Result<Self> {
        space.check_for_fitting()?;
        let n_rows = space.n_rows();
        super::check_n_clusters(n_clusters, n_rows)?;
        let weights = Weights::new(weights, n_rows)?;
        if let Space::Precomputed(distances) = space {
            distances.check_symmetric(context)?;
        }
        Ok(Self { space, weights, n_clusters, context })
    }

    /// Every row that counts.
    fn members(&self) -> Result<Members<'a>> {
        let rows = (0..self.space.n_rows()).map(|row| (row as u32, self.weights.of(row)));
        Members::new(self.space, rows.filter(|&(_, weight)| weight > 0.0), self.context)
    }

    /// The run of least cost; the first on a tie.
    fn best_of(&self, n_init: usize, run: impl Fn(u64) -> Result<Run> + Sync) -> Result<Run> {
        let mut best = None;
        for restarts in ranges(n_init, if self.space.n_rows() <= FEW_ROWS { 64 } else { 1 }) {
            let runs = self.context.map(restarts, |restart| run(restart as u64))?;
            best = best.into_iter().chain(runs).min_by(|a: &Run, b| a.cost.total_cmp(&b.cost));
        }
        best.ok_or_else(|| Error::parameter("n_init", "must be at least 1"))
    }

    /// Labels all rows. A medoid that serves none, being a copy of another, moves to the row that
    /// is served worst, or goes.
    fn finish(&self, Run { mut medoids, n_iter, .. }: Run) -> Result<MedoidsFit> {
        let mut may_refill = true;
        loop {
            medoids.sort_unstable();
            let Assigned { labels, inertia } =
                assign::assign(self.space, (self.space, &medoids), &self.weights, self.context)?;
            let mut serves = vec![false; medoids.len()];
            for (row, &label) in labels.iter().enumerate() {
                serves[label as usize] |= self.weights.of(row) > 0.0;
            }
            let has_idle = serves.contains(&false);
            let mut serves = serves.into_iter();
            medoids.retain(|_| serves.next() == Some(true));
            if medoids.len() < self.n_clusters && inertia > 0.0 && std::mem::take(&mut may_refill) {
                let members = self.members()?;
                let mut state = State::new(&members, members.places_of(&medoids), self.context)?;
                start::add_furthest(&mut state, self.n_clusters)?;
                medoids = state.run(0).medoids;
            } else if !has_idle {
                return Ok(MedoidsFit { medoids, labels, inertia, n_iter });
            }
        }
    }
}
