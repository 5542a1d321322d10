//! An index whose leaves keep statistics and no rows, for data that comes in parts.
//!
//! Counts, moments and ranges merge as they are. Two things need more. A leaf's type of
//! distribution depends on bins that follow from its moments, so a [`Census`] reads the rows again.
//! And a pile of copies is found by a vote in each leaf, whose winner is looked up in one table of
//! weights by hash.

use std::collections::HashMap;
use std::sync::Arc;

use super::Index;
use super::batch::Batch;
use super::cell::{Cell, Plan, Rules, Tree};
use super::grid::{Coordinates, Grid, MAX_AXES};
use super::sizing::{Point, hash};
use super::summary::{Distribution, Summary};
use crate::data::{MAX_MAGNITUDE, Matrix};
use crate::error::require;
use crate::{Context, Result};

/// Positions that share one of these by chance count as copies.
const BUCKETS: usize = 1 << 16;

/// A leaf's record has its coordinates, its count and its vote, and then the attributes.
const HEAD: usize = 2 * MAX_AXES + 2;
const PER_ATTRIBUTE: usize = 5;

/// Boyer and Moore's vote: if one position has most of the weight, it is the leader.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Vote {
    pub leader: Point,
    pub lead: f64,
}

impl Vote {
    pub(super) fn and(self, other: Self) -> Self {
        let lead = self.lead + if self.leader == other.leader { other.lead } else { -other.lead };
        Self { leader: if lead < 0.0 { other.leader } else { self.leader }, lead: lead.abs() }
    }
}

/// The weight of the rows, by a hash of their positions.
#[derive(Clone, Debug)]
pub(super) struct Copies(Vec<f64>);

impl Copies {
    fn bucket(position: Point) -> usize {
        (hash(position).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize % BUCKETS
    }

    /// No less than the weight at a position.
    pub(super) fn of(&self, position: Point) -> f64 {
        self.0[Self::bucket(position)]
    }

    pub(super) fn read(&mut self, batch: &Batch<'_>, position: &[usize]) {
        for at in 0..batch.len() {
            self.0[Self::bucket(batch.point(at, position))] += batch.weights.of(batch.row(at));
        }
    }

    pub(super) fn add(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(own, other)| *own += other);
    }
}

impl Index {
    /// Whether the leaves hold their rows.
    pub fn keeps_rows(&self) -> bool {
        self.rules.keeps_rows
    }

    /// Values in the record of a leaf.
    pub fn record_len(&self) -> usize {
        HEAD + PER_ATTRIBUTE * self.rules.attributes.len()
    }

    /// All that an index without rows knows: a record for each leaf, and the table of copies.
    pub fn sums(&self) -> (Vec<f64>, Vec<f64>) {
        let mut records = Vec::new();
        self.for_each_at(self.grid.depth(), |at, leaf| {
            let Vote { leader, lead } = leaf.vote(&self.rules);
            records.extend(at.map(f64::from).into_iter().chain([leaf.count, lead]).chain(leader));
            for own in &leaf.summaries {
                let number = f64::from(own.distribution as u8);
                records.extend([own.mean, own.deviation, own.min, own.max, number]);
            }
        });
        (records, self.copies.clone().map_or_else(Vec::new, |copies| copies.0))
    }

    /// An index on this grid that keeps no rows, from [`Self::sums`]; or empty, from nothing.
    pub fn of_sums(&self, records: &[f64], copies: &[f64], context: &Context) -> Result<Self> {
        let (side, n_axes) = (f64::from(self.grid.side()), self.grid.n_axes());
        let is_sound = |record: &[f64]| {
            let within =
                |axis: usize| (0.0..if axis < n_axes { side } else { 1.0 }).contains(&record[axis]);
            let is_summary =
                |own: &[f64]| own[1] >= 0.0 && own[2] <= own[3] && (0.0..4.0).contains(&own[4]);
            (0..MAX_AXES).all(within)
                && record[MAX_AXES] > 0.0
                && record[HEAD..].chunks_exact(PER_ATTRIBUTE).all(is_summary)
        };
        require!(
            records.len().is_multiple_of(self.record_len())
                && (copies.len() == BUCKETS || copies.is_empty() && records.is_empty())
                && records.iter().chain(copies).all(|value| value.abs() <= MAX_MAGNITUDE * 1e20)
                && records.chunks_exact(self.record_len()).all(is_sound),
            "the saved leaves",
            "do not suit the grid and the attributes"
        );
        let leaves = records.chunks_exact(self.record_len()).map(|record| {
            let summaries = record[HEAD..].chunks_exact(PER_ATTRIBUTE).map(|own| Summary {
                mean: own[0],
                deviation: own[1],
                min: own[2],
                max: own[3],
                distribution: Distribution::ALL[own[4] as usize],
            });
            let leader = std::array::from_fn(|axis| record[MAX_AXES + 2 + axis]);
            let vote = Vote { leader, lead: record[MAX_AXES + 1] };
            let at = std::array::from_fn(|axis| record[axis] as u32);
            (at, Cell::summed(record[MAX_AXES], summaries.collect(), vote))
        });
        let mut empty = self.holding(None);
        empty.rules.keeps_rows = false;
        empty.copies =
            Some(Copies(if copies.is_empty() { vec![0.0; BUCKETS] } else { copies.into() }));
        empty.with_leaves(leaves, context)
    }

    /// The same leaves in a box that has doubled.
    pub(super) fn moved_to(&self, grid: Grid, context: &Context) -> Result<Self> {
        let shift = |axis: usize| {
            self.grid.bounds().get(axis).map_or(0, |ends| grid.offset(axis, ends.0).round() as u32)
        };
        let (mut leaves, last) = (Vec::new(), grid.side() - 1);
        self.for_each_at(self.grid.depth(), |at, leaf| {
            let at = std::array::from_fn(|axis| (at[axis] + shift(axis)).min(last));
            leaves.push((
                at,
                Cell::summed(leaf.count, leaf.summaries.clone(), leaf.vote(&self.rules)),
            ));
        });
        Self { grid, ..self.holding(None) }.with_leaves(leaves.into_iter(), context)
    }

    fn with_leaves(
        &self,
        leaves: impl Iterator<Item = (Coordinates, Arc<Cell>)>,
        context: &Context,
    ) -> Result<Self> {
        let mut leaves = Vec::from_iter(leaves.map(|(at, leaf)| (self.grid.path_to(at), leaf)));
        leaves.sort_unstable_by_key(|leaf| leaf.0);
        require!(leaves.is_sorted_by(|a, b| a.0 < b.0), "the saved leaves", "are not distinct");
        let (height, n_axes) = (self.grid.depth(), self.grid.n_axes() as u32);
        Ok(self.holding(self.rules.carry_out(Ready { leaves: &leaves, height, n_axes }, context)?))
    }
}

/// The finished leaves below one cell, by rising path.
#[derive(Clone, Copy)]
struct Ready<'a> {
    leaves: &'a [(u64, Arc<Cell>)],
    height: u32,
    n_axes: u32,
}

impl Plan for Ready<'_> {
    fn n_rows(&self) -> usize {
        self.leaves.len()
    }

    fn is_whole(&self) -> bool {
        self.height == 0
    }

    fn make(&self, _: &Rules, _: &Context) -> Result<Tree> {
        Ok(self.leaves.first().map(|leaf| leaf.1.clone()))
    }

    fn split(&self) -> Vec<(u8, Self)> {
        let height = self.height - 1;
        let slot = |path: u64| (path >> (height * self.n_axes) & ((1 << self.n_axes) - 1)) as u8;
        let runs = self.leaves.chunk_by(|a, b| slot(a.0) == slot(b.0));
        runs.map(|leaves| (slot(leaves[0].0), Self { leaves, height, ..*self })).collect()
    }
}

/// Counts rows in the bins that test the type of each leaf and attribute, where none is given.
pub struct Census {
    /// Has the same grid, and keeps rows.
    sorter: Index,
    /// The count and the summaries of each tested leaf, and where its bins start.
    leaves: HashMap<Coordinates, (f64, Box<[Summary]>, usize)>,
    tested: Vec<usize>,
    /// The weight in each bin.
    pub observed: Vec<f64>,
}

impl Census {
    /// Empty bins for the leaves of an index.
    pub fn new(index: &Index, context: &Context) -> Result<Self> {
        let attributes = &index.rules.attributes;
        let tested = Vec::from_iter((0..attributes.len()).filter(|&at| attributes[at].1.is_none()));
        let (mut leaves, mut len) = (HashMap::new(), 0);
        index.for_each_at(index.grid.depth(), |at, leaf| {
            let needed: usize =
                tested.iter().map(|&at| leaf.summaries[at].n_counts(leaf.count)).sum();
            if needed > 0 {
                leaves.insert(at, (leaf.count, leaf.summaries.clone(), len));
                len += needed;
            }
        });
        context.reserve(8 * len, "the bins of the leaves", "give distributions, or lower depth")?;
        let mut sorter = Index { copies: None, ..index.holding(None) };
        (sorter.rules.keeps_rows, sorter.rules.attributes) = (true, Vec::new());
        Ok(Self { sorter, leaves, tested, observed: vec![0.0; len] })
    }

    /// Counts some of the rows that the index was made of.
    pub fn read(
        &mut self,
        matrix: &Matrix<'_>,
        weights: Option<&[f64]>,
        context: &Context,
    ) -> Result<()> {
        let sorted = self.sorter.insert(matrix, weights, false, context)?;
        let is_attribute = |column: &usize| !sorted.grid.position().contains(column);
        let columns = Vec::from_iter((0..sorted.width()).filter(is_attribute));
        let mut values = Vec::new();
        sorted.for_each_at(sorted.grid.depth(), |at, leaf| {
            let Some((count, summaries, start)) = self.leaves.get(&at) else { return };
            let mut start = *start;
            for &attribute in &self.tested {
                let len = summaries[attribute].n_counts(*count);
                values.clear();
                values.extend(
                    leaf.rows(sorted.width()).map(|row| (row.0[columns[attribute]], row.1)),
                );
                values.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
                summaries[attribute]
                    .observe(values.iter().copied(), &mut self.observed[start..][..len]);
                start += len;
            }
        });
        Ok(())
    }

    /// The index that this census is of, with the types that the counts of all rows give.
    pub fn typed(&self, index: &Index, observed: &[f64], context: &Context) -> Result<Index> {
        let fits = observed.len() == self.observed.len() && index.grid == self.sorter.grid;
        require!(fits, "the counts", "are of another index");
        let mut leaves = Vec::new();
        index.for_each_at(index.grid.depth(), |at, leaf| {
            let mut summaries = leaf.summaries.clone();
            if let Some((count, own, start)) = self.leaves.get(&at) {
                let mut start = *start;
                summaries.clone_from(own);
                for &attribute in &self.tested {
                    let len = own[attribute].n_counts(*count);
                    summaries[attribute].distribution =
                        Distribution::best(&observed[start..][..len], *count);
                    start += len;
                }
            }
            leaves.push((at, Cell::summed(leaf.count, summaries, leaf.vote(&index.rules))));
        });
        index.with_leaves(leaves.into_iter(), context)
    }
}
