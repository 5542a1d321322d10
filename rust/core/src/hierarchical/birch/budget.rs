//! Keeping the tree within its budget: rebuilds, outliers and condensing.

use std::ops::RangeInclusive;

use coterie_kernels::features::{SCATTER, WEIGHT};

use super::Summary;
use crate::error::require;
use crate::structures::{CfTree, Features, TreeRules};
use crate::{Context, Result};

/// The least rise of the threshold, which doubles with each rebuild that frees too little. On many
/// columns all distances are alike, and a tenth more can be enough to swallow everything.
const LEAST_RISE: f64 = 0.01;

/// The most entries that the next threshold is estimated from.
const SAMPLED_ENTRIES: usize = 256;

impl Summary {
    /// Phase 2: raises the threshold until there are at most `limit` entries, and at least half.
    pub fn condense(&mut self, limit: usize, context: &Context) -> Result<()> {
        require!(limit >= 1, "condense_to", "must be at least 1");
        if self.tree.len() > limit {
            self.rebuild(self.tree.entries(), limit - limit / 4..=limit, context)?;
        }
        Ok(())
    }

    pub(super) fn insert(&mut self, feature: &[f64], context: &Context) -> Result<()> {
        // The paper's delayed split: what would force a rebuild waits while there is room.
        if self.tree.len() >= self.budget() && self.aside.len() < self.room_aside() {
            if !self.tree.absorb(feature) {
                self.aside.push(feature);
            }
            return Ok(());
        }
        self.tree.insert(feature, context)?;
        self.keep_to_budget(context)
    }

    /// Leaves aside only what is light and fits no entry, however early or late it came.
    pub(super) fn find_outliers(&mut self, context: &Context) -> Result<()> {
        let aside = self.take_aside();
        self.offer(&aside, context)?;
        if self.room_aside() > 0 || !self.aside.is_empty() {
            let (kept, outliers) = self.sort_out(context)?;
            self.tree = tree_of(self.tree.rules(), &kept, kept.len(), context)?;
            self.offer(&outliers, context)?;
        }
        self.keep_to_budget(context)
    }

    fn budget(&self) -> usize {
        self.settings.max_subclusters.unwrap_or(usize::MAX)
    }

    fn room_aside(&self) -> usize {
        if self.settings.outlier_ratio > 0.0 { self.budget() / 5 } else { 0 }
    }

    fn take_aside(&mut self) -> Features {
        std::mem::replace(&mut self.aside, Features::new(self.tree.width()))
    }

    fn keep_to_budget(&mut self, context: &Context) -> Result<()> {
        let budget = self.budget();
        if self.tree.len() <= budget {
            return Ok(());
        }
        let (kept, outliers) = self.sort_out(context)?;
        self.rebuild(kept, budget.div_ceil(2)..=budget - budget.div_ceil(8), context)?;
        self.offer(&outliers, context)
    }

    /// Pools the entries with what is set aside, and parts them into the ordinary and the outliers.
    fn sort_out(&mut self, context: &Context) -> Result<(Features, Features)> {
        let mut all = self.tree.entries();
        all.values.append(&mut self.take_aside().values);
        let mean = all.iter().map(|feature| feature[WEIGHT]).sum::<f64>() / all.len() as f64;
        let mut light = Vec::new();
        for (at, feature) in (0u32..).zip(all.iter()) {
            if feature[WEIGHT] < self.settings.outlier_ratio * mean {
                context.check()?;
                light.push((self.tree.squared_gap(feature) / feature[WEIGHT], at));
            }
        }
        // The loneliest come first. They leave half of the room for delayed splits.
        light.sort_by(|a, b| b.0.total_cmp(&a.0));
        light.truncate(self.room_aside().div_ceil(2).min(all.len() / 2));
        let mut outliers = Vec::from_iter(light.into_iter().map(|(_, at)| at));
        outliers.sort_unstable();
        let kept = (0..all.len() as u32).filter(|at| outliers.binary_search(at).is_err());
        Ok((all.select(kept), all.select(outliers)))
    }

    /// Sets aside the features that no entry absorbs.
    fn offer(&mut self, features: &Features, context: &Context) -> Result<()> {
        for feature in features.iter() {
            context.check()?;
            if !self.tree.absorb(feature) {
                self.aside.push(feature);
            }
        }
        Ok(())
    }

    /// Makes a new tree of `entries`, with a threshold high enough to leave a `wanted` number.
    fn rebuild(
        &mut self,
        mut entries: Features,
        wanted: RangeInclusive<usize>,
        context: &Context,
    ) -> Result<()> {
        let mut rise = LEAST_RISE;
        loop {
            let mut rules = self.tree.rules();
            rules.threshold.value = self.next_threshold(rise, context)?;
            self.tree = tree_of(rules, &entries, *wanted.start(), context)?;
            self.n_rebuilds += 1;
            if self.tree.len() <= *wanted.end() {
                return Ok(());
            }
            (entries, rise) = (self.tree.entries(), 2.0 * rise);
        }
    }

    /// The threshold at which two thirds of the entries could join their closest neighbours. A
    /// mean in place of this quantile would let one far row decide it.
    fn next_threshold(&self, rise: f64, context: &Context) -> Result<f64> {
        let mut sizes = self.tree.closest_unions(SAMPLED_ENTRIES, context)?;
        sizes.retain(|&size| size > 0.0);
        let squared = if sizes.is_empty() {
            let (total, extent) = (self.tree.total(), self.tree.rules().threshold.extent);
            extent.squared(total[WEIGHT], total[SCATTER]) / (self.tree.len() as f64).powi(2)
        } else {
            let rank = sizes.len() * 2 / 3;
            *sizes.select_nth_unstable_by(rank, f64::total_cmp).1
        };
        // The margin keeps that pair, and its equals on a lattice, clear of rounding.
        let proposed = squared.max(f64::MIN_POSITIVE).sqrt() * 1.001;
        Ok(proposed.max(self.threshold() * (1.0 + rise)).min(f64::MAX))
    }
}

/// A tree of `entries`. Merging stops at the `fewest`, so that no threshold can make it collapse.
fn tree_of(
    rules: TreeRules,
    entries: &Features,
    fewest: usize,
    context: &Context,
) -> Result<CfTree> {
    let mut tree = CfTree::new(rules, entries.width());
    for (done, feature) in entries.iter().enumerate() {
        if done % 64 == 63 {
            context.check()?;
        }
        if tree.len() + entries.len() - done > fewest {
            tree.insert(feature, context)?;
        } else {
            tree.insert_apart(feature, context)?;
        }
    }
    Ok(tree)
}
