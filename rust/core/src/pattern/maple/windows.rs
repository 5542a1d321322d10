//! Maximal dimension sets: the largest sets of rows that agree on one pair of columns.

use std::ops::Range;

use super::keys::{Key, Keys, Pair, Span};

/// Adding this leaves the nearest integer in the low bits.
const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;
const FINE_PIECES: usize = 4;

/// Which windows that overlap stay together in a piece.
#[derive(Clone, Copy)]
pub(super) enum Cut {
    /// All of them, so that no two pieces share a row.
    Apart,
    /// Those within `delta` of each other, so that a row is in about two pieces.
    Coarse,
    /// A share of them, so that cutting again and again ends in single windows.
    Fine,
}

/// Some windows side by side.
pub(super) struct Piece {
    pub places: Range<usize>,
    /// If it overlaps the piece before: a set of rows is that one's unless a span starts past this.
    pub after: Option<f64>,
}

#[derive(Clone, Copy)]
struct Window {
    /// The place of its last span, whose start all its spans hold.
    last: usize,
    overlaps_previous: bool,
}

/// Cuts rows into pieces, such that rows which agree, if they are enough, lie in one.
#[derive(Default)]
pub(super) struct Cutter {
    pub rows: Vec<u32>,
    pub pieces: Vec<Piece>,
    /// The work done, for the caller to take.
    pub cycles: usize,
    bins: Vec<u32>,
    counts: Vec<u32>,
    spans: Vec<(Span, u32)>,
    ends: Vec<f64>,
    windows: Vec<Window>,
}

impl Cutter {
    /// Drops most of the rows that are in no window of `least` rows, without sorting.
    pub(super) fn sieve(&mut self, keys: &Keys, pair: Pair, rows: &[u32], least: usize) {
        self.cycles += 50 + 10 * rows.len();
        self.rows.clear();
        self.pieces.clear();
        // A window's spans start in two bins side by side. Bins wrap round, which only adds counts.
        let size = (16 * rows.len() / least.min(16)).clamp(128, 1 << 22).next_power_of_two();
        let (missing, unusual, mask) = (size, size + 1, size - 1);
        let width = keys.usual_length * (1.0 + 1e-9) + 4.0 * f64::EPSILON * keys.usual_start;
        let scale = 1.0 / width.max(1e-300);
        let (key, usual_length, usual_start) = (keys.of(pair), keys.usual_length, keys.usual_start);
        self.counts.clear();
        self.counts.resize(size + 2, 0);
        self.bins.resize(rows.len(), 0);
        let bins = &mut self.bins[..];
        key.for_each(rows, |at, span| {
            let length = span.end - span.start;
            let is_usual = (length <= usual_length) & (span.start.abs() <= usual_start);
            let bin = (span.start * scale + ROUNDER).to_bits() as usize & mask;
            let bin = if is_usual { bin } else { unusual };
            bins[at] = if span.exists() { bin } else { missing } as u32;
        });
        let (counts, mut fullest) = (&mut self.counts[..], 0);
        for &bin in &self.bins {
            counts[bin as usize] += 1;
            fullest = fullest.max(counts[bin as usize]);
        }
        let needed = least.saturating_sub(counts[unusual] as usize);
        if 2 * (fullest as usize) < needed {
            return;
        }
        self.rows.resize(rows.len(), 0);
        let mut kept = 0;
        for (&row, &bin) in rows.iter().zip(&self.bins) {
            let bin = bin as usize;
            let beside = counts[bin.wrapping_sub(1) & mask].max(counts[(bin + 1) & mask]);
            let is_dense = (counts[bin] + beside) as usize >= needed;
            self.rows[kept] = row;
            kept += usize::from((is_dense & (bin != missing)) | (bin == unusual));
        }
        self.rows.truncate(if kept >= least { kept } else { 0 });
        if kept >= least {
            self.pieces.push(Piece { places: 0..kept, after: None });
        }
    }

    /// Cuts `rows` into pieces made of their windows of at least `least` rows.
    pub(super) fn cut(&mut self, keys: &Keys, pair: Pair, rows: &[u32], least: usize, cut: Cut) {
        self.sieve(keys, pair, rows, least);
        let key = keys.of(pair);
        if key.fits(&self.rows) {
            return;
        }
        self.cycles += 60 * self.rows.len();
        self.sort(key);
        let (spans, mut first) = (std::mem::take(&mut self.spans), 0);
        let (mut reach, mut first_end) = (f64::NEG_INFINITY, f64::INFINITY);
        for (at, (span, _)) in spans.iter().enumerate() {
            (reach, first_end) = (reach.max(span.end), first_end.min(span.end));
            if spans.get(at + 1).is_some_and(|(next, _)| next.start <= reach) {
                continue;
            }
            let chain = &spans[first..=at];
            if chain.len() >= least && span.start <= first_end {
                self.add_piece(chain.iter().map(|&(_, row)| row), None);
            } else if chain.len() > least {
                self.find_windows(chain, least);
                self.join_windows(chain, keys.delta(), cut);
            }
            (first, first_end) = (at + 1, f64::INFINITY);
        }
        self.spans = spans;
    }

    fn sort(&mut self, key: Key<'_>) {
        self.spans.clear();
        self.spans.extend(self.rows.drain(..).map(|row| (key.span(row), row)));
        self.spans.sort_unstable_by(|a, b| order(a.0.start, b.0.start));
        self.pieces.clear();
    }

    fn find_windows(&mut self, chain: &[(Span, u32)], least: usize) {
        self.ends.clear();
        self.ends.extend(chain.iter().map(|(span, _)| span.end));
        self.ends.sort_unstable_by(|&a, &b| order(a, b));
        self.windows.clear();
        let (mut ended, mut reach, mut previous_reach) = (0, f64::NEG_INFINITY, f64::NEG_INFINITY);
        for (last, (span, _)) in chain.iter().enumerate() {
            reach = reach.max(span.end);
            while self.ends[ended] < span.start {
                ended += 1;
            }
            let grows = chain.get(last + 1).is_some_and(|(next, _)| next.start <= self.ends[ended]);
            if !grows && last + 1 - ended >= least {
                self.windows.push(Window { last, overlaps_previous: span.start <= previous_reach });
                previous_reach = reach;
            }
        }
    }

    fn join_windows(&mut self, chain: &[(Span, u32)], delta: f64, cut: Cut) {
        let windows = std::mem::take(&mut self.windows);
        let point = |at: usize| chain[windows[at].last].0.start;
        let (mut first, mut first_span) = (0, 0);
        for next in 1..=windows.len() {
            let joins = windows.get(next).is_some_and(|window| window.overlaps_previous)
                && match cut {
                    Cut::Apart => true,
                    Cut::Coarse => point(next) - point(first) < delta,
                    Cut::Fine => next - first < windows.len().div_ceil(FINE_PIECES),
                };
            if joins {
                continue;
            }
            let from = point(first);
            while chain[first_span].0.end < from {
                first_span += 1;
            }
            let spans = chain[first_span..=windows[next - 1].last].iter();
            let after = windows[first].overlaps_previous.then(|| point(first - 1));
            self.add_piece(spans.filter(|(span, _)| span.end >= from).map(|&(_, row)| row), after);
            first = next;
        }
        self.windows = windows;
    }

    fn add_piece(&mut self, rows: impl Iterator<Item = u32>, after: Option<f64>) {
        let start = self.rows.len();
        self.rows.extend(rows);
        self.pieces.push(Piece { places: start..self.rows.len(), after });
    }
}

#[inline(always)]
fn order(a: f64, b: f64) -> std::cmp::Ordering {
    a.partial_cmp(&b).unwrap_or(std::cmp::Ordering::Equal)
}
