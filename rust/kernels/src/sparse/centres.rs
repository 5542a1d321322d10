//! Dense centres, laid out for being measured from sparse rows.

use fearless_simd::{f64x2, f64x8, prelude::*};

use super::{CANCELLATION, Csr, Entries, squared_length};
use crate::level::vectorized;
use crate::sums::add_exactly;
use crate::{TILE, Tiles};

/// Centres stored column by column, so that one stored value of a row meets eight of them at once.
///
/// A centre is its stored values times a scale. It can therefore be kept as a sum of rows, which
/// takes a new row without touching the other columns.
#[derive(Debug)]
pub struct CentreTable {
    values: Tiles<f64>,
    len: usize,
    width: usize,
    stride: usize,
    /// These are padded to whole vectors.
    scales: Vec<f64>,
    /// The sum of each centre's squared stored values, and what rounding has dropped from it.
    lengths: [Vec<f64>; 2],
}

/// Scratch memory for one thread's use of a [`CentreTable`].
#[derive(Debug, Default)]
pub struct SparseScratch {
    row: Vec<f64>,
    estimates: Vec<[f64; 8]>,
    /// The two squared lengths behind each estimate, added.
    magnitudes: Vec<[f64; 8]>,
}

impl CentreTable {
    /// `len` centres at the origin.
    pub fn new(len: usize, width: usize) -> Self {
        let padded = len.next_multiple_of(8);
        // A few centres are not padded: a load then runs on into the next column, harmlessly.
        let stride = if len < 8 { len } else { padded };
        let (values, lengths) =
            (Tiles::new(stride * width + 8, 1), [vec![0.0; padded], vec![0.0; padded]]);
        Self { values, len, width, stride, scales: vec![1.0; padded], lengths }
    }

    /// The storage of each `size` columns, with the first of them, for [`Self::fill`].
    pub fn parts_mut(&mut self, size: usize) -> impl ExactSizeIterator<Item = (usize, &mut [f64])> {
        let values = &mut self.values.columns_mut().as_flattened_mut()[..self.stride * self.width];
        values.chunks_mut(size * self.stride).enumerate().map(move |(at, part)| (at * size, part))
    }

    /// Copies some columns of row-major centres into a part, and returns their squared lengths.
    pub fn fill(
        (first, part): (usize, &mut [f64]),
        centres: &[f64],
        width: usize,
    ) -> [Vec<f64>; 2] {
        let len = centres.len() / width;
        let stride = if len < 8 { len } else { len.next_multiple_of(8) };
        let [mut rounded, mut dropped] = [vec![0.0; 8 * stride], vec![0.0; 8 * stride]];
        // Eight columns at a time use a whole cache line of each centre, and fill whole vectors.
        vectorized!(_ => for (column, block) in (first..).step_by(8).zip(part.chunks_mut(8 * stride)) {
            for (centre, values) in centres.chunks(width).enumerate() {
                for (at, &value) in values[column..width.min(column + 8)].iter().enumerate() {
                    block[at * stride + centre] = value;
                }
            }
            for ((rounded, dropped), value) in rounded.iter_mut().zip(&mut dropped).zip(&*block) {
                add_exactly(rounded, dropped, value * value);
            }
        });
        [rounded, dropped]
    }

    /// Takes the lengths that [`Self::fill`] returned for every part.
    pub fn set_lengths(&mut self, parts: &[[Vec<f64>; 2]]) {
        let [rounded, dropped] = &mut self.lengths;
        for centre in 0..self.len {
            (rounded[centre], dropped[centre]) = (0.0, 0.0);
            for [part_rounded, part_dropped] in parts {
                for at in (centre..part_rounded.len()).step_by(self.stride) {
                    add_exactly(&mut rounded[centre], &mut dropped[centre], part_rounded[at]);
                    dropped[centre] += part_dropped[at];
                }
            }
        }
    }

    /// The length of a centre's stored values.
    pub fn stored_length(&self, centre: usize) -> f64 {
        (self.lengths[0][centre] + self.lengths[1][centre]).max(0.0).sqrt()
    }

    /// Sets the factor on a centre's stored values.
    pub fn set_scale(&mut self, centre: usize, scale: f64) {
        self.scales[centre] = scale;
    }

    /// Adds a multiple of a row to a centre's stored values.
    pub fn add(&mut self, centre: usize, (columns, values): Entries<'_>, factor: f64) {
        let table = self.values.columns_mut().as_flattened_mut();
        let (mut rounded, mut dropped) = (self.lengths[0][centre], self.lengths[1][centre]);
        for (&column, value) in columns.iter().zip(values) {
            let stored = &mut table[column as usize * self.stride + centre];
            add_exactly(&mut rounded, &mut dropped, -(*stored * *stored));
            *stored += factor * value;
            add_exactly(&mut rounded, &mut dropped, *stored * *stored);
        }
        (self.lengths[0][centre], self.lengths[1][centre]) = (rounded, dropped);
    }

    /// Moves a centre to the origin.
    pub fn clear(&mut self, centre: usize) {
        let table = self.values.columns_mut().as_flattened_mut();
        (0..self.width).for_each(|column| table[column * self.stride + centre] = 0.0);
        self.lengths.iter_mut().for_each(|lengths| lengths[centre] = 0.0);
    }

    /// Writes out the stored values of the centres from `first` on, each times its factor.
    pub fn export(&self, first: usize, factors: &[f64], out: &mut [f64]) {
        let table = self.values.columns().as_flattened();
        for start in (0..self.width).step_by(TILE) {
            for (centre, out) in (first..).zip(out.chunks_mut(self.width)) {
                for column in start..self.width.min(start + TILE) {
                    out[column] = table[column * self.stride + centre] * factors[centre];
                }
            }
        }
    }

    /// The squared distance: differences in the row's columns, and the rest of the centre's length.
    #[inline(always)]
    fn exact(&self, (columns, values): Entries<'_>, centre: usize) -> f64 {
        let (table, scale) = (self.values.columns().as_flattened(), self.scales[centre]);
        let (mut rounded, mut dropped) = (self.lengths[0][centre], self.lengths[1][centre]);
        let stored = columns.iter().map(|&column| table[column as usize * self.stride + centre]);
        let (mut inside, mut covered) = (0.0, 0.0);
        for (stored, value) in stored.clone().zip(values) {
            inside += (value - stored * scale).powi(2);
            covered += stored * stored;
        }
        let squared = inside + ((rounded - covered) + dropped) * scale * scale;
        if squared > CANCELLATION * rounded * scale * scale {
            return squared;
        }
        stored.for_each(|stored| add_exactly(&mut rounded, &mut dropped, -(stored * stored)));
        // What is left below this is the noise of the sums, so a row is at zero from its copy.
        let outside =
            Some(rounded + dropped).filter(|&rest| rest > 1e-29 * self.lengths[0][centre]);
        inside + outside.unwrap_or(0.0) * scale * scale
    }

    /// Estimates a row's squared distance to every centre from dot products. Returns
    /// the share of an estimate's magnitude that bounds its error.
    #[inline(always)]
    fn estimate<S: Simd>(
        &self,
        simd: S,
        row: Entries<'_>,
        estimates: &mut Vec<[f64; 8]>,
        magnitudes: &mut Vec<[f64; 8]>,
    ) -> f64 {
        let vectors = self.scales.len() / 8;
        estimates.resize(vectors, [0.0; 8]);
        magnitudes.resize(vectors, [0.0; 8]);
        if self.len <= 2 {
            estimates[0][..2].copy_from_slice(self.two_dots(simd, row).as_slice());
        } else {
            let done = self.dots::<S, 4>(simd, row, 0, estimates);
            let done = self.dots::<S, 2>(simd, row, done, estimates);
            self.dots::<S, 1>(simd, row, done, estimates);
        }
        let own = squared_length(row.1);
        for v in 0..vectors {
            let [scale, rounded, dropped] =
                [&self.scales, &self.lengths[0], &self.lengths[1]].map(|all| &all[8 * v..][..8]);
            let scale = f64x8::from_slice(simd, scale);
            let magnitude = (f64x8::from_slice(simd, rounded) + f64x8::from_slice(simd, dropped))
                * scale
                * scale
                + own;
            (magnitude - f64x8::from_slice(simd, &estimates[v]) * scale * 2.0)
                .store_slice(&mut estimates[v]);
            magnitude.store_slice(&mut magnitudes[v]);
        }
        estimates.as_flattened_mut()[self.len..].fill(f64::INFINITY);
        4.0 * f64::EPSILON * (row.0.len() + 8) as f64
    }

    /// Dot products with the first two centres. A wider load would straddle cache lines.
    #[inline(always)]
    fn two_dots<S: Simd>(&self, simd: S, (columns, values): Entries<'_>) -> f64x2<S> {
        let table = self.values.columns().as_flattened();
        // Four sums, so that no addition waits for the one before.
        let mut sums = [f64x2::splat(simd, 0.0); 4];
        let (columns, values) = (columns.as_chunks::<4>(), values.as_chunks::<4>());
        for (columns, values) in columns.0.iter().zip(values.0) {
            for at in 0..4 {
                sums[at] +=
                    f64x2::from_slice(simd, &table[columns[at] as usize * self.stride..][..2])
                        * values[at];
            }
        }
        for (&column, &value) in columns.1.iter().zip(values.1) {
            sums[0] +=
                f64x2::from_slice(simd, &table[column as usize * self.stride..][..2]) * value;
        }
        (sums[0] + sums[1]) + (sums[2] + sums[3])
    }

    /// Dot products with `VECTORS` vectors of centres at a time. Returns the first vector left.
    #[inline(always)]
    fn dots<S: Simd, const VECTORS: usize>(
        &self,
        simd: S,
        (columns, values): Entries<'_>,
        mut first: usize,
        out: &mut [[f64; 8]],
    ) -> usize {
        let table = self.values.columns().as_flattened();
        while first + VECTORS <= out.len() {
            let mut sums = [f64x8::splat(simd, 0.0); VECTORS];
            for (&column, &value) in columns.iter().zip(values) {
                let stored = &table[column as usize * self.stride + 8 * first..][..8 * VECTORS];
                for v in 0..VECTORS {
                    sums[v] += f64x8::from_slice(simd, &stored[8 * v..][..8]) * value;
                }
            }
            for v in 0..VECTORS {
                sums[v].store_slice(&mut out[first + v]);
            }
            first += VECTORS;
        }
        first
    }

    /// The squared distance from a row to one centre.
    pub fn squared(
        &self,
        (rows, row): (&Csr<'_>, usize),
        centre: usize,
        scratch: &mut SparseScratch,
    ) -> f64 {
        self.exact(rows.load(row, &mut scratch.row), centre)
    }

    /// The nearest centre of a row by [`Self::squared`]; the first on a tie.
    pub fn nearest(&self, (rows, row): (&Csr<'_>, usize), scratch: &mut SparseScratch) -> u32 {
        let SparseScratch { row: values, estimates, magnitudes } = scratch;
        vectorized!(simd => {
            let row = rows.load(row, values);
            let error = self.estimate(simd, row, estimates, magnitudes);
            let mut ceilings = f64x8::splat(simd, f64::INFINITY);
            for (estimate, magnitude) in estimates.iter_mut().zip(&*magnitudes) {
                let (middle, slack) = (f64x8::from_slice(simd, estimate), f64x8::from_slice(simd, magnitude) * error);
                ceilings = ceilings.min(middle + slack);
                (middle - slack).store_slice(estimate);
            }
            let (ceiling, mut count, mut last) = (ceilings.reduce_min(), 0, 0);
            for (v, lower) in estimates.iter().enumerate() {
                let mask = f64x8::from_slice(simd, lower).simd_le(ceiling).to_bitmask();
                count += mask.count_ones();
                last = if mask == 0 { last } else { 8 * v + mask.trailing_zeros() as usize };
            }
            let mut least = f64::INFINITY;
            for centre in 0..if count > 1 { self.len } else { 0 } {
                if estimates.as_flattened()[centre] <= ceiling {
                    let distance = self.exact(row, centre);
                    (last, least) = if distance < least { (centre, distance) } else { (last, least) };
                }
            }
            last as u32
        })
    }

    /// Lower bounds on [`Self::squared`] from a row to every centre.
    pub fn lower_bounds<'s>(
        &self,
        (rows, row): (&Csr<'_>, usize),
        scratch: &'s mut SparseScratch,
    ) -> &'s [f64] {
        let SparseScratch { row: values, estimates, magnitudes } = scratch;
        vectorized!(simd => {
            let error = self.estimate(simd, rows.load(row, values), estimates, magnitudes);
            for (estimate, magnitude) in estimates.iter_mut().zip(&*magnitudes) {
                let lower = f64x8::from_slice(simd, estimate) - f64x8::from_slice(simd, magnitude) * error;
                lower.max(0.0).store_slice(estimate);
            }
        });
        &estimates.as_flattened()[..self.len]
    }

    /// The squared distance from a row to every centre, good to about twelve digits.
    pub fn all_squared(
        &self,
        (rows, row): (&Csr<'_>, usize),
        scratch: &mut SparseScratch,
        out: &mut [f64],
    ) {
        let SparseScratch { row: values, estimates, magnitudes } = scratch;
        vectorized!(simd => {
            let row = rows.load(row, values);
            self.estimate(simd, row, estimates, magnitudes);
            let found = estimates.as_flattened().iter().zip(magnitudes.as_flattened());
            for (centre, (out, (&estimate, magnitude))) in out.iter_mut().zip(found).enumerate() {
                *out = if estimate < CANCELLATION * magnitude { self.exact(row, centre) } else { estimate };
            }
        });
    }
}
