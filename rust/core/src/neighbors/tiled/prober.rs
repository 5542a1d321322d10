//! Comparing one tile of queries with one tile of targets, in the way that suits the metric.

use coterie_kernels::{Hits, Lanes, TILE, Workspace, first_lanes, lanes_of, not_above};

use super::Side;
use crate::distance::{Space, Vectors};
use crate::neighbors::Sketch;
use crate::{Context, Result};

/// Processor cycles, roughly, between two checks for cancellation.
const CHECK_EVERY: usize = 1 << 19;

/// Some rows of a tile.
#[derive(Clone, Copy)]
pub(super) struct Part {
    pub tile: usize,
    pub lanes: u64,
}

pub(super) struct Prober<'a> {
    pub queries: Side<'a>,
    pub targets: Side<'a>,
    /// The reduced radius of each query.
    pub radii: Lanes<f64>,
    /// The only targets that each query may find; at first, all.
    pub allowed: Lanes<u64>,
    /// Whether `hits.reduced` must be set for each pair found.
    pub keeps_distances: bool,
    pub hits: Box<Hits>,
    context: &'a Context<'a>,
    unchecked: usize,
    work: Option<Workspace>,
    scratch: Vec<f64>,
}

impl<'a> Prober<'a> {
    pub(super) fn new(
        queries: Side<'a>,
        targets: Side<'a>,
        radius: f64,
        context: &'a Context<'a>,
    ) -> Self {
        Self {
            queries,
            targets,
            radii: [radius; TILE],
            allowed: [u64::MAX; TILE],
            keeps_distances: false,
            hits: Box::default(),
            context,
            unchecked: 0,
            work: None,
            scratch: Vec::new(),
        }
    }

    /// Returns the queries that have a neighbour among the targets, and sets their `hits`.
    pub(super) fn probe(&mut self, from: Part, to: Part) -> Result<u64> {
        self.unchecked += from.lanes.count_ones() as usize * TILE * self.targets.space.cycles();
        if self.unchecked > CHECK_EVERY {
            self.unchecked = 0;
            self.context.check()?;
        }
        let (queries, targets) = (self.queries, self.targets);
        let (ours, theirs) = (queries.tiled, targets.tiled);
        let mut found = from.lanes;
        match (queries.space, targets.space, &ours.sketch, &theirs.sketch) {
            (Space::Vectors(queries), Space::Vectors(targets), Some(ours), Some(theirs)) => {
                found = self.filter_and_refine((queries, ours, from), (targets, theirs, to));
            }
            (_, Space::Vectors(vectors), ..) => {
                let queries = ours.block.coordinates().tile(from.tile);
                let targets = theirs.block.coordinates().tile(to.tile);
                vectors.norm().probe(
                    queries,
                    found,
                    &self.radii,
                    targets,
                    self.keeps_distances,
                    &mut self.hits,
                );
            }
            (queries, targets, ..) => {
                // One call for each run of neighbouring lanes.
                let mut left = found;
                while left != 0 {
                    let first = left.trailing_zeros() as usize;
                    let run = first..first + (left >> first).trailing_ones() as usize;
                    left &= !first_lanes(run.end);
                    let listed = (queries, &ours.order()[from.tile * TILE..][run.clone()]);
                    let reduced = &mut self.hits.reduced[run];
                    targets.measure(listed, (&theirs.block, to.tile..to.tile + 1), reduced)?;
                }
                for lane in lanes_of(found) {
                    self.hits.within[lane] = not_above(&self.hits.reduced[lane], self.radii[lane]);
                }
            }
        }
        for lane in lanes_of(found) {
            self.hits.within[lane] &= to.lanes & self.allowed[lane];
            found ^= u64::from(self.hits.within[lane] == 0) << lane;
        }
        Ok(found)
    }

    /// Lets the sketches decide what they can, and measures the other pairs exactly.
    fn filter_and_refine(
        &mut self,
        (queries, ours, from): (&Vectors<'_>, &Sketch, Part),
        (targets, theirs, to): (&Vectors<'_>, &Sketch, Part),
    ) -> u64 {
        let (Hits { within, reduced }, mut must) = (&mut *self.hits, [0; TILE]);
        let found = theirs.sketcher.neighbours(
            (ours.tiles.tile(from.tile), from.lanes),
            &self.radii,
            theirs.tiles.tile(to.tile),
            self.work.get_or_insert_with(|| Workspace::new(TILE)),
            (within, &mut must),
        );
        let target_rows = &self.targets.tiled.order()[to.tile * TILE..];
        for lane in lanes_of(found) {
            let unsure = within[lane]
                & to.lanes
                & self.allowed[lane]
                & if self.keeps_distances { !0 } else { !must[lane] };
            if unsure != 0 {
                let row = self.queries.tiled.order()[from.tile * TILE + lane] as usize;
                let (query, reduced) = ((&queries.rows(), row), &mut reduced[lane]);
                targets.rows().squared_in_lanes(
                    query,
                    (target_rows, unsure),
                    &mut self.scratch,
                    reduced,
                );
                for at in lanes_of(unsure) {
                    within[lane] ^= u64::from(reduced[at] > self.radii[lane]) << at;
                }
            }
        }
        found
    }
}
