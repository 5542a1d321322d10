//! Neighbour queries on precomputed distances, a row at a time. Positions are rows.
//!
//! Distances need not be symmetric: a row counts its own entries, and either of a pair's two
//! entries links it.

use coterie_kernels::TILE;

use super::{Collector, Crowding, Quota};
use crate::context::ranges;
use crate::distance::Precomputed;
use crate::structures::{BitSet, UnionFind};
use crate::{Context, Result};

/// Answers for each of the `asking` rows, a task at a time.
fn each_row<R: Send>(
    distances: &Precomputed<'_>,
    asking: &BitSet,
    context: &Context,
    answer: impl Fn(usize) -> R + Sync,
) -> Result<Vec<Vec<R>>> {
    context.map(ranges(distances.shape().0, distances.task_rows().max(TILE)), |rows| {
        context.advance(rows.len());
        Ok(rows.filter(|&row| asking.contains(row)).map(&answer).collect())
    })
}

pub(super) fn crowding(
    distances: &Precomputed<'_>,
    radius: f64,
    quota: &Quota,
    context: &Context,
) -> Result<Crowding> {
    let len = distances.shape().0;
    let is_crowded = each_row(distances, &BitSet::full(len), context, |row| {
        // A row is its own neighbour whether or not the diagonal says so.
        let mut total = quota.of(row);
        distances.within(row, radius, |target, _| {
            total += if target == row { 0 } else { quota.of(target) };
            !quota.is_met(total)
        });
        quota.is_met(total)
    })?
    .concat();
    let [crowded, sparse] =
        [true, false].map(|wanted| BitSet::from_fn(len, |row| is_crowded[row] == wanted));
    Ok(Crowding { crowded, sparse })
}

pub(super) fn link(
    distances: &Precomputed<'_>,
    radius: f64,
    members: &BitSet,
    sets: &UnionFind,
    context: &Context,
) -> Result<()> {
    let link_row = |row| {
        distances.within(row, radius, |target, _| {
            if members.contains(target) {
                sets.union(row as u32, target as u32);
            }
            true
        });
    };
    each_row(distances, members, context, link_row).map(drop)
}

pub(super) fn search<C: Collector, R: Send>(
    distances: &Precomputed<'_>,
    (asking, among): (&BitSet, &BitSet),
    start: impl Fn() -> C + Sync,
    finish: impl Fn(C) -> R + Sync,
    own_rows: bool,
    context: &Context,
) -> Result<Vec<Vec<R>>> {
    each_row(distances, asking, context, |row| {
        let mut collector = start();
        let own = own_rows.then_some(row);
        if own.is_some_and(|row| among.contains(row)) {
            collector.offer(row, 0.0);
        }
        distances.within(row, collector.radius(), |target, distance| {
            if distance <= collector.radius() && among.contains(target) && own != Some(target) {
                collector.offer(target, distance);
            }
            true
        });
        finish(collector)
    })
}
