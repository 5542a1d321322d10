//! Cutting a connected graph in two, at a low weight and with a quarter or more on each side.
//!
//! Heavy-edge matchings are contracted until the graph is small. That one is cut from several
//! starts, and the best cut is carried back, with Fiduccia–Mattheyses passes at every level.

use std::collections::BinaryHeap;

use super::graph::{Graph, NONE};
use crate::{Context, Result};

/// A graph of this many vertices is not contracted.
const COARSEST: usize = 32;

/// Starts on the coarsest graph.
const STARTS: usize = 4;

/// The most passes on one level.
const PASSES: usize = 4;

/// The side of each vertex. The graph has two vertices or more.
pub(super) fn bisect(graph: &Graph, context: &Context) -> Result<Vec<bool>> {
    Ok(Level { graph, sizes: &vec![1; graph.len()], total: graph.len() }.bisect(context)?.sides)
}

#[derive(Clone, Copy)]
struct Level<'a> {
    graph: &'a Graph,
    /// The original vertices in each vertex, and in all.
    sizes: &'a [u32],
    total: usize,
}

struct Cut {
    sides: Vec<bool>,
    /// Every vertex with an edge across the cut, and maybe others.
    border: Vec<u32>,
    /// The vertices that the smaller side lacks, and the weight cut: lower is better.
    cost: (usize, f64),
}

impl Level<'_> {
    fn bisect(self, context: &Context) -> Result<Cut> {
        let len = self.graph.len();
        let (pairs, coarse) = if len > COARSEST { self.matching() } else { Default::default() };
        if len <= COARSEST || pairs.len() > len - len / 16 {
            return self.grow(context);
        }
        let size_of = |vertex: u32| self.sizes.get(vertex as usize).copied().unwrap_or(0);
        let sizes = Vec::from_iter(pairs.iter().map(|&[a, b]| size_of(a) + size_of(b)));
        let graph = &self.graph.contract(&pairs, &coarse, context)?;
        let cut = Level { graph, sizes: &sizes, ..self }.bisect(context)?;
        let sides = coarse.iter().map(|&vertex| cut.sides[vertex as usize]).collect();
        let border = cut.border.iter().flat_map(|&vertex| pairs[vertex as usize]);
        self.refine(sides, border.filter(|&vertex| vertex != NONE).collect(), context)
    }

    /// Pairs each vertex with the free neighbour of the heaviest edge for its size. Returns the
    /// pairs, and the pair of each vertex.
    fn matching(self) -> (Vec<[u32; 2]>, Vec<u32>) {
        // Small vertices leave room to move within the balance.
        let (len, largest) = (self.graph.len(), (self.total / 12) as u32);
        let (mut pairs, mut coarse) = (Vec::with_capacity(len * 5 / 8), vec![NONE; len]);
        // One over the size, or zero once matched.
        let mut appeal = Vec::from_iter(self.sizes.iter().map(|&size| 1.0 / size as f32));
        for vertex in 0..len {
            if coarse[vertex] != NONE {
                continue;
            }
            let rank = |weight: f32, to: u32| u64::from(weight.to_bits()) << 32 | u64::from(!to);
            let edges = self.graph.edges(vertex).iter();
            let ranks = edges.map(|edge| rank(edge.weight * appeal[edge.to as usize], edge.to));
            let best = ranks.max().filter(|best| best >> 32 != 0).map(|best| !(best as u32));
            let mate = best.filter(|&to| self.sizes[vertex] + self.sizes[to as usize] <= largest);
            for member in [vertex as u32].into_iter().chain(mate) {
                (coarse[member as usize], appeal[member as usize]) = (pairs.len() as u32, 0.0);
            }
            pairs.push([vertex as u32, mate.unwrap_or(NONE)]);
        }
        (pairs, coarse)
    }

    /// The best of the cuts that grow from single vertices.
    fn grow(self, context: &Context) -> Result<Cut> {
        let (len, starts) = (self.graph.len(), STARTS.min(self.graph.len()));
        let from = |start: usize| {
            let seed = start * (len - 1) / (starts - 1);
            let near = self.graph.edges(seed).iter().map(|edge| edge.to);
            let sides = (0..len).map(|vertex| vertex == seed).collect();
            self.refine(sides, near.chain([seed as u32]).collect(), context)
        };
        (1..starts).try_fold(from(0)?, |best, start| {
            from(start).map(|cut| if cut.cost < best.cost { cut } else { best })
        })
    }

    fn refine(self, sides: Vec<bool>, border: Vec<u32>, context: &Context) -> Result<Cut> {
        let sizes = self.sizes.iter().zip(&sides);
        let second: usize = sizes.map(|(&size, &side)| size as usize * usize::from(side)).sum();
        let mut refiner = Refiner {
            level: self,
            totals: [self.total - second, second],
            states: vec![State::Unseen; sides.len()],
            gains: coterie_kernels::zeroed(sides.len()),
            queues: Default::default(),
            cut: Cut { sides, border, cost: (0, 0.0) },
        };
        for _ in 0..PASSES {
            if !refiner.pass(context)? {
                break;
            }
        }
        Ok(refiner.cut)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Unseen,
    Queued,
    Moved,
}

struct Refiner<'a> {
    level: Level<'a>,
    cut: Cut,
    totals: [usize; 2],
    states: Vec<State>,
    /// What moving a queued vertex would take off the cut.
    gains: Vec<f64>,
    /// The [`Self::key`]s of each side, outdated ones among them.
    queues: [BinaryHeap<u64>; 2],
}

impl Refiner<'_> {
    /// Moves the vertex of best gain, again and again and each at most once, and keeps the best
    /// prefix of those moves. Returns whether there was one.
    fn pass(&mut self, context: &Context) -> Result<bool> {
        let (graph, mut weight) = (self.level.graph, 0.0);
        let mut border = std::mem::take(&mut self.cut.border);
        border.retain(|&vertex| {
            let across = self.weigh(vertex as usize);
            weight += across / 2.0;
            self.states[vertex as usize] = if across > 0.0 { State::Queued } else { State::Unseen };
            across > 0.0
        });
        self.queues.iter_mut().for_each(BinaryHeap::clear);
        border.iter().for_each(|&vertex| self.queue(vertex as usize));
        context.check()?;

        let patience = (graph.len() / 4).clamp(12, 50);
        let (mut moves, mut kept) = (Vec::new(), 0);
        self.cut.cost = (self.lack(), weight);
        while let Some(vertex) = self.best_move().filter(|_| moves.len() < kept + patience) {
            weight -= self.gains[vertex];
            self.flip(vertex);
            self.states[vertex] = State::Moved;
            moves.push(vertex);
            for edge in graph.edges(vertex) {
                let to = edge.to as usize;
                match self.states[to] {
                    State::Moved => continue,
                    State::Unseen => {
                        self.weigh(to);
                        self.states[to] = State::Queued;
                        border.push(edge.to);
                    }
                    State::Queued => {
                        let is_across = self.cut.sides[to] != self.cut.sides[vertex];
                        self.gains[to] +=
                            f64::from(edge.weight) * if is_across { 2.0 } else { -2.0 };
                    }
                }
                self.queue(to);
            }
            // Rounding is no progress.
            if (self.lack(), weight * (1.0 + 1e-6)) < self.cut.cost {
                (self.cut.cost, kept) = ((self.lack(), weight), moves.len());
            }
            if moves.len() % 1024 == 0 {
                context.check()?;
            }
        }
        moves[kept..].iter().for_each(|&vertex| self.flip(vertex));
        self.cut.border = border;
        Ok(kept > 0)
    }

    /// Sets a vertex's gain, and returns the weight of its edges across the cut.
    fn weigh(&mut self, vertex: usize) -> f64 {
        let (sides, mut across, mut all) = (&self.cut.sides, 0.0, 0.0);
        for edge in self.level.graph.edges(vertex) {
            let is_across = sides[edge.to as usize] != sides[vertex];
            across += f64::from(edge.weight) * f64::from(is_across);
            all += f64::from(edge.weight);
        }
        self.gains[vertex] = 2.0 * across - all;
        across
    }

    /// Greater for a greater gain, and then for a lower vertex.
    fn key(&self, vertex: usize) -> u64 {
        let bits = (self.gains[vertex] as f32).to_bits();
        let rising = if bits >> 31 == 1 { !bits } else { bits | 1 << 31 };
        u64::from(rising) << 32 | u64::from(!(vertex as u32))
    }

    fn queue(&mut self, vertex: usize) {
        let key = self.key(vertex);
        self.queues[usize::from(self.cut.sides[vertex])].push(key);
    }

    /// The better of each side's best vertex, if that side can spare it.
    fn best_move(&mut self) -> Option<usize> {
        let vertex_of = |key: u64| !(key as u32) as usize;
        let mut best = None;
        for side in 0..2 {
            while let Some(&key) = self.queues[side].peek() {
                let vertex = vertex_of(key);
                if self.states[vertex] == State::Queued && key == self.key(vertex) {
                    let left = self.totals[side] - self.level.sizes[vertex] as usize;
                    best = best.max((left >= self.least()).then_some(key));
                    break;
                }
                self.queues[side].pop();
            }
        }
        best.map(vertex_of)
    }

    fn flip(&mut self, vertex: usize) {
        let (side, size) = (usize::from(self.cut.sides[vertex]), self.level.sizes[vertex] as usize);
        self.totals[side] -= size;
        self.totals[1 - side] += size;
        self.cut.sides[vertex] ^= true;
    }

    fn least(&self) -> usize {
        self.level.total.div_ceil(4)
    }

    fn lack(&self) -> usize {
        self.least().saturating_sub(self.totals[0].min(self.totals[1]))
    }
}

#[cfg(test)]
mod tests {
    use super::super::graph::Edge;
    use super::*;
    use crate::rng::Rng;

    type Edges = [(usize, usize, f32)];

    fn weight_cut(edges: &Edges, side: impl Fn(usize) -> bool) -> f32 {
        edges.iter().filter(|edge| side(edge.0) != side(edge.1)).map(|edge| edge.2).sum()
    }

    /// The weight of the cut found, once it is seen to be balanced.
    fn found(len: usize, edges: &Edges) -> f32 {
        let mut lists = vec![Vec::new(); len];
        for &(a, b, weight) in edges {
            lists[a].push(Edge { to: b as u32, weight });
            lists[b].push(Edge { to: a as u32, weight });
        }
        let list = |(): &mut (), at: usize, out: &mut Vec<Edge>| out.extend(&lists[at]);
        let graph = Graph::build((len, 4), || (), list, &Context::new()).unwrap();
        let sides = bisect(&graph, &Context::new()).unwrap();
        let second = sides.iter().filter(|&&side| side).count();
        assert!(4 * second.min(len - second) >= len);
        weight_cut(edges, |vertex| sides[vertex])
    }

    #[test]
    fn small_graphs_are_nearly_always_cut_as_by_brute_force() {
        let (mut rng, mut best) = (Rng::new(0, 0), 0);
        let mut below = |limit: usize| (rng.uniform() * limit as f64) as usize;
        for len in (2..=14).cycle().take(260) {
            let mut edges = Vec::new();
            for b in 1..len {
                let (parent, odds) = (below(b), 2 + below(4));
                for a in 0..b {
                    if a == parent || below(odds) == 0 {
                        edges.push((a, b, 1.0 + below(4) as f32));
                    }
                }
            }
            let balanced = |mask: &u32| (len..=3 * len).contains(&(4 * mask.count_ones() as usize));
            let cuts = (0..1 << len).filter(balanced);
            let cuts = cuts.map(|mask| weight_cut(&edges, |vertex| mask >> vertex & 1 == 1));
            let (found, least) = (found(len, &edges), cuts.fold(f32::MAX, f32::min));
            assert!((least..=1.5 * least).contains(&found), "{found} for {least}");
            best += usize::from(found == least);
        }
        assert!(best >= 247, "{best} of 260");
    }

    #[test]
    fn a_lattice_is_cut_along_its_weak_seam() {
        let along = (0..50 * 199).map(|at| (at, at + 50, if at / 50 == 70 { 0.25 } else { 1.0 }));
        let across = (0..50 * 200).filter(|at| at % 50 > 0).map(|at| (at - 1, at, 1.0));
        assert_eq!(found(50 * 200, &Vec::from_iter(along.chain(across))), 12.5);
    }

    #[test]
    fn a_star_that_no_matching_shrinks_loses_a_quarter_of_its_rays() {
        assert_eq!(found(4000, &Vec::from_iter((1..4000).map(|ray| (0, ray, 1.0)))), 1000.0);
    }
}
