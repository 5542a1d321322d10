"""From a file to the table that a method is given."""

from __future__ import annotations

import stat
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa

from coterie._types import Array
from coterie.cli import _checks, _csv, _parquet
from coterie.cli._errors import CommandError, UsageError, choices, option
from coterie.cli._source import (
    BOOLEANS,
    DATES,
    NUMBERS,
    TIMES,
    TIMESTAMPS,
    TYPES,
    WHOLE_NUMBERS,
    WORDS,
    ZONED,
    Field,
    Options,
    Source,
)

#: Asks for numbers or times, whichever the column holds.
MEASURES = "measures"


@dataclass(frozen=True)
class Table:
    """The chosen columns of a file."""

    source: Source
    #: The rows that have a value in some chosen column.
    values: pa.Table
    #: For each row of the file, whether it is in `values`.
    is_filled: Array
    #: What each chosen column was read as, by name.
    types: dict[str, str]


def load(
    database: duckdb.DuckDBPyConnection, path: Path, options: Options, scratch: Path
) -> Source:
    """Loads a file into the database."""
    if is_parquet(path):
        return _parquet.load(database, path, options)
    return _csv.load(database, path, options, scratch)


def is_parquet(path: Path) -> bool:
    """Whether the file is Parquet, and not text. Anything else is an error."""
    if not stat.S_ISREG(path.stat().st_mode):
        raise CommandError(f"{path}: it is a folder or a stream; give one file")
    with path.open("rb") as file:
        start = file.read(4)
    if start in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        raise CommandError(f"{path}: it is a workbook or an archive; save the table as CSV")
    return start == b"PAR1"


def names_in(source: Source, lists: list[str]) -> list[str]:
    """The columns that an option names. A name that holds a comma is given on its own."""
    known = dict.fromkeys(column.name for column in source.fields)
    names = [n.strip() for each in lists for n in ([each] if each in known else each.split(","))]
    for name in names:
        if name not in known:
            raise UsageError(f"{source.path} has no column {name!r}; {choices(name, known)}")
    return names


def is_empty(source: Source, column: Field) -> bool:
    """Whether every cell is blank."""
    if column.type != WORDS:
        return column.key in source.empty_keys
    return not source.ask(f"SELECT 1 FROM cells WHERE {source.text(column)} IS NOT NULL LIMIT 1")


def read(source: Source, wanted: Mapping[str, str | None], is_fitted: bool) -> Table:
    """The `wanted` columns, each as the given type or else as DuckDB finds it."""
    by_name = {column.name: column for column in source.fields}
    columns = [by_name[name] for name in wanted]
    types = {c.name: _settled(source, c, wanted[c.name], is_fitted) for c in columns}
    origin, parsed = "cells", {}
    if source.reader is not None:
        parsed = {c.key: kind for c in columns if (kind := _parsed_as(c, types[c.name])) != WORDS}
        origin = _csv.values(source, parsed) if parsed else origin
    picked = ", ".join(_converted(source, c, types[c.name], c.key in parsed) for c in columns)
    values = pa.table(source.database.sql(f"SELECT {picked} FROM {origin}"))
    if len(values) != source.n_rows:
        raise source.fault("the file changed while it was being read")
    is_filled = np.zeros(len(values), bool)
    for cells in values.columns:
        is_filled |= ~blanks(cells)
    if not is_filled.any():
        raise source.fault("the columns to use are blank in every row")
    values = values if is_filled.all() else values.filter(is_filled)
    return Table(source, values.rename_columns(list(wanted)), is_filled, types)


def blanks(cells: Any) -> Array:
    """Which cells of an Arrow column are blank."""
    return np.asarray(cells.is_null(nan_is_null=True).to_numpy(), bool)


def _settled(source: Source, column: Field, wanted: str | None, is_fitted: bool) -> str:
    """The type to read a column as, once it is clear that this loses nothing."""
    if wanted == WORDS:
        return WORDS
    if column.type not in TYPES:
        raise source.fault(
            f"column {column.name!r} holds {column.type}, which no method takes; pass "
            f"{option('ignore', column.name)} or {option('kind', column.name + '=nominal')}"
        )
    if column.is_numeric:
        _checks.check_numbers(source, column)
    elif column.type in (DATES, TIMESTAMPS):
        _checks.check_dates(source, column)
    elif column.type == WORDS and wanted is None:
        _checks.check_words(source, column)

    if wanted is None or wanted == column.type or (wanted == MEASURES and column.type != WORDS):
        return column.type
    if wanted in (NUMBERS, WHOLE_NUMBERS):
        if column.is_numeric:
            return column.type
        wanted = NUMBERS
    if {wanted, column.type} == {DATES, TIMESTAMPS}:
        return wanted
    candidates = [NUMBERS, DATES, TIMESTAMPS, TIMES] if wanted == MEASURES else [wanted]
    if column.type == WORDS or is_empty(source, column):
        has_times = source.first(column, "contains(cell, ':')")
        for kind in candidates:
            if not (kind == DATES and has_times) and not _checks.first_misfit(source, column, kind):
                return kind
    if wanted == MEASURES:
        _checks.check_words(source, column)
        raise source.fault(
            f"column {column.name!r} holds words; to rank them, give them from lowest to highest "
            f"with {option('order', column.name + '=LOW,HIGH')}"
        )
    if column.type in (WORDS, WHOLE_NUMBERS, NUMBERS) or wanted not in (DATES, TIMESTAMPS, ZONED):
        raise _checks.misfit(source, column, wanted, is_fitted)
    raise source.fault(
        f"column {column.name!r} holds {TYPES[column.type]}, where the model has {TYPES[wanted]}"
    )


def _parsed_as(column: Field, kind: str) -> str:
    """The type that the reader is asked for, which is then cast to `kind`."""
    if kind == WORDS or (kind == BOOLEANS and column.type == WORDS):
        return WORDS
    # Dates and timestamps each have their own format.
    return column.type if column.type in (DATES, TIMESTAMPS) else kind


def _converted(source: Source, column: Field, kind: str, is_parsed: bool) -> str:
    from_text = kind == WORDS or (column.type == WORDS and not is_parsed)
    return f"CAST({source.text(column) if from_text else column.key} AS {kind}) AS {column.key}"
