"""Coherent gene clusters in gene x sample x time data."""

from __future__ import annotations

from typing import Any

import numpy as np

from coterie import _core, _input, _parameters
from coterie._types import Array, Job
from coterie.pattern._biclusters import Axes
from coterie.pattern._family import Miner, read


class CoherentGeneClusters(Miner):
    """All maximal sets of genes that each follow one course in time across a set of samples.

    A gene is *coherent* on two samples if the Pearson correlation of its two time series is at
    least `delta`. In a cluster, every gene is coherent on every pair of the samples. Genes are
    never compared with each other. A series that is constant or has a blank is coherent with none.

    ``X`` is a gene x sample x time array; or a pandas table with a row for each gene and columns
    of two levels, sample and then time; or any table with `n_times`.

    Parameters
    ----------
    delta : float, default=0.8
        The least correlation, from -1 to 1. One that falls short by no more than the rounding of
        the input passes: each series ``x`` allows ``eps * max|x| / std(x)``, with the ``eps`` of
        its float type, plus ``n_times + 4`` roundings of ``float64``, and at most 0.001.
    min_genes : int, default=2
        The fewest genes in a cluster.
    min_samples : int, default=3
        The fewest samples in a cluster; at least 2.
    n_times : int, optional
        For a table with plain columns: how many in a row belong to each sample. A sample takes the
        name of its first column. Two time points tell only a rise from a fall.
    algorithm : {"sample-gene", "gene-sample"}, default="sample-gene"
        Whether to enumerate sets of samples or of genes. The result is the same. The second also
        passes through the clusters that have fewer than `min_genes`, so it suits few genes.
    max_biclusters : int or None, default=1_000_000
        `fit` stops at this many, warns, and marks the result as incomplete.
    n_jobs : int, optional
        Threads. By default, every core.
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    biclusters_ : Biclusters
        The clusters, largest first. Their ``rows`` are genes and their ``columns`` samples.
    n_features_in_ : int
        Values for each gene: samples times time points.

    Examples
    --------
    >>> from coterie import CoherentGeneClusters
    >>> X = [
    ...     [[1, 2, 3], [2, 4, 6], [0, 1, 2]],
    ...     [[1, 2, 3], [5, 6, 7], [3, 2, 1]],
    ...     [[3, 1, 2], [1, 2, 3], [2, 3, 4]],
    ... ]
    >>> CoherentGeneClusters(min_samples=2).fit(X).biclusters_
    2 biclusters
      Bicluster(rows=[0, 1], columns=[0, 1])
      Bicluster(rows=[0, 2], columns=[1, 2])
    """

    def __init__(
        self,
        delta: float = 0.8,
        min_genes: int = 2,
        min_samples: int = 3,
        *,
        n_times: int | None = None,
        algorithm: str = "sample-gene",
        max_biclusters: int | None = 1_000_000,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.delta = delta
        self.min_genes = min_genes
        self.min_samples = min_samples
        self.n_times = n_times
        self.algorithm = algorithm
        self.max_biclusters = max_biclusters
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _read(self, X: Any) -> tuple[Array, Axes]:
        """A row for each gene, with the times of one sample after another."""
        given = None if self.n_times is None else _parameters.count("n_times", self.n_times, 2)
        if (cube := _as_cube(X)) is not None:
            n_genes, n_samples, n_times = cube.shape
            values, genes = _input.matrix(cube.reshape(n_genes, n_samples * n_times)), None
            samples = None
        else:
            values, table = read(X)
            genes, names = table.row_names, table.column_names
            if names is not None and all(type(name) is tuple and len(name) == 2 for name in names):
                values, samples = _by_sample(values, names)
                n_times = values.shape[1] // len(samples)
            elif given is None or values.shape[1] % given:
                raise ValueError(
                    f"X has {values.shape[1]} columns and n_times is {given}; give an n_times that "
                    "divides them into samples, a gene x sample x time array, or pandas columns "
                    "of two levels"
                )
            else:
                n_times, samples = given, None if names is None else names[::given]
        if given not in (None, n_times):
            raise ValueError(f"n_times is {given}, but X has {n_times} time points")
        if n_times < 2:
            raise ValueError("X has one time point, and a correlation needs at least two")
        return values, Axes((len(values), values.shape[1] // n_times), genes, samples)

    def _start(self, values: Array, axes: Axes, job: Job) -> _core.BiclusterStream:
        algorithm = _parameters.choice("algorithm", self.algorithm, ("sample-gene", "gene-sample"))
        sizes = (
            _parameters.count("min_genes", self.min_genes),
            _parameters.count("min_samples", self.min_samples, 2),
        )
        series = values, values.shape[1] // axes.shape[1]
        delta = _parameters.number("delta", self.delta)
        return _core.coherent_gene_clusters(series, delta, sizes, algorithm == "gene-sample", job)

    def _remember_columns(self, width: int, names: Array | None) -> None:
        # The names are those of samples, and not of columns.
        super()._remember_columns(width, None)

    def _matrix(self, data: Any) -> tuple[Array, Axes]:
        values, axes = self._read(data)
        return values.reshape(*axes.shape, -1), axes


def _as_cube(X: Any) -> Array | None:
    """`X` as an array, if it has three axes."""
    if isinstance(X, list | tuple):
        is_cube = _input._array(X[:1], "X").ndim == 3
    else:
        is_cube = getattr(X, "ndim", 2) == 3
    return _input._array(X, "X") if is_cube else None


def _by_sample(values: Array, names: Array) -> tuple[Array, Array]:
    """Columns labelled (sample, time) in the order of the samples, and the samples' names."""
    places = {name: at for at, name in enumerate(names)}
    samples, times = (dict.fromkeys(level) for level in zip(*names, strict=True))
    try:
        order = [places[sample, time] for sample in samples for time in times]
    except KeyError as error:
        raise ValueError(
            f"X has no column {error}; every sample needs the same time points"
        ) from None
    is_in_order = order == list(range(len(order)))
    return values if is_in_order else values.take(order, axis=1), np.fromiter(samples, object)
