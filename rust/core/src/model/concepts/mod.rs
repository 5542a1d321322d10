//! The tree of concepts of COBWEB (Fisher 1987) and CLASSIT (Gennari, Langley and Fisher 1989).
//!
//! A [`Growth`] takes each row down a [`Tree`], scores the operators at each concept by category
//! utility, and applies the one that its caller chooses. With cached sums of squares, trying a row
//! in a concept costs one look-up for each column, whatever the number of levels or rows.
//!
//! Departures: children that suit a row equally are told apart by distance and then by size, and
//! their number can be limited. Without these, ties make a chain or a fan as large as the table.

mod arrays;
mod groups;
mod growth;
mod queries;

pub use arrays::Arrays;
pub use groups::{Columns, Rows, Scale};
use groups::{Groups, Row};
pub use growth::{Growth, Operator, Scores};
pub use queries::category_utility;

use crate::Result;

/// No concept: the parent of the root.
const NONE: usize = usize::MAX;

#[derive(Clone)]
struct Links {
    parent: usize,
    children: Vec<usize>,
}

/// Concepts, each with the counts of the rows under it. A leaf keeps its number as the tree grows.
pub struct Tree {
    groups: Groups,
    links: Vec<Links>,
    root: usize,
}

impl Tree {
    /// A root without rows.
    pub fn new(columns: Columns) -> Self {
        let mut tree = Self { groups: Groups::new(columns), links: Vec::new(), root: 0 };
        let root = tree.groups.create();
        tree.link(root, NONE, Vec::new());
        tree
    }

    /// Category utilities that differ by no more than this are equal but for rounding.
    pub fn tolerance(&self) -> f64 {
        self.groups.columns.tolerance
    }

    /// Scores the numeric columns differently from now on.
    pub fn rescale(&mut self, scales: &[Scale]) -> Result<()> {
        self.groups.columns.rescale(scales)?;
        (0..self.links.len()).for_each(|concept| self.groups.refresh(concept));
        Ok(())
    }

    fn children(&self, concept: usize) -> &[usize] {
        &self.links[concept].children
    }

    fn link(&mut self, concept: usize, parent: usize, children: Vec<usize>) {
        children.iter().for_each(|&child| self.links[child].parent = concept);
        if concept == self.links.len() {
            self.links.push(Links { parent, children });
        } else {
            self.links[concept] = Links { parent, children };
        }
    }

    /// What each of some concepts would gain by the row.
    fn try_row(&self, concepts: &[usize], row: &mut Row, gains: &mut Vec<f64>) {
        gains.clear();
        gains.extend(concepts.iter().map(|&concept| self.groups.gain(concept, row)));
    }

    /// The place, other than `skipped`, of the child that gains most; of equals, the nearest, then
    /// the smallest, then the first.
    fn best(&self, parent: usize, gains: &[f64], skipped: usize, row: &Row) -> usize {
        let (groups, children) = (&self.groups, self.children(parent));
        let places = || (0..gains.len()).filter(|&at| at != skipped);
        let most = places().map(|at| gains[at]).fold(f64::NEG_INFINITY, f64::max);
        let least = most - self.tolerance() * f64::from(groups.sizes[parent]);
        let rank = |at: usize| (groups.distance(children[at], row), groups.sizes[children[at]]);
        let equals = places().filter(|&at| gains[at] >= least);
        let first = usize::from(skipped == 0);
        equals.reduce(|best, at| if rank(at) < rank(best) { at } else { best }).unwrap_or(first)
    }

    /// How much more a concept's children guess right than it does, over all its rows.
    fn improvement(&self, concept: usize) -> f64 {
        let totals = self.children(concept).iter().map(|&child| self.groups.total(child));
        totals.sum::<f64>() - self.groups.total(concept)
    }
}
