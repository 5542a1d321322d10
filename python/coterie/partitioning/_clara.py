"""CLARA."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from coterie import _core, _parameters
from coterie._spaces import _space
from coterie._types import RandomState
from coterie.partitioning._medoids import MedoidModel, is_eager

if TYPE_CHECKING:
    from coterie.distributed._partitions import Partitions


class CLARA(MedoidModel):
    """k-medoids for many rows: it clusters samples, and keeps the medoids that serve all rows best.

    Each sample holds the best medoids so far. Time and memory are linear in the rows.
    `transform` gives the distance from each row to each medoid.

    Parameters
    ----------
    n_clusters : int, default=8
        Clusters to find. With fewer distinct rows there are fewer, and a warning.
    metric : str, metric object or callable, default="euclidean"
        Any metric: "manhattan", "cosine", "sqeuclidean" for squared error, "gower" for a mixed
        table, and so on; or "precomputed" for a square or a condensed matrix of distances.
    metric_params : dict, optional
        ``p`` and ``w`` for "minkowski", or keyword arguments for a callable.
    n_samples : int, default=5
        Samples to draw.
    sample_size : int, optional
        Rows in a sample; by default 1,000, or ``80 + 4 * n_clusters`` if that is more.
    method : {"fasterpam", "pam"}, default="fasterpam"
        How a sample is clustered, as in `KMedoids`. The classic algorithm is "pam" on samples of
        ``40 + 2 * n_clusters``.
    random_state : int, RandomState or Generator, optional
        Decides the samples.
    n_jobs : int, optional
        Threads; by default every core. The result does not depend on it.
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    medoid_indices_ : ndarray of shape (n_clusters,)
        The rows that are medoids, in rising order.
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        Their values, in the table's own terms. It has no columns if distances were precomputed.
    labels_ : ndarray of shape (n_samples,)
        The nearest medoid of each row.
    inertia_ : float
        The weighted sum of the distances to those.
    n_iter_ : int
        Rounds in the sample that was kept.

    Examples
    --------
    >>> from coterie import CLARA, datasets
    >>> X, _ = datasets.make_blobs(100_000, centers=[[0, 0], [20, 20]], random_state=0)
    >>> model = CLARA(2, metric="manhattan", random_state=0).fit(X)
    >>> sorted(abs(model.cluster_centers_).round().tolist())
    [[0.0, 0.0], [20.0, 20.0]]
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        metric: _space.Metric = "euclidean",
        metric_params: Mapping[str, Any] | None = None,
        n_samples: int = 5,
        sample_size: int | None = None,
        method: str = "fasterpam",
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.metric_params = metric_params
        self.n_samples = n_samples
        self.sample_size = sample_size
        self.method = method
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: object = None, sample_weight: Any = None) -> Self:
        """Finds the medoids of the rows of `X`, each counted `sample_weight` times."""
        # A memory map of distances is an ordinary matrix.
        is_matrix = isinstance(X, np.ndarray) and self._takes_distances()
        if not is_matrix and self._fit_if_partitioned(X, sample_weight):
            return self
        return super().fit(X, y, sample_weight)

    def _fit_parts(self, data: Partitions) -> None:
        from coterie.partitioning._clara_parts import best_medoids, bind

        if self._takes_distances():
            raise ValueError(
                "metric is 'precomputed', but X is in partitions, and a sample needs the distances "
                "between any two rows; give the rows themselves and a metric"
            )
        data.require_passes("CLARA")
        _, seed, limits = self._method(_parameters.count("n_clusters", self.n_clusters))
        bound = bind(data, self.metric, self.metric_params)
        self._keep(bound, *best_medoids(data, bound, seed, limits, self.n_jobs))

    def _takes_distances(self) -> bool:
        return isinstance(self.metric, str) and self.metric == "precomputed"

    def _method(self, n_clusters: int) -> tuple[Callable[..., Any], Any, tuple[Any, ...]]:
        n_samples = _parameters.count("n_samples", self.n_samples)
        size = self.sample_size
        size = None if size is None else _parameters.count("sample_size", size)
        limits = (n_clusters, n_samples, size, is_eager(self.method))
        return _core.clara, _parameters.seed(self.random_state), limits
