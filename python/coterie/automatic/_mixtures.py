"""Clusters that touch: the components of a Gaussian mixture, joined unless a valley parts them."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from coterie._types import Array
from coterie.automatic import _valleys
from coterie.automatic._trees import Tree, least_size
from coterie.model import GaussianMixture

_COUNTS = (2, 3, 4, 5, 6, 8, 10, 13, 16, 20, 25, 32, 40, 50, 64)

#: The search ends after this many counts in a row that do not lower the BIC; twice as many
#: where curves are sought, since a few components fit a curve no better than one.
_PATIENCE = 3

#: The fewest rows of a component that can be tested.
_FEWEST = 8

#: A component with less than this share of the peak density of two groups does not join them.
_BRIDGE = 0.4

#: In up to this many columns, the rows in a small ball are enough to measure a density.
_SPACE = 3

#: Two components are one shape if the ball at their border is this full, next to their middles.
_LEVEL = 0.8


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
        if rows.shape[1] <= _SPACE
        else ("full", "tied", "diag", "spherical")
    )


def split(tree: Tree, n_total: int, seed: int) -> Array | None:
    """Labels, if the mixture of least BIC has groups of components with valleys between them."""
    rows, n_jobs = tree.rows, tree.n_jobs
    fewest = max(_FEWEST, rows.shape[1] + 4, least_size(n_total))
    most = min(len(rows) // fewest, len(np.unique(rows, axis=0)))
    if most < 2:
        return None
    best = min(
        (_search(rows, form, most, seed, n_jobs) for form in forms(rows)), key=lambda each: each[0]
    )[1]
    sizes = np.bincount(best.labels_, minlength=best.n_components)
    kept = np.flatnonzero(sizes >= fewest)
    if len(kept) < 2:
        return None
    shares = best.predict_proba(rows)[:, kept]
    parts = shares.argmax(axis=1)
    if (is_lost := shares.max(axis=1) == 0).any():
        offsets = rows[is_lost, None] - best.means_[kept]
        parts[is_lost] = np.square(offsets).sum(axis=2).argmin(axis=1)
    means = best.means_[kept]
    labels: Array = _join(tree, parts, means, best.score_samples(means), n_total)[parts]
    return labels if labels.any() else None


def _search(
    rows: Array, form: str, most: int, seed: int, n_jobs: int | None
) -> tuple[float, GaussianMixture]:
    best = fit(rows, 1, form, seed, n_jobs)
    least, misses = best.bic(rows), 0
    for count in _COUNTS:
        if count > most or misses == (
            2 * _PATIENCE if form == "full" and rows.shape[1] <= _SPACE else _PATIENCE
        ):
            break
        model = fit(rows, count, form, seed, n_jobs)
        misses += 1
        if (score := model.bic(rows)) < least:
            best, least, misses = model, score, 0
    return least, best


def _root(parents: list[int], item: int) -> int:
    """The item that stands for the set of `item`, in a union-find forest."""
    while parents[item] != item:
        parents[item] = parents[parents[item]]
        item = parents[item]
    return item


def _join(tree: Tree, parts: Array, means: Array, heights: Array, n_total: int) -> Array:
    """The group of each component. Links with no valley are followed from the densest down."""
    members = [tree.rows[parts == part] for part in range(len(means))]
    ends = np.sort(parts[tree.ends])

    def is_linked(lower: int, upper: int) -> bool:
        a, b = members[lower], members[upper]
        # The smaller the pair, the more such pairs have a chance of a valley.
        needed = _valleys.SIGNIFICANT**2 + 2 * math.log(n_total / (len(a) + len(b)))
        if _valleys.between(a, b) < math.sqrt(needed):
            return True
        crossings = tree.rows[tree.ends[(ends == sorted([lower, upper])).all(axis=1)]]
        return a.shape[1] <= _SPACE and _is_level(tree.rows, a, b, crossings)

    parents, peaks = list(range(len(means))), heights.tolist()
    order = np.argsort(-heights, kind="stable")
    for at, lower in enumerate(order.tolist()):
        distances = np.square(means[order[:at]] - means[lower]).sum(axis=1)
        for upper in order[np.argsort(distances, kind="stable")].tolist():
            a, b = _root(parents, lower), _root(parents, upper)
            is_bridge = heights[lower] >= min(peaks[a], peaks[b]) + math.log(_BRIDGE)
            if a != b and is_bridge and is_linked(lower, upper):
                parents[a], peaks[b] = b, max(peaks[a], peaks[b])
    return np.unique([_root(parents, part) for part in range(len(means))], return_inverse=True)[1]


def _is_level(rows: Array, a: Array, b: Array, crossings: Array) -> bool:
    """Whether the rows lie as densely at some pass as in the middle of the sparser group.

    `crossings` has the two ends of each tree edge between the groups. Seen along one line, the
    bend or the waist of an even shape looks like a valley.
    """
    if len(crossings) == 0:
        return False
    middles = [each[np.square(each - each.mean(axis=0)).sum(axis=1).argmin()] for each in (a, b)]
    squares = np.array([np.square(rows - middle).sum(axis=1) for middle in middles])
    narrowest = min(np.linalg.eigvalsh(np.atleast_2d(np.cov(each.T)))[0] for each in (a, b))
    reach = max(narrowest, np.partition(squares, _FEWEST)[:, _FEWEST].max())
    needed = _LEVEL * ((squares <= reach).sum(axis=1).min() - 1)
    for first, second in crossings[
        np.square(np.diff(crossings, axis=1)).sum(axis=(1, 2)) < reach / 4
    ]:
        middle = (first + second) / 2
        *sides, total = (
            (np.square(each - middle).sum(axis=1) <= reach).sum() for each in (a, b, rows)
        )
        # A dense side must not make up for a sparse one: each brings a third at least.
        if min(total, 3 * min(sides)) >= needed:
            return True
    return False
