//! k-means by Lloyd's algorithm (1982), and spherical k-means under the cosine metric.
//!
//! From a given start, every round is that of the plain algorithm in `f64`; speed comes from the
//! [`Assigner`] and from updating sums only for rows that move. A round takes O(n k d) at most,
//! and memory is linear in the data.

mod lloyd;
mod repair;
mod seeding;
#[cfg(test)]
mod seeding_tests;

use coterie_kernels::Rows;

use crate::context::ranges;
use crate::data::{Matrix, Weights};
use crate::distance::{Metric, Space, Vectors};
use crate::error::require;
use crate::neighbors::{Assigner, Assignment};
use crate::rng::Rng;
use crate::{Context, Error, Result};
use lloyd::Lloyd;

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

    /// Clusters rows under the Euclidean or the cosine metric.
    pub fn fit(
        &self,
        space: &Space<'_>,
        weights: Option<&[f64]>,
        context: &Context,
    ) -> Result<KMeansFit> {
        let vectors = vectors_of(space)?;
        let Rows { len, width, .. } = vectors.rows();
        self.check(len)?;
        vectors.check_scale(vectors)?;
        let weights = Weights::new(weights, len)?;
        let given = self.given_centres(vectors, context)?;
        let n_init = if given.is_some() { 1 } else { self.n_init };
        let bytes = 32 * len + 48 * self.n_clusters * width;
        context.reserve(bytes, "k-means", "use fewer rows or clusters")?;

        let passes = self.max_iter.saturating_add(1);
        let outside = given.as_deref().unwrap_or_default();
        let assigner = Assigner::new(vectors, (self.n_clusters, outside), passes, context)?;
        let seeding_steps = if matches!(self.start, Start::PlusPlus) { self.n_clusters } else { 0 };
        context
            .begin("k-means", n_init.saturating_mul(self.max_iter.saturating_add(seeding_steps)));
        let run = |restart: usize| {
            let rng = &mut Rng::new(self.seed, restart as u64);
            let mut assignment = Assignment::new(len);
            let centres = match (&given, &self.start) {
                (Some(centres), _) => centres.clone(),
                (_, Start::Random) => {
                    seeding::random(assigner.rows(), &weights, self.n_clusters, rng)
                }
                _ => {
                    let sketch = assigner.sketch(&mut assignment, context)?;
                    seeding::plus_plus(
                        (assigner.rows(), sketch),
                        &weights,
                        self.n_clusters,
                        rng,
                        context,
                    )?
                }
            };
            Lloyd::new(vectors, &assigner, weights, (centres, assignment), context)
                .run(self.max_iter, self.tol)
        };
        let mut best: Option<KMeansFit> = None;
        for restarts in ranges(n_init, if len * width <= SMALL_DATA { 64 } else { 1 }) {
            let fits = best.into_iter().chain(context.map(restarts, run)?);
            best = fits.min_by(|a, b| a.inertia.total_cmp(&b.inertia));
        }
        best.ok_or_else(|| Error::parameter("n_init", "must be at least 1"))
    }

    fn check(&self, n_rows: usize) -> Result<()> {
        let Self { n_clusters, max_iter, tol, .. } = *self;
        require!(n_clusters > 0, "n_clusters", "must be at least 1");
        require!(
            n_clusters <= n_rows,
            "n_clusters",
            "is {n_clusters}, more than the rows (n_samples={n_rows}); ask for {n_rows} or fewer"
        );
        require!(max_iter > 0, "max_iter", "must be at least 1");
        require!(
            tol >= 0.0 && tol.is_finite(),
            "tol",
            "is {tol}; it must be finite and not negative"
        );
        Ok(())
    }

    fn given_centres(&self, vectors: &Vectors<'_>, context: &Context) -> Result<Option<Vec<f64>>> {
        let Start::Given(centres) = &self.start else { return Ok(None) };
        let (found, wanted) =
            ((centres.n_rows(), centres.width()), (self.n_clusters, vectors.rows().width));
        require!(
            found == wanted,
            "init",
            "has shape {found:?}, but (n_clusters, columns) is {wanted:?}"
        );
        let metric = if vectors.is_cosine() { Metric::Cosine } else { Metric::Euclidean };
        let centres =
            Space::new(centres.clone(), &metric, context).map_err(|error| error.within("init"))?;
        let rows = vectors_of(&centres)?.rows();
        Ok(Some((0..rows.len).flat_map(|row| rows.row(row)).collect()))
    }
}

fn vectors_of<'s, 'a>(space: &'s Space<'a>) -> Result<&'s Vectors<'a>> {
    match space {
        Space::Vectors(vectors) if vectors.is_euclidean() || vectors.is_cosine() => Ok(vectors),
        _ => Err(Error::parameter("metric", "must be euclidean or cosine for k-means")),
    }
}

/// Turns a sum of squared distances into inertia: between unit vectors, 1 - cos is half of it.
fn inertia(vectors: &Vectors<'_>, squared: f64) -> f64 {
    if vectors.is_cosine() { squared / 2.0 } else { squared }
}

/// Assigns rows to fitted centres, and hands the outcome to `finish`.
fn assign_once<T>(
    space: &Space<'_>,
    centres: &Matrix<'_>,
    context: &Context,
    finish: impl FnOnce(&Assigner<'_>, &[f64], Vec<u32>) -> Result<T>,
) -> Result<T> {
    let vectors = vectors_of(space)?;
    let Rows { len, width, .. } = vectors.rows();
    require!(centres.width() == width, "centres", "have {} columns, not {width}", centres.width());
    context.reserve(8 * len, "labelling the rows", "pass the rows in batches")?;
    let values = centres.to_vec();
    let assigner = Assigner::new(vectors, (centres.n_rows(), &values), 1, context)?;
    finish(&assigner, &values, assigner.nearest(&values, context)?)
}

/// The nearest of the fitted centres for each row; the lower on a tie.
pub fn nearest_centres(
    space: &Space<'_>,
    centres: &Matrix<'_>,
    context: &Context,
) -> Result<Vec<u32>> {
    assign_once(space, centres, context, |_, _, labels| Ok(labels))
}

/// The inertia of rows around the nearest of the fitted centres.
pub fn nearest_cost(
    space: &Space<'_>,
    centres: &Matrix<'_>,
    weights: Option<&[f64]>,
    context: &Context,
) -> Result<f64> {
    let weights = Weights::new(weights, space.n_rows())?;
    assign_once(space, centres, context, |assigner, centres, labels| {
        Ok(inertia(vectors_of(space)?, assigner.cost(centres, &labels, &weights, context)?))
    })
}
