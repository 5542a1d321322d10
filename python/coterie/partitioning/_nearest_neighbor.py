"""Threshold nearest-neighbour clustering."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np

from coterie import _core, _parameters
from coterie._base import UnweightedClusterer
from coterie._engines import require_one_batch
from coterie._predictions import by_partition
from coterie._spaces import _space, _stream
from coterie._types import Array, Space

_NO_LABELS = np.empty(0, np.int32)


@dataclass
class _Workspace:
    """What makes the next call quick. It is kept apart, so that a model's state is plain arrays."""

    #: The indexes of the first parts.
    segments: list[_core.Segment] = field(default_factory=list)
    #: The metric that they were built under; it changes when a batch brings new words.
    metric: object = None
    #: The arrays that the model's results are the start of, with room to grow.
    buffers: list[Array] = field(default_factory=list)


_WORKSPACES: WeakKeyDictionary[NearestNeighborClustering, _Workspace] = WeakKeyDictionary()


class NearestNeighborClustering(UnweightedClusterer):
    """Each row in turn joins its nearest earlier row, if that is near enough, or starts a cluster.

    Clusters never merge and labels never change, so rows can keep arriving through `partial_fit`,
    and the result depends on their order. The model keeps a copy of the rows.

    Parameters
    ----------
    threshold : float
        The greatest distance at which a row joins an earlier one; inclusive. Among rows that are
        equally near, it joins the earliest.
    metric : str, metric object or callable, default="euclidean"
        Any metric that `DBSCAN` takes; "gower" for a mixed table.
    metric_params : dict, optional
        ``p`` and ``w`` for "minkowski", or keyword arguments for a callable.
    n_jobs : int, optional
        Threads; by default every core. The result does not depend on it.
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The cluster of every row seen so far. Clusters are numbered as they start.
    n_clusters_ : int
        Clusters so far.
    neighbor_indices_ : ndarray of shape (n_samples,)
        The earlier row that each joined, or -1 if it started a cluster.
    neighbor_distances_ : ndarray of shape (n_samples,)
        The distance to that row, or infinity.

    Examples
    --------
    >>> from coterie import NearestNeighborClustering
    >>> model = NearestNeighborClustering(threshold=1).fit([[0], [2], [1]])
    >>> model.labels_.tolist()
    [0, 1, 0]
    >>> model.partial_fit([[3], [7]]).labels_.tolist()
    [0, 1, 0, 1, 2]
    >>> model.predict([[6.5], [5]]).tolist()
    [2, -1]
    """

    n_clusters_: int
    neighbor_indices_: Array
    neighbor_distances_: Array

    def __init__(
        self,
        threshold: float,
        *,
        metric: _space.Metric = "euclidean",
        metric_params: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.threshold = threshold
        self.metric = metric
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: object = None) -> Self:
        """Clusters the rows of `X` in their order, and forgets any earlier ones."""
        threshold = _parameters.number("threshold", self.threshold)
        space, bound = _space.fit_space(X, self.metric, self.metric_params)
        nothing: tuple[Any, ...] = [], _NO_LABELS, 0
        fit = self._run(_core.nearest_neighbor_fit, space, nothing, threshold, names=bound.names)
        parts = [] if bound.is_precomputed else [_stream.join([space[0]])]

        _WORKSPACES.pop(self, None)
        self.labels_, self.neighbor_indices_, self.neighbor_distances_, self.n_clusters_ = fit
        self._parts, self._bound, self._threshold = parts, bound, threshold
        self._remember_columns(bound.width, bound.names)
        return self

    def partial_fit(self, X: Any, y: object = None) -> Self:
        """Clusters rows that follow those seen so far, under the first call's parameters.

        With precomputed distances, `X` has a column for each row so far and for each new one.
        Under "gower", the first batch fixes the kinds and the ranges of the columns.
        """
        require_one_batch(X)
        if not self.__sklearn_is_fitted__():
            return self.fit(X)
        space, bound = _stream.read_on(self._bound, X, type(self).__name__)
        seen = self._seen(bound)
        *found, n_clusters = self._run(
            _core.nearest_neighbor_fit, space, seen, self._threshold, names=bound.names
        )
        parts = [] if bound.is_precomputed else _with_part(self._parts, space)
        workspace = _WORKSPACES[self]
        results = [self.labels_, self.neighbor_indices_, self.neighbor_distances_]
        before, after = len(self.labels_), len(self.labels_) + len(found[0])
        if not workspace.buffers or len(workspace.buffers[0]) < after:
            workspace.buffers = [np.resize(result, 2 * after) for result in results]
        for buffer, values in zip(workspace.buffers, found, strict=True):
            buffer[before:after] = values
        results = [buffer[:after] for buffer in workspace.buffers]

        workspace.segments = workspace.segments[: len(parts) - 1]
        self.labels_, self.neighbor_indices_, self.neighbor_distances_ = results
        self._parts, self._bound, self.n_clusters_ = parts, bound, n_clusters
        self._remember_columns(bound.width, bound.names)
        return self

    @by_partition()
    def predict(self, X: Any) -> Array:
        """The cluster of each row's nearest fitted row within the threshold, or -1.

        With precomputed distances, `X` has the distances from each new row to each fitted row.
        """
        self._check_fitted()
        space = self._bound.read(X, type(self).__name__)
        seen = self._seen(self._bound)
        return self._apply(_core.nearest_neighbor_predict, space, seen, self._threshold)

    def _seen(self, bound: _space.Bound) -> tuple[list[_core.Segment], Array, int]:
        """The rows so far as the core takes them. Parts are indexed when first needed."""
        workspace = _WORKSPACES.setdefault(self, _Workspace())
        # A new list, since other threads may be predicting too.
        segments = list(workspace.segments) if workspace.metric is bound.metric else []
        for part in self._parts[len(segments) :]:
            segments.append(self._apply(_core.Segment, (part, bound.metric), self._threshold))
        workspace.segments, workspace.metric = segments, bound.metric
        return segments, self.labels_, self.n_clusters_


def _with_part(parts: list[Any], batch: Space) -> list[Any]:
    """Adds a copy of a batch, keeping each part over twice as long as the next.

    So there are O(log n) parts to search, and a row is indexed again O(log n) times in all.
    """
    kept, length = len(parts), _space.n_rows(batch)
    while kept and (last := _space.n_rows((parts[kept - 1], batch[1]))) <= 2 * length:
        kept, length = kept - 1, length + last
    return [*parts[:kept], _stream.join([*parts[kept:], batch[0]])]
