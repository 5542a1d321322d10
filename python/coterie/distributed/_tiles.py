"""Boxes that cut space into shares of about equal load, each with a halo around it."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from coterie._types import Array, NativeMetric

#: Metres, as in the core.
_EARTH_RADIUS = 6_371_008.8

_ORDERS = {"euclidean": 2.0, "sqeuclidean": 2.0, "manhattan": 1.0, "chebyshev": math.inf}
_ON_SPHERE = ("haversine", "great_circle", "cosine")

#: The metrics with a name under which near rows lie in near boxes.
METRICS = (*_ORDERS, "minkowski", *_ON_SPHERE)

#: A cut is not worth its halo if one side still holds this share of the rows.
_MOST_KEPT = 0.85

#: The most by which halos may multiply the rows.
_MOST_COPIES = 8


def coordinates(rows: Array, metric: NativeMetric) -> Array:
    """The rows as points, an axis to a row. On a sphere, date line and poles are no edges."""
    axes = np.ascontiguousarray(rows.T, np.float64)
    if metric not in _ON_SPHERE:
        return axes
    if metric == "cosine":
        axes = axes / np.abs(axes).max(axis=0)
        return np.asarray(axes / np.linalg.norm(axes, axis=0))
    north, east = np.radians(axes) if metric == "great_circle" else axes
    radial = np.cos(north)
    return np.array([radial * np.cos(east), radial * np.sin(east), np.sin(north)])


def reach(metric: NativeMetric, width: int, eps: float) -> Array:
    """How far apart two rows within `eps` can be on each axis, with room for rounding."""
    if metric == "cosine":
        return np.full(width, math.sqrt(2 * eps) + 1e-7)
    if metric in _ON_SPHERE:
        # A chord is shorter than its arc.
        return np.full(3, eps / (_EARTH_RADIUS if metric == "great_circle" else 1) + 1e-12)
    p, given = metric if isinstance(metric, tuple) else (_ORDERS[str(metric)], None)
    weights = np.ones(width) if given is None else np.array(given)
    radius = math.sqrt(eps) if metric == "sqeuclidean" else eps
    # Rows whose difference underflows are neighbours at any radius.
    radius = max(radius, 1e-300 ** (1 / p) if p < math.inf else 0)
    with np.errstate(divide="ignore", over="ignore"):
        return np.where(weights > 0, radius * (1 + 1e-6) / weights ** (1 / p), np.inf)


class _Cut(NamedTuple):
    """A tile's number, or a further cut, for the points below a value and for the others."""

    axis: int
    value: float
    below: _Cut | int
    above: _Cut | int
    first_above: int


@dataclass(frozen=True)
class Tiles:
    """The leaves of a k-d tree. Every point has one as its home."""

    root: _Cut | int
    reach: Array
    #: The sampled points in each tile and its halo.
    loads: list[int]

    @classmethod
    def balanced(cls, sample: Array, count: int, reach: Array) -> Tiles:
        """Up to `count` tiles that share out the points of `sample`, with halos of two reaches."""
        loads: list[int] = []

        def grow(points: Array, is_home: Array, count: int) -> _Cut | int:
            cut = (
                _best_cut(points, is_home, count, 2 * reach)
                if count > 1 and is_home.any()
                else None
            )
            if cut is None:
                loads.append(len(is_home))
                return len(loads) - 1
            axis, value = cut
            low, high = _sides(points[axis], value, 2 * reach[axis])
            is_below = points[axis] < value
            share = int(np.clip(round(count * is_below[is_home].mean()), 1, count - 1))
            below = grow(points[:, low], (is_home & is_below)[low], share)
            first_above = len(loads)
            above = grow(points[:, high], (is_home & ~is_below)[high], count - share)
            return _Cut(axis, value, below, above, first_above)

        return cls(grow(sample, np.ones(sample.shape[1], bool), count), reach, loads)

    def near(self, points: Array, reaches: int) -> Iterator[tuple[int, Array]]:
        """Each tile that has points within so many reaches of it, and those points in order."""
        waiting = [(self.root, np.arange(points.shape[1]))]
        while waiting:
            node, listed = waiting.pop()
            if isinstance(node, int):
                yield node, listed
                continue
            margin = reaches * self.reach[node.axis] if reaches else 0
            sides = _sides(points[node.axis].take(listed), node.value, margin)
            for child, side in zip((node.below, node.above), sides, strict=True):
                if len(some := listed.compress(side)):
                    waiting.append((child, some))

    def holds(self, tile: int, points: Array, reaches: int) -> Array:
        """Whether `near` gives each point to a tile."""
        node, is_held = self.root, np.ones(points.shape[1], bool)
        while not isinstance(node, int):
            margin = reaches * self.reach[node.axis] if reaches else 0
            low, high = _sides(points[node.axis], node.value, margin)
            node, side = (node.below, low) if tile < node.first_above else (node.above, high)
            is_held &= side
        return is_held

    def homes(self, points: Array) -> Array:
        """The tile of each point."""
        homes = np.empty(points.shape[1], np.int32)
        for tile, listed in self.near(points, 0):
            homes[listed] = tile
        return homes


def _sides(values: Array, cut: float, margin: float) -> tuple[Array, Array]:
    # Rounding keeps order, so no value within the margin falls outside the rounded limits.
    return values <= cut + margin if margin else values < cut, values >= cut - margin


def _best_cut(points: Array, is_home: Array, count: int, halo: Array) -> tuple[int, float] | None:
    """The axis and value that leave the least load for a tile, if any are worth it."""
    best, least, home = None, math.inf, int(is_home.sum())
    share = count // 2 / count
    for axis, values in enumerate(points):
        ordered = np.sort(values[is_home])
        middle = ordered[int(share * home)]
        # Where many points have the middle value, either side of them may be the better.
        after = np.searchsorted(ordered, middle, "right")
        for value in (middle, *ordered[after : after + 1]):
            low, high = (int(side.sum()) for side in _sides(values, value, halo[axis]))
            below = int(np.searchsorted(ordered, value))
            load = max(low / share, high / (1 - share))
            is_worth_it = max(low, high) <= _MOST_KEPT * len(values)
            if below and is_worth_it and low + high <= _MOST_COPIES * home and load < least:
                best, least = (axis, float(value)), load
    return best
