//! Cheng and Church's biclusters of low mean squared residue (ISMB 2000).
//!
//! Rows and columns are deleted from a working copy until what is left scores within `delta`. Those
//! that fit as well are added back, and the cells are masked with random values in the copy.
//!
//! The paper lets a bicluster keep cells that fitted only by their random values. Here it loses its
//! missing cells, and is shrunk again on the true values before it grows on them. The paper's
//! growth stops at the block's own score, often far below `delta`; `fill` goes on from there.
//!
//! Deleting along the shorter side costs a pass over the block. Along the longer side, of n, a pass
//! serves about √n deletions.

mod block;
mod deletion;

use std::cmp::Reverse;

use self::block::{Block, Residues};
use self::deletion::Deletion;
use super::{Biclusters, Values};
use crate::context::task_rows;
use crate::error::require;
use crate::rng::Rng;
use crate::{Context, Result};

/// Scores within this share of each other are equal, so that rounding settles no tie.
const TIE: f64 = 1e-10;

/// The search ends after this many attempts in a row that find nothing new.
const PATIENCE: usize = 10;

/// The settings of a search.
#[derive(Clone, Debug)]
pub struct ChengChurch {
    /// The most biclusters to find.
    pub n_biclusters: usize,
    /// The greatest mean squared residue of a bicluster.
    pub delta: f64,
    /// Rows and columns that score over this many times the block are deleted together.
    pub alpha: f64,
    /// The fewest rows in a bicluster.
    pub min_rows: usize,
    /// The fewest columns in a bicluster.
    pub min_columns: usize,
    /// Whether a row may join with its sign flipped.
    pub inverted_rows: bool,
    /// Whether every row and column that scores within `delta` joins in the end.
    pub fill: bool,
    /// The ends of the values that mask a cell: the range of the data, without wild values.
    pub range: (f64, f64),
    /// Decides those values.
    pub seed: u64,
}

/// Biclusters, in canonical order.
#[derive(Clone, Debug, Default)]
pub struct ChengChurchFit {
    /// Their rows and columns.
    pub biclusters: Biclusters,
    /// The mean squared residue of each on the given values.
    pub scores: Vec<f64>,
    /// For each row of each in turn, whether its sign is flipped.
    pub inverted: Vec<bool>,
}

/// Rows and columns, rising.
type Members = [Vec<u32>; 2];

impl ChengChurch {
    /// Finds up to `n_biclusters`, each with a cell that is in none found before it.
    pub fn fit(&self, values: &Values, context: &Context) -> Result<ChengChurchFit> {
        let (low, high) = self.range;
        require!(self.delta >= 0.0 && self.delta.is_finite(), "delta", "must be finite, 0 or more");
        require!(self.alpha >= 1.0, "alpha", "must be at least 1");
        require!(self.min_rows >= 2, "min_rows", "must be at least 2");
        require!(self.min_columns >= 2, "min_columns", "must be at least 2");
        let is_sound = low <= high && low.abs().max(high.abs()) <= crate::data::MAX_MAGNITUDE;
        require!(is_sound, "range", "must be two rising values that the data could hold");
        let (n_rows, n_columns) = (values.n_rows(), values.n_columns());
        let mut fit = ChengChurchFit::default();
        if n_rows < self.min_rows || n_columns < self.min_columns {
            return Ok(fit);
        }
        let bytes = 17 * n_rows * n_columns + 64 * (n_rows + n_columns);
        context.reserve(bytes, "a masked copy of X", "use fewer rows")?;
        let mut rng = Rng::new(self.seed, 0);
        let mut draw = || low + (high - low) * rng.uniform();
        let mut masked = Vec::with_capacity(n_rows * n_columns);
        for cells in values.cells().chunks(1 << 16) {
            context.check()?;
            masked.extend(cells.iter().map(|&cell| if cell.is_nan() { draw() } else { cell }));
        }
        let mut search = Search::new(self, values, context);
        let (mut found, mut is_covered, mut failures) = (Vec::new(), vec![false; masked.len()], 0);
        context.begin("searching", self.n_biclusters);
        while found.len() < self.n_biclusters && failures < PATIENCE {
            let (members, score) = search.attempt(&masked)?;
            let mut is_new = false;
            for &column in &members[1] {
                for cell in members[0].iter().map(|&row| column as usize * n_rows + row as usize) {
                    masked[cell] = draw();
                    is_new |= score.is_some() && !std::mem::replace(&mut is_covered[cell], true);
                }
            }
            failures = if is_new { 0 } else { failures + 1 };
            if let Some(score) = score.filter(|_| is_new) {
                let signs = members[0].iter().map(|&row| search.signs[row as usize] < 0.0);
                let inverted = Vec::from_iter(signs);
                found.push((members, score, inverted));
                context.advance(1);
            }
        }
        found.sort_by_cached_key(|([rows, columns], ..)| {
            (Reverse(rows.len() * columns.len()), columns.clone(), rows.clone())
        });
        for ([rows, columns], score, inverted) in found {
            fit.biclusters.push(rows, columns);
            fit.scores.push(score);
            fit.inverted.extend(inverted);
        }
        Ok(fit)
    }
}

struct Search<'a> {
    values: &'a Values,
    deletion: Deletion,
    inverted_rows: bool,
    fill: bool,
    /// The score that rounding alone can give a perfect pattern.
    rounding: f64,
    /// -1 for each inverted row, and otherwise 1.
    signs: Vec<f64>,
    block: Block,
    context: &'a Context<'a>,
}

impl<'a> Search<'a> {
    fn new(model: &ChengChurch, values: &'a Values, context: &'a Context<'a>) -> Self {
        let error = 4.0 * f64::EPSILON * model.range.0.abs().max(model.range.1.abs());
        let rounding = error * error * values.n_rows().min(values.n_columns()) as f64;
        let (limit, least) = (model.delta.max(rounding), [model.min_rows, model.min_columns]);
        Self {
            values,
            deletion: Deletion { limit, alpha: model.alpha, least },
            inverted_rows: model.inverted_rows,
            fill: model.fill,
            rounding,
            signs: vec![1.0; values.n_rows()],
            block: Block::default(),
            context,
        }
    }

    /// The block at which one search ends, and its score if it is a bicluster.
    fn attempt(&mut self, masked: &[f64]) -> Result<(Members, Option<f64>)> {
        let (values, given) = (self.values, self.values.cells());
        let mut members = [values.n_rows(), values.n_columns()].map(|n| (0..n as u32).collect());
        self.signs.fill(1.0);
        let mut is_found = self.shrink(masked, &mut members)?
            && self.drop_missing(&mut members)?
            && self.shrink(given, &mut members)?;
        if is_found {
            self.grow(&mut members, self.rounding)?;
            if self.fill {
                self.grow(&mut members, self.deletion.limit)?;
            }
            // Growth passes the limit by rounding at most, but the limit is a promise.
            is_found = self.shrink(given, &mut members)?;
        }
        Ok((members, is_found.then(|| self.block.score())))
    }

    fn shrink(&mut self, matrix: &[f64], members: &mut Members) -> Result<bool> {
        let is_tall = members[0].len() >= members[1].len();
        self.block.gather((matrix, &self.signs), members, is_tall, self.context)?;
        let is_within = self.deletion.shrink(&mut self.block, self.context)?;
        *members = self.block.members();
        Ok(is_within)
    }

    /// Drops the rows or columns with the greatest share of missing cells until none is left.
    /// False if too few would stay.
    fn drop_missing(&self, members: &mut Members) -> Result<bool> {
        let shape = [self.values.n_rows(), self.values.n_columns()];
        let mut holes = Vec::new();
        for &column in &members[1] {
            let values = self.values.column(column as usize);
            let missing = members[0].iter().filter(|&&row| values[row as usize].is_nan());
            holes.extend(missing.map(|&row| [row, column]));
        }
        while !holes.is_empty() {
            self.context.check()?;
            let mut counts = shape.map(|len| vec![0; len]);
            for hole in &holes {
                (0..2).for_each(|side| counts[side][hole[side] as usize] += 1);
            }
            let most =
                counts.each_ref().map(|counts| counts.iter().fold(0, |a: usize, &b| a.max(b)));
            let spare = [0, 1].map(|side| members[side].len() - self.deletion.least[side]);
            let open = [1, 0].into_iter().filter(|&side| spare[side] > 0);
            let Some(side) = open.max_by_key(|&side| most[side] * members[side].len()) else {
                return Ok(false);
            };
            // A few at a time, since the other side may soon be the cheaper.
            let (counts, mut quota) = (&mut counts[side], spare[side].div_ceil(16));
            members[side].retain(|&line| {
                let is_dropped = quota > 0 && counts[line as usize] == most[side];
                if is_dropped {
                    (quota, counts[line as usize]) = (quota - 1, 0);
                }
                !is_dropped
            });
            holes.retain(|hole| counts[hole[side] as usize] > 0);
        }
        Ok(true)
    }

    /// Adds the columns, then the rows, that score no more than the block or than `floor`, until
    /// there are none. One with a missing cell scores NaN, and so stays out.
    fn grow(&mut self, members: &mut Members, floor: f64) -> Result<()> {
        let mut bar = self.measure(members, floor)?;
        loop {
            let columns = self.fitting_columns(members, bar)?;
            if !columns.is_empty() {
                members[1].extend(columns);
                members[1].sort_unstable();
                bar = self.measure(members, floor)?;
            }
            let size = self.block.lanes.len();
            self.add_rows(members, bar)?;
            if members[0].len() > size {
                bar = self.measure(members, floor)?;
            } else if self.fitting_columns(members, bar)?.is_empty() {
                return Ok(());
            }
        }
    }

    /// Makes `members` the block, with rows as lanes, and returns the most a newcomer may score.
    fn measure(&mut self, members: &Members, floor: f64) -> Result<f64> {
        self.block.gather((self.values.cells(), &self.signs), members, true, self.context)?;
        Ok(self.block.score().max(floor) * (1.0 + TIE))
    }

    fn fitting_columns(&self, [rows, columns]: &Members, bar: f64) -> Result<Vec<u32>> {
        let is_outside = |column: &u32| columns.binary_search(column).is_err();
        let outside: Vec<_> = (0..self.values.n_columns() as u32).filter(is_outside).collect();
        let (len, means) = (rows.len() as f64, &self.block.residues.means);
        let fits = |&column: &u32| {
            let values = self.values.column(column as usize);
            let signed = rows.iter().map(|&row| self.signs[row as usize] * values[row as usize]);
            let centred = signed.zip(means).map(|(value, mean)| value - mean);
            let effect = centred.clone().sum::<f64>() / len;
            centred.map(|value| (value - effect) * (value - effect)).sum::<f64>() <= bar * len
        };
        let tasks = outside.chunks(task_rows(8 * rows.len()));
        let fitting = |task: &[u32]| Ok(task.iter().copied().filter(fits).collect::<Vec<_>>());
        Ok(self.context.map(tasks, fitting)?.concat())
    }

    fn add_rows(&mut self, [rows, columns]: &mut Members, bar: f64) -> Result<()> {
        let n_rows = self.values.n_rows();
        let starts: Vec<_> = columns.iter().map(|&column| column as usize * n_rows).collect();
        let (cells, mut all) = ((self.values.cells(), &starts[..]), Residues::default());
        all.centre(cells, n_rows, self.context)?;
        for &sign in &[1.0, -1.0][..1 + usize::from(self.inverted_rows)] {
            all.effects = self.block.residues.effects.iter().map(|effect| sign * effect).collect();
            all.square(cells, self.context)?;
            // Members must not join again, even where the bar overflows to infinity.
            rows.iter().for_each(|&row| all.of_lanes[row as usize] = f64::NAN);
            for row in (0..n_rows).filter(|&row| all.of_lanes[row] <= bar * columns.len() as f64) {
                rows.push(row as u32);
                self.signs[row] = sign;
            }
        }
        rows.sort_unstable();
        Ok(())
    }
}
