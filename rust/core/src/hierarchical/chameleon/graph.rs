//! A weighted, undirected graph.

use coterie_kernels::zeroed;

use crate::context::ranges;
use crate::{Context, Result};

/// Vertices whose edges one task lists.
const PAGE: usize = 2048;

/// No vertex, or no group.
pub(super) const NONE: u32 = u32::MAX;

/// One direction of an edge. Its weight is a similarity, and above zero.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Edge {
    pub to: u32,
    pub weight: f32,
}

struct Page {
    starts: Vec<usize>,
    edges: Vec<Edge>,
}

/// Lists of edges, in pages so that threads can build them without a copy.
pub(super) struct Graph {
    pages: Vec<Page>,
    len: usize,
}

impl Graph {
    /// The graph to which `list` appends each vertex's edges, about `degree` of them.
    pub(super) fn build<S>(
        (len, degree): (usize, usize),
        scratch: impl Fn() -> S + Sync,
        list: impl Fn(&mut S, usize, &mut Vec<Edge>) + Sync,
        context: &Context,
    ) -> Result<Self> {
        let pages = context.map_with(ranges(len, PAGE), scratch, |scratch, vertices| {
            let mut edges = Vec::with_capacity(vertices.len() * degree);
            let mut starts = Vec::with_capacity(vertices.len() + 1);
            starts.push(0);
            for vertex in vertices {
                list(scratch, vertex, &mut edges);
                starts.push(edges.len());
            }
            edges.shrink_to_fit();
            Ok(Page { starts, edges })
        })?;
        Ok(Self { pages, len })
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(super) fn edges(&self, vertex: usize) -> &[Edge] {
        let (page, at) = (&self.pages[vertex / PAGE], vertex % PAGE);
        &page.edges[page.starts[at]..page.starts[at + 1]]
    }

    /// A little more than the mean number of edges at a vertex.
    pub(super) fn degree(&self) -> usize {
        self.pages.iter().map(|page| page.edges.len()).sum::<usize>() / self.len + 2
    }

    /// The graph among one group of `groups`, whose vertices are numbered by their places.
    pub(super) fn among(&self, groups: &Groups, group: usize, context: &Context) -> Result<Self> {
        let members = &groups.members[group];
        let list = |(): &mut (), at: usize, edges: &mut Vec<Edge>| {
            for edge in self.edges(members[at] as usize) {
                let (other, to) = groups.places[edge.to as usize];
                if other as usize == group {
                    edges.push(Edge { to, ..*edge });
                }
            }
        };
        Self::build((members.len(), self.degree()), || (), list, context)
    }

    /// The graph in which each of the `pairs` is one vertex, numbered as in `coarse`. The second
    /// of a pair may be [`NONE`].
    pub(super) fn contract(
        &self,
        pairs: &[[u32; 2]],
        coarse: &[u32],
        context: &Context,
    ) -> Result<Self> {
        let scratch = || (zeroed::<f32>(pairs.len()), zeroed::<u32>(pairs.len() + 1));
        let list = |(sums, met): &mut (Vec<f32>, Vec<u32>), at: usize, edges: &mut Vec<Edge>| {
            let mut count = 0;
            // A sum above zero marks a vertex as met, so this one never gets listed.
            sums[at] = 1.0;
            for &vertex in pairs[at].iter().filter(|&&vertex| vertex != NONE) {
                for edge in self.edges(vertex as usize) {
                    let to = coarse[edge.to as usize];
                    let sum = &mut sums[to as usize];
                    met[count] = to;
                    count += usize::from(sum.to_bits() == 0);
                    *sum += edge.weight;
                }
            }
            sums[at] = 0.0;
            let take = |&to: &u32| Edge { to, weight: std::mem::take(&mut sums[to as usize]) };
            edges.extend(met[..count].iter().map(take));
        };
        Self::build((pairs.len(), self.degree() * 3 / 2), scratch, list, context)
    }

    /// The connected components that are left if only edges within a side count.
    pub(super) fn components(&self, sides: &[bool], context: &Context) -> Result<Groups> {
        // Each vertex holds its side until it is reached, and then its component.
        let mut marks = Vec::from_iter(sides.iter().map(|&side| NONE - u32::from(side)));
        let (mut count, mut reached) = (0, Vec::new());
        for start in 0..self.len {
            let side = marks[start];
            if side < NONE - 1 {
                continue;
            }
            marks[start] = count;
            reached.clear();
            reached.push(start as u32);
            let mut next = 0;
            while let Some(&vertex) = reached.get(next) {
                for edge in self.edges(vertex as usize) {
                    if marks[edge.to as usize] == side {
                        marks[edge.to as usize] = count;
                        reached.push(edge.to);
                    }
                }
                next += 1;
                if next % PAGE == 0 {
                    context.check()?;
                }
            }
            count += 1;
        }
        Ok(Groups::new(&marks, count as usize))
    }
}

/// A partition of the vertices.
pub(super) struct Groups {
    pub members: Vec<Vec<u32>>,
    /// The group of each vertex, and its place among the members.
    pub places: Vec<(u32, u32)>,
}

impl Groups {
    pub(super) fn new(groups: &[u32], count: usize) -> Self {
        let mut members = vec![Vec::new(); count];
        let place = |(vertex, &group): (usize, &u32)| {
            members[group as usize].push(vertex as u32);
            (group, members[group as usize].len() as u32 - 1)
        };
        let places = groups.iter().enumerate().map(place).collect();
        Self { members, places }
    }

    #[inline]
    pub(super) fn of(&self, vertex: u32) -> u32 {
        self.places[vertex as usize].0
    }

    /// Moves the members of group `b` to the end of group `a`.
    pub(super) fn join(&mut self, a: usize, b: usize) {
        for vertex in std::mem::take(&mut self.members[b]) {
            self.places[vertex as usize] = (a as u32, self.members[a].len() as u32);
            self.members[a].push(vertex);
        }
    }
}
