//! Connected components at a radius, without listing the edges.
//!
//! Rows are linked inside each tile, then between the two halves of ever larger nodes, so every
//! pair of tiles is met once. Between levels, the nodes that have become one component are noted,
//! and rows of that component pass them by: dense data costs next to nothing.

use coterie_kernels::{TILE, lanes_of};

use super::Side;
use super::prober::Part;
use super::walker::{Visit, Walker};
use crate::context::{chunks, ranges};
use crate::neighbors::kd_tree::{Node, Shape};
use crate::structures::{BitSet, UnionFind};
use crate::{Context, Result};

/// What is known of the members below a node.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Contents {
    Empty,
    /// All are in the set of this position.
    Joined(u32),
    Mixed,
}

struct Linker<'a> {
    shape: Shape,
    radius: f64,
    members: &'a [u64],
    sets: &'a UnionFind,
    /// For each tile, members known to be in one set: the largest, if it holds most of them.
    majority: Vec<u64>,
    contents: Vec<Contents>,
}

fn first_position(tile: usize, lanes: u64) -> u32 {
    (tile * TILE) as u32 + lanes.trailing_zeros()
}

impl Side<'_> {
    pub(in crate::neighbors) fn link(
        self,
        radius: f64,
        members: &BitSet,
        sets: &UnionFind,
        context: &Context,
    ) -> Result<()> {
        let (shape, members) = (self.tiled.shape, members.words());
        let contents = vec![Contents::Mixed; shape.n_slots()];
        let mut linker =
            Linker { shape, radius, members, sets, majority: vec![0; members.len()], contents };
        let walker = || Walker::new(self, self, radius, context);
        let tasks = || ranges(shape.n_tiles(), self.task_tiles());
        context.begin("linking neighbours", shape.n_tiles() * shape.root().level as usize);
        context.map_with(tasks(), walker, |walker, mut tiles| {
            tiles.try_for_each(|tile| linker.link_inside(walker, tile))
        })?;
        for level in 0..shape.root().level {
            linker.take_stock(context)?;
            context.map_with(tasks(), walker, |walker, tiles| {
                context.advance(tiles.len());
                for tile in tiles.filter(|tile| tile >> level & 1 == 0 && members[*tile] != 0) {
                    if let Some(other_half) =
                        shape.resolve(Node::leaf(tile).ancestor(level).sibling())
                    {
                        linker.link_across(walker, tile, other_half)?;
                    }
                }
                Ok(())
            })?;
        }
        Ok(())
    }
}

impl Linker<'_> {
    /// Links a tile's members to each other, by breadth-first search over masks.
    fn link_inside(&self, walker: &mut Walker<'_>, tile: usize) -> Result<()> {
        let mut unreached = self.members[tile];
        while unreached != 0 {
            let root = first_position(tile, unreached);
            let mut frontier = unreached & unreached.wrapping_neg();
            unreached ^= frontier;
            while frontier != 0 && unreached != 0 {
                let (from, to) = (Part { tile, lanes: frontier }, Part { tile, lanes: unreached });
                let found = lanes_of(walker.prober.probe(from, to)?);
                frontier = found.fold(0, |met, lane| met | walker.prober.hits.within[lane]);
                unreached ^= frontier;
                lanes_of(frontier)
                    .for_each(|lane| self.sets.attach((tile * TILE + lane) as u32, root));
            }
        }
        Ok(())
    }

    /// Brings `majority` and `contents` up to date with the sets.
    fn take_stock(&mut self, context: &Context) -> Result<()> {
        let Self { members, sets, .. } = *self;
        context.map(chunks(&mut self.majority, 1024), |(first, majorities)| {
            for (tile, majority) in (first..).zip(majorities) {
                if *majority != members[tile] {
                    *majority = majority_of(sets, tile, members[tile]);
                }
            }
            Ok(())
        })?;
        for (tile, (&majority, &members)) in self.majority.iter().zip(members).enumerate() {
            let contents = &mut self.contents[Node::leaf(tile).slot()];
            *contents = match *contents {
                Contents::Joined(position) => Contents::Joined(sets.find(position)),
                _ if members == 0 => Contents::Empty,
                _ if members == majority => {
                    Contents::Joined(sets.find(first_position(tile, members)))
                }
                _ => Contents::Mixed,
            };
        }
        for node in self.shape.branches() {
            self.contents[node.slot()] =
                match self.shape.children(node).map(|child| self.contents[child.slot()]) {
                    [Contents::Empty, other] | [other, Contents::Empty] => other,
                    [left, right] if left == right => left,
                    _ => Contents::Mixed,
                };
        }
        Ok(())
    }

    /// Links a tile's members to those below another node.
    fn link_across(&self, walker: &mut Walker<'_>, tile: usize, node: Node) -> Result<()> {
        let (members, majority) = (self.members[tile], self.majority[tile]);
        let leader = first_position(tile, majority);
        let with_majority = |position| self.sets.find(position) == self.sets.find(leader);
        let wanted = |node: Node| match self.contents[node.slot()] {
            Contents::Empty => 0,
            Contents::Joined(position) if with_majority(position) => members & !majority,
            _ => members,
        };
        // A stray that asks back is measured against one tile alone, which can cost more.
        let stray_cost = walker.prober.targets.space.tiles_together().isqrt() as u32;
        walker.start_at(tile, members, node);
        while let Some(visit @ Visit { node, lanes, far, .. }) = walker.next(wanted) {
            match self.contents[node.slot()] {
                Contents::Joined(position) if far <= self.radius => {
                    self.join(position, tile, lanes)
                }
                _ if node.level > 0 => walker.open(visit),
                _ => {
                    let (target, joined) = (node.index, self.majority[node.index]);
                    let strays = self.members[target] & !joined;
                    // Once the two majorities are one set, only pairs with a stray row matter.
                    if stray_cost * strays.count_ones() < (lanes & majority).count_ones()
                        && with_majority(first_position(target, joined))
                    {
                        self.link_tiles(walker, (tile, lanes & !majority), target)?;
                        self.link_tiles(walker, (target, strays), tile)?;
                    } else {
                        self.link_tiles(walker, (tile, lanes), target)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn link_tiles(
        &self,
        walker: &mut Walker<'_>,
        (tile, lanes): (usize, u64),
        target: usize,
    ) -> Result<()> {
        if lanes == 0 {
            return Ok(());
        }
        let to = Part { tile: target, lanes: self.members[target] };
        let lanes = walker.prober.probe(Part { tile, lanes }, to)?;
        let (majority, within) = (self.majority[tile], &walker.prober.hits.within);
        let met = lanes_of(lanes & majority).fold(0, |met, lane| met | within[lane]);
        self.join(first_position(tile, majority), target, met);
        for lane in lanes_of(lanes & !majority) {
            self.join((tile * TILE + lane) as u32, target, within[lane]);
        }
        Ok(())
    }

    /// Merges a position with some members of a tile.
    #[inline]
    fn join(&self, position: u32, tile: usize, lanes: u64) {
        let majority = self.majority[tile];
        if lanes & majority != 0 {
            self.sets.union(position, first_position(tile, majority));
        }
        for lane in lanes_of(lanes & !majority) {
            self.sets.union(position, (tile * TILE + lane) as u32);
        }
    }
}

/// The members of a tile in the set that wins Boyer and Moore's majority vote.
fn majority_of(sets: &UnionFind, tile: usize, members: u64) -> u64 {
    let mut roots = [u32::MAX; TILE];
    let (mut leader, mut lead) = (0, 0);
    for lane in lanes_of(members) {
        roots[lane] = sets.find((tile * TILE + lane) as u32);
        leader = if lead == 0 { roots[lane] } else { leader };
        lead += if roots[lane] == leader { 1 } else { -1 };
    }
    (0..TILE).map(|lane| u64::from(roots[lane] == leader) << lane).sum()
}
