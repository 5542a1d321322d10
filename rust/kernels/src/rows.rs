//! Exact kernels over the caller's own matrix, read where it lies.

use std::cmp::Ordering;
use std::ops::Range;

use fearless_simd::{f64x8, prelude::*};

use crate::buffer::prefetch;
use crate::level::vectorized;
use crate::{Bounds, Lanes, TILE, lanes_of};

/// Values of either precision.
#[derive(Clone, Copy, Debug)]
pub enum Floats<'a> {
    /// Single precision.
    F32(&'a [f32]),
    /// Double precision.
    F64(&'a [f64]),
}

/// The order of a matrix's values in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// One row after another.
    RowMajor,
    /// One column after another.
    ColumnMajor,
}

/// Makes a row read as `(value - shift) * scale`, which normalises it without a copy.
#[derive(Clone, Copy, Debug, Default)]
pub struct RowMap {
    /// Subtracted first.
    pub shift: f64,
    /// Multiplied second.
    pub scale: f64,
}

/// A borrowed matrix whose rows are read as `f64`.
#[derive(Clone, Copy, Debug)]
pub struct Rows<'a> {
    /// `len * width` values.
    pub values: Floats<'a>,
    /// Their order.
    pub layout: Layout,
    /// Rows.
    pub len: usize,
    /// Columns.
    pub width: usize,
    /// One map a row, if rows are normalised.
    pub maps: Option<&'a [RowMap]>,
}

/// Runs the body with the values as a slice of their own type.
macro_rules! typed {
    ($floats:expr, $values:ident => $body:expr) => {
        match $floats {
            Floats::F32($values) => $body,
            Floats::F64($values) => $body,
        }
    };
}

/// Compiles the body again for each of the smallest widths, where a loop over a row's values would
/// cost more than its arithmetic.
macro_rules! unrolled {
    ($source:expr, $rows:ident => $body:expr) => {
        match $source.width {
            2 => unrolled!(@ Rows { width: 2, ..*$source }, $rows => $body),
            3 => unrolled!(@ Rows { width: 3, ..*$source }, $rows => $body),
            4 => unrolled!(@ Rows { width: 4, ..*$source }, $rows => $body),
            _ => unrolled!(@ *$source, $rows => $body),
        }
    };
    (@ $fixed:expr, $rows:ident => $body:expr) => {{
        let $rows = $fixed;
        $body
    }};
}
pub(crate) use unrolled;

#[inline(always)]
fn widen(value: impl Into<f64>) -> f64 {
    value.into()
}

#[inline(always)]
fn load_strided<T: Copy + Into<f64>>(values: &[T], step: usize, out: &mut Lanes<f64>) {
    let values = &values[..=(TILE - 1) * step];
    for lane in 0..TILE {
        out[lane] = widen(values[lane * step]);
    }
}

/// Squared distance. Below eight columns the sum runs in column order, as it does over tiles.
#[inline(always)]
pub(crate) fn squared<S: Simd>(simd: S, a: &[f64], b: &[f64]) -> f64 {
    let ((a_wide, a_rest), (b_wide, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let mut total = 0.0;
    if !a_wide.is_empty() {
        let mut sums = f64x8::splat(simd, 0.0);
        for (a, b) in a_wide.iter().zip(b_wide) {
            let difference = f64x8::from_slice(simd, a) - f64x8::from_slice(simd, b);
            sums += difference * difference;
        }
        total = add_lanes(sums);
    }
    for (a, b) in a_rest.iter().zip(b_rest) {
        total += (a - b) * (a - b);
    }
    total
}

#[inline(always)]
pub(crate) fn add_lanes<S: Simd>(sums: f64x8<S>) -> f64 {
    let (low, high) = sums.split();
    let (low, high) = (low + high).split();
    let pair = low + high;
    pair[0] + pair[1]
}

/// Limits on the squared distance between rows of `width` columns in two boxes. They are summed in
/// the order that [`Rows`] uses, so they need no slack: boxes of copies that miss a radius by one
/// bit are still told apart.
pub fn squared_between(a: &Bounds, b: &Bounds, width: usize) -> (f64, f64) {
    let ((a_low, a_high), (b_low, b_high)) = (a.split_at(a.len() / 2), b.split_at(b.len() / 2));
    vectorized!(simd => {
        let zero = f64x8::splat(simd, 0.0);
        let (mut sums, mut rests) = ([zero; 2], [zero; 2]);
        for at in 0..a_low.len() {
            let above = f64x8::from_slice(simd, &a_low[at]) - f64x8::from_slice(simd, &b_high[at]);
            let below = f64x8::from_slice(simd, &b_low[at]) - f64x8::from_slice(simd, &a_high[at]);
            let (least, most) = (above.max(below).max(zero), above.min(below));
            if at < width / 8 {
                sums = [sums[0] + least * least, sums[1] + most * most];
            } else {
                rests = [least * least, most * most];
            }
        }
        let mut totals = (add_lanes(sums[0]), add_lanes(sums[1]));
        for lane in 0..width % 8 {
            totals = (totals.0 + rests[0][lane], totals.1 + rests[1][lane]);
        }
        totals
    })
}

/// The place, among the candidates, of the one nearest to `point`; the first on a tie.
#[inline(always)]
pub(crate) fn nearest_of<S: Simd>(
    simd: S,
    point: &[f64],
    centres: &[f64],
    candidates: impl Iterator<Item = u32>,
) -> u32 {
    let (mut nearest, mut least) = (0, f64::INFINITY);
    for (place, centre) in (0..).zip(candidates) {
        let values = &centres[centre as usize * point.len()..][..point.len()];
        let distance = squared(simd, point, values);
        if distance < least {
            (nearest, least) = (place, distance);
        }
    }
    nearest
}

impl<'a> Rows<'a> {
    /// Row-major `f64` values.
    pub fn of(values: &'a [f64], width: usize) -> Self {
        let len = values.len() / width;
        Self { values: Floats::F64(values), layout: Layout::RowMajor, len, width, maps: None }
    }

    /// How far apart two rows, and two columns, are in memory.
    #[inline(always)]
    fn steps(&self) -> (usize, usize) {
        match self.layout {
            Layout::RowMajor => (self.width, 1),
            Layout::ColumnMajor => (1, self.len),
        }
    }

    /// One value.
    #[inline(always)]
    pub fn value(&self, row: usize, column: usize) -> f64 {
        let (row_step, column_step) = self.steps();
        let value = typed!(self.values, all => widen(all[row * row_step + column * column_step]));
        self.maps.map_or(value, |maps| (value - maps[row].shift) * maps[row].scale)
    }

    /// One row: borrowed if it is stored as plain `f64`, and otherwise converted into `scratch`.
    #[inline(always)]
    pub fn load<'s>(&'s self, row: usize, scratch: &'s mut [f64]) -> &'s [f64] {
        if let Some(all) = self.plain() {
            return &all[row * self.width..][..self.width];
        }
        let scratch = &mut scratch[..self.width];
        match (self.values, self.layout) {
            (values, Layout::RowMajor) => typed!(values, all => {
                for (out, &value) in scratch.iter_mut().zip(&all[row * self.width..]) {
                    *out = widen(value);
                }
            }),
            (values, Layout::ColumnMajor) => typed!(values, all => {
                for (column, out) in scratch.iter_mut().enumerate() {
                    *out = widen(all[column * self.len + row]);
                }
            }),
        }
        if let Some(maps) = self.maps {
            let RowMap { shift, scale } = maps[row];
            for value in scratch.iter_mut() {
                *value = (*value - shift) * scale;
            }
        }
        scratch
    }

    /// Starts fetching a row that will be read soon.
    #[inline(always)]
    pub(crate) fn prefetch(&self, row: usize) {
        typed!(self.values, all => if self.layout == Layout::RowMajor {
            // The hardware takes over once a long row is being read.
            prefetch(&all[row * self.width..][..self.width.min(64)]);
        });
    }

    /// Starts fetching all of a row that is far from the last one read.
    #[inline(always)]
    pub fn prefetch_whole(&self, row: usize) {
        typed!(self.values, all => if self.layout == Layout::RowMajor {
            let values = &all[row * self.width..][..self.width.min(512)];
            prefetch(values);
            // A row that starts within a cache line ends in one more.
            prefetch(&values[values.len() - 1..]);
        });
    }

    /// Orders two rows by their values, first column first.
    pub fn compare(&self, a: usize, b: usize) -> Ordering {
        let by = |column| self.value(a, column).partial_cmp(&self.value(b, column));
        (0..self.width).filter_map(by).find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    }

    /// A copy of one row.
    pub fn row(&self, row: usize) -> Vec<f64> {
        (0..self.width).map(|column| self.value(row, column)).collect()
    }

    /// One column of the given rows. Spare places repeat the last row, which keeps boxes tight.
    #[inline(always)]
    pub(crate) fn load_column(&self, rows: &[u32], column: usize, out: &mut [f64]) {
        let (row_step, column_step) = self.steps();
        typed!(self.values, all => {
            let from_column = &all[column * column_step..];
            for (out, &row) in out.iter_mut().zip(rows) {
                *out = widen(from_column[row as usize * row_step]);
            }
        });
        if let Some(maps) = self.maps {
            for (out, &row) in out.iter_mut().zip(rows) {
                *out = (*out - maps[row as usize].shift) * maps[row as usize].scale;
            }
        }
        let last = out[rows.len() - 1];
        out[rows.len()..].fill(last);
    }

    /// One column of a whole tile of rows from `first_row` on. Over all the columns, it also
    /// fetches the next tile: the processor does not foresee reads that go back and forth.
    #[inline(always)]
    pub(crate) fn load_tile_column(&self, first_row: usize, column: usize, out: &mut Lanes<f64>) {
        let (row_step, column_step) = self.steps();
        typed!(self.values, all => {
            let next = (first_row + TILE) * row_step + column * column_step.max(TILE);
            if let Some(next) = all.get(next..next + TILE) {
                prefetch(next);
            }
            let values = &all[first_row * row_step + column * column_step..];
            match row_step {
                1 => load_strided(values, 1, out),
                2 => load_strided(values, 2, out),
                3 => load_strided(values, 3, out),
                4 => load_strided(values, 4, out),
                _ => load_strided(values, row_step, out),
            }
        });
        if let Some(maps) = self.maps {
            let maps = &maps[first_row..][..TILE];
            for lane in 0..TILE {
                out[lane] = (out[lane] - maps[lane].shift) * maps[lane].scale;
            }
        }
    }

    /// One column of the rows from `first_row` on, as it is stored.
    #[inline(always)]
    pub(crate) fn load_run(&self, first_row: usize, column: usize, out: &mut [f64]) {
        typed!(self.values, all => if self.layout == Layout::RowMajor {
            let rows = all[first_row * self.width..].chunks_exact(self.width);
            for (out, row) in out.iter_mut().zip(rows) {
                *out = widen(row[column]);
            }
        } else {
            for (out, &value) in out.iter_mut().zip(&all[column * self.len + first_row..]) {
                *out = widen(value);
            }
        });
    }

    /// Copies the given columns of the given rows into tiles.
    pub fn pack(&self, rows: &[u32], columns: &[usize], tiles: &mut [Lanes<f64>]) {
        for (rows, tile) in rows.chunks(TILE).zip(tiles.chunks_mut(columns.len())) {
            for (&column, out) in columns.iter().zip(tile) {
                self.load_column(rows, column, out);
            }
        }
    }

    /// The least and greatest stored value of each column in `rows`, or `None` if any is NaN.
    pub fn column_ranges(&self, rows: Range<usize>) -> Option<(Vec<f64>, Vec<f64>)> {
        let (mut low, mut high) = (vec![f64::MAX; self.width], vec![f64::MIN; self.width]);
        let mut clean = true;
        vectorized!(_ => typed!(self.values, all => match self.layout {
            Layout::RowMajor => {
                let values = &all[rows.start * self.width..rows.end * self.width];
                clean = extend_ranges(values, &mut low, &mut high);
            }
            Layout::ColumnMajor => for column in 0..self.width {
                let values = &all[column * self.len..][rows.clone()];
                let column = column..column + 1;
                clean &= extend_ranges(values, &mut low[column.clone()], &mut high[column]);
            },
        }));
        clean.then_some((low, high))
    }

    /// The box around the given rows.
    pub fn box_of(&self, rows: &[u32], low: &mut [f64], high: &mut [f64]) {
        low.fill(f64::MAX);
        high.fill(f64::MIN);
        let mut scratch = self.scratch();
        vectorized!(_ => for &row in rows {
            extend(self.load(row as usize, &mut scratch), low, high);
        });
    }

    /// The maps that give rows unit length, after removing their means if `centred`. A row with
    /// no direction gets a scale that is not finite.
    pub fn unit_maps(&self, first_row: usize, centred: bool, maps: &mut [RowMap]) {
        let (mut scratch, mut origin) = (self.scratch(), vec![0.0; self.width]);
        vectorized!(simd => for (row, map) in (first_row..).zip(maps.iter_mut()) {
            let values = self.load(row, &mut scratch);
            if centred {
                // Averaging differences makes the mean of a constant row exact.
                let excess: f64 = values.iter().map(|value| value - values[0]).sum();
                origin.fill(values[0] + excess / self.width as f64);
            }
            let mut length = squared(simd, values, &origin).sqrt();
            if length < 1e-140 {
                length = values.iter().fold(0.0, |length, value| length.hypot(value - origin[0]));
            }
            *map = RowMap { shift: origin[0], scale: 1.0 / length };
        });
    }

    /// The squared distance from each of the listed rows to `point`.
    pub fn squared_to_point(&self, listed: &[u32], point: &[f64], out: &mut [f64]) {
        let mut scratch = self.scratch();
        vectorized!(simd => unrolled!(self, rows => {
            for (i, (&row, out)) in listed.iter().zip(out).enumerate() {
                if let Some(&ahead) = listed.get(i + 8) {
                    rows.prefetch(ahead as usize);
                }
                *out = squared(simd, rows.load(row as usize, &mut scratch), &point[..rows.width]);
            }
        }));
    }

    /// The squared distance from a row of another matrix to each of `rows` whose lane is set.
    pub fn squared_in_lanes(
        &self,
        (other, row): (&Rows<'_>, usize),
        (rows, lanes): (&[u32], u64),
        scratch: &mut Vec<f64>,
        out: &mut Lanes<f64>,
    ) {
        scratch.resize(2 * self.width, 0.0);
        let (ours, theirs) = scratch.split_at_mut(self.width);
        vectorized!(simd => {
            lanes_of(lanes).for_each(|lane| self.prefetch(rows[lane] as usize));
            let point = other.load(row, theirs);
            for lane in lanes_of(lanes) {
                out[lane] = squared(simd, self.load(rows[lane] as usize, ours), point);
            }
        });
    }

    /// The squared distance from each row, starting at `first_row`, to the centre it is given.
    pub fn squared_to_own(&self, first_row: usize, own: &[u32], centres: &[f64], out: &mut [f64]) {
        let mut scratch = self.scratch();
        vectorized!(simd => unrolled!(self, rows => {
            let centre = |own: u32| &centres[own as usize * rows.width..][..rows.width];
            if let Some(all) = rows.plain() {
                let points = all[first_row * rows.width..].chunks_exact(rows.width);
                for (point, (&own, out)) in points.zip(own.iter().zip(out)) {
                    *out = squared(simd, point, centre(own));
                }
                return;
            }
            for (row, (&own, out)) in (first_row..).zip(own.iter().zip(out)) {
                *out = squared(simd, rows.load(row, &mut scratch), centre(own));
            }
        }));
    }

    /// The nearest centre of each row starting at `first_row`, by measuring to every one.
    pub fn nearest(&self, first_row: usize, centres: &[f64], labels: &mut [u32]) {
        let mut scratch = self.scratch();
        let count = (centres.len() / self.width) as u32;
        vectorized!(simd => for (row, label) in (first_row..).zip(labels) {
            *label = nearest_of(simd, self.load(row, &mut scratch), centres, 0..count);
        });
    }

    /// Room for [`Self::load`]; none is allocated when rows can be borrowed.
    pub fn scratch(&self) -> Vec<f64> {
        if self.plain().is_some() { Vec::new() } else { vec![0.0; self.width] }
    }

    #[inline(always)]
    fn plain(&self) -> Option<&'a [f64]> {
        match (self.values, self.layout, self.maps) {
            (Floats::F64(all), Layout::RowMajor, None) => Some(all),
            _ => None,
        }
    }
}

#[inline(always)]
fn extend<T: Copy + PartialOrd>(values: &[T], low: &mut [T], high: &mut [T]) -> bool {
    let mut clean = true;
    for ((&value, low), high) in values.iter().zip(low).zip(high) {
        *low = if value < *low { value } else { *low };
        *high = if value > *high { value } else { *high };
        clean &= value.partial_cmp(&value).is_some();
    }
    clean
}

/// Folds row-major `values` into the ranges of their columns. Returns false on NaN.
#[inline(always)]
fn extend_ranges<T: Copy + PartialOrd + Into<f64>>(
    values: &[T],
    low: &mut [f64],
    high: &mut [f64],
) -> bool {
    // Several narrow rows are treated as one wide row, so that vectors are full.
    let rows_at_once = if low.len() < 64 { 16 * (8 / low.len()).max(1) } else { 1 };
    let period = (low.len() * rows_at_once).min(values.len());
    let (mut lows, mut highs) = (values[..period].to_vec(), values[..period].to_vec());
    let mut clean = true;
    for chunk in values.chunks(period.max(1)) {
        clean &= extend(chunk, &mut lows, &mut highs);
    }
    for (lows, highs) in lows.chunks(low.len()).zip(highs.chunks(low.len())) {
        for column in 0..low.len() {
            low[column] = low[column].min(lows[column].into());
            high[column] = high[column].max(highs[column].into());
        }
    }
    clean
}
