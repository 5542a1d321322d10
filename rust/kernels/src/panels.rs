//! Euclidean distances between many rows at once, as `|x|² + |y|² - 2 x·y` in `f64`.
//!
//! That takes one operation a column where differences take three, but cancels when two rows are
//! much nearer to each other than to the origin. Such pairs are reported, to be measured plainly.
//! Every level rounds each multiply-add once, so the bits are the same at all of them.

use fearless_simd::{f64x8, prelude::*};

use crate::level::vectorized;
use crate::{Lanes, TILE, Tiles};

/// A squared distance below this share of the two squared lengths has lost ten bits or more.
const CANCELLED: f64 = 1.0 / 1024.0;

/// Rows in a panel.
const PANEL: usize = 8;

/// Centred rows, eight to a panel: each column of the eight, and then their squared lengths.
#[derive(Debug)]
pub struct Panels {
    values: Tiles<f64>,
}

impl Panels {
    /// Room for this many tiles of rows.
    pub fn new(tiles: usize, width: usize) -> Self {
        Self { values: Tiles::new(tiles * TILE, width + 1) }
    }

    /// Takes the rows of a run of tiles, less `origin`.
    pub fn fill(&mut self, tiles: &[Lanes<f64>], origin: &[f64]) {
        let width = origin.len();
        let all = self.values.columns_mut().as_flattened_mut().as_chunks_mut::<PANEL>().0;
        let rooms = all.chunks_exact_mut(TILE / PANEL * (width + 1));
        vectorized!(simd => for (tile, room) in tiles.chunks_exact(width).zip(rooms) {
            let mut lengths = [f64x8::splat(simd, 0.0); TILE / PANEL];
            for (column, (lanes, &origin)) in tile.iter().zip(origin).enumerate() {
                for panel in 0..TILE / PANEL {
                    let values = f64x8::from_slice(simd, &lanes[panel * PANEL..][..PANEL]) - origin;
                    lengths[panel] += values * values;
                    values.store_slice(&mut room[panel * (width + 1) + column]);
                }
            }
            for panel in 0..TILE / PANEL {
                lengths[panel].store_slice(&mut room[panel * (width + 1) + width]);
            }
        });
    }

    /// Writes the distances from each query in the first tile of `queries` to the rows of this
    /// `tile` to `out[query * stride]`. Returns the queries for which any is unreliable.
    pub fn distances(
        &self,
        tile: usize,
        queries: &Self,
        (out, stride): (&mut [Lanes<f64>], usize),
    ) -> u64 {
        let (queries, targets) = (queries.tile(0), self.tile(tile));
        // As many sums as leave registers for the operands.
        vectorized!(simd => match crate::level::rank(simd.level()) {
            2 => between::<_, 8, 2>(simd, queries, targets, out, stride),
            _ => between::<_, 4, 1>(simd, queries, targets, out, stride),
        })
    }

    fn tile(&self, tile: usize) -> &[[f64; PANEL]] {
        self.values.tile(tile).as_flattened().as_chunks().0
    }
}

#[inline(always)]
fn between<S: Simd, const QUERIES: usize, const PANELS: usize>(
    simd: S,
    queries: &[[f64; PANEL]],
    targets: &[[f64; PANEL]],
    out: &mut [Lanes<f64>],
    stride: usize,
) -> u64 {
    let width = queries.len() / (TILE / PANEL) - 1;
    let mut unreliable = 0;
    for first_panel in (0..TILE / PANEL).step_by(PANELS) {
        let mut panels = [&[][..]; PANELS];
        for p in 0..PANELS {
            panels[p] = &targets[(first_panel + p) * (width + 1)..][..width + 1];
        }
        for first in (0..TILE).step_by(QUERIES) {
            let (own, offset) =
                (&queries[first / PANEL * (width + 1)..][..width + 1], first % PANEL);
            let mut dots = [[f64x8::splat(simd, 0.0); PANELS]; QUERIES];
            for column in 0..width {
                for q in 0..QUERIES {
                    let value = f64x8::splat(simd, own[column][(offset + q) % PANEL]);
                    for p in 0..PANELS {
                        let targets = f64x8::from_slice(simd, &panels[p][column]);
                        dots[q][p] = targets.mul_add_precise(value, dots[q][p]);
                    }
                }
            }
            for q in 0..QUERIES {
                let mut cancelled = 0;
                for p in 0..PANELS {
                    let lengths = f64x8::from_slice(simd, &panels[p][width])
                        + own[width][(offset + q) % PANEL];
                    let squared = lengths - (dots[q][p] + dots[q][p]);
                    cancelled |= squared.simd_lt(lengths * CANCELLED).to_bitmask();
                    let out = &mut out[(first + q) * stride][(first_panel + p) * PANEL..][..PANEL];
                    squared.sqrt().store_slice(out);
                }
                unreliable |= u64::from(cancelled != 0) << (first + q);
            }
        }
    }
    unreliable
}
