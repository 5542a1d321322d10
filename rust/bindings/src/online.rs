//! Sequential learning.

use coterie::model::online::{self, Online, Order, Rule, Schedule};
use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::convert::{MatrixArg, WeightsArg, labels_of, matrix_of, weights_of};
use crate::job::Job;

#[derive(FromPyObject)]
pub(crate) enum OrderArg<'py> {
    Seed(u64),
    Listed(PyReadonlyArray1<'py, u32>),
}

#[derive(FromPyObject)]
pub(crate) enum RuleArg {
    /// The leak, whether wins are a handicap, and whether the form is the binary one.
    Competition(f64, bool, bool),
    /// The shape, whether it is hexagonal, and the first and last radius.
    Map((usize, usize), bool, (f64, f64)),
}

type Numbers<'py> = Bound<'py, PyArray1<f64>>;

/// The units and their wins after one pass. `data` is the rows and their weights, and `state` the
/// units and their wins. `order` is a seed, `uint32` rows, or none for the stored order. `rate` is
/// a start and an end, or none for `1 / wins`.
#[pyfunction]
pub(crate) fn online_pass<'py>(
    py: Python<'py>,
    data: (MatrixArg<'py>, WeightsArg<'py>),
    state: (MatrixArg<'py>, PyReadonlyArray1<'py, f64>),
    order: Option<OrderArg<'py>>,
    rate: Option<(f64, f64)>,
    rule: RuleArg,
    job: Job<'py>,
) -> PyResult<(Bound<'py, PyArray2<f64>>, Numbers<'py>)> {
    let schedule = |(start, end)| Schedule { start, end };
    let order = match &order {
        None => Order::Stored,
        Some(OrderArg::Seed(seed)) => Order::Shuffled(*seed),
        Some(OrderArg::Listed(rows)) => Order::Listed(rows.as_slice()?),
    };
    let (rule, binary) = match rule {
        RuleArg::Competition(_, true, binary) => (Rule::FrequencySensitive, binary),
        RuleArg::Competition(0.0, _, binary) => (Rule::Winner, binary),
        RuleArg::Competition(leak, _, binary) => (Rule::Leaky(leak), binary),
        RuleArg::Map(shape, hexagonal, radius) => {
            (Rule::Map { shape, hexagonal, radius: schedule(radius) }, false)
        }
    };
    let online = Online { order, rate: rate.map(schedule), rule, binary };
    let (rows, weights) = (data.0.view()?, weights_of(&data.1)?);
    let (units, wins) = (state.0.view()?, state.1.as_slice()?);
    let learned = job.run(py, |context| {
        let units = units.check(context).map_err(|error| error.within("init"))?;
        online.pass(&rows.check(context)?, weights, (&units, wins), context)
    })?;
    Ok((matrix_of(py, learned.units, rows.width)?, learned.wins.into_pyarray(py)))
}

/// For each row, the unit with the greatest dot product, and that product.
#[pyfunction]
pub(crate) fn strongest_units<'py>(
    py: Python<'py>,
    matrix: MatrixArg<'py>,
    units: MatrixArg<'py>,
    job: Job<'py>,
) -> PyResult<(Bound<'py, PyArray1<i32>>, Numbers<'py>)> {
    let (rows, units) = (matrix.view()?, units.view()?);
    let (winners, products) = job.run(py, |context| {
        online::strongest_units(&rows.check(context)?, &units.check(context)?, context)
    })?;
    Ok((labels_of(py, winners), products.into_pyarray(py)))
}
