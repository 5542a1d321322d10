"""The values of other libraries that a model can hold: levels, column names and parameters.

Each is saved as a tag and a list of simpler values. The tags are part of the format. pandas and
SciPy are imported only to load a value of theirs.
"""

from __future__ import annotations

import datetime as dt
import importlib
import pathlib
import uuid
import zoneinfo
from collections.abc import Callable, Mapping
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from coterie import _input
from coterie._saving._forms import are_ends

Parts = tuple[str, list[Any]]

_AS_TEXT: dict[type, str] = {
    float: "float",
    Decimal: "decimal",
    dt.date: "date",
    uuid.UUID: "uuid",
    np.longdouble: "longdouble",
}

_BIT_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")


def split(value: Any) -> Parts | None:
    """The tag and the parts of a value, or ``None`` if it is of no known type."""
    kind = type(value)
    if kind in _AS_TEXT:
        return _AS_TEXT[kind], [str(value)]
    if isinstance(value, tuple):
        return "tuple", list(value)
    if isinstance(value, Mapping):
        return "dict", [list(value), list(value.values())]
    if kind in (set, frozenset):
        return kind.__name__, sorted(value, key=repr)
    if kind is range:
        return "range", [value.start, value.stop, value.step]
    if kind is bytes:
        return "bytes", [value.hex()]
    if kind is Fraction:
        return "fraction", [value.numerator, value.denominator]
    if isinstance(value, pathlib.PurePath):
        return "path", [str(value)]
    return _of_numpy(value) or _of_time(value) or _of_table(value) or _of_pandas(value)


def _of_numpy(value: Any) -> Parts | None:
    if isinstance(value, np.datetime64 | np.timedelta64):
        return "numpy time", [value.dtype.str[1:], int(value.astype(np.int64))]
    if isinstance(value, np.generic) and value.dtype.kind in "biuf":
        return "numpy number", [value.dtype.kind, value.itemsize, value.item()]
    if isinstance(value, np.str_ | np.bytes_):
        return "numpy text", [value.item()]
    if type(value) is np.ndarray and value.dtype.kind in "OT":
        return "objects", [list(value.shape), value.ravel().tolist()]
    if type(value) is np.random.RandomState:
        tag, state = "RandomState", dict(value.get_state(legacy=False))
    elif type(value) is np.random.Generator:
        tag, state = "Generator", dict(value.bit_generator.state)
    else:
        return None
    return (tag, [state]) if state["bit_generator"] in _BIT_GENERATORS else None


def _of_time(value: Any) -> Parts | None:
    if type(value) is dt.timedelta:
        return "duration", [value.days, value.seconds, value.microseconds]
    if type(value) in (dt.datetime, dt.time):
        zone = value.tzinfo and _standard(value.tzinfo)
        if type(value) is dt.datetime and zone is not value.tzinfo:
            value = value.astimezone(zone)
        return type(value).__name__, [value.replace(tzinfo=None).isoformat(), value.fold, zone]
    if isinstance(value, dt.tzinfo):
        zone = _standard(value)
        if isinstance(zone, zoneinfo.ZoneInfo) and zone.key:
            return "zone", [zone.key]
        if isinstance(zone, dt.timezone):
            return "offset", [zone.utcoffset(None)]
    return None


def _standard(zone: Any) -> Any:
    """A zone of pytz or dateutil as Python's own, if it has a name or a fixed offset."""
    if isinstance(zone, zoneinfo.ZoneInfo | dt.timezone):
        return zone
    if (offset := zone.utcoffset(None)) is not None:
        return dt.timezone(offset)
    key = getattr(zone, "zone", None) or getattr(zone, "_filename", "").rpartition("zoneinfo/")[2]
    try:
        return zoneinfo.ZoneInfo(key)
    except (ValueError, zoneinfo.ZoneInfoNotFoundError):
        return zone


def _of_table(value: Any) -> Parts | None:
    """Tables are parameters, such as ``init``, so only their names and cells matter."""
    import narwhals as nw

    if _input.is_sparse(value):
        rows = value.tocsr()
        is_matrix = type(value).__name__.endswith("matrix")
        return "csr", [
            rows.data[: rows.nnz],
            rows.indices[: rows.nnz],
            rows.indptr,
            rows.shape,
            is_matrix,
        ]
    if nw.dependencies.is_pandas_dataframe(value):
        return "pandas.DataFrame", [value.index, value.columns, [s for _, s in value.items()]]
    if nw.dependencies.is_pandas_series(value):
        return "pandas.Series", [_cells(value), value.index, value.name]
    if nw.dependencies.is_pandas_index(value):
        return "pandas.Index", [_cells(value)]
    if nw.dependencies.is_polars_dataframe(value) or nw.dependencies.is_pyarrow_table(value):
        frame = nw.from_native(value, eager_only=True)
        return "table", [frame.implementation.value, frame.to_dict(as_series=False)]
    if nw.dependencies.is_polars_series(value):
        return "list", value.to_list()
    return None


def _cells(column: Any) -> Any:
    return column.to_numpy(None if isinstance(column.dtype, np.dtype) else object)


def _of_pandas(value: Any) -> Parts | None:
    if not type(value).__module__.startswith("pandas"):
        return None
    pd = _library("pandas")
    if value is pd.NA or value is pd.NaT:
        return "pandas.NA" if value is pd.NA else "pandas.NaT", []
    if isinstance(value, pd.Timestamp):
        return "pandas.Timestamp", [value.asm8, value.tzinfo]
    if isinstance(value, pd.Timedelta):
        return "pandas.Timedelta", [value.asm8]
    if isinstance(value, pd.Period):
        return "pandas.Period", [value.ordinal, value.freqstr]
    if isinstance(value, pd.Interval):
        return "pandas.Interval", [value.left, value.right, value.closed]
    return None


def _library(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        package = name.partition(".")[0]
        raise ImportError(f"the model holds an object of {package}; install that") from error


def _listed(items: Any) -> list[Any]:
    """A range in place of a list would take more memory than it does in the file."""
    if type(items) is not list:
        raise ValueError(f"a {type(items).__name__} stands where a list is expected")
    return items


def _numpy_number(kind: str, size: int, value: float) -> Any:
    if kind not in ("b", "i", "u", "f") or not isinstance(value, int | float):
        raise ValueError(f"{value!r:.40} is no number of the kind {kind!r:.40}")
    return np.dtype(f"{kind}{size:d}").type(value)


def _numpy_time(name: str, ticks: int) -> Any:
    if not name.startswith(("M8", "m8")) or "," in name:
        raise ValueError(f"{name!r:.40} is no type of time")
    return np.int64(int(ticks)).view(name)


def _zone(key: str) -> dt.tzinfo:
    try:
        return zoneinfo.ZoneInfo(key)
    except (zoneinfo.ZoneInfoNotFoundError, OSError):
        raise ValueError(f"the time zone {key!r:.60} is unknown; is tzdata installed?") from None


def _random(holder: Any, state: dict[str, Any]) -> Any:
    name = state["bit_generator"]
    # NumPy takes these places on trust.
    is_within = 0 <= state["state"].get("pos", 0) <= 624 and 0 <= state.get("buffer_pos", 0) <= 4
    if name not in _BIT_GENERATORS or not is_within:
        raise ValueError("the state of the random numbers is impossible")
    bits = getattr(np.random, name)(0)
    made = holder(bits)
    if holder is np.random.RandomState:
        made.set_state(state)
    else:
        bits.state = state
    return made


def _csr(values: Any, columns: Any, starts: Any, shape: Any, is_matrix: bool) -> Any:
    # SciPy's own check skips the starts if the last is not positive.
    if not are_ends(starts, len(values)):
        raise ValueError("the rows of a sparse matrix do not follow one another")
    sparse = _library("scipy.sparse")
    rows = (sparse.csr_matrix if is_matrix else sparse.csr_array)((values, columns, starts), shape)
    rows.check_format(full_check=True)
    return rows


def _table(library: str, columns: dict[str, list[Any]]) -> Any:
    columns = {name: _listed(cells) for name, cells in columns.items()}
    if library == "polars":
        return _library("polars").DataFrame(columns)
    return _library("pyarrow").table(columns)


def _index(cells: Any) -> Any:
    # From a list, pandas infers zones and the levels of tuples.
    return _library("pandas").Index(cells.tolist() if cells.dtype == object else cells)


def _series(cells: Any, index: Any, name: Any) -> Any:
    return _library("pandas").Series(cells, index, cells.dtype, name)


def _frame(index: Any, names: Any, columns: list[Any]) -> Any:
    cells = {at: column.array for at, column in enumerate(columns)}
    return _library("pandas").DataFrame(cells, index).set_axis(names, axis=1)


def _timestamp(instant: np.datetime64, zone: dt.tzinfo | None) -> Any:
    stamp = _library("pandas").Timestamp(instant)
    return stamp if zone is None else stamp.tz_localize(dt.UTC).tz_convert(zone)


#: For each tag, what makes the value from its parts.
JOIN: dict[str, Callable[..., Any]] = {
    "float": float,
    "decimal": Decimal,
    "date": dt.date.fromisoformat,
    "uuid": uuid.UUID,
    "longdouble": lambda text: np.longdouble(str(text)),
    "tuple": lambda *items: items,
    "list": lambda *items: list(items),
    "dict": lambda keys, values: dict(zip(_listed(keys), values, strict=True)),
    "set": lambda *items: set(items),
    "frozenset": lambda *items: frozenset(items),
    "range": range,
    "bytes": bytes.fromhex,
    "fraction": lambda above, below: Fraction(int(above), int(below)),
    "path": pathlib.Path,
    "numpy time": _numpy_time,
    "numpy number": _numpy_number,
    "numpy text": lambda text: np.bytes_(text) if type(text) is bytes else np.str_(text),
    "objects": lambda shape, items: np.fromiter(_listed(items), object).reshape(shape),
    "RandomState": lambda state: _random(np.random.RandomState, state),
    "Generator": lambda state: _random(np.random.Generator, state),
    "duration": dt.timedelta,
    "datetime": lambda at, fold, tz: dt.datetime.fromisoformat(at).replace(tzinfo=tz, fold=fold),
    "time": lambda at, fold, tz: dt.time.fromisoformat(at).replace(tzinfo=tz, fold=fold),
    "zone": _zone,
    "offset": dt.timezone,
    "csr": _csr,
    "table": _table,
    "pandas.DataFrame": _frame,
    "pandas.Series": _series,
    "pandas.Index": _index,
    "pandas.NA": lambda: _library("pandas").NA,
    "pandas.NaT": lambda: _library("pandas").NaT,
    "pandas.Timestamp": _timestamp,
    "pandas.Timedelta": lambda span: _library("pandas").Timedelta(span),
    "pandas.Period": lambda ordinal, step: _library("pandas").Period(ordinal=ordinal, freq=step),
    "pandas.Interval": lambda *ends: _library("pandas").Interval(*ends),
}
