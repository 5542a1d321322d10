//! The units of a level, and those of the next that could be dense.
//!
//! An *item* is one interval of one column, numbered `place * intervals + interval`. A unit is its
//! items in rising order, and lists of units are sorted, so those with one prefix are neighbours.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::grid::Codes;
use crate::context::ranges;
use crate::error::require;
use crate::{Context, Result};

pub(super) const REMEDY: &str = "raise density_threshold, or lower max_dimensions or n_intervals";

/// How many candidates the search has made, and may make.
pub(super) struct Budget {
    limit: usize,
    spent: AtomicUsize,
}

impl Budget {
    pub(super) fn new(limit: usize) -> Self {
        Self { limit: limit.min(u32::MAX as usize), spent: AtomicUsize::new(0) }
    }

    /// Accounts for candidates of `width` columns, before any is counted.
    fn spend(&self, count: usize, width: usize, context: &Context) -> Result<()> {
        let before = self.spent.fetch_add(count, Relaxed);
        let spent = before + count;
        require!(
            spent <= self.limit,
            "max_candidates",
            "is {}, and the search passes it at units of {width} column(s); {}, or raise \
             max_candidates",
            self.limit,
            match width {
                1 => "lower n_intervals".into(),
                2 => "lower n_intervals, raise density_threshold".into(),
                _ => format!("set max_dimensions={}, raise density_threshold", width - 1),
            }
        );
        // Asking at each doubling keeps ahead of the growth.
        if before.checked_ilog2() != spent.checked_ilog2() {
            context.reserve(32 * spent, "the list of candidate units", REMEDY)?;
        }
        Ok(())
    }
}

/// The least index below `len` at which a test that starts true is false, or `len`.
pub(super) fn partition_point(len: usize, is_before: impl Fn(usize) -> bool) -> usize {
    let (mut low, mut high) = (0, len);
    while low < high {
        let middle = low.midpoint(high);
        (low, high) = if is_before(middle) { (middle + 1, high) } else { (low, middle) };
    }
    low
}

/// Units of `width` items each.
#[derive(Default)]
pub(super) struct Units {
    pub width: usize,
    pub items: Vec<u32>,
    pub weights: Vec<f64>,
}

impl Units {
    pub(super) fn get(&self, unit: usize) -> &[u32] {
        &self.items[unit * self.width..][..self.width]
    }

    /// The last items of the units that start with `prefix`, from the item `least` on.
    fn endings(&self, prefix: &[u32], least: u32) -> impl Iterator<Item = u32> {
        let (len, last) = (self.weights.len(), self.width - 1);
        let split = move |unit: usize| (&self.get(unit)[..last], self.get(unit)[last]);
        let first = partition_point(len, |unit| split(unit) < (prefix, least));
        (first..len).map(split).take_while(move |unit| unit.0 == prefix).map(|unit| unit.1)
    }

    /// The units of each subspace. Subspaces, and the units in each, are in rising order.
    pub(super) fn by_subspace(&self, intervals: u16) -> Vec<Vec<usize>> {
        let places = Vec::from_iter(self.items.iter().map(|item| item / u32::from(intervals)));
        let subspace = |unit: usize| &places[unit * self.width..][..self.width];
        let mut order = Vec::from_iter(0..self.weights.len());
        order.sort_by_key(|&unit| subspace(unit));
        order.chunk_by(|&a, &b| subspace(a) == subspace(b)).map(<[usize]>::to_vec).collect()
    }

    pub(super) fn only(&self, mut kept: Vec<usize>) -> Self {
        kept.sort_unstable();
        Self {
            width: self.width,
            items: kept.iter().flat_map(|&unit| self.get(unit)).copied().collect(),
            weights: kept.iter().map(|&unit| self.weights[unit]).collect(),
        }
    }
}

/// The candidates that add one item to the same dense unit.
pub(super) struct Family {
    pub parent: usize,
    /// Their places in [`Candidates::items`].
    pub members: Range<usize>,
}

/// Units to be counted.
pub(super) struct Candidates {
    pub parents: Units,
    pub families: Vec<Family>,
    /// The item that each candidate adds.
    pub items: Vec<u32>,
}

impl Candidates {
    /// Every interval of every column.
    pub(super) fn of_one_column(codes: &Codes, budget: &Budget, context: &Context) -> Result<Self> {
        let count = codes.columns.len() * usize::from(codes.intervals);
        budget.spend(count, 1, context)?;
        let columns = ranges(count, codes.intervals.into());
        Ok(Self {
            parents: Units::default(),
            families: columns.map(|members| Family { parent: 0, members }).collect(),
            items: (0..count as u32).collect(),
        })
    }

    /// The units of one more column whose projections are all among `dense`.
    pub(super) fn join(
        dense: Units,
        intervals: u16,
        budget: &Budget,
        context: &Context,
    ) -> Result<Self> {
        let width = dense.width;
        let parts = context.map(ranges(dense.weights.len(), 128), |parents| {
            let (mut sizes, mut items) = (Vec::new(), Vec::new());
            let (mut prefix, mut added) = (Vec::new(), Vec::new());
            for parent in parents {
                let unit = dense.get(parent);
                let next_column = (unit[width - 1] + 1).next_multiple_of(intervals.into());
                added.clear();
                added.extend(dense.endings(&unit[..width - 1], next_column));
                for dropped in 0..width - 1 {
                    let Some(&least) = added.first() else { break };
                    prefix.clear();
                    prefix.extend(unit[..dropped].iter().chain(&unit[dropped + 1..]));
                    let mut allowed = dense.endings(&prefix, least).peekable();
                    added.retain(|item| {
                        while allowed.next_if(|other| other < item).is_some() {}
                        allowed.peek() == Some(item)
                    });
                }
                if !added.is_empty() {
                    budget.spend(added.len(), width + 1, context)?;
                    sizes.push((parent, added.len()));
                    items.extend_from_slice(&added);
                }
            }
            Ok((sizes, items))
        })?;
        let mut end = 0;
        let families =
            Vec::from_iter(parts.iter().flat_map(|part| &part.0).map(|&(parent, size)| {
                end += size;
                Family { parent, members: end - size..end }
            }));
        let items = parts.into_iter().flat_map(|part| part.1).collect();
        Ok(Self { parents: dense, families, items })
    }

    /// The candidates whose totals make them dense.
    pub(super) fn keep(
        &self,
        totals: &[f64],
        is_dense: impl Fn(f64) -> bool,
        context: &Context,
    ) -> Result<Units> {
        let mut dense = Units { width: self.parents.width + 1, ..Units::default() };
        let count = totals.iter().filter(|&&total| is_dense(total)).count();
        // Enough for a cluster of each.
        context.reserve(count * (200 + 32 * dense.width), "the list of dense units", REMEDY)?;
        for family in &self.families {
            for member in family.members.clone().filter(|&member| is_dense(totals[member])) {
                dense.items.extend_from_slice(self.parents.get(family.parent));
                dense.items.push(self.items[member]);
                dense.weights.push(totals[member]);
            }
        }
        Ok(dense)
    }
}
