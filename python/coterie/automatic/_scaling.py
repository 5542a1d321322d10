"""Turning columns of numbers into a space in which distances mean something."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from coterie import _wild
from coterie._tables._table import Column
from coterie._types import Array
from coterie.automatic import _projection
from coterie.automatic._projection import Projection
from coterie.automatic._reading import words_in

#: More columns than this are replaced by their principal components.
WIDE = 24

#: Columns may share a unit only if the widest spread is within this factor of the middle one.
_ALIKE = 10

#: The complete rows that are kept to fill blanks from.
_DONORS = 512

_AXES = {"x", "y", "z", "easting", "northing"}
_UNITS = {"mm", "cm", "m", "km", "px", "ft", "g", "kg", "ms", "s"}


@dataclass(frozen=True, eq=False)
class Globe:
    """Maps latitude and longitude to a plane, true in distance and bearing from their middle."""

    places: list[int]
    #: East, north and up at the middle.
    axes: Array

    @classmethod
    def find(cls, columns: list[Column], numbers: Array) -> Globe | None:
        """The first columns with the names and the ranges of degrees, if there are both."""
        places = []
        for names, limit in (({"lat", "latitude"}, 90), ({"lon", "lng", "long", "longitude"}, 360)):
            for at, column in enumerate(columns):
                is_named = column.kind == "interval" and names.intersection(words_in(column.name))
                if is_named and np.nanmedian(np.abs(numbers[:, at])) <= limit and at not in places:
                    places.append(at)
                    break
        if len(places) < 2:
            return None
        x, y, z = np.nansum(_on_sphere(numbers[:, places]), axis=0)
        lat, lon = np.degrees([math.atan2(z, math.hypot(x, y)), math.atan2(y, x)])
        return cls(places, _on_sphere(np.array([[0, lon + 90], [lat + 90, lon], [lat, lon]])))

    def flatten(self, numbers: Array) -> None:
        """Replaces the degrees, in place."""
        east, north, up = self.axes @ _on_sphere(numbers[:, self.places]).T
        angle, bearing = np.arctan2(np.hypot(east, north), up), np.arctan2(east, north)
        numbers[:, self.places] = np.degrees(angle * [np.cos(bearing), np.sin(bearing)]).T


def _on_sphere(degrees: Array) -> Array:
    lat, lon = np.radians(degrees).T
    return np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])


@dataclass(frozen=True, eq=False)
class Scaling:
    """How numbers are placed. Each array but `donors` has an item for every column."""

    globe: Globe | None
    #: Beyond this, a skewed amount counts by its logarithm; 0 for other columns.
    knees: Array
    centres: Array
    units: Array
    #: On the new scale, values outside of these are wild.
    lows: Array
    highs: Array
    is_shared: bool
    projection: Projection | None = None
    donors: Array | None = None

    def place(self, numbers: Array) -> tuple[Array, Array]:
        """The rows on the new scale, blanks and all, and whether each is wild."""
        rows = (_unbent(numbers, self.globe, self.knees) - self.centres) / self.units
        is_wild = (rows < self.lows) | (rows > self.highs)
        rows = np.ascontiguousarray(rows.clip(self.lows, self.highs))
        if self.projection:
            # Among many columns, a few far values are usual.
            return self.projection.apply(self.projection.fill(rows)), is_wild.mean(axis=1) > 0.5
        return rows, is_wild.any(axis=1)

    def filled(self, rows: Array) -> Array:
        """Placed rows, each blank taken from the donor that is nearest in the other columns."""
        donors, lacking = self.donors, np.flatnonzero(np.isnan(rows).any(axis=1))
        if donors is not None:
            for start in range(0, len(lacking), 4096):
                block = rows[listed := lacking[start : start + 4096]]
                is_known = ~np.isnan(block)
                costs = np.hstack([is_known, np.nan_to_num(block)]) @ np.vstack(
                    [donors.T**2, -2 * donors.T]
                )
                rows[listed] = np.where(is_known, block, donors[costs.argmin(axis=1)])
        return rows

    def with_donors(self, rows: Array, rng: np.random.Generator) -> Scaling:
        """Able to fill blanks, from some of these complete rows."""
        return replace(self, donors=rows[rng.permutation(len(rows))[:_DONORS]])


def _unbent(numbers: Array, globe: Globe | None, knees: Array) -> Array:
    rows = numbers.copy(order="K")
    if globe:
        globe.flatten(rows)
    rows[:, knees > 0] = np.arcsinh(rows[:, knees > 0] / knees[knees > 0])
    return rows


def candidates(columns: list[Column], numbers: Array, seed: int) -> list[Scaling]:
    """The scaling that suits the columns, and then another if they may or may not share a unit."""
    globe = Globe.find(columns, numbers)
    knees = np.array([_knee(*each) for each in zip(columns, numbers.T, strict=True)])
    if globe:
        knees[globe.places] = 0
    own = _fit(numbers, globe, knees, is_shared=False)
    is_plain = all(column.kind == "interval" and not column.clock for column in columns)
    scalings = [own]
    if len(columns) > 1 and is_plain and not globe:
        spreads = (
            np.sort(_fit(numbers, None, 0 * knees, is_shared=False).units)
            if knees.any()
            else np.sort(own.units)
        )
        if spreads[-1] <= _ALIKE * spreads[(len(spreads) - 1) // 2]:
            shared = _fit(numbers, None, 0 * knees, is_shared=True)
            is_likely = len(columns) > WIDE or _named_alike([column.name for column in columns])
            if is_likely and (knees > 0).mean() < 0.5:
                differs = knees.any() or spreads[-1] > 1.5 * spreads[0]
                scalings = [shared, own] if differs else [shared]
    if len(columns) <= WIDE:
        return scalings
    return [_projected(each, numbers, seed) for each in scalings]


def _projected(scaling: Scaling, numbers: Array, seed: int) -> Scaling:
    """Centred on the mean, through which the components pass, so that they can fill blanks."""
    rows = scaling.place(numbers)[0]
    if np.isnan(rows).any():
        rows = _projection.completed(rows)
    mean = rows.mean(axis=0)
    return replace(
        scaling,
        centres=scaling.centres + mean * scaling.units,
        lows=scaling.lows - mean,
        highs=scaling.highs - mean,
        projection=_projection.fit(rows - mean, seed),
    )


def _named_alike(names: list[Any]) -> bool:
    """Whether the names are only numbers, letters or axes, or all end in one unit."""
    words = [words_in(name) for name in names]
    endings = {each[-1] if each else "" for each in words}
    return (
        all(each == words[0] for each in words)
        or all(len(str(name)) == 1 for name in names)
        or all(_AXES.intersection(each) for each in words)
        or (len(endings) == 1 and endings <= _UNITS)
    )


def _fit(numbers: Array, globe: Globe | None, knees: Array, is_shared: bool) -> Scaling:
    measures = [_measure(column) for column in _unbent(numbers, globe, knees).T]
    centres, units, lows, highs = np.reshape(measures, (-1, 4)).T.copy()
    for together in [slice(None)] * is_shared + ([globe.places] if globe else []):
        units[together] = units[together].max()
        # In one unit, a step is no wilder along a narrow column than along the widest.
        reach = np.maximum(highs - centres, centres - lows)[together].max()
        lows[together], highs[together] = centres[together] - reach, centres[together] + reach
    lows, highs = (lows - centres) / units, (highs - centres) / units
    return Scaling(globe, knees, centres, units, lows, highs, is_shared)


def _measure(values: Array) -> tuple[float, float, float, float]:
    """The median, the deviation of the bulk, and the fences beyond which values are wild."""
    if len(values := values[~np.isnan(values)]) == 0:
        return 0.0, 1.0, 0.0, 0.0
    centre, share = float(np.median(values)), 0.25 / math.sqrt(len(values))
    low, high = _wild.fences(values, None, share)
    if low == high:
        low, high = _wild.fences(values, None, 0)
    below, above = _wild.fences(values, None, 0.05)
    bulk = values[(below <= values) & (values <= above)] if below < above else values
    return centre, float((bulk - centre).std()) or 1.0, low, high


def _knee(column: Column, values: Array) -> float:
    """Positive for an amount that spans an order of magnitude and has a long upper tail."""
    positive = values[values > 0]
    if column.kind != "interval" or len(positive) < 10 or (values < 0).mean() > 0.02:
        return 0.0
    if column.clock and column.clock.form != "duration":
        return 0.0
    low, middle, high = np.quantile(positive, [0.05, 0.5, 0.95])
    return float(low) if high > 10 * low and high - middle > 2.5 * (middle - low) else 0.0


def steps(numbers: Array) -> Array:
    """What each column seems to be rounded to; next to nothing if it is not."""
    gaps = (np.diff(np.unique(column[~np.isnan(column)])) for column in numbers.T)
    return np.array([np.sort(each)[len(each) // 4] if len(each) else 0.0 for each in gaps])


def spikes(numbers: Array) -> Array:
    """Whether each cell holds a value, such as 0, that is far more frequent than any other."""
    is_spike = np.zeros(numbers.shape, bool)
    for at, column in enumerate(numbers.T):
        values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        if len(counts) > 10 and counts.max() > max(0.05 * len(column), 5 * np.sort(counts)[-2], 10):
            is_spike[:, at] = column == values[counts.argmax()]
    return is_spike
