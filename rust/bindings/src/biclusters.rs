//! What the pattern methods share: their matrix, their results, and a search that can be paused.

use coterie::Context;
use coterie::data::Rows;
use coterie::pattern::{Biclusters, Lists, Stream, Values};
use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;

use crate::convert::{MatrixView, labels_of};
use crate::input::Input1;
use crate::job::Job;

/// The members of some lists, and where each list ends.
type ListsOut<'py> = (Bound<'py, PyArray1<i32>>, Bound<'py, PyArray1<i64>>);
type ListsArg<'py> = (Input1<'py, i32>, Input1<'py, i64>);

/// The lists of rows, and those of columns.
pub(crate) type BiclustersOut<'py> = (ListsOut<'py>, ListsOut<'py>);

pub(crate) fn biclusters_out(py: Python<'_>, biclusters: Biclusters) -> BiclustersOut<'_> {
    let out = |lists: Lists| {
        let (members, ends) = lists.into_parts();
        let ends: Vec<_> = ends.into_iter().map(|end| end as i64).collect();
        (labels_of(py, members), ends.into_pyarray(py))
    };
    let (rows, columns) = biclusters.into_lists();
    (out(rows), out(columns))
}

impl MatrixView<'_> {
    /// The checked values, in which NaN is a missing cell.
    pub(crate) fn pattern_values(self, context: &Context) -> coterie::Result<Values> {
        let Self { values, layout, len, width } = self;
        Values::new(Rows { values, layout, len, width, maps: None }, context)
    }
}

/// A search under way.
#[pyclass(module = "coterie._core")]
pub(crate) struct BiclusterStream(pub Box<dyn Stream>);

#[pymethods]
impl BiclusterStream {
    fn next_batch<'py>(
        &mut self,
        py: Python<'py>,
        job: Job<'py>,
    ) -> PyResult<Option<BiclustersOut<'py>>> {
        let batch = job.run(py, |context| self.0.next_batch(context))?;
        Ok(batch.map(|batch| biclusters_out(py, batch)))
    }

    fn gather<'py>(
        &mut self,
        py: Python<'py>,
        limit: Option<usize>,
        job: Job<'py>,
    ) -> PyResult<(BiclustersOut<'py>, bool)> {
        let limit = limit.unwrap_or(usize::MAX);
        let (found, is_complete) = job.run(py, |context| self.0.gather(limit, context))?;
        Ok((biclusters_out(py, found), is_complete))
    }
}

/// The places of the biclusters that an overlap filter keeps.
#[pyfunction]
pub(crate) fn without_overlap<'py>(
    py: Python<'py>,
    lists: (ListsArg<'py>, ListsArg<'py>),
    shape: (usize, usize),
    max_overlap: f64,
    job: Job<'py>,
) -> PyResult<Bound<'py, PyArray1<usize>>> {
    let rows = (lists.0.0.as_slice()?, lists.0.1.as_slice()?);
    let columns = (lists.1.0.as_slice()?, lists.1.1.as_slice()?);
    let checked = |(members, ends): (&[i32], &[i64]), limit| {
        let members = members.iter().map(|&member| member as u32).collect();
        Lists::new(members, ends.iter().map(|&end| end as usize).collect(), limit)
    };
    let kept = job.run(py, |context| {
        Biclusters::new(checked(rows, shape.0)?, checked(columns, shape.1)?)?
            .without_overlap(max_overlap, context)
    })?;
    Ok(kept.into_pyarray(py))
}

/// Fails unless a table of this many marks would fit in memory.
#[pyfunction]
pub(crate) fn reserve_indicators(py: Python<'_>, cells: usize, job: Job<'_>) -> PyResult<()> {
    let work = "a mark for every row or column of every bicluster";
    job.run(py, |context| context.reserve(cells, work, "use biclusters_ or get_indices"))
}
