"""Clusters of a table with words: AutoClass's classes, joined unless a valley parts them."""

from __future__ import annotations

import itertools
import math

import numpy as np

from coterie._types import Array
from coterie.automatic import _valleys
from coterie.automatic._search import Rule
from coterie.model import AutoClass

CLASSES = "valleys between the classes of a Bayesian mixture (AutoClass)"

#: The fewest rows of a class that can be a cluster.
_FEWEST = 4


def related(numbers: Array, codes: Array) -> Array:
    """Whether each column of codes depends on any other column, by Pearson's chi-squared test."""
    words = [_common(column) for column in codes.T]
    others = words + [_common(_fifths(column)) for column in numbers.T]
    # One false alarm in a few hundred tables, however many pairs there are.
    limit = math.sqrt(2 * math.log(50 * max(len(words) * len(others), 1)))
    return np.array(
        [any(_dependence(a, b) > limit for b in others if b is not a) for a in words], bool
    )


def _fifths(values: Array) -> Array:
    known = np.sort(values[~np.isnan(values)])
    edges = known[np.arange(1, 5) * len(known) // 5] if len(known) else known
    return np.where(np.isnan(values), -1, np.searchsorted(edges, values))


def _common(codes: Array) -> Array:
    """Codes from 0. Levels that are too rare for the test are pooled."""
    _, places, counts = np.unique(codes, return_inverse=True, return_counts=True)
    is_rare = counts[places] < math.sqrt(len(codes)) / 2
    return np.unique(np.where(is_rare, -1, places), return_inverse=True)[1]


def _dependence(a: Array, b: Array) -> float:
    """Chi-squared as a normal score, by Wilson and Hilferty's cube root."""
    shape = a.max() + 1, b.max() + 1
    if (freedom := (shape[0] - 1) * (shape[1] - 1)) == 0:
        return 0.0
    counts = np.bincount(a * shape[1] + b, minlength=shape[0] * shape[1]).reshape(shape)
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / len(a)
    mean, variance = ((counts - expected) ** 2 / expected).sum() / freedom, 2 / (9 * freedom)
    return float((np.cbrt(mean) - 1 + variance) / math.sqrt(variance))


def joined(numbers: Array, codes: Array) -> Array:
    """One matrix for AutoClass."""
    return np.hstack([numbers, np.where(codes < 0, np.nan, codes)])


def search(
    table: tuple[Array, Array], smooth: tuple[Array, Array], seed: int, n_jobs: int | None
) -> Rule | None:
    """The clusters of numbers and codes, or ``None``. Valleys are sought in `smooth`."""
    types = ["interval"] * table[0].shape[1] + ["nominal"] * table[1].shape[1]
    model = AutoClass(
        max_clusters=30,
        types=types,
        n_init=12,
        n_models=1,
        tol=1e-4,
        random_state=seed,
        n_jobs=n_jobs,
    ).fit(joined(*table))
    rng, clusters = np.random.default_rng(seed), np.arange(model.n_clusters_)
    members = {part: np.flatnonzero(model.labels_ == part) for part in clusters.tolist()}
    members = {part: rows for part, rows in members.items() if len(rows) >= _FEWEST}
    if len(members) < 2:
        return None
    overlaps = (shares := model.predict_proba(joined(*table))).T @ shares
    clusters = np.array(list(members))[overlaps[:, list(members)].argmax(axis=1)]
    clusters[list(members)] = list(members)
    depths: dict[tuple[int, int], float] = {}
    while len(members) > 1:
        for a, b in itertools.combinations(members, 2):
            if (a, b) not in depths:
                depths[a, b] = _depth(smooth, members[a], members[b], rng)
        a, b = min(depths, key=depths.__getitem__)
        if depths[a, b] >= _valleys.SIGNIFICANT:
            return Rule(model, np.unique(clusters, return_inverse=True)[1], (CLASSES,))
        members[a], clusters[clusters == b] = np.r_[members[a], members.pop(b)], a
        depths = {pair: depth for pair, depth in depths.items() if not {a, b} & set(pair)}
    return None


def _depth(table: tuple[Array, Array], a: Array, b: Array, rng: np.random.Generator) -> float:
    """The valley in the log odds of two classes, beyond what any one word would make."""
    rows, cut = np.r_[a, b], len(a)
    numbers, odds, widest = table[0][rows], np.zeros(len(rows)), 0.0
    if numbers.size:
        is_known = ~np.isnan(numbers)
        means = np.nansum(numbers, axis=0) / np.maximum(is_known.sum(axis=0), 1)
        numbers = np.where(is_known, numbers, means)
        odds += _valleys.discriminant(numbers[:cut], numbers[cut:])
    for column in table[1][rows].T:
        codes = np.maximum(column + 1, 0)
        counts = [np.bincount(part, minlength=codes.max() + 1) for part in np.split(codes, [cut])]
        # A row does not count for its own level, and a blank says nothing.
        in_b = np.arange(len(rows)) >= cut
        ratios = (counts[1][codes] - in_b + 0.5) / (counts[0][codes] - ~in_b + 0.5)
        terms = np.where(codes > 0, np.log(ratios * len(a) / len(b)), 0)
        odds += terms
        widest = max(widest, float(np.median(terms[cut:]) - np.median(terms[:cut])))
    odds += widest * (rng.random(len(rows)) - 0.5)
    return _valleys.depth(odds[:cut], odds[cut:])
