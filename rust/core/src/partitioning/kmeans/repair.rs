//! Refilling empty clusters.

use std::collections::BinaryHeap;

use crate::data::Weights;
use crate::distance::Points;
use crate::neighbors::{Assigner, Assignment};
use crate::{Context, Result};

/// Gives each empty cluster the row that is furthest from its centre, and returns how many moved.
///
/// A row takes its copies along, so a weight acts as repeated rows, and it never leaves a cluster
/// empty, so repairs cannot cycle. Clusters stay empty only if distinct rows run out.
pub(super) fn refill(
    assigner: &Assigner<'_>,
    weights: &Weights<'_>,
    (centres, sizes): (&[f64], &[i64]),
    assignment: &mut Assignment,
    context: &Context,
) -> Result<usize> {
    let mut furthest = Furthest::new(assigner, weights, (centres, &assignment.labels), context)?;
    let (mut vacancies, mut moved) = (Vacancies::new(sizes), 0);
    while vacancies.remain() {
        context.check()?;
        let Some((_, copies)) = furthest.next() else { break };
        if let Some(cluster) = vacancies.offer(assignment.labels[copies[0]], copies.len() as i64) {
            moved += copies.len();
            copies.iter().for_each(|&row| assignment.set(row, cluster));
        }
    }
    Ok(moved)
}

/// The empty clusters, and what the others can spare.
pub(super) struct Vacancies {
    sizes: Vec<i64>,
    /// The lowest is last.
    empty: Vec<u32>,
}

impl Vacancies {
    pub(super) fn new(sizes: &[i64]) -> Self {
        let empty = (0..sizes.len() as u32).rev().filter(|&cluster| sizes[cluster as usize] == 0);
        Self { sizes: sizes.to_vec(), empty: empty.collect() }
    }

    fn remain(&self) -> bool {
        !self.empty.is_empty()
    }

    /// The empty cluster that takes the `copies` of a row, unless they are all that `donor` has.
    pub(super) fn offer(&mut self, donor: u32, copies: i64) -> Option<u32> {
        let size = self.sizes.get_mut(donor as usize).filter(|size| **size > copies)?;
        self.empty.pop().inspect(|_| *size -= copies)
    }
}

/// The distinct rows of some weight that are off their centres: the furthest first, and then in
/// the order of their coordinates. Each comes as its squared distance and its copies.
pub(super) struct Furthest<'a> {
    points: Points<'a>,
    /// The bits of positive numbers are in the order of the numbers.
    waiting: BinaryHeap<(u64, usize)>,
    /// The rows at `distance`, with the next one last.
    tied: Vec<usize>,
    distance: u64,
}

impl<'a> Furthest<'a> {
    pub(super) fn new(
        assigner: &Assigner<'a>,
        weights: &Weights<'_>,
        (centres, labels): (&[f64], &[u32]),
        context: &Context,
    ) -> Result<Self> {
        let mut squared = vec![0.0; labels.len()];
        assigner.squared_to_own(centres, labels, &mut squared, context)?;
        let movable = (0..squared.len()).filter(|&row| squared[row] > 0.0 && weights.of(row) > 0.0);
        let waiting = movable.map(|row| (squared[row].to_bits(), row)).collect();
        Ok(Self { points: assigner.points(), waiting, tied: Vec::new(), distance: 0 })
    }
}

impl Iterator for Furthest<'_> {
    type Item = (f64, Vec<usize>);

    fn next(&mut self) -> Option<Self::Item> {
        let points = self.points;
        if self.tied.is_empty() {
            self.distance = self.waiting.peek()?.0;
            while self.waiting.peek().is_some_and(|next| next.0 == self.distance) {
                self.tied.extend(self.waiting.pop().map(|(_, row)| row));
            }
            self.tied.sort_unstable_by(|&a, &b| points.compare(b, a));
        }
        let copies = self.tied.chunk_by(|&a, &b| points.compare(a, b).is_eq()).next_back()?.len();
        Some((f64::from_bits(self.distance), self.tied.split_off(self.tied.len() - copies)))
    }
}
