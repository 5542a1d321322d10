//! Every distance between two sets of rows, or within one.

use coterie_kernels::{Lanes, TILE, zeroed};

use super::{Block, Space};
use crate::context::{chunks, ranges, task_rows};
use crate::{Context, Result};

/// Laying out a query costs about as much as measuring it against this many targets.
const LAYOUT_COST: usize = 16;

/// A distance that takes more cycles than this is quicker copied across the diagonal.
const COPY_CYCLES: usize = 4;

/// The distance from each query to each target, one query after another.
pub fn pairwise(queries: &Space<'_>, targets: &Space<'_>, context: &Context) -> Result<Vec<f64>> {
    targets.check_comparable(queries)?;
    let (len, width) = (queries.n_rows(), targets.n_targets());
    let mut distances = allocate(len * width, context)?;
    // A few targets would leave many lanes idle, so the queries then take the lanes.
    let is_turned = matches!(targets, Space::Vectors(_) | Space::Table(_))
        && width + LAYOUT_COST < width.next_multiple_of(TILE).min(2 * TILE);
    let all: Vec<u32> = (0..width as u32).collect();
    let block = if is_turned { None } else { Some(targets.gather(all.clone(), context)?) };
    context.begin("distances", len);
    let tasks = chunks(&mut distances, width * task_rows(targets.cycles() * width.max(8)));
    context.map_with(tasks, Vec::new, |buffer, (start, out)| {
        for (offset, out) in chunks(out, TILE * width) {
            let first_row = (start + offset) / width;
            if let Some(block) = &block {
                let mut rows = Vec::from_iter(out.chunks_mut(width));
                fill((queries, first_row), (targets, block), &mut rows, buffer, context)?;
                continue;
            }
            let listed = (first_row as u32..).take(out.len() / width).collect();
            buffer.resize(width, [0.0; TILE]);
            queries.measure((targets, &all), (&queries.gather(listed, context)?, 0..1), buffer)?;
            targets.expand_all(buffer);
            for (lane, out) in out.chunks_mut(width).enumerate() {
                out.iter_mut().zip(&*buffer).for_each(|(out, measured)| *out = measured[lane]);
            }
            context.advance(TILE);
        }
        Ok(())
    })?;
    Ok(distances)
}

/// The distance between every two rows, exactly symmetric and with a diagonal of zeros.
pub fn square(space: &Space<'_>, context: &Context) -> Result<Vec<f64>> {
    space.check_for_fitting()?;
    // These kernels give the same bits either way round.
    if matches!(space, Space::Vectors(_) | Space::Table(_)) && space.cycles() <= COPY_CYCLES {
        return pairwise(space, space, context);
    }
    let len = space.n_rows();
    let mut distances = allocate(len * len, context)?;
    let halves = distances.chunks_mut(len).enumerate().map(|(row, out)| out.split_at_mut(row + 1));
    let (mut lower, mut upper): (Vec<_>, Vec<_>) = halves.unzip();
    fill_upper(space, &mut upper, context)?;
    context.map(chunks(&mut lower, TILE), |(first_row, rows)| {
        // Eight columns at a time, so that whole cache lines are written.
        for columns in ranges(first_row + rows.len(), 8) {
            let sources = &upper[columns.clone()];
            for (row, out) in (first_row..).zip(rows.iter_mut()) {
                for (column, source) in (columns.start..row).zip(sources) {
                    out[column] = source[row - column - 1];
                }
            }
        }
        Ok(())
    })?;
    Ok(distances)
}

/// The distance from each row to each later one, one row after another.
pub fn condensed(space: &Space<'_>, context: &Context) -> Result<Vec<f64>> {
    space.check_for_fitting()?;
    let len = space.n_rows();
    let mut distances = allocate(len * (len - 1) / 2, context)?;
    let mut rest = distances.as_mut_slice();
    let rows = (0..len).rev().filter_map(|later| rest.split_off_mut(..later));
    fill_upper(space, &mut Vec::from_iter(rows), context)?;
    Ok(distances)
}

fn allocate(count: usize, context: &Context) -> Result<Vec<f64>> {
    let bytes = count.saturating_mul(size_of::<f64>());
    let remedy =
        "pass the rows in batches, or give them to a method as they are: it needs no matrix";
    context.reserve(bytes, "a matrix of distances", remedy)?;
    Ok(zeroed(count))
}

/// Fills each row's distances to the rows after it.
fn fill_upper(space: &Space<'_>, rows: &mut [&mut [f64]], context: &Context) -> Result<()> {
    let len = rows.len();
    let block = space.gather((0..len as u32).collect(), context)?;
    context.begin("distances", len);
    // Threads take the first tasks in large batches, so the short rows go first.
    let mut tasks = Vec::from_iter(chunks(rows, task_rows(space.cycles() * len / 2)));
    tasks.reverse();
    context.map_with(tasks.into_iter(), Vec::new, |buffer, (start, rows)| {
        chunks(rows, TILE).try_for_each(|(offset, rows)| {
            fill((space, start + offset), (space, &block), rows, buffer, context)
        })
    })?;
    Ok(())
}

/// Fills up to a tile of rows, each with its distances to as many of the last targets as it holds.
/// The first row is the longest.
fn fill(
    (queries, first_row): (&Space<'_>, usize),
    (targets, block): (&Space<'_>, &Block),
    rows: &mut [&mut [f64]],
    buffer: &mut Vec<Lanes<f64>>,
    context: &Context,
) -> Result<()> {
    let width = block.rows().len();
    let listed = Vec::from_iter((first_row as u32..).take(rows.len()));
    // A run of target tiles that stays in the cache while the queries pass over it.
    let run = (8 / targets.cycles()).max(targets.tiles_together());
    for first_tile in ((width - rows[0].len()) / TILE..block.n_tiles()).step_by(run) {
        context.check()?;
        let tiles = first_tile..block.n_tiles().min(first_tile + run);
        let (start, end) = (tiles.start * TILE, width.min(tiles.end * TILE));
        buffer.resize(listed.len() * tiles.len(), [0.0; TILE]);
        targets.measure((queries, &listed), (block, tiles.clone()), buffer)?;
        targets.expand_all(buffer);
        for (out, measured) in rows.iter_mut().zip(buffer.chunks(tiles.len())) {
            let skipped = width - out.len();
            let from = start.max(skipped);
            if from < end {
                let measured = &measured.as_flattened()[from - start..end - start];
                out[from - skipped..end - skipped].copy_from_slice(measured);
            }
        }
    }
    context.advance(rows.len());
    Ok(())
}
