//! The memory layout that kernels work on.

use std::ops::Range;

use bytemuck::Pod;
use fearless_simd::{prelude::*, u32x16};

use crate::level::vectorized;
use crate::zeroed;

/// Rows in a tile.
pub const TILE: usize = 64;

/// One value for each row of a tile.
pub type Lanes<T> = [T; TILE];

const CACHE_LINE: usize = 64;

/// The mask of the first `count` lanes; all of them from 64 up.
#[inline(always)]
pub fn first_lanes(count: usize) -> u64 {
    if count >= TILE { u64::MAX } else { (1 << count) - 1 }
}

/// The lanes set in a mask, in rising order.
#[inline(always)]
pub fn lanes_of(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        (mask != 0).then(|| {
            let lane = mask.trailing_zeros() as usize % TILE;
            mask &= mask - 1;
            lane
        })
    })
}

/// A run of tiles, each `height` columns of 64 values, aligned to cache lines.
#[derive(Debug)]
pub struct Tiles<T> {
    values: Vec<T>,
    aligned: Range<usize>,
    height: usize,
}

impl<T: Pod> Tiles<T> {
    /// Tiles of zeros with room for `rows` rows.
    pub fn new(rows: usize, height: usize) -> Self {
        let len = rows.next_multiple_of(TILE) * height;
        let values: Vec<T> = zeroed(len + CACHE_LINE / size_of::<T>());
        let start = values.as_ptr().addr().wrapping_neg() % CACHE_LINE / size_of::<T>();
        Self { values, aligned: start..start + len, height }
    }

    /// Columns in each tile.
    pub fn height(&self) -> usize {
        self.height
    }

    /// The columns of every tile, one tile after another.
    #[inline]
    pub fn columns(&self) -> &[Lanes<T>] {
        self.values[self.aligned.clone()].as_chunks().0
    }

    /// The columns of every tile, for filling.
    #[inline]
    pub fn columns_mut(&mut self) -> &mut [Lanes<T>] {
        self.values[self.aligned.clone()].as_chunks_mut().0
    }

    /// The columns of a run of tiles.
    #[inline]
    pub fn span(&self, tiles: Range<usize>) -> &[Lanes<T>] {
        &self.columns()[tiles.start * self.height..tiles.end * self.height]
    }

    /// The columns of one tile.
    #[inline]
    pub fn tile(&self, index: usize) -> &[Lanes<T>] {
        self.span(index..index + 1)
    }
}

/// The lanes in which two lists of up to 64 labels differ.
#[inline]
pub fn differing(a: &[u32], b: &[u32]) -> u64 {
    let (Ok(a), Ok(b)) = (<&Lanes<u32>>::try_from(a), <&Lanes<u32>>::try_from(b)) else {
        return (0..).zip(a.iter().zip(b)).map(|(lane, (a, b))| u64::from(a != b) << lane).sum();
    };
    let mut mask = 0;
    vectorized!(simd => for v in 0..TILE / 16 {
        let (a, b) = (u32x16::from_slice(simd, &a[16 * v..][..16]), u32x16::from_slice(simd, &b[16 * v..][..16]));
        mask |= a.simd_ne(b).to_bitmask() << (16 * v);
    });
    mask
}
