"""Writing the file's own rows, with their labels."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa

from coterie._types import Array
from coterie.cli import _terminal
from coterie.cli._errors import UsageError
from coterie.cli._reading import Table
from coterie.cli._source import Source, literal

_FORMATS = {".csv": "csv", ".txt": "csv", ".tsv": "tsv", ".tab": "tsv", ".parquet": "parquet"}

# A spreadsheet runs what begins with one of these signs. A signed number or a dash is harmless.
_FORMULA = literal(r"^[\s\pZ]*[-+=@\x{FF0B}\x{FF0D}\x{FF1D}\x{FF20}]")
_HARMLESS = literal(r"\s*([-+]\p{Sc}?[\d.,'\pZ]*([eE][-+]?\d+)?[%\p{Sc}]?|-+|(?i:-inf(inity)?))\s*")


def format_of(path: Path) -> str:
    """The format that a name asks for."""
    suffix = Path(path.name.removesuffix(".gz")).suffix.lower()
    if suffix not in _FORMATS or path.name.lower().endswith(".parquet.gz"):
        raise UsageError(f"--output {path} must end in .csv, .tsv, .csv.gz, .tsv.gz or .parquet")
    return _FORMATS[suffix]


def check_label_column(source: Source, name: str) -> None:
    """Fails if the labels would hide a column."""
    if not name.strip() or name.lower() in (column.name.lower() for column in source.fields):
        raise UsageError(
            f"the labels cannot be called {name!r} beside the columns of {source.path}; "
            "give a new name with --label-column"
        )


def write(table: Table, labels: Array, path: Path, name: str, keeps_formulas: bool) -> None:
    """Writes every row in its place. One that is blank throughout has a blank label."""
    source, kind = table.source, format_of(path)
    spread = np.zeros(len(table.is_filled), np.int32)
    spread[table.is_filled] = labels
    source.database.register("labels", pa.table({"label": pa.array(spread, mask=~table.is_filled)}))
    rows = "cells POSITIONAL JOIN labels"
    if kind == "parquet":
        keys = [*(column.key for column in source.fields), "label"]
        names = [*(column.name for column in source.fields), name]
        quoted = ('"' + each.replace('"', '""') + '"' for each in names)
        picked = ", ".join(f"{key} AS {each}" for key, each in zip(keys, quoted, strict=True))
        query, settings = f"SELECT {picked} FROM {rows}", "FORMAT parquet"
    else:
        query = _as_text(source, rows, name, keeps_formulas)
        has_semicolons = source.reader is not None and source.reader["delim"] == ";"
        delimiter = "\t" if kind == "tsv" else ";" if has_semicolons else ","
        settings = f"FORMAT csv, HEADER false, DELIMITER {literal(delimiter)}"
    source.database.execute(f"COPY ({query}) TO {literal(str(path))} ({settings})")


def _as_text(source: Source, rows: str, name: str, keeps_formulas: bool) -> str:
    """The header goes as a row, for DuckDB would rename repeated and empty headings."""
    cells = {column.key: f"{column.key}::VARCHAR" for column in source.fields}
    headings = [*(column.heading for column in source.fields), name]
    headings = [] if source.options.header_rows == 0 else headings
    if not keeps_formulas:
        headings, count = _guard_headings(source, headings)
        if count := count + _guard_cells(source, cells):
            _terminal.remark(
                f"put ' before {_terminal.counted(count, 'cell')} that a spreadsheet would run as "
                "a formula; --keep-formulas or Parquet leaves them as they are"
            )
    query = f"SELECT {', '.join(cells.values())}, label::VARCHAR FROM {rows}"
    header = ", ".join("NULL" if each is None else literal(each) for each in headings)
    return f"SELECT {header} UNION ALL {query}" if header else query


def _is_formula(cell: str) -> str:
    return f"regexp_matches({cell}, {_FORMULA}) AND NOT regexp_full_match({cell}, {_HARMLESS})"


def _formulas_among(source: Source, texts: Iterable[str | None]) -> set[str]:
    listed = literal([text for text in texts if text])
    query = f"FROM unnest({listed}::VARCHAR[]) AS texts(cell) WHERE {_is_formula('cell')}"
    return {cell for (cell,) in source.ask(query)}


def _guard_headings(source: Source, headings: list[str | None]) -> tuple[list[str | None], int]:
    risky = _formulas_among(source, headings)
    guarded = [f"'{each}" if each in risky else each for each in headings]
    return guarded, sum(each in risky for each in headings)


def _guard_cells(source: Source, cells: dict[str, str]) -> int:
    """Changes the SQL of the columns that hold formulas, and counts those."""
    has_risky_blanks = bool(_formulas_among(source, source.options.blanks))
    keys = [c.key for c in source.fields if has_risky_blanks or not c.is_numeric]
    tallies = ", ".join(f"count(*) FILTER ({_is_formula(cells[key])})" for key in keys)
    counts = source.ask(f"SELECT {tallies} FROM cells")[0] if keys else ()
    for key in itertools.compress(keys, counts):
        cell = cells[key]
        cells[key] = f"CASE WHEN {_is_formula(cell)} THEN '''' || {cell} ELSE {cell} END"
    return int(sum(counts))
