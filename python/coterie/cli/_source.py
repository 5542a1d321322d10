"""A file that has been loaded into DuckDB, whatever its format."""

from __future__ import annotations

import functools
import glob
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import duckdb

from coterie.cli._errors import CommandError

WORDS, WHOLE_NUMBERS, NUMBERS, BOOLEANS = "VARCHAR", "BIGINT", "DOUBLE", "BOOLEAN"
DATES, TIMESTAMPS, ZONED, TIMES = "DATE", "TIMESTAMP", "TIMESTAMP WITH TIME ZONE", "TIME"

#: DuckDB's types that the methods take, and what users call them.
TYPES = {
    BOOLEANS: "yes or no",
    WHOLE_NUMBERS: "whole numbers",
    NUMBERS: "numbers",
    TIMES: "times of day",
    DATES: "dates",
    TIMESTAMPS: "dates and times",
    ZONED: "dates and times with a zone",
    WORDS: "words",
}


@dataclass(frozen=True)
class Options:
    """The reader's options. ``None`` means that the user has not said."""

    blank: list[str] | None = None
    decimal: str | None = None
    thousands: str | None = None
    date_format: str | None = None
    timestamp_format: str | None = None
    skip: int | None = None
    skip_last: int | None = None
    header_rows: int | None = None
    delimiter: str | None = None
    quote: str | None = None
    escape: str | None = None
    comment: str | None = None
    pad: bool | None = None
    encoding: str | None = None

    @property
    def blanks(self) -> list[str]:
        """Every spelling of a blank."""
        return ["", " ", *(self.blank or ())]


@dataclass(frozen=True)
class Field:
    """A column of the file."""

    #: Its name in SQL, which holds no text from the file.
    key: str
    #: Unique and never empty.
    name: str
    #: Its cell in the header.
    heading: str | None
    #: What DuckDB takes it for.
    type: str

    @property
    def is_numeric(self) -> bool:
        """Whether DuckDB takes it for numbers."""
        return self.type in (WHOLE_NUMBERS, NUMBERS)


@dataclass
class Source:
    """The table ``cells`` holds the file's cells as they are, with ``rowid`` in their order."""

    path: Path
    database: duckdb.DuckDBPyConnection
    options: Options
    fields: list[Field]
    #: The call that reads a text file, up to its types. Absent for Parquet.
    reader: dict[str, Any] | None = None
    #: DuckDB's formats for `DATES` and `TIMESTAMPS`, where it has one.
    formats: dict[str, str] = field(default_factory=dict)

    def ask(self, query: str) -> list[tuple[Any, ...]]:
        """The rows of a query's answer."""
        return self.database.execute(query).fetchall()

    @property
    def n_rows(self) -> int:
        """The number of rows under the header."""
        return int(self.ask("SELECT count(*) FROM cells")[0][0])

    @functools.cached_property
    def empty_keys(self) -> set[str]:
        """The columns that are null throughout. One query, for a table can be very wide."""
        counts = self.ask("SELECT count(COLUMNS(*)) FROM cells")[0]
        return {column.key for column, n in zip(self.fields, counts, strict=True) if n == 0}

    def text(self, column: Field) -> str:
        """SQL for a column's cells without the spaces around them, and null for a blank."""
        cell = f"trim({column.key}::VARCHAR)"
        blanks = ", ".join(literal(blank.strip()) for blank in self.options.blanks)
        return f"(CASE WHEN {cell} NOT IN ({blanks}) THEN {cell} END)"

    def first(self, column: Field, condition: str) -> tuple[int, str] | None:
        """The first cell, with its row counted from 1, that meets a condition on ``cell``."""
        found = self.ask(
            f"SELECT at_row, cell FROM (SELECT rowid + 1 AS at_row, {self.text(column)} AS cell "
            f"FROM cells) WHERE cell IS NOT NULL AND ({condition}) ORDER BY at_row LIMIT 1"
        )
        return found[0] if found else None

    def fault(self, message: str) -> CommandError:
        """An error about this file."""
        return CommandError(f"{self.path}: {message}")


@contextmanager
def connect(threads: int | None) -> Iterator[duckdb.DuckDBPyConnection]:
    """A database in memory that downloads nothing and leaves no files."""
    settings: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "python_enable_replacements": False,
        "preserve_insertion_order": True,
        "temp_directory": "",
    }
    with duckdb.connect(config=settings | ({"threads": threads} if threads else {})) as database:
        database.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
        try:
            yield database
        except duckdb.Error as error:
            if isinstance(error, duckdb.InterruptException):
                raise KeyboardInterrupt from None
            raise CommandError(summary(error)) from None
        except RuntimeError as error:
            if "interrupted" in str(error):
                raise KeyboardInterrupt from None
            raise


def summary(error: duckdb.Error) -> str:
    """The cause in one of DuckDB's errors, without its advice on SQL."""
    return str(error).partition("\n")[0].split("Error: ", 1)[-1]


def literal(value: Any) -> str:
    """A value in SQL."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{literal(k)}: {literal(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    return "'" + value.replace("'", "''") + "'" if isinstance(value, str) else str(value)


def matches(pattern: str) -> str:
    """SQL for whether all of ``cell`` matches a regular expression."""
    return f"regexp_full_match(cell, {literal(pattern)})"


def call(function: str, arguments: dict[str, Any]) -> str:
    """SQL that calls one of DuckDB's readers on ``arguments["path"]``."""
    named = (f'"{k}" = {literal(v)}' for k, v in arguments.items() if k != "path" and v is not None)
    return f"{function}({', '.join([literal(arguments['path']), *named])})"


def exact_name(database: duckdb.DuckDBPyConnection, path: Path) -> str:
    """What makes DuckDB read this one file: it takes names for patterns and addresses."""
    pattern = glob.escape(str(path.absolute()))
    found = database.execute(f"FROM glob({literal(pattern)})").fetchall()
    if len(found) != 1 or not path.samefile(found[0][0]):
        raise CommandError(f"{path}: the reader takes this name for a pattern; rename the file")
    return pattern


def fields_of(headings: list[str | None], types: list[str]) -> list[Field]:
    """The columns, named by their headings as far as those tell them apart."""
    fields, taken = [], set()
    for at, (heading, found) in enumerate(zip(headings, types, strict=True)):
        name = stem = (heading or "").strip() or f"column{at + 1}"
        copies = 1
        while name in taken:
            copies += 1
            name = f"{stem}_{copies}"
        taken.add(name)
        fields.append(Field(f"c{at}", name, heading, found))
    return fields
