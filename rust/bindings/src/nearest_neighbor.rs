//! Threshold nearest-neighbour clustering.

use coterie::distance::Space;
use coterie::partitioning::{NearestNeighborClustering, Seen};
use coterie::{Context, Error, neighbors};
use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;

use crate::convert::SpaceArg;
use crate::input::Input1;
use crate::job::Job;

/// Some of the rows that a model has seen, indexed.
#[pyclass(frozen, module = "coterie._core")]
pub(crate) struct Segment(neighbors::Segment<'static>);

#[pymethods]
impl Segment {
    #[new]
    fn new(py: Python<'_>, rows: SpaceArg<'_>, threshold: f64, job: Job<'_>) -> PyResult<Self> {
        let view = rows.view()?;
        job.run(py, |context| {
            let rows = view.check(context)?.into_owned(context)?;
            let rows =
                rows.ok_or_else(|| Error::Data("precomputed distances have no rows".into()))?;
            neighbors::Segment::new(rows, threshold, context).map(Self)
        })
    }
}

/// The segments seen so far, their labels, and the number of clusters.
#[derive(FromPyObject)]
pub(crate) struct SeenArg<'py>(Vec<Bound<'py, Segment>>, Input1<'py, i32>, usize);

impl SeenArg<'_> {
    fn meet<T: Send>(
        &self,
        rows: &SpaceArg<'_>,
        job: Job<'_>,
        work: impl FnOnce(&Space<'_>, Seen<'_>, &Context<'_>) -> coterie::Result<T> + Send,
    ) -> PyResult<T> {
        let segments: Vec<_> = self.0.iter().map(|segment| &segment.get().0).collect();
        let seen = Seen { segments: &segments, labels: self.1.as_slice()?, n_clusters: self.2 };
        let view = rows.view()?;
        job.serial_if(rows.calls_python())
            .run(self.1.py(), |context| work(&view.check(context)?, seen, context))
    }
}

/// Labels, neighbours, their distances, and the number of clusters.
type Fit<'py> =
    (Bound<'py, PyArray1<i32>>, Bound<'py, PyArray1<i32>>, Bound<'py, PyArray1<f64>>, usize);

/// Clusters rows that follow those seen.
#[pyfunction]
pub(crate) fn nearest_neighbor_fit<'py>(
    py: Python<'py>,
    rows: SpaceArg<'py>,
    seen: SeenArg<'py>,
    threshold: f64,
    job: Job<'py>,
) -> PyResult<Fit<'py>> {
    let model = NearestNeighborClustering { threshold };
    let fit = seen.meet(&rows, job, |rows, seen, context| model.fit(rows, seen, context))?;
    Ok((
        fit.labels.into_pyarray(py),
        fit.neighbors.into_pyarray(py),
        fit.distances.into_pyarray(py),
        fit.n_clusters,
    ))
}

/// The cluster of each row's nearest seen row within the threshold, or -1.
#[pyfunction]
pub(crate) fn nearest_neighbor_predict<'py>(
    py: Python<'py>,
    rows: SpaceArg<'py>,
    seen: SeenArg<'py>,
    threshold: f64,
    job: Job<'py>,
) -> PyResult<Bound<'py, PyArray1<i32>>> {
    let model = NearestNeighborClustering { threshold };
    Ok(seen
        .meet(&rows, job, |rows, seen, context| model.predict(rows, seen, context))?
        .into_pyarray(py))
}
