//! The engine under every medoid method: trials are screened in parallel, and decided in order.

use super::screen::Screen;
use super::state::{Change, State, Trial};
use crate::Result;

/// Limits on the trials that are screened at once.
const BATCH: (usize, usize) = (6, 1920);

/// What the best trial is best at.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Goal {
    /// The lowest cost after a swap; the lower row on a tie.
    Swap,
    /// The lowest cost as the only medoid; the higher row on a tie, as in R.
    First,
    /// The lowest cost as a further medoid; the higher row on a tie, as in R.
    Further,
}

pub(super) struct Search<'a> {
    pub state: State<'a>,
    screen: Screen,
    /// The trials from one swap to the next, of late.
    usual_wait: usize,
}

impl<'a> Search<'a> {
    pub(super) fn new(state: State<'a>) -> Result<Self> {
        Ok(Self { screen: Screen::new(&state)?, state, usual_wait: 0 })
    }

    /// Makes the first of `count` swaps that helps, and returns its number.
    pub(super) fn swap_first(
        &mut self,
        count: usize,
        trial: impl Fn(usize) -> Trial,
    ) -> Result<Option<usize>> {
        let Self { state, screen, usual_wait } = self;
        let mut tried = 0;
        while tried < count && state.cost > 0.0 {
            // What follows a swap in its batch was screened in vain, so batches grow with the wait.
            let size =
                ((tried + *usual_wait) / 6).clamp(BATCH.0, BATCH.1).next_multiple_of(BATCH.0);
            let trials: Vec<Trial> = (tried..count.min(tried + size)).map(&trial).collect();
            for (&trial, bound) in trials.iter().zip(screen.bounds(state, &trials, true)?) {
                if bound > 0.0 && !state.is_medoid[trial.place as usize] {
                    let change = state.change(trial)?;
                    if state.helps(&change) {
                        *usual_wait = (3 * *usual_wait + tried) / 4;
                        return state.swap(change.leaving, trial.place).map(|()| Some(tried));
                    }
                    screen.note_false_alarm();
                }
                tried += 1;
            }
            state.context.advance(trials.len());
            state.context.check()?;
        }
        Ok(None)
    }

    /// The member that serves the goal best, if any does not raise the cost. `bounds` holds what
    /// each can achieve at most, and is lowered by what is learnt.
    pub(super) fn best(&mut self, goal: Goal, bounds: &mut [f64]) -> Result<Option<(u32, Change)>> {
        let Self { state, screen, .. } = self;
        let by_bound = |places: &mut [u32], bounds: &[f64]| {
            places.sort_by(|&a, &b| bounds[b as usize].total_cmp(&bounds[a as usize]));
        };
        let is_open = |&place: &u32| !state.is_medoid[place as usize];
        let mut open: Vec<u32> = (0..bounds.len() as u32).filter(is_open).collect();
        by_bound(&mut open, bounds);
        let (mut best, mut most) = (None::<(u32, Change)>, 0.0);
        let (mut rest, mut size) = (open.as_mut_slice(), 4 * BATCH.0);
        while rest.first().is_some_and(|&next| bounds[next as usize] >= most) {
            let places = rest.split_off_mut(..size.min(rest.len())).unwrap_or_default();
            size = BATCH.1.min(2 * size);
            let trials: Vec<Trial> = places.iter().map(|&place| place.into()).collect();
            let screened = screen.bounds(state, &trials, goal != Goal::Further)?;
            places.iter().zip(screened).for_each(|(&place, bound)| bounds[place as usize] = bound);
            by_bound(places, bounds);
            for &place in &*places {
                let bound = bounds[place as usize];
                if bound < most || (bound == 0.0 && goal != Goal::First) {
                    break;
                }
                let change = state.change(place.into())?;
                let fall = change.gain - if goal == Goal::Further { 0.0 } else { change.loss };
                let wins_tie =
                    best.is_none_or(|(other, _)| (place < other) == (goal == Goal::Swap));
                if fall > most || (fall == most && wins_tie) {
                    (best, most) = (Some((place, change)), fall);
                } else {
                    screen.note_false_alarm();
                }
            }
            state.context.advance(trials.len());
            state.context.check()?;
        }
        Ok(best)
    }
}
