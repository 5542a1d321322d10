//! The upper triangle of a matrix of distances, in the order of SciPy's `pdist`.

use coterie_kernels::{Floats, Layout, Rows, prefetch};

use super::run::Run;
use crate::context::{ranges, task_rows};
use crate::data::{MAX_MAGNITUDE, check_cell};
use crate::{Context, Error, Result};

/// Values that are checked side by side.
const LANES: usize = 64;

/// Distances in a cache line.
const ACROSS: usize = 8;

/// The distances from row 0 to each later row, then those from row 1, and so on.
#[derive(Clone, Copy, Debug)]
pub struct Condensed<'a> {
    values: Floats<'a>,
    len: usize,
}

impl<'a> Condensed<'a> {
    /// Borrows and checks the distances.
    pub fn new(values: Floats<'a>, context: &Context) -> Result<Self> {
        let count = match values {
            Floats::F32(values) => values.len(),
            Floats::F64(values) => values.len(),
        };
        let len = (2 * count).isqrt() + 1;
        if len * (len - 1) / 2 != count {
            return Err(Error::Data(format!(
                "a condensed matrix holds n (n - 1) / 2 distances for n rows, but there are {count}"
            )));
        }
        let condensed = Self { values, len };
        context.map(ranges(len, task_rows(len / 4)), |rows| {
            let span = condensed.start_of(rows.start)..condensed.start_of(rows.end);
            let all = Rows { values, layout: Layout::RowMajor, len: count, width: 1, maps: None };
            // Read as a table, whose columns' ranges are found a vector at a time.
            let table = Rows { len: count / LANES, width: LANES, ..all };
            let whole = span.start / LANES..span.end.div_ceil(LANES);
            let is_fine =
                |limits: &[f64]| limits.iter().all(|limit| (0.0..=MAX_MAGNITUDE).contains(limit));
            if !whole.is_empty()
                && whole.end <= table.len
                && table
                    .column_ranges(whole)
                    .is_some_and(|(low, high)| is_fine(&low) && is_fine(&high))
            {
                return Ok(());
            }
            let mut pairs = rows.flat_map(|row| (row + 1..len).map(move |column| (row, column)));
            pairs.try_for_each(|(row, column)| match condensed.get(row, column) {
                value if value < 0.0 => Err(super::precomputed::negative(row, column, value)),
                value => check_cell(row, column, value),
            })
        })?;
        Ok(condensed)
    }

    /// Rows.
    pub fn n_rows(&self) -> usize {
        self.len
    }

    /// One distance.
    #[inline]
    pub fn get(&self, a: usize, b: usize) -> f64 {
        if a == b {
            return 0.0;
        }
        let at = self.index(a.min(b), a.max(b));
        match self.values {
            Floats::F32(values) => values[at].into(),
            Floats::F64(values) => values[at],
        }
    }

    /// The distances from each of the `listed` rows to a run of targets, in whole tiles a row.
    pub(super) fn fill(&self, listed: &[u32], run: &Run<'_>, out: &mut [f64]) {
        let start = |row: usize| (row < run.least).then(|| self.index(row, run.least));
        run.copy_rows(self.values, listed, start, out);
        let rows = listed.iter().map(|&row| row as usize).zip(out.chunks_mut(run.lanes()));
        let mut later: Vec<_> = rows.filter(|(row, _)| *row >= run.least).collect();
        match self.values {
            _ if later.is_empty() => {}
            Floats::F32(values) => self.fill_across(values, run.targets, &mut later),
            Floats::F64(values) => self.fill_across(values, run.targets, &mut later),
        }
    }

    /// An earlier target holds its distances to neighbouring rows together, far from those of the
    /// next target, so a few targets at a time go through all the rows.
    fn fill_across<T: Copy + Into<f64>>(
        &self,
        values: &[T],
        targets: &[u32],
        rows: &mut [(usize, &mut [f64])],
    ) {
        let starts_line = |at: &usize| *at == 0 || rows[*at].0 / ACROSS != rows[at - 1].0 / ACROSS;
        let mut fetched: Vec<usize> =
            (0..rows.len()).filter(starts_line).map(|at| rows[at].0).collect();
        fetched.extend(rows.last().map(|row| row.0));
        for (first, some) in (0..).step_by(ACROSS).zip(targets.chunks(ACROSS)) {
            for &ahead in targets.iter().skip(first + 2 * ACROSS).take(ACROSS) {
                for &row in fetched.iter().filter(|&&row| row > ahead as usize) {
                    prefetch(&values[self.index(ahead as usize, row)..][..1]);
                }
            }
            let last = some.iter().copied().max().unwrap_or_default() as usize;
            let mut starts = [0; ACROSS];
            for (start, &target) in starts.iter_mut().zip(some) {
                *start = self.start_of(target as usize).wrapping_sub(target as usize + 1);
            }
            for (row, out) in &mut *rows {
                let out = &mut out[first..][..ACROSS];
                if *row > last && some.len() == ACROSS {
                    (0..ACROSS).for_each(|i| out[i] = values[starts[i].wrapping_add(*row)].into());
                } else {
                    out.iter_mut()
                        .zip(some)
                        .for_each(|(out, &to)| *out = self.get(*row, to as usize));
                }
            }
        }
    }

    /// Where the distance from a row to a later one is.
    #[inline]
    fn index(&self, row: usize, later: usize) -> usize {
        self.start_of(row) + later - row - 1
    }

    #[inline]
    fn start_of(&self, row: usize) -> usize {
        row * (2 * self.len - row - 1) / 2
    }
}
