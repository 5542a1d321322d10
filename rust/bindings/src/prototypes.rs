//! k-modes and k-prototypes.

use coterie::partitioning::{Balance, KPrototypes, MixedRows, PrototypeModel, Seeding};
use numpy::ndarray::{Array2, ShapeBuilder};
use numpy::{Element, IntoPyArray, PyArray1, PyArray2, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::convert::{WeightsArg, labels_of, matrix_of, weights_of};
use crate::input::Input2;
use crate::job::Job;

/// Column-major numbers and codes.
#[derive(FromPyObject)]
pub(crate) struct RowsArg<'py>(Input2<'py, f64>, Input2<'py, i32>);

#[derive(Clone, Copy)]
struct RowsView<'a>(usize, &'a [f64], &'a [i32]);

impl RowsArg<'_> {
    fn view(&self) -> PyResult<RowsView<'_>> {
        let Self(numbers, codes) = self;
        if !numbers.is_fortran_contiguous() || !codes.is_fortran_contiguous() {
            return Err(PyValueError::new_err("numbers and codes must be column-major"));
        }
        Ok(RowsView(numbers.shape()[0], numbers.as_slice()?, codes.as_slice()?))
    }
}

impl<'a> RowsView<'a> {
    fn check(self, levels: &'a [usize]) -> coterie::Result<MixedRows<'a>> {
        MixedRows::new(self.0, self.1, self.2, levels)
    }
}

/// The levels of each column of codes, the prototypes, and the offsets, scales and gamma.
#[derive(FromPyObject)]
pub(crate) struct ModelArg<'py>(Vec<usize>, RowsArg<'py>, (Vec<f64>, Vec<f64>, f64));

impl ModelArg<'_> {
    /// Runs `work` on the model and the rows.
    fn apply<T: Send>(
        self,
        py: Python<'_>,
        rows: &RowsArg<'_>,
        job: &Job<'_>,
        work: impl FnOnce(&PrototypeModel, MixedRows<'_>, &coterie::Context) -> coterie::Result<T>
        + Send,
    ) -> PyResult<T> {
        let Self(levels, prototypes, (offsets, scales, gamma)) = self;
        let (rows, prototypes) = (rows.view()?, prototypes.view()?);
        job.run(py, |context| {
            let prototypes = prototypes.check(&levels)?.to_prototypes();
            let model = PrototypeModel { prototypes, balance: Balance { offsets, scales, gamma } };
            work(&model, rows.check(&levels)?, context)
        })
    }
}

/// The prototypes, their offsets, scales and gamma, labels, inertia, rounds, and the blank rows.
type Fit<'py> = (
    (Bound<'py, PyArray2<f64>>, Bound<'py, PyArray2<i32>>),
    (Vec<f64>, Vec<f64>, f64),
    Bound<'py, PyArray1<i32>>,
    f64,
    usize,
    usize,
);

fn column_major<'py, T: Element + Copy>(py: Python<'py>, rows: &[&[T]]) -> Bound<'py, PyArray2<T>> {
    let shape = (rows.len(), rows.first().map_or(0, |row| row.len()));
    Array2::from_shape_fn(shape.f(), |(row, column)| rows[row][column]).into_pyarray(py)
}

/// Fits k-prototypes from the given prototypes, or else by the named rule.
#[pyfunction]
pub(crate) fn kprototypes<'py>(
    py: Python<'py>,
    table: (RowsArg<'py>, Vec<usize>),
    weights: WeightsArg<'py>,
    start: (Option<RowsArg<'py>>, String, u64),
    limits: (usize, usize, usize, f64),
    balance: (Option<f64>, bool),
    job: Job<'py>,
) -> PyResult<Fit<'py>> {
    let ((given, rule, seed), (n_clusters, n_init, max_iter, tol)) = (start, limits);
    let (rows, levels, (gamma, standardize)) = (table.0.view()?, &table.1, balance);
    let (given, weights) = (given.as_ref().map(RowsArg::view).transpose()?, weights_of(&weights)?);
    let fit = job.run(py, |context| {
        let seeding = match (given, rule.as_str()) {
            (Some(given), _) => Seeding::Given(given.check(levels)?.to_prototypes()),
            (_, "cao") => Seeding::Cao,
            (_, "huang") => Seeding::Huang,
            (_, "random") => Seeding::Random,
            (_, "k-means++") => Seeding::PlusPlus,
            _ => Seeding::Auto,
        };
        let method =
            KPrototypes { n_clusters, seeding, n_init, max_iter, tol, gamma, standardize, seed };
        method.fit(rows.check(levels)?, weights, context)
    })?;
    let PrototypeModel { prototypes, balance: Balance { offsets, scales, gamma } } = fit.model;
    let (numbers, codes): (Vec<_>, Vec<_>) =
        prototypes.iter().map(|each| (&each.numbers[..], &each.codes[..])).unzip();
    let (prototypes, labels) =
        ((column_major(py, &numbers), column_major(py, &codes)), labels_of(py, fit.labels));
    Ok((prototypes, (offsets, scales, gamma), labels, fit.inertia, fit.n_iter, fit.n_blank_rows))
}

/// The nearest prototype of each row, and the inertia around them.
#[pyfunction]
pub(crate) fn nearest_prototypes<'py>(
    py: Python<'py>,
    rows: RowsArg<'py>,
    model: ModelArg<'py>,
    weights: WeightsArg<'py>,
    job: Job<'py>,
) -> PyResult<(Bound<'py, PyArray1<i32>>, f64)> {
    let weights = weights_of(&weights)?;
    let (labels, inertia) = model
        .apply(py, &rows, &job, |model, rows, context| model.assign(rows, weights, context))?;
    Ok((labels_of(py, labels), inertia))
}

/// The cost between each row and each prototype.
#[pyfunction]
pub(crate) fn prototype_costs<'py>(
    py: Python<'py>,
    rows: RowsArg<'py>,
    model: ModelArg<'py>,
    job: Job<'py>,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let count = model.1.view()?.0;
    matrix_of(py, model.apply(py, &rows, &job, PrototypeModel::costs)?, count)
}
