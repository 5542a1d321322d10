//! What each Gaussian says of a row's blanks, given its other values.
//!
//! With precision matrix `P`, blanks `b` and other columns `o`, the blanks have covariance
//! `inverse(P_bb)` and mean `mean_b - inverse(P_bb) P_bo (x_o - mean_o)`. The marginal density is
//! the whole density at that mean, divided by the blanks' own density there. So only `P_bb` is
//! factored, once for the rows of a batch that share it. A lane is a component, so the code is as
//! well vectorised when every row has a pattern of its own.

use std::f64::consts::{LN_2, TAU};
use std::ops::Range;

use fearless_simd::{f64x8, prelude::*};

use super::{Batch, Eight, Moments, NARROW};
use crate::level::vectorized;
use crate::power::log2;
use crate::{Lanes, TILE, Tiles, lanes_of};

/// A mixture's parameters, eight components to a vector. Spare lanes repeat the last.
#[derive(Debug)]
pub struct Conditionals {
    width: usize,
    is_full: bool,
    means: Vec<Eight>,
    /// Squares or diagonals.
    precisions: Vec<Eight>,
    /// Each column's log density at its mean, if it is the only blank.
    peaks: Vec<Eight>,
}

impl Conditionals {
    /// `precision` gives the entry of a component, row and column.
    pub fn new(
        (means, width): (&[f64], usize),
        is_full: bool,
        precision: impl Fn(usize, usize, usize) -> f64,
    ) -> Self {
        let count = means.len() / width;
        let table = |rows: usize, value: &dyn Fn(usize, usize, usize) -> f64| {
            let mut lines = Vec::with_capacity(count.div_ceil(8) * rows * width);
            for first in (0..count).step_by(8) {
                for (row, column) in (0..rows).flat_map(|row| (0..width).map(move |at| (row, at))) {
                    let lane = |lane: usize| value((first + lane).min(count - 1), row, column);
                    lines.push(Eight(std::array::from_fn(lane)));
                }
            }
            lines
        };
        let diagonal = |component, _, column| precision(component, column, column);
        Self {
            width,
            is_full,
            means: table(1, &|component, _, column| means[component * width + column]),
            precisions: if is_full { table(width, &precision) } else { table(1, &diagonal) },
            peaks: table(1, &|c, _, at| 0.5 * (diagonal(c, 0, at) / TAU).ln()),
        }
    }

    fn groups(&self) -> usize {
        self.means.len() / self.width
    }

    /// How far the blanks' log density at their mean is below that of each on its own.
    #[inline(always)]
    fn dependence<S: Simd>(
        &self,
        simd: S,
        group: usize,
        blanks: &[u32],
        factor: &[Eight],
    ) -> f64x8<S> {
        let (size, one) = (blanks.len(), f64x8::splat(simd, 1.0));
        let (mut total, mut product) = (f64x8::splat(simd, 0.0), one);
        for i in 1..size {
            let entry = &self.precisions
                [group * self.width * self.width + blanks[i] as usize * (self.width + 1)];
            product *= entry.get(simd) * factor[i * size + i].get(simd);
            // No term is above 1 / epsilon, so sixteen cannot overflow.
            if i % 16 == 0 || i + 1 == size {
                (total, product) = (total + log2(product), one);
            }
        }
        total * (0.5 * LN_2)
    }

    /// Factors `P_bb` as `L D L'`, with the inverse of `D` on the diagonal of `out`.
    #[inline(always)]
    fn factor<S: Simd>(&self, simd: S, group: usize, blanks: &[u32], out: &mut [Eight]) {
        let (size, width) = (blanks.len(), self.width);
        let (square, unscaled) = out.split_at_mut(size * size);
        for i in 0..size {
            let entries = &self.precisions[(group * width + blanks[i] as usize) * width..][..width];
            for j in 0..=i {
                let entry = entries[blanks[j] as usize].get(simd);
                let mut rest = entry;
                let (left, right) = (&unscaled[..j], &square[j * size..][..j]);
                for p in 0..j {
                    rest = (-left[p].get(simd)).mul_add(right[p].get(simd), rest);
                }
                unscaled[j].set(rest);
                let value = match j < i {
                    true => rest * square[j * size + j].get(simd),
                    // Rounding must not make a pivot negative.
                    false => f64x8::splat(simd, 1.0) / rest.max(entry * f64::EPSILON),
                };
                square[i * size + j].set(value);
            }
        }
    }
}

/// The blanks of a batch.
#[derive(Debug, Default)]
pub struct Blanks {
    /// Each blank's column, row after row, and where each row's begin.
    columns: Vec<u32>,
    starts: Vec<usize>,
    /// Each blank's place among the tiles' values, and among the rows'.
    places: Vec<(usize, usize)>,
    /// The rows that have blanks, in the low bits of keys that bring equal patterns together.
    order: Vec<u64>,
    /// Runs of `order` with one pattern.
    patterns: Vec<Range<usize>>,
    /// For each group of components, the mean of each blank, and each row's blanks' log density.
    fills: Vec<Eight>,
    peaks: Vec<Eight>,
    /// For each group, the weighted sum of the blanks' covariances, laid out like the precisions.
    spread: Vec<Eight>,
    factor: Vec<Eight>,
    gaps: Vec<Eight>,
}

const ROW_BITS: u64 = 0xffff;

impl Blanks {
    /// Finds the blanks of a batch, and returns how many patterns they make.
    pub fn find(&mut self, batch: &Batch, model: &Conditionals) -> usize {
        let (width, height) = (batch.width, batch.tiles.height());
        let mut masks = Vec::with_capacity(batch.n_tiles() * width);
        vectorized!(simd => for index in 0..batch.n_tiles() {
            for column in batch.tile(index) {
                let mut present = 0;
                for v in 0..TILE / 8 {
                    let values = f64x8::from_slice(simd, &column[8 * v..][..8]);
                    present |= values.simd_eq(values).to_bitmask() << (8 * v);
                }
                masks.push(!present);
            }
        });
        let each = |visit: &mut dyn FnMut(usize, usize)| {
            for (index, masks) in masks.chunks(width).enumerate() {
                for (column, &mask) in masks.iter().enumerate() {
                    lanes_of(mask).for_each(|lane| visit(index * TILE + lane, column));
                }
            }
        };
        // A counting sort by row, after which `starts` has moved one place down.
        self.starts.clear();
        self.starts.resize(batch.len + 2, 0);
        each(&mut |row, _| self.starts[row + 2] += 1);
        (1..self.starts.len()).for_each(|at| self.starts[at] += self.starts[at - 1]);
        let count = self.starts[batch.len + 1];
        self.columns.resize(count, 0);
        self.places.resize(count, (0, 0));
        each(&mut |row, column| {
            let at = self.starts[row + 1];
            self.columns[at] = column as u32;
            self.places[at] =
                ((row / TILE * height + column) * TILE + row % TILE, row * height + column);
            self.starts[row + 1] += 1;
        });
        self.fills.resize(model.groups() * count, Eight::default());
        self.peaks.resize(model.groups() * batch.len, Eight::default());
        self.gaps.resize(2 * width, Eight::default());
        self.group_rows(batch.len, model.is_full);
        self.patterns.len()
    }

    fn group_rows(&mut self, len: usize, sorts: bool) {
        let of = |row: usize| &self.columns[self.starts[row]..self.starts[row + 1]];
        self.order.clear();
        for row in (0..len).filter(|&row| !of(row).is_empty()) {
            let mix = |hash: u32, &column: &u32| (hash ^ column).wrapping_mul(0x9e37_79b9);
            let hash = u64::from(of(row).iter().fold(u32::MAX, mix));
            // Patterns of one size come together too, which makes their loops predictable.
            self.order.push((of(row).len() as u64) << 48 | hash << 16 | row as u64);
        }
        if sorts {
            self.order.sort_unstable();
        }
        self.patterns.clear();
        let is_same = |a: &u64, b: &u64| {
            a >> 16 == b >> 16 && of((a & ROW_BITS) as usize) == of((b & ROW_BITS) as usize)
        };
        let mut start = 0;
        for run in self.order.chunk_by(is_same) {
            self.patterns.push(start..start + run.len());
            start += run.len();
        }
    }

    /// Where a pattern's columns are in `columns`, with room made for its factor.
    #[inline(always)]
    fn prepare(&mut self, pattern: usize, model: &Conditionals) -> Range<usize> {
        let row = (self.order[self.patterns[pattern].start] & ROW_BITS) as usize;
        let cells = self.starts[row]..self.starts[row + 1];
        let room = 2 * cells.len() * cells.len();
        if model.is_full && self.factor.len() < room {
            self.factor.resize(room, Eight::default());
        }
        cells
    }

    /// Works out the blanks' means and densities for the rows of some patterns.
    pub fn condition(&mut self, batch: &Batch, model: &Conditionals, patterns: Range<usize>) {
        let (width, count) = (batch.width, self.columns.len());
        vectorized!(simd => for pattern in patterns {
            let (zero, cells) = (f64x8::splat(simd, 0.0), self.prepare(pattern, model));
            let (size, blanks) = (cells.len(), &self.columns[cells]);
            for group in 0..model.groups() {
                let (means, mut peak) = (&model.means[group * width..][..width], zero);
                for &column in blanks {
                    peak += model.peaks[group * width + column as usize].get(simd);
                }
                if model.is_full {
                    model.factor(simd, group, blanks, &mut self.factor);
                    peak -= model.dependence(simd, group, blanks, &self.factor);
                }
                for key in &self.order[self.patterns[pattern].clone()] {
                    let row = (key & ROW_BITS) as usize;
                    self.peaks[group * batch.len + row].set(peak);
                    let fills = &mut self.fills[group * count + self.starts[row]..][..size];
                    if !model.is_full {
                        for i in 0..size {
                            fills[i] = means[blanks[i] as usize];
                        }
                        continue;
                    }
                    let (gaps, solved) = self.gaps.split_at_mut(width);
                    let (tile, solved) = (batch.tile(row / TILE), &mut solved[..size]);
                    for column in 0..width {
                        gaps[column].set(means[column].get(simd) - tile[column][row % TILE]);
                    }
                    for &column in blanks {
                        gaps[column as usize].set(zero);
                    }
                    for i in 0..size {
                        let entries = &model.precisions[(group * width + blanks[i] as usize) * width..];
                        let (mut rest, factors) = (dot(simd, entries, gaps), &self.factor[i * size..][..i]);
                        for j in 0..i {
                            rest = (-factors[j].get(simd)).mul_add(solved[j].get(simd), rest);
                        }
                        solved[i].set(rest);
                    }
                    for i in (0..size).rev() {
                        let mut rest = solved[i].get(simd) * self.factor[i * size + i].get(simd);
                        for j in i + 1..size {
                            rest = (-self.factor[j * size + i].get(simd)).mul_add(solved[j].get(simd), rest);
                        }
                        solved[i].set(rest);
                        fills[i].set(means[blanks[i] as usize].get(simd) + rest);
                    }
                }
            }
        });
    }

    #[inline]
    fn fills_of(&self, component: usize) -> impl Iterator<Item = (&(usize, usize), f64)> {
        let fills = &self.fills[component / 8 * self.places.len()..];
        self.places.iter().zip(fills.iter().map(move |fill| fill.0[component % 8]))
    }

    /// Writes one component's means into the blanks, for its density.
    pub fn fill_for_density(&self, batch: &mut Batch, component: usize) {
        let values = batch.tiles.columns_mut().as_flattened_mut();
        self.fills_of(component).for_each(|(&(at, _), fill)| values[at] = fill);
    }

    /// Writes one component's means into the blanks, for its moments.
    pub fn fill_for_moments(&self, batch: &mut Batch, component: usize) {
        if batch.width <= NARROW {
            return self.fill_for_density(batch, component);
        }
        self.fills_of(component).for_each(|(&(_, at), fill)| batch.rows[at / 8].0[at % 8] = fill);
    }

    /// Turns the log densities of filled rows into those of the values that they have.
    pub fn marginalise(&self, batch: &Batch, joint: &mut Tiles<f64>) {
        let count = joint.height();
        for row in self.order.iter().map(|key| (key & ROW_BITS) as usize) {
            let tile = &mut joint.columns_mut()[row / TILE * count..][..count];
            for (group, columns) in tile.chunks_mut(8).enumerate() {
                for (column, peak) in columns.iter_mut().zip(&self.peaks[group * batch.len + row].0)
                {
                    column[row % TILE] -= peak;
                }
            }
        }
    }

    /// Sums the covariances of the blanks of some patterns, times shares and weights.
    pub fn add_spread(
        &mut self,
        model: &Conditionals,
        (shares, weights): (&Tiles<f64>, &[Lanes<f64>]),
        patterns: Range<usize>,
    ) {
        let (width, count) = (model.width, shares.height());
        self.spread.resize(model.precisions.len(), Eight::default());
        vectorized!(simd => for pattern in patterns {
            let cells = self.prepare(pattern, model);
            let (size, blanks) = (cells.len(), &self.columns[cells]);
            for group in 0..model.groups() {
                let mut weight = f64x8::splat(simd, 0.0);
                for key in &self.order[self.patterns[pattern].clone()] {
                    let row = (key & ROW_BITS) as usize;
                    let (tile, mut own) = (shares.tile(row / TILE), [0.0; 8]);
                    for lane in 0..8 {
                        own[lane] = tile[(8 * group + lane).min(count - 1)][row % TILE];
                    }
                    weight += f64x8::from_slice(simd, &own) * weights[row / TILE][row % TILE];
                }
                if !model.is_full {
                    for &column in blanks {
                        let at = group * width + column as usize;
                        self.spread[at].add(weight / model.precisions[at].get(simd));
                    }
                    continue;
                }
                model.factor(simd, group, blanks, &mut self.factor);
                let (factor, inverse) = self.factor.split_at_mut(size * size);
                // Takahashi's recurrence gives the inverse from its last column back.
                for j in (0..size).rev() {
                    for i in (j..size).rev() {
                        let mut entry = f64x8::splat(simd, 0.0);
                        if i == j {
                            entry = factor[j * size + j].get(simd);
                        }
                        for p in j + 1..size {
                            entry = (-inverse[i * size + p].get(simd)).mul_add(factor[p * size + j].get(simd), entry);
                        }
                        inverse[i * size + j].set(entry);
                        inverse[j * size + i].set(entry);
                        let at = (group * width + blanks[i] as usize) * width + blanks[j] as usize;
                        self.spread[at].add(entry * weight);
                    }
                }
            }
        });
    }

    /// Moves what [`Self::add_spread`] has summed into the components' second moments.
    pub fn drain_spread(&mut self, model: &Conditionals, moments: &mut [Moments]) {
        let (width, size) = (model.width, model.precisions.len() / model.groups());
        for (spread, moments) in self.spread.chunks(size).zip(moments.chunks_mut(8)) {
            for (row, sums) in spread.chunks(width).enumerate() {
                for (column, sums) in sums.iter().enumerate() {
                    for (moments, sum) in moments.iter_mut().zip(sums.0) {
                        *moments.second_mut(row, column) += sum;
                    }
                }
            }
        }
        self.spread.clear();
    }
}

#[inline(always)]
fn dot<S: Simd>(simd: S, left: &[Eight], right: &[Eight]) -> f64x8<S> {
    let (left, whole) = (&left[..right.len()], right.len() / 4);
    let mut sums = [f64x8::splat(simd, 0.0); 4];
    for four in 0..whole {
        let (left, right) = (&left[4 * four..][..4], &right[4 * four..][..4]);
        for at in 0..4 {
            sums[at] = left[at].get(simd).mul_add(right[at].get(simd), sums[at]);
        }
    }
    for at in 4 * whole..right.len() {
        sums[0] = left[at].get(simd).mul_add(right[at].get(simd), sums[0]);
    }
    (sums[0] + sums[1]) + (sums[2] + sums[3])
}
