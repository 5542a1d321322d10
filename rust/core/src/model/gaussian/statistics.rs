//! Sufficient statistics.

use std::ops::Range;

use coterie_kernels::gaussian::{BATCH, Gathered, Moments};
use coterie_kernels::{Lanes, Rows, TILE, Tiles, posterior};

use super::pass::Pass;
use super::{Form, Mixture};
use crate::context::ranges;
use crate::data::Weights;
use crate::error::require;
use crate::rng::Rng;
use crate::{Context, Result};

/// The most tasks in a pass, and the bytes that their sums should stay within.
const MOST_TASKS: usize = 256;
const SUMS_BYTES: usize = 1 << 27;

/// How rows are shared among the components.
#[derive(Clone, Copy, Debug)]
pub enum Shares<'a> {
    /// By Bayes' rule.
    Posterior,
    /// Each row wholly to the one that it names.
    Labels(&'a [u32]),
    /// In proportion to uniform draws from this seed.
    Random(u64),
}

/// Sums over rows, each times its weight and its share, with blanks replaced by their expectation.
/// Those of the parts of a table, under one mixture and about the same centres, add up to those
/// of the whole.
#[derive(Clone, Debug)]
pub struct Statistics {
    /// Each component's sum of ones.
    pub counts: Vec<f64>,
    /// Each component's sum of `x - centre`.
    pub sums: Vec<f64>,
    /// Sums of its products: a matrix for each component, their total if tied, or else diagonals.
    pub products: Vec<f64>,
    /// The weighted sum of log densities; zero unless shares are by Bayes' rule.
    pub likelihood: f64,
    /// Whether any row has a blank.
    pub has_blanks: bool,
}

/// The sums of a task. Each list stays empty until a batch needs it.
#[derive(Default)]
struct Sums {
    own: Vec<Moments>,
    /// For tied components: the diagonal moments of each, then the full ones about the origin.
    shared: Vec<Moments>,
    likelihood: f64,
    has_blanks: bool,
}

impl Mixture<'_> {
    /// The statistics of some rows about `centres`, or else about the means. The weights may all
    /// be zero.
    pub fn statistics(
        &self,
        rows: &Rows<'_>,
        weights: Option<&[f64]>,
        (shares, centres): (Shares<'_>, Option<&[f64]>),
        context: &Context,
    ) -> Result<Statistics> {
        let (count, width) = (self.count(), self.width);
        let depth = if self.form.is_matrix() { width } else { 1 };
        let bytes = 8 * count * (width + 8) * (depth + 8);
        let tasks = (SUMS_BYTES / bytes).clamp(2, MOST_TASKS);
        // Long enough for making and merging the sums to be a small part.
        let size = (2 * self.task_rows()).max(32 * depth).max(rows.len.div_ceil(tasks));
        let tasks = ranges(rows.len, size.next_multiple_of(BATCH));
        self.check(rows, bytes.saturating_mul(tasks.len() + 1), context)?;
        if weights.is_some_and(|all| all.len() != rows.len || all.iter().any(|&w| w != 0.0)) {
            Weights::new(weights, rows.len)?;
        }
        require!(
            centres.is_none_or(|centres| centres.len() == self.means.len()),
            "centres",
            "must have the shape of the means"
        );
        if let Shares::Labels(labels) = shares {
            require!(
                labels.len() == rows.len && labels.iter().all(|&label| (label as usize) < count),
                "labels",
                "must name a component for each row"
            );
        }
        let parts = context.map_with(
            tasks,
            || (Pass::new(self, rows, context), Gathered::default()),
            |(pass, gathered), span| pass.sum(span, weights, (shares, centres), gathered),
        )?;
        let total = parts.into_iter().reduce(Sums::merged).unwrap_or_default();
        Ok(self.flatten(&total))
    }

    fn flatten(&self, total: &Sums) -> Statistics {
        let (count, width) = (self.count(), self.width);
        let (mut counts, mut sums) = (vec![0.0; count], vec![0.0; count * width]);
        let own_and_shared = [&total.own, &total.shared].map(|list| list.iter().take(count));
        for (at, moments) in own_and_shared.into_iter().flat_map(Iterator::enumerate) {
            counts[at] += moments.weight;
            (0..width).for_each(|column| sums[at * width + column] += moments.first(column));
        }
        let products = if self.form.is_matrix() {
            self.matrices(total)
        } else {
            total.own.iter().flat_map(|own| (0..width).map(|at| own.second(at, at))).collect()
        };
        let Sums { likelihood, has_blanks, .. } = *total;
        Statistics { counts, sums, products, likelihood, has_blanks }
    }

    fn matrices(&self, total: &Sums) -> Vec<f64> {
        let (width, size) = (self.width, self.width * self.width);
        let mut products = vec![0.0; self.whiteners.len() * size];
        let mut add = |component: usize, entry: &dyn Fn(usize, usize) -> f64| {
            let square = &mut products[component % self.whiteners.len() * size..];
            for i in 0..width {
                (0..=i).for_each(|j| square[i * width + j] += entry(i, j));
            }
        };
        for (at, own) in total.own.iter().enumerate() {
            add(at, &|i, j| own.second(i, j));
        }
        if let (Some(shared), Some((whole, parts))) = (&self.shared, total.shared.split_last()) {
            add(0, &|i, j| whole.second(i, j));
            for (part, mean) in parts.iter().zip(self.means.chunks(width)) {
                let gap = |at: usize| mean[at] - shared.origin[at];
                let about_origin = |at: usize| part.first(at) + part.weight * gap(at);
                add(0, &|i, j| -(gap(i) * about_origin(j) + part.first(i) * gap(j)));
            }
        }
        for square in products.chunks_mut(size) {
            for i in 0..width {
                (0..i).for_each(|j| square[j * width + i] = square[i * width + j]);
            }
        }
        products
    }
}

impl Sums {
    fn merged(mut self, other: Self) -> Self {
        for (ours, theirs) in [(&mut self.own, other.own), (&mut self.shared, other.shared)] {
            if ours.is_empty() {
                *ours = theirs;
            } else {
                ours.iter_mut().zip(&theirs).for_each(|(ours, theirs)| ours.merge(theirs));
            }
        }
        self.likelihood += other.likelihood;
        self.has_blanks |= other.has_blanks;
        self
    }
}

impl Pass<'_> {
    fn sum(
        &mut self,
        span: Range<usize>,
        given: Option<&[f64]>,
        (shares, centres): (Shares<'_>, Option<&[f64]>),
        gathered: &mut Gathered,
    ) -> Result<Sums> {
        let Mixture { form, width, means, .. } = *self.mixture;
        let (count, mut sums) = (self.mixture.count(), Sums::default());
        let is_plain = centres.is_none() && matches!(shares, Shares::Posterior);
        let mut ones = Tiles::new(if form == Form::Tied { BATCH } else { 0 }, 1);
        ones.columns_mut().fill([1.0; TILE]);
        for first in span.clone().step_by(BATCH) {
            let rows = first..span.end.min(first + BATCH);
            let mut weights = [[0.0; TILE]; BATCH / TILE];
            match (given, &mut weights.as_flattened_mut()[..rows.len()]) {
                (Some(given), out) => out.copy_from_slice(&given[rows.clone()]),
                (None, out) => out.fill(1.0),
            }
            self.context.check()?;
            self.load(rows.clone())?;
            sums.likelihood += self.share(rows, shares, &weights)?;
            let shared = self.mixture.shared.as_ref().filter(|_| is_plain && self.gaps.is_none());
            let list = if shared.is_some() { &mut sums.shared } else { &mut sums.own };
            if list.is_empty() {
                list.resize_with(count, || {
                    Moments::new(width, form.is_matrix() && shared.is_none())
                });
                list.extend(shared.map(|_| Moments::new(width, true)));
            }
            for (at, centre) in centres.unwrap_or(means).chunks(width).enumerate() {
                self.listen()?;
                if self.gaps.is_some() {
                    self.blanks.fill_for_moments(&mut self.batch, at);
                }
                list[at].add(&self.batch, centre, (&self.joint, at, &weights), gathered);
            }
            if let Some(shared) = shared {
                list[count].add(&self.batch, shared.origin, (&ones, 0, &weights), gathered);
            }
            if let Some((conditionals, _)) = self.gaps {
                sums.has_blanks = true;
                for patterns in self.runs_of_patterns() {
                    self.listen()?;
                    self.blanks.add_spread(conditionals, (&self.joint, &weights), patterns);
                }
            }
        }
        if sums.has_blanks {
            self.blanks.drain_spread(self.mixture.conditionals(self.context)?, &mut sums.own);
        }
        Ok(sums)
    }

    /// Fills `joint` with shares, and returns the weighted sum of log densities if they are known.
    fn share(
        &mut self,
        rows: Range<usize>,
        shares: Shares<'_>,
        weights: &[Lanes<f64>],
    ) -> Result<f64> {
        if matches!(shares, Shares::Posterior) {
            self.weigh()?;
        }
        let (count, mut parts) = (self.mixture.count(), [0.0; TILE]);
        let tiles = self.joint.columns_mut().chunks_mut(count);
        for ((first, tile), weights) in rows.clone().step_by(TILE).zip(tiles).zip(weights) {
            match shares {
                Shares::Posterior => {
                    for ((part, density), &weight) in
                        parts.iter_mut().zip(posterior(tile)).zip(weights)
                    {
                        // A row without weight may have no density at all.
                        *part += if weight > 0.0 { weight * density } else { 0.0 };
                    }
                }
                Shares::Labels(labels) => {
                    tile.fill([0.0; TILE]);
                    for (lane, &label) in labels[first..rows.end].iter().take(TILE).enumerate() {
                        tile[label as usize][lane] = 1.0;
                    }
                }
                Shares::Random(seed) => {
                    let mut rng = Rng::new(seed, first as u64);
                    tile.as_flattened_mut().fill_with(|| rng.uniform().ln());
                    posterior(tile);
                }
            }
        }
        Ok(parts.iter().sum())
    }
}
