//! Merging adjacent clusters, the pair of the highest score first.
//!
//! Each cluster has one entry in a heap, with the best of the partners that existed when the entry
//! was made. An entry whose partner has changed is made anew when it comes to the top.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::ops::AddAssign;

use super::Criterion;
use super::bisection::bisect;
use super::graph::{Graph, Groups};
use crate::{Context, Result};

/// The number and the total weight of some edges.
#[derive(Clone, Copy, Default)]
struct Edges {
    count: f64,
    weight: f64,
}

impl Edges {
    fn one(weight: f32) -> Self {
        Self { count: 1.0, weight: weight.into() }
    }

    fn mean(self) -> f64 {
        self.weight / self.count
    }
}

impl AddAssign for Edges {
    fn add_assign(&mut self, other: Self) {
        self.count += other.count;
        self.weight += other.weight;
    }
}

#[derive(Default)]
struct Cluster {
    size: f64,
    /// The edges that its own bisection cuts or, for Chameleon 2, all its inner edges.
    own: Edges,
    links: BTreeMap<u32, Edges>,
    changed_at: usize,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    /// A vertex on its own has no score, and merges before all else, by the mean weight.
    is_lone: bool,
    score_bits: u64,
    pair: Reverse<[u32; 2]>,
    owner: u32,
    /// The merges made before this entry.
    time: usize,
}

/// How a pair of clusters is scored.
#[derive(Clone, Copy)]
pub(super) struct Scoring {
    pub criterion: Criterion,
    pub alpha: f64,
    pub beta: f64,
}

impl Scoring {
    /// Merges parts until no two are adjacent. Returns a part of each side, and the score.
    pub(super) fn merge(
        self,
        graph: &Graph,
        mut groups: Groups,
        context: &Context,
    ) -> Result<Vec<([u32; 2], f64)>> {
        let count = groups.members.len();
        context.begin("merging parts", count);
        let mut clusters =
            context.map(0..count, |part| self.describe(graph, &groups, part, context))?;
        let mut heap =
            BinaryHeap::from_iter((0..count).filter_map(|at| self.best(&clusters, at, 0)));
        let mut merges = Vec::new();
        while let Some(top) = heap.pop() {
            let (mut owner, [a, b]) = (top.owner as usize, top.pair.0.map(|at| at as usize));
            if clusters[owner].changed_at > top.time {
                continue;
            }
            if clusters[a].changed_at.max(clusters[b].changed_at) <= top.time {
                let score =
                    if top.is_lone { f64::INFINITY } else { f64::from_bits(top.score_bits) };
                merges.push((top.pair.0, score));
                join(&mut clusters, top.pair.0, merges.len());
                if self.criterion == Criterion::Chameleon && !clusters[a].links.is_empty() {
                    groups.join(a, b);
                    clusters[a].own = own_cut(graph, &groups, a, context)?;
                }
                owner = a;
                context.advance(1);
            }
            context.check()?;
            heap.extend(self.best(&clusters, owner, merges.len()));
        }
        Ok(merges)
    }

    fn describe(
        self,
        graph: &Graph,
        groups: &Groups,
        part: usize,
        context: &Context,
    ) -> Result<Cluster> {
        let members = &groups.members[part];
        let (mut inner, mut links) = (Edges::default(), BTreeMap::<_, Edges>::new());
        for edge in members.iter().flat_map(|&vertex| graph.edges(vertex as usize)) {
            let other = groups.of(edge.to);
            let edges =
                if other as usize == part { &mut inner } else { links.entry(other).or_default() };
            *edges += Edges::one(edge.weight);
        }
        let own = match self.criterion {
            Criterion::Chameleon if members.len() > 1 => own_cut(graph, groups, part, context)?,
            _ => Edges { count: inner.count / 2.0, weight: inner.weight / 2.0 },
        };
        Ok(Cluster { size: members.len() as f64, own, links, changed_at: 0 })
    }

    fn best(self, clusters: &[Cluster], owner: usize, time: usize) -> Option<Entry> {
        let (a, owner) = (&clusters[owner], owner as u32);
        let entry = |(&other, &between): (&u32, &Edges)| {
            let b = &clusters[other as usize];
            let is_lone = a.own.count == 0.0 || b.own.count == 0.0;
            let score = if is_lone { between.mean() } else { self.score(a, b, between) };
            let pair = Reverse([owner.min(other), owner.max(other)]);
            Entry { is_lone, score_bits: score.to_bits(), pair, owner, time }
        };
        a.links.iter().map(entry).max()
    }

    fn score(self, a: &Cluster, b: &Cluster, between: Edges) -> f64 {
        let (mean_a, mean_b) = (a.own.mean(), b.own.mean());
        let (connectivity, usual_weight) = match self.criterion {
            Criterion::Chameleon => (
                2.0 * between.weight / (a.own.weight + b.own.weight),
                (a.size * mean_a + b.size * mean_b) / (a.size + b.size),
            ),
            Criterion::Chameleon2 => (
                between.count / a.own.count.min(b.own.count)
                    * (mean_a.min(mean_b) / mean_a.max(mean_b)).powf(self.beta),
                (a.own.weight + b.own.weight) / (a.own.count + b.own.count),
            ),
        };
        // Extreme exponents can give zero times infinity.
        (connectivity * (between.mean() / usual_weight).powf(self.alpha)).max(0.0)
    }
}

/// Makes `b` part of `a`.
fn join(clusters: &mut [Cluster], [a, b]: [u32; 2], time: usize) {
    let gone = Cluster { changed_at: time, ..Cluster::default() };
    let gone = std::mem::replace(&mut clusters[b as usize], gone);
    let mut own = gone.own;
    for (other, edges) in gone.links {
        clusters[other as usize].links.remove(&b);
        if other == a {
            own += edges;
        } else {
            *clusters[other as usize].links.entry(a).or_default() += edges;
            *clusters[a as usize].links.entry(other).or_default() += edges;
        }
    }
    let cluster = &mut clusters[a as usize];
    cluster.own += own;
    (cluster.size, cluster.changed_at) = (cluster.size + gone.size, time);
}

/// The edges that a bisection of one group cuts.
fn own_cut(graph: &Graph, groups: &Groups, group: usize, context: &Context) -> Result<Edges> {
    let inner = graph.among(groups, group, context)?;
    let (sides, mut cut) = (bisect(&inner, context)?, Edges::default());
    let smaller = 2 * sides.iter().filter(|&&side| side).count() < sides.len();
    for vertex in (0..inner.len()).filter(|&vertex| sides[vertex] == smaller) {
        let across = inner.edges(vertex).iter().filter(|edge| sides[edge.to as usize] != smaller);
        across.for_each(|edge| cut += Edges::one(edge.weight));
    }
    Ok(cut)
}
