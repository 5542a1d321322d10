"""Giving new rows the label of the nearest fitted row."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from coterie import _core
from coterie._spaces import _space
from coterie._types import Array, Space


class LabelledRows:
    """Rows with labels, indexed on first use. A row labelled -1 is never the nearest.

    `rows` is kept, so it must be a copy. It is ``None`` for precomputed distances, and the labels
    then belong to the columns of the distances to come.
    """

    def __init__(self, rows: Space | None, labels: Array, radius: float = math.inf) -> None:
        self.rows, self.labels, self.radius = rows, labels.astype(np.int32), radius
        self._index: _core.CoreIndex | None = None

    @classmethod
    def of_fit(cls, space: Space, bound: _space.Bound, labels: Array) -> LabelledRows:
        """A copy of the fitted rows that have a label."""
        if bound.is_precomputed:
            return cls(None, labels)
        kept = np.flatnonzero(labels >= 0)
        return cls(_space.take(space, kept), labels[kept])

    def predict(self, space: Space, apply: Callable[..., Any]) -> Array:
        """The label of each row's nearest one within the radius, or -1. `apply` calls the core."""
        return self.nearest(space, apply)[0]

    def nearest(self, space: Space, apply: Callable[..., Any]) -> tuple[Array, Array]:
        """What `predict` gives, and the distances to those rows."""
        if self._index is None:
            rows, labels = self.rows, self.labels
            if len(labels) == 0:
                # Any row of noise will do: new rows are then checked as usual, and are noise.
                rows, labels = _space.take(space, np.array([0])), np.array([-1], np.int32)
            self._index = apply(_core.CoreIndex, rows, labels, self.radius)
        found: tuple[Array, Array] = apply(self._index.nearest, space)
        return found

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_index": None}
