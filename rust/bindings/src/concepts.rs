//! COBWEB, CLASSIT and category utility.

use coterie::model::concepts::{
    self, Arrays, Columns, Growth, Operator, Rows, Scale, Scores, Tree,
};
use numpy::{IntoPyArray, PyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::convert::labels_of;
use crate::input::Input1;
use crate::job::{Job, reserve};

type In<'py, T> = Input1<'py, T>;
type Out<'py, T> = Bound<'py, PyArray1<T>>;

/// The numbers and the codes, column after column, and the number of rows.
type RowsArg<'py> = (In<'py, f64>, In<'py, i32>, usize);

/// The arrays that a tree exported.
type SavedArg<'py> = (In<'py, i64>, In<'py, i64>, In<'py, f64>, In<'py, i32>);
/// The level counts and the scales.
type ColumnsArg = (Vec<usize>, Vec<Scale>);
/// Concepts with their labels.
type Cut = Vec<(usize, u32)>;

fn rows_of<'a>((numbers, codes, len): &'a RowsArg<'_>) -> PyResult<Rows<'a>> {
    Ok(Rows { numbers: numbers.as_slice()?, codes: codes.as_slice()?, len: *len })
}

fn refusal(error: impl ToString) -> PyErr {
    PyValueError::new_err(error.to_string())
}

/// A tree, and the batch that is on its way into it.
#[pyclass(module = "coterie._core")]
pub(crate) struct Concepts {
    tree: Tree,
    growth: Option<Growth>,
}

impl Concepts {
    fn growing(&mut self) -> PyResult<(&mut Tree, &mut Growth)> {
        Ok((&mut self.tree, self.growth.as_mut().ok_or_else(|| refusal("no batch was begun"))?))
    }
}

#[pymethods]
impl Concepts {
    /// An empty tree, or one from the flat arrays of `arrays`.
    #[new]
    fn new<'py>(
        py: Python<'py>,
        columns: ColumnsArg,
        saved: Option<SavedArg<'py>>,
        job: Job<'py>,
    ) -> PyResult<Self> {
        let columns = Columns::new(&columns.0, &columns.1).map_err(refusal)?;
        let Some((parents, sizes, moments, counts)) = saved else {
            return Ok(Self { tree: Tree::new(columns), growth: None });
        };
        let arrays = Arrays {
            parents: parents.as_slice()?.to_vec(),
            sizes: sizes.as_slice()?.to_vec(),
            moments: bytemuck::try_cast_slice(moments.as_slice()?).map_err(refusal)?.to_vec(),
            counts: bytemuck::try_cast_slice(counts.as_slice()?).map_err(refusal)?.to_vec(),
        };
        let tree = job.run(py, |context| Tree::from_arrays(columns, &arrays, context))?;
        Ok(Self { tree, growth: None })
    }

    /// The parents, the sizes, the moments and the counts.
    fn arrays<'py>(
        &self,
        py: Python<'py>,
        counts_all: bool,
    ) -> (Out<'py, i64>, Out<'py, i64>, Out<'py, f64>, Out<'py, i32>) {
        let Arrays { parents, sizes, moments, counts } =
            py.detach(|| self.tree.to_arrays(counts_all));
        let (moments, counts) = (moments.into_flattened(), counts.into_flattened());
        (
            parents.into_pyarray(py),
            sizes.into_pyarray(py),
            moments.into_pyarray(py),
            counts.into_pyarray(py),
        )
    }

    fn order<'py>(&self, py: Python<'py>) -> Out<'py, usize> {
        self.tree.order().into_pyarray(py)
    }

    fn depths_and_utilities<'py>(&self, py: Python<'py>) -> (Out<'py, i64>, Out<'py, f64>) {
        let (depths, utilities) = self.tree.depths_and_utilities();
        (depths.into_pyarray(py), utilities.into_pyarray(py))
    }

    fn tolerance(&self) -> f64 {
        self.tree.tolerance()
    }

    fn rescale(&mut self, scales: Vec<Scale>) -> PyResult<()> {
        self.tree.rescale(&scales).map_err(refusal)
    }

    fn begin(
        &mut self,
        py: Python<'_>,
        rows: RowsArg<'_>,
        max_children: usize,
    ) -> PyResult<Option<Scores>> {
        let (rows, tree) = (rows_of(&rows)?, &mut self.tree);
        let bytes = size_of_val(rows.numbers) + size_of_val(rows.codes);
        let bytes = bytes.saturating_add(rows.len.saturating_mul(8));
        reserve(
            py,
            bytes,
            "a working copy of the rows",
            "pass the rows to partial_fit in batches",
        )?;
        let growth = py.detach(|| Growth::new(tree, rows, max_children)).map_err(refusal)?;
        Ok(self.growth.insert(growth).scores())
    }

    fn reserve(&mut self, py: Python<'_>, steps: usize, job: Job<'_>) -> PyResult<usize> {
        let (tree, growth) = self.growing()?;
        job.run(py, |context| growth.reserve(tree, steps, context))
    }

    /// Applies insert, create, merge, split or stop, by number, and returns the next scores.
    #[pyo3(signature = (operator, /))]
    fn apply(&mut self, operator: usize) -> PyResult<Option<Scores>> {
        use Operator::{Create, Insert, Merge, Split, Stop};
        let operator = [Insert, Create, Merge, Split, Stop].get(operator).copied();
        let (tree, growth) = self.growing()?;
        growth
            .apply(tree, operator.ok_or_else(|| refusal("there is no such operator"))?)
            .map_err(refusal)?;
        Ok(growth.scores())
    }

    fn finish<'py>(&mut self, py: Python<'py>) -> Out<'py, usize> {
        self.growth
            .take()
            .map_or_else(Vec::new, |growth| growth.finish(&mut self.tree))
            .into_pyarray(py)
    }

    fn reach<'py>(
        &self,
        py: Python<'py>,
        rows: RowsArg<'py>,
        job: Job<'py>,
    ) -> PyResult<Out<'py, usize>> {
        let rows = rows_of(&rows)?;
        Ok(job.run(py, |context| self.tree.reach(rows, context))?.into_pyarray(py))
    }

    fn cut(
        &self,
        py: Python<'_>,
        limits: (usize, usize),
        reached: Option<In<'_, usize>>,
        job: Job<'_>,
    ) -> PyResult<Cut> {
        let reached = reached.as_ref().map(|array| array.as_slice()).transpose()?;
        job.run(py, |context| self.tree.cut(limits, reached, context))
    }

    fn label<'py>(
        &self,
        py: Python<'py>,
        rows: RowsArg<'py>,
        cut: Cut,
        job: Job<'py>,
    ) -> PyResult<Out<'py, i32>> {
        let rows = rows_of(&rows)?;
        Ok(labels_of(py, job.run(py, |context| self.tree.label(rows, &cut, context))?))
    }

    fn label_leaves<'py>(
        &self,
        py: Python<'py>,
        leaves: In<'py, usize>,
        cut: Cut,
    ) -> PyResult<Out<'py, i32>> {
        let leaves = leaves.as_slice()?;
        Ok(labels_of(py, py.detach(|| self.tree.label_leaves(leaves, &cut)).map_err(refusal)?))
    }

    fn fill<'py>(
        &self,
        py: Python<'py>,
        rows: RowsArg<'py>,
        min_count: f64,
        job: Job<'py>,
    ) -> PyResult<(Out<'py, f64>, Out<'py, i32>)> {
        let rows = rows_of(&rows)?;
        let (numbers, codes) = job.run(py, |context| self.tree.fill(rows, min_count, context))?;
        Ok((numbers.into_pyarray(py), codes.into_pyarray(py)))
    }
}

/// `partition` is the rows cluster by cluster, and where each cluster ends.
#[pyfunction]
pub(crate) fn category_utility<'py>(
    py: Python<'py>,
    columns: ColumnsArg,
    rows: RowsArg<'py>,
    partition: (In<'py, usize>, In<'py, usize>),
    job: Job<'py>,
) -> PyResult<f64> {
    let (rows, partition) = (rows_of(&rows)?, (partition.0.as_slice()?, partition.1.as_slice()?));
    job.run(py, |context| {
        concepts::category_utility(&Columns::new(&columns.0, &columns.1)?, rows, partition, context)
    })
}
