//! The nearest medoids of rows.

use coterie_kernels::{Closest, TILE, zeroed};

use crate::context::{chunks, ranges, task_rows};
use crate::data::Weights;
use crate::distance::{Space, Vectors};
use crate::error::require;
use crate::neighbors::Assigner;
use crate::{Context, Error, Result};

/// Rows laid out at a time, and medoids measured against them at a time: both stay in the cache.
const ROWS: usize = 4 * TILE;
const MEDOIDS: usize = 8;

/// Rows given to their nearest medoids.
#[derive(Clone, Debug)]
pub struct Assigned {
    /// The nearest medoid of each row; the lower on a tie.
    pub labels: Vec<u32>,
    /// The weighted sum of the distances to those.
    pub inertia: f64,
}

/// Gives each of the `rows` to the nearest of the `listed` rows of `medoids`. If distances are
/// precomputed, `listed` names columns of `rows`.
pub fn nearest_medoids(
    rows: &Space<'_>,
    (medoids, listed): (&Space<'_>, &[u32]),
    weights: Option<&[f64]>,
    context: &Context,
) -> Result<Assigned> {
    rows.check_comparable(medoids)?;
    let count = medoids.n_targets();
    let are_rows = !listed.is_empty() && listed.iter().all(|&row| (row as usize) < count);
    require!(are_rows, "medoids", "must be one or more of {count} rows");
    let weights = Weights::new(weights, rows.n_rows())?;
    let Space::Precomputed(given) = rows else {
        return assign(rows, (medoids, listed), &weights, context);
    };
    label_all(rows, listed.len(), &weights, context, |rows| {
        let mut closest = vec![Closest::default(); rows.len().div_ceil(TILE)];
        let mut column = vec![[0.0; TILE]; closest.len()];
        for (label, &medoid) in (0..).zip(listed) {
            for (out, &row) in column.as_flattened_mut().iter_mut().zip(&rows) {
                *out = given.get(row as usize, medoid as usize);
            }
            Closest::offer(&mut closest, label, &column);
        }
        Ok(closest)
    })
}

/// Like [`nearest_medoids`], for checked arguments and always measuring from the medoid.
pub(super) fn assign(
    space: &Space<'_>,
    medoids: (&Space<'_>, &[u32]),
    weights: &Weights<'_>,
    context: &Context,
) -> Result<Assigned> {
    if let (Space::Vectors(rows), Space::Vectors(centres)) = (space, medoids.0)
        && rows.norm().is_euclidean()
    {
        let centres = medoids.1.iter().flat_map(|&row| centres.rows().row(row as usize));
        return assign_as_centres((space, rows), &Vec::from_iter(centres), weights, context);
    }
    label_all(space, medoids.1.len(), weights, context, |rows| {
        closest_of_few(space, rows, medoids, context)
    })
}

/// Under a Euclidean norm, the nearest medoid is the nearest centre.
fn assign_as_centres(
    (space, vectors): (&Space<'_>, &Vectors<'_>),
    centres: &[f64],
    weights: &Weights<'_>,
    context: &Context,
) -> Result<Assigned> {
    let rows = vectors.rows();
    context.reserve(4 * rows.len, "labelling the rows", "pass the rows in batches")?;
    let assigner = Assigner::new(vectors, (centres.len() / rows.width, centres), 1, context)?;
    let labels = assigner.nearest(centres, context)?;
    let costs = context.map(ranges(rows.len, task_rows(4 + rows.width)), |span| {
        let mut distances = vec![[0.0; TILE]; span.len().div_ceil(TILE)];
        let squared = &mut distances.as_flattened_mut()[..span.len()];
        rows.squared_to_own(span.start, &labels[span.clone()], centres, squared);
        space.expand_all(&mut distances);
        Ok(weights.sum(span.start, &distances.as_flattened()[..span.len()]))
    })?;
    Ok(Assigned { labels, inertia: finite(costs.iter().sum())? })
}

fn label_all(
    space: &Space<'_>,
    n_medoids: usize,
    weights: &Weights<'_>,
    context: &Context,
    closest: impl Fn(Vec<u32>) -> Result<Vec<Closest>> + Sync,
) -> Result<Assigned> {
    context.reserve(4 * space.n_rows(), "labelling the rows", "pass the rows in batches")?;
    let mut labels = zeroed(space.n_rows());
    let costs =
        context.map(chunks(&mut labels, task_size(space, n_medoids)), |(start, labels)| {
            let mut cost = 0.0;
            for (offset, labels) in chunks(labels, ROWS) {
                let first = start + offset;
                let tiles = closest((first as u32..).take(labels.len()).collect())?;
                for ((offset, labels), tile) in chunks(labels, TILE).zip(&tiles) {
                    labels.copy_from_slice(&tile.labels[0][..labels.len()]);
                    cost += weights.sum(first + offset, &tile.distances[0][..labels.len()]);
                }
            }
            Ok(cost)
        })?;
    Ok(Assigned { labels, inertia: finite(costs.iter().sum())? })
}

/// Fails unless a cost is finite.
pub(super) fn finite(cost: f64) -> Result<f64> {
    let problem = "the distances to the medoids add up to infinity; every distance must be finite";
    if cost.is_finite() { Ok(cost) } else { Err(Error::Data(problem.into())) }
}

fn task_size(space: &Space<'_>, n_medoids: usize) -> usize {
    task_rows(space.cycles() * (n_medoids + 8)).next_multiple_of(ROWS)
}

/// The two nearest of the `medoids` for each of the `rows`, 64 to a tile.
pub(super) fn closest(
    space: &Space<'_>,
    rows: &[u32],
    medoids: &[u32],
    context: &Context,
) -> Result<Vec<Closest>> {
    let mut tiles = vec![Closest::default(); rows.len().div_ceil(TILE)];
    let size = task_size(space, medoids.len());
    context.map(rows.chunks(size).zip(tiles.chunks_mut(size / TILE)), |(rows, tiles)| {
        for (rows, tiles) in rows.chunks(ROWS).zip(tiles.chunks_mut(ROWS / TILE)) {
            tiles.clone_from_slice(&closest_of_few(
                space,
                rows.to_vec(),
                (space, medoids),
                context,
            )?);
        }
        Ok(())
    })?;
    Ok(tiles)
}

fn closest_of_few(
    space: &Space<'_>,
    rows: Vec<u32>,
    (medoids, listed): (&Space<'_>, &[u32]),
    context: &Context,
) -> Result<Vec<Closest>> {
    let block = space.gather(rows, context)?;
    let n_tiles = block.n_tiles();
    let mut tiles = vec![Closest::default(); n_tiles];
    let mut reduced = vec![[0.0; TILE]; n_tiles * listed.len().min(MEDOIDS)];
    for (first_label, some) in (0..).step_by(MEDOIDS).zip(listed.chunks(MEDOIDS)) {
        let reduced = &mut reduced[..n_tiles * some.len()];
        space.measure((medoids, some), (&block, 0..n_tiles), reduced)?;
        Closest::offer(&mut tiles, first_label, reduced);
        if first_label % 256 == 128 {
            context.check()?;
        }
    }
    for tile in &mut tiles {
        space.expand_all(&mut tile.distances[..listed.len().min(2)]);
    }
    Ok(tiles)
}
