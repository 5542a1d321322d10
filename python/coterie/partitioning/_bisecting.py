"""Bisecting k-means."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from coterie import _core, _input, _parameters
from coterie._dendrogram import Dendrogram
from coterie._predictions import by_partition
from coterie._types import Array, RandomState
from coterie.partitioning._family import KMeansFamily


class BisectingKMeans(KMeansFamily):
    """k-means from the top down: one cluster at a time is split in two, until there are enough.

    The splits form a tree, which `predict` follows. `X` may be a SciPy sparse matrix.

    Parameters
    ----------
    n_clusters : int, default=8
        Clusters to find. With fewer distinct rows there are fewer, and a warning.
    bisecting_strategy : {"biggest_inertia", "largest_cluster"}, default="biggest_inertia"
        Whether the least cohesive cluster is split next, or the one of greatest weight.
    init : {"k-means++", "random"}, default="k-means++"
        How each split is seeded. A large cluster is seeded on a sample of its rows.
    n_init : int, default=1
        Trials of each split; the one of least inertia is kept.
    max_iter, tol, metric, random_state, n_jobs, verbose, copy_x, algorithm
        As in `KMeans`, for each split.

    Attributes
    ----------
    cluster_centers_, labels_, inertia_
        Of the leaves, from left to right. A row's leaf need not have the nearest centre of all.
    splits_ : ndarray of shape (n_clusters - 1,)
        The node that each split divided. Node 0 holds all rows, and split ``i`` made the nodes
        ``2 * i + 1`` and ``2 * i + 2``.
    node_centers_, node_inertias_, node_weights_ : ndarray
        The centre, the inertia and the weight of each node.
    dendrogram_ : Dendrogram
        The same tree, with the clusters as leaves and inertias as heights.
    n_iter_ : int
        The most rounds that a split took.

    Examples
    --------
    >>> from coterie import BisectingKMeans
    >>> model = BisectingKMeans(3, random_state=0).fit([[0], [1], [10], [11], [50], [51]])
    >>> sorted(model.cluster_centers_[:, 0].tolist())
    [0.5, 10.5, 50.5]
    >>> model.node_weights_[model.splits_].tolist()
    [6.0, 4.0]
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        bisecting_strategy: str = "biggest_inertia",
        init: str = "k-means++",
        n_init: int = 1,
        max_iter: int = 300,
        tol: float = 1e-4,
        metric: str = "euclidean",
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        copy_x: bool = True,
        algorithm: str = "lloyd",
    ) -> None:
        self.n_clusters = n_clusters
        self.bisecting_strategy = bisecting_strategy
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.metric = metric
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.copy_x = copy_x
        self.algorithm = algorithm

    def fit(self, X: Any, y: object = None, sample_weight: Any = None) -> Self:
        """Finds the clusters of the rows of `X`, each counted `sample_weight` times."""
        _parameters.choice("algorithm", self.algorithm, ("lloyd", "elkan"))
        _parameters.choice("init", self.init, ("k-means++", "random"))
        strategies = ("biggest_inertia", "largest_cluster")
        strategy = _parameters.choice("bisecting_strategy", self.bisecting_strategy, strategies)
        data = self._read(X, sample_weight)
        arguments = data.space, data.weights, *self._starts(X, data), strategy == "largest_cluster"
        fit, tree = self._run(_core.bisecting_kmeans, *arguments, names=data.names)
        self._keep(data, fit)
        self.splits_, centres, self.node_inertias_, self.node_weights_ = tree
        self.node_centers_ = centres.astype(data.dtype, copy=False)
        return self

    @property
    def dendrogram_(self) -> Dendrogram:
        """The splits, last first, as merges of the clusters."""
        splits = self.splits_[::-1]
        leaves = np.setdiff1d(np.arange(len(self.node_weights_)), splits)
        children = np.arange(2 * len(splits), 0, -1).reshape(-1, 2)[:, ::-1]

        def tree(leaves: Array) -> Dendrogram:
            numbers = np.argsort(np.r_[leaves, splits])
            merges = np.c_[numbers[children], self.node_inertias_[splits]]
            return Dendrogram(merges, sizes=self.node_weights_[leaves])

        # Clusters are numbered from left to right.
        return tree(leaves[tree(leaves).leaves()])

    @by_partition()
    def predict(self, X: Any) -> Array:
        """The leaf that each row reaches by going to the nearer centre at every split."""
        space = self._new_space(X)
        splits = np.ascontiguousarray(self.splits_, np.int32)
        return self._apply(_core.descend, space, splits, _input.matrix(self.node_centers_))
