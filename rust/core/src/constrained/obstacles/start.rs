//! The first sites: which regions get any, and the search on a sample.

use super::Problem;
use super::limits::Span;
use super::polygons::Blocker;
use crate::data::{MAX_MAGNITUDE, Matrix};
use crate::distance::{Metric, Space};
use crate::partitioning::KMedoids;
use crate::rng::Rng;
use crate::{Context, Result, sampling};

/// The rising rows of a part of the map that obstacles cut off from the rest.
pub(super) type Region = Vec<usize>;

impl Problem<'_> {
    /// The `k` heaviest regions. Serving those leaves the least weight without a site.
    pub(super) fn served_regions(&self, k: usize) -> Result<Vec<Region>> {
        let mut regions: Vec<(f64, Region)> = Vec::new();
        for (row, region) in self.places.regions(self.context)?.into_iter().enumerate() {
            regions.resize(regions.len().max(region + 1), Default::default());
            regions[region].0 += self.weights.of(row);
            regions[region].1.push(row);
        }
        regions.sort_by(|a, b| b.0.total_cmp(&a.0));
        Ok(regions.into_iter().take(k).filter(|it| it.0 > 0.0).map(|it| it.1).collect())
    }

    fn draw(
        &self,
        rows: impl Iterator<Item = usize>,
        count: usize,
        rng: &mut Rng,
    ) -> Vec<(u32, f64)> {
        sampling::draw(rows.map(|row| (row as u32, self.weights.of(row))), count, rng)
    }

    /// Exactly `k` sites, as many of them in each region as its span allows.
    pub(super) fn spread(
        &self,
        sites: &[usize],
        regions: &[Region],
        (spans, k): (&[Span], usize),
        rng: &mut Rng,
    ) -> Vec<usize> {
        let within = |region: &Region| {
            Vec::from_iter(sites.iter().copied().filter(|row| region.binary_search(row).is_ok()))
        };
        let mut kept = Vec::from_iter(regions.iter().map(within));
        let mut counts = Vec::from_iter(
            kept.iter().zip(spans).map(|(kept, span)| kept.len().clamp(span.0, span.1)),
        );
        for (at, &(least, most)) in spans.iter().enumerate() {
            let others = counts.iter().sum::<usize>() - counts[at];
            counts[at] = k.saturating_sub(others).clamp(least, most);
        }
        for ((kept, region), count) in kept.iter_mut().zip(regions).zip(counts) {
            kept.truncate(count);
            let free = region.iter().copied().filter(|row| !kept.contains(row));
            let more = self.draw(free, count - kept.len(), rng);
            kept.extend(more.into_iter().map(|(row, _)| row as usize));
        }
        kept.concat()
    }
}

/// Rows whose weights stand for the whole, and the squared distances among them.
pub(super) struct Sample {
    rows: Vec<usize>,
    weights: Vec<f64>,
    space: Space<'static>,
    /// Whether it has every row that counts.
    pub is_whole: bool,
}

impl Sample {
    pub(super) fn new(
        problem: Problem,
        regions: &[Region],
        size: usize,
        rng: &mut Rng,
    ) -> Result<Self> {
        let Problem { places, context, .. } = problem;
        let all = || regions.iter().flatten().copied();
        let is_whole = all().filter(|&row| problem.weights.of(row) > 0.0).count() <= size;
        let mut drawn = problem.draw(all(), size.min(places.len()), rng);
        for region in regions {
            if !drawn.iter().any(|&(row, _)| region.binary_search(&(row as usize)).is_ok()) {
                drawn.extend(problem.draw(region.iter().copied(), 1, rng));
            }
        }
        drawn.sort_by_key(|&(row, _)| row);
        let heaviest = drawn.iter().fold(0.0, |most, it| it.1.max(most));
        let (rows, weights): (Vec<usize>, Vec<f64>) =
            drawn.iter().map(|&(row, weight)| (row as usize, weight / heaviest)).unzip();
        let len = rows.len();
        let bytes = len.saturating_mul(len).saturating_mul(size_of::<f64>());
        context.reserve(bytes, "the distances within the sample", "lower sample_size")?;

        // Near rows are hidden by the same edge, so they are measured one after another.
        let mut order = Vec::from_iter(0..len);
        let along = |axis: usize, at: usize| places.at(rows[at])[axis % places.width];
        order.sort_by(|&a, &b| along(1, a).total_cmp(&along(1, b)));
        for strip in order.chunks_mut(len.isqrt()) {
            strip.sort_by(|&a, &b| along(0, a).total_cmp(&along(0, b)));
        }
        let mut ranks = vec![0; len];
        order.iter().enumerate().for_each(|(rank, &at)| ranks[at] = rank);
        let mut squares = vec![0.0; len * len];
        context.begin("distances", len);
        let longest = context.map(squares.chunks_mut(len).enumerate(), |(at, out)| {
            let (source, mut blocker) = (places.source(rows[at]), Blocker::default());
            let mut longest = f64::MIN_POSITIVE;
            for &other in &order[..ranks[at]] {
                out[other] = places.squared(rows[other], &source, &mut blocker);
                longest = if out[other].is_finite() { longest.max(out[other]) } else { longest };
            }
            context.advance(1);
            Ok(longest)
        })?;
        let longest = longest.into_iter().fold(0.0, f64::max);
        // One row without a site costs more than all rows with one.
        let lightest = weights.iter().copied().fold(1.0, f64::min);
        let cut_off = (4.0 * len as f64 / lightest).min(MAX_MAGNITUDE);
        for block in (0..len).step_by(16) {
            context.check()?;
            for b in 0..len.min(block + 16) {
                for a in block.max(b)..len.min(block + 16) {
                    // One of the two was measured, and the other is zero.
                    let square = (squares[a * len + b] + squares[b * len + a]) / longest;
                    squares[a * len + b] = square.min(cut_off);
                    squares[b * len + a] = square.min(cut_off);
                }
            }
        }
        let matrix = Matrix::from_vec(squares, len, context)?;
        let space = Space::new(matrix, &Metric::Precomputed, context)?;
        Ok(Self { rows, weights, space, is_whole })
    }

    /// Sites that no swap within the sample improves.
    pub(super) fn swapped(
        &self,
        k: usize,
        n_init: usize,
        seed: u64,
        context: &Context,
    ) -> Result<Vec<usize>> {
        self.run(KMedoids { n_init, seed, ..KMedoids::new(k) }, context)
    }

    /// Sites from k-medoids++.
    pub(super) fn drawn(&self, k: usize, rng: &mut Rng, context: &Context) -> Result<Vec<usize>> {
        self.run(KMedoids { max_iter: 0, seed: rng.seed(), ..KMedoids::new(k) }, context)
    }

    fn run(&self, mut method: KMedoids, context: &Context) -> Result<Vec<usize>> {
        method.n_clusters = method.n_clusters.min(self.rows.len());
        let fit = method.fit(&self.space, Some(&self.weights), context)?;
        Ok(fit.medoids.iter().map(|&at| self.rows[at as usize]).collect())
    }
}
