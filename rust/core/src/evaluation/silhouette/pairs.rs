//! Showing every row its distance to every other, in order, while measuring each pair once.
//!
//! Rows are cut into bands. The pair of bands `(i, j)` serves both, and must come after
//! `(i, j - 1)` and `(i - 1, j)`. So pairs with the same `i + j` run together: they share no band,
//! and each row's sums are made in one order, whatever the threads do.

use std::ops::Range;

use coterie_kernels::{Lanes, Panels, Stretch, TILE, Tally, Tiles, first_lanes, lanes_of};

use crate::context::ranges;
use crate::distance::{Block, Space};
use crate::{Context, Result};

/// Tiles in a band.
const BAND: usize = 4;

/// From this many columns, Euclidean distances come from products.
const PRODUCTS_FROM: usize = 8;

/// Fills the tallies of the rows of `block`, which are sorted by their `clusters`.
pub(super) fn tally(
    space: &Space<'_>,
    block: &Block,
    (clusters, sizes): (&[u32], &[u32]),
    tallies: &mut [Tally],
    context: &Context,
) -> Result<()> {
    let stretches_of = |rows: Range<usize>| {
        let mut start = 0;
        let stretch = |run: &[u32]| {
            start += run.len();
            let is_last = clusters.get(rows.start + start) != Some(&run[0]);
            let closing = is_last.then(|| f64::from(sizes[run[0] as usize]).recip());
            Stretch { rows: start - run.len()..start, cluster: run[0], closing }
        };
        clusters[rows.clone()].chunk_by(u32::eq).map(stretch).collect::<Vec<_>>()
    };
    if matches!(space, Space::Precomputed(_)) {
        return row_by_row(space, block, &stretches_of(0..clusters.len()), tallies, context);
    }
    let [of_tiles, of_bands] = [TILE, BAND * TILE]
        .map(|size| Vec::from_iter(ranges(clusters.len(), size).map(stretches_of)));
    let count = of_bands.len();
    context.begin("silhouette", count * (count + 1) / 2);
    for diagonal in 0..2 * count - 1 {
        let first = diagonal.saturating_sub(count - 1);
        let bands = tallies.chunks_mut(BAND).enumerate().map(|(at, band)| (at * BAND, band));
        let mut bands = bands.take(diagonal - first + 1).skip(first);
        let pairs = Vec::from_iter(std::iter::from_fn(|| Some((bands.next()?, bands.next_back()))));
        let meter = || Meter::new(space, block);
        context.map_with(pairs.into_iter(), meter, |meter, ((first_tile, ours), mut theirs)| {
            let (start, len) =
                theirs.as_ref().map_or((first_tile, ours.len()), |(at, band)| (*at, band.len()));
            meter.aim(first_tile, start..start + len);
            for (tile, tally) in (first_tile..).zip(ours) {
                context.check()?;
                let distances = meter.measure(tile)?;
                let lanes = 0..block.rows_of(tile..tile + 1).len();
                tally.take_across(lanes, (distances, len), &of_bands[start / BAND]);
                for (at, tally) in theirs.iter_mut().flat_map(|band| band.1.iter_mut()).enumerate()
                {
                    tally.take_down((&distances[at..], len), &of_tiles[tile]);
                }
            }
            context.advance(1);
            Ok(())
        })?;
    }
    Ok(())
}

/// Given distances need not be symmetric, and are quickest to read along their rows.
fn row_by_row(
    space: &Space<'_>,
    block: &Block,
    stretches: &[Stretch],
    tallies: &mut [Tally],
    context: &Context,
) -> Result<()> {
    let len = block.n_tiles();
    context.begin("silhouette", len);
    let buffer = || vec![[0.0; TILE]; len];
    context.map_with(tallies.iter_mut().enumerate(), buffer, |distances, (tile, tally)| {
        for (lane, &row) in block.rows_of(tile..tile + 1).iter().enumerate() {
            space.measure((space, &[row]), (block, 0..len), distances)?;
            distances[tile][lane] = 0.0;
            tally.take_across(lane..lane + 1, (distances, len), stretches);
        }
        context.advance(1);
        Ok(())
    })?;
    Ok(())
}

/// Measures from tiles of a block to one band of it.
struct Meter<'a> {
    space: &'a Space<'a>,
    block: &'a Block,
    band: Range<usize>,
    products: Option<Products>,
    distances: Tiles<f64>,
}

struct Products {
    origin: Vec<f64>,
    queries: Panels,
    targets: Panels,
}

impl<'a> Meter<'a> {
    fn new(space: &'a Space<'a>, block: &'a Block) -> Self {
        let width = block.coordinates().height();
        let is_euclidean = matches!(space, Space::Vectors(vectors) if vectors.is_euclidean());
        let products =
            (is_euclidean && width >= PRODUCTS_FROM && block.n_tiles() > BAND).then(|| Products {
                origin: Vec::new(),
                queries: Panels::new(1, width),
                targets: Panels::new(BAND, width),
            });
        let distances = Tiles::new(TILE, TILE * BAND.min(block.n_tiles()));
        Self { space, block, band: 0..0, products, distances }
    }

    /// Takes the targets for queries from `first_tile` on.
    fn aim(&mut self, first_tile: usize, band: Range<usize>) {
        if let Some(Products { origin, targets, .. }) = &mut self.products {
            // One of the queries is near the rest, so few pairs cancel however far clusters lie.
            origin.clear();
            origin.extend(self.block.coordinates().tile(first_tile).iter().map(|column| column[0]));
            targets.fill(self.block.coordinates().span(band.clone()), origin);
        }
        self.band = band;
    }

    /// The distances from each row of a tile to the band.
    fn measure(&mut self, tile: usize) -> Result<&[Lanes<f64>]> {
        let Self { space, block, band, .. } = self;
        let (rows, len) = (block.rows_of(tile..tile + 1), band.len());
        let out = self.distances.columns_mut();
        let plainly = |rows: &[u32], tiles: Range<usize>, out: &mut [Lanes<f64>]| {
            space.measure((space, rows), (block, tiles), out).map(|()| space.expand_all(out))
        };
        if let Some(Products { origin, queries, targets }) = &mut self.products {
            queries.fill(block.coordinates().tile(tile), origin);
            for (at, target) in band.clone().enumerate() {
                let unreliable = targets.distances(at, queries, (&mut out[at..], len));
                for lane in lanes_of(unreliable & first_lanes(rows.len())) {
                    plainly(
                        &rows[lane..=lane],
                        target..target + 1,
                        &mut out[lane * len + at..][..1],
                    )?;
                }
            }
        } else {
            plainly(rows, band.clone(), &mut out[..rows.len() * len])?;
        }
        if band.contains(&tile) {
            (0..rows.len()).for_each(|lane| out[lane * len + tile - band.start][lane] = 0.0);
        }
        Ok(out)
    }
}
