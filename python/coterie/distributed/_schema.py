"""The columns of a table in partitions.

Each column is cut down to the few cells that decide its fit: its distinct values, or else its
extremes. These digests merge, and the merged one is fitted as a column in memory is.
"""

from __future__ import annotations

import itertools
from functools import partial
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

import numpy as np

from coterie._engines import MOST_LEVELS, TOO_MANY_LEVELS
from coterie._tables import _cells, _column
from coterie._tables._cells import BLANK, Cells, Numbers, Times, Words
from coterie._tables._column import NONZERO, Column
from coterie._tables._table import Schema, Types, blaming, wanted_kinds
from coterie._types import Array
from coterie.distributed._part import Part
from coterie.distributed._partitions import Partitions, check_batch_width


class Digest(NamedTuple):
    """What the fit of a column needs to know of some rows."""

    cells: Cells
    #: Whether the values between two extremes were dropped.
    has_gaps: bool = False
    #: Each level that an ordered category declares, after the one below it or else ``None``.
    steps: frozenset[tuple[Any, Any]] = frozenset()


class Learnt(NamedTuple):
    """The columns of all rows, of whatever weight."""

    schema: Schema
    digests: list[Cells]

    def extremes(self) -> Array:
        """The least and the greatest encoded number of each numeric column, as two rows."""
        found = []
        for column, cells in zip(self.schema.columns, self.digests, strict=True):
            if column.is_numeric:
                with blaming(column.name, knows_rows=False):
                    column.encode(cells, numbers := np.empty(len(cells[0])))
                found.append((np.fmin.reduce(numbers), np.fmax.reduce(numbers)))
        return np.array(found, float).reshape(-1, 2).T


def learn_schema(data: Partitions, types: Types) -> Learnt:
    """What `Schema.fit` finds in the whole table, in one pass."""
    width, names = data.columns()
    labels = list(range(width)) if names is None else names.tolist()
    asked = list(zip(labels, wanted_kinds(types, labels), strict=True))
    digests = data.reduce(partial(_digests, names, asked), partial(_merge, asked), every_part=True)
    columns, cells = zip(*map(_fit, asked, digests), strict=True)
    return Learnt(Schema(columns, names), list(cells))


def _digests(names: Array | None, asked: list[tuple[Any, Any]], part: Part) -> list[Digest]:
    source, digests = _cells.read(part.rows, names), []
    check_batch_width(source.shape[1], len(asked))
    for label, wanted in asked:
        with blaming(label):
            cells = next(source.columns)
            if isinstance(cells, Words) and cells.origin == "ordered":
                _check_count(len(cells.levels))
                steps = frozenset(itertools.pairwise([None, *cells.levels]))
                digest = _digest(cells._replace(origin="category"), wanted)._replace(steps=steps)
            else:
                digest = _digest(cells, wanted)
        digests.append(digest)
    return digests


def _digest(cells: Cells, wanted: Any) -> Digest:
    if isinstance(cells, Words):
        is_inferred = wanted is None and cells.origin == "objects"
        if not (is_inferred or wanted in ("interval", "ratio", NONZERO)):
            return _levels(cells)
        cells = cells.keeping()
        if (measured := _cells.measured(cells)) is None:
            if is_inferred:
                _column.check_not_mixed(cells)
            return _levels(cells)
        cells = measured
    is_timed = isinstance(cells, Times)
    if _column.is_empty(cells):
        blank = cells.values[:1].copy() if is_timed else np.array([np.nan])
        return Digest(cells._replace(values=blank) if is_timed else Numbers(blank))
    values = cells.values
    if isinstance(cells, Numbers) and cells.blank is not None:
        values = values[~cells.blank]
    has_range = wanted in (None, "interval", "ratio") or (wanted == NONZERO and not is_timed)
    if has_range:
        if isinstance(cells, Numbers) and wanted != NONZERO:
            _column.check_numbers(cells.floats().astype(float, copy=False), wanted == "ratio")
        values = np.array([np.fmin.reduce(values), np.fmax.reduce(values)])
    elif is_timed:
        values = np.unique(values)
    else:
        values = np.array(_cells.distinct(Numbers(values)).used(), values.dtype)
    _check_count(len(values))
    cells = cells._replace(values=values) if is_timed else Numbers(values)
    return Digest(cells, has_range and values.dtype.kind != "b")


def _levels(words: Words) -> Digest:
    _check_count(len(levels := words.used()))
    return Digest(Words(np.arange(BLANK, len(levels), dtype=np.int32), levels, words.origin))


def _check_count(count: int) -> None:
    if count > MOST_LEVELS:
        raise ValueError(TOO_MANY_LEVELS)


def _merge(asked: list[tuple[Any, Any]], left: list[Digest], right: list[Digest]) -> list[Digest]:
    merged = []
    for (label, wanted), upper, lower in zip(asked, left, right, strict=True):
        with blaming(label, knows_rows=False):
            # A part of blanks alone may have any type, and says nothing of the others.
            is_blank = _column.is_empty(upper.cells)
            if _column.is_empty(lower.cells):
                is_untyped = is_blank and isinstance(upper.cells, Numbers)
                cells = lower.cells if is_untyped else upper.cells
            elif is_blank:
                cells = lower.cells
            else:
                cells = _digest(_cells.joined(upper.cells, lower.cells), wanted).cells
            _check_count(len(steps := upper.steps | lower.steps))
        merged.append(Digest(cells, upper.has_gaps or lower.has_gaps, steps))
    return merged


def _fit(asked: tuple[Any, Any], digest: Digest) -> tuple[Column, Cells]:
    (label, wanted), cells = asked, digest.cells
    with blaming(label, knows_rows=False):
        if digest.steps and wanted in (None, "ordinal"):
            wanted = _only_order(digest.steps, _cells.as_words(cells).used())
        column, cells = _column.fit(label, cells, wanted)
        if digest.has_gaps and column.kind not in ("interval", "ratio", NONZERO):
            raise ValueError(
                "holds categories in some partitions, and numbers or times in others; give it "
                "one dtype, or a kind in types"
            )
    return column, cells


def _only_order(steps: frozenset[tuple[Any, Any]], used: list[Any]) -> list[Any]:
    """The one order of all levels that agrees with every part's."""
    sorter: TopologicalSorter[Any] = TopologicalSorter()
    for below, level in steps:
        sorter.add(level, below)
    try:
        order = list(sorter.static_order())
    except CycleError:
        order = []
    if not (steps.issuperset(itertools.pairwise(order)) and order and set(order).issuperset(used)):
        raise ValueError(
            "is ordered, but its partitions do not agree on one order of all its levels; give "
            "that order in types"
        )
    return order[1:]
