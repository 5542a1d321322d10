//! The same runs on rows that come in parts. The caller visits the parts and merges their tallies.

use coterie_kernels::{TILE, zeroed};

use super::balance::{Summary, TASK_VALUES, mode};
use super::costs::Costs;
use super::lloyd::{Assignment, Outcome, Run};
use super::rows::{MixedRows, Packed, Prototype};
use super::{KPrototypes, KPrototypesFit, Problem, PrototypeModel, seeding};
use crate::context::ranges;
use crate::data::Weights;
use crate::error::require;
use crate::{Context, Error, Result};

/// The most runs that share a pass.
const SHARING_RUNS: usize = 16;

/// What the rows of a part, or of several, come to under one set of prototypes.
#[derive(Clone, Debug)]
pub struct PrototypeTally {
    /// For each column of numbers and then each cluster, the mean; NaN without values.
    pub means: Vec<f64>,
    /// The weight behind each of those.
    pub totals: Vec<f64>,
    /// For each column of words, each cluster and then each level, the weight.
    pub counts: Vec<f64>,
    /// The weight of each cluster.
    pub sizes: Vec<f64>,
    /// The weighted sum of the costs of the rows.
    pub inertia: f64,
    /// The greatest cost of a row with some weight, unless it is 0, and the first such row.
    pub costliest: Option<(f64, Prototype)>,
}

/// One pass over all parts: the merged [`PrototypeModel::tallies`] for sets of the given sizes.
pub type Pass<'a> = dyn Fn(&PrototypeModel, &[usize]) -> Result<Vec<PrototypeTally>> + 'a;

impl PrototypeModel {
    /// A tally of the rows for each set of prototypes. The sets have these sizes, in turn.
    pub fn tallies(
        &self,
        rows: MixedRows<'_>,
        weights: Option<&[f64]>,
        sets: &[usize],
        context: &Context,
    ) -> Result<Vec<PrototypeTally>> {
        let (weights, count) = (Weights::new(weights, rows.len)?, self.prototypes.len());
        let are_sets = sets.iter().all(|size| (1..=count).contains(size));
        require!(
            are_sets && sets.iter().sum::<usize>() == count,
            "centres",
            "do not make the sets"
        );
        let bytes = (16 * count).saturating_mul(rows.levels.iter().sum());
        context.reserve(bytes, "counting the levels", "use fewer clusters, runs or levels")?;
        let packed = self.pack(rows, 12, context)?;
        let mut labels = zeroed(rows.len.next_multiple_of(TILE));
        let (mut costs, mut rest) = (Costs::new(&packed, weights, context), &self.prototypes[..]);
        let tallies = sets.iter().map(|&size| {
            let set;
            (set, rest) = rest.split_at(size);
            costs.assign(set, &mut labels, |_, _| ())?;
            let labelled = Labelled { labels: &labels[..rows.len], weights, n_clusters: size };
            labelled.tally(&rows, &costs, context)
        });
        tallies.collect()
    }
}

struct Labelled<'a> {
    labels: &'a [u32],
    weights: Weights<'a>,
    n_clusters: usize,
}

impl Labelled<'_> {
    fn tally(
        &self,
        rows: &MixedRows<'_>,
        costs: &Costs<'_>,
        context: &Context,
    ) -> Result<PrototypeTally> {
        let size = TASK_VALUES.div_ceil(rows.len);
        let means = context.map(ranges(rows.n_numbers(), size), |columns| {
            Ok(Vec::from_iter(columns.flat_map(|at| self.means(rows.numbers(at, 1)))))
        })?;
        let counts = context.map(ranges(rows.levels.len(), size), |columns| {
            Ok(Vec::from_iter(columns.flat_map(|at| self.counts(rows.codes(at), rows.levels[at]))))
        })?;
        let (means, totals) = means.into_iter().flatten().unzip();
        let mut sizes = vec![0.0; self.n_clusters];
        self.each(self.labels, |cluster, _, weight| sizes[cluster] += weight);
        let costliest = costs.costliest()?.map(|row| (costs.of(row), rows.row(row)));
        let (counts, inertia) = (counts.concat(), costs.total());
        Ok(PrototypeTally { means, totals, counts, sizes, inertia, costliest })
    }

    /// Visits the cluster, the value and the weight of each row.
    #[inline(always)]
    fn each<T: Copy>(&self, values: &[T], mut visit: impl FnMut(usize, T, f64)) {
        let rows = self.labels.iter().zip(values);
        match self.weights.values() {
            None => rows.for_each(|(&label, &value)| visit(label as usize, value, 1.0)),
            Some(weights) => rows
                .zip(weights)
                .for_each(|((&label, &value), &weight)| visit(label as usize, value, weight)),
        }
    }

    /// The mean and the weight of each cluster's values.
    fn means(&self, values: &[f64]) -> Vec<(f64, f64)> {
        // Differences from one of the values keep their digits, and are 0 among equal rows.
        let mut sums = vec![(f64::NAN, 0.0, 0.0); self.n_clusters];
        self.each(values, |cluster, value, weight| {
            if !value.is_nan() && weight > 0.0 {
                let (first, sum, total) = &mut sums[cluster];
                if first.is_nan() {
                    *first = value;
                }
                *sum += weight * (value - *first);
                *total += weight;
            }
        });
        sums.into_iter().map(|(first, sum, total)| (first + sum / total, total)).collect()
    }

    fn counts(&self, codes: &[i32], levels: usize) -> Vec<f64> {
        let mut counts = vec![0.0; self.n_clusters * (levels + 1)];
        self.each(codes, |cluster, code, weight| {
            counts[cluster * (levels + 1) + (code as u32 as usize).min(levels)] += weight;
        });
        counts.chunks(levels + 1).flat_map(|counts| &counts[..levels]).copied().collect()
    }
}

/// The rows of all parts under the prototypes of one run.
struct Merged<'a> {
    problem: &'a Problem<'a>,
    pass: &'a Pass<'a>,
    tally: PrototypeTally,
    /// The prototypes, and then the rows that were taken since.
    taken: Vec<Prototype>,
}

impl Assignment for Merged<'_> {
    fn is_empty(&self, cluster: usize) -> bool {
        self.tally.sizes[cluster] == 0.0
    }

    fn centre(&self, cluster: usize) -> Prototype {
        let PrototypeTally { means, counts, sizes, .. } = &self.tally;
        let mut start = 0;
        let codes = self.problem.packed.rows.levels.iter().map(|&levels| {
            let table = &counts[start..];
            start += sizes.len() * levels;
            mode(&table[cluster * levels..][..levels])
        });
        let numbers = means.chunks(sizes.len()).map(|column| column[cluster]).collect();
        Prototype { numbers, codes: codes.collect() }
    }

    fn take_costliest(&mut self) -> Result<Option<Prototype>> {
        let costliest = if self.taken.len() == self.tally.sizes.len() {
            self.tally.costliest.take()
        } else {
            tally_all(self.problem, self.pass, &[&self.taken])?.swap_remove(0).costliest
        };
        let row = costliest.map(|(_, row)| row.filled_from(&self.problem.summary.centre));
        self.taken.extend(row.clone());
        Ok(row)
    }
}

/// One pass for some sets of prototypes, with its answers checked.
fn tally_all(
    problem: &Problem<'_>,
    pass: &Pass<'_>,
    sets: &[&[Prototype]],
) -> Result<Vec<PrototypeTally>> {
    let Packed { rows, balance, .. } = problem.packed;
    let sizes = Vec::from_iter(sets.iter().map(|set| set.len()));
    let model = PrototypeModel { prototypes: sets.concat(), balance: balance.clone() };
    let tallies = pass(&model, &sizes)?;
    let widths = [rows.n_numbers(), rows.levels.iter().sum(), 1];
    let suits = |(tally, size): (&PrototypeTally, &usize)| {
        [tally.means.len(), tally.counts.len(), tally.sizes.len()] == widths.map(|each| each * size)
            && tally.costliest.iter().all(|(_, row)| rows.fits(std::slice::from_ref(row)))
            && tally.sizes.iter().any(|&size| size > 0.0)
    };
    if tallies.len() != sets.len() || !tallies.iter().zip(&sizes).all(suits) {
        return Err(Error::Data("the tallies do not suit the centres".into()));
    }
    Ok(tallies)
}

impl KPrototypes {
    /// Clusters `n_rows` rows that only `pass` can see. Starts are chosen in a weighted sample of
    /// them. The result has no labels, and counts no blank rows.
    pub fn fit_parts(
        &self,
        (sample, weights): (MixedRows<'_>, Option<&[f64]>),
        (summary, n_rows): (Summary, usize),
        pass: &Pass<'_>,
        context: &Context,
    ) -> Result<KPrototypesFit> {
        self.check(&sample, n_rows)?;
        require!(summary.suits(&sample), "summary", "does not have the columns of the data");
        let weights = Weights::new(weights, sample.len)?;
        let balance = summary.balance(self.gamma, self.standardize)?;
        let shift_limit = self.tol * summary.mean_variance(&balance.scales);
        let packed = Packed::new(sample, &balance, context)?;
        let problem = Problem { packed, weights, summary, context };
        let start = |restart: usize| {
            let mut start =
                seeding::choose(&problem, &self.seeding, self.n_clusters, (self.seed, restart))?;
            if sample.len < n_rows {
                // Copies stay empty, and so move to any distinct rows that the sample missed.
                start.resize(self.n_clusters, start[0].clone());
            }
            Ok(Run::new(start, self.max_iter, shift_limit))
        };
        let mut best: Option<Outcome> = None;
        for restarts in ranges(self.n_runs(), SHARING_RUNS) {
            let outcomes = side_by_side(&problem, pass, context.map(restarts, start)?)?;
            best = best.into_iter().chain(outcomes).min_by(|a, b| a.inertia.total_cmp(&b.inertia));
        }
        KPrototypesFit::of(best, balance.clone(), 0)
    }
}

/// Takes runs to their ends, with one pass a round for all that go on.
fn side_by_side(problem: &Problem<'_>, pass: &Pass<'_>, runs: Vec<Run>) -> Result<Vec<Outcome>> {
    let (mut going, mut ended) = (Vec::from_iter(runs.into_iter().enumerate()), Vec::new());
    while !going.is_empty() {
        let sets = Vec::from_iter(going.iter().map(|(_, run)| &run.prototypes[..]));
        let tallies = tally_all(problem, pass, &sets)?;
        for ((at, mut run), tally) in std::mem::take(&mut going).into_iter().zip(tallies) {
            let mut rows = Merged { problem, pass, tally, taken: run.prototypes.clone() };
            if run.advance(problem, &mut rows)? {
                going.push((at, run));
            } else {
                ended.push((at, run.finish(problem, Vec::new(), rows.tally.inertia)));
            }
        }
    }
    ended.sort_by_key(|&(at, _)| at);
    Ok(ended.into_iter().map(|(_, outcome)| outcome).collect())
}
