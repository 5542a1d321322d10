//! Prim's algorithm: the tree takes in the nearest row, one at a time.

use coterie_kernels::{Frontier, TILE, span_few};

use crate::context::{chunks, task_rows};
use crate::distance::Space;
use crate::structures::Merge;
use crate::{Context, Result};

/// One kernel grows the whole tree while the rows, times four more than their columns, are at most
/// this. It drops no row that has joined.
const MOST_IN_ONE_CALL: usize = 4096;

/// A row outside the tree, with its reach, its source and its floor.
type Waiting = (u32, f64, u32, f64);

/// The edges among `rows`, with reduced heights, in the order in which they are found.
pub(crate) fn grow(
    space: &Space<'_>,
    rows: Vec<u32>,
    floors: Option<&[f64]>,
    context: &Context,
) -> Result<Vec<Merge>> {
    context.reserve(96 * rows.len(), "a spanning tree", "use fewer rows")?;
    context.begin("spanning tree", rows.len());
    if let (Space::Vectors(vectors), None) = (space, floors)
        && vectors.norm().is_euclidean()
        && rows.len() * (vectors.rows().width + 4) <= MOST_IN_ONE_CALL
    {
        let block = space.gather(rows, context)?;
        let (rows, edges) = (block.rows(), span_few(block.coordinates(), block.rows().len()));
        let named = |(a, b, height): (usize, usize, f64)| Merge { a: rows[a], b: rows[b], height };
        return Ok(edges.into_iter().map(named).collect());
    }
    let floor = |row: u32| floors.map_or(0.0, |floors| floors[row as usize]);
    let Some((&(mut newest), rest)) = rows.split_first() else { return Ok(Vec::new()) };
    let mut waiting: Vec<Waiting> =
        rest.iter().map(|&row| (row, f64::INFINITY, 0, floor(row))).collect();
    let mut edges = Vec::with_capacity(rest.len());
    let task_tiles = task_rows(2 * space.cycles()) / TILE;
    while !waiting.is_empty() {
        let block = space.gather(waiting.iter().map(|row| row.0).collect(), context)?;
        let mut frontier = vec![Frontier::CLOSED; block.n_tiles()];
        for (at, &(_, reach, source, floor)) in waiting.iter().enumerate() {
            let (tile, lane) = (&mut frontier[at / TILE], at % TILE);
            (tile.reach[lane], tile.sources[lane], tile.floors[lane]) = (reach, source, floor);
        }
        let mut distances = vec![[0.0; TILE]; block.n_tiles()];
        // Rows that have joined are dropped from the block once they are a quarter of it.
        for _ in 0..(waiting.len() / 4).max(TILE / 4).min(waiting.len()) {
            let tasks = chunks(&mut frontier, task_tiles).zip(distances.chunks_mut(task_tiles));
            let nearest = context.map(tasks, |((first, tiles), distances)| {
                space.measure(
                    (space, &[newest]),
                    (&block, first..first + tiles.len()),
                    distances,
                )?;
                let found = Frontier::relax(tiles, (newest, floor(newest)), distances);
                Ok(found.map(|(place, reach)| (first * TILE + place, reach)))
            })?;
            let nearest = nearest.into_iter().flatten().min_by(|a, b| a.1.total_cmp(&b.1));
            let (place, height) = nearest.ok_or_else(Space::infinitely_far)?;
            let (tile, lane) = (&mut frontier[place / TILE], place % TILE);
            newest = block.rows()[place];
            edges.push(Merge { a: tile.sources[lane], b: newest, height });
            (tile.reach[lane], tile.floors[lane]) = (f64::INFINITY, f64::INFINITY);
            context.step()?;
        }
        let state = block.rows().iter().enumerate().map(|(at, &row)| {
            let (tile, lane) = (&frontier[at / TILE], at % TILE);
            (row, tile.reach[lane], tile.sources[lane], tile.floors[lane])
        });
        waiting = state.filter(|row| row.3.is_finite()).collect();
    }
    Ok(edges)
}
