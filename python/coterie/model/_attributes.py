"""How AutoClass sees a column: as a choice among states, and a normal number where measured.

A normal density can gain without limit by closing in on a repeated value. So the step of a rounded
column gives a least deviation, and a value that is far more frequent than its neighbours, such as
the zeros among amounts, is a state with a probability of its own.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from coterie import _wild
from coterie._tables._table import BLANK, Column
from coterie._types import Array

#: With this deviation, in steps, a normal density adds up to 1 over any lattice, to four digits.
ERROR_IN_STEPS = math.sqrt(0.5)
#: Numbers that span fewer steps than this are all states.
_FEW_STEPS = 8
_MOST_SPIKES = 32
_MOST_LEVELS = 4096
#: Numbers are cut off this many deviations out, so that weighted squares stay finite.
_FARTHEST = 1e50

#: The state of a cell that says nothing of its class.
NO_STATE = -1


class Scale(NamedTuple):
    """Measured values become ``(value - centre) / spread``, after logarithms if `takes_logs`."""

    centre: float
    spread: float
    #: The column's mean and the least deviation of a class, both in spreads.
    mean: float
    error: float
    takes_logs: bool


@dataclass(frozen=True, eq=False)
class Attribute:
    """A fitted column. Its states are those of its values, then `measured`, then `blank`."""

    column: Column
    #: The codes, or the numbers in rising order, that have a probability and not a density.
    values: Array
    #: The state of each, and its share of that state: rare levels have one state between them.
    states: Array
    shares: Array
    scale: Scale | None
    has_blanks: bool
    #: With a `scale`, the width in spreads of the numbers that are rounded to each of the values.
    widths: Array | None = None

    @property
    def measured(self) -> int:
        """The state of the other numbers, if there is a `scale`."""
        return int(self.states.max(initial=-1)) + 1

    @property
    def blank(self) -> int:
        """The state of a blank."""
        return self.n_states - 1 if self.has_blanks else NO_STATE

    @property
    def n_states(self) -> int:
        """The number of states."""
        return self.measured + (self.scale is not None) + self.has_blanks

    def states_of(self, cells: Array) -> Array:
        """The state of each cell."""
        if not self.column.is_numeric:
            return self._by_code(self.states, self.blank, NO_STATE)[cells]
        found = np.full(len(cells), NO_STATE if self.scale is None else self.measured, np.int32)
        if self.scale is not None:
            if self.scale.takes_logs:
                found[cells < 0] = NO_STATE
            for state, value in enumerate(self.values):
                found[cells == value] = state
        elif len(self.values):
            found[:] = np.searchsorted(self.values[:-1] + np.diff(self.values) / 2, cells)
        found[np.isnan(cells)] = self.blank
        return found

    def standardise(self, cells: Array, states: Array | None, out: Array) -> None:
        """Writes the numbers in spreads, and NaN where they are not measured."""
        assert self.scale is not None
        with np.errstate(all="ignore"):
            np.subtract(np.log(cells) if self.scale.takes_logs else cells, self.scale.centre, out)
            out /= self.scale.spread
        np.clip(out, -_FARTHEST, _FARTHEST, out=out)
        if states is not None:
            out[states != self.measured] = np.nan

    def log_factors(self, cells: Array, standardised: Array | None) -> Array | float:
        """What each cell adds to its row's log density in the user's units, whatever its class."""
        if self.scale is None or standardised is None:
            is_pooled = self.measured < len(self.values)
            return self._by_code(np.log(self.shares), 0.0, 0.0)[cells] if is_pooled else 0.0
        factors: Array | float = -math.log(self.scale.spread)
        if self.scale.takes_logs or self.column.kind == "ratio":
            factors = factors - (standardised * self.scale.spread + self.scale.centre)
        return np.where(np.isnan(standardised), 0.0, factors)

    def _by_code(self, known: Array, blank: float, unseen: float) -> Array:
        # The two negative codes count from the end.
        table = np.full(len(self.column.levels) + 2, unseen, known.dtype)
        table[self.values], table[BLANK] = known, blank
        return table


def fit(column: Column, cells: Array, weights: Array | None, error: float | None) -> Attribute:
    """The attribute of a column. With a given `error`, all its numbers count as measured."""
    is_blank = np.isnan(cells) if column.is_numeric else cells == BLANK
    has_blanks = bool(is_blank.any() if weights is None else weights[is_blank].any())
    if weights is not None:
        is_blank |= weights == 0
        weights = weights[~is_blank]
    cells = cells[~is_blank] if is_blank.any() else cells
    if not column.is_numeric:
        return _of_levels(column, np.bincount(cells, weights), has_blanks)
    values, counts = _distinct(cells, weights)
    is_state, scale = _divide(values, counts, error, column.kind == "interval" and not column.clock)
    count = int(is_state.sum())
    states = np.arange(count, dtype=np.int32)
    widths = _widths(values, np.flatnonzero(is_state), scale) if scale and count else None
    return Attribute(column, values[is_state], states, np.ones(count), scale, has_blanks, widths)


def _widths(values: Array, places: Array, scale: Scale) -> Array:
    """Halfway to each neighbour, but no more than twice the way to the nearer."""
    around = np.pad(values, 1, constant_values=np.nan)[places + np.arange(3)[:, None]]
    with np.errstate(all="ignore"):
        below, above = np.diff(np.log(around) if scale.takes_logs else around, axis=0)
        nearer = np.fmin(below, above)
        widths = np.where(np.isfinite(below + above), (below + above) / 2, nearer)
        spreads: Array = np.minimum(widths, 2 * nearer) / scale.spread
    return np.nan_to_num(spreads, posinf=0.0)


def _of_levels(column: Column, counts: Array, has_blanks: bool) -> Attribute:
    """A level of one row or a few would hold its rows in the class that they start in."""
    codes = np.flatnonzero(counts)
    counts = counts[codes]
    is_rare = counts < (5 if len(codes) > 32 else 2)
    is_rare[np.argsort(-counts, kind="stable")[_MOST_LEVELS:]] = True
    states = np.where(is_rare, (~is_rare).sum(), np.cumsum(~is_rare) - 1).astype(np.int32)
    shares = counts / np.bincount(states, counts)[states]
    return Attribute(column, codes, states, shares, None, has_blanks)


def _distinct(cells: Array, weights: Array | None) -> tuple[Array, Array]:
    if weights is None:
        values, counts = np.unique(cells, return_counts=True)
        return values, counts.astype(float)
    values, places = np.unique(cells, return_inverse=True)
    return values, np.bincount(places, weights)


def _divide(
    values: Array, counts: Array, error: float | None, may_take_logs: bool
) -> tuple[Array, Scale | None]:
    """Which of the distinct values are states, and the scale of the others."""
    is_state = np.zeros(len(values), bool)
    if error is not None and len(values) > 1:
        return is_state, _scale(values, counts, error)
    if _are_few(values, counts):
        return ~is_state, None
    if may_take_logs and _are_amounts(values, counts):
        is_state[0] = True
        is_state[1:], scale = _divide(np.log(values[1:]), counts[1:], None, False)
        return is_state, scale and scale._replace(takes_logs=True)
    step = _step(values, counts)
    is_state[_spikes(values, counts, step)] = True
    if is_state.any():
        values, counts = values[~is_state], counts[~is_state]
        if _are_few(values, counts):
            return np.ones_like(is_state), None
        step = _step(values, counts)
    return is_state, _scale(values, counts, ERROR_IN_STEPS * step)


def _step(values: Array, counts: Array) -> float:
    """The median gap between neighbouring values, where most of the rows are."""
    at = np.arange(0, len(values) - 1, len(values) // 4096 + 1)
    gaps, weights = values[at + 1] - values[at], np.minimum(counts[at], counts[at + 1])
    order = np.argsort(gaps, kind="stable")
    return float(gaps[order[_middle(weights[order])]])


def _middle(weights: Array) -> int:
    totals = np.cumsum(weights)
    return int(np.searchsorted(totals, totals[-1] / 2))


def _tame(values: Array, counts: Array) -> tuple[Array, Array]:
    box = _wild.box_without(values[:, None], counts, [(values[0], values[-1])])
    if box is None:
        return values, counts
    kept = slice(np.searchsorted(values, box[0][0]), np.searchsorted(values, box[0][1], "right"))
    return values[kept], counts[kept]


def _are_few(values: Array, counts: Array) -> bool:
    """Whether the column is a flag, a rating or a small count, which no normal density fits."""
    if len(values) < 2:
        return True
    if len(values) > _MOST_SPIKES or counts.sum() < 4 * len(values):
        return False
    return bool(np.ptp(_tame(values, counts)[0]) < (_FEW_STEPS - 0.5) * _step(values, counts))


def _are_amounts(values: Array, counts: Array) -> bool:
    """Whether there are many zeros, and a long tail above them that logarithms make even."""
    if values[0] != 0 or len(values) <= _FEW_STEPS or counts[0] < max(counts.sum() / 20, 8):
        return False
    skew = _skew(*_tame(values[1:], counts[1:]))
    return skew > 1 and abs(_skew(*_tame(np.log(values[1:]), counts[1:]))) < skew / 2


def _skew(values: Array, counts: Array) -> float:
    gaps = (values - values[0]) / (np.ptp(values) or 1.0)
    gaps -= np.average(gaps, weights=counts)
    second, third = (float(np.average(gaps**power, weights=counts)) for power in (2, 3))
    return third / (math.sqrt(second) ** 3 or 1.0)


def _spikes(values: Array, counts: Array, step: float) -> Array:
    """The places of the values that are far more frequent than those within two steps."""
    heavy = np.flatnonzero(counts >= 8)
    if len(heavy) == 0:
        return heavy
    around = np.zeros(len(heavy))
    for side in (heavy - 1, heavy + 1):
        other = side.clip(0, len(values) - 1)
        is_near = (other == side) & (np.abs(values[other] - values[heavy]) <= 2.5 * step)
        around = np.maximum(around, counts[other] * is_near)
    around[around == 0] = np.median(counts)
    spikes: Array = heavy[counts[heavy] >= 3 * around + 5 * np.sqrt(around)]
    return spikes[np.argsort(-counts[spikes], kind="stable")[:_MOST_SPIKES]]


def _scale(values: Array, counts: Array, error: float) -> Scale:
    """The mean and deviation without wild values, whose prior would blur every class."""
    values, counts = _tame(values, counts)
    centre, reach = float(values[_middle(counts)]), float(np.ptp(values))
    # Over the range, squares neither overflow nor vanish.
    gaps = (values - centre) / reach
    mean = float(np.average(gaps, weights=counts))
    deviation = max(math.sqrt(np.average(np.square(gaps - mean), weights=counts)), 1 / _FARTHEST)
    error = min(error / reach / deviation, _FARTHEST)
    return Scale(centre, deviation * reach or reach, mean / deviation, error, False)


class Encoded(NamedTuple):
    """A table as the core takes it, with a row for each column."""

    numbers: Array
    states: Array
    n_states: int


def varying(attributes: list[Attribute]) -> list[int]:
    """The number of states of each attribute that has a choice of them."""
    return [attribute.n_states for attribute in attributes if attribute.n_states > 1]


class Spikes(NamedTuple):
    """The numbers that are states, though a class's normal density may also be rounded to them."""

    #: For each: its state, the state of its column's measured numbers, and that column of numbers.
    states: Array
    measured: Array
    columns: Array
    #: In spreads.
    places: Array
    widths: Array


def spikes(attributes: list[Attribute]) -> Spikes | None:
    """Those of all the columns, numbered as by `encode`."""
    found, first, column = [], 1, 0
    for attribute in attributes:
        if attribute.widths is not None:
            places = np.empty(len(attribute.values))
            attribute.standardise(attribute.values, None, places)
            for state in np.flatnonzero(attribute.widths):
                numbering = first + state, first + attribute.measured, column
                found.append((*numbering, places[state], attribute.widths[state]))
        first += attribute.n_states if attribute.n_states > 1 else 0
        column += attribute.scale is not None
    return Spikes(*map(np.array, zip(*found, strict=True))) if found else None


def encode(attributes: list[Attribute], columns: list[Array]) -> Encoded:
    """States are numbered across the columns from 1, and 0 says nothing."""
    sizes, n_rows = varying(attributes), len(columns[0])
    numbers = np.empty((sum(attribute.scale is not None for attribute in attributes), n_rows))
    states = np.empty((len(sizes), n_rows), np.uint32)
    outputs, first = (iter(numbers), iter(states)), 1
    for attribute, cells in zip(attributes, columns, strict=True):
        own = attribute.states_of(cells) if attribute.n_states > 1 else None
        if attribute.scale is not None:
            attribute.standardise(cells, own, next(outputs[0]))
        if own is not None:
            np.multiply(own + first, own != NO_STATE, out=next(outputs[1]), casting="unsafe")
            first += attribute.n_states
    return Encoded(numbers, states, first)


def log_factors(attributes: list[Attribute], columns: list[Array], table: Encoded) -> Array:
    """What turns the log density of each encoded row into that of the user's row."""
    total, numbers = np.zeros(len(columns[0])), iter(table.numbers)
    for attribute, cells in zip(attributes, columns, strict=True):
        total += attribute.log_factors(cells, None if attribute.scale is None else next(numbers))
    return total
