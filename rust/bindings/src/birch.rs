//! BIRCH.

use coterie::hierarchical::birch::{self, Birch, Summary, SummaryArrays};
use coterie::structures::{Distance, Extent, Features, Threshold, TreeArrays, TreeRules};
use numpy::{IntoPyArray, PyArray1, PyArray2, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::convert::{MatrixArg, SpaceArg, WeightsArg, labels_of, matrix_of, weights_of};
use crate::input::{Input1, Input2};
use crate::job::{Job, reserve};

/// The parameters of the first phase.
#[derive(FromPyObject)]
pub(crate) struct Settings {
    threshold: f64,
    by_diameter: bool,
    distance: usize,
    branching_factor: usize,
    leaf_size: usize,
    merging_refinement: bool,
    max_subclusters: Option<usize>,
    outlier_ratio: f64,
}

impl Settings {
    fn method(&self) -> PyResult<Birch> {
        let &Self { branching_factor, leaf_size, merging_refinement, .. } = self;
        let distance = *[Distance::D0, Distance::D1, Distance::D2, Distance::D3, Distance::D4]
            .get(self.distance)
            .ok_or_else(|| PyValueError::new_err("distance must be one of D0 to D4"))?;
        let extent = if self.by_diameter { Extent::Diameter } else { Extent::Radius };
        let threshold = Threshold { extent, value: self.threshold };
        Ok(Birch {
            rules: TreeRules {
                branching_factor,
                leaf_size,
                distance,
                threshold,
                merging_refinement,
            },
            max_subclusters: self.max_subclusters,
            outlier_ratio: self.outlier_ratio,
        })
    }
}

/// The sizes of the nodes; the features of the nodes, the entries, what is set aside and the
/// waiting rows; the threshold; and the counts of rows and of rebuilds.
type State<Sizes, Records> = (Sizes, Records, Records, Records, Records, f64, usize, usize);
type StateArg<'py> = State<Input1<'py, u32>, Input2<'py, f64>>;
type StateOut<'py> = State<Bound<'py, PyArray1<u32>>, Bound<'py, PyArray2<f64>>>;

fn features_of(records: &Input2<'_, f64>) -> PyResult<Features> {
    Features::from_vec(records.as_slice()?.to_vec(), records.shape()[1].saturating_sub(2).max(1))
        .map_err(|error| PyValueError::new_err(error.to_string()))
}

fn records_of(py: Python<'_>, features: Features) -> PyResult<Bound<'_, PyArray2<f64>>> {
    let stride = features.stride();
    matrix_of(py, features.into_vec(), stride)
}

fn arrays_of(state: StateArg<'_>) -> PyResult<SummaryArrays> {
    let (sizes, nodes, entries, aside, waiting, threshold, n_rows, n_rebuilds) = state;
    let (nodes, entries) = (features_of(&nodes)?, features_of(&entries)?);
    let (aside, waiting) = (features_of(&aside)?, features_of(&waiting)?);
    let tree = TreeArrays { sizes: sizes.as_slice()?.to_vec(), nodes, entries };
    Ok(SummaryArrays { tree, aside, waiting, threshold, n_rows, n_rebuilds })
}

fn state_of(py: Python<'_>, arrays: SummaryArrays) -> PyResult<StateOut<'_>> {
    let SummaryArrays { tree, aside, waiting, threshold, n_rows, n_rebuilds } = arrays;
    Ok((
        tree.sizes.into_pyarray(py),
        records_of(py, tree.nodes)?,
        records_of(py, tree.entries)?,
        records_of(py, aside)?,
        records_of(py, waiting)?,
        threshold,
        n_rows,
        n_rebuilds,
    ))
}

/// Reads rows, if there are any, into a new or a saved summary. Returns the state to go on from,
/// which is settled unless more rows are `expected`; and the settled, condensed one if it differs.
#[pyfunction]
pub(crate) fn birch_summarise<'py>(
    py: Python<'py>,
    rows: (Option<SpaceArg<'py>>, WeightsArg<'py>, usize),
    settings: Settings,
    resume: (Option<StateArg<'py>>, bool),
    condense_to: Option<usize>,
    job: Job<'py>,
) -> PyResult<(StateOut<'py>, Option<StateOut<'py>>)> {
    let ((space, weights, width), (saved, expected)) = (rows, resume);
    let (space, weights) = (space.as_ref().map(SpaceArg::view).transpose()?, weights_of(&weights)?);
    let (method, saved) = (settings.method()?, saved.map(arrays_of).transpose()?);
    let (stream, result) = job.run(py, |context| {
        let mut summary =
            saved.map_or_else(|| method.start(width, context), |saved| method.resume(saved))?;
        if let Some(space) = space {
            summary.read(&space.check(context)?, weights, context)?;
        }
        let unsettled = (expected && !summary.is_settled()).then(|| summary.to_arrays());
        summary.settle(context)?;
        let condense_to = condense_to.filter(|&limit| summary.tree().len() > limit);
        let differs = unsettled.is_some() || condense_to.is_some();
        let stream = unsettled.unwrap_or_else(|| summary.to_arrays());
        condense_to.map_or(Ok(()), |limit| summary.condense(limit, context))?;
        Ok((stream, differs.then(|| summary.to_arrays())))
    })?;
    Ok((state_of(py, stream)?, result.map(|result| state_of(py, result)).transpose()?))
}

/// The summary of a partition, while its batches are read.
#[pyclass(module = "coterie._core")]
pub(crate) struct BirchSummary(Summary);

#[pymethods]
impl BirchSummary {
    #[new]
    fn new<'py>(
        py: Python<'py>,
        width: usize,
        settings: Settings,
        job: Job<'py>,
    ) -> PyResult<Self> {
        let method = settings.method()?;
        job.run(py, |context| method.start(width, context).map(Self))
    }

    fn read<'py>(
        &mut self,
        py: Python<'py>,
        space: SpaceArg<'py>,
        weights: WeightsArg<'py>,
        job: Job<'py>,
    ) -> PyResult<()> {
        let (space, weights) = (space.view()?, weights_of(&weights)?);
        job.run(py, |context| self.0.read(&space.check(context)?, weights, context))
    }

    /// The state, with no row left waiting.
    fn finish<'py>(&mut self, py: Python<'py>, job: Job<'py>) -> PyResult<StateOut<'py>> {
        job.run(py, |context| self.0.flush(context))?;
        state_of(py, self.0.to_arrays())
    }
}

/// The state of the rows of both states, within the budget.
#[pyfunction]
pub(crate) fn birch_merge<'py>(
    py: Python<'py>,
    left: StateArg<'py>,
    right: StateArg<'py>,
    settings: Settings,
    job: Job<'py>,
) -> PyResult<StateOut<'py>> {
    let (method, left, right) = (settings.method()?, arrays_of(left)?, arrays_of(right)?);
    let merged = job.run(py, |context| {
        let mut summary = method.resume(left)?;
        summary.merge(&method.resume(right)?, context)?;
        Ok(summary.to_arrays())
    })?;
    state_of(py, merged)
}

/// The union of the features that have each label below `count`.
#[pyfunction]
pub(crate) fn pool_features<'py>(
    records: Input2<'py, f64>,
    labels: Input1<'py, i32>,
    count: usize,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let labels = bytemuck::cast_slice(labels.as_slice()?);
    let bytes = count.saturating_mul(8 * records.shape()[1].max(1));
    reserve(records.py(), bytes, "pooling the subclusters", "number the clusters from 0")?;
    records_of(records.py(), features_of(&records)?.pooled(labels, count))
}

/// The labels, with -1 for each row beyond its cluster's reach.
#[pyfunction]
pub(crate) fn mark_far_rows<'py>(
    py: Python<'py>,
    space: SpaceArg<'py>,
    limits: (MatrixArg<'py>, Input1<'py, f64>),
    labels: Input1<'py, i32>,
    job: Job<'py>,
) -> PyResult<Bound<'py, PyArray1<i32>>> {
    let (space, centres, reach) = (space.view()?, limits.0.view()?, limits.1.as_slice()?);
    let mut labels: Vec<u32> = bytemuck::cast_slice(labels.as_slice()?).to_vec();
    job.run(py, |context| {
        let (space, centres) = (space.check(context)?, centres.check(context)?);
        birch::mark_far_rows(&space, (&centres, reach), &mut labels, context)
    })?;
    Ok(labels_of(py, labels))
}
