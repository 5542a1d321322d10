//! k-modes and k-prototypes.

use coterie::Error;
use coterie::partitioning::{
    Balance, KPrototypes, KPrototypesFit, MixedRows, Prototype, PrototypeModel, PrototypeTally,
    Seeding, Summary,
};
use numpy::ndarray::{Array2, ShapeBuilder};
use numpy::{Element, IntoPyArray, PyArray1, PyArray2, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::convert::{WeightsArg, labels_of, matrix_of, weights_of};
use crate::input::{Input1, Input2};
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

/// Column-major numbers and codes.
type Rows<'py> = (Bound<'py, PyArray2<f64>>, Bound<'py, PyArray2<i32>>);

/// Offsets, scales and gamma.
type Scaling = (Vec<f64>, Vec<f64>, f64);

/// The prototypes, their scaling, labels, inertia, rounds, and the blank rows.
type Fit<'py> = (Rows<'py>, Scaling, Bound<'py, PyArray1<i32>>, f64, usize, usize);

/// The given prototypes or else a rule, and the seed; the clusters, runs, rounds and tolerance;
/// and gamma, and whether to standardize.
#[derive(FromPyObject)]
pub(crate) struct Settings<'py>(
    (Option<RowsArg<'py>>, String, u64),
    (usize, usize, usize, f64),
    (Option<f64>, bool),
);

impl Settings<'_> {
    /// Runs `work` with the method that these describe.
    fn fit<'py>(
        self,
        py: Python<'py>,
        levels: &[usize],
        job: &Job<'_>,
        work: impl FnOnce(&KPrototypes, &coterie::Context) -> coterie::Result<KPrototypesFit> + Send,
    ) -> PyResult<Fit<'py>> {
        let Self((given, rule, seed), (n_clusters, n_init, max_iter, tol), (gamma, standardize)) =
            self;
        let given = given.as_ref().map(RowsArg::view).transpose()?;
        let fit = job.run(py, |context| {
            let seeding = match (given, rule.as_str()) {
                (Some(given), _) => Seeding::Given(given.check(levels)?.to_prototypes()),
                (_, "cao") => Seeding::Cao,
                (_, "huang") => Seeding::Huang,
                (_, "random") => Seeding::Random,
                (_, "k-means++") => Seeding::PlusPlus,
                _ => Seeding::Auto,
            };
            let method = KPrototypes {
                n_clusters,
                seeding,
                n_init,
                max_iter,
                tol,
                gamma,
                standardize,
                seed,
            };
            work(&method, context)
        })?;
        let ((prototypes, scaling), labels) = (model_of(py, &fit.model), labels_of(py, fit.labels));
        Ok((prototypes, scaling, labels, fit.inertia, fit.n_iter, fit.n_blank_rows))
    }
}

fn model_of<'py>(py: Python<'py>, model: &PrototypeModel) -> (Rows<'py>, Scaling) {
    let Balance { offsets, scales, gamma } = model.balance.clone();
    let (numbers, codes): (Vec<_>, Vec<_>) =
        model.prototypes.iter().map(|each| (&each.numbers[..], &each.codes[..])).unzip();
    ((column_major(py, &numbers), column_major(py, &codes)), (offsets, scales, gamma))
}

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
    settings: Settings<'py>,
    job: Job<'py>,
) -> PyResult<Fit<'py>> {
    let (rows, levels, weights) = (table.0.view()?, &table.1, weights_of(&weights)?);
    settings
        .fit(py, levels, &job, |method, context| method.fit(rows.check(levels)?, weights, context))
}

type Floats<'py> = Bound<'py, PyArray1<f64>>;
type FloatsArg<'py> = Input1<'py, f64>;

/// The means, deviations and totals of the numbers, and the frequencies in each column of words.
type Statistics<T> = (T, T, T, Vec<T>);

/// The means, totals, counts and sizes; the inertia; and the greatest cost with its row.
type Tallied<T> = (T, T, T, T, f64, Option<(f64, Vec<f64>, Vec<i32>)>);

fn floats(values: &FloatsArg<'_>) -> Vec<f64> {
    values.as_array().to_vec()
}

/// Fits k-prototypes to rows in parts, of which `table` is a sample and `whole` the merged summary
/// and the count. `tally(prototypes, scaling, sets)` merges `prototype_tallies` over them.
#[pyfunction]
pub(crate) fn kprototypes_of_parts<'py>(
    py: Python<'py>,
    table: (RowsArg<'py>, Vec<usize>),
    weights: WeightsArg<'py>,
    settings: Settings<'py>,
    whole: (Statistics<FloatsArg<'py>>, usize),
    tally: Py<PyAny>,
    job: Job<'py>,
) -> PyResult<Fit<'py>> {
    let (rows, levels, weights) = (table.0.view()?, &table.1, weights_of(&weights)?);
    let ((means, deviations, totals, frequencies), n_rows) = whole;
    let moments = (floats(&means), floats(&deviations), floats(&totals));
    let summary = Summary::from_parts(moments, frequencies.iter().map(floats).collect());
    let pass = |model: &PrototypeModel, sets: &[usize]| {
        let tallies = Python::attach(|py| -> PyResult<Vec<PrototypeTally>> {
            let (prototypes, scaling) = model_of(py, model);
            let found = tally.bind(py).call1((prototypes, scaling, sets))?;
            Ok(found.extract::<Vec<Tallied<FloatsArg<'_>>>>()?.into_iter().map(tally_of).collect())
        });
        tallies.map_err(|error| Error::Callback(Box::new(error)))
    };
    settings.fit(py, levels, &job, |method, context| {
        method.fit_parts((rows.check(levels)?, weights), (summary, n_rows), &pass, context)
    })
}

fn tally_of(
    (means, totals, counts, sizes, inertia, costliest): Tallied<FloatsArg<'_>>,
) -> PrototypeTally {
    let [means, totals, counts, sizes] = [means, totals, counts, sizes].map(|each| floats(&each));
    let costliest = costliest.map(|(cost, numbers, codes)| (cost, Prototype { numbers, codes }));
    PrototypeTally { means, totals, counts, sizes, inertia, costliest }
}

/// The statistics of the columns of one part.
#[pyfunction]
pub(crate) fn prototype_summary<'py>(
    py: Python<'py>,
    table: (RowsArg<'py>, Vec<usize>),
    weights: WeightsArg<'py>,
    job: Job<'py>,
) -> PyResult<Statistics<Floats<'py>>> {
    let (rows, levels, weights) = (table.0.view()?, &table.1, weights_of(&weights)?);
    let Summary { centre, deviations, totals, frequencies } =
        job.run(py, |context| Summary::of(&rows.check(levels)?, weights, context))?;
    let array = |values: Vec<f64>| values.into_pyarray(py);
    let frequencies = frequencies.into_iter().map(array).collect();
    Ok((array(centre.numbers), array(deviations), array(totals), frequencies))
}

/// What one part comes to under each set of prototypes. The model holds the sets in turn.
#[pyfunction]
pub(crate) fn prototype_tallies<'py>(
    py: Python<'py>,
    rows: RowsArg<'py>,
    model: ModelArg<'py>,
    sets: Vec<usize>,
    weights: WeightsArg<'py>,
    job: Job<'py>,
) -> PyResult<Vec<Tallied<Floats<'py>>>> {
    let weights = weights_of(&weights)?;
    let tallies = model.apply(py, &rows, &job, |model, rows, context| {
        model.tallies(rows, weights, &sets, context)
    })?;
    let tallied = |PrototypeTally { means, totals, counts, sizes, inertia, costliest }| {
        let [means, totals, counts, sizes] =
            [means, totals, counts, sizes].map(|each| each.into_pyarray(py));
        let costliest = costliest.map(|(cost, row)| (cost, row.numbers, row.codes));
        (means, totals, counts, sizes, inertia, costliest)
    };
    Ok(tallies.into_iter().map(tallied).collect())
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
