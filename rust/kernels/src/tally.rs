//! Each row's distances to whole clusters, added up as blocks of distances go by.
//!
//! A row meets the others cluster by cluster, so three numbers a row are enough, however many
//! clusters there are.

use std::ops::Range;

use fearless_simd::{f64x8, prelude::*};

use crate::level::vectorized;
use crate::rows::add_lanes;
use crate::{Lanes, TILE};

/// The rows of one cluster within a block.
#[derive(Clone, Debug)]
pub struct Stretch {
    /// Their places in the block.
    pub rows: Range<usize>,
    /// The cluster.
    pub cluster: u32,
    /// One over the size of the cluster, if these are its last rows.
    pub closing: Option<f64>,
}

/// What the rows of a tile have seen so far.
#[derive(Clone, Debug)]
#[repr(align(64))]
pub struct Tally {
    /// The sum of the distances to the rows of their own cluster.
    pub own: Lanes<f64>,
    /// The least mean distance to another cluster.
    pub nearest: Lanes<f64>,
    /// The sum of the distances to the cluster that is going by.
    running: Lanes<f64>,
    clusters: Lanes<u32>,
}

impl Tally {
    /// For up to 64 rows in these clusters.
    pub fn new(clusters: &[u32]) -> Self {
        let clusters = std::array::from_fn(|lane| clusters[lane.min(clusters.len() - 1)]);
        Self { own: [0.0; TILE], nearest: [f64::INFINITY; TILE], running: [0.0; TILE], clusters }
    }

    /// Takes the distances from some of the rows to a block, `stride` entries for each.
    pub fn take_across(
        &mut self,
        lanes: Range<usize>,
        (distances, stride): (&[Lanes<f64>], usize),
        stretches: &[Stretch],
    ) {
        let distances = distances.as_flattened();
        vectorized!(simd => for stretch in stretches {
            let each = self.running[lanes.clone()].iter_mut().zip(distances.chunks(stride * TILE));
            for (running, distances) in each {
                *running += sum(simd, &distances[stretch.rows.clone()]);
            }
            self.close(lanes.clone(), stretch);
        });
    }

    /// Takes the distances from a block to all the rows; those of its row `i` are at `i * stride`.
    pub fn take_down(
        &mut self,
        (distances, stride): (&[Lanes<f64>], usize),
        stretches: &[Stretch],
    ) {
        vectorized!(_ => for stretch in stretches {
            let mut running = self.running;
            for row in stretch.rows.clone() {
                let distances = &distances[row * stride];
                for lane in 0..TILE {
                    running[lane] += distances[lane];
                }
            }
            self.running = running;
            self.close(0..TILE, stretch);
        });
    }

    /// Takes `base + squared`, the mean squared distance from each row to a cluster of this size.
    pub fn take_means(&mut self, cluster: u32, size: f64, base: f64, squared: &Lanes<f64>) {
        vectorized!(_ => for lane in 0..TILE {
            let mean = base + squared[lane];
            self.note(lane, cluster, mean * size, mean);
        });
    }

    #[inline(always)]
    fn close(&mut self, lanes: Range<usize>, stretch: &Stretch) {
        let Some(share) = stretch.closing else { return };
        for lane in lanes.start..lanes.end.min(TILE) {
            let total = std::mem::take(&mut self.running[lane]);
            self.note(lane, stretch.cluster, total, total * share);
        }
    }

    #[inline(always)]
    fn note(&mut self, lane: usize, cluster: u32, total: f64, mean: f64) {
        let is_own = self.clusters[lane] == cluster;
        let is_nearer = !is_own & (mean < self.nearest[lane]);
        self.own[lane] += if is_own { total } else { 0.0 };
        self.nearest[lane] = if is_nearer { mean } else { self.nearest[lane] };
    }
}

#[inline(always)]
fn sum<S: Simd>(simd: S, values: &[f64]) -> f64 {
    let (wide, rest) = values.as_chunks::<8>();
    let mut total = 0.0;
    if !wide.is_empty() {
        let mut sums = f64x8::splat(simd, 0.0);
        for values in wide {
            sums += f64x8::from_slice(simd, values);
        }
        total = add_lanes(sums);
    }
    for value in rest {
        total += value;
    }
    total
}
