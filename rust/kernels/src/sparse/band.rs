//! Up to 1,024 sparse rows, indexed by column for being measured from other sparse rows.

use std::ops::Range;

use fearless_simd::{f64x8, prelude::*};

use super::{CANCELLATION, Csr, Entries, differences, squared_length};
use crate::level::vectorized;
use crate::{Lanes, TILE, first_lanes, lanes_of, prefetch};

/// A column that one row in this many stores is kept whole, and multiplied as vectors.
const WHOLE_AT_ONE_IN: usize = 8;

/// Where a column's values are. A free slot has no tiles.
#[derive(Clone, Copy, Debug, Default)]
struct Slot {
    /// Its first place in `wholes`, or in `lanes` and `values`.
    start: usize,
    column: u32,
    /// The rows that store it, or zero if it is kept whole.
    len: u16,
    /// A bit for each tile that stores it.
    tiles: u16,
}

/// The rows of some tiles as a hash table from each column to the rows that store it. A query
/// looks each of its columns up once for all of those tiles.
#[derive(Debug, Default)]
pub struct SparseBand {
    slots: Vec<Slot>,
    shift: u32,
    wholes: Vec<Lanes<f64>>,
    /// The rising places of the rows that store each other column, and what they store.
    lanes: Vec<u16>,
    values: Vec<f64>,
    squared_lengths: Vec<Lanes<f64>>,
}

impl SparseBand {
    /// The most tiles in a band.
    pub const TILES: usize = u16::BITS as usize;

    /// The most bytes that a band takes for each stored value.
    pub const BYTES_PER_VALUE: usize = 96;

    /// Indexes the given rows.
    pub fn new(source: &Csr<'_>, rows: &[u32]) -> Self {
        let n_tiles = rows.len().div_ceil(TILE);
        assert!(n_tiles <= Self::TILES);
        let (mut entries, mut scratch) = (Vec::new(), Vec::new());
        let mut squared_lengths = vec![[0.0; TILE]; n_tiles];
        for (lane, &row) in rows.iter().enumerate() {
            let (columns, values) = source.load(row as usize, &mut scratch);
            squared_lengths.as_flattened_mut()[lane] = squared_length(values);
            entries.extend(
                columns.iter().zip(values).map(|(&column, &value)| (column, lane as u16, value)),
            );
        }
        entries.sort_by_key(|entry| entry.0);
        let by_column = || entries.chunk_by(|a, b| a.0 == b.0);
        let size = (2 * by_column().count() + 2).next_power_of_two();
        let (slots, shift) = (vec![Slot::default(); size], u32::BITS - size.ilog2());
        let mut band = Self { slots, shift, squared_lengths, ..Self::default() };
        for stored in by_column() {
            let tiles = stored.iter().fold(0, |bits, entry| bits | 1 << (entry.1 / TILE as u16));
            let (start, len) = if stored.len() * WHOLE_AT_ONE_IN >= n_tiles * TILE {
                let start = band.wholes.len();
                band.wholes.resize(start + n_tiles, [0.0; TILE]);
                let whole = band.wholes[start..].as_flattened_mut();
                stored.iter().for_each(|entry| whole[usize::from(entry.1)] = entry.2);
                (start, 0)
            } else {
                band.lanes.extend(stored.iter().map(|entry| entry.1));
                band.values.extend(stored.iter().map(|entry| entry.2));
                (band.values.len() - stored.len(), stored.len() as u16)
            };
            let (column, at) = (stored[0].0, band.find(stored[0].0));
            band.slots[at] = Slot { start, column, len, tiles };
        }
        band
    }

    #[inline(always)]
    fn home(&self, column: u32) -> usize {
        (column.wrapping_mul(0x9e37_79b1) >> self.shift) as usize
    }

    /// The slot of a column, or the free one where it would go.
    #[inline(always)]
    fn find(&self, column: u32) -> usize {
        let mut at = self.home(column);
        // The product is zero at either kind of slot, which makes one branch of two.
        while u64::from(self.slots[at].tiles) * u64::from(self.slots[at].column ^ column) != 0 {
            at = (at + 1) & (self.slots.len() - 1);
        }
        at
    }

    /// Adds a value's products with a column to the sums of a run of tiles.
    #[inline(always)]
    fn add(&self, (slot, value): (Slot, f64), tiles: &Range<usize>, sums: &mut [f64]) {
        if slot.len == 0 {
            let stored = self.wholes[slot.start..][tiles.clone()].as_flattened();
            return sums.iter_mut().zip(stored).for_each(|(sum, stored)| *sum += stored * value);
        }
        let (lanes, first) = (&self.lanes[slot.start..][..slot.len.into()], tiles.start * TILE);
        let is_any_before = slot.tiles & ((1 << tiles.start) - 1) != 0;
        let skipped =
            if is_any_before { lanes.partition_point(|&at| usize::from(at) < first) } else { 0 };
        for (&lane, stored) in lanes[skipped..].iter().zip(&self.values[slot.start + skipped..]) {
            let Some(sum) = sums.get_mut(usize::from(lane) - first) else { break };
            *sum += stored * value;
        }
    }

    /// The squared distance from `query` to each row of a run of tiles, good to about twelve
    /// digits, and the same whichever of two rows is the query and whatever band holds the other.
    /// `source` and `rows` are those that the band was made of.
    pub fn measure(
        &self,
        query: Entries<'_>,
        (source, rows): (&Csr<'_>, &[u32]),
        tiles: Range<usize>,
        out: &mut [Lanes<f64>],
    ) {
        let (wanted, out) =
            ((first_lanes(tiles.len()) << tiles.start) as u16, &mut out[..tiles.len()]);
        vectorized!(simd => {
            // Products are added in column order either way, so sparse and whole columns share a sum.
            out.as_flattened_mut().fill(0.0);
            let mut shared = [(Slot::default(), 0.0); TILE];
            for (columns, values) in query.0.chunks(TILE).zip(query.1.chunks(TILE)) {
                for &column in columns {
                    prefetch(std::slice::from_ref(&self.slots[self.home(column)]));
                }
                // Listing the shared columns first lets their cache misses overlap.
                let mut count = 0;
                for (&column, &value) in columns.iter().zip(values) {
                    let slot = self.slots[self.find(column)];
                    prefetch(self.lanes.get(slot.start..=slot.start).unwrap_or_default());
                    prefetch(self.values.get(slot.start..=slot.start).unwrap_or_default());
                    shared[count % TILE] = (slot, value);
                    count += usize::from(slot.tiles & wanted != 0);
                }
                for &column in &shared[..count] {
                    self.add(column, &tiles, out.as_flattened_mut());
                }
            }
            let (own, mut scratch) = (squared_length(query.1), Vec::new());
            for (tile, out) in tiles.clone().zip(out.iter_mut()) {
                let (lengths, rows, mut cancelled) = (&self.squared_lengths[tile], &rows[tile * TILE..], 0);
                for v in 0..TILE / 8 {
                    let magnitude = f64x8::from_slice(simd, &lengths[8 * v..][..8]) + own;
                    let squared = magnitude - f64x8::from_slice(simd, &out[8 * v..][..8]) * 2.0;
                    squared.store_slice(&mut out[8 * v..][..8]);
                    cancelled |= squared.simd_lt(magnitude * CANCELLATION).to_bitmask() << (8 * v);
                }
                for lane in lanes_of(cancelled & first_lanes(rows.len().min(TILE))) {
                    let differences = differences(query, source.load(rows[lane] as usize, &mut scratch));
                    out[lane] = differences.fold(0.0, |sum, difference| sum + difference * difference);
                }
            }
        });
    }
}
