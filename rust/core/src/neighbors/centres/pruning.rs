//! Assignment on few columns: centres are ruled out for whole boxes of rows on the way down a
//! KD-tree, after the filtering algorithm of Kanungo et al. (2002).

use std::sync::atomic::AtomicU32;

use coterie_kernels::{Rows, TILE, as_atomics, nearest_in_tile};

use super::assignment::{Assignment, record, unassigned};
use crate::context::chunks;
use crate::distance::{Block, Vectors};
use crate::neighbors::kd_tree::{Boxes, Node, Shape, arrange};
use crate::{Context, Result};

/// A task takes a subtree of this level.
const TASK_LEVEL: u32 = 8;

#[derive(Debug)]
pub(super) struct PruningTree {
    block: Block,
    boxes: Boxes,
    shape: Shape,
}

impl PruningTree {
    /// Whether the tree beats the sketches, as measured. It never does on more than four columns,
    /// and could not serve beyond seven, where tiles and rows sum their squares in another order.
    pub(super) fn pays(rows: &Rows<'_>, n_centres: usize, passes: usize) -> bool {
        let rows_each = rows.len / n_centres;
        match rows.width {
            1 | 2 if passes >= 10 && n_centres >= 24 && rows_each >= 8 * TILE => true,
            1..=4 => n_centres >= 300 << rows.width && rows_each >= TILE / 4,
            _ => false,
        }
    }

    pub(super) fn new(vectors: &Vectors<'_>, context: &Context) -> Result<Self> {
        let block = arrange(vectors, &Vec::from_iter(0..vectors.rows().width), context)?;
        let boxes = Boxes::new(vectors, &block, context)?;
        Ok(Self { shape: Shape { n_rows: block.rows().len() }, block, boxes })
    }

    pub(super) fn assign(
        &self,
        centres: &[f64],
        to: &mut Assignment,
        context: &Context,
    ) -> Result<usize> {
        if to.by_position.is_empty() {
            to.by_position = unassigned(self.shape.n_rows);
        }
        let labels = as_atomics(&mut to.labels);
        let width = self.block.coordinates().height();
        let moved =
            context.map(chunks(&mut to.by_position, TILE << TASK_LEVEL), |(start, known)| {
                let candidates = (0..(centres.len() / width) as u32).collect();
                let mut descent = Descent {
                    tree: self,
                    centres,
                    width,
                    candidates,
                    start,
                    known,
                    labels,
                    moved: 0,
                };
                if let Some(node) =
                    self.shape.resolve(Node::leaf(start / TILE).ancestor(TASK_LEVEL))
                {
                    descent.visit(node, 0);
                }
                Ok(descent.moved)
            })?;
        Ok(moved.iter().sum())
    }
}

/// One task's walk down its subtree.
struct Descent<'a> {
    tree: &'a PruningTree,
    centres: &'a [f64],
    width: usize,
    /// The surviving centres of each node on the path, one list after another.
    candidates: Vec<u32>,
    /// The position of the first of the `known` labels.
    start: usize,
    known: &'a mut [u32],
    labels: &'a [AtomicU32],
    moved: usize,
}

impl Descent<'_> {
    /// Assigns a node's rows among `candidates[from..]`.
    fn visit(&mut self, node: Node, from: usize) {
        let end = self.candidates.len();
        self.push_survivors(node, from);
        let positions = self.tree.shape.positions(node);
        if let [only] = self.candidates[end..] {
            positions.step_by(TILE).for_each(|position| self.record(position, &[only; TILE]));
        } else if node.level == 0 {
            let tile = self.tree.block.coordinates().tile(node.index);
            self.record(
                positions.start,
                &nearest_in_tile(tile, self.centres, &self.candidates[end..]),
            );
        } else {
            self.tree.shape.children(node).into_iter().for_each(|child| self.visit(child, end));
        }
        self.candidates.truncate(end);
    }

    /// Appends the candidates that are not beaten, all over the node's box, by the one nearest
    /// to its middle.
    fn push_survivors(&mut self, node: Node, from: usize) {
        let bounds = self.tree.boxes.of(node);
        let (low, high) = (&bounds[0][..self.width], &bounds[1][..self.width]);
        let centre = |index: u32| &self.centres[index as usize * self.width..][..self.width];
        let (mut champion, mut least) = (self.candidates[from], f64::INFINITY);
        for &candidate in &self.candidates[from..] {
            let offsets = centre(candidate).iter().zip(low.iter().zip(high));
            let distance =
                offsets.map(|(value, (low, high))| (2.0 * value - low - high).powi(2)).sum();
            if distance < least {
                (champion, least) = (candidate, distance);
            }
        }
        let diagonal: f64 = low.iter().zip(high).map(|(low, high)| (high - low).powi(2)).sum();
        for at in from..self.candidates.len() {
            let candidate = self.candidates[at];
            // Squared distances from the corner that most favours the candidate.
            let (mut own, mut champions) = (0.0, 0.0);
            for (column, (&value, &rival)) in
                centre(candidate).iter().zip(centre(champion)).enumerate()
            {
                let corner = if value > rival { high[column] } else { low[column] };
                own += (value - corner).powi(2);
                champions += (rival - corner).powi(2);
            }
            // The slack keeps any centre that rounding could turn into a tie.
            if own - champions <= 1e-13 * (own + diagonal) + f64::MIN_POSITIVE {
                self.candidates.push(candidate);
            }
        }
    }

    fn record(&mut self, position: usize, found: &[u32; TILE]) {
        let rows = self.tree.block.rows_of(position / TILE..position / TILE + 1);
        let known = &mut self.known[position - self.start..][..rows.len()];
        self.moved += record(&found[..rows.len()], known, rows, self.labels);
    }
}
