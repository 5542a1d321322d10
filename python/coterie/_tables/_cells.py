"""The cells of one column, in one of three forms that do not depend on the library they came from.

Each library hashes its own text, so Python only ever loops over distinct values.
"""

from __future__ import annotations

import datetime as dt
import itertools
from collections.abc import Callable, Hashable, Iterator
from decimal import Decimal
from numbers import Real
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from coterie import _input
from coterie._types import Array

#: The code of a blank.
BLANK = -1

_UNIT_OF_OBJECTS = "us"
_COMPLEX = (complex, np.complexfloating)

#: Up to this many words, a dict is done before Polars has planned its queries.
_FEW_ROWS = 1000

#: Up to this many levels, reading all is quicker than finding the used ones.
_FEW_LEVELS = 200

#: A cache line of float64, and as many of those as stay in the cache.
_COLUMNS_AT_ONCE, _ROWS_AT_ONCE = 8, 2048

TimeForm: TypeAlias = Literal["date", "datetime", "time", "duration"]


class CellError(Exception):
    """A complaint about the first cell that `is_bad` marks, to be raised as a `kind` of error."""

    def __init__(self, is_bad: Any, problem: str, kind: type[Exception] = ValueError) -> None:
        super().__init__(problem)
        self.row, self.kind = int(np.argmax(is_bad)), kind


class Numbers(NamedTuple):
    """Numbers or booleans. A float is blank if it is NaN, and anything is where `blank` says so."""

    values: Array
    blank: Array | None = None

    def floats(self) -> Array:
        """The values with NaN for a blank; of any real dtype if there is none."""
        return self.values if self.blank is None else np.where(self.blank, np.nan, self.values)


class Times(NamedTuple):
    """``datetime64`` or ``timedelta64`` values; instants are in UTC."""

    values: Array
    form: TimeForm
    zone: dt.tzinfo | None = None

    def objects(self) -> list[Any]:
        """Python's own dates, times or durations, and ``None`` for a blank."""
        unit = "D" if self.form == "date" else _UNIT_OF_OBJECTS
        values: list[Any] = self.values.astype(f"{self.values.dtype.kind}8[{unit}]").tolist()
        if self.form == "time":
            return [None if at is None else (dt.datetime(2000, 1, 1) + at).time() for at in values]
        if self.zone:
            return [at and at.replace(tzinfo=dt.UTC).astimezone(self.zone) for at in values]
        return values


class Words(NamedTuple):
    """Any values, as places in a list of distinct ones, some of which may be unused."""

    codes: Array
    levels: list[Any]
    #: "category" and "ordered" were declared so; what "objects" are is up to their types.
    origin: Literal["objects", "category", "ordered"] = "objects"

    def look_up(self, values: Any, blank: Any, dtype: Any, out: Array | None = None) -> Array:
        """For each row, the value that belongs to its level."""
        table = np.empty(len(self.levels) + 1, dtype)
        table[:-1], table[BLANK] = values, blank
        return table.take(self.codes, mode="wrap", out=out)

    def _is_used(self) -> list[bool]:
        is_used = np.zeros(len(self.levels) + 1, bool)
        is_used[self.codes] = True
        return list(is_used[:-1].tolist())

    def used(self) -> list[Any]:
        """The levels that some row has."""
        return list(itertools.compress(self.levels, self._is_used()))

    def keeping(self, is_kept: list[bool] | None = None) -> Words:
        """With only some levels, by default the used ones; the others become blanks."""
        is_kept = self._is_used() if is_kept is None else is_kept
        if all(is_kept):
            return self
        codes = self.look_up(np.where(is_kept, np.cumsum(is_kept) - 1, BLANK), BLANK, np.int32)
        return Words(codes, list(itertools.compress(self.levels, is_kept)), self.origin)


Cells: TypeAlias = Numbers | Times | Words


class Source(NamedTuple):
    """A table whose columns are read one at a time."""

    columns: Iterator[Cells]
    shape: tuple[int, int]
    names: Array | None
    #: Where the rows of `Y` begin, if it is stacked under `X`.
    seam: int | None = None


def read(X: Any, fitted_names: Array | None = None, name: str = "X") -> Source:
    """The columns of any table, picked and ordered by `fitted_names` if both sides have names."""
    if (frame := _input.as_frame(X)) is None:
        array = _input.grid(X, name, keeps_objects=True)
        return Source(map(_of_array, _columns_of(array)), (len(array), array.shape[1]), None)
    frame, names = _input.named(frame, fitted_names, name)
    _input.check_shape(frame.shape, name)
    columns: Iterator[Cells]
    if frame.implementation.is_pandas():
        columns = (_of_pandas(column) for _, column in frame.to_native().items())
    elif frame.implementation.is_polars():
        columns = map(_of_polars, frame.to_native().iter_columns())
    else:
        columns = map(_of_arrow, frame.to_arrow().columns)
    return Source(columns, frame.shape, names)


def stacked(upper: Source, lower: Source) -> Source:
    """The rows of one table and then those of another."""
    _input.check_same_width(upper.shape[1], lower.shape[1])
    columns = map(joined, upper.columns, lower.columns)
    return Source(
        columns, (upper.shape[0] + lower.shape[0], upper.shape[1]), upper.names, upper.shape[0]
    )


def joined(upper: Cells, lower: Cells) -> Cells:
    """The cells of one column and then those of another."""
    if isinstance(upper, Numbers) and isinstance(lower, Numbers):
        blanks = [
            np.zeros(len(part[0]), bool) if part[1] is None else part[1] for part in (upper, lower)
        ]
        return Numbers(np.concatenate([upper.values, lower.values]), np.concatenate(blanks))
    if isinstance(upper, Times) and isinstance(lower, Times) and upper[1:] == lower[1:]:
        return upper._replace(values=np.concatenate([upper.values, lower.values]))
    upper, lower = as_words(upper), as_words(lower)
    leading = lower if lower.origin == "ordered" and upper.origin != "ordered" else upper
    places = {level: at for at, level in enumerate(leading.levels)}
    ranked = len(places)
    codes = [
        part.look_up(
            [places.setdefault(each, len(places)) for each in part.levels], BLANK, np.int32
        )
        for part in (upper, lower)
    ]
    origins: Any = {upper.origin, lower.origin}
    origin = max(origins, key=["objects", "category", "ordered"].index)
    if origin == "ordered" and max(part.max() for part in codes) >= ranked:
        raise ValueError("is ordered, but X and Y differ in its levels; give the order in types")
    return Words(np.concatenate(codes), list(places), origin)


def as_words(cells: Cells) -> Words:
    """The same cells as levels; times become Python's own."""
    if isinstance(cells, Times):
        cells = _of_objects(cells.objects())
    return distinct(cells) if isinstance(cells, Numbers) else cells  # type: ignore[return-value]


def _columns_of(array: Array) -> Iterator[Array]:
    """Copied a few at a time, so that each cache line of the rows is fetched once."""
    if array.dtype.kind not in "biuf" or array.flags.f_contiguous:
        yield from array.T
        return
    for first in range(0, array.shape[1], _COLUMNS_AT_ONCE):
        part = array[:, first : first + _COLUMNS_AT_ONCE]
        columns = np.empty(part.shape[::-1], array.dtype)
        for at in range(0, len(part), _ROWS_AT_ONCE):
            columns[:, at : at + _ROWS_AT_ONCE] = part[at : at + _ROWS_AT_ONCE].T
        yield from columns


def _of_array(values: Array) -> Cells:
    kind = values.dtype.kind
    if kind in "biuf":
        return Numbers(np.ascontiguousarray(values))
    if kind == "m":
        return Times(values, "duration")
    if kind == "M":
        return Times(values, "date" if np.datetime_data(values.dtype)[0] in "YMWD" else "datetime")
    return (_hashed if kind in "US" else _of_objects)(values.tolist())


def _of_pandas(column: Any) -> Cells:
    import pandas as pd

    dtype = column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return _of_array(column.to_numpy())
    if isinstance(dtype, pd.ArrowDtype):
        return _of_arrow(column.array.__arrow_array__())
    if isinstance(dtype, pd.CategoricalDtype):
        origin: Any = "ordered" if dtype.ordered else "category"
        codes = column.array.codes
        return _of_categories(codes, dtype.categories, lambda levels: levels.tolist(), origin)
    if isinstance(dtype, pd.DatetimeTZDtype):
        return Times(column.dt.tz_convert(None).to_numpy(), "datetime", dtype.tz)
    if isinstance(dtype, pd.PeriodDtype):
        return _of_array(column.dt.start_time.to_numpy())
    if isinstance(dtype, pd.SparseDtype):
        return _of_array(column.to_numpy())
    if dtype.kind in "biuf":
        return Numbers(column.to_numpy(dtype.numpy_dtype, na_value=0), column.isna().to_numpy())
    # pandas hashes text faster than a dict does.
    if isinstance(dtype, pd.StringDtype) or pd.api.types.infer_dtype(column) == "string":
        codes, levels = column.array.factorize()
        return Words(codes, levels.tolist())
    return _of_objects(column.tolist())


def _of_polars(column: Any) -> Cells:
    import polars as pl

    dtype = column.dtype
    if dtype.is_integer() and str(dtype).endswith("128"):
        # NumPy has no such integers, and as floats long identifiers would merge.
        return _of_objects(column.to_list())
    if dtype.is_decimal():
        # By way of text, which alone rounds the same in every library.
        return Numbers(column.cast(pl.String).cast(pl.Float64).to_numpy())
    if dtype.is_float() or ((dtype.is_integer() or dtype == pl.Boolean) and not column.has_nulls()):
        return Numbers(column.to_numpy())
    if dtype.is_integer() or dtype == pl.Boolean:
        return Numbers(column.fill_null(strategy="zero").to_numpy(), column.is_null().to_numpy())
    if dtype == pl.Time:
        return Times(column.to_physical().cast(pl.Duration("ns")).to_numpy(), "time")
    if dtype == pl.Datetime and dtype.time_zone:
        zone = pl.Series([0]).cast(dtype).item().tzinfo
        return Times(column.to_numpy(), "datetime", zone)
    if dtype.is_temporal():
        return _of_array(column.to_numpy())
    if dtype not in (pl.String, pl.Categorical, pl.Enum):
        return _of_objects(column.to_list())
    origin: Any = "ordered" if dtype == pl.Enum else "objects" if dtype == pl.String else "category"
    if dtype != pl.Enum:
        if len(column) <= _FEW_ROWS:
            return _without_blank_levels(_hashed(column.to_list()))._replace(origin=origin)
        column = column.cast(pl.Enum(column.unique().drop_nulls().cast(pl.String)))
    codes = column.to_physical().cast(pl.Int32).fill_null(BLANK).to_numpy()
    return Words(codes, column.dtype.categories.to_list(), origin)


def _of_arrow(column: Any) -> Cells:
    import pyarrow as pa

    dtype, types = column.type, pa.types
    if types.is_decimal(dtype):
        return Numbers(column.cast(pa.string()).cast(pa.float64()).to_numpy())
    is_whole = types.is_integer(dtype) or types.is_boolean(dtype)
    if is_whole and column.null_count:
        zero = pa.scalar(0).cast(dtype)
        return Numbers(column.fill_null(zero).to_numpy(), column.is_null().to_numpy())
    if types.is_time(dtype):
        ticks = column.cast(pa.time64("ns")).cast(pa.int64())
        return Times(ticks.cast(pa.duration("ns")).to_numpy(), "time")
    if types.is_timestamp(dtype) and dtype.tz:
        return Times(column.to_numpy(), "datetime", pa.scalar(0, dtype).as_py().tzinfo)
    if types.is_date(dtype):
        return Times(column.to_numpy(), "date")
    if (
        is_whole
        or types.is_floating(dtype)
        or types.is_timestamp(dtype)
        or types.is_duration(dtype)
    ):
        return _of_array(column.to_numpy())
    origin: Any = "objects"
    if types.is_dictionary(dtype):
        origin = "ordered" if dtype.ordered else "category"
    elif dtype in (pa.string(), pa.large_string(), pa.string_view()):
        column = column.dictionary_encode()
    else:
        return _of_objects(column.to_pylist())
    column = column.combine_chunks()
    codes = column.indices.cast(pa.int32()).fill_null(BLANK).to_numpy()
    words = _of_categories(codes, column.dictionary, lambda levels: levels.to_pylist(), origin)
    if origin != "objects" and len(set(words.levels)) < len(words.levels):
        # Arrow lets a dictionary repeat a value.
        merged = _hashed(words.levels)
        words = Words(words.look_up(merged.codes, BLANK, np.int32), merged.levels, origin)
    return _without_blank_levels(words)


def _of_categories(
    codes: Array, levels: Any, listed: Callable[[Any], list[Any]], origin: Any
) -> Words:
    """A few rows of a large table still carry all its levels, of which only theirs are read."""
    if origin == "category" and len(levels) > max(len(codes), _FEW_LEVELS):
        used = np.unique(codes[codes != BLANK])
        codes = np.where(codes == BLANK, BLANK, np.searchsorted(used, codes))
        levels = levels.take(used)
    return Words(codes, listed(levels), origin)


def _of_objects(values: list[Any]) -> Cells:
    classes = set(map(type, values))
    if Decimal in classes:
        values = [float(value) if type(value) is Decimal else value for value in values]
        classes = classes - {Decimal} | {float}
    if classes <= {float, np.float64, type(None)}:
        return Numbers(np.array(values, float))
    if classes == {int} and (whole := np.array(values)).dtype.kind in "iu":
        return Numbers(whole)
    if refused := {
        each for each in classes if issubclass(each, _COMPLEX) or not issubclass(each, Hashable)
    }:
        is_bad = [type(value) in refused for value in values]
        problem = "a cell of this argument must be a string, a time or a real number"
        raise CellError(is_bad, f"is {values[is_bad.index(True)]!r:.60}; {problem}", TypeError)
    words = _hashed(values)
    return words if classes == {str} else _without_blank_levels(words)


def _hashed(values: list[Any]) -> Words:
    # Maps each value to the first row that has it, without a loop in Python.
    first_rows: dict[Any, int] = {}
    rows = np.fromiter(map(first_rows.setdefault, values, itertools.count()), np.intp)
    places = np.empty(len(values), np.int32)
    places[np.fromiter(first_rows.values(), np.intp)] = np.arange(len(first_rows))
    return Words(places[rows], list(first_rows))


def _without_blank_levels(words: Words) -> Words:
    return words.keeping([type(level) is str or not _is_blank(level) for level in words.levels])


def _is_blank(value: Any) -> bool:
    # NaN and NaT differ from themselves, and pandas.NA answers with itself.
    differs = value != value
    return value is None or not isinstance(differs, bool | np.bool_) or bool(differs)


def is_number(value: Any) -> bool:
    """Whether this is a real number or a boolean."""
    return isinstance(value, Real | Decimal | np.bool_) and not isinstance(value, np.timedelta64)


def is_time(value: Any) -> bool:
    """Whether this is a date, a time or a duration."""
    return isinstance(value, dt.date | dt.time | dt.timedelta | np.datetime64 | np.timedelta64)


def measured(words: Words) -> Numbers | Times | None:
    """The same cells as numbers or as times, if that is what they all are."""
    samples = {type(level): level for level in words.levels}.values()
    if all(map(is_number, samples)):
        if samples and all(isinstance(sample, bool | np.bool_) for sample in samples):
            return Numbers(words.look_up(words.levels, False, bool), words.codes == BLANK)
        try:
            return Numbers(words.look_up(words.levels, np.nan, float))
        except OverflowError:
            is_bad = words.look_up([abs(level) > 1e308 for level in words.levels], False, bool)
            raise CellError(is_bad, "is too large for a float") from None
    if all(isinstance(sample, dt.timedelta | np.timedelta64) for sample in samples):
        return Times(words.look_up(words.levels, "NaT", f"m8[{_UNIT_OF_OBJECTS}]"), "duration")
    if all(isinstance(sample, dt.time) for sample in samples):
        since = [
            dt.datetime.combine(dt.date.min, at, None) - dt.datetime.min for at in words.levels
        ]
        return Times(words.look_up(since, "NaT", f"m8[{_UNIT_OF_OBJECTS}]"), "time")
    if not all(isinstance(sample, dt.date | np.datetime64) for sample in samples):
        return None
    levels, zone = words.levels, None
    zones = [getattr(level, "tzinfo", None) for level in levels]
    if any(zones):
        if not all(zones):
            raise ValueError("holds times with a time zone and times without; give all a zone")
        levels = [level.astimezone(dt.UTC).replace(tzinfo=None) for level in levels]
        zone = zones[0] if all(each == zones[0] for each in zones) else dt.UTC
    form: Any = "date" if all(type(sample) is dt.date for sample in samples) else "datetime"
    return Times(words.look_up(levels, "NaT", f"M8[{_UNIT_OF_OBJECTS}]"), form, zone)


def _as_small_whole(values: Array) -> Numbers | None:
    """Whole numbers that became floats for the sake of their blanks, as integers again."""
    is_blank, low = np.isnan(values), np.fmin.reduce(values)
    if not -2048 <= low <= np.fmax.reduce(values) < 2048:
        return None
    whole = np.fmax(values, low).astype(np.int16)
    return Numbers(whole, is_blank) if ((whole == values) | is_blank).all() else None


def distinct(numbers: Numbers) -> Words:
    """The same cells as levels."""
    values, blank = numbers
    codes: Array
    levels: list[Any]
    if values.dtype.kind == "b":
        codes, levels = values.view(np.int8), [False, True]
    elif values.dtype.kind == "f" and (whole := _as_small_whole(values)) is not None:
        codes, levels, _ = distinct(whole)
        levels = list(map(float, levels))
    elif values.dtype.kind != "f" and int(high := values.max()) - int(low := values.min()) < 4096:
        # A narrow range needs no sorting. Unsigned, the differences cannot overflow.
        codes = (values - low).view(f"u{values.itemsize}").astype(np.intp)
        levels = list(range(int(low), int(high) + 1))
    else:
        found, codes = np.unique(values, return_inverse=True)
        levels = found.tolist()
        if levels[-1] != levels[-1]:
            levels.pop()
            codes[codes == len(levels)] = BLANK
    return Words(codes if blank is None else np.where(blank, BLANK, codes), levels)
