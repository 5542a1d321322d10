"""Scores of the fits of a sweep: the silhouette, the cost and the BIC."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from coterie import _core, _job
from coterie._choosing._sweep import Fit, Sweep
from coterie._describing._traits import tally
from coterie._spaces import _space
from coterie._tables._table import BLANK
from coterie._types import Array, Space
from coterie.model import SOM

#: A cluster gives a silhouette at least this many rows, however rare it is.
_LEAST_SAMPLED = 20

#: Beyond this many columns, reading a distance is quicker than measuring it again.
_WIDE = 256


class Scorer:
    """Scores every fit on the same rows."""

    def __init__(self, sweep: Sweep, size: int, seed: int, n_jobs: int | None) -> None:
        self.sweep, self.space, self.n_jobs = sweep, sweep.space, n_jobs
        self.n_rows, self.seed = _space.n_rows(sweep.space), seed
        #: By k, each sampled row's total distance to each cluster.
        self._totals: dict[int, Array] = {}
        self.is_precomputed = sweep.space[1] == "precomputed"
        self.rows, self.sample = np.arange(self.n_rows), sweep.space
        if size < self.n_rows and not self.is_precomputed:
            self.rows = np.sort(np.random.default_rng(seed).choice(self.n_rows, size, False))
            self.sample = _space.take(self.space, self.rows)

    def _run(self, call: Any, *arguments: Any) -> Any:
        return _job.run(call, arguments, self.n_jobs, self.sweep.names)

    def distinct_rows(self, most: int) -> int:
        """How many rows lie apart from each other, up to `most`."""
        most = min(most, self.n_rows)
        if self.is_precomputed:
            return most
        few = _space.take(self.space, self.rows[:: max(len(self.rows) // (4 * most), 1)])
        return most if self._apart(few, most) == most else self._apart(self.space, most)

    def _apart(self, space: Space, most: int) -> int:
        is_new = np.ones(_space.n_rows(space), bool)
        for count in range(most):
            if not is_new[row := is_new.argmax()]:
                return count
            distances = self._run(_core.pairwise, space, _space.take(space, np.array([row])))[:, 0]
            # A cosine may round, and a blank row is far even from itself.
            is_new &= distances > (distances[row] if distances[row] < 1e-6 else 0)
            is_new[row] = False
        return most

    @cached_property
    def _distances(self) -> Array:
        """Between the sampled rows."""
        rows = self.sample[0]
        if self.is_precomputed and isinstance(rows, np.ndarray) and rows.ndim == 2:
            return rows
        distances: Array = self._run(_core.distances_within, self.sample, False)
        return distances.reshape(len(self.rows), -1)

    def measured(self, fits: Iterable[Fit]) -> Iterable[Fit]:
        """The fits. Where distances are costly, one pass over them serves every silhouette."""
        if not _is_costly(self.sample):
            return fits
        fits = [fit._replace(model=None) for fit in fits]
        marks = [each[self.rows, None] == np.arange(each.max() + 1) for each in map(members, fits)]
        ends = np.cumsum([each.shape[1] for each in marks])
        if ends[-1] <= len(self.rows):
            totals = np.hsplit(self._distances @ np.hstack(marks), ends[:-1])
            self._totals = {fit.k: each for fit, each in zip(fits, totals, strict=True)}
        return fits

    def silhouette(self, fit: Fit) -> float:
        """The mean silhouette, with each cluster weighed by its full size; NaN if it has none."""
        labels = members(fit)
        sizes = np.bincount(labels)
        if not 1 < np.count_nonzero(sizes) < self.n_rows:
            return math.nan
        rows, space = self.rows, self.sample
        lacking = np.minimum(sizes, _LEAST_SAMPLED) - np.bincount(labels[rows], None, len(sizes))
        if (lacking > 0).any():
            rng, spare = np.random.default_rng(self.seed), labels.copy()
            spare[rows] = -1
            added = (
                rng.choice(np.flatnonzero(spare == at), lacking[at], False)
                for at in np.flatnonzero(lacking > 0)
            )
            rows = np.concatenate([rows, *added])
            space = _space.take(self.space, rows)
        labels = labels[rows]
        if rows is self.rows and fit.k in self._totals:
            values = _silhouettes(self._totals[fit.k], labels)
        else:
            values = self._run(_core.silhouette_samples, (space, labels, "cluster"))
        means = np.bincount(labels, values) / np.bincount(labels).clip(1)
        return float((means * sizes).sum() / self.n_rows)

    def cost(self, fit: Fit) -> float:
        """The estimator's inertia, or else the squares within the clusters."""
        # A map's inertia is that of its cells, whatever k is.
        if fit.inertia is not None and self.sweep.recipe.kind is not SOM:
            return float(fit.inertia)
        labels = members(fit)
        if self.space[1] == "euclidean" and isinstance(self.space[0], np.ndarray):
            sizes = np.bincount(labels).clip(1)
            return sum(
                float(np.square(column - (np.bincount(labels, column) / sizes)[labels]).sum())
                for column in self._columns
            )
        # Half the mean squared distance within a cluster is its variance, without a mean.
        labels, total = labels[self.rows], 0.0
        for cluster in np.unique(labels):
            rows = np.flatnonzero(labels == cluster)
            for part in np.array_split(rows, len(rows) // 256 + 1):
                total += float(np.square(self._distances[np.ix_(part, rows)]).sum()) / len(rows)
        return total / 2 * self.n_rows / len(self.rows)

    @cached_property
    def _columns(self) -> Array:
        rows: Any = self.space[0]
        columns: Array = np.subtract(rows.T, rows[:1].T, dtype=float, order="C")
        return columns

    def bic(self, fit: Fit) -> float:
        """The model's own, or else that of the clusters as classes with independent columns.

        A class is normal in each numeric column, and has its own shares of the levels of others.
        """
        if hasattr(fit.model, "bic"):
            return float(fit.model.bic(self.sweep.X)) + self._gain_from_rounding(fit.model)
        labels = members(fit)
        sizes = np.bincount(labels)
        k = np.count_nonzero(sizes)
        likelihood, n_parameters = _log_shares(sizes[sizes > 0], self.n_rows), k - 1
        numeric, coded = self._attributes
        for values, is_filled, floor in numeric:
            own = labels[is_filled]
            counts = np.bincount(own)
            means = np.bincount(own, values) / counts.clip(1)
            squares = np.bincount(own, np.square(values - means[own]))
            # One more row of the pooled variance keeps a tiny class from being infinitely likely.
            variances = np.maximum((squares + squares.sum() / len(own)) / (counts + 1), floor)
            likelihood -= (counts * np.log(2 * math.pi * variances) + squares / variances).sum() / 2
            n_parameters += 2 * k
        for codes, is_filled, n_levels in coded:
            own = labels[is_filled]
            classes, _, counts = tally(own, codes, len(sizes), n_levels)
            likelihood += _log_shares(counts, np.bincount(own)[classes])
            n_parameters += k * (n_levels - 1)
        return float(n_parameters * math.log(self.n_rows) - 2 * likelihood)

    def _gain_from_rounding(self, model: Any) -> float:
        """What a Gaussian mixture's BIC owes to components narrower than the steps of the data."""
        form = getattr(model, "covariance_type", None)
        if form is None or not isinstance(self.space[0], np.ndarray):
            return 0.0
        spreads, deviations = np.asarray(model.covariances_, float), np.sqrt(self._floors)
        varies = deviations > 0
        deviations = deviations[varies]
        if form in ("full", "tied"):
            spreads = spreads[..., varies, :][..., varies] / np.outer(deviations, deviations)
            ratios = np.linalg.eigvalsh(spreads)
        else:
            ratios = (spreads[:, varies] if form == "diag" else spreads[:, None]) / deviations**2
        gains = -np.log(ratios.clip(1e-300, 1)).sum(axis=-1)
        return float(self.n_rows * (model.weights_ * gains).sum())

    @cached_property
    def _floors(self) -> Array:
        rows: Any = self.space[0]
        return np.array([_least_variance(column) for column in rows.T])

    @cached_property
    def _attributes(self) -> tuple[list[tuple[Array, Any, float]], list[tuple[Array, Any, int]]]:
        """The filled cells of each column that says anything, with its least variance or levels."""
        if self.is_precomputed or isinstance(self.space[0], tuple):
            raise ValueError(
                "method 'bic' needs dense columns, not distances or a sparse matrix; "
                "use 'silhouette' or 'elbow'"
            )
        rows: Any = self.space[0]
        if isinstance(rows, np.ndarray):
            numbers, codes = self._columns, np.empty((0, 0), np.intp)
        else:
            numbers, codes = rows.numbers.T, rows.codes.T
        numeric, coded = [], []
        for column in numbers:
            is_filled = _mask(~np.isnan(column))
            if floor := _least_variance(column):
                numeric.append((column[is_filled], is_filled, floor))
        for column in codes:
            is_filled = _mask(column != BLANK)
            levels, places = np.unique(column[is_filled], return_inverse=True)
            # An identifier would only make every further class cost more.
            if 1 < len(levels) <= len(places) / 2:
                coded.append((places, is_filled, len(levels)))
        return numeric, coded


def members(fit: Fit) -> Array:
    """Labels from 0, with any noise as one more cluster."""
    return fit.labels.astype(np.int64) - min(int(fit.labels.min()), 0)


def _silhouettes(totals: Array, labels: Array) -> Array:
    """From each row's total distance to each cluster."""
    sizes, own = np.bincount(labels), (np.arange(len(labels)), labels)
    with np.errstate(invalid="ignore", divide="ignore"):
        means, inner = totals / sizes, totals[own] / (sizes[labels] - 1)
        means[own] = np.inf
        outer = np.fmin.reduce(means, axis=1)
        values: Array = np.nan_to_num((outer - inner) / np.maximum(outer, inner))
    return values


def _least_variance(column: Array) -> float:
    """A rounded value stands for a whole step, to which a narrower class would give over 100%."""
    steps = np.diff(np.unique(column[~np.isnan(column)]))
    return float(np.median(steps)) ** 2 / (2 * math.pi) if len(steps) else 0.0


def _mask(is_kept: Array) -> Array | slice:
    return slice(None) if is_kept.all() else is_kept


def _log_shares(counts: Array, totals: Any) -> float:
    return float((counts * np.log(counts / totals)).sum())


def _is_costly(space: Space) -> bool:
    rows, metric = space
    if metric in ("precomputed", "cosine", "correlation", "sqeuclidean"):
        return False
    is_wide = isinstance(rows, np.ndarray) and rows.shape[1] > _WIDE
    # A matrix of all the rows could be too large to hold.
    return (is_wide or isinstance(rows, tuple) or callable(metric)) and _space.n_rows(space) <= 5000
