"""Metric objects, for the metrics that take parameters."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from coterie import _parameters
from coterie._types import Array

__all__ = ["Minkowski"]


class Minkowski:
    """The distance ``sum(weights * abs(a - b) ** p) ** (1 / p)``.

    Parameters
    ----------
    p : float, default=2
        The order: above zero, and up to ``inf``. Below 1 there is no triangle inequality.
    weights : sequence or mapping, optional
        One weight for each column, or weights by column name, where a column left out has 1.

    Examples
    --------
    >>> from coterie import DBSCAN
    >>> from coterie.distance import Minkowski
    >>> first_column = Minkowski(p=1, weights=[1, 0])
    >>> DBSCAN(1, min_samples=2, metric=first_column).fit_predict([[0, 0], [1, 50], [5, 0]])
    array([ 0,  0, -1])
    """

    def __init__(
        self, p: float = 2, weights: Sequence[float] | Mapping[str, float] | Array | None = None
    ) -> None:
        self.p = p
        self.weights = weights

    def __repr__(self) -> str:
        return f"Minkowski(p={self.p!r}, weights={self.weights!r})"

    def _native(self, names: Array | None) -> tuple[float, list[float] | None]:
        p, weights = _parameters.number("p", self.p), self.weights
        return p, None if weights is None else _column_weights(weights, names)


def _column_weights(weights: Any, names: Array | None) -> list[float]:
    # A pandas Series is no Mapping, but one with a text index is meant as one.
    if hasattr(weights, "to_dict") and any(isinstance(name, str) for name in weights.index):
        weights = weights.to_dict()
    if isinstance(weights, Mapping):
        columns = [] if names is None else names.tolist()
        if unknown := [name for name in weights if name not in columns]:
            raise ValueError(f"weights names the columns {unknown}, which X does not have")
        weights = [weights.get(name, 1.0) for name in columns]
    values = np.asarray(weights)
    if values.ndim != 1 or values.dtype.kind not in "biuf":
        raise TypeError(f"weights is {weights!r:.60}; give one number for each column")
    return [float(value) for value in values]
