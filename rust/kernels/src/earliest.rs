//! The nearest row that comes before a limit, for a tile of queries.

use fearless_simd::{f64x8, mask64x8, prelude::*, u32x16};

use crate::level::vectorized;
use crate::{Hits, Lanes, TILE, lanes_of};

/// The lanes whose row is above `row`.
pub fn later_than(rows: &Lanes<u32>, row: u32) -> u64 {
    let mut mask = 0;
    vectorized!(simd => for (i, rows) in rows.chunks_exact(16).enumerate() {
        mask |= u32x16::from_slice(simd, rows).simd_gt(row).to_bitmask() << (16 * i);
    });
    mask
}

impl Hits {
    /// Moves each of the `found` queries on to its nearest hit among the `targets` below its
    /// limit, if that is nearer than the row which it holds, or as near and lower.
    pub fn keep_earliest(
        &self,
        (found, limits): (u64, &Lanes<u32>),
        targets: &Lanes<u32>,
        (held, radii): (&mut Lanes<u32>, &mut Lanes<f64>),
    ) {
        vectorized!(simd => for lane in lanes_of(found) {
            let mut earlier = 0;
            for i in 0..TILE / 16 {
                let rows = u32x16::from_slice(simd, &targets[16 * i..][..16]);
                earlier |= rows.simd_lt(limits[lane]).to_bitmask() << (16 * i);
            }
            let (mut hits, reduced) = (self.within[lane] & earlier, &self.reduced[lane]);
            if hits.count_ones() > 1 {
                let (mut least, mut tied) = (f64x8::splat(simd, f64::INFINITY), 0);
                for i in 0..TILE / 8 {
                    let lower = least.min(f64x8::from_slice(simd, &reduced[8 * i..][..8]));
                    least = mask64x8::from_bitmask(simd, hits >> (8 * i) & 0xff).select(lower, least);
                }
                let least = least.reduce_min();
                for i in 0..TILE / 8 {
                    let values = f64x8::from_slice(simd, &reduced[8 * i..][..8]);
                    tied |= values.simd_eq(least).to_bitmask() << (8 * i);
                }
                hits &= tied;
            }
            for at in lanes_of(hits) {
                if (reduced[at], targets[at]) < (radii[lane], held[lane]) {
                    (radii[lane], held[lane]) = (reduced[at], targets[at]);
                }
            }
        });
    }
}
