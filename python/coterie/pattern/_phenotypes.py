"""Phenotypes and their informative genes."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from coterie import _core, _input, _job, _parameters
from coterie._base import UnweightedClusterer
from coterie._predictions import by_partition
from coterie._types import Array, RandomState
from coterie._warn import warn_if_fewer
from coterie.pattern._family import Biclusterer, read

#: The differences that are held at once, for samples with blanks.
_BLOCK_CELLS = 2**16


class PhenotypeMiner(Biclusterer, UnweightedClusterer):
    """Splits samples into phenotypes, and finds the few genes that tell them apart.

    Rows are samples and columns are genes. The search raises the quality
    ``1 / sum(sqrt(Con(i) + Con(j)) / Div(i, j))`` over the pairs of phenotypes, where ``Con`` is
    the informative genes' mean variance within a phenotype, and ``Div`` the mean distance between
    their means in two. Genes that are constant or have a blank are left out. Take logarithms of
    raw intensities first.

    Parameters
    ----------
    n_clusters : int, default=2
        Phenotypes to find. With 1, no gene is informative.
    algorithm : {"mutual", "heuristic"}, default="mutual"
        Mutual reinforcing adjustment, in which groups of samples and of genes refine each other
        in turn; or annealing over moves of single genes and samples. Both end where no such move
        raises the quality.
    min_genes : int, default=20
        The fewest informative genes, or all if there are fewer. The quality favours few genes, so
        this is usually how many there are.
    min_samples : int or "auto", default="auto"
        The fewest samples in a phenotype; at least 2. ``"auto"`` is a tenth of the samples, or
        half an even share if that is less.
    standardize : bool, default=True
        Whether to scale each gene to unit variance.
    n_init : int, default=20
        Runs from different starts. The one of highest quality is kept.
    max_iter : int, default=100
        The most rounds of adjustment, or sweeps of annealing, in a run.
    random_state : int, RandomState or Generator, optional
        Decides the random draws.
    n_jobs : int, optional
        Threads. By default, every core.
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The phenotype of each sample, numbered from the largest down.
    informative_genes_ : ndarray
        The places of the informative genes, best first.
    gene_qualities_ : ndarray
        The quality that each of them would give alone.
    quality_ : float
        The quality of the result.
    biclusters_ : Biclusters
        The samples of each phenotype, on the informative genes.
    partitions_ : ndarray of shape (n_partitions, n_samples)
        The best distinct partitions that the runs found, up to five. The first is `labels_`.
    partition_qualities_ : ndarray of shape (n_partitions,)
        The quality of each, on its own genes.
    n_iter_ : int
        Rounds and sweeps in the best run, the closing sweeps included.
    n_features_in_ : int
        Genes in the table.
    feature_names_in_ : ndarray
        Their names, if they had any.

    Examples
    --------
    >>> from coterie import PhenotypeMiner
    >>> X = [[1, 9, 5], [2, 8, 1], [3, 7, 9], [7, 2, 4], [8, 3, 8], [9, 1, 3]]
    >>> model = PhenotypeMiner(min_genes=2, standardize=False, random_state=0).fit(X)
    >>> model.labels_.tolist(), sorted(model.informative_genes_.tolist())
    ([0, 0, 0, 1, 1, 1], [0, 1])
    >>> round(model.quality_, 4)
    4.2426
    >>> model.predict([[8, 2, 1]]).tolist()
    [1]
    """

    def __init__(
        self,
        n_clusters: int = 2,
        *,
        algorithm: str = "mutual",
        min_genes: int = 20,
        min_samples: int | str = "auto",
        standardize: bool = True,
        n_init: int = 20,
        max_iter: int = 100,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.algorithm = algorithm
        self.min_genes = min_genes
        self.min_samples = min_samples
        self.standardize = standardize
        self.n_init = n_init
        self.max_iter = max_iter
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: object = None) -> Self:
        """Finds the phenotypes of the rows of `X`."""
        is_auto = isinstance(self.min_samples, str) and self.min_samples == "auto"
        sizes = (
            _parameters.count("n_clusters", self.n_clusters),
            _parameters.count("min_genes", self.min_genes),
            None if is_auto else _parameters.count("min_samples", self.min_samples, 2),
        )
        runs = (
            _parameters.choice("algorithm", self.algorithm, ("mutual", "heuristic")) == "mutual",
            _parameters.count("n_init", self.n_init),
            _parameters.count("max_iter", self.max_iter),
            _parameters.seed(self.random_state),
        )
        standardize = _parameters.switch("standardize", self.standardize)
        values, axes = read(X)
        partitions, (genes, qualities, scales), found, n_iter = self._run(
            _core.phenotypes, values, standardize, sizes, runs, names=axes.column_names
        )
        labels, quality = partitions[0]
        warn_if_fewer(self.n_clusters, labels.max() + 1)
        self._origin, self._scales = values[0, genes].astype(np.float64), scales
        self.informative_genes_, self.gene_qualities_ = genes.astype(np.intp), qualities
        self._samples = self._scaled(values)
        self.labels_, self.quality_, self.n_iter_ = labels, quality, n_iter
        self.partitions_, self.partition_qualities_ = map(np.array, zip(*partitions, strict=True))
        self.biclusters_ = axes.biclusters(found)
        self._remember_columns(axes.shape[1], axes.column_names)
        return self

    @by_partition()
    def predict(self, X: Any) -> Array:
        """The phenotype of the nearest fitted sample, on the informative genes as they were scaled.

        A sample with blanks is compared on the genes that it has, and gets -1 if it has none.
        """
        self._check_fitted()
        values = self._matrix(X)[0]
        _input.check_width(values.shape[1], self.n_features_in_, type(self).__name__)
        genes = self.informative_genes_
        if not len(genes):
            return np.zeros(len(values), np.int32)
        rows, names = self._scaled(values), genes if self._names is None else self._names[genes]
        is_blank = np.isnan(rows)
        has_blank = is_blank.any(axis=1)
        rows[is_blank] = 0
        arguments = (rows, "euclidean"), self._samples
        nearest = _job.run(_core.nearest_centres, arguments, self.n_jobs, names.astype(object))
        labels: Array = self.labels_[nearest]
        listed, size = np.flatnonzero(has_blank), max(1, _BLOCK_CELLS // self._samples.size)
        for block in np.split(listed, range(size, len(listed), size)):
            gaps = self._samples - rows[block, None]
            gaps *= ~is_blank[block, None]
            labels[block] = self.labels_[np.einsum("rsg,rsg->rs", gaps, gaps).argmin(axis=1)]
        labels[is_blank.all(axis=1)] = -1
        return labels

    def _scaled(self, values: Array) -> Array:
        rows: Array = np.subtract(values[:, self.informative_genes_], self._origin, order="C")
        rows /= self._scales
        return rows
