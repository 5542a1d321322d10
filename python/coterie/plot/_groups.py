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
        """Whole numbers are kept, and other labels are numbered in their sorted order."""
        places, found = _labels.places(given)
        if len(places) != n_rows:
            raise ValueError(f"labels has {len(places)} values, but X has {n_rows} rows")
        is_whole = all(type(name) is int and -1 <= name < 2**63 for name in found)
        numbers = np.array(
            [name if is_whole or name == -1 else at for at, name in enumerate(found)], np.int64
        )
        order = numbers.argsort()
        names = ["noise" if numbers[at] == -1 else _drawing.text(found[at]) for at in order]
        return cls(numbers[places], numbers[order], names, np.bincount(places)[order])

    def sample(self, max_rows: int) -> Array:
        """About `max_rows` rows in random order. Small clusters get more than their share."""
        max_rows = _parameters.count("max_rows", max_rows)
        least = min(_LEAST_SHOWN, max_rows / len(self.sizes))
        chances = np.maximum(max_rows / len(self.labels), least / self.sizes)
        rng = np.random.default_rng(0)
        is_shown = rng.random(len(self.labels)) < chances[self.distinct.searchsorted(self.labels)]
        return rng.permutation(np.flatnonzero(is_shown))
