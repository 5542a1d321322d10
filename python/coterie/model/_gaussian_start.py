"""Where EM starts: from k-means, from random shares, or from given parameters."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from coterie import _core, _input, _job
from coterie._types import Array
from coterie._warn import warn
from coterie.model._gaussian_steps import Estimate, Steps
from coterie.model._gaussians import MATRIX_FORMS, Gaussians, Rows, Source, covariance_shape

METHODS = ("kmeans", "k-means++", "random", "random_from_data")

#: Times that blanks are refilled from their rows' centres, and k-means resumed.
_REFILLS = 3
#: The rows that are looked at to rule out wild values.
_SAMPLE = 1024


class Given(NamedTuple):
    """The parts of the start that the user has chosen."""

    weights: Array | None
    means: Array | None
    #: The covariances and the precisions' factors.
    spread: tuple[Array, Array] | None

    @classmethod
    def read(cls, form: str, count: int, rows: Source, given: tuple[Any, Any, Any]) -> Given:
        """Checks ``weights_init``, ``means_init`` and ``precisions_init``."""
        (weights, means, precisions), width = given, rows.width
        if weights is not None:
            weights = _array("weights_init", weights, (count,))
            if weights.min() < 0 or abs(weights.sum() - 1) > 1e-6:
                raise ValueError("weights_init must add up to 1, and none may be negative")
        if means is not None:
            means = _input.numeric(means, rows.names, "means_init")[0]
            means = _array("means_init", means, (count, width))
        if precisions is not None:
            precisions = _array("precisions_init", precisions, covariance_shape(form, count, width))
        return cls(weights, means, None if precisions is None else _spread(form, precisions))


def _array(name: str, given: Any, shape: tuple[int, ...]) -> Array:
    try:
        values = np.array(given, np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of numbers, of shape {shape}") from error
    if values.shape != shape:
        raise ValueError(f"{name} has shape {values.shape}; it must have shape {shape}")
    if not np.isfinite(values).all():
        raise ValueError(f"{name} holds NaN or infinity")
    return values


def _spread(form: str, precisions: Array) -> tuple[Array, Array]:
    if form not in MATRIX_FORMS:
        if precisions.min() <= 0:
            raise ValueError("precisions_init must be positive")
        return 1 / precisions, np.sqrt(precisions)
    problem = ValueError("precisions_init must be symmetric and positive definite")
    try:
        # Cholesky's factor of the reversed matrix, reversed, is upper triangular.
        factors = np.linalg.cholesky(precisions[..., ::-1, ::-1])[..., ::-1, ::-1]
    except np.linalg.LinAlgError:
        raise problem from None
    roots = np.sqrt(np.einsum("...ii->...i", precisions))
    asymmetry = abs(precisions - precisions.swapaxes(-1, -2))
    if (asymmetry > 1e-4 * roots[..., None] * roots[..., None, :]).any():
        raise problem
    return np.linalg.inv(precisions), np.ascontiguousarray(factors)


def start(steps: Steps, form: str, count: int, how: tuple[str, int], given: Given) -> Gaussians:
    """The given parameters, and for the rest those that `how`, a method and a seed, leads to."""
    weights, means, spread = given
    if weights is None or means is None or spread is None:
        found = steps.maximise(_first_estimate(steps, form, count, *how))
        weights = found.weights if weights is None else weights
        means = found.means if means is None else means
        spread = spread or (found.covariances, found.factors)
    return Gaussians(form, weights, means, *spread)


def _first_estimate(steps: Steps, form: str, count: int, method: str, seed: int) -> Estimate:
    rows = filled = steps.rows.for_start()
    blanks = np.isnan(rows.values) if np.isnan(rows.values.min()) else None
    if blanks is not None:
        filled = rows._replace(values=filled_with_means(rows, blanks))
    wanted, rounds = 1 if method == "random" else count, 300 if method == "kmeans" else 1
    centres, labels = kmeans(filled, None, (method != "random_from_data", seed, wanted, rounds))
    if blanks is not None and method == "kmeans":
        for _ in range(_REFILLS):
            np.copyto(filled.values, centres[labels], where=blanks)
            centres, labels = kmeans(filled, centres, (False, seed, len(centres), 5))
    if len(centres) < wanted:
        warn(
            f"n_components is {count}, but X has only {len(centres)} distinct rows that count, "
            "so some components are empty"
        )
    centres = np.resize(centres, (count, centres.shape[1]))
    shares = (None, seed) if method == "random" else (labels, None)
    variances = np.ones(centres.shape[1])
    if blanks is not None:
        # A blank is expected at its row's centre, and to vary as the values of its column do.
        pooled = filled.statistics(Gaussians.around("diag", centres, variances), shares)
        variances = np.maximum(pooled.products.sum(0) / pooled.counts.sum(), 1e-290)
    around = Gaussians.around(form, centres, variances)
    return steps.estimate(around, partial(rows.statistics, shares=shares))[0]


def kmeans(rows: Rows, first: Array | None, how: tuple[bool, int, int, int]) -> tuple[Array, Array]:
    """Centres and labels, by `how`: whether to seed by k-means++, a seed, centres and rounds."""
    plus_plus, seed, count, rounds = how
    settings = first, plus_plus, seed, (count, 1, rounds, 1e-4)
    arguments = (rows.values, "euclidean"), rows.weights, settings
    return _job.run(_core.kmeans, arguments, rows.n_jobs, rows.names)[:2]


def filled_with_means(rows: Rows, blanks: Array) -> Array:
    """A copy for k-means alone; EM never sees it."""
    arguments = rows.values, "zscore", rows.weights
    means, deviations = _job.run(_core.fit_scaling, arguments, rows.n_jobs, rows.names)
    counted = blanks if rows.weights is None else blanks[rows.weights > 0]
    if (empty := np.flatnonzero(counted.all(0))).size:
        column = int(empty[0]) if rows.names is None else rows.names[empty[0]]
        raise ValueError(f"column {column!r} of X holds only blanks (NaN); drop it")
    # A wild value drags the mean away from every row, and the blanks would be a cluster there.
    # It leaves few rows as far as half a deviation from the mean, which a sample shows.
    sample = rows.values[:: len(blanks) // _SAMPLE + 1]
    is_suspect = (abs(sample - means) > deviations / 2).mean(0) < 0.25
    for at in np.flatnonzero(is_suspect & counted.any(0)):
        means[at] = rows.tame_moments(int(at))[0]
    return np.where(blanks, means.astype(rows.values.dtype), rows.values)
