"""Scores of a clustering: against the data, or against another clustering.

Labels may be of any kind, words included. Each score takes two parameters that scikit-learn's lack:

noise : {"cluster", "ignore", "singletons"}, default="cluster"
    How rows labelled -1 count: as one more cluster, as in scikit-learn; not at all; or each as a
    cluster of its own, which is the default of `dbcv_score`.
n_jobs : int, optional
    Threads; by default every core. The result does not depend on it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from coterie import _core, _input, _job, _labels, _parameters
from coterie._attributes import Acuity, Attributes
from coterie._spaces import _space
from coterie._tables._table import Types
from coterie._types import Array, RandomState, Space

__all__ = [
    "adjusted_rand_score",
    "calinski_harabasz_score",
    "category_utility",
    "davies_bouldin_score",
    "dbcv_score",
    "normalized_mutual_info_score",
    "silhouette_samples",
    "silhouette_score",
]


def silhouette_samples(
    X: Any,
    labels: Any,
    *,
    metric: _space.Metric = "euclidean",
    noise: str = "cluster",
    n_jobs: int | None = None,
    verbose: int = 0,
    **kwds: Any,
) -> Array:
    """For each row, how much nearer it is to its own cluster than to the next: from -1 to 1.

    That is ``(b - a) / max(a, b)``, where ``a`` is the mean distance to the other rows of its
    cluster, and ``b`` the least mean distance to the rows of another. A row that is alone in its
    cluster has 0. Memory is linear in the rows, however many clusters there are.

    Parameters
    ----------
    X : array, table or sparse matrix
        The rows, or the distances between them if `metric` is "precomputed".
    labels : sequence
        The cluster of each row. There must be at least 2 clusters, and fewer than rows.
    metric : str, metric object or callable, default="euclidean"
        Any metric that `DBSCAN` takes; "gower" for a mixed table.
    noise : {"cluster", "ignore", "singletons"}, default="cluster"
        How rows labelled -1 count: as one more cluster, not at all, or each as its own cluster.
    n_jobs : int, optional
        Threads; by default every core. The result does not depend on it.
    verbose : int, default=0
        Whether to show a progress bar.
    **kwds
        Parameters of the metric, such as ``p`` and ``w`` for "minkowski".

    Returns
    -------
    ndarray of shape (n_samples,)
        The silhouettes, with NaN for noise that is ignored.

    Examples
    --------
    >>> from coterie.metrics import silhouette_samples
    >>> silhouette_samples([[0], [1], [5], [50]], [0, 0, 1, -1], noise="ignore").tolist()
    [0.8, 0.75, 0.0, nan]
    """
    space, bound = _space.fit_space(X, metric, kwds)
    rows = _labelled(space, labels, noise)
    return _job.run(_core.silhouette_samples, (rows,), n_jobs, bound.names, _title(verbose))


def silhouette_score(
    X: Any,
    labels: Any,
    *,
    metric: _space.Metric = "euclidean",
    sample_size: int | None = None,
    random_state: RandomState = None,
    noise: str = "cluster",
    n_jobs: int | None = None,
    verbose: int = 0,
    **kwds: Any,
) -> float:
    """The mean of `silhouette_samples`, from -1 to 1; higher is better.

    Parameters
    ----------
    X, labels, metric, noise, n_jobs, verbose, **kwds
        As in `silhouette_samples`.
    sample_size : int, optional
        Estimates the score from this many rows. They are drawn cluster by cluster, at least two
        from each even if that makes more, and each cluster is weighted by its full size.
    random_state : int, RandomState or Generator, optional
        Decides the sample.

    Examples
    --------
    >>> from coterie.metrics import silhouette_score
    >>> round(silhouette_score([[0], [1], [5], [6]], ["low", "low", "high", "high"]), 3)
    0.798
    """
    sample = None
    if sample_size is not None:
        sample = _parameters.count("sample_size", sample_size), _parameters.seed(random_state)
    space, bound = _space.fit_space(X, metric, kwds)
    rows = _labelled(space, labels, noise)
    return _job.run(_core.silhouette_score, (rows, sample), n_jobs, bound.names, _title(verbose))


def calinski_harabasz_score(
    X: Any, labels: Any, *, noise: str = "cluster", n_jobs: int | None = None
) -> float:
    """The variance between clusters over that within them; higher is better.

    It is 1 if no cluster has any spread.

    Parameters
    ----------
    X : array or table of numbers
        The rows.
    labels, noise, n_jobs
        As in `silhouette_samples`.

    Examples
    --------
    >>> from coterie.metrics import calinski_harabasz_score
    >>> calinski_harabasz_score([[0], [1], [5], [6]], [0, 0, 1, 1])
    50.0
    """
    return _around_means(_core.calinski_harabasz, X, labels, noise, n_jobs)


def davies_bouldin_score(
    X: Any, labels: Any, *, noise: str = "cluster", n_jobs: int | None = None
) -> float:
    """How much each cluster overlaps the one most like it, on average; 0 is best.

    The overlap of two clusters is the sum of their rows' mean distances to their means, over the
    distance between those means. Clusters with the same mean are not compared.

    Parameters
    ----------
    X : array or table of numbers
        The rows.
    labels, noise, n_jobs
        As in `silhouette_samples`.

    Examples
    --------
    >>> from coterie.metrics import davies_bouldin_score
    >>> davies_bouldin_score([[0], [1], [5], [6]], [0, 0, 1, 1])
    0.2
    """
    return _around_means(_core.davies_bouldin, X, labels, noise, n_jobs)


def dbcv_score(
    X: Any,
    labels: Any,
    *,
    metric: _space.Metric = "euclidean",
    d: float | None = None,
    noise: str = "singletons",
    n_jobs: int | None = None,
    **kwds: Any,
) -> float:
    """How much denser clusters are within than between, whatever their shape: from -1 to 1.

    This is the density-based clustering validation index of Moulavi et al. (2014). Higher is
    better. Time is quadratic in the size of a cluster, and memory is linear in the rows.

    Parameters
    ----------
    X, metric, n_jobs, **kwds
        As in `silhouette_samples`.
    labels : sequence
        The cluster of each row. At least 2 clusters must have two rows or more.
    d : float, optional
        The dimensions of the data; by default its columns. Precomputed distances need it.
    noise : {"cluster", "ignore", "singletons"}, default="singletons"
        How rows labelled -1 count. A row alone in its cluster scores 0, so by default noise
        draws the score towards 0, as in the paper.

    Examples
    --------
    >>> from coterie.metrics import dbcv_score
    >>> dbcv_score([[0], [1], [10], [11], [50]], [0, 0, 1, 1, -1])
    0.72
    """
    space, bound = _space.fit_space(X, metric, kwds)
    if d is None and bound.is_precomputed:
        raise ValueError("d is None; with precomputed distances, give the dimensions of the data")
    dimensions = _parameters.number("d", bound.width if d is None else d)
    return _job.run(_core.dbcv, (_labelled(space, labels, noise), dimensions), n_jobs, bound.names)


def category_utility(
    X: Any,
    labels: Any,
    *,
    acuity: Acuity = "auto",
    types: Types = None,
    noise: str = "cluster",
    n_jobs: int | None = None,
) -> float:
    """How many more of a row's values are guessed right once its cluster is known, per cluster.

    This is the score by which `coterie.COBWEB` grows its tree. Higher is better, and one cluster
    has 0.

    Parameters
    ----------
    X : array or table
        Words, numbers or both, with any blanks.
    labels : array-like of shape (n_samples,)
        The cluster of each row.
    acuity, types
        As in `coterie.COBWEB`: by default, up to 20 distinct whole numbers are categories.
    noise, n_jobs
        As in `silhouette_samples`.

    Examples
    --------
    >>> from coterie.metrics import category_utility
    >>> category_utility([["red", "big"], ["red", "big"], ["blue", "big"], ["blue", "small"]],
    ...                  [0, 0, 1, 1])
    0.3125
    >>> round(category_utility([[0], [10]], [0, 1], acuity=1), 6)
    0.112838
    """
    attributes, rows = Attributes.fit(X, types, acuity, prefers_codes=True)
    numbers, rule = _labels.integers(labels), _rule(noise)
    if len(numbers) != rows[2]:
        raise ValueError(f"labels has {len(numbers)} values, but X has {rows[2]} rows")
    # NumPy sorts small integers by radix.
    is_small = numbers.min() >= -1 and numbers.max() < 2**15
    members = np.argsort(numbers.astype(np.int16) if is_small else numbers, kind="stable")
    if rule == "ignore" and len(members := members[numbers[members] != -1]) == 0:
        raise ValueError("labels calls every row noise, and noise is 'ignore'")
    numbers = numbers[members]
    is_last = np.append(numbers[1:] != numbers[:-1], True)
    if rule == "singletons":
        is_last |= numbers == -1
    partition = members.astype(np.uintp), (np.flatnonzero(is_last) + 1).astype(np.uintp)
    return _job.run(_core.category_utility, (attributes.native(), rows, partition), n_jobs)


def adjusted_rand_score(
    labels_true: Any, labels_pred: Any, *, noise: str = "cluster", n_jobs: int | None = None
) -> float:
    """How often two labellings agree on a pair of rows: 1 if always, and about 0 by chance.

    Parameters
    ----------
    labels_true, labels_pred : sequence
        Two labellings of the same rows, in either order.
    noise : {"cluster", "ignore", "singletons"}, default="cluster"
        How rows labelled -1 count. "ignore" drops a row that is noise in either labelling.
    n_jobs : int, optional
        Threads; by default every core.

    Examples
    --------
    >>> from coterie.metrics import adjusted_rand_score
    >>> adjusted_rand_score(["cat", "cat", "dog", "dog"], [1, 1, 0, 0])
    1.0
    """
    return _job.run(_core.adjusted_rand, _both(labels_true, labels_pred, noise), n_jobs)


def normalized_mutual_info_score(
    labels_true: Any,
    labels_pred: Any,
    *,
    average_method: str = "arithmetic",
    noise: str = "cluster",
    n_jobs: int | None = None,
) -> float:
    """The information that two labellings share, over a mean of their entropies: from 0 to 1.

    Parameters
    ----------
    labels_true, labels_pred, noise, n_jobs
        As in `adjusted_rand_score`.
    average_method : {"min", "geometric", "arithmetic", "max"}, default="arithmetic"
        The mean of the two entropies.

    Examples
    --------
    >>> from coterie.metrics import normalized_mutual_info_score
    >>> normalized_mutual_info_score([0, 0, 1, 1], [0, 1, 2, 3], average_method="max")
    0.5
    """
    means = ("min", "geometric", "arithmetic", "max")
    average = _parameters.choice("average_method", average_method, means)
    arguments = (*_both(labels_true, labels_pred, noise), average)
    return _job.run(_core.normalized_mutual_info, arguments, n_jobs)


def _around_means(
    call: Callable[..., float], X: Any, labels: Any, noise: str, n_jobs: object
) -> float:
    rows, names = _input.numeric(X)
    _input.warn_if_distances(rows)
    return _job.run(call, (_labelled((rows, "euclidean"), labels, noise),), n_jobs, names)


def _labelled(space: Space, labels: Any, noise: str) -> tuple[Space, Array, str]:
    return space, _labels.integers(labels), _rule(noise)


def _both(labels_true: Any, labels_pred: Any, noise: str) -> tuple[Array, Array, str]:
    true = _labels.integers(labels_true, "labels_true")
    return true, _labels.integers(labels_pred, "labels_pred"), _rule(noise)


def _rule(noise: object) -> str:
    return _parameters.choice("noise", noise, ("cluster", "ignore", "singletons"))


def _title(verbose: object) -> str | None:
    return "Silhouette" if _parameters.switch("verbose", verbose) else None
