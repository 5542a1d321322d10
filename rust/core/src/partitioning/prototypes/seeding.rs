//! Choosing the first prototypes.

use coterie_kernels::TILE;

use super::costs::Costs;
use super::rows::Prototype;
use super::{Problem, Seeding};
use crate::Result;
use crate::context::{chunks, task_rows};
use crate::rng::Rng;

/// `count` prototypes, or fewer if those fit every row exactly.
pub(super) fn choose(
    problem: &Problem<'_>,
    seeding: &Seeding,
    count: usize,
    (seed, restart): (u64, usize),
) -> Result<Vec<Prototype>> {
    let rng = &mut Rng::new(seed, restart as u64);
    match seeding {
        Seeding::Given(start) => {
            problem.context.advance(count);
            Ok(start.iter().map(|each| each.clone().filled_from(&problem.summary.centre)).collect())
        }
        Seeding::Random => one_by_one(problem, count, |costs, _| any_row(costs, rng)),
        Seeding::Auto if restart == 0 && problem.packed.rows.n_numbers() == 0 => {
            cao(problem, count)
        }
        Seeding::Auto | Seeding::PlusPlus => plus_plus(problem, count, rng),
        Seeding::Cao => cao(problem, count),
        Seeding::Huang => huang(problem, count, rng),
    }
}

/// Takes rows from `next`, which is told the costs so far and whether it is choosing the first.
fn one_by_one(
    problem: &Problem<'_>,
    count: usize,
    mut next: impl FnMut(&Costs<'_>, bool) -> Result<Option<usize>>,
) -> Result<Vec<Prototype>> {
    let (mut costs, mut chosen) = (problem.costs(), Vec::with_capacity(count));
    while chosen.len() < count {
        let Some(row) = next(&costs, chosen.is_empty())? else { break };
        let prototype = problem.prototype_at(row);
        costs.lower(&prototype)?;
        chosen.push(prototype);
        problem.context.step()?;
    }
    Ok(chosen)
}

fn has_cost(cost: f64) -> f64 {
    if cost > 0.0 { 1.0 } else { 0.0 }
}

fn any_row(costs: &Costs<'_>, rng: &mut Rng) -> Result<Option<usize>> {
    Ok(costs.draw(1, has_cost, rng)?.pop())
}

fn plus_plus(problem: &Problem<'_>, count: usize, rng: &mut Rng) -> Result<Vec<Prototype>> {
    // Four times the customary 2 + ln k: trials share one pass, and cost less than restarts.
    let n_trials = 4 * (2 + (count as f64).ln() as usize);
    let weights = problem.weights.values().map(|values| {
        let mut tiles = values.to_vec();
        tiles.resize(values.len().next_multiple_of(TILE), 0.0);
        tiles
    });
    one_by_one(problem, count, |costs, is_first| {
        if is_first {
            return any_row(costs, rng);
        }
        let rows = costs.draw(n_trials, |cost| cost, rng)?;
        let trials = Vec::from_iter(rows.iter().map(|&row| problem.prototype_at(row)));
        Ok(rows.get(costs.best_of(&trials, weights.as_deref())?).copied())
    })
}

fn cao(problem: &Problem<'_>, count: usize) -> Result<Vec<Prototype>> {
    let rows = problem.packed.rows;
    // Without words, all rows are equally dense, and the furthest is next.
    let mut densities = vec![if rows.levels.is_empty() { 1.0 } else { 0.0 }; rows.len];
    let size = task_rows(2 * rows.levels.len());
    problem.context.map(chunks(&mut densities, size), |(start, densities)| {
        for (column, frequencies) in problem.summary.frequencies.iter().enumerate() {
            for (density, &code) in densities.iter_mut().zip(&rows.codes(column)[start..]) {
                *density += frequencies.get(code as usize).unwrap_or(&0.0);
            }
        }
        Ok(())
    })?;
    one_by_one(problem, count, |costs, is_first| {
        costs.greatest(|row| if is_first { densities[row] } else { densities[row] * costs.of(row) })
    })
}

fn huang(problem: &Problem<'_>, count: usize, rng: &mut Rng) -> Result<Vec<Prototype>> {
    let rows = problem.packed.rows;
    one_by_one(problem, count, |costs, _| {
        let mut to_drawn = problem.costs();
        // A value is drawn by its frequency when a row is drawn for it.
        let donors = to_drawn.draw(rows.width(), has_cost, rng)?;
        let (for_numbers, for_codes) = donors.split_at(rows.n_numbers());
        let drawn = Prototype {
            numbers: (0..).zip(for_numbers).map(|(at, &row)| rows.numbers(at, 1)[row]).collect(),
            codes: (0..).zip(for_codes).map(|(at, &row)| rows.codes(at)[row]).collect(),
        };
        to_drawn.lower(&drawn.filled_from(&problem.summary.centre))?;
        costs.greatest(|row| -to_drawn.of(row))
    })
}
