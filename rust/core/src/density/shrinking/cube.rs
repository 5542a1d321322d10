//! Rows in the unit cube, and the grids over it.

use coterie_kernels::{Rows, zeroed};

use crate::context::{chunks, task_rows};
use crate::data::{MAX_MAGNITUDE, Matrix, Weights};
use crate::structures::sparse_grid::{Extents, Grouping, Lattice, Search, Surroundings};
use crate::{Context, Result};

/// Cells at which a grid's crowding is measured.
const PROBES: usize = 255;

/// The rows, one after another, with the box mapped to the unit cube. A column without extent is 0.
pub fn in_unit_cube(matrix: &Matrix<'_>, extents: &Extents, context: &Context) -> Result<Vec<f64>> {
    extents.check_width(matrix.width())?;
    let len = matrix.n_rows() * matrix.width();
    context.reserve(8 * len, "a working copy of the rows", "use fewer rows")?;
    let mut positions = zeroed(len);
    update(&mut positions, (matrix, extents), |_, value, ends| unit(value, ends), context)?;
    Ok(positions)
}

/// Puts positions in the units of the rows that they came from. One that has not moved is exact.
pub(super) fn restore(
    positions: &mut [f64],
    source: (&Matrix<'_>, &Extents),
    context: &Context,
) -> Result<()> {
    let moved = |at, value, ends: (f64, f64)| value + (at - unit(value, ends)) * (ends.1 - ends.0);
    update(positions, source, moved, context)
}

#[inline]
fn unit(value: f64, (low, high): (f64, f64)) -> f64 {
    if low < high {
        ((value - low) / (high - low)).clamp(-MAX_MAGNITUDE, MAX_MAGNITUDE)
    } else {
        0.0
    }
}

/// Replaces each position by a function of it, the row's value and the column's ends.
fn update(
    positions: &mut [f64],
    (matrix, extents): (&Matrix<'_>, &Extents),
    new: impl Fn(f64, f64, (f64, f64)) -> f64 + Sync,
    context: &Context,
) -> Result<()> {
    let (rows, width) = (matrix.rows(), matrix.width());
    let tasks = chunks(positions, width * task_rows(4 * width));
    context.map_with(
        tasks,
        || rows.scratch(),
        |scratch, (start, positions)| {
            for (row, out) in (start / width..).zip(positions.chunks_exact_mut(width)) {
                for ((out, &value), &ends) in
                    out.iter_mut().zip(rows.load(row, scratch)).zip(extents.ends())
                {
                    *out = new(*out, value, ends);
                }
            }
            Ok(())
        },
    )?;
    Ok(())
}

/// The cells of positions, on a grid of `n_cells` a side that may be offset by half a cell.
pub(super) fn place(
    positions: Rows<'_>,
    n_cells: usize,
    is_offset: bool,
    context: &Context,
) -> Result<Grouping> {
    let overhang = if is_offset { 0.5 / n_cells as f64 } else { 0.0 };
    let extents = Extents::new(vec![(-overhang, 1.0 + overhang); positions.width])?;
    let sides = vec![n_cells + usize::from(is_offset); positions.width];
    Lattice::new(extents, &sides)?.place(positions, context)
}

/// How many of the rising `grids` give the median row at least `share` of all weight in its own and
/// the touching cells. It is found by bisection.
pub(super) fn count_crowded(
    (positions, weights): (Rows<'_>, &Weights<'_>),
    grids: &[usize],
    share: f64,
    context: &Context,
) -> Result<usize> {
    let (mut low, mut high) = (0, grids.len());
    while low < high {
        let middle = low.midpoint(high);
        let placed = place(positions, grids[middle], false, context)?;
        let counts = placed.into_grid(|row| weights.of(row), context)?;
        let (cells, counts) = (counts.cells(), counts.values());
        let total: f64 = counts.iter().sum();
        // Probes at equal steps of weight through the sorted cells stand for the rows.
        let (mut probes, mut passed) = (Vec::new(), 0.0);
        for (cell, count) in counts.iter().enumerate() {
            passed += count;
            probes.resize(((passed / total * PROBES as f64).round() as usize).min(PROBES), cell);
        }
        let near = Surroundings::new(cells, PROBES, context)?;
        let crowded = context.map_with(probes.chunks(32), Search::default, |search, probes| {
            let is_crowded = |&&cell: &&usize| {
                let found = near.of(cells.at(cell), cells.len(), search);
                found.iter().map(|&other| counts[other]).sum::<f64>() >= share * total
            };
            Ok(probes.iter().filter(is_crowded).count())
        })?;
        let is_crowded = 2 * crowded.iter().sum::<usize>() > PROBES;
        (low, high) = if is_crowded { (middle + 1, high) } else { (low, middle) };
    }
    Ok(low)
}
