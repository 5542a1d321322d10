"""The rows of a mixture's fit, when they come in partitions."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from coterie import _core, _job, _wild
from coterie._types import Array
from coterie.distributed._part import Part
from coterie.distributed._partitions import Partitions, add
from coterie.distributed._sample import sample, weighted_sample
from coterie.model._gaussian_start import filled_with_means, kmeans
from coterie.model._gaussians import Gaussians, Rows, Statistics, check_count

S = TypeVar("S")

#: The sample that starts are found on has this many rows, or values if that is less.
_SAMPLE_ROWS, _SAMPLE_VALUES = 2**14, 2**22


class PartRows:
    """What `Rows` gives EM, by passes. Starts are found on a sample that keeps rare clusters."""

    def __init__(self, data: Partitions, columns: tuple[int, Array | None], n_jobs: int | None):
        self.data, (self.width, self.names), self.n_jobs = data, columns, n_jobs
        self.count = self.size = 1

    def plan(self, count: int, depth: int) -> None:
        """Prepares for `count` components, whose covariances have `depth` values a column."""
        self.count = count
        # Rows without columns are refused by the first pass.
        most = _SAMPLE_VALUES // max(self.width, 1)
        self.size = max(min(_SAMPLE_ROWS, most), count * max(64, 8 * depth))

    def statistics(self, mixture: Gaussians, *, centres: Array | None = None) -> Statistics:
        """One pass, about `centres` or else about the means."""
        return self._reduce(partial(_statistics, self.names, mixture, centres), Statistics.__add__)

    def for_start(self) -> Rows:
        """Weighted rows that stand for all."""
        return self._sample[0]

    def tame_moments(self, column: int) -> tuple[float, float]:
        """The mean and variance of a column without its wild values."""
        rows, is_whole = self._sample
        if is_whole:
            return rows.tame_moments(column)
        return float(self._tame_moments[0][column]), float(self._tame_moments[1][column])

    def _reduce(self, summarise: Callable[[Part], S], merge: Callable[[S, S], S]) -> S:
        summary = self.data.reduce(summarise, merge)
        check_count(self.count, int(self.data.offsets()[-1]))
        return summary

    @cached_property
    def _sample(self) -> tuple[Rows, bool]:
        """The sample, and whether it holds every row that counts."""
        n_counted, some_values = self._reduce(partial(_survey, self.names), _merge_surveys)
        is_whole = n_counted <= self.size
        # A fixed seed, as a fit from given parameters leaves nothing to chance.
        drawn = sample(self.data, self.size if is_whole else self.size // 4, 0)
        order = drawn.indices.argsort()
        rows = self._rows(drawn.values[0][order], drawn.weights[order], some_values)
        if not is_whole:
            importance = _Remoteness(rows, self.count)
            rows = self._rows(*weighted_sample(self.data, self.size, 1, importance), some_values)
        return rows, is_whole

    def _rows(self, values: Array, weights: Array, some_values: Array) -> Rows:
        # A sample may miss the few values of a column that is mostly blank.
        np.copyto(values, some_values, "unsafe", np.isnan(values).all(0))
        return Rows(values, None if (weights == 1).all() else weights, self.names, self.n_jobs)

    @cached_property
    def _tame_moments(self) -> tuple[Array, Array]:
        """Of every column, in one pass. The sample decides what is wild."""
        rows = self.for_start()
        weights = np.ones(len(rows.values)) if rows.weights is None else rows.weights
        share = _wild.share_to_cut(float(weights.sum()), int(self.data.offsets()[-1]), None)
        lows, highs, origins = bounds = np.zeros((3, self.width))
        for at, values in enumerate(rows.values.T):
            if (has := ~np.isnan(values)).any():
                low, high = _wild.fences(values[has], weights[has], share)
                lows[at], highs[at] = (low, high) if low < high else (-np.inf, np.inf)
                origins[at] = rows.tame_moments(at)[0]
        totals, sums, squares = self._reduce(partial(_moments_within, bounds), add)
        totals = np.where(totals, totals, 1)
        return origins + sums / totals, np.maximum(squares / totals - (sums / totals) ** 2, 0)


class _Remoteness:
    """How much likelier a row should be to be drawn, for being far from a pilot's centres, or near
    one that has few rows."""

    def __init__(self, pilot: Rows, count: int) -> None:
        self.most, blanks = len(pilot.values), np.isnan(pilot.values)
        self.fill = np.zeros(pilot.width)
        if blanks.any():
            pilot = pilot._replace(values=filled_with_means(pilot, blanks))
            self.fill = pilot.values[blanks.argmax(0), np.arange(pilot.width)]
        self.centres = kmeans(pilot, None, (True, 0, count, 3))[0].astype(np.float64)
        labels, squared = self._nearest(pilot.values, pilot.n_jobs)
        sizes = np.bincount(labels, pilot.weights, len(self.centres))
        self.rarity = sizes.mean() / np.maximum(sizes, sizes.sum() / self.most)
        self.usual = max(float(np.average(squared, weights=pilot.weights)), 1e-290)

    def __call__(self, values: Array, n_jobs: int | None) -> Array:
        labels, squared = self._nearest(values, n_jobs)
        # Without the cap, a cluster that the pilot missed could take the whole sample.
        remoteness = np.minimum(squared, self.most * self.usual) / self.usual
        return np.asarray(self.rarity[labels] + remoteness)

    def _nearest(self, values: Array, n_jobs: int | None) -> tuple[Array, Array]:
        if np.isnan(values.min()):
            values = np.where(np.isnan(values), self.fill.astype(values.dtype), values)
        arguments = (values, "euclidean"), None, self.centres, None
        return _job.run(_core.som_epochs, arguments, n_jobs)


def _statistics(
    names: Array | None, mixture: Gaussians, centres: Array | None, part: Part
) -> Statistics:
    return Rows(part.rows, part.weights, names, part.n_jobs).statistics(mixture, centres=centres)


def _survey(names: Array | None, part: Part) -> tuple[int, Array]:
    """The rows that count, and a value from each column. Bad rows fail here, in their places."""
    width = part.rows.shape[1]
    _statistics(names, Gaussians.around("diag", np.zeros((1, width)), np.ones(width)), None, part)
    rows = part.rows if part.weights is None else part.rows[part.weights > 0]
    firsts: Any = np.isnan(rows).argmin(0) if np.isnan(rows[0]).any() else 0
    return len(rows), rows[firsts, np.arange(width)]


def _merge_surveys(left: tuple[int, Array], right: tuple[int, Array]) -> tuple[int, Array]:
    return left[0] + right[0], np.where(np.isnan(left[1]), right[1], left[1])


def _moments_within(bounds: Array, part: Part) -> tuple[Array, Array, Array]:
    lows, highs, origins = bounds
    is_tame = (lows <= part.rows) & (part.rows <= highs)
    gaps = np.where(is_tame, part.rows - origins, 0)
    weights = np.ones(part.size) if part.weights is None else part.weights
    totals, sums, squares = (np.einsum("i,ij->j", weights, x) for x in (is_tame, gaps, gaps * gaps))
    return totals, sums, squares
