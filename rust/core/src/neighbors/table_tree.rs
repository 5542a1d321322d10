//! A tree over a mixed table, of the same shape as the KD-tree.
//!
//! Rows are sorted by their codes and blanks, and rows that agree in those are split on their
//! numbers. Each node has an outline: ranges of numbers and sets of levels. Two outlines bound
//! Gower's distance from below without the triangle inequality, so blanks do no harm.

use std::array;

use coterie_kernels::TILE;
use coterie_kernels::mixed::{BLANK, Rule};

use super::kd_tree::{Node, Shape};
use crate::context::{ranges, task_rows};
use crate::distance::Table;
use crate::structures::sorted_keys;
use crate::{Context, Result};

/// The numeric and the coded columns in an outline; the heaviest come first.
const NUMBERS: usize = 16;
const CODES: usize = 32;

/// Rows looked at to find the widest column, or the levels in use.
const SAMPLED_ROWS: usize = 32;
const SAMPLED_FOR_LEVELS: usize = 4096;

/// A coded column lighter than this share of a numeric one is not worth sorting on.
const LIGHT: f64 = 0.25;

/// Covers the rounding of a bound that is summed in another order than distances are.
const SLACK: f64 = 1e-10;

/// The rows, in the order of the leaves.
pub(crate) fn arrange(table: &Table, context: &Context) -> Result<Vec<u32>> {
    let len = table.n_rows();
    let row_bits = len.next_power_of_two().ilog2().max(1);
    let planes = key_planes(table, u64::BITS - row_bits);
    let key_of = |row: usize| {
        let bytes = table.row(row).1;
        let digit = |plane: usize, bits: u32| u64::from(bytes[plane]) & ((1 << bits) - 1);
        let codes = planes.iter().fold(0, |key, &(plane, bits)| key << bits | digit(plane, bits));
        codes << row_bits | row as u64
    };
    let bits = row_bits + planes.iter().map(|plane| plane.1).sum::<u32>();
    let keys = sorted_keys(len, bits, key_of, context)?;
    let mut order = Vec::from_iter(keys.iter().map(|key| (key & ((1 << row_bits) - 1)) as u32));
    if !table.mixture().spans.is_empty() {
        let (mut rest, mut runs) = (order.as_mut_slice(), Vec::new());
        for run in keys.chunk_by(|a, b| a >> row_bits == b >> row_bits) {
            let start = len - rest.len();
            runs.extend(
                rest.split_off_mut(..run.len())
                    .filter(|rows| rows.len() > 8)
                    .map(|rows| (start, rows)),
            );
        }
        context.map_with(runs.into_iter(), Vec::new, |keyed, (start, rows)| {
            split(table, start, rows, keyed, context)
        })?;
    }
    Ok(order)
}

/// The planes to sort on, each with its bits: heavy ones first, and then those of few levels.
fn key_planes(table: &Table, mut room: u32) -> Vec<(usize, u32)> {
    let mixture = table.mixture();
    let least_weight = LIGHT * mixture.spans.first().map_or(0.0, |span| span.weight);
    let mut limits = vec![(u8::MAX, 0); mixture.planes()];
    for row in (0..table.n_rows()).step_by(table.n_rows().div_ceil(SAMPLED_FOR_LEVELS)) {
        for (limits, &byte) in limits.iter_mut().zip(table.row(row).1) {
            *limits = (limits.0.min(byte), limits.1.max(byte));
        }
    }
    let mut planes = Vec::new();
    for tally in
        mixture.tallies.iter().filter(|tally| tally.digits == 1 && tally.weight >= least_weight)
    {
        let first = planes.len();
        let varied =
            (tally.coded.start..tally.numeric.end).filter(|&at| limits[at].0 < limits[at].1);
        planes.extend(varied.map(|at| (at, (limits[at].1 - limits[at].0).ilog2() + 1)));
        planes[first..].sort_by_key(|&(at, bits)| (tally.numeric.contains(&at), bits));
    }
    planes.retain(|&(_, bits)| room.checked_sub(bits).inspect(|&left| room = left).is_some());
    planes
}

/// Splits the rows at the positions from `start` wherever the tree does, on their widest column.
fn split(
    table: &Table,
    start: usize,
    rows: &mut [u32],
    keyed: &mut Vec<(f64, u32)>,
    context: &Context,
) -> Result<()> {
    let last = start + rows.len() - 1;
    let Some(level) = (start ^ last).checked_ilog2().filter(|&level| 1 << level >= TILE) else {
        return Ok(());
    };
    if rows.len() > task_rows(16) {
        context.check()?;
    }
    let width_of = |slot: usize| {
        let sample = rows.iter().step_by(rows.len().div_ceil(SAMPLED_ROWS));
        let values = sample.map(|&row| table.row(row as usize).0[slot]);
        let (low, high) = values.fold((f64::MAX, f64::MIN), |(a, b), x| (a.min(x), b.max(x)));
        (high - low).max(0.0).to_bits()
    };
    let slots = 0..table.mixture().spans.len().min(NUMBERS);
    let widest = slots.max_by_key(|&slot| width_of(slot)).unwrap_or_default();
    let count = (last >> level << level) - start;
    keyed.clear();
    keyed.extend(rows.iter().map(|&row| (table.row(row as usize).0[widest], row)));
    keyed.select_nth_unstable_by(count, |a, b| a.0.total_cmp(&b.0));
    rows.iter_mut().zip(&*keyed).for_each(|(row, keyed)| *row = keyed.1);
    let (left, right) = rows.split_at_mut(count);
    split(table, start, left, keyed, context)?;
    split(table, start + count, right, keyed, context)
}

/// What some rows hold. A blank stands for every value.
#[derive(Clone, Copy, Debug)]
struct Outline {
    low: [f64; NUMBERS],
    high: [f64; NUMBERS],
    /// Levels, modulo 64.
    levels: [u64; CODES],
}

impl Outline {
    const EMPTY: Self =
        Self { low: [f64::MAX; NUMBERS], high: [f64::MIN; NUMBERS], levels: [0; CODES] };

    fn join(&self, other: &Self) -> Self {
        Self {
            low: array::from_fn(|at| self.low[at].min(other.low[at])),
            high: array::from_fn(|at| self.high[at].max(other.high[at])),
            levels: array::from_fn(|at| self.levels[at] | other.levels[at]),
        }
    }
}

/// The outline of each node.
#[derive(Debug)]
pub(crate) struct Outlines {
    nodes: Vec<Outline>,
    /// The most that each numeric column adds.
    caps: Vec<f64>,
    /// What a mismatch in each coded column adds.
    mismatches: Vec<f64>,
    /// One over the most weight that two rows can be compared on.
    scale: f64,
}

impl Outlines {
    pub(crate) fn new(table: &Table, order: &[u32], context: &Context) -> Result<Self> {
        let (mixture, shape) = (table.mixture(), Shape { n_rows: order.len() });
        let (mut coded, mut most) = (Vec::new(), mixture.weight);
        for tally in &mixture.tallies {
            let extra = if tally.rule == Rule::Indicators { tally.weight } else { 0.0 };
            for first in tally.coded.clone().step_by(tally.digits) {
                // The second digit is the lowest.
                coded.push((first + usize::from(tally.digits > 1), tally.weight + extra));
                most += extra;
            }
        }
        coded.truncate(CODES);
        let outline_of = |rows: &[u32]| {
            let mut outline = Outline::EMPTY;
            for (numbers, bytes) in rows.iter().map(|&row| table.row(row as usize)) {
                for (at, &value) in numbers.iter().enumerate().take(NUMBERS) {
                    let (low, high) =
                        if value.is_nan() { (f64::MIN, f64::MAX) } else { (value, value) };
                    outline.low[at] = outline.low[at].min(low);
                    outline.high[at] = outline.high[at].max(high);
                }
                for (levels, &(plane, _)) in outline.levels.iter_mut().zip(&coded) {
                    *levels |=
                        if bytes[plane] == BLANK { u64::MAX } else { 1 << (bytes[plane] % 64) };
                }
            }
            outline
        };
        let leaves = context.map(ranges(order.len(), task_rows(50)), |positions| {
            Ok(Vec::from_iter(order[positions].chunks(TILE).map(outline_of)))
        })?;
        let mut nodes = vec![Outline::EMPTY; shape.n_slots()];
        for (tile, outline) in leaves.into_iter().flatten().enumerate() {
            nodes[Node::leaf(tile).slot()] = outline;
        }
        for node in shape.branches() {
            let [left, right] = shape.children(node).map(Node::slot);
            nodes[node.slot()] = nodes[left].join(&nodes[right]);
        }
        let caps = mixture.spans.iter().take(NUMBERS).map(|span| span.cap).collect();
        let mismatches = coded.iter().map(|column| column.1).collect();
        Ok(Self { nodes, caps, mismatches, scale: (1.0 - SLACK) / most })
    }

    /// No row of a node is nearer than this to a row of a node of `others`.
    pub(crate) fn least_between(&self, node: Node, (others, other): (&Self, Node)) -> f64 {
        let (a, b) = (&self.nodes[node.slot()], &others.nodes[other.slot()]);
        let mut apart = 0.0;
        for (at, &cap) in self.caps.iter().enumerate().take(NUMBERS) {
            apart += (a.low[at] - b.high[at]).max(b.low[at] - a.high[at]).max(0.0).min(cap);
        }
        for ((a, b), weight) in a.levels.iter().zip(&b.levels).zip(&self.mismatches) {
            apart += f64::from(a & b == 0) * weight;
        }
        apart * self.scale
    }
}
