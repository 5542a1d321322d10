//! Checking the caller's numbers and codes, and packing them row by row.

use std::ops::Range;

use coterie_kernels::mixed::{ABSENT, BLANK, MixedRows, Mixture, Rule, Span};
use coterie_kernels::{Layout, zeroed};

use super::columns::{Kind, RADIX, Route};
use super::{BLANK_CODE, UNSEEN_CODE};
use crate::context::{chunks, ranges, task_rows};
use crate::data::{MAX_MAGNITUDE, check_cell};
use crate::{Context, Error, Result};

/// The caller's matrices.
pub(super) struct Cells<'a, C> {
    pub numbers: &'a [f64],
    pub codes: &'a [C],
    pub layout: Layout,
    pub len: usize,
}

pub(super) fn pack<C: Copy + Into<i32> + Sync>(
    cells: &Cells<'_, C>,
    (mixture, routes): (&Mixture, &[Route]),
    context: &Context,
) -> Result<MixedRows> {
    let (len, width, planes) = (cells.len, mixture.spans.len(), mixture.planes());
    context.reserve(
        len * (8 * width + planes),
        "packing the table",
        "use fewer rows or columns",
    )?;
    let (mut numbers, mut bytes) = (zeroed(len * width), zeroed(len * planes));
    let size = task_rows(4 * planes);
    let mut number_parts = numbers.chunks_mut(size * width.max(1));
    let parts = ranges(len, size).zip(bytes.chunks_mut(size * planes));
    let parts = parts.map(|part| (part, number_parts.next().unwrap_or_default()));
    let found = context.map(parts, |((rows, bytes), numbers)| {
        let mut is_irregular = vec![false; width];
        for route in routes {
            let bytes = bytes.chunks_exact_mut(planes).map(|row| &mut row[route.plane..]);
            if route.kind.range().is_some() {
                let numbers = numbers.chunks_exact_mut(width).map(|row| &mut row[route.slot]);
                let span = mixture.spans[route.slot];
                is_irregular[route.slot] =
                    cells.place(route, span, rows.clone(), numbers.zip(bytes))?;
            } else {
                cells.spell(route, rows.clone(), bytes)?;
            }
        }
        Ok((is_irregular, bytes.contains(&BLANK)))
    })?;
    let is_irregular = (0..width).map(|slot| found.iter().any(|part| part.0[slot])).collect();
    let has_blanks = found.iter().any(|part| part.1);
    let bits = if width == 0 && !has_blanks {
        bits_of(&bytes, mixture, routes, context)?
    } else {
        Vec::new()
    };
    Ok(MixedRows { numbers, bytes, bits, is_irregular, has_blanks })
}

impl<C: Copy + Into<i32>> Cells<'_, C> {
    /// Scales a run of a numeric column. Returns whether some value is blank or outside the span.
    fn place<'o>(
        &self,
        route: &Route,
        span: Span,
        rows: Range<usize>,
        out: impl Iterator<Item = (&'o mut f64, &'o mut [u8])>,
    ) -> Result<bool> {
        let (low, high) = route.kind.range().unwrap_or_default();
        let (values, mut is_irregular) = (&self.numbers[route.source * self.len..], false);
        for (row, (number, bytes)) in rows.zip(out) {
            let value = values[row];
            let mut share = (value - low) / (high - low);
            if !(0.0..=1.0).contains(&share) {
                let is_unranked =
                    value == f64::INFINITY && matches!(route.kind, Kind::Ordinal { .. });
                if !value.is_nan() && !is_unranked {
                    check_cell(row, route.column, value)?;
                }
                share = if value == low { 0.0 } else { share.clamp(-MAX_MAGNITUDE, MAX_MAGNITUDE) };
                is_irregular |= value != low;
            }
            // Adding zero turns -0 into 0, so that equal rows have equal bits.
            (*number, bytes[0]) = (share * span.weight + 0.0, u8::from(!value.is_nan()));
        }
        Ok(is_irregular)
    }

    /// Writes a run of a coded column as digits.
    fn spell<'o>(
        &self,
        route: &Route,
        rows: Range<usize>,
        out: impl Iterator<Item = &'o mut [u8]>,
    ) -> Result<()> {
        let (first, step) = match self.layout {
            Layout::RowMajor => (route.source, self.codes.len() / self.len),
            Layout::ColumnMajor => (route.source * self.len, 1),
        };
        let (levels, digits) = (route.kind.levels(), route.kind.digits());
        for (row, bytes) in rows.zip(out) {
            let mut rest = match self.codes[first + row * step].into() {
                code if (code as u32) < levels => code as u32 + 1,
                BLANK_CODE => continue,
                UNSEEN_CODE => 0,
                code => {
                    let problem = format!("is the code {code}, but there are {levels} levels");
                    return Err(Error::Cell { row, column: route.column, problem });
                }
            };
            for digit in &mut bytes[1..digits] {
                (*digit, rest) = (1 + (rest % RADIX) as u8, rest / RADIX);
            }
            bytes[0] = 1 + rest as u8;
        }
        Ok(())
    }
}

/// One bit a column, if that says everything; otherwise nothing.
fn bits_of(
    bytes: &[u8],
    mixture: &Mixture,
    routes: &[Route],
    context: &Context,
) -> Result<Vec<u64>> {
    let (planes, rule) = (mixture.planes(), mixture.tallies[0].rule);
    // With fewer, bytes are as quick.
    if planes < 8
        || rule == Rule::Indicators
        || mixture.tallies.iter().any(|tally| tally.rule != rule || tally.weight != 1.0)
        || routes.iter().any(|route| route.kind.levels() > 2)
    {
        return Ok(Vec::new());
    }
    let words = planes.div_ceil(64);
    let mut bits = zeroed(bytes.len() / planes * words);
    let fits = context.map(chunks(&mut bits, words * task_rows(planes)), |(start, bits)| {
        let bytes = &bytes[start / words * planes..][..bits.len() / words * planes];
        for (row, bits) in bytes.chunks(planes).zip(bits.chunks_mut(words)) {
            for (bytes, word) in row.chunks(64).zip(bits) {
                *word = (0..).zip(bytes).map(|(at, &byte)| u64::from(byte != ABSENT) << at).sum();
            }
        }
        Ok(bytes.iter().fold(u8::MAX, |least, &byte| least.min(byte)) >= ABSENT)
    })?;
    Ok(if fits.contains(&false) { Vec::new() } else { bits })
}
