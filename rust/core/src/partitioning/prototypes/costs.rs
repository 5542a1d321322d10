//! The cost of each row at its nearest prototype, and the choices made from those costs.

use std::ops::Range;

use coterie_kernels::{Lanes, TILE, zeroed};

use super::rows::{Packed, Prototype};
use crate::context::{chunks, ranges, task_rows};
use crate::data::Weights;
use crate::rng::{Rng, pick};
use crate::{Context, Result};

pub(super) struct Costs<'a> {
    packed: &'a Packed<'a>,
    weights: Weights<'a>,
    context: &'a Context<'a>,
    /// Whole tiles, with zeros past the last row.
    values: Vec<f64>,
}

fn tiles_of(first_row: usize, len: usize) -> Range<usize> {
    first_row / TILE..(first_row + len) / TILE
}

impl<'a> Costs<'a> {
    /// The costs when there is no prototype yet.
    pub(super) fn new(
        packed: &'a Packed<'a>,
        weights: Weights<'a>,
        context: &'a Context<'a>,
    ) -> Self {
        let mut values = zeroed(packed.rows.len.next_multiple_of(TILE));
        values[..packed.rows.len].fill(f64::INFINITY);
        Self { packed, weights, context, values }
    }

    pub(super) fn of(&self, row: usize) -> f64 {
        self.values[row]
    }

    pub(super) fn total(&self) -> f64 {
        self.weights.sum(0, &self.values[..self.packed.rows.len])
    }

    /// Gives each row to its nearest prototype. `labels` are whole tiles. Each task's first row and
    /// new labels go to `inspect`, whose results are returned.
    pub(super) fn assign<T: Send>(
        &mut self,
        prototypes: &[Prototype],
        labels: &mut [u32],
        inspect: impl Fn(usize, &[u32]) -> T + Sync,
    ) -> Result<Vec<T>> {
        let Self { packed, context, .. } = *self;
        let (size, prototypes) = (packed.task_rows(prototypes.len()), packed.encode(prototypes));
        let tasks = chunks(&mut self.values, size).zip(labels.chunks_mut(size));
        let results = context.map(tasks, |((start, costs), labels)| {
            let tiles = tiles_of(start, costs.len());
            packed.tiles.nearest(
                tiles,
                &prototypes,
                labels.as_chunks_mut().0,
                costs.as_chunks_mut().0,
            );
            Ok(inspect(start, &labels[..labels.len().min(packed.rows.len - start)]))
        });
        self.values[packed.rows.len..].fill(0.0);
        results
    }

    /// Takes in one more prototype.
    pub(super) fn lower(&mut self, prototype: &Prototype) -> Result<()> {
        let Self { packed, context, .. } = *self;
        let encoded = packed.encode(std::slice::from_ref(prototype));
        context.map(chunks(&mut self.values, packed.task_rows(1)), |(start, costs)| {
            packed.tiles.lower(tiles_of(start, costs.len()), &encoded, costs.as_chunks_mut().0);
            Ok(())
        })?;
        Ok(())
    }

    /// The trial that would lower the total most; the first on a tie. `weights` are whole tiles.
    pub(super) fn best_of(&self, trials: &[Prototype], weights: Option<&[f64]>) -> Result<usize> {
        let (packed, encoded) = (self.packed, self.packed.encode(trials));
        let parts = self.context.map(
            ranges(self.values.len(), packed.task_rows(trials.len())),
            |span| {
                let weights: Option<&[Lanes<f64>]> =
                    weights.map(|all| all[span.clone()].as_chunks().0);
                let tiles = tiles_of(span.start, span.len());
                Ok(packed.tiles.gains(tiles, &encoded, self.values[span].as_chunks().0, weights))
            },
        )?;
        let gains =
            (0..trials.len()).map(|trial| parts.iter().map(|gains| gains[trial]).sum::<f64>());
        Ok(gains.enumerate().rev().max_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(trial, _)| trial))
    }

    /// Among the rows with a weight and a cost, that of greatest `score`; the first on a tie.
    pub(super) fn greatest(&self, score: impl Fn(usize) -> f64 + Sync) -> Result<Option<usize>> {
        let better =
            |best: (f64, usize), next: (f64, usize)| if next.0 > best.0 { next } else { best };
        let parts = self.context.map(ranges(self.packed.rows.len, task_rows(4)), |span| {
            let open = span.filter(|&row| self.values[row] > 0.0 && self.weights.of(row) > 0.0);
            Ok(open.map(|row| (score(row), row)).reduce(better))
        })?;
        Ok(parts.into_iter().flatten().reduce(better).map(|(_, row)| row))
    }

    /// The row of greatest cost among those with a weight, unless none has a cost.
    pub(super) fn costliest(&self) -> Result<Option<usize>> {
        self.greatest(|row| self.of(row))
    }

    /// Rows drawn in proportion to their weights times the `chance` of their costs; none if no row
    /// has a chance.
    pub(super) fn draw(
        &self,
        count: usize,
        chance: impl Fn(f64) -> f64 + Sync,
        rng: &mut Rng,
    ) -> Result<Vec<usize>> {
        let (len, size) = (self.packed.rows.len, task_rows(4));
        let tile_at = |start: usize| &self.values[start..len.min(start + TILE)];
        let parts = self.context.map(ranges(len, size), |span| {
            let mut chances = [0.0; TILE];
            let masses = Vec::from_iter(span.step_by(TILE).map(|start| {
                let costs = tile_at(start);
                chances.iter_mut().zip(costs).for_each(|(out, &cost)| *out = chance(cost));
                self.weights.sum(start, &chances[..costs.len()])
            }));
            Ok((masses.iter().sum::<f64>(), masses))
        })?;
        let total: f64 = parts.iter().map(|part| part.0).sum();
        let draws = (0..if total > 0.0 { count } else { 0 }).map(|_| {
            let left = &mut (rng.uniform() * total);
            let part = pick(parts.iter().map(|part| part.0), left);
            let start = part * size + TILE * pick(parts[part].1.iter().copied(), left);
            let rows = tile_at(start).iter().zip(start..);
            start + pick(rows.map(|(&cost, row)| chance(cost) * self.weights.of(row)), left)
        });
        Ok(draws.collect())
    }
}
