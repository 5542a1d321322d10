//! The sample-gene search: sets of samples grow one at a time, and their genes shrink.
//!
//! Where the paper looks a branch up among the clusters found so far, this search pivots as Bron
//! and Kerbosch's does, so that branches share nothing. A sample *covers* a candidate if every gene
//! that the candidate would keep would also stay on adding both. A set that grows by covered
//! candidates alone can always take the pivot too, so only the others start branches.

use std::sync::Arc;

use coterie_kernels::genes::{GeneWord, common_genes};

use super::pairs::{Pairs, at_least, count, genes_in};
use crate::pattern::{Search, Task};
use crate::{Context, Result};

pub(super) struct BySamples(pub Pairs);

/// A sample outside a set, with the genes that would be left on adding it.
#[derive(Clone, Copy)]
pub(super) struct Extension {
    sample: u32,
    /// Where the masks of those genes start, and how many genes they hold.
    start: usize,
    n_genes: usize,
}

/// A set of samples. The child that takes an extension may take only later ones after it.
#[derive(Default)]
pub(super) struct Parent {
    samples: Vec<u32>,
    /// The tiles in which the set has genes. Each extension has a mask for each.
    tiles: Vec<u32>,
    extensions: Vec<Extension>,
    masks: Vec<u64>,
}

impl Parent {
    fn genes(&self, extension: &Extension) -> &[u64] {
        &self.masks[extension.start..][..self.tiles.len()]
    }
}

impl BySamples {
    pub(super) fn roots(&self) -> Vec<(Arc<Parent>, usize)> {
        let Pairs { n_samples, n_tiles, .. } = self.0;
        let first = |sample| Extension { sample, start: 0, n_genes: usize::MAX };
        let empty = Arc::new(Parent {
            samples: Vec::new(),
            tiles: (0..n_tiles as u32).collect(),
            extensions: (0..n_samples as u32).map(first).collect(),
            masks: vec![u64::MAX; n_tiles],
        });
        (0..n_samples).rev().map(|at| (empty.clone(), at)).collect()
    }

    /// Makes `own` the child that takes extension `at`. Returns how many of its extensions are
    /// earlier ones, which serve only to tell whether a set is maximal.
    fn descend(&self, parent: &Parent, at: usize, genes: &[GeneWord], own: &mut Parent) -> usize {
        let (added, mut n_earlier) = (parent.extensions[at].sample, 0);
        own.samples.clone_from(&parent.samples);
        own.samples.insert(own.samples.partition_point(|&sample| sample < added), added);
        own.tiles.clear();
        own.tiles.extend(genes.iter().map(|word| word.tile));
        own.extensions.clear();
        own.masks.resize(own.masks.len().max(parent.extensions.len() * genes.len()), 0);
        for (place, other) in parent.extensions.iter().enumerate().filter(|other| other.0 != at) {
            let start = own.extensions.len() * genes.len();
            let pair = self.0.genes(added, other.sample);
            let n_genes = common_genes(genes, parent.genes(other), pair, &mut own.masks[start..]);
            if n_genes >= self.0.min_genes {
                own.extensions.push(Extension { sample: other.sample, start, n_genes });
                n_earlier += usize::from(place < at);
            }
        }
        n_earlier
    }

    /// Drops the genes that too few candidates keep for the set to reach `min_samples`, and then
    /// the extensions that this leaves too small.
    fn drop_short_genes(&self, own: &mut Parent, n_earlier: &mut usize) {
        let needed = self.0.min_samples.saturating_sub(own.samples.len());
        if needed < 2 {
            return;
        }
        let lasting = |place| {
            let candidates = own.extensions[*n_earlier..].iter();
            at_least(needed, candidates.map(|other| own.masks[other.start + place]))
        };
        let lasting: Vec<_> = (0..own.tiles.len()).map(lasting).collect();
        for other in &mut own.extensions {
            let masks = &mut own.masks[other.start..][..lasting.len()];
            masks.iter_mut().zip(&lasting).for_each(|(mask, lasting)| *mask &= lasting);
            other.n_genes = count(masks.iter().copied());
        }
        let stays = |other: &Extension| other.n_genes >= self.0.min_genes;
        *n_earlier = own.extensions[..*n_earlier].iter().filter(|other| stays(other)).count();
        own.extensions.retain(stays);
    }

    fn covers(&self, own: &Parent, pivot: &Extension, other: &Extension) -> bool {
        pivot.n_genes >= other.n_genes && pivot.sample != other.sample && {
            let pair = self.0.genes(pivot.sample, other.sample);
            let mut masks = own.genes(other).iter().zip(own.genes(pivot)).zip(&own.tiles);
            masks.all(|((its, pivots), &tile)| its & !(pivots & pair[tile as usize]) == 0)
        }
    }

    /// The extension that covers the most candidates.
    fn pivot(&self, own: &Parent, n_earlier: usize, context: &Context) -> Result<Extension> {
        let candidates = &own.extensions[n_earlier..];
        let (mut best, mut fewest) = (candidates[0], candidates.len());
        for (place, pivot) in own.extensions.iter().enumerate() {
            if fewest <= usize::from(place >= n_earlier) {
                break;
            }
            if place % 64 == 63 {
                context.check()?;
            }
            let uncovered = candidates.iter().filter(|other| !self.covers(own, pivot, other));
            let branches = uncovered.take(fewest).count();
            if branches < fewest {
                (best, fewest) = (*pivot, branches);
            }
        }
        Ok(best)
    }
}

impl Search for BySamples {
    type Node = (Arc<Parent>, usize);
    type Scratch = (Vec<GeneWord>, Parent);

    fn visit(
        &self,
        (parent, at): Self::Node,
        (genes, own): &mut Self::Scratch,
        task: &mut Task<Self::Node>,
        context: &Context,
    ) -> Result<()> {
        let (taken, min_samples) = (&parent.extensions[at], self.0.min_samples);
        let words = (0..).zip(&parent.tiles).zip(parent.genes(taken));
        genes.clear();
        genes.extend(words.filter(|word| *word.1 != 0).map(|((place, &tile), &mask)| GeneWord {
            tile,
            place,
            mask,
        }));
        let mut n_earlier = self.descend(&parent, at, genes, own);
        task.spend(parent.extensions.len() * (4 * genes.len() + 8 * own.extensions.len() + 20));

        let is_maximal = own.extensions.iter().all(|other| other.n_genes < taken.n_genes);
        if is_maximal && own.samples.len() >= min_samples {
            let genes = genes.iter().flat_map(|word| genes_in(word.tile, word.mask));
            task.report(genes, own.samples.iter().copied());
        }
        self.drop_short_genes(own, &mut n_earlier);
        let n_candidates = own.extensions.len() - n_earlier;
        if n_candidates == 0 || own.samples.len() + n_candidates < min_samples {
            return Ok(());
        }

        let pivot = self.pivot(own, n_earlier, context)?;
        let mut extensions = Vec::with_capacity(own.extensions.len());
        let (earlier, candidates) = own.extensions.split_at(n_earlier);
        extensions.extend_from_slice(earlier);
        extensions.extend(candidates.iter().filter(|other| !self.covers(own, &pivot, other)));
        // Those with few genes go first, and so have the most candidates: it keeps the tree small.
        extensions[n_earlier..].sort_unstable_by_key(|other| (other.n_genes, other.sample));
        let branches = n_earlier..extensions.len();
        extensions.extend(candidates.iter().filter(|other| self.covers(own, &pivot, other)));
        let end = own.extensions.last().map_or(0, |last| last.start + own.tiles.len());
        let child = Arc::new(Parent {
            samples: own.samples.clone(),
            tiles: own.tiles.clone(),
            extensions,
            masks: own.masks[..end].to_vec(),
        });
        let can_grow =
            |at: &usize| child.samples.len() + child.extensions.len() - at >= min_samples;
        branches.rev().filter(can_grow).for_each(|at| task.push((child.clone(), at)));
        Ok(())
    }
}
