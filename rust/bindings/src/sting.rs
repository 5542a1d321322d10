//! STING.

use coterie::grid::sting::{
    self, CellTable, Census, Condition, Distribution, Grid, Index, Point, Query, Sting, Summary,
    Survey,
};
use coterie::{Context, Error};
use numpy::{IntoPyArray, PyArray1, PyArray2};
use pyo3::prelude::*;

use crate::convert::{MatrixArg, WeightsArg, matrix_of, weights_of};
use crate::input::{Input1, Input2};
use crate::job::Job;

type Flat<'py, T> = Bound<'py, PyArray1<T>>;
type Table<'py> = Bound<'py, PyArray2<f64>>;

/// The position columns, their bounds, and the depth.
type GridParts = (Vec<usize>, Vec<(f64, f64)>, u32);
/// The same, where any may be left to the rows.
type GridChoice = (Option<Vec<usize>>, Option<Vec<(f64, f64)>>, Option<u32>);
/// The number of each column's type of distribution, if it is given, and the conflict limit.
type Typing = (Vec<Option<usize>>, f64);
/// Counts; the mean, deviation, minimum and maximum of each attribute; and the types.
type Statistics<'py> = (Flat<'py, f64>, Flat<'py, f64>, Flat<'py, u8>);
/// Coordinates and statistics.
type Cells<'py> = (Flat<'py, u32>, Statistics<'py>);
/// The leaves with their keys, regions and shares; the regions; the density; the cells visited.
type Regions<'py> =
    (Cells<'py>, (Flat<'py, i64>, Flat<'py, i32>, Table<'py>), Statistics<'py>, f64, usize);

#[derive(FromPyObject)]
struct QueryArg {
    density: Option<f64>,
    min_area: f64,
    conditions: Vec<(usize, (f64, f64))>,
    share: f64,
    confidence: f64,
    start_level: u32,
    exact: bool,
    diagonal: bool,
}

fn settings((position, bounds, depth): GridChoice, (types, conflict_limit): Typing) -> Sting {
    let of_number = |number: Option<usize>| Distribution::ALL.get(number?).copied();
    let distributions = types.into_iter().map(of_number).collect();
    Sting { position, bounds, depth, distributions, conflict_limit }
}

fn statistics<'py>(py: Python<'py>, counts: Vec<f64>, summaries: &[Summary]) -> Statistics<'py> {
    let numbers = summaries.iter().flat_map(|own| [own.mean, own.deviation, own.min, own.max]);
    let types = summaries.iter().map(|own| own.distribution as u8);
    (counts.into_pyarray(py), PyArray1::from_iter(py, numbers), PyArray1::from_iter(py, types))
}

fn cells(py: Python<'_>, table: CellTable) -> Cells<'_> {
    (table.coordinates.into_pyarray(py), statistics(py, table.counts, &table.summaries))
}

/// A hierarchy of cells. It never changes: updates return a new one.
#[pyclass(frozen, module = "coterie._core")]
pub(crate) struct StingIndex(Index);

#[pymethods]
impl StingIndex {
    /// An index that holds no rows yet.
    #[new]
    fn new<'py>(
        py: Python<'py>,
        width: usize,
        grid: GridParts,
        typing: Typing,
        job: Job<'py>,
    ) -> PyResult<Self> {
        let settings = settings((None, None, None), typing);
        job.run(py, |context| {
            context.reserve(width.saturating_mul(32), "an index", "use fewer columns")?;
            settings.empty(Grid::new(grid.0, grid.1, grid.2)?, width).map(Self)
        })
    }

    #[staticmethod]
    fn fit<'py>(
        py: Python<'py>,
        rows: MatrixArg<'py>,
        weights: WeightsArg<'py>,
        grid: GridChoice,
        typing: Typing,
        job: Job<'py>,
    ) -> PyResult<Self> {
        let (rows, weights, settings) =
            (rows.view()?, weights_of(&weights)?, settings(grid, typing));
        job.run(py, |context| settings.fit(&rows.check(context)?, weights, context).map(Self))
    }

    fn grid(&self) -> GridParts {
        let grid = self.0.grid();
        (grid.position().to_vec(), grid.bounds().to_vec(), grid.depth())
    }

    fn insert<'py>(
        &self,
        py: Python<'py>,
        rows: MatrixArg<'py>,
        weights: WeightsArg<'py>,
        may_grow: bool,
        job: Job<'py>,
    ) -> PyResult<Self> {
        let (rows, weights) = (rows.view()?, weights_of(&weights)?);
        job.run(py, |context| {
            self.0.insert(&rows.check(context)?, weights, may_grow, context).map(Self)
        })
    }

    fn delete<'py>(
        &self,
        py: Python<'py>,
        rows: MatrixArg<'py>,
        weights: WeightsArg<'py>,
        job: Job<'py>,
    ) -> PyResult<Self> {
        let (rows, weights) = (rows.view()?, weights_of(&weights)?);
        job.run(py, |context| self.0.delete(&rows.check(context)?, weights, context).map(Self))
    }

    fn is_like(&self, other: &Self) -> bool {
        self.0.is_like(&other.0)
    }

    fn merge<'py>(&self, py: Python<'py>, other: &Self, job: Job<'py>) -> PyResult<Self> {
        job.run(py, |context| self.0.merge(&other.0, context).map(Self))
    }

    fn rows<'py>(&self, py: Python<'py>, job: Job<'py>) -> PyResult<(Table<'py>, Flat<'py, f64>)> {
        let (values, weights) = job.run(py, |context| self.0.rows(context))?;
        Ok((matrix_of(py, values, self.0.width())?, weights.into_pyarray(py)))
    }

    fn keeps_rows(&self) -> bool {
        self.0.keeps_rows()
    }

    fn sums<'py>(&self, py: Python<'py>) -> PyResult<(Table<'py>, Flat<'py, f64>)> {
        let (records, copies) = py.detach(|| self.0.sums());
        Ok((matrix_of(py, records, self.0.record_len())?, copies.into_pyarray(py)))
    }

    fn of_sums<'py>(
        &self,
        records: Input2<'py, f64>,
        copies: Input1<'py, f64>,
        job: Job<'py>,
    ) -> PyResult<Self> {
        let (py, records, copies) = (records.py(), records.as_slice()?, copies.as_slice()?);
        job.run(py, |context| self.0.of_sums(records, copies, context).map(Self))
    }

    fn cells<'py>(&self, py: Python<'py>, level: u32, job: Job<'py>) -> PyResult<Cells<'py>> {
        Ok(cells(py, job.run(py, |_| self.0.cells(level))?))
    }

    fn query<'py>(
        &self,
        py: Python<'py>,
        query: QueryArg,
        job: Job<'py>,
    ) -> PyResult<Regions<'py>> {
        let QueryArg { density, min_area, share, confidence, start_level, exact, diagonal, .. } =
            query;
        let condition = |(attribute, range)| Condition { attribute, range };
        let conditions = query.conditions.into_iter().map(condition).collect();
        let query = Query {
            density,
            min_area,
            conditions,
            share,
            confidence,
            start_level,
            exact,
            diagonal,
        };
        let found = job.run(py, |context| self.0.query(&query, context))?;
        let shares = matrix_of(py, found.leaf_shares.into_flattened(), 2)?;
        Ok((
            cells(py, found.leaves),
            (found.leaf_keys.into_pyarray(py), found.leaf_regions.into_pyarray(py), shares),
            statistics(py, found.counts, &found.summaries),
            found.density,
            found.n_visited,
        ))
    }
}

/// The bins that test the types of an index's leaves, while a partition is counted in them.
#[pyclass(module = "coterie._core")]
pub(crate) struct StingCensus(Census);

#[pymethods]
impl StingCensus {
    #[new]
    fn new<'py>(py: Python<'py>, index: &StingIndex, job: Job<'py>) -> PyResult<Self> {
        job.run(py, |context| Census::new(&index.0, context).map(Self))
    }

    fn read<'py>(
        &mut self,
        py: Python<'py>,
        rows: MatrixArg<'py>,
        weights: WeightsArg<'py>,
        job: Job<'py>,
    ) -> PyResult<()> {
        let (rows, weights) = (rows.view()?, weights_of(&weights)?);
        job.run(py, |context| self.0.read(&rows.check(context)?, weights, context))
    }

    fn observed<'py>(&self, py: Python<'py>) -> Flat<'py, f64> {
        PyArray1::from_slice(py, &self.0.observed)
    }

    fn typed<'py>(
        &self,
        index: &StingIndex,
        observed: Input1<'py, f64>,
        job: Job<'py>,
    ) -> PyResult<StingIndex> {
        let (py, observed) = (observed.py(), observed.as_slice()?);
        job.run(py, |context| self.0.typed(&index.0, observed, context).map(StingIndex))
    }
}

/// Rows in partitions: their number, each column's range, and a function that draws positions.
#[derive(FromPyObject)]
pub(crate) struct Partitioned(usize, Vec<(f64, f64)>, Py<PyAny>);

impl Survey for Partitioned {
    fn shape(&self) -> (usize, usize) {
        (self.0, self.1.len())
    }

    fn range(&self, column: usize) -> (f64, f64) {
        self.1[column]
    }

    fn draw(&self, position: &[usize], rate: f64, _: &Context) -> coterie::Result<Vec<Point>> {
        let drawn = Python::attach(|py| -> PyResult<_> {
            let points = self.2.bind(py).call1((position, rate))?;
            Ok(points.extract::<Input2<'_, f64>>()?.as_slice()?.as_chunks().0.to_vec())
        });
        drawn.map_err(|error| Error::Callback(Box::new(error)))
    }
}

/// The grid that a fit in memory would choose.
#[pyfunction]
pub(crate) fn sting_grid<'py>(
    py: Python<'py>,
    rows: Partitioned,
    grid: GridChoice,
    job: Job<'py>,
) -> PyResult<GridParts> {
    let settings = settings(grid, (Vec::new(), 0.0));
    let grid = job.run(py, |context| sting::grid_for(&settings, &rows, context))?;
    Ok((grid.position().to_vec(), grid.bounds().to_vec(), grid.depth()))
}

/// A share of the distinct positions, chosen by their hashes and padded to three columns.
#[pyfunction]
pub(crate) fn sting_draw<'py>(
    py: Python<'py>,
    rows: MatrixArg<'py>,
    weights: WeightsArg<'py>,
    wanted: (Vec<usize>, f64),
    job: Job<'py>,
) -> PyResult<Table<'py>> {
    let (rows, weights) = (rows.view()?, weights_of(&weights)?);
    let points = job.run(py, |context| {
        sting::draw_positions(&rows.check(context)?, weights, (&wanted.0, wanted.1), context)
    })?;
    matrix_of(py, points.into_flattened(), 3)
}

/// The region of each row, or -1, given the keys and the regions of a query's leaves.
#[pyfunction]
pub(crate) fn sting_labels<'py>(
    py: Python<'py>,
    rows: MatrixArg<'py>,
    grid: GridParts,
    leaves: (Input1<'py, i64>, Input1<'py, i32>),
    border: bool,
    job: Job<'py>,
) -> PyResult<Flat<'py, i32>> {
    let (rows, leaves) = (rows.view()?, (leaves.0.as_slice()?, leaves.1.as_slice()?));
    let labels = job.run(py, |context| {
        let grid = Grid::new(grid.0, grid.1, grid.2)?;
        sting::label_rows(&grid, leaves, &rows.check(context)?, border, context)
    })?;
    Ok(labels.into_pyarray(py))
}
