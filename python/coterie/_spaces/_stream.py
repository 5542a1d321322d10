"""Rows that arrive in batches under one metric: reading the next batch, and joining batches."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from coterie._spaces import _mixed, _space
from coterie._tables import _cells, _column
from coterie._tables._table import Schema
from coterie._types import Encoded, Space

_OPEN_KINDS = ("nominal", "nominal_indicators", "symmetric_binary")


def read_on(bound: _space.Bound, X: Any, owner: str) -> tuple[Space, _space.Bound]:
    """The next batch, and the metric once it has learnt the batch's new words.

    Without that, all new words would share one code, and match. Earlier codes stay valid.
    """
    if bound.is_precomputed:
        return _space.fit_space(X, "precomputed")
    space = bound.read(X, owner)
    table = space[0]
    if not (bound.encoder and isinstance(table, Encoded) and (table.codes == _column.UNSEEN).any()):
        return space, bound
    schema = with_new_words(bound.encoder.schema, X)
    assert isinstance(bound.metric, list)
    metric = [
        (*native[:3], len(column.levels)) if column.kind in _OPEN_KINDS else native
        for native, column in zip(bound.metric, schema.columns, strict=True)
    ]
    bound = replace(bound, metric=metric, encoder=_mixed.Encoder(schema))
    return bound.read(X, owner), bound


def with_new_words(schema: Schema, X: Any) -> Schema:
    """The columns, with the levels that `X` brings after those that they had."""
    columns = list(schema.columns)
    for at, cells in enumerate(_cells.read(X, schema.names).columns):
        if columns[at].kind in _OPEN_KINDS:
            found = _column._words(cells, columns[at].clock).used()
            levels = list(dict.fromkeys([*columns[at].levels, *found]))
            columns[at] = replace(columns[at], levels=levels)
    return replace(schema, columns=tuple(columns))


def join(batches: list[Any]) -> Any:
    """A copy of the data of some spaces, one after another."""
    if isinstance(batches[0], Encoded):
        numbers = np.asfortranarray(np.concatenate([batch.numbers for batch in batches]))
        return Encoded(numbers, np.concatenate([batch.codes for batch in batches]))
    if isinstance(batches[0], tuple):
        starts, columns, values, widths = zip(*batches, strict=True)
        sizes = np.concatenate([np.zeros(1, np.uintp), *map(np.diff, starts)])
        return sizes.cumsum(), np.concatenate(columns), np.concatenate(values), widths[0]
    return np.concatenate(batches)
