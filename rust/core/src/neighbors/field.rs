//! Weighted points in a KD-tree, for Gaussian sums at places that are known only one at a time.

use coterie_kernels::{Lanes, Norm, Pull, TILE, first_lanes, lanes_of, not_above};

use super::kd_tree::{Boxes, Node, Shape, arrange};
use crate::data::Matrix;
use crate::distance::{Block, Vectors};
use crate::{Context, Result};

/// The squared distance beyond which an influence, `exp(-18)` or less, is left out.
const CUTOFF: f64 = 36.0;

/// A Gaussian of unit deviation on each of some points. Answers name points by their given order.
pub(crate) struct Field {
    block: Block,
    boxes: Boxes,
    norm: Norm,
    weights: Vec<Lanes<f64>>,
}

/// A thread's memory for sums.
#[derive(Default)]
pub(crate) struct Sensor {
    tiles: Vec<u32>,
    moments: Vec<[f64; 8]>,
}

impl Field {
    /// Takes at least one point, row by row, and the weight of each, above zero.
    pub(crate) fn new(
        points: &[f64],
        width: usize,
        weight_of: impl Fn(usize) -> f64,
        context: &Context,
    ) -> Result<Self> {
        let vectors = Vectors::euclidean(Matrix::from_rows(points, width)?, context)?;
        let block = arrange(&vectors, &Vec::from_iter(0..width), context)?;
        let mut weights = vec![[0.0; TILE]; block.n_tiles()];
        for (weight, &point) in weights.as_flattened_mut().iter_mut().zip(block.rows()) {
            *weight = weight_of(point as usize);
        }
        let boxes = Boxes::new(&vectors, &block, context)?;
        Ok(Self { block, boxes, norm: vectors.norm().clone(), weights })
    }

    /// The points, with near ones near each other.
    pub(crate) fn order(&self) -> &[u32] {
        self.block.rows()
    }

    /// The sums at a place.
    pub(crate) fn pull(&self, place: &[f64], sensor: &mut Sensor) -> Pull {
        self.pull_beyond(place, 0.0, sensor)
    }

    /// The sums at a place. `step` gets the way from there to the mean of the points, weighted by
    /// their influence.
    pub(crate) fn step(&self, place: &[f64], sensor: &mut Sensor, step: &mut [f64]) -> Pull {
        let pull = self.pull(place, sensor);
        for (step, parts) in step.iter_mut().zip(&sensor.moments) {
            *step = parts.iter().sum::<f64>() / pull.density.max(f64::MIN_POSITIVE);
        }
        pull
    }

    /// The logarithm of the density, however far the place is from the points.
    pub(crate) fn log_density(&self, place: &[f64], sensor: &mut Sensor) -> f64 {
        let Some((_, offset)) = self.nearest(place, f64::MAX) else { return f64::NEG_INFINITY };
        self.pull_beyond(place, offset, sensor).density.ln() - offset / 2.0
    }

    fn pull_beyond(&self, place: &[f64], offset: f64, sensor: &mut Sensor) -> Pull {
        let (Sensor { tiles, moments }, limit) = (sensor, offset + CUTOFF);
        tiles.clear();
        self.walk(self.shape().root(), place, limit, &mut |tile| {
            tiles.push(tile as u32);
            limit
        });
        moments.resize(place.len(), [0.0; 8]);
        let source = (self.block.coordinates(), &self.weights[..], &tiles[..]);
        let pull = Pull::at(place, source, (offset, limit), moments);
        let nearest = pull.nearest.map(|(at, squared)| (self.order()[at] as usize, squared));
        Pull { nearest, ..pull }
    }

    /// The nearest point within a squared distance, and its squared distance.
    pub(crate) fn nearest(&self, place: &[f64], mut limit: f64) -> Option<(usize, f64)> {
        let mut nearest = None;
        self.walk(self.shape().root(), place, limit, &mut |tile| {
            self.scan(tile, place, limit, |point, squared| {
                if squared < limit || nearest.is_none() {
                    (nearest, limit) = (Some((point, squared)), squared);
                }
            });
            limit
        });
        nearest
    }

    /// Visits each point within a squared distance, with its squared distance.
    pub(crate) fn within(&self, place: &[f64], limit: f64, mut visit: impl FnMut(usize, f64)) {
        self.walk(self.shape().root(), place, limit, &mut |tile| {
            self.scan(tile, place, limit, &mut visit);
            limit
        });
    }

    fn scan(&self, tile: usize, place: &[f64], limit: f64, mut visit: impl FnMut(usize, f64)) {
        let (points, mut squared) = (self.block.rows_of(tile..tile + 1), [[0.0; TILE]]);
        self.norm.measure(place, self.block.coordinates().tile(tile), &mut squared);
        for lane in lanes_of(not_above(&squared[0], limit) & first_lanes(points.len())) {
            visit(points[lane] as usize, squared[0][lane]);
        }
    }

    fn shape(&self) -> Shape {
        Shape { n_rows: self.order().len() }
    }

    /// Visits the tiles whose boxes are within a limit, nearer ones first. A visit gives a new limit.
    fn walk(
        &self,
        node: Node,
        place: &[f64],
        mut limit: f64,
        visit: &mut impl FnMut(usize) -> f64,
    ) -> f64 {
        if node.level == 0 {
            return visit(node.index);
        }
        let [a, b] = self.shape().children(node).map(|child| (child, self.gap(child, place)));
        for (child, gap) in if b.1 < a.1 { [b, a] } else { [a, b] } {
            if gap <= limit {
                limit = self.walk(child, place, limit, visit);
            }
        }
        limit
    }

    /// The squared distance to a node's box.
    #[inline]
    fn gap(&self, node: Node, place: &[f64]) -> f64 {
        let limits = self.boxes.of(node).as_flattened();
        let (lows, highs) = limits.split_at(limits.len() / 2);
        let greater = |a: f64, b: f64| if a > b { a } else { b };
        let gaps = place.iter().zip(lows.iter().zip(highs));
        gaps.map(|(at, (low, high))| greater(greater(low - at, at - high), 0.0))
            .map(|gap| gap * gap)
            .sum()
    }
}
