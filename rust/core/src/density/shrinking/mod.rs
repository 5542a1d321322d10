//! Data shrinking, after Shi, Song and Zhang (2003), and the clustering built on it.
//!
//! The rows of each dense cell move together to the centroid of the dense cells around it, if those
//! weigh more. Rounds alternate between two grids, half a cell apart. A round is linear in the data
//! and in the pairs of touching cells, which on many columns can be most pairs. The automatic grid,
//! and the replay of the rounds on new rows, are this project's own.

mod clustering;
mod cube;
mod round;

pub use clustering::{ShrinkingClustering, ShrinkingClusters};
use coterie_kernels::Rows;
pub use cube::in_unit_cube;
pub use round::Round;

use crate::data::{Matrix, Weights};
use crate::error::require;
use crate::structures::sparse_grid::{Extents, distinct_rows};
use crate::{Context, Result};

/// The automatic choices of cells a side.
const GRIDS: [usize; 31] = [
    4, 5, 6, 7, 8, 10, 12, 14, 17, 20, 24, 28, 34, 40, 48, 56, 68, 80, 96, 112, 136, 160, 192, 224,
    272, 320, 384, 448, 544, 640, 768,
];

/// The most cells a side.
const MAX_CELLS: usize = 1 << 20;

/// When cells move, and for how long.
#[derive(Clone, Copy, Debug)]
pub struct Rules {
    /// The least weight of a dense cell. With 0, every occupied cell is dense.
    pub min_cell_weight: f64,
    /// The shortest move, in cells.
    pub min_move: f64,
    /// The most rounds.
    pub max_iter: usize,
    /// Two rounds in a row whose mean move is below this many cells end the fit.
    pub tol: f64,
}

impl Rules {
    fn check(&self, n_cells: usize) -> Result<()> {
        let Self { min_cell_weight, min_move, max_iter, tol } = *self;
        let fits = |value: f64| value >= 0.0 && value.is_finite();
        let advice = "it must be finite, and 0 or more";
        require!(fits(min_cell_weight), "min_cell_weight", "is {min_cell_weight:?}; {advice}");
        require!(fits(min_move), "min_move", "is {min_move:?}; {advice}");
        require!(fits(tol), "tol", "is {tol:?}; {advice}");
        require!(max_iter > 0, "max_iter", "is 0; it must be at least 1");
        require!(
            (1..=MAX_CELLS).contains(&n_cells),
            "n_cells",
            "is {n_cells}; it must be from 1 to {MAX_CELLS}"
        );
        Ok(())
    }

    fn is_dense(&self, weight: f64) -> bool {
        weight > 0.0 && weight >= self.min_cell_weight
    }

    /// Shrinks positions in the unit cube, and hands each round to `keep`. Returns the mean move of
    /// each round, in cells.
    fn shrink(
        &self,
        (positions, weights): (&mut [f64], &Weights<'_>),
        (width, n_cells): (usize, usize),
        mut keep: impl FnMut(Round),
        context: &Context,
    ) -> Result<Vec<f64>> {
        let total: f64 = (0..positions.len() / width).map(|row| weights.of(row)).sum();
        let mut movement = Vec::new();
        for index in 0..self.max_iter {
            context.check()?;
            let placed = cube::place(Rows::of(positions, width), n_cells, index % 2 == 1, context)?;
            require!(!placed.cells.is_empty(), "bounds", "hold no row");
            let round = Round::new(&placed, (positions, weights), self, context)?;
            let travelled = round.apply(&placed, (positions, weights), (self, n_cells), context)?;
            movement.push(travelled / total * n_cells as f64);
            keep(round);
            context.advance(1);
            if movement.last_chunk::<2>().is_some_and(|last| last[0].max(last[1]) < self.tol) {
                break;
            }
        }
        Ok(movement)
    }
}

/// The parameters of shrinking.
#[derive(Clone, Debug)]
pub struct Shrinking {
    /// Cells a side; by default the most that leave the root of the rows around the median row.
    pub n_cells: Option<usize>,
    /// The box that the cells divide; by default that of the rows.
    pub bounds: Option<Extents>,
    /// When cells move.
    pub rules: Rules,
}

/// The rounds of a fit, which can move other rows alike.
#[derive(Clone, Debug)]
pub struct Shrinker {
    /// Cells a side.
    pub n_cells: usize,
    /// The box that the cells divide.
    pub extents: Extents,
    /// When cells move.
    pub rules: Rules,
    /// The dense cells of each round.
    pub rounds: Vec<Round>,
}

/// The result of shrinking.
#[derive(Clone, Debug)]
pub struct ShrinkingFit {
    /// The moved rows, one after another.
    pub rows: Vec<f64>,
    /// The mean move of each round, in cells.
    pub movement: Vec<f64>,
    /// What moves new rows.
    pub shrinker: Shrinker,
}

impl Shrinking {
    /// Shrinks the rows.
    pub fn fit(
        &self,
        matrix: &Matrix<'_>,
        weights: Option<&[f64]>,
        context: &Context,
    ) -> Result<ShrinkingFit> {
        let (rules, width) = (self.rules, matrix.width());
        rules.check(self.n_cells.unwrap_or(1))?;
        let weights = Weights::new(weights, matrix.n_rows())?;
        let extents = Extents::or_around(self.bounds.as_ref(), matrix, &weights, context)?;
        let mut rows = in_unit_cube(matrix, &extents, context)?;
        let n_cells = match self.n_cells {
            Some(given) => given,
            None => {
                let share = (distinct_rows(matrix, &weights, context)? as f64).sqrt().recip();
                let data = (Rows::of(&rows, width), &weights);
                GRIDS[cube::count_crowded(data, &GRIDS[1..], share, context)?]
            }
        };
        context.begin("shrinking", rules.max_iter);
        let mut rounds = Vec::new();
        let keep = |round| rounds.push(round);
        let movement = rules.shrink((&mut rows, &weights), (width, n_cells), keep, context)?;
        cube::restore(&mut rows, (matrix, &extents), context)?;
        Ok(ShrinkingFit { rows, movement, shrinker: Shrinker { n_cells, extents, rules, rounds } })
    }
}

impl Shrinker {
    /// Moves each row as the fitted rows of its cell moved, round by round. In a cell that was
    /// empty, and with no `min_cell_weight`, it moves to the centroid of the cells around.
    pub fn transform(&self, matrix: &Matrix<'_>, context: &Context) -> Result<Vec<f64>> {
        let (width, weights) = (matrix.width(), Weights::new(None, matrix.n_rows())?);
        self.rules.check(self.n_cells)?;
        let mut rows = in_unit_cube(matrix, &self.extents, context)?;
        for (index, round) in self.rounds.iter().enumerate() {
            require!(
                round.cells.width() == width && round.sums.len() == round.cells.len() * (width + 1),
                "rounds",
                "do not match the columns"
            );
            let placed =
                cube::place(Rows::of(&rows, width), self.n_cells, index % 2 == 1, context)?;
            round.apply(&placed, (&mut rows, &weights), (&self.rules, self.n_cells), context)?;
        }
        cube::restore(&mut rows, (matrix, &self.extents), context)?;
        Ok(rows)
    }
}
