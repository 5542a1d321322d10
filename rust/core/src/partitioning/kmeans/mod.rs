//! k-means by Lloyd's algorithm (1982), and spherical k-means under the cosine metric.
//!
//! From a given start, every round is that of the plain algorithm in `f64`; speed comes from the
//! [`Assigner`] and from updating sums only for rows that move. A round takes O(n k d) at most,
//! and memory is linear in the data.

mod bisecting;
mod fitted;
mod lloyd;
mod mini_batch;
mod notes;
mod part;
mod partitioned;
mod repair;
mod rounds;
mod running;
mod seeding;
#[cfg(test)]
mod seeding_tests;

use crate::context::ranges;
use crate::data::{Matrix, Weights};
use crate::distance::{Metric, Points, Space};
use crate::error::require;
use crate::neighbors::{Assigner, Assignment};
use crate::rng::Rng;
use crate::{Context, Error, Result};
pub use bisecting::{BisectingKMeans, SplitTree, Strategy, descend};
pub use fitted::{centre_distances, nearest_centres, nearest_cost};
use lloyd::Lloyd;
pub use mini_batch::{MiniBatchKMeans, Stream};
pub use notes::Notes;
pub use part::{Drawn, FarRow, Move, Part, Tally};
pub use partitioned::Passes;

/// Up to this many values, whole restarts are shared among the threads, not the rows of each.
const SMALL_DATA: usize = 1 << 17;

/// How the first centres are chosen.
#[derive(Clone, Debug)]
pub enum Start<'a> {
    /// Greedy k-means++.
    PlusPlus,
    /// Different rows, drawn in proportion to their weights.
    Random,
    /// These centres.
    Given(Matrix<'a>),
}

/// The parameters of k-means.
#[derive(Clone, Debug)]
pub struct KMeans<'a> {
    /// Clusters to find.
    pub n_clusters: usize,
    /// How the first centres are chosen.
    pub start: Start<'a>,
    /// Runs from different starts; the one of least inertia is kept.
    pub n_init: usize,
    /// The most rounds in a run.
    pub max_iter: usize,
    /// A run stops once the centres' squared moves add up to no more than this share of the mean
    /// variance of the columns.
    pub tol: f64,
    /// Decides the random starts.
    pub seed: u64,
}

/// What k-means found.
#[derive(Clone, Debug)]
pub struct KMeansFit {
    /// The centres, one after another, rounded to the precision of the data. There are fewer than
    /// asked for only if the data has fewer distinct rows.
    pub centres: Vec<f64>,
    /// Values in a centre.
    pub width: usize,
    /// The nearest centre of each row.
    pub labels: Vec<u32>,
    /// The weighted sum of squared Euclidean distances, or of cosine distances, to the centres.
    pub inertia: f64,
    /// Rounds run.
    pub n_iter: usize,
}

impl KMeans<'_> {
    /// One run from a k-means++ start.
    pub fn new(n_clusters: usize) -> Self {
        Self { n_clusters, start: Start::PlusPlus, n_init: 1, max_iter: 300, tol: 1e-4, seed: 0 }
    }

    /// Clusters dense or sparse rows under the Euclidean or the cosine metric.
    pub fn fit(
        &self,
        space: &Space<'_>,
        weights: Option<&[f64]>,
        context: &Context,
    ) -> Result<KMeansFit> {
        let (points, weights) = self.prepare(space, weights, context)?;
        let seeding_steps = if matches!(self.start, Start::PlusPlus) { self.n_clusters } else { 0 };
        context.begin(
            "k-means",
            self.restarts().saturating_mul(self.max_iter.saturating_add(seeding_steps)),
        );
        self.fit_points(points, weights, context)
    }

    /// The centres that the first run would start from, one after another.
    pub fn seeds(
        &self,
        space: &Space<'_>,
        weights: Option<&[f64]>,
        context: &Context,
    ) -> Result<Vec<f64>> {
        let (points, weights) = self.prepare(space, weights, context)?;
        context.begin("seeding", self.n_clusters);
        let given = self.given_centres(points.shape().1, points.is_cosine(), context)?;
        let assigner = Assigner::new(points, (self.n_clusters, &[]), self.n_clusters, context)?;
        let (rng, run) = (&mut Rng::new(self.seed, 0), &mut Assignment::new(space.n_rows()));
        self.first_centres((&assigner, run), &given, &weights, rng, context)
    }

    /// Checks the parameters and the data against each other.
    pub(crate) fn prepare<'s>(
        &self,
        space: &'s Space<'_>,
        weights: Option<&'s [f64]>,
        context: &Context,
    ) -> Result<(Points<'s>, Weights<'s>)> {
        let points = Points::of(space)?;
        let (len, width) = points.shape();
        super::check_rounds(self.n_clusters, len, self.n_init, self.max_iter, self.tol)?;
        space.check_for_fitting()?;
        let bytes = (48 * self.n_clusters).saturating_mul(width).saturating_add(32 * len);
        context.reserve(bytes, "k-means", "use fewer rows, columns or clusters")?;
        Ok((points, Weights::new(weights, len)?))
    }

    pub(crate) fn restarts(&self) -> usize {
        if matches!(self.start, Start::Given(_)) { 1 } else { self.n_init }
    }

    fn fit_points(
        &self,
        points: Points<'_>,
        weights: Weights<'_>,
        context: &Context,
    ) -> Result<KMeansFit> {
        let (len, width) = points.shape();
        let given = self.given_centres(width, points.is_cosine(), context)?;
        let outside = given.as_deref().unwrap_or_default();
        let assigner = Assigner::new(
            points,
            (self.n_clusters, outside),
            self.max_iter.saturating_add(1),
            context,
        )?;
        let run = |restart: usize| {
            let (rng, mut assignment) =
                (&mut Rng::new(self.seed, restart as u64), Assignment::new(len));
            let centres =
                self.first_centres((&assigner, &mut assignment), &given, &weights, rng, context)?;
            Lloyd::new(&assigner, weights, (centres, assignment), context)
                .run(self.max_iter, self.tol)
        };
        let is_small = len * points.cycles() + self.n_clusters * width <= SMALL_DATA;
        let mut best: Option<KMeansFit> = None;
        for restarts in ranges(self.restarts(), if is_small { 64 } else { 1 }) {
            let fits = best.into_iter().chain(context.map(restarts, run)?);
            best = fits.min_by(|a, b| a.inertia.total_cmp(&b.inertia));
        }
        best.ok_or_else(|| Error::parameter("n_init", "must be at least 1"))
    }

    fn first_centres(
        &self,
        (assigner, run): (&Assigner<'_>, &mut Assignment),
        given: &Option<Vec<f64>>,
        weights: &Weights<'_>,
        rng: &mut Rng,
        context: &Context,
    ) -> Result<Vec<f64>> {
        let points = assigner.points();
        match (given, &self.start) {
            (Some(centres), _) => Ok(centres.clone()),
            (_, Start::Random) => Ok(seeding::random(points, weights, self.n_clusters, rng)),
            _ => seeding::plus_plus(
                (points, assigner.sketch(run, context)?),
                weights,
                self.n_clusters,
                rng,
                context,
            ),
        }
    }

    fn given_centres(
        &self,
        width: usize,
        is_cosine: bool,
        context: &Context,
    ) -> Result<Option<Vec<f64>>> {
        let Start::Given(centres) = &self.start else { return Ok(None) };
        let (found, wanted) = ((centres.n_rows(), centres.width()), (self.n_clusters, width));
        require!(
            found == wanted,
            "init",
            "has shape {found:?}, but (n_clusters, columns) is {wanted:?}"
        );
        let centres =
            space_like(is_cosine, centres, context).map_err(|error| error.within("init"))?;
        let (centres, mut values) =
            (Points::of(&centres)?, Vec::with_capacity(wanted.0 * wanted.1));
        (0..self.n_clusters).for_each(|row| centres.push_row(row, &mut values));
        Ok(Some(values))
    }
}

/// Centres under the metric of the rows.
fn space_like<'a>(is_cosine: bool, centres: &Matrix<'a>, context: &Context) -> Result<Space<'a>> {
    let metric = if is_cosine { Metric::Cosine } else { Metric::Euclidean };
    Space::new(centres.clone(), &metric, context)
}

/// Turns a sum of squared distances into inertia: between unit vectors, 1 - cos is half of it.
fn inertia(points: Points<'_>, squared: f64) -> f64 {
    if points.is_cosine() { squared / 2.0 } else { squared }
}

/// Rounds centres to the precision of the data.
fn round_like(points: Points<'_>, centres: &mut [f64]) {
    if points.is_single_precision() {
        round_to_single(centres);
    }
}

fn round_to_single(centres: &mut [f64]) {
    centres.iter_mut().for_each(|value| *value = f64::from(*value as f32));
}

/// Gives a mean unit length. Returns false if its rows cancel out, so that it has no direction.
fn normalise(mean: &mut [f64]) -> bool {
    let length = mean.iter().map(|value| value * value).sum::<f64>().sqrt();
    if length >= 1e-140 {
        mean.iter_mut().for_each(|value| *value /= length);
    }
    length >= 1e-140
}
