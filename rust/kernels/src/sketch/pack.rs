//! Turning rows into sketches.

use fearless_simd::{f32x16, prelude::*};

use super::{EXTENT, NORM, Precision, RESIDUAL, STEP, Sketcher, TOTAL, UNDERFLOW};
use crate::level::vectorized;
use crate::{Lanes, Rows, TILE};

/// Adding this leaves a number's nearest integer in the low bits of the sum.
const ROUNDER: f32 = (3u32 << 22) as f32;

impl Sketcher {
    /// Sketches the given rows into tiles. Spare lanes repeat the last row.
    pub fn pack(&self, source: &Rows<'_>, rows: &[u32], tiles: &mut [Lanes<u32>]) {
        let tiles = rows.chunks(TILE).zip(tiles.chunks_mut(self.height()));
        vectorized!(simd => match self.precision {
            Precision::Float => for (rows, tile) in tiles {
                self.pack_floats(source, rows, tile);
            },
            Precision::Byte => for (rows, tile) in tiles {
                self.pack_bytes(simd, source, rows, tile);
            },
        });
    }

    #[inline(always)]
    fn place(&self, value: f64, origin: f64) -> f32 {
        const LIMIT: f32 = 2.0 * EXTENT as f32;
        (((value - origin) * self.frame.scale) as f32).clamp(-LIMIT, LIMIT)
    }

    #[inline(always)]
    fn pack_floats(&self, source: &Rows<'_>, rows: &[u32], tile: &mut [Lanes<u32>]) {
        let (mut values, mut norms) = ([0.0; TILE], [0.0; TILE]);
        let is_scattered = rows[rows.len() - 1].wrapping_sub(rows[0]) as usize >= TILE;
        if is_scattered {
            rows.iter().for_each(|&row| source.prefetch(row as usize));
        }
        let first = rows[0] as usize;
        let is_run = rows.len() == TILE
            && (0..TILE).fold(
                true,
                #[inline(always)]
                |all, lane| all & (rows[lane] as usize == first + lane),
            );
        for (column, &origin) in self.frame.origin.iter().enumerate() {
            if is_run {
                source.load_tile_column(first, column, &mut values);
            } else {
                source.load_column(rows, column, &mut values);
            }
            let out = &mut tile[NORM + 1 + column];
            for lane in 0..TILE {
                let placed = self.place(values[lane], origin);
                norms[lane] += placed * placed;
                out[lane] = placed.to_bits();
            }
        }
        for lane in 0..TILE {
            tile[NORM][lane] = (norms[lane] * (1.0 - self.rounding)).to_bits();
        }
    }

    #[inline(always)]
    fn pack_bytes<S: Simd>(
        &self,
        simd: S,
        source: &Rows<'_>,
        rows: &[u32],
        tile: &mut [Lanes<u32>],
    ) {
        let padded = self.width().next_multiple_of(16);
        let (mut scratch, mut placed, mut bytes) =
            (source.scratch(), vec![0.0; padded], vec![0u8; padded]);
        let zero = f32x16::splat(simd, 0.0);
        for (lane, &row) in rows.iter().enumerate() {
            if let Some(&ahead) = rows.get(lane + 2) {
                source.prefetch(ahead as usize);
            }
            let values = source.load(row as usize, &mut scratch);
            for ((out, &value), &origin) in placed.iter_mut().zip(values).zip(&self.frame.origin) {
                *out = self.place(value, origin);
            }
            let mut largest = f32x16::splat(simd, UNDERFLOW);
            for values in placed.chunks_exact(16) {
                largest = largest.max(f32x16::from_slice(simd, values).abs());
            }
            let step = largest.reduce_max() / f32::from(self.byte_limit());
            let mut missed = zero;
            for values in placed.chunks_exact_mut(16) {
                let exact = f32x16::from_slice(simd, values);
                let rounded = exact * step.recip() + ROUNDER;
                let miss = exact - (rounded - ROUNDER) * step;
                missed += miss * miss;
                rounded.store_slice(values);
            }
            let (mut total, mut squares) = (0, 0);
            for (byte, rounded) in bytes.iter_mut().zip(&placed) {
                *byte = rounded.to_bits() as u8;
                let integer = i32::from(*byte as i8);
                total = integer.wrapping_add(total);
                squares = integer.wrapping_mul(integer).wrapping_add(squares);
            }
            placed[self.width()..].fill(0.0);

            let norm = (f64::from(squares) * f64::from(step).powi(2)) as f32;
            // The middle term is the rounding of `place` and of `miss` itself.
            let residual = 1.01 * missed.reduce_sum().sqrt() + 1e-6 * norm.sqrt() + UNDERFLOW;
            tile[NORM][lane] = (norm * (1.0 - self.rounding)).to_bits();
            tile[RESIDUAL][lane] = residual.to_bits();
            tile[STEP][lane] = step.to_bits();
            tile[TOTAL][lane] = total as u32;
            for (column, word) in tile[TOTAL + 1..].iter_mut().zip(bytes.as_chunks::<4>().0) {
                column[lane] = u32::from_ne_bytes(*word);
            }
        }
        for column in tile {
            let last = column[rows.len() - 1];
            column[rows.len()..].fill(last);
        }
    }
}
