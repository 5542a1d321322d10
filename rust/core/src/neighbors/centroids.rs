//! A KD-tree over centroids that merge: one of the two moves, and the other goes.
//!
//! Boxes grow to follow the moves, and the tree is built anew once a third of its points has gone.
//! The *cost* between two points is their squared distance over the sum of their *lightness*. With
//! the inverse of a cluster's weight as its lightness, that is the rise in squared error on merging.

use coterie_kernels::{Bounds, Lanes, Norm, TILE, least};

use super::kd_tree::{Boxes, Node, Shape, arrange};
use crate::context::task_rows;
use crate::data::Matrix;
use crate::distance::{Block, Vectors};
use crate::{Context, Result};

/// From this many columns, queries walk together, so that each tile is fetched once for all.
const TOGETHER_FROM: usize = 12;
const TOGETHER: usize = 8;

/// The columns that the tree may split on.
const MOST_SPLIT_COLUMNS: usize = 32;

/// The point at the least cost from another, and that cost.
pub(crate) type Cheapest = (u32, f64);

pub(crate) struct Centroids {
    /// Its rows name the point in each slot. A point that has gone is infinitely far away.
    block: Block,
    shape: Shape,
    boxes: Boxes,
    norm: Norm,
    lightness: Vec<Lanes<f64>>,
    /// At least the greatest lightness below each node; minus infinity if nothing is left there.
    lightest: Vec<f64>,
    present: Vec<u64>,
    n_present: usize,
    /// The slot of each point.
    slots: Vec<u32>,
}

/// A node that is yet to be visited, and how far its box is from each query.
type Pending<const N: usize> = (Node, [f64; N]);

impl Centroids {
    /// Indexes row-major points. They are numbered in the order of the tree, which keeps near ones
    /// near in memory; the second result is the place in `values` of each.
    pub(crate) fn new(
        (values, width): (Vec<f64>, usize),
        lightness: impl Fn(usize) -> f64,
        context: &Context,
    ) -> Result<(Self, Vec<u32>)> {
        let vectors = Vectors::euclidean(Matrix::from_vec(values, width, context)?, context)?;
        let all = Vec::from_iter(0..width);
        let mut block = if width <= MOST_SPLIT_COLUMNS {
            arrange(&vectors, &all, context)?
        } else {
            let order =
                arrange(&vectors, &super::tiled::most_varied_columns(&vectors.rows()), context)?;
            Block::of(&vectors.rows(), order.into_rows(), &all, context)?
        };
        let (len, boxes) = (block.rows().len(), Boxes::new(&vectors, &block, context)?);
        let (shape, slots) = (Shape { n_rows: len }, Vec::from_iter(0..len as u32));
        let (names, tiles) = block.parts_mut();
        let places = names.to_vec();
        names.copy_from_slice(&slots);
        tiles[(shape.n_tiles() - 1) * width][(len - 1) % TILE + 1..].fill(f64::INFINITY);
        let mut all = vec![[0.0; TILE]; shape.n_tiles()];
        for (out, &place) in all.as_flattened_mut().iter_mut().zip(&places) {
            *out = lightness(place as usize);
        }
        let lightest = shape.fold(|tile| all[tile].iter().copied().fold(0.0, f64::max), f64::max);
        let present = crate::structures::BitSet::full(len).words().to_vec();
        let norm = vectors.norm().clone();
        let tree = Self {
            block,
            shape,
            boxes,
            norm,
            lightness: all,
            lightest,
            present,
            n_present: len,
            slots,
        };
        Ok((tree, places))
    }

    fn width(&self) -> usize {
        self.block.coordinates().height()
    }

    fn point(&self, slot: usize) -> impl Iterator<Item = f64> {
        self.block.coordinates().tile(slot / TILE).iter().map(move |column| column[slot % TILE])
    }

    /// Moves point `kept` this share of the way to point `gone`, and removes that one.
    pub(crate) fn merge(&mut self, (kept, gone): (u32, u32), share: f64, lightness: f64) {
        let [kept, gone] = [kept, gone].map(|point| self.slots[point as usize] as usize);
        let (width, tiles) = (self.width(), self.block.parts_mut().1);
        for column in 0..width {
            let other = tiles[gone / TILE * width + column][gone % TILE];
            let own = &mut tiles[kept / TILE * width + column][kept % TILE];
            *own += share * (other - *own);
        }
        tiles[gone / TILE * width][gone % TILE] = f64::INFINITY;
        self.lightness.as_flattened_mut()[kept] = lightness;
        self.present[gone / TILE] &= !(1 << (gone % TILE));
        self.n_present -= 1;

        let moved =
            self.block.coordinates().tile(kept / TILE).iter().map(|lanes| lanes[kept % TILE]);
        for node in self.shape.path(kept / TILE) {
            if !self.boxes.extend(node, moved.clone()) {
                break;
            }
        }
        if self.present[gone / TILE] == 0 {
            self.lightest[Node::leaf(gone / TILE).slot()] = f64::NEG_INFINITY;
            for node in self.shape.path(gone / TILE).skip(1) {
                let [left, right] =
                    self.shape.children(node).map(|child| self.lightest[child.slot()]);
                self.lightest[node.slot()] = left.max(right);
            }
        }
    }

    fn rebuild(&mut self, context: &Context) -> Result<()> {
        let is_present = |slot: &usize| self.present[slot / TILE] >> (slot % TILE) & 1 == 1;
        let kept = Vec::from_iter((0..self.shape.n_rows).filter(is_present));
        let mut values = Vec::with_capacity(kept.len() * self.width());
        kept.iter().for_each(|&slot| values.extend(self.point(slot)));
        let lightness = |place: usize| self.lightness.as_flattened()[kept[place]];
        let (mut tree, places) = Self::new((values, self.width()), lightness, context)?;
        tree.slots = std::mem::take(&mut self.slots);
        for (slot, (name, &place)) in (0..).zip(tree.block.parts_mut().0.iter_mut().zip(&places)) {
            *name = self.block.rows()[kept[place as usize]];
            tree.slots[*name as usize] = slot;
        }
        *self = tree;
        Ok(())
    }

    /// The cheapest other point for each of these. There must be two points at least.
    pub(crate) fn cheapest(&mut self, points: &[u32], context: &Context) -> Result<Vec<Cheapest>> {
        if self.shape.n_tiles() > 1 && 3 * self.n_present < 2 * self.shape.n_rows {
            self.rebuild(context)?;
        }
        let slot_and_place =
            |(at, &point): (u64, &u32)| u64::from(self.slots[point as usize]) << 32 | at;
        let mut asked = Vec::from_iter((0..).zip(points).map(slot_and_place));
        asked.sort_unstable();
        let parts = match self.width() < TOGETHER_FROM || asked.len() == 1 {
            true => self.search_all::<1>(&asked, context),
            false => self.search_all::<TOGETHER>(&asked, context),
        }?;
        let mut answers = vec![(0, 0.0); points.len()];
        for (asked, answer) in asked.iter().zip(parts.into_iter().flatten()) {
            answers[*asked as u32 as usize] = answer;
        }
        Ok(answers)
    }

    fn search_all<const N: usize>(
        &self,
        asked: &[u64],
        context: &Context,
    ) -> Result<Vec<Vec<Cheapest>>> {
        let tiles_visited = self.shape.n_tiles().min(1 << self.width().min(20));
        let size = (task_rows(tiles_visited * (8 + self.width()) / 4) / TILE).next_multiple_of(N);
        let size = size.max(if N == 1 { 16 } else { N });
        let scratch = || (Vec::new(), Vec::new());
        context.map_with(asked.chunks(size), scratch, |(points, pending), asked| {
            let mut answers = Vec::with_capacity(asked.len());
            for group in asked.chunks(N) {
                let slots =
                    std::array::from_fn(|at| (group[at.min(group.len() - 1)] >> 32) as usize);
                answers.extend(
                    &self.search::<N>((slots, group.len()), points, pending)[..group.len()],
                );
            }
            Ok(answers)
        })
    }

    fn search<const N: usize>(
        &self,
        (slots, count): ([usize; N], usize),
        points: &mut Vec<[f64; 8]>,
        pending: &mut Vec<Pending<N>>,
    ) -> [Cheapest; N] {
        // Each query as a box of no size.
        let (width, half) = (self.width(), self.width().div_ceil(8));
        points.resize(2 * half * N, [0.0; 8]);
        for (at, limits) in points.chunks_mut(half).take(2 * count).enumerate() {
            limits
                .as_flattened_mut()
                .iter_mut()
                .zip(self.point(slots[at / 2]))
                .for_each(|(out, value)| *out = value);
        }
        let query = |at: usize| -> &Bounds { &points[2 * half * at..][..2 * half] };
        let own = slots.map(|slot| self.lightness.as_flattened()[slot]);
        let (mut best, mut squared) = ([(0, f64::INFINITY); N], [[0.0; TILE]]);
        let mut probe = |at: usize, tile: usize, best: &mut Cheapest| {
            let point = &query(at).as_flattened()[..width];
            self.norm.measure(point, self.block.coordinates().tile(tile), &mut squared);
            if slots[at] / TILE == tile {
                squared[0][slots[at] % TILE] = f64::INFINITY;
            }
            if let Some(lane) =
                least(&squared, Some((own[at], &self.lightness[tile..=tile])), &mut best.1)
            {
                best.0 = self.block.rows()[tile * TILE + lane];
            }
        };
        let first_tile = slots[0] / TILE;
        for at in 0..count {
            probe(at, slots[at] / TILE, &mut best[at]);
            if slots[at] / TILE != first_tile {
                probe(at, first_tile, &mut best[at]);
            }
        }
        let reaches = |at: usize, (node, gaps): &Pending<N>, best: &Cheapest| {
            gaps[at] < best.1 * (own[at] + self.lightest[node.slot()])
        };
        let gaps_to = |node: Node, wanted: [bool; N]| -> Pending<N> {
            let gap = |at: usize| self.norm.between(query(at), self.boxes.of(node)).0;
            (node, std::array::from_fn(|at| if wanted[at] { gap(at) } else { f64::INFINITY }))
        };
        for level in 0..self.shape.root().level {
            let sibling = self.shape.resolve(Node::leaf(first_tile).ancestor(level).sibling());
            pending.extend(sibling.map(|node| gaps_to(node, std::array::from_fn(|at| at < count))));
            while let Some(visit) = pending.pop() {
                let wanted: [bool; N] = std::array::from_fn(|at| reaches(at, &visit, &best[at]));
                let Some(leader) = wanted.iter().position(|&wants| wants) else { continue };
                if visit.0.level == 0 {
                    (leader..N)
                        .filter(|&at| wanted[at])
                        .for_each(|at| probe(at, visit.0.index, &mut best[at]));
                    continue;
                }
                let [left, right] =
                    self.shape.children(visit.0).map(|child| gaps_to(child, wanted));
                pending.extend(if left.1[leader] <= right.1[leader] {
                    [right, left]
                } else {
                    [left, right]
                });
            }
        }
        best
    }
}
