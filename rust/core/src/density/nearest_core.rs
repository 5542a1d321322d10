//! Giving rows the cluster of their nearest core: the rule for border rows and for new ones.

use std::cmp::Ordering;

use super::NOISE;
use crate::distance::Space;
use crate::error::require;
use crate::neighbors::{Collector, Index, Nearest, Structure};
use crate::structures::BitSet;
use crate::{Context, Result};

/// Chooses between two cores at the same distance without regard to the order of the rows: the
/// lower in its values or, where rows have none, the one whose cluster has more cores.
pub(super) struct Ties {
    cores_in_cluster: Vec<u32>,
}

impl Ties {
    /// `labels` has the cluster of each core row, and noise for the others.
    pub(super) fn new(index: &Index<'_>, labels: &[i32]) -> Self {
        let mut cores_in_cluster = Vec::new();
        if index.space().compare_rows(0, 0).is_none() {
            cores_in_cluster.resize(labels.len(), 0);
            labels
                .iter()
                .filter(|&&label| label != NOISE)
                .for_each(|&label| cores_in_cluster[label as usize] += 1);
        }
        Self { cores_in_cluster }
    }

    /// Whether the core at position `a` beats the one at `b`.
    pub(super) fn prefers(&self, index: &Index<'_>, labels: &[i32], a: usize, b: usize) -> bool {
        let (a, b) = (index.row_at(a), index.row_at(b));
        let size = |row: usize| self.cores_in_cluster[labels[row] as usize];
        index
            .space()
            .compare_rows(a, b)
            .unwrap_or_else(|| size(b).cmp(&size(a)))
            .then(a.cmp(&b))
            .is_lt()
    }
}

/// The cores, less those equal to the one before. Copies all tie, so that a search would visit
/// every one, and the index puts them side by side.
pub(super) fn without_copies(index: &Index<'_>, cores: &BitSet, labels: &[i32]) -> BitSet {
    let is_copy = |position: usize| {
        let (row, before) = (index.row_at(position), index.row_at(position - 1));
        labels[row] == labels[before]
            && index.space().compare_rows(row, before).is_some_and(Ordering::is_eq)
    };
    BitSet::from_fn(labels.len(), |position| {
        cores.contains(position) && (position == 0 || !is_copy(position))
    })
}

/// Fitted cores, indexed for labelling new rows.
pub struct CoreIndex<'a> {
    index: Index<'a>,
    labels: Vec<i32>,
    candidates: BitSet,
    ties: Ties,
    radius: f64,
}

impl<'a> CoreIndex<'a> {
    /// Indexes the targets of `fitted`. `labels` has the cluster of each that is a core, and
    /// [`NOISE`] for any other.
    pub fn new(fitted: Space<'a>, labels: Vec<i32>, eps: f64, context: &Context) -> Result<Self> {
        let len = fitted.n_targets();
        require!(
            labels.len() == len,
            "labels",
            "has {} values for {len} fitted rows",
            labels.len()
        );
        require!(
            labels.iter().all(|&label| (NOISE..len as i32).contains(&label)),
            "labels",
            "are out of range"
        );
        let radius = fitted.reduce(eps);
        let index = Index::with_structure(fitted, Structure::Tree, Some(radius), context)?;
        let cores = BitSet::from_fn(len, |position| labels[index.row_at(position)] != NOISE);
        let candidates = without_copies(&index, &cores, &labels);
        Ok(Self { ties: Ties::new(&index, &labels), index, labels, candidates, radius })
    }

    /// The cluster of each row's nearest core within `eps`, or [`NOISE`].
    pub fn predict(&self, rows: &Space<'_>, context: &Context) -> Result<Vec<i32>> {
        Ok(self.nearest(rows, context)?.into_iter().map(|(label, _)| label).collect())
    }

    /// [`Self::predict`] with the distance to that core, or else `eps`.
    pub fn nearest(&self, rows: &Space<'_>, context: &Context) -> Result<Vec<(i32, f64)>> {
        let Self { index, labels, ties, .. } = self;
        let nearest = || Nearest::new(self.radius, |a, b| ties.prefers(index, labels, a, b));
        let answer = |found: Nearest<_>| {
            let label = found.position.map_or(NOISE, |core| labels[index.row_at(core)]);
            (label, index.space().expand(found.radius()))
        };
        index.search_from((rows, &self.candidates), nearest, answer, context)
    }
}
