//! Joining attractors between which the density stays at the noise level or above.
//!
//! The density rises all along a climb, so a dense cell has such a path to its attractor. What is
//! left to find is a straight stretch from one basin to the next.

use super::attractors::Attractors;
use super::climb::distance;
use super::{TASK, row_of};
use crate::neighbors::{Field, Sensor};
use crate::structures::UnionFind;
use crate::{Context, Result};

/// The longest stretch, in bandwidths.
const REACH: f64 = 4.0;

/// The most that two tested places on a stretch are apart, in bandwidths.
const SPACING: f64 = 0.25;

/// The basins that one place tries to reach: the nearest.
const BASINS: usize = 8;

/// The sets of attractors that are joined. `cells` has the means and their densities.
pub(super) fn join(
    field: &Field,
    cells: (&[f64], &[f64]),
    attractors: &Attractors,
    level: f64,
    context: &Context,
) -> Result<UnionFind> {
    let (width, len) = (cells.0.len() / cells.1.len(), attractors.densities.len());
    let sets = UnionFind::new(len);
    if attractors.densities.get(1).is_none_or(|&second| second < level) {
        return Ok(sets);
    }
    let tops = attractors.places.chunks(width).zip(&attractors.densities).zip(0..);
    let means = cells.0.chunks(width).zip(cells.1).zip(attractors.of_cells.iter().copied());
    let (mut places, mut basins) = (Vec::new(), Vec::<u32>::new());
    for ((place, &density), basin) in tops.chain(means) {
        if density.min(attractors.densities[basin as usize]) >= level {
            places.extend_from_slice(place);
            basins.push(basin);
        }
    }
    let dense = Field::new(&places, width, |_| 1.0, context)?;
    context.begin("joining attractors", basins.len());
    context.map_with(dense.order().chunks(TASK), Sensor::default, |sensor, listed| {
        let mut nearest = Vec::with_capacity(BASINS + 1);
        for &from in listed {
            let (start, own) = (row_of(&places, width, from as usize), basins[from as usize]);
            nearest.clear();
            dense.within(start, REACH * REACH, |to, squared| {
                if basins[to] != own {
                    keep_nearest(&mut nearest, (squared, basins[to], to));
                }
            });
            for &(_, basin, to) in &nearest {
                if sets.find(own) != sets.find(basin)
                    && stays_dense(field, [start, row_of(&places, width, to)], level, sensor)
                {
                    sets.union(own, basin);
                }
            }
        }
        context.advance(listed.len());
        Ok(())
    })?;
    Ok(sets)
}

/// Keeps the nearest place of each of the nearest basins, in order: distance, basin and place.
fn keep_nearest(nearest: &mut Vec<(f64, u32, usize)>, offer: (f64, u32, usize)) {
    match nearest.iter().position(|held| held.1 == offer.1) {
        Some(at) if nearest[at] <= offer => return,
        Some(at) => _ = nearest.remove(at),
        None => {}
    }
    nearest.insert(nearest.partition_point(|&held| held < offer), offer);
    nearest.truncate(BASINS);
}

fn stays_dense(field: &Field, [a, b]: [&[f64]; 2], level: f64, sensor: &mut Sensor) -> bool {
    let parts = ((distance(a, b) / SPACING).ceil() as usize).max(2).next_multiple_of(2);
    let mut place = a.to_vec();
    // From the middle, where a valley is most likely.
    (parts / 2..parts).chain(1..parts / 2).all(|part| {
        let share = part as f64 / parts as f64;
        (0..a.len()).for_each(|at| place[at] = a[at] + share * (b[at] - a[at]));
        field.pull(&place, sensor).density >= level
    })
}
