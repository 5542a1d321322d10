//! CLIQUE (Agrawal, Gehrke, Gunopulos and Raghavan, 1998): clusters in subsets of the columns.
//!
//! Each column is cut into equal intervals. A *unit* picks one interval in each column of a
//! subspace, and is dense if it holds more than a share of the rows. Every projection of a dense
//! unit is dense, so they are found level by level, one more column at a time. Dense units that
//! share a face form a cluster, which a few boxes describe.
//!
//! A candidate costs one bit a row, and a dense unit of `q` columns implies `2^q - 1` of them. The
//! paper has no weights, no automatic settings and no single label for a row.

mod candidates;
mod counting;
mod grid;
mod labels;
mod members;
mod pruning;
mod subspace;

pub use grid::IntervalGrid;

use crate::data::{Matrix, Weights};
use crate::error::require;
use crate::{Context, Result};
use candidates::{Budget, Candidates};
use grid::Codes;
use subspace::Subspace;

/// The most intervals in a column.
const MAX_INTERVALS: usize = 4096;

/// Up to this many columns, automatic settings look for clusters in all of them at once.
const FEW_COLUMNS: usize = 3;

/// The fewest automatic intervals. A column with fewer values holds categories, which may part.
const FEWEST_AUTOMATIC: usize = 5;

/// More rows than this give no more automatic intervals.
const ROWS_FOR_FINEST: f64 = 512_000.0;

/// The parameters of CLIQUE.
#[derive(Clone, Copy, Debug)]
pub struct Clique {
    /// The intervals in each column; `None` chooses them from the shape of the data.
    pub n_intervals: Option<usize>,
    /// The share of the weight that a dense unit exceeds; `None` chooses it likewise.
    pub density_threshold: Option<f64>,
    /// Whether to drop subspaces of little coverage, by minimum description length.
    pub prune: bool,
    /// The most columns in a subspace.
    pub max_dimensions: usize,
    /// The most units to count, over all levels. A search that needs more fails.
    pub max_candidates: usize,
}

/// Connected dense units of one subspace.
#[derive(Clone, Debug, Default)]
pub struct SubspaceCluster {
    /// The columns, in rising order.
    pub columns: Vec<usize>,
    /// Unit after unit, its interval in each column.
    pub units: Vec<u16>,
    /// Box after box, its first and last interval in each column.
    pub boxes: Vec<[u16; 2]>,
    /// The weight of its rows.
    pub weight: f64,
    /// Whether no subspace with these columns and more has a cluster.
    pub is_maximal: bool,
}

/// What CLIQUE found.
#[derive(Clone, Debug)]
pub struct CliqueFit {
    /// The intervals.
    pub grid: IntervalGrid,
    /// The threshold used.
    pub density_threshold: f64,
    /// Every cluster, with those that label rows first.
    pub clusters: Vec<SubspaceCluster>,
    /// How many clusters label rows.
    pub n_labels: usize,
    /// For each row, the first of those that holds it, or -1.
    pub labels: Vec<i32>,
}

impl Clique {
    /// Finds the clusters of every subspace.
    pub fn fit(
        &self,
        matrix: &Matrix<'_>,
        weights: Option<&[f64]>,
        context: &Context,
    ) -> Result<CliqueFit> {
        let weights = Weights::new(weights, matrix.n_rows())?;
        let (total, n_weighty) = match weights.values() {
            Some(all) => (all.iter().sum(), all.iter().filter(|&&weight| weight > 0.0).count()),
            None => (matrix.n_rows() as f64, matrix.n_rows()),
        };
        // Integer weights are repeats, but weights that add up to 1 are not one row.
        let n_rows = total.max(n_weighty as f64);
        let ranges = grid::ranges_of(matrix, &weights, context)?;
        let columns = Vec::from_iter((0..ranges.len()).filter(|&at| ranges[at].0 < ranges[at].1));
        let n_distinct = |columns: &[usize], most: usize| {
            grid::count_distinct(matrix, &weights, columns, most, context)
        };
        let (intervals, density_threshold) = self.settings(n_rows, &columns, n_distinct)?;
        let grid = IntervalGrid { intervals, ranges };
        let codes = grid.encode(matrix, columns, context)?;

        let is_dense = |weight: f64| weight / total > density_threshold;
        let levels = self.search(&codes, &weights, is_dense, n_rows / total, context)?;
        let (clusters, n_labels, labels) =
            labels::choose(levels, &codes, &weights, total, context)?;
        Ok(CliqueFit { grid, density_threshold, clusters, n_labels, labels })
    }

    /// The intervals and the threshold, for rows that vary in `columns`.
    fn settings(
        &self,
        n_rows: f64,
        columns: &[usize],
        n_distinct: impl Fn(&[usize], usize) -> Result<usize>,
    ) -> Result<(u16, f64)> {
        let width = columns.len();
        let is_narrow = width <= FEW_COLUMNS;
        // The columns of the units that the settings are made for.
        let depth = self.max_dimensions.min(if is_narrow { width } else { 2 }) as u32;
        let suited_to = |n_rows: f64| {
            let intervals = match depth {
                _ if !is_narrow => (n_rows / 4.0).sqrt().min(10.0),
                3 => (2.5 * n_rows.sqrt().sqrt()).min(50.0),
                _ => (2.5 * n_rows.cbrt()).min(200.0),
            };
            (intervals.round() as usize).max(FEWEST_AUTOMATIC)
        };
        let mut intervals = self.n_intervals.unwrap_or(suited_to(n_rows));
        if self.n_intervals.is_none() && is_narrow && width > 0 {
            // Copies fill no more units, and an interval between two rounded values is empty.
            let enough = (n_rows.min(ROWS_FOR_FINEST) / 2.0).ceil() as usize;
            intervals = suited_to(n_rows.min(2.0 * n_distinct(columns, enough)? as f64));
            for &column in columns {
                let values = n_distinct(&[column], intervals)?;
                intervals = if values < FEWEST_AUTOMATIC { intervals } else { values };
            }
        }
        require!(
            (2..=MAX_INTERVALS).contains(&intervals),
            "n_intervals",
            "is {intervals}; it must be from 2 to {MAX_INTERVALS}"
        );
        let threshold = self.density_threshold.unwrap_or_else(|| {
            let even_share = (intervals.pow(depth) as f64).recip();
            if is_narrow {
                return 0.8 * even_share;
            }
            // By Bernstein's inequality, evenly spread rows seldom put this many in any unit.
            let mean = n_rows * even_share;
            let log_units = f64::from(depth) * (width as f64 * intervals as f64).ln();
            ((mean + (2.0 * mean * log_units).sqrt() + log_units / 3.0) / n_rows).min(0.5)
        });
        require!(
            (0.0..1.0).contains(&threshold),
            "density_threshold",
            "is {threshold}; it is a share of the rows, at least 0 and below 1"
        );
        Ok((intervals as u16, threshold))
    }

    /// The subspaces that have dense units, by their number of columns.
    fn search(
        &self,
        codes: &Codes,
        weights: &Weights<'_>,
        is_dense: impl Fn(f64) -> bool,
        rows_per_weight: f64,
        context: &Context,
    ) -> Result<Vec<Vec<Subspace>>> {
        let budget = Budget::new(self.max_candidates);
        let mut candidates = Candidates::of_one_column(codes, &budget, context)?;
        let mut levels = Vec::new();
        while !candidates.items.is_empty() {
            let totals = counting::weigh(&candidates, codes, weights, context)?;
            let mut dense = candidates.keep(&totals, &is_dense, context)?;
            let mut groups = dense.by_subspace(codes.intervals);
            if self.prune && dense.width > 1 {
                let coverage = |group: &Vec<usize>| {
                    rows_per_weight * group.iter().map(|&unit| dense.weights[unit]).sum::<f64>()
                };
                let least =
                    pruning::least_coverage(groups.iter().map(coverage).collect(), context)?;
                groups.retain(|group| coverage(group) >= least);
                dense = dense.only(groups.concat());
                groups = dense.by_subspace(codes.intervals);
            }
            levels.push(Vec::from_iter(groups.iter().map(|at| Subspace::new(&dense, at, codes))));
            if dense.width >= self.max_dimensions {
                break;
            }
            candidates = Candidates::join(dense, codes.intervals, &budget, context)?;
        }
        Ok(levels)
    }
}
