"""Trees as plain arrays, in SciPy's forms."""

from __future__ import annotations

from typing import Any

from coterie import _core, _job, _parameters
from coterie._dendrogram import Dendrogram, rows_or_distances
from coterie._spaces import _space
from coterie._types import Array

METHODS = ("single", "complete", "average", "weighted", "ward", "centroid", "median")


def linkage(
    y: Any,
    method: str = "single",
    metric: _space.Metric = "euclidean",
    optimal_ordering: bool = False,
    *,
    n_jobs: int | None = None,
    **params: Any,
) -> Array:
    """Agglomerative clustering, as SciPy's linkage matrix.

    Parameters
    ----------
    y : table, or condensed matrix of distances
        For a square matrix of distances, pass ``metric="precomputed"``.
    method : {"single", "complete", "average", "weighted", "ward", "centroid", "median"}
        The last three need Euclidean distances.
    metric : str, metric object or callable, default="euclidean"
        Ignored for a condensed matrix.
    optimal_ordering : bool, default=False
        Whether to order the leaves as `Dendrogram.optimal` does.
    n_jobs, **params
        As in `coterie.distance.pairwise`.

    Returns
    -------
    ndarray of shape (n - 1, 4)
        Row ``i`` makes node ``n + i``. It holds the two children, the height and the leaves.

    Examples
    --------
    >>> from coterie.hierarchy import linkage
    >>> linkage([[2], [9], [11]], "complete").tolist()
    [[1.0, 2.0, 2.0, 2.0], [0.0, 3.0, 9.0, 3.0]]
    """
    _parameters.choice("method", method, METHODS)
    reorders = _parameters.switch("optimal_ordering", optimal_ordering)
    space, names = rows_or_distances(y, metric, params)
    matrix, _ = _job.run(_core.agglomerate, (space, None, method, None), n_jobs, names)
    return Dendrogram(matrix)._optimal(space, n_jobs).to_linkage() if reorders else matrix


def minimum_spanning_tree(
    X: Any, metric: _space.Metric = "euclidean", *, n_jobs: int | None = None, **params: Any
) -> tuple[Array, Array]:
    """The shortest edges that join all rows. The parameters are those of `linkage`.

    Returns
    -------
    edges : ndarray of shape (n - 1, 2)
        The lower and the higher row of each edge. A sparse matrix of distances that is not
        connected has fewer.
    lengths : ndarray of shape (n - 1,)
        In rising order.

    Examples
    --------
    >>> from coterie.hierarchy import minimum_spanning_tree
    >>> edges, lengths = minimum_spanning_tree([[2], [9], [11]])
    >>> edges.tolist(), lengths.tolist()
    ([[1, 2], [0, 1]], [2.0, 7.0])
    """
    space, names = rows_or_distances(X, metric, params)
    return _job.run(_core.spanning_tree, (space,), n_jobs, names)
