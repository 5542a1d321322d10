"""A short way from an array of integers to codes: each value less the least of its column."""

from __future__ import annotations

from typing import Any

import numpy as np

from coterie._tables._table import UNSEEN, Column, Schema
from coterie._types import Array

#: Cells that are transposed at a time, so that both sides stay in the cache.
_BLOCK = 1 << 15

#: Differences of values below this fit in ``int32``.
_LIMIT = 1 << 30

#: A column may span this many values even if it has fewer rows.
_FREE_SPAN = 254


def fit(X: Any) -> tuple[Schema, Array, Array]:
    """Like ``Schema.fit(X, "nominal")``, but columns of integers may get unused levels."""
    if (columns := _transposed(X)) is None:
        return Schema.fit(X, "nominal")
    low, high = columns.min(axis=1), columns.max(axis=1)
    if (high - low).max() >= max(len(X), _FREE_SPAN):
        return Schema.fit(columns.T, "nominal")
    spans = map(range, low.tolist(), (high + 1).tolist())
    schema = Schema(tuple(Column(at, "nominal", span) for at, span in enumerate(spans)), None)
    if low.any():
        columns -= low[:, None]
    return schema, np.empty((len(X), 0)), columns.T


def spanning(schema: Schema) -> Schema:
    """The same columns with every integer between their levels, if that opens the short way."""
    columns = []
    for column in schema.columns:
        levels = column.levels
        if schema.names is not None or column.clock or set(map(type, levels)) != {int}:
            return schema
        low, high = levels[0], levels[-1]
        if high - low >= max(2 * len(levels), _FREE_SPAN) or max(-low, high) >= _LIMIT:
            return schema
        columns.append(Column(column.name, "nominal", range(low, high + 1)))
    return Schema(tuple(columns), None)


def encode(schema: Schema, X: Any, owner: str) -> tuple[Array, Array]:
    """Like `Schema.encode`, but an unseen level may get any code past the last."""
    spans = [column.levels for column in schema.columns]
    columns = _transposed(X) if all(type(span) is range for span in spans) else None
    if columns is None or len(columns) != schema.width:
        return schema.encode(X, owner)
    columns -= np.array([[span.start] for span in spans], np.int32)
    if columns.min() < 0:
        columns[columns < 0] = UNSEEN
    return np.empty((len(X), 0)), columns.T


def _transposed(X: Any) -> Array | None:
    """A copy with a row for each column, if `X` is a matrix of integers of moderate size."""
    if type(X) is not np.ndarray or X.dtype.kind not in "iu" or X.ndim != 2 or X.size == 0:
        return None
    if X.itemsize > 2 and (int(X.min()) <= -_LIMIT or int(X.max()) >= _LIMIT):
        return None
    columns, size = np.empty(X.shape[::-1], np.int32), max(_BLOCK // X.shape[1], 64)
    for start in range(0, len(X), size):
        columns[:, start : start + size] = X[start : start + size].T
    return columns
