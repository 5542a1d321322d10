"""Clusters that touch, from a Gaussian mixture whose components are joined unless a valley parts them."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from coterie._types import Array
from coterie.automatic import _valleys
from coterie.automatic._trees import root
from coterie.model import GaussianMixture

_COUNTS = (2, 3, 4, 5, 6, 8, 10, 13, 16, 20, 25, 32, 40, 50, 64)

#: The search ends after this many counts in a row that do not lower the BIC.
_PATIENCE = 3

#: The fewest rows of a component that can be tested.
_FEWEST = 8

#: A component with less than this share of the peak density of two groups does not join them.
_BRIDGE = 0.4


def fit(
    rows: Array, count: int, form: str, seed: int, n_jobs: int | None, **start: Any
) -> GaussianMixture:
    """A mixture whose variances are at least a small share of the widest column's."""
    ridge = 1e-6 * float(rows.var(axis=0).max()) + 1e-100
    model = GaussianMixture(
        count,
        covariance_type=form,
        reg_covar=ridge,
        max_iter=1000,
        tol=2e-3,
        random_state=seed,
        n_jobs=n_jobs,
        **start,
    )
    return model.fit(rows)


def forms(rows: Array) -> tuple[str, ...]:
    """The covariance types that are worth a try."""
    return (
        ("full",)
        if rows.shape[1] == 1
        else ("full", "spherical")
        if rows.shape[1] <= 3
        else ("full", "tied", "diag")
    )


def split(rows: Array, seed: int, n_jobs: int | None) -> Array | None:
    """Labels, if the mixture of least BIC has groups of components with valleys between them."""
    most = min(len(rows) // _FEWEST, len(np.unique(rows, axis=0)))
    if most < 2:
        return None
    best = min(
        (_search(rows, form, most, seed, n_jobs) for form in forms(rows)), key=lambda each: each[0]
    )[1]
    sizes = np.bincount(best.labels_, minlength=best.n_components)
    kept = np.flatnonzero(sizes >= _FEWEST)
    if len(kept) < 2:
        return None
    shares = best.predict_proba(rows)[:, kept]
    parts = shares.argmax(axis=1)
    members = [rows[best.labels_ == part] for part in kept]
    groups = _join(members, _peak_heights(best)[kept])
    if groups.max() == 0:
        return None
    if (is_lost := shares.max(axis=1) == 0).any():
        offsets = rows[is_lost, None] - best.means_[kept]
        parts[is_lost] = np.square(offsets).sum(axis=2).argmin(axis=1)
    labels: Array = groups[parts]
    return labels


def _search(
    rows: Array, form: str, most: int, seed: int, n_jobs: int | None
) -> tuple[float, GaussianMixture]:
    best = fit(rows, 1, form, seed, n_jobs)
    least, misses = best.bic(rows), 0
    for count in _COUNTS:
        if count > most or misses == _PATIENCE:
            break
        model = fit(rows, count, form, seed, n_jobs)
        misses += 1
        if (score := model.bic(rows)) < least:
            best, least, misses = model, score, 0
    return least, best


def _peak_heights(model: GaussianMixture) -> Array:
    """The log density of the mixture at each component's mean."""
    return model.score_samples(model.means_)


def _join(members: list[Array], heights: Array) -> Array:
    """The group of each component. Links without a valley are followed from the densest down."""
    parents, peaks = list(range(len(members))), heights.tolist()
    order = np.argsort(-heights, kind="stable").tolist()
    for at, lower in enumerate(order):
        depths = sorted(
            (_valleys.between(members[lower], members[upper]), upper) for upper in order[:at]
        )
        for depth, upper in depths:
            a, b = root(parents, lower), root(parents, upper)
            is_bridge = heights[lower] >= min(peaks[a], peaks[b]) + math.log(_BRIDGE)
            if depth < _valleys.SIGNIFICANT and is_bridge:
                parents[a], peaks[b] = b, max(peaks[a], peaks[b])
    return np.unique([root(parents, part) for part in range(len(members))], return_inverse=True)[1]
