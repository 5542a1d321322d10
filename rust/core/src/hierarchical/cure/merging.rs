//! CURE's core: merging the two clusters whose representatives come closest.
//!
//! Each cluster has one entry in a heap, with the nearest of the clusters that existed when the
//! entry was made. Every pair is thus covered by the entry of its younger cluster, and an entry
//! whose partner has changed needs no attention until it comes to the top.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::context::ranges;
use crate::neighbors::{MovingTree, Probe};
use crate::structures::Merge;
use crate::{Context, Result};

/// The points to cluster, and how a cluster is represented.
#[derive(Clone, Copy)]
pub(super) struct Setting<'a> {
    pub points: &'a [f64],
    pub width: usize,
    pub n_representatives: usize,
    pub shrink: f64,
}

/// A scattered point, and the number of its representative in the tree.
#[derive(Clone, Copy)]
struct Scattered {
    point: u32,
    slot: u32,
}

#[derive(Default)]
pub(super) struct Cluster {
    /// Its lowest point.
    pub first: u32,
    pub weight: f64,
    pub mean: Vec<f64>,
    scattered: Vec<Scattered>,
}

impl Cluster {
    /// The points that its representatives are shrunk from.
    pub(super) fn scattered(&self) -> impl Iterator<Item = u32> {
        self.scattered.iter().map(|scattered| scattered.point)
    }
}

/// Ordered by distance, then by the lower cluster, then by the higher.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    squared_bits: u64,
    pair: [u32; 2],
    owner: u32,
    /// The merges made before this entry.
    time: u32,
}

impl<'a> Setting<'a> {
    pub(super) fn point(&self, point: u32) -> &'a [f64] {
        &self.points[point as usize * self.width..][..self.width]
    }

    pub(super) fn singleton(&self, point: u32, weight: f64) -> Cluster {
        let scattered = vec![Scattered { point, slot: 0 }];
        Cluster { first: point, weight, mean: self.point(point).to_vec(), scattered }
    }

    fn shrunk(&self, point: u32, mean: &[f64]) -> impl Iterator<Item = f64> {
        self.point(point).iter().zip(mean).map(|(x, mean)| x + self.shrink * (mean - x))
    }

    /// Merges until `target` clusters are left. They come and go in the order of their `first`.
    pub(super) fn merge_down(
        &self,
        clusters: &mut Vec<Cluster>,
        target: usize,
        merges: &mut Vec<Merge>,
        context: &Context,
    ) -> Result<()> {
        let len = clusters.len();
        if len <= target {
            return Ok(());
        }
        let (mut tree, mut indexed) = (self.index(clusters, context)?, len);
        let entries = context.map_with(ranges(len, 64), Probe::default, |probe, owners| {
            Ok(Vec::from_iter(owners.flat_map(|owner| entry(&tree, clusters, owner, 0, probe))))
        })?;
        let mut heap = BinaryHeap::from_iter(entries.into_iter().flatten());
        let (mut changed_at, mut time) = (vec![0; len], 0);
        let (mut probe, mut scratch) = (Probe::default(), Vec::new());
        while let Some(Reverse(top)) = heap.pop() {
            let (mut owner, [a, b]) = (top.owner as usize, top.pair.map(|at| at as usize));
            if changed_at[owner] > top.time {
                continue;
            }
            if changed_at[a].max(changed_at[b]) <= top.time {
                let height = f64::from_bits(top.squared_bits).sqrt();
                merges.push(Merge { a: clusters[a].first, b: clusters[b].first, height });
                let other = std::mem::take(&mut clusters[b]);
                let cluster = &mut clusters[a];
                let kept = self.absorb(cluster, other, &mut scratch);
                cluster.scattered.drain(kept..).for_each(|spare| tree.remove(spare.slot));
                for scattered in &cluster.scattered {
                    scratch.clear();
                    scratch.extend(self.shrunk(scattered.point, &cluster.mean));
                    tree.shift(scattered.slot, &scratch, a as u32);
                }
                time += 1;
                (changed_at[a], changed_at[b], owner) = (time, time, a);
                let left = len - time as usize;
                if left == target {
                    break;
                }
                if left <= indexed / 2 {
                    (tree, indexed) = (self.index(clusters, context)?, left);
                }
                context.advance(1);
            }
            context.check()?;
            heap.extend(entry(&tree, clusters, owner, time, &mut probe));
        }
        clusters.retain(|cluster| !cluster.scattered.is_empty());
        Ok(())
    }

    fn index(&self, clusters: &mut [Cluster], context: &Context) -> Result<MovingTree> {
        let (mut points, mut owners) = (Vec::new(), Vec::new());
        for (owner, cluster) in (0..).zip(clusters) {
            for scattered in &mut cluster.scattered {
                scattered.slot = owners.len() as u32;
                points.extend(self.shrunk(scattered.point, &cluster.mean));
                owners.push(owner);
            }
        }
        MovingTree::new(points, &owners, context)
    }

    /// Pools two clusters. Returns how many scattered points to keep, and puts those first.
    fn absorb(&self, cluster: &mut Cluster, other: Cluster, gaps: &mut Vec<f64>) -> usize {
        cluster.weight += other.weight;
        let share = other.weight / cluster.weight;
        cluster.mean.iter_mut().zip(other.mean).for_each(|(a, b)| *a += share * (b - *a));
        let pool = &mut cluster.scattered;
        pool.extend(other.scattered);
        if pool.len() <= self.n_representatives {
            return pool.len();
        }
        let squared = |from: &[f64], to: &Scattered| -> f64 {
            from.iter().zip(self.point(to.point)).map(|(a, b)| (a - b) * (a - b)).sum()
        };
        gaps.clear();
        gaps.extend(pool.iter().map(|candidate| squared(&cluster.mean, candidate)));
        for picked in 0..self.n_representatives {
            let rank = |&at: &usize| (gaps[at].to_bits(), Reverse(pool[at].point));
            let farthest = (picked..pool.len()).max_by_key(rank).unwrap_or(picked);
            pool.swap(picked, farthest);
            gaps.swap(picked, farthest);
            let newest = self.point(pool[picked].point);
            for (gap, candidate) in gaps.iter_mut().zip(&*pool).skip(picked + 1) {
                // The mean decides the first pick only.
                let to_newest = squared(newest, candidate);
                *gap = if picked == 0 { to_newest } else { gap.min(to_newest) };
            }
        }
        self.n_representatives
    }
}

fn entry(
    tree: &MovingTree,
    clusters: &[Cluster],
    owner: usize,
    time: u32,
    probe: &mut Probe,
) -> Option<Reverse<Entry>> {
    let slots = clusters[owner].scattered.iter().map(|scattered| scattered.slot);
    let owner = owner as u32;
    let (squared, other) = tree.nearest_other(owner, slots, probe)?;
    let pair = [owner.min(other), owner.max(other)];
    Some(Reverse(Entry { squared_bits: squared.to_bits(), pair, owner, time }))
}
