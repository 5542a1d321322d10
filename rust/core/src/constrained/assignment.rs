//! One round's labels: the cheapest that could be found for given centres.
//!
//! Without pairs this is one exact transportation problem. With them, that problem is first solved
//! as if groups could be split, for the price of a place in each cluster. The groups are placed at
//! those prices, and the free rows exactly in the room that is left. The labels of the last round
//! are kept unless the new ones cost less, so every round meets every constraint.

use coterie_kernels::{TILE, zeroed};

use super::feasibility;
use super::groups::Groups;
use super::placement::{Placement, Terms, batches};
use super::sizes::Sizes;
use crate::context::{chunks, task_rows};
use crate::data::{Matrix, Weights};
use crate::distance::{Metric, Space};
use crate::rng::Rng;
use crate::{Context, Result};

/// Steps without progress that end a repair: in a round, and as the last resort for a first one.
const SHORT_STALL: usize = 500;
const LONG_STALL: usize = 1_500_000;

/// Failed repairs after which a run only improves the placement that it has.
const MOST_FAILURES: usize = 3;

/// What all runs share.
pub(super) struct Problem<'a> {
    pub space: &'a Space<'a>,
    pub width: usize,
    pub weights: Weights<'a>,
    pub groups: Groups<'a>,
    pub sizes: Sizes,
}

impl Problem<'_> {
    /// Fails unless this many runs fit in memory at once.
    pub(super) fn reserve(&self, runs: usize, context: &Context) -> Result<()> {
        let for_each_cluster = 8 * self.groups.order.len() + 32 * self.groups.len();
        let bytes = for_each_cluster.saturating_mul(self.sizes.most.len());
        let bytes = bytes.saturating_add(56 * self.groups.order.len()).saturating_mul(runs);
        context.reserve(bytes, "a cost for each row and cluster", "use fewer rows or clusters")
    }

    /// The weighted squared distance from each row, in the groups' order, to each centre.
    fn measure(&self, centres: &[f64], costs: &mut [f64], context: &Context) -> Result<()> {
        let (k, space) = (self.sizes.most.len(), self.space);
        let centres = Matrix::from_rows(centres, self.width)?;
        let centres = Space::new(centres, &Metric::Euclidean, context)?;
        let all = Vec::from_iter(0..k as u32);
        // A weightless row still prefers its nearest centre.
        let scale = self.weights.greatest().recip();
        let weight = |row: u32| (self.weights.of(row as usize) * scale).max(1e-30);
        let tasks = chunks(costs, k * task_rows(k * (1 + space.cycles())));
        let buffer = || vec![[0.0; TILE]; k];
        context.map_with(tasks, buffer, |buffer, (start, out)| {
            let rows = &self.groups.order[start / k..][..out.len() / k];
            for (rows, out) in rows.chunks(TILE).zip(out.chunks_mut(TILE * k)) {
                let tile = space.gather(rows.to_vec(), context)?;
                space.measure((&centres, &all), (&tile, 0..1), buffer)?;
                for (lane, (out, &row)) in (0..TILE).zip(out.chunks_exact_mut(k).zip(rows)) {
                    let weight = weight(row);
                    out.iter_mut().zip(&*buffer).for_each(|(out, to)| *out = weight * to[lane]);
                }
            }
            Ok(())
        })?;
        Ok(())
    }
}

/// The labels of one run, round after round.
pub(super) struct Assignment<'a> {
    problem: &'a Problem<'a>,
    context: &'a Context<'a>,
    rng: Rng,
    /// For each row, in the groups' order, and cluster. A group's rows share its cost evenly.
    costs: Vec<f64>,
    /// For each group and cluster, without and with the price of its places.
    group_costs: Vec<f64>,
    priced_costs: Vec<f64>,
    prices: Vec<f64>,
    free_labels: Vec<u32>,
    group_labels: Vec<u32>,
    failures: usize,
}

impl<'a> Assignment<'a> {
    /// Starts from a placement of the groups that meets the constraints.
    pub(super) fn new(
        problem: &'a Problem<'a>,
        group_labels: Vec<u32>,
        rng: Rng,
        context: &'a Context<'a>,
    ) -> Self {
        let (groups, k) = (&problem.groups, problem.sizes.most.len());
        Self {
            problem,
            context,
            rng,
            costs: zeroed(groups.order.len() * k),
            group_costs: zeroed(groups.len() * k),
            priced_costs: zeroed(groups.len() * k),
            prices: vec![0.0; k],
            free_labels: Vec::new(),
            group_labels,
            failures: 0,
        }
    }

    /// Any placement of the groups that meets the constraints; the centres guide the search.
    pub(super) fn first_placement(mut self, centres: &[f64]) -> Result<Vec<u32>> {
        let (Problem { groups, sizes, .. }, context) = (self.problem, self.context);
        self.price(centres)?;
        let mut rng = self.rng.clone();
        let mut placement = Placement::greedy(self.priced_terms(), context)?;
        if placement.repair(4 * SHORT_STALL, &mut rng, context)? {
            return Ok(placement.labels);
        }
        if let Some(labels) = feasibility::search(groups, sizes, context)? {
            return Ok(labels);
        }
        if placement.repair(LONG_STALL / sizes.most.len(), &mut rng, context)? {
            return Ok(placement.labels);
        }
        Err(feasibility::none_found(sizes))
    }

    /// The label of each row for these centres. `is_last` asks for every means of improvement.
    pub(super) fn assign(&mut self, centres: &[f64], is_last: bool) -> Result<Vec<u32>> {
        let groups = &self.problem.groups;
        let split = self.price(centres)?;
        if groups.len() == 0 {
            return Ok(split);
        }
        let proposal = self.propose()?;
        let free_labels = self.assign_free_rows(&proposal)?;
        let is_better = self.free_labels.len() < free_labels.len()
            || self.total(&free_labels, &proposal)
                < self.total(&self.free_labels, &self.group_labels);
        if is_better {
            (self.free_labels, self.group_labels) = (free_labels, proposal);
        }
        if is_last || !is_better {
            self.polish()?;
        }
        let mut labels = vec![0; groups.order.len()];
        let grouped = (0..groups.len()).flat_map(|at| groups.span(at).map(move |_| at));
        let in_order = self.free_labels.iter().chain(grouped.map(|at| &self.group_labels[at]));
        groups.order.iter().zip(in_order).for_each(|(&row, &label)| labels[row as usize] = label);
        Ok(labels)
    }

    /// Measures the costs, and finds the prices and labels that would hold without the pairs.
    fn price(&mut self, centres: &[f64]) -> Result<Vec<u32>> {
        let (Problem { groups, sizes, .. }, k) = (self.problem, self.prices.len());
        self.problem.measure(centres, &mut self.costs, self.context)?;
        for (group, sums) in self.group_costs.chunks_mut(k).enumerate() {
            let span = groups.span(group);
            let (share, rows) =
                (1.0 / span.len() as f64, &mut self.costs[span.start * k..span.end * k]);
            sums.fill(0.0);
            for row in rows.chunks_exact(k) {
                sums.iter_mut().zip(row).for_each(|(sum, cost)| *sum += cost);
            }
            for row in rows.chunks_exact_mut(k) {
                row.iter_mut().zip(&*sums).for_each(|(cost, sum)| *cost = sum * share);
            }
        }
        let labels = sizes.assign(&self.costs, &mut self.prices, self.context)?;
        let both = self.priced_costs.chunks_mut(k).zip(self.group_costs.chunks(k));
        for (group, (priced, costs)) in both.enumerate() {
            let size = groups.size(group) as f64;
            for ((priced, cost), price) in priced.iter_mut().zip(costs).zip(&self.prices) {
                *priced = cost + size * price;
            }
        }
        Ok(labels)
    }

    fn priced_terms(&self) -> Terms<'_> {
        let Problem { groups, sizes, .. } = self.problem;
        Terms { groups, sizes, spare_rows: groups.n_free(), costs: &self.priced_costs }
    }

    /// The better, at the present prices, of the last placement improved and a fresh one.
    fn propose(&mut self) -> Result<Vec<u32>> {
        let (mut rng, mut failures) = (Rng::new(self.rng.seed(), 0), self.failures);
        let mut best = Placement::new(self.priced_terms(), &self.group_labels);
        best.improve(self.context)?;
        if failures < MOST_FAILURES {
            let mut fresh = Placement::greedy(self.priced_terms(), self.context)?;
            if fresh.repair(SHORT_STALL, &mut rng, self.context)? {
                fresh.improve(self.context)?;
                best = if fresh.cost() < best.cost() { fresh } else { best };
            } else {
                failures += 1;
            }
        }
        let labels = best.labels;
        self.failures = failures;
        Ok(labels)
    }

    fn assign_free_rows(&self, group_labels: &[u32]) -> Result<Vec<u32>> {
        let (Problem { groups, sizes, .. }, k) = (self.problem, self.prices.len());
        let mut loads = vec![0; k];
        for (group, &label) in group_labels.iter().enumerate() {
            loads[label as usize] += groups.size(group);
        }
        let costs = &self.costs[..groups.n_free() * k];
        sizes.left_by(&loads, 1).assign(costs, &mut self.prices.clone(), self.context)
    }

    /// Improves the groups at their true costs while the free rows stay, and then those.
    fn polish(&mut self) -> Result<()> {
        let (groups, mut loads) = (&self.problem.groups, vec![0; self.prices.len()]);
        self.free_labels.iter().for_each(|&label| loads[label as usize] += 1);
        let sizes = &self.problem.sizes.left_by(&loads, 1);
        let terms = Terms { groups, sizes, spare_rows: 0, costs: &self.group_costs };
        let mut placement = Placement::new(terms, &self.group_labels);
        placement.exchange(&batches(groups, &mut self.rng), self.context)?;
        placement.improve(self.context)?;
        self.group_labels = placement.labels;
        self.free_labels = self.assign_free_rows(&self.group_labels)?;
        Ok(())
    }

    fn total(&self, free_labels: &[u32], group_labels: &[u32]) -> f64 {
        let sum = |costs: &[f64], labels: &[u32]| -> f64 {
            let rows = costs.chunks(self.prices.len()).zip(labels);
            rows.map(|(costs, &label)| costs[label as usize]).sum()
        };
        sum(&self.costs, free_labels) + sum(&self.group_costs, group_labels)
    }
}
