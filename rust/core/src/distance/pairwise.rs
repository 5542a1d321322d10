//! Every distance between two sets of rows.

use coterie_kernels::{Lanes, TILE, zeroed};

use super::Space;
use crate::context::{chunks, ranges, task_rows};
use crate::{Context, Result};

/// Laying out a query costs about as much as measuring it against this many targets.
const LAYOUT_COST: usize = 16;

/// Fills the distances of some queries, given scratch memory.
type Fill<'a> = dyn Fn(Vec<u32>, &mut Vec<Lanes<f64>>, &mut [f64]) -> Result<()> + Sync + 'a;

/// The distance from each query to each target, one query after another.
pub fn pairwise(queries: &Space<'_>, targets: &Space<'_>, context: &Context) -> Result<Vec<f64>> {
    targets.check_comparable(queries)?;
    let (len, width) = (queries.n_rows(), targets.n_targets());
    let bytes = (len * width).saturating_mul(size_of::<f64>());
    context.reserve(bytes, "a matrix of distances", "pass the rows in batches")?;
    let mut distances = zeroed(len * width);
    context.begin("distances", len);
    let tasks = chunks(&mut distances, width * task_rows(targets.cycles() * width.max(8)));
    let each_tile = |fill: &Fill<'_>| {
        context.map_with(tasks, Vec::new, |buffer, (start, out)| {
            for (offset, out) in chunks(out, TILE * width) {
                let first_row = ((start + offset) / width) as u32;
                fill((first_row..).take(out.len() / width).collect(), buffer, out)?;
                context.advance(TILE);
            }
            Ok(())
        })
    };
    if matches!(targets, Space::Vectors(_))
        && width + LAYOUT_COST < width.next_multiple_of(TILE).min(2 * TILE)
    {
        // The targets would leave many lanes idle, so the queries take the lanes.
        let all: Vec<u32> = (0..width as u32).collect();
        each_tile(&|listed, buffer, out| {
            buffer.resize(width, [0.0; TILE]);
            queries.measure((targets, &all), (&queries.gather(listed, context)?, 0..1), buffer)?;
            targets.expand_all(buffer);
            for (lane, out) in out.chunks_mut(width).enumerate() {
                out.iter_mut().zip(&*buffer).for_each(|(out, measured)| *out = measured[lane]);
            }
            Ok(())
        })?;
    } else {
        let block = targets.gather((0..width as u32).collect(), context)?;
        // A run of target tiles that stays in the cache while the queries pass over it.
        let run = (8 / targets.cycles()).max(1);
        each_tile(&|listed, buffer, out| {
            for tiles in ranges(block.n_tiles(), run) {
                context.check()?;
                buffer.resize(listed.len() * tiles.len(), [0.0; TILE]);
                targets.measure((queries, &listed), (&block, tiles.clone()), buffer)?;
                targets.expand_all(buffer);
                let columns = tiles.start * TILE..width.min(tiles.end * TILE);
                for (out, measured) in out.chunks_mut(width).zip(buffer.chunks(tiles.len())) {
                    out[columns.clone()].copy_from_slice(&measured.as_flattened()[..columns.len()]);
                }
            }
            Ok(())
        })?;
    }
    Ok(distances)
}
