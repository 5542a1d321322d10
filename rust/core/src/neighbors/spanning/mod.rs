//! The minimum spanning tree of the rows.
//!
//! Where a tree of boxes can prune, it is found by Borůvka's rounds on all threads, in about
//! O(n log n), and likewise by sweeps over a given matrix. Otherwise Prim's algorithm measures each
//! pair once. All take linear memory.

mod prim;
mod sweeps;

use coterie_kernels::TILE;

use super::Index;
use crate::distance::{Precomputed, Space};
use crate::structures::{BitSet, Merge, UnionFind, sorted_by_height};
use crate::{Context, Result};
pub(crate) use prim::grow as grow_tree;

/// From this many columns, boxes prune too little to make up for Borůvka's several rounds, unless
/// sketches filter the pairs.
const PRIM_FROM_WIDTH: usize = 14;

/// Up to this many rows, building an index costs more than measuring every pair.
const PRIM_UP_TO_ROWS: usize = 512;

/// The edges of a minimum spanning tree, as rows and distances, shortest first. A sparse matrix of
/// distances that is not connected gives a forest.
pub fn spanning_tree(space: &Space<'_>, context: &Context) -> Result<Vec<Merge>> {
    space.check_for_fitting()?;
    if let Space::Precomputed(distances @ Precomputed::Dense(_)) = space {
        distances.check_symmetric(context)?;
    }
    spanning_tree_among(space, &BitSet::full(space.n_rows()), context)
}

/// [`spanning_tree`] of some rows.
pub(crate) fn spanning_tree_among(
    space: &Space<'_>,
    rows: &BitSet,
    context: &Context,
) -> Result<Vec<Merge>> {
    if space.n_rows() <= PRIM_UP_TO_ROWS || !boxes_pay(space) {
        return finish(space, without_boxes(space, rows, None, context)?, context);
    }
    let index = Index::new(space.clone(), context)?;
    let members = match rows.count() == space.n_rows() {
        true => rows.clone(),
        false => BitSet::from_fn(space.n_rows(), |position| rows.contains(index.row_at(position))),
    };
    index.spanning_tree(&members, None, context)
}

fn boxes_pay(space: &Space<'_>) -> bool {
    match space {
        Space::Vectors(vectors) => {
            vectors.norm().is_euclidean() || vectors.matrix().width() < PRIM_FROM_WIDTH
        }
        _ => matches!(space, Space::Table(_)),
    }
}

impl Index<'_> {
    /// [`spanning_tree`] of the positions in `members`. With `floors`, a reduced distance for each
    /// position, no edge counts as shorter than the floor at either end.
    pub fn spanning_tree(
        &self,
        members: &BitSet,
        floors: Option<&[f64]>,
        context: &Context,
    ) -> Result<Vec<Merge>> {
        let (space, len) = (self.space(), self.space().n_rows());
        let edges = if let Some(tiled) = self.tiled().filter(|_| boxes_pay(space)) {
            let (others, copies) = self.join_copies(members, floors, context)?;
            let mut edges = tiled.over(space).span(&others, floors, context)?;
            edges.extend(copies);
            edges
        } else {
            let mut positions = vec![0; len];
            (0..len).for_each(|position| positions[self.row_at(position)] = position);
            let rows = BitSet::from_fn(len, |row| members.contains(positions[row]));
            let floors = floors.map(|all| Vec::from_iter(positions.iter().map(|&at| all[at])));
            without_boxes(space, &rows, floors.as_deref(), context)?
        };
        finish(space, edges, context)
    }

    /// The members less those that repeat the one before, and an edge from each of these to that
    /// one. Copies all tie, so that each would be measured against every copy of its neighbours.
    fn join_copies(
        &self,
        members: &BitSet,
        floors: Option<&[f64]>,
        context: &Context,
    ) -> Result<(BitSet, Vec<Merge>)> {
        let (mut others, mut edges) = (members.clone(), Vec::new());
        // In a table, rows with blanks need not be at distance zero from their copies.
        if matches!(self.space(), Space::Vectors(_)) {
            let floor = |position: usize| floors.map_or(0.0, |floors| floors[position]);
            for position in self.repeats(members, context)?.iter() {
                if members.contains(position - 1) && floor(position - 1) == floor(position) {
                    others.words_mut()[position / TILE] &= !(1 << (position % TILE));
                    let (a, b) = (self.row_at(position - 1) as u32, self.row_at(position) as u32);
                    edges.push(Merge { a, b, height: floor(position) });
                }
            }
        }
        Ok((others, edges))
    }
}

fn without_boxes(
    space: &Space<'_>,
    rows: &BitSet,
    floors: Option<&[f64]>,
    context: &Context,
) -> Result<Vec<Merge>> {
    let Space::Precomputed(Precomputed::Sparse(graph)) = space else {
        let rows = Vec::from_iter(rows.iter().map(|row| row as u32));
        return match space {
            Space::Precomputed(_) if rows.len() > PRIM_UP_TO_ROWS => {
                sweeps::span(space, rows, floors, context)
            }
            _ => prim::grow(space, rows, floors, context),
        };
    };
    // Kruskal's algorithm.
    let bytes = 3 * size_of::<Merge>() * graph.mean_stored() * graph.n_rows();
    context.reserve(bytes, "sorting the stored distances", "store fewer of them")?;
    let floor = |row: usize| floors.map_or(0.0, |floors| floors[row]);
    let mut edges = Vec::new();
    for a in rows.iter() {
        for (b, distance) in graph.row(a).filter(|entry| rows.contains(entry.0)) {
            let height = distance.max(floor(a)).max(floor(b));
            edges.extend(height.is_finite().then_some(Merge { a: a as u32, b: b as u32, height }));
        }
    }
    let (mut edges, sets) = (sorted_by_height(&edges, context)?, UnionFind::new(graph.n_rows()));
    edges.retain(|edge| sets.union(edge.a, edge.b));
    Ok(edges)
}

fn finish(space: &Space<'_>, edges: Vec<Merge>, context: &Context) -> Result<Vec<Merge>> {
    let mut edges = sorted_by_height(&edges, context)?;
    for Merge { a, b, height } in &mut edges {
        (*a, *b, *height) = (*a.min(b), *a.max(b), space.expand(*height));
    }
    Ok(edges)
}
