"""A cluster in some of the columns, and its description."""

from __future__ import annotations

import decimal
from dataclasses import dataclass
from typing import Any

import numpy as np

from coterie import _core, _input, _job
from coterie._types import Array


@dataclass(frozen=True, eq=False, repr=False)
class SubspaceCluster:
    """Connected dense units in some columns, as `CLIQUE` finds them.

    Attributes
    ----------
    weight : float
        The number, or the total weight, of the fitted rows in it.
    is_maximal : bool
        Whether no subspace with these columns and more has a cluster.
    """

    weight: float
    is_maximal: bool
    #: The sizes and the values of its columns, units and boxes, as the core packs them.
    _packed: tuple[Array, Array]
    _edges: Array
    _names: Array | None
    _n_jobs: int | None

    def _part(self, at: int) -> Array:
        sizes, values = self._packed
        start = int(sizes[0, :at].sum())
        return values[start : start + int(sizes[0, at])].astype(np.intp)

    @property
    def column_indices(self) -> tuple[int, ...]:
        """The places of its columns."""
        return tuple(self._part(0).tolist())

    @property
    def columns(self) -> tuple[Any, ...]:
        """The names of its columns, or their places if they have none."""
        places = self.column_indices
        return places if self._names is None else tuple(self._names[at] for at in places)

    @property
    def units(self) -> Array:
        """The interval of each dense unit in each column, of shape (n_units, n_columns)."""
        width = len(self._part(0))
        return self._part(1).reshape(-1 if width else 1, width)

    @property
    def boxes(self) -> Array:
        """Its exact description, largest box first, of shape (n_boxes, n_columns, 2).

        A box includes its lower bounds, and an upper bound only if that is the column's greatest.
        """
        columns = self._part(0)
        sides = self._part(2).reshape(-1 if len(columns) else 1, len(columns), 2)
        bounds: Array = self._edges[columns[:, None], sides + np.array([0, 1])]
        return bounds

    @property
    def description(self) -> str:
        """The boxes as an OR of ANDs. Bounds are rounded to a thousandth of an interval or less."""
        places = self.column_indices
        names = [f"x{at}" for at in places] if self._names is None else self.columns
        rules = [
            " and ".join(map(_condition, names, box.tolist(), self._edges[list(places)]))
            for box in self.boxes
        ]
        if len(rules) == 1:
            return rules[0] or "every row"
        return " or ".join(f"({rule})" for rule in rules)

    def contains(self, X: Any) -> Array:
        """Whether each row of `X`, which has all the fitted columns, is in the cluster."""
        rows, _ = _input.numeric(X, self._names)
        _input.check_width(rows.shape[1], len(self._edges), "the cluster")
        arguments = (rows, self._edges, self._packed)
        inside: Array = _job.run(_core.clique_labels, arguments, self._n_jobs, self._names) == 0
        return inside

    def __repr__(self) -> str:
        return f"SubspaceCluster(columns={self.columns}, weight={self.weight:.12g})"


def _condition(name: object, side: list[float], edges: Array) -> str:
    low, high = side
    width = decimal.Decimal(float(edges[-1] - edges[0]) / (len(edges) - 1))
    # Rounding an inner edge up leaves every value with that many decimals on its own side.
    downwards, upwards = decimal.ROUND_FLOOR, decimal.ROUND_CEILING
    start = _rounded(low, width.adjusted() - 3, downwards if low == edges[0] else upwards)
    end = _rounded(high, width.adjusted() - 3, upwards)
    column = name if isinstance(name, str) and name.isidentifier() else f"`{name}`"
    return f"{start} <= {column} {'<=' if high == edges[-1] else '<'} {end}"


def _rounded(value: float, exponent: int, rounding: str) -> str:
    context = decimal.Context(prec=decimal.MAX_PREC, rounding=rounding)
    rounded = context.quantize(decimal.Decimal(repr(value)), decimal.Decimal(f"1e{exponent}"))
    return f"{float(rounded):z}".removesuffix(".0")
