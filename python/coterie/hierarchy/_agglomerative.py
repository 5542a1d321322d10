"""AGNES and DIANA: the methods whose tree has a leaf for each row."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from coterie import _core, _input, _parameters, _sparse
from coterie._answers import WIDE_LABELS
from coterie._base import Clusterer, UnweightedClusterer
from coterie._dendrogram import Dendrogram
from coterie._predictions import by_partition
from coterie._spaces import _space
from coterie._spaces._labelled import LabelledRows
from coterie._types import Array, Space, Sparse
from coterie._warn import warn, warn_if_fewer
from coterie.hierarchy._linkage import METHODS


class _RowTree(Clusterer):
    """A model that cuts a tree of its rows, and labels new rows by the nearest fitted one."""

    _label_form = WIDE_LABELS
    n_clusters: int | None
    distance_threshold: float | None

    def _check_cut(self) -> None:
        if (self.n_clusters is None) == (self.distance_threshold is None):
            raise ValueError("set one of n_clusters and distance_threshold, and the other to None")
        if self.n_clusters is not None:
            _parameters.count("n_clusters", self.n_clusters)
        elif not _parameters.number("distance_threshold", self.distance_threshold) >= 0:
            raise ValueError(f"distance_threshold is {self.distance_threshold}; give 0 or more")

    def _check_rows(self, n_rows: int) -> None:
        if self.n_clusters is not None and self.n_clusters > n_rows > 0:
            raise ValueError(f"n_clusters is {self.n_clusters}, but X has only n_samples={n_rows}")

    def _keep(
        self, matrix: Array, space: Space, bound: _space.Bound, weights: Array | None = None
    ) -> Self:
        tree, heights = Dendrogram(matrix), matrix[:, 2]
        weightless = 0 if weights is None else len(weights) - np.count_nonzero(weights)
        if self.n_clusters is None:
            count = 1 + int(np.count_nonzero(heights[weightless:] >= self.distance_threshold))
        else:
            # Copies of a row stay together.
            distinct = 1 + int(np.count_nonzero(np.logical_or.accumulate(heights > 0)))
            count = min(self.n_clusters, distinct)
            warn_if_fewer(self.n_clusters, count)
        labels = tree.cut(count).astype(np.intp)
        counted = labels
        if weights is not None and weightless:
            # Rows without weight neither number the clusters nor label new rows.
            firsts = np.unique(labels[weights > 0], return_index=True)[1]
            labels = firsts.argsort().argsort()[labels]
            counted = np.where(weights > 0, labels, -1)
        self._rows, self._bound = LabelledRows.of_fit(space, bound, counted), bound
        self.dendrogram_, self.labels_, self.n_clusters_ = tree, labels, count
        self._remember_columns(bound.width, bound.names)
        return self

    @by_partition()
    def predict(self, X: Any) -> Array:
        """The cluster of each row's nearest fitted row.

        With precomputed distances, `X` has the distances from each new row to each fitted row.
        """
        self._check_fitted()
        return self._rows.predict(self._bound.read(X, type(self).__name__), self._apply)

    @property
    def children_(self) -> Array:
        """The two nodes of each merge."""
        return self.dendrogram_.children

    @property
    def distances_(self) -> Array:
        """The height of each merge."""
        return self.dendrogram_.heights

    @property
    def n_leaves_(self) -> int:
        """The fitted rows."""
        return self.dendrogram_.n_leaves

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        # Every distance is needed, so no sparse graph will do.
        tags.input_tags.sparse &= not tags.input_tags.pairwise
        return tags


class AgglomerativeClustering(_RowTree):
    """AGNES: the two nearest clusters merge, until there is one; the tree is then cut.

    Parameters
    ----------
    n_clusters : int or None, default=2
        Clusters to find. With fewer distinct rows there are fewer, and a warning.
    linkage : str, default="ward"
        How far apart two clusters are: "single", "complete", "average", "weighted", or, for
        Euclidean distances only, "ward", "centroid" or "median".
    metric : str, metric object or callable, default="euclidean"
        Any that `DBSCAN` takes. "precomputed" takes a square or a condensed matrix.
    metric_params : dict, optional
        ``p`` and ``w`` for "minkowski", or keyword arguments for a callable.
    connectivity : square matrix or callable, optional
        Clusters merge only where an entry that is not zero joins them. A callable makes the matrix
        from `X`. Parts that it leaves apart are joined by their nearest rows, with a warning.
    distance_threshold : float, optional
        Instead of `n_clusters`: merges at or above this height are not made.
    n_jobs : int, optional
        Threads; by default every core. The result does not depend on it.
    verbose : int, default=0
        Whether to show a progress bar.
    memory, compute_full_tree, compute_distances
        Accepted from scikit-learn programs, and without effect: the whole tree is always kept.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The cluster of each row, numbered by first row.
    dendrogram_ : Dendrogram
        The whole tree, to be cut again without a new fit.
    children_, distances_ : ndarray
        The two nodes and the height of each merge.
    n_clusters_, n_leaves_, n_connected_components_ : int
        Clusters, rows, and the parts of `connectivity`.

    Examples
    --------
    >>> from coterie import AgglomerativeClustering
    >>> model = AgglomerativeClustering(2, linkage="average").fit([[1], [2], [9], [11]])
    >>> model.labels_.tolist(), model.distances_.tolist()
    ([0, 0, 1, 1], [1.0, 2.0, 8.5])
    >>> model.dendrogram_.cut(3).tolist()
    [0, 0, 1, 2]
    """

    def __init__(
        self,
        n_clusters: int | None = 2,
        *,
        linkage: str = "ward",
        metric: _space.Metric = "euclidean",
        metric_params: Mapping[str, Any] | None = None,
        connectivity: Any = None,
        distance_threshold: float | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        memory: Any = None,
        compute_full_tree: bool | str = "auto",
        compute_distances: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.linkage = linkage
        self.metric = metric
        self.metric_params = metric_params
        self.connectivity = connectivity
        self.distance_threshold = distance_threshold
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.memory = memory
        self.compute_full_tree = compute_full_tree
        self.compute_distances = compute_distances

    def fit(self, X: Any, y: object = None, sample_weight: Any = None) -> Self:
        """Builds the tree of the rows of `X`, each counted `sample_weight` times, and cuts it."""
        self._check_cut()
        method = _parameters.choice("linkage", self.linkage, METHODS)
        space, bound = _space.fit_space(X, self.metric, self.metric_params)
        self._check_rows(_space.n_rows(space))
        weights = _input.weights(sample_weight, _space.n_rows(space))
        edges = _edges(self.connectivity(X) if callable(self.connectivity) else self.connectivity)

        fit = self._run(_core.agglomerate, space, weights, method, edges, names=bound.names)
        matrix, n_components = fit
        if n_components > 1:
            warn(f"connectivity has {n_components} connected parts; their nearest rows join them")
        self._keep(matrix, space, bound, weights)
        self.n_connected_components_ = n_components
        return self


def _edges(connectivity: Any) -> Sparse | None:
    if connectivity is None:
        return None
    if _input.is_sparse(connectivity):
        return _sparse.from_scipy(connectivity)
    return _sparse.as_sparse(_input.numeric(connectivity, None, "connectivity")[0])


class DIANA(UnweightedClusterer, _RowTree):
    """Divisive analysis: clusters are split until each is one row; the tree is then cut.

    The row furthest from the others starts a splinter group, and rows follow it one at a time while
    they are nearer to it on average. A split's height is the diameter of the cluster. Memory is
    linear in the rows.

    Parameters
    ----------
    n_clusters, metric, metric_params, distance_threshold, n_jobs, verbose
        As in `AgglomerativeClustering`.

    Attributes
    ----------
    labels_, dendrogram_, children_, distances_, n_clusters_, n_leaves_
        As in `AgglomerativeClustering`.
    divisive_coefficient_ : float
        From 0 to 1: how clearly the rows fall into clusters. See `Dendrogram.coefficient`.

    Examples
    --------
    >>> from coterie import DIANA
    >>> model = DIANA(2).fit([[1], [2], [9], [11]])
    >>> model.labels_.tolist(), model.distances_.tolist(), round(model.divisive_coefficient_, 2)
    ([0, 0, 1, 1], [1.0, 2.0, 10.0], 0.85)
    """

    def __init__(
        self,
        n_clusters: int | None = 2,
        *,
        metric: _space.Metric = "euclidean",
        metric_params: Mapping[str, Any] | None = None,
        distance_threshold: float | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.metric_params = metric_params
        self.distance_threshold = distance_threshold
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: object = None) -> Self:
        """Builds the tree of the rows of `X`, and cuts it."""
        self._check_cut()
        space, bound = _space.fit_space(X, self.metric, self.metric_params)
        self._check_rows(_space.n_rows(space))
        self._keep(self._run(_core.diana, space, names=bound.names), space, bound)
        self.divisive_coefficient_ = self.dendrogram_.coefficient()
        return self
