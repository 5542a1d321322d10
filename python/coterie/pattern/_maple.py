"""All maximal blocks that follow a shifting, scaling or constant pattern."""

from __future__ import annotations

from typing import Any

import numpy as np

from coterie import _core, _input, _parameters
from coterie._types import Array, Job
from coterie.pattern._biclusters import Axes
from coterie.pattern._family import Miner, read


class _WithinDelta(Miner):
    delta: float
    min_rows: int
    min_columns: int

    def _pattern(self) -> str:
        raise NotImplementedError

    def _start(self, values: Array, axes: Axes, job: Job) -> _core.BiclusterStream:
        least = (
            _parameters.count("min_rows", self.min_rows, 2),
            _parameters.count("min_columns", self.min_columns, 2),
        )
        delta = _parameters.number("delta", self.delta)
        return _core.maple(values, self._pattern(), delta, least, job)


class MaPle(_WithinDelta):
    """Every maximal δ-pCluster: rows that rise and fall together on some columns.

    A block is a δ-pCluster if the `p_score` of any two of its rows on any two of its columns is
    at most `delta`, and maximal if no row or column can be added. NaN is in no bicluster.

    Parameters
    ----------
    delta : float, default=0.0
        The largest pScore, in the units of the data. One that exceeds it only by the rounding
        error of its four cells counts as equal to it.
    min_rows, min_columns : int, default=2
        The smallest bicluster. Real data needs more, or chance gives very many.
    pattern : {"shifting", "scaling"}, default="shifting"
        Whether rows differ by a constant or by a factor. Scaling patterns are sought in the natural
        logarithms, so values must be positive, and ``delta=0.05`` lets ratios differ by about 5%.
    max_biclusters : int or None, default=1_000_000
        `fit` stops here, warns, and marks the result incomplete. `iter_biclusters` has no limit.
    n_jobs : int, optional
        Threads; every core by default. The result does not depend on them.
    verbose : int, default=0
        Shows a progress bar.

    Attributes
    ----------
    biclusters_ : Biclusters
        Records with ``rows`` and ``columns``, those with the most cells first.

    References
    ----------
    Pei, Zhang, Cho, Wang and Yu (2003). MaPle: a fast algorithm for maximal pattern-based
    clustering. ICDM.

    Examples
    --------
    >>> from coterie import MaPle
    >>> X = [[1, 5, 3, 0], [11, 15, 13, 90], [7, 0, 40, 2], [21, 25, 24, 50]]
    >>> MaPle(delta=1, min_rows=3, min_columns=3).fit(X).biclusters_
    1 bicluster
      Bicluster(rows=[0, 1, 3], columns=[0, 1, 2])
    """

    def __init__(
        self,
        delta: float = 0.0,
        min_rows: int = 2,
        min_columns: int = 2,
        *,
        pattern: str = "shifting",
        max_biclusters: int | None = 1_000_000,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.delta = delta
        self.min_rows = min_rows
        self.min_columns = min_columns
        self.pattern = pattern
        self.max_biclusters = max_biclusters
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _pattern(self) -> str:
        return _parameters.choice("pattern", self.pattern, ("shifting", "scaling"))


class ConstantBiclusters(_WithinDelta):
    """Every maximal block whose values, rows or columns are constant within a tolerance.

    A block is maximal if no row or column can be added. NaN is in no bicluster.

    Parameters
    ----------
    delta : float, default=0.0
        The largest difference between two cells that count as equal. One that exceeds it only by
        their rounding error counts as equal to it.
    min_rows, min_columns : int, default=2
        The smallest bicluster. Real data needs more, or chance gives very many.
    constant : {"values", "rows", "columns"}, default="values"
        Whether all cells of the block are equal, those of each row, or those of each column.
    max_biclusters : int or None, default=1_000_000
        `fit` stops here, warns, and marks the result incomplete. `iter_biclusters` has no limit.
    n_jobs : int, optional
        Threads; every core by default. The result does not depend on them.
    verbose : int, default=0
        Shows a progress bar.

    Attributes
    ----------
    biclusters_ : Biclusters
        Records with ``rows`` and ``columns``, those with the most cells first.

    Examples
    --------
    >>> from coterie import ConstantBiclusters
    >>> ratings = [[5, 1, 5, 2], [5, 3, 5, 4], [2, 4, 2, 1]]
    >>> ConstantBiclusters().fit(ratings).biclusters_[0]
    Bicluster(rows=[0, 1], columns=[0, 2])
    >>> ConstantBiclusters(constant="rows").fit(ratings).biclusters_[0]
    Bicluster(rows=[0, 1, 2], columns=[0, 2])
    """

    def __init__(
        self,
        delta: float = 0.0,
        min_rows: int = 2,
        min_columns: int = 2,
        *,
        constant: str = "values",
        max_biclusters: int | None = 1_000_000,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.delta = delta
        self.min_rows = min_rows
        self.min_columns = min_columns
        self.constant = constant
        self.max_biclusters = max_biclusters
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _pattern(self) -> str:
        return _parameters.choice("constant", self.constant, ("values", "rows", "columns"))


def p_score(X: Any) -> float:
    """The pScore ``|(a - b) - (c - d)|`` of ``[[a, b], [c, d]]``, or the largest in a larger block.

    A block is a δ-pCluster if this is at most δ, give or take the rounding error that `MaPle`
    allows. It is NaN if a cell is missing.

    Examples
    --------
    >>> from coterie.pattern import p_score
    >>> p_score([[1, 5, 3], [11, 15, 14]])
    1.0
    """
    block = read(X)[0].astype(np.float64, copy=False)
    if (wild := np.argwhere(np.abs(block) > 1e100)).size:
        raise ValueError("row {}, column {} is infinite, or beyond ±1e100".format(*wild[0]))
    lines = np.ascontiguousarray(min(block, block.T, key=len))
    return float(np.max([np.ptp(lines[at:] - line, axis=1).max() for at, line in enumerate(lines)]))


def maximal_dimension_sets(x: Any, y: Any, delta: float = 0.0, min_columns: int = 2) -> list[Array]:
    """The maximal sets of columns on which the rows `x` and `y` form a δ-pCluster.

    Each set holds rising places, at least `min_columns` of them. Sets may overlap, and come in the
    order of ``x - y``. Rounding and NaN are treated as in `MaPle`.

    Examples
    --------
    >>> from coterie.pattern import maximal_dimension_sets
    >>> maximal_dimension_sets([5, 9, 1, 7], [4, 7, 8, 4], delta=1)
    [array([0, 1]), array([1, 3])]
    """
    rows = [np.asanyarray(x), np.asanyarray(y)]
    if rows[0].ndim != 1 or rows[0].shape != rows[1].shape:
        shapes = f"{rows[0].shape} and {rows[1].shape}"
        raise ValueError(f"x and y have shapes {shapes}; they must be rows of one length")
    pair = np.vstack([_input.matrix(row[None], name) for row, name in zip(rows, "xy", strict=True)])
    found = MaPle(delta, 2, min_columns, max_biclusters=None).fit(pair).biclusters_
    differences = pair[0] - pair[1]
    return sorted((each.columns for each in found), key=lambda set_: differences[set_].min())
