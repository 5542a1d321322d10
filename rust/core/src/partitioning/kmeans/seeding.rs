//! Choosing the first centres.
//!
//! Greedy k-means++ (Arthur and Vassilvitskii 2007) draws a few rows in proportion to their
//! squared distance from the centres so far, and keeps the one that lowers the cost most. Here one
//! pass over the sketches bounds the gain of every trial, and only trials that could still win
//! are measured exactly, so the choice is that of the plain algorithm.

use coterie_kernels::{
    CentreTable, Csr, Lanes, SparseScratch, TILE, Tiles, Workspace, first_lanes, lanes_of,
};

use crate::context::{ranges, task_rows};
use crate::data::Weights;
use crate::distance::{Points, ToCentres};
use crate::neighbors::Sketch;
use crate::rng::{Rng, pick};
use crate::{Context, Result};

/// Draws rows in proportion to their weights.
pub(super) struct Sampler {
    pub len: usize,
    running_totals: Option<Vec<f64>>,
}

impl Sampler {
    pub(super) fn new(len: usize, weights: &Weights<'_>) -> Self {
        let add = |total: &mut f64, weight: &f64| {
            *total += weight;
            Some(*total)
        };
        Self {
            len,
            running_totals: weights.values().map(|all| all.iter().scan(0.0, add).collect()),
        }
    }

    pub(super) fn total(&self) -> f64 {
        self.running_totals.as_ref().map_or(self.len as f64, |totals| totals[self.len - 1])
    }

    pub(super) fn draw(&self, count: usize, rng: &mut Rng) -> Vec<u32> {
        let row_at = |place: f64| match &self.running_totals {
            Some(totals) => totals.partition_point(|&total| total <= place),
            None => place as usize,
        };
        (0..count).map(|_| row_at(rng.uniform() * self.total()).min(self.len - 1) as u32).collect()
    }
}

/// Different rows, drawn in proportion to their weights (Efraimidis and Spirakis 2006).
pub(super) fn different_rows(
    len: usize,
    weights: Option<&[f64]>,
    count: usize,
    rng: &mut Rng,
) -> Vec<usize> {
    if weights.is_none() && count * count < len {
        // Few enough that drawing again after a repeat beats a key for every row.
        let mut rows = Vec::new();
        while rows.len() < count {
            let row = (rng.uniform() * len as f64) as usize;
            rows.extend((!rows.contains(&row)).then_some(row));
        }
        return rows;
    }
    let mut key = |row: usize| match weights {
        Some(weights) => (f64::MIN_POSITIVE - (1.0 - rng.uniform()).ln()) / weights[row].abs(),
        None => rng.uniform(),
    };
    let mut keys: Vec<_> = (0..len).map(|row| (key(row).to_bits(), row)).collect();
    keys.select_nth_unstable(count.saturating_sub(1));
    keys[..count].sort_unstable();
    keys[..count].iter().map(|&(_, row)| row).collect()
}

/// Different rows as centres.
pub(super) fn random(
    points: Points<'_>,
    weights: &Weights<'_>,
    count: usize,
    rng: &mut Rng,
) -> Vec<f64> {
    let mut centres = Vec::new();
    let rows = different_rows(points.shape().0, weights.values(), count, rng);
    rows.into_iter().for_each(|row| points.push_row(row, &mut centres));
    centres
}

/// Greedy k-means++.
pub(super) fn plus_plus(
    (points, sketch): (Points<'_>, Option<&Sketch>),
    weights: &Weights<'_>,
    count: usize,
    rng: &mut Rng,
    context: &Context,
) -> Result<Vec<f64>> {
    // Twice the customary 2 + ln k: trials share one pass, and more of them end at a lower cost.
    let n_trials = 2 * (2 + (count as f64).ln() as usize);
    let mut seeding = Seeding::new(points, *weights, sketch, n_trials, context);
    let (mut centres, mut trials) = (Vec::with_capacity(count * points.shape().1), Vec::new());
    points.push_row(seeding.draw(rng), &mut centres);
    if count > 1 {
        seeding.start_from(&centres)?;
    }
    for _ in 1..count {
        context.step()?;
        trials.clear();
        (0..n_trials).for_each(|_| points.push_row(seeding.draw(rng), &mut trials));
        centres.extend_from_slice(seeding.take_best(&trials)?);
    }
    Ok(centres)
}

/// What is known about one task's rows.
struct Part {
    first_row: usize,
    /// Each row's squared distance to the nearest centre.
    squared: Vec<f64>,
    /// The weighted sum of `squared` in each tile, and in all.
    tile_costs: Vec<f64>,
    cost: f64,
    /// Upper bounds on `squared` and on the weights, for the sketches.
    ceilings: Tiles<f32>,
    weights: Option<Vec<Lanes<f32>>>,
    /// For each tile and trial, the rows that the trial may bring nearer.
    may_gain: Vec<u64>,
}

/// The rows of one part that a trial may bring nearer, and their squared distances to it.
type Measured = (Vec<u32>, Vec<f64>);

struct Seeding<'a> {
    points: Points<'a>,
    weights: Weights<'a>,
    sketch: Option<&'a Sketch>,
    n_trials: usize,
    parts: Vec<Part>,
    context: &'a Context<'a>,
}

impl<'a> Seeding<'a> {
    fn new(
        points: Points<'a>,
        weights: Weights<'a>,
        sketch: Option<&'a Sketch>,
        n_trials: usize,
        context: &'a Context<'a>,
    ) -> Self {
        let parts = ranges(points.shape().0, task_rows(16 + points.cycles() / 2)).map(|span| {
            let n_tiles = span.len().div_ceil(TILE);
            let scaled = weights.values().map(|values| {
                let mut tiles = vec![[0.0; TILE]; n_tiles];
                for (out, weight) in tiles.as_flattened_mut().iter_mut().zip(&values[span.clone()])
                {
                    *out = ((weight / weights.greatest()) as f32).next_up().max(1e-20);
                }
                tiles
            });
            // With every distance 1, the first centre is drawn by weight alone.
            let mut part = Part {
                first_row: span.start,
                squared: vec![1.0; span.len()],
                tile_costs: vec![0.0; n_tiles],
                cost: 0.0,
                ceilings: Tiles::new(span.len(), 1),
                weights: scaled,
                may_gain: vec![0; n_tiles * n_trials],
            };
            part.add_up(0..n_tiles, &weights);
            part
        });
        Self { points, weights, sketch, n_trials, parts: parts.collect(), context }
    }

    /// A row, drawn in proportion to its weighted squared distance.
    fn draw(&self, rng: &mut Rng) -> usize {
        let mut left = rng.uniform() * self.parts.iter().map(|part| part.cost).sum::<f64>();
        let part = &self.parts[pick(self.parts.iter().map(|part| part.cost), &mut left)];
        let start = TILE * pick(part.tile_costs.iter().copied(), &mut left);
        let first_row = part.first_row + start;
        let costs = part.squared[start..].iter().take(TILE).zip(first_row..);
        first_row + pick(costs.map(|(squared, row)| squared * self.weights.of(row)), &mut left)
    }

    fn start_from(&mut self, centre: &[f64]) -> Result<()> {
        let Self { points, weights, sketch, .. } = *self;
        let to_centre = points.against(centre, self.context)?;
        self.context.map(self.parts.iter_mut(), |part| {
            let all = (part.first_row as u32..).take(part.squared.len()).collect();
            part.squared.fill(f64::INFINITY);
            part.accept(&measure(&to_centre, all, 0), &weights, sketch);
            Ok(())
        })?;
        Ok(())
    }

    /// Makes the best of the row-major trials a centre; the first on a tie.
    fn take_best<'t>(&mut self, trials: &'t [f64]) -> Result<&'t [f64]> {
        let (points, width) = (self.points, self.points.shape().1);
        let centre = |trial: usize| &trials[trial * width..][..width];
        let to_trials = points.against(trials, self.context)?;
        let bounds = self.bound_gains(trials, &to_trials)?;
        let mut by_bound: Vec<usize> = (0..self.n_trials).collect();
        by_bound.sort_by(|&a, &b| bounds[b].total_cmp(&bounds[a]));
        let (mut best, mut best_gain, mut best_rows) = (0, -1.0, Vec::new());
        for trial in by_bound {
            let is_repeat = (0..trial).any(|earlier| centre(earlier) == centre(trial));
            if bounds[trial] >= best_gain && !is_repeat {
                let (gain, measured) = self.measure_gain(trial, &to_trials)?;
                if gain > best_gain || (gain == best_gain && trial < best) {
                    (best, best_gain, best_rows) = (trial, gain, measured);
                }
            }
        }
        let Self { weights, sketch, .. } = *self;
        self.context.map(self.parts.iter_mut().zip(&best_rows), |(part, measured)| {
            part.accept(measured, &weights, sketch);
            Ok(())
        })?;
        Ok(centre(best))
    }

    /// An upper bound on how far each trial lowers the cost.
    fn bound_gains(&mut self, trials: &[f64], to_trials: &ToCentres<'_>) -> Result<Vec<f64>> {
        let Self { n_trials, weights, context, .. } = *self;
        let (gains, unit) = match (self.sketch, to_trials) {
            (Some(Sketch { sketcher, tiles }), _) => {
                let (trials, work) = (sketcher.centres(trials), || Workspace::new(n_trials));
                let gains = context.map_with(self.parts.iter_mut(), work, |work, part| {
                    let first = part.first_row / TILE;
                    let current = (part.ceilings.columns(), part.weights.as_deref());
                    let tiles = tiles.span(first..first + part.tile_costs.len());
                    Ok(sketcher.gains(tiles, current, &trials, work, &mut part.may_gain))
                })?;
                (gains, weights.greatest())
            }
            (_, ToCentres::Sparse(rows, table)) => {
                let bound = |part: &mut Part| Ok(part.bound_sparse_gains(rows, table, &weights));
                // The factor covers adding up in another order.
                (context.map(self.parts.iter_mut(), bound)?, 1.0 + 1e-9)
            }
            _ => {
                self.parts.iter_mut().for_each(|part| part.may_gain.fill(u64::MAX));
                return Ok(vec![f64::INFINITY; n_trials]);
            }
        };
        Ok((0..n_trials)
            .map(|trial| unit * gains.iter().map(|gains| gains[trial]).sum::<f64>())
            .collect())
    }

    fn measure_gain(
        &self,
        trial: usize,
        to_trials: &ToCentres<'_>,
    ) -> Result<(f64, Vec<Measured>)> {
        let parts = self.context.map(self.parts.iter(), |part| {
            let masks = || part.may_gain[trial..].iter().step_by(self.n_trials);
            let mut listed =
                Vec::with_capacity(masks().map(|mask| mask.count_ones() as usize).sum());
            for (start, mask) in (0..).step_by(TILE).zip(masks()) {
                let lanes = lanes_of(mask & first_lanes(part.squared.len() - start));
                listed.extend(lanes.map(|lane| (part.first_row + start + lane) as u32));
            }
            let measured = measure(to_trials, listed, trial);
            let gains = measured.0.iter().zip(&measured.1).map(|(&row, squared)| {
                let gain = part.squared[row as usize - part.first_row] - squared;
                gain.max(0.0) * self.weights.of(row as usize)
            });
            Ok((gains.sum::<f64>(), measured))
        })?;
        let gain = parts.iter().map(|(gain, _)| gain).sum();
        Ok((gain, parts.into_iter().map(|(_, measured)| measured).collect()))
    }
}

fn measure(to_centres: &ToCentres<'_>, listed: Vec<u32>, centre: usize) -> Measured {
    let mut squared = vec![0.0; listed.len()];
    to_centres.squared_to(&listed, centre, &mut squared);
    (listed, squared)
}

impl Part {
    fn bound_sparse_gains(
        &mut self,
        rows: &Csr<'_>,
        trials: &CentreTable,
        weights: &Weights<'_>,
    ) -> Vec<f64> {
        let n_trials = self.may_gain.len() / self.tile_costs.len();
        let (mut gains, mut scratch) = (vec![0.0; n_trials], SparseScratch::default());
        self.may_gain.fill(0);
        for (at, &current) in self.squared.iter().enumerate() {
            let (row, masks) = (self.first_row + at, &mut self.may_gain[at / TILE * n_trials..]);
            for ((gain, mask), &lower) in
                gains.iter_mut().zip(masks).zip(trials.lower_bounds((rows, row), &mut scratch))
            {
                *mask |= u64::from(lower < current) << (at % TILE);
                *gain += (current - lower).max(0.0) * weights.of(row);
            }
        }
        gains
    }

    /// Takes in the distances to a new centre.
    fn accept(
        &mut self,
        (rows, distances): &Measured,
        weights: &Weights<'_>,
        sketch: Option<&Sketch>,
    ) {
        let ceilings = self.ceilings.columns_mut().as_flattened_mut();
        for (&row, &distance) in rows.iter().zip(distances) {
            let at = row as usize - self.first_row;
            self.squared[at] = self.squared[at].min(distance);
            ceilings[at] =
                sketch.map_or(0.0, |sketch| sketch.sketcher.bound_above(self.squared[at]));
        }
        let first_tile = self.first_row / TILE;
        let tiles = rows.chunk_by(|a, b| a / TILE as u32 == b / TILE as u32);
        self.add_up(tiles.map(|rows| rows[0] as usize / TILE - first_tile), weights);
    }

    fn add_up(&mut self, changed_tiles: impl Iterator<Item = usize>, weights: &Weights<'_>) {
        for tile in changed_tiles {
            let span = tile * TILE..self.squared.len().min((tile + 1) * TILE);
            self.tile_costs[tile] = weights.sum(self.first_row + span.start, &self.squared[span]);
        }
        self.cost = self.tile_costs.iter().sum();
    }
}
