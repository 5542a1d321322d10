//! A tile's column of `f32`, held in registers.

use fearless_simd::{f32x16, mask32x16, prelude::*, u32x16};

use crate::{Lanes, TILE};

/// Vectors of sixteen in a tile's column.
pub(super) const VECTORS: usize = TILE / 16;

pub(super) type Column<S> = [f32x16<S>; VECTORS];

#[inline(always)]
pub(super) fn load<S: Simd>(simd: S, lanes: &Lanes<f32>) -> Column<S> {
    let mut column = [f32x16::splat(simd, 0.0); VECTORS];
    for v in 0..VECTORS {
        column[v] = f32x16::from_slice(simd, &lanes[16 * v..][..16]);
    }
    column
}

#[inline(always)]
pub(super) fn not_above<S: Simd>(values: Column<S>, limits: Column<S>) -> u64 {
    let mut mask = 0;
    for v in 0..VECTORS {
        mask |= values[v].simd_le(limits[v]).to_bitmask() << (16 * v);
    }
    mask
}

/// The least of each four lanes that are sixteen apart.
#[inline(always)]
pub(super) fn fold_min<S: Simd>(column: Column<S>) -> f32x16<S> {
    column[0].min(column[1]).min(column[2].min(column[3]))
}

/// The greatest value.
#[inline(always)]
pub(super) fn greatest<S: Simd>(column: Column<S>) -> f32 {
    column[0].max(column[1]).max(column[2].max(column[3])).reduce_max()
}

/// Writes the lanes of `mask`, plus `first`, at `listed[*count..]`, which has sixteen spare places.
#[inline(always)]
pub(super) fn list_lanes<S: Simd>(
    simd: S,
    mask: mask32x16<S>,
    first: usize,
    listed: &mut [u32],
    count: &mut usize,
) {
    let lanes = u32x16::from_slice(simd, &[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]);
    (lanes + first as u32).compress(mask).store_slice(&mut listed[*count..][..16]);
    *count += mask.to_bitmask().count_ones() as usize;
}
