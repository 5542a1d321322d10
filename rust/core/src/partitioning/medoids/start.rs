//! Choosing the first medoids.

use super::members::Members;
use super::search::{Goal, Search};
use super::state::State;
use crate::rng::Rng;
use crate::sampling;
use crate::{Context, Result};

/// How the first medoids are chosen.
#[derive(Clone, Debug)]
pub enum MedoidStart {
    /// Different rows, drawn by weight.
    Random,
    /// Greedy k-medoids++: each is the best of a few rows, drawn by their share of the cost.
    PlusPlus,
    /// PAM's BUILD: each is the row that lowers the cost most.
    Build,
    /// These rows.
    Given(Vec<u32>),
}

impl MedoidStart {
    pub(super) fn is_random(&self) -> bool {
        matches!(self, Self::Random | Self::PlusPlus)
    }

    /// A search from `count` medoids, or from fewer if there are not that many distinct members.
    pub(super) fn search<'a>(
        &self,
        members: &'a Members<'a>,
        count: usize,
        rng: &mut Rng,
        context: &'a Context<'a>,
    ) -> Result<Search<'a>> {
        let mut drawn = |count| {
            let rows = (0..).zip(members.weights.iter().copied());
            sampling::draw(rows, count, rng).into_iter().map(|(place, _)| place).collect()
        };
        let first = match self {
            Self::Random => drawn(count),
            Self::PlusPlus => drawn(1),
            Self::Build => Vec::new(),
            Self::Given(rows) => members.places_of(rows),
        };
        let mut state =
            State::new(members, if first.is_empty() { vec![0] } else { first }, context)?;
        match self {
            Self::Build => return build(state, count),
            Self::PlusPlus => plus_plus(&mut state, count, rng)?,
            // Given rows may have had no weight.
            Self::Random | Self::Given(_) => add_furthest(&mut state, count)?,
        }
        Search::new(state)
    }
}

/// Each member that a medoid could serve better, with its share of the cost.
fn shares<'s>(state: &'s State<'_>) -> impl Iterator<Item = (u32, f64)> + 's {
    let open = (0..state.members.len()).filter(|&place| !state.is_medoid[place]);
    let shares =
        open.map(|place| (place as u32, state.distance(place) * state.members.weights[place]));
    shares.filter(|&(_, share)| share > 0.0)
}

/// Adds the members with the greatest share of the cost, until there are `count` medoids.
pub(super) fn add_furthest(state: &mut State<'_>, count: usize) -> Result<()> {
    while state.medoids.len() < count {
        let Some((place, _)) = shares(state).max_by(|a, b| a.1.total_cmp(&b.1)) else { break };
        state.add(place)?;
    }
    Ok(())
}

fn plus_plus(state: &mut State<'_>, count: usize, rng: &mut Rng) -> Result<()> {
    let n_trials = 2 + (count as f64).ln() as usize;
    while state.medoids.len() < count {
        let mut best = (None, -1.0);
        for (place, _) in sampling::draw(shares(state), n_trials, rng) {
            let gain = state.change(place.into())?.gain;
            best = if gain > best.1 { (Some(place), gain) } else { best };
        }
        let Some(place) = best.0 else { break };
        state.add(place)?;
    }
    Ok(())
}

/// BUILD, from a state whose one medoid is the first member.
fn build(state: State<'_>, count: usize) -> Result<Search<'_>> {
    let mut bounds = vec![f64::INFINITY; state.members.len()];
    let mut search = Search::new(state)?;
    if search.state.cost > 0.0
        && let Some((place, _)) = search.best(Goal::First, &mut bounds)?
    {
        search.state.swap(0, place)?;
    }
    // A row gains less with every medoid that is added, so its last gain bounds its next.
    bounds.fill(f64::INFINITY);
    while search.state.medoids.len() < count && search.state.cost > 0.0 {
        let Some((place, _)) = search.best(Goal::Further, &mut bounds)? else { break };
        search.state.add(place)?;
    }
    Ok(search)
}
