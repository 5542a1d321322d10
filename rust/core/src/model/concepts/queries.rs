//! What a tree says of rows, its flat clusterings, and the category utility of any partition.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;

use super::groups::BLANK;
use super::{Columns, Groups, NONE, Row, Rows, Tree};
use crate::context::{chunks, task_rows};
use crate::error::require;
use crate::{Context, Result};

/// A key that sorts as a score does. Scores below zero count as zero.
fn key(score: f64) -> u64 {
    if score > 0.0 { score.to_bits() } else { 0 }
}

impl Tree {
    fn check(&self, concepts: &[usize]) -> Result<()> {
        let exists =
            |&concept: &usize| self.groups.sizes.get(concept).is_some_and(|&size| size > 0);
        require!(concepts.iter().all(exists), "concepts", "must be in the tree");
        Ok(())
    }

    /// Takes each row down by the best insert among the children that are `open`, to the first
    /// concept that `ends` its way.
    fn descend(
        &self,
        rows: Rows,
        (open, ends): (impl Fn(usize) -> bool + Sync, impl Fn(usize) -> bool + Sync),
        context: &Context,
    ) -> Result<Vec<usize>> {
        let columns = &self.groups.columns;
        columns.check(rows)?;
        let mut reached = vec![self.root; rows.len];
        let size = task_rows(100 * (columns.n_nominal() + columns.n_numeric));
        let scratch = || (Row::new(columns), Vec::new());
        context.map_with(
            chunks(&mut reached, size),
            scratch,
            |(row, gains), (start, reached)| {
                for (at, concept) in (start..).zip(reached) {
                    row.load(columns, rows, at);
                    while !ends(*concept) && !self.children(*concept).is_empty() {
                        let children = self.children(*concept);
                        gains.clear();
                        gains.extend(children.iter().map(|&child| {
                            if open(child) {
                                self.groups.gain(child, row)
                            } else {
                                f64::NEG_INFINITY
                            }
                        }));
                        *concept = children[self.best(*concept, gains, NONE, row)];
                    }
                }
                Ok(())
            },
        )?;
        Ok(reached)
    }

    /// The leaf that each row reaches by the best insert at every level. Nothing changes.
    pub fn reach(&self, rows: Rows, context: &Context) -> Result<Vec<usize>> {
        self.descend(rows, (|_| true, |_| false), context)
    }

    /// Marks the concepts on the ways from the root to `ends`.
    fn ways_to(&self, ends: &[usize]) -> Result<Vec<bool>> {
        self.check(ends)?;
        let mut is_on_way = vec![false; self.links.len()];
        for &(mut concept) in ends {
            while concept != NONE && !std::mem::replace(&mut is_on_way[concept], true) {
                concept = self.links[concept].parent;
            }
        }
        Ok(is_on_way)
    }

    /// The label of the concept of a [cut](Self::cut) that each row reaches.
    pub fn label(&self, rows: Rows, cut: &[(usize, u32)], context: &Context) -> Result<Vec<u32>> {
        let ends: Vec<usize> = cut.iter().map(|end| end.0).collect();
        let (is_on_way, labels) = (self.ways_to(&ends)?, FxHashMap::from_iter(cut.iter().copied()));
        let rules = (|child: usize| is_on_way[child], |concept| labels.contains_key(&concept));
        let reached = self.descend(rows, rules, context)?;
        Ok(reached.iter().map(|end| labels.get(end).copied().unwrap_or(u32::MAX)).collect())
    }

    /// The label of the concept of a [cut](Self::cut) that each of some leaves is under.
    pub fn label_leaves(&self, leaves: &[usize], cut: &[(usize, u32)]) -> Result<Vec<u32>> {
        self.check(leaves)?;
        let (mut labels, mut way) = (FxHashMap::from_iter(cut.iter().copied()), Vec::new());
        labels.insert(NONE, u32::MAX);
        let label_of = |&(mut concept): &usize| {
            while !labels.contains_key(&concept) {
                way.push(concept);
                concept = self.links[concept].parent;
            }
            let label = labels[&concept];
            labels.extend(way.drain(..).map(|concept| (concept, label)));
            label
        };
        Ok(leaves.iter().map(label_of).collect())
    }

    /// Concepts with their labels: those at `depth` and the leaves above it, or `n_clusters`.
    ///
    /// The concept whose children gain most for each added cluster is opened first. If the last
    /// one has too many children, those that lose least by it share a label. With `reached`, only
    /// the concepts above those leaves count.
    pub fn cut(
        &self,
        (depth, n_clusters): (usize, usize),
        reached: Option<&[usize]>,
        context: &Context,
    ) -> Result<Vec<(usize, u32)>> {
        let is_on_way = reached.map(|leaves| self.ways_to(leaves)).transpose()?;
        let counts = |child: &usize| is_on_way.as_ref().is_none_or(|marks| marks[*child]);
        // Numbers of concepts differ once a tree is loaded, so ties go by the order of discovery.
        let mut found = vec![(vec![self.root], 0)];
        let (mut queue, mut count) = (BinaryHeap::from([(0, Reverse(0))]), 1);
        while count < n_clusters {
            let Some((_, Reverse(at))) = queue.pop() else { break };
            let (concept, level) = (found[at].0[0], found[at].1);
            let children: Vec<usize> =
                self.children(concept).iter().copied().filter(counts).collect();
            if children.is_empty() || level >= depth {
                continue;
            }
            found[at].0.clear();
            let clusters = self.pooled(&children, n_clusters - count + 1, context)?;
            count += clusters.len() - 1;
            for cluster in clusters {
                let added = self.children(cluster[0]).len().max(2) - 1;
                queue
                    .push((key(self.improvement(cluster[0]) / added as f64), Reverse(found.len())));
                found.push((cluster, level + 1));
            }
        }
        let clusters = found.into_iter().map(|found| found.0).filter(|cluster| !cluster.is_empty());
        Ok(clusters
            .zip(0..)
            .flat_map(|(cluster, label)| cluster.into_iter().map(move |end| (end, label)))
            .collect())
    }

    /// Joins the two that lose least until there are at most `limit` clusters.
    fn pooled(
        &self,
        concepts: &[usize],
        limit: usize,
        context: &Context,
    ) -> Result<Vec<Vec<usize>>> {
        let mut clusters: Vec<Vec<usize>> = concepts.iter().map(|&concept| vec![concept]).collect();
        if concepts.len() <= limit {
            return Ok(clusters);
        }
        context.reserve(
            24 * concepts.len().pow(2),
            "joining sibling concepts",
            "lower max_children",
        )?;
        let (mut groups, mut losses) = (self.groups.subset(concepts), BinaryHeap::new());
        let mut offered = 0;
        for _ in limit..concepts.len() {
            for b in std::mem::replace(&mut offered, clusters.len())..clusters.len() {
                context.check()?;
                for a in (0..b).filter(|&a| !clusters[a].is_empty()) {
                    let size = f64::from(groups.sizes[a] + groups.sizes[b]);
                    let loss =
                        groups.total(a) + groups.total(b) - size * groups.expected_of_union((a, b));
                    losses.push(Reverse((key(loss), a, b)));
                }
            }
            while let Some(Reverse((_, a, b))) = losses.pop() {
                if !clusters[a].is_empty() && !clusters[b].is_empty() {
                    let union = groups.duplicate(a);
                    groups.absorb(union, b);
                    let members = [a, b].map(|at| std::mem::take(&mut clusters[at])).concat();
                    clusters.push(members);
                    break;
                }
            }
        }
        clusters.retain(|cluster| !cluster.is_empty());
        Ok(clusters)
    }

    /// The rows with each blank replaced by a mean or a mode: that of the deepest concept on the
    /// row's way that has `min_count` values in the column, or else of the root.
    pub fn fill(
        &self,
        rows: Rows,
        min_count: f64,
        context: &Context,
    ) -> Result<(Vec<f64>, Vec<i32>)> {
        let (reached, groups) = (self.reach(rows, context)?, &self.groups);
        let source = |row: usize, count: &dyn Fn(usize) -> f64| {
            let mut concept = reached[row];
            while concept != self.root && count(concept) < min_count {
                concept = self.links[concept].parent;
            }
            concept
        };
        let (mut numbers, mut codes) = (rows.numbers.to_vec(), rows.codes.to_vec());
        context.map(numbers.chunks_mut(rows.len.max(1)).enumerate(), |(column, values)| {
            for (row, value) in values.iter_mut().enumerate().filter(|cell| cell.1.is_nan()) {
                let [count, mean, _] =
                    groups.moments(source(row, &|at| groups.moments(at, column)[0]), column);
                *value = if count > 0.0 { mean } else { f64::NAN };
            }
            Ok(())
        })?;
        context.map(codes.chunks_mut(rows.len.max(1)).enumerate(), |(column, codes)| {
            let mut modes = FxHashMap::default();
            for (row, code) in codes.iter_mut().enumerate().filter(|cell| *cell.1 == BLANK) {
                let concept = source(row, &|at| groups.n_values(at, column));
                *code = *modes.entry(concept).or_insert_with(|| {
                    let levels = groups
                        .levels(concept)
                        .into_iter()
                        .filter(|found| found.0.0 as usize == column);
                    levels.min_by_key(|found| Reverse(found.1)).map_or(BLANK, |found| found.0.1)
                });
            }
            Ok(())
        })?;
        Ok((numbers, codes))
    }
}

/// The category utility of a partition. `members` lists the rows cluster by cluster, and `ends`
/// says where each cluster ends in it.
pub fn category_utility(
    columns: &Columns,
    rows: Rows,
    (members, ends): (&[usize], &[usize]),
    context: &Context,
) -> Result<f64> {
    columns.check(rows)?;
    let is_partition = ends.is_sorted() && ends.last() == Some(&members.len());
    require!(
        is_partition && members.iter().all(|&row| row < rows.len),
        "labels",
        "do not fit the rows"
    );
    let mut in_order = members.to_vec();
    in_order.sort_unstable();
    let scratch = || (Groups::new(columns.clone()), Row::new(columns));
    // The first task is the whole table.
    let totals = context.map_with(0..ends.len() + 1, scratch, |(groups, row), task| {
        let start = task.checked_sub(2).map_or(0, |before| ends[before]);
        let (group, cluster) =
            (groups.create(), if task == 0 { &in_order } else { &members[start..ends[task - 1]] });
        for block in cluster.chunks(4096) {
            context.check()?;
            for &at in block {
                row.load(columns, rows, at);
                groups.count(group, row);
            }
        }
        groups.refresh(group);
        let total = groups.total(group);
        groups.remove(group);
        Ok(total)
    })?;
    Ok((totals[1..].iter().sum::<f64>() - totals[0]) / (members.len() as f64 * ends.len() as f64))
}
