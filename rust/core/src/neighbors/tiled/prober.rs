//! Comparing one tile of queries with one tile of targets, in the way that suits the metric.

use std::ops::Range;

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

/// Distances measured ahead of their turn, for a space that measures runs of tiles faster.
#[derive(Default)]
struct Ahead {
    /// The tile of queries on a walk, and the tiles of targets that it may visit.
    walk: (usize, Range<usize>),
    /// The queries and the targets that `reduced` holds, query after query.
    lanes: u64,
    tiles: Range<usize>,
    reduced: Vec<Lanes<f64>>,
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
    ahead: Ahead,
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
            ahead: Ahead::default(),
            work: None,
            scratch: Vec::new(),
        }
    }

    /// Notes that a tile of queries will next visit these tiles of targets.
    #[inline]
    pub(super) fn expect(&mut self, tile: usize, targets: Range<usize>) {
        (self.ahead.walk, self.ahead.lanes) = ((tile, targets), 0);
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
            _ => self.measure(from, to.tile)?,
        }
        for lane in lanes_of(found) {
            self.hits.within[lane] &= to.lanes & self.allowed[lane];
            found ^= u64::from(self.hits.within[lane] == 0) << lane;
        }
        Ok(found)
    }

    /// Finds the hits of each query through [`Space::measure`].
    fn measure(&mut self, from: Part, target: usize) -> Result<()> {
        let (queries, targets, ahead) = (self.queries, self.targets, &mut self.ahead);
        // One call for each run of neighbouring lanes.
        let measure = |mut lanes: u64, tiles: Range<usize>, out: &mut [Lanes<f64>]| {
            while lanes != 0 {
                let first = lanes.trailing_zeros() as usize;
                let end = first + (lanes >> first).trailing_ones() as usize;
                lanes &= !first_lanes(end);
                targets.space.measure(
                    (queries.space, &queries.tiled.order()[from.tile * TILE..][first..end]),
                    (&targets.tiled.block, tiles.clone()),
                    &mut out[first * tiles.len()..end * tiles.len()],
                )?;
            }
            Result::Ok(())
        };
        let (together, (walking, due)) = (targets.space.tiles_together(), &ahead.walk);
        if together == 1 || from.tile != *walking || !due.contains(&target) {
            measure(from.lanes, target..target + 1, &mut self.hits.reduced[..])?;
            for lane in lanes_of(from.lanes) {
                self.hits.within[lane] = not_above(&self.hits.reduced[lane], self.radii[lane]);
            }
            return Ok(());
        }
        let first = target / together * together;
        let tiles = first.max(due.start)..due.end.min(first + together);
        if tiles != ahead.tiles {
            (ahead.tiles, ahead.lanes) = (tiles.clone(), 0);
            ahead.reduced.resize(TILE * tiles.len(), [0.0; TILE]);
        }
        measure(from.lanes & !ahead.lanes, tiles.clone(), &mut ahead.reduced)?;
        ahead.lanes |= from.lanes;
        for lane in lanes_of(from.lanes) {
            let reduced = &ahead.reduced[lane * tiles.len() + target - tiles.start];
            self.hits.within[lane] = not_above(reduced, self.radii[lane]);
            if self.keeps_distances && self.hits.within[lane] != 0 {
                self.hits.reduced[lane] = *reduced;
            }
        }
        Ok(())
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
