//! Exact kernels over gene expression: the coherence of time series, and the moments of groups.

use std::ops::Range;

use fearless_simd::{f64x8, prelude::*};

use crate::level::vectorized;
use crate::{Floats, Lanes, Layout, Rows, TILE};

/// Samples that are compared with another at once.
const BLOCK: usize = 4;

/// The most that one series adds to the tolerance of a correlation.
const MAX_SLACK: f64 = 1e-3;

/// With fewer than one gene in this many chosen, copying them out is quicker than masking the rest.
const GATHER_BELOW: usize = 6;

/// The place of a pair of different samples, in a list of all pairs.
#[inline(always)]
pub fn pair_index(a: usize, b: usize) -> usize {
    let high = a.max(b);
    high * (high - 1) / 2 + a.min(b)
}

/// Copies a run of up to a tile of long rows. Spare lanes repeat the last row.
pub fn load_tile(rows: Rows<'_>, run: Range<usize>, tile: &mut [Lanes<f64>]) {
    match (rows.values, rows.layout, rows.maps) {
        (Floats::F32(all), Layout::RowMajor, None) => transpose(all, run, tile),
        (Floats::F64(all), Layout::RowMajor, None) => transpose(all, run, tile),
        _ => {
            let listed: Vec<_> = run.map(|row| row as u32).collect();
            rows.pack(&listed, &(0..rows.width).collect::<Vec<_>>(), tile);
        }
    }
}

/// Reads eight rows side by side: the processor fetches ahead in that many, but not in 64.
fn transpose<T: Copy + Into<f64>>(all: &[T], run: Range<usize>, tile: &mut [Lanes<f64>]) {
    let width = tile.len();
    for first in (0..TILE / 8).map(|vector| 8 * vector) {
        let row = |i: usize| &all[(run.start + first + i).min(run.end - 1) * width..][..width];
        let rows: [&[T]; 8] = std::array::from_fn(row);
        for (column, lanes) in tile.iter_mut().enumerate() {
            for i in 0..8 {
                lanes[first + i] = rows[i][column].into();
            }
        }
    }
}

/// Whether any value is greater in magnitude than `limit`. NaN is not.
pub fn any_beyond(values: &[f64], limit: f64) -> bool {
    let mut found = false;
    vectorized!(_ => for value in values {
        found |= value.abs() > limit;
    });
    found
}

/// For each pair of samples, the genes of a tile whose two series correlate by `delta` or more.
///
/// `series` holds the times of one sample after another, and is overwritten. `epsilon` is the
/// relative rounding of the input: a correlation that it may have put below `delta` passes.
pub fn coherent_pairs(
    series: &mut [Lanes<f64>],
    n_times: usize,
    (delta, epsilon): (f64, f64),
    pairs: &mut [u64],
) {
    let n_samples = series.len() / n_times;
    let mut slacks = vec![[0.0; TILE]; n_samples];
    vectorized!(simd => {
        for (own, slack) in series.chunks_exact_mut(n_times).zip(&mut slacks) {
            to_unit_length(own, epsilon, slack);
        }
        for first in (0..n_samples).step_by(BLOCK) {
            let mut block = [(&series[..n_times], &slacks[0]); BLOCK];
            for (i, entry) in block.iter_mut().enumerate() {
                let sample = (first + i).min(n_samples - 1);
                *entry = (&series[sample * n_times..][..n_times], &slacks[sample]);
            }
            for other in first + 1..n_samples {
                let its = (&series[other * n_times..][..n_times], &slacks[other]);
                let masks = correlate(simd, &block, its, delta);
                let count = BLOCK.min(other - first);
                pairs[pair_index(first, other)..][..count].copy_from_slice(&masks[..count]);
            }
        }
    });
}

/// Centres and scales each lane. One that is constant or has a blank becomes NaN.
#[inline(always)]
fn to_unit_length(series: &mut [Lanes<f64>], epsilon: f64, slack: &mut Lanes<f64>) {
    let (origin, count) = (series[0], series.len() as f64);
    let (mut scale, mut mean, mut length) = ([1e-300; TILE], [0.0; TILE], [0.0; TILE]);
    for values in series.iter_mut() {
        for lane in 0..TILE {
            let size = values[lane].abs();
            scale[lane] = if size > scale[lane] { size } else { scale[lane] };
            // This makes a constant series exactly zero, as subtracting its mean would not.
            values[lane] -= origin[lane];
            mean[lane] += values[lane];
        }
    }
    for lane in 0..TILE {
        (scale[lane], mean[lane]) = (1.0 / scale[lane], mean[lane] / count);
    }
    for values in series.iter_mut() {
        for lane in 0..TILE {
            values[lane] = (values[lane] - mean[lane]) * scale[lane];
            length[lane] += values[lane] * values[lane];
        }
    }
    for lane in 0..TILE {
        scale[lane] = 1.0 / length[lane].sqrt();
        let rounding = epsilon * count.sqrt() * scale[lane] + (count + 4.0) * f64::EPSILON;
        slack[lane] = rounding.min(MAX_SLACK);
    }
    for values in series {
        for lane in 0..TILE {
            values[lane] *= scale[lane];
        }
    }
}

/// A series of unit length in each lane, and its tolerance.
type Series<'a> = (&'a [Lanes<f64>], &'a Lanes<f64>);

#[inline(always)]
fn correlate<S: Simd>(
    simd: S,
    block: &[Series<'_>; BLOCK],
    (other, slack): Series<'_>,
    delta: f64,
) -> [u64; BLOCK] {
    let mut masks = [0; BLOCK];
    for lane in (0..TILE / 8).map(|vector| 8 * vector) {
        let mut sums = [f64x8::from_slice(simd, &slack[lane..][..8]); BLOCK];
        for (time, values) in other.iter().enumerate() {
            let values = f64x8::from_slice(simd, &values[lane..][..8]);
            for i in 0..BLOCK {
                sums[i] += values * f64x8::from_slice(simd, &block[i].0[time][lane..][..8]);
            }
        }
        for i in 0..BLOCK {
            let reach = sums[i] + f64x8::from_slice(simd, &block[i].1[lane..][..8]);
            masks[i] |= reach.simd_ge(delta).to_bitmask() << lane;
        }
    }
    masks
}

/// Some genes of one tile, and the place that the tile has in a shorter list of tiles.
#[derive(Clone, Copy, Debug)]
pub struct GeneWord {
    /// The tile.
    pub tile: u32,
    /// Its place.
    pub place: u32,
    /// The genes.
    pub mask: u64,
}

/// Writes and counts those of `genes` that are also in `by_place` and in `by_tile`.
pub fn common_genes(
    genes: &[GeneWord],
    by_place: &[u64],
    by_tile: &[u64],
    out: &mut [u64],
) -> usize {
    let mut count = 0;
    vectorized!(_ => for (word, out) in genes.iter().zip(out.iter_mut()) {
        *out = word.mask & by_place[word.place as usize] & by_tile[word.tile as usize];
        count += out.count_ones() as usize;
    });
    count
}

/// Welford's update of each gene's mean and sum of squared deviations. `step` is one over the new
/// size of the group, and negative if `sample` leaves it.
pub fn update_moments(sample: &[f64], step: f64, means: &mut [f64], scatters: &mut [f64]) {
    let factor = step.signum() * (1.0 - step);
    vectorized!(_ => for ((value, mean), scatter) in
        sample.iter().zip(means.iter_mut()).zip(scatters.iter_mut())
    {
        let deviation = value - *mean;
        *mean += deviation * step;
        *scatter += deviation * deviation * factor;
    });
}

/// What a sample would do to each of k groups by joining it, or to its own by leaving.
#[derive(Clone, Debug, Default)]
pub struct Trial {
    /// The sample's squared distance to each mean.
    pub squares: Vec<f64>,
    /// At `i * k + j`, the Manhattan distance from the shifted mean i to the unshifted mean j,
    /// if some move of the sample shifts i and not j.
    pub gaps: Vec<f64>,
    /// The Manhattan distance from each shifted mean to the shifted mean of the sample's own group.
    pub gaps_to_own: Vec<f64>,
    /// The sample, the mask and the means on the chosen genes, in whole vectors.
    gathered: Vec<f64>,
    shifted: Vec<f64>,
}

impl Trial {
    /// Each row of `means` moves by its share in `steps` of the way to `sample`. Rows are whole
    /// vectors long. The chosen genes are listed in `genes`, and are 1 in `mask` where others are 0.
    pub fn run(
        &mut self,
        (sample, own): (&[f64], usize),
        means: &[f64],
        (genes, mask): (&[u32], &[f64]),
        steps: &[f64],
    ) {
        let k = steps.len();
        let (sample, means, mask) = if GATHER_BELOW * genes.len() < sample.len() {
            let len = genes.len().next_multiple_of(8);
            self.gathered.resize((k + 2) * len, 0.0);
            let sources = [sample, mask].into_iter().chain(means.chunks_exact(sample.len()));
            for (source, out) in sources.zip(self.gathered.chunks_exact_mut(len)) {
                out[len - 8..].fill(0.0);
                out.iter_mut().zip(genes).for_each(|(out, &gene)| *out = source[gene as usize]);
            }
            (&self.gathered[..len], &self.gathered[2 * len..], &self.gathered[len..2 * len])
        } else {
            (sample, means, mask)
        };
        let len = sample.len();
        self.squares.resize(k, 0.0);
        self.gaps.resize(k * k, 0.0);
        self.gaps_to_own.resize(k, 0.0);
        self.shifted.resize(k * len, 0.0);
        vectorized!(simd => {
            for (i, shifted) in self.shifted.chunks_exact_mut(len).enumerate() {
                let (mut squares, step) = (f64x8::splat(simd, 0.0), steps[i]);
                let pairs = sample.chunks_exact(8).zip(means[i * len..].chunks_exact(8));
                let outs = shifted.chunks_exact_mut(8).zip(mask.chunks_exact(8));
                for ((values, mean), (out, mask)) in pairs.zip(outs) {
                    let mean = f64x8::from_slice(simd, mean);
                    let deviation = f64x8::from_slice(simd, values) - mean;
                    squares += deviation * deviation * f64x8::from_slice(simd, mask);
                    (mean + deviation * step).store_slice(out);
                }
                self.squares[i] = total(squares);
            }
            for (i, shifted) in self.shifted.chunks_exact(len).enumerate() {
                // A gap to an unshifted mean matters only if a third group takes part in the move.
                for j in (0..k).filter(|&j| j != i && j != own && (i != own || k > 2)) {
                    self.gaps[i * k + j] = manhattan(simd, shifted, &means[j * len..], mask);
                }
                if i != own && own < k {
                    self.gaps_to_own[i] = manhattan(simd, shifted, &self.shifted[own * len..], mask);
                }
            }
        });
    }
}

#[inline(always)]
fn manhattan<S: Simd>(simd: S, a: &[f64], b: &[f64], mask: &[f64]) -> f64 {
    let mut sums = f64x8::splat(simd, 0.0);
    for ((a, b), mask) in a.chunks_exact(8).zip(b.chunks_exact(8)).zip(mask.chunks_exact(8)) {
        let gap = (f64x8::from_slice(simd, a) - f64x8::from_slice(simd, b)).abs();
        sums += gap * f64x8::from_slice(simd, mask);
    }
    total(sums)
}

#[inline(always)]
fn total<S: Simd>(sums: f64x8<S>) -> f64 {
    let mut s = [0.0; 8];
    sums.store_slice(&mut s);
    ((s[0] + s[4]) + (s[2] + s[6])) + ((s[1] + s[5]) + (s[3] + s[7]))
}
