//! Up to 64 sparse rows, indexed by column for being measured from other sparse rows.

use fearless_simd::{f64x8, prelude::*};

use super::{CANCELLATION, Csr, Entries, differences, squared_length};
use crate::level::vectorized;
use crate::{Lanes, TILE, first_lanes, lanes_of, prefetch};

/// A column that this many rows store is kept whole, and multiplied as vectors.
const WHOLE_FROM: u32 = 6;

/// Where a column's values are. A free slot has no lanes.
#[derive(Clone, Copy, Debug, Default)]
struct Slot {
    lanes: u64,
    column: u32,
    start: u32,
}

/// The rows of a tile as a hash table from each column to the rows that store it.
#[derive(Debug)]
pub struct SparseTile {
    slots: Vec<Slot>,
    shift: u32,
    values: Vec<f64>,
    squared_lengths: Lanes<f64>,
}

impl SparseTile {
    /// The most bytes that a tile takes for each stored value.
    pub const BYTES_PER_VALUE: usize = 96;

    /// Indexes the given rows.
    pub fn new(source: &Csr<'_>, rows: &[u32]) -> Self {
        let (mut entries, mut scratch, mut squared_lengths) = (Vec::new(), Vec::new(), [0.0; TILE]);
        for (lane, &row) in rows.iter().enumerate() {
            let (columns, values) = source.load(row as usize, &mut scratch);
            squared_lengths[lane] = squared_length(values);
            entries.extend(
                columns.iter().zip(values).map(|(&column, &value)| (column, lane as u32, value)),
            );
        }
        entries.sort_by_key(|entry| entry.0);
        let by_column = || entries.chunk_by(|a, b| a.0 == b.0);
        let size = (2 * by_column().count() + 2).next_power_of_two();
        let slots = vec![Slot::default(); size];
        let mut tile =
            Self { slots, shift: u32::BITS - size.ilog2(), values: Vec::new(), squared_lengths };
        for stored in by_column() {
            let (column, start) = (stored[0].0, tile.values.len());
            let lanes: u64 = stored.iter().map(|entry| 1 << entry.1).sum();
            if lanes.count_ones() >= WHOLE_FROM {
                tile.values.resize(start + TILE, 0.0);
                stored.iter().for_each(|entry| tile.values[start + entry.1 as usize] = entry.2);
            } else {
                tile.values.extend(stored.iter().map(|entry| entry.2));
            }
            let at = tile.find(column);
            tile.slots[at] = Slot { lanes, column, start: start as u32 };
        }
        tile
    }

    /// The slot of a column, or the free one where it would go.
    #[inline(always)]
    fn find(&self, column: u32) -> usize {
        let mut at = (column.wrapping_mul(0x9e37_79b1) >> self.shift) as usize;
        while (self.slots[at].lanes != 0) & (self.slots[at].column != column) {
            at = (at + 1) & (self.slots.len() - 1);
        }
        at
    }

    /// Starts bringing the whole tile into the cache, which pays before many queries.
    pub fn prefetch(&self) {
        prefetch(&self.slots);
        prefetch(&self.values);
    }

    /// The squared distance from `query` to each row, good to about twelve digits, and the same
    /// whichever of two rows is the query. `source` and `rows` are those that the tile was made of.
    pub fn measure(
        &self,
        query: Entries<'_>,
        (source, rows): (&Csr<'_>, &[u32]),
        out: &mut Lanes<f64>,
    ) {
        vectorized!(simd => {
            // Products are added in column order either way, so sparse and whole columns share a sum.
            out.fill(0.0);
            let mut shared = [(0, 0, 0.0); TILE];
            for (columns, values) in query.0.chunks(TILE).zip(query.1.chunks(TILE)) {
                // Listing the shared columns first takes no branch that could be mispredicted.
                let mut count = 0;
                for (&column, &value) in columns.iter().zip(values) {
                    let Slot { lanes, start, .. } = self.slots[self.find(column)];
                    shared[count % TILE] = (lanes, start, value);
                    count += usize::from(lanes != 0);
                }
                for &(lanes, start, value) in &shared[..count] {
                    let stored = &self.values[start as usize..];
                    if lanes.count_ones() >= WHOLE_FROM {
                        for (out, stored) in out.chunks_exact_mut(8).zip(stored[..TILE].chunks_exact(8)) {
                            (f64x8::from_slice(simd, out) + f64x8::from_slice(simd, stored) * value).store_slice(out);
                        }
                    } else {
                        for (lane, stored) in lanes_of(lanes).zip(stored) {
                            out[lane] += stored * value;
                        }
                    }
                }
            }
            let (own, mut cancelled) = (squared_length(query.1), 0);
            for (v, (out, lengths)) in out.chunks_exact_mut(8).zip(self.squared_lengths.chunks_exact(8)).enumerate() {
                let magnitude = f64x8::from_slice(simd, lengths) + own;
                let squared = magnitude - f64x8::from_slice(simd, out) * 2.0;
                squared.store_slice(out);
                cancelled |= squared.simd_lt(magnitude * CANCELLATION).to_bitmask() << (8 * v);
            }
            let mut scratch = Vec::new();
            for lane in lanes_of(cancelled & first_lanes(rows.len())) {
                let differences = differences(query, source.load(rows[lane] as usize, &mut scratch));
                out[lane] = differences.fold(0.0, |sum, difference| sum + difference * difference);
            }
        });
    }
}
