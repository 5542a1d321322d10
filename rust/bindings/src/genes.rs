//! Coherent gene clusters, and phenotypes.

use coterie::data::Rows;
use coterie::pattern::{CoherentGeneClusters, PhenotypeMiner, PhenotypeSearch, Walk};
use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;

use crate::biclusters::{BiclusterStream, BiclustersOut, biclusters_out};
use crate::convert::{MatrixArg, MatrixView, labels_of};
use crate::job::Job;

/// Starts a search. `sizes` are the fewest genes and samples.
#[pyfunction]
pub(crate) fn coherent_gene_clusters<'py>(
    py: Python<'py>,
    series: (MatrixArg<'py>, usize),
    delta: f64,
    sizes: (usize, usize),
    by_genes: bool,
    job: Job<'py>,
) -> PyResult<BiclusterStream> {
    let (MatrixView { values, layout, len, width }, n_times) = (series.0.view()?, series.1);
    let walk = if by_genes { Walk::GeneSample } else { Walk::SampleGene };
    let miner = CoherentGeneClusters { delta, min_genes: sizes.0, min_samples: sizes.1, walk };
    let genes = Rows { values, layout, len, width, maps: None };
    job.run(py, |context| miner.start(genes, n_times, context)).map(BiclusterStream)
}

type Reals<'py> = Bound<'py, PyArray1<f64>>;
type Places<'py> = Bound<'py, PyArray1<i32>>;

/// Partitions with their quality; genes with their quality and scale; biclusters; and sweeps.
type PhenotypesOut<'py> =
    (Vec<(Places<'py>, f64)>, (Places<'py>, Reals<'py>, Reals<'py>), BiclustersOut<'py>, usize);

/// `sizes` are `n_clusters`, `min_genes` and `min_samples`; `runs` are whether to adjust mutually,
/// `n_init`, `max_iter` and the seed.
#[pyfunction]
pub(crate) fn phenotypes<'py>(
    py: Python<'py>,
    samples: MatrixArg<'py>,
    standardize: bool,
    sizes: (usize, usize, Option<usize>),
    runs: (bool, usize, usize, u64),
    job: Job<'py>,
) -> PyResult<PhenotypesOut<'py>> {
    let ((n_clusters, min_genes, min_samples), (is_mutual, n_init, max_iter, seed)) = (sizes, runs);
    let search = if is_mutual { PhenotypeSearch::Mutual } else { PhenotypeSearch::Heuristic };
    let miner = PhenotypeMiner {
        n_clusters,
        search,
        min_genes,
        min_samples,
        standardize,
        n_init,
        max_iter,
        seed,
    };
    let view = samples.view()?;
    let fit = job.run(py, |context| miner.fit(&view.pattern_values(context)?, context))?;
    let partitions =
        fit.partitions.into_iter().map(|(labels, quality)| (labels_of(py, labels), quality));
    let genes = (
        labels_of(py, fit.genes),
        fit.gene_qualities.into_pyarray(py),
        fit.scales.into_pyarray(py),
    );
    Ok((partitions.collect(), genes, biclusters_out(py, fit.biclusters), fit.n_iter))
}
