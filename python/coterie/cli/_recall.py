"""How a model's columns were read, kept with it so that new rows are read alike."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import Any

from coterie._base import Estimator
from coterie._tables._table import Column, Schema
from coterie.cli import _terminal
from coterie.cli._errors import CommandError, shown
from coterie.cli._reading import Table
from coterie.cli._source import DATES, TIMESTAMPS, TYPES, WORDS, Options

_FORMATS = {DATES: "date_format", TIMESTAMPS: "timestamp_format"}
_SPELLINGS = ("decimal", "thousands", *_FORMATS.values())


def remember(model: Any, table: Table, used: list[str]) -> None:
    """Notes the types of the `used` columns and the spelling of values, but not the layout."""
    source, types = table.source, {name: table.types[name] for name in used}
    spelling = {name: getattr(source.options, name) for name in ("decimal", "thousands")}
    for kind, form in source.formats.items():
        if kind in types.values() and not form.startswith("%Y-%m-%d"):
            spelling[_FORMATS[kind]] = form
    model._read_as = {"types": types, "blank": source.options.blank or [], "spelling": spelling}


def _noted(model: Any) -> dict[str, Any]:
    """The note, which comes from a file and goes into queries."""
    note: dict[str, Any] = model._read_as or {"types": {}, "blank": [], "spelling": {}}
    match note:
        case {"types": dict(kinds), "blank": list(blank), "spelling": dict(spelling)} if (
            all(isinstance(kind, str) and kind in TYPES for kind in kinds.values())
            and all(isinstance(text, str) for text in blank)
            and all(
                name in _SPELLINGS and isinstance(v, str | None) for name, v in spelling.items()
            )
        ):
            return note
    raise CommandError("the model's record of how its columns were read is not valid; fit it again")


def options(model: Any, given: Options) -> Options:
    """The given options, and the fit's where none are given."""
    note = _noted(model)
    spelling, blank = dict(note["spelling"]), [*note["blank"], *(given.blank or ())]
    if given.decimal is not None or given.thousands is not None:
        spelling |= {"decimal": None, "thousands": None}
    unsaid = {name: value for name, value in spelling.items() if getattr(given, name) is None}
    return dataclasses.replace(given, blank=blank, **unsaid)


def types(model: Any) -> dict[str, str | None] | None:
    """The columns that the model needs, with their types where known; ``None`` if unnamed."""
    if not hasattr(model, "feature_names_in_"):
        return None
    noted = _noted(model)["types"]
    # A model from Python has no note, but it knows which columns held words.
    words = {c.name for c in _columns(model) if any(isinstance(level, str) for level in c.levels)}
    names = model.feature_names_in_.tolist()
    used = [name for name in names if name not in getattr(model, "left_out_", {})]
    if not used:
        return dict.fromkeys(names, WORDS)
    return {name: noted.get(name, WORDS if name in words else None) for name in used}


def warn_of_new_words(model: Any, table: Table) -> None:
    """Warns of words that the fit did not see, which are often old ones in a new spelling."""
    levels = {column.name: set(column.levels) for column in _columns(model)}
    for name in (name for name, kind in table.types.items() if kind == WORDS and name in levels):
        words = table.values[name].drop_null().unique().to_pylist()
        if new := [word for word in words if word not in levels[name]]:
            _terminal.remark(
                f"warning: column {name!r} has {_terminal.counted(len(new), 'word')} that the "
                f"model does not know, such as {shown(new[0])}"
            )


def _columns(state: Any) -> Iterator[Column]:
    if isinstance(state, Schema):
        yield from (column for column in state.columns if isinstance(column.levels, list))
    elif isinstance(state, Estimator):
        for part in vars(state).values():
            yield from _columns(part)
    elif dataclasses.is_dataclass(state):
        for field in dataclasses.fields(state):
            yield from _columns(getattr(state, field.name))
    elif isinstance(state, tuple):
        for part in state:
            yield from _columns(part)
