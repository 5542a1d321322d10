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
        before: vec![0; k + 1],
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
                for &item in &members[sink] {
                    let costs = &costs[item as usize * k..][..k];
                    let own = costs[sink];
                    for (floor, cost) in floors.iter_mut().zip(costs) {
                        *floor = lesser(cost - own, *floor);
                    }
                }
            }
            Ok(())
        })?;
        let queues = floors.iter().map(|&horizon| Queue { horizon, ..Queue::default() }).collect();
        Ok(Self { costs, k, labels, members, places, floors, queues })
    }

    /// The item whose move is at the floor. If there is none, the floor is raised to the truth.
    fn at_floor(&mut self, from: usize, to: usize) -> Option<u32> {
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
        let (top, floor) = (queue.heap.peek(), &mut self.floors[from * self.k + to]);
        let promised = std::mem::replace(floor, top.map_or(f64::INFINITY, |top| top.rise));
        top.filter(|top| top.rise <= promised).map(|top| top.item)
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
        self.at_floor(from, to);
        let costs = &self.costs[at * k..][..k];
        for next in (0..k).filter(|&next| next != to) {
            let (rise, pair) = (costs[next] - costs[to], to * k + next);
            if rise < self.queues[pair].horizon {
                self.queues[pair].heap.push(Move { rise, item });
                self.floors[pair] = lesser(rise, self.floors[pair]);
            }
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
    before: Vec<usize>,
    settled: Vec<bool>,
}

impl Network<'_> {
    /// Passes on every excess, or says why one cannot be.
    fn balance(&mut self, context: &Context) -> Result<Option<Infeasible>> {
        let (mut path, mut searches) = (Vec::new(), 0usize);
        // Sources take turns: one drained alone would push items far, for others to push back.
        while self.excess.iter().any(|&excess| excess > 0) {
            for source in 0..self.excess.len() {
                if self.excess[source] > 0 {
                    searches += 1;
                    if searches.is_multiple_of(32) {
                        context.check()?;
                    }
                    let Some(target) = self.search(source) else { return Ok(Some(self.cause())) };
                    self.reprice(target);
                    self.push((source, target), &mut path);
                }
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

    /// The nearest node that is short of items, by Dijkstra's algorithm on the floors.
    fn search(&mut self, source: usize) -> Option<usize> {
        let hub = self.quotas.len();
        self.distances.fill(f64::INFINITY);
        self.settled.fill(false);
        self.distances[source] = 0.0;
        let mut from = source;
        while self.excess[from] >= 0 {
            self.settled[from] = true;
            let (reached, price) = (self.distances[from], self.prices[from]);
            let (mut nearest, mut shortest) = (None, f64::INFINITY);
            for to in 0..=hub {
                if self.settled[to] {
                    continue;
                }
                let rise = if from != hub && to != hub {
                    self.moves.floors[from * hub + to]
                } else if self.slack(from, to) > 0 {
                    0.0
                } else {
                    f64::INFINITY
                };
                let distance = reached + (rise + (self.prices[to] - price)).max(0.0);
                if distance < self.distances[to] {
                    (self.distances[to], self.before[to]) = (distance, from);
                }
                let ends_a_tie = nearest.is_some() && self.distances[to] == shortest;
                if self.distances[to] < shortest || (ends_a_tie && self.excess[to] < 0) {
                    (nearest, shortest) = (Some(to), self.distances[to]);
                }
            }
            from = nearest?;
        }
        Some(from)
    }

    /// Makes every step of the path to `target` free.
    fn reprice(&mut self, target: usize) {
        let length = self.distances[target];
        let to_hub = lesser(self.distances[self.quotas.len()], length);
        for (price, &distance) in self.prices.iter_mut().zip(&self.distances) {
            *price += to_hub - lesser(distance, length);
        }
    }

    /// Moves items along the path, unless one of its floors turns out too low.
    fn push(&mut self, (source, target): (usize, usize), path: &mut Vec<(usize, usize, u32)>) {
        let hub = self.quotas.len();
        let (mut amount, mut to) = (self.excess[source].min(-self.excess[target]) as usize, target);
        path.clear();
        while to != source {
            let from = self.before[to];
            let (item, most) = if from == hub || to == hub {
                (NOWHERE, self.slack(from, to))
            } else {
                self.moves.at_floor(from, to).map_or((NOWHERE, 0), |item| (item, 1))
            };
            path.push((from, to, item));
            (amount, to) = (amount.min(most), from);
        }
        if amount == 0 {
            return;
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
