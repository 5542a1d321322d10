"""The textbook algorithms, as plainly as NumPy allows. All work in float64."""

from typing import NamedTuple

import numpy as np

EARTH_RADIUS = 6_371_008.8


def unit(X):
    return X / np.linalg.norm(X, axis=1, keepdims=True)


def distances(A, B, metric="euclidean", p=2, w=1):
    """The distance from each row of `A` to each row of `B`."""
    A, B = np.asarray(A, float), np.asarray(B, float)
    if metric == "correlation":
        return distances(A - A.mean(axis=1)[:, None], B - B.mean(axis=1)[:, None], "cosine")
    if metric == "cosine":
        return 1 - unit(A) @ unit(B).T
    if metric == "great_circle":
        return EARTH_RADIUS * distances(np.radians(A), np.radians(B), "haversine")
    if metric == "haversine":
        half = np.sin((A[:, None] - B) / 2) ** 2
        chord = half[..., 0] + np.cos(A[:, :1]) * np.cos(B[:, 0]) * half[..., 1]
        return 2 * np.arcsin(np.sqrt(chord.clip(0, 1)))
    norm = {
        "sqeuclidean": lambda gaps: np.einsum("ij,ij->i", gaps, gaps),
        "euclidean": lambda gaps: np.sqrt(np.einsum("ij,ij->i", gaps, gaps)),
        "manhattan": lambda gaps: abs(gaps).sum(axis=1),
        "chebyshev": lambda gaps: abs(gaps).max(axis=1),
        "minkowski": lambda gaps: (w * abs(gaps) ** p).sum(axis=1) ** (1 / p),
    }[metric]
    return np.column_stack([norm(A - row) for row in B])


class Lloyd(NamedTuple):
    centres: np.ndarray
    labels: np.ndarray
    inertia: float
    n_iter: int


def lloyd(X, start, weights=None, max_iter=300, tol=0.0, metric="euclidean"):
    """k-means from given centres. Ties go to the lower centre."""
    precision = X.dtype
    place = unit if metric == "cosine" else lambda rows: rows
    X, centres = place(X.astype(float)), place(np.array(start, float))
    weights = np.ones(len(X)) if weights is None else np.asarray(weights, float)
    variance = np.average((X - np.average(X, 0, weights)) ** 2, 0, weights).mean()
    labels, n_iter = None, 0
    while n_iter < max_iter:
        n_iter += 1
        squared = distances(X, centres, "sqeuclidean")
        if np.array_equal(labels, labels := squared.argmin(axis=1)):
            break
        refill(X, weights, labels, squared.min(axis=1), len(centres))
        means = [np.average(X[labels == c], 0, weights[labels == c]) for c in range(len(centres))]
        before, centres = centres, place(np.array(means))
        if ((centres - before) ** 2).sum() <= tol * variance:
            break
    centres = centres.astype(precision)
    squared = distances(X, centres, "sqeuclidean")
    inertia = weights @ squared.min(axis=1) / (2 if metric == "cosine" else 1)
    return Lloyd(centres, squared.argmin(axis=1), inertia, n_iter)


def refill(X, weights, labels, squared, n_clusters):
    """Gives each empty cluster the furthest row, with its copies, that leaves others behind."""
    counts = weights > 0
    for cluster in np.setdiff1d(np.arange(n_clusters), labels[counts]):
        for row in np.lexsort([*X.T[::-1], -squared]):
            copies = (X[row] == X).all(axis=1) & counts
            if counts[row] and (counts & ~copies & (labels == labels[row])).any():
                labels[copies] = cluster
                break


def dbscan(D, eps, min_samples, weights=None, X=None):
    """Labels and core rows, from all distances. The rows `X` settle ties, if there are any."""
    near = (eps >= D) | np.eye(len(D), dtype=bool)
    is_core = near @ (np.ones(len(D)) if weights is None else weights) >= min_samples
    cores, labels = np.flatnonzero(is_core), np.full(len(D), -1)
    for first in cores:
        if labels[first] < 0:
            reached, cluster = [first], labels.max() + 1
            while len(reached):
                labels[reached] = cluster
                reached = np.flatnonzero(near[reached].any(axis=0) & is_core & (labels < 0))
    rows = None if X is None else X[cores]
    labels[~is_core] = nearest_core(D[~is_core][:, cores], eps, labels[cores], rows)
    return labels, cores


def nearest_core(D, eps, labels, rows=None):
    """The label of the nearest core within `eps`.

    A tie goes to the core that is lower in its values or, without any, in the larger cluster.
    """
    if len(labels) == 0:
        return np.full(len(D), -1)
    order = np.lexsort([-np.bincount(labels)[labels]] if rows is None else rows.T[::-1])
    return np.where(D.min(axis=1) <= eps, labels[order][D[:, order].argmin(axis=1)], -1)
