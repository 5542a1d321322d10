//! The loops of hierarchical clustering over rows of distances.

use fearless_simd::{f64x8, mask64x8, prelude::*, u32x16};

use crate::level::vectorized;
use crate::{Hits, Lanes, TILE, lanes_of};

type Vectors<S> = [f64x8<S>; TILE / 8];

#[inline(always)]
fn load<S: Simd>(simd: S, lanes: &Lanes<f64>) -> Vectors<S> {
    let mut vectors = [f64x8::splat(simd, 0.0); TILE / 8];
    for v in 0..TILE / 8 {
        vectors[v] = f64x8::from_slice(simd, &lanes[8 * v..][..8]);
    }
    vectors
}

#[inline(always)]
fn fold_min<S: Simd>(v: &Vectors<S>) -> f64x8<S> {
    v[0].min(v[1]).min(v[2].min(v[3])).min(v[4].min(v[5]).min(v[6].min(v[7])))
}

/// The first lane that holds `value`.
#[inline(always)]
fn lane_of<S: Simd>(vectors: &Vectors<S>, value: f64) -> usize {
    let mut equal = 0;
    for v in 0..TILE / 8 {
        equal |= vectors[v].simd_eq(value).to_bitmask() << (8 * v);
    }
    equal.trailing_zeros() as usize % TILE
}

/// Lowers `best` to the least value if that is less, and returns the first place that holds it.
#[inline(always)]
fn improve<S: Simd>(values: &Vectors<S>, best: &mut f64) -> Option<usize> {
    let least = fold_min(values);
    if !least.simd_lt(*best).any_true() {
        return None;
    }
    *best = least.reduce_min();
    Some(lane_of(values, *best))
}

/// Lowers `best` to the least value if that is less, and returns the first place that holds it.
/// With `divisors`, each value is first divided by the sum of the one number and its own.
pub fn least(
    tiles: &[Lanes<f64>],
    divisors: Option<(f64, &[Lanes<f64>])>,
    best: &mut f64,
) -> Option<usize> {
    let mut place = None;
    vectorized!(simd => for (at, tile) in tiles.iter().enumerate() {
        let mut values = load(simd, tile);
        if let Some((shared, own)) = divisors {
            // Division is slow, and a product shows that most tiles need none.
            let (mut sums, limit) = (load(simd, &own[at]), *best + best.abs() * 1e-15);
            let mut may_improve = mask64x8::from_bitmask(simd, 0);
            for v in 0..TILE / 8 {
                sums[v] += shared;
                may_improve |= values[v].simd_le(sums[v] * limit);
            }
            if !may_improve.any_true() {
                continue;
            }
            for v in 0..TILE / 8 {
                values[v] /= sums[v];
            }
        }
        if let Some(lane) = improve(&values, best) {
            place = Some(at * TILE + lane);
        }
    });
    place
}

/// The squared distance from a point to each of 64 boxes, whose lower and upper limits alternate.
/// It is summed as distances to tiles are, so it is never above one to a row in the box.
pub fn gaps_to_boxes(point: &[f64], limits: &[[Lanes<f64>; 2]], out: &mut Lanes<f64>) {
    vectorized!(simd => {
        let mut totals = [f64x8::splat(simd, 0.0); TILE / 8];
        for (&value, [lows, highs]) in point.iter().zip(limits) {
            let (value, lows, highs) = (f64x8::splat(simd, value), load(simd, lows), load(simd, highs));
            for v in 0..TILE / 8 {
                let outside = value - value.min(highs[v]).max(lows[v]);
                totals[v] += outside * outside;
            }
        }
        for v in 0..TILE / 8 {
            totals[v].store_slice(&mut out[8 * v..][..8]);
        }
    });
}

/// How the distances to two clusters give the distance to their union (Lance and Williams 1967).
#[derive(Clone, Copy, Debug)]
pub enum Blend {
    /// The lesser.
    Least,
    /// The greater.
    Greatest,
    /// A factor for each, and a term to add.
    Linear([f64; 3]),
}

impl Blend {
    /// The distance to the union.
    #[inline(always)]
    pub fn of(&self, a: f64, b: f64) -> f64 {
        match *self {
            Self::Least => {
                if a < b {
                    a
                } else {
                    b
                }
            }
            Self::Greatest => a.max(b),
            Self::Linear([first, second, term]) => first * a + second * b + term,
        }
    }

    /// Makes `a` the union's row of distances.
    pub fn rows(self, a: &mut [f64], b: &[f64]) {
        vectorized!(_ => for (a, &b) in a.iter_mut().zip(b) {
            *a = self.of(*a, b);
        });
    }
}

/// For each query lane, the targets that have another owner. Returns the lanes that have any.
pub fn foreign(
    (queries, lanes): (&Lanes<u32>, u64),
    (targets, among): (&Lanes<u32>, u64),
    out: &mut Lanes<u64>,
) -> u64 {
    let mut any = 0;
    vectorized!(simd => for lane in lanes_of(lanes) {
        let mut same = 0;
        for v in 0..TILE / 16 {
            let owners = u32x16::from_slice(simd, &targets[16 * v..][..16]);
            same |= owners.simd_eq(queries[lane]).to_bitmask() << (16 * v);
        }
        out[lane] = among & !same;
        any |= u64::from(out[lane] != 0) << lane;
    });
    any
}

impl Hits {
    /// The nearest hit of each query in `found`, as its lane and distance; the first on a tie.
    /// With `floors`, no distance counts as less than that of its query or of its target.
    pub fn nearest(
        &self,
        found: u64,
        floors: Option<(&Lanes<f64>, &Lanes<f64>)>,
        out: &mut Lanes<(usize, f64)>,
    ) {
        vectorized!(simd => for lane in lanes_of(found) {
            let (mut values, none) = (load(simd, &self.reduced[lane]), f64x8::splat(simd, f64::INFINITY));
            for v in 0..TILE / 8 {
                if let Some((queries, targets)) = floors {
                    values[v] = values[v].max(f64x8::from_slice(simd, &targets[8 * v..][..8])).max(queries[lane]);
                }
                let is_hit = mask64x8::from_bitmask(simd, self.within[lane] >> (8 * v) & 0xff);
                values[v] = is_hit.select(values[v], none);
            }
            let least = fold_min(&values).reduce_min();
            out[lane] = (lane_of(&values, least), least);
        });
    }
}

/// A tile of rows outside a growing tree, and how each is best reached from it.
#[derive(Clone, Copy, Debug)]
pub struct Frontier {
    /// The least distance from the tree; infinite for a row that is in it.
    pub reach: Lanes<f64>,
    /// The row of the tree at that distance.
    pub sources: Lanes<u32>,
    /// The least that a distance to each row counts as; infinite for a row that is in the tree.
    pub floors: Lanes<f64>,
}

impl Frontier {
    /// A tile whose rows cannot be reached.
    pub const CLOSED: Self =
        Self { reach: [f64::INFINITY; TILE], sources: [0; TILE], floors: [f64::INFINITY; TILE] };

    /// Takes the distances from a row, with its floor and its owner, to the rows of other owners.
    /// Lowers `best` to the least of those if that is less, and returns its place.
    pub fn offer(
        (tiles, owners): (&mut [Self], &[Lanes<f64>]),
        (source, floor, owner): (u32, f64, f64),
        distances: &[Lanes<f64>],
        best: &mut f64,
    ) -> Option<usize> {
        let mut place = None;
        vectorized!(simd => for (at, (tile, distances)) in tiles.iter_mut().zip(distances).enumerate() {
            let (mut offers, owners, reach) = (load(simd, distances), load(simd, &owners[at]), load(simd, &tile.reach));
            let (floors, mut nearer) = (load(simd, &tile.floors), 0);
            for v in 0..TILE / 8 {
                let offer = offers[v].max(floors[v].max(floor));
                offers[v] = owners[v].simd_eq(owner).select(f64x8::splat(simd, f64::INFINITY), offer);
                nearer |= offers[v].simd_lt(reach[v]).to_bitmask() << (8 * v);
            }
            for lane in lanes_of(nearer) {
                (tile.reach[lane], tile.sources[lane]) = (distances[lane].max(tile.floors[lane]).max(floor), source);
            }
            if let Some(lane) = improve(&offers, best) {
                place = Some(at * TILE + lane);
            }
        });
        place
    }

    /// Takes the distances from a row that has joined the tree, none of which counts as less than
    /// its `floor`. Returns the place of the least reach, and that reach.
    pub fn relax(
        tiles: &mut [Self],
        (source, floor): (u32, f64),
        distances: &[Lanes<f64>],
    ) -> Option<(usize, f64)> {
        let (mut place, mut best) = (None, f64::INFINITY);
        vectorized!(simd => for (at, (tile, distances)) in tiles.iter_mut().zip(distances).enumerate() {
            let (mut reach, mut nearer) = (load(simd, &tile.reach), 0);
            for v in 0..TILE / 8 {
                let floors = f64x8::from_slice(simd, &tile.floors[8 * v..][..8]).max(floor);
                let offer = f64x8::from_slice(simd, &distances[8 * v..][..8]).max(floors);
                let is_nearer = offer.simd_lt(reach[v]);
                nearer |= is_nearer.to_bitmask() << (8 * v);
                reach[v] = is_nearer.select(offer, reach[v]);
                reach[v].store_slice(&mut tile.reach[8 * v..][..8]);
            }
            for lane in lanes_of(nearer) {
                tile.sources[lane] = source;
            }
            if let Some(lane) = improve(&reach, &mut best) {
                place = Some(at * TILE + lane);
            }
        });
        place.map(|place| (place, best))
    }
}

/// The sum of some distances, and the first place of the greatest with its value.
pub fn total_and_farthest(tiles: &[Lanes<f64>]) -> (f64, (usize, f64)) {
    let (mut place, mut best) = (0, f64::INFINITY);
    vectorized!(simd => {
        let mut sums = [f64x8::splat(simd, 0.0); 2];
        for (at, tile) in tiles.iter().enumerate() {
            let mut values = load(simd, tile);
            for v in 0..TILE / 8 {
                sums[v % 2] += values[v];
                values[v] = -values[v];
            }
            if let Some(lane) = improve(&values, &mut best) {
                place = at * TILE + lane;
            }
        }
        (crate::rows::add_lanes(sums[0] + sums[1]), (place, -best))
    })
}

/// A tile of a cluster's rows, while a splinter group leaves it.
#[derive(Clone, Copy, Debug)]
pub struct Splintering {
    /// Each row's sum of distances to the rows that stay; minus infinity once it has left.
    pub to_rest: Lanes<f64>,
    /// Each row's sum of distances to the splinter group.
    pub to_splinter: Lanes<f64>,
}

impl Splintering {
    /// Takes the distances from a row that has left. Returns the first of the rows that gain most
    /// by following, if any gains, when the two sums are over these numbers of rows.
    pub fn follow(
        tiles: &mut [Self],
        distances: &[Lanes<f64>],
        (others, splinter): (f64, f64),
    ) -> Option<(usize, f64)> {
        let (mut place, mut best) = (None, 0.0);
        vectorized!(simd => for (at, (tile, distances)) in tiles.iter_mut().zip(distances).enumerate() {
            let mut losses = load(simd, distances);
            for v in 0..TILE / 8 {
                let (rest, gone) = (&mut tile.to_rest[8 * v..][..8], &mut tile.to_splinter[8 * v..][..8]);
                let sums = (f64x8::from_slice(simd, rest) - losses[v], f64x8::from_slice(simd, gone) + losses[v]);
                sums.0.store_slice(rest);
                sums.1.store_slice(gone);
                // The difference of the two means, times both counts: exact on whole numbers.
                losses[v] = sums.1 * others - sums.0 * splinter;
            }
            if let Some(lane) = improve(&losses, &mut best) {
                place = Some(at * TILE + lane);
            }
        });
        place.map(|place| (place, best))
    }
}

/// A min-plus product: `out[j]` becomes the least `bases[i] + rows[i * stride + j]`.
pub fn min_plus(bases: &[f64], (rows, stride): (&[f64], usize), out: &mut [f64]) {
    out.fill(f64::INFINITY);
    vectorized!(_ => for (at, base) in bases.iter().enumerate() {
        for (out, value) in out.iter_mut().zip(&rows[at * stride..]) {
            *out = Blend::Least.of(*out, base + value);
        }
    });
}

/// The sums of `b`, `b²` and `a b`, after subtracting a shift from each side.
pub fn moments(a: &[f64], b: &[f64], shifts: (f64, f64)) -> [f64; 3] {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let whole = vectorized!(simd => {
        let mut sums = [f64x8::splat(simd, 0.0); 3];
        for (a, b) in a.iter().zip(b) {
            let (a, b) = (f64x8::from_slice(simd, a) - shifts.0, f64x8::from_slice(simd, b) - shifts.1);
            sums = [sums[0] + b, sums[1] + b * b, sums[2] + a * b];
        }
        let add = crate::rows::add_lanes;
        [add(sums[0]), add(sums[1]), add(sums[2])]
    });
    a_rest.iter().zip(b_rest).fold(whole, |sums, (a, b)| {
        let (a, b) = (a - shifts.0, b - shifts.1);
        [sums[0] + b, sums[1] + b * b, sums[2] + a * b]
    })
}
