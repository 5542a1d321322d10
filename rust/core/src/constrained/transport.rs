//! The cheapest way to give each of many items to one of a few sinks, within limits on their counts.
//!
//! Each sink has a price, and each item sits where its cost plus the price is least. While a sink
//! holds more than its quota, one item is passed along the cheapest chain of sinks to one that
//! holds less, and the prices change so that the rule still holds. These are successive shortest
//! paths on a graph of the sinks alone (Tokuyama and Nakano 1995), so the result is exact. One
//! more node, the *hub*, moves quotas between their limits.
//!
//! It takes O(n k) to place the items, and O(k²) at most for each that the first prices misplace.
//! Prices from a similar problem misplace few.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use coterie_kernels::prefetch;

use crate::context::{chunks, task_rows};
use crate::error::require;
use crate::{Context, Result};

/// Why no assignment exists.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Infeasible {
    /// Every sink is forbidden to this item.
    Stranded {
        /// The item.
        item: usize,
    },
    /// More items can go only to these sinks than they may hold.
    Crowded {
        /// The sinks.
        sinks: Vec<usize>,
        /// The items that can go nowhere else.
        items: usize,
        /// The sum of the sinks' greatest counts.
        room: usize,
    },
    /// Fewer items can go to these sinks than they must hold.
    Starved {
        /// The sinks.
        sinks: Vec<usize>,
        /// The items that can go to any of them.
        items: usize,
        /// The sum of the sinks' least counts.
        need: usize,
    },
}

/// The sink of each item, or why there is none.
pub type Outcome = std::result::Result<Vec<u32>, Infeasible>;

/// Assigns items at the least total cost, with each sink's count from `least` to `most`.
///
/// `costs` has one row for each item and one column for each sink. A cost is finite, or infinite to
/// forbid the pair. `prices` are a first guess, such as zeros, and are replaced on success by those
/// under which each item is in its cheapest sink: above zero only for a sink at its greatest count,
/// and below zero only for one at its least.
pub fn assign(
    costs: &[f64],
    (least, most): (&[usize], &[usize]),
    prices: &mut [f64],
    context: &Context,
) -> Result<Outcome> {
    let k = prices.len();
    require!(
        k > 0 && least.len() == k && most.len() == k && costs.len().is_multiple_of(k),
        "costs",
        "must have one column for each price and each pair of limits"
    );
    require!(prices.iter().all(|price| price.is_finite()), "prices", "must be finite");
    require!(least.iter().zip(most).all(|(a, b)| a <= b), "min_size", "is above max_size");
    let len = costs.len() / k;
    let total = |counts: &[usize]| counts.iter().fold(0, |sum: usize, &n| sum.saturating_add(n));
    let (need, room) = (total(least), total(most));
    if need > len {
        return Ok(Err(Infeasible::Starved { sinks: (0..k).collect(), items: len, need }));
    }
    if room < len {
        return Ok(Err(Infeasible::Crowded { sinks: (0..k).collect(), items: len, room }));
    }
    let labels = cheapest_sinks(costs, prices, context)?;
    if let Some(item) = labels.iter().position(|&sink| sink == NOWHERE) {
        return Ok(Err(Infeasible::Stranded { item }));
    }
    let mut counts = vec![0; k];
    labels.iter().for_each(|&sink| counts[sink as usize] += 1);
    let most = Vec::from_iter(most.iter().map(|&most| most.min(len)));
    let quota = |sink: usize| match prices[sink].partial_cmp(&0.0) {
        Some(Ordering::Greater) => most[sink],
        Some(Ordering::Less) => least[sink],
        _ => counts[sink].clamp(least[sink], most[sink]),
    };
    let quotas = Vec::from_iter((0..k).map(quota));
    if quotas == counts {
        return Ok(Ok(labels));
    }
    let mut excess = Vec::from_iter((0..k).map(|at| counts[at] as isize - quotas[at] as isize));
    excess.push(-excess.iter().sum::<isize>());
    let mut network = Network {
        moves: Moves::new(costs, labels, &counts, context)?,
        limits: (least, &most),
        quotas,
        excess,
        prices: [prices, &[0.0][..]].concat(),
        distances: vec![0.0; k + 1],
        before: vec![(0, 0.0); k + 1],
        open: Vec::new(),
        settled: vec![false; k + 1],
    };
    if let Some(cause) = network.balance(context)? {
        return Ok(Err(cause));
    }
    for (sink, price) in prices.iter_mut().enumerate() {
        // Rounding must not leave a price on a limit that is not reached.
        let (found, count) = (network.prices[sink], network.quotas[sink]);
        let binds = if found > 0.0 { count == most[sink] } else { count == least[sink] };
        *price = if binds { found } else { 0.0 };
    }
    Ok(Ok(network.moves.labels))
}

const NOWHERE: u32 = u32::MAX;

/// For each item, the sink of least cost plus price; the lower on a tie.
fn cheapest_sinks(costs: &[f64], prices: &[f64], context: &Context) -> Result<Vec<u32>> {
    let k = prices.len();
    let mut labels = vec![0; costs.len() / k];
    context.map(chunks(&mut labels, task_rows(2 * k)), |(start, labels)| {
        for (label, costs) in labels.iter_mut().zip(costs[start * k..].chunks_exact(k)) {
            let (mut best, mut lowest) = (NOWHERE, f64::INFINITY);
            for (sink, (cost, price)) in costs.iter().zip(prices).enumerate() {
                let priced = cost + price;
                best = std::hint::select_unpredictable(priced < lowest, sink as u32, best);
                lowest = lesser(priced, lowest);
            }
            *label = best;
        }
        Ok(())
    })?;
    Ok(labels)
}

/// One instruction, where `f64::min` takes several to treat NaN.
#[inline]
fn lesser(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}

/// The least that it adds to the cost to move one of a sink's members to each sink.
fn find_floors(costs: &[f64], (sink, members): (usize, &[u32]), floors: &mut [f64]) {
    let row = |item: u32| &costs[item as usize * floors.len()..][..floors.len()];
    let mut found = vec![f64::INFINITY; floors.len()];
    for (at, &item) in members.iter().enumerate() {
        members.get(at + 8).inspect(|&&ahead| prefetch(row(ahead)));
        let (costs, own) = (row(item), row(item)[sink]);
        found.iter_mut().zip(costs).for_each(|(floor, cost)| *floor = lesser(cost - own, *floor));
    }
    floors.copy_from_slice(&found);
}

/// What it adds to the cost to move an item. The cheapest is the greatest, for the heap.
#[derive(Clone, Copy, PartialEq)]
struct Move {
    rise: f64,
    item: u32,
}

impl Eq for Move {}

impl Ord for Move {
    fn cmp(&self, other: &Self) -> Ordering {
        other.rise.total_cmp(&self.rise).then(other.item.cmp(&self.item))
    }
}

impl PartialOrd for Move {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// The cheapest moves from one sink to another, listed only once a path wants one.
#[derive(Clone, Default)]
struct Queue {
    /// It may still hold items that have left.
    heap: BinaryHeap<Move>,
    /// No move that is missing from the heap is cheaper.
    horizon: f64,
    /// Moves that were listed last time.
    listed: usize,
}

/// Where the items are, and the cheapest move between each two sinks.
struct Moves<'a> {
    costs: &'a [f64],
    k: usize,
    labels: Vec<u32>,
    members: Vec<Vec<u32>>,
    /// Where each item is among the members of its sink.
    places: Vec<u32>,
    /// From each sink to each, a rise that no move is below.
    floors: Vec<f64>,
    queues: Vec<Queue>,
}

impl<'a> Moves<'a> {
    fn new(
        costs: &'a [f64],
        labels: Vec<u32>,
        counts: &[usize],
        context: &Context,
    ) -> Result<Self> {
        let k = counts.len();
        let bytes = (k * k).saturating_mul(8 + size_of::<Queue>()).saturating_add(8 * labels.len());
        context.reserve(bytes, "keeping to the limits on size", "ask for fewer clusters")?;
        let mut members = Vec::from_iter(counts.iter().map(|&count| Vec::with_capacity(count)));
        let places = Vec::from_iter(labels.iter().zip(0..).map(|(&sink, item)| {
            members[sink as usize].push(item);
            members[sink as usize].len() as u32 - 1
        }));
        let mut floors = vec![f64::INFINITY; k * k];
        let sinks_in_task = (task_rows(2 * k) * k / labels.len().max(1)).max(1);
        context.map(chunks(&mut floors, k * sinks_in_task), |(start, floors)| {
            for (sink, floors) in (start / k..).zip(floors.chunks_mut(k)) {
                find_floors(costs, (sink, &members[sink]), floors);
            }
            Ok(())
        })?;
        let queues = floors.iter().map(|&horizon| Queue { horizon, ..Queue::default() }).collect();
        Ok(Self { costs, k, labels, members, places, floors, queues })
    }

    /// The cheapest move, to which the floor is raised.
    fn cheapest(&mut self, from: usize, to: usize) -> Option<Move> {
        let queue = &mut self.queues[from * self.k + to];
        while queue.heap.peek().is_some_and(|top| self.labels[top.item as usize] != from as u32) {
            queue.heap.pop();
        }
        if queue.heap.is_empty() && queue.horizon < f64::INFINITY {
            let mut moves = Vec::from_iter(self.members[from].iter().map(|&item| {
                let costs = &self.costs[item as usize * self.k..];
                Move { rise: costs[to] - costs[from], item }
            }));
            moves.retain(|found| found.rise < f64::INFINITY);
            queue.listed = (4 * queue.listed).max(8 + moves.len() / 16).min(moves.len());
            queue.horizon = f64::INFINITY;
            if queue.listed < moves.len() {
                queue.horizon = moves.select_nth_unstable_by(queue.listed, |a, b| b.cmp(a)).1.rise;
            }
            queue.heap = moves[..queue.listed].to_vec().into();
        }
        let top = queue.heap.peek().copied();
        self.floors[from * self.k + to] = top.map_or(f64::INFINITY, |top| top.rise);
        top
    }

    fn shift(&mut self, item: u32, to: usize) {
        let (at, k) = (item as usize, self.k);
        let (from, place) = (self.labels[at] as usize, self.places[at]);
        self.members[from].swap_remove(place as usize);
        if let Some(&last) = self.members[from].get(place as usize) {
            self.places[last as usize] = place;
        }
        (self.labels[at], self.places[at]) = (to as u32, self.members[to].len() as u32);
        self.members[to].push(item);
        // The floors of its old sink stay true, and making them tight now saves a search.
        if self.members[from].len() * 8 <= k {
            find_floors(self.costs, (from, &self.members[from]), &mut self.floors[from * k..][..k]);
        } else {
            self.cheapest(from, to);
        }
        let costs = &self.costs[at * k..][..k];
        for next in (0..k).filter(|&next| next != to) {
            let (rise, pair) = (costs[next] - costs[to], to * k + next);
            if rise < self.queues[pair].horizon {
                self.queues[pair].heap.push(Move { rise, item });
            }
            self.floors[pair] = lesser(rise, self.floors[pair]);
        }
    }
}

/// The sinks and, last, the hub, whose price stays zero.
struct Network<'a> {
    moves: Moves<'a>,
    limits: (&'a [usize], &'a [usize]),
    quotas: Vec<usize>,
    /// Items beyond each sink's quota; for the hub, quotas beyond the items.
    excess: Vec<isize>,
    prices: Vec<f64>,
    distances: Vec<f64>,
    /// The step by which each node was reached: from where, and at what rise.
    before: Vec<(usize, f64)>,
    settled: Vec<bool>,
    open: Vec<usize>,
}

impl Network<'_> {
    /// Passes on every excess, or says why one cannot be.
    fn balance(&mut self, context: &Context) -> Result<Option<Infeasible>> {
        let (mut path, mut targets, mut searches) = (Vec::new(), Vec::new(), 0usize);
        let between_checks = (100_000 / self.excess.len().pow(2)).max(1);
        while self.excess.iter().any(|&excess| excess > 0) {
            searches += 1;
            if searches.is_multiple_of(between_checks) {
                context.check()?;
            }
            self.search(&mut targets);
            let Some(&farthest) = targets.last() else { return Ok(Some(self.cause())) };
            self.reprice(self.distances[farthest]);
            for &target in &targets {
                while self.push(target, &mut path) {}
            }
        }
        Ok(None)
    }

    /// By how much a step to or from the hub can change a quota.
    fn slack(&self, from: usize, to: usize) -> usize {
        if to == self.quotas.len() {
            self.limits.1[from] - self.quotas[from]
        } else {
            self.quotas[to] - self.limits.0[to]
        }
    }

    /// Lists the nodes that are short of items, nearest first, by Dijkstra's algorithm on the
    /// floors from all nodes that have too many.
    fn search(&mut self, targets: &mut Vec<usize>) {
        let hub = self.quotas.len();
        let n_short = self.excess.iter().filter(|&&excess| excess < 0).count();
        targets.clear();
        self.settled.fill(false);
        self.open.clear();
        self.open.extend(0..=hub);
        for (node, &excess) in self.excess.iter().enumerate() {
            self.distances[node] = if excess > 0 { 0.0 } else { f64::INFINITY };
            self.before[node] = (node, 0.0);
        }
        let mut nearest = self.excess.iter().position(|&excess| excess > 0);
        while let Some(place) = nearest.take() {
            let from = self.open.remove(place);
            self.settled[from] = true;
            targets.extend((self.excess[from] < 0).then_some(from));
            if targets.len() == n_short {
                return;
            }
            let (reached, price) = (self.distances[from], self.prices[from]);
            let mut shortest = f64::INFINITY;
            for (place, &to) in self.open.iter().enumerate() {
                let rise = if from != hub && to != hub {
                    self.moves.floors[from * hub + to]
                } else if self.slack(from, to) > 0 {
                    0.0
                } else {
                    f64::INFINITY
                };
                let step = rise + (self.prices[to] - price);
                let distance = reached + if step > 0.0 { step } else { 0.0 };
                if distance < self.distances[to] {
                    (self.distances[to], self.before[to]) = (distance, (from, rise));
                }
                if self.distances[to] < shortest {
                    (nearest, shortest) = (Some(place), self.distances[to]);
                }
            }
        }
    }

    /// Makes every step of the shortest paths up to this length free.
    fn reprice(&mut self, length: f64) {
        let to_hub = lesser(self.distances[self.quotas.len()], length);
        for (price, &distance) in self.prices.iter_mut().zip(&self.distances) {
            *price += to_hub - lesser(distance, length);
        }
    }

    /// Moves items along the path to `target`, and says whether each step was still free.
    fn push(&mut self, target: usize, path: &mut Vec<(usize, usize, u32)>) -> bool {
        let hub = self.quotas.len();
        let (mut amount, mut to) = (self.excess[target].unsigned_abs(), target);
        path.clear();
        while amount > 0 && self.before[to].0 != to {
            let (from, rise) = self.before[to];
            let (item, most) = if from == hub || to == hub {
                (NOWHERE, self.slack(from, to))
            } else {
                let found = self.moves.cheapest(from, to).filter(|found| found.rise <= rise);
                found.map_or((NOWHERE, 0), |found| (found.item, 1))
            };
            path.push((from, to, item));
            (amount, to) = (amount.min(most), from);
        }
        let (source, amount) = (to, amount.min(self.excess[to].unsigned_abs()));
        if amount == 0 {
            return false;
        }
        for &(from, to, item) in path.iter() {
            if to == hub {
                self.quotas[from] += amount;
            } else if from == hub {
                self.quotas[to] -= amount;
            } else {
                self.moves.shift(item, to);
            }
        }
        self.excess[source] -= amount as isize;
        self.excess[target] += amount as isize;
        true
    }

    /// What a failed search proves: no item can leave the sinks that it reached.
    fn cause(&self) -> Infeasible {
        let hub = self.quotas.len();
        let sinks = Vec::from_iter((0..hub).filter(|&at| self.settled[at] != self.settled[hub]));
        let items = sinks.iter().map(|&sink| self.moves.members[sink].len()).sum();
        let limit = sinks.iter().map(|&sink| self.quotas[sink]).sum();
        if self.settled[hub] {
            Infeasible::Starved { sinks, items, need: limit }
        } else {
            Infeasible::Crowded { sinks, items, room: limit }
        }
    }
}
