"""Matrices of distances, and objects for the metrics that take parameters."""

from __future__ import annotations

from typing import Any

import numpy as np

from coterie import _core, _input, _job, _parameters
from coterie._spaces import _space
from coterie._spaces._metric import Gower, Minkowski
from coterie._types import Array

__all__ = ["Gower", "Minkowski", "from_similarities", "pairwise", "pdist"]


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


def from_similarities(S: Any, method: str = "difference") -> Array:
    """Distances from a square or a condensed matrix of similarities, in the same form.

    Parameters
    ----------
    S : array or table
        Greater values mean more alike.
    method : {"difference", "gram"}, default="difference"
        "difference" subtracts each from the greatest value in `S`, so that under single, complete,
        average and weighted linkage a height is that value less the clusters' similarity. "gram"
        reads a square matrix as inner products, such as correlations, and gives the Euclidean
        distances that Ward, centroid and median linkage need.

    Examples
    --------
    >>> from coterie.distance import from_similarities
    >>> from_similarities([[1, 0.75], [0.75, 1]]).tolist()
    [[0.0, 0.25], [0.25, 0.0]]
    """
    _parameters.choice("method", method, ("difference", "gram"))
    half = _input.condensed(S)
    values = _input.numeric(S, None, "S")[0] if half is None else half
    if (half is None or method == "gram") and values.shape != (len(values), len(values)):
        raise ValueError(f"S has shape {values.shape}; it must be square")
    if not (is_finite := np.isfinite(values)).all():
        raise ValueError(f"S is blank or infinite at {np.argwhere(~is_finite)[0].tolist()}")

    if method == "gram":
        own = values.diagonal().astype(np.float64)
        squares = own[:, None] + own - 2.0 * values
        # The margin allows for products that were rounded in float32.
        if squares.min() < -1e-4 * np.abs(own).max():
            a, b = divmod(int(squares.argmin()), len(own))
            raise ValueError(
                f"S holds no inner products, as rows {a} and {b} are more like each other than "
                'like themselves; use method="difference"'
            )
        distances = np.sqrt(squares.clip(0))
    else:
        distances = np.subtract(values.max(initial=-np.inf), values, dtype=np.float64)
    if half is None:
        np.fill_diagonal(distances, 0)
    return np.asarray(distances)
