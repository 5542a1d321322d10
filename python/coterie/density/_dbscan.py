"""DBSCAN."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from coterie import _core, _input, _parameters
from coterie._answers import WIDE_LABELS
from coterie._base import Clusterer
from coterie._engines import engine_of
from coterie._predictions import by_partition
from coterie._spaces import _space
from coterie._spaces._labelled import LabelledRows
from coterie._types import Array

if TYPE_CHECKING:
    from coterie.density._tiled import TiledCores
    from coterie.distributed._partitions import Partitions


class _CoreIndices:
    """Says why ``core_sample_indices_`` is absent. A fit in memory sets one that hides this."""

    def __get__(self, model: DBSCAN | None, owner: type) -> Any:
        if model is not None:
            model._check_in_memory()
        raise AttributeError("this DBSCAN has no core_sample_indices_: it is not fitted")


class DBSCAN(Clusterer):
    """Clusters of any shape, as regions where rows lie densely; the other rows are noise.

    A row is a *core* if `min_samples` rows, itself included, are within `eps` of it. Cores within
    `eps` of each other share a cluster. Any other row within `eps` of a core is a *border* row,
    and joins its nearest core, so the partition does not depend on the order of the rows. No
    neighbourhoods are stored: memory is linear in the rows, whatever `eps` is.

    A Dask collection or a Spark table of up to 8 columns gets the same labels, lazily. The cores
    then stay on the cluster, until `collect` fetches them.

    Parameters
    ----------
    eps : float or "auto", default=0.5
        The radius of a neighbourhood, inclusive. "auto" takes the knee of the sorted distances
        from each row to its `min_samples`-th nearest.
    min_samples : int, default=5
        The rows, or the total weight, in the neighbourhood of a core.
    metric : str, metric object or callable, default="euclidean"
        "euclidean", "sqeuclidean", "manhattan", "chebyshev", "minkowski", "cosine",
        "correlation", "haversine" (radians), "great_circle" (latitude and longitude in degrees,
        `eps` in metres), or "precomputed" for a dense or sparse matrix of distances. "gower",
        "hamming" and "jaccard" take tables with words, dates and blanks.
    metric_params : dict, optional
        ``p`` and ``w`` for "minkowski", or keyword arguments for a callable.
    p : float, optional
        The order of "minkowski"; by default 2.
    n_jobs : int, optional
        Threads; by default every core. The result does not depend on it.
    verbose : int, default=0
        Whether to show a progress bar.
    algorithm, leaf_size
        Accepted from scikit-learn programs, and without effect: the index is chosen for the data.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The cluster of each row, numbered by first core row, or -1 for noise.
    core_sample_indices_, border_sample_indices_, noise_sample_indices_ : ndarray
        The rows of each kind.
    components_ : ndarray of shape (n_cores, n_features)
        A copy of the core rows: objects for a mixed table, and no columns if distances were
        precomputed.
    eps_ : float
        The radius used.

    Examples
    --------
    >>> from coterie import DBSCAN
    >>> model = DBSCAN(eps=1, min_samples=3).fit([[0], [1], [2], [3], [9]])
    >>> model.labels_.tolist(), model.border_sample_indices_.tolist()
    ([0, 0, 0, 0, -1], [0, 3])
    >>> model.predict([[2.5], [6]]).tolist()
    [0, -1]
    """

    _label_form = WIDE_LABELS
    core_sample_indices_: Array = _CoreIndices()  # type: ignore[assignment]
    #: The cores of a fit on partitions.
    _tiled: TiledCores | None = None

    def __init__(
        self,
        eps: float | str = 0.5,
        *,
        min_samples: int = 5,
        metric: _space.Metric = "euclidean",
        metric_params: Mapping[str, Any] | None = None,
        p: float | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        algorithm: str = "auto",
        leaf_size: int = 30,
    ) -> None:
        self.eps = eps
        self.min_samples = min_samples
        self.metric = metric
        self.metric_params = metric_params
        self.p = p
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.algorithm = algorithm
        self.leaf_size = leaf_size

    def fit(self, X: Any, y: object = None, sample_weight: Any = None) -> Self:
        """Finds the clusters of the rows of `X`, each counted `sample_weight` times."""
        eps, min_samples = self._settings()
        if engine_of(X) == "batches":
            raise TypeError(
                "X is a source of batches, but DBSCAN must bring near rows together, which takes "
                "a shuffle. Give the rows in memory, as a Dask collection or as a Spark table"
            )
        if engine_of(X):
            return self._fit_partitions(X, sample_weight)
        space, bound = _space.fit_space(X, self.metric, self.metric_params, self.p)
        weights = _input.weights(sample_weight, _space.n_rows(space))

        fit = self._run(_core.dbscan, space, weights, eps, min_samples, names=bound.names)
        labels, cores, radius = fit
        if bound.is_precomputed:
            of_cores = np.full(len(labels), -1)
            of_cores[cores] = labels[cores]
            core_rows = LabelledRows(None, of_cores, radius)
        else:
            core_rows = LabelledRows(_space.take(space, cores), labels[cores], radius)

        return self._hold(labels, cores, core_rows, bound)

    def _settings(self) -> tuple[float | None, int]:
        _parameters.choice("algorithm", self.algorithm, ("auto", "ball_tree", "kd_tree", "brute"))
        _parameters.count("leaf_size", self.leaf_size)
        min_samples = _parameters.count("min_samples", self.min_samples)
        is_automatic = isinstance(self.eps, str) and _parameters.choice("eps", self.eps, ("auto",))
        return None if is_automatic else _parameters.number("eps", self.eps), min_samples

    def _hold(self, labels: Array, cores: Array, rows: LabelledRows, bound: _space.Bound) -> Self:
        self.labels_, self.core_sample_indices_, self.eps_ = labels, cores, rows.radius
        self._cores, self._bound = rows, bound
        vars(self).pop("_tiled", None)
        self._remember_columns(bound.width, bound.names)
        return self

    def _fit_parts(self, data: Partitions) -> None:
        from coterie.density._tiled import TiledCores
        from coterie.density._tiling import bind

        eps, min_samples = self._settings()
        if eps is None:
            raise ValueError(
                "eps is 'auto', but the tiles of a fit on partitions depend on eps, and a sample "
                "is thinner than the whole. Give a number, such as the eps_ of all the rows of "
                "one region, fitted in memory"
            )
        bound = bind(data, self.metric, self.metric_params, self.p)
        self._tiled = TiledCores(data, bound, eps, min_samples)
        self.eps_, self._bound = eps, bound
        for name in ("core_sample_indices_", "_cores"):
            vars(self).pop(name, None)
        self._remember_columns(bound.width, bound.names)

    def collect(self) -> Self:
        """The model that a fit in memory would give, which can be pickled and saved.

        After a fit on Dask or Spark, this brings every core, and a label for every row, to this
        process.
        """
        self._check_fitted()
        model = copy.copy(self)
        if self._tiled is None:
            return model
        labels, cores, rows = self._tiled.collect()
        core_rows = LabelledRows((rows, self._bound.metric), labels[cores], self.eps_)
        return model._hold(labels, cores, core_rows, self._bound)

    def _check_in_memory(self) -> None:
        if self._tiled:
            raise AttributeError(self._tiled.refusal)

    def predict(self, X: Any) -> Array:
        """The cluster of each row's nearest core within ``eps_``, or -1.

        With precomputed distances, `X` has the distances from each new row to each fitted row.
        """
        self._check_fitted()
        return self._tiled.predict(X, self.n_jobs) if self._tiled else self._predict(X)

    @by_partition()
    def _predict(self, X: Any) -> Array:
        return self._cores.predict(self._bound.read(X, type(self).__name__), self._apply)

    @property
    def components_(self) -> Array:
        """The core rows."""
        self._check_in_memory()
        if self._cores.rows is None:
            return np.empty((len(self.core_sample_indices_), 0))
        return self._bound.values(self._cores.rows)

    @property
    def border_sample_indices_(self) -> Array:
        """The rows that are in a cluster without being cores."""
        self._check_in_memory()
        is_border = self.labels_ >= 0
        is_border[self.core_sample_indices_] = False
        return np.flatnonzero(is_border)

    @property
    def noise_sample_indices_(self) -> Array:
        """The rows that are in no cluster."""
        self._check_in_memory()
        return np.flatnonzero(self.labels_ < 0)
