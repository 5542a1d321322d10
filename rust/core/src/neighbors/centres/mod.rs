//! The nearest centre of every row: the one assignment engine.
//!
//! Whichever plan is used, the answer is that of measuring to every centre in `f64`, with ties
//! going to the lower centre. Centres are `f64` values, one centre after another.

mod assignment;
mod pruning;
mod sketched;

use coterie_kernels::{Centres, Precision, Rows, Sketcher, zeroed};

use super::Sketch;
use crate::context::{chunks, ranges, task_rows};
use crate::data::Weights;
use crate::distance::Points;
use crate::{Context, Result};
pub use assignment::Assignment;
pub(crate) use assignment::unassigned;
use pruning::PruningTree;
use sketched::Sketched;

/// From this many columns, sketches start as bytes.
const BYTES_FROM: usize = 32;

/// Below this many rows in all passes, sketching the centres costs more than it saves.
const SKETCH_FROM: usize = 24;

/// Rows prepared for being assigned to centres, once or many times.
#[derive(Debug)]
pub struct Assigner<'a> {
    points: Points<'a>,
    passes: usize,
    /// `None` where measuring to every centre is quickest, or the only way.
    sketcher: Option<(Sketcher, Rows<'a>)>,
    tree: Option<PruningTree>,
}

impl<'a> Assigner<'a> {
    /// Plans for runs of up to `passes` assignments to `n_centres` centres. Each centre must lie
    /// in the box around the rows and the `outside` centres.
    pub fn new(
        points: impl Into<Points<'a>>,
        (n_centres, outside): (usize, &[f64]),
        passes: usize,
        context: &Context,
    ) -> Result<Self> {
        let points = points.into();
        let Points::Dense(vectors) = points else {
            return Ok(Self { points, passes, sketcher: None, tree: None });
        };
        let rows = vectors.rows();
        let can_sketch =
            rows.width <= Sketcher::MAX_WIDTH && (2..=Centres::MAX).contains(&n_centres);
        // A single pass has to earn back the sketching of its rows.
        let is_cheap = rows.len.saturating_mul(passes) < SKETCH_FROM
            || (passes == 1 && n_centres * (rows.width / 8 + 5) < rows.width * 5 / 4);
        let sketcher = (can_sketch && !is_cheap).then(|| {
            let precision =
                if rows.width >= BYTES_FROM { Precision::Byte } else { Precision::Float };
            (Sketcher::new(vectors.frame(outside), precision), rows)
        });
        let prunes = PruningTree::pays(&rows, n_centres, passes);
        let tree = prunes.then(|| PruningTree::new(vectors, context)).transpose()?;
        Ok(Self { points, passes, sketcher, tree })
    }

    /// The rows.
    pub fn points(&self) -> Points<'a> {
        self.points
    }

    /// The sketch of the rows that a run will use. It is in their own order until the run starts.
    pub(crate) fn sketch<'s>(
        &self,
        run: &'s mut Assignment,
        context: &Context,
    ) -> Result<Option<&'s Sketch>> {
        if let (None, Some((sketcher, rows))) = (&run.sketched, &self.sketcher) {
            run.sketched = Some(Sketched::new(sketcher.clone(), rows, self.passes, context)?);
        }
        Ok(run.sketched.as_ref().map(|sketched| &sketched.sketch))
    }

    /// Gives each row its nearest centre, as one pass of a run. Returns how many rows moved.
    pub fn assign(
        &self,
        centres: &[f64],
        run: &mut Assignment,
        context: &Context,
    ) -> Result<usize> {
        if let Some(tree) = &self.tree {
            run.sketched = None;
            return tree.assign(centres, run, context);
        }
        self.sketch(run, context)?;
        if let (Some(sketched), Some((_, rows))) = (&mut run.sketched, &self.sketcher) {
            return sketched.assign(
                rows,
                centres,
                (&mut run.labels, &mut run.by_position),
                context,
            );
        }
        let before = std::mem::replace(&mut run.labels, self.nearest(centres, context)?);
        Ok(before.iter().zip(&run.labels).filter(|(old, new)| old != new).count())
    }

    /// The nearest centre of each row, with no memory beyond the result.
    pub fn nearest(&self, centres: &[f64], context: &Context) -> Result<Vec<u32>> {
        let (len, width) = self.points.shape();
        if self.tree.is_some() {
            let mut run = Assignment::new(len);
            return self.assign(centres, &mut run, context).map(|_| run.labels);
        }
        if let Some((sketcher, rows)) = &self.sketcher {
            return sketched::assign_once(sketcher, rows, centres, context);
        }
        let mut labels = zeroed(len);
        if centres.len() > width {
            let to_centres = self.points.against(centres, context)?;
            let size = task_rows(self.points.cycles() * (1 + centres.len() / width / 4));
            context.map(chunks(&mut labels, size), |(first_row, labels)| {
                to_centres.nearest(first_row, labels);
                Ok(())
            })?;
        }
        Ok(labels)
    }

    /// The squared distance from each row to the centre that it is given.
    pub fn squared_to_own(
        &self,
        centres: &[f64],
        labels: &[u32],
        out: &mut [f64],
        context: &Context,
    ) -> Result<()> {
        let to_centres = self.points.against(centres, context)?;
        context.map(chunks(out, task_rows(8 + self.points.cycles())), |(first_row, out)| {
            to_centres.squared_to_own(first_row, &labels[first_row..], out);
            Ok(())
        })?;
        Ok(())
    }

    /// The weighted sum of squared distances from the rows to the centres they are given.
    pub fn cost(
        &self,
        centres: &[f64],
        labels: &[u32],
        weights: &Weights<'_>,
        context: &Context,
    ) -> Result<f64> {
        let (to_centres, size) =
            (self.points.against(centres, context)?, task_rows(8 + self.points.cycles()));
        let sums = context.map_with(
            ranges(labels.len(), size),
            || vec![0.0; size.min(labels.len())],
            |squared, span| {
                let squared = &mut squared[..span.len()];
                to_centres.squared_to_own(span.start, &labels[span.clone()], squared);
                Ok(weights.sum(span.start, squared))
            },
        )?;
        Ok(sums.iter().sum())
    }
}
