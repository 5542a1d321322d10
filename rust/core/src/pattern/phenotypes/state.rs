//! A partition of the samples and a set of genes, with the sums that price a move.
//!
//! Searches lower the *cost*, 1 / Ω.

use coterie_kernels::genes::{Trial, update_moments};

use super::expression::Expression;

/// The label of a sample that is in no group.
pub(super) const LEFT_OUT: u32 = u32::MAX;

/// Added to the variance, so that groups without any have a finite Ω.
const FLOOR: f64 = 1e-12;

#[derive(Clone, Copy)]
pub(super) struct Limits {
    /// The number of groups.
    pub k: usize,
    pub min_genes: usize,
    pub min_samples: usize,
}

/// The group of each sample, and whether each gene is informative.
#[derive(Clone)]
pub(super) struct Choice {
    pub labels: Vec<u32>,
    pub is_chosen: Vec<bool>,
}

/// Every group has at least two samples.
pub(super) struct State<'a> {
    pub data: &'a Expression,
    pub limits: Limits,
    choice: Choice,
    /// The chosen genes, and the place of each gene among them.
    genes: Vec<u32>,
    places: Vec<u32>,
    /// 1 for a chosen gene, and 0 for another.
    mask: Vec<f64>,
    sizes: Vec<usize>,
    /// For each group, one over its size less one.
    weights: Vec<f64>,
    /// For each group and then each gene, the mean and the sum of squared deviations.
    means: Vec<f64>,
    scatters: Vec<f64>,
    /// Sums over the chosen genes: of each group's scatter, and at `i * k + j`, for `j < i`, of the
    /// distance between two groups' means.
    scatter: Vec<f64>,
    gaps: Vec<f64>,
    cost: f64,
    trial: Trial,
    steps: Vec<f64>,
}

/// One pair's part of the cost, from sums over `n_genes` genes.
#[inline(always)]
fn pair_cost(variances: f64, gap: f64, n_genes: f64) -> f64 {
    let spread = ((variances.max(0.0) + FLOOR * n_genes) * n_genes).sqrt();
    if gap > 0.0 { spread / gap } else { f64::INFINITY }
}

#[inline(always)]
fn total_cost(
    (k, n_genes): (usize, usize),
    variance: impl Fn(usize) -> f64,
    gap: impl Fn(usize, usize) -> f64,
) -> f64 {
    let mut cost = 0.0;
    for i in 1..k {
        let own = variance(i);
        for j in 0..i {
            cost += pair_cost(own + variance(j), gap(i, j), n_genes as f64);
        }
    }
    cost
}

impl<'a> State<'a> {
    pub(super) fn new(data: &'a Expression, limits: Limits, choice: Choice) -> Self {
        let (k, width) = (limits.k, data.stride);
        let genes: Vec<_> =
            (0..data.n_genes() as u32).filter(|&gene| choice.is_chosen[gene as usize]).collect();
        let mut state = Self {
            data,
            limits,
            choice,
            genes,
            places: vec![0; width],
            mask: vec![0.0; width],
            sizes: vec![0; k],
            weights: vec![0.0; k],
            means: vec![0.0; k * width],
            scatters: vec![0.0; k * width],
            scatter: vec![0.0; k],
            gaps: vec![0.0; k * k],
            cost: 0.0,
            trial: Trial::default(),
            steps: vec![0.0; k],
        };
        for (place, &gene) in (0..).zip(&state.genes) {
            (state.places[gene as usize], state.mask[gene as usize]) = (place, 1.0);
        }
        state.refresh();
        state
    }

    /// Computes every sum anew, without the rounding that moves have left in it.
    pub(super) fn refresh(&mut self) {
        self.sizes.fill(0);
        self.means.fill(0.0);
        self.scatters.fill(0.0);
        (0..self.data.n_samples).for_each(|sample| self.count_sample(sample, 1));
        let k = self.limits.k;
        for i in 0..k {
            self.scatter[i] = self.scatter_of(&self.genes, i);
            (0..i).for_each(|j| self.gaps[i * k + j] = self.gap_of(&self.genes, i, j));
        }
        let variance = |i| self.scatter[i] * self.weights[i];
        self.cost = total_cost((k, self.genes.len()), variance, |i, j| self.gaps[i * k + j]);
    }

    pub(super) fn cost(&self) -> f64 {
        self.cost
    }

    pub(super) fn choice(&self) -> &Choice {
        &self.choice
    }

    pub(super) fn genes(&self) -> &[u32] {
        &self.genes
    }

    pub(super) fn size(&self, group: u32) -> usize {
        self.sizes[group as usize]
    }

    #[inline(always)]
    fn gene_scatter(&self, gene: usize, group: usize) -> f64 {
        self.scatters[group * self.places.len() + gene]
    }

    #[inline(always)]
    fn gene_gap(&self, gene: usize, i: usize, j: usize) -> f64 {
        let width = self.places.len();
        (self.means[i * width + gene] - self.means[j * width + gene]).abs()
    }

    fn scatter_of(&self, genes: &[u32], group: usize) -> f64 {
        genes.iter().map(|&gene| self.gene_scatter(gene as usize, group)).sum()
    }

    fn gap_of(&self, genes: &[u32], i: usize, j: usize) -> f64 {
        genes.iter().map(|&gene| self.gene_gap(gene as usize, i, j)).sum()
    }

    /// The cost if these genes were the chosen ones.
    pub(super) fn cost_of(&self, genes: &[u32]) -> f64 {
        let variance = |i| self.scatter_of(genes, i) * self.weights[i];
        total_cost((self.limits.k, genes.len()), variance, |i, j| self.gap_of(genes, i, j))
    }

    /// The part of the cost that is due to two different groups.
    pub(super) fn cost_between(&self, i: usize, j: usize) -> f64 {
        let variances = self.scatter[i] * self.weights[i] + self.scatter[j] * self.weights[j];
        let gap = self.gaps[i.max(j) * self.limits.k + i.min(j)];
        pair_cost(variances, gap, self.genes.len() as f64)
    }

    /// The cost once these chosen genes have left.
    pub(super) fn cost_without(&self, genes: &[u32]) -> f64 {
        let k = self.limits.k;
        let variance = |i| (self.scatter[i] - self.scatter_of(genes, i)) * self.weights[i];
        let gap = |i, j| self.gaps[i * k + j] - self.gap_of(genes, i, j);
        total_cost((k, self.genes.len() - genes.len()), variance, gap)
    }

    /// 1 if a gene's move is to enter, and -1 if it is to leave.
    #[inline(always)]
    fn direction(&self, gene: usize) -> isize {
        1 - 2 * isize::from(self.choice.is_chosen[gene])
    }

    /// The cost once a gene has entered or left, unless it may not.
    #[inline(always)]
    pub(super) fn try_gene(&self, gene: usize) -> Option<f64> {
        let (k, sign) = (self.limits.k, self.direction(gene) as f64);
        let count = self.genes.len().wrapping_add_signed(self.direction(gene));
        let variance = |i| (self.scatter[i] + sign * self.gene_scatter(gene, i)) * self.weights[i];
        let gap = |i, j| self.gaps[i * k + j] + sign * self.gene_gap(gene, i, j);
        // A literal 2 unrolls the loops for the usual case.
        let cost = || {
            if k == 2 {
                total_cost((2, count), variance, gap)
            } else {
                total_cost((k, count), variance, gap)
            }
        };
        (count >= self.limits.min_genes).then(cost)
    }

    /// Lets a gene enter or leave, which is known to lead to `cost`.
    #[inline(always)]
    pub(super) fn move_gene(&mut self, gene: usize, cost: f64) {
        let (k, sign) = (self.limits.k, self.direction(gene) as f64);
        for i in 0..k {
            self.scatter[i] += sign * self.gene_scatter(gene, i);
            (0..i).for_each(|j| self.gaps[i * k + j] += sign * self.gene_gap(gene, i, j));
        }
        if self.choice.is_chosen[gene] {
            let place = self.places[gene];
            self.places[self.genes[self.genes.len() - 1] as usize] = place;
            self.genes.swap_remove(place as usize);
        } else {
            self.places[gene] = self.genes.len() as u32;
            self.genes.push(gene as u32);
        }
        self.choice.is_chosen[gene] ^= true;
        self.mask[gene] += sign;
        self.cost = cost;
    }

    /// The best of `groups` for a sample other than its own, and the cost then, unless it may not
    /// leave.
    pub(super) fn try_sample(
        &mut self,
        sample: usize,
        groups: std::ops::Range<u32>,
    ) -> Option<(u32, f64)> {
        let (k, own) = (self.limits.k, self.choice.labels[sample] as usize);
        if self.sizes.get(own).is_some_and(|&size| size <= self.limits.min_samples) {
            return None;
        }
        for (group, step) in self.steps.iter_mut().enumerate() {
            *step = if group == own {
                -self.weights[own]
            } else {
                1.0 / (self.sizes[group] + 1) as f64
            };
        }
        let chosen = (&self.genes[..], &self.mask[..]);
        self.trial.run((self.data.sample(sample), own), &self.means, chosen, &self.steps);
        let cost_in = |target: usize| {
            let variance = |i: usize| match i {
                _ if i == own => self.tried_scatter(i) / (self.sizes[i] - 2) as f64,
                _ if i == target => self.tried_scatter(i) / self.sizes[i] as f64,
                _ => self.scatter[i] * self.weights[i],
            };
            total_cost((k, self.genes.len()), variance, |i, j| self.tried_gap((i, j), own, target))
        };
        let others = groups.filter(|&group| group as usize != own);
        others.map(|group| (group, cost_in(group as usize))).min_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// A group's scatter once the sample last tried has joined or left it.
    fn tried_scatter(&self, group: usize) -> f64 {
        let step = self.steps[group];
        self.scatter[group] + step.signum() * (1.0 - step) * self.trial.squares[group]
    }

    /// The gap between two groups once the sample last tried has gone from `own` to `target`.
    fn tried_gap(&self, (i, j): (usize, usize), own: usize, target: usize) -> f64 {
        let k = self.limits.k;
        match (i == own || i == target, j == own || j == target) {
            (true, true) => self.trial.gaps_to_own[target],
            (true, false) => self.trial.gaps[i * k + j],
            (false, true) => self.trial.gaps[j * k + i],
            (false, false) => self.gaps[i * k + j],
        }
    }

    /// Moves the sample last tried, as `try_sample` proposed.
    pub(super) fn move_sample(&mut self, sample: usize, (group, cost): (u32, f64)) {
        let (k, own, target) = (self.limits.k, self.choice.labels[sample] as usize, group as usize);
        for i in 0..k {
            if i == own || i == target {
                self.scatter[i] = self.tried_scatter(i);
            }
            (0..i).for_each(|j| self.gaps[i * k + j] = self.tried_gap((i, j), own, target));
        }
        self.count_sample(sample, -1);
        self.choice.labels[sample] = group;
        self.count_sample(sample, 1);
        self.cost = cost;
    }

    /// Adds a sample to the moments of its group, or takes it out.
    fn count_sample(&mut self, sample: usize, change: isize) {
        let (group, width) = (self.choice.labels[sample] as usize, self.places.len());
        let Some(size) = self.sizes.get_mut(group) else { return };
        *size = size.wrapping_add_signed(change);
        self.weights[group] = 1.0 / (*size as f64 - 1.0);
        let (means, scatters) =
            (&mut self.means[group * width..], &mut self.scatters[group * width..]);
        update_moments(self.data.sample(sample), change as f64 / *size as f64, means, scatters);
    }
}
