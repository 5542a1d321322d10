//! One round of shrinking: the dense cells, and how they move rows.

use coterie_kernels::zeroed;

use super::Rules;
use crate::context::{chunks, task_rows};
use crate::data::Weights;
use crate::structures::sparse_grid::{Cells, Grouping, Search, Surroundings};
use crate::{Context, Result};

/// The dense cells at the start of a round.
#[derive(Clone, Debug)]
pub struct Round {
    /// The cells.
    pub cells: Cells,
    /// For each, its weight and then the weighted sum of its rows.
    pub sums: Vec<f64>,
}

/// What a cell does with its rows, and with the vector that goes with it.
#[derive(Clone, Copy)]
enum Move {
    Stay,
    By,
    /// The cell was empty in the fit, so each new row is alone in it.
    To,
}

impl Round {
    /// Sums up the cells of rows that have been placed.
    pub(super) fn new(
        placed: &Grouping,
        (positions, weights): (&[f64], &Weights<'_>),
        rules: &Rules,
        context: &Context,
    ) -> Result<Self> {
        let width = placed.cells.width();
        let add = |row: usize, sums: &mut [f64]| {
            let weight = weights.of(row);
            sums[0] += weight;
            let values = &positions[row * width..][..width];
            sums[1..].iter_mut().zip(values).for_each(|(sum, value)| *sum += weight * value);
        };
        let (mut sums, stride) = (placed.sums(width + 1, add, context)?, width + 1);
        let is_dense = |cell: &usize| rules.is_dense(sums[cell * stride]);
        let dense = Vec::from_iter((0..placed.cells.len()).filter(is_dense));
        for (to, &from) in dense.iter().enumerate().filter(|(to, from)| to != *from) {
            sums.copy_within(from * stride..(from + 1) * stride, to * stride);
        }
        sums.truncate(dense.len() * stride);
        sums.shrink_to_fit();
        Ok(Self { cells: placed.cells.take(&dense), sums })
    }

    /// Moves rows that have been placed, all at once. Returns the weighted sum of their moves.
    pub(super) fn apply(
        &self,
        placed: &Grouping,
        (positions, weights): (&mut [f64], &Weights<'_>),
        (rules, n_cells): (&Rules, usize),
        context: &Context,
    ) -> Result<f64> {
        let (width, least) = (self.cells.width(), rules.min_move / n_cells as f64);
        let (moves, vectors) = self.plan(&placed.cells, rules, least, context)?;
        let tasks = chunks(positions, width * task_rows(4 + 2 * width));
        let travelled = context.map(tasks, |(start, positions)| {
            let mut travelled = 0.0;
            for (row, values) in (start / width..).zip(positions.chunks_exact_mut(width)) {
                let Some(cell) = placed.cell_of(row) else { continue };
                let vector = &vectors[cell * width..][..width];
                match moves[cell] {
                    (Move::By, length) => {
                        values.iter_mut().zip(vector).for_each(|(value, step)| *value += step);
                        travelled += weights.of(row) * length;
                    }
                    (Move::To, _)
                        if norm(values.iter().zip(vector).map(|(a, b)| a - b)) >= least =>
                    {
                        values.copy_from_slice(vector);
                    }
                    _ => {}
                }
            }
            Ok(travelled)
        })?;
        Ok(travelled.iter().sum())
    }

    /// The move of each of `asking`, with its length, and the vectors of all.
    #[expect(clippy::type_complexity)]
    fn plan(
        &self,
        asking: &Cells,
        rules: &Rules,
        least: f64,
        context: &Context,
    ) -> Result<(Vec<(Move, f64)>, Vec<f64>)> {
        let (width, near) =
            (asking.width(), Surroundings::new(&self.cells, asking.len(), context)?);
        context.reserve(asking.len() * 8 * (width + 2), "the moves of cells", "lower n_cells")?;
        let (mut moves, mut vectors) =
            (vec![(Move::Stay, 0.0); asking.len()], zeroed(asking.len() * width));
        let sums_of = |cell: usize| &self.sums[cell * (width + 1)..][..=width];
        let tasks = chunks(&mut moves, near.batch()).zip(vectors.chunks_mut(near.batch() * width));
        let scratch = || (Search::default(), vec![0.0; width + 1]);
        context.map_with(tasks, scratch, |(search, around), ((first, moves), vectors)| {
            let mut hint = first.min(self.cells.len());
            for ((cell, out), vector) in (first..).zip(moves).zip(vectors.chunks_exact_mut(width)) {
                let own = self.cells.find_near(asking.at(cell), &mut hint);
                if own.is_none() && rules.min_cell_weight > 0.0 {
                    continue;
                }
                let found = near.of(asking.at(cell), self.cells.len(), search);
                add_up(
                    found.iter().filter(|&&other| Some(other) != own).map(|&c| sums_of(c)),
                    around,
                );
                let own = own.map(sums_of);
                if around[0] <= own.map_or(0.0, |own| own[0]) {
                    continue;
                }
                for (axis, value) in vector.iter_mut().enumerate() {
                    let centroid = own.map_or(0.0, |own| own[axis + 1] / own[0]);
                    *value = around[axis + 1] / around[0] - centroid;
                }
                let length = norm(vector.iter().copied());
                if own.is_none() {
                    *out = (Move::To, 0.0);
                } else if length >= least {
                    *out = (Move::By, length);
                }
            }
            Ok(())
        })?;
        Ok((moves, vectors))
    }
}

/// Adds rows four at a time, so that the total is loaded and stored less often.
fn add_up<'a>(mut rows: impl Iterator<Item = &'a [f64]>, total: &mut [f64]) {
    total.fill(0.0);
    loop {
        match [rows.next(), rows.next(), rows.next(), rows.next()] {
            [Some(a), Some(b), Some(c), Some(d)] => {
                for ((((total, a), b), c), d) in total.iter_mut().zip(a).zip(b).zip(c).zip(d) {
                    *total += (a + b) + (c + d);
                }
            }
            rest => {
                for row in rest.into_iter().flatten() {
                    total.iter_mut().zip(row).for_each(|(total, value)| *total += value);
                }
                return;
            }
        }
    }
}

fn norm(vector: impl Iterator<Item = f64>) -> f64 {
    vector.map(|value| value * value).sum::<f64>().sqrt()
}
