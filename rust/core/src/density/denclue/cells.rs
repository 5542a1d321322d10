//! Occupied cells, in any number of columns.

use crate::data::{Rows, Weights};
use crate::{Context, Result};

const EMPTY: u32 = u32::MAX;

/// Rows between two checks for cancellation.
const CHECK_EVERY: usize = 1 << 12;

/// Cells smaller than this hold only copies of one row.
const LEAST_SIZE: f64 = 1e-12;

/// Puts rows into units of the bandwidth, and into cells.
#[derive(Clone, Debug)]
pub struct Lattice {
    /// The middle of one cell, in the units of the data.
    pub origin: Vec<f64>,
    /// The deviation of the Gaussians, in the units of the data.
    pub bandwidth: f64,
    /// The side of a cell, in bandwidths.
    pub cell_size: f64,
}

impl Lattice {
    /// Writes where a row is, and the key of its cell.
    pub(super) fn locate(&self, rows: &Rows<'_>, row: usize, place: &mut [f64], key: &mut [f64]) {
        for (column, (place, key)) in place.iter_mut().zip(key).enumerate() {
            *place = (rows.value(row, column) - self.origin[column]) / self.bandwidth;
            let is_exact = self.cell_size < LEAST_SIZE;
            *key = if is_exact { *place } else { (*place / self.cell_size + 0.5).floor() };
        }
    }
}

/// Scatters the bits of a number.
pub(super) fn scramble(bits: u64) -> u64 {
    let product = u128::from(bits ^ 0x2545_f491_4f6c_dd1d) * 0x9e37_79b9_7f4a_7c15;
    (product >> 64) as u64 ^ product as u64
}

/// Numbers keys in order of appearance. The caller keeps them in one list, one after another.
pub(super) struct Numbering {
    slots: Vec<u32>,
}

impl Numbering {
    /// The numbering of a list of distinct keys, with room for as many again.
    pub(super) fn of(keys: &[f64], width: usize) -> Self {
        let mut numbering = Self { slots: vec![EMPTY; (4 * keys.len() / width).max(64)] };
        for (number, key) in (0..).zip(keys.chunks(width)) {
            let slot = numbering.probe(key, |_| false);
            numbering.slots[slot] = number;
        }
        numbering
    }

    /// The first slot on a key's path that is empty, or whose number `matches`.
    fn probe(&self, key: &[f64], matches: impl Fn(usize) -> bool) -> usize {
        // Adding zero gives both zeros the same bits.
        let hash = key.iter().fold(0, |hash, value| scramble(hash ^ (value + 0.0).to_bits()));
        let mut slot = ((u128::from(scramble(hash)) * self.slots.len() as u128) >> 64) as usize;
        while self.slots[slot] != EMPTY && !matches(self.slots[slot] as usize) {
            slot = if slot + 1 == self.slots.len() { 0 } else { slot + 1 };
        }
        slot
    }

    fn slot(&self, keys: &[f64], key: &[f64]) -> usize {
        self.probe(key, |number| &keys[number * key.len()..][..key.len()] == key)
    }

    pub(super) fn find(&self, keys: &[f64], key: &[f64]) -> Option<usize> {
        let number = self.slots[self.slot(keys, key)];
        (number != EMPTY).then_some(number as usize)
    }

    fn find_or_add(&mut self, keys: &mut Vec<f64>, key: &[f64]) -> usize {
        let slot = self.slot(keys, key);
        if self.slots[slot] != EMPTY {
            return self.slots[slot] as usize;
        }
        let number = keys.len() / key.len();
        keys.extend_from_slice(key);
        self.slots[slot] = number as u32;
        if 2 * number > self.slots.len() {
            *self = Self::of(keys, key.len());
        }
        number
    }
}

/// The cells that hold weight, in the order of their first rows.
#[derive(Clone, Debug, Default)]
pub struct Cells {
    /// The key of each, one after another.
    pub keys: Vec<f64>,
    /// The weighted mean of the rows of each, in bandwidths from the origin.
    pub means: Vec<f64>,
    /// The weight of each.
    pub weights: Vec<f64>,
}

impl Cells {
    pub(super) fn of(
        rows: &Rows<'_>,
        weights: Weights<'_>,
        lattice: &Lattice,
        context: &Context,
    ) -> Result<Self> {
        let width = rows.width;
        let (mut cells, mut numbering) = (Self::default(), Numbering::of(&[], width));
        let (mut place, mut key) = (vec![0.0; width], vec![0.0; width]);
        for row in (0..rows.len).filter(|&row| weights.of(row) > 0.0) {
            if row % CHECK_EVERY == 0 {
                context.check()?;
            }
            lattice.locate(rows, row, &mut place, &mut key);
            let (cell, weight) = (numbering.find_or_add(&mut cells.keys, &key), weights.of(row));
            if cell == cells.weights.len() {
                cells.means.extend_from_slice(&place);
                cells.weights.push(weight);
                continue;
            }
            cells.weights[cell] += weight;
            let share = weight / cells.weights[cell];
            for (mean, value) in cells.means[cell * width..].iter_mut().zip(&place) {
                *mean += (value - *mean) * share;
            }
        }
        Ok(cells)
    }
}
