"""BIRCH's first phase on partitions: a tree for each, merged within the same budget."""

from __future__ import annotations

from functools import partial
from typing import Any

from coterie import _core, _job
from coterie._types import Array, BirchState
from coterie.distributed._part import Part
from coterie.distributed._partitions import Partitions


def summarise(data: Partitions, settings: Any) -> BirchState:
    """The summary of all rows, in one pass. One partition gives the tree of a fit in memory."""
    absorb = partial(_absorb, settings, *data.columns())
    state: BirchState = data.numeric(sparse=True).fold(absorb, partial(_merge, settings), _finish)
    return state


def _absorb(
    settings: Any, width: int, names: Array | None, state: Any, part: Part
) -> tuple[_core.BirchSummary, int | None]:
    summary = state[0] if state else part.run(_core.BirchSummary, width, settings)
    part.run(summary.read, (part.rows, "euclidean"), part.weights, names=names)
    return summary, part.n_jobs


def _finish(state: tuple[_core.BirchSummary, int | None]) -> BirchState:
    return _job.run(state[0].finish, (), state[1])


def _merge(settings: Any, left: BirchState, right: BirchState) -> BirchState:
    return _job.run(_core.birch_merge, (left, right, settings), 1)
