//! The attractor of every cell.

use super::climb::{End, Hills, SAME_TOP};
use super::{TASK, row_of};
use crate::context::ranges;
use crate::neighbors::{Field, Sensor};
use crate::structures::UnionFind;
use crate::{Context, Result};

/// Each wave of climbs is this many times the one before, and stops at the tops found so far.
const GROWTH: usize = 8;

/// The local maxima of the density that some cell climbs to, densest first.
pub(super) struct Attractors {
    pub places: Vec<f64>,
    pub densities: Vec<f64>,
    pub of_cells: Vec<u32>,
    /// The rounds of the longest climb.
    pub rounds: usize,
}

#[derive(Clone, Copy)]
enum Way {
    Cell(u32),
    Top(u32),
}

impl Attractors {
    pub(super) fn find(
        hills: &Hills<'_>,
        means: &[f64],
        width: usize,
        context: &Context,
    ) -> Result<Self> {
        let order = hills.field.order();
        let (mut tops, mut heights, mut rounds) = (Vec::new(), Vec::new(), 0);
        let (mut ways, mut known) = (vec![Way::Top(0); order.len()], None);
        let n_waves = order.len().ilog(GROWTH).max(1);
        context.begin("climbing", order.len());
        for wave in 0..n_waves {
            let stride = GROWTH.pow(n_waves - 1 - wave);
            let is_new = |at: &usize| wave == 0 || !at.is_multiple_of(stride * GROWTH);
            let starts = (0..order.len()).step_by(stride).filter(is_new);
            let starts = Vec::from_iter(starts.map(|at| order[at] as usize));
            let hills = Hills { known: known.as_ref(), ..*hills };
            let ends =
                context.map_with(starts.chunks(TASK), Sensor::default, |sensor, cells| {
                    context.advance(cells.len());
                    let climb = |&cell: &usize| {
                        context.check()?;
                        Ok(hills.climb(row_of(means, width, cell), sensor))
                    };
                    cells.iter().map(climb).collect::<Result<Vec<_>>>()
                })?;
            for (cell, (end, taken)) in starts.into_iter().zip(ends.into_iter().flatten()) {
                rounds = rounds.max(taken);
                ways[cell] = match end {
                    End::Cell(denser) => Way::Cell(denser as u32),
                    End::Known(top) => Way::Top(top as u32),
                    End::Top(place, pull) => {
                        tops.extend(place);
                        heights.push(pull.density);
                        Way::Top(heights.len() as u32 - 1)
                    }
                };
            }
            if !tops.is_empty() {
                known = Some(Field::new(&tops, width, |_| 1.0, context)?);
            }
        }

        let (kept, of_tops) = match &known {
            Some(field) => merge(field, &tops, &heights, context)?,
            None => unreachable!("the densest cell climbs to a top"),
        };
        let of_cells = (0..ways.len()).map(|cell| of_tops[top_of(&mut ways, cell)]).collect();
        Ok(Self {
            places: kept.iter().flat_map(|&top| row_of(&tops, width, top)).copied().collect(),
            densities: kept.iter().map(|&top| heights[top]).collect(),
            of_cells,
            rounds,
        })
    }
}

/// Follows a cell's way up, and shortens it. It has no cycle, as each cell on it is denser.
fn top_of(ways: &mut [Way], mut cell: usize) -> usize {
    loop {
        match ways[cell] {
            Way::Top(top) => return top as usize,
            Way::Cell(next) => {
                ways[cell] = ways[next as usize];
                cell = next as usize;
            }
        }
    }
}

/// The highest of each group of near tops, highest first, and each top's place in that list.
fn merge(
    field: &Field,
    tops: &[f64],
    heights: &[f64],
    context: &Context,
) -> Result<(Vec<usize>, Vec<u32>)> {
    let (len, sets) = (heights.len(), UnionFind::new(heights.len()));
    let place = |top: usize| row_of(tops, tops.len() / len, top);
    context.map(ranges(len, TASK), |span| {
        for &top in &field.order()[span] {
            let join = |other: usize, _| _ = sets.union(top, other as u32);
            field.within(place(top as usize), SAME_TOP * SAME_TOP, join);
        }
        Ok(())
    })?;
    // Heights that differ by rounding are ordered by place, so the order of the rows has no say.
    let rank = |top: usize| (heights[top].to_bits() + (1 << 27)) >> 28;
    let mut by_height = Vec::from_iter(0..len);
    by_height.sort_by(|&a, &b| {
        let mut by_place = place(a).iter().zip(place(b)).map(|(a, b)| a.total_cmp(b));
        rank(b).cmp(&rank(a)).then_with(|| by_place.find(|o| o.is_ne()).unwrap_or(a.cmp(&b)))
    });
    let (mut kept, mut numbers) = (Vec::new(), vec![None; len]);
    let mut of_tops = vec![0; len];
    for top in by_height {
        of_tops[top] = *numbers[sets.find(top as u32) as usize].get_or_insert_with(|| {
            kept.push(top);
            kept.len() as u32 - 1
        });
    }
    Ok((kept, of_tops))
}
