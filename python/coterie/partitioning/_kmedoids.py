"""k-medoids."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from coterie import _core, _parameters
from coterie._spaces import _space
from coterie._types import Array, RandomState
from coterie.partitioning._medoids import MedoidModel, is_eager


class KMedoids(MedoidModel):
    """k-medoids: the rows that have the least total distance to the rest, by FasterPAM or PAM.

    It ends where no swap of a medoid for another row lowers the cost. Time is quadratic in the
    rows, and memory is linear: no matrix of distances is built, and a given one is not copied.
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
    method : {"fasterpam", "pam"}, default="fasterpam"
        Whether to make each swap that helps as soon as it is met, or only the best of all swaps.
        "pam" from "build" is the classic algorithm, and R's ``pam``.
    init : {"auto", "k-medoids++", "random", "build"} or sequence of int, default="auto"
        The first medoids, or their row numbers. "auto" is "k-medoids++" for "fasterpam" and
        "build" for "pam".
    n_init : int, default=1
        Runs from different random starts; the one of least inertia is kept.
    max_iter : int, default=10000
        The most rounds in a run. A round tries every row, and under "pam" makes one swap.
    random_state : int, RandomState or Generator, optional
        Decides the starts.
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
        Rounds in the run that was kept.

    Examples
    --------
    >>> from coterie import KMedoids
    >>> X = [[1], [2], [3], [20], [21], [90]]
    >>> model = KMedoids(2, method="pam").fit(X[:5])
    >>> model.medoid_indices_.tolist(), model.inertia_
    ([1, 4], 3.0)
    >>> model.predict(X).tolist()
    [0, 0, 0, 1, 1, 1]
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        metric: _space.Metric = "euclidean",
        metric_params: Mapping[str, Any] | None = None,
        method: str = "fasterpam",
        init: str | Any = "auto",
        n_init: int = 1,
        max_iter: int = 10_000,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.metric_params = metric_params
        self.method = method
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _method(self, n_clusters: int) -> tuple[Callable[..., Any], Any, tuple[Any, ...]]:
        eager = is_eager(self.method)
        n_init = _parameters.count("n_init", self.n_init)
        limits = (n_clusters, n_init, _parameters.count("max_iter", self.max_iter), eager)
        return _core.kmedoids, (self._start(eager), _parameters.seed(self.random_state)), limits

    def _start(self, eager: bool) -> str | Array:
        if isinstance(self.init, str):
            name = _parameters.choice("init", self.init, ("auto", "k-medoids++", "random", "build"))
            return name if name != "auto" else "k-medoids++" if eager else "build"
        rows = np.asarray(self.init, dtype=object)
        if rows.ndim != 1:
            raise TypeError(f"init is {self.init!r:.60}; give a name, or a row number a medoid")
        numbers = [_parameters.count("a row of init", row, 0) for row in rows]
        if max(numbers, default=0) >= 2**32:
            raise ValueError(f"init names row {max(numbers)}, which X does not have")
        return np.array(numbers, np.uint32)
