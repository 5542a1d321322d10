//! The nearest row that came earlier, with ties going to the earliest.
//!
//! Each node of the index knows its first row, so a query passes over whatever came after it, and
//! its radius shrinks as rows are found, so a huge one costs little. Only the first of a row's
//! copies can be an answer, and the others are hidden: ties among them would be quadratic.

use std::cmp::Ordering;

use super::Index;
use super::tiled::Firsts;
use crate::context::{chunks, task_rows};
use crate::distance::{Precomputed, Space};
use crate::structures::{BitSet, sorted_keys};
use crate::{Context, Error, Result};

/// Rows that one task sorts or compares.
const RUN: usize = 1 << 14;

/// The nearest row found so far for a query.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Link {
    /// Its number in the whole sequence, or [`Self::NONE`].
    pub row: u32,
    /// Its reduced distance or, without one, the radius of the search.
    pub reduced: f64,
}

impl Link {
    pub(crate) const NONE: u32 = u32::MAX;
}

/// Consecutive rows of a sequence, indexed for the nearest of them.
pub struct Segment<'a> {
    index: Index<'a>,
    firsts: Firsts,
}

impl<'a> Segment<'a> {
    /// Indexes rows for searches within about this distance.
    pub fn new(space: Space<'a>, distance: f64, context: &Context) -> Result<Self> {
        let radius = Some(space.reduce(distance));
        let index = Index::with_structure(space, super::Structure::Tree, radius, context)?;
        let copies = copies(index.space(), context)?;
        let firsts = Firsts::new(tiled(&index)?.over(index.space()), &copies);
        Ok(Self { index, firsts })
    }

    /// Rows.
    pub fn n_rows(&self) -> usize {
        self.index.space().n_rows()
    }

    /// Offers these rows, numbered from `start`, to each of the `queries` or, without any, to
    /// those of their own that come later.
    pub(crate) fn offer(
        &self,
        start: usize,
        queries: Option<&Space<'_>>,
        links: &mut [Link],
        context: &Context,
    ) -> Result<()> {
        let (tiled, space) = (tiled(&self.index)?, self.index.space());
        let (targets, firsts) = (tiled.over(space), (&self.firsts, start as u32));
        let Some(queries) = queries else {
            return targets.earliest(firsts, targets, links, context);
        };
        space.check_comparable(queries)?;
        let arranged = tiled.arrange_alike(queries, context)?;
        targets.earliest(firsts, arranged.over(queries), links, context)
    }
}

fn tiled<'i>(index: &'i Index<'_>) -> Result<&'i super::tiled::Tiled> {
    index.tiled().ok_or_else(|| Error::Data("precomputed distances have no rows to index".into()))
}

/// Offers each row the targets of its given distances that are below `limit(row)`.
pub(crate) fn offer_given(
    distances: &Precomputed<'_>,
    limit: impl Fn(usize) -> usize + Sync,
    links: &mut [Link],
    context: &Context,
) -> Result<()> {
    context.map(chunks(links, distances.task_rows()), |(first_row, links)| {
        context.advance(links.len());
        for (row, link) in (first_row..).zip(links) {
            distances.within(row, link.reduced, |target, reduced| {
                if target < limit(row) && (reduced, target as u32) < (link.reduced, link.row) {
                    *link = Link { row: target as u32, reduced };
                }
                true
            });
        }
        Ok(())
    })?;
    Ok(())
}

/// Rows that the metric cannot tell from an earlier one. A few may be missed.
pub(super) fn copies(space: &Space<'_>, context: &Context) -> Result<BitSet> {
    let len = space.n_rows();
    let row_of = |key: u64| key as u32 as usize;
    // Keys end in a row, and put copies side by side in rising order.
    let (keys, are_equal): (_, Box<dyn Fn(usize, usize) -> bool + Sync>) = match space {
        Space::Vectors(vectors) => {
            let rows = vectors.rows();
            let counts = |&column: &usize| vectors.norm().stretch(column) > 0.0;
            let columns: Vec<usize> = (0..rows.width).filter(counts).collect();
            let key = |row: usize| {
                // Adding zero turns -0 into 0.
                let bits = columns.iter().map(|&column| (rows.value(row, column) + 0.0).to_bits());
                let mix = |hash: u64| (hash ^ hash >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
                mix(bits.fold(0, |hash, bits| mix(hash ^ bits))) >> 32 << 32 | row as u64
            };
            let keys = sorted_keys(len, u64::BITS, key, context)?;
            (
                keys,
                Box::new(move |a, b| {
                    columns.iter().all(|&at| rows.value(a, at) == rows.value(b, at))
                }),
            )
        }
        _ => {
            let mut keys: Vec<u64> = (0..len as u64).collect();
            context.map(keys.chunks_mut(RUN), |keys| {
                keys.sort_by(|&a, &b| {
                    space.compare_rows(row_of(a), row_of(b)).unwrap_or(Ordering::Equal)
                });
                Ok(())
            })?;
            (keys, Box::new(|a, b| space.compare_rows(a, b).is_some_and(Ordering::is_eq)))
        }
    };
    let size = task_rows(8 * space.cycles());
    let found = context.map(crate::context::ranges(len - 1, size), |span| {
        let pairs = keys[span.start..=span.end].windows(2);
        let is_copy = |pair: &&[u64]| {
            (pair[0] ^ pair[1]) >> 32 == 0 && are_equal(row_of(pair[0]), row_of(pair[1]))
        };
        Ok(Vec::from_iter(pairs.filter(is_copy).map(|pair| pair[1] as u32)))
    })?;
    let mut copies = BitSet::empty(len);
    found
        .iter()
        .flatten()
        .for_each(|&row| copies.words_mut()[row as usize / 64] |= 1 << (row % 64));
    Ok(copies)
}
