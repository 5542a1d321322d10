//! A block of the matrix, and its residues.
//!
//! Residues treat rows and columns alike, so either may be the *lanes* that vector code runs
//! along. The others are its *slices*.

use coterie_kernels::residues;

use crate::context::{chunks, task_rows};
use crate::{Context, Result};

/// The residues of some lanes, summed up.
#[derive(Default)]
pub(super) struct Residues {
    /// The mean of each lane, and that of each slice once those are taken out.
    pub means: Vec<f64>,
    pub effects: Vec<f64>,
    /// Sums of squared residues.
    pub of_lanes: Vec<f64>,
    pub of_slices: Vec<f64>,
}

impl Residues {
    /// Finds the means and the effects of `len` lanes, whose slices begin at `starts`.
    pub(super) fn centre(
        &mut self,
        (cells, starts): (&[f64], &[usize]),
        len: usize,
        context: &Context,
    ) -> Result<()> {
        self.means.resize(len, 0.0);
        let tasks = chunks(&mut self.means, task_rows(2 * starts.len()));
        let sums = context
            .map(tasks, |(first, means)| Ok(residues::centre(&cells[first..], starts, means)))?;
        self.effects = add_up(sums);
        self.effects.iter_mut().for_each(|sum| *sum /= len as f64);
        Ok(())
    }

    /// Finds the sums of squares under the present means and effects.
    pub(super) fn square(
        &mut self,
        (cells, starts): (&[f64], &[usize]),
        context: &Context,
    ) -> Result<()> {
        self.of_lanes.resize(self.means.len(), 0.0);
        let tasks = chunks(&mut self.of_lanes, task_rows(2 * starts.len()));
        self.of_slices = add_up(context.map(tasks, |(first, squares)| {
            let model = (&self.means[first..], &self.effects[..]);
            Ok(residues::square(&cells[first..], starts, model, squares))
        })?);
        Ok(())
    }

    pub(super) fn total(&self) -> f64 {
        self.of_slices.iter().sum()
    }
}

fn add_up(parts: Vec<Vec<f64>>) -> Vec<f64> {
    let add = |mut sums: Vec<f64>, part: Vec<f64>| {
        sums.iter_mut().zip(part).for_each(|(sum, term)| *sum += term);
        sums
    };
    parts.into_iter().reduce(add).unwrap_or_default()
}

/// A copy of some rows and columns, from which lanes and slices can be removed.
#[derive(Default)]
pub(super) struct Block {
    cells: Vec<f64>,
    starts: Vec<usize>,
    /// Which row or column of the matrix each is, in no order.
    pub lanes: Vec<u32>,
    pub slices: Vec<u32>,
    pub rows_are_lanes: bool,
    pub residues: Residues,
}

impl Block {
    /// Copies cells of a matrix that has a sign for each row, column after column.
    pub(super) fn gather(
        &mut self,
        (matrix, signs): (&[f64], &[f64]),
        [rows, columns]: &[Vec<u32>; 2],
        rows_are_lanes: bool,
        context: &Context,
    ) -> Result<()> {
        let (lanes, slices) = if rows_are_lanes { (rows, columns) } else { (columns, rows) };
        self.lanes.clone_from(lanes);
        self.slices.clone_from(slices);
        self.rows_are_lanes = rows_are_lanes;
        self.lay_out();
        let steps = if rows_are_lanes { (1, lanes.len()) } else { (lanes.len(), 1) };
        for (at, &column) in columns.iter().enumerate() {
            if at % task_rows(rows.len()) == 0 || rows.len() > 10_000 {
                context.check()?;
            }
            let values = &matrix[column as usize * signs.len()..][..signs.len()];
            for (out, &row) in self.cells[at * steps.1..].iter_mut().step_by(steps.0).zip(rows) {
                *out = signs[row as usize] * values[row as usize];
            }
        }
        self.measure(context)
    }

    fn lay_out(&mut self) {
        let len = self.lanes.len();
        self.starts = (0..self.slices.len()).map(|slice| slice * len).collect();
        self.cells.resize(self.cells.len().max(len * self.slices.len()), 0.0);
    }

    /// Some of the lanes, with their residues in the whole block.
    pub(super) fn part(&self, places: &[usize]) -> Self {
        let pick = |values: &[f64]| places.iter().map(|&at| values[at]).collect();
        let Residues { means, effects, of_lanes, .. } = &self.residues;
        let (means, effects, of_lanes) = (pick(means), effects.clone(), pick(of_lanes));
        let mut part = Self {
            lanes: places.iter().map(|&at| self.lanes[at]).collect(),
            slices: self.slices.clone(),
            residues: Residues { means, effects, of_lanes, of_slices: Vec::new() },
            ..Self::default()
        };
        part.lay_out();
        for (out, &start) in part.cells.chunks_mut(places.len()).zip(&self.starts) {
            out.iter_mut().zip(places).for_each(|(out, at)| *out = self.cells[start + at]);
        }
        part
    }

    /// Brings the residues up to date.
    pub(super) fn measure(&mut self, context: &Context) -> Result<()> {
        context.check()?;
        self.residues.centre((&self.cells, &self.starts), self.lanes.len(), context)?;
        self.square(context)
    }

    /// Measures the residues under the present means and effects.
    pub(super) fn square(&mut self, context: &Context) -> Result<()> {
        self.residues.square((&self.cells, &self.starts), context)
    }

    /// The mean squared residue.
    pub(super) fn score(&self) -> f64 {
        self.residues.total() / (self.lanes.len() * self.slices.len()) as f64
    }

    /// The residues of one lane.
    pub(super) fn lane(&self, at: usize) -> impl Iterator<Item = f64> {
        let (mean, slices) = (self.residues.means[at], self.starts.iter());
        slices
            .zip(&self.residues.effects)
            .map(move |(start, by)| self.cells[start + at] - mean - by)
    }

    /// Removes lanes at rising places. The last lane takes the place of each.
    pub(super) fn remove_lanes(&mut self, places: &[usize]) {
        for &start in &self.starts {
            let slice = &mut self.cells[start..][..self.lanes.len()];
            for (&at, last) in places.iter().rev().zip((0..slice.len()).rev()) {
                slice[at] = slice[last];
            }
        }
        for &at in places.iter().rev() {
            self.lanes.swap_remove(at);
            self.residues.means.swap_remove(at);
        }
    }

    /// Removes slices at rising places.
    pub(super) fn remove_slices(&mut self, places: &[usize]) {
        for &at in places.iter().rev() {
            self.slices.swap_remove(at);
            self.starts.swap_remove(at);
        }
    }

    /// The rows and the columns, rising.
    pub(super) fn members(&self) -> [Vec<u32>; 2] {
        let mut members = [self.lanes.clone(), self.slices.clone()];
        members.rotate_left(usize::from(!self.rows_are_lanes));
        members.iter_mut().for_each(|members| members.sort_unstable());
        members
    }
}
