"""Exact DBSCAN on Dask and Spark.

Each tile clusters its rows together with those within 2 eps of it. That settles which rows within
eps of it are cores, so every link between two cores shows in the tile of either. A core near an
edge is then known to several tiles, and its home tile reports their clusters as one.

A row's label follows from its values, and a tile's clusters are numbered by their values. So
nothing depends on the order in which an engine gives or recomputes the rows, save the numbering.
"""

from __future__ import annotations

import hashlib
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, NoReturn

import numpy as np

from coterie import _core, _input
from coterie._answers import WIDE_LABELS, Form
from coterie._engines import engine_of
from coterie._spaces import _space
from coterie._spaces._labelled import LabelledRows
from coterie._types import Array
from coterie.density._tiling import Layout, arrived, checked_rows, joined, lay_out
from coterie.distributed._exchange import Group, Groups, count_pass, gather, rows_by_group
from coterie.distributed._open import open_partitions, scatter
from coterie.distributed._part import Part
from coterie.distributed._partitions import Partitions


@dataclass(frozen=True)
class _Tile:
    """The clusters of one tile, under its own numbers."""

    #: The cores within eps of it.
    cores: LabelledRows
    #: For each cluster, the place of its first core in the whole data.
    firsts: Array
    #: For each row of its own: its place, its cluster and which core it is; or -1 for none.
    members: tuple[Array, Array, Array]
    #: The members that came in each message, by `_digest`.
    arrivals: dict[tuple[int, bytes], slice]

    @property
    def core_rows(self) -> Any:
        assert self.cores.rows is not None
        return self.cores.rows[0]

    def labels(self, space: Any, group: Group) -> Array:
        """The cluster of each row. Fitted rows that come just as they did need no search."""
        known = self.arrivals.get(_digest(space[0]))
        return self.members[1][known] if known else self.cores.predict(space, group.run)

    def __sizeof__(self) -> int:
        """Tells Dask when to spill."""
        return sum(held.nbytes for held in (self.core_rows, self.cores.labels, *self.members))


class _Report(NamedTuple):
    """All that the driver hears of a tile."""

    firsts: Array
    n_cores: int
    #: Rows of a tile and a cluster of it, and then another that is the same.
    edges: Array


@dataclass(frozen=True)
class _Labeller:
    """What tasks need to label rows."""

    layout: Layout
    #: For each tile that has rows, the true number of each of its clusters and then -1.
    numbers: dict[int, Array]
    n_cores: dict[int, int]
    #: The labels of the layout's repeated rows, once they are known.
    repeated: Array | None = None

    def ask(self, part: Part) -> tuple[Array, Array]:
        rows = checked_rows(self.layout.bound, part)
        homes = self.layout.homes(rows)
        # Any tile can answer for a repeated row, so its copies need not crowd one.
        homes[self.layout.repeats(rows) >= 0] = (part.partition or 0) % self.layout.count
        return rows, homes

    def tile_of(self, group: Group) -> _Tile:
        tile: _Tile = group.values[0]
        known = self.n_cores.get(group.number), len(self.numbers.get(group.number, ())) - 1
        if (len(tile.cores.labels), len(tile.firsts)) != known:
            raise ValueError("the fitted X was read again and has changed; fit anew")
        return tile

    def reply(self, group: Group, rows: Array) -> Array:
        labels = np.full(len(rows), -1, np.int32)
        others: Any = slice(None)
        if self.repeated is not None:
            others = (which := self.layout.repeats(rows)) < 0
            labels[~others] = self.repeated[which[~others]]
        if group.values and len(rows := rows[others]):
            found = self.tile_of(group).labels((rows, self.layout.bound.metric), group)
            labels[others] = self.numbers[group.number][found]
        return labels

    def reply_from(self, asked: dict[int, Array], group: Group) -> Array:
        return self.reply(group, asked[group.number])

    def members(self, group: Group) -> tuple[Array, ...]:
        """Places and labels of the tile's own rows, then places and values of its own cores."""
        tile = self.tile_of(group)
        places, labels, cores = tile.members
        rows = tile.core_rows[cores[cores >= 0]]
        return places, self.numbers[group.number][labels], places[cores >= 0], rows


class TiledCores:
    """The labelled cores of a fit, which stay with the engine."""

    #: Why these are neither pickled nor saved.
    refusal = (
        "this DBSCAN was fitted on partitions, and its cores stay on the cluster; its collect() "
        "brings them to this process as an ordinary model"
    )

    def __init__(self, data: Partitions, bound: _space.Bound, eps: float, min_samples: int) -> None:
        self._data = data.convert(partial(checked_rows, bound))
        layout = lay_out(self._data, bound, eps, min_samples)
        arrivals = scatter(self._data, layout.post, layout.count)
        self._tiles: Groups = arrivals.keep(partial(_cluster, layout))
        reports = self._tiles.send(partial(_post_seams, layout)).collect(_report)
        count_pass(data)
        n_cores = {tile: report.n_cores for tile, report in reports.items()}
        self._labeller = _Labeller(layout, _numbers(reports), n_cores)
        if len(layout.repeated):
            self._labeller = replace(self._labeller, repeated=self._predict(layout.repeated))

    def __reduce__(self) -> NoReturn:
        raise TypeError(self.refusal)

    def predict(self, X: Any, n_jobs: int | None) -> Any:
        """The labels of rows in memory, in batches, or on the engine of the fit."""
        if engine_of(X) in ("dask", "spark"):
            return self.answer(open_partitions(X), WIDE_LABELS, as_column=False)
        if engine_of(X):
            return open_partitions(X).answer(self._of_part, WIDE_LABELS)
        bound = self._labeller.layout.bound
        rows = _input.numeric(X, bound.names)[0]
        return self._of_part(Part(rows, None, len(rows), None, 0, n_jobs))

    def answer(self, data: Partitions, form: Form, as_column: bool) -> Any:
        """The lazy labels of partitions, or their table with the labels as a column."""
        if engine_of(data.source) not in ("dask", "spark"):
            return data.with_column(self._of_part, form)
        if engine_of(data.source) != engine_of(self._data.source):
            raise TypeError(f"X is on another engine, but {self.refusal}")
        if data.source is self._data.source:
            data.ledger.sizes = self._data.ledger.sizes
        return self._tiles.answer(data, self._labeller.ask, self._labeller.reply, form, as_column)

    def _of_part(self, part: Part) -> Array:
        return self._predict(checked_rows(self._labeller.layout.bound, part))

    def _predict(self, rows: Array) -> Array:
        places = dict(rows_by_group(self._labeller.layout.homes(rows)))
        asked = {tile: _input.take_rows(rows, listed) for tile, listed in places.items()}
        labels = np.full(len(rows), -1)
        task = partial(self._labeller.reply_from, asked)
        for tile, found in self._tiles.collect(task, asked).items():
            labels[places[tile]] = found
        return labels

    def collect(self) -> tuple[Array, Array, Array]:
        """The label of every fitted row, and the places and the values of the cores."""
        layout = self._labeller.layout
        found = self._tiles.collect(self._labeller.members).values()
        places, labelled, cores, rows = joined(found)
        labels = np.full(layout.offsets[-1], -1)
        labels[places] = labelled
        if self._labeller.repeated is not None:
            # A tile has only one row for the copies of a repeated one.
            copies, which = joined(gather(self._data, layout.copies))
            labels[copies] = self._labeller.repeated[which]
            repeats = layout.repeats(rows)
            is_core, is_single = np.isin(which, repeats), repeats < 0
            cores = np.concatenate([cores[is_single], copies[is_core]])
            rows = np.concatenate([rows[is_single], layout.repeated[which[is_core]]])
        order = np.argsort(cores)
        return labels, cores[order], rows[order]


def _cluster(layout: Layout, group: Group) -> _Tile:
    rows, places, weights = arrived(group.values)
    metric = layout.bound.metric
    labels, cores = np.full(len(rows), -1), np.empty(0, np.int64)
    if weights is None or weights.any():
        fit = group.run(_core.dbscan, (rows, metric), weights, layout.eps, layout.min_samples)
        labels, cores, _ = fit
    is_home, is_near = layout.within(group.number, rows)
    cores = cores[is_near[cores]]
    core_rows = rows.take(cores, axis=0)
    numbers, count = _numbers_by_value(core_rows, labels[cores], labels.max() + 1)
    labels = numbers[labels]
    firsts = np.full(count, np.iinfo(np.int64).max)
    np.minimum.at(firsts, labels[cores], places[cores])
    which = np.full(len(rows), -1, np.int32)
    which[cores] = np.arange(len(cores))
    own = np.flatnonzero(is_home)
    labelled = LabelledRows((core_rows, metric), labels[cores], layout.eps)
    ends = np.searchsorted(own, np.cumsum([0, *(len(sent[0]) for sent in group.values)]))
    runs = itertools.starmap(slice, itertools.pairwise(ends.tolist()))
    arrivals = {_digest(rows.take(own[run], axis=0)): run for run in runs}
    return _Tile(labelled, firsts, (places[own], labels[own], which[own]), arrivals)


def _digest(rows: Array) -> tuple[int, bytes]:
    return len(rows), hashlib.sha256(np.ascontiguousarray(rows).ravel().data).digest()


def _numbers_by_value(rows: Array, labels: Array, count: int) -> tuple[Array, int]:
    """New numbers for the labels that occur, by their least row, and then -1; and how many."""
    least = np.full(count, np.inf, rows.dtype)
    np.minimum.at(least, labels, rows[:, 0])
    listed = np.flatnonzero(rows[:, 0] == least[labels])
    ordered = labels[listed[np.lexsort(rows[listed].T[::-1])]]
    found, firsts = np.unique(ordered, return_index=True)
    numbers = np.full(count + 1, -1, np.int32)
    numbers[found[np.argsort(firsts)]] = np.arange(len(found))
    return numbers, len(found)


def _post_seams(layout: Layout, group: Group) -> Iterator[tuple[int, Any]]:
    """Tells its home of each core that several tiles know, with this tile's cluster for it."""
    tile: _Tile = group.values[0]
    yield group.number, _Report(tile.firsts, len(tile.cores.labels), np.empty((0, 4), np.int32))
    shared = layout.shared(group.number, tile.core_rows)
    rows, labels = tile.core_rows[shared], tile.cores.labels[shared]
    clusters = np.column_stack([np.full_like(labels, group.number), labels])
    for home, listed in rows_by_group(layout.homes(rows)):
        yield home, (rows[listed], clusters[listed])


def _report(group: Group) -> _Report:
    own = next(value for value in group.values if isinstance(value, _Report))
    if not (seams := [value for value in group.values if value is not own]):
        return own
    rows, clusters = joined(seams)
    order = np.lexsort(rows.T)
    rows, clusters = rows[order], clusters[order]
    is_same = (rows[1:] == rows[:-1]).all(axis=1)
    edges = np.hstack([clusters[:-1][is_same], clusters[1:][is_same]])
    edges = edges[np.lexsort(edges.T)]
    return own._replace(edges=edges[np.diff(edges, axis=0, prepend=-1).any(axis=1)])


def _numbers(reports: dict[int, _Report]) -> dict[int, Array]:
    """Joins the tiles' clusters along the edges, and numbers them by their first core."""
    sizes = np.zeros(max(reports) + 1, np.int64)
    sizes[list(reports)] = [len(report.firsts) for report in reports.values()]
    starts = np.cumsum(sizes) - sizes
    firsts = np.concatenate([reports[tile].firsts for tile in sorted(reports)])
    edges = np.concatenate([report.edges for report in reports.values()])
    ends = starts[edges[:, ::2]] + edges[:, 1::2]
    # In the order of first cores, the least of a set of clusters gives the set its number.
    order = np.argsort(firsts)
    ranks = np.argsort(order)
    roots = _least_connected(len(firsts), ranks[ends])
    numbers = np.unique(roots, return_inverse=True)[1][ranks]
    return {
        tile: np.append(numbers[starts[tile] :][: sizes[tile]], -1).astype(np.int32)
        for tile in reports
    }


def _least_connected(count: int, edges: Array) -> Array:
    """For each node, the least that it is connected to."""
    roots = np.arange(count)
    while len(edges := edges[edges[:, 0] != edges[:, 1]]):
        np.minimum.at(roots, edges.max(axis=1), edges.min(axis=1))
        while not np.array_equal(higher := roots[roots], roots):
            roots = higher
        edges = roots[edges]
    return roots
