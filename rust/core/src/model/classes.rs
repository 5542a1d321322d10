//! The loops over rows of AutoClass (Cheeseman and Stutz 1996): a mixture of classes within which
//! numbers are normal, states are categorical, and columns are independent.
//!
//! The table is packed once. A pass scores a tile, applies Bayes' rule and adds the tile to the
//! sums, so it takes O(rows x classes x columns) time and keeps nothing for each row.

use coterie_kernels::{ClassTile, Classes, Lanes, TILE, Tiles, likeliest, posterior};

use crate::context::{ranges, task_rows};
use crate::data::Weights;
use crate::{Context, Error, Result};

/// Tasks whose sums are held at one time.
const WAVE: usize = 64;

const REMEDY: &str = "use fewer rows, columns or classes";

/// Rows of numbers and states.
#[derive(Debug)]
pub struct ClassRows {
    len: usize,
    n_states: usize,
    numbers: Tiles<f64>,
    has_gaps: Vec<bool>,
    states: Tiles<u32>,
    /// Zero past the last row.
    weights: Tiles<f64>,
}

/// A mixture, one class after another in each part.
#[derive(Clone, Copy, Debug)]
pub struct ClassModel<'a> {
    /// The logarithm of each class's weight.
    pub log_weights: &'a [f64],
    /// For each column of numbers: the mean, half the precision, and the log density at the mean.
    pub normals: &'a [f64],
    /// The log probability of each state.
    pub log_chances: &'a [f64],
}

/// What a mixture says of rows.
#[derive(Debug)]
pub struct Classified {
    /// The likeliest class of each row; the first on a tie.
    pub labels: Vec<u32>,
    /// The log density of each row.
    pub densities: Vec<f64>,
}

/// Lays columns of `len` values out in tiles.
fn packed<T: coterie_kernels::Pod + Send + Sync>(
    columns: &[T],
    len: usize,
    context: &Context,
) -> Result<Tiles<T>> {
    let height = columns.len() / len;
    let (mut tiles, size) = (Tiles::new(len, height), task_rows(height));
    let tasks = tiles.columns_mut().chunks_mut(size / TILE * height.max(1)).enumerate();
    context.map(tasks, |(task, part)| {
        for (tile, start) in part.chunks_exact_mut(height).zip((task * size..).step_by(TILE)) {
            for (lanes, column) in tile.iter_mut().zip(columns.chunks_exact(len)) {
                let values = &column[start..len.min(start + TILE)];
                lanes[..values.len()].copy_from_slice(values);
            }
        }
        Ok(())
    })?;
    Ok(tiles)
}

impl ClassRows {
    /// Copies `len` rows, given one column after another. NaN is a number that was not measured.
    /// States are numbered across all columns, below `n_states`.
    pub fn new(
        len: usize,
        numbers: &[f64],
        (states, n_states): (&[u32], usize),
        weights: Option<&[f64]>,
        context: &Context,
    ) -> Result<Self> {
        let is_whole = |count: usize| len > 0 && count.is_multiple_of(len);
        let greatest = states.iter().fold(0, |a, &b| a.max(b)) as usize;
        if !is_whole(numbers.len()) || !is_whole(states.len()) || greatest >= n_states {
            return Err(Error::Data(format!("the numbers and states do not make {len} rows")));
        }
        let weights = Weights::new(weights, len)?;
        context.reserve(8 * (numbers.len() + len) + 4 * states.len(), "the table", REMEDY)?;
        let mut packed_weights = Tiles::new(len, 1);
        for (row, weight) in
            packed_weights.columns_mut().as_flattened_mut()[..len].iter_mut().enumerate()
        {
            *weight = weights.of(row);
        }
        // A fold has no early exit, so it runs in vectors.
        let has_nan = |column: &[f64]| column.iter().fold(false, |any, value| any | value.is_nan());
        Ok(Self {
            len,
            n_states,
            has_gaps: numbers.chunks_exact(len).map(has_nan).collect(),
            numbers: packed(numbers, len, context)?,
            states: packed(states, len, context)?,
            weights: packed_weights,
        })
    }

    /// The values that [`Self::expect`] gives for each class.
    pub fn sums_per_class(&self) -> usize {
        2 + 3 * self.has_gaps.len() + self.n_states
    }

    /// The expectation step. For each class in turn: its weight; the sum of its rows' log
    /// densities; each column's moments 0, 1 and 2 about the class's mean; and its weight in each
    /// state. Sums of the same model over parts of a table add up.
    pub fn expect(&self, model: ClassModel<'_>, context: &Context) -> Result<Vec<f64>> {
        let (classes, count) = (self.checked(model)?, model.log_weights.len());
        let mut totals = vec![0.0; count * self.sums_per_class()];
        // A task must be long enough to pay for clearing and adding up its sums.
        let least = (32 * self.n_states / self.states.height().max(1)).clamp(256, 8192);
        let size = self.task_rows(count).max(least).div_ceil(TILE);
        let n_tiles = self.len.div_ceil(TILE);
        for wave in ranges(n_tiles, WAVE * size) {
            let parts = context.map(ranges(wave.len(), size), |tiles| {
                let (mut sums, mut joint) = (classes.empty_sums(), Tiles::new(TILE, count));
                for at in wave.start + tiles.start..wave.start + tiles.end {
                    let (tile, joint) = (self.tile(at), joint.columns_mut());
                    classes.log_joints(tile, joint);
                    let densities = posterior(joint);
                    classes.add(tile, &self.weights.tile(at)[0], joint, &densities, &mut sums);
                }
                Ok(sums.to_vec())
            })?;
            for part in parts {
                totals.iter_mut().zip(part).for_each(|(total, sum)| *total += sum);
            }
        }
        Ok(totals)
    }

    /// The likeliest class and the log density of each row.
    pub fn classify(&self, model: ClassModel<'_>, context: &Context) -> Result<Classified> {
        let (classes, count) = (self.checked(model)?, model.log_weights.len());
        let (mut labels, mut densities) = (vec![0; self.len], vec![0.0; self.len]);
        let size = self.task_rows(count);
        let tasks = labels.chunks_mut(size).zip(densities.chunks_mut(size)).enumerate();
        context.map(tasks, |(task, (labels, densities))| {
            let mut joint = Tiles::new(TILE, count);
            let tiles = labels.chunks_mut(TILE).zip(densities.chunks_mut(TILE));
            for (at, (labels, densities)) in (task * size / TILE..).zip(tiles) {
                classes.log_joints(self.tile(at), joint.columns_mut());
                labels.copy_from_slice(&likeliest(joint.columns())[..labels.len()]);
                densities.copy_from_slice(&posterior(joint.columns_mut())[..labels.len()]);
            }
            Ok(())
        })?;
        Ok(Classified { labels, densities })
    }

    /// The probability of each class, one row after another.
    pub fn memberships(&self, model: ClassModel<'_>, context: &Context) -> Result<Vec<f64>> {
        let (classes, count) = (self.checked(model)?, model.log_weights.len());
        context.reserve(self.len.saturating_mul(8 * count), "the memberships", REMEDY)?;
        let (mut shares, size) = (coterie_kernels::zeroed(self.len * count), self.task_rows(count));
        context.map(shares.chunks_mut(size * count).enumerate(), |(task, shares)| {
            let mut joint = Tiles::new(TILE, count);
            for (at, shares) in (task * size / TILE..).zip(shares.chunks_mut(TILE * count)) {
                let joint: &mut [Lanes<f64>] = joint.columns_mut();
                classes.log_joints(self.tile(at), joint);
                posterior(joint);
                for (lane, row) in shares.chunks_exact_mut(count).enumerate() {
                    row.iter_mut().zip(&*joint).for_each(|(share, class)| *share = class[lane]);
                }
            }
            Ok(())
        })?;
        Ok(shares)
    }

    fn checked<'a>(&self, model: ClassModel<'a>) -> Result<Classes<'a>> {
        let ClassModel { log_weights, normals, log_chances } = model;
        let count = log_weights.len();
        if count == 0
            || Some(normals.len()) != count.checked_mul(3 * self.has_gaps.len())
            || Some(log_chances.len()) != count.checked_mul(self.n_states)
        {
            return Err(Error::Data("the classes do not match the columns".into()));
        }
        Ok(Classes::new(log_weights, normals.as_chunks().0, log_chances))
    }

    fn task_rows(&self, classes: usize) -> usize {
        task_rows(classes * (4 + self.has_gaps.len() + self.states.height()) / 2)
    }

    fn tile(&self, at: usize) -> ClassTile<'_> {
        let (numbers, states) = (self.numbers.tile(at), self.states.tile(at));
        ClassTile { numbers, has_gaps: &self.has_gaps, states }
    }
}
