"""k-means."""

from __future__ import annotations

from collections.abc import Callable
from itertools import islice
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from coterie import _core, _parameters
from coterie._engines import is_partitioned
from coterie._types import RandomState
from coterie.partitioning._family import KMeansFamily

if TYPE_CHECKING:
    from coterie.distributed._partitions import Partitions


class KMeans(KMeansFamily):
    """k-means: the clusters of least squared distance to their means, by Lloyd's algorithm.

    It is exact: from the same start, every round is that of the plain algorithm in ``float64``.
    `X` may be a SciPy sparse matrix, a source of batches, a Dask collection or a Spark table.
    `transform` gives the distance from each row to each centre.

    Parameters
    ----------
    n_clusters : int, default=8
        Clusters to find. With fewer distinct rows there are fewer, and a warning.
    init : {"k-means++", "random"}, array or callable, default="k-means++"
        The first centres: by greedy k-means++, random rows, the given rows, or the result of
        ``init(X, n_clusters, random_state=...)``. On partitions, k-means++ is its scalable form,
        and a callable is refused.
    n_init : int or "auto", default="auto"
        Runs from different starts; the one of least inertia is kept. "auto" is 1 for k-means++
        and 10 for random or callable starts. Given centres are run once.
    max_iter : int, default=300
        The most rounds in a run.
    tol : float, default=1e-4
        A run stops once the centres' squared moves add up to no more than this share of the mean
        variance of the columns.
    metric : {"euclidean", "cosine"}, default="euclidean"
        Under "cosine", only the direction of a row counts and centres have unit length.
    random_state : int, RandomState or Generator, optional
        Decides the starts.
    n_jobs : int, optional
        Threads; by default every core. The result does not depend on it.
    verbose : int, default=0
        Whether to show a progress bar.
    copy_x, algorithm
        Accepted from scikit-learn programs, and without effect: input is never changed, and
        "lloyd" and "elkan" give the same clusters.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The centres, in the precision of the data.
    labels_ : ndarray of shape (n_samples,)
        The nearest centre of each row.
    inertia_ : float
        The weighted sum of squared distances, or of cosine distances, to the centres.
    n_iter_ : int
        Rounds in the run that was kept.

    Examples
    --------
    >>> from coterie import KMeans
    >>> model = KMeans(2, init=[[5], [6]]).fit([[1], [2], [5], [6], [7]])
    >>> model.cluster_centers_.tolist(), model.inertia_
    ([[1.5], [6.0]], 2.5)
    >>> model.predict([[0], [10]]).tolist()
    [0, 1]
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: str | Callable[..., Any] | Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        metric: str = "euclidean",
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        copy_x: bool = True,
        algorithm: str = "lloyd",
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.metric = metric
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.copy_x = copy_x
        self.algorithm = algorithm

    def fit(self, X: Any, y: object = None, sample_weight: Any = None) -> Self:
        """Finds the clusters of the rows of `X`, each counted `sample_weight` times."""
        _parameters.choice("algorithm", self.algorithm, ("lloyd", "elkan"))
        if is_partitioned(X) and not (callable(self.init) and isinstance(X, np.ndarray)):
            return self._fit_partitions(X, sample_weight)
        data = self._read(X, sample_weight)
        best = None
        for settings in self._starts(X, data):
            fit = self._run(_core.kmeans, data.space, data.weights, settings, names=data.names)
            best = fit if best is None or fit[2] < best[2] else best
        assert best is not None
        return self._keep(data, best)

    def _fit_parts(self, data: Partitions) -> None:
        from coterie.partitioning import _kmeans_parts

        if callable(self.init):
            raise ValueError(
                "init is a function, which needs all of X in memory; on partitions, give "
                "'k-means++', 'random' or the centres themselves"
            )
        metric, (plus_plus, seed, limits) = self._chosen_metric(), self._settings()
        k, n_init, max_iter, tol = limits
        if not 0 <= tol < np.inf:
            raise ValueError(f"tol is {tol}; it must be finite and not negative")
        data.require_passes("KMeans")
        width, names = data.columns()
        given = None if isinstance(self.init, str) else [self._given(self.init, names)]
        with data.numeric(sparse=True).kept() as rows:
            drawn = _kmeans_parts.starts(
                rows, k, seed, plus_plus=plus_plus, metric=metric, n_jobs=self.n_jobs
            )
            runs = (
                _kmeans_parts.lloyd(rows, start, max_iter, tol, metric=metric, n_clusters=k)
                for start in given or islice(drawn, n_init)
            )
            best = min(runs, key=lambda run: run.inertia)
        self._warn_if_fewer(len(best.centres))
        self.cluster_centers_, self.inertia_, self.n_iter_ = best
        self._metric = metric
        self._remember_columns(width, names)
