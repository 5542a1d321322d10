//! The state of one run of assignments.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use coterie_kernels::{Sums, zeroed};

use super::sketched::Sketched;

/// Each row's centre, with what is kept from one assignment to speed up the next.
#[derive(Debug)]
pub struct Assignment {
    /// The centre of each row.
    pub labels: Vec<u32>,
    /// The labels in the plan's own order of the rows; empty if they are not known.
    pub(super) by_position: Vec<u32>,
    pub(super) sketched: Option<Sketched>,
}

impl Assignment {
    /// Rows that have no centre yet.
    pub fn new(n_rows: usize) -> Self {
        Self { labels: unassigned(n_rows), by_position: Vec::new(), sketched: None }
    }

    /// Moves a row by hand.
    pub fn set(&mut self, row: usize, label: u32) {
        self.labels[row] = label;
        self.by_position.clear();
    }
}

/// Labels that say no row is in a cluster yet.
pub(crate) fn unassigned(n_rows: usize) -> Vec<u32> {
    let mut labels = zeroed(n_rows);
    labels.fill(Sums::NOWHERE);
    labels
}

/// Writes the labels `found` for a tile's `rows` wherever they differ from the `known` ones, so
/// that rows which stay cost no scattered access. Returns how many rows moved.
#[inline]
pub(super) fn record(
    found: &[u32],
    known: &mut [u32],
    rows: &[u32],
    labels: &[AtomicU32],
) -> usize {
    let mut moved = 0;
    for lane in coterie_kernels::lanes_of(coterie_kernels::differing(known, found)) {
        let label = &labels[rows[lane] as usize];
        moved += usize::from(label.load(Relaxed) != found[lane]);
        label.store(found[lane], Relaxed);
        known[lane] = found[lane];
    }
    moved
}
