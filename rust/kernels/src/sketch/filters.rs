//! Decisions made from the bounds: nearest centres, gains from a new centre, and neighbours.

use fearless_simd::{f32x16, mask32x16, prelude::*, u32x16};

use super::{MARGIN, NORM, Precision, Sketcher, UNDERFLOW, floats};
use crate::level::vectorized;
use crate::rows::nearest_of;
use crate::{Lanes, Rows, TILE, Tiles, first_lanes, lanes_of};

/// Vectors of sixteen in a tile's column.
const VECTORS: usize = TILE / 16;

type Column<S> = [f32x16<S>; VECTORS];

#[inline(always)]
fn load<S: Simd>(simd: S, lanes: &Lanes<f32>) -> Column<S> {
    let mut column = [f32x16::splat(simd, 0.0); VECTORS];
    for v in 0..VECTORS {
        column[v] = f32x16::from_slice(simd, &lanes[16 * v..][..16]);
    }
    column
}

#[inline(always)]
fn not_above<S: Simd>(values: Column<S>, limits: Column<S>) -> u64 {
    let mut mask = 0;
    for v in 0..VECTORS {
        mask |= values[v].simd_le(limits[v]).to_bitmask() << (16 * v);
    }
    mask
}

/// Centres with their sketches.
#[derive(Debug)]
pub struct Centres<'a> {
    values: &'a [f64],
    sketches: Tiles<u32>,
    all: Vec<u32>,
    /// The length and the residual of each sketch, if they are bytes.
    sizes: Vec<(f32, f32)>,
    greatest_residual: f32,
    /// No centre's residual exceeds this share of its length, underflow aside.
    greatest_share: f32,
}

impl Centres<'_> {
    /// Beyond this many, [`Sketcher::nearest`] could not count candidates exactly.
    pub const MAX: usize = 1 << 22;
}

/// Scratch memory for one thread's filters.
#[derive(Debug)]
pub struct Workspace {
    bounds: Tiles<f32>,
    /// Centres, each with the rows whose nearest it may be.
    shortlist: Vec<(u32, u64)>,
    candidates: Vec<u32>,
}

impl Workspace {
    /// Room to compare a tile with `probes` other rows.
    pub fn new(probes: usize) -> Self {
        Self { bounds: Tiles::new(TILE, probes), shortlist: Vec::new(), candidates: Vec::new() }
    }
}

impl Sketcher {
    /// Sketches row-major centres, which must lie within the frame.
    pub fn centres<'a>(&self, values: &'a [f64]) -> Centres<'a> {
        let rows = Rows::of(values, self.width());
        assert!(rows.len <= Centres::MAX);
        let all: Vec<u32> = (0..rows.len as u32).collect();
        let mut sketches = self.tiles(rows.len);
        self.pack(&rows, &all, sketches.columns_mut());
        let (mut greatest_residual, mut greatest_share) = (UNDERFLOW, 0f32);
        let mut sizes = Vec::new();
        if self.precision == Precision::Byte {
            for tile in sketches.columns().chunks(self.height()) {
                for (&residual, norm) in self.residuals(tile).iter().zip(floats(&tile[NORM])) {
                    sizes.push((norm.sqrt() * 1.01, residual));
                    greatest_residual = greatest_residual.max(residual);
                    // `max` skips the NaN of a centre at the origin.
                    greatest_share = greatest_share.max((residual - UNDERFLOW) / norm.sqrt());
                }
            }
        }
        Centres {
            values,
            sketches,
            all,
            sizes,
            greatest_residual,
            greatest_share: greatest_share * 1.01,
        }
    }

    /// The exact nearest centre of each row of a tile, which holds `rows` from `first_row` on.
    /// Returns how many distances had to be measured exactly.
    pub fn nearest(
        &self,
        tile: &[Lanes<u32>],
        (rows, first_row): (&Rows<'_>, usize),
        centres: &Centres<'_>,
        work: &mut Workspace,
        labels: &mut [u32],
    ) -> usize {
        let bounds = &mut work.bounds.columns_mut()[..centres.all.len()];
        self.lower_bounds(tile, centres.sketches.columns(), &centres.all, bounds);
        vectorized!(simd => {
            let ceilings = self.ceilings(simd, tile, centres, bounds);
            let unsure = sole_candidates(simd, bounds, ceilings, labels);
            if unsure == 0 {
                return 0;
            }
            let shortlist = &mut work.shortlist;
            shortlist.resize(bounds.len(), (0, 0));
            let mut len = 0;
            for (centre, bounds) in (0..).zip(bounds.iter()) {
                shortlist[len] = (centre, not_above(load(simd, bounds), ceilings) & unsure);
                len += usize::from(shortlist[len].1 != 0);
            }
            if self.precision == Precision::Byte {
                len = self.thin_out(simd, tile, centres, bounds, &mut shortlist[..len]);
            }
            let (mut seen, mut contested) = (0, 0);
            for &(centre, wanted_by) in &shortlist[..len] {
                lanes_of(wanted_by & !seen).for_each(|lane| labels[lane] = centre);
                contested |= wanted_by & seen;
                seen |= wanted_by;
            }
            lanes_of(contested).for_each(|lane| rows.prefetch(first_row + lane));
            let (mut scratch, mut measured) = (rows.scratch(), 0);
            work.candidates.resize(len + 1, 0);
            for lane in lanes_of(contested) {
                let mut count = 0;
                for &(centre, wanted_by) in &shortlist[..len] {
                    work.candidates[count] = centre;
                    count += (wanted_by >> lane & 1) as usize;
                }
                let (point, listed) = (rows.load(first_row + lane, &mut scratch), &work.candidates[..count]);
                labels[lane] = nearest_of(simd, point, centres.values, listed.iter().copied());
                measured += count;
            }
            measured
        })
    }

    /// Strikes off more candidates, and returns the new length of the shortlist.
    ///
    /// A row's residual `e` shifts its squared distances to centres `b` and `j` almost alike: their
    /// difference moves by at most `2 e (|b| + |j|)`. Where centres are short beside the rows, as
    /// in data with little structure, that is far tighter than the triangle inequality.
    #[inline(always)]
    fn thin_out<S: Simd>(
        &self,
        simd: S,
        tile: &[Lanes<u32>],
        centres: &Centres<'_>,
        bounds: &[Lanes<f32>],
        shortlist: &mut [(u32, u64)],
    ) -> usize {
        let splat = |value| [f32x16::splat(simd, value); VECTORS];
        // The bound, length and residual of `b`, the centre that seems nearest.
        let (mut least, mut lengths, mut slacks) = (splat(f32::MAX), splat(0.0), splat(0.0));
        for &(centre, _) in &*shortlist {
            let (bounds, (length, residual)) =
                (load(simd, &bounds[centre as usize]), centres.sizes[centre as usize]);
            for v in 0..VECTORS {
                let nearer = bounds[v].simd_lt(least[v]);
                least[v] = nearer.select(bounds[v], least[v]);
                lengths[v] = nearer.select(f32x16::splat(simd, length), lengths[v]);
                slacks[v] = nearer.select(f32x16::splat(simd, residual), slacks[v]);
            }
        }
        let (norms, residuals) =
            (load(simd, floats(&tile[NORM])), load(simd, self.residuals(tile)));
        let mut reaches = splat(0.0);
        for v in 0..VECTORS {
            let upper =
                least[v].max(0.0) + (norms[v] + lengths[v] * lengths[v]) * (2.1 * self.rounding);
            // No centre as near as `b` has a sketch further from the row than this plus its residual.
            reaches[v] = upper.sqrt() + residuals[v] + slacks[v];
            least[v] = upper + (residuals[v] * lengths[v] + slacks[v] * reaches[v]) * 2.0;
        }
        let mut len = 0;
        for at in 0..shortlist.len() {
            let (centre, wanted_by) = shortlist[at];
            let ((length, residual), mut ceilings) = (centres.sizes[centre as usize], least);
            for v in 0..VECTORS {
                let own = residuals[v] * (2.0 * length) + (reaches[v] * 2.0 + residual) * residual;
                ceilings[v] = (least[v] + own) * MARGIN;
            }
            shortlist[len] =
                (centre, wanted_by & not_above(load(simd, &bounds[centre as usize]), ceilings));
            len += usize::from(shortlist[len].1 != 0);
        }
        len
    }

    /// For each row, the lower bound above which a centre cannot be the nearest.
    #[inline(always)]
    fn ceilings<S: Simd>(
        &self,
        simd: S,
        tile: &[Lanes<u32>],
        centres: &Centres<'_>,
        bounds: &[Lanes<f32>],
    ) -> Column<S> {
        let mut least = [f32x16::splat(simd, f32::INFINITY); VECTORS];
        for bounds in bounds {
            let bounds = load(simd, bounds);
            for v in 0..VECTORS {
                least[v] = least[v].min(bounds[v]);
            }
        }
        let (norms, residuals) =
            (load(simd, floats(&tile[NORM])), load(simd, self.residuals(tile)));
        let growth = MARGIN / (1.0 - 4.0 * self.rounding);
        for v in 0..VECTORS {
            // A centre at distance d has a squared norm of at most 2 |x|² + 2 d², which bounds
            // its rounding, and its residual, without knowing which centre it is.
            let squared = (least[v].max(0.0) + norms[v] * (6.2 * self.rounding)) * growth;
            least[v] = if self.precision == Precision::Float {
                // Covers (d + 4 UNDERFLOW)² without a root.
                squared * MARGIN + 1e7 * UNDERFLOW * UNDERFLOW
            } else {
                let upper = squared.sqrt() + residuals[v] * 2.0;
                let mut residual = f32x16::splat(simd, centres.greatest_residual);
                let share = centres.greatest_share;
                if share < 0.25 {
                    let length = norms[v].sqrt() * 1.01 + upper + 2.0 * UNDERFLOW;
                    residual = residual.min(length * (share / (1.0 - 2.0 * share)) + UNDERFLOW);
                }
                let reach = upper + residual * 2.0;
                reach * reach * MARGIN
            };
        }
        least
    }

    /// For each trial centre, finds the rows of a run of tiles that it may bring nearer, and
    /// returns an upper bound on the weighted sum of their gains in squared distance.
    ///
    /// `current` holds each row's squared distance from [`Self::bound_above`]; weights are at most
    /// 1, and trials at most 64. `nearer` gets one mask a trial for each tile.
    pub fn gains(
        &self,
        tiles: &[Lanes<u32>],
        (current, weights): (&[Lanes<f32>], Option<&[Lanes<f32>]>),
        trials: &Centres<'_>,
        work: &mut Workspace,
        nearer: &mut [u64],
    ) -> Vec<f64> {
        let n_trials = trials.all.len();
        let bounds = &mut work.bounds.columns_mut()[..n_trials];
        let trial_residuals = self.residuals(trials.sketches.tile(0));
        let mut totals = vec![[0.0; 16]; n_trials];
        for (t, tile) in tiles.chunks(self.height()).enumerate() {
            self.lower_bounds(tile, trials.sketches.columns(), &trials.all, bounds);
            vectorized!(simd => {
                let current = load(simd, &current[t]);
                let weights = load(simd, weights.map_or(&[1.0; TILE], |weights| &weights[t]));
                let residuals = load(simd, self.residuals(tile));
                for (trial, total) in totals.iter_mut().enumerate() {
                    let bounds = load(simd, &bounds[trial]);
                    let (mut sum, mut mask) = (f32x16::from_slice(simd, total), 0);
                    for v in 0..VECTORS {
                        let mut lower = bounds[v].max(0.0);
                        if self.precision == Precision::Byte {
                            let error = residuals[v] + trial_residuals[trial];
                            let distance = (lower.sqrt() * (1.0 / MARGIN) - error).max(0.0);
                            lower = distance * distance;
                        }
                        mask |= lower.simd_lt(current[v]).to_bitmask() << (16 * v);
                        sum = (current[v] - lower).max(0.0).mul_add(weights[v], sum);
                    }
                    sum.store_slice(total);
                    nearer[t * n_trials + trial] = mask;
                }
            });
        }
        let additions = (VECTORS * current.len() + 16) as f64;
        let factor = (1.0 + additions * f64::from(f32::EPSILON)) / self.frame.scale.powi(2);
        let underflow = f32::MIN_POSITIVE * additions as f32;
        totals
            .iter()
            .map(|total| f64::from(total.iter().sum::<f32>() + underflow) * factor)
            .collect()
    }

    /// For each active query, the targets that `may` be within its squared radius and, among
    /// those, the ones that `must` be. Returns the queries that may have any; the masks of the
    /// others are not set.
    pub fn neighbours(
        &self,
        (queries, active): (&[Lanes<u32>], u64),
        squared_radii: &Lanes<f64>,
        targets: &[Lanes<u32>],
        work: &mut Workspace,
        (may, must): (&mut Lanes<u64>, &mut Lanes<u64>),
    ) -> u64 {
        vectorized!(simd => {
            let (mut listed, mut count) = ([0; TILE + 16], 0);
            for v in 0..VECTORS {
                let (lanes, mask) = (u32x16::from_fn(simd, |i| (16 * v + i) as u32), active >> (16 * v) & 0xffff);
                lanes.compress(mask32x16::from_bitmask(simd, mask)).store_slice(&mut listed[count..][..16]);
                count += mask.count_ones() as usize;
            }
            let bounds = work.bounds.columns_mut();
            self.lower_bounds(targets, queries, &listed[..count], bounds);

            let (norms, residuals) = (load(simd, floats(&targets[NORM])), load(simd, self.residuals(targets)));
            let worst = residuals[0].max(residuals[1]).max(residuals[2].max(residuals[3])).reduce_max();
            let (mut radii, mut widest) = ([0.0; TILE], [0.0; TILE]);
            for (lane, residual) in self.residuals(queries).iter().enumerate() {
                radii[lane] = ((squared_radii[lane] * self.frame.scale * self.frame.scale) as f32).sqrt();
                widest[lane] = ((radii[lane] + residual + worst) * MARGIN).powi(2);
            }
            let mut found = 0;
            for (&lane, bounds) in listed[..count].iter().zip(bounds.iter()) {
                let bounds = load(simd, bounds);
                let least = bounds[0].min(bounds[1]).min(bounds[2].min(bounds[3]));
                found |= u64::from(least.simd_le(widest[lane as usize % TILE]).any_true()) << lane;
            }
            for lane in lanes_of(found) {
                let mut bounds = load(simd, &bounds[(active & first_lanes(lane)).count_ones() as usize]);
                let (residual, norm) = (self.residuals(queries)[lane], floats(&queries[NORM])[lane]);
                let mut limits = residuals;
                for v in 0..VECTORS {
                    let reach = (residuals[v] + (radii[lane] + residual)) * MARGIN;
                    limits[v] = reach * reach;
                }
                may[lane] = not_above(bounds, limits);
                for v in 0..VECTORS {
                    bounds[v] += (norms[v] + norm) * (2.1 * self.rounding);
                    let reach = -residuals[v] + (radii[lane] / MARGIN - residual);
                    limits[v] = reach * reach.abs();
                }
                must[lane] = not_above(bounds, limits) & may[lane];
            }
            found
        })
    }
}

/// Labels each row that has one candidate, and returns the others.
#[inline(always)]
fn sole_candidates<S: Simd>(
    simd: S,
    bounds: &[Lanes<f32>],
    ceilings: Column<S>,
    labels: &mut [u32],
) -> u64 {
    // Candidate j adds k + j, so a sum below 2k names the only one.
    let count = bounds.len() as f32;
    let mut sums = [f32x16::splat(simd, -count); VECTORS];
    let mut code = f32x16::splat(simd, count);
    for bounds in bounds {
        let bounds = load(simd, bounds);
        for v in 0..VECTORS {
            sums[v] = bounds[v].simd_le(ceilings[v]).select(sums[v] + code, sums[v]);
        }
        code += 1.0;
    }
    let mut found = [0; TILE];
    for v in 0..VECTORS {
        let labels: fearless_simd::i32x16<S> = sums[v].to_int();
        labels.cast_unsigned().store_slice(&mut found[16 * v..][..16]);
    }
    labels.copy_from_slice(&found[..labels.len()]);
    !not_above(sums, [f32x16::splat(simd, count - 1.0); VECTORS]) & first_lanes(labels.len())
}
