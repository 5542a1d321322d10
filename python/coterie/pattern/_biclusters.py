"""The result of every pattern method."""

from __future__ import annotations

import dataclasses
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, overload

import numpy as np

from coterie import _core, _job, _parameters
from coterie._types import Array, NativeBiclusters


@dataclass(frozen=True, eq=False)
class Bicluster:
    """Some rows, and the columns on which they agree.

    Attributes
    ----------
    rows, columns : ndarray
        Places in the matrix, rising. Under `OPSM`, columns are in the order that the values rise.
    row_names, column_names : ndarray or None
        Their names, if the table had any.
    score : float or None
        The method's own measure of the bicluster, if it has one.
    inverted : ndarray or None
        Which of `rows` follow the pattern with their sign flipped, if the method allows that.
    """

    rows: Array
    columns: Array
    row_names: Array | None = None
    column_names: Array | None = None
    score: float | None = None
    inverted: Array | None = None

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns."""
        return len(self.rows), len(self.columns)

    @property
    def size(self) -> int:
        """The number of cells."""
        return len(self.rows) * len(self.columns)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Bicluster) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def _identity(self) -> tuple[tuple[int, ...], ...]:
        flipped = [] if self.inverted is None else self.rows[self.inverted].tolist()
        return tuple(self.rows.tolist()), tuple(self.columns.tolist()), tuple(flipped)

    def __repr__(self) -> str:
        rows = self.rows if self.row_names is None else self.row_names
        columns = self.columns if self.column_names is None else self.column_names
        score = "" if self.score is None else f", score={self.score:.6g}"
        return f"Bicluster(rows={_abridged(rows)}, columns={_abridged(columns)}{score})"


def _abridged(values: Array) -> str:
    rest = f", and {len(values) - 10} more" if len(values) > 10 else ""
    return f"[{', '.join(map(repr, values[:10].tolist()))}{rest}]"


@dataclass(frozen=True, eq=False)
class Lists:
    """Lists of rows or of columns of a matrix, one after another."""

    members: Array
    ends: Array
    #: How many rows or columns the matrix has, and their names.
    limit: int
    names: Array | None

    @property
    def lengths(self) -> Array:
        return np.diff(self.ends, prepend=0)

    @property
    def owners(self) -> Array:
        """The list that each member is in."""
        return np.arange(len(self.ends)).repeat(self.lengths)

    def span(self, at: int) -> slice:
        return slice(self.ends[at - 1] if at else 0, self.ends[at])

    def named(self, members: Array) -> Array | None:
        return None if self.names is None else self.names[members]

    def take(self, chosen: Array) -> tuple[Lists, Array]:
        """Some of the lists, and where their members were."""
        lengths = self.lengths[chosen]
        ends = lengths.cumsum()
        places = np.arange(lengths.sum()) + (self.ends[chosen] - ends).repeat(lengths)
        return Lists(self.members[places], ends, self.limit, self.names), places

    def indicators(self) -> Array:
        """For each list, whether it holds each row or column."""
        size = len(self.ends) * self.limit
        _job.run(_core.reserve_indicators, (size,), None)
        marks = np.zeros((len(self.ends), self.limit), bool)
        marks[self.owners, self.members] = True
        return marks


@dataclass(frozen=True, eq=False)
class Biclusters(Sequence[Bicluster]):
    """A list of `Bicluster` records, held in flat arrays.

    A slice, an array of places or a mask gives another such list.

    Attributes
    ----------
    complete : bool
        False if a limit stopped the search that these came from before it had found them all.
    scores : ndarray or None
        The score of each, if the method has one.
    """

    _rows: Lists
    _columns: Lists
    complete: bool = True
    scores: Array | None = None
    #: For each member of `_rows`.
    _inverted: Array | None = None

    def __len__(self) -> int:
        return len(self._rows.ends)

    @overload
    def __getitem__(self, at: int) -> Bicluster: ...
    @overload
    def __getitem__(self, at: slice | Array | list[int]) -> Biclusters: ...
    def __getitem__(self, at: int | slice | Array | list[int]) -> Bicluster | Biclusters:
        if isinstance(at, slice | list) or np.ndim(at):
            return self._take(np.arange(len(self))[at])
        at = operator.index(at)
        if not -len(self) <= at < len(self):
            raise IndexError(f"there is no bicluster {at} among {len(self)}")
        at %= len(self)
        span = self._rows.span(at)
        rows = self._rows.members[span].astype(np.intp)
        columns = self._columns.members[self._columns.span(at)].astype(np.intp)
        return Bicluster(
            rows,
            columns,
            self._rows.named(rows),
            self._columns.named(columns),
            None if self.scores is None else float(self.scores[at]),
            None if self._inverted is None else self._inverted[span].copy(),
        )

    def __iter__(self) -> Iterator[Bicluster]:
        return (self[at] for at in range(len(self)))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Biclusters):
            return NotImplemented
        is_alike = (len(self), self.complete) == (len(other), other.complete)
        return is_alike and all(map(operator.eq, self, other))

    def __repr__(self) -> str:
        state = "" if self.complete else ", INCOMPLETE: a limit stopped the search"
        lines = [f"{len(self)} bicluster{'s' * (len(self) != 1)}{state}"]
        lines += [f"  {self[at]!r}" for at in range(min(len(self), 5))]
        return "\n".join(lines + ["  ..."] * (len(self) > 5))

    @property
    def shapes(self) -> Array:
        """The numbers of rows and of columns of each."""
        return np.column_stack([self._rows.lengths, self._columns.lengths])

    def largest(self, n: int | None = None, by: str = "cells") -> Biclusters:
        """The `n` with the most ``"cells"``, ``"rows"`` or ``"columns"``, or all in that order."""
        rows, columns = self.shapes.T
        sizes = {"cells": rows * columns, "rows": rows, "columns": columns}
        order = np.lexsort((-sizes["cells"], -sizes[_parameters.choice("by", by, sizes)]))
        return self._take(order if n is None else order[: _parameters.count("n", n, 0)])

    def without_overlap(self, max_overlap: float = 0.25) -> Biclusters:
        """Drops each that shares too many cells with an earlier one that stays.

        `max_overlap` is a share of the cells of the smaller of the two.
        """
        rows, columns = self._rows, self._columns
        lists = (rows.members, rows.ends), (columns.members, columns.ends)
        arguments = (
            lists,
            (rows.limit, columns.limit),
            _parameters.number("max_overlap", max_overlap),
        )
        return self._take(_job.run(_core.without_overlap, arguments, None))

    def to_table(self, library: str = "pandas") -> Any:
        """A ``"pandas"``, ``"polars"`` or ``"pyarrow"`` table with a row for each bicluster.

        It has ``n_rows``, ``n_columns``, lists of the names or places of the ``rows`` and
        ``columns``, and any ``score`` and ``inverted`` marks. If the search was cut short, a
        column ``complete`` says so.
        """
        import narwhals as nw

        def split(values: Array, lists: Lists) -> list[list[Any]]:
            return [values[lists.span(at)].tolist() for at in range(len(self))]

        table: dict[str, Any] = {"n_rows": self._rows.lengths, "n_columns": self._columns.lengths}
        for title, lists in (("rows", self._rows), ("columns", self._columns)):
            names = lists.named(lists.members)
            table[title] = split(lists.members if names is None else names, lists)
        if self.scores is not None:
            table["score"] = self.scores
        if self._inverted is not None:
            table["inverted"] = split(self._inverted, self._rows)
        if not self.complete:
            table["complete"] = np.zeros(len(self), bool)
        backend: Any = _parameters.choice("library", library, ("pandas", "polars", "pyarrow"))
        return nw.from_dict(table, backend=backend).to_native()

    def _take(self, chosen: Array) -> Biclusters:
        rows, places = self._rows.take(chosen)
        return dataclasses.replace(
            self,
            _rows=rows,
            _columns=self._columns.take(chosen)[0],
            scores=None if self.scores is None else self.scores[chosen],
            _inverted=None if self._inverted is None else self._inverted[places],
        )


@dataclass(frozen=True, eq=False)
class Axes:
    """The shape of the matrix that biclusters lie in, and its names."""

    shape: tuple[int, int]
    row_names: Array | None = None
    column_names: Array | None = None

    def biclusters(
        self,
        found: NativeBiclusters,
        complete: bool = True,
        scores: Array | None = None,
        inverted: Array | None = None,
    ) -> Biclusters:
        """What the core found. `inverted` has a mark for each row of each bicluster in turn."""
        rows = Lists(*found[0], self.shape[0], self.row_names)
        columns = Lists(*found[1], self.shape[1], self.column_names)
        return Biclusters(rows, columns, complete, scores, inverted)
