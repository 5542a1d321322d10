//! Searches among so few points that measuring them all costs less than any index, or any call.

use fearless_simd::{f64x8, prelude::*};

use crate::level::vectorized;
use crate::{Lanes, TILE, Tiles};

/// Vectors of points that are measured together, and those points.
const VECTORS: usize = 4;
const RUN: usize = 8 * VECTORS;

/// The squared distances from one point to the run at `first`, summed as those to a tile are.
#[inline(always)]
fn squared<S: Simd>(simd: S, points: &Tiles<f64>, own: usize, first: usize) -> [f64x8<S>; VECTORS] {
    let (ours, theirs) = (points.tile(own / TILE), points.tile(first / TILE));
    let mut totals = [f64x8::splat(simd, 0.0); VECTORS];
    for column in 0..points.height() {
        let (value, run) = (ours[column][own % TILE], &theirs[column][first % TILE..][..RUN]);
        for v in 0..VECTORS {
            let difference = f64x8::from_slice(simd, &run[8 * v..][..8]) - value;
            totals[v] += difference * difference;
        }
    }
    totals
}

/// The least of the values offered so far in each lane, and its place.
struct Least<S: Simd> {
    values: f64x8<S>,
    places: f64x8<S>,
    /// The places of the next vector.
    next: f64x8<S>,
}

impl<S: Simd> Least<S> {
    #[inline(always)]
    fn new(simd: S) -> Self {
        let next = f64x8::from_slice(simd, &[0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]);
        Self { values: f64x8::splat(simd, f64::INFINITY), places: next, next }
    }

    #[inline(always)]
    fn offer(&mut self, values: f64x8<S>) {
        self.places = values.simd_lt(self.values).select(self.next, self.places);
        self.values = self.values.min(values);
        self.next += 8.0;
    }

    /// The first place of the least value, and that value.
    #[inline(always)]
    fn first(&self) -> (usize, f64) {
        let least = self.values.reduce_min();
        (self.values.simd_eq(least).select(self.places, self.next).reduce_min() as usize, least)
    }
}

/// Among the first `len` points, the first other one whose squared distance from the one at `own`,
/// over the sum of their lightness, is least; and that cost. Later points are infinitely far away.
pub fn cheapest_among(
    (points, len): (&Tiles<f64>, usize),
    lightness: &[Lanes<f64>],
    own: usize,
) -> (usize, f64) {
    let lightness = lightness.as_flattened();
    vectorized!(simd => {
        let (none, mut least) = (f64x8::splat(simd, f64::INFINITY), Least::new(simd));
        for run in 0..len.div_ceil(RUN) {
            let (totals, theirs) = (squared(simd, points, own, run * RUN), &lightness[run * RUN..][..RUN]);
            for v in 0..VECTORS {
                let cost = totals[v] / (f64x8::from_slice(simd, &theirs[8 * v..][..8]) + lightness[own]);
                least.offer(least.next.simd_eq(own as f64).select(none, cost));
            }
        }
        least.first()
    })
}

/// Prim's algorithm from the first of `len` points. Each edge is a point in the tree, the one that
/// joins it, and their squared distance. Of equally near points, the first joins.
pub fn span_few(points: &Tiles<f64>, len: usize) -> Vec<(usize, usize, f64)> {
    // For each run: its reach, its sources, and a floor that is infinite once a point has joined.
    let mut runs =
        vec![[[f64::INFINITY; RUN], [0.0; RUN], [f64::INFINITY; RUN]]; len.div_ceil(RUN)];
    (1..len).for_each(|at| runs[at / RUN][2][at % RUN] = 0.0);
    let (mut edges, mut newest) = (Vec::with_capacity(len), 0);
    vectorized!(simd => for _ in 1..len {
        let (source, mut least) = (f64x8::splat(simd, newest as f64), Least::new(simd));
        for run in 0..runs.len() {
            let (totals, [reach, sources, floors]) = (squared(simd, points, newest, run * RUN), &mut runs[run]);
            for v in 0..VECTORS {
                let (reach, sources) = (&mut reach[8 * v..][..8], &mut sources[8 * v..][..8]);
                let offer = totals[v].max(f64x8::from_slice(simd, &floors[8 * v..][..8]));
                let before = f64x8::from_slice(simd, reach);
                offer.simd_lt(before).select(source, f64x8::from_slice(simd, sources)).store_slice(sources);
                before.min(offer).store_slice(reach);
                least.offer(before.min(offer));
            }
        }
        let (place, height) = least.first();
        let [reach, sources, floors] = &mut runs[place / RUN];
        edges.push((sources[place % RUN] as usize, place, height));
        (reach[place % RUN], floors[place % RUN], newest) = (f64::INFINITY, f64::INFINITY, place);
    });
    edges
}
