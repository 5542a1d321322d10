//! Shrinking, and clustering by it.

use coterie::density::shrinking::{self, Round, Rules, Shrinker, Shrinking, ShrinkingClustering};
use coterie::structures::sparse_grid::{Cells, Extents};
use numpy::{IntoPyArray, PyArray1, PyArray2};
use pyo3::prelude::*;

use crate::convert::{MatrixArg, WeightsArg, matrix_of, weights_of};
use crate::input::Input1;
use crate::job::Job;
use crate::sparse_grid::{CellsArg, CellsOut, Ends, cells_out, extents_of, unchecked_cells};

type RulesArg = (f64, f64, usize, f64);
type Values<'py> = Bound<'py, PyArray1<f64>>;
type Positions<'py> = Bound<'py, PyArray2<f64>>;

/// The moved rows, the movement, the box, the cells a side and the rounds.
type Fit<'py> = (Positions<'py>, Values<'py>, Ends, usize, Vec<(CellsOut<'py>, Values<'py>)>);

/// Labels, each cluster's compactness and scale, the box, all scales and the most rounds.
type Clusters<'py> = (Bound<'py, PyArray1<i32>>, Values<'py>, Vec<usize>, Ends, Vec<usize>, usize);

fn rules_of((min_cell_weight, min_move, max_iter, tol): RulesArg) -> Rules {
    Rules { min_cell_weight, min_move, max_iter, tol }
}

/// Shrinks rows.
#[pyfunction]
pub(crate) fn shrink<'py>(
    py: Python<'py>,
    matrix: MatrixArg<'py>,
    weights: WeightsArg<'py>,
    grid: (Option<Ends>, Option<usize>),
    rules: RulesArg,
    job: Job<'py>,
) -> PyResult<Fit<'py>> {
    let (view, weights) = (matrix.view()?, weights_of(&weights)?);
    let fit = job.run(py, |context| {
        Shrinking { bounds: extents_of(grid.0)?, n_cells: grid.1, rules: rules_of(rules) }.fit(
            &view.check(context)?,
            weights,
            context,
        )
    })?;
    let Shrinker { n_cells, extents, rounds, .. } = fit.shrinker;
    let rounds = rounds.into_iter().map(|r| Ok((cells_out(py, r.cells)?, r.sums.into_pyarray(py))));
    let (rows, movement) = (matrix_of(py, fit.rows, view.width)?, fit.movement.into_pyarray(py));
    Ok((rows, movement, extents.ends().to_vec(), n_cells, rounds.collect::<PyResult<_>>()?))
}

/// Moves rows by the rounds of a fit.
#[pyfunction]
pub(crate) fn shrink_again<'py>(
    py: Python<'py>,
    matrix: MatrixArg<'py>,
    grid: (Ends, usize),
    rules: RulesArg,
    rounds: Vec<(CellsArg<'py>, Input1<'py, f64>)>,
    job: Job<'py>,
) -> PyResult<Positions<'py>> {
    let view = matrix.view()?;
    let rounds = rounds.iter().map(|(cells, sums)| Ok((unchecked_cells(cells)?, sums.as_slice()?)));
    let rounds = rounds.collect::<PyResult<Vec<_>>>()?;
    let rows = job.run(py, |context| {
        let rounds = rounds.into_iter().map(|((coordinates, width), sums)| {
            Ok(Round { cells: Cells::new(coordinates.to_vec(), width)?, sums: sums.to_vec() })
        });
        let (extents, rounds) = (Extents::new(grid.0)?, rounds.collect::<coterie::Result<_>>()?);
        Shrinker { n_cells: grid.1, extents, rules: rules_of(rules), rounds }
            .transform(&view.check(context)?, context)
    })?;
    matrix_of(py, rows, view.width)
}

/// Clusters rows by shrinking them at several scales.
#[pyfunction]
pub(crate) fn shrinking_clusters<'py>(
    py: Python<'py>,
    matrix: MatrixArg<'py>,
    weights: WeightsArg<'py>,
    grid: (Option<Ends>, Option<Vec<usize>>),
    rules: RulesArg,
    min_cluster_size: Option<f64>,
    job: Job<'py>,
) -> PyResult<Clusters<'py>> {
    let (view, weights, rules) = (matrix.view()?, weights_of(&weights)?, rules_of(rules));
    let fit = job.run(py, |context| {
        ShrinkingClustering {
            bounds: extents_of(grid.0)?,
            n_cells: grid.1,
            min_cluster_size,
            rules,
        }
        .fit(&view.check(context)?, weights, context)
    })?;
    let (labels, compactness) = (fit.labels.into_pyarray(py), fit.compactness.into_pyarray(py));
    Ok((labels, compactness, fit.found_at, fit.extents.ends().to_vec(), fit.n_cells, fit.n_iter))
}

/// The rows, with a box mapped to the unit cube.
#[pyfunction]
pub(crate) fn in_unit_cube<'py>(
    py: Python<'py>,
    matrix: MatrixArg<'py>,
    ends: Ends,
    job: Job<'py>,
) -> PyResult<Positions<'py>> {
    let view = matrix.view()?;
    let rows = job.run(py, |context| {
        shrinking::in_unit_cube(&view.check(context)?, &Extents::new(ends)?, context)
    })?;
    matrix_of(py, rows, view.width)
}
