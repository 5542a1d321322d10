//! Searches whose radius shrinks as rows are found.

use coterie_kernels::{TILE, lanes_of};

use super::Side;
use super::prober::Part;
use super::walker::Walker;
use crate::context::ranges;
use crate::neighbors::Collector;
use crate::structures::BitSet;
use crate::{Context, Result};

impl<'a> Side<'a> {
    /// Answers for the `asking` positions of `queries`, a task at a time.
    pub(in crate::neighbors) fn search<C: Collector, R: Send>(
        self,
        queries: Side<'a>,
        (asking, among): (&BitSet, &BitSet),
        start: impl Fn() -> C + Sync,
        finish: impl Fn(C) -> R + Sync,
        context: &'a Context<'a>,
    ) -> Result<Vec<Vec<R>>> {
        let (shape, asking) = (self.tiled.shape, asking.words());
        let occupied = shape.fold(|tile| among.words()[tile] != 0, |left, right| left || right);
        let walker = || Walker::new(queries, self, 0.0, context);
        context.map_with(ranges(asking.len(), self.task_tiles()), walker, |walker, tiles| {
            let mut answers = Vec::new();
            walker.prober.keeps_distances = true;
            context.advance(tiles.len() * TILE);
            for (tile, lanes) in tiles.map(|tile| (tile, asking[tile])).filter(|tile| tile.1 != 0) {
                let mut collectors: [Option<C>; TILE] = [const { None }; TILE];
                lanes_of(lanes).for_each(|lane| {
                    walker.prober.radii[lane] = collectors[lane].insert(start()).radius()
                });
                walker.shrink(lanes);
                walker.start(tile, lanes);
                while let Some(visit) =
                    walker.next(|node| if occupied[node.slot()] { lanes } else { 0 })
                {
                    if visit.node.level > 0 {
                        walker.open(visit);
                        continue;
                    }
                    let target =
                        Part { tile: visit.node.index, lanes: among.words()[visit.node.index] };
                    let prober = &mut walker.prober;
                    let found = prober.probe(Part { tile, lanes: visit.lanes }, target)?;
                    for lane in lanes_of(found) {
                        let Some(collector) = collectors[lane].as_mut() else { continue };
                        for at in lanes_of(prober.hits.within[lane]) {
                            let reduced = prober.hits.reduced[lane][at];
                            if reduced <= prober.radii[lane] {
                                collector.offer(target.tile * TILE + at, reduced);
                                prober.radii[lane] = collector.radius();
                            }
                        }
                    }
                    if found != 0 {
                        walker.shrink(lanes);
                    }
                }
                answers.extend(collectors.into_iter().flatten().map(&finish));
            }
            Ok(answers)
        })
    }
}
