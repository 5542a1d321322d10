//! Local search for the clusters of the groups, with the free rows left to fill the gaps.
//!
//! A greedy placement is repaired by tabu search (Hertz and de Werra 1987), and improved by moves
//! that keep every constraint: of one group, of one that evicts its rivals, and of Kempe chains.

use super::groups::Groups;
use super::sizes::Sizes;
use crate::rng::Rng;
use crate::{Context, Result};

/// Groups at fault that a step of repair chooses among.
const SAMPLE: usize = 24;

/// Steps of repair without progress after which cost no longer settles ties, but chance.
const PATIENCE: usize = 50;

/// The most rivals that one move evicts.
const MOST_EVICTED: u32 = 3;

const MOST_PASSES: u8 = 8;

/// What the groups must meet, and what they cost.
#[derive(Clone, Copy)]
pub(super) struct Terms<'a> {
    pub groups: &'a Groups<'a>,
    pub sizes: &'a Sizes,
    /// Rows that can make up for clusters that the groups leave short.
    pub spare_rows: usize,
    /// For each group and cluster.
    pub costs: &'a [f64],
}

/// A cluster for each group.
pub(super) struct Placement<'a> {
    terms: Terms<'a>,
    k: usize,
    pub labels: Vec<u32>,
    loads: Vec<usize>,
    /// For each group and cluster, its rivals there.
    clashes: Vec<u32>,
    /// Pairs of rivals in one cluster.
    clashing: usize,
    /// Rows above the greatest sizes, and below the least.
    overflow: usize,
    shortfall: usize,
}

impl<'a> Placement<'a> {
    fn empty(terms: Terms<'a>) -> Self {
        let (len, k) = (terms.groups.len(), terms.sizes.most.len());
        let (labels, loads, clashes) = (vec![0; len], vec![0; k], vec![0; len * k]);
        let shortfall = terms.sizes.shortfall(&loads);
        Self { terms, k, labels, loads, clashes, clashing: 0, overflow: 0, shortfall }
    }

    pub(super) fn new(terms: Terms<'a>, labels: &[u32]) -> Self {
        let mut placement = Self::empty(terms);
        labels.iter().enumerate().for_each(|(group, &to)| placement.enter(group, to as usize));
        placement
    }

    /// Places each group where it breaks least and then costs least. Those with most to lose by
    /// their second choice go first.
    pub(super) fn greedy(terms: Terms<'a>, context: &Context) -> Result<Self> {
        let mut placement = Self::empty(terms);
        let regret = |costs: &[f64]| {
            let two = |(a, b): (f64, f64), &cost: &f64| (a.min(cost), b.min(a.max(cost)));
            let (first, second) = costs.iter().fold((f64::INFINITY, f64::INFINITY), two);
            second - first
        };
        let mut order = Vec::from_iter(terms.costs.chunks(placement.k).map(regret).zip(0..));
        order.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        for (done, (_, group)) in order.into_iter().enumerate() {
            heed(done, context)?;
            let harm = |to: usize| {
                let load = placement.loads[to] + terms.groups.size(group);
                let faults =
                    placement.clashes_at(group, to) as usize + placement.misfit(to, load).0;
                (faults, placement.cost_at(group, to))
            };
            let best =
                (1..placement.k).fold(0, |best, to| if harm(to) < harm(best) { to } else { best });
            placement.enter(group, best);
        }
        Ok(placement)
    }

    pub(super) fn cost(&self) -> f64 {
        (0..self.labels.len()).map(|group| self.cost_at(group, self.home(group))).sum()
    }

    fn home(&self, group: usize) -> usize {
        self.labels[group] as usize
    }

    fn cost_at(&self, group: usize, cluster: usize) -> f64 {
        self.terms.costs[group * self.k + cluster]
    }

    fn rise(&self, group: usize, to: usize) -> f64 {
        self.cost_at(group, to) - self.cost_at(group, self.home(group))
    }

    fn clashes_at(&self, group: usize, cluster: usize) -> u32 {
        self.clashes[group * self.k + cluster]
    }

    /// The rows by which a load is above a cluster's limits, and below them.
    fn misfit(&self, cluster: usize, load: usize) -> (usize, usize) {
        let Sizes { least, most } = self.terms.sizes;
        (load.saturating_sub(most[cluster]), least[cluster].saturating_sub(load))
    }

    fn faults(&self) -> usize {
        self.clashing + self.overflow + self.shortfall.saturating_sub(self.terms.spare_rows)
    }

    fn faults_after(&self, group: usize, to: usize) -> usize {
        let (from, size) = (self.home(group), self.terms.groups.size(group));
        let (mut overflow, mut shortfall) = (self.overflow, self.shortfall);
        for (cluster, load) in [(from, self.loads[from] - size), (to, self.loads[to] + size)] {
            let (old, new) =
                (self.misfit(cluster, self.loads[cluster]), self.misfit(cluster, load));
            (overflow, shortfall) = (overflow + new.0 - old.0, shortfall + new.1 - old.1);
        }
        let clashing = self.clashing + self.clashes_at(group, to) as usize
            - self.clashes_at(group, from) as usize;
        clashing + overflow + shortfall.saturating_sub(self.terms.spare_rows)
    }

    fn set_load(&mut self, cluster: usize, load: usize) {
        let (old, new) = (self.misfit(cluster, self.loads[cluster]), self.misfit(cluster, load));
        self.overflow = self.overflow + new.0 - old.0;
        self.shortfall = self.shortfall + new.1 - old.1;
        self.loads[cluster] = load;
    }

    fn enter(&mut self, group: usize, to: usize) {
        let groups = self.terms.groups;
        self.labels[group] = to as u32;
        self.clashing += self.clashes_at(group, to) as usize;
        self.set_load(to, self.loads[to] + groups.size(group));
        groups.rivals_of(group).for_each(|rival| self.clashes[rival * self.k + to] += 1);
    }

    fn shift(&mut self, group: usize, to: usize) {
        let (groups, from) = (self.terms.groups, self.home(group));
        self.clashing -= self.clashes_at(group, from) as usize;
        self.set_load(from, self.loads[from] - groups.size(group));
        groups.rivals_of(group).for_each(|rival| self.clashes[rival * self.k + from] -= 1);
        self.enter(group, to);
    }

    /// Moves groups until nothing is broken, and says whether it got there before `stall` steps
    /// in a row brought no progress.
    pub(super) fn repair(
        &mut self,
        stall: usize,
        rng: &mut Rng,
        context: &Context,
    ) -> Result<bool> {
        let (groups, k) = (self.terms.groups, self.k);
        let clashes = |this: &Self, group| this.clashes_at(group, this.home(group)) > 0;
        let mut is_suspect = Vec::from_iter((0..groups.len()).map(|group| clashes(self, group)));
        let mut suspects = Vec::from_iter((0..groups.len()).filter(|&group| is_suspect[group]));
        let (mut barred_until, mut sample) = (vec![0u32; groups.len() * k], Vec::new());
        let (mut fewest, mut stalled, mut step) = (self.faults(), 0, 0u32);
        while self.faults() > 0 && stalled < stall {
            (step, stalled) = (step.saturating_add(1), stalled + 1);
            heed(16 * step as usize, context)?;
            sample.clear();
            // The front of the list is shuffled as it is read, and loses those that are at peace.
            while sample.len() < SAMPLE.min(suspects.len()) {
                let at = sample.len();
                let drawn = at + below(suspects.len() - at, rng);
                suspects.swap(at, drawn);
                if clashes(self, suspects[at]) {
                    sample.push(suspects[at]);
                } else {
                    is_suspect[suspects.swap_remove(at)] = false;
                }
            }
            if self.faults() > self.clashing {
                let drawn = (0..SAMPLE * k).map(|_| below(groups.len(), rng));
                sample.extend(drawn.filter(|&group| self.could_ease_sizes(group)).take(SAMPLE));
            }
            let mut best = None;
            for &group in &sample {
                for to in (0..k).filter(|&to| to != self.home(group)) {
                    let faults = self.faults_after(group, to);
                    if barred_until[group * k + to] < step || faults < fewest {
                        let tie =
                            if stalled < PATIENCE { self.rise(group, to) } else { rng.uniform() };
                        if best.is_none_or(|(harm, _, _)| (faults, tie) < harm) {
                            best = Some(((faults, tie), group, to));
                        }
                    }
                }
            }
            let Some((_, group, to)) = best else { continue };
            let tenure = 1 + below(10, rng) + sample.len() / 2;
            barred_until[group * k + self.home(group)] = step.saturating_add(tenure as u32);
            self.shift(group, to);
            for other in groups.rivals_of(group).chain([group]) {
                if clashes(self, other) && !std::mem::replace(&mut is_suspect[other], true) {
                    suspects.push(other);
                }
            }
            if self.faults() < fewest {
                (fewest, stalled) = (self.faults(), 0);
            }
        }
        Ok(self.faults() == 0)
    }

    /// Whether the group's cluster is too full, or has rows to spare while others are short.
    fn could_ease_sizes(&self, group: usize) -> bool {
        let (home, sizes) = (self.home(group), self.terms.sizes);
        let limits = if self.overflow > 0 { &sizes.most } else { &sizes.least };
        self.loads[home] > limits[home]
    }

    /// Lowers the cost of a placement that breaks nothing.
    pub(super) fn improve(&mut self, context: &Context) -> Result<()> {
        let (len, k) = (self.labels.len(), self.k);
        // The last pass in which each move was weighed as part of a chain.
        let mut chained = vec![0; len * k];
        for pass in 1..=MOST_PASSES {
            let mut has_moved = false;
            for group in 0..len {
                heed(group, context)?;
                for to in 0..k {
                    if self.rise(group, to) >= 0.0 {
                        continue;
                    }
                    if self.clashes_at(group, to) > 0 {
                        has_moved |= self.evict(group, to)
                            || self.swap_chain((group, to), &mut chained, pass);
                    } else if self.faults_after(group, to) == 0 {
                        self.shift(group, to);
                        has_moved = true;
                    }
                }
            }
            if !has_moved {
                break;
            }
        }
        Ok(())
    }

    /// Keeps the moves, given as groups and their old clusters, if they pay and break nothing.
    fn keep_or_undo(&mut self, moved: &[(usize, usize)]) -> bool {
        let gain: f64 = moved.iter().map(|&(group, old)| self.rise(group, old)).sum();
        let keeps = gain > 0.0 && self.faults() == 0;
        if !keeps {
            moved.iter().for_each(|&(group, old)| self.shift(group, old));
        }
        keeps
    }

    /// Moves a group, and sends its rivals there to the cheapest clusters that are open to them.
    fn evict(&mut self, group: usize, to: usize) -> bool {
        if self.clashes_at(group, to) > MOST_EVICTED {
            return false;
        }
        let (groups, from) = (self.terms.groups, self.home(group));
        let (mut plan, mut rise) = (vec![(group, to)], self.rise(group, to));
        for rival in groups.rivals_of(group).filter(|&rival| self.home(rival) == to) {
            let is_open =
                |&at: &usize| at != to && self.clashes_at(rival, at) == u32::from(at == from);
            let by_cost =
                |&a: &usize, &b: &usize| self.rise(rival, a).total_cmp(&self.rise(rival, b));
            let Some(refuge) = (0..self.k).filter(is_open).min_by(by_cost) else { return false };
            plan.push((rival, refuge));
            rise += self.rise(rival, refuge);
        }
        rise < 0.0 && self.attempt(plan)
    }

    /// Swaps two clusters on all the groups that rivalries within them connect to this one.
    fn swap_chain(&mut self, first: (usize, usize), chained: &mut [u8], pass: u8) -> bool {
        let mut is_new = |(group, to): (usize, usize)| {
            std::mem::replace(&mut chained[group * self.k + to], pass) != pass
        };
        if !is_new(first) {
            return false;
        }
        let (mut plan, mut next, mut rise) = (vec![first], 0, 0.0);
        while let Some(&(group, to)) = plan.get(next) {
            (next, rise) = (next + 1, rise + self.rise(group, to));
            let rivals = self.terms.groups.rivals_of(group).filter(|&rival| self.home(rival) == to);
            plan.extend(rivals.map(|rival| (rival, self.home(group))).filter(|&it| is_new(it)));
        }
        rise < 0.0 && self.attempt(plan)
    }

    fn attempt(&mut self, mut plan: Vec<(usize, usize)>) -> bool {
        for (group, cluster) in &mut plan {
            let old = self.home(*group);
            self.shift(*group, std::mem::replace(cluster, old));
        }
        self.keep_or_undo(&plan)
    }

    /// Reassigns each batch exactly while the other groups stay. This finds the rings of moves
    /// among full clusters that [`Self::improve`] cannot.
    pub(super) fn exchange(&mut self, batches: &[Vec<usize>], context: &Context) -> Result<()> {
        let (Terms { groups, sizes, .. }, k) = (self.terms, self.k);
        for batch in batches {
            context.check()?;
            let (size, mut loads) = (groups.size(batch[0]), self.loads.clone());
            let mut costs = Vec::with_capacity(batch.len() * k);
            for &group in batch {
                loads[self.home(group)] -= size;
                costs.extend((0..k).map(|to| match self.clashes_at(group, to) {
                    0 => self.cost_at(group, to),
                    _ => f64::INFINITY,
                }));
            }
            let labels = sizes.left_by(&loads, size).assign(&costs, &mut vec![0.0; k], context)?;
            let plan = batch.iter().zip(labels).map(|(&group, to)| (group, to as usize));
            self.attempt(plan.filter(|&(group, to)| to != self.home(group)).collect());
        }
        Ok(())
    }
}

/// Sets of two groups or more, of one size and with no rivals among them, drawn at random.
pub(super) fn batches(groups: &Groups<'_>, rng: &mut Rng) -> Vec<Vec<usize>> {
    let mut order = Vec::from_iter(0..groups.len());
    order.sort_by_cached_key(|_| rng.seed());
    let (mut ranks, mut taken) = (vec![usize::MAX; groups.len()], Vec::new());
    for &group in &order {
        taken.clear();
        let alike = groups.rivals_of(group).filter(|&it| groups.size(it) == groups.size(group));
        taken.extend(alike.map(|rival| ranks[rival]));
        taken.sort_unstable();
        ranks[group] = taken.iter().fold(0, |free, &rank| free + usize::from(rank == free));
    }
    let kind = |group: usize| (groups.size(group), ranks[group]);
    order.sort_unstable_by_key(|&group| (kind(group), group));
    let alike = order.chunk_by(|&a, &b| kind(a) == kind(b));
    alike.filter(|batch| batch.len() > 1).map(<[usize]>::to_vec).collect()
}

fn below(end: usize, rng: &mut Rng) -> usize {
    (rng.uniform() * end as f64) as usize
}

/// Listens for Ctrl-C once in many quick steps.
pub(super) fn heed(done: usize, context: &Context) -> Result<()> {
    if done % 1024 == 1008 { context.check() } else { Ok(()) }
}
