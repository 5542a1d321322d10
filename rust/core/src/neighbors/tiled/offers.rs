//! Offers through a tree: a source visits the tiles that still have waiting rows, nearest first.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use coterie_kernels::{Lanes, TILE};

use super::Side;
use crate::distance::Space;
use crate::neighbors::kd_tree::Node;
use crate::neighbors::reach::{Offers, Sleepers, Source, Waiting};
use crate::{Context, Result};

/// A visit goes on to this many more nodes than it must. Each starts from the source's own tile
/// again, so a woken source goes further still, in proportion to the boxes that it has tested.
const AHEAD: usize = 1;

/// Tests of boxes between two checks for cancellation.
const CHECK_EVERY: usize = 1 << 12;

/// The bits of a lower bound on the offers to a node, and the node's level and index.
type Pending = Reverse<(u64, u32, u32)>;

struct TreeOffers<'a> {
    side: Side<'a>,
    cores: &'a [f64],
    context: &'a Context<'a>,
    /// The source's coordinates as a box: the lower limits, and the same again.
    point: Vec<[f64; 8]>,
    distances: [Lanes<f64>; 1],
    pending: BinaryHeap<Pending>,
    unchecked: usize,
}

impl<'a> Side<'a> {
    /// Offers among these rows, which have boxes or outlines and no sketch.
    pub(in crate::neighbors) fn offers(
        self,
        cores: &'a [f64],
        context: &'a Context<'a>,
    ) -> impl Offers {
        let point = vec![[0.0; 8]; 2 * self.tiled.block.coordinates().height().div_ceil(8)];
        let (distances, pending) = ([[0.0; TILE]], BinaryHeap::new());
        TreeOffers { side: self, cores, context, point, distances, pending, unchecked: 0 }
    }
}

impl TreeOffers<'_> {
    fn load(&mut self, position: usize) {
        if let Space::Vectors(_) = self.side.space {
            let (point, columns) =
                (self.point.as_flattened_mut(), self.side.tiled.block.coordinates());
            let half = point.len() / 2;
            for (at, column) in columns.tile(position / TILE).iter().enumerate() {
                (point[at], point[half + at]) = (column[position % TILE], column[position % TILE]);
            }
        }
    }

    /// No row of a node is nearer than this to the loaded source, which is in the tile `own`.
    #[inline]
    fn least_to(&self, own: Node, node: Node) -> f64 {
        match (self.side.space, &self.side.tiled.boxes, &self.side.tiled.outlines) {
            (Space::Vectors(vectors), Some(boxes), _) => {
                vectors.norm().between(&self.point, boxes.of(node)).0
            }
            (_, _, Some(outlines)) => outlines.least_between(own, (outlines, node)),
            _ => 0.0,
        }
    }

    fn offer(&mut self, source: Source, tile: usize, waiting: &mut Waiting) -> Result<()> {
        let (space, block) = (self.side.space, &self.side.tiled.block);
        if let Space::Vectors(vectors) = space {
            let columns = block.coordinates().tile(tile);
            let point = &self.point.as_flattened()[..columns.len()];
            vectors.norm().measure(point, columns, &mut self.distances);
        } else {
            let row = block.rows()[source.position as usize];
            space.measure((space, &[row]), (block, tile..tile + 1), &mut self.distances)?;
        }
        waiting.offer_tile(tile, source.bidder(self.cores), &self.distances);
        Ok(())
    }

    /// Queues a node if an offer to it may count. Returns the boxes tested.
    #[inline]
    fn queue(&mut self, own: Node, node: Node, floor: f64, waiting: &Waiting) -> usize {
        if floor > waiting.ceiling(node) {
            return 0;
        }
        let bound = self.least_to(own, node).max(floor).abs();
        if bound <= waiting.ceiling(node) {
            self.pending.push(Reverse((bound.to_bits(), node.level, node.index as u32)));
        }
        1
    }

    /// Visits other tiles than the loaded source's own. Those below its bound have had its offers.
    fn spread(&mut self, source: Source, waiting: &mut Waiting, rest: &mut Sleepers) -> Result<()> {
        let (shape, core) = (self.side.tiled.shape, self.cores[source.position as usize]);
        let (own, mut tests, mut early) = (Node::leaf(source.position as usize / TILE), 0, 0);
        self.pending.clear();
        for level in 0..shape.root().level {
            if let Some(sibling) = shape.resolve(own.ancestor(level).sibling()) {
                tests += self.queue(own, sibling, core, waiting);
            }
        }
        let mut needed = None;
        while let Some(Reverse((bits, level, index))) = self.pending.pop() {
            let (bound, node) = (f64::from_bits(bits), Node { level, index: index as usize });
            if bound > core.max(waiting.least()) {
                early += 1;
                if early
                    > *needed.get_or_insert(AHEAD + if source.bound() > 0.0 { tests } else { 0 })
                {
                    rest.push(source, bound);
                    break;
                }
            }
            if level > 0 {
                for child in shape.children(node) {
                    tests += self.queue(own, child, bound, waiting);
                }
            } else if bound >= source.bound() {
                self.offer(source, node.index, waiting)?;
            }
        }
        self.unchecked += tests;
        if self.unchecked > CHECK_EVERY {
            self.unchecked = 0;
            self.context.check()?;
        }
        Ok(())
    }
}

impl Offers for TreeOffers<'_> {
    fn begin(&mut self, source: Source, waiting: &mut Waiting, rest: &mut Sleepers) -> Result<()> {
        self.load(source.position as usize);
        self.offer(source, source.position as usize / TILE, waiting)?;
        self.spread(source, waiting, rest)
    }

    fn wake(&mut self, source: Source, waiting: &mut Waiting, rest: &mut Sleepers) -> Result<()> {
        self.load(source.position as usize);
        self.spread(source, waiting, rest)
    }
}
