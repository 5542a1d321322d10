//! Gower's distance over tiles of numbers, byte codes and bits.
//!
//! A distance is a sum of weighted differences over the weight of the columns that could be
//! compared. Numbers come scaled and weighted. Codes of equal weight are counted in bytes, 64 rows
//! an instruction, and only the count becomes a float.

use std::ops::Range;

use fearless_simd::{f64x8, prelude::*, u8x64, u64x8};

use crate::level::vectorized;
use crate::{Lanes, TILE, Tiles};

/// The byte of a blank, in every plane of its column.
pub const BLANK: u8 = 0;

/// The byte of "absent" in an asymmetric column. "Present" is the next.
pub const ABSENT: u8 = 2;

/// Vectors summed side by side.
const GROUP: usize = 8;

/// Lost beside any real weight, and enough to make rows that share only absences 0 apart.
const TRACE: f64 = 1e-300;

/// How two codes compare.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rule {
    /// They match or they do not.
    Matching,
    /// As one asymmetric column for each level: a mismatch counts twice, above and below the line.
    Indicators,
    /// Two absences are not compared.
    Asymmetric,
}

/// Columns of one weight and rule, whose counts share a byte.
#[derive(Clone, Debug, PartialEq)]
pub struct Tally {
    /// The weight of each column.
    pub weight: f64,
    /// Their rule.
    pub rule: Rule,
    /// Planes of bytes in each coded column: more than one if it has many levels.
    pub digits: usize,
    /// The planes of the coded columns.
    pub coded: Range<usize>,
    /// A plane for each numeric column, which says only whether it is blank.
    pub numeric: Range<usize>,
}

impl Tally {
    /// The most columns; twice as many still fit in a byte.
    pub const MAX_COLUMNS: usize = 127;
}

/// A numeric column, whose fitted values lie between zero and its weight.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span {
    /// Its weight.
    pub weight: f64,
    /// The most that a difference counts: its weight, or infinity.
    pub cap: f64,
}

/// The columns of a table. Sums of their weights must be exact, so that every path gives the same
/// bits.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Mixture {
    /// The numeric columns.
    pub spans: Vec<Span>,
    /// All columns, by plane.
    pub tallies: Vec<Tally>,
    /// The weight of all columns.
    pub weight: f64,
}

/// Rows of a table, one after another.
#[derive(Clone, Debug, Default)]
pub struct MixedRows {
    /// A value for each span, NaN if it is blank.
    pub numbers: Vec<f64>,
    /// A byte for each plane.
    pub bytes: Vec<u8>,
    /// The same as one bit a column, if all are two-valued, of weight 1 and of one rule.
    pub bits: Vec<u64>,
    /// For each span, whether some value is blank or outside it.
    pub is_irregular: Vec<bool>,
    /// Whether any cell is blank.
    pub has_blanks: bool,
}

/// Rows of a table, laid out as targets.
#[derive(Debug)]
pub struct MixedTiles {
    /// See [`MixedRows`].
    pub numbers: Tiles<f64>,
    /// See [`MixedRows`].
    pub bytes: Tiles<u8>,
    /// See [`MixedRows`].
    pub bits: Tiles<u64>,
}

impl Mixture {
    /// Bytes in a row.
    pub fn planes(&self) -> usize {
        self.tallies.last().map_or(0, |tally| tally.numeric.end)
    }

    /// The distances from the `listed` rows of `queries` to a run of tiles made from `targets`.
    /// Rows with nothing to compare are 1 apart.
    pub fn measure(
        &self,
        (queries, listed): (&MixedRows, &[u32]),
        (targets, tiles, run): (&MixedRows, &MixedTiles, Range<usize>),
        out: &mut [Lanes<f64>],
    ) {
        let (width, planes, words) = (self.spans.len(), self.planes(), tiles.bits.height());
        let outputs = listed.iter().map(|&row| row as usize).zip(out.chunks_mut(run.len()));
        let is_matching = self.tallies.iter().all(|tally| tally.rule == Rule::Matching);
        if words > 0 && !queries.bits.is_empty() {
            let tiles = tiles.bits.span(run);
            return vectorized!(simd => for (row, out) in outputs {
                let query = &queries.bits[row * words..][..words];
                for (tile, out) in tiles.chunks_exact(words).zip(out) {
                    if is_matching {
                        measure_bits::<_, false>(simd, query, tile, self.weight, out);
                    } else {
                        measure_bits::<_, true>(simd, query, tile, self.weight, out);
                    }
                }
            });
        }
        let compares_all = is_matching && !queries.has_blanks && !targets.has_blanks;
        let (numbers, bytes) = (tiles.numbers.span(run.clone()), tiles.bytes.span(run));
        vectorized!(simd => for (row, out) in outputs {
            let query = (&queries.numbers[row * width..][..width], &queries.bytes[row * planes..][..planes]);
            for (at, out) in out.iter_mut().enumerate() {
                let tile = (&numbers[at * width..][..width], &bytes[at * planes..][..planes]);
                if compares_all {
                    self.measure_tile::<_, true>(simd, query, tile, &targets.is_irregular, out);
                } else {
                    self.measure_tile::<_, false>(simd, query, tile, &targets.is_irregular, out);
                }
            }
        });
    }

    #[inline(always)]
    fn measure_tile<S: Simd, const COMPARES_ALL: bool>(
        &self,
        simd: S,
        (query_numbers, query_bytes): (&[f64], &[u8]),
        (numbers, bytes): (&[Lanes<f64>], &[Lanes<u8>]),
        is_irregular: &[bool],
        out: &mut Lanes<f64>,
    ) {
        let (mut apart, mut compared) = ([0.0; TILE], [0.0; TILE]);
        for tally in &self.tallies {
            let Counts { differing, known, absent } =
                tally.count::<S, COMPARES_ALL>(simd, query_bytes, bytes);
            let doubles = !COMPARES_ALL && tally.rule == Rule::Indicators;
            if !tally.coded.is_empty() {
                add(
                    &mut apart,
                    tally.weight,
                    if doubles { differing + differing } else { differing },
                );
            }
            if !COMPARES_ALL {
                let counted = if doubles { known + differing } else { known - absent };
                add(&mut compared, tally.weight, counted);
                if tally.rule == Rule::Asymmetric {
                    add(&mut compared, TRACE, absent);
                }
            }
        }
        let len = S::f64s::LEN;
        let (zero, one) = (S::f64s::splat(simd, 0.0), S::f64s::splat(simd, 1.0));
        for first in (0..TILE).step_by(GROUP * len) {
            let mut totals = [zero; GROUP];
            for i in 0..GROUP {
                totals[i] = S::f64s::from_slice(simd, &apart[first + i * len..][..len]);
            }
            let columns = numbers.iter().zip(self.spans.iter().zip(is_irregular));
            for (&value, (column, (span, &is_irregular))) in query_numbers.iter().zip(columns) {
                if !is_irregular && value >= 0.0 && value <= span.weight {
                    for i in 0..GROUP {
                        let targets = S::f64s::from_slice(simd, &column[first + i * len..][..len]);
                        totals[i] += (targets - value).abs();
                    }
                } else {
                    for i in 0..GROUP {
                        let targets = S::f64s::from_slice(simd, &column[first + i * len..][..len]);
                        let gap = (targets - value).abs();
                        totals[i] =
                            gap.simd_eq(gap).select(totals[i] + gap.min(span.cap), totals[i]);
                    }
                }
            }
            for i in 0..GROUP {
                let distances = if COMPARES_ALL {
                    totals[i] / self.weight
                } else {
                    let compared = S::f64s::from_slice(simd, &compared[first + i * len..][..len]);
                    compared.simd_gt(zero).select(totals[i] / compared, one)
                };
                distances.store_slice(&mut out[first + i * len..][..len]);
            }
        }
    }
}

/// Columns, for each row of a tile.
struct Counts<S: Simd> {
    differing: u8x64<S>,
    /// Blank on neither side.
    known: u8x64<S>,
    /// Asymmetric, and absent on both sides.
    absent: u8x64<S>,
}

impl Tally {
    #[inline(always)]
    fn count<S: Simd, const COMPARES_ALL: bool>(
        &self,
        simd: S,
        query: &[u8],
        tile: &[Lanes<u8>],
    ) -> Counts<S> {
        let zero = u8x64::splat(simd, 0);
        let (mut differing, mut known, mut absent) = (zero, zero, zero);
        let (codes, columns) = (&query[self.coded.clone()], &tile[self.coded.clone()]);
        if COMPARES_ALL && self.digits == 1 {
            for (&code, column) in codes.iter().zip(columns) {
                differing =
                    u8x64::from_slice(simd, column).simd_ne(code).select(differing + 1, differing);
            }
            return Counts { differing, known, absent };
        }
        let mut at = 0;
        while at < codes.len() {
            if codes[at] != BLANK {
                let column = u8x64::from_slice(simd, &columns[at]);
                let (is_known, mut differs) = (column.simd_ne(BLANK), column.simd_ne(codes[at]));
                for digit in at + 1..at + self.digits {
                    differs |= u8x64::from_slice(simd, &columns[digit]).simd_ne(codes[digit]);
                }
                known = is_known.select(known + 1, known);
                differing = (is_known & differs).select(differing + 1, differing);
                if self.rule == Rule::Asymmetric && codes[at] == ABSENT {
                    absent = differs.select(absent, absent + 1);
                }
            }
            at += self.digits;
        }
        if !COMPARES_ALL {
            // These planes hold 0 or 1.
            for (&flag, column) in
                query[self.numeric.clone()].iter().zip(&tile[self.numeric.clone()])
            {
                known += u8x64::from_slice(simd, column) & flag;
            }
        }
        Counts { differing, known, absent }
    }
}

#[inline(always)]
fn add<S: Simd>(totals: &mut Lanes<f64>, weight: f64, counts: u8x64<S>) {
    let counts: Lanes<u8> = counts.into();
    for lane in 0..TILE {
        totals[lane] += weight * f64::from(counts[lane]);
    }
}

/// The share of differing bits: of all `width`, or of those set on either side.
#[inline(always)]
fn measure_bits<S: Simd, const IS_ASYMMETRIC: bool>(
    simd: S,
    query: &[u64],
    tile: &[Lanes<u64>],
    width: f64,
    out: &mut Lanes<f64>,
) {
    const SIDE_BY_SIDE: usize = 4;
    for first in (0..TILE).step_by(8 * SIDE_BY_SIDE) {
        let mut differing = [u64x8::splat(simd, 0); SIDE_BY_SIDE];
        let mut either = differing;
        for (&word, column) in query.iter().zip(tile) {
            for i in 0..SIDE_BY_SIDE {
                let targets = u64x8::from_slice(simd, &column[first + 8 * i..][..8]);
                differing[i] += (targets ^ word).count_ones();
                if IS_ASYMMETRIC {
                    either[i] += (targets | word).count_ones();
                }
            }
        }
        for i in 0..SIDE_BY_SIDE {
            let differing = floats(differing[i]);
            let share = if IS_ASYMMETRIC {
                differing / floats(either[i]).max(1.0)
            } else {
                differing / width
            };
            share.store_slice(&mut out[first + 8 * i..][..8]);
        }
    }
}

/// Counts as floats, by way of the last bits of 2^52: only AVX-512 has an instruction for it.
#[inline(always)]
fn floats<S: Simd>(counts: u64x8<S>) -> f64x8<S> {
    const SHIFT: f64 = (1u64 << 52) as f64;
    (counts | SHIFT.to_bits()).bitcast::<f64x8<S>>() - SHIFT
}
