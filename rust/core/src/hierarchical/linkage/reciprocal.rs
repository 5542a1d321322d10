//! Many chains of nearest neighbours at once.
//!
//! Under a reducible linkage, two clusters that are each other's nearest may merge at once, and a
//! cluster's nearest holds until that one merges. Each step asks about a batch of clusters, merges
//! the reciprocal pairs, and goes on to the nearest clusters that have not been asked about.
//!
//! Clusters that have lost their nearest start new chains, but only as many as merges have paid
//! for. Around a hub that takes in one row after another, asking them all would be wasted.

use super::Store;
use crate::distance::Space;
use crate::structures::{Merge, sorted_by_height};
use crate::{Context, Result};

/// New chains that one merge pays for.
const CHAINS_A_MERGE: usize = 2;

const NONE: u32 = u32::MAX;

#[derive(Clone, Copy, PartialEq)]
enum State {
    Unknown,
    Asked,
    Known,
    Gone,
}

#[derive(Clone, Copy)]
struct Cluster {
    state: State,
    nearest: u32,
    cost: f64,
    /// The cost of the merge that made it.
    height: f64,
    /// The last of the clusters that have found this one nearest, as a place in `followers`.
    last_follower: u32,
}

/// The merges, with costs for heights, in rising order.
pub(super) fn merge_all(store: &mut impl Store, context: &Context) -> Result<Vec<Merge>> {
    let len = store.rows().len();
    context.begin("merging", len);
    let leaf = Cluster {
        state: State::Unknown,
        nearest: NONE,
        cost: 0.0,
        height: 0.0,
        last_follower: NONE,
    };
    let (mut clusters, mut merges) = (vec![leaf; len], Vec::with_capacity(len));
    // Linked lists: a cluster, and the place of the one before it. Freed places are used again.
    let (mut followers, mut free) = (Vec::<(u32, u32)>::new(), NONE);
    let (mut unknown, mut credit) = (Vec::from_iter((0..len as u32).rev()), len);
    let mut asked = Vec::new();
    while merges.len() + 1 < len {
        while asked.is_empty() || (credit > 0 && asked.len() < store.batch()) {
            let Some(cluster) = unknown.pop() else { break };
            if clusters[cluster as usize].state == State::Unknown {
                clusters[cluster as usize].state = State::Asked;
                asked.push(cluster);
                credit = credit.saturating_sub(1);
            }
        }
        if asked.is_empty() {
            // Distances that differ by direction, if only in rounding, can close a chain into a
            // ring. Its cheapest link makes a pair when it is looked at again.
            let known = (0..).zip(&clusters).filter(|(_, own)| own.state == State::Known);
            asked.extend(known.min_by(|a, b| a.1.cost.total_cmp(&b.1.cost)).map(|found| found.0));
        }
        context.step()?;
        for (&cluster, (nearest, cost)) in asked.iter().zip(store.cheapest(&asked, context)?) {
            if !cost.is_finite() {
                return Err(Space::infinitely_far());
            }
            let own = &mut clusters[cluster as usize];
            (own.state, own.nearest, own.cost) = (State::Known, nearest, cost);
            if free == NONE {
                free = followers.len() as u32;
                followers.push((NONE, NONE));
            }
            let before = std::mem::replace(&mut clusters[nearest as usize].last_follower, free);
            free = std::mem::replace(&mut followers[free as usize], (cluster, before)).1;
        }
        let (n_merged, mut unions) = (merges.len(), Vec::new());
        for &a in &asked {
            let Cluster { state, nearest: b, cost, height, .. } = clusters[a as usize];
            let other = clusters[b as usize];
            // A tie makes a pair too. Rounding may give the two sides of one distance other digits.
            let is_pair = other.state == State::Known && (other.cost >= cost || other.nearest == a);
            if state != State::Known || !is_pair {
                continue;
            }
            let (union, height) = (store.merge((a, b), cost), cost.max(height).max(other.height));
            merges.push(Merge { a, b, height });
            (clusters[a as usize].state, clusters[b as usize].state) = (State::Gone, State::Gone);
            for part in [a, b] {
                let mut at = std::mem::replace(&mut clusters[part as usize].last_follower, NONE);
                while at != NONE {
                    let (follower, before) = followers[at as usize];
                    let lost = &mut clusters[follower as usize];
                    if lost.state == State::Known && lost.nearest == part {
                        lost.state = State::Unknown;
                        unknown.push(follower);
                    }
                    (followers[at as usize].1, free, at) = (free, at, before);
                }
            }
            (clusters[union as usize].state, clusters[union as usize].height) =
                (State::Unknown, height);
            unions.push(union);
        }
        unknown.append(&mut unions);
        credit += CHAINS_A_MERGE * (merges.len() - n_merged);
        context.advance((merges.len() - n_merged).saturating_sub(1));
        asked.retain_mut(|cluster| {
            let Cluster { state, nearest, .. } = clusters[*cluster as usize];
            let goes_on =
                state == State::Known && clusters[nearest as usize].state == State::Unknown;
            if goes_on {
                (clusters[nearest as usize].state, *cluster) = (State::Asked, nearest);
            }
            goes_on
        });
    }
    drop((clusters, followers));
    sorted_by_height(&merges, context)
}
