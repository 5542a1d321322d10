"""The lattice of a self-organising map: where units sit, and what they share."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from coterie import _core, _parameters
from coterie._types import Array, Job

#: A factor of the neighbourhood below this is zero, so that no product of two underflows.
_FAINT = 1e-50

#: A second axis this much shorter than the first is only rounding.
_FLAT = 1e-6

_MOST_UNITS = 2**22


class Lattice(NamedTuple):
    """Units one apart, numbered row by row. On a hexagonal one, odd rows sit half a unit right."""

    rows: int
    columns: int
    hexagonal: bool

    @classmethod
    def checked(cls, shape: Any, topology: object) -> Lattice:
        """The lattice that a user asked for."""
        if not isinstance(shape, tuple | list | np.ndarray) or np.array(shape, object).shape != (
            2,
        ):
            raise TypeError(f"shape is {shape!r}; it must be a pair, (rows, columns)")
        rows, columns = (_parameters.count("a side of shape", side) for side in shape)
        if rows * columns > _MOST_UNITS:
            raise ValueError(f"shape is {shape!r}; a map can have at most {_MOST_UNITS:,} units")
        kind = _parameters.choice("topology", topology, ("rectangular", "hexagonal"))
        return cls(rows, columns, kind == "hexagonal")

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, self.columns

    @property
    def size(self) -> int:
        return self.rows * self.columns

    @property
    def row_height(self) -> float:
        return math.sqrt(3) / 2 if self.hexagonal else 1.0

    def positions(self) -> Array:
        """The x and y of each unit, by row and column."""
        positions = np.empty((*self.shape, 2))
        positions[..., 0] = np.arange(self.columns)
        positions[1::2, :, 0] += self.hexagonal / 2
        positions[..., 1] = np.arange(self.rows)[:, None] * self.row_height
        return positions

    def touch(self, first: Array, second: Array) -> Array:
        """Whether units are the same or neighbours: 8 surround a square, and 6 a hexagon."""
        positions = self.positions().reshape(-1, 2)
        x, y = (positions.take(first, axis=0) - positions.take(second, axis=0)).T
        return np.asarray(x * x + y * y < 2.5)

    def u_matrix(self, units: Array) -> Array:
        """The mean distance from each unit to its neighbours."""
        # Each pair once: rightwards, and down to the left, straight and right.
        pairs: list[tuple[Any, Any]] = [(np.s_[:, :-1], np.s_[:, 1:]), (np.s_[:-1], np.s_[1:])]
        even, odd = (0, 1) if self.hexagonal else (0, 0)
        step = 1 + self.hexagonal
        pairs += [
            (np.s_[even:-1:step, 1:], np.s_[even + 1 :: step, :-1]),
            (np.s_[odd:-1:step, :-1], np.s_[odd + 1 :: step, 1:]),
        ]
        sums, counts = np.zeros((2, *self.shape))
        for here, there in pairs:
            differences = np.subtract(units[here], units[there], dtype=np.float64)
            distances = np.sqrt(np.einsum("ijk,ijk->ij", differences, differences))
            for side in (here, there):
                sums[side] += distances
                counts[side] += 1
        return np.asarray(sums / np.maximum(counts, 1))

    def on_plane(self, mean: Array, first: Array, second: Array) -> Array:
        """Units from minus to plus each axis, with the longer side along the first."""
        x, y = self.positions().reshape(-1, 2).T
        long, short = (x, y) if self.columns >= self.rows else (y, x)
        if np.abs(second).max() <= _FLAT * np.abs(first).max():
            # Units that started as copies would learn alike for ever, so they queue on the line.
            long = np.lexsort((short, long)).argsort()
        units = mean + _centred(long)[:, None] * first
        if min(self.shape) > 1:
            units += _centred(short)[:, None] * second
        return np.asarray(units)

    def smoother(self) -> Callable[[Array, float, Job], Array]:
        """A function that gives each unit the sum of all totals under a Gaussian around it."""
        # A Gaussian is the product of one down the rows and one along them, by half columns.
        gaps = np.arange(self.rows) * self.row_height, np.arange(2 * self.columns) / 2
        exponents = -0.5 * np.concatenate(gaps) ** 2

        def smooth(totals: Array, sigma: float, job: Job) -> Array:
            shares = np.exp(exponents / sigma**2)
            shares[shares < _FAINT] = 0
            factors = shares[: self.rows], shares[self.rows :]
            return _core.som_smooth(totals, factors, self.hexagonal, job)

        return smooth


def _centred(values: Array) -> Array:
    """Values from zero up, moved to between -1 and 1."""
    half = values.max() / 2
    return np.asarray((values - half) / (half or 1))
