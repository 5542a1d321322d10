//! Weighted sums of differences from a centre, and of their products.

use fearless_simd::{f64x8, prelude::*};

use super::{BATCH, Batch, Eight, NARROW};
use crate::level::vectorized;
use crate::rows::add_lanes;
use crate::{Lanes, TILE, Tiles, lanes_of};

/// A responsibility below this is lost in rounding, so wide rows that have one are passed over.
const NEGLIGIBLE: f64 = f64::EPSILON / 16.0;

/// The sums of one component.
#[derive(Clone, Debug)]
pub struct Moments {
    /// The sum of weights.
    pub weight: f64,
    width: usize,
    is_full: bool,
    first: Vec<Eight>,
    /// The rows of a square, of which the lower triangle counts, or else its diagonal.
    second: Vec<Eight>,
}

/// Working memory for [`Moments::add`].
#[derive(Debug, Default)]
pub struct Gathered {
    centre: Vec<Eight>,
    rows: Vec<Eight>,
}

/// The rows of a batch that count, with their weights.
struct Listed {
    rows: [u32; BATCH],
    weights: [f64; BATCH],
    len: usize,
}

impl Moments {
    /// No rows yet. Products of different columns are summed only if `is_full`.
    pub fn new(width: usize, is_full: bool) -> Self {
        let blocks = width.div_ceil(8);
        let second = vec![Eight::default(); if is_full { 8 * blocks * blocks } else { blocks }];
        Self { weight: 0.0, width, is_full, first: vec![Eight::default(); blocks], second }
    }

    /// The weighted sum of the differences in a column.
    pub fn first(&self, column: usize) -> f64 {
        self.first[column / 8].0[column % 8]
    }

    /// The weighted sum of the products of two columns, where `column <= row`.
    pub fn second(&self, row: usize, column: usize) -> f64 {
        self.second[self.line(row, column)].0[column % 8]
    }

    pub(super) fn second_mut(&mut self, row: usize, column: usize) -> &mut f64 {
        let line = self.line(row, column);
        &mut self.second[line].0[column % 8]
    }

    fn line(&self, row: usize, column: usize) -> usize {
        usize::from(self.is_full) * row * self.first.len() + column / 8
    }

    /// Adds the sums of other rows, about the same centre.
    pub fn merge(&mut self, other: &Self) {
        self.weight += other.weight;
        vectorized!(simd => {
            for (ours, theirs) in [(&mut self.first, &other.first), (&mut self.second, &other.second)] {
                for (ours, theirs) in ours.iter_mut().zip(theirs) {
                    ours.add(theirs.get(simd));
                }
            }
        });
    }

    /// Adds the rows, each times its weight and its value in one column of `shares`.
    /// Spare lanes must weigh zero.
    pub fn add(
        &mut self,
        batch: &Batch,
        centre: &[f64],
        (shares, column, weights): (&Tiles<f64>, usize, &[Lanes<f64>]),
        gathered: &mut Gathered,
    ) {
        let shares = (&shares.columns()[column..], shares.height(), &weights[..batch.n_tiles()]);
        if self.width > NARROW {
            gathered.centre.resize(self.first.len(), Eight::default());
            vectorized!(simd => Eight::copy(simd, centre, &mut gathered.centre));
            let listed = &mut Listed { rows: [0; BATCH], weights: [0.0; BATCH], len: 0 };
            listed.fill(shares);
            self.weight += listed.total();
            return match self.is_full {
                true => self.add_products(batch, listed, gathered),
                false => self.add_squares(batch, listed, &gathered.centre),
            };
        }
        macro_rules! widths {
            ($($width:literal)*) => {
                match (self.width, self.is_full) {
                    $(($width, true) => self.add_narrow::<$width, true>(batch, centre, shares),
                    ($width, false) => self.add_narrow::<$width, false>(batch, centre, shares),)*
                    _ => self.add_narrow::<1, false>(batch, centre, shares),
                }
            };
        }
        widths!(2 3 4 5 6 7 8);
    }

    fn add_narrow<const D: usize, const FULL: bool>(
        &mut self,
        batch: &Batch,
        centre: &[f64],
        (shares, step, weights): Shares<'_>,
    ) {
        let centre = &centre[..D];
        vectorized!(simd => {
            let zero = f64x8::splat(simd, 0.0);
            let (mut total, mut first, mut second) = (zero, [zero; D], [[zero; D]; D]);
            for (index, weights) in weights.iter().enumerate() {
                let (tile, shares) = (&batch.tile(index)[..D], &shares[index * step]);
                for v in 0..TILE / 8 {
                    let weight = f64x8::from_slice(simd, &shares[8 * v..][..8])
                        * f64x8::from_slice(simd, &weights[8 * v..][..8]);
                    total += weight;
                    let mut gaps = [zero; D];
                    for i in 0..D {
                        gaps[i] = f64x8::from_slice(simd, &tile[i][8 * v..][..8]) - centre[i];
                    }
                    for i in 0..D {
                        let weighted = gaps[i] * weight;
                        first[i] += weighted;
                        for j in 0..D {
                            if j == i || (FULL && j < i) {
                                second[i][j] = weighted.mul_add(gaps[j], second[i][j]);
                            }
                        }
                    }
                }
            }
            self.weight += add_lanes(total);
            for i in 0..D {
                self.first[0].0[i] += add_lanes(first[i]);
                for j in 0..D {
                    if j == i || (FULL && j < i) {
                        self.second[if FULL { i } else { 0 }].0[j] += add_lanes(second[i][j]);
                    }
                }
            }
        });
    }

    fn add_squares(&mut self, batch: &Batch, listed: &Listed, centre: &[Eight]) {
        let blocks = centre.len();
        vectorized!(simd => {
            for pair in 0..blocks / 2 {
                self.add_square_blocks::<_, 2>(simd, batch, listed, (centre, 2 * pair));
            }
            if blocks % 2 == 1 {
                self.add_square_blocks::<_, 1>(simd, batch, listed, (centre, blocks - 1));
            }
        });
    }

    #[inline(always)]
    fn add_square_blocks<S: Simd, const J: usize>(
        &mut self,
        simd: S,
        batch: &Batch,
        listed: &Listed,
        (centre, block): (&[Eight], usize),
    ) {
        let zero = f64x8::splat(simd, 0.0);
        let (mut first, mut second, mut centres) = ([zero; J], [zero; J], [zero; J]);
        for j in 0..J {
            centres[j] = centre[block + j].get(simd);
        }
        for (&row, &weight) in listed.rows[..listed.len].iter().zip(&listed.weights) {
            let values = &batch.rows[row as usize * centre.len() + block..][..J];
            for j in 0..J {
                let gap = values[j].get(simd) - centres[j];
                let weighted = gap * weight;
                first[j] += weighted;
                second[j] = weighted.mul_add(gap, second[j]);
            }
        }
        for j in 0..J {
            self.first[block + j].add(first[j]);
            self.second[block + j].add(second[j]);
        }
    }

    /// Gathers the differences times the roots of their weights, and multiplies that by itself.
    fn add_products(&mut self, batch: &Batch, listed: &mut Listed, gathered: &mut Gathered) {
        let Gathered { centre, rows } = gathered;
        // An odd number of lines from row to row spreads a column over the cache's sets.
        let (blocks, step) = (centre.len(), centre.len() | 1);
        rows.resize(TILE * step, Eight::default());
        vectorized!(simd => {
            for weights in listed.weights[..listed.len.next_multiple_of(8)].as_chunks_mut::<8>().0 {
                f64x8::from_slice(simd, weights).sqrt().store_slice(weights);
            }
            for (listed, roots) in listed.rows[..listed.len].chunks(TILE).zip(listed.weights.chunks(TILE)) {
                let rows = &mut rows[..listed.len() * step];
                for block in 0..blocks {
                    let (centre, mut first) = (centre[block].get(simd), f64x8::splat(simd, 0.0));
                    for (at, (&row, &root)) in listed.iter().zip(roots).enumerate() {
                        let gap = (batch.rows[row as usize * blocks + block].get(simd) - centre) * root;
                        rows[at * step + block].set(gap);
                        first += gap * root;
                    }
                    self.first[block].add(first);
                }
                for block in 0..blocks {
                    if is_512_bits(simd) {
                        for pair in 0..block.div_ceil(2) {
                            self.multiply::<_, 8, 2>(simd, (rows, step), (block, 0), 2 * pair);
                        }
                        if block % 2 == 0 {
                            self.multiply::<_, 8, 1>(simd, (rows, step), (block, 0), block);
                        }
                    } else {
                        for other in 0..=block {
                            self.multiply::<_, 4, 1>(simd, (rows, step), (block, 0), other);
                            self.multiply::<_, 4, 1>(simd, (rows, step), (block, 4), other);
                        }
                    }
                }
            }
        });
    }

    /// Adds the products of `I` columns, from `lane` of `block` on, with `J` blocks of columns.
    #[inline(always)]
    fn multiply<S: Simd, const I: usize, const J: usize>(
        &mut self,
        simd: S,
        (rows, step): (&[Eight], usize),
        (block, lane): (usize, usize),
        other: usize,
    ) {
        let mut sums = [[f64x8::splat(simd, 0.0); J]; I];
        for row in rows.chunks_exact(step) {
            let (left, right) = (&row[block].0[lane..][..I], &row[other..][..J]);
            for i in 0..I {
                for j in 0..J {
                    sums[i][j] = right[j].get(simd).mul_add(left[i], sums[i][j]);
                }
            }
        }
        let blocks = self.first.len();
        for i in 0..I {
            for j in 0..J {
                self.second[(8 * block + lane + i) * blocks + other + j].add(sums[i][j]);
            }
        }
    }
}

#[inline(always)]
fn is_512_bits<S: Simd>(_: S) -> bool {
    S::f64s::LEN == 8
}

/// A component's shares of the first tile, the step to those of the next, and the rows' weights.
type Shares<'a> = (&'a [Lanes<f64>], usize, &'a [Lanes<f64>]);

impl Listed {
    fn fill(&mut self, (shares, step, weights): Shares<'_>) {
        let mut len = 0;
        vectorized!(simd => for (index, weights) in weights.iter().enumerate() {
            let (shares, mut mask) = (&shares[index * step], 0);
            for v in 0..TILE / 8 {
                let counts = f64x8::from_slice(simd, &shares[8 * v..][..8]).simd_gt(NEGLIGIBLE)
                    & f64x8::from_slice(simd, &weights[8 * v..][..8]).simd_gt(0.0);
                mask |= counts.to_bitmask() << (8 * v);
            }
            if mask == u64::MAX {
                let (rows, out) = (&mut self.rows[len..][..TILE], &mut self.weights[len..][..TILE]);
                for lane in 0..TILE {
                    (rows[lane], out[lane]) = ((index * TILE + lane) as u32, shares[lane] * weights[lane]);
                }
                len += TILE;
                continue;
            }
            for lane in lanes_of(mask) {
                self.rows[len % BATCH] = (index * TILE + lane) as u32;
                self.weights[len % BATCH] = shares[lane] * weights[lane];
                len += 1;
            }
        });
        self.len = len;
    }

    fn total(&self) -> f64 {
        vectorized!(simd => {
            let mut total = f64x8::splat(simd, 0.0);
            for weights in self.weights[..self.len.next_multiple_of(8)].as_chunks::<8>().0 {
                total += f64x8::from_slice(simd, weights);
            }
            add_lanes(total)
        })
    }
}
