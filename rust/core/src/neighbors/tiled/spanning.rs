//! Borůvka's rounds: every component takes its shortest edge to another, until there is one.
//!
//! A row remembers its nearest foreign row, which holds until the two are joined, and after that a
//! lower bound. It searches again only if it could beat its component's best edge so far, and
//! passes by nodes that lie wholly in its own component.
//!
//! Threads share those best edges, so how much is pruned varies from run to run. The edges do not:
//! a row always ends at the first of its nearest rows in the fixed order of its walk, and a
//! component takes the edge of the first row that ties.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use coterie_kernels::{Lanes, TILE, foreign, lanes_of, not_above};

use super::Side;
use super::prober::Part;
use super::walker::Walker;
use crate::context::{chunks, ranges};
use crate::distance::Space;
use crate::neighbors::kd_tree::Node;
use crate::structures::{BitSet, Merge, UnionFind};
use crate::{Context, Result};

const NONE: u32 = u32::MAX;

/// The owner of a node whose members are in several components.
const MIXED: u32 = u32::MAX - 1;

/// Tiles in a task that takes a few cycles a row.
const QUICK_TASK: usize = 256;

/// Each row's nearest foreign row or, where that is `NONE`, a lower bound on the distance.
#[derive(Clone, Copy)]
struct Links {
    targets: Lanes<u32>,
    reduced: Lanes<f64>,
}

struct Round<'a> {
    members: &'a [u64],
    /// The component of each position.
    owners: &'a [Lanes<u32>],
    /// The component of each node's members, or `MIXED`, or `NONE` if it has no members.
    node_owners: Vec<u32>,
    /// The bits of each component's shortest edge so far.
    bounds: Vec<AtomicU64>,
    floors: Option<&'a Floors>,
}

struct Floors {
    tiles: Vec<Lanes<f64>>,
    least_in_node: Vec<f64>,
}

impl Side<'_> {
    /// The edges of a minimum spanning tree, as rows and reduced distances, in no order.
    pub(in crate::neighbors) fn span(
        self,
        members: &BitSet,
        floors: Option<&[f64]>,
        context: &Context,
    ) -> Result<Vec<Merge>> {
        let (shape, order) = (self.tiled.shape, self.tiled.order());
        context.reserve(96 * shape.n_rows, "a spanning tree", "use fewer rows")?;
        let floors = floors.map(|floors| self.lay_out(floors));
        let (mut owners, mut count) = (vec![[NONE; TILE]; shape.n_tiles()], 0);
        for position in members.iter() {
            owners.as_flattened_mut()[position] = count as u32;
            count += 1;
        }
        let mut links = vec![Links { targets: [NONE; TILE], reduced: [0.0; TILE] }; owners.len()];
        if let Some(floors) = &floors {
            links.iter_mut().zip(&floors.tiles).for_each(|(links, floors)| links.reduced = *floors);
        }
        let mut edges = Vec::with_capacity(count);
        context.begin("spanning tree", count.max(1).ilog2() as usize * 2 / 3 + 1);
        while count > 1 {
            let bounds = (0..count).map(|_| AtomicU64::new(f64::INFINITY.to_bits())).collect();
            let (node_owners, floors) =
                (self.node_owners(&owners, members.words()), floors.as_ref());
            let round =
                Round { members: members.words(), owners: &owners, node_owners, bounds, floors };
            round.review(&mut links, context)?;
            let walker = || Walker::new(self, self, 0.0, context);
            context.map_with(
                chunks(&mut links, self.task_tiles()),
                walker,
                |walker, (first, links)| {
                    (first..)
                        .zip(links)
                        .try_for_each(|(tile, links)| round.search(walker, tile, links))
                },
            )?;

            let sets = UnionFind::new(count);
            for (owner, chosen) in (0..).zip(round.choose(&links, context)?) {
                let from = chosen.into_inner() as usize;
                let links = links.get(from / TILE).ok_or_else(Space::infinitely_far)?;
                let (to, height) =
                    (links.targets[from % TILE] as usize, links.reduced[from % TILE]);
                if sets.union(owner, owners.as_flattened()[to]) {
                    edges.push(Merge { a: order[from], b: order[to], height });
                }
            }
            let mut numbers = vec![0; count];
            count = 0;
            for owner in 0..numbers.len() {
                let root = sets.find(owner as u32) as usize;
                numbers[owner] = if root == owner { count as u32 } else { numbers[root] };
                count += usize::from(root == owner);
            }
            context.map(owners.chunks_mut(QUICK_TASK), |tiles| {
                let renumber =
                    |owner: &mut u32| *owner = *numbers.get(*owner as usize).unwrap_or(&NONE);
                tiles.as_flattened_mut().iter_mut().for_each(renumber);
                Ok(())
            })?;
            context.advance(1);
        }
        Ok(edges)
    }

    fn lay_out(self, floors: &[f64]) -> Floors {
        let shape = self.tiled.shape;
        let mut tiles = vec![[f64::INFINITY; TILE]; shape.n_tiles()];
        tiles.as_flattened_mut()[..floors.len()].copy_from_slice(floors);
        let least = |tile: usize| tiles[tile].iter().copied().fold(f64::INFINITY, f64::min);
        Floors { least_in_node: shape.fold(least, f64::min), tiles }
    }

    fn node_owners(self, owners: &[Lanes<u32>], members: &[u64]) -> Vec<u32> {
        let of_tile = |tile: usize| {
            let first =
                owners[tile].get(members[tile].trailing_zeros() as usize).map_or(NONE, |o| *o);
            let differs = |owner: &u32| (*owner != first) & (*owner != NONE);
            if owners[tile].iter().fold(false, |any, owner| any | differs(owner)) {
                MIXED
            } else {
                first
            }
        };
        self.tiled.shape.fold(of_tile, |left, right| match (left, right) {
            (NONE, only) | (only, NONE) => only,
            _ if left == right => left,
            _ => MIXED,
        })
    }
}

impl Round<'_> {
    #[inline]
    fn bound(&self, owner: u32) -> f64 {
        f64::from_bits(self.bounds[owner as usize].load(Relaxed))
    }

    #[inline]
    fn offer(&self, owner: u32, reduced: f64) {
        if reduced < self.bound(owner) {
            self.bounds[owner as usize].fetch_min(reduced.abs().to_bits(), Relaxed);
        }
    }

    /// Forgets the links that no longer leave their component, and offers the others.
    fn review(&self, links: &mut [Links], context: &Context) -> Result<()> {
        let all = self.owners.as_flattened();
        context.map(chunks(links, QUICK_TASK), |(first, links)| {
            for (links, owners) in links.iter_mut().zip(&self.owners[first..]) {
                let mut kept = 0;
                for (lane, target) in links.targets.iter_mut().enumerate() {
                    let leaves = (*target != NONE)
                        & (all[(*target as usize).min(all.len() - 1)] != owners[lane]);
                    *target = if leaves { *target } else { NONE };
                    kept |= u64::from(leaves) << lane;
                }
                lanes_of(kept).for_each(|lane| self.offer(owners[lane], links.reduced[lane]));
            }
            Ok(())
        })?;
        Ok(())
    }

    /// Finds the nearest foreign row for those of a tile that may give their component's edge.
    fn search(&self, walker: &mut Walker<'_>, tile: usize, links: &mut Links) -> Result<()> {
        let (owners, own) = (&self.owners[tile], self.node_owners[Node::leaf(tile).slot()]);
        let mut asking = 0;
        for lane in lanes_of(self.members[tile]) {
            let bound = self.bound(owners[lane]);
            walker.prober.radii[lane] = bound;
            asking |=
                u64::from((links.targets[lane] == NONE) & (links.reduced[lane] <= bound)) << lane;
        }
        if asking == 0 {
            return Ok(());
        }
        let (mut best, mut nearest, mut open) = ([f64::INFINITY; TILE], [(0, 0.0); TILE], asking);
        walker.prober.keeps_distances = true;
        walker.shrink(asking);
        walker.start(tile, asking);
        while let Some(visit) = walker.next(|node| match self.node_owners[node.slot()] {
            owner if owner == NONE || (owner == own && own != MIXED) => 0,
            _ => open,
        }) {
            let (prober, mut lanes) = (&mut walker.prober, visit.lanes);
            if let Some(floors) = self.floors {
                lanes &=
                    !not_above(&prober.radii, floors.least_in_node[visit.node.slot()].next_down());
            }
            let owner = self.node_owners[visit.node.slot()];
            if visit.node.level > 0 {
                if owner != MIXED && own == MIXED {
                    lanes_of(lanes)
                        .for_each(|lane| lanes ^= u64::from(owners[lane] == owner) << lane);
                }
                if lanes != 0 {
                    walker.open(visit.with_lanes(lanes));
                }
                continue;
            }
            let to = Part { tile: visit.node.index, lanes: self.members[visit.node.index] };
            let lanes =
                foreign((owners, lanes), (&self.owners[to.tile], to.lanes), &mut prober.allowed);
            let found = if lanes == 0 { 0 } else { prober.probe(Part { tile, lanes }, to)? };
            if found == 0 {
                continue;
            }
            let floors = self.floors.map(|floors| (&floors.tiles[tile], &floors.tiles[to.tile]));
            prober.hits.nearest(found, floors, &mut nearest);
            for lane in lanes_of(found) {
                let (at, reduced) = nearest[lane];
                if reduced <= prober.radii[lane] && reduced < f64::INFINITY {
                    (links.targets[lane], best[lane]) = ((to.tile * TILE + at) as u32, reduced);
                    // Later ties change nothing, and there may be very many.
                    prober.radii[lane] = reduced.next_down();
                    open &= !(u64::from(reduced <= links.reduced[lane]) << lane);
                    self.offer(owners[lane], reduced);
                }
            }
            for lane in lanes_of(open) {
                prober.radii[lane] = prober.radii[lane].min(self.bound(owners[lane]));
            }
            walker.shrink(open);
        }
        for lane in lanes_of(asking) {
            // A row that was found beyond the last radius need not be the nearest.
            let beyond = walker.prober.radii[lane].next_up();
            if best[lane] > beyond {
                links.targets[lane] = NONE;
            }
            links.reduced[lane] = links.reduced[lane].max(best[lane].min(beyond));
        }
        Ok(())
    }

    /// For each component, the first position whose link is its shortest edge.
    fn choose(&self, links: &[Links], context: &Context) -> Result<Vec<AtomicU32>> {
        let chosen: Vec<AtomicU32> = self.bounds.iter().map(|_| AtomicU32::new(NONE)).collect();
        context.map(ranges(links.len(), QUICK_TASK), |tiles| {
            for tile in tiles {
                let (links, owners) = (&links[tile], &self.owners[tile]);
                let linked =
                    (0..TILE).map(|lane| u64::from(links.targets[lane] != NONE) << lane).sum();
                for lane in lanes_of(linked) {
                    if links.reduced[lane] == self.bound(owners[lane]) {
                        chosen[owners[lane] as usize]
                            .fetch_min((tile * TILE + lane) as u32, Relaxed);
                    }
                }
            }
            Ok(())
        })?;
        Ok(chosen)
    }
}
