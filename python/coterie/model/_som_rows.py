"""What a map asks of its rows, for rows in memory."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from coterie import _core, _input
from coterie._types import Array, Job
from coterie._warn import warn

#: A row this many times further out than the bulk of the rows would drag a whole map away.
WILD = 100.0

#: The epochs, the origin of the sums, and a function from an epoch and its totals to new units.
Training = tuple[int, Array, Callable[[int, Array], Array]]


class Tally(NamedTuple):
    """Weighted sums over rows, which add across parts."""

    hits: Array
    weight: float
    #: Of the distances to the winners, and of their squares.
    distances: float
    squares: float


def tally(winners: Array, squared: Array, weights: Array | None, n_units: int) -> Tally:
    """From each row's unit, and the squared distance to it."""
    hits = np.bincount(winners, weights, n_units).astype(np.float64)
    sums = (
        float((x if weights is None else x * weights).sum()) for x in (np.sqrt(squared), squared)
    )
    return Tally(hits, len(winners) if weights is None else float(weights.sum()), *sums)


def random_places(n_rows: int, weights: Array | None, count: int, seed: int) -> Array:
    """Places of rows, which repeat only if there are too few."""
    chances = None if weights is None else weights / weights.sum()
    are_few = (n_rows if chances is None else int(np.count_nonzero(chances))) < count
    return np.random.default_rng(seed).choice(n_rows, count, are_few, chances)


def warn_of_wild(count: int, first: int) -> None:
    """Says that some rows are not learned from."""
    warn(
        f"{count} row(s) of X, the first being row {first}, are over {WILD:.0f} times "
        "further out than the rest; they are labelled, but the map does not learn from them"
    )


class Rows:
    """The rows of a fit in memory."""

    #: The unit of each row, after `train`.
    winners: Array

    def __init__(self, values: Array, weights: Array | None, names: Array | None) -> None:
        self.values, self.weights, self.names = values, weights, names
        self.width, self.dtype, self.space = values.shape[1], values.dtype, (values, "euclidean")
        #: The weights to learn by.
        self.tame = weights

    def survey(self, n_units: int, job: Job) -> None:
        """Checks the rows, the weights and the memory, and sets aside the wild rows."""
        if len(wild := _core.som_wild_rows(self.space, self.weights, n_units, WILD, job)):
            warn_of_wild(len(wild), wild[0])
            self.tame = np.ones(len(self.values)) if self.weights is None else self.weights.copy()
            self.tame[wild] = 0

    def plane(self, job: Job) -> Array:
        """The mean, and the first two principal axes."""
        return _core.som_plane(self.space, self.tame, 0, job)

    def random(self, count: int, seed: int) -> Array:
        """Random rows, which repeat only if there are too few."""
        return _input.take_rows(
            self.values, random_places(len(self.values), self.tame, count, seed)
        )

    def train(self, units: Array, training: Training | None, job: Job) -> Tally:
        """Runs any epochs, and tallies all rows under the units that they end with."""
        self.winners, squared = _core.som_epochs(self.space, self.tame, units, training, job)
        return tally(self.winners, squared, self.weights, len(units))
