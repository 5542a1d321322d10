//! The graph of nearest neighbours.

use super::graph::{Edge, Graph, NONE};
use crate::context::chunks;
use crate::distance::Space;
use crate::neighbors::{Index, Neighbor};
use crate::structures::{BitSet, UnionFind};
use crate::{Context, Result};

/// Keeps the weights of very short edges from swamping the others.
const OFFSET: f64 = 0.1;

/// Keeps the weights of very long edges above zero.
const LEAST_WEIGHT: f32 = 1e-25;

/// A neighbour and its distance, in half the space: the upper bits of an `f64` keep its range.
#[derive(Clone, Copy, PartialEq)]
struct Listed {
    to: u32,
    upper_bits: u32,
}

impl Listed {
    fn distance(self) -> f64 {
        f64::from_bits(u64::from(self.upper_bits) << 32)
    }
}

/// The nearest others of each distinct row.
pub(super) struct Neighborhoods {
    /// The vertex of each row. Copies of a row share one.
    pub vertex_of: Vec<u32>,
    lists: Vec<Box<[Listed]>>,
}

impl Neighborhoods {
    pub(super) fn find(space: &Space<'_>, k: usize, context: &Context) -> Result<Self> {
        let (index, len) = (Index::new(space.clone(), context)?, space.n_rows());
        let listed = |found: &Neighbor| Listed {
            to: found.position,
            upper_bits: (space.expand(found.reduced).abs().to_bits() >> 32) as u32,
        };
        let pack = |found: &[Neighbor]| Box::from_iter(found.iter().map(listed));
        let all = BitSet::full(len);
        let mut lists = index.k_nearest(k + 1, (&all, &all), pack, context)?;

        // Distance zero alone makes no copy: under Gower's, a row with blanks can match unlike rows.
        let original = |position: usize| {
            let twins = lists[position].iter().take_while(|twin| twin.upper_bits == 0);
            let mut twins = twins.map(|twin| twin.to as usize);
            twins.find(|&to| to == position || lists[to] == lists[position]).unwrap_or(position)
        };
        let originals = Vec::from_iter((0..len).map(|position| original(position) as u32));
        let distinct = BitSet::from_fn(len, |position| originals[position] as usize == position);
        if distinct.count() < len {
            let lists_a_copy = |position: usize| {
                lists[position].iter().any(|listed| !distinct.contains(listed.to as usize))
            };
            let asking = BitSet::from_fn(len, |at| distinct.contains(at) && lists_a_copy(at));
            let anew = index.k_nearest(k + 1, (&asking, &distinct), pack, context)?;
            asking.iter().zip(anew).for_each(|(position, list)| lists[position] = list);
        }

        let mut by_row = vec![0; len];
        (0..len).for_each(|position| by_row[index.row_at(position)] = originals[position]);
        let (order, vertices) = breadth_first(&lists, &by_row);
        context.map(chunks(&mut lists, 4096), |(first, lists)| {
            for (position, list) in (first..).zip(lists).filter(|(_, list)| !list.is_empty()) {
                let own = list.iter().position(|listed| listed.to as usize == position);
                // The row itself, or else the spare neighbour, goes to the front and is not read.
                let spare = own.unwrap_or(list.len() - 1);
                list[..=spare].rotate_right(1);
                list.iter_mut().for_each(|listed| listed.to = vertices[listed.to as usize]);
            }
            Ok(())
        })?;
        Ok(Self {
            vertex_of: by_row.iter().map(|&position| vertices[position as usize]).collect(),
            lists: order.iter().map(|&at| std::mem::take(&mut lists[at as usize])).collect(),
        })
    }

    pub(super) fn len(&self) -> usize {
        self.lists.len()
    }

    fn of(&self, vertex: usize) -> &[Listed] {
        self.lists[vertex].get(1..).unwrap_or_default()
    }

    /// Joins two vertices if either lists the other or, with `mutual`, if both do. Even then, the
    /// vertices of a component smaller than `stray` keep all the edges that they list.
    ///
    /// A weight is `1 / (OFFSET + distance / usual distance)`.
    pub(super) fn graph(&self, mutual: bool, stray: usize, context: &Context) -> Result<Graph> {
        let (len, sets) = (self.lists.len(), UnionFind::new(self.lists.len()));
        let usual = self.usual_distance();
        let weigh = |listed: Listed| {
            ((usual / (OFFSET * usual + listed.distance())) as f32).max(LEAST_WEIGHT)
        };
        // An edge that is not listed back has a negative weight for now.
        let mark = |(): &mut (), from: usize, edges: &mut Vec<Edge>| {
            for &Listed { to, upper_bits } in self.of(from) {
                // Without a branch, the search is vectorised. No distance has the top bit set.
                let inverted = |back: &Listed| !back.upper_bits * u32::from(back.to == from as u32);
                let back =
                    self.of(to as usize).iter().fold(0, |found, back| found | inverted(back));
                if mutual & (back != 0) & (to < from as u32) {
                    sets.union(from as u32, to);
                }
                let (sign, back) = if back == 0 { (-1.0, 0) } else { (1.0, !back) };
                let weight = sign * weigh(Listed { to, upper_bits: upper_bits.max(back) });
                edges.push(Edge { to, weight });
            }
        };
        let marked = Graph::build((len, self.of(0).len()), || (), mark, context)?;

        let mut sizes = vec![0; len];
        (0..len as u32).for_each(|vertex| sizes[sets.find(vertex) as usize] += 1);
        let keeps_all = |vertex: usize| !mutual || sizes[sets.find(vertex as u32) as usize] < stray;
        let one_sided = || {
            (0..len).filter(|&from| keeps_all(from)).flat_map(|from| {
                let edges = marked.edges(from).iter();
                edges.filter(|edge| edge.weight < 0.0).map(move |edge| (from, edge))
            })
        };
        // Each entry is first a count, then where a vertex's edges end, and at last where they start.
        let mut starts = vec![0; len + 1];
        one_sided().for_each(|(_, edge)| starts[edge.to as usize] += 1);
        (0..len).for_each(|vertex| starts[vertex + 1] += starts[vertex]);
        let mut reversed = vec![Edge::default(); starts[len]];
        for (from, edge) in one_sided() {
            starts[edge.to as usize] -= 1;
            reversed[starts[edge.to as usize]] = Edge { to: from as u32, weight: -edge.weight };
        }
        let list = |(): &mut (), from: usize, edges: &mut Vec<Edge>| {
            let keeps_all = keeps_all(from);
            let own = marked.edges(from).iter();
            let own = own.filter(|edge| keeps_all || edge.weight > 0.0);
            edges.extend(own.map(|edge| Edge { weight: edge.weight.abs(), ..*edge }));
            edges.extend(&reversed[starts[from]..starts[from + 1]]);
        };
        let degree = marked.degree() + reversed.len() / len;
        Graph::build((len, degree), || (), list, context)
    }

    /// The median distance from a vertex to its middle neighbour. One far row would swamp a mean.
    fn usual_distance(&self) -> f64 {
        let middle = |vertex: usize| self.of(vertex).get(self.of(vertex).len() / 2).copied();
        let middles = (0..self.lists.len()).filter_map(middle);
        let mut middles = Vec::from_iter(middles.filter(|listed| listed.upper_bits > 0));
        let Some(last) = middles.len().checked_sub(1) else { return 1.0 };
        middles.select_nth_unstable_by_key(last / 2, |listed| listed.upper_bits).1.distance()
    }
}

/// The positions in the order of a search along the lists, from each of `starts` in turn, and the
/// place of each in that order. It keeps neighbours near in memory, whatever the index was.
fn breadth_first(lists: &[Box<[Listed]>], starts: &[u32]) -> (Vec<u32>, Vec<u32>) {
    let (mut order, mut places) = (Vec::with_capacity(lists.len()), vec![NONE; lists.len()]);
    let mut reach = |position: u32, order: &mut Vec<u32>| {
        if places[position as usize] == NONE {
            places[position as usize] = order.len() as u32;
            order.push(position);
            coterie_kernels::prefetch(&lists[position as usize]);
        }
    };
    let mut next = 0;
    for &start in starts {
        reach(start, &mut order);
        while let Some(&position) = order.get(next) {
            lists[position as usize].iter().for_each(|listed| reach(listed.to, &mut order));
            next += 1;
        }
    }
    (order, places)
}
