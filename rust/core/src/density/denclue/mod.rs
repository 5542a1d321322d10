//! DENCLUE (Hinneburg and Keim 1998): clusters as the hills of a sum of Gaussians.
//!
//! Rows are summed up as the weights and means of small cells, and each cell climbs until it meets
//! a denser one or a top. So on few columns the time is linear in the rows and about linear in the
//! cells. On many, each row has its own cell and influences most others, and the time is quadratic.
//!
//! Cells are far smaller than the paper's, whose side is two bandwidths, and a KD-tree finds them.

mod attractors;
mod cells;
mod climb;
mod landscape;
mod passes;
mod scales;

use super::NOISE;
use crate::data::{Matrix, Weights};
use crate::distance::Vectors;
use crate::error::require;
use crate::neighbors::{Field, Sensor};
use crate::structures::UnionFind;
use crate::{Context, Result};
use attractors::Attractors;
pub use cells::{Cells, Lattice};
use climb::Hills;
pub use climb::Stopping;
pub use landscape::{Landscape, Survey};

/// Places in one task.
const TASK: usize = 16;

/// The automatic noise level, as a share of the median density at the rows.
const JOINING_SHARE: f64 = 0.8;
const CENTRED_SHARE: f64 = 0.1;

/// The most bandwidths that a column may span.
const MOST_BANDWIDTHS: f64 = 1e99;

/// The parameters of DENCLUE.
#[derive(Clone, Copy, Debug)]
pub struct Denclue {
    /// The deviation of each row's Gaussian; by default, from the distances between neighbours.
    pub bandwidth: Option<f64>,
    /// The least density of a cluster's attractor, where a row adds its weight at its own place;
    /// by default, a share of the median density.
    pub noise_level: Option<f64>,
    /// Whether attractors share a cluster if a path between them stays at the noise level.
    pub joins_attractors: bool,
    /// The side of a cell in bandwidths, from 0 to 1. With 0, every distinct row climbs all the way.
    pub cell_size: f64,
    /// When a climb is over.
    pub stopping: Stopping,
}

/// What DENCLUE found.
#[derive(Clone, Debug)]
pub struct DenclueFit {
    /// The attractor of each row; [`NOISE`] for a weightless row that nothing influences.
    pub attractor_of_rows: Vec<i32>,
    /// The cluster of each attractor, numbered from the densest, or [`NOISE`].
    pub attractor_labels: Vec<i32>,
    /// The density at each attractor.
    pub attractor_densities: Vec<f64>,
    /// The noise level used.
    pub noise_level: f64,
    /// The rounds of the longest climb; one more than the limit if it was cut short.
    pub rounds: usize,
    /// What a [`Landscape`] needs.
    pub survey: Survey,
}

fn row_of(values: &[f64], width: usize, row: usize) -> &[f64] {
    &values[row * width..][..width]
}

impl Denclue {
    /// Finds the clusters.
    pub fn fit(
        &self,
        matrix: &Matrix<'_>,
        weights: Option<&[f64]>,
        context: &Context,
    ) -> Result<DenclueFit> {
        self.check()?;
        let (rows, width) = (matrix.rows(), matrix.width());
        let weights = Weights::new(weights, rows.len)?;
        context.reserve(rows.len * (32 * width + 80), "summing up the rows", "use fewer rows")?;
        let lattice = self.lattice(matrix, weights, context)?;
        let cells = Cells::of(&rows, weights, &lattice, context)?;
        let field = Field::new(&cells.means, width, |cell| cells.weights[cell], context)?;
        let densities = densities(&field, &cells.means, width, context)?;

        let Self { cell_size, stopping, .. } = *self;
        let hills =
            Hills { field: &field, densities: &densities, cell_size, known: None, stopping };
        let attractors = Attractors::find(&hills, &cells.means, width, context)?;
        let noise_level = self.noise_level.unwrap_or_else(|| {
            let pairs = densities.iter().copied().zip(cells.weights.iter().copied());
            let share = if self.joins_attractors { JOINING_SHARE } else { CENTRED_SHARE };
            share * scales::weighted_median(&mut Vec::from_iter(pairs))
        });
        let sets = if self.joins_attractors {
            passes::join(&field, (&cells.means, &densities), &attractors, noise_level, context)?
        } else {
            UnionFind::new(attractors.densities.len())
        };

        let Attractors { places, densities: heights, of_cells: basins, rounds } = attractors;
        let survey = Survey { lattice, stopping, cells, densities, basins, attractors: places };
        let landscape = Landscape::with_field(survey, field, context)?;
        Ok(DenclueFit {
            attractor_of_rows: landscape.attractors_of(matrix, context)?,
            attractor_labels: labels(&heights, noise_level, &sets),
            attractor_densities: heights,
            noise_level,
            rounds,
            survey: landscape.survey,
        })
    }

    fn check(&self) -> Result<()> {
        let Self { bandwidth, noise_level, cell_size, stopping: Stopping { tol, .. }, .. } = *self;
        let (bandwidth, level) = (bandwidth.unwrap_or(1.0), noise_level.unwrap_or(1.0));
        let is_size = |value: f64| (0.0..f64::INFINITY).contains(&value);
        require!(
            (1e-150..=1e150).contains(&bandwidth),
            "bandwidth",
            "is {bandwidth:?}; it must be above zero, from 1e-150 to 1e150"
        );
        require!(is_size(level), "noise_level", "is {level:?}; it must be finite and not negative");
        require!(
            level > 0.0 || !self.joins_attractors,
            "noise_level",
            "is 0, which would join all attractors; raise it, or use shape='centred'"
        );
        require!(
            (0.0..=1.0).contains(&cell_size),
            "cell_size",
            "is {cell_size:?}; it must be from 0 to 1, in bandwidths"
        );
        require!(is_size(tol), "tol", "is {tol:?}; it must be finite and not negative");
        require!(self.stopping.max_iter > 0, "max_iter", "is 0; it must be at least 1");
        Ok(())
    }

    fn lattice(
        &self,
        matrix: &Matrix<'_>,
        weights: Weights<'_>,
        context: &Context,
    ) -> Result<Lattice> {
        let (rows, vectors) = (matrix.rows(), Vectors::euclidean(matrix.clone(), context)?);
        vectors.check_scale(&vectors)?;
        let origin = scales::origin(&rows, weights, context)?;
        let automatic = || scales::bandwidth(&rows, weights, &origin, context);
        let bandwidth = self.bandwidth.map_or_else(automatic, Ok)?;
        for (column, (low, high)) in (0..rows.width).map(|at| matrix.range(at)).enumerate() {
            require!(
                (high - low) / bandwidth <= MOST_BANDWIDTHS,
                "bandwidth",
                "is {bandwidth:e}, and column {column} spans over {MOST_BANDWIDTHS:e} times that; \
                 raise it, or drop the outliers"
            );
        }
        Ok(Lattice { origin, bandwidth, cell_size: self.cell_size })
    }
}

/// The density at each of a field's own points.
fn densities(field: &Field, points: &[f64], width: usize, context: &Context) -> Result<Vec<f64>> {
    let order = field.order();
    context.begin("summing influences", order.len());
    let parts = context.map_with(order.chunks(TASK), Sensor::default, |sensor, listed| {
        context.advance(listed.len());
        let density = |&at: &u32| field.pull(row_of(points, width, at as usize), sensor).density;
        Ok(Vec::from_iter(listed.iter().map(density)))
    })?;
    let mut densities = vec![0.0; order.len()];
    for (&at, density) in order.iter().zip(parts.into_iter().flatten()) {
        densities[at as usize] = density;
    }
    Ok(densities)
}

/// Numbers the sets of attractors that reach the level. A set's root is its first member.
fn labels(heights: &[f64], level: f64, sets: &UnionFind) -> Vec<i32> {
    let (mut labels, mut count) = (vec![NOISE; heights.len()], 0);
    for attractor in (0..heights.len()).filter(|&attractor| heights[attractor] >= level) {
        let root = sets.find(attractor as u32) as usize;
        labels[attractor] = if root == attractor { count } else { labels[root] };
        count += i32::from(root == attractor);
    }
    labels
}
