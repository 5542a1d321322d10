"""The passes that grids make over partitions. None depends on how the rows are split."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NamedTuple, TypeVar

import numpy as np

from coterie import _core, _job, _wild
from coterie._types import Array
from coterie.distributed._part import Part
from coterie.distributed._partitions import Partitions

S = TypeVar("S", bound=tuple[Any, ...])
Ends = list[tuple[float, float]]


class Extent(NamedTuple):
    """Of the rows that have weight: how many, their total weight, and each column's range."""

    n_rows: int
    total: float
    ends: Ends


def extent(rows: Partitions, names: Array | None) -> Extent:
    """One pass."""
    return rows.reduce(partial(_extent, names), _wider)


def _extent(names: Array | None, part: Part) -> Extent:
    ends, weights = part.run(_core.grid_ends, part.rows, part.weights, names=names), part.weights
    if weights is None:
        return Extent(part.size, part.size, ends)
    return Extent(int(np.count_nonzero(weights)), float(weights.sum()), ends)


def _wider(left: Extent, right: Extent) -> Extent:
    pairs = zip(left.ends, right.ends, strict=True)
    ends = [(min(a[0], b[0]), max(a[1], b[1])) for a, b in pairs]
    return Extent(left.n_rows + right.n_rows, left.total + right.total, ends)


def gather(rows: Partitions, summarise: Callable[[Part], S], merge: Callable[[S, S], S]) -> S:
    """Like `Partitions.reduce`, for summaries whose first array may be far longer than a part.

    Only those of like length are merged, so many small parts do not each pay for the whole.
    """
    return rows.fold(partial(_stack, summarise, merge), merge, partial(reduce, merge))


def _stack(summarise: Any, merge: Any, stack: list[Any] | None, part: Part) -> list[Any]:
    stack = [*(stack or ()), summarise(part)]
    while len(stack) > 1 and 2 * len(stack[-1][0]) >= len(stack[-2][0]):
        stack[-2:] = [merge(*stack[-2:])]
    return stack


def lay_out(
    rows: Partitions, names: Array | None, bounds: Ends | None, least: float | None
) -> tuple[Ends, tuple[int, int]]:
    """WaveCluster's box without wild values, and the counts of kept hashes and of rows."""
    if bounds is None:
        found = extent(rows, names)
        cut = found.total * _wild.share_to_cut(found.total, found.n_rows, least)
    else:
        cut = None
    n_rows = int(rows.offsets()[-1])
    hashes, tails = gather(rows, partial(_survey, names, n_rows, cut), partial(_both_surveys, cut))
    if bounds is None:
        bounds = [_wild.ends_within(*pair) for pair in zip(tails[::2], tails[1::2], strict=True)]
    return bounds, (len(hashes), n_rows)


_Survey = tuple[Array, list[tuple[Array, Array]]]


def _survey(names: Array | None, n_rows: int, cut: float | None, part: Part) -> _Survey:
    rows, weights = part.rows, part.weights
    hashes = part.run(_core.grid_hashes, rows, weights, n_rows, names=names)
    if cut is None:
        return hashes, []
    if weights is not None and not weights.all():
        rows, weights = rows[weights > 0], weights[weights > 0]
    return hashes, [_wild.tail(sign * each, weights, cut) for each in rows.T for sign in (1, -1)]


def _both_surveys(cut: Any, left: _Survey, right: _Survey) -> _Survey:
    pairs = zip(left[1], right[1], strict=True)
    tails = [_wild.tail(np.append(a[0], b[0]), np.append(a[1], b[1]), cut) for a, b in pairs]
    return np.union1d(left[0], right[0]), tails


def count(
    rows: Partitions, names: Array | None, grid: tuple[Ends, list[int]]
) -> tuple[Array, Array]:
    """The occupied cells and their weights, in one pass."""
    return gather(rows, partial(_count, names, grid), _both_counts)


def _count(names: Array | None, grid: Any, part: Part) -> tuple[Array, Array]:
    return part.run(_core.grid_count, part.rows, part.weights, grid, names=names)


def _both_counts(left: tuple[Array, Array], right: tuple[Array, Array]) -> tuple[Array, Array]:
    return _job.run(_core.grid_merge, (left, right), 1)
