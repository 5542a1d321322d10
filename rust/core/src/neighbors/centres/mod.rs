//! The nearest centre of every row: the one assignment engine.
//!
//! Whichever plan is used, the answer is that of measuring to every centre in `f64`, with ties
//! going to the lower centre.

mod pruning;

use std::sync::OnceLock;

use coterie_kernels::{Centres, Precision, Rows, Sketcher, Sums, TILE, Workspace, zeroed};

use super::Sketch;
use crate::context::{chunks, ranges, task_rows};
use crate::data::Weights;
use crate::distance::Vectors;
use crate::{Context, Result};
use pruning::PruningTree;

/// From this many columns, sketches start as bytes.
const BYTES_FROM: usize = 32;

/// Each row's centre, from one assignment to the next.
#[derive(Clone, Debug)]
pub struct Assignment {
    /// The centre of each row.
    pub labels: Vec<u32>,
    /// What the tree last wrote, in its own order, so that it can skip rows that stay.
    by_position: Vec<u32>,
}

impl Assignment {
    /// Rows that have no centre yet.
    pub fn new(n_rows: usize) -> Self {
        Self { labels: unassigned(n_rows), by_position: Vec::new() }
    }

    /// Moves a row by hand.
    pub fn set(&mut self, row: usize, label: u32) {
        self.labels[row] = label;
        self.by_position.clear();
    }
}

/// Labels that say no row is in a cluster yet.
pub(crate) fn unassigned(n_rows: usize) -> Vec<u32> {
    let mut labels = zeroed(n_rows);
    labels.fill(Sums::NOWHERE);
    labels
}

/// Rows prepared for being assigned to centres, once or many times.
#[derive(Debug)]
pub struct Assigner<'a> {
    rows: Rows<'a>,
    /// `None` where measuring to every centre is quickest, or the only way.
    sketcher: Option<Sketcher>,
    keeps_sketch: bool,
    sketch: OnceLock<Sketch>,
    /// Takes over when bytes turn out to leave too many centres undecided.
    finer_sketch: OnceLock<Sketch>,
    tree: Option<PruningTree>,
}

impl<'a> Assigner<'a> {
    /// Plans for about `passes` assignments to `n_centres` centres. Each centre must lie in the
    /// box around the rows and the row-major `outside` centres.
    pub fn new(
        vectors: &'a Vectors<'_>,
        (n_centres, outside): (usize, &[f64]),
        passes: usize,
        context: &Context,
    ) -> Result<Self> {
        let rows = vectors.rows();
        let can_sketch = rows.width <= Sketcher::MAX_WIDTH && n_centres <= Centres::MAX;
        let sketcher = (can_sketch && rows.len.saturating_mul(passes) >= 24).then(|| {
            let precision =
                if rows.width >= BYTES_FROM { Precision::Byte } else { Precision::Float };
            Sketcher::new(vectors.frame(outside), precision)
        });
        let prunes = PruningTree::pays(&rows, n_centres, passes);
        Ok(Self {
            rows,
            sketcher,
            keeps_sketch: passes > 1,
            sketch: OnceLock::new(),
            finer_sketch: OnceLock::new(),
            tree: prunes.then(|| PruningTree::new(vectors, context)).transpose()?,
        })
    }

    /// The rows.
    pub fn rows(&self) -> &Rows<'a> {
        &self.rows
    }

    /// The best sketch of the rows, in their own order; it is made on first use.
    pub(crate) fn sketch(&self, context: &Context) -> Result<Option<&Sketch>> {
        if let (None, Some(sketcher)) = (self.sketch.get(), &self.sketcher) {
            _ = self.sketch.set(Sketch::new(sketcher.clone(), &self.rows, None, context)?);
        }
        Ok(self.finer_sketch.get().or(self.sketch.get()))
    }

    /// Gives each row its nearest of the row-major `centres`. Returns how many rows moved.
    pub fn assign(&self, centres: &[f64], to: &mut Assignment, context: &Context) -> Result<usize> {
        if let Some(tree) = &self.tree {
            return tree.assign(centres, to, context);
        }
        let n_centres = centres.len() / self.rows.width;
        let Some(sketcher) = &self.sketcher else {
            let size = task_rows(n_centres * (8 + self.rows.width / 4));
            let moved = context.map(chunks(&mut to.labels, size), |(first_row, labels)| {
                Ok(relabel(first_row, labels, |first_row, out| {
                    self.rows.nearest(first_row, centres, out)
                }))
            })?;
            return Ok(moved.iter().sum());
        };
        if !self.keeps_sketch {
            return self.assign_once(sketcher, centres, &mut to.labels, context);
        }
        let sketch = self.sketch(context)?;
        let sketcher = sketch.map_or(sketcher, |sketch| &sketch.sketcher);
        let pass =
            Pass { rows: &self.rows, sketcher, centres: sketcher.centres(centres), n_centres };
        let (moved, measured) = pass.run(sketch, 0, &mut to.labels, context)?;
        if pass.is_too_coarse(measured, self.rows.len) {
            _ = self.finer_sketch.set(Sketch::new(sketcher.finer(), &self.rows, None, context)?);
        }
        Ok(moved)
    }

    /// Sketches each tile as it goes. The first rows show which precision suits the rest.
    fn assign_once(
        &self,
        sketcher: &Sketcher,
        centres: &[f64],
        labels: &mut [u32],
        context: &Context,
    ) -> Result<usize> {
        let (rows, n_centres) = (&self.rows, centres.len() / self.rows.width);
        let (trial, rest) = labels.split_at_mut(rows.len.min(4 * TILE));
        let mut pass = Pass { rows, sketcher, centres: sketcher.centres(centres), n_centres };
        let (moved, measured) = pass.run(None, 0, trial, context)?;
        let finer = sketcher.finer();
        if !rest.is_empty() && pass.is_too_coarse(measured, trial.len()) {
            pass = Pass { rows, sketcher: &finer, centres: finer.centres(centres), n_centres };
        }
        Ok(moved + pass.run(None, trial.len(), rest, context)?.0)
    }

    /// The weighted sum of squared distances from the rows to the centres they are given.
    pub fn cost(
        &self,
        centres: &[f64],
        labels: &[u32],
        weights: &Weights<'_>,
        context: &Context,
    ) -> Result<f64> {
        let size = task_rows(8 + self.rows.width);
        let sums = context.map_with(
            ranges(labels.len(), size),
            || vec![0.0; size.min(labels.len())],
            |squared, span| {
                let squared = &mut squared[..span.len()];
                self.rows.squared_to_own(span.start, &labels[span.clone()], centres, squared);
                Ok(weights.sum(span.start, squared))
            },
        )?;
        Ok(sums.iter().sum())
    }
}

/// Replaces labels a tile at a time, and counts those that change.
fn relabel(first_row: usize, labels: &mut [u32], mut find: impl FnMut(usize, &mut [u32])) -> usize {
    let (mut moved, mut found) = (0, [0; TILE]);
    for (start, labels) in chunks(labels, TILE) {
        let found = &mut found[..labels.len()];
        find(first_row + start, found);
        moved += labels.iter().zip(&*found).map(|(old, new)| u32::from(old != new)).sum::<u32>();
        labels.copy_from_slice(found);
    }
    moved as usize
}

/// One assignment through sketches.
struct Pass<'a> {
    rows: &'a Rows<'a>,
    sketcher: &'a Sketcher,
    centres: Centres<'a>,
    n_centres: usize,
}

impl Pass<'_> {
    /// Returns how many rows moved, and how many distances had to be measured exactly.
    fn run(
        &self,
        stored: Option<&Sketch>,
        first_row: usize,
        labels: &mut [u32],
        context: &Context,
    ) -> Result<(usize, usize)> {
        let height = self.sketcher.height();
        let packing = if stored.is_some() { 0 } else { 2 * self.rows.width };
        let counts = context.map_with(
            chunks(labels, task_rows(packing + (self.n_centres + 8) * (height + 4) / 32)),
            || (Workspace::new(self.n_centres), self.sketcher.tiles(packing.min(TILE))),
            |(work, own_tile), (start, labels)| {
                let mut measured = 0;
                let moved = relabel(first_row + start, labels, |first_row, out| {
                    let tile = match stored {
                        Some(sketch) => sketch.tiles.tile(first_row / TILE),
                        None => {
                            let listed: [u32; TILE] =
                                std::array::from_fn(|i| (first_row + i) as u32);
                            self.sketcher.pack(
                                self.rows,
                                &listed[..out.len()],
                                own_tile.columns_mut(),
                            );
                            own_tile.columns()
                        }
                    };
                    measured += self.sketcher.nearest(
                        tile,
                        (self.rows, first_row),
                        &self.centres,
                        work,
                        out,
                    );
                });
                Ok((moved, measured))
            },
        )?;
        Ok(counts.iter().fold((0, 0), |total, part| (total.0 + part.0, total.1 + part.1)))
    }

    /// Whether measuring exactly cost more cycles than bytes saved over `f32`.
    fn is_too_coarse(&self, measured: usize, n_rows: usize) -> bool {
        let width = self.rows.width;
        let saved = n_rows * width * (self.n_centres + 12) * 3 / 128;
        self.sketcher.precision() == Precision::Byte && measured * (width / 4 + 40) > saved
    }
}
