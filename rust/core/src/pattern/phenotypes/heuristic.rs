//! The heuristic search: sweeps in which each gene and each sample is offered one move.
//!
//! The paper's schedule takes nearly any move of a gene while many are chosen, so a run ends with
//! sweeps that take only improving moves, from the best state that it has seen. And since the
//! mean of a small group is far from others by chance alone, groups would shrink to their least size
//! before any gene stood out: they are held near an even share until the genes have settled.

use super::expression::Expression;
use super::state::{Choice, Limits, State};
use crate::rng::Rng;
use crate::{Context, Result};

/// A rise in Ω by a smaller share than this is taken for rounding.
const LEAST_GAIN: f64 = 1e-12;

/// Each run draws from this range the part of an even share below which annealing lets no group go.
const HELD_SHARE: std::ops::Range<f64> = 0.6..0.95;

/// Roughly the values that are read between two checks for cancellation.
const CHECK_EVERY: usize = 1 << 20;

fn shuffle(items: &mut [u32], rng: &mut Rng) {
    for last in (1..items.len()).rev() {
        items.swap(last, ((u128::from(rng.seed()) * (last as u128 + 1)) >> 64) as usize);
    }
}

/// Groups of nearly equal size.
pub(super) fn random_labels(n_samples: usize, k: usize, rng: &mut Rng) -> Vec<u32> {
    let mut labels: Vec<_> = (0..n_samples).map(|sample| (sample % k) as u32).collect();
    shuffle(&mut labels, rng);
    labels
}

/// The genes and then the samples, as one range of numbers.
fn items(data: &Expression) -> Vec<u32> {
    (0..(data.n_genes() + data.n_samples) as u32).collect()
}

/// Offers each item its move in a new random order. `accepts` is given the share by which Ω would
/// change, and `moved` is told of each move with the cost after it. Returns whether any raised Ω.
fn sweep(
    state: &mut State<'_>,
    order: &mut [u32],
    (rng, context): (&mut Rng, &Context),
    accepts: impl Fn(f64, &mut Rng) -> bool,
    mut moved: impl FnMut(usize, u32, f64),
) -> Result<bool> {
    shuffle(order, rng);
    let (n_genes, k) = (state.data.n_genes(), state.limits.k);
    let (mut has_improved, mut work) = (false, CHECK_EVERY);
    for item in order.iter().map(|&item| item as usize) {
        if work >= CHECK_EVERY {
            context.check()?;
            work = 0;
        }
        work += k * k * if item < n_genes { 4 } else { n_genes + 4 * k };
        let offer = match item.checked_sub(n_genes) {
            None => state.try_gene(item).map(|cost| (0, cost)),
            Some(sample) => state.try_sample(sample, 0..k as u32),
        };
        let Some((group, cost)) = offer else { continue };
        let gain = if cost == state.cost() { 0.0 } else { state.cost() / cost - 1.0 };
        if accepts(gain, rng) {
            match item.checked_sub(n_genes) {
                None => state.move_gene(item, cost),
                Some(sample) => state.move_sample(sample, (group, cost)),
            }
            has_improved |= gain > LEAST_GAIN;
            moved(item, group, cost);
        }
    }
    Ok(has_improved)
}

/// Anneals from a random start. Returns the peak above the best state seen, and the sweeps made.
pub(super) fn anneal<'a>(
    data: &'a Expression,
    limits: Limits,
    max_iter: usize,
    rng: &mut Rng,
    context: &Context,
) -> Result<(State<'a>, usize)> {
    let n_genes = data.n_genes();
    let share = HELD_SHARE.start + rng.uniform() * (HELD_SHARE.end - HELD_SHARE.start);
    let held = (share * (data.n_samples / limits.k) as f64) as usize;
    let held = Limits { min_samples: limits.min_samples.max(held), ..limits };
    let n_chosen = limits.min_genes.max(n_genes / 2) as u32;
    let is_chosen =
        random_labels(n_genes, n_genes, rng).iter().map(|&rank| rank < n_chosen).collect();
    let mut best = Choice { labels: random_labels(data.n_samples, limits.k, rng), is_chosen };
    let mut state = State::new(data, held, best.clone());
    let (mut least, mut order, mut moves, mut n_iter) = (state.cost(), items(data), Vec::new(), 0);
    while n_iter < max_iter {
        n_iter += 1;
        let (start, mut moves_to_best) = (state.choice().clone(), 0);
        let accepts = |gain: f64, rng: &mut Rng| {
            let (power, draw) = (gain * n_iter as f64, rng.uniform());
            // 1 + x <= exp(x) <= 1 / (1 - x), which spares most calls of `exp`.
            draw < 1.0 + power || draw * (1.0 - power) < 1.0 && draw < power.exp()
        };
        moves.clear();
        let has_improved =
            sweep(&mut state, &mut order, (rng, context), accepts, |item, group, cost| {
                moves.push((item, group));
                if cost < least {
                    (least, moves_to_best) = (cost, moves.len());
                }
            })?;
        if moves_to_best > 0 {
            best = start;
            for &(item, group) in &moves[..moves_to_best] {
                match item.checked_sub(n_genes) {
                    None => best.is_chosen[item] ^= true,
                    Some(sample) => best.labels[sample] = group,
                }
            }
        }
        if !has_improved {
            break;
        }
    }
    let mut state = State::new(data, held, best);
    n_iter += climb(&mut state, rng, context)?;
    state.limits = limits;
    Ok((state, n_iter))
}

/// Takes improving moves until there is none. Returns the number of sweeps.
pub(super) fn climb(state: &mut State<'_>, rng: &mut Rng, context: &Context) -> Result<usize> {
    let (mut order, mut n_iter) = (items(state.data), 0);
    state.refresh();
    loop {
        n_iter += 1;
        let before = state.cost();
        let improves = |gain, _: &mut Rng| gain > LEAST_GAIN;
        if !sweep(state, &mut order, (rng, context), improves, |_, _, _| ())? {
            return Ok(n_iter);
        }
        state.refresh();
        // Where the groups have no variance, rounding alone could keep moves coming.
        if state.cost() >= before {
            return Ok(n_iter);
        }
    }
}
