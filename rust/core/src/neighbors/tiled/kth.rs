//! The distance from each row to its k-th nearest, for a small k.
//!
//! Most of a row's nearest are in its own tile, and those are ranked for all 64 rows at once. The
//! few that other tiles add are inserted one at a time.

use coterie_kernels::{TILE, first_lanes, lanes_of, least_in_each_lane};

use super::Side;
use super::prober::Part;
use super::walker::Walker;
use crate::context::chunks;
use crate::{Context, Result};

/// Beyond this, a heap is quicker than a sorted list.
pub(in crate::neighbors) const MOST_RANKED: usize = TILE;

impl Side<'_> {
    /// The reduced distance by position. A row is the first of its own nearest.
    pub(in crate::neighbors) fn kth_distances(
        self,
        k: usize,
        context: &Context,
    ) -> Result<Vec<f64>> {
        let mut distances = coterie_kernels::zeroed(self.tiled.shape.n_rows);
        let lanes_in = |tile: usize| first_lanes(self.tiled.shape.n_rows - tile * TILE);
        let scratch =
            || (Walker::new(self, self, 0.0, context), vec![[0.0; TILE]; k], vec![0.0; k * TILE]);
        let tasks = chunks(&mut distances, self.task_tiles() * TILE);
        context.map_with(tasks, scratch, |(walker, ranks, lists), (first, distances)| {
            context.advance(distances.len());
            for (tile, out) in (first / TILE..).zip(distances.chunks_mut(TILE)) {
                let own = Part { tile, lanes: lanes_in(tile) };
                (walker.prober.radii, walker.prober.keeps_distances) =
                    ([f64::INFINITY; TILE], true);
                walker.prober.probe(own, own)?;
                let pairs = &mut walker.prober.hits.reduced[..out.len()];
                pairs.iter_mut().enumerate().for_each(|(lane, row)| row[lane] = 0.0);
                // Distances are symmetric, so a row's may be read down its lane.
                least_in_each_lane(pairs, ranks);
                for (lane, list) in lists.chunks_mut(k).enumerate() {
                    list.iter_mut().zip(&*ranks).for_each(|(out, rank)| *out = rank[lane]);
                    // Ties cannot change the answer, and there may be very many.
                    walker.prober.radii[lane] = list[k - 1].next_down();
                }
                walker.shrink(own.lanes);
                walker.start(tile, own.lanes);
                while let Some(visit) = walker
                    .next(|node| if node.level == 0 && node.index == tile { 0 } else { own.lanes })
                {
                    if visit.node.level > 0 {
                        walker.open(visit);
                        continue;
                    }
                    let (prober, target) = (&mut walker.prober, visit.node.index);
                    let found = prober.probe(
                        Part { tile, lanes: visit.lanes },
                        Part { tile: target, lanes: lanes_in(target) },
                    )?;
                    for lane in lanes_of(found) {
                        let list = &mut lists[lane * k..][..k];
                        lanes_of(prober.hits.within[lane])
                            .for_each(|at| insert(list, prober.hits.reduced[lane][at]));
                        prober.radii[lane] = list[k - 1].next_down();
                    }
                    if found != 0 {
                        walker.shrink(own.lanes);
                    }
                }
                out.iter_mut().zip(lists.chunks(k)).for_each(|(out, list)| *out = list[k - 1]);
            }
            Ok(())
        })?;
        Ok(distances)
    }
}

/// Puts a value into a sorted list, whose greatest then drops out. No step waits for another.
#[inline]
fn insert(list: &mut [f64], value: f64) {
    if value >= list[list.len() - 1] {
        return;
    }
    let mut before = f64::NEG_INFINITY;
    for held in list {
        let pushed = if before > value { before } else { value };
        before = *held;
        *held = if pushed < *held { pushed } else { *held };
    }
}
