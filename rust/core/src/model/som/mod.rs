//! The loops of a batch self-organising map (Kohonen).
//!
//! An epoch has two halves. [`Epochs::totals`] gives each unit the sum and the weight of the rows
//! that it wins, which add across parts of a table. [`smooth`] spreads them over the lattice. The
//! caller divides, and decides the start, the neighbourhood and its schedule.

mod smoothing;
mod survey;

use coterie_kernels::{Sums, zeroed};

use crate::data::{Matrix, Weights};
use crate::distance::{Metric, Space, Vectors};
use crate::error::require;
use crate::neighbors::{Assigner, Assignment, Index, KNearest};
use crate::structures::{BitSet, means};
use crate::{Context, Error, Result};
pub use smoothing::{Neighborhood, smooth};
pub use survey::{Plane, principal_plane, wild_rows};

/// Rows, prepared once for any number of epochs.
#[derive(Debug)]
pub struct Epochs<'a> {
    vectors: &'a Vectors<'a>,
    weights: Weights<'a>,
    n_units: usize,
    assigner: Assigner<'a>,
    /// `None` if each pass sketches for itself.
    run: Option<Assignment>,
}

impl<'a> Epochs<'a> {
    /// Plans `passes` over the rows. Units must stay in the box around the rows and `start`.
    pub fn new(
        (space, weights): (&'a Space<'a>, Option<&'a [f64]>),
        start: &Matrix<'_>,
        passes: usize,
        context: &Context,
    ) -> Result<Self> {
        let (vectors, n_units) = (euclidean(space)?, start.n_rows());
        let len = space.n_rows();
        reserve(space, n_units, context)?;
        let outside = values_of(start, (n_units, vectors.rows().width))?;
        // Units start close together and draw apart, so bytes serve late epochs but not early
        // ones. On wide rows and many units, choosing afresh saves more than sketching again costs.
        let is_large = vectors.rows().width >= 64 && n_units >= 128;
        Ok(Self {
            vectors,
            weights: Weights::new(weights, len)?,
            n_units,
            assigner: Assigner::new(vectors, (n_units, &outside), passes, context)?,
            run: (passes > 1 && !is_large).then(|| Assignment::new(len)),
        })
    }

    fn assign(&mut self, units: &[f64], context: &Context) -> Result<Vec<u32>> {
        match &mut self.run {
            Some(run) => self.assigner.assign(units, run, context).map(|_| run.labels.clone()),
            None => self.assigner.nearest(units, context),
        }
    }

    /// For each unit, the weighted sum of `row - origin` over the rows that it wins, and then
    /// their weight. An origin among the rows keeps the digits of data that lies far from zero.
    pub fn totals(
        &mut self,
        units: &Matrix<'_>,
        origin: &[f64],
        context: &Context,
    ) -> Result<Vec<f64>> {
        let rows = self.vectors.rows();
        let width = rows.width;
        require!(origin.len() == width, "origin", "has {} values, not {width}", origin.len());
        let winners = self.assign(&values_of(units, (self.n_units, width))?, context)?;
        let mut sums = Sums::new(self.n_units, width);
        means::follow(&mut sums, (&rows, &self.weights), (None, &winners), context)?;
        let mut totals = zeroed(self.n_units * (width + 1));
        for (unit, totals) in totals.chunks_mut(width + 1).enumerate() {
            if sums.sizes()[unit] > 0 {
                let weight = sums.weight(unit);
                sums.mean(unit, &mut totals[..width]);
                totals.iter_mut().zip(origin).for_each(|(mean, at)| *mean = (*mean - at) * weight);
                totals[width] = weight;
            }
        }
        Ok(totals)
    }

    /// The unit that wins each row, and the squared distance to it.
    pub fn winners(
        &mut self,
        units: &Matrix<'_>,
        context: &Context,
    ) -> Result<(Vec<u32>, Vec<f64>)> {
        let units = values_of(units, (self.n_units, self.vectors.rows().width))?;
        let winners = self.assign(&units, context)?;
        let mut squared = zeroed(winners.len());
        self.assigner.squared_to_own(&units, &winners, &mut squared, context)?;
        Ok((winners, squared))
    }
}

/// The nearest unit of each row and the next nearest, with ties going to the lower unit. A lone
/// unit is both.
pub fn two_nearest(
    (space, weights): (&Space<'_>, Option<&[f64]>),
    units: Matrix<'_>,
    context: &Context,
) -> Result<Vec<[u32; 2]>> {
    Weights::new(weights, space.n_rows())?;
    context.reserve(48 * space.n_rows(), "ranking the units", "pass the rows in batches")?;
    let index = Index::new(Space::new(units, &Metric::Euclidean, context)?, context)?;
    let among = index.without_spare_copies(2, &BitSet::full(index.space().n_rows()), context)?;
    let pair = |nearest: KNearest<'_>| {
        let found = nearest.found();
        [found.first(), found.last()]
            .map(|unit| unit.map_or(0, |unit| index.row_at(unit.position as usize) as u32))
    };
    index.search_from((space, &among), || KNearest::new(2, &index), pair, context)
}

/// Fails unless there is memory to train a map of the rows.
pub fn reserve(space: &Space<'_>, n_units: usize, context: &Context) -> Result<()> {
    let rows = euclidean(space)?.rows();
    let bytes = (64 * (rows.width + 8)).saturating_mul(n_units).saturating_add(24 * rows.len);
    context.reserve(bytes, "a self-organising map", "use fewer rows, columns or units")
}

fn euclidean<'s, 'a>(space: &'s Space<'a>) -> Result<&'s Vectors<'a>> {
    match space {
        Space::Vectors(vectors) if vectors.is_euclidean() => Ok(vectors),
        _ => Err(Error::parameter("metric", "must be euclidean, on dense rows, for a map")),
    }
}

fn values_of(units: &Matrix<'_>, wanted: (usize, usize)) -> Result<Vec<f64>> {
    let found = (units.n_rows(), units.width());
    require!(found == wanted, "units", "have shape {found:?}, not {wanted:?}");
    Ok(units.to_vec())
}
