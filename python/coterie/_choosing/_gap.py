"""Tables without clusters, for the gap statistic (Tibshirani, Walther and Hastie 2001)."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from coterie import _input
from coterie._choosing._sweep import Sweep
from coterie._tables import _frames
from coterie._tables._table import Schema
from coterie._types import Array, Encoded


def sample_and_references(sweep: Sweep, rows: Array, count: int, seed: int) -> Iterator[Any]:
    """Some rows of the table, and then `count` tables of their size and extent."""
    rng, (data, metric) = np.random.default_rng(seed), sweep.space
    if metric == "precomputed" or isinstance(data, tuple):
        raise ValueError(
            "method 'gap' draws rows like those of X, so it needs dense columns, not distances or "
            "a sparse matrix; use 'silhouette' or 'elbow'"
        )
    frame = _input.as_frame(sweep.X)
    if isinstance(data, Encoded):
        table = _input.grid(sweep.X, keeps_objects=True) if frame is None else frame
        params = sweep.recipe.params
        types = params.get("types", getattr(params.get("metric"), "types", None))
        yield from _tables(table[rows], types if data.numbers.size else "nominal", count, rng)
        return
    points = data[rows].astype(float)
    for each in _points(points, count, rng, may_turn=metric not in ("haversine", "great_circle")):
        if frame is None:
            yield each
        else:
            yield _frames.with_columns(frame[rows], dict(enumerate(each.T)))


def _points(points: Array, count: int, rng: Any, may_turn: bool) -> Iterator[Array]:
    """Uniform in the smaller box: along the columns, or along the principal axes."""
    yield points
    centre = points.mean(axis=0)
    axes = np.linalg.svd(points - centre, full_matrices=False)[2]
    turned = (points - centre) @ axes.T
    if turned.shape == points.shape and (not may_turn or _bulk(points) <= _bulk(turned)):
        axes, turned = np.eye(len(axes)), points - centre
    low, high = turned.min(axis=0), turned.max(axis=0)
    for _ in range(count):
        yield rng.uniform(low, high, turned.shape) @ axes + centre


def _bulk(points: Array) -> float:
    """The logarithm of the volume of their box, in which a flat side counts as very thin."""
    sides = np.ptp(points, axis=0)
    return float(np.log(np.maximum(sides, 1e-9 * np.linalg.norm(sides) or 1)).sum())


def _tables(table: Any, types: Any, count: int, rng: Any) -> Iterator[Any]:
    """Numbers and times are uniform over their range, and each other column is shuffled."""
    is_array = isinstance(table, np.ndarray)
    yield table if is_array else table.to_native()
    schema, numbers, _ = Schema.fit(table if is_array else table.to_native(), types)
    places = [at for at, column in enumerate(schema.columns) if column.is_numeric]
    measured = {
        at: values
        for at, values in zip(places, numbers.T, strict=True)
        if schema.columns[at].kind in ("interval", "ratio") and not schema.columns[at].is_empty
    }
    for _ in range(count):
        drawn: dict[int, Any] = {}
        for at, values in measured.items():
            column = schema.columns[at]
            new = rng.uniform(np.nanmin(values), np.nanmax(values), len(values))
            new[np.isnan(values)] = np.nan
            if is_array:
                drawn[at] = column.decode(new)
            else:
                new = np.exp(new) if column.kind == "ratio" else new
                drawn[at] = column.clock.times(new) if column.clock else new
        if is_array:
            shuffled = rng.permuted(table.astype(object) if drawn else table, axis=0)
            for at, new in drawn.items():
                shuffled[:, at] = new
            yield shuffled
        else:
            yield _frames.with_columns(_shuffled(table, rng), drawn)


def _shuffled(frame: Any, rng: Any) -> Any:
    import narwhals as nw

    orders = (rng.permutation(len(frame)) for _ in frame.columns)
    columns = [nw.maybe_reset_index(frame[:, [at]][order]) for at, order in enumerate(orders)]
    return nw.concat(columns, how="horizontal")
