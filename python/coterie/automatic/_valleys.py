"""Whether rows thin out between two groups, along the line that best tells them apart."""

from __future__ import annotations

import numpy as np

from coterie._types import Array

#: The standard errors by which a valley must lie below both of its sides.
SIGNIFICANT = 2.5

#: However many rows there are, a valley must be below this share of its sides' density.
_SHALLOWEST = 0.9

_FIRSTS, _LASTS = np.triu_indices(13, 2)


def discriminant(a: Array, b: Array) -> Array:
    """The log odds of `b` under Fisher's rule, for the rows of `a` and then of `b`.

    Each row's pull on its own group's mean is taken out, or else any two groups would look
    apart in enough columns.
    """
    rows, sizes, width = np.vstack([a, b]), [len(a), len(b)], a.shape[1]
    means = np.array([a.mean(axis=0), b.mean(axis=0)])
    offsets = rows - means.repeat(sizes, axis=0)
    scatter = offsets.T @ offsets
    floor = 1e-9 * rows.var(axis=0).max() + 1e-100
    scatter += np.diag(scatter.diagonal() * width / len(rows) + floor)
    precision = np.linalg.inv(scatter / len(rows))
    pulls = ((offsets @ precision) * offsets).sum(axis=1) / np.repeat([len(a), -len(b)], sizes)
    odds: Array = (rows - means.mean(axis=0)) @ precision @ (means[1] - means[0]) + pulls
    return odds


def depth(a: Array, b: Array) -> float:
    """By how many standard errors the emptiest stretch between two samples lies below both.

    With one mode, no stretch is sparser than both of its sides. Each side is a window about a
    sample's median, and counts are compared by the binomial likelihood ratio.
    """
    (a_low, left, a_high), (b_low, right, b_high) = (
        np.sort(each)[[len(each) // 4, len(each) // 2, 3 * len(each) // 4]] for each in (a, b)
    )
    if (span := right - left) <= 0:
        return 0.0
    reaches = np.clip([0.6 * (a_high - a_low), 0.6 * (b_high - b_low)], span / 1000, span / 4)
    values = np.sort(np.concatenate([a, b]))
    edges = np.linspace(left + reaches[0], right - reaches[1], _LASTS[-1] + 1)
    below = np.searchsorted(values, edges)
    inside, widths = below[_LASTS] - below[_FIRSTS], edges[_LASTS] - edges[_FIRSTS]
    scores = []
    for centre, reach in zip((left, right), reaches, strict=True):
        start, end = np.searchsorted(values, [centre - reach, centre + reach])
        side, odds = max(end - start, 1), _SHALLOWEST * widths / (2 * reach)
        expected = (inside + side) * odds / (1 + odds)
        ratio = inside * np.log(np.maximum(inside, 1) / expected)
        ratio += side * np.log(side * (1 + odds) / (inside + side))
        scores.append(np.sign(expected - inside) * np.sqrt(2 * np.abs(ratio)))
    return float(np.minimum(*scores).max())


def between(a: Array, b: Array) -> float:
    """The `depth` of the valley between two sets of rows."""
    odds = discriminant(a, b)
    return depth(odds[: len(a)], odds[len(a) :])
