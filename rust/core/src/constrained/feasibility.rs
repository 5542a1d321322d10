//! Whether the groups can be placed at all, and if not, why.
//!
//! Cannot-links among three clusters or more are graph colouring, and groups within limits on size
//! are bin packing. Both are NP-hard, so after the proofs that are quick comes a backtracking
//! search (Brélaz 1979) with a budget, which finds a placement, rules all out, or gives up.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::groups::{Groups, spread};
use super::placement::heed;
use super::sizes::Sizes;
use crate::error::require;
use crate::{Context, Error, Result};

/// Steps of backtracking beyond those of one straight descent: about a second.
const BUDGET: usize = 20_000_000;

const UNPLACED: u32 = u32::MAX;

/// Refuses groups that plain counting shows not to fit.
pub(super) fn check_counts(groups: &Groups<'_>, sizes: &Sizes) -> Result<()> {
    let (k, pieces) = (sizes.most.len(), groups.len() + groups.n_free());
    require!(
        pieces >= k,
        "must_link",
        "joins the rows into {pieces} groups, too few for n_clusters={k}"
    );
    let mut by_size = Vec::from_iter(0..groups.len());
    by_size.sort_by_key(|&group| Reverse(groups.size(group)));
    let mut count = 0;
    for equal in by_size.chunk_by(|&a, &b| groups.size(a) == groups.size(b)) {
        count += equal.len();
        let (size, largest) = (groups.size(equal[0]), &by_size[..count]);
        let places: usize = sizes.most.iter().map(|most| most / size).sum();
        require!(
            places > 0,
            "must_link",
            "joins {size} rows, but max_size allows at most {} in a cluster: {}",
            sizes.most.iter().max().unwrap_or(&0),
            groups.name(&equal[..1], "")
        );
        require!(
            places >= count,
            "must_link",
            "makes {count} groups of {size} rows or more, but max_size leaves room for {places}: {}",
            groups.name(largest, ", ")
        );
    }
    // The clusters without one of the largest groups, at best the least needy, share the rest.
    let mut needs = sizes.least.clone();
    needs.sort_unstable();
    let (mut need, mut left) = (needs.iter().sum::<usize>(), groups.order.len());
    for (taken, (&group, met)) in by_size.iter().zip(needs.iter().rev()).enumerate() {
        (need, left) = (need - met, left - groups.size(group));
        require!(
            left >= need,
            "min_size",
            "asks for at least {need} rows in {} of the clusters, but only {left} are left beside the rows that must_link joins: {}",
            k - taken - 1,
            groups.name(&by_size[..=taken], ", ")
        );
    }
    Ok(())
}

/// A cluster for each group, or `None` if the search gave up. It fails if it proves there is none.
pub(super) fn search(
    groups: &Groups<'_>,
    sizes: &Sizes,
    context: &Context,
) -> Result<Option<Vec<u32>>> {
    let k = sizes.most.len();
    let refuse = |problem: String| Err(Error::parameter("cannot_link", problem));
    if let Some(clique) = clique(groups, k + 1, context)? {
        let (count, rows) = (clique.len(), groups.name(&clique, ", "));
        return refuse(format!(
            "parts each of these rows from all the others, which takes {count} clusters, but n_clusters={k}: {rows}"
        ));
    }
    if let Some(mut ring) = (k == 2).then(|| groups.odd_ring()).flatten() {
        ring.push(ring[0]);
        let (count, rows) = (ring.len() - 1, groups.name(&ring, " - "));
        return refuse(format!(
            "has a ring of {count} pairs, and 2 clusters cannot part an odd ring: {rows}"
        ));
    }
    let unlimited = Sizes { least: vec![0; k], most: vec![groups.order.len(); k] };
    let mut colouring = Backtracking::new(groups, &unlimited);
    for part in hard_parts(groups, k) {
        context.check()?;
        if colouring.run(&part, context)? == Verdict::Impossible {
            let tried = Vec::from_iter(part.into_iter().filter(|&group| colouring.tried[group]));
            let rows = groups.name(&tried, ", ");
            return refuse(format!("cannot be met with n_clusters={k} among the rows {rows}"));
        }
    }
    let (mut whole, all) = (Backtracking::new(groups, sizes), Vec::from_iter(0..groups.len()));
    match whole.run(&all, context)? {
        Verdict::Found => Ok(Some(whole.labels)),
        Verdict::GaveUp => Ok(None),
        Verdict::Impossible => Err(Error::Data(format!(
            "no partition into {k} clusters with {} meets the must_link and cannot_link pairs among the rows {}",
            sizes.describe(),
            groups.name(&all, ", ")
        ))),
    }
}

/// The error when every search has given up.
pub(super) fn none_found(sizes: &Sizes) -> Error {
    Error::Data(format!(
        "a bounded search found no partition into {} clusters with {} that meets the must_link and cannot_link pairs, though one may exist; try another random_state, wider limits, more clusters or fewer pairs",
        sizes.most.len(),
        sizes.describe()
    ))
}

/// `count` groups that are all rivals, if a greedy search meets them.
fn clique(groups: &Groups<'_>, count: usize, context: &Context) -> Result<Option<Vec<usize>>> {
    for first in 0..groups.len() {
        heed(first, context)?;
        let (mut found, mut open) = (vec![first], Vec::from_iter(groups.rivals_of(first)));
        while let Some(&next) = open.iter().max_by_key(|&&group| groups.rivals[group].len()) {
            found.push(next);
            if found.len() == count {
                found.sort_unstable();
                return Ok(Some(found));
            }
            open.retain(|&group| groups.rivals[next].binary_search(&(group as u32)).is_ok());
        }
    }
    Ok(None)
}

/// The connected parts, smallest first, that are left once groups with fewer than `k` rivals are
/// peeled off. Those always find a cluster afterwards.
fn hard_parts(groups: &Groups<'_>, k: usize) -> Vec<Vec<usize>> {
    let mut degrees = Vec::from_iter(groups.rivals.iter().map(Vec::len));
    let mut easy = Vec::from_iter((0..groups.len()).filter(|&group| degrees[group] < k));
    let mut parents = vec![u32::MAX; groups.len()];
    while let Some(group) = easy.pop() {
        parents[group] = group as u32;
        for rival in groups.rivals_of(group) {
            degrees[rival] -= 1;
            easy.extend((degrees[rival] + 1 == k).then_some(rival));
        }
    }
    let parts = (0..groups.len()).map(|root| spread(&groups.rivals, root, &mut parents));
    let mut parts = Vec::from_iter(parts.filter(|part| !part.is_empty()));
    parts.iter_mut().for_each(|part| part.sort_unstable());
    parts.sort_by_key(Vec::len);
    parts
}

#[derive(PartialEq, Eq)]
enum Verdict {
    Found,
    Impossible,
    GaveUp,
}

/// Clusters closed to a group, its rows, its rivals, and the group.
type Urgency = (usize, usize, usize, usize);

struct Backtracking<'a> {
    groups: &'a Groups<'a>,
    sizes: &'a Sizes,
    has_rivals: bool,
    labels: Vec<u32>,
    loads: Vec<usize>,
    /// Rows not yet placed, the free ones included.
    rows_left: usize,
    /// For each group and cluster, its rivals there.
    clashes: Vec<u32>,
    closed: Vec<usize>,
    waiting: BTreeSet<Urgency>,
    /// The groups that the search has reached; a proof needs no others.
    tried: Vec<bool>,
    budget: usize,
}

impl<'a> Backtracking<'a> {
    fn new(groups: &'a Groups<'a>, sizes: &'a Sizes) -> Self {
        let (len, k) = (groups.len(), sizes.most.len());
        Self {
            groups,
            sizes,
            has_rivals: groups.extent() > len,
            labels: vec![UNPLACED; len],
            loads: vec![0; k],
            rows_left: groups.order.len(),
            clashes: vec![0; len * k],
            closed: vec![0; len],
            waiting: BTreeSet::new(),
            tried: vec![false; len],
            budget: BUDGET + (k + 8) * groups.extent(),
        }
    }

    /// Places some groups, of which none is a rival of one that an earlier run placed.
    fn run(&mut self, part: &[usize], context: &Context) -> Result<Verdict> {
        self.loads.fill(0);
        self.waiting = part.iter().map(|&group| self.urgency(group)).collect();
        let (mut stack, mut steps) = (Vec::<(usize, Vec<usize>)>::new(), 0);
        while let Some((.., group)) = self.waiting.pop_last() {
            steps += 1;
            heed(steps, context)?;
            if self.budget == 0 {
                return Ok(Verdict::GaveUp);
            }
            self.tried[group] = true;
            stack.push((group, self.choices(group)));
            loop {
                let Some((group, choices)) = stack.last_mut() else {
                    return Ok(Verdict::Impossible);
                };
                let group = *group;
                if self.labels[group] != UNPLACED {
                    self.toggle(group, self.labels[group] as usize);
                }
                if let Some(cluster) = choices.pop() {
                    self.toggle(group, cluster);
                    break;
                }
                self.waiting.insert(self.urgency(group));
                stack.pop();
            }
        }
        Ok(Verdict::Found)
    }

    fn urgency(&self, group: usize) -> Urgency {
        (self.closed[group], self.groups.size(group), self.groups.rivals[group].len(), group)
    }

    /// The clusters that a group may take, the neediest last, and one of any that are alike.
    fn choices(&self, group: usize) -> Vec<usize> {
        let (k, size) = (self.loads.len(), self.groups.size(group));
        let need = |at: usize| self.sizes.least[at].saturating_sub(self.loads[at]);
        let room = |at: usize| self.sizes.most[at] - self.loads[at];
        let shortfall = self.sizes.shortfall(&self.loads);
        let mut open = Vec::from_iter((0..k).filter(|&at| {
            self.clashes[group * k + at] == 0
                && room(at) >= size
                && shortfall - need(at).min(size) <= self.rows_left - size
        }));
        let kind = |&at: &usize| {
            (need(at), room(at), (self.has_rivals && self.loads[at] > 0).then_some(at))
        };
        open.sort_by_key(kind);
        open.dedup_by_key(|at| kind(at));
        open
    }

    /// Puts a group in a cluster, or takes it out if it is there.
    fn toggle(&mut self, group: usize, cluster: usize) {
        let (groups, k) = (self.groups, self.loads.len());
        let (joins, size) = (self.labels[group] == UNPLACED, groups.size(group));
        let step: isize = if joins { 1 } else { -1 };
        self.labels[group] = if joins { cluster as u32 } else { UNPLACED };
        self.loads[cluster] = self.loads[cluster].wrapping_add_signed(step * size as isize);
        self.rows_left = self.rows_left.wrapping_add_signed(-step * size as isize);
        self.budget = self.budget.saturating_sub(k + 4 + 4 * groups.rivals[group].len());
        for rival in groups.rivals_of(group) {
            let clashes = &mut self.clashes[rival * k + cluster];
            *clashes = clashes.wrapping_add_signed(step as i32);
            if *clashes == u32::from(joins) {
                let was_waiting = self.waiting.remove(&self.urgency(rival));
                self.closed[rival] = self.closed[rival].wrapping_add_signed(step);
                if was_waiting {
                    self.waiting.insert(self.urgency(rival));
                }
            }
        }
    }
}
