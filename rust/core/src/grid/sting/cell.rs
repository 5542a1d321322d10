//! Cells, and the making of a tree of them on all threads.

use std::sync::Arc;

use super::grid::{Coordinates, child_of};
use super::sizing::Point;
use super::summary::{Distribution, Summary};
use super::summed::Vote;
use crate::{Context, Result};

/// Values in a subtree that one thread makes alone.
const TASK_VALUES: usize = 1 << 15;

/// A cell and all below it, unless it is empty.
pub(super) type Tree = Option<Arc<Cell>>;

#[derive(Debug)]
pub(super) struct Cell {
    /// A leaf that keeps no rows counts as one.
    pub n_rows: usize,
    /// The total weight.
    pub count: f64,
    /// One for each attribute.
    pub summaries: Box<[Summary]>,
    content: Content,
}

#[derive(Debug)]
enum Content {
    /// Each with its slot, in rising order.
    Children(Box<[(u8, Arc<Cell>)]>),
    /// One row after another, and their weights unless all are 1.
    Rows(Box<[f64]>, Box<[f64]>),
    /// A leaf that keeps no rows.
    Summed(Vote),
}

impl Cell {
    pub(super) fn summed(count: f64, summaries: Box<[Summary]>, vote: Vote) -> Arc<Self> {
        Arc::new(Self { n_rows: 1, count, summaries, content: Content::Summed(vote) })
    }

    /// The vote of a leaf's rows on their commonest position.
    pub(super) fn vote(&self, rules: &Rules) -> Vote {
        if let Content::Summed(vote) = self.content {
            return vote;
        }
        let vote = |(values, lead)| Vote { leader: rules.point(values), lead };
        self.rows(rules.width).map(vote).fold(Vote::default(), Vote::and)
    }

    /// A leaf has none.
    pub(super) fn slots(&self) -> &[(u8, Arc<Self>)] {
        match &self.content {
            Content::Children(children) => children,
            Content::Rows(..) | Content::Summed(_) => &[],
        }
    }

    /// The children with their coordinates, given this cell's.
    pub(super) fn children(&self, at: Coordinates) -> impl Iterator<Item = (Coordinates, &Self)> {
        self.slots().iter().map(move |(slot, child)| (child_of(at, *slot), &**child))
    }

    /// The rows of a leaf, each with its weight.
    pub(super) fn rows(&self, width: usize) -> impl Iterator<Item = (&[f64], f64)> {
        let (values, weights): (&[f64], &[f64]) = match &self.content {
            Content::Rows(values, weights) => (values, weights),
            Content::Children(_) | Content::Summed(_) => (&[], &[]),
        };
        values.chunks_exact(width).zip(weights.iter().copied().chain(std::iter::repeat(1.0)))
    }
}

/// The statistics of some cells of one level.
#[derive(Clone, Debug, Default)]
pub struct CellTable {
    /// For each cell, its place along each axis.
    pub coordinates: Vec<u32>,
    /// The total weight of each cell.
    pub counts: Vec<f64>,
    /// For each cell, one for each attribute.
    pub summaries: Vec<Summary>,
}

impl CellTable {
    pub(super) fn of(cells: &[(Coordinates, &Cell)], n_axes: usize) -> Self {
        Self {
            coordinates: cells.iter().flat_map(|(at, _)| &at[..n_axes]).copied().collect(),
            counts: cells.iter().map(|(_, cell)| cell.count).collect(),
            summaries: cells.iter().flat_map(|(_, cell)| &cell.summaries).copied().collect(),
        }
    }
}

/// How rows are summed up.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Rules {
    pub width: usize,
    /// Each attribute's column, and its type in the leaves if that is given.
    pub attributes: Vec<(usize, Option<Distribution>)>,
    pub conflict_limit: f64,
    pub position: Vec<usize>,
    pub keeps_rows: bool,
}

/// An integer that sorts as a float does, and the float again: both are the same flip of bits.
#[inline]
fn flipped(bits: i64) -> i64 {
    bits ^ ((bits >> 63) as u64 >> 1) as i64
}

impl Rules {
    /// A leaf of some rows. Without weights, each has 1.
    pub(super) fn leaf(
        &self,
        values: Vec<f64>,
        mut weights: Vec<f64>,
        context: &Context,
    ) -> Result<Tree> {
        let n_rows = values.len() / self.width;
        if n_rows == 0 {
            return Ok(None);
        }
        if weights.iter().all(|&weight| weight == 1.0) {
            weights = Vec::new();
        }
        let mut rising = weights.clone();
        rising.sort_unstable_by(f64::total_cmp);
        let count = if weights.is_empty() { n_rows as f64 } else { rising.iter().sum() };
        let float = |key: i64| f64::from_bits(flipped(key) as u64);
        let mut summaries = Vec::with_capacity(self.attributes.len());
        let (mut plain, mut weighted) = (Vec::new(), Vec::new());
        for &(column, given) in &self.attributes {
            if n_rows > TASK_VALUES {
                context.check()?;
            }
            let rows = values.chunks_exact(self.width);
            let keys = rows.map(|row| flipped((row[column] + 0.0).to_bits() as i64));
            summaries.push(if weights.is_empty() {
                plain.clear();
                plain.extend(keys);
                plain.sort_unstable();
                Summary::of_sorted(plain.iter().map(|&key| (float(key), 1.0)), count, given)
            } else {
                weighted.clear();
                weighted.extend(keys.zip(weights.iter().map(|weight| weight.to_bits())));
                weighted.sort_unstable();
                let pairs = weighted.iter().map(|&(key, bits)| (float(key), f64::from_bits(bits)));
                Summary::of_sorted(pairs, count, given)
            });
        }
        let content = Content::Rows(values.into(), weights.into());
        let leaf = Cell { n_rows, count, summaries: summaries.into(), content };
        if self.keeps_rows {
            return Ok(Some(Arc::new(leaf)));
        }
        let vote = leaf.vote(self);
        Ok(Some(Cell::summed(count, leaf.summaries, vote)))
    }

    /// The position of a row.
    #[inline]
    pub(super) fn point(&self, values: &[f64]) -> Point {
        std::array::from_fn(|axis| self.position.get(axis).map_or(0.0, |&column| values[column]))
    }

    /// One leaf for two that keep no rows. A type that is not given is pooled as in a parent.
    pub(super) fn joined(&self, leaves: [&Cell; 2]) -> Arc<Cell> {
        let (count, mut summaries) = self.pool(leaves.into_iter());
        for (own, (_, given)) in summaries.iter_mut().zip(&self.attributes) {
            own.distribution = given.unwrap_or(own.distribution);
        }
        Cell::summed(count, summaries, leaves[0].vote(self).and(leaves[1].vote(self)))
    }

    /// The count of some cells together, and their statistics.
    pub(super) fn pool<'a>(
        &self,
        cells: impl Iterator<Item = &'a Cell> + Clone,
    ) -> (f64, Box<[Summary]>) {
        let count = cells.clone().map(|cell| cell.count).sum();
        let pooled = (0..self.attributes.len()).map(|attribute| {
            let parts = cells.clone().map(move |cell| (cell.count, &cell.summaries[attribute]));
            Summary::pooled(parts, count, self.conflict_limit)
        });
        (count, pooled.collect())
    }

    fn parent(&self, children: Vec<(u8, Arc<Cell>)>) -> Tree {
        let n_rows = children.iter().map(|(_, child)| child.n_rows).sum();
        (n_rows > 0).then(|| {
            let (count, summaries) = self.pool(children.iter().map(|(_, child)| &**child));
            Arc::new(Cell { n_rows, count, summaries, content: Content::Children(children.into()) })
        })
    }

    /// Makes the small subtrees of a plan side by side, and then the cells above them.
    pub(super) fn carry_out<P: Plan>(&self, plan: P, context: &Context) -> Result<Tree> {
        let is_task = |plan: &P| plan.is_whole() || plan.n_rows() * self.width <= TASK_VALUES;
        let mut tasks = Vec::new();
        self.assemble(plan, &is_task, &mut |task| {
            tasks.push(task);
            Ok(None)
        })?;
        context.begin("summing up the cells", tasks.len());
        let subtrees = context.map(tasks.into_iter(), |task| {
            let subtree = self.assemble(task, &P::is_whole, &mut |plan| plan.make(self, context));
            context.advance(1);
            subtree
        })?;
        let mut subtrees = subtrees.into_iter();
        self.assemble(plan, &is_task, &mut |_| Ok(subtrees.next().flatten()))
    }

    /// Splits a plan until `stops`, and joins what `make` gives there. No grid is over 30 deep.
    fn assemble<P: Plan>(
        &self,
        plan: P,
        stops: &dyn Fn(&P) -> bool,
        make: &mut dyn FnMut(P) -> Result<Tree>,
    ) -> Result<Tree> {
        if stops(&plan) {
            return make(plan);
        }
        let parts = plan.split();
        let mut children = Vec::with_capacity(parts.len());
        for (slot, part) in parts {
            children.extend(self.assemble(part, stops, make)?.map(|child| (slot, child)));
        }
        Ok(self.parent(children))
    }
}

/// A cell that is yet to be made.
pub(super) trait Plan: Copy + Send {
    /// Rows that it may have to read.
    fn n_rows(&self) -> usize;
    /// Whether it is made at once, rather than from children.
    fn is_whole(&self) -> bool;
    /// Makes a whole cell.
    fn make(&self, rules: &Rules, context: &Context) -> Result<Tree>;
    /// The plans of the children, by rising slot.
    fn split(&self) -> Vec<(u8, Self)>;
}
