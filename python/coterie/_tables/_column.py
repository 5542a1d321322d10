"""One fitted column: its kind, and how its cells become numbers or codes.

Errors here are the rest of a sentence, which `_table` begins with the column's name.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from coterie._tables import _cells
from coterie._tables._cells import BLANK, CellError, Cells, Numbers, Times, Words
from coterie._tables._clock import Clock
from coterie._types import Array

#: The code of a level that the fit did not see.
UNSEEN = -2

NUMERIC_KINDS = ("interval", "ratio", "ratio_rank", "ordinal")
CODED_KINDS = ("nominal", "nominal_indicators", "symmetric_binary", "asymmetric_binary")

#: Jaccard's kind, which users do not name: a number is present unless it is 0, and words are
#: indicators.
NONZERO = "nonzero"

_MAX_MAGNITUDE = 1e100

# Where a column is asymmetric, these need not be told apart by the user.
_PRESENT = {"1", "y", "yes", "t", "true", "p", "positive", "present"}
_ABSENT = {"0", "n", "no", "f", "false", "negative", "absent"}


@dataclass(frozen=True, eq=False)
class Column:
    """What a fit remembers of a column."""

    #: Its label, or its place in a table without names.
    name: Any
    kind: str
    #: Sorted if nominal, in their order if ranked, and absent then present if asymmetric.
    levels: Any = ()
    #: Present if the cells are times, which then count as their seconds, in `levels` too.
    clock: Clock | None = None
    #: Whether the fit saw only blanks, so that there is nothing to compare a new value with.
    is_empty: bool = False

    @property
    def is_numeric(self) -> bool:
        """Whether it is encoded as numbers, and not as codes."""
        return self.kind in NUMERIC_KINDS

    @functools.cached_property
    def _places(self) -> dict[Any, int]:
        return {level: at for at, level in enumerate(self.levels)}

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_places"}

    def encode(self, cells: Cells, out: Array, unranked: float = np.nan) -> None:
        """Writes numbers or codes. `unranked` stands for a word outside an ordinal's order."""
        if self.is_empty:
            out[:] = np.nan if self.is_numeric else BLANK
        elif self.kind == NONZERO:
            values = _numbers(cells, None)
            out[:] = np.where(np.isnan(values), BLANK, values != 0)
        elif self.is_numeric and not isinstance(self.levels, list):
            out[:] = _numbers(cells, self.clock)
            check_numbers(out, is_ratio=self.kind == "ratio")
            if self.kind == "ratio":
                np.log(out, out=out)
            elif self.kind != "interval":
                ranks = np.interp(out, self.levels, np.arange(len(self.levels)))
                np.copyto(out, ranks, where=~np.isnan(out))
        else:
            if isinstance(cells, Times) and not self.clock and not is_empty(cells):
                _check_levels_are_times(self.levels)
            words = _words(cells, self.clock)
            unseen, blank = (unranked, np.nan) if self.is_numeric else (UNSEEN, BLANK)
            places = self._places
            codes = [places.get(level, unseen) for level in words.levels]
            words.look_up(codes, blank, out.dtype, out)

    def decode(self, encoded: Array) -> list[Any]:
        """The values that numbers or codes stand for; a rank gives the nearest level."""
        if self.kind in ("interval", "ratio"):
            values = (np.exp(encoded) if self.kind == "ratio" else encoded).tolist()
        else:
            levels = self.levels.tolist() if isinstance(self.levels, np.ndarray) else self.levels
            places = np.where(np.isfinite(encoded), np.rint(encoded), BLANK).astype(int).tolist()
            values = [levels[at] if 0 <= at < len(levels) else None for at in places]
        return self.clock.values(np.array(values, float)) if self.clock else list(values)


def fit(name: Any, cells: Cells, wanted: Any) -> tuple[Column, Cells]:
    """A column of the `wanted` kind, or else the inferred one, and its cells in a handy form."""
    if isinstance(wanted, list):
        return Column(name, "ordinal", _given_order(_words(cells, None), wanted)), cells
    kind, present = wanted if isinstance(wanted, tuple) else (wanted, None)
    if isinstance(cells, Words):
        if cells.origin == "ordered" and kind in (None, "ordinal"):
            return Column(name, "ordinal", cells.levels), cells
        if cells.origin == "category":
            kind = kind or "nominal"
        found = _cells.measured(cells)
        if found is None and kind is None:
            check_not_mixed(cells)
        # As floats, long whole numbers that are only labels would merge.
        if isinstance(found, Times) or (found is not None and kind not in CODED_KINDS):
            cells = found
    kind = kind or _inferred_kind(cells)
    if kind == NONZERO:
        if isinstance(cells, Numbers):
            return Column(name, kind, [False, True]), cells
        kind = "nominal_indicators"
    clock = Clock.of(cells) if isinstance(cells, Times) else None
    if kind == "ratio" and clock and clock.form in ("date", "datetime"):
        raise ValueError("holds dates, which have no logarithm; use 'ratio_rank' or 'interval'")
    column = Column(name, kind, (), clock)
    if kind in CODED_KINDS:
        words = _words(cells, clock)
        levels = in_order(words.used())
        if kind.endswith("binary") and len(levels) > 2:
            raise ValueError(f"has {len(levels)} values, too many for {kind!r}: {levels!r:.80}")
        if kind == "asymmetric_binary":
            levels = _absent_and_present(levels, present)
        return replace(column, levels=levels), cells if clock else words
    if kind == "ordinal" and isinstance(cells, Words):
        raise ValueError(
            "holds words in no known order; give its levels from lowest to highest, "
            f"as in types={{{name!r}: ['low', 'high']}}"
        )
    if is_empty(cells):
        return replace(column, is_empty=True), cells
    if kind in ("ordinal", "ratio_rank"):
        values = _numbers(cells, clock).astype(float)
        column = replace(column, levels=np.unique(values[~np.isnan(values)]))
    return column, cells


def _inferred_kind(cells: Cells) -> str:
    if isinstance(cells, Words):
        return "nominal"
    return "symmetric_binary" if cells.values.dtype.kind == "b" else "interval"


def is_empty(cells: Cells) -> bool:
    """Whether all are blank."""
    if isinstance(cells, Words):
        return bool(cells.codes.max() == BLANK)
    if isinstance(cells, Numbers) and cells.blank is not None and cells.blank.all():
        return True
    return bool(np.isnan(cells.values[0]) and np.isnan(cells.values).all())


def check_not_mixed(words: Words) -> None:
    """Numbers or dates with a stray "n/a" among them must not silently become so many words."""
    samples = {type(level): level for level in words.levels}.values()
    remedy = "; make it a blank, or set the column's type to 'nominal'"
    if any(map(_cells.is_number, samples)):
        raise _stray(words, _cells.is_number, f"numbers{remedy}")
    if any(map(_cells.is_time, samples)):
        if all(map(_cells.is_time, samples)):
            raise ValueError("mixes dates, times of day and durations")
        raise _stray(words, _cells.is_time, f"times{remedy}")


def _stray(words: Words, belongs: Callable[[Any], bool], expected: str) -> CellError:
    is_bad = words.look_up([not belongs(level) for level in words.levels], False, bool)
    value = words.levels[words.codes[is_bad.argmax()]]
    return CellError(is_bad, f"is {value!r:.60}, in a column of {expected}")


def _numbers(cells: Cells, clock: Clock | None) -> Array:
    if is_empty(cells):
        return np.full(len(cells[0]), np.nan)
    found = _cells.measured(cells.keeping()) if isinstance(cells, Words) else cells
    if found is None and isinstance(cells, Words) and not clock:
        raise _stray(cells, _cells.is_number, "numbers")
    if isinstance(found, Numbers) and not clock:
        return found.floats()
    holds = "numbers" if isinstance(found, Numbers) else "words"
    if isinstance(found, Times):
        holds = str(Clock(found.form, found.zone, 0))
        if clock and holds == str(clock):
            return clock.seconds(found)
    raise ValueError(f"holds {holds}, where {clock or 'numbers'} are expected")


def _words(cells: Cells, clock: Clock | None) -> Words:
    return _cells.distinct(Numbers(_numbers(cells, clock))) if clock else _cells.as_words(cells)


def _check_levels_are_times(levels: Any) -> None:
    """Dates that were text in the fit must not silently become so many unseen levels."""
    if len(levels) and not _cells.is_time(levels[0]):
        raise ValueError(f"holds times, where values such as {levels[0]!r:.60} are expected")


def check_numbers(values: Array, is_ratio: bool) -> None:
    """Fails on a ``float64`` that is out of range, or that has no logarithm but needs one."""
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    if low < -_MAX_MAGNITUDE or high > _MAX_MAGNITUDE:
        is_bad = np.abs(values) > _MAX_MAGNITUDE
        if np.isinf(value := values[is_bad.argmax()]):
            raise CellError(is_bad, f"is {value}inity; drop that row or replace the value")
        raise CellError(is_bad, f"is {value:g}, out of the range of ±1e100; rescale the data")
    if is_ratio and low <= 0:
        is_bad = values <= 0
        problem = "which has no logarithm; use the type 'ratio_rank' or 'interval'"
        raise CellError(is_bad, f"is {values[is_bad.argmax()]:g}, {problem}")


def in_order(levels: list[Any]) -> list[Any]:
    """An order that depends neither on the rows' nor on the library."""
    try:
        return sorted(levels)
    except TypeError:
        return sorted(levels, key=repr)


def _given_order(words: Words, order: list[Any]) -> list[Any]:
    if len(known := set(order)) < len(order):
        raise ValueError(f"is given an order that repeats a level: {order!r:.80}")
    is_bad = words.look_up([level not in known for level in words.levels], False, bool)
    if is_bad.any():
        value = words.levels[words.codes[is_bad.argmax()]]
        raise CellError(is_bad, f"is {value!r:.60}, which the order given in types lacks")
    return list(order)


def _absent_and_present(levels: list[Any], present: Any) -> list[Any]:
    if present is None and all(level in (0, 1) for level in levels):
        return levels if len(levels) == 2 else [False, True]
    if present is None:
        yes = [level for level in levels if str(level).lower() in _PRESENT]
        no = [level for level in levels if str(level).lower() in _ABSENT]
        if len(yes) > 1 or len(no) > 1 or len(yes + no) < len(levels):
            raise ValueError(
                f"holds {levels!r:.80}; say which value means present, with a type such as "
                f"('asymmetric_binary', {levels[-1]!r:.60})"
            )
        present = yes[0] if yes else None
    absent = [level for level in levels if level != present]
    if len(absent) > 1:
        raise ValueError(
            f"holds {levels!r:.80}, and not {present!r:.60}, which types calls present"
        )
    return [absent[0] if absent else None, present]
