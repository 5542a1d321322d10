//! One run, from its first prototypes to its last.

use coterie_kernels::{TILE, zeroed};

use super::Problem;
use super::costs::Costs;
use super::members::{Members, Plan};
use super::rows::Prototype;
use crate::{Error, Result};

pub(super) struct Outcome {
    pub(super) prototypes: Vec<Prototype>,
    pub(super) labels: Vec<u32>,
    pub(super) inertia: f64,
    pub(super) n_iter: usize,
}

struct Run<'a> {
    problem: &'a Problem<'a>,
    prototypes: Vec<Prototype>,
    /// Whole tiles.
    labels: Vec<u32>,
    costs: Costs<'a>,
    members: Members<'a>,
}

/// Runs rounds until no mode changes and the means shift by `shift_limit` or less.
pub(super) fn run<'a>(
    problem: &'a Problem<'a>,
    plan: &'a Plan<'a>,
    prototypes: Vec<Prototype>,
    max_iter: usize,
    shift_limit: f64,
) -> Result<Outcome> {
    let len = problem.packed.rows.len;
    let (labels, members) =
        (zeroed(len.next_multiple_of(TILE)), Members::new(plan, prototypes.len()));
    let mut run = Run { problem, prototypes, labels, costs: problem.costs(), members };
    let mut n_iter = 0;
    let mut has_choice = run.assign()?;
    while has_choice && n_iter < max_iter {
        n_iter += 1;
        problem.context.step()?;
        let Some(shift) = run.move_prototypes() else { break };
        has_choice = run.assign()? && shift > shift_limit;
    }
    problem.context.advance(max_iter - n_iter);
    run.drop_empty()?;
    run.labels.truncate(len);
    let Run { prototypes, labels, costs, .. } = run;
    Ok(Outcome { prototypes, labels, inertia: costs.total(), n_iter: n_iter.max(1) })
}

impl Run<'_> {
    /// Gives rows to their nearest prototypes, and moves that of each empty cluster onto the row of
    /// greatest cost. Returns false if clusters stay empty because no row has a cost.
    ///
    /// Each repair takes one more row's cost to zero and raises none, so repairs cannot cycle.
    fn assign(&mut self) -> Result<bool> {
        loop {
            let Self { problem, prototypes, labels, costs, members } = self;
            let moves =
                costs.assign(prototypes, labels, |start, labels| members.moves(start, labels))?;
            members.follow(&moves, problem.context)?;
            let mut repaired = false;
            for cluster in (0..prototypes.len()).filter(|&cluster| members.is_empty(cluster)) {
                let Some(row) = costs.greatest(|row| costs.of(row))? else { break };
                prototypes[cluster] = problem.prototype_at(row);
                costs.lower(&prototypes[cluster])?;
                if costs.of(row) > 0.0 {
                    return Err(Error::Data(format!("row {row} has a code that is no level")));
                }
                problem.context.check()?;
                repaired = true;
            }
            if !repaired {
                return Ok(!(0..prototypes.len()).any(|cluster| members.is_empty(cluster)));
            }
        }
    }

    /// Moves each prototype to the centre of its rows. Returns the squared shift of the scaled
    /// means, which is infinite if a mode changed, or nothing if all stayed.
    fn move_prototypes(&mut self) -> Option<f64> {
        let Problem { packed, summary, .. } = self.problem;
        let centres = (0..self.prototypes.len())
            .map(|at| self.members.centre(at).filled_from(&summary.centre));
        let centres = Vec::from_iter(centres);
        let (old, new) = (packed.encode(&self.prototypes), packed.encode(&centres));
        self.prototypes = centres;
        if old.planes != new.planes {
            return Some(f64::INFINITY);
        }
        let shifts = old.numbers.iter().zip(&new.numbers).map(|(old, new)| (old - new).powi(2));
        (old.numbers != new.numbers).then(|| shifts.sum())
    }

    fn drop_empty(&mut self) -> Result<()> {
        let (before, mut cluster) = (self.prototypes.len(), 0..);
        self.prototypes.retain(|_| cluster.next().is_some_and(|at| !self.members.is_empty(at)));
        if self.prototypes.len() < before {
            self.costs.assign(&self.prototypes, &mut self.labels, |_, _| ())?;
        }
        Ok(())
    }
}
