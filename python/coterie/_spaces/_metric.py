"""Metric objects, for the metrics that take parameters."""

from __future__ import annotations

from collections.abc import Mapping, Sequence, Sized
from typing import Any

import numpy as np

from coterie import _parameters
from coterie._tables._table import Types
from coterie._types import Array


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
        if weights is None:
            return p, None
        if names is not None:
            return p, column_weights(weights, names.tolist())
        # Without names there is no width to check here, and the core does it.
        is_listed = isinstance(weights, Sized) and not isinstance(weights, Mapping)
        return p, column_weights(weights, list(range(len(weights) if is_listed else 0)))


class Gower:
    """Gower's distance: the weighted mean of the columns' differences, each from 0 to 1.

    A column that is blank in either row is left out of the mean. ``metric="gower"`` is ``Gower()``.

    Parameters
    ----------
    types : mapping, sequence or str, optional
        Kinds by column name (by place, if columns have no names), one for each column, or one for
        all. A column left out has the kind that its values imply. The kinds are:

        - "interval": the difference over the range. Inferred for numbers, dates and durations.
        - "ratio", "ratio_rank": the same for the logarithms, or for the ranks of the values.
        - "ordinal": the same for the ranks of the levels. Inferred for ordered categories. For
          plain words, give a list of the levels from lowest to highest in place of the kind.
        - "nominal": 0 for a match and 1 otherwise. Inferred for words and categories.
        - "nominal_indicators": one asymmetric binary column for each level.
        - "symmetric_binary": nominal with two values. Inferred for booleans.
        - "asymmetric_binary": the same, but left out where both rows lack the trait. Unless the
          values are like 0 and 1 or "no" and "yes", give ``("asymmetric_binary", present_value)``.
    weights : mapping or sequence, optional
        Weights by column name, where a column left out has 1, or one for each column.

    Examples
    --------
    >>> from coterie.distance import Gower, pdist
    >>> shirts = [[10, "S", "red"], [20, "L", "red"], [50, "M", None]]
    >>> pdist(shirts, Gower(types={1: ["S", "M", "L"]}, weights=[2, 1, 1])).round(3).tolist()
    [0.375, 0.833, 0.667]
    """

    def __init__(
        self,
        types: Types = None,
        weights: Sequence[float] | Mapping[Any, float] | Array | None = None,
    ) -> None:
        self.types = types
        self.weights = weights

    def __repr__(self) -> str:
        return f"Gower(types={self.types!r}, weights={self.weights!r})"


def column_weights(weights: Any, labels: list[Any]) -> list[float]:
    """One number for each column. The core checks their range."""
    values = np.asarray(_parameters.per_column("weights", weights, labels, 1.0))
    if values.ndim != 1 or values.dtype.kind not in "biuf":
        raise TypeError(f"weights is {weights!r:.60}; give one number for each column")
    return [float(value) for value in values]
