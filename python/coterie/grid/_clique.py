"""CLIQUE."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self, TypeVar

import numpy as np

from coterie import _core, _input, _parameters, _wild
from coterie._base import Clusterer
from coterie._predictions import by_partition
from coterie._types import Array
from coterie.grid._subspace_cluster import SubspaceCluster

T = TypeVar("T")


class CLIQUE(Clusterer):
    """Clusters in any subset of the columns, each described by ranges of those columns.

    Every column is cut into equal intervals. A *unit* picks one interval in each of some columns,
    and is *dense* if it holds more than a share of the rows. Dense units of the same columns that
    share a face form a cluster. Clusters of different columns overlap: ``clusters_`` has them all.

    ``labels_`` and `predict` give a row the first of the leading ``n_clusters_`` that holds it.
    These are ranked by ``share * ln(lift)``, where *lift* is a cluster's share of the rows over
    its share of the units of its columns. Left out are a cluster that lies mostly in denser ones
    with one more column, one with a lift of at most 2 unless it uses every column, and one that
    shares half of its rows or more with those chosen before it.

    Parameters
    ----------
    n_intervals : int or "auto", default="auto"
        The intervals in each column, from 2 to 4,096. "auto" grows with the distinct rows, and
        is at most 10 for over three columns.
    density_threshold : float or "auto", default="auto"
        The share of the rows, or of their weight, that a dense unit exceeds. For up to three
        columns, "auto" is about the mean of a unit in all of them. For more, it is what evenly
        spread rows would seldom put in any unit of two columns.
    prune : bool, default=False
        Whether to drop, from two columns on, the subspaces whose dense units cover few rows, by
        minimum description length. This saves time, and can lose real clusters.
    max_dimensions : int, optional
        The most columns in a cluster.
    max_candidates : int, default=2_000_000
        The most units to count. A search that needs more raises ``ValueError`` before it counts
        them: a dense unit of q columns implies ``2**q - 1`` dense units.
    n_jobs : int, optional
        Threads; by default every core. The result does not depend on it.
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    clusters_ : list of coterie.grid.SubspaceCluster
        Every cluster of every subspace.
    labels_ : ndarray of shape (n_samples,)
        A place in ``clusters_`` for each row, or -1 for noise.
    n_clusters_ : int
        How many clusters label rows.
    edges_ : ndarray of shape (n_features, n_intervals_ + 1)
        The bounds of each column's intervals.
    n_intervals_, density_threshold_
        The settings used.

    Examples
    --------
    >>> from coterie import CLIQUE
    >>> X = [[0, 0], [1, 1], [1, 0], [8, 8], [7, 7], [8, 7], [0, 8]]
    >>> model = CLIQUE(4, density_threshold=0.3).fit(X)
    >>> model.labels_.tolist()
    [0, 0, 0, 1, 1, 1, -1]
    >>> model.clusters_[0].description
    '0 <= x0 < 2 and 0 <= x1 < 2'
    """

    _takes_sparse = False

    def __init__(
        self,
        n_intervals: int | str = "auto",
        *,
        density_threshold: float | str = "auto",
        prune: bool = False,
        max_dimensions: int | None = None,
        max_candidates: int = 2_000_000,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_intervals = n_intervals
        self.density_threshold = density_threshold
        self.prune = prune
        self.max_dimensions = max_dimensions
        self.max_candidates = max_candidates
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: object = None, sample_weight: Any = None) -> Self:
        """Finds the clusters of the rows of `X`, each counted `sample_weight` times."""
        rows, names = _input.numeric(X)
        weights, width = _input.weights(sample_weight, len(rows)), rows.shape[1]
        deepest = width if self.max_dimensions is None else self.max_dimensions
        settings = (
            _unless_auto("n_intervals", self.n_intervals, _parameters.count),
            _unless_auto("density_threshold", self.density_threshold, _parameters.number),
            _parameters.switch("prune", self.prune),
            _parameters.count("max_dimensions", deepest),
            _parameters.count("max_candidates", self.max_candidates),
        )
        _input.warn_if_distances(rows)
        fit = self._run(_core.clique, rows, weights, settings, names=names)
        ends = [(low, high) for low, high in fit[0][2][:, [0, -1]].tolist()]
        if settings[0] is None and (box := _wild.box_without(rows, weights, ends)):
            low, high = np.transpose(box)
            is_tame = ((low <= rows) & (rows <= high)).all(axis=1)
            tame = is_tame * (1.0 if weights is None else weights)
            if tame.any():
                fit = self._run(_core.clique, rows, tame, settings, names=names)
        summary, self._found = fit
        self.labels_, self.n_clusters_, self.edges_, self.density_threshold_ = summary
        self.n_intervals_ = self.edges_.shape[1] - 1
        # Filled at the first use, since there can be a million.
        self._clusters: list[SubspaceCluster] | None = None
        self._remember_columns(width, names)
        return self

    @by_partition()
    def predict(self, X: Any) -> Array:
        """The first of the leading ``n_clusters_`` clusters that holds each row, or -1.

        A value within half an interval of a column's fitted range counts as in its end interval.
        """
        rows = self._new_rows(X)
        (sizes, values), _, _ = self._found
        leading = (sizes[: self.n_clusters_], values)
        return self._apply(_core.clique_labels, rows, self.edges_, leading)

    @property
    def clusters_(self) -> list[SubspaceCluster]:
        """Every cluster of every subspace, with those that label rows first."""
        self._check_fitted()
        if self._clusters is None:
            (sizes, values), weights, are_maximal = self._found
            parts = np.split(values, sizes.sum(axis=1).cumsum().tolist())[:-1]
            packed = zip(sizes[:, None], parts, strict=True)
            self._clusters = [
                SubspaceCluster(*own, self.edges_, self._names, self.n_jobs)
                for own in zip(weights.tolist(), are_maximal.tolist(), packed, strict=True)
            ]
        return self._clusters


def _unless_auto(name: str, value: object, check: Callable[[str, object], T]) -> T | None:
    if isinstance(value, str):
        _parameters.choice(name, value, ("auto",))
        return None
    return check(name, value)
