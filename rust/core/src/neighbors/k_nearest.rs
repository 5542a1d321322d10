//! The k nearest rows, with ties going to the lower row.

use std::cmp::Ordering;

use coterie_kernels::{TILE, lanes_of};

use super::{Collector, Index};
use crate::context::{chunks, task_rows};
use crate::structures::BitSet;
use crate::{Context, Result};

/// A row that a search found.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Neighbor {
    /// Its place in the index.
    pub position: u32,
    /// Its reduced distance from the query.
    pub reduced: f64,
}

/// Keeps the k nearest rows. It has to see every row that ties with the last, so search among
/// [`Index::without_spare_copies`], as [`Index::k_nearest`] does.
pub struct KNearest<'a> {
    index: &'a Index<'a>,
    found: Vec<Neighbor>,
    k: usize,
    radius: f64,
}

impl<'a> KNearest<'a> {
    /// Nothing found yet among the rows of `index`.
    pub fn new(k: usize, index: &'a Index<'a>) -> Self {
        let k = k.min(index.space().n_targets());
        // A row that is infinitely far is no neighbour.
        let radius = if k == 0 { -1.0 } else { f64::MAX };
        Self { index, found: Vec::with_capacity(k), k, radius }
    }

    /// The rows, the nearest first.
    pub fn found(&self) -> &[Neighbor] {
        &self.found
    }
}

impl Collector for KNearest<'_> {
    #[inline]
    fn radius(&self) -> f64 {
        self.radius
    }

    #[inline]
    fn offer(&mut self, position: usize, reduced: f64) {
        let (index, new) = (self.index, Neighbor { position: position as u32, reduced });
        let beats = |held: &Neighbor| {
            reduced < held.reduced
                || (reduced == held.reduced
                    && index.row_at(position) < index.row_at(held.position as usize))
        };
        if self.found.len() < self.k {
            self.found.push(new);
        } else if !self.found.last().is_some_and(beats) {
            return;
        }
        let found = self.found.as_mut_slice();
        let mut at = found.len() - 1;
        while at > 0 && beats(&found[at - 1]) {
            found[at] = found[at - 1];
            at -= 1;
        }
        found[at] = new;
        if found.len() == self.k {
            self.radius = found[self.k - 1].reduced;
        }
    }
}

impl Index<'_> {
    /// What `finish` makes of the `k` nearest positions in `among`, the nearest first, for each
    /// position in `asking`. A row is among its own nearest, unless `k` lower rows tie with it.
    pub fn k_nearest<R: Send>(
        &self,
        k: usize,
        (asking, among): (&BitSet, &BitSet),
        finish: impl Fn(&[Neighbor]) -> R + Sync,
        context: &Context,
    ) -> Result<Vec<R>> {
        let among = self.without_spare_copies(k, among, context)?;
        let finish = |nearest: KNearest<'_>| finish(nearest.found());
        self.search((asking, &among), || KNearest::new(k, self), finish, context)
    }

    /// Leaves out rows that have `k` lower copies in `among`, and so are never among the `k`
    /// nearest. It finds those that the index put side by side, which is nearly all in a tree.
    pub fn without_spare_copies(
        &self,
        k: usize,
        among: &BitSet,
        context: &Context,
    ) -> Result<BitSet> {
        let repeats = self.repeats(among, context)?;
        let (mut kept, mut run) = (among.clone(), Vec::new());
        let mut positions = repeats.iter().peekable();
        while let Some(first) = positions.next() {
            run.clear();
            run.extend((first - 1..=first).filter(|&position| among.contains(position)));
            while let Some(next) = positions.next_if(|&next| run.last() == Some(&(next - 1))) {
                run.push(next);
            }
            if run.len() > k {
                run.select_nth_unstable_by_key(k, |&position| self.row_at(position));
                for position in &run[k..] {
                    kept.words_mut()[position / TILE] &= !(1 << (position % TILE));
                }
            }
        }
        Ok(kept)
    }

    /// The positions of `among` whose row is a copy of that at the position before.
    pub(super) fn repeats(&self, among: &BitSet, context: &Context) -> Result<BitSet> {
        let is_copy = |position: usize| {
            let rows = (self.row_at(position - 1), self.row_at(position));
            self.space().compare_rows(rows.0, rows.1).is_some_and(Ordering::is_eq)
        };
        let mut repeats = among.clone();
        context.map(chunks(repeats.words_mut(), task_rows(50) / TILE), |(first, words)| {
            for (tile, word) in (first..).zip(words) {
                let lanes = lanes_of(*word & !u64::from(tile == 0));
                *word = lanes.map(|lane| u64::from(is_copy(tile * TILE + lane)) << lane).sum();
            }
            Ok(())
        })?;
        Ok(repeats)
    }
}
