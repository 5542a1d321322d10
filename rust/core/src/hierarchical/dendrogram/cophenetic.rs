//! The cophenetic distance of two leaves: the height at which they first share a cluster.

use coterie_kernels::{TILE, moments, zeroed};

use super::{leaf_order, starts};
use crate::context::{chunks, ranges, task_rows};
use crate::distance::Space;
use crate::error::require;
use crate::structures::Linkage;
use crate::{Context, Result};

/// A tree laid out for reading one leaf's distances at a time.
struct Climber<'a> {
    tree: &'a Linkage,
    starts: Vec<u32>,
    parents: Vec<u32>,
}

impl<'a> Climber<'a> {
    fn new(tree: &'a Linkage) -> Self {
        let mut parents = vec![0; tree.n_nodes() - 1];
        for node in tree.branches() {
            tree.children(node).into_iter().for_each(|child| parents[child] = node as u32);
        }
        Self { tree, starts: starts(tree), parents }
    }

    /// The distance from a leaf to each other one, from left to right.
    fn fill(&self, leaf: usize, out: &mut [f64]) {
        let mut node = leaf;
        while let Some(&parent) = self.parents.get(node) {
            let [left, right] = self.tree.children(parent as usize);
            let sibling = left ^ right ^ node;
            node = parent as usize;
            out[self.starts[sibling] as usize..][..self.tree.size(sibling)]
                .fill(self.tree.height(node));
        }
    }
}

/// The distance from each leaf to each later one, in the order of SciPy's `pdist`.
pub fn cophenetic(tree: &Linkage, context: &Context) -> Result<Vec<f64>> {
    let (len, climber) = (tree.n_leaves(), Climber::new(tree));
    let count = len * (len - 1) / 2;
    let remedy = "truncate the tree first; the cophenetic correlation needs no matrix";
    context.reserve(count.saturating_mul(8), "a matrix of cophenetic distances", remedy)?;
    let mut distances = zeroed(count);
    let mut rest = distances.as_mut_slice();
    let mut rows = Vec::from_iter((0..len).rev().filter_map(|later| rest.split_off_mut(..later)));
    context.map_with(
        chunks(&mut rows, task_rows(len)),
        || vec![0.0; len],
        |by_place, (first, rows)| {
            for (leaf, out) in (first..).zip(rows) {
                climber.fill(leaf, by_place);
                let places = &climber.starts[leaf + 1..];
                out.iter_mut()
                    .zip(places)
                    .for_each(|(out, &place)| *out = by_place[place as usize]);
            }
            Ok(())
        },
    )?;
    Ok(distances)
}

/// What a tree's distances are compared with.
#[derive(Clone, Copy)]
pub enum Against<'a> {
    /// The distances between the rows that are its leaves.
    Rows(&'a Space<'a>),
    /// Those of another tree over the same leaves.
    Tree(&'a Linkage),
}

/// Pearson's correlation over all pairs of leaves, in linear memory. It is NaN if either side is
/// constant.
pub fn cophenetic_correlation(
    tree: &Linkage,
    against: Against<'_>,
    context: &Context,
) -> Result<f64> {
    let (len, climber) = (tree.n_leaves(), Climber::new(tree));
    let order = leaf_order(tree, &climber.starts);
    let theirs = match against {
        Against::Rows(space) => space.check_for_fitting().map(|()| space.n_rows())?,
        Against::Tree(other) => other.n_leaves(),
    };
    require!(theirs == len, "X", "has {theirs} rows or leaves, but the tree has {len} leaves");
    let (mut block, mut other, mut cycles) = (None, None, 4);
    match against {
        Against::Rows(space) => {
            if let Space::Precomputed(distances) = space {
                distances.check_symmetric(context)?;
            }
            (block, cycles) =
                (Some((space, space.gather(order.clone(), context)?)), 2 + space.cycles());
        }
        Against::Tree(tree) => other = Some(Climber::new(tree)),
    }
    let scratch = || (vec![0.0; len], vec![[0.0; TILE]; len.div_ceil(TILE)]);
    // The sums over the leaves to the right of one, and the first of their distances from it.
    let sums_from = |place: usize, shifts, (ours, theirs): &mut (Vec<f64>, Vec<[f64; TILE]>)| {
        let leaf = order[place];
        if let Some((space, block)) = &block {
            let out = &mut theirs[place / TILE..];
            space.measure((space, &[leaf]), (block, place / TILE..block.n_tiles()), out)?;
            space.expand_all(out);
        } else if let Some(other) = &other {
            other.fill(leaf as usize, ours);
            let later = theirs.as_flattened_mut().iter_mut().zip(&order).skip(place);
            later.for_each(|(out, &leaf)| *out = ours[other.starts[leaf as usize] as usize]);
        }
        climber.fill(leaf as usize, ours);
        let theirs = &theirs.as_flattened()[place + 1..len];
        Ok((moments(&ours[place + 1..], theirs, shifts), theirs.first().copied()))
    };
    let pairs_at = |node: usize| {
        tree.children(node).map(|child| tree.size(child) as f64).iter().product::<f64>()
    };
    let (count, top) = (len as f64 * (len - 1) as f64 / 2.0, tree.height(tree.n_nodes() - 1));
    let over_pairs = |term: &dyn Fn(f64) -> f64| -> f64 {
        tree.branches().map(|node| pairs_at(node) * term(tree.height(node))).sum()
    };
    let mean = top + over_pairs(&|height| height - top) / count;
    let shifts = (mean, sums_from(0, (0.0, 0.0), &mut scratch())?.1.unwrap_or(0.0));
    context.begin("cophenetic correlation", len);
    let size = (task_rows(len * cycles / TILE) / TILE).max(1);
    let add = |a: [f64; 3], b: [f64; 3]| [a[0] + b[0], a[1] + b[1], a[2] + b[2]];
    let parts = context.map_with(ranges(len, size), scratch, |scratch, mut places| {
        context.advance(places.len());
        places.try_fold([0.0; 3], |sums, place| Ok(add(sums, sums_from(place, shifts, scratch)?.0)))
    })?;
    let [sum, squares, products] = parts.into_iter().fold([0.0; 3], add);
    let spreads = (over_pairs(&|height| (height - mean).powi(2)), squares - sum * sum / count);
    let correlation = products / (spreads.0.sqrt() * spreads.1.sqrt());
    Ok(if spreads.0 > 0.0 && spreads.1 > 0.0 { correlation.clamp(-1.0, 1.0) } else { f64::NAN })
}
