//! Every distance between two sets of rows.

use coterie_kernels::{TILE, zeroed};

use super::Space;
use crate::context::{chunks, ranges, task_rows};
use crate::{Context, Result};

/// The distance from each query to each target, one query after another.
pub fn pairwise(queries: &Space<'_>, targets: &Space<'_>, context: &Context) -> Result<Vec<f64>> {
    targets.check_comparable(queries)?;
    let (len, width) = (queries.n_rows(), targets.n_targets());
    let bytes = (len * width).saturating_mul(size_of::<f64>());
    context.reserve(bytes, "a matrix of distances", "pass the rows in batches")?;
    let block = targets.gather((0..width as u32).collect(), context)?;
    // A run of target tiles that stays in the cache while a task's queries pass over it.
    let run = (64 / targets.cycles()).clamp(1, block.n_tiles().min(16));
    let mut distances = zeroed(len * width);
    context.begin("distances", len);
    context.map_with(
        chunks(&mut distances, width * task_rows(targets.cycles() * width.max(TILE))),
        || vec![[0.0; TILE]; run * TILE],
        |buffer, (start, out)| {
            for (start, out) in (start / width..).step_by(TILE).zip(out.chunks_mut(TILE * width)) {
                let listed: Vec<u32> = (start as u32..).take(out.len() / width).collect();
                for tiles in ranges(block.n_tiles(), run) {
                    context.check()?;
                    let buffer = &mut buffer[..listed.len() * tiles.len()];
                    targets.measure((queries, &listed), (&block, tiles.clone()), buffer)?;
                    targets.expand_all(buffer);
                    let columns = tiles.start * TILE..width.min(tiles.end * TILE);
                    for (out, measured) in out.chunks_mut(width).zip(buffer.chunks(tiles.len())) {
                        out[columns.clone()]
                            .copy_from_slice(&measured.as_flattened()[..columns.len()]);
                    }
                }
                context.advance(listed.len());
            }
            Ok(())
        },
    )?;
    Ok(distances)
}
