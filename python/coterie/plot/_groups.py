"""Labels as the pictures need them: numbered, named, and sampled without losing a cluster."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from coterie import _labels, _parameters
from coterie._types import Array
from coterie.plot import _drawing

_LEAST_SHOWN = 20


class Groups(NamedTuple):
    """The clusters of some rows, noise first."""

    #: The label of each row; and each cluster's label, name and size.
    labels: Array
    distinct: Array
    names: list[str]
    sizes: Array

    @classmethod
    def of(cls, given: Any, n_rows: int) -> Groups:
        """From labels of any kind."""
        labels = _labels.integers(given)
        if len(labels) != n_rows:
            raise ValueError(f"labels has {len(labels)} values, but X has {n_rows} rows")
        distinct, first, sizes = np.unique(labels, return_index=True, return_counts=True)
        values = np.fromiter(given, object) if isinstance(given, list) else np.ravel(given)
        names = [
            "noise" if label == -1 else _drawing.text(name)
            for label, name in zip(distinct, values[first].tolist(), strict=True)
        ]
        return cls(labels, distinct, names, sizes)

    def sample(self, max_rows: int) -> Array:
        """About `max_rows` rows in random order. Small clusters get more than their share."""
        max_rows = _parameters.count("max_rows", max_rows)
        least = min(_LEAST_SHOWN, max_rows / len(self.sizes))
        chances = np.maximum(max_rows / len(self.labels), least / self.sizes)
        rng = np.random.default_rng(0)
        is_shown = rng.random(len(self.labels)) < chances[self.distinct.searchsorted(self.labels)]
        return rng.permutation(np.flatnonzero(is_shown))
