"""The middle of each cluster in each column, and the conditions that set a cluster apart.

A condition is a range of values, a few levels, or being blank. Its strength is the share of the
cluster that meets it, less the share of the other rows that do. That one scale serves every kind of
column, and neither units nor wild values move it.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from coterie._tables._table import BLANK
from coterie._types import Array, Sparse

#: A weaker condition is not worth a reader's time.
_LEAST_STRENGTH = 0.1

#: What each end of a range, and each level of a set, must add to the strength.
_COST_OF_END, _COST_OF_LEVEL = 0.02, 0.05

_MOST_LEVELS = 3

#: The shares of a cluster that are tried outside each end of a range.
_CUTS = np.array([0, 0.02, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9])

#: Columns are taken this many cells at a time, which bounds the memory.
_BLOCK = 1 << 20


class Conditions(NamedTuple):
    """Conditions of one form: "range", "levels", "blank" or "nonzero"."""

    form: str
    clusters: Array
    columns: Array
    #: The shares of the cluster, and of the other rows, that meet each.
    inside: Array
    outside: Array
    #: A row for each: the ends of the range, or the codes padded with `BLANK`.
    terms: Array


@dataclass
class Survey:
    """Takes in the columns of a table, and gathers the conditions that are beyond chance."""

    #: The cluster of each row, from 0, without gaps.
    members: Array
    #: The columns of the whole table; the more there are, the more stands out by chance.
    width: int
    found: list[Conditions] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.sizes = np.bincount(self.members)

    def numbers(self, values: Array, columns: Array, is_stepped: Array) -> tuple[Array, Array]:
        """The medians and the spreads, by column and cluster. `values` has a row for each column.

        A stepped column holds ranks or times, so its median is one of its values.
        """
        n_rows, k = len(self.members), len(self.sizes)
        # NumPy sorts small integers by radix.
        order = np.argsort(self.members.astype(np.min_scalar_type(k)), kind="stable")
        medians, spreads = np.empty((2, len(values), k))
        step = max(_BLOCK // max(n_rows, k * len(_CUTS) ** 2), 1)
        for first in range(0, len(values), step):
            part = slice(first, first + step)
            block = values[part].take(order, axis=1)
            medians[part], spreads[part] = self._block(block, columns[part], is_stepped[part])
        return medians, spreads

    def _block(self, block: Array, columns: Array, is_stepped: Array) -> tuple[Array, Array]:
        whole = _Runs(np.sort(block, axis=1), np.array([len(self.members)]))
        for first, last in itertools.pairwise([0, *np.cumsum(self.sizes).tolist()]):
            block[:, first:last].sort(axis=1)
        runs = _Runs(block, self.sizes)
        filled = runs.filled[..., 0]
        self._blanks(self.sizes - filled, columns)

        is_stepped = is_stepped[:, None, None]
        top = runs.filled - 1
        lower, upper = runs.at(top // 2), runs.at((top + 1) // 2)
        medians = np.where(is_stepped, lower, (lower + upper) / 2)
        spreads = runs.at(top - top // 20) - runs.at(top // 20)

        cuts = (_CUTS * top).astype(np.intp)
        lows = _rounded_down(runs.at(cuts), spreads, is_stepped)
        highs = -_rounded_down(-runs.at(top - cuts), spreads, is_stepped)
        lows = np.insert(lows, 0, -np.inf, axis=2)
        highs = np.insert(highs, 0, np.inf, axis=2)
        others = whole.filled - runs.filled

        def shares(ends: Array, compare: Any) -> Array:
            own = runs.count(ends, compare)
            rest = whole.count(ends, compare) - own
            return np.stack([own / np.maximum(runs.filled, 1), rest / np.maximum(others, 1)])

        below, up_to = shares(lows, np.less), shares(highs, np.less_equal)
        cost = np.insert(np.full(len(_CUTS), _COST_OF_END), 0, 0)
        gains = (below[1] - below[0] - cost)[..., None] + (up_to[0] - up_to[1] - cost)[..., None, :]
        gains[lows[..., None] > highs[..., None, :]] = -1
        low, high = np.divmod(gains.reshape(*filled.shape, -1).argmax(axis=2), len(cost))
        at, clusters = _places(filled)
        inside, outside = up_to[:, at, clusters, high] - below[:, at, clusters, low]
        ends = np.stack([lows[at, clusters, low], highs[at, clusters, high]], axis=2)
        # "At least the greatest value" is that value.
        least, greatest = whole.at(0 * whole.filled), whole.at(whole.filled - 1)
        ends = np.where(ends[..., :1] == greatest, greatest, ends)
        ends = np.where(ends[..., 1:] == least, least, ends)
        ranges = Conditions("range", clusters, columns[at], inside, outside, ends)
        self._keep(ranges, filled, others[..., 0], may_be_sure=(low == 0) | (high == 0))
        return medians[..., 0], spreads[..., 0]

    def codes(self, codes: Array, n_levels: int, column: int) -> tuple[Array, Array, Array]:
        """For each cluster: its commonest code, the rows with it, and those that are not blank."""
        k = len(self.sizes)
        clusters, levels, counts = tally(self.members, codes + 1, k, n_levels + 1)
        clusters, levels, counts = (part[levels > 0] for part in (clusters, levels - 1, counts))
        filled = np.bincount(clusters, counts, k)
        self._blanks((self.sizes - filled)[None], np.array([column]))

        modes, most = np.full(k, BLANK), np.zeros(k, np.intp)
        np.maximum.at(most, clusters, counts)
        tops = np.flatnonzero(counts == most[clusters])
        having, firsts = np.unique(clusters[tops], return_index=True)
        modes[having] = levels[tops[firsts]]

        others = filled.sum() - filled
        elsewhere = np.bincount(levels, counts)[levels] - counts
        gains = counts / filled[clusters] - elsewhere / np.maximum(others[clusters], 1)
        telling = np.flatnonzero(gains >= _COST_OF_LEVEL)
        best, ranks = leading(clusters[telling], gains[telling], _MOST_LEVELS)
        best = telling[best]
        terms = np.full((k, _MOST_LEVELS), BLANK)
        terms[clusters[best], ranks] = levels[best]
        # Counts add up exactly, where shares would not.
        own = np.bincount(clusters[best], counts[best], k) / np.maximum(filled, 1)
        rest = np.bincount(clusters[best], elsewhere[best], k) / np.maximum(others, 1)
        sets = Conditions("levels", np.arange(k), np.full(k, column), own, rest, terms)
        # Every cluster has its own identifiers.
        self._keep(sets, filled, others, may_be_sure=most == filled)
        return modes, most, filled

    def sparse(self, rows: Sparse, is_wanted: Array) -> Iterator[tuple[int, int, float]]:
        """The cluster, the column and the value of each median other than 0 in some columns."""
        starts, columns, values, width = rows
        owners = np.repeat(self.members, np.diff(starts).astype(np.intp))
        is_kept = is_wanted[columns] & (values != 0)
        owners, columns, values = owners[is_kept], columns[is_kept], values[is_kept]
        clusters, at, counts = tally(owners, columns, len(self.sizes), width)
        sizes = self.sizes[clusters]
        others = len(self.members) - sizes
        outside = (np.bincount(at, counts)[at] - counts) / np.maximum(others, 1)
        used = Conditions("nonzero", clusters, at, counts / sizes, outside, np.empty((len(at), 0)))
        self._keep(used, sizes, others, may_be_sure=True)

        is_full = 2 * counts >= sizes
        clusters, at, counts, sizes = (part[is_full] for part in (clusters, at, counts, sizes))
        cells = owners * width + columns
        is_kept = np.isin(cells, clusters * width + at)
        values = values[is_kept][np.lexsort((values[is_kept], cells[is_kept]))].astype(float)
        firsts, zeros = np.cumsum(counts) - counts, sizes - counts
        negatives = np.add.reduceat(values < 0, firsts, dtype=np.intp)
        medians = np.zeros(len(at))
        for rank in ((sizes - 1) // 2, sizes // 2):
            stored = firsts + np.where(rank < negatives, rank, rank - zeros)
            is_zero = (negatives <= rank) & (rank < negatives + zeros)
            medians += np.where(is_zero, 0, values.take(stored, mode="clip")) / 2
        return zip(*(part[medians != 0].tolist() for part in (clusters, at, medians)), strict=True)

    def _blanks(self, blanks: Array, columns: Array) -> None:
        if not blanks.any():
            return
        at, clusters = _places(blanks)
        others = len(self.members) - self.sizes
        outside = (blanks.sum(axis=1, keepdims=True) - blanks) / np.maximum(others, 1)
        terms = np.empty((*blanks.shape, 0))
        empty = Conditions("blank", clusters, columns[at], blanks / self.sizes, outside, terms)
        self._keep(empty, self.sizes, others, may_be_sure=True)

    def _keep(self, tried: Conditions, own: Array, others: Array, may_be_sure: Any) -> None:
        """Keeps what is beyond chance for so many rows, or is simple and has no exception."""
        strength = tried.inside - tried.outside
        # Hoeffding's bound, for odds of about 1 in 1,000 that one column of the table passes it.
        variance = 1 / np.maximum(own, 1) + 1 / np.maximum(others, 1)
        chance = np.sqrt((math.log(self.width) + 7) / 2 * variance)
        is_kept = (strength >= np.maximum(chance, _LEAST_STRENGTH)) | may_be_sure & (strength == 1)
        is_kept &= (own > 0) & (others > 0)
        self.found.append(Conditions(tried.form, *(part[is_kept] for part in tried[1:])))

    def strongest(self, most: int) -> Iterator[tuple[Conditions, int]]:
        """Up to `most` conditions for each cluster, strongest first, and each on its own column."""
        if not self.found:
            return
        clusters = np.concatenate([each.clusters for each in self.found])
        columns = np.concatenate([each.columns for each in self.found])
        strengths = np.concatenate([each.inside - each.outside for each in self.found])
        best, _ = leading(clusters * self.width + columns, strengths, 1)
        best = best[leading(clusters[best], strengths[best], most)[0]]
        firsts = np.cumsum([0] + [len(each.clusters) for each in self.found])
        parts = np.searchsorted(firsts, best, side="right") - 1
        for part, at in zip(parts.tolist(), (best - firsts[parts]).tolist(), strict=True):
            yield self.found[part], at


class _Runs:
    """Sorted runs of the same `sizes` in each row of a block, blanks last, all searched at once."""

    def __init__(self, block: Array, sizes: Array) -> None:
        self.values, self.sizes = block.ravel(), sizes[:, None]
        rows = np.arange(len(block))[:, None] * block.shape[1]
        self.firsts = (rows + np.cumsum(sizes) - sizes)[..., None]
        self.filled = self.count(np.full(self.firsts.shape, np.inf), np.less)

    def at(self, ranks: Array) -> Array:
        values: Array = self.values.take(self.firsts + np.maximum(ranks, 0))
        return values

    def count(self, ends: Array, compare: Any) -> Array:
        """How many values of its run are below each end, by bisection."""
        counts = np.zeros(ends.shape, np.intp)
        for power in reversed(range(int(self.sizes.max()).bit_length())):
            tried = np.minimum(counts + (1 << power), self.sizes)
            np.copyto(counts, tried, where=compare(self.values.take(self.firsts - 1 + tried), ends))
        return counts


def _places(table: Array) -> Array:
    return np.indices(table.shape)


def _rounded_down(values: Array, spreads: Array, is_stepped: Array) -> Array:
    """With two digits of the value or of the spread, whichever is finer, so that it reads well."""
    size = np.minimum(np.abs(values), spreads)
    with np.errstate(all="ignore"):
        power = np.floor(np.log10(size)) - 1
        power = np.where(is_stepped, np.minimum(power, 0), power)
        scale = 10 ** np.abs(power)
        # Whole powers of ten are exact, so these are the floats that their digits name.
        fine = np.floor(values * scale + 1e-6) / scale
        rounded = np.where(power < 0, fine, np.floor(values / scale) * scale)
    return np.where((np.abs(power) <= 22) & (rounded <= values), rounded, values)


def tally(rows: Array, columns: Array, height: int, width: int) -> tuple[Array, Array, Array]:
    """The row, the column and the count of each cell of a cross table that is not 0, in order."""
    cells = rows * width + columns
    if height * width <= 4 * len(cells):
        table = np.bincount(cells)
        found = np.flatnonzero(table)
        counts = table[found]
    else:
        found, counts = np.unique(cells, return_counts=True)
    return found // width, found % width, counts


def leading(groups: Array, scores: Array, most: int) -> tuple[Array, Array]:
    """The places of the `most` highest scores of each group, and their ranks in it."""
    order = np.lexsort((-scores, groups))
    ranks = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return order[ranks < most], ranks[ranks < most]
