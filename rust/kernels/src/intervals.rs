//! Values as the numbers of equal intervals, and the sets of rows that lie in them.

use fearless_simd::{prelude::*, u16x32};

use crate::level::vectorized;
use crate::{Lanes, TILE};

/// A range cut into intervals of one width.
#[derive(Clone, Copy, Debug)]
pub struct Axis {
    /// Where the first interval starts.
    pub low: f64,
    /// Where the last ends; above `low`.
    pub high: f64,
    /// How many there are.
    pub intervals: u16,
}

impl Axis {
    /// The interval of a value. Each end reaches half an interval further, and beyond that the
    /// answer is `self.intervals`.
    #[inline(always)]
    pub fn interval(self, value: f64) -> u16 {
        // Adding this rounds to an integer, and leaves it in the low bits. A cast would saturate,
        // which keeps the loop scalar.
        const ROUNDER: f64 = (1u64 << 52) as f64;
        let count = f64::from(self.intervals);
        // Dividing last puts an integer that is on an edge exactly there.
        let place = (value - self.low) * count / (self.high - self.low);
        let inner = if place > 0.0 { place } else { 0.0 };
        let inner = if inner < count - 1.0 { inner } else { count - 1.0 };
        let inner = if (place >= -0.5) & (place <= count + 0.5) { inner } else { count };
        let rounded = inner + ROUNDER;
        (rounded.to_bits() - u64::from(rounded - ROUNDER > inner)) as u16
    }

    /// The interval of each value.
    pub fn encode(self, values: &[Lanes<f64>], codes: &mut [Lanes<u16>]) {
        vectorized!(_ => for (code, &value) in codes.as_flattened_mut().iter_mut().zip(values.as_flattened()) {
            *code = self.interval(value);
        });
    }
}

/// Removes from `rows` those whose code is not from `first` to `last`.
pub fn keep_within(codes: &[Lanes<u16>], first: u16, last: u16, rows: &mut [u64]) {
    vectorized!(simd => {
        let (start, length) = (u16x32::splat(simd, first), u16x32::splat(simd, last - first));
        for (codes, rows) in codes.iter().zip(rows) {
            let front = (u16x32::from_slice(simd, &codes[..TILE / 2]) - start).simd_le(length);
            let back = (u16x32::from_slice(simd, &codes[TILE / 2..]) - start).simd_le(length);
            *rows &= front.to_bitmask() | back.to_bitmask() << (TILE / 2);
        }
    });
}

/// Removes from `rows` those that any listed set lacks, and counts the rest. Set `i` is the
/// `i`-th run of `rows.len()` words.
pub fn intersect(sets: &[u64], listed: &[u32], rows: &mut [u64]) -> u64 {
    vectorized!(_ => {
        for &set in listed {
            let set = &sets[set as usize * rows.len()..];
            for (rows, set) in rows.iter_mut().zip(set) {
                *rows &= set;
            }
        }
        let mut count = 0;
        for rows in &*rows {
            count += u64::from(rows.count_ones());
        }
        count
    })
}

/// Adds to each total the number of rows that its listed set shares with `rows`.
pub fn add_shared(sets: &[u64], listed: &[u32], rows: &[u64], totals: &mut [f64]) {
    vectorized!(_ => for (&set, total) in listed.iter().zip(totals) {
        let mut count = 0;
        for (rows, set) in rows.iter().zip(&sets[set as usize * rows.len()..]) {
            count += u64::from((rows & set).count_ones());
        }
        *total += count as f64;
    });
}
