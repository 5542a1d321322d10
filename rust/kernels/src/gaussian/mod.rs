//! Gaussian densities and weighted moments of a batch of rows that stays in the cache.
//!
//! Everything is computed from differences to a mean, so no digits are lost far from the origin.
//! Sums run in a fixed order, with fused multiply-add where the level has it: the bits are the
//! same at every level but the baseline of x86-64.

mod blanks;
mod density;
mod moments;
mod triangle;

use std::ops::Range;

use fearless_simd::{f64x8, prelude::*};

use crate::level::vectorized;
use crate::{Lanes, Layout, Rows, TILE, Tiles};
pub use blanks::{Blanks, Conditionals};
pub use density::Whitener;
pub use moments::{Gathered, Moments};
pub use triangle::{precision_factor, precision_of};

/// The most rows in a batch.
pub const BATCH: usize = 4 * TILE;

/// Up to this many columns, moments are summed with a row in each lane, and beyond it a column.
const NARROW: usize = 8;

/// Eight values in one cache line.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
struct Eight([f64; 8]);

impl Eight {
    #[inline(always)]
    fn get<S: Simd>(&self, simd: S) -> f64x8<S> {
        f64x8::from_slice(simd, &self.0)
    }

    #[inline(always)]
    fn set<S: Simd>(&mut self, values: f64x8<S>) {
        values.store_slice(&mut self.0);
    }

    #[inline(always)]
    fn add<S: Simd>(&mut self, values: f64x8<S>) {
        self.set(self.get(values.token()) + values);
    }

    /// Fills `out` with the values, then zeros.
    #[inline(always)]
    fn copy<S: Simd>(simd: S, values: &[f64], out: &mut [Self]) {
        let (whole, rest) = values.as_chunks::<8>();
        for at in 0..whole.len() {
            // Adding zero keeps this from becoming a call to copy a few bytes.
            out[at].set(f64x8::from_slice(simd, &whole[at]) + 0.0);
        }
        if !rest.is_empty() {
            out[whole.len()].0 = std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0.0));
        }
    }
}

/// Up to [`BATCH`] rows in `f64`.
#[derive(Debug)]
pub struct Batch {
    len: usize,
    width: usize,
    /// Spare lanes hold finite values.
    tiles: Tiles<f64>,
    /// Wide rows again, one after another and padded with zeros.
    rows: Vec<Eight>,
}

impl Batch {
    /// Room for `len` rows, or for [`BATCH`] if that is less.
    pub fn new(len: usize, width: usize) -> Self {
        let len = len.min(BATCH).next_multiple_of(TILE);
        let blocks = if width > NARROW { width.div_ceil(8) } else { 0 };
        let tiles = Tiles::new(len, width.max(8 * blocks));
        Self { len: 0, width, tiles, rows: vec![Eight::default(); len * blocks] }
    }

    /// The tiles in use.
    pub fn n_tiles(&self) -> usize {
        self.len.div_ceil(TILE)
    }

    #[inline(always)]
    fn tile(&self, index: usize) -> &[Lanes<f64>] {
        &self.tiles.tile(index)[..self.width]
    }

    /// Reads some rows. Returns whether any is NaN, or `None` if a magnitude is above `limit`.
    pub fn load(&mut self, source: &Rows<'_>, span: Range<usize>, limit: f64) -> Option<bool> {
        self.len = span.len();
        let (height, blocks) = (self.tiles.height(), self.width.div_ceil(8));
        let (is_wide, mut scratch) = (self.width > NARROW, source.scratch());
        let (mut has_blanks, mut too_large) = (false, false);
        vectorized!(simd => for (index, first) in span.clone().step_by(TILE).enumerate() {
            let count = TILE.min(span.end - first);
            let tile = &mut self.tiles.columns_mut()[index * height..][..height];
            let rows = self.rows.get_mut(index * TILE * blocks..(index + 1) * TILE * blocks);
            let rows = rows.unwrap_or_default();
            let by_row = is_wide && source.layout == Layout::RowMajor;
            if by_row {
                for (row, out) in (first..first + count).zip(rows.chunks_exact_mut(blocks)) {
                    source.prefetch((row + TILE).min(source.len - 1));
                    Eight::copy(simd, source.load(row, &mut scratch), out);
                }
                rows[count * blocks..].fill(Eight::default());
            } else {
                for (column, out) in tile[..self.width].iter_mut().enumerate() {
                    source.load_run(first, column, &mut out[..count]);
                    out[count..].fill(0.0);
                }
            }
            for (group, rows) in rows.chunks_exact_mut(8 * blocks).enumerate() {
                for (block, columns) in tile.as_chunks_mut::<8>().0.iter_mut().enumerate() {
                    let mut square = [f64x8::splat(simd, 0.0); 8];
                    if by_row {
                        for at in 0..8 {
                            square[at] = rows[at * blocks + block].get(simd);
                        }
                        square = transposed(square);
                        for at in 0..8 {
                            square[at].store_slice(&mut columns[at][8 * group..][..8]);
                        }
                    } else {
                        for at in 0..8 {
                            square[at] = f64x8::from_slice(simd, &columns[at][8 * group..][..8]);
                        }
                        square = transposed(square);
                        for at in 0..8 {
                            rows[at * blocks + block].set(square[at]);
                        }
                    }
                }
            }
            let mut fits = true;
            for value in tile.as_flattened() {
                fits &= value.abs() <= limit;
            }
            if !fits {
                has_blanks = true;
                for value in tile.as_flattened() {
                    too_large |= value.abs() > limit;
                }
            }
        });
        (!too_large).then_some(has_blanks)
    }
}

#[inline(always)]
fn transposed<S: Simd>(mut square: [f64x8<S>; 8]) -> [f64x8<S>; 8] {
    for _ in 0..3 {
        let before = square;
        for at in 0..4 {
            (square[2 * at], square[2 * at + 1]) = before[at].interleave(before[at + 4]);
        }
    }
    square
}
