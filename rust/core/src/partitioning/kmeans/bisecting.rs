//! Bisecting k-means (Steinbach, Karypis and Kumar 2000).
//!
//! One cluster at a time is split by 2-means, the best of several trials, until there are enough.
//! A level of the tree costs one 2-means on all rows, so balanced splits take O(n d log k). Memory
//! is a copy of the largest cluster below the root.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use coterie_kernels::zeroed;

use super::{KMeans, KMeansFit, Start, inertia};
use crate::context::{chunks, task_rows};
use crate::data::{Matrix, Weights};
use crate::distance::{Points, Space};
use crate::error::require;
use crate::neighbors::Assigner;
use crate::rng::Rng;
use crate::{Context, Result};

/// Dense values that go down a fitted tree together, within the cache.
const BATCH_VALUES: usize = 1 << 16;

/// Which cluster is split next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    /// The one of greatest weight.
    Largest,
    /// The least cohesive: that of greatest inertia.
    BiggestInertia,
}

/// The parameters of bisecting k-means.
#[derive(Clone, Debug)]
pub struct BisectingKMeans<'a> {
    /// `n_clusters` is the number of leaves; the rest is for each split.
    pub base: KMeans<'a>,
    /// Which cluster is split next.
    pub strategy: Strategy,
}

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

impl BisectingKMeans<'_> {
    /// Clusters rows under the Euclidean or the cosine metric. Leaves are numbered from left to
    /// right, and a row's label is that of its leaf, whose centre need not be the nearest of all.
    pub fn fit(
        &self,
        space: &Space<'_>,
        weights: Option<&[f64]>,
        context: &Context,
    ) -> Result<(KMeansFit, SplitTree)> {
        require!(
            !matches!(self.base.start, Start::Given(_)),
            "init",
            "must be k-means++ or random for bisecting"
        );
        let (points, weights) = self.base.prepare(space, weights, context)?;
        let (len, width) = points.shape();
        let mut growth = Growth {
            tree: SplitTree::default(),
            members: Vec::new(),
            queue: BinaryHeap::new(),
            strategy: self.strategy,
        };
        let all: Vec<u32> = (0..len as u32).collect();
        let whole = KMeans { max_iter: 1, tol: 0.0, ..KMeans::new(1) }
            .fit_points(points, weights, context)?;
        growth.add_nodes((points, &weights), &all, &whole, context)?;

        let mut n_iter = 0;
        while growth.tree.splits.len() + 1 < self.base.n_clusters {
            let Some((_, Reverse(node))) = growth.queue.pop() else { break };
            context.begin("bisecting", self.base.n_clusters);
            context.advance(growth.tree.splits.len());
            context.check()?;
            let rows = std::mem::take(&mut growth.members[node]);
            let copy = (node > 0).then(|| points.take(&rows, context)).transpose()?;
            let part = copy.as_ref().map_or(Ok(points), Points::of)?;
            let part_weights: Option<Vec<f64>> =
                weights.values().map(|all| rows.iter().map(|&row| all[row as usize]).collect());
            let part_weights = Weights::trusted(part_weights.as_deref());
            let seed = Rng::new(self.base.seed, node as u64).seed();
            let halves = KMeans { n_clusters: 2, seed, ..self.base.clone() }.fit_points(
                part,
                part_weights,
                context,
            )?;
            if halves.centres.len() == width {
                // Its rows are all the same.
                growth.members[node] = rows;
            } else {
                n_iter = n_iter.max(halves.n_iter);
                growth.tree.splits.push(node as u32);
                growth.add_nodes((part, &part_weights), &rows, &halves, context)?;
            }
        }

        let Growth { tree, members, .. } = growth;
        let mut fit =
            KMeansFit { centres: Vec::new(), width, labels: zeroed(len), inertia: 0.0, n_iter };
        for (label, leaf) in (0..).zip(leaves(&first_children(&tree.splits)?)) {
            members[leaf].iter().for_each(|&row| fit.labels[row as usize] = label);
            fit.centres.extend_from_slice(&tree.centres[leaf * width..][..width]);
            fit.inertia += tree.inertias[leaf];
        }
        Ok((fit, tree))
    }
}

struct Growth {
    tree: SplitTree,
    /// The rows of each leaf.
    members: Vec<Vec<u32>>,
    /// Leaves that may yet be split, by the bits of their priority, and then the oldest first.
    queue: BinaryHeap<(u64, Reverse<usize>)>,
    strategy: Strategy,
}

impl Growth {
    /// Adds a leaf for each of the one or two clusters that `fit` found among `rows`.
    fn add_nodes(
        &mut self,
        (part, weights): (Points<'_>, &Weights<'_>),
        rows: &[u32],
        fit: &KMeansFit,
        context: &Context,
    ) -> Result<()> {
        let mut squared = zeroed(rows.len());
        Assigner::new(part, (1, &[]), 1, context)?.squared_to_own(
            &fit.centres,
            &fit.labels,
            &mut squared,
            context,
        )?;
        let (mut costs, mut totals) = ([0.0; 2], [0.0; 2]);
        for (row, (&label, squared)) in fit.labels.iter().zip(squared).enumerate() {
            let second = f64::from(label);
            for (side, share) in [1.0 - second, second].into_iter().enumerate() {
                costs[side] += share * weights.of(row) * squared;
                totals[side] += share * weights.of(row);
            }
        }
        self.tree.centres.extend_from_slice(&fit.centres);
        for (side, members) in
            divide(rows, &fit.labels).into_iter().enumerate().take(fit.centres.len() / fit.width)
        {
            let priority =
                if self.strategy == Strategy::Largest { totals[side] } else { costs[side] };
            if costs[side] > 0.0 && members.len() > 1 {
                self.queue.push((priority.to_bits(), Reverse(self.members.len())));
            }
            self.tree.inertias.push(inertia(part, costs[side]));
            self.tree.weights.push(totals[side]);
            self.members.push(members);
        }
        Ok(())
    }
}

/// The rows labelled 0, and those labelled 1.
fn divide(rows: &[u32], labels: &[u32]) -> [Vec<u32>; 2] {
    let second = labels.iter().map(|&label| label as usize).sum::<usize>();
    let (mut sides, mut cursors) = ([vec![0; rows.len() - second], vec![0; second]], [0; 2]);
    for (&row, &label) in rows.iter().zip(labels) {
        sides[label as usize][cursors[label as usize]] = row;
        cursors[label as usize] += 1;
    }
    sides
}

/// The first child of each node, or zero for a leaf.
fn first_children(splits: &[u32]) -> Result<Vec<usize>> {
    let mut children = vec![0; 2 * splits.len() + 1];
    for (split, &node) in splits.iter().enumerate() {
        let is_leaf = node as usize <= 2 * split && children[node as usize] == 0;
        require!(is_leaf, "splits", "do not form a tree");
        children[node as usize] = 2 * split + 1;
    }
    Ok(children)
}

/// The leaves from left to right.
fn leaves(children: &[usize]) -> Vec<usize> {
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
