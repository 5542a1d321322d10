//! Clusters that may merge only along given edges.
//!
//! As in scikit-learn, linkages with centres measure between the centres, and the others know only
//! the edges: two edges to the same cluster blend, and one alone keeps its length.

use coterie_kernels::{Rows, TILE};

use super::centroids::centred;
use super::{Method, Store};
use crate::context::{ranges, task_rows};
use crate::data::{SparseRows, Weights};
use crate::distance::Space;
use crate::error::require;
use crate::neighbors::spanning_tree;
use crate::structures::{Merge, UnionFind, sorted_by_height};
use crate::{Context, Result};

const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Edge {
    /// The exclusive or of its two clusters, so that either gives the other; zero once it is gone.
    ends: u32,
    length: f64,
}

pub(super) struct Graph {
    pub n_components: usize,
    rows: Vec<u32>,
    edges: Vec<Edge>,
    /// The edges of each cluster, with some that are gone.
    incident: Vec<Vec<u32>>,
    /// While two clusters merge, the edge from the first to each of its neighbours.
    edge_to: Vec<u32>,
    /// One after another, and their width; none unless the linkage has centres.
    centres: (Vec<f64>, usize),
    weights: Vec<f64>,
    method: Method,
}

impl Graph {
    pub(super) fn new(
        space: &Space<'_>,
        connectivity: SparseRows<'_>,
        weights: &Weights<'_>,
        method: Method,
        context: &Context,
    ) -> Result<Self> {
        let (len, shape) = (space.n_rows(), (connectivity.n_rows(), connectivity.width()));
        require!(
            shape == (len, len),
            "connectivity",
            "has shape {shape:?}, but there are {len} rows"
        );
        let stored = connectivity.mean_stored() * len;
        require!(stored + len < NONE as usize, "connectivity", "has too many edges");
        context.reserve(80 * stored, "the connectivity graph", "give it fewer edges")?;
        let rows = Vec::from_iter(0..len as u32);
        let centres = match space {
            Space::Vectors(vectors) if method.has_centres() => {
                (centred(vectors, &rows, context)?, vectors.matrix().width())
            }
            _ => (Vec::new(), 0),
        };
        require!(
            centres.1 > 0 || !method.has_centres(),
            "connectivity",
            "needs dense rows for Ward, centroid and median linkage"
        );

        let (mut later, sets, mut n_components) = (vec![Vec::new(); len], UnionFind::new(len), len);
        for a in 0..len {
            for (b, _) in connectivity.row(a).filter(|&(b, value)| b != a && value != 0.0) {
                later[a.min(b)].push(a.max(b) as u32);
                n_components -= usize::from(sets.union(a as u32, b as u32));
            }
        }
        if n_components > 1 {
            let bridges = spanning_tree(space, context)?
                .into_iter()
                .filter(|edge| sets.union(edge.a, edge.b));
            bridges.for_each(|edge| later[edge.a as usize].push(edge.b));
        }
        for targets in &mut later {
            targets.sort_unstable();
            targets.dedup();
        }
        let lengths = match method.has_centres() {
            true => Vec::new(),
            false => lengths(space, &later, context)?,
        };
        let (mut edges, mut incident) = (Vec::new(), vec![Vec::new(); len]);
        for (a, targets) in (0..).zip(later) {
            for b in targets {
                [a, b].iter().for_each(|&end| incident[end as usize].push(edges.len() as u32));
                edges.push(Edge {
                    ends: a ^ b,
                    length: lengths.get(edges.len()).map_or(0.0, |length| *length),
                });
            }
        }
        let weights = (0..len).map(|row| weights.of(row)).collect();
        Ok(Self {
            n_components,
            rows,
            edges,
            incident,
            edge_to: vec![NONE; len],
            centres,
            weights,
            method,
        })
    }

    /// Single link by Kruskal's algorithm, which spares a growing cluster a look at all its edges
    /// after each merge.
    pub(super) fn spanning_tree(self, context: &Context) -> Result<Vec<Merge>> {
        let mut merges = Vec::with_capacity(self.edges.len());
        for (a, incident) in (0..).zip(self.incident) {
            for Edge { ends, length } in incident.iter().map(|&edge| self.edges[edge as usize]) {
                merges.extend((a < ends ^ a).then_some(Merge { a, b: ends ^ a, height: length }));
            }
        }
        drop(self.edges);
        let sets = UnionFind::new(self.rows.len());
        merges = sorted_by_height(&merges, context)?;
        merges.retain(|edge| sets.union(edge.a, edge.b));
        match merges.last() {
            Some(last) if last.height.is_infinite() => Err(Space::infinitely_far()),
            _ => Ok(merges),
        }
    }

    fn cheapest_of(&self, cluster: u32, (others, costs): &mut (Vec<u32>, Vec<f64>)) -> (u32, f64) {
        let edges = self.incident[cluster as usize].iter().map(|&edge| self.edges[edge as usize]);
        others.clear();
        costs.clear();
        for edge in edges.filter(|edge| edge.ends != 0) {
            others.push(edge.ends ^ cluster);
            costs.push(edge.length);
        }
        if let (centres, width @ 1..) = (&self.centres.0, self.centres.1) {
            Rows::of(centres, width).squared_to_point(
                others,
                &centres[cluster as usize * width..],
                costs,
            );
            let lightness = |cluster: u32| self.method.lightness(self.weights[cluster as usize]);
            for (cost, &other) in costs.iter_mut().zip(&*others) {
                *cost /= lightness(cluster) + lightness(other);
            }
        }
        let found = others.iter().copied().zip(costs.iter().copied());
        found.min_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or((cluster, f64::INFINITY))
    }
}

/// The distance from each row to each of its listed rows, one row after another.
fn lengths(space: &Space<'_>, targets: &[Vec<u32>], context: &Context) -> Result<Vec<f64>> {
    let parts =
        context.map(ranges(targets.len(), task_rows(1000 + TILE * space.cycles())), |rows| {
            let (mut lengths, mut reduced) = (Vec::new(), Vec::new());
            for row in rows.filter(|&row| !targets[row].is_empty()) {
                let block = space.gather(targets[row].clone(), context)?;
                reduced.resize(block.n_tiles(), [0.0; TILE]);
                space.measure(
                    (space, &[row as u32]),
                    (&block, 0..block.n_tiles()),
                    &mut reduced,
                )?;
                let measured = &reduced.as_flattened()[..targets[row].len()];
                lengths.extend(measured.iter().map(|&reduced| space.expand(reduced)));
            }
            Ok(lengths)
        })?;
    Ok(parts.concat())
}

impl Store for Graph {
    fn rows(&self) -> &[u32] {
        &self.rows
    }

    fn cheapest(&mut self, clusters: &[u32], context: &Context) -> Result<Vec<(u32, f64)>> {
        let parts =
            context.map_with(clusters.chunks(1024), Default::default, |scratch, clusters| {
                Ok(Vec::from_iter(
                    clusters.iter().map(|&cluster| self.cheapest_of(cluster, scratch)),
                ))
            })?;
        Ok(parts.concat())
    }

    fn merge(&mut self, (kept, gone): (u32, u32), cost: f64) -> u32 {
        let weights = (self.weights[kept as usize], self.weights[gone as usize]);
        let (blend, share) =
            (self.method.blend(weights, cost), self.method.share(weights.0, weights.1));
        self.weights[kept as usize] += weights.1;
        let (centres, width) = (&mut self.centres.0, self.centres.1);
        for column in 0..width {
            let other = centres[gone as usize * width + column];
            let own = &mut centres[kept as usize * width + column];
            *own += share * (other - *own);
        }
        let Self { edges, incident, edge_to, .. } = self;
        let mut own = std::mem::take(&mut incident[kept as usize]);
        own.retain(|&edge| ![0, kept ^ gone].contains(&edges[edge as usize].ends));
        own.iter().for_each(|&edge| edge_to[(edges[edge as usize].ends ^ kept) as usize] = edge);
        for at in std::mem::take(&mut incident[gone as usize]) {
            let Edge { ends, length } = edges[at as usize];
            let other = ends ^ gone;
            edges[at as usize].ends = 0;
            if ends == 0 || other == kept {
                continue;
            }
            if let Some(twin) = edges.get_mut(edge_to[other as usize] as usize) {
                twin.length = blend.of(twin.length, length);
            } else {
                edges[at as usize].ends = other ^ kept;
                own.push(at);
            }
        }
        own.iter().for_each(|&edge| edge_to[(edges[edge as usize].ends ^ kept) as usize] = NONE);
        incident[kept as usize] = own;
        kept
    }
}
