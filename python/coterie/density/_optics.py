"""OPTICS."""

from __future__ import annotations

import math
import sys
from collections.abc import Mapping
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np

from coterie import _core, _input, _parameters
from coterie._answers import WIDE_LABELS
from coterie._base import Clusterer
from coterie._predictions import by_partition
from coterie._spaces import _space
from coterie._spaces._labelled import LabelledRows
from coterie._types import Array
from coterie._warn import warn


class OPTICS(Clusterer):
    """An order of the rows in which clusters of every density are valleys.

    A row's *core distance* is the least radius that holds `min_samples` rows, itself included. The
    *reachability* of a row from another is their distance, but at least the other's core distance.
    Each row in the order is the one most easily reached from those before it. Plot
    ``reachability_[ordering_]`` to see the valleys; `extract_xi` and `extract_dbscan` read other
    clusters from it without a refit.

    Parameters
    ----------
    min_samples : int or float, optional
        The rows, or the total weight, in the neighbourhood of a core: 2 or more, or a share. By
        default 5.
    max_eps : float, default=inf
        The greatest distance that counts, inclusive. On few columns a fit is fast without one.
    metric : str, metric object or callable, default="minkowski"
        As in `DBSCAN`. With the default `p`, it is Euclidean.
    p : float, default=2
        The order of "minkowski".
    metric_params : dict, optional
        ``p`` and ``w`` for "minkowski", or keyword arguments for a callable.
    cluster_method : {"xi", "dbscan"}, default="xi"
        Whether ``labels_`` are the innermost valleys with steep sides, or the valleys below `eps`.
    eps : float, optional
        The radius for "dbscan"; by default `max_eps`.
    xi : float, default=0.05
        For "xi", the least relative change from one reachability to the next that is steep.
    predecessor_correction : bool, default=True
        For "xi", whether rows that were reached from outside are dropped from the end of a valley.
    min_cluster_size : int or float, optional
        For "xi", the least rows or weight of a cluster, or a share. By default it is
        `min_samples` if that is given, and otherwise n / 20, at least 5 and at most 3 sqrt(n).
    n_jobs : int, optional
        Threads; by default every core. The result does not depend on it.
    verbose : int, default=0
        Whether to show a progress bar.
    algorithm, leaf_size, memory
        Accepted from scikit-learn programs, and without effect.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The cluster of each row, numbered along the ordering, or -1 for noise.
    ordering_ : ndarray of shape (n_samples,)
        The rows in order. Of two that are reached equally, the lower comes first.
    reachability_, core_distances_ : ndarray of shape (n_samples,)
        By row; infinite where they would exceed `max_eps`, and for the reachability of the first.
    predecessor_ : ndarray of shape (n_samples,)
        The earliest row that gives each row its reachability, or -1.
    cluster_hierarchy_ : ndarray of shape (n_clusters, 2)
        With "xi": the first and last place in ``ordering_`` of every cluster, inner ones first.

    Examples
    --------
    >>> from coterie import OPTICS
    >>> model = OPTICS(min_samples=2).fit([[0], [1], [2], [20], [23], [26]])
    >>> model.labels_.tolist(), model.reachability_.tolist()
    ([0, 0, 0, 1, 1, 1], [inf, 1.0, 1.0, 18.0, 3.0, 3.0])
    >>> model.extract_dbscan(1.5).tolist()
    [0, 0, 0, -1, -1, -1]
    >>> model.predict([[24], [99]]).tolist()
    [1, -1]
    """

    _label_form = WIDE_LABELS

    def __init__(
        self,
        *,
        min_samples: float | None = None,
        max_eps: float = math.inf,
        metric: _space.Metric = "minkowski",
        p: float | None = 2,
        metric_params: Mapping[str, Any] | None = None,
        cluster_method: str = "xi",
        eps: float | None = None,
        xi: float = 0.05,
        predecessor_correction: bool = True,
        min_cluster_size: float | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        memory: object = None,
    ) -> None:
        self.min_samples = min_samples
        self.max_eps = max_eps
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.cluster_method = cluster_method
        self.eps = eps
        self.xi = xi
        self.predecessor_correction = predecessor_correction
        self.min_cluster_size = min_cluster_size
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.memory = memory

    def fit(self, X: Any, y: object = None, sample_weight: Any = None) -> Self:
        """Orders the rows of `X`, each counted `sample_weight` times, and finds their clusters."""
        _parameters.choice("algorithm", self.algorithm, ("auto", "ball_tree", "kd_tree", "brute"))
        _parameters.count("leaf_size", self.leaf_size)
        method = _parameters.choice("cluster_method", self.cluster_method, ("xi", "dbscan"))
        max_eps = _radius("max_eps", self.max_eps, math.inf)
        eps = max_eps
        if self.eps is not None:
            eps = _radius("eps", self.eps, max_eps if method == "dbscan" else math.inf)
        space, bound = _space.fit_space(X, self.metric, self.metric_params, self.p)
        n_rows = _space.n_rows(space)
        weights = _input.weights(sample_weight, n_rows)
        if self.min_samples is None:
            # Valleys of five rows are everywhere, and labelling them would shatter every cluster.
            total = _size("sample_weight", 1.0, n_rows, weights)
            min_samples, min_size = 5, max(5, min(total // 20, math.isqrt(9 * total)))
        else:
            min_samples = min_size = _size("min_samples", self.min_samples, n_rows, weights)
        if self.min_cluster_size is not None:
            min_size = _size("min_cluster_size", self.min_cluster_size, n_rows, weights)
        steepness = _Steepness(
            _xi(self.xi),
            min_samples,
            min_size,
            _parameters.switch("predecessor_correction", self.predecessor_correction),
        )

        fit = self._run(_core.optics, space, weights, min_samples, max_eps, names=bound.names)
        ordering, reachability, predecessors, core_distances = fit
        if np.isinf(reachability).all():
            warn("no row is reached from another, so there are no clusters; raise max_eps")
        if method == "xi":
            labels, hierarchy = self._by_xi(fit[:3], weights, steepness)
            eps = _widest_step(labels[ordering], reachability[ordering])
        else:
            labels = _below(eps, ordering, reachability, core_distances)
        # Noise is a label like any other here, so that a row beside noise is noise.
        rows = None if bound.is_precomputed else _space.take(space, np.arange(n_rows))
        noise = int(labels.max()) + 1
        self._rows = LabelledRows(rows, np.where(labels < 0, noise, labels), eps)

        vars(self).pop("cluster_hierarchy_", None)
        if method == "xi":
            self.cluster_hierarchy_ = hierarchy
        self.labels_, self.ordering_, self.predecessor_ = labels, ordering, predecessors
        self.reachability_, self.core_distances_ = reachability, core_distances
        self._weights = None if weights is None else weights.copy()
        self._steepness, self._max_eps, self._noise, self._bound = steepness, max_eps, noise, bound
        self._remember_columns(bound.width, bound.names)
        return self

    def extract_dbscan(self, eps: float) -> Array:
        """Labels at a radius of at most `max_eps`. The model is not changed.

        The cores and their clusters are those of `DBSCAN`. A border row that comes before its
        cluster in the ordering is noise.
        """
        self._check_fitted()
        eps = _radius("eps", eps, self._max_eps)
        return _below(eps, self.ordering_, self.reachability_, self.core_distances_)

    def extract_xi(
        self,
        xi: float | None = None,
        *,
        min_cluster_size: float | None = None,
        predecessor_correction: bool | None = None,
    ) -> tuple[Array, Array]:
        """The labels and the hierarchy by steepness. The model is not changed.

        A setting that is not given is that of the fit.
        """
        self._check_fitted()
        steepness = self._steepness
        if xi is not None:
            steepness = steepness._replace(xi=_xi(xi))
        if min_cluster_size is not None:
            size = _size("min_cluster_size", min_cluster_size, len(self.labels_), self._weights)
            steepness = steepness._replace(min_cluster_size=size)
        if predecessor_correction is not None:
            corrects = _parameters.switch("predecessor_correction", predecessor_correction)
            steepness = steepness._replace(predecessor_correction=corrects)
        plot = self.ordering_, self.reachability_, self.predecessor_
        return self._by_xi(plot, self._weights, steepness)

    @by_partition()
    def predict(self, X: Any) -> Array:
        """The label of each row's nearest fitted row, or -1 if that is too far.

        The limit is `eps` with "dbscan", and with "xi" the greatest reachability within a cluster.
        With precomputed distances, `X` has the distances from each new row to each fitted row.
        """
        self._check_fitted()
        labels = self._rows.predict(self._bound.read(X, type(self).__name__), self._apply)
        labels[labels == self._noise] = -1
        return labels

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse |= self.metric == "minkowski" and self.p in (2, None)
        return tags

    def _by_xi(
        self, plot: tuple[Array, ...], weights: Array | None, steepness: _Steepness
    ) -> tuple[Array, Array]:
        labels, places = self._apply(_core.optics_xi, plot, weights, steepness)
        return labels, places.reshape(-1, 2)


class _Steepness(NamedTuple):
    xi: float
    min_samples: int
    min_cluster_size: int
    predecessor_correction: bool


def _xi(value: object) -> float:
    if not 0 <= (xi := _parameters.number("xi", value)) < 1:
        raise ValueError(f"xi is {xi}; it must be at least 0 and below 1")
    return xi


def _radius(name: str, value: object, max_eps: float) -> float:
    if not (radius := _parameters.number(name, value)) >= 0:
        raise ValueError(f"{name} is {radius}; it must be zero or more")
    if radius > max_eps:
        raise ValueError(f"{name} is {radius}; it must be at most max_eps, {max_eps}")
    return radius


def _size(name: str, value: object, n_rows: int, weights: Array | None) -> int:
    """A count, or a share of the total weight."""
    if isinstance(value, Integral):
        return _parameters.count(name, value, 2)
    if not 0 <= (share := _parameters.number(name, value)) <= 1:
        raise ValueError(f"{name} is {share}; it must be an integer, or a share from 0 to 1")
    # Weights that are not valid are named by the core.
    with np.errstate(over="ignore", invalid="ignore"):
        size = share * (n_rows if weights is None else float(weights.sum()))
    return int(min(size, 2**62)) if size > 2 else 2


def _below(eps: float, ordering: Array, reachability: Array, core_distances: Array) -> Array:
    """Labels of the runs of the ordering that a core starts and in which no step exceeds `eps`."""
    eps = min(eps, sys.float_info.max)
    is_cut_off, is_core = reachability[ordering] > eps, core_distances[ordering] <= eps
    labels = np.empty_like(ordering)
    labels[ordering] = np.where(is_core | ~is_cut_off, np.cumsum(is_core & is_cut_off) - 1, -1)
    return labels


def _widest_step(labels: Array, heights: Array) -> float:
    """The greatest finite reachability within a cluster, from values along the ordering."""
    is_inside = (labels[1:] == labels[:-1]) & (labels[1:] >= 0) & np.isfinite(heights[1:])
    return float(heights[1:].max(where=is_inside, initial=0.0))
