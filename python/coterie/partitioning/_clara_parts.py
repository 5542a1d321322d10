"""CLARA on partitions: samples come from one pool of rows, and are judged on all in one pass."""

from __future__ import annotations

import operator
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from coterie import _core, _input, _job
from coterie._spaces import _mixed, _space
from coterie._spaces._space import Bound
from coterie._types import Array, Encoded, Space
from coterie.distributed._part import Part
from coterie.distributed._partitions import Partitions, add
from coterie.distributed._sample import Sample, reweighed_sample, sample_and_summary
from coterie.distributed._schema import learn_schema

#: Medoids that are measured against a part at a time.
_MEDOIDS = 16


class Found(NamedTuple):
    """The medoids of one sample."""

    #: Their places in the whole data.
    indices: Array
    medoids: Space
    inertia: float
    n_iter: int


def bind(data: Partitions, metric: Any, params: Mapping[str, Any] | None) -> Bound:
    """The metric with the columns, ranges and levels of the whole data. It counts the rows."""
    if _space.takes_tables(metric):
        types, weights = _mixed.options(metric, _space.table_weights(metric, params))
        learnt = learn_schema(data, types)
        schema = learnt.schema
        columns = _mixed.native_columns(schema, learnt.extremes(), weights)
        return Bound(columns, schema.names, schema.width, _mixed.Encoder(schema))
    width, names = data.columns()
    native = _space.native_metric(metric, names, params)
    return Bound(native, names, width, is_sparse=_input.is_sparse(data.example()))


def best_medoids(
    data: Partitions, bound: Bound, seed: int, limits: tuple[Any, ...], n_jobs: int | None
) -> Found:
    """The medoids that serve all rows best."""
    n_clusters, n_samples = limits[:2]
    size = _job.run(_core.clara_sample_size, (limits, int(data.offsets()[-1])), n_jobs)
    with data.convert(partial(_read, bound)).kept() as rows:
        drawing = (min(n_samples * size, int(data.offsets()[-1])), seed, _take)
        pool, n_blank = sample_and_summary(rows, drawing, partial(_check, bound), operator.add)
        _space.warn_of_blank_rows(n_blank)
        best = _judge(rows, bound, pool, seed, limits, n_jobs)
        # The pool may have missed distinct rows. They are the ones that no medoid fits.
        while len(best.indices) < n_clusters and best.inertia > 0:
            pool = _with_unserved(rows, pool, best.medoids, (size, seed))
            best, before = _judge(rows, bound, pool, seed, limits, n_jobs), best
            if len(best.indices) <= len(before.indices):
                return before
        return best


def _read(bound: Bound, part: Part) -> Any:
    return bound.read(part.rows, "CLARA")[0]


def _check(bound: Bound, part: Part) -> int:
    """Fails on a bad value while its row is still known. Returns the count of blank rows."""
    space = (part.rows, bound.metric)
    first = _space.take(space, np.zeros(1, np.intp))
    part.run(_core.nearest_medoids, space, first, part.weights, names=bound.names)
    return _mixed.count_blank_rows(part.rows, bound.metric) if isinstance(bound.metric, list) else 0


def _take(part: Part, listed: Array) -> tuple[Array, ...]:
    rows = _space.take((part.rows, ""), listed)[0]
    if isinstance(rows, Encoded):
        return rows.numbers, rows.codes
    if isinstance(rows, tuple):
        pieces = (np.split(stored, rows[0][1:-1].astype(np.intp)) for stored in rows[1:3])
        return tuple(np.fromiter(each, object, len(listed)) for each in pieces)
    return (rows,)


def _as_space(values: tuple[Array, ...], bound: Bound) -> Space:
    """The rows that `_take` took."""
    if bound.encoder:
        return Encoded(*map(np.asfortranarray, values)), bound.metric
    if bound.is_sparse:
        starts = np.cumsum([0, *map(len, values[0])]).astype(np.uintp)
        columns, stored = (np.concatenate(list(each)) for each in values)
        return (starts, columns, stored, bound.width), bound.metric
    return values[0], bound.metric


def _judge(
    rows: Partitions,
    bound: Bound,
    pool: Sample,
    seed: int,
    limits: tuple[Any, ...],
    n_jobs: int | None,
) -> Found:
    space = _as_space(pool.values, bound)
    limits = (min(limits[0], len(pool.indices)), *limits[1:])
    candidates = _job.run(_core.clara_candidates, (space, pool.weights, seed, limits), n_jobs)
    sets = [_space.take(space, np.array(listed)) for listed, _ in candidates]
    costs = rows.reduce(partial(_costs, sets), add)
    best = int(costs.argmin())
    listed, n_iter = candidates[best]
    return Found(pool.indices[listed], sets[best], float(costs[best]), n_iter)


def _costs(sets: list[Space], part: Part) -> Array:
    space = (part.rows, sets[0][1])
    return np.array([part.run(_core.nearest_medoids, space, one, part.weights)[1] for one in sets])


def _with_unserved(
    rows: Partitions, pool: Sample, medoids: Space, drawing: tuple[int, int]
) -> Sample:
    """The pool, and a sample of the rows at some distance from every medoid."""
    more = reweighed_sample(rows, (*drawing, _take), partial(_unserved, medoids))
    indices, first = np.unique(np.concatenate([pool.indices, more.indices]), return_index=True)
    pairs = zip(
        (pool.keys, pool.weights, *pool.values),
        (more.keys, more.weights, *more.values),
        strict=True,
    )
    keys, weights, *values = (np.concatenate(pair)[first] for pair in pairs)
    return Sample(keys, indices, weights, tuple(values))


def _unserved(medoids: Space, part: Part) -> Part:
    weights = np.ones(part.size) if part.weights is None else part.weights
    listed = np.arange(_space.n_rows(medoids))
    for start in listed[::_MEDOIDS]:
        some = _space.take(medoids, listed[start : start + _MEDOIDS])
        distances = part.run(_core.pairwise, (part.rows, medoids[1]), some)
        weights = weights * (distances.min(axis=1) > 0)
    return replace(part, weights=weights)
