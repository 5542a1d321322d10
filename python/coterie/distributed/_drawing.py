"""The very sample that the core draws from rows in memory, found a part at a time."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from coterie import _core, _input
from coterie._types import Array
from coterie.distributed._part import Part
from coterie.distributed._partitions import Partitions
from coterie.distributed._sample import Sample, least_of, merge_samples


class Drawn(NamedTuple):
    """Rows in the order of the data, with weights that stand for the whole."""

    indices: Array
    rows: Array
    weights: Array
    #: The rows at the ranks that were asked for too.
    picked: Array


class _Survey(NamedTuple):
    #: The rows of some weight in each partition that has any.
    counts: dict[int, int]
    weight: float
    is_weighted: bool
    lows: Array
    highs: Array


@dataclass(frozen=True)
class Population:
    """Numeric rows that were checked and counted. A row's rank is its place among those of some
    weight."""

    data: Partitions
    #: The first rank of each partition, and then the number of ranks.
    ranks: Array
    weight: float
    is_weighted: bool
    #: The ends of each column.
    box: tuple[Array, Array]

    @classmethod
    def of(cls, data: Partitions, names: Array | None) -> Population:
        """One pass, in which bad rows and weights fail, in their places."""
        found = data.reduce(partial(_survey, names), _merge_surveys)
        counts = [found.counts.get(at, 0) for at in range(len(data.offsets()) - 1)]
        box = found.lows, found.highs
        return cls(data, np.cumsum([0, *counts]), found.weight, found.is_weighted, box)

    def __len__(self) -> int:
        return int(self.ranks[-1])

    def draw(self, size: int, seed: int, *, skip: int = 0, also: Array | None = None) -> Drawn:
        """One pass: `size` rows by priority sampling, and `also` those at some ranks.

        `skip` is the count of random numbers that earlier draws from the seed took.
        """
        wanted, places = np.unique(np.zeros(0, int) if also is None else also, return_inverse=True)
        absorb = partial(_absorb, (size + 1, seed, skip), wanted, self.ranks, self.data.offsets())
        _, sample, picked = self.data.fold(absorb, partial(_merge, size + 1))
        # The first priority that is left out is the least weight that a drawn row stands for.
        least = -sample.keys[size] if len(sample.keys) > size else 0
        order = sample.indices[:size].argsort()
        rows, weights = sample.values[0][order], np.maximum(sample.weights[order], least)
        return Drawn(sample.indices[order], rows, weights, picked[places])


def _survey(names: Array | None, part: Part) -> _Survey:
    rows, weights = part.rows, part.weights
    part.run(
        _core.nearest_cost, (rows, "euclidean"), np.zeros((1, rows.shape[1])), weights, names=names
    )
    count, weight = part.size, float(part.size)
    if weights is not None:
        count, weight = int(np.count_nonzero(weights)), float(weights.sum())
    return _Survey({part.partition or 0: count}, weight, weights is not None, *_ends(rows))


def _ends(rows: Array) -> tuple[Array, Array]:
    """NumPy is slow along the rows of a narrow matrix, so it is given them 64 abreast."""
    if rows.flags.c_contiguous and (cut := len(rows) // 64 * 64):
        abreast, width = rows[:cut].reshape(cut // 64, -1), rows.shape[1]
        rows = np.vstack([np.reshape([abreast.min(0), abreast.max(0)], (-1, width)), rows[cut:]])
    return rows.min(0).astype(np.float64), rows.max(0).astype(np.float64)


def _merge_surveys(left: _Survey, right: _Survey) -> _Survey:
    counts = left.counts | {at: left.counts.get(at, 0) + n for at, n in right.counts.items()}
    box = np.minimum(left.lows, right.lows), np.maximum(left.highs, right.highs)
    return _Survey(counts, left.weight + right.weight, left.is_weighted or right.is_weighted, *box)


#: The next rank, the sample so far, and the wanted rows so far.
_State = tuple[int, Sample, Array]


def _absorb(
    plan: tuple[int, int, int],
    wanted: Array,
    ranks: Array,
    offsets: Array,
    state: _State | None,
    part: Part,
) -> _State:
    (size, seed, skip), rank = plan, state[0] if state else int(ranks[part.partition or 0])
    weights = np.ones(part.size) if part.weights is None else part.weights
    listed = np.flatnonzero(weights)
    stop, keys = rank + len(listed), -weights[listed] / _core.lucks(seed, skip + rank, len(listed))
    least = least_of(keys, size)
    best, picked = listed[least], listed[wanted[(rank <= wanted) & (wanted < stop)] - rank]
    rows = (_input.take_rows(part.rows, best),)
    sample = Sample(keys[least], part.first_row(offsets) + best, weights[best], rows)
    found = stop, sample, _input.take_rows(part.rows, picked)
    return _merge(size, state, found) if state else found


def _merge(size: int, left: _State, right: _State) -> _State:
    return right[0], merge_samples(size, left[1], right[1]), np.concatenate([left[2], right[2]])
