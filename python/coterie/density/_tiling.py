"""Sharing out the rows of a Dask collection or a Spark table among DBSCAN's tiles."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from coterie import _core, _job
from coterie._spaces import _space
from coterie._spaces._metric import Minkowski
from coterie._types import Array
from coterie.distributed import _tiles
from coterie.distributed._exchange import gather
from coterie.distributed._part import Part
from coterie.distributed._partitions import Partitions
from coterie.distributed._sample import uniform

#: With more, halos hold most of the rows.
MOST_COLUMNS = 8

#: There is a tile for each partition, as far as these sizes and `_MOST_TILES` allow.
_LEAST_ROWS, _USUAL_ROWS = 2**15, 2**21
_MOST_TILES = 4096

#: A task is not given more rows than this.
_MOST_ROWS = 2**26

_SAMPLED_FOR_A_TILE = 512

#: A row counts as repeated once its copies are this share of a tile.
_REPEATED = 1 / 16


def bind(data: Partitions, metric: Any, params: Any, p: Any) -> _space.Bound:
    """The metric for the columns of `data`. Fails if tiles cannot serve."""
    width, names = data.columns()
    instead = "collect the rows, or fit on a sample and then predict"
    if width > MOST_COLUMNS:
        raise ValueError(
            f"X has {width} columns, but DBSCAN on partitions takes up to {MOST_COLUMNS}: with "
            f"more, each tile's halo holds most of the rows. Use fewer columns, {instead}"
        )
    is_named = isinstance(metric, str | Minkowski)
    native = _space.native_metric(metric, names, params, p) if is_named else ""
    if not (isinstance(native, tuple) or native in _tiles.METRICS):
        raise ValueError(
            f"metric is {metric!r:.60}, under which a tile's halo has no bounds; DBSCAN on "
            f"partitions takes {', '.join(_tiles.METRICS)}. Use one of those, {instead}"
        )
    return _space.Bound(native, names, width)


def checked_rows(bound: _space.Bound, part: Part) -> Array:
    """The numbers of a part, checked while an error can still name their place."""
    rows: Any = bound.read(part.rows, "DBSCAN")[0]
    part.run(
        _core.pairwise, (rows, bound.metric), (rows[:1].copy(), bound.metric), names=bound.names
    )
    if part.weights is not None and part.weights.any():
        part.run(_core.check_weights, part.weights, part.size)
    return np.ascontiguousarray(rows)


def joined(messages: Iterable[tuple[Array, ...]]) -> tuple[Array, ...]:
    """Tuples of arrays, end to end."""
    return tuple(np.concatenate(arrays) for arrays in zip(*messages, strict=True))


def arrived(messages: list[tuple[Array, ...]]) -> tuple[Array, Array, Array | None]:
    """The rows, places and weights in what `Layout.post` sent to a tile."""
    rows, places = joined(message[:2] for message in messages)
    if all(len(message) == 2 for message in messages):
        return rows, places, None
    weights = [sent[2] if len(sent) > 2 else np.ones(len(sent[0])) for sent in messages]
    return rows, places, np.concatenate(weights)


@dataclass(frozen=True)
class Layout:
    """The settings of a fit, and where its rows go."""

    bound: _space.Bound
    eps: float
    min_samples: int
    offsets: Array
    tiles: _tiles.Tiles
    #: Rows with so many copies that no cut could share them out, in the order of their `_keys`.
    repeated: Array

    @property
    def count(self) -> int:
        """The number of tiles."""
        return len(self.tiles.loads)

    def homes(self, rows: Array) -> Array:
        """The tile of each row."""
        return self.tiles.homes(self._points(rows))

    def repeats(self, rows: Array) -> Array:
        """Which repeated row each row is, or -1."""
        return _matches(self.repeated, rows)

    def copies(self, part: Part) -> tuple[Array, Array]:
        """The places of a part's repeated rows, and which they are."""
        listed = np.flatnonzero((which := self.repeats(part.rows)) >= 0)
        return part.first_row(self.offsets) + listed, which[listed]

    def within(self, tile: int, rows: Array) -> tuple[Array, Array]:
        """Whether each row is in a tile, and whether it may be within eps of it."""
        points = self._points(rows)
        return self.tiles.holds(tile, points, 0), self.tiles.holds(tile, points, 1)

    def shared(self, tile: int, rows: Array) -> Array:
        """The rows that may be within eps of another tile than this."""
        is_shared = np.zeros(len(rows), bool)
        for other, listed in self.tiles.near(self._points(rows), 1):
            if other != tile:
                is_shared[listed] = True
        return np.flatnonzero(is_shared)

    def post(self, part: Part) -> Iterator[tuple[int, tuple[Array, ...]]]:
        """Sends rows, places and any weights to the tiles within 2 eps."""
        columns = [part.rows, part.first_row(self.offsets) + np.arange(part.size)]
        if part.weights is not None:
            columns.append(part.weights)
        if (is_copy := (which := self.repeats(part.rows)) >= 0).any():
            rows, places, *weights = (column[is_copy] for column in columns)
            found, firsts = np.unique(which[is_copy], return_index=True)
            totals = np.bincount(which[is_copy], *weights)[found].astype(np.float64)
            yield from self._post([rows[firsts], places[firsts], totals.clip(0, self.min_samples)])
            columns = [column[~is_copy] for column in columns]
        yield from self._post(columns)

    def _post(self, columns: list[Array]) -> Iterator[tuple[int, tuple[Array, ...]]]:
        for tile, listed in self.tiles.near(self._points(columns[0]), 2):
            if len(listed):
                yield tile, tuple(column.take(listed, axis=0) for column in columns)

    def _points(self, rows: Array) -> Array:
        return _tiles.coordinates(rows, self.bound.metric)


def lay_out(rows: Partitions, bound: _space.Bound, eps: float, min_samples: int) -> Layout:
    """Counts and checks the rows in one pass, and chooses tiles from a sample in another."""
    # The core checks the parameters here, rather than in every task.
    _job.run(_core.dbscan, ((np.ones((1, bound.width)), bound.metric), None, eps, min_samples), 1)
    offsets = rows.offsets()
    total = int(offsets[-1])
    count = max(min(len(offsets) - 1, total // _LEAST_ROWS), math.ceil(total / _USUAL_ROWS))
    count = min(count, _MOST_TILES)
    sample, share = np.empty((0, bound.width)), min(1, count * _SAMPLED_FOR_A_TILE / total)
    if count > 1:
        (sample,) = joined(gather(rows, partial(_draw, share, offsets)))
    _, firsts, copies = np.unique(_keys(sample), return_index=True, return_counts=True)
    repeated = sample[firsts[copies >= max(8, _REPEATED * len(sample) / count)]]
    sample = np.concatenate([sample[_matches(repeated, sample) < 0], repeated])
    reach = _tiles.reach(bound.metric, bound.width, eps)
    tiles = _tiles.Tiles.balanced(_tiles.coordinates(sample, bound.metric), count, reach)
    if (most := max(tiles.loads) / share) > _MOST_ROWS:
        raise ValueError(
            f"about {most:,.0f} rows lie too close together to be cut into tiles at eps={eps}, and "
            f"a task takes up to {_MOST_ROWS:,}; lower eps, or round the rows and give each "
            "distinct one once, with a weight"
        )
    return Layout(bound, eps, min_samples, offsets, tiles, repeated)


def _draw(share: float, offsets: Array, part: Part) -> tuple[Array]:
    return (part.rows[uniform(0, 0, part.first_row(offsets), part.size) < share],)


def _keys(rows: Array) -> Array:
    """Each row as one value that can be sorted."""
    return np.ascontiguousarray(rows, np.float64).view(f"V{8 * rows.shape[1]}")[:, 0]


def _matches(known: Array, rows: Array) -> Array:
    which = np.full(len(rows), -1, np.int32)
    if len(known):
        listed = np.flatnonzero(np.isin(rows[:, 0], known[:, 0]))
        keys, wanted = _keys(known), _keys(rows[listed])
        found = np.searchsorted(keys, wanted).clip(0, len(known) - 1)
        which[listed] = np.where(keys[found] == wanted, found, -1)
    return which
