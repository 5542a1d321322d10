//! Sampling every cluster, however rare.

use crate::evaluation::Partition;
use crate::neighbors::unassigned;
use crate::rng::Rng;
use crate::{Context, Result};

/// A sample drawn cluster by cluster. Half of it is shared equally and the rest by size, and a
/// cluster gives at least two rows, or its only one, even if that exceeds `size`.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    /// Rows to draw.
    pub size: usize,
    /// Decides which.
    pub seed: u64,
}

impl Sample {
    /// The partition with all other rows left out.
    pub(super) fn draw(self, partition: &Partition, context: &Context) -> Result<Partition> {
        let sizes = self.shares(&partition.sizes, partition.n_counted());
        let mut grouped = partition.grouped(|row| row as u32, context)?;
        let (mut rest, mut rng) = (grouped.as_mut_slice(), Rng::new(self.seed, 0));
        let mut clusters = unassigned(partition.clusters.len());
        for (cluster, (&size, &share)) in (0..).zip(partition.sizes.iter().zip(&sizes)) {
            let rows = rest.split_off_mut(..size as usize).unwrap_or_default();
            for drawn in 0..share as usize {
                rows.swap(drawn, drawn + (rng.uniform() * (rows.len() - drawn) as f64) as usize);
                clusters[rows[drawn] as usize] = cluster;
            }
        }
        Ok(Partition { clusters, sizes })
    }

    fn shares(self, sizes: &[u32], len: usize) -> Vec<u32> {
        let wanted = self.size.min(len) as u64;
        let equal = (wanted / 2 / sizes.len() as u64).max(2) as u32;
        let given: u64 = sizes.iter().map(|&size| u64::from(size.min(equal))).sum();
        let (spare, undrawn) = (wanted.saturating_sub(given), (len as u64 - given).max(1));
        // Rounding the running total makes the shares add up.
        let mut passed = 0;
        let share = |&size: &u32| {
            let before = passed * spare / undrawn;
            passed += u64::from(size.saturating_sub(equal));
            size.min(equal) + (passed * spare / undrawn - before) as u32
        };
        sizes.iter().map(share).collect()
    }
}
