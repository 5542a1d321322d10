//! The weight in each candidate unit.
//!
//! Rows go by in blocks, in which each item is a set of bits that stays in the cache. A family
//! intersects its parent's items once. Then each member is one more intersection and a count of
//! bits, unless the parent's rows are few or weighted, when they are dealt into intervals instead.
//! Threads share out the families, so each total is added up in the order of the rows.

use std::ops::Range;

use coterie_kernels::intervals::{add_shared, intersect, keep_within};
use coterie_kernels::{TILE, first_lanes, lanes_of, zeroed};

use super::candidates::{Candidates, Family, REMEDY};
use super::grid::Codes;
use crate::data::Weights;
use crate::{Context, Result};

const BLOCK_TILES: usize = 512;

/// The words that one task intersects.
const TASK_WORDS: usize = 1 << 16;

/// With more sets than this in a column, setting each row's bit beats a comparison for each set.
const MOST_COMPARED: usize = 40;

/// The items that the candidates use, each with the number of its set.
struct Sets {
    items: Vec<u32>,
    /// For each item; `u32::MAX` if it has no set.
    numbers: Vec<u32>,
}

impl Sets {
    fn new(used: impl Iterator<Item = u32>, codes: &Codes) -> Self {
        let mut numbers = vec![u32::MAX; codes.columns.len() * usize::from(codes.intervals)];
        used.for_each(|item| numbers[item as usize] = 0);
        let items =
            Vec::from_iter((0..numbers.len() as u32).filter(|&at| numbers[at as usize] == 0));
        (0..).zip(&items).for_each(|(number, &item)| numbers[item as usize] = number);
        Self { items, numbers }
    }

    /// Writes the rows of each set, among some tiles.
    fn fill(
        &self,
        codes: &Codes,
        tiles: Range<usize>,
        mut words: &mut [u64],
        context: &Context,
    ) -> Result<()> {
        let (intervals, len) = (u32::from(codes.intervals), tiles.len());
        let columns = self.items.chunk_by(|a, b| a / intervals == b / intervals);
        let tasks = columns
            .map(|items| (items, words.split_off_mut(..items.len() * len).unwrap_or_default()));
        context.map(Vec::from_iter(tasks).into_iter(), |(items, words)| {
            let place = (items[0] / intervals) as usize;
            let column = codes.at(place, tiles.clone());
            if items.len() <= MOST_COMPARED {
                for (item, rows) in items.iter().zip(words.chunks_mut(len)) {
                    let interval = (item % intervals) as u16;
                    rows.fill(u64::MAX);
                    keep_within(column, interval, interval, rows);
                }
                return Ok(());
            }
            words.fill(0);
            let numbers = &self.numbers[place * intervals as usize..][..intervals as usize];
            let first = self.numbers[items[0] as usize];
            for (row, &code) in column.as_flattened().iter().enumerate() {
                if let Some(number) = numbers.get(usize::from(code)).filter(|&&at| at != u32::MAX) {
                    words[(number - first) as usize * len + row / TILE] |= 1 << (row % TILE);
                }
            }
            Ok(())
        })?;
        Ok(())
    }
}

/// One block of rows.
struct Block<'a> {
    codes: &'a Codes,
    tiles: Range<usize>,
    weights: Option<&'a [f64]>,
    words: &'a [u64],
}

#[derive(Default)]
struct Scratch {
    rows: Vec<u64>,
    listed: Vec<u32>,
    sums: Vec<f64>,
}

impl Block<'_> {
    /// Adds to the totals of a family, given its parent's sets and its members' items and sets.
    fn add(
        &self,
        parent: &[u32],
        members: (&[u32], &[u32]),
        totals: &mut [f64],
        own: &mut Scratch,
    ) {
        let ((items, sets), len) = (members, self.tiles.len());
        own.rows.clear();
        own.rows.resize(len, u64::MAX);
        own.rows[len - 1] = first_lanes(self.codes.n_rows - (self.tiles.end - 1) * TILE);
        let count = intersect(self.words, parent, &mut own.rows) as usize;
        if count == 0 {
            return;
        }
        let intervals = u32::from(self.codes.intervals);
        let columns = (items[items.len() - 1] / intervals - items[0] / intervals) as usize + 1;
        let dealing_cycles = 4 * len + count * (4 + 2 * columns.min(items.len()));
        if self.weights.is_none() && items.len() * len / 3 <= dealing_cycles {
            return add_shared(self.words, sets, &own.rows, totals);
        }
        own.listed.clear();
        for (tile, &mask) in own.rows.iter().enumerate() {
            own.listed.extend(lanes_of(mask).map(|lane| (tile * TILE + lane) as u32));
        }
        own.sums.resize(intervals as usize + 1, 0.0);
        self.deal(&own.listed, items, totals, &mut own.sums);
    }

    /// Adds the weight of each listed row to the totals of its items.
    fn deal(&self, listed: &[u32], mut items: &[u32], mut totals: &mut [f64], sums: &mut [f64]) {
        let intervals = u32::from(self.codes.intervals);
        while let Some(first) = items.first() {
            let (place, start) = (first / intervals, first - first % intervals);
            let size = items.partition_point(|&item| item < start + intervals);
            let slots = items.split_off(..size).unwrap_or_default().iter();
            let slots = slots.map(|item| (item - start) as usize);
            let totals = totals.split_off_mut(..size).unwrap_or_default();
            // The sums of other intervals are never read.
            slots.clone().zip(&*totals).for_each(|(slot, &total)| sums[slot] = total);
            let column = self.codes.at(place as usize, self.tiles.clone()).as_flattened();
            let rows = listed.iter().map(|&row| (row as usize, usize::from(column[row as usize])));
            match self.weights {
                Some(weights) => rows.for_each(|(row, slot)| sums[slot] += weights[row]),
                None => rows.for_each(|(_, slot)| sums[slot] += 1.0),
            }
            slots.zip(totals).for_each(|(slot, total)| *total = sums[slot]);
        }
    }
}

/// The weight of the rows in each candidate.
pub(super) fn weigh(
    candidates: &Candidates,
    codes: &Codes,
    weights: &Weights<'_>,
    context: &Context,
) -> Result<Vec<f64>> {
    let Candidates { parents, families, items } = candidates;
    let added = if weights.values().is_none() { &items[..] } else { &[] };
    let of_parents = families.iter().flat_map(|family| parents.get(family.parent));
    let sets = Sets::new(of_parents.chain(added).copied(), codes);
    let [parent_sets, member_sets] = [&parents.items, items]
        .map(|items| Vec::from_iter(items.iter().map(|&item| sets.numbers[item as usize])));

    let len = codes.n_tiles().min(BLOCK_TILES);
    context.reserve(8 * len * sets.items.len(), "the rows of each interval", REMEDY)?;
    let (mut words, mut totals) = (zeroed(len * sets.items.len()), zeroed(items.len()));
    let mut load = 0;
    let tasks = Vec::from_iter(families.split_inclusive(|family: &Family| {
        load += (family.members.len() + parents.width) * (len + 8);
        load >= TASK_WORDS && std::mem::take(&mut load) > 0
    }));

    context.begin("counting units", codes.n_tiles().div_ceil(len) * tasks.len());
    for tiles in crate::context::ranges(codes.n_tiles(), len) {
        sets.fill(codes, tiles.clone(), &mut words, context)?;
        let weights = weights.values().map(|all| &all[tiles.start * TILE..]);
        let block = Block { codes, tiles, weights, words: &words };
        let mut rest = totals.as_mut_slice();
        let shares = tasks.iter().map(|&families| {
            let size = families[families.len() - 1].members.end - families[0].members.start;
            (families, rest.split_off_mut(..size).unwrap_or_default())
        });
        context.map_with(shares, Scratch::default, |scratch, (families, mut totals)| {
            for Family { parent, members } in families {
                let parent = &parent_sets[parent * parents.width..][..parents.width];
                let totals = totals.split_off_mut(..members.len()).unwrap_or_default();
                let members = (&items[members.clone()], &member_sets[members.clone()]);
                block.add(parent, members, totals, scratch);
            }
            context.advance(1);
            Ok(())
        })?;
        context.check()?;
    }
    Ok(totals)
}
