"""Order-preserving submatrices."""

from __future__ import annotations

import bisect
import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np

from coterie import _core, _parameters
from coterie._types import Array, Job
from coterie.pattern._biclusters import Axes, Bicluster, Biclusters
from coterie.pattern._family import Miner

#: The score of a submatrix that a random matrix holds at most once in a hundred times.
_SIGNIFICANT = -2


class OPSM(Miner):
    """Order-preserving submatrices: rows whose values all rise along one sequence of columns.

    Only the order within each row counts, so rows may be on any scales. Each result is maximal:
    it has every row that rises along its columns, and no column can be inserted without losing a
    row. Its ``columns`` are in the order that the values rise. A missing cell is in no result.

    Parameters
    ----------
    min_rows : int or "auto", default="auto"
        The fewest rows of a result. For the exact search, ``"auto"`` is the least number that has
        a score of -2 or lower on `min_columns` columns, or else all the rows. For the beam it is
        10, or half of fewer than 20 rows but at least 2.
    min_columns : int or "auto", default="auto"
        The fewest columns of a result, at least 2. For the exact search, ``"auto"`` is the least
        length from 3 at which `min_rows` rows have such a score, or else all the columns. If both
        are ``"auto"``, it is 4, and `min_rows` is at least 5% of the rows. For the beam it is 3.
    method : {"exact", "beam"}, default="exact"
        ``"exact"`` lists every maximal submatrix, which can take exponential time. ``"beam"`` is
        Ben-Dor's heuristic. It gives one for each length, with as many rows as it can find, until
        a length falls short of `min_rows`.
    ties : {"break", "column_order"}, default="break"
        Equal values break a rise, or count as rising from the earlier column to the later, as in
        Liu and Wang's OP-clusters. A flat row then rises along the columns as they stand, and
        scores overstate the significance of such sequences.
    tolerance : float, default=0.0
        Groups the sorted values of each row. A group starts at its least value ``v`` and takes
        those below ``v + tolerance * abs(v)``. Values of one group are equal.
    beam_width : int, default=100
        The partial sequences that the beam keeps at each step.
    max_biclusters : int or None, default=1_000_000
        A fit that finds more stops, warns, and marks `biclusters_` as incomplete.
    n_jobs : int or None, default=None
        Threads. ``None`` uses every core. The result does not depend on it.
    verbose : int, default=0
        Shows a progress bar.

    Attributes
    ----------
    biclusters_ : Biclusters
        From the exact search, those with the most cells come first; from the beam, those with the
        lowest score. A ``score`` is the base-10 logarithm of Ben-Dor's bound on the chance that
        rows in random orders hold a submatrix of that length with as many rows.
    min_rows_, min_columns_ : int
        The limits that were used.
    n_features_in_ : int
        The number of columns.

    Examples
    --------
    >>> from coterie import OPSM
    >>> X = [[10, 50, 30, 70, 20], [20, 100, 50, 1000, 30], [5, 4, 3, 2, 1], [0, 80, 20, 100, 10]]
    >>> OPSM(min_rows=3, min_columns=3).fit(X).biclusters_[0]
    Bicluster(rows=[0, 1, 3], columns=[0, 4, 2, 1, 3], score=-3.55903)
    """

    def __init__(
        self,
        min_rows: int | str = "auto",
        min_columns: int | str = "auto",
        *,
        method: str = "exact",
        ties: str = "break",
        tolerance: float = 0.0,
        beam_width: int = 100,
        max_biclusters: int | None = 1_000_000,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.min_rows = min_rows
        self.min_columns = min_columns
        self.method = method
        self.ties = ties
        self.tolerance = tolerance
        self.beam_width = beam_width
        self.max_biclusters = max_biclusters
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: object = None) -> Self:
        """Finds the submatrices of `X`, up to `max_biclusters`."""
        found: Biclusters = super().fit(X).biclusters_
        shape = found._rows.limit, found._columns.limit
        scores = _core.opsm_bounds(shape, found._rows.lengths, found._columns.lengths)
        found = dataclasses.replace(found, scores=scores)
        self.biclusters_ = found[scores.argsort(kind="stable")] if self.method == "beam" else found
        self.min_rows_, self.min_columns_ = self._limits(shape)
        return self

    def iter_biclusters(self, X: Any) -> Iterator[Bicluster]:
        """Every submatrix of `X`, as it is found, in memory that does not grow with their number.

        The order does not depend on threads. `max_biclusters` does not apply, and the model is
        left as it is.
        """
        score = functools.lru_cache(4096)(functools.partial(_score, self._read(X)[1].shape))
        found = super().iter_biclusters(X)
        return (dataclasses.replace(each, score=score(*each.shape)) for each in found)

    def _start(self, values: Array, axes: Axes, job: Job) -> _core.BiclusterStream:
        is_beam = _parameters.choice("method", self.method, ("exact", "beam")) == "beam"
        ties_break = _parameters.choice("ties", self.ties, ("break", "column_order")) == "break"
        tolerance = _parameters.number("tolerance", self.tolerance)
        width = _parameters.count("beam_width", self.beam_width)
        limits = self._limits(axes.shape)
        return _core.opsm(values, limits, ties_break, tolerance, width if is_beam else None, job)

    def _limits(self, shape: tuple[int, int]) -> tuple[int, int]:
        n_rows, width = shape[0], max(shape[1], 2)
        rows = _count_or_auto("min_rows", self.min_rows, 1)
        columns = _count_or_auto("min_columns", self.min_columns, 2)
        if self.method == "beam":
            return rows or max(2, min(10, n_rows // 2)), columns or min(3, width)
        if rows:
            return rows, columns or _least_significant(3, width, lambda n: _score(shape, rows, n))
        length, fewest = columns or min(4, width), 2 if columns else max(2, n_rows // 20)
        return _least_significant(
            fewest, max(n_rows, 2), lambda n: _score(shape, n, length)
        ), length


def _least_significant(least: int, most: int, score: Callable[[int], float]) -> int:
    """The first count from `least` with a significant score, or else `most`."""
    counts = range(min(least, most), most)
    return counts.start + bisect.bisect(counts, False, key=lambda n: score(n) <= _SIGNIFICANT)


def _count_or_auto(name: str, value: object, least: int) -> int | None:
    if isinstance(value, str):
        _parameters.choice(name, value, ("auto",))
        return None
    return _parameters.count(name, value, least)


def _score(shape: tuple[int, int], rows: int, columns: int) -> float:
    return float(_core.opsm_bounds(shape, np.array([rows]), np.array([columns]))[0])
