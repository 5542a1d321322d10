//! One tile of queries on its way through a tree of targets.

use coterie_kernels::{TILE, lanes_of, squared_between};

use super::Side;
use super::prober::Prober;
use crate::Context;
use crate::distance::Space;
use crate::neighbors::kd_tree::Node;

/// Boxes around wide rows are slow to test and seldom help, so those below this level are not.
const LOWEST_WIDE_BOX: u32 = 3;

/// A node that some queries may reach.
#[derive(Clone, Copy)]
pub(super) struct Visit {
    pub node: Node,
    /// The queries that may reach it.
    pub lanes: u64,
    /// Limits on the reduced distance from any query to any of its rows; `far` is NaN if unknown.
    near: f64,
    pub far: f64,
}

impl Visit {
    pub(super) fn with_lanes(self, lanes: u64) -> Self {
        Self { lanes, ..self }
    }
}

pub(super) struct Walker<'a> {
    /// After changing its radii, call [`Self::shrink`].
    pub prober: Prober<'a>,
    tile: usize,
    widest_radius: f64,
    pending: Vec<Visit>,
}

impl<'a> Walker<'a> {
    pub(super) fn new(
        queries: Side<'a>,
        targets: Side<'a>,
        radius: f64,
        context: &'a Context<'a>,
    ) -> Self {
        let prober = Prober::new(queries, targets, radius, context);
        Self { prober, tile: 0, widest_radius: radius, pending: Vec::new() }
    }

    /// Takes a tile of queries that will visit one node.
    pub(super) fn start_at(&mut self, tile: usize, lanes: u64, node: Node) {
        let positions = self.prober.targets.tiled.shape.positions(node);
        self.prober.expect(tile, positions.start / TILE..positions.end.div_ceil(TILE));
        self.tile = tile;
        self.pending.clear();
        self.push(node, lanes, 0);
    }

    /// Takes a tile of queries that will visit all targets, nearer ones first.
    pub(super) fn start(&mut self, tile: usize, lanes: u64) {
        let (shape, own) = (self.prober.targets.tiled.shape, Node::leaf(tile));
        if !std::ptr::eq(self.prober.queries.tiled, self.prober.targets.tiled) {
            return self.start_at(tile, lanes, shape.root());
        }
        self.start_at(tile, lanes, own);
        self.prober.expect(tile, 0..shape.n_tiles());
        for level in 0..shape.root().level {
            if let Some(sibling) = shape.resolve(own.ancestor(level).sibling()) {
                self.push(sibling, lanes, 0);
            }
        }
        self.pending.reverse();
    }

    /// Notes that the radii of the queries in `lanes`, the only ones left, have changed.
    pub(super) fn shrink(&mut self, lanes: u64) {
        self.widest_radius =
            lanes_of(lanes).map(|lane| self.prober.radii[lane]).fold(-1.0, f64::max);
    }

    /// Queues a node, unless it is at `lowest_box` or above and its box is out of reach.
    #[inline]
    fn push(&mut self, node: Node, lanes: u64, lowest_box: u32) {
        let Prober { queries, targets, .. } = self.prober;
        let (near, far) = match (&queries.tiled.boxes, &targets.tiled.boxes, targets.space) {
            (Some(ours), Some(theirs), Space::Vectors(vectors)) if node.level >= lowest_box => {
                let (ours, theirs) = (ours.of(Node::leaf(self.tile)), theirs.of(node));
                match targets.tiled.sketch {
                    Some(_) => squared_between(ours, theirs, vectors.matrix().width()),
                    None => vectors.norm().between(ours, theirs),
                }
            }
            _ => match (&queries.tiled.outlines, &targets.tiled.outlines) {
                (Some(ours), Some(theirs)) => {
                    (ours.least_between(Node::leaf(self.tile), (theirs, node)), f64::NAN)
                }
                _ => (0.0, f64::NAN),
            },
        };
        if near <= self.widest_radius {
            self.pending.push(Visit { node, lanes, near, far });
        }
    }

    /// Queues the children of a node above the leaves, the nearer one first.
    pub(super) fn open(&mut self, visit: Visit) {
        let targets = self.prober.targets.tiled;
        let lowest_box = if targets.sketch.is_some() { LOWEST_WIDE_BOX } else { 0 };
        let ([left, right], before) = (targets.shape.children(visit.node), self.pending.len());
        self.push(right, visit.lanes, lowest_box);
        self.push(left, visit.lanes, lowest_box);
        if let [right, left] = &mut self.pending[before..]
            && (right.near, right.far) < (left.near, left.far)
        {
            std::mem::swap(right, left);
        }
    }

    /// The next node that can be reached by any of the queries that `wanted` names for it.
    #[inline]
    pub(super) fn next(&mut self, wanted: impl Fn(Node) -> u64) -> Option<Visit> {
        let Prober { queries, targets, ref radii, .. } = self.prober;
        while let Some(mut visit) = self.pending.pop() {
            visit.lanes &= if visit.near <= self.widest_radius { wanted(visit.node) } else { 0 };
            if let (1.., Some(boxes), None, Space::Vectors(vectors)) =
                (visit.lanes, &targets.tiled.boxes, &targets.tiled.sketch, targets.space)
            {
                let queries = queries.tiled.block.coordinates().tile(self.tile);
                visit.lanes &= vectors.norm().reaching(queries, radii, boxes.of(visit.node));
            }
            if visit.lanes != 0 {
                return Some(visit);
            }
        }
        None
    }
}
