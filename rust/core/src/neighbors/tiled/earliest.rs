//! The walk that finds each query's nearest earlier row.

use coterie_kernels::{Lanes, TILE, first_lanes, lanes_of, later_than};

use super::Side;
use super::prober::Part;
use super::walker::Walker;
use crate::context::ranges;
use crate::distance::Space;
use crate::neighbors::Link;
use crate::neighbors::kd_tree::Node;
use crate::structures::BitSet;
use crate::{Context, Result};

/// With this many targets for each query, the queries of a tile lie too far apart to share a path.
const SCATTERED_FROM: usize = 16;

/// The rows that can be an answer, and the first of them in each node.
#[derive(Debug)]
pub(in crate::neighbors) struct Firsts {
    candidates: BitSet,
    of_nodes: Vec<u32>,
}

impl Firsts {
    /// All but the `hidden` rows.
    pub(in crate::neighbors) fn new(side: Side<'_>, hidden: &BitSet) -> Self {
        let (order, shape) = (side.tiled.order(), side.tiled.shape);
        let candidates = BitSet::from_fn(order.len(), |at| !hidden.contains(order[at] as usize));
        let mut of_nodes = vec![Link::NONE; shape.n_slots()];
        for (tile, (rows, &lanes)) in order.chunks(TILE).zip(candidates.words()).enumerate() {
            of_nodes[Node::leaf(tile).slot()] =
                lanes_of(lanes).map(|lane| rows[lane]).fold(Link::NONE, u32::min);
        }
        for node in shape.branches() {
            let [left, right] = shape.children(node).map(|child| of_nodes[child.slot()]);
            of_nodes[node.slot()] = left.min(right);
        }
        Self { candidates, of_nodes }
    }
}

impl<'a> Side<'a> {
    /// Improves the link of each row of `queries` with these rows, numbered from `start`. If they
    /// are the queries themselves, each is offered only those before it.
    pub(in crate::neighbors) fn earliest(
        self,
        (firsts, start): (&Firsts, u32),
        queries: Side<'a>,
        links: &mut [Link],
        context: &'a Context<'a>,
    ) -> Result<()> {
        let (is_own, order) = (std::ptr::eq(self.tiled, queries.tiled), queries.tiled.order());
        let is_scattered = order.len() * SCATTERED_FROM <= self.tiled.order().len();
        let end = start + self.tiled.order().len() as u32;
        let walker = || Walker::new(queries, self, 0.0, context);
        let tasks =
            ranges(queries.tiled.shape.n_tiles(), if is_scattered { 1 } else { self.task_tiles() });
        let parts = context.map_with(tasks, walker, |walker, tiles| {
            let mut found = Vec::with_capacity(tiles.len() * TILE);
            walker.prober.keeps_distances = true;
            for tile in tiles {
                let rows = queries.tiled.block.rows_of(tile..tile + 1);
                let limits = if is_own { queries.numbers(tile, start) } else { [end; TILE] };
                let (lanes, mut held) = (first_lanes(rows.len()), [Link::NONE; TILE]);
                for (lane, &row) in rows.iter().enumerate() {
                    Link { row: held[lane], reduced: walker.prober.radii[lane] } =
                        links[row as usize];
                }
                let mut meet = |walker: &mut Walker<'_>,
                                lanes: u64,
                                target: usize|
                 -> Result<bool> {
                    let (prober, candidates) =
                        (&mut walker.prober, firsts.candidates.words()[target]);
                    let found = prober
                        .probe(Part { tile, lanes }, Part { tile: target, lanes: candidates })?;
                    if found != 0 {
                        let targets = self.numbers(target, start);
                        prober.hits.keep_earliest(
                            (found, &limits),
                            &targets,
                            (&mut held, &mut prober.radii),
                        );
                    }
                    Ok(found != 0)
                };
                for lane in lanes_of(if is_scattered { lanes } else { 0 }) {
                    if let Some(leaf) = self.leaf_near(firsts, (queries, tile, lane)) {
                        meet(walker, 1 << lane, leaf)?;
                    }
                }
                walker.shrink(lanes);
                walker.start(tile, lanes);
                let wanted = |node: Node| {
                    later_than(&limits, firsts.of_nodes[node.slot()].saturating_add(start))
                };
                while let Some(visit) = walker.next(wanted) {
                    if visit.node.level > 0 {
                        walker.open(visit);
                    } else if meet(walker, visit.lanes, visit.node.index)? {
                        walker.shrink(lanes);
                    }
                }
                found.extend(
                    (0..rows.len())
                        .map(|lane| Link { row: held[lane], reduced: walker.prober.radii[lane] }),
                );
                context.advance(rows.len());
            }
            Ok(found)
        })?;
        order
            .iter()
            .zip(parts.into_iter().flatten())
            .for_each(|(&row, link)| links[row as usize] = link);
        Ok(())
    }

    /// The rows of a tile, numbered from `start`; spare lanes come before all of them.
    fn numbers(self, tile: usize, start: u32) -> Lanes<u32> {
        let mut numbers = [0; TILE];
        let rows = self.tiled.block.rows_of(tile..tile + 1);
        numbers.iter_mut().zip(rows).for_each(|(number, row)| *number = start + row);
        numbers
    }

    /// The leaf that one query reaches by always taking the nearer child, if there is a tree with
    /// coordinates. It gives the query a small radius to start the walk with.
    fn leaf_near(
        self,
        firsts: &Firsts,
        (queries, tile, lane): (Side<'_>, usize, usize),
    ) -> Option<usize> {
        let (Space::Vectors(vectors), Some(boxes), None) =
            (self.space, &self.tiled.boxes, &self.tiled.sketch)
        else {
            return None;
        };
        let columns = queries.tiled.block.coordinates().tile(tile);
        let mut point = vec![[0.0; 8]; 2 * columns.len().div_ceil(8)];
        for side in point.chunks_mut(columns.len().div_ceil(8)) {
            side.as_flattened_mut()
                .iter_mut()
                .zip(columns)
                .for_each(|(limit, column)| *limit = column[lane]);
        }
        let mut node = self.tiled.shape.root();
        while node.level > 0 {
            let [left, right] = self.tiled.shape.children(node);
            let [to_left, to_right] = [left, right].map(|child| {
                (
                    firsts.of_nodes[child.slot()] == Link::NONE,
                    vectors.norm().between(&point, boxes.of(child)).0,
                )
            });
            node = if to_right < to_left { right } else { left };
        }
        Some(node.index)
    }
}
