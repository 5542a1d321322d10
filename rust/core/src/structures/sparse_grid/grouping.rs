//! Finding the distinct cells of many items in linear time, without sorting or hashing.
//!
//! An item's coordinates make a string of bits. A pass appends the next few bits to the number of
//! the item's group, marks the result in a table of bits, and takes the rank of that mark as the new
//! number. The table is limited by the items, not by the grid. Two columns need one pass.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use coterie_kernels::{as_atomics, zeroed};

use super::{Cells, SparseGrid};
use crate::context::{chunks, ranges, task_rows};
use crate::data::MAX_ROWS;
use crate::{Context, Error, Result};

/// The cell of an item that is in none.
const NOWHERE: u32 = u32::MAX;

/// The most bits of the table of marks for each item.
const MARKS_PER_ITEM: usize = 32;

/// The most tables of partial sums.
const MAX_PARTS: usize = 16;

/// Items, and the cells that they are in.
pub(crate) struct Grouping {
    pub cells: Cells,
    cell_of_item: Vec<u32>,
}

/// Neighbouring axes whose coordinates fit in 32 bits together.
struct Word {
    axes: std::ops::Range<usize>,
    bits: u32,
}

impl Grouping {
    /// `locate` writes an item's coordinates, which are within `limits`, or says that it has none.
    pub(crate) fn new(
        len: usize,
        limits: &[(i32, i32)],
        locate: impl Fn(usize, &mut [i32]) -> bool + Sync,
        context: &Context,
    ) -> Result<Self> {
        if len > MAX_ROWS {
            return Err(Error::Data("the grid has too many cells; lower n_cells".into()));
        }
        let width = limits.len();
        let bits = Vec::from_iter(limits.iter().map(|l| 32 - l.1.abs_diff(l.0).leading_zeros()));
        let mut words: Vec<Word> = Vec::new();
        for (axis, &bits) in bits.iter().enumerate() {
            match words.last_mut().filter(|word| word.bits + bits <= 32) {
                Some(word) => (word.axes.end, word.bits) = (axis + 1, word.bits + bits),
                None => words.push(Word { axes: axis..axis + 1, bits }),
            }
        }
        let remedy = "use fewer rows or columns, or lower n_cells";
        context.reserve(len * (4 * words.len() + 10), "putting rows in cells", remedy)?;

        // Each task's keys lie together, word by word.
        let size = task_rows(8);
        let (mut groups, mut keys) = (zeroed::<u32>(len), zeroed::<u32>(len * words.len()));
        let tasks = chunks(&mut groups, size).zip(keys.chunks_mut(size * words.len()));
        context.map(tasks, |((first, groups), keys)| {
            let (mut point, count) = (vec![0; width], groups.len());
            if let ([first_axis, second_axis], [_]) = (limits, words.as_slice()) {
                // With a known width, a point stays in registers.
                for ((item, group), key) in (first..).zip(groups).zip(keys) {
                    let mut point = [0; 2];
                    if locate(item, &mut point) {
                        *key = point[0].abs_diff(first_axis.0) << bits[1]
                            | point[1].abs_diff(second_axis.0);
                    } else {
                        *group = NOWHERE;
                    }
                }
                return Ok(());
            }
            for (at, group) in groups.iter_mut().enumerate() {
                if !locate(first + at, &mut point) {
                    *group = NOWHERE;
                    continue;
                }
                for (index, word) in words.iter().enumerate() {
                    keys[index * count + at] = word.axes.clone().fold(0, |key, axis| {
                        key << bits[axis] | point[axis].abs_diff(limits[axis].0)
                    });
                }
            }
            Ok(())
        })?;

        let mut count = 1;
        'words: for (index, word) in words.iter().enumerate() {
            let mut left = word.bits;
            loop {
                let taken = left.min(((MARKS_PER_ITEM * len).max(1 << 16) / count).ilog2());
                left -= taken;
                let keys_of = |first: usize, run: usize| &keys[first * words.len() + index * run..];
                count = split(&mut groups, (count, size), keys_of, (left, taken), context)?;
                // Once each item is alone, the remaining bits can change nothing.
                if count == 0 || count == len {
                    break 'words;
                } else if left == 0 {
                    break;
                }
            }
        }
        drop(keys);

        context.reserve(count * (width + 1) * 4, "storing the occupied cells", remedy)?;
        let mut members = zeroed::<u32>(count);
        let shared = as_atomics(&mut members);
        context.map(ranges(len, size), |span| {
            for (item, &group) in span.clone().zip(&groups[span]) {
                // Any member will do. Reading first keeps threads from fighting over a line.
                if let Some(member) = shared.get(group as usize).filter(|m| m.load(Relaxed) == 0) {
                    member.store(item as u32, Relaxed);
                }
            }
            Ok(())
        })?;
        let (mut coordinates, size) = (zeroed(count * width), task_rows(50 + 8 * width));
        context.map(members.chunks(size).zip(coordinates.chunks_mut(size * width)), |task| {
            for (&member, point) in task.0.iter().zip(task.1.chunks_exact_mut(width)) {
                locate(member as usize, point);
            }
            Ok(())
        })?;
        Ok(Self { cells: Cells { coordinates, width }, cell_of_item: groups })
    }

    /// The cell of an item.
    #[inline]
    pub(crate) fn cell_of(&self, item: usize) -> Option<usize> {
        Some(self.cell_of_item[item]).filter(|&cell| cell != NOWHERE).map(|cell| cell as usize)
    }

    /// For each cell, `stride` numbers that `add` has added each of its items to.
    pub(crate) fn sums(
        &self,
        stride: usize,
        add: impl Fn(usize, &mut [f64]) + Sync,
        context: &Context,
    ) -> Result<Vec<f64>> {
        let (len, count) = (self.cell_of_item.len(), self.cells.len());
        let parts = (len / (4 * count).max(task_rows(4 * stride))).clamp(1, MAX_PARTS);
        context.reserve(8 * parts * count * stride, "summing up cells", "lower n_cells")?;
        let tables = context.map(ranges(len, len.div_ceil(parts).max(1)), |span| {
            let mut sums = zeroed::<f64>(count * stride);
            for item in span {
                if item % (1 << 16) == 0 {
                    context.check()?;
                }
                if let Some(cell) = self.cell_of(item) {
                    add(item, &mut sums[cell * stride..][..stride]);
                }
            }
            Ok(sums)
        })?;
        let total = tables.into_iter().reduce(|mut total, part| {
            total.iter_mut().zip(part).for_each(|(total, part)| *total += part);
            total
        });
        Ok(total.unwrap_or_default())
    }

    /// The cells, each with the sum of its items' values.
    pub(crate) fn into_grid(
        self,
        value: impl Fn(usize) -> f64 + Sync,
        context: &Context,
    ) -> Result<SparseGrid> {
        let values = self.sums(1, |item, sum| sum[0] += value(item), context)?;
        Ok(SparseGrid { cells: self.cells, values })
    }

    /// Gives each item its cell's label, or `otherwise`.
    pub(crate) fn spread(
        &self,
        (labels, otherwise): (&[i32], i32),
        out: &mut [i32],
        context: &Context,
    ) -> Result<()> {
        context.map(chunks(out, task_rows(4)), |(first, out)| {
            for (out, &cell) in out.iter_mut().zip(&self.cell_of_item[first..]) {
                *out = labels.get(cell as usize).copied().unwrap_or(otherwise);
            }
            Ok(())
        })?;
        Ok(())
    }
}

/// Splits `count` groups by the `taken` bits above the lowest `left` of each key, in tasks of
/// `size` items. Returns the new number of groups.
fn split<'k>(
    groups: &mut [u32],
    (count, size): (usize, usize),
    keys_of: impl Fn(usize, usize) -> &'k [u32] + Sync,
    (left, taken): (u32, u32),
    context: &Context,
) -> Result<usize> {
    let mark_of = |group: u32, key: u32| {
        let mark = u64::from(group) << taken | (u64::from(key) >> left & ((1 << taken) - 1));
        ((mark / 64) as usize, 1u64 << (mark % 64))
    };
    let marks = zeroed::<u64>((count << taken).div_ceil(64));
    let marks = Vec::from_iter(marks.into_iter().map(AtomicU64::new));
    context.map(chunks(groups, size), |(first, groups)| {
        let items = groups.iter().zip(keys_of(first, groups.len()));
        for (&group, &key) in items.filter(|item| *item.0 != NOWHERE) {
            let (word, bit) = mark_of(group, key);
            if marks[word].load(Relaxed) & bit == 0 {
                marks[word].fetch_or(bit, Relaxed);
            }
        }
        Ok(())
    })?;
    let (mut before, mut total) = (Vec::with_capacity(marks.len()), 0);
    for word in &marks {
        before.push(total);
        total += word.load(Relaxed).count_ones();
    }
    context.map(chunks(groups, size), |(first, groups)| {
        let keys = keys_of(first, groups.len());
        for (group, &key) in groups.iter_mut().zip(keys).filter(|item| *item.0 != NOWHERE) {
            let (word, bit) = mark_of(*group, key);
            *group = before[word] + (marks[word].load(Relaxed) & (bit - 1)).count_ones();
        }
        Ok(())
    })?;
    Ok(total as usize)
}
