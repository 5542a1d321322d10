//! Hill climbing without a step size (Hinneburg and Gabriel 2007), in units of the bandwidth.
//!
//! A step goes to the mean of the cells, weighted by their influence, which never lowers the
//! density. On flat ground such steps are tiny, so every two are extended along the parabola that
//! they start (Varadhan and Roland's squared extrapolation), as far as the density keeps rising.

use coterie_kernels::Pull;

use crate::neighbors::{Field, Sensor};

/// Tops this near each other are one attractor.
pub(super) const SAME_TOP: f64 = 0.1;

/// A leap is at most three times this long, too short to cross a valley.
const LEAP: f64 = 1.0 / 6.0;

/// A step this short is within the error of the sums.
const STILL: f64 = 1e-9;

/// Densities this near each other, relatively, differ only by what the cutoff leaves out.
const LEVEL: f64 = 1e-8;

/// When a climb is over.
#[derive(Clone, Copy, Debug)]
pub struct Stopping {
    /// The distance left to the top, in bandwidths, as estimated from the last two steps.
    pub tol: f64,
    /// The most rounds, each of two steps and a leap.
    pub max_iter: usize,
}

/// Where a climb ends.
pub(super) enum End {
    /// At a denser cell, whose attractor it shares.
    Cell(usize),
    /// At a top that is known.
    Known(usize),
    /// At this place, with these sums.
    Top(Vec<f64>, Pull),
}

/// The ground to climb on.
pub(super) struct Hills<'a> {
    pub field: &'a Field,
    /// The density at each cell.
    pub densities: &'a [f64],
    pub cell_size: f64,
    pub known: Option<&'a Field>,
    pub stopping: Stopping,
}

fn length(values: impl Iterator<Item = f64>) -> f64 {
    values.map(|value| value * value).sum::<f64>().sqrt()
}

pub(super) fn distance(a: &[f64], b: &[f64]) -> f64 {
    length(a.iter().zip(b).map(|(a, b)| a - b))
}

impl Hills<'_> {
    /// The end of the climb from a place, and its rounds: one over the limit if it was cut short.
    pub(super) fn climb(&self, start: &[f64], sensor: &mut Sensor) -> (End, usize) {
        let width = start.len();
        let [mut place, mut next, mut first, mut second, mut third] =
            std::array::from_fn(|_| start.to_vec());
        let mut here = self.field.step(&place, sensor, &mut first);
        let (base, mut was_nudged) = (here.density, false);
        for round in 1..=self.stopping.max_iter {
            if let Some(end) = self.shortcut((start, base), &place, here) {
                return (end, round);
            }
            let stride = length(first.iter().copied());
            // The steps that it would take to arrive, were each as long as this one.
            let mut steps_left = 1.0;
            if stride > STILL {
                (0..width).for_each(|at| next[at] = place[at] + first[at]);
                here = self.field.step(&next, sensor, &mut second);
                if let Some(end) = self.shortcut((start, base), &next, here) {
                    return (end, round);
                }
                steps_left = (stride / distance(&first, &second)).max(1.0);
            }
            if stride * steps_left <= self.stopping.tol.max(STILL) {
                (0..width).for_each(|at| place[at] += first[at]);
                // A variance below one in every direction proves a maximum.
                if was_nudged || here.spread <= here.density {
                    return (End::Top(place, here), round);
                }
                nudge(&mut place);
                (here, was_nudged) = (self.field.step(&place, sensor, &mut first), true);
                continue;
            }
            let mut factor = steps_left.min(LEAP / stride).max(1.0);
            here = loop {
                for at in 0..width {
                    let bend = factor * (second[at] - first[at]);
                    next[at] = place[at] + factor * (2.0 * first[at] + bend);
                }
                let there = self.field.step(&next, sensor, &mut third);
                if factor == 1.0 || there.density >= here.density * (1.0 - LEVEL) {
                    break there;
                }
                factor = (factor / 3.0).max(1.0);
            };
            // Far from the origin, a short step may be lost in rounding.
            if next == place {
                return (End::Top(place, here), round);
            }
            std::mem::swap(&mut place, &mut next);
            std::mem::swap(&mut first, &mut third);
        }
        (End::Top(place, here), self.stopping.max_iter + 1)
    }

    /// The end of a climb that has reached ground whose way up is known.
    fn shortcut(&self, (start, base): (&[f64], f64), place: &[f64], here: Pull) -> Option<End> {
        // Stopping at the very next cell would bend paths towards the axes.
        let cell = here.nearest.filter(|&(cell, squared)| {
            squared.sqrt() <= self.cell_size
                && self.densities[cell] > base
                && distance(start, place) >= 2.0 * self.cell_size
        });
        cell.map(|(cell, _)| End::Cell(cell))
            .or_else(|| Some(End::Known(self.known?.nearest(place, SAME_TOP * SAME_TOP)?.0)))
    }
}

/// Moves a place a little, along no axis or diagonal. On symmetric data a climb can stop on a
/// saddle; from here it goes on, or comes back to a true top.
fn nudge(place: &mut [f64]) {
    let size = SAME_TOP / (place.len() as f64).sqrt();
    for (column, value) in (1..).zip(place) {
        *value += size * ((f64::from(column) * 0.618_033_988_749_895).fract() - 0.5);
    }
}
