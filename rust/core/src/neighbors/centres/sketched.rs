//! Assignment through sketches, on any number of columns.
//!
//! Once the clusters begin to settle, rows are grouped by cluster. A tile then lies in one region,
//! and keeps for each centre a bound in the manner of Elkan (2003), so that far centres are passed
//! over until they have drifted. Bounds for single rows would cost more than they save.

use coterie_kernels::{Precision, Rows, Sketcher, TILE, Workspace, as_atomics, zeroed};

use super::assignment::{record, unassigned};
use crate::context::{chunks, task_rows};
use crate::neighbors::Sketch;
use crate::{Context, Result};

/// Rows assigned first, when there is one pass only, to see which precision suits the rest.
const TRIAL_ROWS: usize = 4 * TILE;

#[derive(Debug)]
pub(super) struct Sketched {
    pub sketch: Sketch,
    /// The row at each position.
    order: Vec<u32>,
    /// Once rows are grouped, each tile's gap to each centre, as of the `previous` centres.
    gaps: Vec<f32>,
    previous: Vec<f64>,
    passes_left: usize,
    last_moved: usize,
    moved_since_grouping: usize,
}

/// Rough processor cycles to compare a row with every centre.
fn row_cycles(sketcher: &Sketcher, n_centres: usize) -> usize {
    (n_centres + 8) * (sketcher.height() + 4) / 32
}

/// Whether measuring exactly cost more cycles than bytes saved over `f32`.
fn is_too_coarse(
    sketcher: &Sketcher,
    (n_rows, width): (usize, usize),
    n_centres: usize,
    measured: usize,
) -> bool {
    let saved = n_rows * width * (n_centres + 12) * 3 / 128;
    sketcher.precision() == Precision::Byte && measured * (width / 4 + 40) > saved
}

impl Sketched {
    pub(super) fn new(
        sketcher: Sketcher,
        rows: &Rows<'_>,
        passes: usize,
        context: &Context,
    ) -> Result<Self> {
        let order: Vec<u32> = (0..rows.len as u32).collect();
        Ok(Self {
            sketch: Sketch::new(sketcher, rows, &order, context)?,
            order,
            gaps: Vec::new(),
            previous: Vec::new(),
            passes_left: passes,
            last_moved: rows.len,
            moved_since_grouping: rows.len,
        })
    }

    /// Returns how many rows moved.
    pub(super) fn assign(
        &mut self,
        rows: &Rows<'_>,
        values: &[f64],
        (labels, by_position): (&mut [u32], &mut Vec<u32>),
        context: &Context,
    ) -> Result<usize> {
        let n_centres = values.len() / rows.width;
        let stride = n_centres.next_multiple_of(16);
        if by_position.is_empty() || self.previous.len() != values.len() {
            *by_position = unassigned(rows.len);
            self.gaps.clear();
            self.moved_since_grouping = rows.len;
        } else if self.should_group(rows, n_centres) {
            self.group(labels, n_centres, by_position);
            self.sketch.refill(rows, &self.order, context)?;
            self.gaps = zeroed(rows.len.div_ceil(TILE) * stride);
        }
        let Sketch { sketcher, tiles } = &self.sketch;
        let mut centres = sketcher.centres(values);
        if !self.gaps.is_empty() {
            sketcher.note_drift(&mut centres, &self.previous);
        }
        let (labels, size) = (as_atomics(labels), task_rows(row_cycles(sketcher, n_centres)));
        let mut gaps = self.gaps.chunks_mut(size / TILE * stride);
        let tasks = chunks(by_position, size).map(|task| (task, gaps.next().unwrap_or_default()));
        let counts = context.map_with(
            tasks,
            || Workspace::new(n_centres),
            |work, ((start, known), gaps)| {
                let (mut moved, mut measured, mut found) = (0, 0, [0; TILE]);
                let mut gaps = gaps.chunks_mut(stride);
                for (tile, known) in (start / TILE..).zip(known.chunks_mut(TILE)) {
                    let (listed, found) =
                        (&self.order[tile * TILE..][..known.len()], &mut found[..known.len()]);
                    found.copy_from_slice(known);
                    measured += sketcher.nearest(
                        (tiles.tile(tile), rows, listed),
                        &centres,
                        gaps.next(),
                        work,
                        found,
                    );
                    moved += record(found, known, listed, labels);
                }
                Ok((moved, measured))
            },
        )?;
        let (moved, measured) =
            counts.iter().fold((0, 0), |sum, part| (sum.0 + part.0, sum.1 + part.1));
        self.passes_left = self.passes_left.saturating_sub(1);
        if self.passes_left > 0
            && is_too_coarse(sketcher, (rows.len, rows.width), n_centres, measured)
        {
            self.sketch = Sketch::new(sketcher.finer(), rows, &self.order, context)?;
        }
        values.clone_into(&mut self.previous);
        self.last_moved = moved;
        self.moved_since_grouping += moved;
        Ok(moved)
    }

    fn should_group(&self, rows: &Rows<'_>, n_centres: usize) -> bool {
        let sketcher = &self.sketch.sketcher;
        let grouping_cycles = 50 + 3 * rows.width;
        let gaps_are_small = n_centres <= 64 * (sketcher.height() + 16);
        let is_settling =
            self.last_moved < rows.len / 4 && self.moved_since_grouping > rows.len / 2;
        let pays = self.passes_left >= 8 && 4 * row_cycles(sketcher, n_centres) >= grouping_cycles;
        gaps_are_small && is_settling && pays && rows.len >= TILE / 4 * n_centres
    }

    /// Orders the rows by cluster, with a counting sort.
    fn group(&mut self, labels: &[u32], n_centres: usize, by_position: &mut [u32]) {
        let mut cursors = vec![0; n_centres];
        labels.iter().for_each(|&label| cursors[label as usize] += 1);
        let mut start = 0;
        for (label, cursor) in (0..).zip(&mut cursors) {
            by_position[start..][..*cursor].fill(label);
            start += std::mem::replace(cursor, start);
        }
        for (row, &label) in (0..).zip(labels) {
            self.order[cursors[label as usize]] = row;
            cursors[label as usize] += 1;
        }
        self.moved_since_grouping = 0;
    }
}

/// The nearest centre of each row, sketching a tile at a time and keeping nothing.
pub(super) fn assign_once(
    sketcher: &Sketcher,
    rows: &Rows<'_>,
    values: &[f64],
    context: &Context,
) -> Result<Vec<u32>> {
    let n_centres = values.len() / rows.width;
    let assign = |sketcher: &Sketcher, first_row: usize, labels: &mut [u32]| -> Result<usize> {
        let centres = sketcher.centres(values);
        let tasks = chunks(labels, task_rows(2 * rows.width + row_cycles(sketcher, n_centres)));
        let scratch = || (Workspace::new(n_centres), sketcher.tiles(TILE));
        let measured = context.map_with(tasks, scratch, |(work, tile), (start, labels)| {
            let each_tile = chunks(labels, TILE).map(|(offset, labels)| {
                let listed: [u32; TILE] =
                    std::array::from_fn(|i| (first_row + start + offset + i) as u32);
                sketcher.pack(rows, &listed[..labels.len()], tile.columns_mut());
                sketcher.nearest((tile.columns(), rows, &listed), &centres, None, work, labels)
            });
            Ok(each_tile.sum::<usize>())
        })?;
        Ok(measured.iter().sum())
    };
    let mut labels = zeroed(rows.len);
    let is_final = sketcher.precision() == Precision::Float || rows.len <= 4 * TRIAL_ROWS;
    let (trial, rest) = labels.split_at_mut(if is_final { rows.len } else { TRIAL_ROWS });
    let measured = assign(sketcher, 0, trial)?;
    if !is_final {
        let is_coarse = is_too_coarse(sketcher, (TRIAL_ROWS, rows.width), n_centres, measured);
        assign(&if is_coarse { sketcher.finer() } else { sketcher.clone() }, TRIAL_ROWS, rest)?;
    }
    Ok(labels)
}
