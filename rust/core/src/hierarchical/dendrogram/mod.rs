//! Reading a tree: flat clusters, the order of the leaves, and comparisons. Nothing recurses.

mod cophenetic;
mod fowlkes_mallows;
mod optimal_order;

use std::fmt::Write;

pub use cophenetic::{Against, cophenetic, cophenetic_correlation};
pub use fowlkes_mallows::fowlkes_mallows;
pub use optimal_order::optimal_flips;

use crate::Result;
use crate::error::require;
use crate::structures::Linkage;

/// Where each node's leaves begin, when the leaves stand from left to right.
pub fn starts(tree: &Linkage) -> Vec<u32> {
    let mut starts = vec![0; tree.n_nodes()];
    for node in tree.branches().rev() {
        let [left, right] = tree.children(node);
        (starts[left], starts[right]) = (starts[node], starts[node] + tree.size(left) as u32);
    }
    starts
}

/// The leaves from left to right.
fn leaf_order(tree: &Linkage, starts: &[u32]) -> Vec<u32> {
    let mut order = vec![0; tree.n_leaves()];
    (0..tree.n_leaves()).for_each(|leaf| order[starts[leaf] as usize] = leaf as u32);
    order
}

/// Turns a value for each node into the greatest, or the sum, of those at and below it.
pub fn accumulate(tree: &Linkage, values: &mut [f64], adds: bool) -> Result<()> {
    require!(values.len() == tree.n_nodes(), "values", "must hold one for each node");
    for node in tree.branches() {
        let [left, right] = tree.children(node).map(|child| values[child]);
        values[node] =
            if adds { values[node] + left + right } else { values[node].max(left).max(right) };
    }
    Ok(())
}

/// The cluster of each leaf when only some merges are made, numbered by first leaf. A merge that
/// is made implies those below it.
pub fn flat_clusters(tree: &Linkage, is_made: &[bool]) -> Result<Vec<u32>> {
    require!(is_made.len() + 1 == tree.n_leaves(), "is_made", "must hold one flag for each merge");
    let mut tops = Vec::from_iter(0..tree.n_nodes() as u32);
    for node in tree.branches().rev() {
        if is_made[node - tree.n_leaves()] || tops[node] as usize != node {
            tree.children(node).into_iter().for_each(|child| tops[child] = tops[node]);
        }
    }
    let (mut numbers, mut count) = (vec![u32::MAX; tree.n_nodes()], 0);
    tops.truncate(tree.n_leaves());
    for top in &mut tops {
        if numbers[*top as usize] == u32::MAX {
            (numbers[*top as usize], count) = (count, count + 1);
        }
        *top = numbers[*top as usize];
    }
    Ok(tops)
}

/// The tree in Newick's form, with these labels as they are. A branch is as long as the heights of
/// its two ends differ.
pub fn newick(tree: &Linkage, labels: &[String]) -> Result<String> {
    require!(labels.len() == tree.n_leaves(), "names", "must hold one for each leaf");
    enum Step {
        Node(usize),
        Length(f64, char),
    }
    let (mut text, mut pending) = (String::new(), vec![Step::Node(tree.n_nodes() - 1)]);
    while let Some(step) = pending.pop() {
        match step {
            Step::Length(length, then) => _ = write!(text, ":{length:?}{then}"),
            Step::Node(leaf) if leaf < tree.n_leaves() => text.push_str(&labels[leaf]),
            Step::Node(node) => {
                text.push('(');
                for (child, then) in tree.children(node).into_iter().zip([',', ')']).rev() {
                    pending.extend([
                        Step::Length(tree.height(node) - tree.height(child), then),
                        Step::Node(child),
                    ]);
                }
            }
        }
    }
    Ok(text + ";")
}
