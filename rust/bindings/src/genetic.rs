//! The operators of genetic clustering.

use std::sync::Arc;

use coterie::partitioning::{self, Breeding, Crossover, Genetic, Mutation, Start};
use numpy::PyArray1;
use pyo3::prelude::*;

use crate::convert::{MatrixArg, SpaceArg, WeightsArg, labels_of, weights_of};
use crate::job::Job;

/// A partition into non-empty clusters. It never changes.
#[pyclass(frozen, module = "coterie._core")]
pub(crate) struct Solution(Arc<partitioning::Solution>);

#[pymethods]
impl Solution {
    /// The weighted sum of squared distances to the means.
    #[getter]
    fn cost(&self) -> f64 {
        self.0.cost()
    }

    /// A copy of the labels.
    fn labels<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<i32>> {
        labels_of(py, self.0.labels().to_vec())
    }

    /// A copy of the means, one after another.
    fn means<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        PyArray1::from_slice(py, self.0.means())
    }
}

/// The rows, their weights, and the number of clusters.
#[derive(FromPyObject)]
pub(crate) struct Problem<'py>(SpaceArg<'py>, WeightsArg<'py>, usize);

impl Problem<'_> {
    fn solve(
        &self,
        (py, job): (Python<'_>, Job<'_>),
        work: impl FnOnce(
            &Genetic<'_>,
            &coterie::Context<'_>,
        ) -> coterie::Result<Vec<Arc<partitioning::Solution>>>
        + Send,
    ) -> PyResult<Vec<Solution>> {
        let (view, weights, n_clusters) = (self.0.view()?, weights_of(&self.1)?, self.2);
        let solutions = job.run(py, |context| {
            let space = view.check(context)?;
            work(&Genetic::new(&space, weights, n_clusters, context)?, context)
        })?;
        Ok(solutions.into_iter().map(Solution).collect())
    }
}

/// A first population: from the given centres, or else by k-means++ or as random partitions.
#[pyfunction]
pub(crate) fn genetic_populate<'py>(
    py: Python<'py>,
    problem: Problem<'py>,
    size: usize,
    start: (Option<MatrixArg<'py>>, bool, u64),
    job: Job<'py>,
) -> PyResult<Vec<Solution>> {
    let (given, plus_plus, seed) = start;
    let given = given.as_ref().map(MatrixArg::view).transpose()?;
    problem.solve((py, job), |genetic, context| {
        let given =
            given.map(|centres| centres.check(context).map_err(|error| error.within("init")));
        let start = given.transpose()?.map(Start::Given).or(plus_plus.then_some(Start::PlusPlus));
        genetic.populate(size, start.as_ref(), seed)
    })
}

/// A parent, and the two clusters and the cut of its crossover, if it has one.
type Parent<'py> = (Bound<'py, Solution>, Option<([u32; 2], usize)>);

/// A child of each parent. `mutation` is a rate, and whether distances guide it.
#[pyfunction]
pub(crate) fn genetic_breed<'py>(
    py: Python<'py>,
    problem: Problem<'py>,
    parents: Vec<Parent<'py>>,
    mutation: (f64, bool, u64),
    kmeans_step: bool,
    job: Job<'py>,
) -> PyResult<Vec<Solution>> {
    let (rate, guided, seed) = mutation;
    let mutation = Some(if guided { Mutation::Guided(rate) } else { Mutation::Uniform(rate) });
    let plan = |(parent, crossover): &Parent<'py>| {
        let crossover = crossover.map(|(clusters, cut)| Crossover { clusters, cut });
        (parent.get().0.clone(), Breeding { crossover, mutation, kmeans_step })
    };
    let parents: Vec<_> = parents.iter().map(plan).collect();
    problem.solve((py, job), |genetic, _| genetic.breed(&parents, seed))
}
