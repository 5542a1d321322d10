//! The counts and moments of many groups of rows, in flat arrays.
//!
//! A column of few levels has a counter for each level in each group. Any other level is *rare*,
//! and is counted in a map of the groups that have it, so memory never follows groups x levels.

use coterie_kernels::concepts::{self, Quad, Scales};
use rustc_hash::FxHashMap;

use crate::error::require;
use crate::{Error, Result};

/// The most levels of a column whose levels are not rare.
const FEW_LEVELS: usize = 32;

/// The code of a blank.
pub(super) const BLANK: i32 = -1;

/// A nominal column and one of its levels.
type Level = (u32, i32);

/// A numeric column scores `weight / max(sqrt(variance + blur²), floor)`. These are the three.
pub type Scale = (f64, f64, f64);

/// An encoded table, column by column. A blank is NaN among numbers, and -1 among codes.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    /// The numeric columns.
    pub numbers: &'a [f64],
    /// The nominal columns.
    pub codes: &'a [i32],
    /// The number of rows.
    pub len: usize,
}

/// What a group keeps of each column.
#[derive(Clone)]
pub struct Columns {
    /// Where each nominal column's counters start, and where the last one's end.
    starts: Vec<usize>,
    scales: Vec<Scales>,
    pub(super) n_numeric: usize,
    /// Scores that differ by less than this are equal but for rounding.
    pub(super) tolerance: f64,
}

impl Columns {
    /// `levels` only decides what is stored how: rows may bring any other code.
    pub fn new(levels: &[usize], scales: &[Scale]) -> Result<Self> {
        let mut starts = vec![0];
        for (at, &count) in levels.iter().enumerate() {
            starts.push(starts[at] + if count <= FEW_LEVELS { count } else { 0 });
        }
        let mut columns =
            Self { starts, scales: Vec::new(), n_numeric: scales.len(), tolerance: 0.0 };
        columns.rescale(scales)?;
        Ok(columns)
    }

    pub(super) fn rescale(&mut self, scales: &[Scale]) -> Result<()> {
        let is_usable = |&(weight, blur, floor): &Scale| {
            weight >= 0.0 && blur >= 0.0 && floor > 0.0 && (weight / floor + blur + floor) < 1e150
        };
        require!(
            scales.len() == self.n_numeric && scales.iter().all(is_usable),
            "acuity",
            "is out of all proportion to the numbers; rescale one or the other"
        );
        let unused = Scales { weight: [0.0; 4], blur: [0.0; 4], floor: [1.0; 4] };
        self.scales = vec![unused; scales.len().div_ceil(4)];
        let mut greatest = self.n_nominal() as f64;
        for (at, &(weight, blur, floor)) in scales.iter().enumerate() {
            let (quad, lane) = (&mut self.scales[at / 4], at % 4);
            (quad.weight[lane], quad.blur[lane], quad.floor[lane]) = (weight, blur * blur, floor);
            greatest += weight / blur.max(floor);
        }
        self.tolerance = 1e-13 * greatest;
        Ok(())
    }

    pub(super) fn n_nominal(&self) -> usize {
        self.starts.len() - 1
    }

    pub(super) fn check(&self, rows: Rows) -> Result<()> {
        let fits = rows.numbers.len() == rows.len * self.n_numeric
            && rows.codes.len() == rows.len * self.n_nominal();
        fits.then_some(())
            .ok_or_else(|| Error::Data("the rows do not have the tree's columns".into()))
    }

    /// A zero for each nominal column.
    pub(super) fn zeros(&self) -> Vec<Quad> {
        vec![[0.0; 4]; self.n_nominal().div_ceil(4)]
    }

    /// The first of the three quads of a numeric column, and its lane.
    fn place(&self, column: usize) -> (usize, usize) {
        (2 * self.n_nominal().div_ceil(4) + 3 * (column / 4), column % 4)
    }

    fn record_len(&self) -> usize {
        self.place(4 * self.scales.len()).0
    }

    fn counter(&self, column: usize, code: i32) -> Option<usize> {
        let at = self.starts[column] + usize::try_from(code).ok()?;
        (at < self.starts[column + 1]).then_some(at)
    }
}

/// One row, ready to be tried in groups.
pub(super) struct Row {
    record: Vec<Quad>,
    /// Its columns that have a counter, with that counter.
    common: Vec<(u32, u32)>,
    rare: Vec<Level>,
    /// How often the group that it was last tried in has each of its levels.
    shared: Vec<Quad>,
    trial: Vec<Quad>,
}

impl Row {
    pub(super) fn new(columns: &Columns) -> Self {
        let record = vec![[0.0; 4]; columns.record_len()];
        Self {
            trial: record.clone(),
            record,
            common: vec![],
            rare: vec![],
            shared: columns.zeros(),
        }
    }

    pub(super) fn load(&mut self, columns: &Columns, rows: Rows, row: usize) {
        self.common.clear();
        self.rare.clear();
        self.shared.fill([0.0; 4]);
        for column in 0..columns.n_nominal() {
            let code = rows.codes[column * rows.len + row];
            match columns.counter(column, code) {
                Some(counter) => self.common.push((column as u32, counter as u32)),
                None if code != BLANK => self.rare.push((column as u32, code)),
                None => {}
            }
            let (quad, present) = (2 * (column / 4), f64::from(code != BLANK));
            (self.record[quad][column % 4], self.record[quad + 1][column % 4]) = (present, present);
        }
        for column in 0..columns.n_numeric {
            let (value, (quad, lane)) =
                (rows.numbers[column * rows.len + row], columns.place(column));
            (self.record[quad][lane], self.record[quad + 1][lane]) =
                if value.is_nan() { (0.0, 0.0) } else { (1.0, value) };
        }
    }
}

/// Groups by number.
pub(super) struct Groups {
    pub columns: Columns,
    pub sizes: Vec<u32>,
    /// The expected number of right guesses about a row of each group.
    pub expected: Vec<f64>,
    records: Vec<Quad>,
    counters: Vec<u32>,
    rare: Vec<FxHashMap<Level, u32>>,
    record_len: usize,
    n_counters: usize,
    /// The record of no rows.
    nothing: Vec<Quad>,
    free: Vec<usize>,
}

impl Groups {
    pub(super) fn new(columns: Columns) -> Self {
        Self {
            record_len: columns.record_len(),
            n_counters: columns.starts[columns.n_nominal()],
            nothing: vec![[0.0; 4]; columns.record_len()],
            columns,
            sizes: vec![],
            expected: vec![],
            records: vec![],
            counters: vec![],
            rare: vec![],
            free: vec![],
        }
    }

    /// About the memory of one group, with its place in a tree.
    pub(super) fn bytes_each(&self) -> usize {
        let n_rare = self.columns.starts.windows(2).filter(|ends| ends[0] == ends[1]).count();
        32 * self.record_len + 4 * self.n_counters + 128 * (1 + n_rare)
    }

    /// A new group without rows.
    pub(super) fn create(&mut self) -> usize {
        self.free.pop().unwrap_or_else(|| {
            self.sizes.push(0);
            self.expected.push(0.0);
            self.records.extend_from_slice(&self.nothing);
            self.counters.resize(self.counters.len() + self.n_counters, 0);
            self.rare.push(FxHashMap::default());
            self.sizes.len() - 1
        })
    }

    pub(super) fn remove(&mut self, group: usize) {
        (self.sizes[group], self.expected[group]) = (0, 0.0);
        self.record_mut(group).fill([0.0; 4]);
        self.counters[group * self.n_counters..][..self.n_counters].fill(0);
        self.rare[group] = FxHashMap::default();
        self.free.push(group);
    }

    /// A new group with the rows of another.
    pub(super) fn duplicate(&mut self, group: usize) -> usize {
        let (copy, quads, counters) = (self.create(), self.record_len, self.n_counters);
        (self.sizes[copy], self.expected[copy]) = (self.sizes[group], self.expected[group]);
        self.records.copy_within(group * quads..(group + 1) * quads, copy * quads);
        self.counters.copy_within(group * counters..(group + 1) * counters, copy * counters);
        self.rare[copy] = self.rare[group].clone();
        copy
    }

    /// Copies of some groups, numbered from 0.
    pub(super) fn subset(&self, groups: &[usize]) -> Self {
        let mut subset = Self::new(self.columns.clone());
        for &group in groups {
            subset.sizes.push(self.sizes[group]);
            subset.expected.push(self.expected[group]);
            subset.records.extend_from_slice(self.record(group));
            subset.counters.extend_from_slice(self.counters(group));
            subset.rare.push(self.rare[group].clone());
        }
        subset
    }

    fn record(&self, group: usize) -> &[Quad] {
        &self.records[group * self.record_len..][..self.record_len]
    }

    fn record_mut(&mut self, group: usize) -> &mut [Quad] {
        &mut self.records[group * self.record_len..][..self.record_len]
    }

    fn counters(&self, group: usize) -> &[u32] {
        &self.counters[group * self.n_counters..][..self.n_counters]
    }

    /// The expected number of right guesses about all the rows of a group.
    pub(super) fn total(&self, group: usize) -> f64 {
        f64::from(self.sizes[group]) * self.expected[group]
    }

    /// Works out a group's score from its record alone, so that a loaded tree has the same bits.
    pub(super) fn refresh(&mut self, group: usize) {
        let zeros = &self.nothing[..self.columns.n_nominal().div_ceil(4)];
        self.expected[group] =
            concepts::expected(self.record(group), &self.nothing, zeros, &self.columns.scales);
    }

    fn look_up(&self, group: usize, row: &mut Row) {
        let (counters, shared) = (self.counters(group), row.shared.as_flattened_mut());
        for &(column, counter) in &row.common {
            shared[column as usize] = f64::from(counters[counter as usize]);
        }
        for level in &row.rare {
            shared[level.0 as usize] = self.rare_count(group, level);
        }
    }

    fn rare_count(&self, group: usize, level: &Level) -> f64 {
        self.rare[group].get(level).map_or(0.0, |&count| f64::from(count))
    }

    /// The score that a group would have with the row.
    pub(super) fn expected_with(&self, group: usize, row: &mut Row) -> f64 {
        self.look_up(group, row);
        concepts::expected(self.record(group), &row.record, &row.shared, &self.columns.scales)
    }

    /// The score of the row on its own.
    pub(super) fn expected_alone(&self, row: &Row) -> f64 {
        concepts::expected(
            &row.record,
            &self.nothing,
            &self.nothing[..row.shared.len()],
            &self.columns.scales,
        )
    }

    /// How much the row would add to a group's total.
    pub(super) fn gain(&self, group: usize, row: &mut Row) -> f64 {
        (f64::from(self.sizes[group]) + 1.0) * self.expected_with(group, row) - self.total(group)
    }

    /// The squared distance from the row to a group's means, in acuities.
    pub(super) fn distance(&self, group: usize, row: &Row) -> f64 {
        let term = |column: usize| {
            let ((quad, lane), [count, mean, _]) =
                (self.columns.place(column), self.moments(group, column));
            let gap =
                (row.record[quad + 1][lane] - mean) / self.columns.scales[column / 4].floor[lane];
            if count * row.record[quad][lane] > 0.0 { gap * gap } else { 0.0 }
        };
        (0..self.columns.n_numeric).map(term).sum()
    }

    /// Whether a group's rows and this one have the same blanks, the same levels, and numbers
    /// whose deviation is within the floor.
    pub(super) fn is_uniform_with(&self, group: usize, row: &mut Row) -> bool {
        self.try_in(group, row);
        let (size, trial) = (f64::from(self.sizes[group]) + 1.0, &row.trial);
        (0..self.columns.n_nominal()).all(|column| {
            let squares = trial[2 * (column / 4) + 1][column % 4];
            squares == 0.0 || squares == size * size
        }) && (0..self.columns.n_numeric).all(|column| {
            let (quad, lane) = self.columns.place(column);
            let (count, floor) = (trial[quad][lane], self.columns.scales[column / 4].floor[lane]);
            count == 0.0 || (count == size && trial[quad + 2][lane] <= floor * floor * size)
        })
    }

    fn try_in(&self, group: usize, row: &mut Row) {
        self.look_up(group, row);
        row.trial.copy_from_slice(self.record(group));
        concepts::pool(&mut row.trial, &row.record, &row.shared);
    }

    /// Adds a row, and leaves the group's score to [`Self::refresh`].
    pub(super) fn count(&mut self, group: usize, row: &mut Row) {
        let counters = &mut self.counters[group * self.n_counters..][..self.n_counters];
        let shared = row.shared.as_flattened_mut();
        let mut raise = |column: u32, count: &mut u32| {
            shared[column as usize] = f64::from(*count);
            *count += 1;
        };
        row.common
            .iter()
            .for_each(|&(column, counter)| raise(column, &mut counters[counter as usize]));
        row.rare
            .iter()
            .for_each(|&level| raise(level.0, self.rare[group].entry(level).or_default()));
        concepts::pool(self.record_mut(group), &row.record, &row.shared);
        self.sizes[group] += 1;
    }

    /// The number of rare levels in a group.
    pub(super) fn n_rare(&self, group: usize) -> usize {
        self.rare[group].len()
    }

    /// Writes, for each column, the pairs of a row of each group that share a rare level.
    pub(super) fn rare_pairs(&self, (a, b): (usize, usize), pairs: &mut [Quad]) {
        pairs.fill([0.0; 4]);
        let (fewer, more) = if self.n_rare(a) < self.n_rare(b) { (a, b) } else { (b, a) };
        for (level, &count) in &self.rare[fewer] {
            pairs.as_flattened_mut()[level.0 as usize] +=
                f64::from(count) * self.rare_count(more, level);
        }
    }

    /// Adds the pairs that the row makes with a group to [`Self::rare_pairs`].
    pub(super) fn add_rare_pairs(&self, group: usize, row: &Row, pairs: &mut [Quad]) {
        for level in &row.rare {
            pairs.as_flattened_mut()[level.0 as usize] += self.rare_count(group, level);
        }
    }

    /// Adds the pairs that share any other level to [`Self::rare_pairs`].
    pub(super) fn add_common_pairs(&self, (a, b): (usize, usize), pairs: &mut [Quad]) {
        let (a, b) = (self.counters(a), self.counters(b));
        for (ends, pairs) in self.columns.starts.windows(2).zip(pairs.as_flattened_mut()) {
            let counts = a[ends[0]..ends[1]].iter().zip(&b[ends[0]..ends[1]]);
            *pairs += counts.map(|(&a, &b)| u64::from(a) * u64::from(b)).sum::<u64>() as i64 as f64;
        }
    }

    /// For each column, the pairs of a row of each group that share a level.
    pub(super) fn pairs(&self, both: (usize, usize)) -> Vec<Quad> {
        let mut pairs = self.columns.zeros();
        self.rare_pairs(both, &mut pairs);
        self.add_common_pairs(both, &mut pairs);
        pairs
    }

    /// The score of the union of two groups.
    pub(super) fn expected_of_union(&self, (a, b): (usize, usize)) -> f64 {
        concepts::expected(
            self.record(a),
            self.record(b),
            &self.pairs((a, b)),
            &self.columns.scales,
        )
    }

    /// The total of the union of two groups and the row, from the groups' [`Self::pairs`].
    pub(super) fn total_of_union_with(
        &self,
        (a, b): (usize, usize),
        pairs: &[Quad],
        row: &mut Row,
    ) -> f64 {
        self.look_up(b, row);
        row.trial.copy_from_slice(self.record(a));
        concepts::pool(&mut row.trial, self.record(b), pairs);
        let (counters, shared) = (self.counters(a), row.shared.as_flattened_mut());
        for &(column, counter) in &row.common {
            shared[column as usize] += f64::from(counters[counter as usize]);
        }
        for level in &row.rare {
            shared[level.0 as usize] += self.rare_count(a, level);
        }
        let expected =
            concepts::expected(&row.trial, &row.record, &row.shared, &self.columns.scales);
        (f64::from(self.sizes[a] + self.sizes[b]) + 1.0) * expected
    }

    /// Adds the rows of another group to `group`.
    pub(super) fn absorb(&mut self, group: usize, other: usize) {
        let (pairs, record) = (self.pairs((group, other)), self.record(other).to_vec());
        concepts::pool(self.record_mut(group), &record, &pairs);
        for at in 0..self.n_counters {
            self.counters[group * self.n_counters + at] +=
                self.counters[other * self.n_counters + at];
        }
        let mut rare = std::mem::take(&mut self.rare[group]);
        // Filling a map in another's order is slow unless there is room for all from the start.
        rare.reserve(self.n_rare(other));
        self.rare[other]
            .iter()
            .for_each(|(&level, count)| *rare.entry(level).or_default() += count);
        self.rare[group] = rare;
        self.sizes[group] += self.sizes[other];
        self.refresh(group);
    }

    /// The number of values in a nominal column.
    pub(super) fn n_values(&self, group: usize, column: usize) -> f64 {
        self.record(group)[2 * (column / 4)][column % 4]
    }

    /// The count, the mean and the sum of squared deviations of a numeric column.
    pub(super) fn moments(&self, group: usize, column: usize) -> [f64; 3] {
        let (quad, lane) = self.columns.place(column);
        [0, 1, 2].map(|at| self.record(group)[quad + at][lane])
    }

    pub(super) fn set_moments(&mut self, group: usize, column: usize, moments: [f64; 3]) {
        let (quad, lane) = self.columns.place(column);
        (0..3).for_each(|at| self.record_mut(group)[quad + at][lane] = moments[at]);
    }

    /// The levels that a group has, in order, with their counts.
    pub(super) fn levels(&self, group: usize) -> Vec<(Level, u32)> {
        let mut levels = Vec::new();
        for (column, ends) in (0..).zip(self.columns.starts.windows(2)) {
            let counts = (0..).zip(&self.counters(group)[ends[0]..ends[1]]);
            levels.extend(
                counts.filter(|found| *found.1 > 0).map(|(code, &count)| ((column, code), count)),
            );
        }
        levels.extend(self.rare[group].iter().map(|(&level, &count)| (level, count)));
        levels.sort_unstable();
        levels
    }

    /// Gives a group `count` more values of a level.
    pub(super) fn add_level(&mut self, group: usize, (column, code): (usize, i32), count: u32) {
        let held = match self.columns.counter(column, code) {
            Some(counter) => &mut self.counters[group * self.n_counters + counter],
            None => self.rare[group].entry((column as u32, code)).or_default(),
        };
        let (before, added) = (f64::from(*held), f64::from(count));
        *held += count;
        let record = &mut self.record_mut(group)[2 * (column / 4)..];
        record[0][column % 4] += added;
        record[1][column % 4] += added * (2.0 * before + added);
    }
}
