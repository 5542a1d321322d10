"""Cheng and Church's biclusters."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from coterie import _core, _parameters, _wild
from coterie._types import Array, RandomState
from coterie._warn import warn
from coterie.pattern._family import Biclusterer, read

#: Below this, squared residues underflow, and any block would pass for a perfect pattern.
_LEAST_SPAN = 1e-130


class ChengChurch(Biclusterer):
    """Large biclusters whose rows rise and fall together, on average.

    A cell's *residue* is its value less the means of its row and its column in the bicluster, plus
    the bicluster's mean. The *score* is the mean squared residue: 0 if the rows differ by shifts.

    The worst rows and columns are deleted until the score is within `delta`, and those that fit are
    added back. The cells are then masked with random values in a working copy, and the search
    starts again. Every score is that of the given values, and a missing cell (NaN) is in no
    bicluster.

    Parameters
    ----------
    n_biclusters : int, default=10
        How many to find. The search ends sooner if ten attempts in a row cover no new cell.
    delta : float or "auto", default="auto"
        The greatest score, in squared units of `X`. "auto" is 0.5% of the variance of values
        spread evenly over the range of `X`, wild values aside.
    alpha : float, default=1.2
        Rows that score over `alpha` times the block are deleted together, and so are columns while
        there are 100 or more. It is at least 1; ``inf`` deletes them all one at a time.
    min_rows, min_columns : int, default=2
        The least size of a bicluster; at least 2 each.
    inverted_rows : bool, default=False
        Whether a row that mirrors the pattern may join, with its sign flipped.
    fill : bool, default=True
        Whether every row and column whose own score is within `delta` joins in the end. The paper
        adds only those that score no more than the bicluster, which keeps it smaller and tighter.
    random_state : int, RandomState or Generator, optional
        Decides the values that mask found and missing cells.
    n_jobs : int, optional
        Threads; by default every core. The result does not depend on it.
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    biclusters_ : coterie.pattern.Biclusters
        Those with the most cells come first. Each has its ``score``, and with `inverted_rows` an
        ``inverted`` mark for each row.
    delta_ : float
        The limit used.

    Examples
    --------
    >>> from coterie import ChengChurch
    >>> X = [[1, 5, 3, 9], [2, 6, 4, 0], [5, 9, 7, 4], [0, 4, 2, 7], [8, 0, 9, 5]]
    >>> ChengChurch(1, delta=0.1, random_state=0).fit(X).biclusters_[0]
    Bicluster(rows=[0, 1, 2, 3], columns=[0, 1, 2], score=0)
    """

    def __init__(
        self,
        n_biclusters: int = 10,
        *,
        delta: float | str = "auto",
        alpha: float = 1.2,
        min_rows: int = 2,
        min_columns: int = 2,
        inverted_rows: bool = False,
        fill: bool = True,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_biclusters = n_biclusters
        self.delta = delta
        self.alpha = alpha
        self.min_rows = min_rows
        self.min_columns = min_columns
        self.inverted_rows = inverted_rows
        self.fill = fill
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: object = None) -> Self:
        """Finds the biclusters of `X`."""
        values, axes = read(X)
        low, high = _tame_range(values)
        if 0 < high - low < _LEAST_SPAN:
            raise ValueError(
                f"the values of X span {high - low:.3g}, too little for their squared residues to "
                "be computed; rescale the data"
            )
        if isinstance(self.delta, str):
            _parameters.choice("delta", self.delta, ("auto",))
            delta = 0.005 * (high - low) * (high - low) / 12
        else:
            delta = _parameters.number("delta", self.delta)
        inverts = _parameters.switch("inverted_rows", self.inverted_rows)
        settings = (
            _parameters.count("n_biclusters", self.n_biclusters),
            delta,
            _parameters.number("alpha", self.alpha),
            _parameters.count("min_rows", self.min_rows, 2),
            _parameters.count("min_columns", self.min_columns, 2),
            inverts,
            _parameters.switch("fill", self.fill),
        )
        masking = (low, high), _parameters.seed(self.random_state)
        found, scores, inverted = self._run(
            _core.cheng_church, values, settings, masking, names=axes.column_names
        )
        if not len(scores) and min(axes.shape) > 1:
            warn(
                f"no bicluster of at least {self.min_rows} rows and {self.min_columns} columns was "
                f"found within delta={delta:.6g}; raise delta, or lower min_rows or min_columns"
            )
        self.biclusters_ = axes.biclusters(found, True, scores, inverted if inverts else None)
        self.delta_ = delta
        self._remember_columns(axes.shape[1], axes.column_names)
        return self


def _tame_range(values: Array) -> tuple[float, float]:
    """The least and the greatest value that is neither missing nor wild."""
    cells = values[np.isfinite(values)]
    if not len(cells):
        return 0.0, 0.0
    ends = [(float(cells.min()), float(cells.max()))]
    return (_wild.box_without(cells[:, None], None, ends) or ends)[0]
