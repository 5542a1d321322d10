"""STING on partitions: an index for each that keeps no rows, merged leaf by leaf."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from coterie import _core, _job
from coterie._types import Array, StingGridChoice, StingTyping
from coterie.distributed._part import Part
from coterie.distributed._partitions import Partitions, add
from coterie.grid import _parts
from coterie.grid._sting_index import Index, Layout, rebuilt
from coterie.grid._sting_results import DISTRIBUTIONS

_NO_SUMS = np.empty((0, 0)), np.empty(0)


def layout_for(
    rows: Partitions, columns: tuple[int, Array | None], choice: StingGridChoice
) -> Layout:
    """The grid of a fit in memory. With bounds and a depth, nothing is read."""
    width, names = columns
    found = _parts.Extent(0, 0.0, [(0.0, 0.0)] * width)
    if None in choice[1:]:
        found = _parts.extent(rows, names)
    survey = found.n_rows, found.ends, partial(_draw_all, rows)
    return Layout(names, width, _job.run(_core.sting_grid, (survey, choice), 1, names))


def _draw_all(rows: Partitions, position: list[int], rate: float) -> Array:
    return _parts.gather(rows, partial(_draw, (position, rate)), _both_draws)[0]


def _draw(wanted: tuple[list[int], float], part: Part) -> tuple[Array]:
    return (part.run(_core.sting_draw, part.rows, part.weights, wanted),)


def _both_draws(left: tuple[Array], right: tuple[Array]) -> tuple[Array]:
    points = np.concatenate([left[0], right[0]])
    if len(points):
        points = _job.run(_core.sting_draw, (points, None, ([0, 1, 2], 1.0)), 1)
    return (points,)


def empty_index(layout: Layout, typing: StingTyping) -> Index:
    """An index that will keep no rows."""
    return rebuilt(layout, typing, _NO_SUMS, None)


def index_of(rows: Partitions, empty: Index, n_jobs: int | None) -> Index:
    """One pass; and another for the types of the leaves, if any are to be tested and can be."""
    layout, (types, limit) = empty.layout, empty.typing
    # A part's rows say too little of a leaf's type.
    none = DISTRIBUTIONS.index("none")
    untested: StingTyping = [none if each is None else each for each in types], limit
    merged = rows.fold(partial(_insert, empty_index(layout, untested)), _both_indexes)
    index = rebuilt(layout, empty.typing, merged.native.sums(), None)
    census = _job.run(_core.StingCensus, (index.native,), n_jobs)
    if not (rows.is_rereadable and len(census.observed())):
        return index
    observed = rows.fold(partial(_observe, index), add, _observed)
    return index.updated(_job.run(census.typed, (index.native, observed), n_jobs))


def _insert(empty: Index, index: Index | None, part: Part) -> Index:
    insert, names = (index or empty).native.insert, empty.layout.names
    return empty.updated(part.run(insert, part.rows, part.weights, False, names=names))


def _both_indexes(left: Index, right: Index) -> Index:
    return left.updated(_job.run(left.native.merge, (right.native,), 1))


def _observe(index: Index, census: Any, part: Part) -> Any:
    census = census or part.run(_core.StingCensus, index.native)
    part.run(census.read, part.rows, part.weights)
    return census


def _observed(census: _core.StingCensus) -> Array:
    return census.observed()
