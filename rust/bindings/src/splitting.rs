//! The walks over trees of automatic clustering. Edges come as one run of pairs of rows.

use coterie::density::splitting;
use coterie::structures::Linkage;
use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;

use crate::convert::labels_of;
use crate::input::{Input1, Input2};
use crate::job::{Job, reserve};

type Numbers<'py> = Bound<'py, PyArray1<i32>>;

fn reserve_groups(py: Python<'_>, n_rows: usize) -> PyResult<()> {
    reserve(py, n_rows.saturating_mul(24), "grouping the rows", "use fewer rows")
}

/// The places of the edges that join two groups of `fewest` rows or more.
#[pyfunction]
pub(crate) fn tree_joins<'py>(
    py: Python<'py>,
    n_rows: usize,
    edges: Input1<'py, u32>,
    fewest: usize,
    job: Job<'py>,
) -> PyResult<Numbers<'py>> {
    reserve_groups(py, n_rows)?;
    let edges = edges.as_slice()?.as_chunks().0;
    Ok(labels_of(py, job.run(py, |_| splitting::large_joins(n_rows, edges, fewest))?))
}

/// The row that stands for each row's group.
#[pyfunction]
pub(crate) fn tree_groups<'py>(
    py: Python<'py>,
    n_rows: usize,
    edges: Input1<'py, u32>,
    job: Job<'py>,
) -> PyResult<Numbers<'py>> {
    reserve_groups(py, n_rows)?;
    let edges = edges.as_slice()?.as_chunks().0;
    Ok(labels_of(py, job.run(py, |_| splitting::groups(n_rows, edges))?))
}

/// The labels of the seeds, spread to the rows that have -1.
#[pyfunction]
pub(crate) fn tree_flood<'py>(
    py: Python<'py>,
    seeds: Input1<'py, i32>,
    edges: Input1<'py, u32>,
    job: Job<'py>,
) -> PyResult<Numbers<'py>> {
    let (seeds, edges) = (seeds.as_slice()?, edges.as_slice()?.as_chunks().0);
    Ok(job.run(py, |_| splitting::flood(seeds.to_vec(), edges))?.into_pyarray(py))
}

/// The node of each row's peak, or -1.
#[pyfunction]
pub(crate) fn tree_peaks<'py>(
    py: Python<'py>,
    linkage: Input2<'py, f64>,
    depths: Input1<'py, f64>,
    levels: Input1<'py, f64>,
    fewest: usize,
    job: Job<'py>,
) -> PyResult<Numbers<'py>> {
    let (merges, depths, levels) = (linkage.as_slice()?, depths.as_slice()?, levels.as_slice()?);
    let labels = job.run(py, |_| {
        let tree = Linkage::from_rows(merges.as_chunks().0.to_vec())?;
        splitting::peaks(&tree, depths, levels, fewest)
    })?;
    Ok(labels.into_pyarray(py))
}
