//! Classes whose attributes are independent: normal in numbers, and categorical in states.
//!
//! For numbers a lane is a row. For states a lane is a class, so that one load looks up a cell for
//! eight classes and nothing is gathered; blocks of 8 x 8 are turned over in registers in between.

use fearless_simd::{f64x8, prelude::*};

use crate::level::vectorized;
use crate::{Lanes, TILE};

/// Columns of states that are worked on together, so that their tables stay in the nearest cache.
const BLOCK: usize = 16;

/// A value for each of eight classes, or eight partial sums.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
struct Eight([f64; 8]);

impl Eight {
    #[inline(always)]
    fn load<S: Simd>(&self, simd: S) -> f64x8<S> {
        f64x8::from_slice(simd, &self.0)
    }

    #[inline(always)]
    fn add<S: Simd>(&mut self, simd: S, values: f64x8<S>) {
        (self.load(simd) + values).store_slice(&mut self.0);
    }

    fn total(&self) -> f64 {
        self.0.iter().sum()
    }
}

/// 64 rows.
#[derive(Clone, Copy, Debug)]
pub struct ClassTile<'a> {
    /// The columns of numbers; NaN is not measured.
    pub numbers: &'a [Lanes<f64>],
    /// Whether each of them may hold NaN.
    pub has_gaps: &'a [bool],
    /// The columns of states, which are numbered across all columns.
    pub states: &'a [Lanes<u32>],
}

/// The parameters of some classes.
#[derive(Debug)]
pub struct Classes<'a> {
    log_weights: &'a [f64],
    normals: &'a [[f64; 3]],
    /// For each eight classes and each state.
    log_chances: Vec<Eight>,
    n_states: usize,
}

/// Sums over rows, each weighted by its share in a class.
#[derive(Debug)]
pub struct ClassSums {
    classes: Vec<[Eight; 2]>,
    moments: Vec<[Eight; 3]>,
    counts: Vec<Eight>,
    n_states: usize,
}

#[inline(always)]
fn vector<S: Simd>(simd: S, lanes: &Lanes<f64>, at: usize) -> f64x8<S> {
    f64x8::from_slice(simd, &lanes[8 * at..][..8])
}

#[inline(always)]
fn transposed<S: Simd>(mut block: [f64x8<S>; 8]) -> [f64x8<S>; 8] {
    for _ in 0..3 {
        let before = block;
        for i in 0..4 {
            (block[2 * i], block[2 * i + 1]) = before[i].interleave(before[i + 4]);
        }
    }
    block
}

impl<'a> Classes<'a> {
    /// One class after another, `normals` has each column's mean, half precision and log density
    /// at the mean, and `log_chances` a value for each state. There is a class, and a state.
    pub fn new(log_weights: &'a [f64], normals: &'a [[f64; 3]], log_chances: &[f64]) -> Self {
        let n_states = log_chances.len() / log_weights.len();
        let mut grouped = vec![Eight::default(); log_weights.len().div_ceil(8) * n_states];
        for (class, values) in log_chances.chunks_exact(n_states).enumerate() {
            for (eight, &value) in grouped[class / 8 * n_states..].iter_mut().zip(values) {
                eight.0[class % 8] = value;
            }
        }
        Self { log_weights, normals, log_chances: grouped, n_states }
    }

    /// Writes the log of each class's weight times its density at each row.
    pub fn log_joints(&self, tile: ClassTile<'_>, joint: &mut [Lanes<f64>]) {
        let width = tile.numbers.len();
        vectorized!(simd => {
            let zero = f64x8::splat(simd, 0.0);
            for (group, table) in joint.chunks_mut(8).zip(self.log_chances.chunks_exact(self.n_states)) {
                if tile.states.is_empty() {
                    group.fill([0.0; TILE]);
                    continue;
                }
                let mut sums = [[zero; 8]; TILE / 8];
                for block in tile.states.chunks(BLOCK) {
                    for v in 0..TILE / 8 {
                        let mut rows = sums[v];
                        for column in block {
                            for row in 0..8 {
                                rows[row] += table[column[8 * v + row] as usize].load(simd);
                            }
                        }
                        sums[v] = rows;
                    }
                }
                for v in 0..TILE / 8 {
                    let classes = transposed(sums[v]);
                    for class in 0..8 {
                        if class < group.len() {
                            classes[class].store_slice(&mut group[class][8 * v..][..8]);
                        }
                    }
                }
            }
            for (class, joint) in joint.iter_mut().enumerate() {
                let mut sums = [zero; TILE / 8];
                for v in 0..TILE / 8 {
                    sums[v] = vector(simd, joint, v) + self.log_weights[class];
                }
                for at in 0..width {
                    let [mean, sharpness, peak] = self.normals[class * width + at];
                    let (column, peak) = (&tile.numbers[at], f64x8::splat(simd, peak));
                    if tile.has_gaps[at] {
                        for v in 0..TILE / 8 {
                            let gap = vector(simd, column, v) - mean;
                            sums[v] += gap.simd_eq(gap).select(peak - gap * gap * sharpness, zero);
                        }
                    } else {
                        for v in 0..TILE / 8 {
                            let gap = vector(simd, column, v) - mean;
                            sums[v] += peak - gap * gap * sharpness;
                        }
                    }
                }
                for v in 0..TILE / 8 {
                    sums[v].store_slice(&mut joint[8 * v..][..8]);
                }
            }
        });
    }

    /// Sums over no rows.
    pub fn empty_sums(&self) -> ClassSums {
        ClassSums {
            classes: vec![Default::default(); self.log_weights.len()],
            moments: vec![Default::default(); self.normals.len()],
            counts: vec![Eight::default(); self.log_chances.len()],
            n_states: self.n_states,
        }
    }

    /// Adds rows, given their `shares` in each class, which it weighs, and their log densities.
    pub fn add(
        &self,
        tile: ClassTile<'_>,
        weights: &Lanes<f64>,
        shares: &mut [Lanes<f64>],
        densities: &Lanes<f64>,
        sums: &mut ClassSums,
    ) {
        let width = tile.numbers.len();
        vectorized!(simd => {
            let zero = f64x8::splat(simd, 0.0);
            for (class, shares) in shares.iter_mut().enumerate() {
                let (mut weighed, mut size, mut fit) = ([zero; TILE / 8], zero, zero);
                for v in 0..TILE / 8 {
                    weighed[v] = vector(simd, shares, v) * vector(simd, weights, v);
                    weighed[v].store_slice(&mut shares[8 * v..][..8]);
                    size += weighed[v];
                    fit += weighed[v] * vector(simd, densities, v);
                }
                sums.classes[class][0].add(simd, size);
                sums.classes[class][1].add(simd, fit);
                for at in 0..width {
                    let (column, mean) = (&tile.numbers[at], self.normals[class * width + at][0]);
                    let moments = &mut sums.moments[class * width + at];
                    let (mut known, mut first, mut second) = (size, zero, zero);
                    if tile.has_gaps[at] {
                        known = zero;
                        for v in 0..TILE / 8 {
                            let gap = vector(simd, column, v) - mean;
                            let is_known = gap.simd_eq(gap);
                            let gap = is_known.select(gap, zero);
                            known += is_known.select(weighed[v], zero);
                            first += weighed[v] * gap;
                            second += weighed[v] * gap * gap;
                        }
                    } else {
                        for v in 0..TILE / 8 {
                            let gap = vector(simd, column, v) - mean;
                            first += weighed[v] * gap;
                            second += weighed[v] * gap * gap;
                        }
                    }
                    moments[0].add(simd, known);
                    moments[1].add(simd, first);
                    moments[2].add(simd, second);
                }
            }
            if tile.states.is_empty() {
                return;
            }
            for (group, counts) in shares.chunks(8).zip(sums.counts.chunks_exact_mut(self.n_states)) {
                let mut by_row = [[zero; 8]; TILE / 8];
                for v in 0..TILE / 8 {
                    let mut block = [zero; 8];
                    for class in 0..8 {
                        if let Some(shares) = group.get(class) {
                            block[class] = vector(simd, shares, v);
                        }
                    }
                    by_row[v] = transposed(block);
                }
                for block in tile.states.chunks(BLOCK) {
                    for v in 0..TILE / 8 {
                        let rows = by_row[v];
                        for column in block {
                            for row in 0..8 {
                                counts[column[8 * v + row] as usize].add(simd, rows[row]);
                            }
                        }
                    }
                }
            }
        });
    }
}

impl ClassSums {
    /// For each class in turn: its weight; the sum of its rows' log densities; each column's
    /// moments 0, 1 and 2 about the class's mean; and its weight in each state.
    pub fn to_vec(&self) -> Vec<f64> {
        let (count, width) = (self.classes.len(), self.moments.len() / self.classes.len());
        let mut values = Vec::with_capacity(count * (2 + 3 * width + self.n_states));
        for (class, own) in self.classes.iter().enumerate() {
            let moments = self.moments[class * width..][..width].as_flattened();
            values.extend(own.iter().chain(moments).map(Eight::total));
            let counts = &self.counts[class / 8 * self.n_states..][..self.n_states];
            values.extend(counts.iter().map(|eight| eight.0[class % 8]));
        }
        values
    }
}
