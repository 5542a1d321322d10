//! The least offer made to each row of a tile, whatever the order in which offers arrive.

use fearless_simd::{f64x8, prelude::*};

use crate::level::vectorized;
use crate::{Lanes, TILE};

/// A row that makes offers.
#[derive(Clone, Copy, Debug)]
pub struct Bidder {
    /// The least that any of its distances counts as.
    pub floor: f64,
    /// Of two equal offers, that of the lower rank stands.
    pub rank: f64,
}

/// The best offer to each row of a tile.
#[derive(Clone, Copy, Debug)]
#[repr(align(64))]
pub struct Reaches {
    /// The offer: infinite if there is none, and NaN for a row that takes no more.
    pub reach: Lanes<f64>,
    /// The rank of its bidder.
    pub ranks: Lanes<f64>,
}

impl Reaches {
    /// No offers yet.
    pub const NONE: Self = Self { reach: [f64::INFINITY; TILE], ranks: [0.0; TILE] };

    /// Takes each bidder's distances, as far as a finite `radius`. Returns whether any reach fell.
    pub fn relax(&mut self, bidders: &[Bidder], distances: &[Lanes<f64>], radius: f64) -> bool {
        let mut fallen = 0;
        vectorized!(simd => for (bidder, distances) in bidders.iter().zip(distances) {
            let rank = f64x8::splat(simd, bidder.rank);
            for first in (0..TILE).step_by(8) {
                let (reaches, ranks) = (&mut self.reach[first..][..8], &mut self.ranks[first..][..8]);
                let (reach, held) = (f64x8::from_slice(simd, reaches), f64x8::from_slice(simd, ranks));
                let offer = f64x8::from_slice(simd, &distances[first..][..8]).max(bidder.floor);
                let is_lower = offer.simd_lt(reach) & offer.simd_le(radius);
                let wins = is_lower | (offer.simd_eq(reach) & rank.simd_lt(held));
                is_lower.select(offer, reach).store_slice(reaches);
                wins.select(rank, held).store_slice(ranks);
                fallen |= is_lower.to_bitmask();
            }
        });
        fallen != 0
    }

    /// The greatest reach, or -1 if no row takes offers.
    pub fn greatest(&self) -> f64 {
        vectorized!(simd => {
            let mut negated = f64x8::splat(simd, 1.0);
            for reach in self.reach.as_chunks::<8>().0 {
                let reach = -f64x8::from_slice(simd, reach);
                negated = reach.simd_lt(negated).select(reach, negated);
            }
            -negated.reduce_min()
        })
    }

    /// The least reach, and the lanes that have it.
    pub fn least(&self) -> (f64, u64) {
        vectorized!(simd => {
            let mut least = f64x8::splat(simd, f64::INFINITY);
            for reach in self.reach.as_chunks::<8>().0 {
                let reach = f64x8::from_slice(simd, reach);
                least = reach.simd_lt(least).select(reach, least);
            }
            let (least, mut lanes) = (least.reduce_min(), 0);
            for (v, reach) in self.reach.as_chunks::<8>().0.iter().enumerate() {
                lanes |= f64x8::from_slice(simd, reach).simd_eq(least).to_bitmask() << (8 * v);
            }
            (least, lanes)
        })
    }
}
