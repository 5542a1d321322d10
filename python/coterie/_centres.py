"""Models with centres: the rows that they learn from, and what they can do once fitted."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from coterie import _core, _input, _sparse
from coterie._base import Clusterer, Transformer, WeightedScore
from coterie._engines import TOO_MANY_LEVELS, is_partitioned
from coterie._predictions import on_partitions, summed_score
from coterie._types import Array, Sparse
from coterie._warn import warn_if_fewer


class Data:
    """The rows and the weights of a fit."""

    __slots__ = ("dtype", "names", "space", "weights", "width")

    def __init__(
        self, space: tuple[Array | Sparse, str], names: Array | None, sample_weight: Any
    ) -> None:
        n_rows, self.width, self.dtype = _sparse.describe(space[0])
        self.space, self.names = space, names
        self.weights = None if sample_weight is None else _input.weights(sample_weight, n_rows)

    @classmethod
    def read(cls, X: Any, metric: str, sample_weight: Any) -> Self:
        """Dense or sparse rows for a new fit."""
        rows, names = _sparse.numeric(X)
        if not isinstance(rows, tuple):
            _input.warn_if_distances(rows)
        return cls((rows, metric), names, sample_weight)


class Centred(Clusterer, Transformer, WeightedScore):
    """A model with centres of any kind, which it scores rows by and transforms them to."""

    n_clusters: int
    cluster_centers_: Array

    def _output_names(self, input_names: list[str]) -> list[str]:
        count = self.cluster_centers_.shape[0]  # sparse centres have no len
        return [f"{type(self).__name__.lower()}{at}" for at in range(count)]

    def _fit_if_partitioned(self, X: Any, sample_weight: Any) -> bool:
        """Whether `X` was fitted in parts. A memory map with too many levels is left to memory."""
        if not is_partitioned(X):
            return False
        try:
            self._fit_partitions(X, sample_weight)
        except ValueError as error:
            if isinstance(X, np.ndarray) and str(error).endswith(TOO_MANY_LEVELS):
                return False
            raise
        return True

    def _warn_if_fewer(self, found: int) -> None:
        warn_if_fewer(self.n_clusters, found)


class CentreModel(Centred):
    """A model that gives each row to its nearest centre."""

    #: The metric of the fit, which a later `set_params` must not change.
    _metric: str = ""

    def predict(self, X: Any) -> Array:
        """The nearest centre of each row; the lower one on a tie."""
        if type(X) is np.ndarray and self._metric == "euclidean":
            # A service that labels one row a request should not pay for planning.
            labels = _core.nearest_centres_of_few(X, self.cluster_centers_)
            if labels is not None:
                return labels
        elif is_partitioned(X):
            lazy: Array = on_partitions(self, "predict", X, self._label_form)
            return lazy
        return self._apply(_core.nearest_centres, self._new_space(X), self._centres())

    def score(self, X: Any, y: object = None, sample_weight: Any = None) -> float:
        """Minus the inertia of the rows around their nearest centres: higher is better."""
        if is_partitioned(X):
            return summed_score(self, X, sample_weight)
        space = self._new_space(X)
        weights = _input.weights(sample_weight, _sparse.describe(space[0])[0])
        return -self._apply(_core.nearest_cost, space, self._centres(), weights)

    def _transform(self, X: Any) -> Array:
        space = self._new_space(X)
        distances = self._apply(_core.centre_distances, space, self._centres())
        return _input.narrowed(distances, _sparse.describe(space[0])[2])

    def _new_space(self, X: Any) -> tuple[Array | Sparse, str]:
        """Dense or sparse rows, with columns and metric as they were in the fit."""
        self._check_fitted()
        rows, _ = _sparse.numeric(X, self._names)
        self._check_width(rows)
        return rows, self._metric

    def _centres(self) -> Array:
        return _input.matrix(self.cluster_centers_, "cluster_centers_")
