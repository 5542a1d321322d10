"""Putting new columns into a table of the user's own library."""

from __future__ import annotations

from typing import Any, TypeAlias

from coterie._tables._cells import Times
from coterie._types import Array

#: Floats with NaN for a blank, or times.
NewColumn: TypeAlias = Array | Times


def with_columns(frame: Any, columns: dict[int, NewColumn]) -> Any:
    """A native table like the narwhals `frame`, with new columns in some places."""
    if frame.implementation.is_pandas():
        return _in_pandas(frame.to_native(), columns)
    if frame.implementation.is_polars():
        return _in_polars(frame.to_native(), columns)
    return _in_arrow(frame.to_arrow(), columns)


def _values_and_zone(new: NewColumn) -> tuple[Any, Any]:
    if not isinstance(new, Times):
        return new, None
    # NumPy has no type for a time of day.
    return new.objects() if new.form == "time" else new.values, new.zone


def _in_pandas(table: Any, columns: dict[int, NewColumn]) -> Any:
    import pandas as pd

    table = table.copy(deep=False)
    for at, new in columns.items():
        values, zone = _values_and_zone(new)
        table.isetitem(at, pd.DatetimeIndex(values, tz="UTC").tz_convert(zone) if zone else values)
    return table


def _in_polars(table: Any, columns: dict[int, NewColumn]) -> Any:
    import polars as pl

    made = []
    for at, new in columns.items():
        values, zone = _values_and_zone(new)
        series = pl.Series(table.columns[at], values, nan_to_null=True)
        made.append(series.dt.convert_time_zone(str(zone)) if zone else series)
    return table.with_columns(made)


def _in_arrow(table: Any, columns: dict[int, NewColumn]) -> Any:
    import pyarrow as pa

    for at, new in columns.items():
        values, zone = _values_and_zone(new)
        array = pa.array(values, from_pandas=True)
        array = array.cast(pa.timestamp(array.type.unit, zone)) if zone else array
        table = table.set_column(at, table.column_names[at], array)
    return table
