//! Coherent gene clusters in gene x sample x time data (Jiang, Pei and others, 2004).
//!
//! A gene is coherent on two samples if its two time series correlate by `delta` or more. A cluster
//! is a set of genes that are each coherent on every pair of a set of samples, and to which no gene
//! and no sample can be added. The correlations take O(genes x samples² x times) and leave one bit
//! each; either search can then take time exponential in the samples.

mod by_genes;
mod by_samples;
mod pairs;

use coterie_kernels::Rows;

use super::{Enumeration, Stream};
use crate::error::require;
use crate::{Context, Result};
use by_genes::ByGenes;
use by_samples::BySamples;
use pairs::Pairs;

/// What a search enumerates. Both find the same clusters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Walk {
    /// Sets of samples, each with its genes.
    SampleGene,
    /// Sets of genes, each with the maximal sets of samples that they share.
    GeneSample,
}

/// The parameters of a search for coherent gene clusters.
#[derive(Clone, Copy, Debug)]
pub struct CoherentGeneClusters {
    /// The least Pearson correlation of two coherent series.
    pub delta: f64,
    /// The fewest genes in a cluster.
    pub min_genes: usize,
    /// The fewest samples in a cluster.
    pub min_samples: usize,
    /// The search.
    pub walk: Walk,
}

impl CoherentGeneClusters {
    /// Starts on a row for each gene, which holds `n_times` values of one sample after another.
    pub fn start(
        &self,
        genes: Rows<'_>,
        n_times: usize,
        context: &Context,
    ) -> Result<Box<dyn Stream>> {
        let Self { delta, min_genes, min_samples, walk } = *self;
        require!((-1.0..=1.0).contains(&delta), "delta", "is {delta}; it must be from -1 to 1");
        require!(min_genes >= 1, "min_genes", "must be at least 1");
        require!(min_samples >= 2, "min_samples", "must be at least 2");
        require!(
            n_times >= 2 && genes.width.is_multiple_of(n_times),
            "n_times",
            "is {n_times}; it must be at least 2, and divide the {} columns",
            genes.width
        );
        let pairs = Pairs::new(genes, n_times, self, context)?;
        Ok(match walk {
            Walk::SampleGene => {
                let search = BySamples(pairs);
                let roots = search.roots();
                Box::new(Enumeration::new(search, roots))
            }
            Walk::GeneSample => Box::new(Enumeration::new(ByGenes(pairs), ByGenes::roots())),
        })
    }
}
