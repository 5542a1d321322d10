//! Pairs of rows as groups that move as one, and a graph of the groups that must stay apart.

use std::collections::VecDeque;

use super::sizes::listed;
use crate::structures::UnionFind;
use crate::{Error, Result};

const NONE: u32 = u32::MAX;

/// The rows that pairs name. A row with cannot-links alone is a group of one.
pub(super) struct Groups<'a> {
    must_link: &'a [[usize; 2]],
    /// The rows in no pair, and then those of each group in turn.
    pub order: Vec<u32>,
    /// Where each group starts in `order`, and the end.
    starts: Vec<usize>,
    /// For each group, those that it must stay apart from, in order.
    pub rivals: Vec<Vec<u32>>,
}

impl<'a> Groups<'a> {
    /// Checks the pairs, and that no cannot-link lies within a group.
    pub(super) fn new(
        n_rows: usize,
        must_link: &'a [[usize; 2]],
        cannot_link: &[[usize; 2]],
    ) -> Result<Self> {
        for (name, pairs) in [("must_link", must_link), ("cannot_link", cannot_link)] {
            if let Some([a, b]) = pairs.iter().find(|[a, b]| *a.max(b) >= n_rows) {
                let last = n_rows - 1;
                let problem = format!("has the pair ({a}, {b}), but rows count from 0 to {last}");
                return Err(Error::parameter(name, problem));
            }
        }
        let (sets, mut is_paired) = (UnionFind::new(n_rows), vec![false; n_rows]);
        must_link.iter().for_each(|&[a, b]| _ = sets.union(a as u32, b as u32));
        for &[a, b] in must_link.iter().chain(cannot_link).filter(|[a, b]| a != b) {
            (is_paired[a], is_paired[b]) = (true, true);
        }
        let (mut paired, mut order): (Vec<u32>, Vec<u32>) =
            (0..n_rows as u32).partition(|&row| is_paired[row as usize]);
        paired.sort_by_cached_key(|&row| sets.find(row));
        let (mut starts, mut group_of) = (vec![order.len()], vec![NONE; n_rows]);
        for (rows, group) in paired.chunk_by(|&a, &b| sets.find(a) == sets.find(b)).zip(0..) {
            rows.iter().for_each(|&row| group_of[row as usize] = group);
            order.extend_from_slice(rows);
            starts.push(order.len());
        }
        let mut groups = Self { must_link, order, rivals: vec![vec![]; starts.len() - 1], starts };
        for &[a, b] in cannot_link {
            if a == b {
                return Err(Error::parameter("cannot_link", format!("parts row {a} from itself")));
            }
            if group_of[a] == group_of[b] {
                let chain = listed(groups.chain(a, b).iter(), " - ");
                let problem = format!("parts rows {a} and {b}, but must_link joins them: {chain}");
                return Err(Error::parameter("cannot_link", problem));
            }
            groups.rivals[group_of[a] as usize].push(group_of[b]);
            groups.rivals[group_of[b] as usize].push(group_of[a]);
        }
        for rivals in &mut groups.rivals {
            rivals.sort_unstable();
            rivals.dedup();
        }
        Ok(groups)
    }

    pub(super) fn len(&self) -> usize {
        self.rivals.len()
    }

    /// Rows in no pair.
    pub(super) fn n_free(&self) -> usize {
        self.starts[0]
    }

    /// Where a group's rows are in [`Self::order`].
    pub(super) fn span(&self, group: usize) -> std::ops::Range<usize> {
        self.starts[group]..self.starts[group + 1]
    }

    pub(super) fn size(&self, group: usize) -> usize {
        self.span(group).len()
    }

    pub(super) fn rivals_of(&self, group: usize) -> impl Iterator<Item = usize> {
        self.rivals[group].iter().map(|&rival| rival as usize)
    }

    /// Groups and rivalries: the work of one pass over them.
    pub(super) fn extent(&self) -> usize {
        self.len() + self.rivals.iter().map(Vec::len).sum::<usize>()
    }

    /// Groups for an error: a row, or the rows that must-links join in braces.
    pub(super) fn name(&self, groups: &[usize], separator: &str) -> String {
        let one = |&group: &usize| match &self.order[self.span(group)] {
            [row] => row.to_string(),
            rows => format!("{{{}}}", listed(rows.iter(), ", ")),
        };
        listed(groups.iter().map(one), separator)
    }

    /// The shortest chain of must-links between two rows of one group.
    fn chain(&self, a: usize, b: usize) -> Vec<usize> {
        let mut links = vec![Vec::new(); self.order.len()];
        for &[a, b] in self.must_link {
            links[a].push(b as u32);
            links[b].push(a as u32);
        }
        let mut parents = vec![NONE; links.len()];
        spread(&links, b, &mut parents);
        way_to_root(&parents, a)
    }

    /// A ring of an odd number of rivals, which two clusters cannot part.
    pub(super) fn odd_ring(&self) -> Option<Vec<usize>> {
        let (mut parents, mut is_odd) = (vec![NONE; self.len()], vec![false; self.len()]);
        for root in 0..self.len() {
            for &group in spread(&self.rivals, root, &mut parents).iter().skip(1) {
                is_odd[group] = !is_odd[parents[group] as usize];
            }
        }
        let clash = |a: usize| self.rivals_of(a).find(|&b| is_odd[a] == is_odd[b]).map(|b| (a, b));
        let (a, b) = (0..self.len()).find_map(clash)?;
        // The two are equally far from the root, so their ways meet after equally many steps.
        let (up, down) = (way_to_root(&parents, a), way_to_root(&parents, b));
        let steps = up.iter().zip(&down).position(|(a, b)| a == b)?;
        Some(up[..=steps].iter().chain(down[..steps].iter().rev()).copied().collect())
    }
}

/// Searches breadth first from `root` through nodes without a parent, which is `u32::MAX`, and
/// returns those it reached. A root is its own parent.
pub(super) fn spread(links: &[Vec<u32>], root: usize, parents: &mut [u32]) -> Vec<usize> {
    if parents[root] != NONE {
        return Vec::new();
    }
    parents[root] = root as u32;
    let (mut reached, mut queue) = (Vec::new(), VecDeque::from([root]));
    while let Some(node) = queue.pop_front() {
        reached.push(node);
        for &next in &links[node] {
            if parents[next as usize] == NONE {
                parents[next as usize] = node as u32;
                queue.push_back(next as usize);
            }
        }
    }
    reached
}

fn way_to_root(parents: &[u32], start: usize) -> Vec<usize> {
    let up = |&node: &usize| Some(parents[node] as usize).filter(|&parent| parent != node);
    std::iter::successors(Some(start), up).collect()
}
