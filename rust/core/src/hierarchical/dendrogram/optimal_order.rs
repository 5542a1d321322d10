//! The order of the leaves with the least sum of distances between neighbours (Bar-Joseph, Gifford
//! and Jaakkola 2001).
//!
//! For each two leaves, the cheapest order of their least common subtree that has them as its ends
//! is two min-plus products. That takes O(n³) time at worst, and two n x n matrices.

use std::ops::Range;

use coterie_kernels::{TILE, min_plus, zeroed};

use super::{leaf_order, starts};
use crate::context::{chunks, task_rows};
use crate::distance::Space;
use crate::error::require;
use crate::structures::Linkage;
use crate::{Context, Result};

/// Which merges should swap their two children.
pub fn optimal_flips(tree: &Linkage, space: &Space<'_>, context: &Context) -> Result<Vec<bool>> {
    let (len, starts) = (tree.n_leaves(), starts(tree));
    space.check_for_fitting()?;
    require!(
        space.n_rows() == len,
        "X",
        "has {} rows, but the tree has {len} leaves",
        space.n_rows()
    );
    if let Space::Precomputed(distances) = space {
        distances.check_symmetric(context)?;
    }
    let stride = len.next_multiple_of(TILE);
    let bytes = (16 * stride).saturating_mul(len);
    context.reserve(bytes, "the optimal order", "use the canonical order, or fewer rows")?;
    // Both matrices go by the leaves' present places, so every subtree is a range.
    let block = space.gather(leaf_order(tree, &starts), context)?;
    let (mut distances, mut costs) = (zeroed::<f64>(len * stride), zeroed::<f64>(len * stride));
    let size = (task_rows(len * space.cycles() / TILE) / TILE).max(4);
    context.map(
        block.rows().chunks(size).zip(distances.chunks_mut(size * stride)),
        |(rows, out)| {
            space.measure((space, rows), (&block, 0..block.n_tiles()), out.as_chunks_mut().0)?;
            space.expand_all(out.as_chunks_mut().0);
            Ok(())
        },
    )?;

    let span = |node: usize| starts[node] as usize..starts[node] as usize + tree.size(node);
    let halves = |node: usize| {
        if node < len { [span(node), span(node)] } else { tree.children(node).map(span) }
    };
    // The places that can be one end of a subtree when this is the other.
    let opposite = |node: usize, end: usize| -> Range<usize> {
        let [left, right] = halves(node);
        if left.contains(&end) { right } else { left }
    };
    context.begin("ordering the leaves", len);
    for node in tree.branches() {
        context.step()?;
        let [left, right] = tree.children(node);
        let (from, to) = (span(left), span(right));
        let (ours, theirs) =
            costs[from.start * stride..to.end * stride].split_at_mut(from.len() * stride);
        let size = (task_rows((from.len() + to.len()) * to.len() / 8 / TILE) / TILE).max(1);
        let scratch = || vec![0.0; to.len()];
        context.map_with(chunks(ours, size * stride), scratch, |entering, (offset, rows)| {
            for (end, row) in (from.start + offset / stride..).zip(rows.chunks_mut(stride)) {
                let exits = opposite(left, end);
                min_plus(
                    &row[exits.clone()],
                    (&distances[exits.start * stride + to.start..], stride),
                    entering,
                );
                for ends in halves(right) {
                    let entries = opposite(right, ends.start);
                    let entries = entries.start - to.start..entries.end - to.start;
                    let inside = &theirs[entries.start * stride + ends.start..];
                    min_plus(&entering[entries], (inside, stride), &mut row[ends]);
                }
            }
            Ok(())
        })?;
        for (end, row) in to.zip(theirs.chunks_mut(stride)) {
            row[from.clone()]
                .iter_mut()
                .zip(ours.chunks(stride))
                .for_each(|(out, row)| *out = row[end]);
        }
    }

    let cheapest = |a: Range<usize>, b: Range<usize>, cost: &dyn Fn(usize, usize) -> f64| {
        let pairs = a.flat_map(|a| b.clone().map(move |b| (a, b)));
        pairs
            .map(|(a, b)| (cost(a, b), (a, b)))
            .min_by(|a, b| a.0.total_cmp(&b.0))
            .map_or((0, 0), |best| best.1)
    };
    let (mut ends, mut flips) = (vec![(0, 0); tree.n_nodes()], vec![false; len - 1]);
    let [left, right] = halves(tree.n_nodes() - 1);
    ends[tree.n_nodes() - 1] = cheapest(left, right, &|a, b| costs[a * stride + b]);
    for node in tree.branches().rev() {
        context.check()?;
        let ((first, last), mut children) = (ends[node], tree.children(node));
        if first > last {
            flips[node - len] = true;
            children.reverse();
        }
        let through = |exit: usize, entry: usize| {
            costs[first * stride + exit]
                + distances[exit * stride + entry]
                + costs[last * stride + entry]
        };
        let (exit, entry) =
            cheapest(opposite(children[0], first), opposite(children[1], last), &through);
        (ends[children[0]], ends[children[1]]) = ((first, exit), (entry, last));
    }
    Ok(flips)
}
