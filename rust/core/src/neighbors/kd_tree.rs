//! A KD-tree whose leaves are tiles.
//!
//! The tree is implicit: node `i` of level `l` holds tiles `i << l` up to `(i + 1) << l`, so it
//! is only an order of the rows and a box for each node. Building takes O(n log n).

use std::ops::Range;

use coterie_kernels::{Bounds, Lanes, TILE, split_rows, tile_box};

use crate::context::{chunks, task_rows};
use crate::distance::{Block, Vectors};
use crate::{Context, Result};

/// Subtrees of this level are built by one task, within the cache.
const TASK_LEVEL: u32 = 7;

/// A run of `1 << level` tiles, or fewer at the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Node {
    pub level: u32,
    pub index: usize,
}

impl Node {
    pub(crate) fn leaf(tile: usize) -> Self {
        Self { level: 0, index: tile }
    }

    /// The other child of this node's parent; it may not exist.
    pub(crate) fn sibling(self) -> Self {
        Self { index: self.index ^ 1, ..self }
    }

    pub(crate) fn ancestor(self, level: u32) -> Self {
        Self { level, index: self.index >> (level - self.level) }
    }

    pub(crate) fn first_tile(self) -> usize {
        self.index << self.level
    }

    /// Where to keep something for each node: nodes are numbered from left to right.
    pub(crate) fn slot(self) -> usize {
        (self.index << (self.level + 1)) + (1 << self.level) - 1
    }
}

/// The nodes over some number of rows.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shape {
    pub n_rows: usize,
}

impl Shape {
    pub(crate) fn n_tiles(self) -> usize {
        self.n_rows.div_ceil(TILE)
    }

    pub(crate) fn n_slots(self) -> usize {
        2 * self.n_tiles()
    }

    pub(crate) fn root(self) -> Node {
        Node { level: self.n_tiles().next_power_of_two().ilog2(), index: 0 }
    }

    /// The node itself or, if it would have one child, the descendant that stands in for it.
    pub(crate) fn resolve(self, node: Node) -> Option<Node> {
        let tiles = self.n_tiles().checked_sub(node.first_tile()).filter(|&tiles| tiles > 0)?;
        let level = node.level.min(tiles.next_power_of_two().ilog2());
        Some(Node { level, index: node.first_tile() >> level })
    }

    /// The two children of a resolved node above the leaves.
    pub(crate) fn children(self, node: Node) -> [Node; 2] {
        let left = Node { level: node.level - 1, index: 2 * node.index };
        [left, self.resolve(left.sibling()).unwrap_or(left)]
    }

    /// Every node above the leaves, children before their parents.
    pub(crate) fn branches(self) -> impl Iterator<Item = Node> {
        (1..=self.root().level).flat_map(move |level| {
            let count = (self.n_tiles() - 1 + (1 << (level - 1))) >> level;
            (0..count).map(move |index| Node { level, index })
        })
    }

    /// A value in the slot of each node, joined from those of the tiles below it.
    pub(crate) fn fold<T: Copy + Default>(
        self,
        of_tile: impl Fn(usize) -> T,
        join: impl Fn(T, T) -> T,
    ) -> Vec<T> {
        let mut values = vec![T::default(); self.n_slots()];
        (0..self.n_tiles()).for_each(|tile| values[Node::leaf(tile).slot()] = of_tile(tile));
        for node in self.branches() {
            let [left, right] = self.children(node).map(|child| values[child.slot()]);
            values[node.slot()] = join(left, right);
        }
        values
    }

    /// The positions of a node's rows.
    pub(crate) fn positions(self, node: Node) -> Range<usize> {
        let start = node.first_tile() * TILE;
        start..self.n_rows.min(start + (TILE << node.level))
    }
}

/// The rows, in the order of the leaves of a tree over the given columns.
pub(crate) fn arrange(
    vectors: &Vectors<'_>,
    columns: &[usize],
    context: &Context,
) -> Result<Block> {
    let source = vectors.rows();
    let mut block = Block::of(&source, (0..source.len as u32).collect(), columns, context)?;
    let stretch: Vec<f64> = columns.iter().map(|&column| vectors.norm().stretch(column)).collect();
    let (order, tiles) = block.parts_mut();
    let top = Shape { n_rows: source.len }.root().level;
    for level in (top.min(TASK_LEVEL)..=top).rev() {
        let lowest = if level > TASK_LEVEL { level } else { 1 };
        context.map_with(
            nodes(order, tiles, level, columns.len()),
            Vec::new,
            |scratch, node| {
                for level in (lowest..=level).rev() {
                    let left_tiles = 1 << (level - 1);
                    for (order, tiles) in nodes(node.0, node.1, level, columns.len()) {
                        if order.len() > left_tiles * TILE {
                            split_rows(tiles, order, left_tiles, &stretch, scratch);
                        }
                    }
                }
                Ok(())
            },
        )?;
    }
    Ok(block)
}

fn nodes<'b>(
    order: &'b mut [u32],
    tiles: &'b mut [Lanes<f64>],
    level: u32,
    width: usize,
) -> impl ExactSizeIterator<Item = (&'b mut [u32], &'b mut [Lanes<f64>])> {
    order.chunks_mut(TILE << level).zip(tiles.chunks_mut(width << level))
}

/// The box around each node's rows.
#[derive(Debug)]
pub(crate) struct Boxes {
    limits: Vec<[f64; 8]>,
    /// Entries of `limits` in one box.
    size: usize,
}

impl Boxes {
    /// Uses the block's coordinates if it has them all, and otherwise reads the rows.
    pub(crate) fn new(vectors: &Vectors<'_>, block: &Block, context: &Context) -> Result<Self> {
        let (source, shape) = (vectors.rows(), Shape { n_rows: block.rows().len() });
        let half = source.width.div_ceil(8);
        let size = 2 * half;
        let mut limits = coterie_kernels::zeroed(shape.n_slots() * size);
        let per_task = 2 * size * task_rows(source.width) / TILE;
        context.map(chunks(&mut limits, per_task), |(start, limits)| {
            for (tile, slots) in (start / (2 * size)..).zip(limits.chunks_mut(2 * size)) {
                let (low, high) = slots[..size].as_flattened_mut().split_at_mut(8 * half);
                let (low, high) = (&mut low[..source.width], &mut high[..source.width]);
                if block.coordinates().height() == source.width {
                    tile_box(block.coordinates().tile(tile), low, high);
                } else {
                    source.box_of(block.rows_of(tile..tile + 1), low, high);
                }
            }
            Ok(())
        })?;
        for node in shape.branches() {
            let [left, right] = shape.children(node).map(|child| child.slot() * size);
            for i in 0..size {
                let (left, right) = (limits[left + i], limits[right + i]);
                let takes_left = |lane: usize| (left[lane] < right[lane]) == (i < half);
                limits[node.slot() * size + i] =
                    std::array::from_fn(
                        |lane| if takes_left(lane) { left[lane] } else { right[lane] },
                    );
            }
        }
        Ok(Self { limits, size })
    }

    /// Widens a node's box to hold a point. Returns false if it did already.
    pub(crate) fn extend(&mut self, node: Node, point: impl Iterator<Item = f64>) -> bool {
        let limits = self.limits[node.slot() * self.size..][..self.size].as_flattened_mut();
        let ((lows, highs), mut has_grown) = (limits.split_at_mut(4 * self.size), false);
        for ((low, high), value) in lows.iter_mut().zip(highs).zip(point) {
            has_grown |= (value < *low) | (value > *high);
            (*low, *high) = (low.min(value), high.max(value));
        }
        has_grown
    }

    #[inline]
    pub(crate) fn of(&self, node: Node) -> &Bounds {
        &self.limits[node.slot() * self.size..][..self.size]
    }
}
