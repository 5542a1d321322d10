"""STING's native index, with its columns and its export as plain arrays."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Integral
from typing import Any

from coterie import _core, _job
from coterie._types import Array, StingGrid, StingTyping


def column_of(parameter: str, given: Any, labels: list[Any]) -> int:
    """The place of a column, from its name or else from its number."""
    is_number = isinstance(given, Integral) and not isinstance(given, bool)
    if (is_number or isinstance(given, str | tuple | float)) and given in labels:
        return labels.index(given)
    if is_number and 0 <= given < len(labels):
        return int(given)
    raise ValueError(f"{parameter} names the column {given!r}, which X does not have")


@dataclass(frozen=True, eq=False)
class Layout:
    """The columns of an index, and where its cells are."""

    names: Array | None
    width: int
    grid: StingGrid

    @property
    def labels(self) -> list[Any]:
        """Each column's name, or its number if they have none."""
        return list(range(self.width) if self.names is None else self.names)

    @property
    def position(self) -> list[Any]:
        """The labels of the position columns."""
        labels = self.labels
        return [labels[column] for column in self.grid[0]]

    @property
    def attributes(self) -> list[Any]:
        """The labels of the other columns."""
        return [label for at, label in enumerate(self.labels) if at not in self.grid[0]]


@dataclass(frozen=True, eq=False)
class Index:
    """An index depends only on its grid and on the rows it holds, so only those are saved.

    One that keeps no rows saves the sums of its leaves in their place.
    """

    native: _core.StingIndex
    layout: Layout
    typing: StingTyping

    def updated(self, native: _core.StingIndex) -> Index:
        """The same columns with other rows, and perhaps a larger box."""
        layout = Layout(self.layout.names, self.layout.width, native.grid())
        return Index(native, layout, self.typing)

    def __reduce__(self) -> tuple[Any, ...]:
        has_rows = self.native.keeps_rows()
        held = _job.run(self.native.rows, (), None) if has_rows else (self.native.sums(), None)
        return rebuilt, (self.layout, self.typing, *held)


def rebuilt(layout: Layout, typing: StingTyping, rows: Any, weights: Array | None) -> Index:
    """The index of some rows or, without `weights`, of the sums of leaves."""
    native = _job.run(_core.StingIndex, (layout.width, layout.grid, typing), None)
    if weights is None:
        native = _job.run(native.of_sums, rows, None)
    elif len(rows):
        native = _job.run(native.insert, (rows, weights, False), None)
    return Index(native, layout, typing)
