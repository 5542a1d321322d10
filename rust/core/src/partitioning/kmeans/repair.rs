//! Refilling empty clusters.

use std::collections::BinaryHeap;

use coterie_kernels::Rows;

use crate::context::{chunks, task_rows};
use crate::data::Weights;
use crate::neighbors::Assignment;
use crate::{Context, Result};

/// Gives each empty cluster the row that is furthest from its centre, and returns how many moved.
///
/// A row takes its copies along, so a weight acts as repeated rows, and it never leaves a cluster
/// empty, so repairs cannot cycle. Clusters stay empty only if distinct rows run out.
pub(super) fn refill(
    rows: &Rows<'_>,
    weights: &Weights<'_>,
    (centres, sizes): (&[f64], &[i64]),
    assignment: &mut Assignment,
    context: &Context,
) -> Result<usize> {
    let mut squared = vec![0.0; rows.len];
    context.map(chunks(&mut squared, task_rows(8 + rows.width)), |(first_row, squared)| {
        rows.squared_to_own(first_row, &assignment.labels[first_row..], centres, squared);
        Ok(())
    })?;
    // The bits of positive numbers are in the order of the numbers.
    let movable = (0..rows.len).filter(|&row| squared[row] > 0.0 && weights.of(row) > 0.0);
    let mut furthest: BinaryHeap<_> = movable.map(|row| (squared[row].to_bits(), row)).collect();
    let mut empty = (0..sizes.len()).filter(|&cluster| sizes[cluster] == 0).peekable();
    let (mut sizes, mut moved) = (sizes.to_vec(), 0);
    while let (Some(_), Some(&(distance, _))) = (empty.peek(), furthest.peek()) {
        context.check()?;
        let mut tied = Vec::new();
        while furthest.peek().is_some_and(|next| next.0 == distance) {
            tied.extend(furthest.pop().map(|(_, row)| row));
        }
        tied.sort_unstable_by(|&a, &b| rows.compare(a, b));
        for copies in tied.chunk_by(|&a, &b| rows.compare(a, b).is_eq()) {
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
