//! The nearest centre of each row of a tile.

use fearless_simd::{f32x16, prelude::*};

use super::column::{Column, VECTORS, fold_min, greatest, list_lanes, load, not_above};
use super::{Centres, MARGIN, NORM, Precision, Sketcher, UNDERFLOW, Workspace, floats};
use crate::level::vectorized;
use crate::rows::nearest_of;
use crate::{Lanes, Rows, TILE, first_lanes, lanes_of};

impl Sketcher {
    /// Sets `labels` to the exact nearest centre of each row of a tile, which holds the rows of
    /// `source` that are named. Returns how many distances had to be measured exactly.
    ///
    /// `gaps` lets calls on one tile pass over far centres. For each centre, it bounds how much
    /// further that is from any of the rows than the row's own. It starts as zeros, padded to a
    /// multiple of sixteen; from then on, `labels` must hold the last call's result, and the
    /// centres must have had their [drift noted](Self::note_drift).
    pub fn nearest(
        &self,
        (tile, source, rows): (&[Lanes<u32>], &Rows<'_>, &[u32]),
        centres: &Centres<'_>,
        mut gaps: Option<&mut [f32]>,
        work: &mut Workspace,
        labels: &mut [u32],
    ) -> usize {
        let Workspace { bounds, open, shortlist, candidates } = work;
        vectorized!(simd => {
            let listed = match &mut gaps {
                Some(gaps) => close_gaps(simd, gaps, centres, labels, open),
                None => &centres.all,
            };
            if let [only] = *listed {
                labels.fill(only);
                return 0;
            }
            let bounds = &mut bounds.columns_mut()[..listed.len()];
            self.lower_bounds(tile, centres.sketches.columns(), listed, bounds);
            let ceilings = self.ceilings(simd, tile, centres, bounds);
            let unsure = sole_candidates(simd, bounds, ceilings, labels);
            let mut measured = 0;
            if unsure != 0 {
                shortlist.resize(bounds.len(), (0, 0));
                let mut len = 0;
                for (at, bounds) in (0..).zip(bounds.iter()) {
                    shortlist[len] = (at, not_above(load(simd, bounds), ceilings) & unsure);
                    len += usize::from(shortlist[len].1 != 0);
                }
                if self.precision == Precision::Byte {
                    len = self.thin_out(simd, tile, (centres, listed), bounds, &mut shortlist[..len]);
                }
                let among = (centres.values, listed, &shortlist[..len]);
                measured = settle(simd, (source, rows), among, candidates, labels);
            }
            if let Some(gaps) = gaps {
                labels.iter_mut().for_each(|label| *label = listed[*label as usize]);
                renew_gaps(simd, gaps, (centres, listed), bounds, ceilings);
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
        (centres, listed): (&Centres<'_>, &[u32]),
        bounds: &[Lanes<f32>],
        shortlist: &mut [(u32, u64)],
    ) -> usize {
        let splat = |value| [f32x16::splat(simd, value); VECTORS];
        // The bound, length and residual of `b`, the centre that seems nearest.
        let (mut least, mut lengths, mut slacks) = (splat(f32::MAX), splat(0.0), splat(0.0));
        for &(centre, _) in &*shortlist {
            let (bounds, (length, residual)) = (
                load(simd, &bounds[centre as usize]),
                centres.sizes[listed[centre as usize] as usize],
            );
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
            let ((length, residual), mut ceilings) =
                (centres.sizes[listed[centre as usize] as usize], least);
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
}

/// Takes the centres' drift off the gaps, and lists the centres whose gap is used up.
#[inline(always)]
fn close_gaps<'o, S: Simd>(
    simd: S,
    gaps: &mut [f32],
    centres: &Centres<'_>,
    labels: &[u32],
    open: &'o mut Vec<u32>,
) -> &'o [u32] {
    let mut own_drift = 0;
    for &label in labels {
        // The bits of positive numbers are in the order of the numbers.
        own_drift =
            centres.drifts.get(label as usize).map_or(0, |drift| drift.to_bits()).max(own_drift);
    }
    gaps[centres.all.len()..].fill(f32::INFINITY);
    open.resize(gaps.len() + 16, 0);
    let mut count = 0;
    for (v, (gaps, drifts)) in
        gaps.chunks_exact_mut(16).zip(centres.drifts.chunks_exact(16)).enumerate()
    {
        let drifts = f32x16::from_slice(simd, drifts) + f32::from_bits(own_drift);
        let left = (f32x16::from_slice(simd, gaps) - drifts) * (1.0 - 2.0 * f32::EPSILON);
        left.store_slice(gaps);
        list_lanes(simd, left.simd_le(0.0), 16 * v, open, &mut count);
    }
    &open[..count]
}

/// Sets the gaps of the listed centres from their new bounds.
#[inline(always)]
fn renew_gaps<S: Simd>(
    simd: S,
    gaps: &mut [f32],
    (centres, listed): (&Centres<'_>, &[u32]),
    bounds: &[Lanes<f32>],
    ceilings: Column<S>,
) {
    let highest = f32x16::splat(simd, greatest(ceilings));
    for (listed, bounds) in listed.chunks(16).zip(bounds.chunks(16)) {
        let mut excesses = [0.0; 16];
        for (excess, bounds) in excesses.iter_mut().zip(bounds) {
            let mut bounds = load(simd, bounds);
            for v in 0..VECTORS {
                bounds[v] -= ceilings[v];
            }
            *excess = fold_min(bounds).reduce_min();
        }
        // An excess of squares is worth least, as a distance, at the highest ceiling.
        let excess = f32x16::from_slice(simd, &excesses).max(0.0);
        let distances = excess / (((highest + excess).sqrt() + highest.sqrt()) * MARGIN);
        for (&centre, distance) in listed.iter().zip(distances.as_slice()) {
            gaps[centre as usize] =
                distance - centres.sizes.get(centre as usize).map_or(0.0, |size| size.1);
        }
    }
}

/// Labels the rows on a shortlist with places in `listed`, measuring where there is a choice.
/// Returns how many distances that took.
#[inline(always)]
fn settle<S: Simd>(
    simd: S,
    (source, rows): (&Rows<'_>, &[u32]),
    (centres, listed, shortlist): (&[f64], &[u32], &[(u32, u64)]),
    candidates: &mut Vec<u32>,
    labels: &mut [u32],
) -> usize {
    let (mut seen, mut contested) = (0, 0);
    for &(at, wanted_by) in shortlist {
        lanes_of(wanted_by & !seen).for_each(|lane| labels[lane] = at);
        contested |= wanted_by & seen;
        seen |= wanted_by;
    }
    lanes_of(contested).for_each(|lane| source.prefetch(rows[lane] as usize));
    let (mut scratch, mut measured) = (source.scratch(), 0);
    candidates.resize(shortlist.len() + 1, 0);
    for lane in lanes_of(contested) {
        let mut count = 0;
        for &(at, wanted_by) in shortlist {
            candidates[count] = at;
            count += (wanted_by >> lane & 1) as usize;
        }
        let point = source.load(rows[lane] as usize, &mut scratch);
        let among = candidates[..count].iter().map(|&at| listed[at as usize]);
        labels[lane] = candidates[nearest_of(simd, point, centres, among) as usize];
        measured += count;
    }
    measured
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
