//! Chameleon, after Karypis, Han and Kumar (1999), and Chameleon 2, after Barton, Bruna and Kordik
//! (2019): a graph of nearest neighbours is cut into many small, connected parts, and the parts
//! whose links look most like their insides merge first.
//!
//! Copies of a row are one vertex. Clusters that no edge joins merge last, by least distance.
//! Beyond the neighbour search, n rows with K neighbours in p parts take O(n K log p) time and
//! O(n K) memory. The first criterion bisects every merged cluster too: up to O(n K p).

mod bisection;
mod graph;
mod merging;
mod neighborhood;

use crate::distance::Space;
use crate::error::require;
use crate::neighbors::spanning_tree;
use crate::structures::{Linkage, Merge, UnionFind};
use crate::{Context, Result};
use graph::{Graph, Groups, NONE};
use merging::Scoring;
use neighborhood::Neighborhoods;

/// The default number of neighbours stops growing here, as the cost grows with it.
const MOST_NEIGHBORS: usize = 28;

/// What the edges between two clusters are compared with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Criterion {
    /// The edges that a bisection of each cuts: relative interconnectivity and closeness.
    Chameleon,
    /// All the inner edges of each.
    Chameleon2,
}

/// The parameters of Chameleon.
#[derive(Clone, Debug)]
pub struct Chameleon {
    /// Clusters to find.
    pub n_clusters: usize,
    /// The neighbours that a row lists; `None` grows with the logarithm of the rows.
    pub n_neighbors: Option<usize>,
    /// Whether an edge needs both of its ends to list it.
    pub mutual: bool,
    /// The most distinct rows in a part; `None` follows the rows and the clusters.
    pub part_size: Option<usize>,
    /// How pairs of clusters are scored.
    pub criterion: Criterion,
    /// The exponent of closeness.
    pub alpha: f64,
    /// The exponent of the likeness of densities, in Chameleon 2.
    pub beta: f64,
}

/// The result of Chameleon. It has fewer clusters than asked for only if distinct rows run out.
#[derive(Clone, Debug)]
pub struct ChameleonFit {
    /// The cluster of each row, numbered by first row.
    pub labels: Vec<u32>,
    /// The part of each row, numbered by first row.
    pub parts: Vec<u32>,
    /// The merges of the parts. Scores do not fall steadily, so a height is a merge's rank.
    pub linkage: Linkage,
    /// The score of each merge: infinite for a lone vertex, and zero where there is no edge.
    pub scores: Vec<f64>,
    /// The connected components of the graph.
    pub n_components: usize,
    /// The neighbours that a row listed.
    pub n_neighbors: usize,
}

impl Chameleon {
    /// Clusters rows under any metric.
    pub fn fit(&self, space: &Space<'_>, context: &Context) -> Result<ChameleonFit> {
        let len = space.n_rows();
        self.check(len)?;
        space.check_for_fitting()?;
        let usual = ((2.0 * (len as f64).log2()).round() as usize).min(MOST_NEIGHBORS);
        let n_neighbors = self.n_neighbors.unwrap_or(usual).min(len - 1);
        let bytes = len.saturating_mul(100 + 40 * n_neighbors);
        context.reserve(bytes, "the graph of neighbours", "lower n_neighbors, or use CURE")?;

        let neighborhoods = Neighborhoods::find(space, n_neighbors, context)?;
        let largest = self.largest_part(neighborhoods.len());
        let graph = neighborhoods.graph(self.mutual, largest.max(n_neighbors), context)?;
        let vertex_of = { neighborhoods }.vertex_of;
        let (mut part_of, count) = partition(&graph, largest, context)?;
        let mut parts = Vec::from_iter(vertex_of.iter().map(|&vertex| part_of[vertex as usize]));
        let numbers = number_by_first(&mut parts, count);
        part_of.iter_mut().for_each(|part| *part = numbers[*part as usize]);

        let scoring = Scoring { criterion: self.criterion, alpha: self.alpha, beta: self.beta };
        let mut merges = scoring.merge(&graph, Groups::new(&part_of, count), context)?;
        drop(graph);
        let n_components = count - merges.len();
        if n_components > 1 {
            join_components(space, (&parts, count), &mut merges, context)?;
        }

        let sets = UnionFind::new(count);
        let made = &merges[..count.saturating_sub(self.n_clusters)];
        made.iter().for_each(|&([a, b], _)| _ = sets.union(a, b));
        let mut labels = Vec::from_iter(parts.iter().map(|&part| sets.find(part)));
        number_by_first(&mut labels, count);
        let ranked =
            (1..).zip(&merges).map(|(rank, &([a, b], _))| Merge { a, b, height: rank.into() });
        let linkage = Linkage::from_merges(count, &Vec::from_iter(ranked));
        let scores = merges.iter().map(|merge| merge.1).collect();
        Ok(ChameleonFit { labels, parts, linkage, scores, n_components, n_neighbors })
    }

    fn check(&self, len: usize) -> Result<()> {
        let Self { n_clusters: k, alpha, beta, .. } = *self;
        require!(
            (1..=len).contains(&k),
            "n_clusters",
            "is {k}; it must be from 1 to the number of rows, n_samples={len}"
        );
        require!(self.n_neighbors != Some(0), "n_neighbors", "must be at least 1");
        require!(self.part_size != Some(0), "part_size", "must be at least 1");
        let exponents = 0.0..f64::INFINITY;
        require!(
            exponents.contains(&alpha),
            "alpha",
            "is {alpha}; it must be finite, and 0 or more"
        );
        require!(exponents.contains(&beta), "beta", "is {beta}; it must be finite, and 0 or more");
        Ok(())
    }

    /// Never so large that there could be fewer parts than clusters.
    fn largest_part(&self, len: usize) -> usize {
        let usual = (len / (10 * self.n_clusters).max(200)).max(5);
        self.part_size.unwrap_or(usual).min(len / self.n_clusters).max(1)
    }
}

/// Bisects until every part is connected and has at most `largest` vertices. Returns the part of
/// each vertex, and the number of parts.
fn partition(graph: &Graph, largest: usize, context: &Context) -> Result<(Vec<u32>, usize)> {
    /// Some vertices and, if they are too many for a part, the graph among them.
    type Piece = (Vec<u32>, Option<Graph>);
    let split = |graph: &Graph, vertices: &[u32], sides: &[bool]| -> Result<Vec<Piece>> {
        let groups = graph.components(sides, context)?;
        let piece = |(group, members): (usize, &Vec<u32>)| {
            let inner = (members.len() > largest).then(|| graph.among(&groups, group, context));
            Ok((members.iter().map(|&at| vertices[at as usize]).collect(), inner.transpose()?))
        };
        groups.members.iter().enumerate().map(piece).collect()
    };
    let len = graph.len();
    context.begin("cutting the graph", len);
    let (mut parts, mut count) = (vec![0; len], 0);
    let mut pieces = split(graph, &Vec::from_iter(0..len as u32), &vec![false; len])?;
    while !pieces.is_empty() {
        let mut large = Vec::new();
        for (vertices, inner) in pieces {
            if let Some(inner) = inner {
                large.push((vertices, inner));
            } else {
                vertices.iter().for_each(|&vertex| parts[vertex as usize] = count as u32);
                context.advance(vertices.len());
                count += 1;
            }
        }
        let halves = context.map(large.into_iter(), |(vertices, inner)| {
            split(&inner, &vertices, &bisection::bisect(&inner, context)?)
        })?;
        pieces = halves.into_iter().flatten().collect();
    }
    Ok((parts, count))
}

/// Completes the merges by single linkage.
fn join_components(
    space: &Space<'_>,
    (parts, count): (&[u32], usize),
    merges: &mut Vec<([u32; 2], f64)>,
    context: &Context,
) -> Result<()> {
    let sets = UnionFind::new(count);
    merges.iter().for_each(|&([a, b], _)| _ = sets.union(a, b));
    let edges = spanning_tree(space, context)?;
    let by_distance = edges.iter().map(|edge| [edge.a, edge.b].map(|row| parts[row as usize]));
    // What a sparse matrix leaves infinitely far apart is joined in order.
    for pair in by_distance.chain((1..count as u32).map(|part| [0, part])) {
        if sets.union(pair[0], pair[1]) {
            merges.push((pair, 0.0));
        }
    }
    Ok(())
}

/// Renumbers labels below `count` in order of appearance. Returns the new number of each.
fn number_by_first(labels: &mut [u32], count: usize) -> Vec<u32> {
    let (mut numbers, mut next) = (vec![NONE; count], 0);
    for label in labels {
        let number = &mut numbers[*label as usize];
        if *number == NONE {
            (*number, next) = (next, next + 1);
        }
        *label = *number;
    }
    numbers
}
