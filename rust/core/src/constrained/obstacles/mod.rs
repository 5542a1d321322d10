//! Sites among obstacles (Tung, Hou and Han 2001): the rows with the least weighted sum of squared
//! path lengths to the rest.
//!
//! The paper runs CLARANS on micro-clusters. Here FasterPAM runs on a sample of a fixed size, which
//! is all of a small table. Then rounds on all rows assign them, within any limits on size, and
//! move each site to a better row of its cluster. As in the paper, no path is sought where the
//! straight distance settles the matter. Every distance that is used is exact.

mod assignment;
mod edges;
mod limits;
mod moves;
mod plane;
mod polygons;
mod start;
mod terrain;

pub use limits::{SizeBound, SizeLimits};
pub use plane::Point;
pub use terrain::Terrain;

use crate::data::{Matrix, Weights};
use crate::distance::{Metric, Space};
use crate::partitioning::check_rounds;
use crate::rng::Rng;
use crate::{Context, Error, Result};
use assignment::{Assigner, Sites};
use start::Sample;
use terrain::Places;

/// Under limits, every swap is tried if there are no more swaps than this.
const FEW_SWAPS: usize = 1000;

/// The parameters of k-medoids among obstacles.
#[derive(Clone, Debug)]
pub struct ObstacleKMedoids {
    /// Sites to choose.
    pub n_clusters: usize,
    /// Limits on the rows that a site serves.
    pub limits: Option<SizeLimits>,
    /// Rows among which every swap is tried.
    pub sample_size: usize,
    /// Runs from different random starts; the one of least cost is kept.
    pub n_init: usize,
    /// The most rounds on all rows.
    pub max_iter: usize,
    /// Rounds end once one lowers the cost by no more than this share.
    pub tol: f64,
    /// Decides the sample and the starts.
    pub seed: u64,
}

/// The sites that were chosen.
#[derive(Clone, Debug)]
pub struct ObstacleFit {
    /// Their rows. Without limits these rise, and are fewer than asked for if distinct rows are.
    pub medoids: Vec<u32>,
    /// The site of each row, or -1 if it can reach none.
    pub labels: Vec<i32>,
    /// The length of each row's path to its site; infinite if it has none.
    pub distances: Vec<f64>,
    /// The weighted sum of the squares of the finite ones.
    pub inertia: f64,
    /// Rounds on all rows.
    pub n_iter: usize,
}

/// The checked input of a fit.
#[derive(Clone, Copy)]
struct Problem<'a> {
    places: &'a Places<'a>,
    weights: Weights<'a>,
    context: &'a Context<'a>,
}

impl ObstacleKMedoids {
    /// Chooses sites among the rows. A row of weight zero is never one.
    pub fn fit(
        &self,
        (terrain, rows): (&Terrain, &Matrix),
        weights: Option<&[f64]>,
        context: &Context,
    ) -> Result<ObstacleFit> {
        let k = self.n_clusters;
        check_rounds(k, rows.n_rows(), self.n_init, self.max_iter, self.tol)?;
        Space::new(rows.clone(), &Metric::SquaredEuclidean, context)?.check_for_fitting()?;
        let weights = Weights::new(weights, rows.n_rows())?;
        let places = Places::new(terrain, rows, context)?;
        let problem = Problem { places: &places, weights, context };
        let regions = problem.served_regions(k)?;
        let limits = self.limits.as_ref();
        let spans = limits
            .map(|limits| limits.sites_needed(&regions, (&weights, places.len()), k))
            .transpose()?;

        let mut rng = Rng::new(self.seed, u64::MAX);
        let sample = Sample::new(problem, &regions, self.sample_size.max(k), &mut rng)?;
        let first = sample.swapped(k, self.n_init, self.seed, context)?;
        let mut assigner = Assigner::new(problem, limits, &regions, k)?;
        let Some(spans) = spans else {
            let mut sites = assigner.assign(first)?.ok_or_else(SizeLimits::unmet)?;
            while let Some(row) = problem.worst_served(&sites).filter(|_| sites.rows.len() < k) {
                sites.rows.push(row);
                sites = assigner.assign(sites.rows)?.ok_or_else(SizeLimits::unmet)?;
            }
            return self.settle(problem, &mut assigner, sites).and_then(finish);
        };
        // Limits can favour sites far from the best free ones, so further runs start unswapped.
        let mut best: Option<(Sites, usize)> = None;
        for run in 0..if sample.is_whole { self.n_init } else { 1 } {
            let start =
                if run == 0 { first.clone() } else { sample.drawn(k, &mut rng, context)? };
            let start = problem.spread(&start, &regions, (&spans, k), &mut rng);
            let start = assigner.ranked(start)?;
            let Some(sites) = assigner.assign(start)? else { continue };
            let (mut sites, n_iter) = self.settle(problem, &mut assigner, sites)?;
            if places.len() * k <= FEW_SWAPS {
                sites = problem.swap_all(&mut assigner, sites)?;
            }
            if best.as_ref().is_none_or(|best| sites.cost < best.0.cost) {
                best = Some((sites, n_iter));
            }
        }
        best.ok_or_else(SizeLimits::unmet).and_then(finish)
    }

    /// Moves the sites and assigns the rows in turn.
    fn settle(
        &self,
        problem: Problem,
        assigner: &mut Assigner,
        mut sites: Sites,
    ) -> Result<(Sites, usize)> {
        problem.context.begin("rounds", self.max_iter);
        for round in 1..=self.max_iter {
            let moved = problem.moved(&sites)?;
            let next = if moved == sites.rows { None } else { assigner.assign(moved)? };
            let Some(next) = next.filter(|next| next.cost < sites.cost) else {
                return Ok((sites, round));
            };
            let fall = sites.cost - next.cost;
            sites = next;
            if fall <= self.tol * sites.cost {
                return Ok((sites, round));
            }
            problem.context.advance(1);
        }
        Ok((sites, self.max_iter))
    }
}

fn finish((sites, n_iter): (Sites, usize)) -> Result<ObstacleFit> {
    if !sites.cost.is_finite() {
        return Err(Error::Data("the cost overflows; rescale the data or the weights".into()));
    }
    Ok(ObstacleFit {
        medoids: sites.rows.iter().map(|&row| row as u32).collect(),
        labels: sites.served.iter().map(|served| served.0).collect(),
        distances: sites.served.iter().map(|served| served.1.sqrt()).collect(),
        inertia: sites.cost,
        n_iter,
    })
}
