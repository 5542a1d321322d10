//! Refilling empty clusters.

use std::collections::BinaryHeap;

use crate::data::Weights;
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
    let points = assigner.points();
    let mut squared = vec![0.0; points.shape().0];
    assigner.squared_to_own(centres, &assignment.labels, &mut squared, context)?;
    // The bits of positive numbers are in the order of the numbers.
    let movable = (0..squared.len()).filter(|&row| squared[row] > 0.0 && weights.of(row) > 0.0);
    let mut furthest: BinaryHeap<_> = movable.map(|row| (squared[row].to_bits(), row)).collect();
    let mut empty = (0..sizes.len()).filter(|&cluster| sizes[cluster] == 0).peekable();
    let (mut sizes, mut moved) = (sizes.to_vec(), 0);
    while let (Some(_), Some(&(distance, _))) = (empty.peek(), furthest.peek()) {
        context.check()?;
        let mut tied = Vec::new();
        while furthest.peek().is_some_and(|next| next.0 == distance) {
            tied.extend(furthest.pop().map(|(_, row)| row));
        }
        tied.sort_unstable_by(|&a, &b| points.compare(a, b));
        for copies in tied.chunk_by(|&a, &b| points.compare(a, b).is_eq()) {
            let donor = &mut sizes[assignment.labels[copies[0]] as usize];
            if let Some(cluster) = empty.next_if(|_| *donor > copies.len() as i64) {
                *donor -= copies.len() as i64;
                moved += copies.len();
                copies.iter().for_each(|&row| assignment.set(row, cluster as u32));
            }
        }
    }
    Ok(moved)
}
