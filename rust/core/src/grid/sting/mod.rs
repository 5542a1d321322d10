//! STING, after Wang, Yang and Muntz (1997): a hierarchy of cells that answers region queries.
//!
//! The box is halved along each position column at every level, and only occupied cells exist. A
//! leaf keeps its rows and sums up each attribute; any other cell is computed from its children.
//! Cells never change, so an update makes new ones along the paths that it touches and shares the
//! rest. A leaf adds its values in sorted order: an index depends on which rows it holds and on
//! nothing else, so an updated index equals a rebuilt one to the bit.
//!
//! A build is a sort of the rows, and a query takes time in proportion to the cells that it visits.
//! Departures from the paper: a leaf must itself reach the density and the share, and regions are
//! made of leaves that touch, not of leaves within a radius.

mod batch;
mod build;
mod cell;
mod grid;
mod labels;
mod query;
mod share;
mod sizing;
mod summary;
mod summed;
mod update;

use std::sync::OnceLock;

use batch::Batch;
pub use cell::CellTable;
use cell::{Cell, Rules, Tree};
use grid::Coordinates;
pub use grid::Grid;
pub use labels::label_rows;
pub use query::{Condition, Query, Regions};
pub use sizing::{Point, Survey, draw_positions, grid_for};
pub use summary::{Distribution, Summary};
pub use summed::Census;
use summed::{Copies, Vote};
use update::Change;

use crate::data::Matrix;
use crate::error::require;
use crate::{Context, Error, Result};

/// How to build an index.
#[derive(Clone, Debug)]
pub struct Sting {
    /// One to three columns that place a row; the others are attributes. By default the first
    /// two that vary or, with `bounds`, the first columns.
    pub position: Option<Vec<usize>>,
    /// The box: a least and a greatest value for each position column. By default around the rows.
    pub bounds: Option<Vec<(f64, f64)>>,
    /// Levels below the root. By default, leaves are as small as the rows can fill.
    pub depth: Option<u32>,
    /// By column, the type of distribution in every leaf. Where there is none, it is fitted.
    pub distributions: Vec<Option<Distribution>>,
    /// The share of a cell's rows that may conflict with its type of distribution.
    pub conflict_limit: f64,
}

impl Default for Sting {
    fn default() -> Self {
        let distributions = Vec::new();
        Self { position: None, bounds: None, depth: None, distributions, conflict_limit: 0.05 }
    }
}

impl Sting {
    /// Indexes rows. Those of no weight are left out.
    pub fn fit(
        &self,
        matrix: &Matrix<'_>,
        weights: Option<&[f64]>,
        context: &Context,
    ) -> Result<Index> {
        let batch = Batch::new(matrix, weights)?;
        let empty = self.empty(sizing::grid_for(self, &batch, context)?, matrix.width())?;
        Ok(empty.holding(empty.tree_of(&batch, context)?))
    }

    /// An index on a given grid, for rows of `width` columns, that holds none yet.
    pub fn empty(&self, grid: Grid, width: usize) -> Result<Index> {
        grid::check_position(grid.position(), width)?;
        let conflict_limit = self.conflict_limit;
        require!(
            (0.0..=1.0).contains(&conflict_limit),
            "conflict_limit",
            "is {conflict_limit}; it must be from 0 to 1"
        );
        let attributes = (0..width)
            .filter(|column| !grid.position().contains(column))
            .map(|column| (column, self.distributions.get(column).copied().flatten()))
            .collect();
        let position = grid.position().to_vec();
        let rules = Rules { width, attributes, conflict_limit, position, keeps_rows: true };
        Ok(Index { grid, rules, root: None, copies: None, typical_count: OnceLock::new() })
    }
}

/// The hierarchy of cells. Updates return a new index, which shares what they did not touch.
#[derive(Clone, Debug)]
pub struct Index {
    grid: Grid,
    rules: Rules,
    root: Tree,
    /// Only where the leaves keep no rows.
    copies: Option<Copies>,
    typical_count: OnceLock<f64>,
}

impl Index {
    /// Where the cells are.
    pub fn grid(&self) -> &Grid {
        &self.grid
    }

    /// Columns in a row.
    pub fn width(&self) -> usize {
        self.rules.width
    }

    /// The index with more rows. If some lie outside the box, it doubles until they are inside
    /// when `may_grow`, and they are refused otherwise.
    pub fn insert(
        &self,
        matrix: &Matrix<'_>,
        weights: Option<&[f64]>,
        may_grow: bool,
        context: &Context,
    ) -> Result<Self> {
        let batch = Batch::new(matrix, weights)?;
        batch.check_width(self.width())?;
        let grid = if may_grow { self.grid.covering(&batch)? } else { self.grid.clone() };
        let base = if grid == self.grid { self.clone() } else { self.on_grid(grid, context)? };
        let mut index = base.changed(Change::Add, &base.tree_of(&batch, context)?, context)?;
        if let Some(copies) = &mut index.copies {
            copies.read(&batch, self.grid.position());
        }
        Ok(index)
    }

    /// The index without some rows. Each must equal one that it holds, in values and in weight.
    pub fn delete(
        &self,
        matrix: &Matrix<'_>,
        weights: Option<&[f64]>,
        context: &Context,
    ) -> Result<Self> {
        let batch = Batch::new(matrix, weights)?;
        batch.check_width(self.width())?;
        self.require_rows("delete")?;
        self.changed(Change::Remove(&batch), &self.tree_of(&batch, context)?, context)
    }

    /// Whether two indexes have the same cells and sum them up alike.
    pub fn is_like(&self, other: &Self) -> bool {
        self.grid == other.grid && self.rules == other.rules
    }

    /// The index of the rows of both, which must be [alike](Self::is_like).
    pub fn merge(&self, other: &Self, context: &Context) -> Result<Self> {
        if !self.is_like(other) {
            return Err(Error::Data("the indexes differ in grid; insert the rows instead".into()));
        }
        let mut index = self.changed(Change::Add, &other.root, context)?;
        if let Some((own, other)) = index.copies.as_mut().zip(other.copies.as_ref()) {
            own.add(other);
        }
        Ok(index)
    }

    /// The occupied cells of a level, in the order of their coordinates. The root is level 0.
    pub fn cells(&self, level: u32) -> Result<CellTable> {
        let depth = self.grid.depth();
        require!(level <= depth, "level", "is {level}; the leaves are level {depth}");
        let mut cells = Vec::new();
        self.for_each_at(level, |at, cell| cells.push((at, cell)));
        cells.sort_unstable_by_key(|&(at, _)| at);
        Ok(CellTable::of(&cells, self.grid.n_axes()))
    }

    /// The values held, one row after another, and the weights.
    pub fn rows(&self, context: &Context) -> Result<(Vec<f64>, Vec<f64>)> {
        self.require_rows("merging into an index of another grid or kind")?;
        let len = self.root.as_ref().map_or(0, |root| root.n_rows);
        let bytes = len * (self.width() + 1) * size_of::<f64>();
        context.reserve(bytes, "a copy of the indexed rows", "index fewer columns")?;
        let mut all = (Vec::with_capacity(len * self.width()), Vec::with_capacity(len));
        self.for_each_at(self.grid.depth(), |_, leaf| {
            for (values, weight) in leaf.rows(self.width()) {
                all.0.extend_from_slice(values);
                all.1.push(weight);
            }
        });
        Ok(all)
    }

    /// The count of the leaf that holds the median row, when rows are ranked by that count.
    /// A pile of copies, such as a placeholder for unknown positions, has no say if others have.
    fn typical_count(&self) -> f64 {
        *self.typical_count.get_or_init(|| {
            let large = self.root.as_ref().map_or(0.0, |root| root.count / 4.0);
            let (mut counts, mut piles) = (Vec::new(), Vec::new());
            self.for_each_at(self.grid.depth(), |_, leaf| {
                let is_pile = leaf.count > large && self.is_mostly_one_position(leaf);
                (if is_pile { &mut piles } else { &mut counts }).push(leaf.count);
            });
            if counts.is_empty() {
                counts = piles;
            }
            counts.sort_unstable_by(f64::total_cmp);
            let mut left = counts.iter().sum::<f64>() / 2.0;
            let reaches_half = |count: &f64| {
                left -= count;
                left <= 0.0
            };
            counts.into_iter().find(reaches_half).unwrap_or(0.0)
        })
    }

    fn is_mostly_one_position(&self, leaf: &Cell) -> bool {
        let Vote { leader, lead } = leaf.vote(&self.rules);
        let equal = leaf.rows(self.width()).filter(|row| self.rules.point(row.0) == leader);
        let counted = || equal.map(|row| row.1).sum();
        let copies = self.copies.as_ref().map_or_else(counted, |copies| copies.of(leader));
        lead > 0.0 && 2.0 * copies > leaf.count
    }

    fn require_rows(&self, action: &str) -> Result<()> {
        if self.keeps_rows() {
            return Ok(());
        }
        Err(Error::Data(format!(
            "{action} needs the rows, but an index that was fitted on batches or partitions \
             keeps only their statistics; fit on an array or a table in memory"
        )))
    }

    fn for_each_at<'a>(&'a self, level: u32, mut visit: impl FnMut(Coordinates, &'a Cell)) {
        let mut waiting: Vec<_> = self.root.iter().map(|root| (0, [0; 3], &**root)).collect();
        while let Some((reached, at, cell)) = waiting.pop() {
            if reached == level {
                visit(at, cell);
            } else {
                waiting.extend(cell.children(at).map(|(at, child)| (reached + 1, at, child)));
            }
        }
    }

    fn holding(&self, root: Tree) -> Self {
        let (grid, rules) = (self.grid.clone(), self.rules.clone());
        Self { grid, rules, root, copies: self.copies.clone(), typical_count: OnceLock::new() }
    }

    fn tree_of(&self, batch: &Batch<'_>, context: &Context) -> Result<Tree> {
        build::tree_of(batch, &self.grid, &self.rules, context)
    }

    fn changed(&self, change: Change<'_>, by: &Tree, context: &Context) -> Result<Self> {
        Ok(self.holding(update::apply(change, &self.root, by, &self.rules, context)?))
    }

    fn on_grid(&self, grid: Grid, context: &Context) -> Result<Self> {
        if !self.keeps_rows() {
            return self.moved_to(grid, context);
        }
        let empty = Self { grid, ..self.holding(None) };
        if self.root.is_none() {
            return Ok(empty);
        }
        let (values, weights) = self.rows(context)?;
        let matrix = Matrix::from_vec(values, self.width(), context)?;
        empty.insert(&matrix, Some(&weights), false, context)
    }
}
