//! Mutual reinforcing adjustment: groups of samples pick the genes, which regroup the samples.
//!
//! The paper forms its small groups with CAST. Here k-means does, with twice as many groups of
//! samples as phenotypes and the square root of the number of genes, and no round drops more than
//! half of the genes.

use std::ops::ControlFlow;

use coterie_kernels::lanes_of;

use super::expression::Expression;
use super::heuristic::random_labels;
use super::state::{Choice, LEFT_OUT, Limits, State};
use crate::data::Matrix;
use crate::distance::{Metric, Space};
use crate::partitioning::{KMeans, Start};
use crate::rng::Rng;
use crate::{Context, Progress, Result};

const KMEANS_ROUNDS: usize = 5;

/// Among up to this many groups, every choice of a reference partition is tried.
const EXHAUSTIVE_GROUPS: usize = 16;

/// Returns a state in which every sample has a group, and the number of rounds.
pub(super) fn adjust<'a>(
    data: &'a Expression,
    limits: Limits,
    max_iter: usize,
    rng: &mut Rng,
    context: &Context,
) -> Result<(State<'a>, usize)> {
    let (mut is_chosen, mut n_iter) = (vec![true; data.n_genes()], 0);
    loop {
        n_iter += 1;
        let genes: Vec<_> =
            (0..data.n_genes() as u32).filter(|&gene| is_chosen[gene as usize]).collect();
        let groups = sample_groups(data, &genes, limits.k, rng, context)?;
        let labels = reference(data, limits, &groups, &is_chosen);
        let mut state = State::new(data, limits, Choice { labels, is_chosen });
        drop_genes(&mut state, rng, context)?;
        if state.genes().len() == genes.len() || n_iter == max_iter {
            complete(&mut state, context)?;
            return Ok((state, n_iter));
        }
        is_chosen = state.choice().is_chosen.clone();
    }
}

/// The rows of each cluster that k-means finds.
fn cut(
    (values, width): (Vec<f64>, usize),
    n_clusters: usize,
    rng: &mut Rng,
    context: &Context,
) -> Result<Vec<Vec<u32>>> {
    // A job of its own hears of cancellation, but leaves the progress of this one alone.
    let relay = |_: Progress| context.check().map_or(ControlFlow::Break(()), ControlFlow::Continue);
    context.check()?;
    let inner = &Context::new().with_threads(1).with_observer(&relay);
    let space = Space::new(Matrix::from_vec(values, width, inner)?, &Metric::Euclidean, inner)?;
    let (start, seed) = (Start::Random, rng.seed());
    let kmeans = KMeans { start, seed, max_iter: KMEANS_ROUNDS, ..KMeans::new(n_clusters) };
    let mut groups = vec![Vec::new(); n_clusters];
    for (row, label) in (0..).zip(kmeans.fit(&space, None, inner)?.labels) {
        groups[label as usize].push(row);
    }
    Ok(groups)
}

/// At least `k` groups of two samples or more.
fn sample_groups(
    data: &Expression,
    genes: &[u32],
    k: usize,
    rng: &mut Rng,
    context: &Context,
) -> Result<Vec<Vec<u32>>> {
    let mut values = Vec::with_capacity(data.n_samples * genes.len());
    for sample in (0..data.n_samples).map(|sample| data.sample(sample)) {
        values.extend(genes.iter().map(|&gene| sample[gene as usize]));
    }
    let mut groups = cut((values, genes.len()), (2 * k).min(data.n_samples / 2), rng, context)?;
    groups.retain(|group| group.len() >= 2);
    if groups.len() < k {
        // Lone outliers have taken the centres.
        groups = vec![Vec::new(); k];
        for (sample, label) in (0..).zip(random_labels(data.n_samples, k, rng)) {
            groups[label as usize].push(sample);
        }
    }
    Ok(groups)
}

fn labels_of<'a>(groups: impl Iterator<Item = &'a Vec<u32>>, n_samples: usize) -> Vec<u32> {
    let mut labels = vec![LEFT_OUT; n_samples];
    for (label, group) in (0..).zip(groups) {
        group.iter().for_each(|&sample| labels[sample as usize] = label);
    }
    labels
}

/// Labels for the `k` groups that have the highest Ω together. Other samples are left out.
fn reference(
    data: &Expression,
    limits: Limits,
    groups: &[Vec<u32>],
    is_chosen: &[bool],
) -> Vec<u32> {
    let choice =
        Choice { labels: labels_of(groups.iter(), data.n_samples), is_chosen: is_chosen.to_vec() };
    let all = State::new(data, Limits { k: groups.len(), ..limits }, choice);
    let mut kept: Vec<_> = (0..groups.len()).collect();
    while kept.len() > limits.k.max(EXHAUSTIVE_GROUPS) {
        let burden =
            |&i: &usize| kept.iter().filter(|&&j| j != i).map(|&j| all.cost_between(i, j)).sum();
        let worst = kept.iter().map(burden).enumerate().max_by(|a, b| f64::total_cmp(&a.1, &b.1));
        kept.remove(worst.map_or(0, |worst| worst.0));
    }
    if kept.len() > limits.k {
        let cost = |subset: u64| -> f64 {
            let pairs =
                lanes_of(subset).flat_map(|i| lanes_of(subset % (1 << i)).map(move |j| (i, j)));
            pairs.map(|(i, j)| all.cost_between(kept[i], kept[j])).sum()
        };
        let subsets =
            (0..1u64 << kept.len()).filter(|subset| subset.count_ones() as usize == limits.k);
        let best = subsets.map(|subset| (cost(subset), subset)).min_by(|a, b| a.0.total_cmp(&b.0));
        kept = lanes_of(best.map_or(0, |best| best.1)).map(|at| kept[at]).collect();
    }
    labels_of(kept.iter().map(|&group| &groups[group]), data.n_samples)
}

/// Drops groups of genes and then single ones, worst first, while that raises Ω.
fn drop_genes(state: &mut State<'_>, rng: &mut Rng, context: &Context) -> Result<()> {
    let (data, genes) = (state.data, state.genes().to_vec());
    let least = state.limits.min_genes.max(genes.len().div_ceil(2));
    if genes.len() == least {
        return Ok(());
    }
    let mut values = Vec::with_capacity(data.n_samples * genes.len());
    for &gene in &genes {
        values.extend((0..data.n_samples).map(|sample| data.sample(sample)[gene as usize]));
    }
    let mut groups = cut((values, data.n_samples), genes.len().isqrt(), rng, context)?;
    groups.iter_mut().flatten().for_each(|member| *member = genes[*member as usize]);
    drop_worst(state, groups.iter().map(Vec::as_slice).filter(|group| !group.is_empty()), least);
    let left = state.genes().to_vec();
    drop_worst(state, left.chunks(1), least);
    Ok(())
}

fn drop_worst<'a>(state: &mut State<'_>, groups: impl Iterator<Item = &'a [u32]>, least: usize) {
    let mut ranked: Vec<_> = groups.map(|group| (state.cost_of(group), group)).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    for (_, group) in ranked {
        if state.genes().len() - group.len() < least {
            break;
        }
        let cost = state.cost_without(group);
        if cost >= state.cost() {
            break;
        }
        group.iter().for_each(|&gene| state.move_gene(gene as usize, cost));
    }
}

/// Puts each sample that was left out where Ω is highest, then fills the groups that are too small.
fn complete(state: &mut State<'_>, context: &Context) -> Result<()> {
    let (n_samples, k) = (state.data.n_samples, state.limits.k as u32);
    let place = |state: &mut State<'_>, sample: usize, groups| {
        if let Some(offer) = state.try_sample(sample, groups) {
            state.move_sample(sample, offer);
        }
        if sample.is_multiple_of(16) { context.check() } else { Ok(()) }
    };
    for sample in 0..n_samples {
        if state.choice().labels[sample] == LEFT_OUT {
            place(state, sample, 0..k)?;
        }
    }
    for group in 0..k {
        if state.size(group) >= state.limits.min_samples {
            continue;
        }
        context.check()?;
        let offer = |sample| Some((state.try_sample(sample, group..group + 1)?.1, sample));
        let mut offers: Vec<_> = (0..n_samples).filter_map(offer).collect();
        offers.sort_by(|a, b| a.0.total_cmp(&b.0));
        for (_, sample) in offers {
            if state.size(group) < state.limits.min_samples {
                place(state, sample, group..group + 1)?;
            }
        }
    }
    Ok(())
}
