//! The tree of splits, and sending rows down it.

use coterie_kernels::zeroed;

use crate::context::{chunks, task_rows};
use crate::data::Matrix;
use crate::distance::{Points, Space};
use crate::error::require;
use crate::{Context, Result};

/// Dense values that go down a fitted tree together, within the cache.
const BATCH_VALUES: usize = 1 << 16;

/// The splits that were made. Node 0 is the root, and split `i` made nodes `2i + 1` and `2i + 2`.
#[derive(Clone, Debug, Default)]
pub struct SplitTree {
    /// The node that each split divided.
    pub splits: Vec<u32>,
    /// The centre of each node, one after another.
    pub centres: Vec<f64>,
    /// The inertia of each node's rows around its centre.
    pub inertias: Vec<f64>,
    /// The weight of each node's rows.
    pub weights: Vec<f64>,
}

/// The rows labelled 0, and those labelled 1.
pub(super) fn divide(rows: &[u32], labels: &[u32]) -> [Vec<u32>; 2] {
    let second = labels.iter().map(|&label| label as usize).sum::<usize>();
    let (mut sides, mut cursors) = ([vec![0; rows.len() - second], vec![0; second]], [0; 2]);
    for (&row, &label) in rows.iter().zip(labels) {
        sides[label as usize][cursors[label as usize]] = row;
        cursors[label as usize] += 1;
    }
    sides
}

/// The first child of each node, or zero for a leaf.
pub(super) fn first_children(splits: &[u32]) -> Result<Vec<usize>> {
    let mut children = vec![0; 2 * splits.len() + 1];
    for (split, &node) in splits.iter().enumerate() {
        let is_leaf = node as usize <= 2 * split && children[node as usize] == 0;
        require!(is_leaf, "splits", "do not form a tree");
        children[node as usize] = 2 * split + 1;
    }
    Ok(children)
}

/// The leaves from left to right.
pub(super) fn leaves(children: &[usize]) -> Vec<usize> {
    let (mut leaves, mut pending) = (Vec::new(), vec![0]);
    while let Some(node) = pending.pop() {
        match children[node] {
            0 => leaves.push(node),
            first => pending.extend([first + 1, first]),
        }
    }
    leaves
}

/// The leaf that each row reaches by going to the nearer child at every split of a fitted tree.
pub fn descend(
    space: &Space<'_>,
    splits: &[u32],
    centres: &Matrix<'_>,
    context: &Context,
) -> Result<Vec<u32>> {
    let (points, children) = (Points::of(space)?, first_children(splits)?);
    let (len, width) = points.shape();
    require!(
        (centres.n_rows(), centres.width()) == (children.len(), width),
        "centres",
        "do not fit the tree or the rows"
    );
    let mut numbers = vec![0; children.len()];
    (0..).zip(leaves(&children)).for_each(|(label, leaf)| numbers[leaf] = label);
    let (centres, mut labels) = (centres.to_vec(), zeroed(len));
    // Sparse rows go all at once, since laying out two centres costs as much as their width.
    let size = if let Points::Dense(_) = points { (BATCH_VALUES / width).max(64) } else { len };
    context.map(chunks(&mut labels, size), |(start, labels)| {
        let mut pending = vec![(0, Vec::from_iter((start as u32..).take(labels.len())))];
        while let Some((node, rows)) = pending.pop() {
            let first = children[node];
            if first == 0 || rows.is_empty() {
                rows.iter().for_each(|&row| labels[row as usize - start] = numbers[node]);
                continue;
            }
            let pair = points.against(&centres[first * width..][..2 * width], context)?;
            let mut sides = vec![0; rows.len()];
            let size = task_rows(points.cycles());
            context.map(rows.chunks(size).zip(sides.chunks_mut(size)), |(rows, sides)| {
                let mut squared = [vec![0.0; rows.len()], vec![0.0; rows.len()]];
                (0..2).for_each(|side| pair.squared_to(rows, side, &mut squared[side]));
                (0..rows.len())
                    .for_each(|at| sides[at] = u32::from(squared[1][at] < squared[0][at]));
                Ok(())
            })?;
            pending.extend((first..).zip(divide(&rows, &sides)));
        }
        Ok(())
    })?;
    Ok(labels)
}
