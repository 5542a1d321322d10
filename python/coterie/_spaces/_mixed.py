"""Tables under Gower's distance, and under its special cases, matching and Jaccard."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np

from coterie import _input
from coterie._spaces import _metric
from coterie._spaces._metric import Gower
from coterie._tables import _cells
from coterie._tables._column import NONZERO, NUMERIC_KINDS
from coterie._tables._table import BLANK, UNSEEN, Column, Schema
from coterie._types import Array, Encoded, NativeColumn

#: The kind that each metric gives to every column.
KINDS = {"gower": None, "hamming": "nominal", "jaccard": NONZERO}

_BYTE_LEVELS = 128


@dataclass(frozen=True, eq=False)
class Encoder:
    """Encodes rows as the fitted ones were."""

    schema: Schema
    #: Whether all columns share a few levels, so that a plain array is encoded in one step.
    is_uniform: bool = False

    def encode(self, X: Any, owner: str) -> Encoded:
        """New rows. `owner` names the model in errors."""
        if self.is_uniform and _is_plain(X):
            _input.check_width(X.shape[1], self.schema.width, owner)
            return _encode_whole(X, self.schema.columns[0])
        return Encoded(*self.schema.encode(X, owner, unranked=np.inf))


def fit(
    X: Any, metric: str | Gower, weights: Any = None, Y: Any = None
) -> tuple[Encoded, list[NativeColumn], Encoder]:
    """The rows of `X` and then of `Y`, their columns as the core takes them, and an encoder."""
    types, weights = options(metric, weights)
    if Y is not None and _is_plain(X) and _is_plain(Y) and X.dtype == Y.dtype:
        _input.check_same_width(X.shape[1], Y.shape[1])
        X, Y = np.concatenate([X, Y]), None
    if Y is None and _is_plain(X) and (shared := _shared_column(X, types)):
        columns = tuple(Column(at, shared.kind, shared.levels) for at in range(X.shape[1]))
        table, encoder = _encode_whole(X, shared), Encoder(Schema(columns, None), True)
    else:
        source = _cells.read(X)
        if Y is not None:
            source = _cells.stacked(source, _cells.read(Y, source.names, "Y"))
        schema, *matrices = Schema.of_source(source, types)
        table, encoder = Encoded(*matrices), Encoder(schema)
    return table, native_columns(encoder.schema, table.numbers, weights), encoder


def options(metric: str | Gower, weights: Any) -> tuple[Any, Any]:
    """The types and the weights of the columns. A metric object has its own."""
    return (KINDS[metric], weights) if isinstance(metric, str) else (metric.types, metric.weights)


def native_columns(schema: Schema, numbers: Array, weights: Any) -> list[NativeColumn]:
    """The columns as the core takes them, with the ranges of `numbers`."""
    labels = [column.name for column in schema.columns]
    weights = [1.0] * len(labels) if weights is None else _metric.column_weights(weights, labels)
    limits = (np.nan_to_num(pick.reduce(numbers)).tolist() for pick in (np.fmin, np.fmax))
    ranges = zip(*limits, strict=True)
    native: list[NativeColumn] = []
    for column, weight in zip(schema.columns, weights, strict=True):
        low, high = next(ranges) if column.is_numeric else (0, len(column.levels))
        native.append((column.kind, weight, low, high))
    return native


def count_blank_rows(table: Encoded, columns: list[NativeColumn] | None = None) -> int:
    """The rows that have no value in any column, or in any of `columns` that has some weight."""
    inputs = [*table.numbers.T, *table.codes.T]
    if columns is not None:
        numbers_first = sorted(columns, key=lambda column: column[0] not in NUMERIC_KINDS)
        inputs = list(itertools.compress(inputs, (column[1] > 0 for column in numbers_first)))
    blank_rows = None
    for values in inputs:
        values = values if blank_rows is None else values[blank_rows]
        found = np.flatnonzero(np.isnan(values) if values.dtype.kind == "f" else values == BLANK)
        blank_rows = found if blank_rows is None else blank_rows[found]
        if len(blank_rows) == 0:
            break
    return 0 if blank_rows is None else len(blank_rows)


def _is_plain(X: Any) -> bool:
    return type(X) is np.ndarray and X.ndim == 2 and X.size > 0 and X.dtype.kind in "biuf"


def _shared_column(X: Array, types: Any) -> Column | None:
    """One column that can stand for all, if a byte holds its codes."""
    if not isinstance(types, str) or types not in ("nominal", NONZERO):
        return None
    if types is NONZERO or X.dtype.kind == "b":
        return Column(0, types, [False, True])
    low, high = np.fmin.reduce(X, axis=None).item(), np.fmax.reduce(X, axis=None).item()
    if not (high - low < _BYTE_LEVELS and max(-low, high) <= 2048):
        return None
    if X.dtype.kind == "f" and (np.floor(X) < X).any():
        return None
    return Column(0, types, list(range(int(low), int(high) + 1)))


def _encode_whole(X: Array, column: Column) -> Encoded:
    low, count = int(column.levels[0]), len(column.levels)
    codes: Array
    if column.kind == NONZERO or (X.dtype.kind == "b" and (low, count) == (0, 2)):
        codes = (X != 0).view(np.int8)
    else:
        with np.errstate(invalid="ignore", over="ignore"):
            whole = X.astype(np.int16)
            is_unseen = whole != X
        whole -= low
        is_unseen |= whole.view(np.uint16) >= count
        codes = whole.astype(np.int8)
        codes[is_unseen] = UNSEEN
    if X.dtype.kind == "f":
        codes[np.isnan(X)] = BLANK
    return Encoded(np.empty((len(X), 0)), codes)
