//! A KD-tree over points that have owners, and that move and vanish.
//!
//! A point keeps its leaf, whose box grows to follow it. Answers are always exact, and stay quick
//! if the tree is rebuilt now and then.

use coterie_kernels::{Norm, TILE, lanes_of, not_above};

use super::kd_tree::{Boxes, Node, Shape, arrange};
use crate::data::Matrix;
use crate::distance::{Block, Metric, Points, Space};
use crate::structures::BitSet;
use crate::{Context, Result};

/// Points under the Euclidean metric, numbered as they were given.
pub(crate) struct MovingTree {
    block: Block,
    shape: Shape,
    boxes: Boxes,
    norm: Norm,
    position_of: Vec<u32>,
    /// By position.
    owners: Vec<u32>,
    present: BitSet,
}

/// The scratch memory of a search.
#[derive(Default)]
pub(crate) struct Probe {
    queries: Vec<f64>,
    bounds: Vec<[f64; 8]>,
    pending: Vec<(f64, Node)>,
}

impl MovingTree {
    /// Indexes one point for each owner in the list.
    pub(crate) fn new(points: Vec<f64>, owners: &[u32], context: &Context) -> Result<Self> {
        let (len, width) = (owners.len(), points.len() / owners.len());
        let matrix = Matrix::from_vec(points, width, context)?;
        let space = Space::new(matrix, &Metric::Euclidean, context)?;
        let Points::Dense(vectors) = Points::of(&space)? else { unreachable!("a matrix is dense") };
        let block = arrange(vectors, &Vec::from_iter(0..width), context)?;
        let mut position_of = vec![0; len];
        (0..)
            .zip(block.rows())
            .for_each(|(position, &point)| position_of[point as usize] = position);
        Ok(Self {
            shape: Shape { n_rows: len },
            boxes: Boxes::new(vectors, &block, context)?,
            norm: vectors.norm().clone(),
            position_of,
            owners: block.rows().iter().map(|&point| owners[point as usize]).collect(),
            present: BitSet::full(len),
            block,
        })
    }

    fn tile_and_lane(&self, point: u32) -> (usize, usize) {
        let position = self.position_of[point as usize] as usize;
        (position / TILE, position % TILE)
    }

    pub(crate) fn remove(&mut self, point: u32) {
        let (tile, lane) = self.tile_and_lane(point);
        self.present.words_mut()[tile] &= !(1 << lane);
    }

    /// Gives a point another place and owner.
    pub(crate) fn shift(&mut self, point: u32, place: &[f64], owner: u32) {
        let (tile, lane) = self.tile_and_lane(point);
        let columns = &mut self.block.parts_mut().1[tile * place.len()..];
        columns.iter_mut().zip(place).for_each(|(column, &value)| column[lane] = value);
        self.owners[tile * TILE + lane] = owner;
        let path = (0..=self.shape.root().level).map(|level| Node::leaf(tile).ancestor(level));
        for node in path.filter(|&node| self.shape.resolve(node) == Some(node)) {
            if !self.boxes.extend(node, place.iter().copied()) {
                break;
            }
        }
    }

    /// The least squared distance from any of an owner's `points` to a point of another, and that
    /// other owner: the lower on a tie.
    pub(crate) fn nearest_other(
        &self,
        owner: u32,
        points: impl Iterator<Item = u32>,
        Probe { queries, bounds, pending }: &mut Probe,
    ) -> Option<(f64, u32)> {
        let coordinates = self.block.coordinates();
        let (width, half) = (coordinates.height(), coordinates.height().div_ceil(8));
        queries.clear();
        for (tile, lane) in points.map(|point| self.tile_and_lane(point)) {
            queries.extend(coordinates.tile(tile).iter().map(|column| column[lane]));
        }
        bounds.resize(2 * half, [0.0; 8]);
        let (lows, highs) = bounds.as_flattened_mut().split_at_mut(8 * half);
        for column in 0..width {
            let values = queries[column..].iter().step_by(width).copied();
            lows[column] = values.clone().fold(f64::MAX, f64::min);
            highs[column] = values.fold(f64::MIN, f64::max);
        }

        let (mut best, mut squared) = ((f64::INFINITY, u32::MAX), [[0.0; TILE]]);
        pending.push((0.0, self.shape.root()));
        while let Some((near, node)) = pending.pop() {
            if near > best.0 {
                continue;
            }
            if node.level > 0 {
                let reach = |child| (self.norm.between(bounds, self.boxes.of(child)).0, child);
                let [left, right] = self.shape.children(node).map(reach);
                pending.extend(if right.0 < left.0 { [left, right] } else { [right, left] });
                continue;
            }
            let (tile, owners) = (node.index, &self.owners[node.index * TILE..]);
            for query in queries.chunks(width) {
                self.norm.measure(query, coordinates.tile(tile), &mut squared);
                for lane in lanes_of(self.present.words()[tile] & not_above(&squared[0], best.0)) {
                    let found = (squared[0][lane], owners[lane]);
                    if found.0 <= best.0 && found.1 != owner && found < best {
                        best = found;
                    }
                }
            }
        }
        (best.1 != u32::MAX).then_some(best)
    }
}
