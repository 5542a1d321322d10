//! Putting columns on one scale.
//!
//! One pass finds each column's mean and range, and a second its spread around that mean, in units
//! of the range, so that no square overflows or vanishes. NaN is a blank: it is skipped, and kept.

use coterie_kernels::scaling::{Moments, add_moments, rescale_double, rescale_single};
use coterie_kernels::{Floats, Layout, Rows, TILE, zeroed};

use crate::context::{chunks, ranges, task_rows};
use crate::data::{MAX_MAGNITUDE, Weights, check_cell, check_shape};
use crate::error::require;
use crate::{Context, Result};

/// Values that are laid out, or rescaled by one pattern, at a time: they fit in the nearest cache.
const RUN: usize = 2048;

/// What a column is divided by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spread {
    /// The mean absolute deviation from the mean, which is subtracted.
    MeanAbsolute,
    /// The standard deviation, without Bessel's correction. The mean is subtracted.
    Standard,
    /// The range. The least value is subtracted.
    Range,
}

/// Each column becomes `(value - centre) / scale`.
#[derive(Clone, Debug)]
pub struct Scaling {
    /// 0 for a column of blanks.
    pub centres: Vec<f64>,
    /// 1 for a column without spread.
    pub scales: Vec<f64>,
}

/// Values in the precision and the order of those they came from.
#[derive(Clone, Debug)]
pub enum Rescaled {
    /// Single precision.
    F32(Vec<f32>),
    /// Double precision.
    F64(Vec<f64>),
}

impl Scaling {
    /// Measures the columns. A row without weight has no say, in the range either.
    pub fn fit(
        rows: &Rows<'_>,
        spread: Spread,
        weights: Option<&[f64]>,
        context: &Context,
    ) -> Result<Self> {
        check_shape(rows.len, rows.width)?;
        let weights = Weights::new(weights, rows.len)?;
        context.begin("measuring columns", 2 * rows.len);
        let first = moments(rows, &weights, &vec![(0.0, 1.0); rows.width], context)?;
        if first.iter().any(|column| column.low < -MAX_MAGNITUDE || column.high > MAX_MAGNITUDE) {
            check_cells(rows, context)?;
        }
        let frame = |column: &Moments| match column.high - column.low {
            _ if column.weight == 0.0 => (0.0, 1.0),
            0.0 => (column.low, 1.0),
            range if spread == Spread::Range => (column.low, range),
            range => (column.sum / column.weight, range.max(f64::MIN_POSITIVE)),
        };
        let (mut centres, mut scales): (Vec<f64>, Vec<f64>) = first.iter().map(frame).unzip();
        if spread != Spread::Range {
            let frames = Vec::from_iter(centres.iter().zip(&scales).map(|(&c, s)| (c, s.recip())));
            for (at, column) in moments(rows, &weights, &frames, context)?.iter().enumerate() {
                // What rounding left of the mean.
                let excess = column.sum / column.weight;
                let share = match spread {
                    Spread::Standard => (column.squared / column.weight - excess * excess).sqrt(),
                    _ => column.absolute / column.weight,
                };
                if share * scales[at] > 0.0 {
                    centres[at] += excess * scales[at];
                    scales[at] *= share;
                }
            }
        }
        Ok(Self { centres, scales })
    }

    /// The rows on the common scale or, to `undo` that, on their own again.
    pub fn apply(&self, rows: &Rows<'_>, undo: bool, context: &Context) -> Result<Rescaled> {
        check_shape(rows.len, rows.width)?;
        require!(
            self.centres.len() == rows.width && self.scales.len() == rows.width,
            "center_",
            "and scale_ must have a value for each of the {} columns",
            rows.width
        );
        let how = (undo, MAX_MAGNITUDE);
        Ok(match rows.values {
            Floats::F32(all) => Rescaled::F32(self.map(rows, context, |at, pattern, out| {
                rescale_single(&all[at..][..out.len()], pattern, how, out)
            })?),
            Floats::F64(all) => Rescaled::F64(self.map(rows, context, |at, pattern, out| {
                rescale_double(&all[at..][..out.len()], pattern, how, out)
            })?),
        })
    }

    /// Runs `rescale` over runs of the output, given their start and their centres and scales.
    fn map<T: bytemuck::Pod + Send>(
        &self,
        rows: &Rows<'_>,
        context: &Context,
        rescale: impl Fn(usize, (&[f64], &[f64]), &mut [T]) -> bool + Sync,
    ) -> Result<Vec<T>> {
        let Rows { len, width, layout, .. } = *rows;
        context.reserve(
            len * width * size_of::<T>(),
            "the rescaled rows",
            "pass them in batches",
        )?;
        let mut out = zeroed(len * width);
        let fits = if layout == Layout::RowMajor {
            let repeats = (RUN / 4).div_ceil(width).min(len);
            let (centres, scales) = (self.centres.repeat(repeats), self.scales.repeat(repeats));
            let tasks = chunks(&mut out, width * task_rows(2 * width));
            context.map(tasks, |(start, out)| Ok(rescale(start, (&centres, &scales), out)))?
        } else {
            context.map(chunks(&mut out, task_rows(2)), |(mut start, mut out)| {
                let mut fits = true;
                while let Some(run) = out
                    .split_off_mut(..out.len().min(len - start % len))
                    .filter(|run| !run.is_empty())
                {
                    let [centres, scales] =
                        [&self.centres, &self.scales].map(|all| [all[start / len]; 4 * TILE]);
                    fits &= rescale(start, (&centres, &scales), run);
                    start += run.len();
                }
                Ok(fits)
            })?
        };
        if fits.contains(&false) {
            check_cells(rows, context)?;
        }
        Ok(out)
    }
}

fn moments(
    rows: &Rows<'_>,
    weights: &Weights<'_>,
    frames: &[(f64, f64)],
    context: &Context,
) -> Result<Vec<Moments>> {
    let (width, columns) = (rows.width, Vec::from_iter(0..rows.width));
    let run = (RUN / width).next_multiple_of(TILE).clamp(TILE, rows.len.next_multiple_of(TILE));
    let scratch =
        || (vec![[0.0; TILE]; run / TILE * width], vec![[0.0; TILE]; run / TILE], Vec::new());
    let parts = context.map_with(
        ranges(rows.len, task_rows(2 * width)),
        scratch,
        |(tiles, lanes, listed), task| {
            let mut moments = vec![Moments::NONE; width];
            for start in task.clone().step_by(run) {
                let span = start..task.end.min(start + run);
                let lanes = &mut lanes[..span.len().div_ceil(TILE)];
                let (used, spare) = lanes.as_flattened_mut().split_at_mut(span.len());
                match weights.values() {
                    Some(all) => used.copy_from_slice(&all[span.clone()]),
                    None => used.fill(1.0),
                }
                spare.fill(0.0);
                listed.clear();
                listed.extend(span.start as u32..span.end as u32);
                rows.pack(listed, &columns, tiles);
                add_moments(tiles, lanes, frames, &mut moments);
            }
            context.advance(task.len());
            Ok(moments)
        },
    )?;
    let column = |at: usize| parts.iter().fold(Moments::NONE, |total, part| total.join(part[at]));
    Ok((0..width).map(column).collect())
}

/// Fails at the first value that is neither blank nor in range.
fn check_cells(rows: &Rows<'_>, context: &Context) -> Result<()> {
    context.map(ranges(rows.len, task_rows(4 * rows.width)), |span| {
        let cells = span.flat_map(|row| (0..rows.width).map(move |column| (row, column)));
        let cells = cells.map(|(row, column)| (row, column, rows.value(row, column)));
        cells
            .filter(|cell| !cell.2.is_nan())
            .try_for_each(|(row, column, value)| check_cell(row, column, value))
    })?;
    Ok(())
}
