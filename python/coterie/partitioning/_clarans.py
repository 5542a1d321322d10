"""CLARANS."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from coterie import _core, _parameters
from coterie._spaces import _space
from coterie._types import RandomState
from coterie.partitioning._medoids import MedoidModel


class CLARANS(MedoidModel):
    """k-medoids by random swaps, each judged on all rows.

    A run draws a medoid and another row, and swaps them if that lowers the cost. It ends after
    `max_neighbors` failures in a row. Memory is linear in the rows. `transform` gives the distance
    from each row to each medoid.

    Parameters
    ----------
    n_clusters : int, default=8
        Clusters to find. With fewer distinct rows there are fewer, and a warning.
    metric : str, metric object or callable, default="euclidean"
        Any metric: "manhattan", "cosine", "sqeuclidean" for squared error, "gower" for a mixed
        table, and so on; or "precomputed" for a square or a condensed matrix of distances.
    metric_params : dict, optional
        ``p`` and ``w`` for "minkowski", or keyword arguments for a callable.
    n_init : int, default=2
        Runs from different random starts, the paper's ``numlocal``; the best is kept.
    max_neighbors : int, optional
        The paper's ``maxneighbor``; by default 1.25% of the ``k * (n - k)`` possible swaps, and at
        least 250. Time is linear in the rows if this is fixed, and otherwise quadratic.
    random_state : int, RandomState or Generator, optional
        Decides the starts and the swaps that are tried.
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
        Swaps made in the run that was kept.

    Examples
    --------
    >>> from coterie import CLARANS
    >>> model = CLARANS(2, random_state=0).fit([[1], [2], [3], [20], [21], [25]])
    >>> model.cluster_centers_.tolist(), model.inertia_
    ([[2.0], [21.0]], 7.0)
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        metric: _space.Metric = "euclidean",
        metric_params: Mapping[str, Any] | None = None,
        n_init: int = 2,
        max_neighbors: int | None = None,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.metric_params = metric_params
        self.n_init = n_init
        self.max_neighbors = max_neighbors
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _method(self, n_clusters: int) -> tuple[Callable[..., Any], Any, tuple[Any, ...]]:
        most = self.max_neighbors
        most = None if most is None else _parameters.count("max_neighbors", most)
        limits = (n_clusters, _parameters.count("n_init", self.n_init), most)
        return _core.clarans, _parameters.seed(self.random_state), limits
