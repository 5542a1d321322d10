//! DBSCAN (Ester, Kriegel, Sander and Xu 1996).
//!
//! A row is a *core* if its neighbourhood weighs `min_samples` or more; neighbouring cores share a
//! cluster. Three index queries find the cores, link them and place the *border* rows, so no
//! neighbourhood is stored and memory is linear whatever `eps` is.
//!
//! The paper gives a border row to whichever cluster reaches it first. Here it joins its nearest
//! core, so the partition does not depend on the order of the rows.

use std::sync::atomic::Ordering::Relaxed;

use coterie_kernels::{as_atomics, zeroed};

use super::nearest_core::{Ties, without_copies};
use super::{NOISE, knee};
use crate::context::{chunks, ranges, task_rows};
use crate::data::Weights;
use crate::distance::Space;
use crate::error::require;
use crate::neighbors::{Crowding, Index, Nearest, Quota};
use crate::structures::{BitSet, UnionFind};
use crate::{Context, Result};

/// The parameters of DBSCAN.
#[derive(Clone, Copy, Debug)]
pub struct Dbscan {
    /// The radius of a neighbourhood, inclusive; `None` takes the knee of the k-distance curve.
    pub eps: Option<f64>,
    /// The weight that a core's neighbourhood holds, its own included.
    pub min_samples: usize,
}

/// What DBSCAN found.
#[derive(Clone, Debug)]
pub struct DbscanFit {
    /// The cluster of each row, or [`NOISE`]. Clusters are numbered by their first core row.
    pub labels: Vec<i32>,
    /// The core rows.
    pub cores: BitSet,
    /// The radius used.
    pub eps: f64,
}

impl Dbscan {
    /// Clusters the rows of any space.
    pub fn fit(
        &self,
        space: &Space<'_>,
        weights: Option<&[f64]>,
        context: &Context,
    ) -> Result<DbscanFit> {
        require!(self.min_samples > 0, "min_samples", "must be at least 1");
        space.check_for_fitting()?;
        let weights = Weights::new(weights, space.n_rows())?;
        let eps = match self.eps {
            Some(eps) => {
                require!(
                    eps > 0.0 && eps.is_finite(),
                    "eps",
                    "is {eps}; it must be finite and above zero"
                );
                eps
            }
            None => knee::radius(space, &weights, self.min_samples, context)?,
        };
        let radius = space.reduce(eps);
        // Underflow would make rows that are many times `eps` apart look like neighbours.
        let is_resolved = self.eps.is_none() || eps < 1e-100 || radius > 1e-290;
        require!(
            is_resolved,
            "eps",
            "is {eps}, whose power underflows; rescale the data or lower p"
        );
        let index = Index::for_radius(space.clone(), radius, context)?;
        self.fit_indexed(&index, eps, &weights, context)
    }

    /// Clusters at `eps` with an index of the caller's choice.
    pub fn fit_indexed(
        &self,
        index: &Index<'_>,
        eps: f64,
        weights: &Weights<'_>,
        context: &Context,
    ) -> Result<DbscanFit> {
        let radius = index.space().reduce(eps);
        let quota = Quota::new(self.min_samples, weights, index);
        let Crowding { crowded, sparse } = index.crowding(radius, &quota, context)?;
        drop(quota);
        let sets = index.link(radius, &crowded, context)?;
        let (mut labels, cores) = number_clusters(index, &crowded, sets, context)?;

        // A row that is no core has few neighbours, unless the quota is high or weights are small.
        let may_tie_often = self.min_samples > 100 || weights.values().is_some();
        let crowded =
            if may_tie_often { without_copies(index, &crowded, &labels) } else { crowded };
        let ties = Ties::new(index, &labels);
        let nearest = || Nearest::new(radius, |a, b| ties.prefers(index, &labels, a, b));
        let label =
            |found: Nearest<_>| found.position.map_or(NOISE, |core| labels[index.row_at(core)]);
        let borders = index.search((&sparse, &crowded), nearest, label, context)?;
        for (position, label) in sparse.iter().zip(borders) {
            labels[index.row_at(position)] = label;
        }
        Ok(DbscanFit { labels, cores, eps })
    }
}

/// Labels the core rows, and returns the set of them too.
fn number_clusters(
    index: &Index<'_>,
    crowded: &BitSet,
    sets: UnionFind,
    context: &Context,
) -> Result<(Vec<i32>, BitSet)> {
    let (len, size) = (index.space().n_rows(), task_rows(8));
    // Each row's root plus one, so that zero can stand for a row that is no core.
    let mut roots: Vec<u32> = zeroed(len);
    let shared = as_atomics(&mut roots);
    context.map(ranges(len, size), |positions| {
        for position in positions.filter(|&position| crowded.contains(position)) {
            shared[index.row_at(position)].store(sets.find(position as u32) + 1, Relaxed);
        }
        Ok(())
    })?;
    drop(sets);
    let (mut numbers, mut count) = (vec![0; len + 1], 0);
    numbers[0] = NOISE;
    for &root in &roots {
        if numbers[root as usize] == 0 {
            count += 1;
            numbers[root as usize] = count;
        }
    }
    let (mut labels, mut cores) = (zeroed(len), BitSet::empty(len));
    let words = cores.words_mut().chunks_mut(size / 64);
    context.map(chunks(&mut labels, size).zip(words), |((first_row, labels), words)| {
        for (i, (label, &root)) in labels.iter_mut().zip(&roots[first_row..]).enumerate() {
            *label = NOISE.max(numbers[root as usize] - 1);
            words[i / 64] |= u64::from(root != 0) << (i % 64);
        }
        Ok(())
    })?;
    Ok((labels, cores))
}
