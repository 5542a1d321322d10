//! Sums of rows by cluster that rows can leave without a trace.

use fearless_simd::{f64x8, prelude::*};

use crate::level::vectorized;
use crate::rows::{squared, unrolled};
use crate::{Csr, Entries, Rows, differing, lanes_of, zeroed};

/// The weighted sum of each cluster's rows, in twice the precision of `f64`.
///
/// Plain sums drift when rows come and go, and one huge row that passes through wipes out the
/// rest. These stay equal to sums made afresh, so only rows that moved need a visit.
#[derive(Clone, Debug)]
pub struct Sums {
    width: usize,
    /// For each cluster, `width` totals and then the total weight.
    rounded: Vec<f64>,
    /// What rounding has dropped from each total.
    dropped: Vec<f64>,
    sizes: Vec<i64>,
    /// The clusters that rows have joined or left since [`Self::mark_seen`].
    changed: Vec<bool>,
    /// The greatest total and the greatest weight that each cluster has been seen with.
    peaks: Vec<[f64; 2]>,
}

/// Knuth's error-free addition.
#[inline(always)]
pub(crate) fn add_exactly(rounded: &mut f64, dropped: &mut f64, value: f64) {
    let sum = *rounded + value;
    let taken = sum - *rounded;
    *dropped += (*rounded - (sum - taken)) + (value - taken);
    *rounded = sum;
}

impl Sums {
    /// The label of a row that is in no cluster.
    pub const NOWHERE: u32 = u32::MAX;

    /// Empty clusters.
    pub fn new(clusters: usize, width: usize) -> Self {
        Self {
            width,
            rounded: zeroed(clusters * (width + 1)),
            dropped: zeroed(clusters * (width + 1)),
            changed: vec![false; clusters],
            sizes: vec![0; clusters],
            peaks: Vec::new(),
        }
    }

    /// The sums that [`Self::export`] gave, unless the lengths disagree.
    pub fn import(totals: &[f64], sizes: &[i64], width: usize) -> Option<Self> {
        let len = sizes.len().checked_mul(width.checked_add(1)?).filter(|&len| len > 0)?;
        let (rounded, dropped) = totals.split_at_checked(len).filter(|(_, b)| b.len() == len)?;
        Some(Self {
            width,
            rounded: rounded.to_vec(),
            dropped: dropped.to_vec(),
            sizes: sizes.to_vec(),
            changed: vec![true; sizes.len()],
            peaks: Vec::new(),
        })
    }

    /// The totals in full precision, and the sizes.
    pub fn export(self) -> (Vec<f64>, Vec<i64>) {
        ([self.rounded, self.dropped].concat(), self.sizes)
    }

    /// The rows of positive weight in each cluster.
    pub fn sizes(&self) -> &[i64] {
        &self.sizes
    }

    /// Whether rows have joined or left a cluster since [`Self::mark_seen`].
    pub fn has_changed(&self, cluster: usize) -> bool {
        self.changed[cluster]
    }

    /// Forgets which clusters have changed.
    pub fn mark_seen(&mut self) {
        self.changed.fill(false);
    }

    /// The total weight of a cluster.
    pub fn weight(&self, cluster: usize) -> f64 {
        let at = cluster * (self.width + 1) + self.width;
        self.rounded[at] + self.dropped[at]
    }

    /// Moves each row, starting at `first_row`, from the cluster where it is `counted` to that of
    /// its label, and brings `counted` up to date.
    pub fn follow(
        &mut self,
        rows: &Rows<'_>,
        weights: Option<&[f64]>,
        first_row: usize,
        counted: &mut [u32],
        labels: &[u32],
    ) {
        const BATCH: usize = 256;
        let mut scratch = rows.scratch();
        let mut moved = [0; BATCH + 64];
        let (mut next, end) = (0, labels.len());
        vectorized!(_ => unrolled!(rows, rows => while next < end {
            // Listing rows first lets their cache misses overlap.
            let mut count = 0;
            while next < end && count < BATCH {
                let span = next..end.min(next + 64);
                for lane in lanes_of(differing(&counted[span.clone()], &labels[span.clone()])) {
                    moved[count] = next + lane;
                    count += 1;
                }
                next = span.end;
            }
            for (position, &i) in moved[..count].iter().enumerate() {
                if position + 8 < count {
                    rows.prefetch(first_row + moved[position + 8]);
                }
                let weight = weights.map_or(1.0, |weights| weights[first_row + i]);
                if weight > 0.0 {
                    let values = rows.load(first_row + i, &mut scratch);
                    if counted[i] != Self::NOWHERE {
                        self.add(counted[i] as usize, values, -weight);
                    }
                    self.add(labels[i] as usize, values, weight);
                }
                counted[i] = labels[i];
            }
        }));
    }

    /// Adds each row, starting at `first_row`, to the cluster of its label, and writes its squared
    /// distance from that cluster's centre to `out`.
    pub fn add_and_measure(
        &mut self,
        (rows, weights): (&Rows<'_>, Option<&[f64]>),
        first_row: usize,
        (labels, centres): (&[u32], &[f64]),
        out: &mut [f64],
    ) {
        // Rows of weight 1 are only counted, and their weight is added at the end.
        let (mut scratch, mut counts) = (rows.scratch(), vec![0u32; self.sizes.len()]);
        vectorized!(simd => unrolled!(rows, rows => for at in 0..labels.len() {
            let (row, cluster, width) = (first_row + at, labels[at] as usize, rows.width);
            if width >= 8 && row + 16 < rows.len {
                rows.prefetch(row + 16);
            }
            let values = &rows.load(row, &mut scratch)[..width];
            out[at] = squared(simd, values, &centres[cluster * width..][..width]);
            match weights {
                Some(weights) if weights[row] > 0.0 => self.add(cluster, values, weights[row]),
                Some(_) => {}
                None => {
                    counts[cluster] += 1;
                    self.add_values(simd, cluster, values);
                }
            }
        }));
        for (cluster, &count) in counts.iter().enumerate().filter(|(_, count)| **count > 0) {
            self.count(cluster, self.width, count.into());
            self.sizes[cluster] += i64::from(count) - 1;
        }
    }

    /// [`add_exactly`], eight columns at a time.
    #[inline(always)]
    fn add_values<S: Simd>(&mut self, simd: S, cluster: usize, values: &[f64]) {
        let width = values.len();
        let rounded = &mut self.rounded[cluster * (width + 1)..][..width];
        let dropped = &mut self.dropped[cluster * (width + 1)..][..width];
        for group in 0..width / 8 {
            let (rounded, dropped) =
                (&mut rounded[8 * group..][..8], &mut dropped[8 * group..][..8]);
            let value = f64x8::from_slice(simd, &values[8 * group..][..8]);
            let before = f64x8::from_slice(simd, rounded);
            let sum = before + value;
            let taken = sum - before;
            let lost = (before - (sum - taken)) + (value - taken);
            (f64x8::from_slice(simd, dropped) + lost).store_slice(dropped);
            sum.store_slice(rounded);
        }
        for column in width / 8 * 8..width {
            add_exactly(&mut rounded[column], &mut dropped[column], values[column]);
        }
    }

    #[inline(always)]
    fn add(&mut self, cluster: usize, values: &[f64], weight: f64) {
        let width = values.len();
        let rounded = &mut self.rounded[cluster * (width + 1)..][..=width];
        let dropped = &mut self.dropped[cluster * (width + 1)..][..=width];
        for column in 0..width {
            add_exactly(&mut rounded[column], &mut dropped[column], weight * values[column]);
        }
        if weight.abs() != 1.0 {
            for column in 0..width {
                dropped[column] += weight.mul_add(values[column], -(weight * values[column]));
            }
        }
        self.count(cluster, width, weight);
    }

    #[inline(always)]
    fn count(&mut self, cluster: usize, width: usize, weight: f64) {
        let at = cluster * (width + 1) + width;
        add_exactly(&mut self.rounded[at], &mut self.dropped[at], weight);
        self.sizes[cluster] += if weight > 0.0 { 1 } else { -1 };
        self.changed[cluster] = true;
    }

    /// [`Self::follow`] for sparse rows.
    pub fn follow_sparse(
        &mut self,
        rows: &Csr<'_>,
        weights: Option<&[f64]>,
        first_row: usize,
        counted: &mut [u32],
        labels: &[u32],
    ) {
        let mut scratch = Vec::new();
        vectorized!(_ => for (row, (counted, &label)) in (first_row..).zip(counted.iter_mut().zip(labels)) {
            let (from, weight) = (std::mem::replace(counted, label), weights.map_or(1.0, |weights| weights[row]));
            if from != label && weight > 0.0 {
                let entries = rows.load(row, &mut scratch);
                if from != Self::NOWHERE {
                    self.add_sparse(from as usize, entries, -weight);
                }
                self.add_sparse(label as usize, entries, weight);
            }
        });
    }

    #[inline(always)]
    fn add_sparse(&mut self, cluster: usize, (columns, values): Entries<'_>, weight: f64) {
        let rounded = &mut self.rounded[cluster * (self.width + 1)..][..self.width];
        let dropped = &mut self.dropped[cluster * (self.width + 1)..][..self.width];
        for (&column, &value) in columns.iter().zip(values) {
            let at = column as usize;
            add_exactly(&mut rounded[at], &mut dropped[at], weight * value);
            if weight.abs() != 1.0 {
                dropped[at] += weight.mul_add(value, -(weight * value));
            }
        }
        self.count(cluster, self.width, weight);
    }

    /// Adds other sums to these. If they have more clusters, the count starts over.
    pub fn merge(&mut self, other: &Self) {
        let len = self.rounded.len();
        vectorized!(_ => for other in other.rounded.chunks(len).zip(other.dropped.chunks(len)) {
            let totals = self.rounded.iter_mut().zip(&mut self.dropped);
            for ((rounded, dropped), other) in totals.zip(other.0.iter().zip(other.1)) {
                add_exactly(rounded, dropped, *other.0);
                *dropped += other.1;
            }
        });
        for other in other.sizes.chunks(self.sizes.len()) {
            self.sizes.iter_mut().zip(other).for_each(|(size, other)| *size += other);
        }
        self.changed.iter_mut().zip(&other.changed).for_each(|(changed, other)| *changed |= other);
    }

    /// Whether, since earlier calls, a cluster has shrunk by so many orders of magnitude that even
    /// these sums have lost digits, and should be made afresh.
    pub fn have_cancelled(&mut self) -> bool {
        self.peaks.resize(self.sizes.len(), [0.0; 2]);
        let mut cancelled = false;
        let clusters = self.rounded.chunks(self.width + 1).zip(&mut self.peaks).zip(&self.changed);
        vectorized!(_ => for ((totals, peaks), _) in clusters.filter(|(_, changed)| **changed) {
            let greatest = totals[..self.width].iter().map(|total| total.abs().to_bits()).fold(0, u64::max);
            for (peak, now) in peaks.iter_mut().zip([f64::from_bits(greatest), totals[self.width]]) {
                cancelled |= now < *peak * 1e-12;
                *peak = peak.max(now);
            }
        });
        cancelled
    }

    /// All the clusters as one.
    pub fn total(&self) -> Self {
        let mut total = Self::new(1, self.width);
        total.merge(self);
        total
    }

    /// The mean of a cluster that has rows.
    pub fn mean(&self, cluster: usize, mean: &mut [f64]) {
        let start = cluster * (self.width + 1);
        let (mut weight, mut weight_rest) = (self.rounded[start + self.width], 0.0);
        add_exactly(&mut weight, &mut weight_rest, self.dropped[start + self.width]);
        let totals = self.rounded[start..].iter().zip(&self.dropped[start..]);
        vectorized!(_ => for (mean, (&rounded, &dropped)) in mean.iter_mut().zip(totals) {
            let (mut total, mut rest) = (rounded, 0.0);
            add_exactly(&mut total, &mut rest, dropped);
            // One step of refinement makes the mean of equal rows that very row.
            let estimate = total / weight;
            let excess = (-estimate).mul_add(weight, total) + (rest - estimate * weight_rest);
            *mean = estimate + excess / weight;
        });
    }
}

impl Rows<'_> {
    /// Gives each row to the running mean of its label, whose weight so far is in `totals`.
    pub fn pull_means(
        &self,
        labels: &[u32],
        weights: Option<&[f64]>,
        means: &mut [f64],
        totals: &mut [f64],
    ) {
        let mut scratch = self.scratch();
        vectorized!(_ => unrolled!(self, rows => for (row, &label) in labels.iter().enumerate() {
            let (weight, total) = (weights.map_or(1.0, |weights| weights[row]), &mut totals[label as usize]);
            if weight > 0.0 {
                let (mean, values) = (&mut means[label as usize * rows.width..][..rows.width], rows.load(row, &mut scratch));
                if *total == 0.0 {
                    mean.copy_from_slice(values);
                }
                *total += weight;
                let share = weight / *total;
                mean.iter_mut().zip(values).for_each(|(mean, value)| *mean += share * (value - *mean));
            }
        }));
    }
}
