"""k-medoids among obstacles."""

from __future__ import annotations

from typing import Any, Self

import numpy as np

from coterie import _core, _input, _parameters
from coterie._centres import Centred
from coterie._predictions import by_partition
from coterie._types import Array, RandomState
from coterie._warn import warn
from coterie.constrained import _terrain
from coterie.constrained._sizes import SizesByType, typed_limits


class ObstacleKMedoids(Centred):
    """Sites for weighted points among obstacles, such as cash machines in a town with a river.

    The sites are rows, chosen for the least weighted sum of squared path lengths. A path may run
    along an edge and round a corner; it never enters an obstacle, nor passes between two that
    touch. `transform` gives the length of the path from each row to each site, and `paths` the
    paths themselves.

    Parameters
    ----------
    n_clusters : int, default=8
        Sites to choose. With fewer distinct rows and no limits there are fewer, and a warning.
    obstacles : list of polygons, optional
        Each is its (x, y) corners in order, either way round. They may be concave and may touch,
        but not overlap. A river is a thin polygon, and a bridge is a gap between two. With
        obstacles, `X` has two columns, in the same flat coordinates.
    min_size, max_size : int, sequence of int, or dict, optional
        The fewest and the most rows that a site serves, whatever their weights: one count, or one
        for each site. A dict sets these for each ``customer_type`` that it names.
    sample_size : int, default=2048
        Rows among which every swap of a site is tried, before all rows refine the result. It is
        raised to four times `n_clusters`. Their distances take ``8 * sample_size**2`` bytes.
    n_init : int, default=4
        Runs from different random starts; the one of least inertia is kept.
    max_iter : int, default=100
        The most rounds on all rows.
    tol : float, default=1e-4
        Rounds end once one lowers the inertia by no more than this share.
    random_state : int, RandomState or Generator, optional
        Decides the sample and the starts.
    n_jobs : int, optional
        Threads; by default every core. The result does not depend on it.
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    medoid_indices_ : ndarray of shape (n_clusters,)
        The rows that are sites.
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        Their coordinates.
    labels_ : ndarray of shape (n_samples,)
        The site of each row. It is -1, with a warning, for a row that can reach none.
    distances_ : ndarray of shape (n_samples,)
        The length of each row's path to its site; infinite if it has none.
    inertia_ : float
        The weighted sum of the squares of the finite ones.
    n_iter_ : int
        Rounds on all rows.

    Examples
    --------
    >>> from coterie import ObstacleKMedoids
    >>> river = [(-20, 1), (20, 1), (20, 2), (-20, 2)]
    >>> X = [(0, 0), (5, 0), (9, 0), (0, 3), (5, 3), (9, 3)]
    >>> model = ObstacleKMedoids(2, obstacles=[river], random_state=0).fit(X)
    >>> model.labels_.tolist(), model.cluster_centers_.tolist()
    ([0, 0, 0, 1, 1, 1], [[5.0, 0.0], [5.0, 3.0]])
    >>> model.paths([(9, 3)], [0])[0].tolist()
    [[9.0, 3.0], [20.0, 2.0], [20.0, 1.0], [5.0, 0.0]]
    """

    _takes_sparse = False

    def __init__(
        self,
        n_clusters: int = 8,
        obstacles: Any = None,
        *,
        min_size: SizesByType = None,
        max_size: SizesByType = None,
        sample_size: int = 2048,
        n_init: int = 4,
        max_iter: int = 100,
        tol: float = 1e-4,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.obstacles = obstacles
        self.min_size = min_size
        self.max_size = max_size
        self.sample_size = sample_size
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(
        self, X: Any, y: object = None, sample_weight: Any = None, *, customer_type: Any = None
    ) -> Self:
        """Chooses sites among the rows of `X`.

        `sample_weight` multiplies each row's squared distance. `customer_type` has a word or a
        number for each row, for limits that are dicts.
        """
        n_clusters = _parameters.count("n_clusters", self.n_clusters)
        settings = (
            n_clusters,
            max(_parameters.count("sample_size", self.sample_size), min(4 * n_clusters, 2**32)),
            _parameters.count("n_init", self.n_init),
            _parameters.count("max_iter", self.max_iter),
            _parameters.number("tol", self.tol),
            _parameters.seed(self.random_state),
        )
        rows, names = _input.numeric(X)
        weights = _input.weights(sample_weight, len(rows))
        limits = typed_limits(self.min_size, self.max_size, customer_type, n_clusters, len(rows))
        corners, ends = _terrain.outlines(self.obstacles, names)
        graph = _terrain.terrain(corners, ends, self.n_jobs)

        fit = self._run(graph.fit, rows, weights, limits, settings, names=names)
        sites, labels, distances, inertia, n_iter = fit
        self._warn_if_fewer(len(sites))
        if len(cut_off := np.flatnonzero(labels < 0)):
            warn(
                f"obstacles cut off {len(cut_off)} rows from every site, first row {cut_off[0]}; "
                "they have the label -1. Raise n_clusters, or leave a gap between the obstacles"
            )

        self.medoid_indices_ = sites.astype(np.intp)
        self.cluster_centers_ = np.ascontiguousarray(_input.take_rows(rows, sites))
        self.labels_, self.distances_ = labels, distances
        self.inertia_, self.n_iter_ = inertia, n_iter
        self._corners, self._ends = corners, ends
        self._remember_columns(rows.shape[1], names)
        return self

    def fit_predict(
        self, X: Any, y: object = None, sample_weight: Any = None, *, customer_type: Any = None
    ) -> Array:
        """Fits, and returns ``labels_``."""
        return self.fit(X, y, sample_weight, customer_type=customer_type).labels_

    def fit_transform(
        self, X: Any, y: object = None, sample_weight: Any = None, *, customer_type: Any = None
    ) -> Any:
        """Fits, and transforms the same rows."""
        return self.fit(X, y, sample_weight, customer_type=customer_type).transform(X)

    @by_partition()
    def predict(self, X: Any) -> Array:
        """The nearest site of each row by path, or -1 if it can reach none.

        The limits on size play no part, so a fitted row's label may differ from ``labels_``.
        """
        rows = self._new_rows(X)
        return self._apply(self._graph().nearest, rows, self._sites())

    def paths(self, X: Any, labels: Any = None) -> list[Array]:
        """The shortest path from each row to its nearest site, or to the site with its label.

        A path is an array of the row, the corners at which it bends, and the site. It has no rows
        if there is no path, or the label is -1.
        """
        rows = self._new_rows(X)
        if labels is None:
            labels = self.predict(rows)
        elif (labels := np.asarray(labels)).dtype.kind not in "iu" or labels.ndim != 1:
            raise TypeError("labels must have one integer for each row")
        labels = labels.astype(np.int64).clip(-2, len(self.cluster_centers_)).astype(np.int32)
        return self._apply(self._graph().paths, rows, self._sites(), labels)

    def score(self, X: Any, y: object = None, sample_weight: Any = None) -> float:
        """Minus the weighted sum of squared path lengths to the nearest sites: higher is better."""
        squares = self._distances(self._new_rows(X)).min(axis=1) ** 2
        if (weights := _input.weights(sample_weight, len(squares))) is None:
            return -float(squares.sum())
        self._apply(_core.check_weights, weights, len(squares))
        return -float(squares[weights > 0] @ weights[weights > 0])

    def _transform(self, X: Any) -> Array:
        rows = self._new_rows(X)
        return _input.narrowed(self._distances(rows), rows.dtype)

    def _distances(self, rows: Array) -> Array:
        return self._apply(self._graph().distances, rows, self._sites())

    def _graph(self) -> _core.Terrain:
        return _terrain.terrain(self._corners, self._ends, self.n_jobs)

    def _sites(self) -> Array:
        return _input.matrix(self.cluster_centers_, "cluster_centers_")
