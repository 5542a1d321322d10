"""k-means on partitions: the passes that the core's loop asks for, and scalable k-means++."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from coterie import _core, _job
from coterie._types import Array, FarRow, KMeansTally
from coterie.distributed._part import Part
from coterie.distributed._partitions import Partitions
from coterie.distributed._sample import uniform

#: Rounds of oversampling. Past the least, they go on while each halves the cost: far clusters
#: on one scale hide those on the next.
_LEAST_ROUNDS, _MOST_ROUNDS = 2, 16

#: Runs of k-means on the candidates. They cost no pass.
_CANDIDATE_RUNS = 8

#: From this many columns, a part's sketch is dear to make and small enough to keep.
_NOTES_FROM = 32


class Run(NamedTuple):
    """What one run of Lloyd's algorithm found."""

    #: In the precision of the rows; fewer than at the start only if distinct rows ran out.
    centres: Array
    inertia: float
    n_iter: int


def lloyd(
    rows: Partitions,
    centres: Array,
    max_iter: int = 300,
    tol: float = 1e-4,
    *,
    metric: str = "euclidean",
    n_clusters: int | None = None,
) -> Run:
    """Lloyd's algorithm on numeric partitions, from `centres`, of which there are `n_clusters`."""
    limits = n_clusters or len(centres), max_iter, tol
    width, names = rows.columns()
    passes = _Passes(rows, _Kernels(metric, names), limits[0])
    arguments = passes, (width, metric == "cosine"), centres, limits
    centres, _, inertia, n_iter = _job.run(_core.kmeans_passes, arguments, 1, names)
    return Run(centres.astype(np.float32) if passes.is_single else centres, inertia, n_iter)


def seeds(
    rows: Partitions, k: int, seed: int, *, plus_plus: bool = True, metric: str = "euclidean"
) -> Array:
    """`k` first centres, by scalable k-means++ or as random rows. Some repeat if rows run out."""
    return next(starts(rows, k, seed, plus_plus=plus_plus, metric=metric))


def starts(
    rows: Partitions,
    k: int,
    seed: int,
    *,
    plus_plus: bool = True,
    metric: str = "euclidean",
    n_jobs: int | None = None,
) -> Iterator[Array]:
    """The `seeds` of one run after another. Those of k-means++ share all their passes."""
    width, names = rows.columns()
    _check_enough(rows, k)
    draws = _Draws(rows, _Kernels(metric, names), width, seed)
    while not plus_plus:
        yield np.resize(draws.by_weight(k), (k, width))
    candidates, weights = _oversample(draws, k)
    generator = np.random.default_rng(seed)
    # The first start is the best of several. Were the others too, they would repeat it.
    runs = _CANDIDATE_RUNS
    while True:
        limits = min(k, len(candidates)), runs, 100, 1e-4
        settings = None, True, int(generator.integers(2**63)), limits
        arguments = (candidates, metric), weights / weights.max(), settings
        yield np.resize(_job.run(_core.kmeans, arguments, n_jobs)[0], (k, width))
        runs = 1


def _oversample(draws: _Draws, k: int) -> tuple[Array, Array]:
    """k-means|| (Bahmani et al. 2012): weighted points that stand for all the rows.

    One pass weighs the candidates so far and draws the next, a fixed number of them. In the end
    each is replaced by the mean of its rows, which has less of their noise.
    """
    count = 2 * k + 16
    candidates, cost = _distinct(draws.by_weight(count)), np.inf
    for done in range(_MOST_ROUNDS + 1):
        tally, _, drawn = draws.by_cost(candidates, count)
        has_levelled = done >= _LEAST_ROUNDS and tally[2] > cost / 2 and len(candidates) >= k
        more = _distinct(np.concatenate([candidates, drawn]))
        if has_levelled or len(more) == len(candidates) or done == _MOST_ROUNDS:
            break
        candidates, cost = more, tally[2]
    if tally[2] == 0 < len(candidates) - np.count_nonzero(tally[1]):
        # Distinct rows are no distance apart. The core says why, if it is a matter of scale.
        return candidates, np.ones(len(candidates))
    return _core.kmeans_means(candidates.shape, tally)


def _distinct(rows: Array) -> Array:
    return np.array(list({row.tobytes(): row for row in rows + 0.0}.values()))


def _check_enough(rows: Partitions, k: int) -> None:
    if k > (n_rows := int(rows.offsets()[-1])):
        raise ValueError(
            f"n_clusters is {k}, more than the rows (n_samples={n_rows}); ask for {n_rows} or fewer"
        )


_Drawn = tuple[KMeansTally, Array, Array]


@dataclass(frozen=True)
class _Kernels:
    """What is asked of each part."""

    metric: str
    names: Array | None

    def _given(self, centres: Array, part: Part) -> tuple[object, ...]:
        notes = None
        is_wide = isinstance(part.rows, np.ndarray) and part.rows.shape[1] >= _NOTES_FROM
        if is_wide and part.notes is not None:
            notes = part.notes.setdefault(("k-means", self.metric), _core.KMeansNotes())
        return (part.rows, self.metric), part.weights, centres, notes

    def tally(self, centres: Array, moves: object, part: Part) -> KMeansTally:
        given = self._given(centres, part)
        return part.run(_core.kmeans_tally, given, moves, names=self.names)

    def far_rows(self, centres: Array, part: Part) -> list[FarRow]:
        given = self._given(centres, part)
        return part.run(_core.kmeans_far_rows, given, names=self.names)

    def draw(
        self,
        centres: Array,
        draw: tuple[int, bool],
        stream: tuple[int, int],
        offsets: Array,
        part: Part,
    ) -> _Drawn:
        given = self._given(centres, part)
        numbers = uniform(*stream, part.first_row(offsets), part.size)
        return part.run(_core.kmeans_draw, given, numbers, draw, names=self.names)


@dataclass
class _Passes:
    """The passes of one run, which the core calls for."""

    rows: Partitions
    kernels: _Kernels
    n_clusters: int
    is_single: bool = False

    def tally(self, centres: Array, moves: object) -> KMeansTally:
        summarise = partial(self.kernels.tally, centres, moves)
        tally: KMeansTally = self.rows.reduce(summarise, partial(_merge_tallies, centres.shape))
        _check_enough(self.rows, self.n_clusters)
        self.is_single = tally[3]
        return tally

    def far_rows(self, centres: Array) -> list[FarRow]:
        summarise = partial(self.kernels.far_rows, centres)
        return self.rows.reduce(summarise, partial(_merge_far_rows, len(centres)))


@dataclass
class _Draws:
    """Passes that draw rows, each from its own stream of random numbers."""

    rows: Partitions
    kernels: _Kernels
    width: int
    seed: int
    made: int = 0

    def by_weight(self, count: int) -> Array:
        return self._draw(np.zeros((1, self.width)), count, False)[2]

    def by_cost(self, centres: Array, count: int) -> _Drawn:
        return self._draw(centres, count, True)

    def _draw(self, centres: Array, count: int, by_cost: bool) -> _Drawn:
        self.made += 1
        stream, offsets = (self.seed, self.made), self.rows.offsets()
        summarise = partial(self.kernels.draw, centres, (count, by_cost), stream, offsets)
        drawn: _Drawn = self.rows.reduce(summarise, partial(_merge_drawn, centres.shape, count))
        return drawn


def _merge_tallies(shape: tuple[int, ...], left: KMeansTally, right: KMeansTally) -> KMeansTally:
    return _core.kmeans_merge(shape, left, right)


def _merge_drawn(shape: tuple[int, ...], count: int, left: _Drawn, right: _Drawn) -> _Drawn:
    keys, rows = np.concatenate([left[1], right[1]]), np.concatenate([left[2], right[2]])
    least = np.argsort(keys, kind="stable")[:count]
    return _merge_tallies(shape, left[0], right[0]), keys[least], rows[least]


def _merge_far_rows(count: int, left: list[FarRow], right: list[FarRow]) -> list[FarRow]:
    copies: Counter[tuple[float, tuple[float, ...], int]] = Counter()
    for squared, row, cluster, n_copies in left + right:
        copies[-squared, tuple(row), cluster] += n_copies
    return [(-key[0], list(key[1]), key[2], copies[key]) for key in sorted(copies)[:count]]
