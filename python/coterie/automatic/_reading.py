"""Which columns of a table can tell clusters apart, and reading them a block at a time."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from coterie import _input
from coterie._tables import _cells, _table
from coterie._tables._table import Schema, Types
from coterie._types import Array

#: The cells that are encoded at a time.
_BLOCK = 2**21

#: With fewer rows, values can be all different, or consecutive, by chance.
_FEW_ROWS = 12

_KEY_WORDS = {"id", "uuid", "guid", "key", "zip", "zipcode", "postcode"}
_SERIAL_WORDS = {"no", "nr", "num", "number", "index", "idx", "row", "code", "unnamed"}

#: A number in text. One with a leading zero is a code.
_NUMERAL = re.compile(r"\s*[-+]?(0|[1-9]\d*)(?P<fraction>\.\d+)?\s*")

#: A column of numbers has at most this many kinds of stray word, in a fifth of its rows.
_STRAYS = 5


def words_in(name: Any) -> list[str]:
    """The words of a column's name, in lower case: ``customerID`` has two."""
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_A-Za-z]+", str(name))
    return [word.lower() for word in words]


def as_table(X: Any) -> Any:
    """A narwhals frame or an array."""
    if (frame := _input.as_frame(X)) is None:
        return _input.grid(X, keeps_objects=True)
    _input.check_shape(frame.shape)
    return frame


def names_of(table: Any) -> Array | None:
    """The names of the columns, if there are any."""
    return None if isinstance(table, np.ndarray) else _input.named(table, None)[1]


def _native(table: Any) -> Any:
    return table if isinstance(table, np.ndarray) else table.to_native()


@dataclass(frozen=True, eq=False)
class Reader:
    """The columns that are used."""

    schema: Schema
    #: Where they are in a table of the fitted `width`.
    places: Array
    width: int

    def blocks(self, X: Any, owner: str) -> Iterator[tuple[Array, Array]]:
        """Numbers and codes. A table with names need not have the columns that were left out."""
        table, places = as_table(X), self.places.tolist()
        n_rows = len(table)
        if self.schema.names is not None and names_of(table) is not None:
            table, places = _input.named(table, self.schema.names)[0], list(range(len(places)))
        else:
            _input.check_width(table.shape[1], self.width, owner)
        if not places:
            yield np.empty((n_rows, 0)), np.empty((n_rows, 0), np.int32)
            return
        schema, size = Schema(self.schema.columns, None), max(_BLOCK // len(places), 1)
        for start in range(0, len(table), size):
            try:
                yield schema.encode(_native(table[start : start + size][:, places]), owner)
            except (TypeError, ValueError):
                # The same error, with its row counted from the top.
                schema.encode(_native(table[: start + size][:, places]), owner)
                raise


def fit(
    table: Any, sample: Array, types: Types, ignore: Any
) -> tuple[Reader, tuple[Array, Array], dict[Any, str]]:
    """A reader, the numbers and codes of the rows in `sample`, and why columns are left out."""
    names, (n_rows, width) = names_of(table), table.shape
    labels = list(range(width)) if names is None else names.tolist()
    kinds, left_out = _table.wanted_kinds(types, labels), _ignored(ignore, labels)
    places = [at for at, label in enumerate(labels) if label not in left_out]
    if not places:
        raise ValueError("ignore names every column of X; leave at least one")

    def read(rows: Any) -> tuple[Reader, tuple[Array, Array], dict[Any, str]]:
        kept, columns, reasons = [], [], dict(left_out)
        unread = _cells.read(_native(rows[:, places])).columns
        for at in places:
            with _table.blaming(labels[at]):
                cells = next(unread)
                why = _why_useless(labels[at], cells, n_rows, kinds[at] is not None)
            if why:
                reasons[labels[at]] = why
            else:
                kept.append(at)
                columns.append(_without_unused(cells))
        used = np.fromiter((labels[at] for at in kept), object)
        source = _cells.Source(iter(columns), (len(rows), len(kept)), used)
        schema, numbers, codes = Schema.of_source(source, [kinds[at] for at in kept])
        schema = Schema(schema.columns, None if names is None else used)
        return Reader(schema, np.array(kept, np.intp), width), (numbers, codes), reasons

    if len(sample) == n_rows:
        return read(table)
    try:
        return read(table[sample])
    except (TypeError, ValueError):
        # The same error, with its row counted in the whole table.
        read(table)
        raise


def _without_unused(cells: _cells.Cells) -> _cells.Cells:
    if isinstance(cells, _cells.Words) and cells.origin != "ordered":
        return cells.keeping()
    return cells


def _ignored(ignore: Any, labels: list[Any]) -> dict[Any, str]:
    is_many = isinstance(ignore, Iterable) and not isinstance(ignore, str)
    listed = list(ignore) if is_many else [] if ignore is None else [ignore]
    if unknown := [label for label in listed if label not in labels]:
        raise ValueError(f"ignore names the columns {unknown}, which X does not have")
    return {label: "ignored on request" for label in labels if label in listed}


def _why_useless(name: Any, cells: _cells.Cells, n_rows: int, is_typed: bool) -> str | None:
    """A column whose kind the user gave is never taken for an identifier."""
    if isinstance(cells, _cells.Words) and cells.origin == "objects":
        cells = _cells.measured(cells) or cells
    if isinstance(cells, _cells.Words):
        values = cells.codes[cells.codes != _cells.BLANK]
    else:
        values = cells.floats() if isinstance(cells, _cells.Numbers) else cells.values
        values = values[~np.isnan(values)]
    distinct = np.unique(values)
    if len(distinct) < 2 and not np.isinf(distinct).any():
        scope = "" if len(cells[0]) == n_rows else " in the sample"
        return ("constant" if len(distinct) else "blank") + scope
    if is_typed or isinstance(cells, _cells.Times):
        return None
    words = words_in(name) or [""]
    if words[-1] in _KEY_WORDS or words[0] == "id":
        return "an identifier, by its name"
    if isinstance(cells, _cells.Words):
        _refuse_numbers_in_text(cells)
        # Numbers with a stray word among them are an error, which the schema reports.
        is_text = not any(map(_cells.is_number, cells.levels)) or cells.origin != "objects"
        is_varied = len(distinct) > max(len(values) / 2, _FEW_ROWS / 2)
        return "an identifier or free text: most values differ" if is_text and is_varied else None
    # Minutes on the phone are a measurement.
    if words[-1] == "phone" and distinct[len(distinct) // 2] >= 1e5:
        return "an identifier, by its name"
    if len(values) < _FEW_ROWS or len(distinct) < len(values) or values.dtype.kind == "b":
        return None
    if not np.isfinite(distinct).all() or (distinct != np.floor(distinct)).any():
        return None
    span = float(distinct[-1]) - float(distinct[0])
    # A sorted measurement rises too, but it has wide gaps between clusters or in its tails.
    is_even = np.diff(distinct.astype(float)).max() < 3 * np.log(len(values)) * span / len(values)
    is_serial = span < 1.2 * n_rows or (is_even and (values == distinct).all())
    if is_serial or words[-1] in _SERIAL_WORDS:
        return "an identifier: a serial number"
    return None


def _refuse_numbers_in_text(cells: _cells.Words) -> None:
    """One "?" in a file turns its column into text, whose order would silently be lost."""
    if cells.origin != "objects" or not all(isinstance(level, str) for level in cells.levels):
        return
    numerals = [_NUMERAL.fullmatch(level) for level in cells.levels]
    n_strays = numerals.count(None)
    if n_strays > _STRAYS or len(numerals) - n_strays <= _FEW_ROWS:
        return
    is_stray = cells.look_up([each is None for each in numerals], False, bool)
    advice = "convert the column to numbers, ignore it, or set its type to 'nominal'"
    if 0 < is_stray.mean() <= 0.2:
        word = cells.levels[cells.codes[is_stray.argmax()]]
        raise _cells.CellError(is_stray, f"is {word!r:.60}, among numbers held as text; {advice}")
    # Whole numbers alone are text on purpose, as codes are.
    if not n_strays and any(each and each["fraction"] for each in numerals):
        raise ValueError(f"holds numbers as text; {advice}")
