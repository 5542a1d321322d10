"""Chameleon and Chameleon 2."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from coterie import _core, _parameters
from coterie._answers import WIDE_LABELS
from coterie._base import UnweightedClusterer
from coterie._dendrogram import Dendrogram
from coterie._predictions import by_partition
from coterie._spaces import _space
from coterie._spaces._labelled import LabelledRows
from coterie._types import Array
from coterie._warn import warn_if_fewer


class Chameleon(UnweightedClusterer):
    """Clusters of any shape and of differing density, from the graph of nearest neighbours.

    The graph is cut into many small parts. Two clusters then merge if the edges between them are
    many and short, compared with the edges inside them. Copies of a row are one vertex, and
    clusters that no edge joins merge last, by least distance. Nothing is left to chance.

    Parameters
    ----------
    n_clusters : int, default=2
        The number of clusters. There are fewer, with a warning, only if distinct rows run out.
    n_neighbors : int, optional
        The neighbours that a row lists; by default ``2 * log2(n_samples)``, and at most 28.
    mutual : bool, default=True
        Whether an edge needs both of its ends to list it. Rows that this would strand in a group
        smaller than `n_neighbors` or `part_size` keep all their edges.
    part_size : int, optional
        The most distinct rows in a part; by default 0.5% of them, or less for many clusters.
    criterion : {"chameleon2", "chameleon"}, default="chameleon2"
        What the edges between two clusters are compared with: all their inner edges, or those
        that a bisection of each cuts (relative interconnectivity and closeness).
    alpha : float, default=2.5
        The exponent of closeness. More favours short edges over many.
    beta : float, default=0.5
        For "chameleon2", the exponent of the ratio of the two clusters' mean edge weights. More
        keeps differing densities apart.
    metric : str, metric object or callable, default="euclidean"
        Any metric of `DBSCAN`. A sparse "precomputed" matrix limits the neighbours to its entries.
    metric_params : dict, optional
        ``p`` and ``w`` for "minkowski", or keyword arguments for a callable.
    n_jobs : int, optional
        Threads; by default every core. The result does not depend on it.
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The cluster of each row, numbered by first row.
    parts_ : ndarray of shape (n_samples,)
        The part of each row.
    dendrogram_ : Dendrogram
        The merges of the parts, carried on to one cluster. Scores do not fall steadily, so the
        height of a merge is its rank. ``dendrogram_.cut(n_clusters=k)[parts_]`` labels the rows.
    merge_scores_ : ndarray of shape (n_parts - 1,)
        The score of each merge: infinite if one side is a single vertex, and zero if no edge
        joins the two.
    n_connected_components_ : int
        The components of the graph. Any beyond `n_clusters` were joined by least distance.
    n_neighbors_ : int
        The number of neighbours used.

    Examples
    --------
    >>> import numpy as np
    >>> from coterie import Chameleon
    >>> angles = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    >>> ring = np.c_[np.cos(angles), np.sin(angles)]
    >>> model = Chameleon(2).fit(np.vstack([ring, 2 * ring]))
    >>> np.bincount(model.labels_).tolist()
    [200, 200]
    >>> model.predict([[0, 0.9], [0, 2.1]]).tolist()
    [0, 1]
    """

    _label_form = WIDE_LABELS

    def __init__(
        self,
        n_clusters: int = 2,
        *,
        n_neighbors: int | None = None,
        mutual: bool = True,
        part_size: int | None = None,
        criterion: str = "chameleon2",
        alpha: float = 2.5,
        beta: float = 0.5,
        metric: _space.Metric = "euclidean",
        metric_params: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_neighbors = n_neighbors
        self.mutual = mutual
        self.part_size = part_size
        self.criterion = criterion
        self.alpha = alpha
        self.beta = beta
        self.metric = metric
        self.metric_params = metric_params
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: object = None) -> Self:
        """Finds the clusters of the rows of `X`."""
        n_clusters = _parameters.count("n_clusters", self.n_clusters)
        graph = (
            _count_or_none("n_neighbors", self.n_neighbors),
            _parameters.switch("mutual", self.mutual),
            _count_or_none("part_size", self.part_size),
        )
        criterion = _parameters.choice("criterion", self.criterion, ("chameleon2", "chameleon"))
        scoring = (
            criterion == "chameleon2",
            _parameters.number("alpha", self.alpha),
            _parameters.number("beta", self.beta),
        )
        space, bound = _space.fit_space(X, self.metric, self.metric_params)

        fit = self._run(_core.chameleon, space, n_clusters, graph, scoring, names=bound.names)
        labels, parts, linkage, scores, n_components, n_neighbors = fit
        dendrogram = Dendrogram(linkage, sizes=np.bincount(parts))
        rows = LabelledRows.of_fit(space, bound, labels)
        warn_if_fewer(n_clusters, dendrogram.n_leaves)

        self.labels_, self.parts_ = labels.astype(np.int64), parts
        self.dendrogram_, self.merge_scores_ = dendrogram, scores
        self.n_connected_components_, self.n_neighbors_ = n_components, n_neighbors
        self._rows, self._bound = rows, bound
        self._remember_columns(bound.width, bound.names)
        return self

    @by_partition()
    def predict(self, X: Any) -> Array:
        """The cluster of each row's nearest fitted row.

        With precomputed distances, `X` has the distances from each new row to each fitted row.
        """
        self._check_fitted()
        return self._rows.predict(self._bound.read(X, type(self).__name__), self._apply)


def _count_or_none(name: str, value: object) -> int | None:
    return None if value is None else _parameters.count(name, value)
