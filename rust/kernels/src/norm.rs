//! Exact Minkowski distances over tiles, and their bounds over boxes.
//!
//! Distances are *reduced*: the final root is left out, which keeps their order.

use fearless_simd::{f64x2, f64x8, prelude::*};

use crate::level::vectorized;
use crate::power::{multiplies, power};
use crate::{Lanes, TILE, lanes_of};

/// Vectors summed side by side: enough to hide latency, few enough for sixteen registers.
const GROUP: usize = 8;

/// Widens a bound that is summed in another order than distances are, or from inexact powers.
const BOX_SLACK: f64 = 1e-10;

/// The norm `(sum of weight * |difference|^p)^(1/p)`.
#[derive(Clone, Debug, PartialEq)]
pub struct Norm {
    p: f64,
    /// Padded with zeros to whole vectors.
    weights: Vec<f64>,
    weighted: bool,
}

/// An axis-aligned box: all the lower limits, then all the upper ones, each padded with zeros to
/// a multiple of eight.
pub type Bounds = [[f64; 8]];

/// What a tile of queries found in a tile of targets. Only the entries of queries that were
/// asked for are set.
#[derive(Debug)]
#[repr(align(64))]
pub struct Hits {
    /// For each query, its reduced distance to each target.
    pub reduced: Lanes<Lanes<f64>>,
    /// For each query, the targets within its radius.
    pub within: Lanes<u64>,
}

impl Default for Hits {
    fn default() -> Self {
        Self { reduced: [[0.0; TILE]; TILE], within: [0; TILE] }
    }
}

/// How one column's difference enters the reduced distance.
trait Term: Copy {
    const TAKES_LARGEST: bool = false;

    fn of<S: Simd, V: SimdFloat<S, Element = f64>>(self, difference: V, weight: V) -> V;

    /// How far rounding can put a smaller difference's term above a greater one's.
    #[inline(always)]
    fn slack(self) -> f64 {
        0.0
    }

    #[inline(always)]
    fn add<S: Simd, V: SimdFloat<S, Element = f64>>(self, total: V, difference: V, weight: V) -> V {
        let term = self.of(difference, weight);
        if Self::TAKES_LARGEST { total.max(term) } else { total + term }
    }
}

#[derive(Clone, Copy)]
struct Square;
#[derive(Clone, Copy)]
struct Absolute;
#[derive(Clone, Copy)]
struct Largest;
#[derive(Clone, Copy)]
struct Weighted(f64);

impl Term for Square {
    #[inline(always)]
    fn of<S: Simd, V: SimdFloat<S, Element = f64>>(self, difference: V, _: V) -> V {
        difference * difference
    }
}

impl Term for Absolute {
    #[inline(always)]
    fn of<S: Simd, V: SimdFloat<S, Element = f64>>(self, difference: V, _: V) -> V {
        difference.abs()
    }
}

impl Term for Largest {
    const TAKES_LARGEST: bool = true;

    #[inline(always)]
    fn of<S: Simd, V: SimdFloat<S, Element = f64>>(self, difference: V, weight: V) -> V {
        difference.abs() * weight
    }
}

impl Term for Weighted {
    #[inline(always)]
    fn slack(self) -> f64 {
        if multiplies(self.0) { 0.0 } else { BOX_SLACK }
    }

    #[inline(always)]
    fn of<S: Simd, V: SimdFloat<S, Element = f64>>(self, difference: V, weight: V) -> V {
        // Capped, so that an overflow in a column of weight zero does not give NaN.
        power(difference.abs(), self.0).min(f64::MAX) * weight
    }
}

/// Compiles the body for each vector level and each kind of term.
macro_rules! with_term {
    ($norm:expr, $simd:ident, $term:ident => $body:expr) => {
        match ($norm.p, $norm.weighted) {
            (2.0, false) => with_term!(@ Square, $simd, $term => $body),
            (1.0, false) => with_term!(@ Absolute, $simd, $term => $body),
            (f64::INFINITY, _) => with_term!(@ Largest, $simd, $term => $body),
            (p, _) => with_term!(@ Weighted(p), $simd, $term => $body),
        }
    };
    (@ $kind:expr, $simd:ident, $term:ident => $body:expr) => {{
        let $term = $kind;
        vectorized!($simd => $body)
    }};
}

impl Norm {
    /// The points that [`Self::measure_several`] takes.
    pub const SEVERAL: usize = 4;

    /// The norm of order `p` over `width` columns. At infinite `p`, a weight only says whether
    /// its column counts.
    pub fn new(p: f64, width: usize, weights: Option<&[f64]>) -> Self {
        let mut padded = weights.map_or_else(|| vec![1.0; width], <[f64]>::to_vec);
        if p.is_infinite() {
            padded.iter_mut().for_each(|weight| *weight = f64::from(*weight > 0.0));
        }
        let weighted = padded.iter().any(|&weight| weight != 1.0);
        padded.resize(width.next_multiple_of(8), 0.0);
        Self { p, weights: padded, weighted }
    }

    /// The order, `p`.
    pub fn order(&self) -> f64 {
        self.p
    }

    /// Whether this is the plain Euclidean norm.
    pub fn is_euclidean(&self) -> bool {
        self.p == 2.0 && !self.weighted
    }

    /// The distance that a unit step along `column` makes.
    pub fn stretch(&self, column: usize) -> f64 {
        self.root(self.weights[column])
    }

    /// The reduced form of a distance.
    pub fn reduce(&self, distance: f64) -> f64 {
        if self.p.is_infinite() {
            return distance;
        }
        vectorized!(simd => power(f64x2::splat(simd, distance), self.p)[0])
    }

    /// The distance whose reduced form this is.
    #[inline]
    pub fn root(&self, reduced: f64) -> f64 {
        match self.p {
            2.0 => reduced.sqrt(),
            1.0 | f64::INFINITY => reduced,
            p => reduced.powf(p.recip()),
        }
    }

    /// Turns reduced distances into distances.
    pub fn roots(&self, reduced: &mut [Lanes<f64>]) {
        let vectors = reduced.as_flattened_mut().as_chunks_mut::<8>().0;
        vectorized!(simd => match self.p {
            1.0 | f64::INFINITY => {}
            2.0 => for values in vectors {
                f64x8::from_slice(simd, values).sqrt().store_slice(values);
            },
            p => for values in vectors {
                power(f64x8::from_slice(simd, values), p.recip()).store_slice(values);
            },
        });
    }

    /// The reduced distances from `point` to the rows of a run of tiles.
    pub fn measure(&self, point: &[f64], tiles: &[Lanes<f64>], out: &mut [Lanes<f64>]) {
        with_term!(self, simd, term => {
            for (tile, out) in tiles.chunks_exact(point.len()).zip(out) {
                measure_tile(simd, term, &self.weights, point.iter().copied(), 0.0, tile, Some(out));
            }
        });
    }

    /// [`Self::measure`] for several points, one after another in `out`, with the same bits. They
    /// share each load, which pays once a tile outgrows the nearest cache.
    pub fn measure_several(
        &self,
        points: [&[f64]; Self::SEVERAL],
        tiles: &[Lanes<f64>],
        out: &mut [Lanes<f64>],
    ) {
        with_term!(self, simd, term => for (at, tile) in tiles.chunks_exact(points[0].len()).enumerate() {
            measure_tile_several(simd, term, &self.weights, points, tile, (out, at));
        });
    }

    /// Finds the targets within each active query's reduced radius, and, if `keep_distances`, how
    /// far every target is.
    pub fn probe(
        &self,
        queries: &[Lanes<f64>],
        active: u64,
        radii: &Lanes<f64>,
        targets: &[Lanes<f64>],
        keep_distances: bool,
        hits: &mut Hits,
    ) {
        with_term!(self, simd, term => for lane in lanes_of(active) {
            let point = queries.iter().map(|column| column[lane]);
            let out = keep_distances.then_some(&mut hits.reduced[lane]);
            hits.within[lane] =
                measure_tile(simd, term, &self.weights, point, radii[lane], targets, out);
        });
    }

    /// The queries whose reduced radius may reach into a box.
    pub fn reaching(&self, queries: &[Lanes<f64>], radii: &Lanes<f64>, bounds: &Bounds) -> u64 {
        with_term!(self, simd, term => reaching(simd, term, &self.weights, queries, radii, bounds))
    }

    /// Limits on the reduced distance between a row in one box and a row in another.
    pub fn between(&self, a: &Bounds, b: &Bounds) -> (f64, f64) {
        with_term!(self, simd, term => between(simd, term, &self.weights, a, b))
    }
}

/// Measures from a point to one tile, and returns the lanes within `radius`.
#[inline(always)]
fn measure_tile<S: Simd>(
    simd: S,
    term: impl Term,
    weights: &[f64],
    point: impl Iterator<Item = f64> + Clone,
    radius: f64,
    tile: &[Lanes<f64>],
    mut out: Option<&mut Lanes<f64>>,
) -> u64 {
    let len = S::f64s::LEN;
    let mut within = 0;
    for group in 0..TILE / (GROUP * len) {
        let first = group * GROUP * len;
        let mut totals = [S::f64s::splat(simd, 0.0); GROUP];
        for ((value, column), &weight) in point.clone().zip(tile).zip(weights) {
            let (value, weight) = (S::f64s::splat(simd, value), S::f64s::splat(simd, weight));
            for i in 0..GROUP {
                let targets = S::f64s::from_slice(simd, &column[first + i * len..][..len]);
                totals[i] = term.add(totals[i], value - targets, weight);
            }
        }
        for i in 0..GROUP {
            within |= totals[i].simd_le(radius).to_bitmask() << (first + i * len);
        }
        if let Some(out) = &mut out {
            for i in 0..GROUP {
                totals[i].store_slice(&mut out[first + i * len..][..len]);
            }
        }
    }
    within
}

/// Measures from several points to one tile, which is number `at` of each point's part of `out`.
#[inline(always)]
fn measure_tile_several<S: Simd>(
    simd: S,
    term: impl Term,
    weights: &[f64],
    points: [&[f64]; Norm::SEVERAL],
    tile: &[Lanes<f64>],
    (out, at): (&mut [Lanes<f64>], usize),
) {
    let (len, n_tiles) = (S::f64s::LEN, out.len() / Norm::SEVERAL);
    // Only the widest vectors come with 32 registers.
    let vectors = if len == 8 { 4 } else { 2 };
    // Adders are the bottleneck, so half the subtractions go to the multipliers. The product is
    // exact, so the bits are the same; the compiler must not see the constant and undo this.
    let minus_one = S::f64s::splat(simd, std::hint::black_box(-1.0));
    let (points, weights) = (points.map(|point| &point[..tile.len()]), &weights[..tile.len()]);
    for first in (0..TILE).step_by(vectors * len) {
        let mut totals = [[S::f64s::splat(simd, 0.0); 4]; Norm::SEVERAL];
        for (column, lanes) in tile.iter().enumerate() {
            let weight = S::f64s::splat(simd, weights[column]);
            for (totals, point) in totals.iter_mut().zip(points) {
                let value = S::f64s::splat(simd, point[column]);
                for i in 0..vectors {
                    let targets = S::f64s::from_slice(simd, &lanes[first + i * len..][..len]);
                    let difference = if len > 2 && i % 2 == 1 {
                        targets.mul_add(minus_one, value)
                    } else {
                        value - targets
                    };
                    totals[i] = term.add(totals[i], difference, weight);
                }
            }
        }
        for (point, totals) in totals.iter().enumerate() {
            for i in 0..vectors {
                totals[i].store_slice(&mut out[point * n_tiles + at][first + i * len..][..len]);
            }
        }
    }
}

#[inline(always)]
fn reaching<S: Simd>(
    simd: S,
    term: impl Term,
    weights: &[f64],
    queries: &[Lanes<f64>],
    radii: &Lanes<f64>,
    bounds: &Bounds,
) -> u64 {
    let len = S::f64s::LEN;
    let (lows, highs) = bounds.as_flattened().split_at(weights.len());
    let mut reach = 0;
    for group in 0..TILE / (GROUP * len) {
        let first = group * GROUP * len;
        let mut totals = [S::f64s::splat(simd, 0.0); GROUP];
        for (((column, &low), &high), &weight) in queries.iter().zip(lows).zip(highs).zip(weights) {
            for i in 0..GROUP {
                let values = S::f64s::from_slice(simd, &column[first + i * len..][..len]);
                let outside = values - values.max(low).min(high);
                totals[i] = term.add(totals[i], outside, S::f64s::splat(simd, weight));
            }
        }
        for i in 0..GROUP {
            let radii = S::f64s::from_slice(simd, &radii[first + i * len..][..len]);
            let near = (totals[i] * (1.0 - term.slack())).simd_le(radii);
            reach |= near.to_bitmask() << (first + i * len);
        }
    }
    reach
}

#[inline(always)]
fn between<S: Simd, T: Term>(
    simd: S,
    term: T,
    weights: &[f64],
    a: &Bounds,
    b: &Bounds,
) -> (f64, f64) {
    let weights = weights.as_chunks::<8>().0;
    let zero = f64x8::splat(simd, 0.0);
    let (mut least, mut most) = (zero, zero);
    for (low, weight) in weights.iter().enumerate() {
        let (high, weight) = (low + weights.len(), f64x8::from_slice(simd, weight));
        let above = f64x8::from_slice(simd, &a[low]) - f64x8::from_slice(simd, &b[high]);
        let below = f64x8::from_slice(simd, &b[low]) - f64x8::from_slice(simd, &a[high]);
        least = term.add(least, above.max(below).max(zero), weight);
        most = term.add(most, above.min(below), weight);
    }
    let (least, most) = if T::TAKES_LARGEST {
        (least.reduce_max(), most.reduce_max())
    } else {
        (least.reduce_sum(), most.reduce_sum())
    };
    (least * (1.0 - BOX_SLACK), most * (1.0 + BOX_SLACK))
}

/// The Euclidean nearest of the candidate centres for each row of a tile; the first on a tie.
pub fn nearest_in_tile(tile: &[Lanes<f64>], centres: &[f64], candidates: &[u32]) -> Lanes<u32> {
    let (mut least, mut distances) = ([f64::INFINITY; TILE], [0.0; TILE]);
    let mut nearest = [0; TILE];
    let width = tile.len();
    vectorized!(simd => for &centre in candidates {
        let values = &centres[centre as usize * width..][..width];
        // `Square` ignores weights, so any slice of the right length will do.
        measure_tile(simd, Square, values, values.iter().copied(), 0.0, tile, Some(&mut distances));
        for lane in 0..TILE {
            let nearer = distances[lane] < least[lane];
            least[lane] = if nearer { distances[lane] } else { least[lane] };
            nearest[lane] = if nearer { centre } else { nearest[lane] };
        }
    });
    nearest
}

/// The lanes whose value is at most `limit`.
pub fn not_above(values: &Lanes<f64>, limit: f64) -> u64 {
    let mut mask = 0;
    vectorized!(simd => for (i, values) in values.chunks_exact(8).enumerate() {
        mask |= f64x8::from_slice(simd, values).simd_le(limit).to_bitmask() << (8 * i);
    });
    mask
}
