//! One tile of queries on its way through a tree of targets.

use coterie_kernels::{Hits, Lanes, TILE, Workspace, lanes_of};

use super::Side;
use crate::distance::Space;
use crate::neighbors::kd_tree::Node;
use crate::{Context, Result};

/// A node that some queries may reach.
#[derive(Clone, Copy)]
pub(super) struct Visit {
    pub node: Node,
    /// The queries that may reach it.
    pub lanes: u64,
    /// Limits on the reduced distance from any query to any of its rows.
    near: f64,
    pub far: f64,
}

pub(super) struct Walker<'a> {
    queries: Side<'a>,
    targets: Side<'a>,
    context: &'a Context<'a>,
    tile: usize,
    /// The reduced radius of each query. After a change, call [`Self::shrink`].
    pub radii: Lanes<f64>,
    widest_radius: f64,
    pending: Vec<Visit>,
    pub hits: Box<Hits>,
    work: Option<Workspace>,
    scratch: Vec<f64>,
    /// Processor cycles, roughly, since cancellation was last checked.
    unchecked: usize,
}

impl<'a> Walker<'a> {
    pub(super) fn new(
        queries: Side<'a>,
        targets: Side<'a>,
        radius: f64,
        context: &'a Context<'a>,
    ) -> Self {
        Self {
            queries,
            targets,
            context,
            tile: 0,
            radii: [radius; TILE],
            widest_radius: radius,
            pending: Vec::new(),
            hits: Box::default(),
            work: targets.tiled.sketch.as_ref().map(|_| Workspace::new(TILE)),
            scratch: Vec::new(),
            unchecked: 0,
        }
    }

    /// Takes a tile of queries, with nothing to visit yet.
    pub(super) fn take(&mut self, tile: usize) {
        self.tile = tile;
        self.pending.clear();
    }

    /// Takes a tile of queries that will visit all targets, nearer ones first.
    pub(super) fn start(&mut self, tile: usize, lanes: u64) {
        self.take(tile);
        let (shape, own) = (self.targets.tiled.shape, Node::leaf(tile));
        if !std::ptr::eq(self.queries.tiled, self.targets.tiled) {
            return self.push(shape.root(), lanes);
        }
        for level in (0..shape.root().level).rev() {
            if let Some(sibling) = shape.resolve(own.ancestor(level).sibling()) {
                self.push(sibling, lanes);
            }
        }
        self.push(own, lanes);
    }

    /// Notes that the radii of the queries in `lanes`, the only ones left, have changed.
    pub(super) fn shrink(&mut self, lanes: u64) {
        self.widest_radius = lanes_of(lanes).map(|lane| self.radii[lane]).fold(-1.0, f64::max);
    }

    #[inline]
    pub(super) fn push(&mut self, node: Node, lanes: u64) {
        let (near, far) =
            match (&self.queries.tiled.boxes, &self.targets.tiled.boxes, self.targets.space) {
                (Some(queries), Some(targets), Space::Vectors(vectors)) => {
                    vectors.norm().between(queries.of(Node::leaf(self.tile)), targets.of(node))
                }
                _ => (0.0, f64::NAN),
            };
        if near <= self.widest_radius {
            self.pending.push(Visit { node, lanes, near, far });
        }
    }

    /// Queues the children of a node above the leaves, the nearer one first.
    pub(super) fn open(&mut self, visit: Visit) {
        let [left, right] = self.targets.tiled.shape.children(visit.node);
        let before = self.pending.len();
        self.push(right, visit.lanes);
        self.push(left, visit.lanes);
        if let [right, left] = &mut self.pending[before..]
            && (right.near, right.far) < (left.near, left.far)
        {
            std::mem::swap(right, left);
        }
    }

    /// The next node that can be reached by any of the queries that `wanted` names for it.
    #[inline]
    pub(super) fn next(&mut self, wanted: impl Fn(Node) -> u64) -> Option<Visit> {
        while let Some(mut visit) = self.pending.pop() {
            visit.lanes &= if visit.near <= self.widest_radius { wanted(visit.node) } else { 0 };
            if let (true, Some(boxes), None, Space::Vectors(vectors)) =
                (visit.lanes != 0, &self.targets.tiled.boxes, &self.work, self.targets.space)
            {
                let queries = self.queries.tiled.block.coordinates().tile(self.tile);
                visit.lanes &= vectors.norm().reaching(queries, &self.radii, boxes.of(visit.node));
            }
            if visit.lanes != 0 {
                return Some(visit);
            }
        }
        None
    }

    /// Sets `hits.within` of the queries in `lanes` to their neighbours in `among` of a target
    /// tile and, if `keep_distances`, `hits.reduced` for those pairs.
    pub(super) fn probe(
        &mut self,
        lanes: u64,
        (target, among): (usize, u64),
        keep_distances: bool,
    ) -> Result<()> {
        self.probe_from((self.tile, lanes), (target, among), keep_distances)
    }

    /// Like [`Self::probe`], from any tile of queries.
    pub(super) fn probe_from(
        &mut self,
        (tile, lanes): (usize, u64),
        (target, among): (usize, u64),
        keep_distances: bool,
    ) -> Result<()> {
        self.unchecked += lanes.count_ones() as usize * TILE * self.targets.space.cycles();
        if self.unchecked > 1 << 18 {
            self.unchecked = 0;
            self.context.check()?;
        }
        let (queries, targets) = (self.queries.tiled, self.targets.tiled);
        let (query_rows, target_rows) =
            (&queries.order()[tile * TILE..], &targets.order()[target * TILE..]);
        let (hits, radii) = (&mut *self.hits, &self.radii);
        match (
            self.queries.space,
            self.targets.space,
            &queries.sketch,
            &targets.sketch,
            &mut self.work,
        ) {
            (Space::Vectors(from), Space::Vectors(to), Some(ours), Some(theirs), Some(work)) => {
                let mut must = [0; TILE];
                let masks = (&mut hits.within, &mut must);
                theirs.sketcher.neighbours(
                    (ours.tiles.tile(tile), lanes),
                    radii,
                    theirs.tiles.tile(target),
                    work,
                    masks,
                );
                for lane in lanes_of(lanes) {
                    hits.within[lane] &= among;
                    let unsure =
                        hits.within[lane] & if keep_distances { u64::MAX } else { !must[lane] };
                    if unsure != 0 {
                        let (query, reduced) =
                            ((&from.rows(), query_rows[lane] as usize), &mut hits.reduced[lane]);
                        to.rows().squared_in_lanes(
                            query,
                            (target_rows, unsure),
                            &mut self.scratch,
                            reduced,
                        );
                        let beyond =
                            lanes_of(unsure).map(|at| u64::from(reduced[at] > radii[lane]) << at);
                        hits.within[lane] ^= beyond.sum::<u64>();
                    }
                }
            }
            (_, Space::Vectors(vectors), ..) => {
                let (from, to) = (
                    queries.block.coordinates().tile(tile),
                    targets.block.coordinates().tile(target),
                );
                vectors.norm().probe(from, lanes, radii, to, keep_distances, hits);
                hits.within.iter_mut().for_each(|within| *within &= among);
            }
            (from, to, ..) => {
                for lane in lanes_of(lanes) {
                    let query = (from, &query_rows[lane..=lane]);
                    to.measure(
                        query,
                        (&targets.block, target..target + 1),
                        &mut hits.reduced[lane..=lane],
                    )?;
                    hits.within[lane] =
                        coterie_kernels::not_above(&hits.reduced[lane], radii[lane]) & among;
                }
            }
        }
        Ok(())
    }
}
