"""Loading a Parquet file."""

from __future__ import annotations

import re
from pathlib import Path

import duckdb

from coterie.cli import _source
from coterie.cli._errors import CommandError
from coterie.cli._source import NUMBERS, TIMESTAMPS, WHOLE_NUMBERS, WORDS, Options, Source

_ALIKE = {
    WHOLE_NUMBERS: r"U?(TINYINT|SMALLINT|INTEGER)",
    NUMBERS: r"UBIGINT|U?HUGEINT|FLOAT|DECIMAL\([\d, ]*\)",
    TIMESTAMPS: r"TIMESTAMP_[MN]?S",
    _source.TIMES: r"TIME_NS",
    WORDS: r'UUID|"NULL"|ENUM\(.*\)',
}


def load(database: duckdb.DuckDBPyConnection, path: Path, options: Options) -> Source:
    """The file, with the types that it declares."""
    name = _source.exact_name(database, path)
    reader = _source.call("read_parquet", {"path": name, "hive_partitioning": False})
    try:
        columns = database.execute(f"DESCRIBE FROM {reader}").fetchall()
        fields = _source.fields_of([c[0] for c in columns], [_nearest(c[1]) for c in columns])
        keys = ", ".join(column.key for column in fields)
        database.execute(f"CREATE TABLE cells AS FROM {reader} AS file({keys})")
    except duckdb.InterruptException:
        raise
    except duckdb.Error as error:
        raise CommandError(f"{path}: unreadable as Parquet: {_source.summary(error)}") from None
    return Source(path, database, options, fields)


def _nearest(declared: str) -> str:
    return next((to for to, alike in _ALIKE.items() if re.fullmatch(alike, declared)), declared)
