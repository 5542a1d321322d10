//! The order in which rows are reached from those before them: the walk under OPTICS.
//!
//! A row that is taken *offers* each waiting row their distance, or its own core distance if that
//! is greater, and the row with the least offer is taken next. Made in full, the offers are
//! quadratic. Here a row makes only the near ones, and then *sleeps* with a lower bound on the
//! rest. It is woken when the least offer has risen to that bound, so the order is exact.

mod lists;
mod waiting;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use coterie_kernels::Bidder;

use super::earliest::copies;
use super::{Index, Quota};
use crate::data::Weights;
use crate::distance::Space;
use crate::{Context, Result};
use lists::Lists;
pub(super) use waiting::Waiting;

/// Up to this many columns, boxes always pay. They prune less with each further one, so the rows
/// must be twice as many. Lists are quadratic, but run on all threads.
const BOXES_UP_TO_WIDTH: usize = 3;
const BOXES_FROM_ROWS: usize = 1 << 15;

/// No number of rows makes up for more columns than this.
const BOXES_AT_MOST_WIDTH: usize = 8;

/// A row as it was taken. Distances are reduced, and infinite where undefined.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Step {
    pub row: u32,
    /// The step whose offer it took, if `reach` is finite.
    pub source: u32,
    pub reach: f64,
    pub core: f64,
}

/// A taken row with offers yet to make.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Source {
    /// The bits of the bound on those offers, which are in the order of the bounds.
    bound: u64,
    rank: u32,
    pub position: u32,
}

impl Source {
    pub(super) fn bound(self) -> f64 {
        f64::from_bits(self.bound)
    }

    pub(super) fn bidder(self, cores: &[f64]) -> Bidder {
        Bidder { floor: cores[self.position as usize], rank: self.rank.into() }
    }
}

/// Sources, the one with the least bound first.
#[derive(Default)]
pub(super) struct Sleepers(BinaryHeap<Reverse<Source>>);

impl Sleepers {
    pub(super) fn push(&mut self, source: Source, bound: f64) {
        self.0.push(Reverse(Source { bound: bound.abs().to_bits(), ..source }));
    }

    fn pop(&mut self) -> Option<Source> {
        self.0.pop().map(|first| first.0)
    }

    /// The first source, if it may better or tie the least offer.
    fn pop_due(&mut self, least: f64) -> Option<Source> {
        if self.0.peek()?.0.bound() <= least { self.pop() } else { None }
    }
}

/// A way to make offers. Either method leaves a source asleep if it has more to make.
pub(super) trait Offers {
    /// Makes the first offers of a row that has just been taken.
    fn begin(&mut self, source: Source, waiting: &mut Waiting, rest: &mut Sleepers) -> Result<()>;

    /// Makes at least every offer of a source that betters or ties the least.
    fn wake(&mut self, source: Source, waiting: &mut Waiting, rest: &mut Sleepers) -> Result<()>;
}

impl Index<'_> {
    /// Takes every row, each time the one with the least offer within a reduced `radius`, or the
    /// lower row on a tie. Of equal offers to one row, the earliest stands.
    pub(crate) fn reach_order(
        &self,
        (min_samples, weights): (usize, &Weights<'_>),
        radius: f64,
        context: &Context,
    ) -> Result<Vec<Step>> {
        let (space, radius) = (self.space(), radius.min(f64::MAX));
        context.reserve(100 * space.n_rows(), "ordering the rows", "use fewer rows")?;
        let cores = || self.core_distances(&Quota::new(min_samples, weights, self), context);
        let boxes_pay = match space {
            Space::Vectors(vectors) => match vectors.matrix().width() {
                ..=BOXES_UP_TO_WIDTH => true,
                width @ ..=BOXES_AT_MOST_WIDTH => {
                    space.n_rows() >> (width - BOXES_UP_TO_WIDTH) >= BOXES_FROM_ROWS
                }
                _ => false,
            },
            _ => matches!(space, Space::Table(_)),
        };
        if let Some(tiled) = self.tiled().filter(|_| boxes_pay) {
            let cores = cores()?;
            return self.walk(tiled.over(space).offers(&cores, context), &cores, radius, context);
        }
        let lists = Lists::new(self, min_samples, context)?;
        let known = weights.values().is_none().then(|| lists.distances_to(min_samples));
        let cores = known.flatten().map_or_else(cores, Ok)?;
        self.walk(lists.offers(self, &cores, context), &cores, radius, context)
    }

    fn walk(
        &self,
        mut offers: impl Offers,
        cores: &[f64],
        radius: f64,
        context: &Context,
    ) -> Result<Vec<Step>> {
        // A copy is taken after its original, whose offers it could only repeat.
        let copies = copies(self.space(), context)?;
        let rows = Vec::from_iter((0..cores.len()).map(|position| self.row_at(position) as u32));
        let (mut waiting, mut sleepers) = (Waiting::new(rows, radius), Sleepers::default());
        let mut steps = Vec::with_capacity(cores.len());
        context.begin("ordering", cores.len());
        for rank in 0..cores.len() as u32 {
            while let Some(source) = sleepers.pop_due(waiting.least()) {
                offers.wake(source, &mut waiting, &mut sleepers)?;
            }
            let (position, mut step) = waiting.take();
            if cores[position] <= radius {
                step.core = cores[position];
                if !copies.contains(step.row as usize) {
                    let source = Source { bound: 0, rank, position: position as u32 };
                    offers.begin(source, &mut waiting, &mut sleepers)?;
                }
            }
            steps.push(step);
            if rank % 256 == 255 {
                context.advance(256);
                context.check()?;
            }
        }
        Ok(steps)
    }
}
