//! Units that learn from one row at a time.
//!
//! A lane is a unit. One sweep moves the units towards the last row and finds the winner of the
//! next, so that each value is loaded once for each row.

use fearless_simd::{f64x8, prelude::*};

use crate::level::vectorized;
use crate::{TILE, Tiles};

/// Units in a block, which is stored column by column.
const BLOCK: usize = 8;

/// Running sums in a score, so that its additions need not wait for each other.
const SUMS: usize = 4;

type Column = [f64; BLOCK];

/// What a unit scores on a row. The least score wins, and the first unit on a tie.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Score {
    /// The squared distance.
    Distance,
    /// One less the dot product.
    Shortfall,
}

/// The values of some units, each with a rate of learning and a handicap.
#[derive(Debug)]
pub struct Units {
    /// Used as one aligned run of blocks.
    values: Tiles<f64>,
    rates: Vec<Column>,
    /// Not a number in the spare lanes, which therefore never win.
    handicaps: Vec<Column>,
    len: usize,
    width: usize,
    score: Score,
    backwards: bool,
}

impl Units {
    /// Lays out row-major `values`, with rates of 0 and handicaps of 1.
    pub fn new(values: &[f64], width: usize, score: Score) -> Self {
        let len = values.len() / width;
        let blocks = len.div_ceil(BLOCK);
        let mut tiles = Tiles::new((blocks * BLOCK * width).next_multiple_of(TILE), 1);
        let columns = tiles.columns_mut().as_flattened_mut().as_chunks_mut::<BLOCK>().0;
        for (unit, values) in values.chunks_exact(width).enumerate() {
            for (column, &value) in columns[unit / BLOCK * width..].iter_mut().zip(values) {
                column[unit % BLOCK] = value;
            }
        }
        let mut handicaps = vec![[f64::NAN; BLOCK]; blocks];
        handicaps.as_flattened_mut()[..len].fill(1.0);
        let rates = vec![[0.0; BLOCK]; blocks];
        Self { values: tiles, rates, handicaps, len, width, score, backwards: false }
    }

    /// The values, one unit after another.
    pub fn to_vec(&self) -> Vec<f64> {
        let columns = self.values.columns().as_flattened().as_chunks::<BLOCK>().0;
        let block = |unit: usize| &columns[unit / BLOCK * self.width..][..self.width];
        (0..self.len)
            .flat_map(|unit| block(unit).iter().map(move |column| column[unit % BLOCK]))
            .collect()
    }

    /// The share of the way to the target that each unit moves in a step.
    #[inline]
    pub fn rates_mut(&mut self) -> &mut [f64] {
        &mut self.rates.as_flattened_mut()[..self.len]
    }

    /// Makes a unit's distance, or its shortfall, count `factor` times.
    #[inline]
    pub fn set_handicap(&mut self, unit: usize, factor: f64) {
        self.handicaps.as_flattened_mut()[..self.len][unit] =
            if self.score == Score::Distance { factor * factor } else { factor };
    }

    /// Moves each unit towards `target` at its rate, then returns the winner of `row` and its score.
    pub fn step(&mut self, target: &[f64], row: &[f64]) -> (usize, f64) {
        // A sweep starts where the last one ended, among the blocks that are still in the cache.
        self.backwards = !self.backwards && self.len * self.width > 2048;
        match self.score {
            Score::Distance => vectorized!(simd => self.sweep::<_, true>(simd, target, row)),
            Score::Shortfall => vectorized!(simd => self.sweep::<_, false>(simd, target, row)),
        }
    }

    #[inline(always)]
    fn sweep<S: Simd, const DISTANCE: bool>(
        &mut self,
        simd: S,
        target: &[f64],
        row: &[f64],
    ) -> (usize, f64) {
        let (width, blocks) = (self.width, self.rates.len());
        let (target, row) = (&target[..width], &row[..width]);
        let columns = self.values.columns_mut().as_flattened_mut().as_chunks_mut::<BLOCK>().0;
        let lanes = f64x8::from_slice(simd, &[0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]);
        let far = f64x8::splat(simd, f64::INFINITY);
        let (mut least, mut winners) = (far, f64x8::splat(simd, 0.0));
        for turn in 0..blocks {
            let at = if self.backwards { blocks - 1 - turn } else { turn };
            let block = &mut columns[at * width..][..width];
            let rates = f64x8::from_slice(simd, &self.rates[at]);
            let scores = if rates.simd_gt(0.0).any_true() {
                score_block::<S, DISTANCE, true>(block, rates, target, row)
            } else {
                score_block::<S, DISTANCE, false>(block, rates, target, row)
            } * f64x8::from_slice(simd, &self.handicaps[at]);
            let better = if self.backwards { scores.simd_le(least) } else { scores.simd_lt(least) };
            least = better.select(scores, least);
            winners = better.select(lanes + (at * BLOCK) as i64 as f64, winners);
        }
        let score = least.reduce_min();
        (least.simd_eq(score).select(winners, far).reduce_min() as usize, score)
    }
}

#[inline(always)]
fn score_block<S: Simd, const DISTANCE: bool, const MOVES: bool>(
    block: &mut [Column],
    rates: f64x8<S>,
    target: &[f64],
    row: &[f64],
) -> f64x8<S> {
    let mut sums = [f64x8::splat(rates.simd, 0.0); SUMS];
    let (columns, last_columns) = block.as_chunks_mut::<SUMS>();
    let ((targets, last_targets), (values, last_values)) =
        (target.as_chunks::<SUMS>(), row.as_chunks::<SUMS>());
    // Indexed, since a call to build a `zip` would cost as much as a narrow block.
    for at in 0..columns.len() {
        let (columns, targets, values) = (&mut columns[at], &targets[at], &values[at]);
        for i in 0..SUMS {
            sums[i] += term::<S, DISTANCE, MOVES>(&mut columns[i], rates, targets[i], values[i]);
        }
    }
    let mut total = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    for i in 0..last_columns.len() {
        total += term::<S, DISTANCE, MOVES>(
            &mut last_columns[i],
            rates,
            last_targets[i],
            last_values[i],
        );
    }
    if DISTANCE { total } else { f64x8::splat(rates.simd, 1.0) - total }
}

#[inline(always)]
fn term<S: Simd, const DISTANCE: bool, const MOVES: bool>(
    column: &mut Column,
    rates: f64x8<S>,
    target: f64,
    value: f64,
) -> f64x8<S> {
    let mut units = f64x8::from_slice(rates.simd, column);
    if MOVES {
        units -= (units - target) * rates;
        units.store_slice(column);
    }
    if DISTANCE { (units - value) * (units - value) } else { units * value }
}
