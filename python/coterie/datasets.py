"""Seeded generators of data with known clusters. Each returns the rows and their labels."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from coterie import _parameters
from coterie._types import Array, RandomState

__all__ = ["make_blobs", "make_circles", "make_moons", "make_spirals"]


def make_blobs(
    n_samples: int | Sequence[int] = 100,
    n_features: int = 2,
    *,
    centers: int | Array | Sequence[Sequence[float]] | None = None,
    cluster_std: float | Sequence[float] = 1.0,
    center_box: tuple[float, float] = (-10.0, 10.0),
    shuffle: bool = True,
    random_state: RandomState = None,
) -> tuple[Array, Array]:
    """Round Gaussian clusters.

    Parameters
    ----------
    n_samples : int or sequence of int, default=100
        A total, or the size of each cluster.
    n_features : int, default=2
        Columns, unless the centres are given.
    centers : int or array, optional
        A number of centres to draw, or the centres. By default 3, or one for each size.
    cluster_std : float or sequence of float, default=1.0
        The deviation of all clusters, or of each.
    center_box : (float, float), default=(-10.0, 10.0)
        The range that centres are drawn from.
    shuffle : bool, default=True
        Otherwise, rows are sorted by label.
    random_state : int, RandomState or Generator, optional
        Decides the rows.

    Examples
    --------
    >>> X, labels = make_blobs(90, 4, centers=3, random_state=0)
    >>> X.shape, np.bincount(labels).tolist()
    ((90, 4), [30, 30, 30])
    """
    rng = np.random.default_rng(_parameters.seed(random_state))
    if centers is None:
        centers = max(np.size(n_samples), 1) if np.ndim(n_samples) else 3
    if np.ndim(centers):
        means = np.asarray(centers, dtype=float)
        if means.ndim != 2 or means.size == 0 or not np.isfinite(means).all():
            raise ValueError("centers must be a count, or a row of finite numbers for each centre")
    else:
        if np.shape(center_box) != (2,) or not -1e100 <= center_box[0] <= center_box[1] <= 1e100:
            raise ValueError(f"center_box is {center_box!r}; it must be (low, high) within ±1e100")
        shape = _parameters.count("centers", centers), _parameters.count("n_features", n_features)
        means = rng.uniform(*center_box, size=shape)
    labels = _labels(n_samples, len(means))
    try:
        spreads = np.asarray(cluster_std, dtype=float)
    except OverflowError:
        raise ValueError("cluster_std is too large for a float") from None
    if (
        spreads.shape not in ((), (len(means),))
        or not (np.isfinite(spreads) & (spreads >= 0)).all()
    ):
        raise ValueError(
            "cluster_std must be one number, or one for each centre, finite and not negative"
        )
    return _finish(
        means[labels], labels, np.broadcast_to(spreads, len(means))[labels, None], shuffle, rng
    )


def make_moons(
    n_samples: int | Sequence[int] = 100,
    *,
    shuffle: bool = True,
    noise: float | None = None,
    random_state: RandomState = None,
) -> tuple[Array, Array]:
    """Two interlocking half circles of radius 1, with Gaussian `noise` of that deviation.

    `n_samples`, `shuffle` and `random_state` are as in `make_blobs`.
    """
    rng = np.random.default_rng(_parameters.seed(random_state))
    labels = _labels(n_samples, 2)
    upper = np.exp(1j * np.pi * _along(labels))
    return _finish(
        _plane(np.where(labels, 1 + 0.5j - upper, upper)), labels, _spread(noise), shuffle, rng
    )


def make_circles(
    n_samples: int | Sequence[int] = 100,
    *,
    shuffle: bool = True,
    noise: float | None = None,
    random_state: RandomState = None,
    factor: float = 0.8,
) -> tuple[Array, Array]:
    """A circle of radius 1 around one of radius `factor`, with Gaussian `noise`.

    `n_samples`, `shuffle` and `random_state` are as in `make_blobs`.
    """
    if not 0 <= _parameters.number("factor", factor) < 1:
        raise ValueError(f"factor is {factor}; it must be at least 0 and below 1")
    rng = np.random.default_rng(_parameters.seed(random_state))
    labels = _labels(n_samples, 2)
    points = np.where(labels, factor, 1.0) * np.exp(2j * np.pi * _along(labels))
    return _finish(_plane(points), labels, _spread(noise), shuffle, rng)


def make_spirals(
    n_samples: int | Sequence[int] = 300,
    *,
    arms: int = 3,
    shuffle: bool = True,
    noise: float | None = None,
    random_state: RandomState = None,
) -> tuple[Array, Array]:
    """Spiral `arms` of one turn each, out to radius 1, with Gaussian `noise`.

    `n_samples`, `shuffle` and `random_state` are as in `make_blobs`.
    """
    rng = np.random.default_rng(_parameters.seed(random_state))
    labels = _labels(n_samples, _parameters.count("arms", arms))
    # The root spaces the rows evenly along an arm.
    radius = np.sqrt(0.04 + 0.96 * _along(labels))
    points = radius * np.exp(2j * np.pi * (radius / 0.8 + labels / arms))
    return _finish(_plane(points), labels, _spread(noise), shuffle, rng)


def _labels(n_samples: int | Sequence[int], n_clusters: int) -> Array:
    """Sorted labels, from a total that is shared evenly or from each cluster's size."""
    given = np.asarray(n_samples, dtype=object)
    if given.ndim == 0:
        each, extra = divmod(_parameters.count("n_samples", n_samples), n_clusters)
        sizes = each + (np.arange(n_clusters) < extra)
    elif len(given) == n_clusters:
        sizes = np.array([_parameters.count("n_samples", size) for size in given])
    else:
        raise ValueError(f"n_samples has {len(given)} sizes for {n_clusters} clusters")
    return np.repeat(np.arange(n_clusters), sizes)


def _along(labels: Array) -> Array:
    """How far each row is through its cluster, from 0 to 1."""
    return np.concatenate([(np.arange(size) + 0.5) / size for size in np.bincount(labels)])


def _plane(points: Array) -> Array:
    return np.column_stack([points.real, points.imag])


def _spread(noise: float | None) -> float:
    if noise is not None and not 0 <= _parameters.number("noise", noise) < np.inf:
        raise ValueError(f"noise is {noise}; it must be finite and not negative")
    return noise or 0.0


def _finish(
    points: Array, labels: Array, spread: float | Array, shuffle: bool, rng: np.random.Generator
) -> tuple[Array, Array]:
    if np.max(spread) > 1e100:
        raise ValueError("noise and cluster_std must be at most 1e100")
    points = points + spread * rng.standard_normal(points.shape)
    order = rng.permutation(len(labels)) if shuffle else np.arange(len(labels))
    return points.take(order, axis=0), labels.take(order)
