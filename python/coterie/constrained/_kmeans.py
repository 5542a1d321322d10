"""k-means with limits on size, and with pairs of rows that must or cannot share a cluster."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Set
from typing import Any, Self

import numpy as np

from coterie import _core, _input
from coterie._centres import Data
from coterie._types import Array, RandomState
from coterie.constrained._sizes import Sizes, sizes
from coterie.partitioning._family import KMeansFamily


class ConstrainedKMeans(KMeansFamily):
    """k-means whose clusters keep to limits on their size, and to pairs of rows.

    `fit` takes the pairs, as `must_link` and `cannot_link`. The labels meet every constraint and
    leave no cluster empty, or else `fit` raises a ``ValueError`` that names the conflict. Under
    limits alone, each round's labels are exactly the cheapest for its centres. With no constraint
    at all, this is `KMeans`.

    Parameters
    ----------
    n_clusters : int, default=8
        Clusters to find.
    min_size, max_size : int or sequence of int, optional
        The fewest and the most rows in every cluster, or in each. They count rows, whatever
        their weights.
    init : {"k-means++", "random"}, array or callable, default="k-means++"
        The first centres, as in `KMeans`. The named starts are settled by up to ten rounds without
        constraints. Given centres are in the order of the limits.
    n_init : int or "auto", default=10
        Runs from different starts; the one of least inertia is kept. "auto" is as in `KMeans`.
        Given centres are run once.
    max_iter : int, default=300
        The most rounds in a run. The constraints hold after any number.
    tol : float, default=1e-4
        A run stops once the centres' squared moves add up to no more than this share of the mean
        variance of the columns.
    random_state : int, RandomState or Generator, optional
        Decides the starts and the search among pairs.
    n_jobs : int, optional
        Threads; by default every core. The result does not depend on it.
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The centres, in the precision of the data.
    labels_ : ndarray of shape (n_samples,)
        The cluster of each row, which a constraint can keep from being the nearest.
    inertia_ : float
        The weighted sum of squared distances from the rows to the centres of their clusters.
    n_iter_ : int
        Rounds in the run that was kept.

    Examples
    --------
    >>> from coterie import ConstrainedKMeans
    >>> X = [[0], [1], [2], [3], [10], [11]]
    >>> model = ConstrainedKMeans(2, max_size=3, init=[[0], [10]])
    >>> model.fit_predict(X).tolist()
    [0, 0, 0, 1, 1, 1]
    >>> model.fit_predict(X, must_link=[(0, 3)]).tolist()
    [0, 0, 1, 0, 1, 1]
    """

    _takes_sparse = False

    def __init__(
        self,
        n_clusters: int = 8,
        min_size: Sizes = None,
        max_size: Sizes = None,
        *,
        init: str | Callable[..., Any] | Any = "k-means++",
        n_init: int | str = 10,
        max_iter: int = 300,
        tol: float = 1e-4,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.min_size = min_size
        self.max_size = max_size
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(
        self,
        X: Any,
        y: object = None,
        sample_weight: Any = None,
        *,
        must_link: Any = None,
        cannot_link: Any = None,
    ) -> Self:
        """Finds the clusters of the rows of `X`.

        Parameters
        ----------
        X : array or frame of shape (n_samples, n_features)
            The rows.
        y
            Ignored.
        sample_weight : array of shape (n_samples,), optional
            How much each row counts in the means and the inertia.
        must_link, cannot_link : pairs of int, optional
            Rows that must share a cluster, and rows that must not, by position from 0.
        """
        rows, names = _input.numeric(X)
        _input.warn_if_distances(rows)
        data = Data((rows, "euclidean"), names, sample_weight)
        starts = self._starts(X, data)
        limits = _limits(self.min_size, self.max_size, self.n_clusters)
        pairs = _pairs("must_link", must_link), _pairs("cannot_link", cannot_link)
        call, given = _core.constrained_kmeans, (data.space, data.weights)
        fits = (self._run(call, *given, start, limits, pairs, names=names) for start in starts)
        return self._keep(data, min(fits, key=lambda fit: fit[2]))

    def fit_predict(
        self, X: Any, y: object = None, sample_weight: Any = None, **pairs: Any
    ) -> Array:
        """Fits, with `must_link` and `cannot_link` as in `fit`, and returns ``labels_``."""
        return self.fit(X, y, sample_weight, **pairs).labels_

    def fit_transform(
        self, X: Any, y: object = None, sample_weight: Any = None, **pairs: Any
    ) -> Any:
        """Fits, with `must_link` and `cannot_link` as in `fit`, and transforms the same rows."""
        return self.fit(X, y, sample_weight, **pairs).transform(X)

    def predict(self, X: Any, *, min_size: Sizes = None, max_size: Sizes = None) -> Array:
        """The nearest centre of each row or, with limits for these rows, the cheapest labels.

        The constraints of the fit were on its own rows, and do not apply.
        """
        if min_size is None and max_size is None:
            return super().predict(X)
        space, centres = (self._new_rows(X), "euclidean"), self._centres()
        limits = _limits(min_size, max_size, len(centres))
        return self._apply(_core.nearest_within_sizes, space, centres, limits)


def _limits(min_size: Sizes, max_size: Sizes, n_clusters: int) -> tuple[list[int], list[int]]:
    return sizes("min_size", min_size, n_clusters), sizes("max_size", max_size, n_clusters)


def _pairs(name: str, given: Any) -> Array:
    """The rows of the pairs, one pair after another."""
    expected = f"{name} must be pairs of row positions, such as [(0, 5), (2, 7)]"
    if given is None:
        given = []
    try:
        pairs = np.asarray(list(given) if isinstance(given, Set | Iterator) else given)
    except ValueError:
        raise ValueError(f"{expected}, but its items differ in length") from None
    if pairs.size == 0:
        return np.empty(0, np.uintp)
    if pairs.ndim != 2 or pairs.shape[1] != 2:
        raise ValueError(f"{expected}, but it has shape {pairs.shape}")
    if pairs.dtype == object:
        pairs = np.array(pairs.tolist())  # pandas' nullable integers
    if pairs.dtype.kind not in "iu":
        raise TypeError(f"{expected}, but it holds {pairs.dtype} and not integers")
    if pairs.min() < 0:
        a, b = pairs[pairs.min(axis=1).argmin()]
        raise ValueError(f"{name} has the pair ({a}, {b}), but rows count from 0")
    return pairs.astype(np.uintp, order="C").ravel()
