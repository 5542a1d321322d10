//! The step that builds a KD-tree: an exact split of tiles, in place.

use fearless_simd::prelude::*;

use crate::level::vectorized;
use crate::{Lanes, TILE, first_lanes};

/// Tiles looked at to find the widest column.
const SAMPLED_TILES: usize = 8;

/// From this many rows, a sample narrows the search for the pivot before any key is copied.
const SAMPLE_FROM: usize = 4096;

/// Reorders rows so that the first `left_tiles` tiles hold the lowest values of the widest column.
///
/// `order` names the rows and moves with them. `stretch` scales each column's width. `scratch`
/// only saves allocations between calls.
pub fn split_rows(
    tiles: &mut [Lanes<f64>],
    order: &mut [u32],
    left_tiles: usize,
    stretch: &[f64],
    scratch: &mut Vec<f64>,
) {
    vectorized!(simd => {
        let column = widest_column(simd, tiles, stretch);
        let mut keys = Keys { simd, tiles, order, column, width: stretch.len() };
        let pivot = keys.select(left_tiles * TILE, scratch);
        keys.partition(left_tiles, pivot);
        keys.repeat_last_row();
    });
}

/// The box around a tile's rows.
pub fn tile_box(tile: &[Lanes<f64>], low: &mut [f64], high: &mut [f64]) {
    vectorized!(simd => for (column, lanes) in tile.iter().enumerate() {
        (low[column], high[column]) = range_of(simd, std::iter::once(lanes));
    });
}

#[inline(always)]
fn range_of<'a, S: Simd>(simd: S, columns: impl Iterator<Item = &'a Lanes<f64>>) -> (f64, f64) {
    let (mut low, mut high) = (S::f64s::splat(simd, f64::MAX), S::f64s::splat(simd, f64::MIN));
    for lanes in columns {
        for values in lanes.chunks_exact(S::f64s::LEN) {
            let values = S::f64s::from_slice(simd, values);
            (low, high) = (low.min(values), high.max(values));
        }
    }
    (low.reduce_min(), high.reduce_max())
}

#[inline(always)]
fn widest_column<S: Simd>(simd: S, tiles: &[Lanes<f64>], stretch: &[f64]) -> usize {
    let step = (tiles.len() / stretch.len()).div_ceil(SAMPLED_TILES) * stretch.len();
    let (mut widest, mut greatest) = (0, -1.0);
    for (column, stretch) in stretch.iter().enumerate() {
        let (low, high) = range_of(simd, tiles[column..].iter().step_by(step));
        if (high - low) * stretch > greatest {
            (widest, greatest) = (column, (high - low) * stretch);
        }
    }
    widest
}

/// Appends the values from `low` to `high` at `kept[*len..]`, and counts those below `low`.
#[inline(always)]
fn keep_between<S: Simd>(
    values: S::f64s,
    (low, high): (f64, f64),
    kept: &mut [f64],
    len: &mut usize,
) -> usize {
    let inside = values.simd_ge(low) & values.simd_le(high);
    values.compress(inside).store_slice(&mut kept[*len..][..S::f64s::LEN]);
    *len += inside.to_bitmask().count_ones() as usize;
    values.simd_lt(low).to_bitmask().count_ones() as usize
}

/// The value of the given rank in `values[..len]`, which has a spare vector after it.
#[inline(always)]
fn quickselect<S: Simd>(simd: S, values: &mut [f64], mut len: usize, mut rank: usize) -> f64 {
    let lanes = S::f64s::LEN;
    // Bad pivots are left to the standard library, whose worst case is linear.
    for _ in 0..32 {
        let (a, b, c) = (values[len / 4], values[len / 2], values[len - 1 - len / 4]);
        let pivot = a.max(b).min(a.min(b).max(c));
        values[len..][..lanes].fill(f64::INFINITY);
        let (mut below, mut not_above) = (0, 0);
        for chunk in values[..len.next_multiple_of(lanes)].chunks_exact(lanes) {
            let chunk = S::f64s::from_slice(simd, chunk);
            below += chunk.simd_lt(pivot).to_bitmask().count_ones() as usize;
            not_above += chunk.simd_le(pivot).to_bitmask().count_ones() as usize;
        }
        let side = if rank < below {
            (f64::MIN, pivot.next_down())
        } else if rank < not_above {
            return pivot;
        } else {
            rank -= not_above;
            (pivot.next_up(), f64::MAX)
        };
        for start in (0..std::mem::take(&mut len)).step_by(lanes) {
            let chunk = S::f64s::from_slice(simd, &values[start..][..lanes]);
            keep_between::<S>(chunk, side, values, &mut len);
        }
    }
    *values[..len].select_nth_unstable_by(rank, f64::total_cmp).1
}

/// The rows being split, seen through the column that orders them.
struct Keys<'a, S> {
    simd: S,
    tiles: &'a mut [Lanes<f64>],
    order: &'a mut [u32],
    column: usize,
    width: usize,
}

/// A scan for rows whose key lies in a range.
struct Cursor {
    next_tile: usize,
    end_tile: usize,
    range: (f64, f64),
    found: u64,
}

impl<S: Simd> Keys<'_, S> {
    #[inline(always)]
    fn of_tile(&self, tile: usize) -> &Lanes<f64> {
        &self.tiles[tile * self.width + self.column]
    }

    #[inline(always)]
    fn select(&mut self, rank: usize, scratch: &mut Vec<f64>) -> f64 {
        let len = self.order.len();
        let tiles = len.div_ceil(TILE);
        // Spare lanes must not count; `repeat_last_row` restores them.
        self.tiles[(tiles - 1) * self.width + self.column][(len - 1) % TILE + 1..]
            .fill(f64::INFINITY);
        let mut range = if len < SAMPLE_FROM { (f64::MIN, f64::MAX) } else { self.bracket(rank) };
        loop {
            let (mut kept, mut below) = (0, 0);
            for tile in 0..tiles {
                if scratch.len() < kept + 2 * TILE {
                    scratch.resize(2 * (kept + TILE), 0.0);
                }
                for values in self.of_tile(tile).chunks_exact(S::f64s::LEN) {
                    let values = S::f64s::from_slice(self.simd, values);
                    below += keep_between::<S>(values, range, scratch, &mut kept);
                }
            }
            if (below..below + kept).contains(&rank) {
                return quickselect(self.simd, scratch, kept, rank - below);
            }
            range = (f64::MIN, f64::MAX);
        }
    }

    /// Two keys between which the key of this rank very likely lies.
    #[inline(always)]
    fn bracket(&self, rank: usize) -> (f64, f64) {
        let len = self.order.len();
        let size = len.isqrt();
        let mut sample = vec![0.0; size + TILE];
        let (middle, spread) = (rank * size / len, size.isqrt() * 3 / 2);
        let mut limits = [0.0; 2];
        let ranks = [middle.saturating_sub(spread), (middle + spread).min(size - 1)];
        for (limit, rank) in limits.iter_mut().zip(ranks) {
            for i in 0..size {
                let row = i * (len / size);
                sample[i] = self.of_tile(row / TILE)[row % TILE];
            }
            *limit = quickselect(self.simd, &mut sample, size, rank);
        }
        limits.into()
    }

    /// Moves the cursor to a tile with a row left to take. Returns false if there is none.
    #[inline(always)]
    fn advance(&self, cursor: &mut Cursor) -> bool {
        while cursor.found == 0 {
            if cursor.next_tile == cursor.end_tile {
                return false;
            }
            let lanes = S::f64s::LEN;
            for (i, values) in self.of_tile(cursor.next_tile).chunks_exact(lanes).enumerate() {
                let values = S::f64s::from_slice(self.simd, values);
                let inside = values.simd_ge(cursor.range.0) & values.simd_le(cursor.range.1);
                cursor.found |= inside.to_bitmask() << (i * lanes);
            }
            cursor.found &= first_lanes(self.order.len() - cursor.next_tile * TILE);
            cursor.next_tile += 1;
        }
        true
    }

    #[inline(always)]
    fn partition(&mut self, left_tiles: usize, pivot: f64) {
        let end_tile = self.order.len().div_ceil(TILE);
        let mut resume = 0;
        // First every lower key moves left; then any higher key still there trades with a tie.
        for (leaving, entering) in [
            ((pivot, f64::MAX), (f64::MIN, pivot.next_down())),
            ((pivot.next_up(), f64::MAX), (pivot, pivot)),
        ] {
            let mut left =
                Cursor { next_tile: resume, end_tile: left_tiles, range: leaving, found: 0 };
            let mut right = Cursor { next_tile: left_tiles, end_tile, range: entering, found: 0 };
            while self.advance(&mut left) && self.advance(&mut right) {
                self.trade(&mut left, &mut right);
            }
            resume = left.next_tile.saturating_sub(1);
        }
    }

    /// Swaps found rows between the two cursors' tiles until one runs out.
    #[inline(always)]
    fn trade(&mut self, left: &mut Cursor, right: &mut Cursor) {
        let (a, b) = (left.next_tile - 1, right.next_tile - 1);
        let (before, after) = self.tiles.split_at_mut(b * self.width);
        let (a_tile, b_tile) =
            (&mut before[a * self.width..][..self.width], &mut after[..self.width]);
        while left.found != 0 && right.found != 0 {
            let i = left.found.trailing_zeros() as usize;
            let j = right.found.trailing_zeros() as usize;
            left.found &= left.found - 1;
            right.found &= right.found - 1;
            for (a_column, b_column) in a_tile.iter_mut().zip(b_tile.iter_mut()) {
                std::mem::swap(&mut a_column[i], &mut b_column[j]);
            }
            self.order.swap(a * TILE + i, b * TILE + j);
        }
    }

    #[inline(always)]
    fn repeat_last_row(&mut self) {
        let last = self.order.len() - 1;
        for column in &mut self.tiles[last / TILE * self.width..] {
            let value = column[last % TILE];
            column[last % TILE..].fill(value);
        }
    }
}
