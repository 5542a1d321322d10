"""HDBSCAN."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from coterie import _core, _input, _parameters, _sparse
from coterie._answers import WIDE_LABELS
from coterie._base import Clusterer
from coterie._dendrogram import Dendrogram
from coterie._predictions import by_partition
from coterie._spaces import _space
from coterie._spaces._labelled import LabelledRows
from coterie._types import Array, Space

_RESELECTABLE = (
    "min_cluster_size",
    "max_cluster_size",
    "cluster_selection_method",
    "cluster_selection_epsilon",
    "allow_single_cluster",
    "store_centers",
)
_CONDENSED = [("parent", np.intp), ("child", np.intp), ("lambda_val", float), ("child_size", float)]


class HDBSCAN(Clusterer):
    """Clusters of any shape and of differing density; the other rows are noise.

    It follows DBSCAN's clusters through every radius, and keeps those that last longest. The
    partition does not depend on the order of the rows, and memory is linear in them.

    Parameters
    ----------
    min_cluster_size : int, default=5
        The fewest rows, or the least total weight, of a cluster.
    min_samples : int, optional
        A row's core distance is the least radius that holds this many rows, itself included. More
        gives more noise. By default `min_cluster_size`.
    cluster_selection_method : {"eom", "leaf"}, default="eom"
        The clusters of greatest excess of mass, or the finest ones.
    cluster_selection_epsilon : float, default=0
        Clusters that part below this distance stay together.
    max_cluster_size : int, optional
        Under "eom", a larger cluster gives way to its parts.
    allow_single_cluster : bool, default=False
        Whether the data as a whole can be the one cluster.
    metric, metric_params, n_jobs, verbose
        As in `DBSCAN`.
    alpha : float, default=1
        Distances between rows are divided by this, and core distances are not.
    store_centers : {"centroid", "medoid", "both"}, optional
        Whether to set ``centroids_`` and ``medoids_``, both weighted by ``probabilities_``.
    algorithm, leaf_size, copy
        Accepted from scikit-learn programs, and without effect.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The cluster of each row, numbered by first row, or -1 for noise.
    probabilities_ : ndarray of shape (n_samples,)
        How strongly each row belongs to its cluster, from 0 to 1.
    outlier_scores_ : ndarray of shape (n_samples,)
        GLOSH: how far each row's density is below the greatest near it, from 0 to 1.
    core_distances_ : ndarray of shape (n_samples,)
    condensed_tree_ : structured ndarray
        Each row and each cluster as a ``child``, with the ``parent`` that it leaves, one over the
        distance at which it does (``lambda_val``), and its weight (``child_size``). Clusters are
        numbered from ``n_samples``, the root.
    selected_clusters_ : ndarray of shape (n_clusters,)
        The number that each label has in ``condensed_tree_``.
    dendrogram_ : Dendrogram
        The whole hierarchy.

    Examples
    --------
    >>> from coterie import HDBSCAN
    >>> model = HDBSCAN(3).fit([[0], [1], [2], [20], [24], [28], [90]])
    >>> model.labels_.tolist(), model.predict([[3], [55]]).tolist()
    ([0, 0, 0, 1, 1, 1, -1], [0, -1])
    >>> model.reselect(min_cluster_size=4).labels_.tolist()
    [-1, -1, -1, -1, -1, -1, -1]
    """

    _label_form = WIDE_LABELS

    def __init__(
        self,
        min_cluster_size: int = 5,
        min_samples: int | None = None,
        cluster_selection_epsilon: float = 0.0,
        max_cluster_size: int | None = None,
        metric: _space.Metric = "euclidean",
        metric_params: Mapping[str, Any] | None = None,
        alpha: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 40,
        n_jobs: int | None = None,
        cluster_selection_method: str = "eom",
        allow_single_cluster: bool = False,
        store_centers: str | None = None,
        copy: bool | str = True,
        *,
        verbose: int = 0,
    ) -> None:
        self.min_cluster_size = min_cluster_size
        self.min_samples = min_samples
        self.cluster_selection_epsilon = cluster_selection_epsilon
        self.max_cluster_size = max_cluster_size
        self.metric = metric
        self.metric_params = metric_params
        self.alpha = alpha
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.n_jobs = n_jobs
        self.cluster_selection_method = cluster_selection_method
        self.allow_single_cluster = allow_single_cluster
        self.store_centers = store_centers
        self.copy = copy
        self.verbose = verbose

    def fit(self, X: Any, y: object = None, sample_weight: Any = None) -> Self:
        """Finds the clusters of the rows of `X`, each counted `sample_weight` times."""
        _parameters.choice("algorithm", self.algorithm, ("auto", "ball_tree", "kd_tree", "brute"))
        _parameters.count("leaf_size", self.leaf_size)
        min_samples = self._settings()[0] if self.min_samples is None else self.min_samples
        min_samples = _parameters.count("min_samples", min_samples)
        alpha = _parameters.number("alpha", self.alpha)
        space, bound = _space.fit_space(X, self.metric, self.metric_params)
        self._check_selection(bound)
        n_rows = _space.n_rows(space)
        weights = _input.weights(sample_weight, n_rows)

        arguments = space, weights, min_samples, alpha
        hierarchy = self._run(_core.hdbscan_hierarchy, *arguments, names=bound.names)
        rows = None if bound.is_precomputed else _space.take(space, np.arange(n_rows))
        self._select(hierarchy, None if weights is None else weights.copy(), rows, bound)
        self._min_samples, self._alpha = min_samples, alpha
        self._remember_columns(bound.width, bound.names)
        return self

    def reselect(self, **params: Any) -> Self:
        """A new fitted model with other clusters from the same hierarchy, in linear time.

        It takes `min_cluster_size`, `max_cluster_size`, `allow_single_cluster`, `store_centers` and
        the two ``cluster_selection`` parameters. `min_samples` stays as it was in the fit.
        """
        self._check_fitted()
        if fixed := [name for name in params if name not in _RESELECTABLE]:
            raise ValueError(f"{fixed[0]} needs a new fit; reselect takes {_RESELECTABLE}")
        model = copy.copy(self).set_params(min_samples=self._min_samples, **params)
        model._check_selection(self._bound)
        hierarchy = self._linkage, self.core_distances_
        model._select(hierarchy, self._weights, self._rows.rows, self._bound)
        return model

    @by_partition()
    def predict(self, X: Any) -> Array:
        """The cluster of each row's nearest fitted row, or -1.

        A row is noise if that one is, or if it is as far away as the distance at which the cluster
        splits off. With precomputed distances, `X` has the distances to each fitted row.
        """
        self._check_fitted()
        space = self._bound.read(X, type(self).__name__)
        labels, distances = self._rows.nearest(space, self._apply)
        # Noise has the last label, whose reach is negative.
        return np.where(distances / self._alpha <= self._reaches[labels], labels, -1)

    def dbscan_clustering(self, cut_distance: float, min_cluster_size: int = 5) -> Array:
        """The clusters of DBSCAN's core rows at a radius just below `cut_distance`."""
        self._check_fitted()
        if not (radius := _parameters.number("cut_distance", cut_distance)) >= 0:
            raise ValueError(f"cut_distance is {radius}; it must be 0 or more")
        labels = _core.flat_clusters(self._linkage, self._linkage[:, 2] < radius)
        least = _parameters.count("min_cluster_size", min_cluster_size)
        # Ten tenths weigh one, though their sum is a little less.
        is_large = np.bincount(labels, self._weights) >= least * (1 - 1e-12)
        if least > 1:
            # A heavy row stands for copies, which part at its core distance.
            is_large[labels[self.core_distances_ >= radius]] = False
        return np.where(is_large, is_large.cumsum() - 1, -1)[labels]

    @property
    def dendrogram_(self) -> Dendrogram:
        """Single link by mutual reachability."""
        self._check_fitted()
        return Dendrogram(self._linkage, sizes=self._weights)

    @property
    def condensed_tree_(self) -> Array:
        """The rows, and then the clusters, each with the cluster that it leaves."""
        self._check_fitted()
        parents, births, sizes, homes, exits = self._condensed
        n_rows = len(homes)
        tree = np.empty(n_rows + len(parents) - 1, _CONDENSED)
        tree["parent"] = n_rows + np.r_[homes, parents[1:]].astype(np.intp)
        tree["child"] = np.r_[:n_rows, n_rows + 1 : len(tree) + 1]
        with np.errstate(divide="ignore"):
            tree["lambda_val"] = 1 / np.r_[exits, births[1:]]
        weights = np.ones(n_rows) if self._weights is None else self._weights
        tree["child_size"] = np.r_[weights, sizes[1:]]
        return tree

    def _settings(self) -> tuple[int, int | None, bool, float, bool]:
        most, method = self.max_cluster_size, self.cluster_selection_method
        return (
            _parameters.count("min_cluster_size", self.min_cluster_size, 2),
            None if most is None else _parameters.count("max_cluster_size", most),
            _parameters.choice("cluster_selection_method", method, ("eom", "leaf")) == "leaf",
            _parameters.number("cluster_selection_epsilon", self.cluster_selection_epsilon),
            _parameters.switch("allow_single_cluster", self.allow_single_cluster),
        )

    def _check_selection(self, bound: _space.Bound) -> None:
        self._settings()
        if self.store_centers is None:
            return
        _parameters.choice("store_centers", self.store_centers, ("centroid", "medoid", "both"))
        if bound.is_precomputed or (bound.encoder and self.store_centers != "medoid"):
            raise ValueError("store_centers needs rows, and for centroids rows of plain numbers")

    def _select(
        self,
        hierarchy: tuple[Array, Array],
        weights: Array | None,
        rows: Space | None,
        bound: _space.Bound,
    ) -> None:
        flat = self._apply(_core.hdbscan_extract, hierarchy, weights, self._settings())
        (labels, strengths, outlier_scores), (selected, reaches), condensed = flat
        centres = {}
        if rows is not None and self.store_centers is not None:
            pulls = strengths if weights is None else strengths * weights
            centres = self._centres(rows, bound, labels, pulls)
        candidates = np.where(labels < 0, len(selected), labels)
        if weights is not None:
            candidates[weights == 0] = -1

        for name in ("centroids_", "medoids_"):
            vars(self).pop(name, None)
        vars(self).update(centres)
        self.labels_, self.probabilities_, self.outlier_scores_ = labels, strengths, outlier_scores
        self._linkage, self.core_distances_ = hierarchy
        self.selected_clusters_ = len(labels) + selected.astype(np.intp)
        self._condensed, self._weights, self._reaches = condensed, weights, np.r_[reaches, -1.0]
        self._rows, self._bound = LabelledRows(rows, candidates), bound

    def _centres(
        self, rows: Space, bound: _space.Bound, labels: Array, pulls: Array
    ) -> dict[str, Any]:
        order = np.argsort(labels, kind="stable")
        clusters = np.split(order, np.bincount(labels + 1).cumsum())[1:-1]
        centres: dict[str, Any] = {}
        if self.store_centers != "medoid":
            values = _sparse.to_scipy(rows[0]) if isinstance(rows[0], tuple) else bound.values(rows)
            means = [
                pulls[members] @ values[members] / pulls[members].sum() for members in clusters
            ]
            centres["centroids_"] = np.reshape(means, (-1, bound.width))
        if self.store_centers != "centroid":
            medoids = []
            for members in clusters:
                arguments = (
                    _space.take(rows, members),
                    pulls[members],
                    ("build", 0),
                    (1, 1, 1, False),
                )
                medoids.append(members[self._apply(_core.kmedoids, *arguments)[0][0]])
            centres["medoids_"] = bound.values(_space.take(rows, np.array(medoids, np.intp)))
        return centres
