//! The means and modes of clusters, kept up to date as rows come and go.
//!
//! Each column keeps its own tally, so threads share out columns and nothing is merged.

use coterie_kernels::{Floats, Layout, Rows, Sums, TILE, differing, lanes_of};

use super::balance::{TASK_VALUES, mode};
use super::rows::{BLANK, MixedRows, Prototype, level_or};
use crate::context::chunks;
use crate::data::Weights;
use crate::{Context, Result};

/// Columns of numbers that are summed together: one vector.
const MOST_SUMMED: usize = 8;

/// The fewest whole units that keep a weight's digits.
const LEAST_UNITS: f64 = (1 << 24) as f64;

/// A row that changes cluster.
#[derive(Clone, Copy)]
pub(super) struct Move {
    row: u32,
    from: u32,
    to: u32,
}

/// How a column, or a few, are tallied.
enum Column<'a> {
    /// Numbers, with weights of their own if there are blanks: 0 for those.
    Summed(Rows<'a>, Option<Vec<f64>>),
    /// Codes and their levels, in a table of clusters by levels.
    Counted(&'a [i32], usize),
    /// The rows of each level, for counting afresh where such a table would be too large.
    Listed(Vec<(i32, u32)>),
}

/// What the tallies of all runs share.
pub(super) struct Plan<'a> {
    len: usize,
    weights: Weights<'a>,
    /// The weights in whole units, so that rows leave a count without a trace.
    units: Option<Vec<i64>>,
    columns: Vec<Column<'a>>,
}

fn table_fits(rows: &MixedRows<'_>, n_clusters: usize, levels: usize) -> bool {
    n_clusters.saturating_mul(levels + 1) <= rows.len.max(4096)
}

/// The weights as integers that add up to less than 2^62, unless they differ too much for that.
fn whole_units(weights: &[f64]) -> Option<Vec<i64>> {
    let per_weight = 2f64.powi(61 - weights.iter().sum::<f64>().log2().ceil() as i32);
    let units = weights.iter().map(|weight| weight * per_weight);
    units.map(|units| (units == 0.0 || units >= LEAST_UNITS).then_some(units as i64)).collect()
}

/// The rows that have a level, in order of their codes.
fn list_by_level(codes: &[i32], levels: usize) -> Vec<(i32, u32)> {
    let slot = |code: i32| level_or(code, levels, levels as u32) as usize;
    let mut starts = vec![0; levels + 2];
    codes.iter().for_each(|&code| starts[slot(code) + 1] += 1);
    (1..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
    let (mut listed, with_level) = (vec![(0, 0); codes.len()], starts[levels]);
    for (row, &code) in (0..).zip(codes) {
        listed[starts[slot(code)]] = (code, row);
        starts[slot(code)] += 1;
    }
    listed.truncate(with_level);
    listed
}

impl<'a> Plan<'a> {
    /// The most that the plan and one run's tallies take.
    pub(super) fn bytes(rows: &MixedRows<'_>, n_clusters: usize) -> usize {
        let words = rows.levels.iter().map(|&levels| {
            let fits = table_fits(rows, n_clusters, levels);
            40 * levels + 8 * if fits { n_clusters * (levels + 1) } else { rows.len }
        });
        words.sum::<usize>() + 12 * rows.len * rows.n_numbers() + 64 * n_clusters * rows.width()
    }

    pub(super) fn new(
        rows: MixedRows<'a>,
        weights: Weights<'a>,
        n_clusters: usize,
        context: &Context,
    ) -> Result<Self> {
        let has_blanks =
            |column| rows.numbers(column, 1).iter().fold(false, |any, value| any | value.is_nan());
        let has_blanks = Vec::from_iter((0..rows.n_numbers()).map(has_blanks));
        let (mut columns, mut first) = (Vec::new(), 0);
        for run in has_blanks.chunk_by(|a, b| !a && !b).flat_map(|run| run.chunks(MOST_SUMMED)) {
            let (values, width) = (rows.numbers(first, run.len()), run.len());
            let weight =
                |(row, value): (usize, &f64)| if value.is_nan() { 0.0 } else { weights.of(row) };
            let own_weights = run[0].then(|| values.iter().enumerate().map(weight).collect());
            let (values, layout) = (Floats::F64(values), Layout::ColumnMajor);
            columns.push(Column::Summed(
                Rows { values, layout, len: rows.len, width, maps: None },
                own_weights,
            ));
            first += width;
            context.check()?;
        }
        let units = weights.values().and_then(whole_units);
        let can_count = weights.values().is_none() || units.is_some();
        for (column, &levels) in rows.levels.iter().enumerate() {
            columns.push(if can_count && table_fits(&rows, n_clusters, levels) {
                Column::Counted(rows.codes(column), levels)
            } else {
                context.check()?;
                Column::Listed(list_by_level(rows.codes(column), levels))
            });
        }
        Ok(Self { len: rows.len, weights, units, columns })
    }
}

/// The state of one [`Column`] in one run.
enum Tally<'a> {
    Summed { rows: &'a Rows<'a>, weights: Option<&'a [f64]>, sums: Sums, counted: Vec<u32> },
    Counted { codes: &'a [i32], levels: usize, counts: Vec<i64> },
    Listed { listed: &'a [(i32, u32)], modes: Vec<i32> },
}

/// The rows of each cluster, in sums and counts.
pub(super) struct Members<'a> {
    plan: &'a Plan<'a>,
    /// The cluster in whose tallies each row is.
    labels: Vec<u32>,
    /// The rows of positive weight in each cluster.
    sizes: Vec<usize>,
    tallies: Vec<Tally<'a>>,
}

impl<'a> Members<'a> {
    pub(super) fn new(plan: &'a Plan<'a>, n_clusters: usize) -> Self {
        let labels = vec![Sums::NOWHERE; plan.len];
        let tallies = plan.columns.iter().map(|column| match *column {
            Column::Summed(ref rows, ref weights) => Tally::Summed {
                rows,
                weights: weights.as_deref().or(plan.weights.values()),
                sums: Sums::new(n_clusters, rows.width),
                counted: labels.clone(),
            },
            Column::Counted(codes, levels) => {
                Tally::Counted { codes, levels, counts: vec![0; n_clusters * (levels + 1)] }
            }
            Column::Listed(ref listed) => Tally::Listed { listed, modes: vec![BLANK; n_clusters] },
        });
        Self { plan, tallies: tallies.collect(), labels, sizes: vec![0; n_clusters] }
    }

    pub(super) fn is_empty(&self, cluster: usize) -> bool {
        self.sizes[cluster] == 0
    }

    /// The moves that give these labels to the rows from `first_row` on.
    pub(super) fn moves(&self, first_row: usize, labels: &[u32]) -> Vec<Move> {
        let tiles = self.labels[first_row..][..labels.len()].chunks(TILE).zip(labels.chunks(TILE));
        let masks = Vec::from_iter(tiles.map(|(old, new)| differing(old, new)));
        let mut moves =
            Vec::with_capacity(masks.iter().map(|mask| mask.count_ones() as usize).sum());
        for (start, mask) in (0..).step_by(TILE).zip(masks) {
            for lane in lanes_of(mask) {
                let row = first_row + start + lane;
                moves.push(Move {
                    row: row as u32,
                    from: self.labels[row],
                    to: labels[start + lane],
                });
            }
        }
        moves
    }

    pub(super) fn follow(&mut self, moves: &[Vec<Move>], context: &Context) -> Result<()> {
        let Self { plan, labels, sizes, tallies } = self;
        for &Move { row, from, to } in moves.iter().flatten() {
            labels[row as usize] = to;
            if plan.weights.of(row as usize) > 0.0 {
                sizes[to as usize] += 1;
                sizes.get_mut(from as usize).into_iter().for_each(|size| *size -= 1);
            }
        }
        let moved: usize = moves.iter().map(Vec::len).sum();
        if moved > 0 {
            let size = TASK_VALUES.div_ceil(4 * moved + plan.len / 16);
            context.map(tallies.chunks_mut(size), |tallies| {
                tallies.iter_mut().try_for_each(|tally| tally.follow(plan, moves, labels, context))
            })?;
        }
        Ok(())
    }

    /// The means and modes of a cluster; blank in a column where it has no values.
    pub(super) fn centre(&self, cluster: usize) -> Prototype {
        let (mut numbers, mut codes) = (Vec::new(), Vec::with_capacity(self.tallies.len()));
        for tally in &self.tallies {
            match tally {
                Tally::Summed { rows, sums, .. } => {
                    let mut means = [f64::NAN; MOST_SUMMED];
                    if sums.sizes()[cluster] > 0 {
                        sums.mean(cluster, &mut means[..rows.width]);
                    }
                    numbers.extend_from_slice(&means[..rows.width]);
                }
                Tally::Counted { levels, counts, .. } => {
                    codes.push(mode(&counts[cluster * (levels + 1)..][..*levels]));
                }
                Tally::Listed { modes, .. } => codes.push(modes[cluster]),
            }
        }
        Prototype { numbers, codes }
    }
}

impl Tally<'_> {
    fn follow(
        &mut self,
        plan: &Plan<'_>,
        moves: &[Vec<Move>],
        labels: &[u32],
        context: &Context,
    ) -> Result<()> {
        match self {
            Self::Summed { rows, weights, sums, counted } => loop {
                for (start, counted) in chunks(counted, 16 * TASK_VALUES) {
                    if start > 0 {
                        context.check()?;
                    }
                    sums.follow(rows, *weights, start, counted, &labels[start..][..counted.len()]);
                }
                if !sums.have_cancelled() {
                    break;
                }
                *sums = Sums::new(sums.sizes().len(), rows.width);
                counted.fill(Sums::NOWHERE);
            },
            Self::Counted { codes, levels, counts } => {
                for moves in moves {
                    match &plan.units {
                        Some(units) => count(counts, (codes, *levels), moves, |row| units[row]),
                        None => count(counts, (codes, *levels), moves, |_| 1),
                    }
                }
            }
            Self::Listed { listed, modes } => recount(listed, labels, &plan.weights, modes),
        }
        Ok(())
    }
}

/// Updates a table of clusters by levels, in which blanks have a last column to themselves.
fn count(
    counts: &mut [i64],
    (codes, levels): (&[i32], usize),
    moves: &[Move],
    units: impl Fn(usize) -> i64,
) {
    for &Move { row, from, to } in moves {
        let (level, units) =
            ((codes[row as usize] as u32 as usize).min(levels), units(row as usize));
        counts[to as usize * (levels + 1) + level] += units;
        if from != Sums::NOWHERE {
            counts[from as usize * (levels + 1) + level] -= units;
        }
    }
}

/// Finds the mode of every cluster, one level at a time.
fn recount(listed: &[(i32, u32)], labels: &[u32], weights: &Weights<'_>, modes: &mut [i32]) {
    let (mut totals, mut most) = (vec![0.0; modes.len()], vec![0.0; modes.len()]);
    modes.fill(BLANK);
    for level in listed.chunk_by(|a, b| a.0 == b.0) {
        for &(_, row) in level {
            totals[labels[row as usize] as usize] += weights.of(row as usize);
        }
        for &(code, row) in level {
            let cluster = labels[row as usize] as usize;
            let total = std::mem::take(&mut totals[cluster]);
            if total > most[cluster] {
                (modes[cluster], most[cluster]) = (code, total);
            }
        }
    }
}
