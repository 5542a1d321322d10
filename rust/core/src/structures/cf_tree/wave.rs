//! Absorbing many features at once, on all threads.

use std::ops::Range;

use super::CfTree;
use crate::context::{chunks, task_rows};
use crate::structures::Features;
use crate::{Context, Result};

/// The entries are updated in this many parts. The result does not depend on it.
const PARTS: usize = 4;

impl CfTree {
    /// Sends every feature down the tree as it is now, and then offers each in turn to the entry
    /// that it reached. Returns, in order, the places of those that the threshold refused.
    ///
    /// `load` may first write the records at some places, while they are in that thread's cache.
    pub fn absorb_wave(
        &mut self,
        wave: &mut Features,
        load: impl Fn(Range<usize>, &mut [f64]) + Sync,
        context: &Context,
    ) -> Result<Vec<u32>> {
        let (stride, mut targets) = (wave.stride(), vec![0; wave.len()]);
        let size = task_rows(64 * stride);
        let tasks = chunks(&mut targets, size).zip(wave.values.chunks_mut(size * stride));
        context.map(tasks, |((start, targets), features)| {
            load(start..start + targets.len(), features);
            if !self.is_empty() {
                self.route(features, targets);
            }
            Ok(())
        })?;
        let places = 0..targets.len() as u32;
        if self.is_empty() || wave.is_empty() {
            return Ok(places.collect());
        }
        if self.len() > 4 * targets.len() {
            // Few entries change, so following each to the root is less work than summing anew.
            let refuses = |&at: &u32| !self.absorb_into(targets[at as usize], &wave[at]);
            return Ok(places.filter(refuses).collect());
        }
        let (threshold, size) = (self.rules.threshold, self.len().div_ceil(PARTS) * stride);
        let parts = chunks(&mut self.entries.features.values, size);
        let mut refused = context
            .map(parts, |(start, entries)| {
                Ok(threshold.absorb_each(
                    (entries, (start / stride) as u32),
                    &wave.values,
                    &targets,
                ))
            })?
            .concat();
        refused.sort_unstable();
        self.sum_anew();
        Ok(refused)
    }

    /// Brings every block and every node's feature up to date with the entries.
    fn sum_anew(&mut self) {
        (0..self.len() as u32).for_each(|entry| _ = self.publish(0, entry));
        for (level, nodes) in self.levels().into_iter().rev().enumerate() {
            for node in nodes {
                self.sum_up(level, node);
                if node != self.root {
                    self.publish(level + 1, node);
                }
            }
        }
    }
}
