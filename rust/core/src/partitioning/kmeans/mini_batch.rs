//! Mini-batch k-means (Sculley 2010).
//!
//! Each step assigns a small random batch, and every centre is the mean of all the rows that it
//! has ever been given. A step takes O(batch k d), whatever the number of rows.
//!
//! Beyond the paper: a centre that starves moves to a row of the batch, drawn as in k-means++, and
//! a cluster left empty at the end is refilled.

use super::lloyd::Lloyd;
use super::running::RunningMeans;
use super::seeding::Sampler;
use super::{KMeans, KMeansFit, inertia, seeding};
use crate::data::{MAX_MAGNITUDE, Weights};
use crate::distance::{Points, Space};
use crate::error::require;
use crate::neighbors::{Assigner, Assignment};
use crate::rng::Rng;
use crate::{Context, Result};

/// Starved centres are looked for each time this many rows a centre have been seen.
const ROWS_BETWEEN_CHECKS: usize = 10;

/// The parameters of mini-batch k-means.
#[derive(Clone, Debug)]
pub struct MiniBatchKMeans<'a> {
    /// `max_iter` counts passes over the data, starts are compared on a sample before any step,
    /// and a `tol` of zero never stops the run.
    pub base: KMeans<'a>,
    /// Rows in a step.
    pub batch_size: usize,
    /// Rows sampled for choosing the start.
    pub init_size: usize,
    /// Stops after this many steps without a new low in the smoothed inertia of the batches.
    pub max_no_improvement: Option<usize>,
    /// A centre starves if it has less than this share of the heaviest one's weight, and no row
    /// in the batch.
    pub reassignment_ratio: f64,
    /// Whether to label the rows at the end. Without, the inertia is an estimate.
    pub compute_labels: bool,
}

/// All that is needed to go on with more rows.
#[derive(Clone, Debug)]
pub struct Stream {
    /// The mean of the rows given to each centre, one after another.
    pub means: Vec<f64>,
    /// The weight of those rows.
    pub totals: Vec<f64>,
    /// Steps taken.
    pub n_steps: usize,
    /// Rows seen since starved centres were last looked for.
    pub unchecked: usize,
}

impl MiniBatchKMeans<'_> {
    /// Clusters rows under the Euclidean or the cosine metric.
    pub fn fit(
        &self,
        space: &Space<'_>,
        weights: Option<&[f64]>,
        context: &Context,
    ) -> Result<(KMeansFit, Stream)> {
        let (points, weights) = self.base.prepare(space, weights, context)?;
        self.check()?;
        let len = points.shape().0;
        let (sampler, rng) = (Sampler::new(len, &weights), &mut Rng::new(self.base.seed, u64::MAX));
        let (stream, least_shift) = self.start(points, (weights, &sampler), rng, context)?;
        let mut run = Run::new(self, points, stream, context)?;

        let batch_size = self.batch_size.min(len);
        let most_steps = self.base.max_iter.saturating_mul(len) / batch_size;
        // A drawn row stands for the mean weight, since heavy rows are drawn more often.
        let each = vec![sampler.total() / len as f64; batch_size];
        let smoothing = (2.0 * batch_size as f64 / (len + 1) as f64).min(1.0);
        let (mut smoothed, mut lowest, mut stalled) = (0.0, f64::INFINITY, 0);
        context.begin("mini-batches", most_steps);
        for step in 0..most_steps {
            context.check()?;
            context.advance(1);
            let before = least_shift.map(|_| run.means.centres(context)).transpose()?;
            let cost = if batch_size == len {
                run.step(points, &weights, rng)?
            } else {
                let batch = points.take(&sampler.draw(batch_size, rng), context)?;
                run.step(Points::of(&batch)?, &Weights::trusted(Some(&each)), rng)?
            };
            // The first batch says more about the start than about the steps.
            smoothed += (cost - smoothed) * if step < 2 { 1.0 } else { smoothing };
            if step > 0 {
                stalled = if smoothed < lowest { 0 } else { stalled + 1 };
                lowest = lowest.min(smoothed);
            }
            let mut is_still = false;
            if let (Some(before), Some(least_shift)) = (before, least_shift) {
                let after = run.means.centres(context)?;
                is_still = before.iter().zip(after).map(|(a, b)| (a - b).powi(2)).sum::<f64>()
                    <= least_shift;
            }
            if step > 0 && (is_still || self.max_no_improvement.is_some_and(|most| stalled >= most))
            {
                break;
            }
        }
        let n_iter = run.n_steps.saturating_mul(batch_size).div_ceil(len);
        let (mut fit, mut stream) =
            run.finish(points, &weights, smoothed * len as f64 / batch_size as f64)?;
        if self.compute_labels && cluster_weights(&fit, &weights).contains(&0.0) {
            let assigner = Assigner::new(points, (self.base.n_clusters, &fit.centres), 2, context)?;
            fit = Lloyd::new(&assigner, weights, (fit.centres, Assignment::new(len)), context)
                .run(1, 0.0)?;
            (stream.means, stream.totals) = (fit.centres.clone(), cluster_weights(&fit, &weights));
        }
        Ok((KMeansFit { n_iter, ..fit }, stream))
    }

    /// Takes one step with all the given rows, from where `stream` left off or else from a start
    /// chosen among them. Labels and inertia are those of these rows.
    pub fn partial_fit(
        &self,
        space: &Space<'_>,
        weights: Option<&[f64]>,
        stream: Option<Stream>,
        context: &Context,
    ) -> Result<(KMeansFit, Stream)> {
        self.check()?;
        let rng = &mut Rng::new(
            self.base.seed,
            u64::MAX - stream.as_ref().map_or(0, |stream| stream.n_steps as u64),
        );
        let (points, weights, stream) = match stream {
            Some(stream) => (Points::of(space)?, Weights::new(weights, space.n_rows())?, stream),
            None => {
                let (points, weights) = self.base.prepare(space, weights, context)?;
                let sampler = Sampler::new(space.n_rows(), &weights);
                (points, weights, self.start(points, (weights, &sampler), rng, context)?.0)
            }
        };
        let fits = !stream.totals.is_empty()
            && stream.means.len() == stream.totals.len() * points.shape().1;
        require!(fits, "stream", "has centres of another width than the rows");
        // A mean can round to just beyond its rows.
        let is_sound = stream.means.iter().all(|mean| mean.abs() <= 2.0 * MAX_MAGNITUDE)
            && stream.totals.iter().all(|total| (0.0..=f64::MAX).contains(total));
        require!(is_sound, "stream", "has a mean or a total that no rows could give");
        let mut run = Run::new(self, points, stream, context)?;
        let cost = run.step(points, &weights, rng)?;
        run.finish(points, &weights, cost)
    }

    fn check(&self) -> Result<()> {
        let ratio = self.reassignment_ratio;
        require!(self.batch_size > 0, "batch_size", "must be at least 1");
        require!(
            ratio >= 0.0 && ratio.is_finite(),
            "reassignment_ratio",
            "is {ratio}; it must be finite and not negative"
        );
        Ok(())
    }

    /// The best start on a sample, and the squared shift that `tol` stands for, if it is set.
    fn start(
        &self,
        points: Points<'_>,
        (weights, sampler): (Weights<'_>, &Sampler),
        rng: &mut Rng,
        context: &Context,
    ) -> Result<(Stream, Option<f64>)> {
        let KMeans { n_clusters, n_init, seed, tol, .. } = self.base;
        let size = if self.init_size < n_clusters { 3 * n_clusters } else { self.init_size };
        let sample = (size < sampler.len)
            .then(|| points.take(&sampler.draw(size, rng), context))
            .transpose()?;
        let (points, weights) = match &sample {
            Some(sample) => (Points::of(sample)?, Weights::trusted(None)),
            None => (points, weights),
        };
        let (len, width) = points.shape();
        let given = self.base.given_centres(points.shape().1, points.is_cosine(), context)?;
        let assigner =
            Assigner::new(points, (n_clusters, given.as_deref().unwrap_or_default()), 2, context)?;
        let (mut means, mut least) = (Vec::new(), f64::INFINITY);
        for trial in 0..if given.is_some() { 1 } else { n_init } {
            context.check()?;
            let rng = &mut Rng::new(seed, trial as u64);
            let centres = self.base.first_centres(
                (&assigner, &mut Assignment::new(len)),
                &given,
                &weights,
                rng,
                context,
            )?;
            let cost = if n_init > 1 {
                assigner.cost(&centres, &assigner.nearest(&centres, context)?, &weights, context)?
            } else {
                0.0
            };
            if cost < least {
                (means, least) = (centres, cost);
            }
        }
        let mut least_shift = None;
        if tol > 0.0 {
            let spread =
                KMeans::new(1).fit_points(points, weights, context)?.inertia / inertia(points, 1.0);
            least_shift = Some(tol * spread / Sampler::new(len, &weights).total() / width as f64);
        }
        Ok((Stream { means, totals: vec![0.0; n_clusters], n_steps: 0, unchecked: 0 }, least_shift))
    }
}

fn cluster_weights(fit: &KMeansFit, weights: &Weights<'_>) -> Vec<f64> {
    let mut totals = vec![0.0; fit.centres.len() / fit.width];
    fit.labels
        .iter()
        .enumerate()
        .for_each(|(row, &label)| totals[label as usize] += weights.of(row));
    totals
}

/// Steps under way.
struct Run<'a> {
    settings: &'a MiniBatchKMeans<'a>,
    means: RunningMeans,
    n_steps: usize,
    unchecked: usize,
    context: &'a Context<'a>,
}

impl<'a> Run<'a> {
    fn new(
        settings: &'a MiniBatchKMeans<'a>,
        points: Points<'_>,
        stream: Stream,
        context: &'a Context<'a>,
    ) -> Result<Self> {
        let Stream { means, totals, n_steps, unchecked } = stream;
        Ok(Self {
            settings,
            means: RunningMeans::new(points, means, totals, context)?,
            n_steps,
            unchecked,
            context,
        })
    }

    /// Learns from a batch, and returns its sum of squared distances beforehand.
    fn step(&mut self, batch: Points<'_>, weights: &Weights<'_>, rng: &mut Rng) -> Result<f64> {
        let (labels, squared) = self.means.assign(batch, self.context)?;
        self.means.add(batch, &labels, weights);
        self.n_steps += 1;
        self.unchecked += labels.len();
        let totals = self.means.totals();
        if self.unchecked >= ROWS_BETWEEN_CHECKS * totals.len() {
            self.unchecked = 0;
            let threshold =
                self.settings.reassignment_ratio * totals.iter().fold(0.0, |a, &b| b.max(a));
            let mut starves: Vec<bool> = totals.iter().map(|&total| total < threshold).collect();
            (0..labels.len())
                .filter(|&row| weights.of(row) > 0.0)
                .for_each(|row| starves[labels[row] as usize] = false);
            let mut starved: Vec<usize> =
                (0..totals.len()).filter(|&centre| starves[centre]).collect();
            if !starved.is_empty() {
                // A moved centre gets the least weight of the others, so that it is not moved again at once.
                let others = totals
                    .iter()
                    .zip(&starves)
                    .filter(|(total, starves)| !**starves && **total > 0.0);
                let weight = others.fold(f64::MAX, |least, (&total, _)| least.min(total));
                let chances: Vec<f64> = squared
                    .iter()
                    .enumerate()
                    .map(|(row, squared)| squared * weights.of(row))
                    .collect();
                starved.sort_by(|&a, &b| totals[a].total_cmp(&totals[b]));
                starved.truncate(
                    chances.iter().filter(|&&chance| chance > 0.0).count().min(labels.len() / 2),
                );
                let rows =
                    seeding::different_rows(labels.len(), Some(&chances), starved.len(), rng);
                starved
                    .into_iter()
                    .zip(rows)
                    .for_each(|(centre, row)| self.means.replace(centre, (batch, row), weight));
            }
        }
        Ok(weights.sum(0, &squared))
    }

    /// The outcome. `estimate` is the sum of squared distances to use if rows are not labelled.
    fn finish(
        self,
        points: Points<'_>,
        weights: &Weights<'_>,
        estimate: f64,
    ) -> Result<(KMeansFit, Stream)> {
        let Self { settings, means, n_steps, unchecked, context } = self;
        let (mut centres, width) = (means.centres(context)?, points.shape().1);
        super::round_like(points, &mut centres);
        let (mut labels, mut cost) = (Vec::new(), estimate);
        if settings.compute_labels {
            let assigner = Assigner::new(points, (centres.len() / width, &centres), 1, context)?;
            labels = assigner.nearest(&centres, context)?;
            cost = assigner.cost(&centres, &labels, weights, context)?;
        }
        let fit = KMeansFit { centres, width, labels, inertia: inertia(points, cost), n_iter: 1 };
        let (means, totals) = means.into_parts(context)?;
        Ok((fit, Stream { means, totals, n_steps, unchecked }))
    }
}
