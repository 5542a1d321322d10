//! Labels as the scores read them.

use std::collections::HashMap;

use coterie_kernels::{Sums, zeroed};

use crate::context::chunks;
use crate::data::MAX_ROWS;
use crate::error::require;
use crate::{Context, Result};

/// The number of a row that is left out.
pub(super) const LEFT_OUT: u32 = Sums::NOWHERE;

/// Rows between two checks for cancellation.
pub(super) const CHECK_EVERY: usize = 1 << 18;

/// How rows with the label -1 count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Noise {
    /// As one more cluster.
    Cluster,
    /// Not at all.
    Ignore,
    /// Each as a cluster of its own.
    Singletons,
}

/// Clusters numbered in order of appearance, so that no score depends on what they were called.
#[derive(Clone, Debug)]
pub struct Partition {
    pub(super) clusters: Vec<u32>,
    pub(super) sizes: Vec<u32>,
}

impl Partition {
    /// Reads any integers as labels.
    pub fn new(labels: &[i64], noise: Noise, context: &Context) -> Result<Self> {
        Self::of_rows(labels, noise, |_| true, context)
    }

    /// Two labellings of the same rows. A row that either leaves out is left out of both.
    pub fn pair(labels: [&[i64]; 2], noise: Noise, context: &Context) -> Result<[Self; 2]> {
        let [a, b] = labels;
        require!(
            a.len() == b.len(),
            "labels_pred",
            "has {} values, but labels_true has {}",
            b.len(),
            a.len()
        );
        let mut both = context.map([(a, b), (b, a)].into_iter(), |(labels, others)| {
            let counts = |row: usize| noise != Noise::Ignore || others[row] != -1;
            Self::of_rows(labels, noise, counts, context)
        })?;
        // Agreement on no rows would be perfect, and a search for parameters would choose it.
        require!(
            a.is_empty() || both[0].n_counted() > 0,
            "noise",
            "is 'ignore', but every row is noise in one labelling or the other, so none is left \
             to score"
        );
        Ok([both.remove(0), both.remove(0)])
    }

    fn of_rows(
        labels: &[i64],
        noise: Noise,
        counts: impl Fn(usize) -> bool,
        context: &Context,
    ) -> Result<Self> {
        let len = labels.len();
        require!(len <= MAX_ROWS, "labels", "has {len} values; the limit is {MAX_ROWS}");
        context.reserve(16 * len, "numbering the labels", "use fewer rows")?;
        // Labels are mostly small numbers, whose clusters a table finds quicker than a hash.
        let (mut small, mut others) = (zeroed::<u32>(len + 2), HashMap::new());
        let (mut clusters, mut sizes) = (zeroed(len), Vec::new());
        for (first_row, clusters) in chunks(&mut clusters, CHECK_EVERY) {
            context.check()?;
            for ((row, cluster), &label) in (first_row..).zip(clusters).zip(&labels[first_row..]) {
                if (label == -1 && noise == Noise::Ignore) || !counts(row) {
                    *cluster = LEFT_OUT;
                    continue;
                }
                // One more than the cluster, or zero for a new label.
                let known = match usize::try_from(label.wrapping_add(1)) {
                    Ok(place) if place < small.len() => &mut small[place],
                    _ => others.entry(label).or_insert(0),
                };
                if *known == 0 || (label == -1 && noise == Noise::Singletons) {
                    sizes.push(0);
                    *known = sizes.len() as u32;
                }
                *cluster = *known - 1;
                sizes[*cluster as usize] += 1;
            }
        }
        Ok(Self { clusters, sizes })
    }

    /// The rows that count.
    pub(super) fn n_counted(&self) -> usize {
        self.sizes.iter().map(|&size| size as usize).sum()
    }

    /// Fails unless these are labels of `n_rows` rows that can be scored against them.
    pub(super) fn check_for(&self, n_rows: usize) -> Result<()> {
        let (len, found, counted) = (self.clusters.len(), self.sizes.len(), self.n_counted());
        require!(len == n_rows, "labels", "has {len} values for {n_rows} rows");
        require!(
            (2..counted).contains(&found),
            "labels",
            "has {found} cluster(s) in {counted} rows that count; a score needs at least 2 \
             clusters, and fewer clusters than rows"
        );
        Ok(())
    }

    /// `value(row)` for the rows of the first cluster, then of the second, and so on.
    pub(super) fn grouped(
        &self,
        value: impl Fn(usize) -> u32,
        context: &Context,
    ) -> Result<Vec<u32>> {
        let mut cursors = self.sizes.clone();
        let len = cursors.iter_mut().fold(0, |start, size| start + std::mem::replace(size, start));
        let mut grouped = zeroed(len as usize);
        for (part, clusters) in self.clusters.chunks(CHECK_EVERY).enumerate() {
            context.check()?;
            for (row, &cluster) in (part * CHECK_EVERY..).zip(clusters) {
                if let Some(cursor) = cursors.get_mut(cluster as usize) {
                    grouped[*cursor as usize] = value(row);
                    *cursor += 1;
                }
            }
        }
        Ok(grouped)
    }
}

/// Cuts values that are grouped by cluster into the clusters.
pub(super) fn groups<'a, T>(mut values: &'a [T], sizes: &[u32]) -> impl Iterator<Item = &'a [T]> {
    sizes.iter().map(move |&size| values.split_off(..size as usize).unwrap_or_default())
}
