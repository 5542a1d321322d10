//! The cells that touch a cell, and connected components.
//!
//! Sorted cells are a trie, which a search descends axis by axis, so it meets occupied cells only and
//! never all 3^d. On many axes with few cells each the trie prunes slowly; there a search ends by
//! intersecting sets of bits, 512 cells at a time.

use std::ops::Range;

use super::{Cells, first_where};
use crate::context::{ranges, task_rows};
use crate::structures::UnionFind;
use crate::{Context, Result};

/// A set of the cells of one block.
type Mask = [u64; 8];
const BLOCK: usize = 512;

/// Up to this many cells are tested one by one, or by masks, instead of being split further.
const FEW: usize = 4;
const FEW_WITH_MASKS: usize = 8 * BLOCK;

/// Which cells touch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Adjacency {
    /// Those that share a face: one coordinate differs by 1.
    Face,
    /// Those that share as little as a corner.
    Full,
}

/// Cells, prepared for finding those that touch a point.
pub(crate) struct Surroundings<'a> {
    cells: &'a Cells,
    masks: Option<Masks>,
}

/// For each block, axis and coordinate, the cells within 1 of that coordinate.
struct Masks {
    /// The coordinates that have a mask on each axis, and the place of the first in a block.
    axes: Vec<(Range<i32>, usize)>,
    blocks: Vec<Vec<Mask>>,
}

/// Memory that searches reuse.
#[derive(Default)]
pub(crate) struct Search {
    pending: Vec<(usize, Range<usize>)>,
    slots: Vec<usize>,
    found: Vec<usize>,
}

impl Masks {
    fn new(cells: &Cells, context: &Context) -> Result<Option<Self>> {
        let (mut axes, mut slots) = (Vec::new(), 0);
        for (low, high) in cells.limits() {
            axes.push((low - 1..high + 2, slots));
            slots += (high - low) as usize + 3;
        }
        if slots > 64 * cells.width() {
            return Ok(None);
        }
        context.reserve(cells.len() * slots / 8, "indexing the cells", "lower n_cells")?;
        let blocks = context.map(ranges(cells.len(), BLOCK), |block| {
            let mut masks = vec![Mask::default(); slots];
            for (lane, cell) in block.enumerate() {
                for (&at, (span, first)) in cells.at(cell).iter().zip(&axes) {
                    for mask in &mut masks[first + (at - 1 - span.start) as usize..][..3] {
                        mask[lane / 64] |= 1 << (lane % 64);
                    }
                }
            }
            Ok(masks)
        })?;
        Ok(Some(Self { axes, blocks }))
    }

    /// Lists the cells of `among` that are in the mask at each of `slots`.
    fn intersect(&self, slots: &[usize], among: Range<usize>, found: &mut Vec<usize>) {
        for block in among.start / BLOCK..among.end.div_ceil(BLOCK) {
            let (masks, mut left) = (&self.blocks[block], [u64::MAX; 8]);
            let survives = slots.chunks(8).all(|slots| {
                slots.iter().for_each(|&slot| (0..8).for_each(|i| left[i] &= masks[slot][i]));
                left != [0; 8]
            });
            for (first, word) in (block * BLOCK..).step_by(64).zip(left).filter(|_| survives) {
                let cells = coterie_kernels::lanes_of(word).map(|lane| first + lane);
                found.extend(cells.filter(|cell| among.contains(cell)));
            }
        }
    }
}

impl<'a> Surroundings<'a> {
    /// Prepares for about `n_searches` searches. The answers do not depend on that number.
    pub(crate) fn new(cells: &'a Cells, n_searches: usize, context: &Context) -> Result<Self> {
        let masks_pay = cells.width() > 3 && n_searches >= 32;
        Ok(Self { cells, masks: if masks_pay { Masks::new(cells, context)? } else { None } })
    }

    /// The cells below `end` that are within 1 of `point` on every axis, in rising order.
    pub(crate) fn of<'s>(&self, point: &[i32], end: usize, search: &'s mut Search) -> &'s [usize] {
        let (cells, Search { pending, slots, found }) = (self.cells, search);
        found.clear();
        slots.clear();
        for (&at, (span, first)) in point.iter().zip(self.masks.iter().flat_map(|m| &m.axes)) {
            if !span.contains(&at) {
                return found;
            }
            slots.push(first + (at - span.start) as usize);
        }
        // The cells of a pending range agree on the earlier axes, and so are sorted by this one.
        pending.push((0, 0..end));
        while let Some((axis, among)) = pending.pop() {
            if let Some(masks) = self.masks.as_ref().filter(|_| among.len() <= FEW_WITH_MASKS) {
                masks.intersect(&slots[axis..], among, found);
            } else if among.len() <= FEW {
                found.extend(among.filter(|&cell| {
                    cells.at(cell)[axis..]
                        .iter()
                        .zip(&point[axis..])
                        .all(|(a, b)| (a - b).abs() < 2)
                }));
            } else {
                let along = |cell: usize| cells.coordinates[cell * cells.width + axis];
                let mut end = first_where(among.clone(), |cell| along(cell) > point[axis] + 1);
                if axis + 1 == cells.width {
                    let last = among.start.max(end.saturating_sub(3))..end;
                    found.extend(last.filter(|&cell| along(cell) >= point[axis] - 1));
                    continue;
                }
                for at in (point[axis] - 1..=point[axis] + 1).rev() {
                    let start = first_where(among.start..end, |cell| along(cell) >= at);
                    pending.extend((start < end).then_some((axis + 1, start..end)));
                    end = start;
                }
            }
        }
        found
    }

    /// Searches in a batch. On many axes, each may find most of the cells.
    pub(crate) fn batch(&self) -> usize {
        match self.cells.width() {
            ..=3 => task_rows(400),
            width => ((1 << 24) / (width * self.cells.len()).max(1)).clamp(1, 64),
        }
    }
}

impl Cells {
    /// Joins a run of cells on two axes to the earlier ones that they touch. Those in the line
    /// before rise as the cells do, so they need no search.
    fn link_in_plane(&self, run: Range<usize>, adjacency: Adjacency, sets: &UnionFind) {
        let cells = self.coordinates.as_chunks::<2>().0;
        let reach = i32::from(adjacency == Adjacency::Full);
        let mut from = cells.partition_point(|cell| cell[0] < cells[run.start][0] - 1);
        for cell in run {
            let [line, at] = cells[cell];
            if cell > 0 && cells[cell - 1] == [line, at - 1] {
                sets.union(cell as u32, cell as u32 - 1);
            }
            while (cells[from][0], cells[from][1]) < (line - 1, at - reach) {
                from += 1;
            }
            let touches = |&other: &usize| cells[other][0] < line && cells[other][1] <= at + reach;
            for other in (from..cell).take_while(touches) {
                sets.union(cell as u32, other as u32);
            }
        }
    }

    /// The connected component of each cell, numbered by first cell, and the number of components.
    pub fn components(&self, adjacency: Adjacency, context: &Context) -> Result<(Vec<i32>, usize)> {
        let (near, sets) =
            (Surroundings::new(self, self.len(), context)?, UnionFind::new(self.len()));
        let link = |search: &mut Search, batch: Range<usize>| {
            if self.width == 2 {
                self.link_in_plane(batch, adjacency, &sets);
                return Ok(());
            }
            for cell in batch {
                let point = self.at(cell);
                for &other in near.of(point, cell, search) {
                    let differing = point.iter().zip(self.at(other)).filter(|(a, b)| a != b);
                    if adjacency == Adjacency::Full || differing.count() == 1 {
                        sets.union(cell as u32, other as u32);
                    }
                }
            }
            Ok(())
        };
        context.map_with(ranges(self.len(), near.batch()), Search::default, link)?;
        let (mut components, mut count) = (vec![0; self.len()], 0);
        for cell in 0..self.len() {
            let root = sets.find(cell as u32) as usize;
            components[cell] = if root == cell { count } else { components[root] };
            count += i32::from(root == cell);
        }
        Ok((components, count as usize))
    }
}
