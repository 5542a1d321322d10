"""Loading a CSV or TSV file, and checking that no line was lost or taken for something else."""

from __future__ import annotations

import io
import itertools
import re
from collections import deque
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from coterie.cli import _source
from coterie.cli._errors import CommandError, shown
from coterie.cli._source import DATES, TIMESTAMPS, TYPES, WORDS, Options, Source, call, literal
from coterie.cli._terminal import counted

_TOTAL = r"(?i)(grand |sub)?(totals?|sum|average|mean):?"
_COMMA_NUMBER = r"[-+]?[\d.]*(,\d+)?"
_TOO_MANY = "quote any that hold the delimiter, or pass --skip N if the header is below line N"
_ENCODING = "name its encoding, as with --encoding cp1252 or --encoding utf-16"


def load(
    database: duckdb.DuckDBPyConnection, path: Path, options: Options, scratch: Path
) -> Source:
    """The file as text, and the types that DuckDB finds in all its rows."""
    is_copied = options.encoding or options.skip_last
    readable = _plain_copy(path, options, scratch / "table.csv") if is_copied else path
    quote = '"' if options.quote is None else options.quote
    # Left to guess these, DuckDB may take a row that begins with # for a comment.
    reader = {
        "path": _source.exact_name(database, readable),
        "delim": options.delimiter,
        "quote": quote,
        "escape": quote if options.escape is None else options.escape,
        "comment": options.comment or "",
        "skip": options.skip,
        "null_padding": options.pad,
        "parallel": False if options.pad else None,
        "hive_partitioning": False,
    }
    lines = _first_lines(readable, (options.skip or 0) + (options.header_rows or 0) + 100)
    if any("\0" in line for line in lines[:1]):
        raise CommandError(f"{path}: it is neither UTF-8 text nor Parquet; if text, {_ENCODING}")
    if lines and len(lines) < (options.skip or 0) + max(options.header_rows or 0, 1):
        raise CommandError(f"{path}: it has only {counted(len(lines), 'line')}; skip fewer")
    if not any(line.strip() for line in lines):
        raise CommandError(f"{path}: the file is empty")
    # An empty line is no header.
    above = options.skip or 0
    above += sum(1 for _ in itertools.takewhile(lambda line: not line, lines[above:]))
    if options.skip is not None or options.header_rows is not None:
        reader["skip"] = above
    try:
        source, has_header = _sniffed(database, path, options, reader, above, lines)
    except (duckdb.InvalidInputException, duckdb.ConversionException) as error:
        raise CommandError(f"{path}: {_explain(database, reader, error)}") from None
    if source.n_rows == 0:
        raise source.fault("there are no rows under the header")
    _check_split(source, reader)
    if options.header_rows is None:
        _check_title(source, lines, above)
        _check_header(source, has_header)
    if options.skip_last is None:
        _check_totals(source)
    return source


def values(source: Source, types: dict[str, str]) -> str:
    """SQL that reads the file with these types, by key. Other columns are text."""
    assert source.reader is not None
    columns = {column.key: types.get(column.key, WORDS) for column in source.fields}
    formats = {
        "dateformat": source.formats.get(DATES),
        "timestampformat": source.formats.get(TIMESTAMPS),
    }
    return call(
        "read_csv", source.reader | _spelling(source.options) | formats | {"columns": columns}
    )


def _spelling(options: Options) -> dict[str, Any]:
    return {
        "nullstr": [blank for blank in options.blanks if blank != options.delimiter],
        "decimal_separator": options.decimal,
        "thousands": options.thousands or None,
        "dateformat": options.date_format,
        "timestampformat": options.timestamp_format,
    }


def _sniffed(
    database: duckdb.DuckDBPyConnection,
    path: Path,
    options: Options,
    reader: dict[str, Any],
    above: int,
    lines: list[str],
) -> tuple[Source, bool]:
    header_rows = 1 if options.header_rows is None else options.header_rows
    body = {"skip": above + max(header_rows - 1, 0), "header": header_rows > 0}
    # From a sample, a late 1.5 among whole numbers would be rounded.
    sniffer = reader | _spelling(options) | {"sample_size": -1, "auto_type_candidates": list(TYPES)}
    delimiter, skipped, has_header, columns, dates, timestamps = database.execute(
        "SELECT Delimiter, SkipRows, HasHeader, Columns, DateFormat, TimestampFormat "
        f"FROM {call('sniff_csv', sniffer | ({} if options.header_rows is None else body))}"
    ).fetchall()[0]
    if skipped > body["skip"]:
        if delimiter == "," and all(re.fullmatch(_COMMA_NUMBER, x) for x in lines[above + 1 :]):
            raise CommandError(
                f"{path}: line {skipped + 1}, {shown(lines[skipped])}, was split at its comma; if "
                "that marks decimals, pass --delimiter ';' --decimal , or if the table begins "
                f"there, --skip {skipped}"
            )
        raise CommandError(
            f"{path}: line {above + 1}, {shown(lines[above])}, has not the {len(columns)} cells of "
            f"line {skipped + 1}; if the table begins there, pass --skip {skipped}, "
            "or else give every line the same number of cells"
        )
    texts = {f"c{at}": WORDS for at in range(len(columns))}
    exact = reader | {"delim": delimiter, "auto_detect": False, "columns": texts}
    headings: list[str | None] = [None] * len(columns)
    if header_rows:
        top = call("read_csv", exact | {"skip": above, "header": False})
        headings = list(next(iter(database.execute(f"FROM {top} LIMIT 1").fetchall()), headings))
    database.execute(f"CREATE TABLE cells AS FROM {call('read_csv', exact | body)}")
    fields = _source.fields_of(headings, [column["type"] for column in columns])
    found = {
        DATES: options.date_format or dates,
        TIMESTAMPS: options.timestamp_format or timestamps,
    }
    formats = {kind: form for kind, form in found.items() if form}
    return Source(path, database, options, fields, exact | body, formats), has_header


def _text(path: Path, encoding: str, errors: str) -> io.TextIOWrapper:
    """The file's text, unpacked if its name ends in .gz or .zst."""
    return io.TextIOWrapper(pa.input_stream(path.absolute()), encoding, errors, newline="")


def _first_lines(path: Path, count: int) -> list[str]:
    """For messages to quote."""
    with _text(path, "utf-8-sig", "replace") as text:
        try:
            return [line.rstrip("\r\n") for line in itertools.islice(text, count)]
        except OSError as error:
            raise CommandError(f"{path}: {error}") from None


def _plain_copy(path: Path, options: Options, copy: Path) -> Path:
    """In UTF-8 and without the last lines: DuckDB has few encodings and no option for a footer."""
    encoding, held = options.encoding or "utf-8", deque[str]()
    with _text(path, encoding, "strict") as text, copy.open("w", -1, "utf-8", newline="") as out:
        try:
            for line in text:
                if held and not line.strip("\r\n"):
                    held[-1] += line
                    continue
                held.append(line)
                if len(held) > max(options.skip_last or 0, 1):
                    out.write(held.popleft())
            out.writelines(() if options.skip_last else held)
        except UnicodeError:
            raise CommandError(f"{path}: the text is not {encoding}; {_ENCODING}") from None
    return copy


def _explain(
    database: duckdb.DuckDBPyConnection, reader: dict[str, Any], error: duckdb.Error
) -> str:
    if "sniffing" in str(error):
        error = _first_bad_line(database, reader) or error
    message = str(error)
    line = re.search(r"CSV Error on Line: (\d+)", message)
    place = f"line {line[1]}" if line else "a line"
    if text := re.search(r"Original Line: ([^\r\n]+)", message):
        place += f", {shown(text[1])},"
    if "Invalid unicode" in message:
        return f"{place} is not UTF-8; {_ENCODING}"
    if cells := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", message):
        if int(cells[2]) > int(cells[1]):
            return f"{place} has more than {counted(int(cells[1]), 'cell')}; {_TOO_MANY}"
        return (
            f"{place} has {cells[2]} of {cells[1]} cells; pass --pad to fill it with blanks, or "
            "--skip N, --skip-last N or --comment MARK for lines that are no rows"
        )
    if "unterminated quote" in message:
        return f"{place} has a stray quote; mend it, or pass --quote '' or --escape '\\'"
    if "sniffing" in message or "state machine" in message:
        return (
            "the lines do not make a table; look for a stray quote or mixed line endings, or pass "
            "--delimiter, --quote, --escape, --skip or --pad"
        )
    return _source.summary(error)


def _first_bad_line(
    database: duckdb.DuckDBPyConnection, reader: dict[str, Any]
) -> duckdb.Error | None:
    """DuckDB names a bad line only once it knows the dialect of the good ones."""
    try:
        lenient = call("sniff_csv", reader | {"ignore_errors": True})
        query = f"SELECT Delimiter, len(Columns) FROM {lenient}"
        delimiter, width = database.execute(query).fetchall()[0]
        texts = {f"c{at}": WORDS for at in range(width)}
        exact = {"delim": delimiter, "auto_detect": False, "header": False, "columns": texts}
        database.execute(
            f"SELECT count(COLUMNS(*)) FROM {call('read_csv', reader | exact)}"
        ).fetchall()
    except duckdb.InvalidInputException as error:
        return error
    return None


def _check_split(source: Source, reader: dict[str, Any]) -> None:
    """If lines differ in length, DuckDB falls back on one column of whole lines."""
    only, *others = source.fields
    if others or only.type != WORDS:
        return
    if not (found := source.first(only, r"regexp_matches(cell, '[,;|\t ]')")):
        return
    if error := _first_bad_line(source.database, reader):
        raise source.fault(_explain(source.database, reader, error))
    if source.options.delimiter is None:
        raise source.fault(
            f"row {found[0]}, {shown(found[1])}, was read as one cell; name the mark between "
            "cells with --delimiter, and pass --skip N if N lines stand above the header"
        )


def _check_title(source: Source, lines: list[str], above: int) -> None:
    """A title fills few cells. The first column may lack a name, as an index often does."""
    unnamed = [column for column in source.fields[1:] if not (column.heading or "").strip()]
    if not (gap := next((column for column in unnamed if source.first(column, "true")), None)):
        return
    row, cell = source.first(gap, "true") or (0, "")
    line = next((at for at in range(above + 1, len(lines)) if cell in lines[at]), above + row)
    raise source.fault(
        f"line {above + 1}, {shown(lines[above])}, was taken for the header, but has no name for "
        f"{gap.name}; if it is a title and the header is line {line + 1}, pass --skip {line}, or "
        "if it is the header, --header-rows 1"
    )


def _check_header(source: Source, has_header: bool) -> None:
    """DuckDB takes the first line for a header whenever its types leave room for doubt."""
    remedy = "pass --header-rows 0 if the file has no header, or --header-rows 1 if it has"
    named = [column for column in source.fields if column.heading]
    numbers = [c for c in named if c.is_numeric and re.fullmatch(r"[-+]?[\d.,]*\d", c.name)]
    if numbers or not has_header:
        column = (numbers or [c for c in named if c.type != WORDS] or source.fields)[0]
        raise source.fault(
            f"the header's {shown(column.heading)} is like the cells under it; {remedy}"
        )
    if all(column.type == WORDS for column in named):
        copies = [found for c in named if (found := source.first(c, f"cell = {literal(c.name)}"))]
        if copies and 2 * len(copies) >= len(named):
            row, cell = copies[0]
            raise source.fault(
                f"the header's {shown(cell)} comes again in row {row}; delete that row if it is a "
                f"copy of the header, or else {remedy}"
            )


def _check_totals(source: Source) -> None:
    words = [column for column in source.fields[:3] if column.type == WORDS]
    filled = f"coalesce({', '.join(column.key for column in source.fields)}) IS NOT NULL"
    last = source.ask(f"SELECT max(rowid) + 1 FROM cells WHERE {filled}")[0][0]
    for column in words:
        found = source.first(column, _source.matches(_TOTAL))
        if found and found[0] == last:
            raise source.fault(
                f"row {last}, column {column.name!r} is {shown(found[1])}; pass --skip-last "
                f"{source.n_rows - last + 1} if it sums up the others, or --skip-last 0 to keep it"
            )
