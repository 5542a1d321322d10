"""What the methods whose centres are rows share."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np

from coterie import _core, _input, _parameters
from coterie._centres import Centred
from coterie._engines import is_partitioned
from coterie._predictions import by_partition, summed_score
from coterie._spaces import _space
from coterie._types import Array, Space


class MedoidModel(Centred):
    """A model that gives each row to its nearest medoid, under any metric."""

    _takes_sparse = True

    metric: _space.Metric
    metric_params: Mapping[str, Any] | None

    def _method(self, n_clusters: int) -> tuple[Callable[..., Any], Any, tuple[Any, ...]]:
        """The native method, and the checked start and limits that it takes."""
        raise NotImplementedError

    def fit(self, X: Any, y: object = None, sample_weight: Any = None) -> Self:
        """Finds the medoids of the rows of `X`, each counted `sample_weight` times."""
        n_clusters = _parameters.count("n_clusters", self.n_clusters)
        method, start, limits = self._method(n_clusters)
        space, bound = _space.fit_space(X, self.metric, self.metric_params)
        weights = _input.weights(sample_weight, _space.n_rows(space))

        fit = self._run(method, space, weights, start, limits, names=bound.names)
        rows, labels, inertia, n_iter = fit
        medoids = rows.view(np.uint32) if bound.is_precomputed else _space.take(space, rows)
        self._keep(bound, rows, medoids, inertia, n_iter)
        self.labels_ = labels
        return self

    def _keep(
        self, bound: _space.Bound, rows: Array, medoids: Space | Array, inertia: float, n_iter: int
    ) -> None:
        self._warn_if_fewer(len(rows))
        centres = bound.values(medoids) if isinstance(medoids, tuple) else np.empty((len(rows), 0))
        self.medoid_indices_, self.cluster_centers_ = rows.astype(np.intp), centres
        self.inertia_, self.n_iter_ = inertia, n_iter
        self._medoids, self._bound = medoids, bound
        self._remember_columns(bound.width, bound.names)

    @by_partition()
    def predict(self, X: Any) -> Array:
        """The nearest medoid of each row; the lower one on a tie.

        With precomputed distances, `X` has the distances from each new row to each fitted row.
        """
        return self._nearest(self._read(X))[0]

    def score(self, X: Any, y: object = None, sample_weight: Any = None) -> float:
        """Minus the sum of the rows' distances to their nearest medoids: higher is better."""
        if is_partitioned(X):
            return summed_score(self, X, sample_weight)
        space = self._read(X)
        return -self._nearest(space, _input.weights(sample_weight, _space.n_rows(space)))[1]

    def _read(self, X: Any) -> Space:
        self._check_fitted()
        space = self._bound.read(X, type(self).__name__)
        if self._bound.is_precomputed and isinstance(space[0], tuple):
            raise TypeError("X is sparse, but every distance to a medoid is needed here")
        return space

    def _nearest(self, space: Space, weights: Array | None = None) -> tuple[Array, float]:
        return self._apply(_core.nearest_medoids, space, self._medoids, weights)

    def _transform(self, X: Any) -> Array:
        space = self._read(X)
        data: Any = space[0]
        if not isinstance(self._medoids, tuple):
            self._nearest(space)  # for its checks
            return _columns(data, self.medoid_indices_, self.n_features_in_)
        distances = self._apply(_core.pairwise, space, self._medoids)
        is_single = getattr(data, "dtype", None) == np.float32
        return _input.narrowed(distances, np.float32) if is_single else distances

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        # Every distance is needed, so no sparse graph will do.
        tags.input_tags.sparse &= not tags.input_tags.pairwise
        return tags


def is_eager(method: object) -> bool:
    """Whether the `method` parameter asks for FasterPAM."""
    return _parameters.choice("method", method, ("fasterpam", "pam")) == "fasterpam"


def _columns(distances: Array, columns: Array, size: int) -> Array:
    """Some columns of a full or a condensed matrix."""
    if distances.ndim == 2:
        return np.asarray(distances[:, columns])
    rows = np.arange(size)[:, None]
    low, high = np.minimum(rows, columns), np.maximum(rows, columns)
    found = np.zeros(low.shape, distances.dtype)
    apart = low < high
    found[apart] = distances[(low * (2 * size - low - 1) // 2 + high - low - 1)[apart]]
    return found
