//! Each row's two nearest medoids, and what a new medoid would change.

use fearless_simd::{f64x8, mask64x8, prelude::*};

use crate::level::vectorized;
use crate::{Lanes, TILE, lanes_of};

/// The two nearest medoids of each row of a tile. Of two that tie, the earlier offer is nearer.
#[derive(Clone, Debug)]
#[repr(align(64))]
pub struct Closest {
    /// The distances to the nearest and to the second.
    pub distances: [Lanes<f64>; 2],
    /// Their labels.
    pub labels: [Lanes<u32>; 2],
}

impl Default for Closest {
    fn default() -> Self {
        Self { distances: [[f64::INFINITY; TILE]; 2], labels: [[Self::NONE; TILE]; 2] }
    }
}

impl Closest {
    /// The label of a medoid that is not there.
    pub const NONE: u32 = u32::MAX;

    /// Takes in medoids labelled from `first_label` up. Each has one entry of `distances` a tile.
    pub fn offer(tiles: &mut [Self], first_label: u32, distances: &[Lanes<f64>]) {
        vectorized!(_ => for (label, distances) in (first_label..).zip(distances.chunks(tiles.len())) {
            for (tile, offered) in tiles.iter_mut().zip(distances) {
                let Self { distances: [first, second], labels: [first_of, second_of] } = tile;
                for lane in 0..TILE {
                    let (new, old) = ((offered[lane], label), (first[lane], first_of[lane]));
                    let kept = (second[lane], second_of[lane]);
                    let next = if new.0 < kept.0 { new } else { kept };
                    (first[lane], first_of[lane]) = if new.0 < old.0 { new } else { old };
                    (second[lane], second_of[lane]) = if new.0 < old.0 { old } else { next };
                }
            }
        });
    }

    /// The rows that have this medoid as one of their two.
    pub fn relying_on(&self, label: u32) -> u64 {
        let [first, second] = &self.labels;
        !(crate::differing(first, &[label; TILE]) & crate::differing(second, &[label; TILE]))
    }
}

/// What the rows of a tile have at stake in a swap. Spare lanes are zero.
#[derive(Clone, Debug)]
#[repr(align(64))]
pub struct Stakes {
    /// The distance to the nearest medoid.
    pub first: Lanes<f64>,
    /// The distance to the second: finite, and no less than the first.
    pub second: Lanes<f64>,
    /// The weights.
    pub weights: Lanes<f64>,
    /// The nearest medoid.
    pub labels: Lanes<u32>,
    /// A label whose rows are summed a vector at a time: at best, the most common one.
    pub owner: u32,
    /// The rows with another label.
    pub strays: u64,
}

impl Default for Stakes {
    fn default() -> Self {
        let zeros = [0.0; TILE];
        Self { first: zeros, second: zeros, weights: zeros, labels: [0; TILE], owner: 0, strays: 0 }
    }
}

/// Sums for up to 64 candidates, one to a lane. Their last bits depend on the vector level.
#[derive(Debug)]
pub struct SwapSums {
    gains: Lanes<[f64; 8]>,
    savings: Vec<Lanes<f64>>,
}

impl SwapSums {
    /// Zeros, for this many medoids.
    pub fn new(n_medoids: usize) -> Self {
        Self { gains: [[0.0; 8]; TILE], savings: vec![[0.0; TILE]; n_medoids] }
    }

    /// How far a candidate lowers the cost if no medoid leaves.
    pub fn gain(&self, lane: usize) -> f64 {
        self.gains[lane].iter().sum()
    }

    /// For each medoid, how much of the cost of its leaving each candidate makes good.
    pub fn savings(&self) -> &[Lanes<f64>] {
        &self.savings
    }

    /// Adds a run of tiles. Each of the `active` candidates has one entry of `distances` a tile.
    pub fn add(&mut self, tiles: &[Stakes], active: u64, distances: &[Lanes<f64>]) {
        vectorized!(simd => for (t, tile) in tiles.iter().enumerate() {
            for (at, candidate) in lanes_of(active).enumerate() {
                self.add_tile(simd, tile, candidate, &distances[at * tiles.len() + t]);
            }
        });
    }

    #[inline(always)]
    fn add_tile<S: Simd>(&mut self, simd: S, tile: &Stakes, candidate: usize, to: &Lanes<f64>) {
        let zero = f64x8::splat(simd, 0.0);
        let (mut gain, mut savings, mut reached) = (zero, [zero; TILE / 8], 0);
        for v in 0..TILE / 8 {
            let distance = f64x8::from_slice(simd, &to[8 * v..][..8]);
            let first = f64x8::from_slice(simd, &tile.first[8 * v..][..8]);
            let second = f64x8::from_slice(simd, &tile.second[8 * v..][..8]);
            let weight = f64x8::from_slice(simd, &tile.weights[8 * v..][..8]);
            gain = (first - distance).max(zero).mul_add(weight, gain);
            savings[v] = (second - distance.max(first)).max(zero) * weight;
        }
        let gains = &mut self.gains[candidate];
        (gain + f64x8::from_slice(simd, gains)).store_slice(gains);
        if tile.strays != 0 {
            let mut each = [0.0; TILE];
            for v in 0..TILE / 8 {
                reached |= savings[v].simd_gt(zero).to_bitmask() << (8 * v);
                savings[v].store_slice(&mut each[8 * v..][..8]);
                let is_stray = mask64x8::from_bitmask(simd, tile.strays >> (8 * v) & 0xff);
                savings[v] = is_stray.select(zero, savings[v]);
            }
            for lane in lanes_of(reached & tile.strays) {
                self.savings[tile.labels[lane] as usize][candidate] += each[lane];
            }
        }
        let [a, b, c, d, e, f, g, h] = savings;
        self.savings[tile.owner as usize][candidate] +=
            (((a + b) + (c + d)) + ((e + f) + (g + h))).reduce_sum();
    }
}
