"""Mini-batch k-means."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self

from coterie import _core, _parameters
from coterie._base import WeightedPartialFit
from coterie._centres import Data
from coterie._engines import require_one_batch
from coterie._types import Array, KMeansSettings, RandomState
from coterie.partitioning._family import KMeansFamily


class MiniBatchKMeans(KMeansFamily, WeightedPartialFit):
    """k-means from small random batches: a little less tight, and quick on any number of rows.

    Each centre is the mean of all the rows that it has ever been given. `partial_fit` learns from
    a stream. `X` may be a SciPy sparse matrix.

    Parameters
    ----------
    n_clusters, init, metric, random_state, n_jobs, verbose
        As in `KMeans`.
    n_init : int or "auto", default="auto"
        Starts to compare on a sample; only the best is run. "auto" is 1 for k-means++, and
        otherwise 3.
    max_iter : int, default=100
        The most passes over the data.
    batch_size : int, default=1024
        Rows in a step of `fit`. They are drawn in proportion to their weights.
    max_no_improvement : int or None, default=10
        Stops after this many steps without a new low in the smoothed inertia of the batches.
    tol : float, default=0
        If above zero, also stops as `KMeans` does.
    init_size : int, optional
        Rows sampled for the start; by default three batches.
    reassignment_ratio : float, default=0.01
        A centre that has less than this share of the heaviest one's weight, and no row in the
        batch, moves to a row that is far from its own.
    compute_labels : bool, default=True
        Whether to set ``labels_``. Without, ``inertia_`` is an estimate.

    Attributes
    ----------
    cluster_centers_, labels_, inertia_
        As in `KMeans`. After `partial_fit`, the last two belong to the last batch.
    n_iter_, n_steps_ : int
        Passes over the data that `fit` began, and batches learnt from.

    Examples
    --------
    >>> from coterie import MiniBatchKMeans
    >>> model = MiniBatchKMeans(2, init=[[0], [10]])
    >>> model = model.partial_fit([[1], [9]]).partial_fit([[3], [13]])
    >>> model.cluster_centers_.tolist()
    [[2.0], [11.0]]
    """

    _random_restarts = 3
    #: Means, their weights, steps, and rows since the last look for starved centres.
    _stream: tuple[Array, Array, int, int] | None = None

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: str | Callable[..., Any] | Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 100,
        batch_size: int = 1024,
        max_no_improvement: int | None = 10,
        tol: float = 0.0,
        init_size: int | None = None,
        reassignment_ratio: float = 0.01,
        compute_labels: bool = True,
        metric: str = "euclidean",
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.max_no_improvement = max_no_improvement
        self.tol = tol
        self.init_size = init_size
        self.reassignment_ratio = reassignment_ratio
        self.compute_labels = compute_labels
        self.metric = metric
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: object = None, sample_weight: Any = None) -> Self:
        """Finds the clusters of the rows of `X`, forgetting anything learnt before."""
        data = self._read(X, sample_weight)
        return self._learn(data, self._starts(X, data), (False, None))

    def partial_fit(self, X: Any, y: object = None, sample_weight: Any = None) -> Self:
        """Takes one step with all the rows of `X`. The first call needs `n_clusters` rows."""
        require_one_batch(X)
        if self._stream is None:
            data = self._read(X, sample_weight)
            return self._learn(data, self._starts(X, data), (True, None))
        if (n_clusters := len(self.cluster_centers_)) != self.n_clusters:
            raise ValueError(
                f"n_clusters is {self.n_clusters}, but the model has {n_clusters} centres; "
                "set n_clusters to that, or call fit to start anew"
            )
        data = Data(self._new_space(X), self._names, sample_weight)
        data.dtype = self.cluster_centers_.dtype
        settings = None, False, _parameters.seed(self.random_state), (n_clusters, 1, 1, 0.0)
        return self._learn(data, [settings], (True, self._stream))

    def _learn(self, data: Data, starts: list[KMeansSettings], resume: tuple[bool, Any]) -> Self:
        batch_size, patience = (
            _parameters.count("batch_size", self.batch_size),
            self.max_no_improvement,
        )
        batches = (
            batch_size,
            _parameters.count(
                "init_size",
                min(3 * batch_size, 2**31) if self.init_size is None else self.init_size,
            ),
            None if patience is None else _parameters.count("max_no_improvement", patience, 0),
            _parameters.number("reassignment_ratio", self.reassignment_ratio),
            _parameters.switch("compute_labels", self.compute_labels),
        )
        runs = (
            self._run(
                _core.mini_batch_kmeans,
                data.space,
                data.weights,
                settings,
                batches,
                resume,
                names=data.names,
            )
            for settings in starts
        )
        fit, stream = min(runs, key=lambda run: run[0][2])
        self._keep(data, fit)
        self._stream, self.n_steps_ = stream, stream[2]
        if not self.compute_labels:
            del self.labels_
        return self

    def fit_predict(self, X: Any, y: object = None, sample_weight: Any = None) -> Array:
        """Fits, and returns the label of each row."""
        self.fit(X, y, sample_weight)
        return self.labels_ if self.compute_labels else self.predict(X)
