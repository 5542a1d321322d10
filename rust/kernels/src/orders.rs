//! Sets of rows whose values rise from one column to another.
//!
//! A *height* is 1 for the greatest value of a row, 2 for the next, and 0 for a missing cell.

use fearless_simd::{prelude::*, u16x32};

use crate::level::vectorized;
use crate::{Lanes, TILE};

/// A set of 512 rows: one cache line, and one vector at the widest level.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
pub struct Block(pub [u64; Block::TILES]);

impl Block {
    /// The tiles in a block.
    pub const TILES: usize = 8;
    /// The rows in a block.
    pub const ROWS: usize = Self::TILES * TILE;

    #[inline(always)]
    fn with(mut self, other: Self, join: impl Fn(u64, u64) -> u64) -> Self {
        for at in 0..Self::TILES {
            self.0[at] = join(self.0[at], other.0[at]);
        }
        self
    }

    #[inline(always)]
    fn and(self, other: Self) -> Self {
        self.with(other, |a, b| a & b)
    }

    #[inline(always)]
    fn is_empty(self) -> bool {
        self.0.iter().fold(0, |any, word| any | word) == 0
    }
}

/// Marks the rows that have both cells, and a greater value in `to` than in `from`.
pub fn mark_rises(from: &[Lanes<u16>], to: &[Lanes<u16>], rows: &mut [Block]) {
    vectorized!(simd => {
        let one = u16x32::splat(simd, 1);
        for (tile, (from, to)) in from.iter().zip(to).enumerate() {
            let mut word = 0;
            for half in [0, TILE / 2] {
                let from = u16x32::from_slice(simd, &from[half..half + TILE / 2]);
                let to = u16x32::from_slice(simd, &to[half..half + TILE / 2]);
                word |= (to.simd_lt(from).to_bitmask() & one.simd_le(to).to_bitmask()) << half;
            }
            rows[tile / Block::TILES].0[tile % Block::TILES] = word;
        }
    });
}

/// Writes the rows that all three sets hold, and counts them.
pub fn intersect([a, b, c]: [&[Block]; 3], rows: &mut Vec<Block>) -> usize {
    rows.resize(a.len(), Block::default());
    vectorized!(_ => {
        let mut counts = Block::default();
        for (((rows, a), b), c) in rows.iter_mut().zip(a).zip(b).zip(c) {
            *rows = a.and(*b).and(*c);
            counts = counts.with(*rows, |count, word| count + u64::from(word.count_ones()));
        }
        counts.0.iter().sum::<u64>() as usize
    })
}

/// For each listed column, how many of `rows` its set in `rises` holds, and how many of those its
/// set in `room` holds too. The set of column `c` is the `c`-th run of `rows.len()` blocks.
pub fn count_rises(
    rows: &[Block],
    [rises, room]: [&[Block]; 2],
    columns: &[u32],
    counts: &mut Vec<[u32; 2]>,
) {
    counts.resize(columns.len(), [0; 2]);
    vectorized!(_ => for (&column, counts) in columns.iter().zip(counts.iter_mut()) {
        let start = column as usize * rows.len();
        // One count is in each half of a word, so that one sum across the vector serves both.
        let mut both = Block::default();
        for ((rows, rises), room) in rows.iter().zip(&rises[start..]).zip(&room[start..]) {
            let rising = rows.and(*rises);
            let count = |word: u64| u64::from(word.count_ones());
            let more = rising.with(*room, |word, room| count(word) | count(word & room) << 32);
            both = both.with(more, |sum, more| sum + more);
        }
        let both: u64 = both.0.iter().sum();
        *counts = [both as u32, (both >> 32) as u32];
    });
}

/// Whether some column lies between two neighbours of `path` in every one of `rows`. The rows that
/// rise from `a` to `b` are run `a * width + b` of `rises`.
pub fn fits_between(rows: &[Block], rises: &[Block], width: usize, path: &[u32]) -> bool {
    vectorized!(_ => {
        let len = rows.len();
        let mut first = 0;
        while first + 1 < len && rows[first].is_empty() {
            first += 1;
        }
        // The last gap is the only one that no shorter path has passed, so it is the likeliest.
        for gap in path.windows(2).rev() {
            'columns: for column in 0..width {
                let up = (gap[0] as usize * width + column) * len;
                let on = (column * width + gap[1] as usize) * len;
                for at in first..len {
                    let between = rises[up + at].and(rises[on + at]);
                    if !rows[at].with(between, |rows, between| rows & !between).is_empty() {
                        continue 'columns;
                    }
                }
                return true;
            }
        }
        false
    })
}
