//! Sequential learning.

use coterie::data::Weights;
use coterie::model::online::{self, Online, Order, Rule, Schedule};
use numpy::{IntoPyArray, PyArray1, PyArray2};
use pyo3::prelude::*;

use crate::convert::{MatrixArg, WeightsArg, matrix_of, weights_of};
use crate::input::Input1;
use crate::job::Job;

#[derive(FromPyObject)]
pub(crate) enum OrderArg<'py> {
    Seed(u64),
    Listed(Input1<'py, u32>),
}

#[derive(FromPyObject)]
pub(crate) enum RuleArg {
    /// The leak, whether wins are a handicap, and whether the form is the binary one.
    Competition(f64, bool, bool),
    /// The shape, whether it is hexagonal, and the first and last radius.
    Map((usize, usize), bool, (f64, f64)),
}

type Numbers<'py> = Bound<'py, PyArray1<f64>>;

type State<'py> = (MatrixArg<'py>, Input1<'py, f64>);
type Learned<'py> = (Bound<'py, PyArray2<f64>>, Numbers<'py>);

/// The units and their wins after one pass. `data` is the rows and their weights, and `state` the
/// units and their wins. `order` is a seed, `uint32` rows, or none for the stored order. `rate` is
/// a start and an end, or none for `1 / wins`.
#[pyfunction]
pub(crate) fn online_pass<'py>(
    py: Python<'py>,
    data: (MatrixArg<'py>, WeightsArg<'py>),
    state: State<'py>,
    order: Option<OrderArg<'py>>,
    rate: Option<(f64, f64)>,
    rule: RuleArg,
    job: Job<'py>,
) -> PyResult<Learned<'py>> {
    Ok(online_passes(py, data, vec![(state, order)], rate, rule, job)?.remove(0))
}

/// A pass for each of some groups of units, side by side.
#[pyfunction]
pub(crate) fn online_passes<'py>(
    py: Python<'py>,
    data: (MatrixArg<'py>, WeightsArg<'py>),
    groups: Vec<(State<'py>, Option<OrderArg<'py>>)>,
    rate: Option<(f64, f64)>,
    rule: RuleArg,
    job: Job<'py>,
) -> PyResult<Vec<Learned<'py>>> {
    let schedule = |(start, end)| Schedule { start, end };
    let (rule, binary) = match rule {
        RuleArg::Competition(_, true, binary) => (Rule::FrequencySensitive, binary),
        RuleArg::Competition(0.0, _, binary) => (Rule::Winner, binary),
        RuleArg::Competition(leak, _, binary) => (Rule::Leaky(leak), binary),
        RuleArg::Map(shape, hexagonal, radius) => {
            (Rule::Map { shape, hexagonal, radius: schedule(radius) }, false)
        }
    };
    let mut passes = Vec::new();
    for ((units, wins), order) in &groups {
        let order = match order {
            None => Order::Stored,
            Some(OrderArg::Seed(seed)) => Order::Shuffled(*seed),
            Some(OrderArg::Listed(rows)) => Order::Listed(rows.as_slice()?),
        };
        let online = Online { order, rate: rate.map(schedule), rule, binary };
        passes.push((online, units.view()?, wins.as_slice()?));
    }
    let (rows, weights) = (data.0.view()?, weights_of(&data.1)?);
    let learned = job.run(py, |context| {
        let matrix = rows.check(context)?;
        context.map(passes.into_iter(), |(online, units, wins)| {
            let units = units.check(context).map_err(|error| error.within("init"))?;
            online.pass(&matrix, weights, (&units, wins), context)
        })
    })?;
    learned
        .into_iter()
        .map(|group| Ok((matrix_of(py, group.units, rows.width)?, group.wins.into_pyarray(py))))
        .collect()
}

/// Each row's winner, and its squared distance or, if `binary`, its `1 - w · x`.
#[pyfunction]
pub(crate) fn winning_units<'py>(
    py: Python<'py>,
    matrix: MatrixArg<'py>,
    units: MatrixArg<'py>,
    binary: bool,
    job: Job<'py>,
) -> PyResult<(Bound<'py, PyArray1<i32>>, Numbers<'py>)> {
    let (rows, units) = (matrix.view()?, units.view()?);
    let (winners, scores) = job.run(py, |context| {
        online::winners(&rows.check(context)?, &units.check(context)?, binary, context)
    })?;
    Ok((winners.into_pyarray(py), scores.into_pyarray(py)))
}

/// Fails unless these are usable weights of `n_rows` rows.
#[pyfunction]
pub(crate) fn check_weights(
    py: Python<'_>,
    weights: WeightsArg<'_>,
    n_rows: usize,
    job: Job<'_>,
) -> PyResult<()> {
    let weights = weights_of(&weights)?;
    job.run(py, |_| Weights::new(weights, n_rows).map(drop))
}
