//! Phenotypes and their informative genes (Tang, Zhang and Pei, 2003).
//!
//! Samples are split into k groups, and genes are chosen, so as to raise the quality
//! Ω = 1 / Σ sqrt(Con(i) + Con(j)) / Div(i, j) over the pairs of groups, where Con is the genes' mean
//! variance within a group and Div the mean distance between their means in two. Ω favours a single
//! gene and tiny groups, so both have a least size. A sweep takes O(genes x samples x k²) at most.

mod expression;
mod heuristic;
mod mutual;
mod state;

use std::cmp::Reverse;

use super::{Biclusters, Values};
use crate::context::ranges;
use crate::error::require;
use crate::rng::Rng;
use crate::{Context, Result};
use expression::Expression;
use state::{Choice, Limits, State};

/// How many of the best distinct partitions are returned.
const PARTITIONS: usize = 5;

/// How one run looks for phenotypes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PhenotypeSearch {
    /// Annealing over moves of single genes and samples.
    Heuristic,
    /// Mutual reinforcing adjustment: groups of samples and of genes refine each other.
    Mutual,
}

/// The parameters of a search for phenotypes.
#[derive(Clone, Copy, Debug)]
pub struct PhenotypeMiner {
    /// Phenotypes to find.
    pub n_clusters: usize,
    /// The search.
    pub search: PhenotypeSearch,
    /// The fewest informative genes; all usable ones if there are fewer.
    pub min_genes: usize,
    /// The fewest samples in a phenotype. By default a tenth of all, or half an even share if less.
    pub min_samples: Option<usize>,
    /// Whether genes are scaled to unit variance.
    pub standardize: bool,
    /// Runs from different starts.
    pub n_init: usize,
    /// The most sweeps of annealing, or rounds of adjustment, in a run.
    pub max_iter: usize,
    /// Decides the random draws.
    pub seed: u64,
}

/// What was found. There are fewer phenotypes than asked for only if so few samples differ.
#[derive(Clone, Debug, Default)]
pub struct Phenotypes {
    /// Labels and Ω of the best distinct partitions, best first. The largest phenotype is 0.
    pub partitions: Vec<(Vec<u32>, f64)>,
    /// The informative genes of the best, by falling Ω of each alone.
    pub genes: Vec<u32>,
    /// That Ω.
    pub gene_qualities: Vec<f64>,
    /// What each of those genes was divided by.
    pub scales: Vec<f64>,
    /// The samples of each phenotype, on the informative genes.
    pub biclusters: Biclusters,
    /// Sweeps and rounds in the best run.
    pub n_iter: usize,
}

struct Run {
    choice: Choice,
    quality: f64,
    n_iter: usize,
}

impl PhenotypeMiner {
    /// Searches a row for each sample. Genes that are constant or have a blank are left out.
    pub fn fit(&self, values: &Values, context: &Context) -> Result<Phenotypes> {
        let n_samples = values.n_rows();
        let min_samples = self.check(n_samples)?;
        let data = Expression::new(values, self.standardize, context)?;
        let k = data.distinct_samples(self.n_clusters, context)?;
        if k == 1 {
            let partitions = vec![(vec![0; n_samples], 0.0)];
            return Ok(Phenotypes { partitions, n_iter: 1, ..Phenotypes::default() });
        }
        let limits = Limits { k, min_samples, min_genes: self.min_genes.min(data.n_genes()) };
        let bytes = (64 * k).saturating_mul(k + data.n_genes());
        context.reserve(bytes, "the search for phenotypes", "use fewer genes or clusters")?;

        let run = |restart: usize| {
            let rng = &mut Rng::new(self.seed, restart as u64);
            let (mut state, n_iter) = match self.search {
                PhenotypeSearch::Heuristic => {
                    heuristic::anneal(&data, limits, self.max_iter, rng, context)?
                }
                PhenotypeSearch::Mutual => {
                    mutual::adjust(&data, limits, self.max_iter, rng, context)?
                }
            };
            let n_iter = n_iter + heuristic::climb(&mut state, rng, context)?;
            let (quality, mut choice) = (1.0 / state.cost(), state.choice().clone());
            number_by_size(&mut choice.labels, k);
            context.advance(1);
            Ok(Run { choice, quality, n_iter })
        };
        let mut best: Vec<Run> = Vec::new();
        context.begin("searching", self.n_init);
        for restarts in ranges(self.n_init, 64) {
            let mut runs = std::mem::take(&mut best);
            runs.append(&mut context.map(restarts, run)?);
            runs.sort_by(|a, b| b.quality.total_cmp(&a.quality));
            for run in runs {
                let is_new = |kept: &Run| kept.choice.labels != run.choice.labels;
                if best.len() < PARTITIONS && best.iter().all(is_new) {
                    best.push(run);
                }
            }
        }
        Ok(describe(&data, limits, best))
    }

    /// Returns the fewest samples in a phenotype.
    fn check(&self, n_samples: usize) -> Result<usize> {
        let k = self.n_clusters;
        require!(k > 0, "n_clusters", "must be at least 1");
        require!(self.min_genes > 0, "min_genes", "must be at least 1");
        require!(self.n_init > 0, "n_init", "must be at least 1");
        require!(self.max_iter > 0, "max_iter", "must be at least 1");
        let least = self.min_samples.unwrap_or((n_samples / 10).min(n_samples / k / 2).max(2));
        require!(least >= 2, "min_samples", "must be at least 2");
        require!(
            k == 1 || least <= n_samples / k,
            "n_clusters",
            "is {k}, but n_samples={n_samples} rows cannot give each min_samples={least}; \
             rows are samples and columns are genes"
        );
        Ok(least)
    }
}

/// Numbers the groups from the largest down, and equally large ones by their first samples.
fn number_by_size(labels: &mut [u32], k: usize) {
    let mut keys = vec![(Reverse(0), 0); k];
    for (sample, &label) in labels.iter().enumerate().rev() {
        keys[label as usize] = (Reverse(keys[label as usize].0.0 + 1), sample);
    }
    let ranks: Vec<_> =
        keys.iter().map(|own| keys.iter().filter(|&key| key < own).count()).collect();
    labels.iter_mut().for_each(|label| *label = ranks[*label as usize] as u32);
}

fn describe(data: &Expression, limits: Limits, runs: Vec<Run>) -> Phenotypes {
    let state = State::new(data, limits, runs[0].choice.clone());
    let mut genes = state.genes().to_vec();
    genes.sort_unstable();
    let mut biclusters = Biclusters::default();
    for group in 0..limits.k as u32 {
        let samples = (0..).zip(&state.choice().labels).filter(|sample| *sample.1 == group);
        let columns = genes.iter().map(|&gene| data.columns[gene as usize]);
        biclusters.push(samples.map(|sample| sample.0), columns);
    }
    let mut ranked: Vec<_> =
        genes.iter().map(|&gene| (1.0 / state.cost_of(&[gene]), gene as usize)).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    Phenotypes {
        genes: ranked.iter().map(|gene| data.columns[gene.1]).collect(),
        gene_qualities: ranked.iter().map(|gene| gene.0).collect(),
        scales: ranked.iter().map(|gene| data.scales[gene.1]).collect(),
        biclusters,
        n_iter: runs[0].n_iter,
        partitions: runs.into_iter().map(|run| (run.choice.labels, run.quality)).collect(),
    }
}
