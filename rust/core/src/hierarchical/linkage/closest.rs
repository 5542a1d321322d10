//! The closest pair first, from a heap of lower bounds (after Müllner 2011).
//!
//! A cluster's key is the cost to its nearest when it last looked. Of any two clusters, the one
//! that looked later has seen the other, so the least key bounds every pair. If that key's pair is
//! unchanged it is the closest, and otherwise its cluster looks again.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Store;
use crate::distance::Space;
use crate::structures::Merge;
use crate::{Context, Result};

/// The most clusters that look again together.
const MOST_STALE: usize = 16;

/// A key, its cluster, that one's nearest, and the merges made when it looked.
type Entry = Reverse<(i64, u32, u32, u32)>;

/// An integer in the order of the costs, which can round to below zero. It is its own inverse.
fn ordered(bits: i64) -> i64 {
    bits ^ ((bits >> 63) as u64 >> 1) as i64
}

fn entry(cluster: u32, (nearest, cost): (u32, f64), now: usize) -> Entry {
    Reverse((ordered(cost.to_bits() as i64), cluster, nearest, now as u32))
}

/// The merges, with costs for heights, in the order in which they are made.
pub(super) fn merge_all(store: &mut impl Store, context: &Context) -> Result<Vec<Merge>> {
    let len = store.rows().len();
    context.begin("merging", len);
    let first = (0..).zip(store.survey(context)?).map(|(leaf, found)| entry(leaf, found, 0));
    let mut heap = BinaryHeap::from_iter(first);
    // The merges made when each cluster last changed.
    let (mut changed, mut merges, mut asked) = (vec![0; len], Vec::with_capacity(len), Vec::new());
    while merges.len() + 1 < len {
        while let Some(&Reverse((key, a, b, looked))) =
            heap.peek().filter(|_| asked.len() < MOST_STALE)
        {
            let [is_current, holds] = [a, b].map(|cluster| changed[cluster as usize] <= looked);
            if is_current && holds && !asked.is_empty() {
                break;
            }
            heap.pop();
            if is_current && holds {
                let cost = f64::from_bits(ordered(key) as u64);
                if !cost.is_finite() {
                    return Err(Space::infinitely_far());
                }
                asked.push(store.merge((a, b), cost));
                merges.push(Merge { a, b, height: cost });
                (changed[a as usize], changed[b as usize]) =
                    (merges.len() as u32, merges.len() as u32);
                context.step()?;
                // The union may be nearer to something than any key, and spare the others a look.
                break;
            }
            asked.extend(is_current.then_some(a));
        }
        if merges.len() + 1 < len {
            let found = store.cheapest(&asked, context)?;
            heap.extend(
                asked
                    .drain(..)
                    .zip(found)
                    .map(|(cluster, found)| entry(cluster, found, merges.len())),
            );
        }
    }
    Ok(merges)
}
