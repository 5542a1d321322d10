//! Ben-Dor's search. For one length, a partial model fixes the first and the last few columns, and
//! gains one at either side in turn. The models that stay are those with the greatest estimate of
//! the share of planted rows. A step costs `O(rows * columns)` for each model.
//!
//! The estimate depends only on how many rows leave each gap between the two sides, so one pass
//! over a model's rows counts those for all its children.
//!
//! Beyond the paper: equal values share a rank; a model with too few rows is dropped; equal
//! estimates are settled by the number of ways to complete the model; and the winner is made
//! maximal, after which the search goes on from its length.

use std::cmp::Ordering;

use statrs::function::factorial::{ln_binomial, ln_factorial};

use super::{Heights, Opsm};
use crate::context::{chunks, task_rows};
use crate::pattern::{Biclusters, Stream};
use crate::structures::BitSet;
use crate::{Context, Result};

/// Estimates are rounded to this, so that rounding errors do not rank equal ones.
const RESOLUTION: f64 = 1e-9;

pub(super) struct Beam {
    heights: Heights,
    /// For each row, its columns with their heights, by rising height.
    sorted: Vec<[u16; 2]>,
    /// For each row and each height from 0 to `width + 1`, the cells that are lower.
    starts: Vec<u16>,
    min_rows: usize,
    size: usize,
    next_length: usize,
}

/// The columns in the order that they were fixed: the first, the last, the second, and so on.
struct Model {
    columns: Vec<u32>,
    /// The place of its parent in the beam before.
    parent: usize,
}

struct Child {
    share: f64,
    completions: f64,
    parent: usize,
    column: u32,
}

impl Child {
    fn best_first(&self, other: &Self) -> Ordering {
        (other.share.total_cmp(&self.share))
            .then(other.completions.total_cmp(&self.completions))
            .then((self.parent, self.column).cmp(&(other.parent, other.column)))
    }
}

fn keep_best(children: &mut Vec<Child>, size: usize) {
    if children.len() > size {
        children.select_nth_unstable_by(size, Child::best_first);
        children.truncate(size);
        children.shrink_to_fit();
    }
}

/// What a row says of a model, by the number of ranks to spare between its two sides.
struct Evidence {
    /// The ways to choose the columns that are still open.
    completions: Vec<f64>,
    /// The chance of such a row if it is random, over its chance if it is planted.
    odds: Vec<f64>,
}

impl Evidence {
    fn new(width: usize, length: usize, open: usize) -> Self {
        let (m, k) = (width as u64, open as u64);
        let ln_random = ln_factorial(m - (length - open) as u64) - ln_factorial(m);
        let ln_odds = |gap| ln_random - ln_binomial(gap, k) + ln_binomial(m, length as u64);
        // Their squares must stay finite.
        let odds = (k..m).map(|gap| ln_odds(gap).clamp(-300.0, 300.0).exp()).collect();
        let mut completions = vec![1.0; width - open];
        for spare in 1..width - open {
            completions[spare] = completions[spare - 1] * (open + spare) as f64 / spare as f64;
        }
        Self { completions, odds }
    }
}

/// The likeliest share `p` of planted rows, from counts of rows with their odds. It is where the
/// sum of `count / (p + (1 - p) * odds)` first falls to `n_rows`. The reciprocal of that sum is
/// concave, so Newton's method climbs there without overshooting.
fn planted_share(groups: &[(f64, f64)], n_rows: f64) -> f64 {
    let mut share = 0.0;
    for _ in 0..100 {
        let (mut sum, mut slope) = (0.0, 0.0);
        for &(count, odds) in groups {
            let weight = 1.0 / (share + (1.0 - share) * odds);
            sum += count * weight;
            slope += count * (1.0 - odds) * weight * weight;
        }
        if sum <= n_rows || slope <= 0.0 {
            break;
        }
        let step = sum * (sum / n_rows - 1.0) / slope;
        share = f64::min(share + step, 1.0);
        if step < 1e-4 * RESOLUTION {
            break;
        }
    }
    (share / RESOLUTION).round()
}

impl Beam {
    pub(super) fn new(
        heights: Heights,
        wanted: &Opsm,
        size: usize,
        context: &Context,
    ) -> Result<Self> {
        let (n_rows, width) = (heights.n_rows, heights.width);
        context.reserve((6 * width + 4) * n_rows, "sorting each row", "use fewer rows")?;
        let mut sorted = vec![[0; 2]; n_rows * width];
        let mut starts = vec![0_u16; n_rows * (width + 2)];
        let rows = task_rows(10 * width);
        let tasks = chunks(&mut sorted, rows * width).zip(starts.chunks_mut(rows * (width + 2)));
        context.map(tasks, |((first, sorted), starts)| {
            let each = sorted.chunks_mut(width).zip(starts.chunks_mut(width + 2));
            for (row, (sorted, starts)) in (first / width..).zip(each) {
                heights.row(row).iter().for_each(|&height| starts[height as usize] += 1);
                (1..width + 2).for_each(|height| starts[height] += starts[height - 1]);
                for (column, &height) in heights.row(row).iter().enumerate() {
                    starts[height as usize] -= 1;
                    sorted[starts[height as usize] as usize] = [column as u16, height];
                }
            }
            Ok(())
        })?;
        let (min_rows, next_length) = (wanted.min_rows, wanted.min_columns);
        Ok(Self { heights, sorted, starts, min_rows, size, next_length })
    }

    /// The rows and the columns of the best sequence of one length, if it has enough rows.
    fn search(&self, length: usize, context: &Context) -> Result<Option<(BitSet, Vec<u32>)>> {
        let (n_rows, width) = (self.heights.n_rows, self.heights.width);
        let mut beam: Vec<_> =
            (0..width as u32).map(|first| Model { columns: vec![first], parent: 0 }).collect();
        let mut parents_rows = vec![BitSet::full(n_rows)];
        context.begin("searching", length - 1);
        for open in (0..length - 1).rev() {
            let each = n_rows / 8 + 4 * length + 64 * self.size.min(width) + 100;
            let bytes = beam.len() * each + 4 * width * width * Context::default_threads();
            context.reserve(bytes, "the beam", "use a smaller beam_width or fewer columns")?;
            let evidence = Evidence::new(width, length, open);
            let grown =
                context.map_with(beam.iter().enumerate(), Vec::new, |tally, (at, model)| {
                    let rows = self.fitting(&parents_rows[model.parent], &model.columns, open + 1);
                    self.tally(&rows, &model.columns, open, tally);
                    Ok((rows, self.children(at, tally, &evidence)))
                })?;
            let (rows, children): (Vec<_>, Vec<_>) = grown.into_iter().unzip();
            let mut children: Vec<_> = children.into_iter().flatten().collect();
            keep_best(&mut children, self.size);
            children.sort_unstable_by(Child::best_first);
            let model = |&Child { parent, column, .. }: &Child| Model {
                columns: [&beam[parent].columns[..], &[column]].concat(),
                parent,
            };
            (beam, parents_rows) = (children.iter().map(model).collect(), rows);
            context.advance(1);
        }
        // With no column open, more rows mean a greater share and more completions.
        Ok(beam.first().map(|Model { columns, parent }| {
            let (low, high) = (columns.iter().step_by(2), columns[1..].iter().step_by(2));
            let rows = self.fitting(&parents_rows[*parent], columns, 0);
            (rows, low.chain(high.rev()).copied().collect())
        }))
    }

    /// The heights of the innermost columns at the low side and at the high side, which is 0 while
    /// that side is empty.
    #[inline]
    fn sides(&self, row: usize, columns: &[u32]) -> (usize, usize) {
        let (heights, len) = (self.heights.row(row), columns.len());
        let height = |back| len.checked_sub(back).map_or(0, |at| heights[columns[at] as usize]);
        let (newest, other) = (height(1).into(), height(2).into());
        if len % 2 == 1 { (newest, other) } else { (other, newest) }
    }

    /// Those of its parent's rows that rise along a model and have room for `open` more columns.
    fn fitting(&self, parents: &BitSet, columns: &[u32], open: usize) -> BitSet {
        let (mut rows, before) =
            (BitSet::empty(self.heights.n_rows), &columns[..columns.len() - 1]);
        let words = rows.words_mut();
        for row in parents.iter() {
            let ((low, high), outer) = (self.sides(row, columns), self.sides(row, before));
            let is_inside = match columns.len() {
                1 => true,
                len if len % 2 == 1 => low < outer.0,
                _ => high > outer.1,
            };
            words[row / 64] |= u64::from(is_inside & (low > high + open)) << (row % 64);
        }
        rows
    }

    /// For each next column, counts the rows by the ranks that they spare beyond `open`.
    fn tally(&self, rows: &BitSet, columns: &[u32], open: usize, tally: &mut Vec<u32>) {
        let width = self.heights.width;
        tally.clear();
        tally.resize(width * width, 0);
        for row in rows.iter() {
            let (low, high) = self.sides(row, columns);
            let starts = &self.starts[row * (width + 2)..];
            let between = |least: usize, end: usize| {
                let cells = &self.sorted[row * width..][starts[least].into()..starts[end].into()];
                cells.iter().map(|&[column, height]| (usize::from(column), usize::from(height)))
            };
            if columns.len() % 2 == 1 {
                for (column, height) in between(high + 1, low - open) {
                    tally[column * width + low - open - 1 - height] += 1;
                }
            } else {
                for (column, height) in between(high + 1 + open, low) {
                    tally[column * width + height - (high + 1 + open)] += 1;
                }
            }
        }
    }

    fn children(&self, parent: usize, tally: &[u32], evidence: &Evidence) -> Vec<Child> {
        let (mut children, mut groups) = (Vec::new(), Vec::new());
        for (column, counts) in (0..).zip(tally.chunks(self.heights.width)) {
            if (counts.iter().sum::<u32>() as usize) < self.min_rows {
                continue;
            }
            groups.clear();
            let mut completions = 0.0;
            for (spare, &count) in counts.iter().enumerate().filter(|each| *each.1 > 0) {
                groups.push((f64::from(count), evidence.odds[spare]));
                completions += f64::from(count) * evidence.completions[spare];
            }
            let share = planted_share(&groups, self.heights.n_rows as f64);
            children.push(Child { share, completions, parent, column });
        }
        keep_best(&mut children, self.size);
        children
    }

    /// Inserts the first column that loses no row into the first gap that has one, until none does.
    fn make_maximal(&self, rows: &BitSet, columns: &mut Vec<u32>, context: &Context) -> Result<()> {
        let mut gap = 0;
        while gap <= columns.len() {
            context.check()?;
            let (below, above) = (columns[..gap].last(), columns.get(gap));
            let fits = |&column: &usize| {
                rows.iter().map(|row| self.heights.row(row)).all(|heights| {
                    let height = |&column: &u32| heights[column as usize];
                    heights[column] < below.map_or(u16::MAX, height)
                        && heights[column] > above.map_or(0, height)
                })
            };
            match (0..self.heights.width).find(fits) {
                Some(column) => columns.insert(gap, column as u32),
                None => gap += 1,
            }
        }
        Ok(())
    }
}

impl Stream for Beam {
    fn next_batch(&mut self, context: &Context) -> Result<Option<Biclusters>> {
        let length = std::mem::replace(&mut self.next_length, usize::MAX);
        if length > self.heights.width {
            return Ok(None);
        }
        let Some((rows, mut columns)) = self.search(length, context)? else { return Ok(None) };
        self.make_maximal(&rows, &mut columns, context)?;
        self.next_length = columns.len() + 1;
        let mut found = Biclusters::default();
        found.push(rows.iter().map(|row| row as u32), columns);
        Ok(Some(found))
    }
}
