//! The walk over sets of columns.

use std::ops::Range;
use std::sync::Arc;

use super::keys::{Keys, Pair};
use super::windows::{Cut, Cutter};
use crate::pattern::{Search, Task};
use crate::{Context, Result};

/// With this many columns that keep most of the rows, their subsets outnumber the windows.
const MANY_CLOSE_COLUMNS: usize = 4;
/// From here on, chance seldom fills a bin, and a sieve is as good as a sort.
const ROWS_FOR_A_SIEVE: usize = 8;
const ROWS_BETWEEN_CHECKS: usize = 2048;

/// The biclusters that have all of `columns`, any of `candidates`, and some of `rows`.
#[derive(Clone, Default)]
pub(super) struct Group {
    rows: Vec<u32>,
    columns: Vec<u32>,
    candidates: Vec<u32>,
    /// Rows that agree on these of the columns agree on them all.
    basis: Vec<u32>,
    /// All the rows are known to agree on this many of the basis.
    settled: usize,
    /// The pairs on which it was cut from rows that overlap it. On each, some row's span must start
    /// past the number, or the bicluster is another group's.
    claims: Vec<(Pair, f64)>,
    /// The rows as they were when they were first refined.
    pool: Option<Arc<[u32]>>,
    /// Whether to cut the rows until they agree, before adding any column.
    is_refining: bool,
}

pub(super) enum Node {
    Group(Group),
    /// The group with one candidate added, and those before it left out.
    Branch(Arc<Group>, usize),
}

/// A candidate column, and the pieces of the rows that could stay with it.
struct Support {
    column: u32,
    pieces: Range<usize>,
    size: usize,
}

#[derive(Default)]
pub(super) struct Scratch {
    cutter: Cutter,
    trimmer: Cutter,
    supports: Vec<Support>,
    pieces: Vec<Range<usize>>,
    kept: Vec<u32>,
    rows: Vec<u32>,
    /// For each row, how many candidates keep it, and the last that did.
    tallies: Vec<(u32, u32)>,
    is_listed: Vec<bool>,
    outside: Vec<u32>,
}

impl Scratch {
    fn pieces_of(&self, support: &Support) -> impl Iterator<Item = &[u32]> {
        self.pieces[support.pieces.clone()].iter().map(|places| &self.kept[places.clone()])
    }
}

pub(super) struct Walk {
    pub keys: Keys,
    pub min_rows: usize,
    pub min_columns: usize,
    pub is_transposed: bool,
}

impl Search for Walk {
    type Node = Node;
    type Scratch = Scratch;

    fn visit(
        &self,
        node: Node,
        scratch: &mut Scratch,
        task: &mut Task<Node>,
        context: &Context,
    ) -> Result<()> {
        match node {
            Node::Group(group) => self.explore(group, scratch, task, context)?,
            Node::Branch(parent, at) => {
                let column = parent.candidates[at];
                let with_column = |columns: &[u32]| [columns, &[column]].concat();
                let child = || Group {
                    columns: with_column(&parent.columns),
                    basis: with_column(&parent.basis),
                    candidates: parent.candidates[at + 1..].to_vec(),
                    is_refining: false,
                    ..parent.without_lists()
                };
                let (cutter, pair) =
                    (&mut scratch.cutter, self.keys.leading(column, &parent.basis));
                cutter.cut(&self.keys, pair, &parent.rows, self.min_rows, Cut::Coarse);
                push_pieces(cutter, pair, child, task, context)?;
            }
        }
        task.spend(std::mem::take(&mut scratch.cutter.cycles));
        task.spend(std::mem::take(&mut scratch.trimmer.cycles));
        Ok(())
    }
}

impl Group {
    fn without_lists(&self) -> Self {
        let (rows, columns, candidates, basis) = Default::default();
        let (claims, pool) = (self.claims.clone(), self.pool.clone());
        Self { rows, columns, candidates, basis, claims, pool, ..*self }
    }
}

fn push_pieces(
    cutter: &Cutter,
    pair: Pair,
    child: impl Fn() -> Group,
    task: &mut Task<Node>,
    context: &Context,
) -> Result<()> {
    // Pieces overlap, and wait on the stack: their size is known only here.
    let bytes = cutter.pieces.iter().map(|piece| 4 * piece.places.len() + 2 * size_of::<Node>());
    context.reserve(bytes.sum(), "the search", "lower delta, or use fewer rows")?;
    for (at, piece) in cutter.pieces.iter().enumerate() {
        let mut group = Group { rows: cutter.rows[piece.places.clone()].to_vec(), ..child() };
        let overlaps_next = cutter.pieces.get(at + 1).is_some_and(|next| next.after.is_some());
        let after = piece.after.or(overlaps_next.then_some(f64::NEG_INFINITY));
        group.claims.extend(after.map(|after| (pair, after)));
        task.push(Node::Group(group));
    }
    Ok(())
}

impl Walk {
    pub(super) fn roots(&self) -> Vec<Node> {
        let (n_rows, n_columns) = (self.keys.values.n_rows(), self.keys.values.n_columns());
        let (rows, candidates) = ((0..n_rows as u32).collect(), (0..n_columns as u32).collect());
        let root = Group { rows, candidates, ..Group::default() };
        self.branches(root, if n_rows >= self.min_rows { n_columns } else { 0 }).collect()
    }

    /// A branch for each of the first `count` candidates after which enough columns remain.
    fn branches(&self, group: Group, count: usize) -> impl Iterator<Item = Node> {
        let most_columns = group.columns.len() + group.candidates.len();
        let count = count.min((most_columns + 1).saturating_sub(self.min_columns));
        let group = Arc::new(group);
        (0..count).rev().map(move |at| Node::Branch(group.clone(), at))
    }

    fn explore(
        &self,
        mut group: Group,
        scratch: &mut Scratch,
        task: &mut Task<Node>,
        context: &Context,
    ) -> Result<()> {
        let keys = &self.keys;
        task.spend(40 * keys.values.n_columns() + 10 * group.rows.len() * group.basis.len());
        let disputed = self.settle(&mut group, &mut scratch.trimmer);
        if !self.is_viable(&group) {
            return Ok(());
        }
        if let Some(pool) = &group.pool {
            scratch.rows.clear();
            scratch.rows.extend_from_slice(pool);
            if self.has_common_row(&group, &group.candidates, scratch, task) {
                return Ok(());
            }
        }
        self.list_outside(&group, scratch);
        let Group { rows, columns, candidates, basis, .. } = &mut group;
        if scratch.outside.iter().any(|&column| keys.is_twin(column, basis, rows)) {
            return Ok(());
        }
        columns.extend(candidates.extract_if(.., |column| keys.is_twin(*column, basis, rows)));
        if let Some(pair) = disputed.filter(|_| group.is_refining && !group.candidates.is_empty()) {
            return self.refine(&group, pair, &group.candidates, scratch, task, context);
        }

        if !self.find_supports(&group, scratch, context)? {
            return Ok(());
        }
        let before = group.rows.len();
        self.drop_rare_rows(&mut group, scratch);
        if !self.is_viable(&group) {
            return Ok(());
        }
        // Rare columns first: their branches, which have the most candidates, have the fewest rows.
        scratch.supports.sort_by_key(|support| support.size);
        let branching = self.choose_branches(&mut group, scratch, task, context)?;
        group.candidates.clear();
        group.candidates.extend(scratch.supports.iter().map(|support| support.column));
        if 2 * group.rows.len() < before {
            task.push(Node::Group(group));
            return Ok(());
        }
        if branching == Some(0) {
            return Ok(());
        }
        let may_be_maximal = branching.is_none() && group.columns.len() >= self.min_columns;
        if let Some(pair) = disputed {
            let is_most = |piece: &[u32]| 4 * piece.len() >= 3 * group.rows.len();
            let close = scratch.supports.iter().filter(|s| scratch.pieces_of(s).any(is_most));
            if close.count() >= MANY_CLOSE_COLUMNS {
                return self.refine(&group, pair, &group.candidates, scratch, task, context);
            } else if may_be_maximal {
                self.refine(&group, pair, &[], scratch, task, context)?;
            }
        } else if may_be_maximal {
            self.report(&mut group, scratch, task);
        }
        let count = branching.unwrap_or(group.candidates.len());
        self.branches(group, count).for_each(|branch| task.push(branch));
        Ok(())
    }

    fn is_viable(&self, Group { rows, claims, .. }: &Group) -> bool {
        let holds = |&(pair, after): &(Pair, f64)| {
            let key = self.keys.of(pair);
            rows.iter().any(|&row| key.span(row).start > after)
        };
        rows.len() >= self.min_rows && claims.iter().all(holds)
    }

    /// Drops rows that are in no window of some pair. Gives a pair on which the rest may disagree.
    fn settle(&self, group: &mut Group, trimmer: &mut Cutter) -> Option<Pair> {
        let Group { rows, basis, settled, is_refining, .. } = group;
        if let Some((&newest, older)) = basis.split_last()
            && *settled < basis.len()
            && self.keys.is_twin(newest, older, rows)
        {
            basis.pop();
        }
        let mut disputed = None;
        for at in *settled..basis.len() {
            for pair in self.keys.pairs(basis[at], &basis[..at]) {
                if self.keys.of(pair).fits(rows) {
                    continue;
                } else if *is_refining {
                    return Some(pair);
                }
                self.trim(pair, rows, trimmer);
                disputed = disputed.or((!self.keys.of(pair).fits(rows)).then_some(pair));
            }
            *settled += usize::from(disputed.is_none());
        }
        disputed
    }

    fn trim(&self, pair: Pair, rows: &mut Vec<u32>, trimmer: &mut Cutter) {
        trimmer.cut(&self.keys, pair, rows, self.min_rows, Cut::Apart);
        rows.clone_from(&trimmer.rows);
    }

    fn list_outside(&self, group: &Group, Scratch { is_listed, outside, .. }: &mut Scratch) {
        is_listed.clear();
        is_listed.resize(self.keys.values.n_columns(), false);
        for &column in group.columns.iter().chain(&group.candidates) {
            is_listed[column as usize] = true;
        }
        outside.clear();
        outside.extend((0..is_listed.len() as u32).filter(|&column| !is_listed[column as usize]));
    }

    /// Finds the candidates that keep enough rows. False if they are too few.
    fn find_supports(
        &self,
        group: &Group,
        scratch: &mut Scratch,
        context: &Context,
    ) -> Result<bool> {
        let Scratch { cutter, trimmer, supports, pieces, kept, rows, .. } = scratch;
        supports.clear();
        pieces.clear();
        kept.clear();
        let mut most_columns = group.columns.len() + group.candidates.len();
        for &column in &group.candidates {
            if most_columns < self.min_columns {
                break;
            } else if group.rows.len() >= ROWS_BETWEEN_CHECKS {
                context.check()?;
            }
            let pair = self.keys.leading(column, &group.basis);
            if self.keys.delta() == 0.0 && self.min_rows >= ROWS_FOR_A_SIEVE {
                cutter.sieve(&self.keys, pair, &group.rows, self.min_rows);
            } else {
                cutter.cut(&self.keys, pair, &group.rows, self.min_rows, Cut::Coarse);
            }
            let (first_piece, first_row) = (pieces.len(), kept.len());
            for piece in &cutter.pieces {
                rows.clear();
                rows.extend_from_slice(&cutter.rows[piece.places.clone()]);
                for pair in self.keys.pairs(column, &group.basis).skip(1) {
                    if !self.keys.of(pair).fits(rows) {
                        self.trim(pair, rows, trimmer);
                    }
                }
                if !rows.is_empty() {
                    pieces.push(kept.len()..kept.len() + rows.len());
                    kept.extend_from_slice(rows);
                }
            }
            match kept.len() - first_row {
                0 => most_columns -= 1,
                size => supports.push(Support { column, pieces: first_piece..pieces.len(), size }),
            }
        }
        Ok(most_columns >= self.min_columns)
    }

    /// Drops the rows that too few candidates keep.
    fn drop_rare_rows(&self, group: &mut Group, scratch: &mut Scratch) {
        let needed = self.min_columns.saturating_sub(group.columns.len());
        if needed == 0 {
            return;
        }
        let mut tallies = std::mem::take(&mut scratch.tallies);
        tallies.resize(self.keys.values.n_rows(), (0, 0));
        group.rows.iter().for_each(|&row| tallies[row as usize] = (0, u32::MAX));
        for support in &scratch.supports {
            for &row in scratch.pieces_of(support).flatten() {
                let (count, last) = tallies[row as usize];
                tallies[row as usize] = (count + u32::from(last != support.column), support.column);
            }
        }
        group.rows.retain(|&row| tallies[row as usize].0 as usize >= needed);
        scratch.tallies = tallies;
    }

    /// Adds the common columns: those that fit all the rows and clash with no candidate.
    ///
    /// If another column fits all the rows, a maximal bicluster has it or one that clashes with it,
    /// as with the pivot of a search for cliques. Those are put first, and their number is given.
    fn choose_branches(
        &self,
        group: &mut Group,
        scratch: &mut Scratch,
        task: &mut Task<Node>,
        context: &Context,
    ) -> Result<Option<usize>> {
        if self.keys.delta() == 0.0 {
            // Only twins fit.
            return Ok(None);
        }
        let is_common = |&column: &u32| {
            self.keys.can_join(column, &group.columns, &group.rows)
                && !scratch.supports.iter().any(|other| self.clashes(column, other, scratch))
        };
        if scratch.outside.iter().any(is_common) {
            return Ok(Some(0));
        }
        let mut supports = std::mem::take(&mut scratch.supports);
        let mut fewest: Option<Vec<u32>> = None;
        let candidates = group.candidates.iter().map(|&column| (column, true));
        for (column, is_candidate) in candidates.chain(scratch.outside.iter().map(|&c| (c, false)))
        {
            if !self.keys.can_join(column, &group.columns, &group.rows) {
                continue;
            }
            context.check()?;
            task.spend(5 * (scratch.kept.len() + group.rows.len() * group.columns.len()));
            let clashes = |other: &&Support| self.clashes(column, other, scratch);
            let branches: Vec<_> = supports.iter().filter(clashes).map(|s| s.column).collect();
            if is_candidate && branches == [column] {
                group.columns.push(column);
                supports.retain(|support| support.column != column);
            } else if fewest.as_ref().is_none_or(|fewest| branches.len() < fewest.len()) {
                fewest = Some(branches);
            }
            if fewest.as_ref().is_some_and(Vec::is_empty) {
                break;
            }
        }
        let count = fewest.map(|fewest| {
            supports.sort_by_cached_key(|support| !fewest.contains(&support.column));
            supports.partition_point(|support| fewest.contains(&support.column))
        });
        scratch.supports = supports;
        Ok(count)
    }

    fn clashes(&self, column: u32, other: &Support, scratch: &Scratch) -> bool {
        other.column == column
            || !scratch.pieces_of(other).all(|rows| self.keys.agree(column, other.column, rows))
    }

    fn refine(
        &self,
        group: &Group,
        pair: Pair,
        candidates: &[u32],
        scratch: &mut Scratch,
        task: &mut Task<Node>,
        context: &Context,
    ) -> Result<()> {
        let pool = group.pool.clone().unwrap_or_else(|| group.rows[..].into());
        let child = || Group {
            pool: Some(pool.clone()),
            columns: group.columns.clone(),
            basis: group.basis.clone(),
            candidates: candidates.to_vec(),
            is_refining: true,
            ..group.without_lists()
        };
        scratch.cutter.cut(&self.keys, pair, &group.rows, self.min_rows, Cut::Fine);
        push_pieces(&scratch.cutter, pair, child, task, context)
    }

    /// Reports rows that agree and that no column can join, unless another row can.
    fn report(&self, group: &mut Group, scratch: &mut Scratch, task: &mut Task<Node>) {
        if !group.claims.is_empty() {
            scratch.rows.clear();
            scratch.rows.extend(0..self.keys.values.n_rows() as u32);
            if self.has_common_row(group, &[], scratch, task) {
                return;
            }
        }
        group.rows.sort_unstable();
        group.columns.sort_unstable();
        let (rows, columns) = (group.rows.iter().copied(), group.columns.iter().copied());
        if self.is_transposed { task.report(columns, rows) } else { task.report(rows, columns) }
    }

    /// Whether one of `scratch.rows` is outside the group, yet agrees with each of its rows on its
    /// columns and `candidates`. Then none of its biclusters is maximal.
    fn has_common_row(
        &self,
        group: &Group,
        candidates: &[u32],
        Scratch { rows: others, is_listed, .. }: &mut Scratch,
        task: &mut Task<Node>,
    ) -> bool {
        is_listed.clear();
        is_listed.resize(self.keys.values.n_rows(), false);
        group.rows.iter().for_each(|&row| is_listed[row as usize] = true);
        let columns = [&group.columns, candidates].concat();
        let all = (0..columns.len()).flat_map(|at| self.keys.pairs(columns[at], &columns[..at]));
        // The pairs that cut rows off are the likeliest to keep them out.
        for pair in group.claims.iter().map(|&(pair, _)| pair).chain(all) {
            task.spend(5 * (group.rows.len() + others.len()));
            let key = self.keys.of(pair);
            let inner = key.innermost(&group.rows);
            let mut kept = 0;
            for at in 0..others.len() {
                let row = others[at];
                others[kept] = row;
                kept += usize::from(key.span(row).meets(inner) & !is_listed[row as usize]);
            }
            others.truncate(kept);
            if kept == 0 {
                return false;
            }
        }
        true
    }
}
