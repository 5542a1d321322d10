//! An index over centroids that merge: one of the two moves, and the other goes.
//!
//! Points lie in the order of a KD-tree. Above each 64 tiles is a tile of their boxes, and so on
//! up, so a query tests 64 boxes at once. Boxes grow to follow the moves, and all is built anew
//! once a third of the points has gone. A few points have no tree: they lie without gaps, and a
//! query measures them all.
//!
//! The *cost* between two points is their squared distance over the sum of their *lightness*. With
//! the inverse of a cluster's weight as its lightness, that is the rise in squared error on merging.

use coterie_kernels::{
    Lanes, Norm, TILE, Tiles, cheapest_among, gaps_to_boxes, lanes_of, least, tile_box,
};

use super::kd_tree::arrange;
use super::tiled::most_varied_columns;
use crate::context::task_rows;
use crate::data::Matrix;
use crate::distance::{Block, Vectors};
use crate::structures::BitSet;
use crate::{Context, Result};

/// From this many columns, queries walk together, so that each tile is fetched once for all.
const TOGETHER_FROM: usize = 12;
const TOGETHER: usize = 16;

/// Beyond this many columns, the tree splits on some of them only.
const MOST_SPLIT_COLUMNS: usize = 32;

/// Points have no tree while their number, times four more than their columns, is at most this.
const MOST_WITHOUT_TREE: usize = 8192;

/// The point at the least cost from another, and that cost.
type Cheapest = (u32, f64);

/// The boxes around the tiles of the level below. An empty box is infinitely far away.
struct Level {
    /// For each column, the lower and then the upper limits.
    limits: Tiles<f64>,
    /// At least the greatest lightness in each box.
    lightest: Vec<Lanes<f64>>,
    /// The boxes that hold a point.
    occupied: BitSet,
}

pub(crate) struct Centroids {
    /// Its rows name the point in each slot. A point that has gone is infinitely far away.
    block: Block,
    norm: Norm,
    lightness: Vec<Lanes<f64>>,
    present: BitSet,
    n_present: usize,
    /// None if there is no tree.
    levels: Vec<Level>,
    /// The slot of each point.
    slots: Vec<u32>,
}

impl Level {
    /// Boxes around `count` tiles, of which `describe` gives the limits and the greatest lightness.
    fn new(
        count: usize,
        width: usize,
        describe: impl Fn(usize, &mut [f64], &mut [f64]) -> f64,
    ) -> Self {
        let mut limits = Tiles::new(count, 2 * width);
        let mut lightest = vec![[0.0; TILE]; count.div_ceil(TILE)];
        for pair in limits.columns_mut().as_chunks_mut().0 {
            *pair = [[f64::INFINITY; TILE], [f64::NEG_INFINITY; TILE]];
        }
        let (mut low, mut high) = (vec![0.0; width], vec![0.0; width]);
        for at in 0..count {
            lightest.as_flattened_mut()[at] = describe(at, &mut low, &mut high);
            let pairs = &mut limits.columns_mut()[at / TILE * 2 * width..];
            for column in 0..width {
                (pairs[2 * column][at % TILE], pairs[2 * column + 1][at % TILE]) =
                    (low[column], high[column]);
            }
        }
        Self { limits, lightest, occupied: BitSet::full(count) }
    }
}

fn greatest(lanes: &Lanes<f64>) -> f64 {
    lanes.iter().copied().fold(f64::NEG_INFINITY, f64::max)
}

/// Takes a member out of a set, and returns whether its tile is then empty.
fn empties(set: &mut BitSet, member: usize) -> bool {
    let word = &mut set.words_mut()[member / TILE];
    *word &= !(1 << (member % TILE));
    *word == 0
}

impl Centroids {
    /// Indexes row-major points. They are numbered in the order of the tree, which keeps near ones
    /// near in memory; the second result is the place in `values` of each.
    pub(crate) fn new(
        (values, width): (Vec<f64>, usize),
        lightness_at: impl Fn(usize) -> f64,
        context: &Context,
    ) -> Result<(Self, Vec<u32>)> {
        let vectors = Vectors::euclidean(Matrix::from_vec(values, width, context)?, context)?;
        let all = Vec::from_iter(0..width);
        let len = vectors.matrix().n_rows();
        let has_tree = len * (width + 4) > MOST_WITHOUT_TREE;
        let mut block = if !has_tree {
            Block::of(&vectors.rows(), (0..len as u32).collect(), &all, context)?
        } else if width <= MOST_SPLIT_COLUMNS {
            arrange(&vectors, &all, context)?
        } else {
            let order = arrange(&vectors, &most_varied_columns(&vectors.rows()), context)?;
            Block::of(&vectors.rows(), order.into_rows(), &all, context)?
        };
        let (places, n_tiles) = (block.rows().to_vec(), block.n_tiles());
        let mut lightness = vec![[0.0; TILE]; n_tiles];
        for (out, &place) in lightness.as_flattened_mut().iter_mut().zip(&places) {
            *out = lightness_at(place as usize);
        }
        let mut levels = Vec::from_iter(has_tree.then(|| {
            Level::new(n_tiles, width, |tile, low, high| {
                tile_box(block.coordinates().tile(tile), low, high);
                greatest(&lightness[tile])
            })
        }));
        while let Some(below) = levels.last().filter(|level| level.lightest.len() > 1) {
            levels.push(Level::new(below.lightest.len(), width, |tile, low, high| {
                for (column, [lows, highs]) in
                    below.limits.tile(tile).as_chunks().0.iter().enumerate()
                {
                    (low[column], high[column]) =
                        (-greatest(&lows.map(|low| -low)), greatest(highs));
                }
                greatest(&below.lightest[tile])
            }));
        }
        let (names, tiles) = block.parts_mut();
        let (slots, present, norm) =
            (Vec::from_iter(0..len as u32), BitSet::full(len), vectors.norm().clone());
        names.copy_from_slice(&slots);
        tiles[(n_tiles - 1) * width][(len - 1) % TILE + 1..].fill(f64::INFINITY);
        Ok((Self { block, norm, lightness, present, n_present: len, levels, slots }, places))
    }

    fn width(&self) -> usize {
        self.block.coordinates().height()
    }

    fn point(&self, slot: usize) -> impl Iterator<Item = f64> {
        self.block.coordinates().tile(slot / TILE).iter().map(move |column| column[slot % TILE])
    }

    /// Moves point `kept` this share of the way to point `gone`, and removes that one. No point's
    /// lightness may rise.
    pub(crate) fn merge(&mut self, (kept, gone): (u32, u32), share: f64, lightness: f64) {
        let [kept, gone] = [kept, gone].map(|point| self.slots[point as usize] as usize);
        let (width, tiles) = (self.width(), self.block.parts_mut().1);
        for column in 0..width {
            let other = tiles[gone / TILE * width + column][gone % TILE];
            let own = &mut tiles[kept / TILE * width + column][kept % TILE];
            *own += share * (other - *own);
            let mut at = kept;
            for level in &mut self.levels {
                at /= TILE;
                let pair = &mut level.limits.columns_mut()[2 * (at / TILE * width + column)..];
                let (low, high) = (pair[0][at % TILE], pair[1][at % TILE]);
                if (low..=high).contains(own) {
                    break;
                }
                (pair[0][at % TILE], pair[1][at % TILE]) = (low.min(*own), high.max(*own));
            }
        }
        tiles[gone / TILE * width][gone % TILE] = f64::INFINITY;
        self.lightness.as_flattened_mut()[kept] = lightness;
        self.n_present -= 1;
        if self.levels.is_empty() {
            return self.fill_gap(gone);
        }
        let (mut is_empty, mut at) = (empties(&mut self.present, gone), gone);
        for level in &mut self.levels {
            if !is_empty {
                break;
            }
            at /= TILE;
            level.limits.columns_mut()[at / TILE * 2 * width][at % TILE] = f64::INFINITY;
            is_empty = empties(&mut level.occupied, at);
        }
    }

    /// Moves the last point to a slot that has become free.
    fn fill_gap(&mut self, gap: usize) {
        let (last, width, (names, tiles)) = (self.n_present, self.width(), self.block.parts_mut());
        for column in 0..width {
            tiles[gap / TILE * width + column][gap % TILE] =
                tiles[last / TILE * width + column][last % TILE];
        }
        tiles[last / TILE * width][last % TILE] = f64::INFINITY;
        self.lightness.as_flattened_mut().swap(gap, last);
        (names[gap], self.slots[names[last] as usize]) = (names[last], gap as u32);
    }

    fn rebuild(&mut self, context: &Context) -> Result<()> {
        let kept = Vec::from_iter(self.present.iter());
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
        let has_branches = !self.levels.is_empty() && self.block.n_tiles() > 1;
        if has_branches && 3 * self.n_present < 2 * self.block.rows().len() {
            self.rebuild(context)?;
        }
        if self.levels.is_empty() {
            let all = (self.block.coordinates(), self.n_present);
            let cheapest = |&point: &u32| {
                let own = self.slots[point as usize] as usize;
                let (slot, cost) = cheapest_among(all, &self.lightness, own);
                (self.block.rows()[slot], cost)
            };
            return Ok(points.iter().map(cheapest).collect());
        }
        let slot_and_place =
            |(at, &point): (u64, &u32)| u64::from(self.slots[point as usize]) << 32 | at;
        let mut asked = Vec::from_iter((0..).zip(points).map(slot_and_place));
        asked.sort_unstable();
        let together = if self.width() < TOGETHER_FROM { 1 } else { TOGETHER };
        let tiles_visited = self.block.n_tiles().min(1 << self.width().min(20));
        let size = (task_rows(tiles_visited * (8 + self.width()) / 8) / TILE)
            .max(16)
            .next_multiple_of(together);
        let parts = context.map_with(
            asked.chunks(size),
            || Search::new(self),
            |search, asked| {
                let mut answers = Vec::with_capacity(asked.len());
                asked.chunks(together).for_each(|group| answers.extend(search.run(group)));
                Ok(answers)
            },
        )?;
        let mut answers = vec![(0, 0.0); points.len()];
        for (asked, answer) in asked.iter().zip(parts.into_iter().flatten()) {
            answers[*asked as u32 as usize] = answer;
        }
        Ok(answers)
    }
}

struct Query {
    slot: usize,
    lightness: f64,
    best: Cheapest,
}

/// A few queries on their way through the index. A set of them is a mask.
struct Search<'a> {
    index: &'a Centroids,
    queries: Vec<Query>,
    points: Vec<f64>,
    /// For each level and query, the squared distances to the boxes that it is yet to visit there.
    gaps: Vec<Lanes<f64>>,
    squared: Tiles<f64>,
}

impl<'a> Search<'a> {
    fn new(index: &'a Centroids) -> Self {
        let squared = Tiles::new(TILE, Norm::SEVERAL);
        Self { index, queries: Vec::new(), points: Vec::new(), gaps: Vec::new(), squared }
    }

    /// Searches around the first query's tile, and then ever further out.
    fn run(&mut self, asked: &[u64]) -> impl Iterator<Item = Cheapest> {
        let index = self.index;
        self.queries.clear();
        self.points.clear();
        self.gaps.resize(index.levels.len() * asked.len(), [0.0; TILE]);
        for slot in asked.iter().map(|asked| (asked >> 32) as usize) {
            let lightness = index.lightness.as_flattened()[slot];
            self.queries.push(Query { slot, lightness, best: (0, f64::INFINITY) });
            self.points.extend(index.point(slot));
        }
        let (all, mut at) =
            (coterie_kernels::first_lanes(asked.len()), self.queries[0].slot / TILE);
        self.probe(at, all);
        for level in 0..index.levels.len() {
            self.visit((level, at / TILE), all, Some(at % TILE));
            at /= TILE;
        }
        self.queries.iter().map(|query| query.best)
    }

    /// Visits the boxes in one tile of a level, cheapest first, but for one that is done.
    fn visit(&mut self, (level, tile): (usize, usize), queries: u64, done: Option<usize>) {
        let (Level { limits, lightest, .. }, width) =
            (&self.index.levels[level], self.index.width());
        let first = level * self.queries.len();
        for at in lanes_of(queries) {
            let gaps = &mut self.gaps[first + at];
            gaps_to_boxes(
                &self.points[at * width..][..width],
                limits.tile(tile).as_chunks().0,
                gaps,
            );
            done.into_iter().for_each(|lane| gaps[lane] = f64::INFINITY);
        }
        for leader in lanes_of(queries) {
            let divisors = Some((self.queries[leader].lightness, &lightest[tile..=tile]));
            while let Some(lane) = least(&self.gaps[first + leader..][..1], divisors, &mut {
                self.queries[leader].best.1
            }) {
                let mut going = 0;
                for at in lanes_of(queries) {
                    let gap = std::mem::replace(&mut self.gaps[first + at][lane], f64::INFINITY);
                    let Query { lightness, best, .. } = self.queries[at];
                    going |= u64::from(
                        at == leader || gap / (lightness + lightest[tile][lane]) < best.1,
                    ) << at;
                }
                match level.checked_sub(1) {
                    Some(below) => self.visit((below, tile * TILE + lane), going, None),
                    None => self.probe(tile * TILE + lane, going),
                }
            }
        }
    }

    fn probe(&mut self, tile: usize, mut queries: u64) {
        let (Centroids { block, norm, lightness, .. }, width) = (self.index, self.index.width());
        while queries != 0 {
            let (mut listed, out) = (lanes_of(queries), self.squared.columns_mut());
            let mut next_point = || &self.points[listed.next().unwrap_or(0) * width..][..width];
            let count = if queries.count_ones() as usize >= Norm::SEVERAL {
                norm.measure_several(
                    std::array::from_fn(|_| next_point()),
                    block.coordinates().tile(tile),
                    out,
                );
                Norm::SEVERAL
            } else {
                norm.measure(next_point(), block.coordinates().tile(tile), out);
                1
            };
            for (at, squared) in lanes_of(queries).zip(out[..count].chunks_mut(1)) {
                let query = &mut self.queries[at];
                if query.slot / TILE == tile {
                    squared[0][query.slot % TILE] = f64::INFINITY;
                }
                if let Some(lane) = least(
                    squared,
                    Some((query.lightness, &lightness[tile..=tile])),
                    &mut query.best.1,
                ) {
                    query.best.0 = block.rows()[tile * TILE + lane];
                }
                queries &= !(1 << at);
            }
        }
    }
}
