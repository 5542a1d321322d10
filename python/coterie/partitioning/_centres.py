"""What a model can do once it has centres."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from coterie import _core, _input
from coterie._base import Clusterer, Transformer
from coterie._types import Array


class CentreModel(Clusterer, Transformer):
    """A model that gives each row to its nearest centre."""

    cluster_centers_: Array
    #: The metric of the fit, which a later `set_params` must not change.
    _metric: str = ""

    def predict(self, X: Any) -> Array:
        """The nearest centre of each row; the lower one on a tie."""
        if type(X) is np.ndarray and self._metric == "euclidean":
            # A service that labels one row a request should not pay for planning.
            labels = _core.nearest_centres_of_few(X, self.cluster_centers_)
            if labels is not None:
                return labels
        space = (self._new_rows(X), self._metric)
        return self._apply(_core.nearest_centres, space, self._centres())

    def score(self, X: Any, y: object = None, sample_weight: Any = None) -> float:
        """Minus the inertia of the rows around their nearest centres: higher is better."""
        rows = self._new_rows(X)
        weights = _input.weights(sample_weight, len(rows))
        return -self._apply(_core.nearest_cost, (rows, self._metric), self._centres(), weights)

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Says whether, or under what name, scikit-learn routes ``sample_weight`` to `score`."""
        return self._request_weights("score", sample_weight)

    def _transform(self, X: Any) -> Array:
        rows = self._new_rows(X)
        distances = self._apply(
            _core.pairwise, (rows, self._metric), (self._centres(), self._metric)
        )
        return distances.astype(rows.dtype, copy=False)

    def _output_names(self, input_names: list[str]) -> list[str]:
        return [f"{type(self).__name__.lower()}{at}" for at in range(len(self.cluster_centers_))]

    def _centres(self) -> Array:
        return _input.matrix(self.cluster_centers_, "cluster_centers_")
