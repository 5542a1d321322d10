"""DENCLUE."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from coterie import _core, _input, _parameters
from coterie._answers import WIDE_LABELS, Form
from coterie._base import Clusterer
from coterie._predictions import by_partition
from coterie._types import Array
from coterie._warn import warn


class _Survey:
    """The cells and attractors of a fit as plain arrays, indexed on first use."""

    def __init__(self, arrays: tuple[Any, ...], settings: tuple[float, float, int]) -> None:
        self.arrays, self.settings = arrays, settings
        self._index: _core.Landscape | None = None

    def indexed(self, apply: Callable[..., _core.Landscape]) -> _core.Landscape:
        if self._index is None:
            self._index = apply(_core.Landscape, self.arrays, self.settings)
        return self._index

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_index": None}


class DENCLUE(Clusterer):
    """Clusters as the hills of a smooth density; rows on hills that are too low are noise.

    The density at ``x`` is the sum over the rows of ``weight * exp(-r**2 / (2 * bandwidth**2))``,
    where ``r`` is the Euclidean distance from ``x``. Every row climbs to a local maximum, its
    *attractor*. It is quick on up to three columns, and takes quadratic time on many.

    Parameters
    ----------
    bandwidth : float or "auto", default="auto"
        How far a row's influence spreads. "auto" is half the median distance from a row to the
        ``sqrt(n)``-th nearest of the ``n`` distinct rows; on one column, the ``n**0.75``-th.
    noise_level : float or "auto", default="auto"
        The least density of a cluster's attractor; a lone row's is its weight. "auto" is a share
        of the median density at the rows: 0.8, or 0.1 for centred clusters.
    shape : {"auto", "arbitrary", "centred"}, default="auto"
        "centred" makes each attractor a cluster. "arbitrary" joins attractors that have a path
        between them on which the density stays at `noise_level` or above. "auto" is "arbitrary" if
        at most three columns vary, and otherwise "centred".
    cell_size : float, default=0.25
        The side, in bandwidths and at most 1, of the cells whose rows count as if at their mean,
        and climb together. With 0, every distinct row counts and climbs by itself.
    tol : float, default=1e-5
        A climb ends when its top is estimated to be within this many bandwidths.
    max_iter : int, default=500
        The most rounds in one climb.
    n_jobs : int, optional
        Threads; by default every core. The result does not depend on it.
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The cluster of each row, numbered from the densest attractor down, or -1 for noise.
    attractors_ : ndarray of shape (n_attractors, n_features)
        The local maxima that rows climb to, densest first, those of noise included.
    attractor_densities_, attractor_labels_ : ndarray of shape (n_attractors,)
        The density at each attractor, and its cluster.
    attractor_indices_ : ndarray of shape (n_samples,)
        The attractor of each row; -1 for a row of weight 0 that no other influences.
    bandwidth_, noise_level_ : float
        The values used.
    n_iter_ : int
        The rounds of the longest climb.

    Examples
    --------
    >>> from coterie import DENCLUE
    >>> model = DENCLUE(bandwidth=1, noise_level=1.5).fit([[0], [1], [2], [10], [11], [30]])
    >>> model.labels_.tolist(), model.attractors_.round(2).tolist()
    ([0, 0, 0, 1, 1, -1], [[1.0], [10.5], [30.0]])
    >>> model.predict([[8], [20]]).tolist(), model.density([[30]]).tolist()
    ([1, -1], [1.0])
    """

    _label_form = WIDE_LABELS
    _takes_sparse = False

    def __init__(
        self,
        bandwidth: float | str = "auto",
        *,
        noise_level: float | str = "auto",
        shape: str = "auto",
        cell_size: float = 0.25,
        tol: float = 1e-5,
        max_iter: int = 500,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.bandwidth = bandwidth
        self.noise_level = noise_level
        self.shape = shape
        self.cell_size = cell_size
        self.tol = tol
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: object = None, sample_weight: Any = None) -> Self:
        """Finds the clusters of the rows of `X`, each counted `sample_weight` times."""
        bandwidth = _unless_automatic("bandwidth", self.bandwidth)
        level = _unless_automatic("noise_level", self.noise_level)
        shape = _parameters.choice("shape", self.shape, ("auto", "arbitrary", "centred"))
        cell_size = _parameters.number("cell_size", self.cell_size)
        max_iter = _parameters.count("max_iter", self.max_iter)
        settings = cell_size, _parameters.number("tol", self.tol), max_iter
        rows, names = _input.numeric(X)
        _input.warn_if_distances(rows)
        weights = _input.weights(sample_weight, len(rows))
        joins = _has_few_columns(rows) if shape == "auto" else shape == "arbitrary"
        clusters = bandwidth, level, joins

        fit = self._run(_core.denclue, rows, weights, clusters, settings, names=names)
        indices, labels, densities, level, rounds, arrays = fit
        if rounds > max_iter:
            warn(
                f"some climbs had not reached a top after max_iter={max_iter} rounds, so clusters "
                "may be split; raise max_iter or tol"
            )
        bandwidth, (origin, attractors), (_, _, cell_weights, _), _ = arrays

        self.attractors_ = origin + bandwidth * attractors.reshape(len(labels), -1)
        self.attractor_densities_, self.attractor_labels_ = densities, labels
        self.attractor_indices_, self.labels_ = indices, self._labels_of(indices)
        self.bandwidth_, self.noise_level_, self.n_iter_ = bandwidth, level, min(rounds, max_iter)
        self._survey, self._total_weight = _Survey(arrays, settings), float(cell_weights.sum())
        self._remember_columns(rows.shape[1], names)
        return self

    @by_partition()
    def predict(self, X: Any) -> Array:
        """The cluster of the attractor that each row climbs to on the fitted density, or -1."""
        rows = self._new_rows(X)
        return self._labels_of(self._apply(self._survey.indexed(self._apply).attractors_of, rows))

    @by_partition(Form("density", np.float64))
    def density(self, X: Any) -> Array:
        """The density at each row, on the scale of `noise_level`."""
        densities: Array = np.exp(self._log_densities(X))
        return densities

    @by_partition(Form("log_density", np.float64))
    def score_samples(self, X: Any) -> Array:
        """The logarithm of the probability density at each row, as from `KernelDensity`."""
        logarithms = self._log_densities(X)
        volume = self.n_features_in_ * math.log(math.sqrt(math.tau) * self.bandwidth_)
        return logarithms - (math.log(self._total_weight) + volume)

    def _log_densities(self, X: Any) -> Array:
        rows = self._new_rows(X)
        return self._apply(self._survey.indexed(self._apply).log_densities, rows)

    def _labels_of(self, attractors: Array) -> Array:
        labels: Array = np.append(self.attractor_labels_, -1)[attractors]
        return labels


def _has_few_columns(rows: Array) -> bool:
    """On many columns, rows lie far below the passes between hills, and so would join them all."""
    most = 3
    return rows.shape[1] <= most or int((rows.min(axis=0) < rows.max(axis=0)).sum()) <= most


def _unless_automatic(name: str, value: object) -> float | None:
    is_automatic = isinstance(value, str) and _parameters.choice(name, value, ("auto",))
    return None if is_automatic else _parameters.number(name, value)
