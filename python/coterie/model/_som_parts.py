"""The passes of a batch map over partitions, and its first look at them."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from coterie import _core, _wild
from coterie._types import Array, Job
from coterie.distributed._drawing import Drawn, Population
from coterie.distributed._part import Part, Weighted
from coterie.distributed._partitions import Partitions, add
from coterie.model._som_rows import WILD, Tally, Training, random_places, tally, warn_of_wild

#: As in the core: the rows whose medians are the middle, and those that the plane is fitted to.
_MIDDLE_ROWS, _PLANE_ROWS = 63, 1024
#: The leading bits of a distance that one pass settles.
_BITS = 16


class PartRows:
    """What `Rows` gives a map, by passes."""

    def __init__(self, data: Partitions, columns: tuple[int, Array | None]) -> None:
        self.data, (self.width, self.names) = data, columns

    def survey(self, n_units: int, job: Job) -> None:
        """Checks the rows, and sets aside the wild ones."""
        self.tame = everyone = Population.of(self.data, self.names)
        count = min(len(everyone), _MIDDLE_ROWS)
        self.drawn = everyone.draw(_PLANE_ROWS, 0, also=np.arange(count) * len(everyone) // count)
        self.dtype = self.drawn.rows.dtype
        # For its checks of the scale and the memory.
        _core.som_wild_rows((self.drawn.rows, "euclidean"), None, n_units, WILD, job)
        if (fence := _fence(everyone, self.drawn)) is None:
            return
        count, first = self.data.reduce(
            partial(_count_wild, fence, self.data.offsets()), _merge_wild
        )
        if count:
            warn_of_wild(count, int(first))
            self.tame = Population.of(self.data.convert(partial(_fenced, fence)), self.names)
            self.drawn = self.tame.draw(_PLANE_ROWS, 0)

    def plane(self, job: Job) -> Array:
        """The mean, and the first two principal axes."""
        _, rows, weights, _ = self.drawn
        return _core.som_plane((rows, "euclidean"), weights, len(self.tame) - len(rows), job)

    def random(self, count: int, seed: int) -> Array:
        """Random rows, which repeat only if there are too few."""
        if not self.tame.is_weighted:
            return self.tame.draw(
                1, 0, also=random_places(len(self.tame), None, count, seed)
            ).picked
        _, rows, weights, _ = self.tame.draw(count, seed)
        picked: Array = rows[random_places(len(rows), weights, count, seed)]
        return picked

    def train(self, units: Array, training: Training, job: Job) -> Tally:
        """Runs the epochs, and tallies all rows under the units that they end with."""
        n_epochs, origin, update = training
        for epoch in range(n_epochs):
            units = update(epoch, self.tame.data.reduce(partial(_totals, units, origin), add))
        return Tally(*self.data.reduce(partial(_tally, units), add))


def _totals(units: Array, origin: Array, part: Part) -> Array:
    return part.run(_core.som_totals, (part.rows, "euclidean"), part.weights, units, origin)


def _tally(units: Array, part: Part) -> Tally:
    return tally(*_winners(units, part), part.weights, len(units))


def _winners(units: Array, part: Part) -> tuple[Array, Array]:
    return part.run(_core.som_epochs, (part.rows, "euclidean"), None, units, None)


#: The middle, as a row, and the squared distance from it beyond which a row is wild.
_Fence = tuple[Array, float]


def _fence(everyone: Population, drawn: Drawn) -> _Fence | None:
    """The core's rule for wild rows, to six digits. None if the box of the rows rules them out."""
    spaced, half = drawn.picked.astype(np.float64), len(drawn.picked) // 2
    middle = np.sort(spaced, axis=0)[None, half]
    typical = np.sort(((spaced - middle) ** 2).sum(1))[half]
    furthest = (np.abs(everyone.box - middle).max(0) ** 2).sum()
    if furthest <= WILD**2 * typical:
        return None
    # The reach of the bulk is a quantile, whose bits are found from the highest down.
    spare, known = everyone.weight * _wild.share_to_cut(everyone.weight, len(everyone), None), 0
    for shift in (64 - _BITS, 64 - 2 * _BITS):
        weights = everyone.data.reduce(partial(_by_bits, middle, known, shift), add)[::-1]
        beyond = weights.cumsum()
        at = int(beyond.searchsorted(min(spare, beyond[-1])))
        spare, known = spare - (beyond[at] - weights[at]), known | (len(weights) - 1 - at) << shift
        reach = float(np.array(known, np.uint64).view(np.float64))
        if not 0 < WILD**2 * reach < furthest:
            return None
    return middle, WILD**2 * reach


def _by_bits(middle: Array, known: int, shift: int, part: Part) -> Array:
    """Of the squared distances that begin with the `known` bits, the weight by their next ones."""
    digits = (_winners(middle, part)[1].view(np.int64) >> shift) - (known >> shift)
    is_among = (digits >= 0) & (digits < 2**_BITS)
    weights = None if part.weights is None else part.weights[is_among]
    return np.bincount(digits[is_among], weights, 2**_BITS)


def _fenced(fence: _Fence, part: Part) -> Weighted:
    is_tame = _winners(fence[0], part)[1] <= fence[1]
    return Weighted(part.rows, is_tame * (1.0 if part.weights is None else part.weights))


def _count_wild(fence: _Fence, offsets: Array, part: Part) -> tuple[int, float]:
    """The number of wild rows, and the first."""
    wild = np.flatnonzero(
        _fenced(fence, part).weights != (1 if part.weights is None else part.weights)
    )
    return len(wild), part.first_row(offsets) + int(wild[0]) if len(wild) else math.inf


def _merge_wild(left: tuple[int, float], right: tuple[int, float]) -> tuple[int, float]:
    return left[0] + right[0], min(left[1], right[1])
