//! One run, from its first prototypes to its last, wherever the rows are.

use coterie_kernels::{TILE, zeroed};

use super::Problem;
use super::costs::Costs;
use super::members::{Members, Plan};
use super::rows::Prototype;
use crate::{Error, Result};

/// All rows, each given to the nearest prototype of a run.
pub(super) trait Assignment {
    /// Whether a cluster has no row of some weight.
    fn is_empty(&self, cluster: usize) -> bool;

    /// The means and modes of a cluster; blank in a column where it has no values.
    fn centre(&self, cluster: usize) -> Prototype;

    /// The row of greatest cost as a prototype, which then lowers the costs but takes no rows.
    fn take_costliest(&mut self) -> Result<Option<Prototype>>;
}

/// Rounds until no mode changes and the means shift by `shift_limit` or less. Its owner assigns
/// the rows, so that runs can share a pass over them.
pub(super) struct Run {
    pub(super) prototypes: Vec<Prototype>,
    max_iter: usize,
    shift_limit: f64,
    n_iter: usize,
    has_settled: bool,
}

pub(super) struct Outcome {
    pub(super) prototypes: Vec<Prototype>,
    pub(super) labels: Vec<u32>,
    pub(super) inertia: f64,
    pub(super) n_iter: usize,
}

impl Run {
    pub(super) fn new(prototypes: Vec<Prototype>, max_iter: usize, shift_limit: f64) -> Self {
        Self { prototypes, max_iter, shift_limit, n_iter: 0, has_settled: false }
    }

    /// Takes in the rows as they are assigned to its prototypes. Returns whether those changed, so
    /// that the rows must be assigned again.
    pub(super) fn advance(
        &mut self,
        problem: &Problem<'_>,
        rows: &mut impl Assignment,
    ) -> Result<bool> {
        if self.repair(problem, rows)? {
            return Ok(true);
        }
        let (before, mut cluster) = (self.prototypes.len(), 0..);
        self.prototypes.retain(|_| cluster.next().is_some_and(|at| !rows.is_empty(at)));
        if self.prototypes.len() < before {
            // No row has a cost, so nothing can be gained.
            self.has_settled = true;
            return Ok(true);
        }
        if self.has_settled || self.n_iter == self.max_iter {
            return Ok(false);
        }
        self.n_iter += 1;
        problem.context.step()?;
        let shift = self.move_prototypes(problem, rows);
        self.has_settled = shift.is_none_or(|shift| shift <= self.shift_limit);
        Ok(shift.is_some())
    }

    pub(super) fn finish(self, problem: &Problem<'_>, labels: Vec<u32>, inertia: f64) -> Outcome {
        problem.context.advance(self.max_iter - self.n_iter);
        Outcome { prototypes: self.prototypes, labels, inertia, n_iter: self.n_iter.max(1) }
    }

    /// Moves the prototype of each empty cluster onto the row of greatest cost, while there is one.
    ///
    /// Each repair takes one more row's cost to zero and raises none, so repairs cannot cycle.
    fn repair(&mut self, problem: &Problem<'_>, rows: &mut impl Assignment) -> Result<bool> {
        let mut repaired = false;
        for (cluster, prototype) in self.prototypes.iter_mut().enumerate() {
            if rows.is_empty(cluster) {
                let Some(row) = rows.take_costliest()? else { break };
                if !problem.packed.rows.has_levels_of(&row) {
                    return Err(Error::Data("a row has a code that is no level".into()));
                }
                (*prototype, repaired) = (row, true);
                problem.context.check()?;
            }
        }
        Ok(repaired)
    }

    /// Moves each prototype to the centre of its rows. Returns the squared shift of the scaled
    /// means, which is infinite if a mode changed, or nothing if all stayed.
    fn move_prototypes(&mut self, problem: &Problem<'_>, rows: &impl Assignment) -> Option<f64> {
        let Problem { packed, summary, .. } = problem;
        let centres =
            (0..self.prototypes.len()).map(|at| rows.centre(at).filled_from(&summary.centre));
        let centres = Vec::from_iter(centres);
        let (old, new) = (packed.encode(&self.prototypes), packed.encode(&centres));
        self.prototypes = centres;
        if old.planes != new.planes {
            return Some(f64::INFINITY);
        }
        let shifts = old.numbers.iter().zip(&new.numbers).map(|(old, new)| (old - new).powi(2));
        (old.numbers != new.numbers).then(|| shifts.sum())
    }
}

struct InMemory<'a> {
    problem: &'a Problem<'a>,
    costs: Costs<'a>,
    members: Members<'a>,
}

impl Assignment for InMemory<'_> {
    fn is_empty(&self, cluster: usize) -> bool {
        self.members.is_empty(cluster)
    }

    fn centre(&self, cluster: usize) -> Prototype {
        self.members.centre(cluster)
    }

    fn take_costliest(&mut self) -> Result<Option<Prototype>> {
        let Some(row) = self.costs.costliest()? else { return Ok(None) };
        let prototype = self.problem.prototype_at(row);
        self.costs.lower(&prototype)?;
        Ok(Some(prototype))
    }
}

/// Takes a run to its end on the rows of `problem`.
pub(super) fn in_memory<'a>(
    problem: &'a Problem<'a>,
    plan: &'a Plan<'a>,
    mut run: Run,
) -> Result<Outcome> {
    let len = problem.packed.rows.len;
    let mut labels = zeroed(len.next_multiple_of(TILE));
    let members = Members::new(plan, run.prototypes.len());
    let mut rows = InMemory { problem, costs: problem.costs(), members };
    loop {
        let InMemory { costs, members, .. } = &mut rows;
        let moves = costs
            .assign(&run.prototypes, &mut labels, |start, labels| members.moves(start, labels))?;
        members.follow(&moves, problem.context)?;
        if !run.advance(problem, &mut rows)? {
            labels.truncate(len);
            return Ok(run.finish(problem, labels, rows.costs.total()));
        }
    }
}
