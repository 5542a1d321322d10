//! The few least distances of each row of a tile.

use fearless_simd::{f64x8, prelude::*};

use crate::level::vectorized;
use crate::{Lanes, TILE};

/// Fills `ranks` with the least values of each lane over all of `rows`, in rising order.
pub fn least_in_each_lane(rows: &[Lanes<f64>], ranks: &mut [Lanes<f64>]) {
    ranks.fill([f64::INFINITY; TILE]);
    vectorized!(simd => for (seen, row) in rows.iter().enumerate() {
        let mut values = [f64x8::splat(simd, 0.0); TILE / 8];
        for v in 0..TILE / 8 {
            values[v] = f64x8::from_slice(simd, &row[8 * v..][..8]);
        }
        // Each rank keeps the lesser value, and passes the greater on.
        for rank in ranks.iter_mut().take(seen + 1) {
            for v in 0..TILE / 8 {
                let held = f64x8::from_slice(simd, &rank[8 * v..][..8]);
                held.min(values[v]).store_slice(&mut rank[8 * v..][..8]);
                values[v] = held.max(values[v]);
            }
        }
    });
}
