//! The last phase's rule for noise.

use coterie_kernels::Sums;

use crate::context::{chunks, task_rows};
use crate::data::Matrix;
use crate::distance::{Points, Space};
use crate::error::require;
use crate::{Context, Result};

/// Gives the label `u32::MAX` to each row that is farther from its cluster's centre than that
/// cluster's `reach`, or that has no cluster.
pub fn mark_far_rows(
    space: &Space<'_>,
    (centres, reach): (&Matrix<'_>, &[f64]),
    labels: &mut [u32],
    context: &Context,
) -> Result<()> {
    let (points, count, values) = (Points::of(space)?, centres.n_rows(), centres.to_vec());
    let fits = points.shape() == (labels.len(), centres.width()) && reach.len() == count;
    require!(fits, "centres", "do not match the rows and their labels");
    let to_centres = points.against(&values, context)?;
    context.map(chunks(labels, task_rows(8 + points.cycles())), |(first_row, labels)| {
        let own = Vec::from_iter(labels.iter().map(|&label| label.min(count as u32 - 1)));
        let mut squared = vec![0.0; own.len()];
        to_centres.squared_to_own(first_row, &own, &mut squared);
        for (label, squared) in labels.iter_mut().zip(squared) {
            if reach.get(*label as usize).is_none_or(|reach| squared > reach * reach) {
                *label = Sums::NOWHERE;
            }
        }
        Ok(())
    })?;
    Ok(())
}
