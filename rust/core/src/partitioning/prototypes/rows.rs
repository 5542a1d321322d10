//! Rows of numbers and words: as they are given, and in tiles.

use coterie_kernels::{Lanes, MixedTiles, Prototypes, TILE, Tiles};

use super::Balance;
use crate::context::{ranges, task_rows};
use crate::data::{MAX_MAGNITUDE, check_cell, check_shape};
use crate::{Context, Error, Result};

/// The code of a blank word.
pub(super) const BLANK: i32 = -1;

/// In tiles, the code of a row's word that is no level, and that of a prototype's. They differ in
/// their low bytes, so they never match.
const NO_LEVEL_IN_ROW: u32 = u32::MAX;
const NO_LEVEL_IN_PROTOTYPE: u32 = u32::MAX - 1;

/// The most levels in a column of bytes, which keeps two codes for the above.
const BYTE_LEVELS: usize = 254;

/// A borrowed table: columns of numbers, and columns of words as codes.
#[derive(Clone, Copy, Debug)]
pub struct MixedRows<'a> {
    pub(super) len: usize,
    numbers: &'a [f64],
    codes: &'a [i32],
    pub(super) levels: &'a [usize],
}

/// The centre of a cluster, or a row.
#[derive(Clone, Debug, PartialEq)]
pub struct Prototype {
    /// One value for each column of numbers; NaN is a blank.
    pub numbers: Vec<f64>,
    /// One code for each column of words; -1 is a blank.
    pub codes: Vec<i32>,
}

impl Prototype {
    /// Takes values from `other` in place of blanks.
    pub(super) fn filled_from(mut self, other: &Self) -> Self {
        let numbers = self.numbers.iter_mut().zip(&other.numbers);
        numbers.filter(|(value, _)| value.is_nan()).for_each(|(value, other)| *value = *other);
        let codes = self.codes.iter_mut().zip(&other.codes);
        codes.filter(|(code, _)| **code == BLANK).for_each(|(code, other)| *code = *other);
        self
    }
}

impl<'a> MixedRows<'a> {
    /// Borrows `len` rows, one column after another. `levels` has the number of levels of each
    /// column of codes. NaN and -1 are blanks; any other code that is no level matches nothing.
    /// Errors count the columns of numbers alone.
    pub fn new(
        len: usize,
        numbers: &'a [f64],
        codes: &'a [i32],
        levels: &'a [usize],
    ) -> Result<Self> {
        check_shape(len, numbers.len() / len.max(1) + levels.len())?;
        let are_codes = levels.iter().all(|&count| i32::try_from(count).is_ok());
        if !numbers.len().is_multiple_of(len) || codes.len() != len * levels.len() || !are_codes {
            return Err(Error::Data(format!("the numbers and codes do not make {len} rows")));
        }
        // Counting has no early exit, so it runs in vectors.
        let is_bad = |value: &f64| value.abs() > MAX_MAGNITUDE;
        if numbers.iter().filter(|value| is_bad(value)).count() > 0 {
            let bad = (0..numbers.len()).filter(|&at| is_bad(&numbers[at]));
            bad.min_by_key(|at| at % len)
                .map_or(Ok(()), |at| check_cell(at % len, at / len, numbers[at]))?;
        }
        Ok(Self { len, numbers, codes, levels })
    }

    /// Every row.
    pub fn to_prototypes(&self) -> Vec<Prototype> {
        (0..self.len).map(|row| self.row(row)).collect()
    }

    pub(super) fn n_numbers(&self) -> usize {
        self.numbers.len() / self.len
    }

    pub(super) fn width(&self) -> usize {
        self.n_numbers() + self.levels.len()
    }

    /// A run of columns of numbers.
    pub(super) fn numbers(&self, first: usize, count: usize) -> &'a [f64] {
        &self.numbers[first * self.len..][..count * self.len]
    }

    pub(super) fn codes(&self, column: usize) -> &'a [i32] {
        &self.codes[column * self.len..][..self.len]
    }

    pub(super) fn row(&self, row: usize) -> Prototype {
        Prototype {
            numbers: self.numbers.chunks(self.len).map(|column| column[row]).collect(),
            codes: self.codes.chunks(self.len).map(|column| column[row]).collect(),
        }
    }

    pub(super) fn fits(&self, prototypes: &[Prototype]) -> bool {
        let shape = (self.n_numbers(), self.levels.len());
        prototypes.iter().all(|each| (each.numbers.len(), each.codes.len()) == shape)
    }

    /// Whether each code of a row is a level or a blank.
    pub(super) fn has_levels_of(&self, row: &Prototype) -> bool {
        let mut codes = row.codes.iter().zip(self.levels);
        codes.all(|(&code, &levels)| (BLANK..levels as i32).contains(&code))
    }

    /// The column of codes and the byte of it that each plane holds.
    fn planes(&self) -> Vec<(usize, u32)> {
        let (narrow, wide): (Vec<_>, Vec<_>) =
            (0..self.levels.len()).partition(|&column| self.levels[column] <= BYTE_LEVELS);
        let wide = wide.into_iter().flat_map(|column| (0..4).map(move |byte| (column, byte)));
        narrow.into_iter().map(|column| (column, 0)).chain(wide).collect()
    }
}

/// The code if it is one of `levels`, and else `other`.
#[inline]
pub(super) fn level_or(code: i32, levels: usize, other: u32) -> u32 {
    if (code as u32) < levels as u32 { code as u32 } else { other }
}

/// Rows, with a scaled copy in tiles.
pub(super) struct Packed<'a> {
    pub(super) rows: MixedRows<'a>,
    pub(super) balance: &'a Balance,
    pub(super) tiles: MixedTiles,
    planes: Vec<(usize, u32)>,
}

/// The tiles of each `size` rows; with no columns, nothing each time.
fn parts<'a, T>(
    columns: &'a mut [Lanes<T>],
    height: usize,
    size: usize,
) -> impl FnMut() -> &'a mut [Lanes<T>] {
    let mut parts = columns.chunks_mut((size / TILE * height).max(1));
    move || parts.next().unwrap_or_default()
}

impl<'a> Packed<'a> {
    pub(super) fn bytes(rows: &MixedRows<'_>) -> usize {
        rows.len.next_multiple_of(TILE) * (8 * rows.n_numbers() + rows.planes().len() + 4)
    }

    pub(super) fn new(
        rows: MixedRows<'a>,
        balance: &'a Balance,
        context: &Context,
    ) -> Result<Self> {
        let (planes, n_numbers) = (rows.planes(), rows.n_numbers());
        let mut tiles = MixedTiles {
            numbers: Tiles::new(rows.len, n_numbers),
            planes: Tiles::new(rows.len, planes.len()),
            known: Tiles::new(rows.len, 1),
            narrow: rows.levels.iter().filter(|&&levels| levels <= BYTE_LEVELS).count(),
            has_nan: false,
            gamma: balance.gamma,
        };
        let size = task_rows(rows.width()).max(1024);
        let has_nan = {
            let mut numbers = parts(tiles.numbers.columns_mut(), n_numbers, size);
            let mut bytes = parts(tiles.planes.columns_mut(), planes.len(), size);
            let mut known = parts(tiles.known.columns_mut(), 1, size);
            let tasks = ranges(rows.len, size).map(move |span| (span, numbers(), bytes(), known()));
            context.map(tasks, |(span, numbers, bytes, known)| {
                let mut has_nan = false;
                for column in 0..n_numbers {
                    let (values, scale) =
                        (&rows.numbers(column, 1)[span.clone()], balance.scaler(column));
                    for (out, values) in
                        numbers[column..].iter_mut().step_by(n_numbers).zip(values.chunks(TILE))
                    {
                        for (out, &value) in out.iter_mut().zip(values) {
                            *out = scale(value);
                            has_nan |= value.is_nan();
                        }
                    }
                }
                bytes.as_flattened_mut().fill(NO_LEVEL_IN_ROW as u8);
                for (plane, &(column, byte)) in planes.iter().enumerate() {
                    let (codes, levels) = (&rows.codes(column)[span.clone()], rows.levels[column]);
                    for (out, codes) in
                        bytes[plane..].iter_mut().step_by(planes.len()).zip(codes.chunks(TILE))
                    {
                        for (out, &code) in out.iter_mut().zip(codes) {
                            *out = (level_or(code, levels, NO_LEVEL_IN_ROW) >> (8 * byte)) as u8;
                        }
                    }
                    if byte == 0 {
                        let known = known.as_flattened_mut().iter_mut().zip(codes);
                        known.for_each(|(known, &code)| *known += u32::from(code != BLANK));
                    }
                }
                Ok(has_nan)
            })?
        };
        tiles.has_nan = has_nan.contains(&true);
        Ok(Self { rows, balance, tiles, planes })
    }

    /// Prototypes in the form that the tiles have.
    pub(super) fn encode(&self, prototypes: &[Prototype]) -> Prototypes {
        let mut encoded = Prototypes { len: prototypes.len(), ..Prototypes::default() };
        for Prototype { numbers, codes } in prototypes {
            // A blank stands for a column without values, in which every row scales to 0.
            let scaled =
                numbers.iter().enumerate().map(|(at, &value)| self.balance.scaler(at)(value));
            encoded.numbers.extend(scaled.map(|value| if value.is_nan() { 0.0 } else { value }));
            encoded.planes.extend(self.planes.iter().map(|&(column, byte)| {
                let code = level_or(codes[column], self.rows.levels[column], NO_LEVEL_IN_PROTOTYPE);
                (code >> (8 * byte)) as u8
            }));
        }
        encoded
    }

    /// Rows in a task that measures each against this many prototypes.
    pub(super) fn task_rows(&self, prototypes: usize) -> usize {
        let cycles_a_tile = 24 + 12 * self.rows.n_numbers() + self.planes.len();
        task_rows(prototypes * cycles_a_tile / TILE)
    }

    pub(super) fn count_blank_rows(&self) -> usize {
        let known = &self.tiles.known.columns().as_flattened()[..self.rows.len];
        let has_no_number = |row: usize| {
            self.tiles.numbers.tile(row / TILE).iter().all(|column| column[row % TILE].is_nan())
        };
        (0..known.len()).filter(|&row| known[row] == 0 && has_no_number(row)).count()
    }
}
