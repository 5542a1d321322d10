//! k-prototypes and k-modes (Huang 1998): Lloyd's rounds with means for numbers and modes for words.
//!
//! The cost of a row is the sum of its squared, scaled differences from its centre, plus `gamma`
//! for each word that differs. Blanks add nothing and move no centre. Unlike in the paper, centres
//! move once a round and not after each row, so a round does not depend on the order of the rows.
//!
//! A round takes O(n k d), and updates counts and sums only for rows that move. Memory is linear
//! in the data, however many levels a column has.

mod balance;
mod costs;
mod lloyd;
mod members;
mod parts;
mod rows;
mod seeding;

use coterie_kernels::{TILE, zeroed};

use crate::context::{chunks, ranges};
use crate::data::Weights;
use crate::error::require;
use crate::{Context, Error, Result};
pub use balance::{Balance, Summary};
use costs::Costs;
use members::Plan;
pub use parts::{Pass, PrototypeTally};
use rows::Packed;
pub use rows::{MixedRows, Prototype};

/// Up to this many values, whole restarts are shared among the threads, not the rows of each.
const SMALL_DATA: usize = 1 << 20;

/// How the first prototypes are chosen. No rule picks a row that an earlier prototype fits exactly.
#[derive(Clone, Debug)]
pub enum Seeding {
    /// k-means++, but Cao's rule for the first run on words alone, where it does best amid noise.
    Auto,
    /// Greedy k-means++: the best of a few rows, drawn in proportion to their weighted costs.
    PlusPlus,
    /// Rows with frequent words that are far from each other (Cao, Liang and Bai 2009).
    Cao,
    /// The rows nearest to values drawn column by column (Huang 1998).
    Huang,
    /// Rows drawn in proportion to their weights.
    Random,
    /// These prototypes.
    Given(Vec<Prototype>),
}

/// The parameters of k-prototypes, which is k-modes on rows without numbers.
#[derive(Clone, Debug)]
pub struct KPrototypes {
    /// Clusters to find.
    pub n_clusters: usize,
    /// How the first prototypes are chosen.
    pub seeding: Seeding,
    /// Runs from different starts; the one of least inertia is kept.
    pub n_init: usize,
    /// The most rounds in a run.
    pub max_iter: usize,
    /// A run stops once no mode changes, and the means' squared moves add up to no more than this
    /// share of the mean variance of the scaled numbers.
    pub tol: f64,
    /// The cost of a word that differs; by default, half the mean variance of the scaled numbers
    /// over the mean chance that two rows differ in a column of words.
    pub gamma: Option<f64>,
    /// Whether numbers are measured in standard deviations of their columns.
    pub standardize: bool,
    /// Decides the random starts.
    pub seed: u64,
}

/// Prototypes, and how to measure rows against them.
#[derive(Clone, Debug)]
pub struct PrototypeModel {
    /// The centres. One has a blank only where a whole column was blank.
    pub prototypes: Vec<Prototype>,
    /// The scales of numbers and the cost of words.
    pub balance: Balance,
}

/// What k-prototypes found.
#[derive(Clone, Debug)]
pub struct KPrototypesFit {
    /// It has fewer prototypes than asked for only if those fit every row exactly.
    pub model: PrototypeModel,
    /// The nearest prototype of each row.
    pub labels: Vec<u32>,
    /// The weighted sum of the costs of the rows.
    pub inertia: f64,
    /// Rounds run.
    pub n_iter: usize,
    /// Rows that are blank in every column, and so are in cluster 0.
    pub n_blank_rows: usize,
}

impl KPrototypesFit {
    fn of(best: Option<lloyd::Outcome>, balance: Balance, n_blank_rows: usize) -> Result<Self> {
        let lloyd::Outcome { prototypes, labels, inertia, n_iter } =
            best.ok_or_else(|| Error::parameter("n_init", "must be at least 1"))?;
        let model = PrototypeModel { prototypes, balance };
        Ok(Self { model, labels, inertia, n_iter, n_blank_rows })
    }
}

/// What all the runs of a fit share.
struct Problem<'a> {
    packed: Packed<'a>,
    weights: Weights<'a>,
    summary: Summary,
    context: &'a Context<'a>,
}

impl Problem<'_> {
    fn costs(&self) -> Costs<'_> {
        Costs::new(&self.packed, self.weights, self.context)
    }

    /// A row as a prototype.
    fn prototype_at(&self, row: usize) -> Prototype {
        self.packed.rows.row(row).filled_from(&self.summary.centre)
    }
}

impl KPrototypes {
    /// Three runs, with automatic starts and an automatic balance.
    pub fn new(n_clusters: usize) -> Self {
        Self {
            n_clusters,
            seeding: Seeding::Auto,
            n_init: 3,
            max_iter: 100,
            tol: 1e-4,
            gamma: None,
            standardize: true,
            seed: 0,
        }
    }

    /// Clusters rows of numbers and words.
    pub fn fit(
        &self,
        rows: MixedRows<'_>,
        weights: Option<&[f64]>,
        context: &Context,
    ) -> Result<KPrototypesFit> {
        self.check(&rows, rows.len)?;
        let weights = Weights::new(weights, rows.len)?;
        let n_init = self.n_runs();
        let bytes = Packed::bytes(&rows) + Plan::bytes(&rows, self.n_clusters) + 56 * rows.len;
        context.reserve(bytes, "k-prototypes", "use fewer rows or columns")?;

        let summary = Summary::new(&rows, &weights, context)?;
        let balance = summary.balance(self.gamma, self.standardize)?;
        let shift_limit = self.tol * summary.mean_variance(&balance.scales);
        let packed = Packed::new(rows, &balance, context)?;
        let plan = Plan::new(rows, weights, self.n_clusters, context)?;
        let problem = Problem { packed, weights, summary, context };
        let steps = self.max_iter.saturating_add(self.n_clusters);
        context.begin("k-prototypes", n_init.saturating_mul(steps));
        let run = |restart: usize| {
            let start =
                seeding::choose(&problem, &self.seeding, self.n_clusters, (self.seed, restart))?;
            lloyd::in_memory(&problem, &plan, lloyd::Run::new(start, self.max_iter, shift_limit))
        };
        let mut best: Option<lloyd::Outcome> = None;
        let is_small = rows.len * rows.width() <= SMALL_DATA;
        for restarts in ranges(n_init, if is_small { 16 } else { 1 }) {
            let runs = best.into_iter().chain(context.map(restarts, run)?);
            best = runs.min_by(|a, b| a.inertia.total_cmp(&b.inertia));
        }
        let n_blank_rows = problem.packed.count_blank_rows();
        KPrototypesFit::of(best, balance, n_blank_rows)
    }

    fn n_runs(&self) -> usize {
        if matches!(self.seeding, Seeding::Cao | Seeding::Given(_)) { 1 } else { self.n_init }
    }

    fn check(&self, rows: &MixedRows<'_>, n_rows: usize) -> Result<()> {
        let Self { n_clusters, n_init, max_iter, tol, .. } = *self;
        super::check_rounds(n_clusters, n_rows, n_init, max_iter, tol)?;
        if let Seeding::Given(start) = &self.seeding {
            let found = start.len();
            require!(
                found == n_clusters,
                "init",
                "has {found} rows, but n_clusters is {n_clusters}"
            );
            require!(rows.fits(start), "init", "does not have the columns of the data");
        }
        Ok(())
    }
}

impl PrototypeModel {
    /// The nearest prototype of each row, the lower on a tie, and the inertia around them.
    pub fn assign(
        &self,
        rows: MixedRows<'_>,
        weights: Option<&[f64]>,
        context: &Context,
    ) -> Result<(Vec<u32>, f64)> {
        let weights = Weights::new(weights, rows.len)?;
        let packed = self.pack(rows, 12, context)?;
        let mut labels = zeroed(rows.len.next_multiple_of(TILE));
        let mut costs = Costs::new(&packed, weights, context);
        costs.assign(&self.prototypes, &mut labels, |_, _| ())?;
        labels.truncate(rows.len);
        Ok((labels, costs.total()))
    }

    /// The cost between each row and each prototype, one row after another.
    pub fn costs(&self, rows: MixedRows<'_>, context: &Context) -> Result<Vec<f64>> {
        let count = self.prototypes.len();
        let packed = self.pack(rows, 8 * count, context)?;
        let prototypes = packed.encode(&self.prototypes);
        let mut costs = zeroed(rows.len * count);
        context.map(
            chunks(&mut costs, packed.task_rows(4 * count) * count),
            |(start, costs)| {
                for (tile, costs) in (start / count / TILE..).zip(costs.chunks_mut(TILE * count)) {
                    for at in 0..count {
                        let found = packed.tiles.costs(tile, &prototypes, at);
                        costs.chunks_mut(count).zip(found).for_each(|(row, cost)| row[at] = cost);
                    }
                }
                Ok(())
            },
        )?;
        Ok(costs)
    }

    fn pack<'a>(
        &'a self,
        rows: MixedRows<'a>,
        result_bytes_a_row: usize,
        context: &Context,
    ) -> Result<Packed<'a>> {
        let Balance { offsets, scales, .. } = &self.balance;
        let fits =
            rows.fits(&self.prototypes) && [offsets.len(), scales.len()] == [rows.n_numbers(); 2];
        require!(
            fits && !self.prototypes.is_empty(),
            "centres",
            "do not have the columns of the data"
        );
        let bytes =
            Packed::bytes(&rows).saturating_add(result_bytes_a_row.saturating_mul(rows.len));
        context.reserve(bytes, "measuring the rows", "pass the rows in batches")?;
        Packed::new(rows, &self.balance, context)
    }
}
