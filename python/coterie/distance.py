"""Matrices of distances, and objects for the metrics that take parameters."""

from __future__ import annotations

from typing import Any

from coterie import _core, _job, _space
from coterie._metric import Gower, Minkowski
from coterie._types import Array

__all__ = ["Gower", "Minkowski", "pairwise", "pdist"]


def pairwise(
    X: Any,
    Y: Any = None,
    metric: _space.Metric = "euclidean",
    *,
    n_jobs: int | None = None,
    **params: Any,
) -> Array:
    """The distance from each row of `X` to each row of `Y`.

    Parameters
    ----------
    X : array, table or list of rows
    Y : array, table or list of rows, optional
        By default `X`; the result is then exactly symmetric, with a diagonal of zeros. Columns are
        matched by name. Kinds, ranges and levels are taken from both tables together.
    metric : str, metric object or callable, default="euclidean"
        Any metric that the clustering methods take.
    n_jobs : int, optional
        Threads; by default every core.
    **params
        ``p`` for "minkowski", the column weights ``w`` for it and for "hamming" and "jaccard", or
        keyword arguments for a callable.

    Returns
    -------
    ndarray of shape (len(X), len(Y)), of ``float64``

    Examples
    --------
    >>> from coterie.distance import pairwise
    >>> pairwise([[0, 0], [3, 4]]).tolist()
    [[0.0, 5.0], [5.0, 0.0]]
    >>> pairwise([[20, "tea"]], [[30, "tea"], [60, "milk"]], metric="gower").tolist()
    [[0.125, 1.0]]
    """
    if Y is None or Y is X:
        space, bound = _space.fit_space(X, metric, params)
        distances = _job.run(_core.distances_within, (space, False), n_jobs, bound.names)
        return distances.reshape(_space.n_rows(space), -1)
    queries, targets, names = _space.fit_spaces(X, Y, metric, params)
    return _job.run(_core.pairwise, (queries, targets), n_jobs, names)


def pdist(
    X: Any, metric: _space.Metric = "euclidean", *, n_jobs: int | None = None, **params: Any
) -> Array:
    """The distances between the rows of `X`, in SciPy's condensed form.

    The pairs come in the order (0, 1), (0, 2), ..., (1, 2), ... The parameters are those of
    `pairwise`.

    Examples
    --------
    >>> from coterie.distance import pdist
    >>> pdist([["a", "x"], ["a", "y"], ["b", "z"]], metric="hamming").tolist()
    [0.5, 1.0, 1.0]
    """
    space, bound = _space.fit_space(X, metric, params)
    return _job.run(_core.distances_within, (space, True), n_jobs, bound.names)
