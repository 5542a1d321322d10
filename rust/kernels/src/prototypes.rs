//! Costs between rows of numbers and words and their prototypes: squared differences, plus a price
//! for each word that differs. A blank in a row adds nothing.
//!
//! A word is a byte, so one comparison covers the 64 rows of a tile. A column with more levels than
//! a byte holds is four planes of bytes, and matches where all four do.

use std::ops::Range;

use fearless_simd::{f64x8, prelude::*, u8x64, u16x32};

use crate::level::vectorized;
use crate::{Lanes, TILE, Tiles};

/// Planes of a column that has many levels.
const WIDE: usize = size_of::<u32>();

/// The most matches, or labels, that a byte counts.
const BYTE: usize = u8::MAX as usize;

/// Adding this to a whole number leaves it in the low bits.
const WHOLE: f64 = (1u64 << 52) as f64;

/// Rows whose sums fit in registers at every level.
const HALF: usize = TILE / 2;

/// Rows of numbers and words, in tiles.
#[derive(Debug)]
pub struct MixedTiles {
    /// The numbers; NaN is a blank.
    pub numbers: Tiles<f64>,
    /// The codes of the narrow columns, and then those of the wide ones, low byte first.
    pub planes: Tiles<u8>,
    /// How many of each row's words are not blank.
    pub known: Tiles<u32>,
    /// Columns of one plane.
    pub narrow: usize,
    /// Whether any number is blank.
    pub has_nan: bool,
    /// The cost of a word that differs.
    pub gamma: f64,
}

/// Prototypes, one after another, in the columns and planes of some [`MixedTiles`].
#[derive(Clone, Debug, Default)]
pub struct Prototypes {
    /// How many there are.
    pub len: usize,
    /// Their numbers, none blank.
    pub numbers: Vec<f64>,
    /// Their codes, none that of a blank.
    pub planes: Vec<u8>,
}

impl MixedTiles {
    /// The nearest prototype of each row in `tiles`, the lower on a tie, and its cost.
    pub fn nearest(
        &self,
        tiles: Range<usize>,
        prototypes: &Prototypes,
        labels: &mut [Lanes<u32>],
        costs: &mut [Lanes<f64>],
    ) {
        let rows = tiles.zip(labels.iter_mut().zip(costs));
        if self.fits_bytes() {
            return vectorized!(simd => for (tile, (labels, costs)) in rows {
                let matches = self.most_matches(simd, tile, prototypes, labels);
                let known = &self.known.tile(tile)[0];
                for lane in 0..TILE {
                    costs[lane] = self.gamma * f64::from(known[lane] as i32 - i32::from(matches[lane]));
                }
            });
        }
        vectorized!(simd => for (tile, (labels, costs)) in rows {
            let mut least = [f64x8::splat(simd, f64::INFINITY); TILE / 8];
            // As floats, labels share the masks of the costs.
            let mut nearest = [f64x8::splat(simd, 0.0); TILE / 8];
            for at in 0..prototypes.len {
                let (found, label) = (self.tile_costs(simd, tile, prototypes, at), f64x8::splat(simd, at as f64));
                for v in 0..TILE / 8 {
                    let nearer = found[v].simd_lt(least[v]);
                    least[v] = nearer.select(found[v], least[v]);
                    nearest[v] = nearer.select(label, nearest[v]);
                }
            }
            for v in 0..TILE / 8 {
                least[v].store_slice(&mut costs[8 * v..][..8]);
                let shifted = (nearest[v] + WHOLE).to_array();
                for lane in 0..8 {
                    labels[8 * v + lane] = shifted[lane].to_bits() as u32;
                }
            }
        });
    }

    /// The cost between each row of a tile and one of the prototypes.
    pub fn costs(&self, tile: usize, prototypes: &Prototypes, at: usize) -> Lanes<f64> {
        let mut costs = [0.0; TILE];
        vectorized!(simd => {
            let found = self.tile_costs(simd, tile, prototypes, at);
            for v in 0..TILE / 8 {
                found[v].store_slice(&mut costs[8 * v..][..8]);
            }
        });
        costs
    }

    /// Lowers the costs of the rows in `tiles` to those at the first of the prototypes.
    pub fn lower(&self, tiles: Range<usize>, prototypes: &Prototypes, costs: &mut [Lanes<f64>]) {
        vectorized!(simd => for (tile, costs) in tiles.zip(costs) {
            let found = self.tile_costs(simd, tile, prototypes, 0);
            for (found, costs) in found.into_iter().zip(costs.as_chunks_mut::<8>().0) {
                found.min(f64x8::from_slice(simd, costs)).store_slice(costs);
            }
        });
    }

    /// How far each trial would lower the weighted sum of the `current` costs of `tiles`. Those are
    /// costs to other prototypes, and zero past the last row.
    pub fn gains(
        &self,
        tiles: Range<usize>,
        trials: &Prototypes,
        current: &[Lanes<f64>],
        weights: Option<&[Lanes<f64>]>,
    ) -> Vec<f64> {
        if self.fits_bytes() && weights.is_none() && self.gamma == 1.0 {
            return self.matches_gained(tiles, trials, current);
        }
        vectorized!(simd => {
            let zero = f64x8::splat(simd, 0.0);
            let mut gains = vec![zero; trials.len];
            for (index, (tile, current)) in tiles.zip(current).enumerate() {
                for (at, total) in gains.iter_mut().enumerate() {
                    let found = self.tile_costs(simd, tile, trials, at);
                    for v in 0..TILE / 8 {
                        let gain = (f64x8::from_slice(simd, &current[8 * v..][..8]) - found[v]).max(zero);
                        *total += match weights {
                            Some(weights) => gain * f64x8::from_slice(simd, &weights[index][8 * v..][..8]),
                            None => gain,
                        };
                    }
                }
            }
            gains.iter().map(|total| total.as_slice().iter().sum()).collect()
        })
    }

    fn matches_gained(
        &self,
        tiles: Range<usize>,
        trials: &Prototypes,
        current: &[Lanes<f64>],
    ) -> Vec<f64> {
        // A lane adds two bytes a tile, and must stay within 16 bits.
        const RUN: usize = 128;
        let mut gains = vec![0.0; trials.len];
        vectorized!(simd => for (first, current) in tiles.step_by(RUN).zip(current.chunks(RUN)) {
            let mut totals = vec![u16x32::splat(simd, 0); trials.len];
            for (tile, current) in (first..).zip(current) {
                let (known, mut matched) = (&self.known.tile(tile)[0], [0; TILE]);
                for lane in 0..TILE {
                    let missed = (current[lane] + WHOLE).to_bits() as u32;
                    matched[lane] = known[lane].wrapping_sub(missed) as u8;
                }
                for (at, total) in totals.iter_mut().enumerate() {
                    let matches = self.matches(simd, tile, trials, at, 0..self.words());
                    let gain = matches.saturating_sub(u8x64::from_slice(simd, &matched));
                    *total += simd.pairwise_widening_add_u8x64(gain);
                }
            }
            for (gain, total) in gains.iter_mut().zip(totals) {
                *gain += f64::from(total.to_array().map(u32::from).iter().sum::<u32>());
            }
        });
        gains
    }

    fn words(&self) -> usize {
        self.narrow + (self.planes.height() - self.narrow) / WIDE
    }

    /// Whether the nearest prototype is the one with the most matches, and bytes can count them.
    fn fits_bytes(&self) -> bool {
        self.numbers.height() == 0 && self.words() <= BYTE && self.gamma > 0.0
    }

    #[inline(always)]
    fn most_matches<S: Simd>(
        &self,
        simd: S,
        tile: usize,
        prototypes: &Prototypes,
        labels: &mut Lanes<u32>,
    ) -> Lanes<u8> {
        let mut most = u8x64::splat(simd, 0);
        *labels = [0; TILE];
        for first in (0..prototypes.len).step_by(BYTE) {
            // Counted from 1 in each run of prototypes; 0 keeps the label from earlier runs.
            let mut nearest = u8x64::splat(simd, 0);
            for at in first..prototypes.len.min(first + BYTE) {
                let matches = self.matches(simd, tile, prototypes, at, 0..self.words());
                let label = u8x64::splat(simd, (at - first + 1) as u8);
                nearest = matches.simd_gt(most).select(label, nearest);
                most = most.max(matches);
            }
            for (label, nearest) in labels.iter_mut().zip(nearest.to_array()) {
                let found = (first as u32 + u32::from(nearest)).wrapping_sub(1);
                *label = if nearest == 0 { *label } else { found };
            }
        }
        most.to_array()
    }

    /// How many of at most 255 columns match.
    #[inline(always)]
    fn matches<S: Simd>(
        &self,
        simd: S,
        tile: usize,
        prototypes: &Prototypes,
        at: usize,
        columns: Range<usize>,
    ) -> u8x64<S> {
        let planes = self.planes.tile(tile);
        let codes = &prototypes.planes[at * planes.len()..][..planes.len()];
        let narrow = columns.start.min(self.narrow)..columns.end.min(self.narrow);
        let wide_plane = |column: usize| self.narrow + WIDE * column.saturating_sub(self.narrow);
        let wide = wide_plane(columns.start)..wide_plane(columns.end);
        // A true lane of a mask is -1.
        let mut count = u8x64::splat(simd, 0).cast_signed();
        for (plane, &code) in planes[narrow.clone()].iter().zip(&codes[narrow]) {
            count -= u8x64::from_slice(simd, plane).simd_eq(code).to_vector();
        }
        let (planes, codes) = (planes[wide.clone()].as_chunks::<WIDE>().0, &codes[wide]);
        for (planes, codes) in planes.iter().zip(codes.as_chunks::<WIDE>().0) {
            let mut differences = u8x64::splat(simd, 0);
            for (plane, &code) in planes.iter().zip(codes) {
                differences |= u8x64::from_slice(simd, plane) ^ code;
            }
            count -= differences.simd_eq(0).to_vector();
        }
        count.cast_unsigned()
    }

    #[inline(always)]
    fn tile_costs<S: Simd>(
        &self,
        simd: S,
        tile: usize,
        prototypes: &Prototypes,
        at: usize,
    ) -> [f64x8<S>; TILE / 8] {
        let (mut missed, words) = (self.known.tile(tile)[0], self.words());
        let mut first = 0;
        while first < words {
            let columns = first..words.min(first + BYTE);
            let matches = self.matches(simd, tile, prototypes, at, columns).to_array();
            for lane in 0..TILE {
                missed[lane] -= u32::from(matches[lane]);
            }
            first += BYTE;
        }
        let mut prices = [0.0; TILE];
        for lane in 0..TILE {
            prices[lane] = self.gamma * f64::from(missed[lane] as i32);
        }

        let columns = self.numbers.tile(tile);
        let centre = &prototypes.numbers[at * columns.len()..][..columns.len()];
        let zero = f64x8::splat(simd, 0.0);
        let mut costs = [zero; TILE / 8];
        for start in [0, HALF] {
            let mut sums = [zero; HALF / 8];
            for v in 0..HALF / 8 {
                sums[v] = f64x8::from_slice(simd, &prices[start + 8 * v..][..8]);
            }
            if self.has_nan {
                add_squares::<S, true>(simd, columns, start, centre, &mut sums);
            } else {
                add_squares::<S, false>(simd, columns, start, centre, &mut sums);
            }
            costs[start / 8..][..HALF / 8].copy_from_slice(&sums);
        }
        costs
    }
}

#[inline(always)]
fn add_squares<S: Simd, const SKIP_NAN: bool>(
    simd: S,
    columns: &[Lanes<f64>],
    start: usize,
    centre: &[f64],
    sums: &mut [f64x8<S>; HALF / 8],
) {
    for (column, &value) in columns.iter().zip(centre) {
        for v in 0..HALF / 8 {
            let difference = f64x8::from_slice(simd, &column[start + 8 * v..][..8]) - value;
            let square = difference * difference;
            sums[v] += if SKIP_NAN {
                square.simd_gt(0.0).select(square, f64x8::splat(simd, 0.0))
            } else {
                square
            };
        }
    }
}
