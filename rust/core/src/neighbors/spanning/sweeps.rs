//! Borůvka's rounds over a given matrix, each one sweep along the rows of its upper triangle.
//!
//! That reads it several times, but in order and on all threads. Prim's algorithm would read half
//! of it across the rows, a cache miss at a time.

use coterie_kernels::{Frontier, Lanes, TILE};

use crate::context::ranges;
use crate::distance::{Block, Space};
use crate::structures::{Merge, UnionFind};
use crate::{Context, Result};

/// The most bands of rows; each keeps its own best edge for every column.
const MOST_BANDS: usize = 32;

/// Rows and tiles that are read together.
const TOGETHER: usize = 4;
const RUN: usize = 32;

const NO_EDGE: Merge = Merge { a: 0, b: 0, height: f64::INFINITY };

/// The edges among `rows`, in no order.
pub(super) fn span(
    space: &Space<'_>,
    rows: Vec<u32>,
    floors: Option<&[f64]>,
    context: &Context,
) -> Result<Vec<Merge>> {
    let (len, block) = (rows.len(), space.gather(rows, context)?);
    let n_bands = (len / 512).clamp(1, MOST_BANDS);
    context.reserve(len * (600 + 40 * n_bands), "a spanning tree", "use fewer rows")?;
    let mut unreached = vec![Frontier::CLOSED; block.n_tiles()];
    for (at, &row) in block.rows().iter().enumerate() {
        unreached[at / TILE].floors[at % TILE] = floors.map_or(0.0, |floors| floors[row as usize]);
    }
    // Only the tiles after the diagonal lie along the rows, so those on it are read once.
    let mut diagonal = vec![[0.0; TILE]; len];
    context.map(
        block.rows().chunks(TILE).zip(diagonal.chunks_mut(TILE)).enumerate(),
        |(tile, (rows, out))| space.measure((space, rows), (&block, tile..tile + 1), out),
    )?;
    // Bands of equal area.
    let band_start = |band: usize| {
        let left = len as f64 * (1.0 - band as f64 / n_bands as f64).sqrt();
        (len - left as usize).next_multiple_of(TOGETHER).min(len)
    };
    let (sets, mut edges, mut owners) =
        (UnionFind::new(len), Vec::new(), vec![[0.0; TILE]; block.n_tiles()]);
    context.begin("spanning tree", len);
    while edges.len() + 1 < len {
        (0..len).for_each(|at| owners.as_flattened_mut()[at] = sets.find(at as u32).into());
        let bands = context.map(0..n_bands, |band| {
            let places = band_start(band)..band_start(band + 1);
            sweep((space, &block, &diagonal), places, (unreached.clone(), &owners), context)
        })?;
        let (mut shortest, before) = (vec![NO_EDGE; len], edges.len());
        for edge in bands.into_iter().flatten() {
            for end in [edge.a, edge.b] {
                let best = &mut shortest[owners.as_flattened()[end as usize] as usize];
                *best = if edge.height < best.height { edge } else { *best };
            }
        }
        for Merge { a, b, height } in shortest.into_iter().filter(|edge| sets.union(edge.a, edge.b))
        {
            edges.push(Merge { a: block.rows()[a as usize], b: block.rows()[b as usize], height });
        }
        if edges.len() == before {
            return Err(Space::infinitely_far());
        }
        context.advance(edges.len() - before);
    }
    Ok(edges)
}

/// The shortest edge to another owner in each row of a band, and in each of its columns.
fn sweep(
    (space, block, diagonal): (&Space<'_>, &Block, &[Lanes<f64>]),
    places: std::ops::Range<usize>,
    (mut columns, owners): (Vec<Frontier>, &[Lanes<f64>]),
    context: &Context,
) -> Result<Vec<Merge>> {
    let (mut edges, mut buffer) = (Vec::new(), vec![[0.0; TILE]; TOGETHER * RUN]);
    for first in places.clone().step_by(TOGETHER) {
        context.check()?;
        let group = first..places.end.min(first + TOGETHER);
        let mut found = [NO_EDGE; TOGETHER];
        let later = group.end.div_ceil(TILE);
        let runs =
            ranges(block.n_tiles() - later, RUN).map(|run| later + run.start..later + run.end);
        for tiles in std::iter::once(first / TILE..later).chain(runs) {
            let out = &mut buffer[..group.len() * tiles.len()];
            match tiles.start < later {
                true => out.copy_from_slice(&diagonal[group.clone()]),
                false => space.measure(
                    (space, &block.rows()[group.clone()]),
                    (block, tiles.clone()),
                    out,
                )?,
            }
            for ((at, distances), edge) in
                group.clone().zip(out.chunks(tiles.len())).zip(&mut found)
            {
                let source =
                    (at as u32, columns[at / TILE].floors[at % TILE], owners.as_flattened()[at]);
                let targets = (&mut columns[tiles.clone()], &owners[tiles.clone()]);
                if let Some(place) = Frontier::offer(targets, source, distances, &mut edge.height) {
                    (edge.a, edge.b) = (at as u32, (tiles.start * TILE + place) as u32);
                }
            }
        }
        edges.extend(found);
    }
    edges.extend((places.start..block.rows().len()).map(|at| {
        let (tile, lane) = (&columns[at / TILE], at % TILE);
        Merge { a: tile.sources[lane], b: at as u32, height: tile.reach[lane] }
    }));
    Ok(edges)
}
