"""How each column was read, for the terminal and the report."""

from __future__ import annotations

import unicodedata
from collections.abc import Mapping
from typing import Any

import pyarrow.compute as pc

from coterie.cli import _checks, _reading, _terminal
from coterie.cli._errors import shown
from coterie.cli._reading import Table
from coterie.cli._source import DATES, TIMESTAMPS, TYPES, WORDS, Field

_DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs"}

#: A column of more words than this holds identifiers or free text.
_MOST_LEVELS = 1000


def heading(table: Table) -> str:
    """The file's size and form."""
    source = table.source
    rows = _terminal.counted(len(table.is_filled), "row")
    line = f"{rows}, {_terminal.counted(len(source.fields), 'column')}, "
    if source.reader is None:
        line += "Parquet"
    else:
        delimiter = source.reader["delim"]
        line += f"separated by {_DELIMITERS.get(delimiter, repr(delimiter))}"
    if empty := len(table.is_filled) - len(table.values):
        line += f"; no label for {_terminal.counted(empty, 'blank row')}"
    return line


def columns(table: Table, kinds: Mapping[str, Any], left_out: Mapping[str, str]) -> list[list[str]]:
    """A header, and a row for each column of the file."""
    rows = [["column", "read as", "blanks", "values"]]
    for column in table.source.fields:
        if column.name in left_out:
            rows.append([column.name, "left out", "", left_out[column.name]])
            continue
        cells, read_as = table.values[column.name], _read_as(table, column)
        if kind := kinds.get(column.name):
            read_as += f", {' < '.join(kind) if isinstance(kind, list) else _named(kind)}"
        blanks = int(_reading.blanks(cells).sum())
        rows.append([column.name, read_as, f"{blanks:,}", _values(cells, table.types[column.name])])
    return rows


def warn_of_respellings(table: Table) -> None:
    """Warns of words that differ only in case, width or a full stop, as they count as different."""
    for name in (name for name, kind in table.types.items() if kind == WORDS):
        levels = table.values[name].drop_null().unique()
        seen: dict[str, str] = {}
        for word in levels.to_pylist() if len(levels) <= _MOST_LEVELS else ():
            first = seen.setdefault(
                unicodedata.normalize("NFKC", word).casefold().rstrip("."), word
            )
            if first != word:
                _terminal.remark(
                    f"warning: in column {name!r}, {shown(first)} and {shown(word)} count as "
                    "different words"
                )
                break


def _named(kind: str | tuple[str, str]) -> str:
    return kind if isinstance(kind, str) else ":".join(kind)


def _read_as(table: Table, column: Field) -> str:
    kind = table.types[column.name]
    first = table.values[column.name][0].as_py() if kind == WORDS else ""
    if (first is None or first.isdigit()) and _checks.holds_codes(table.source, column):
        return "codes with leading zeros"
    form = table.source.formats.get(kind) if kind in (DATES, TIMESTAMPS) else None
    return f"{TYPES[kind]} ({form})" if form and not form.startswith("%Y-%m-%d") else TYPES[kind]


def _values(cells: Any, kind: str) -> str:
    if kind == WORDS:
        levels = cells.drop_null().unique()
        first = [each[:20] + "..." * (len(each) > 20) for each in levels[:4].to_pylist()]
        return ", ".join(first) + (f" and {len(levels) - 4:,} more" if len(levels) > 4 else "")
    ends = pc.min_max(cells)
    if not ends["min"].is_valid:
        return ""
    is_float = cells.type == "double"
    return " to ".join(
        f"{end.as_py():.10g}" if is_float else end.cast("string").as_py().replace(".000000", "")
        for end in (ends["min"], ends["max"])
    )
