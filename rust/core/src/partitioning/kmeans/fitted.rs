//! Using fitted centres on new rows.

use coterie_kernels::{SparseScratch, zeroed};

use super::{inertia, space_like};
use crate::context::{chunks, task_rows};
use crate::data::{Matrix, Weights};
use crate::distance::{Points, Space, ToCentres, pairwise};
use crate::error::require;
use crate::neighbors::Assigner;
use crate::{Context, Result};

pub(super) fn points_like<'s>(space: &'s Space<'_>, centres: &Matrix<'_>) -> Result<Points<'s>> {
    let points = Points::of(space)?;
    let width = points.shape().1;
    require!(centres.width() == width, "centres", "have {} columns, not {width}", centres.width());
    Ok(points)
}

/// Assigns rows to fitted centres, and hands the outcome to `finish`.
fn assign_once<T>(
    space: &Space<'_>,
    centres: &Matrix<'_>,
    context: &Context,
    finish: impl FnOnce(&Assigner<'_>, &[f64], Vec<u32>) -> Result<T>,
) -> Result<T> {
    let points = points_like(space, centres)?;
    context.reserve(8 * space.n_rows(), "labelling the rows", "pass the rows in batches")?;
    let values = centres.to_vec();
    let assigner = Assigner::new(points, (centres.n_rows(), &values), 1, context)?;
    finish(&assigner, &values, assigner.nearest(&values, context)?)
}

/// The nearest of the fitted centres for each row; the lower on a tie.
pub fn nearest_centres(
    space: &Space<'_>,
    centres: &Matrix<'_>,
    context: &Context,
) -> Result<Vec<u32>> {
    assign_once(space, centres, context, |_, _, labels| Ok(labels))
}

/// The inertia of rows around the nearest of the fitted centres.
pub fn nearest_cost(
    space: &Space<'_>,
    centres: &Matrix<'_>,
    weights: Option<&[f64]>,
    context: &Context,
) -> Result<f64> {
    let weights = Weights::new(weights, space.n_rows())?;
    assign_once(space, centres, context, |assigner, centres, labels| {
        Ok(inertia(assigner.points(), assigner.cost(centres, &labels, &weights, context)?))
    })
}

/// The distance from each row to each of the fitted centres, one row after another.
pub fn centre_distances(
    space: &Space<'_>,
    centres: &Matrix<'_>,
    context: &Context,
) -> Result<Vec<f64>> {
    let points = points_like(space, centres)?;
    if let Points::Dense(_) = points {
        return pairwise(space, &space_like(points.is_cosine(), centres, context)?, context);
    }
    let (len, count, values) = (space.n_rows(), centres.n_rows(), centres.to_vec());
    context.reserve(8 * len * count, "a matrix of distances", "pass the rows in batches")?;
    let mut distances = zeroed(len * count);
    if let ToCentres::Sparse(rows, table) = points.against(&values, context)? {
        let tasks = chunks(&mut distances, count * task_rows(points.cycles() * (1 + count / 32)));
        context.map_with(tasks, SparseScratch::default, |scratch, (start, out)| {
            for (row, out) in (start / count..).zip(out.chunks_mut(count)) {
                table.all_squared((&rows, row), scratch, out);
                out.iter_mut().for_each(|reduced| *reduced = space.expand(*reduced));
            }
            Ok(())
        })?;
    }
    Ok(distances)
}
