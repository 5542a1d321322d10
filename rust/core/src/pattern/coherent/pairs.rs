//! The genes that are coherent on each pair of samples.

use coterie_kernels::genes::{any_beyond, coherent_pairs, load_tile, pair_index};
use coterie_kernels::{Floats, Rows, TILE, first_lanes, lanes_of, zeroed};

use super::CoherentGeneClusters;
use crate::context::{chunks, ranges, task_rows};
use crate::data::{MAX_MAGNITUDE, check_cell, check_shape};
use crate::{Context, Error, Result};

/// A bit for each pair of samples and each gene. Some that can be in no cluster are cleared.
pub(super) struct Pairs {
    words: Vec<u64>,
    pub n_tiles: usize,
    pub n_samples: usize,
    pub min_genes: usize,
    pub min_samples: usize,
}

impl Pairs {
    pub(super) fn new(
        genes: Rows<'_>,
        n_times: usize,
        rules: &CoherentGeneClusters,
        context: &Context,
    ) -> Result<Self> {
        check_shape(genes.len, genes.width)?;
        let (n_samples, n_tiles) = (genes.width / n_times, genes.len.div_ceil(TILE));
        let (n_pairs, min_genes) = (n_samples * (n_samples - 1) / 2, rules.min_genes);
        let min_samples = rules.min_samples.min(n_samples + 1);
        let bytes = n_pairs.saturating_mul(16 * n_tiles).saturating_add(8 * TILE * genes.width);
        context.reserve(bytes, "comparing every pair of samples", "use fewer samples or genes")?;

        let is_single = matches!(genes.values, Floats::F32(_));
        let rule = (rules.delta, if is_single { f32::EPSILON.into() } else { f64::EPSILON });
        let scratch = || vec![[0.0; TILE]; genes.width];
        context.begin("correlating", n_tiles);
        let tiles = context.map_with(ranges(genes.len, TILE), scratch, |series, tile| {
            load_tile(genes, tile.clone(), series);
            if any_beyond(series.as_flattened(), MAX_MAGNITUDE) {
                tile.clone().try_for_each(|gene| check_gene(genes, gene, n_times))?;
            }
            let mut pairs = vec![0; n_pairs];
            coherent_pairs(series, n_times, rule, &mut pairs);
            peel(&mut pairs, vec![first_lanes(tile.len()); n_samples], min_samples, context)?;
            context.advance(1);
            Ok(pairs)
        })?;

        let mut words = zeroed(n_pairs * n_tiles);
        context.map(chunks(&mut words, task_rows(4 * n_tiles) * n_tiles), |(start, words)| {
            for (pair, set) in (start / n_tiles..).zip(words.chunks_exact_mut(n_tiles)) {
                set.iter_mut().zip(&tiles).for_each(|(word, tile)| *word = tile[pair]);
                if count(set.iter().copied()) < min_genes {
                    set.fill(0);
                }
            }
            Ok(())
        })?;
        Ok(Self { words, n_tiles, n_samples, min_genes, min_samples })
    }

    /// The genes that are coherent on two different samples, as a mask for each tile.
    #[inline]
    pub(super) fn genes(&self, a: u32, b: u32) -> &[u64] {
        &self.words[pair_index(a as usize, b as usize) * self.n_tiles..][..self.n_tiles]
    }

    /// One of those masks.
    #[inline]
    pub(super) fn word(&self, a: u32, b: u32, tile: u32) -> u64 {
        self.words[pair_index(a as usize, b as usize) * self.n_tiles + tile as usize]
    }
}

fn check_gene(genes: Rows<'_>, gene: usize, n_times: usize) -> Result<()> {
    for column in (0..genes.width).filter(|&column| !genes.value(gene, column).is_nan()) {
        if let Err(Error::Cell { problem, .. }) = check_cell(gene, 0, genes.value(gene, column)) {
            let (sample, time) = (column / n_times, column % n_times);
            return Err(Error::Data(format!(
                "gene {gene}, sample {sample}, time {time} {problem}"
            )));
        }
    }
    Ok(())
}

/// Drops, in the graph of each gene of a tile, the samples with too few partners for a cluster.
fn peel(
    pairs: &mut [u64],
    mut live: Vec<u64>,
    min_samples: usize,
    context: &Context,
) -> Result<()> {
    let (n_samples, mut is_settled) = (live.len(), false);
    while !std::mem::replace(&mut is_settled, true) {
        context.check()?;
        for a in 0..n_samples {
            if live[a] != 0 {
                let others = (0..n_samples).filter(|&b| b != a);
                let kept =
                    at_least(min_samples - 1, others.map(|b| pairs[pair_index(a, b)] & live[b]));
                is_settled &= live[a] & !kept == 0;
                live[a] &= kept;
            }
        }
    }
    for a in 0..n_samples {
        (0..a).for_each(|b| pairs[pair_index(a, b)] &= live[a] & live[b]);
    }
    Ok(())
}

/// The lanes that are set in `quota` or more of the masks; `quota` is from 1 to 2³².
#[inline]
pub(super) fn at_least(quota: usize, masks: impl Iterator<Item = u64>) -> u64 {
    // Each lane has a binary counter that overflows at the quota.
    let (mut digits, mut reached, span) = ([0u64; 32], 0, quota.next_power_of_two());
    let digits = &mut digits[..span.ilog2() as usize];
    lanes_of((span - quota) as u64).for_each(|place| digits[place] = u64::MAX);
    for mut carry in masks {
        for digit in digits.iter_mut() {
            (*digit, carry) = (*digit ^ carry, *digit & carry);
        }
        reached |= carry;
    }
    reached
}

pub(super) fn count(masks: impl Iterator<Item = u64>) -> usize {
    masks.map(|mask| mask.count_ones() as usize).sum()
}

/// The genes in the mask of a tile.
pub(super) fn genes_in(tile: u32, mask: u64) -> impl Iterator<Item = u32> {
    lanes_of(mask).map(move |lane| tile * TILE as u32 + lane as u32)
}
