"""Turning what users pass into arrays. The core checks the values, on all threads."""

from __future__ import annotations

import contextlib
import datetime as dt
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import numpy as np

from coterie import _lists
from coterie._engines import refuse_partitions
from coterie._types import Array
from coterie._warn import warn

if TYPE_CHECKING:
    import narwhals as nw

_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))

#: NumPy converts objects of these types as `float` does, and ``None`` to a blank.
_PLAIN = {float, int, bool, Decimal, type(None), np.float64, np.float32, np.int64, np.int32}

_MIXED_METHODS = (
    "use a method that takes mixed tables: KPrototypes, KModes, AutoClass, COBWEB, or KMedoids, "
    'CLARA, CLARANS, NearestNeighborClustering, DBSCAN and the silhouette with metric="gower"'
)


def is_sparse(X: object) -> bool:
    """Whether this is a SciPy sparse matrix or array."""
    return hasattr(type(X), "tocsr")


def as_frame(X: Any) -> nw.DataFrame[Any] | None:
    """The table behind one interface, or ``None`` if `X` is no table."""
    if isinstance(X, np.ndarray | list | tuple):
        return None
    refuse_partitions(X)
    import narwhals as nw

    if (arrow := nw.dependencies.get_pyarrow()) and isinstance(X, arrow.RecordBatch):
        X = arrow.Table.from_batches([X])
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        raise TypeError("X is a lazy frame; collect it first")
    return frame if isinstance(frame, nw.DataFrame) else None


def numeric(X: Any, columns: Array | None = None, name: str = "X") -> tuple[Array, Array | None]:
    """A contiguous float matrix, and the names of its columns if it has them.

    A table's columns are picked and ordered by the names in `columns`, if there are any.
    """
    names = None
    if type(X) is not np.ndarray and (frame := as_frame(X)) is not None:
        if listed := _lists.sole(frame, columns, name):
            return matrix(listed[0], name), listed[1]
        frame, names = named(_lists.spread(frame, columns, name), columns, name)
        X = _frame_values(frame, name)
    return matrix(X, name), names


def named(
    frame: nw.DataFrame[Any], columns: Array | None, name: str = "X"
) -> tuple[nw.DataFrame[Any], Array | None]:
    """The table with the fitted `columns` in their order, and its names if it has any."""
    found: list[Any] = frame.columns
    # pandas numbers the columns that were given no names.
    is_unnamed = found == list(range(len(found)))
    if columns is None or found == (wanted := columns.tolist()):
        return frame, None if is_unnamed else np.fromiter(found, dtype=object)
    places = {label: at for at, label in enumerate(found)}
    if not (missing := [label for label in wanted if label not in places]):
        return frame[:, [places[label] for label in wanted]], columns
    if is_unnamed:
        return frame, None
    owner = "X has" if name == "Y" else "the model is fitted on"
    raise ValueError(f"{name} lacks the columns {missing}, which {owner}")


def _frame_values(frame: nw.DataFrame[Any], name: str) -> Array:
    import narwhals as nw

    if 0 in frame.shape:
        return np.empty(frame.shape)
    if is_pandas := frame.implementation.is_pandas():
        # Only pandas itself knows all its kinds of number and of blank.
        table = frame.to_native()
        types = set(table.dtypes)
        if all(dtype.kind in "biuf" for dtype in types):
            single = all(each.kind == "f" and getattr(each, "itemsize", 8) <= 4 for each in types)
            return np.asarray(table.to_numpy(np.float32 if single else np.float64, na_value=np.nan))
    elif set(frame.schema.dtypes()) in ({nw.Float32()}, {nw.Float64()}):
        return frame.to_numpy()

    values = np.empty(frame.shape, order="F")
    for at, column in enumerate(frame.iter_columns()):
        if is_pandas and column.to_native().dtype.kind in "biuf":
            values[:, at] = column.to_native().to_numpy(np.float64, na_value=np.nan)
        elif column.dtype.is_integer() and column.dtype not in (nw.Int128, nw.UInt128):
            # Arrow refuses a cast that rounds.
            values[:, at] = column.to_numpy()
        elif column.dtype.is_numeric() or column.dtype == nw.Boolean:
            values[:, at] = column.cast(nw.Float64).to_numpy()
        elif column.dtype == nw.Object:
            values[:, at] = _from_objects(column.to_numpy()[:, None], name, [column.name])[:, 0]
        else:
            holds = "only blanks" if column.is_null().all() else f"{column.dtype} values"
            raise ValueError(
                f"column {column.name!r} of {name} holds {holds}, not numbers; "
                f"drop it, or {_MIXED_METHODS}"
            )
    return values


def grid(X: Any, name: str = "X", keeps_objects: bool = False) -> Array:
    """An array of any dtype with some rows and columns.

    With `keeps_objects`, the values of a list stay as they are, so that each column has its type.
    """
    if type(X) is not np.ndarray:
        given, array = type(X), _array(X, name)
        if array.ndim == 0:
            raise TypeError(
                f"{name} is of type {given.__name__}; give an array, a table or a list of rows"
            )
        if keeps_objects and isinstance(X, list | tuple) and array.dtype.kind in "iuf":
            array = np.array(X, object)
        X = array.reshape(0, 0) if array.shape == (0,) else array
    if X.dtype.names:
        raise TypeError(f"{name} is a structured array; make it a table, as with DataFrame({name})")
    if X.ndim != 2:
        raise ValueError(
            f"{name} has shape {X.shape}, not rows and columns. Reshape your data: "
            "reshape(-1, 1) makes one column, and reshape(1, -1) one row"
        )
    check_shape(X.shape, name)
    if X.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} must hold real numbers")
    rows: Array = X
    return rows


def check_shape(shape: tuple[int, ...], name: str = "X") -> None:
    """Fails unless there are rows and columns."""
    if 0 in shape:
        lacking, term = ("columns", "feature") if shape[0] else ("rows", "sample")
        raise ValueError(
            f"{name} has no {lacking}: 0 {term}(s) (shape={shape}) "
            "while a minimum of 1 is required."
        )


def check_width(width: int, fitted: int, owner: str) -> None:
    """Fails unless new rows have as many columns as the fitted ones."""
    if width != fitted:
        raise ValueError(
            f"X has {width} features, but {owner} is expecting {fitted} features as input: "
            "the columns that it was fitted on"
        )


def check_same_width(width: int, other: int) -> None:
    """Fails unless the rows of `X` and of `Y` can be compared."""
    if width != other:
        raise ValueError(f"X has {width} columns, but Y has {other}")


def matrix(X: Any, name: str = "X") -> Array:
    """A two-dimensional array of ``float32`` or ``float64``, copied only if it has to be."""
    X = grid(X, name)
    if X.dtype not in _FLOATS:
        X = _floats(X, name)
    flags = X.flags
    rows: Array = X if flags.forc and flags.aligned else X.copy()
    return rows


def condensed(X: Any) -> Array | None:
    """The distances of a condensed matrix, or ``None`` unless `X` is one row of values."""
    is_flat_list = isinstance(X, list | tuple) and len(X) > 0 and np.isscalar(X[0])
    if not is_flat_list and len(getattr(X, "shape", ())) != 1:
        return None
    return matrix(_array(X, "X")[None]).reshape(-1)


def _array(values: Any, name: str) -> Array:
    if is_sparse(values):
        raise TypeError(f"{name} is sparse, but dense data is needed here; use toarray()")
    refuse_partitions(values, name)
    try:
        # Lists stay objects if they hold text, which would otherwise turn the numbers into text.
        array = _rows_with_text(values) if _starts_with_text(values) else np.asarray(values)
        array = np.asarray(values, dtype=object) if array.dtype.kind in "US" else array
    except ValueError as error:
        raise ValueError(f"the rows of {name} differ in length") from error
    mask = getattr(values, "mask", None) if isinstance(values, np.ndarray) else None
    if mask is None:
        return array
    return np.where(mask, np.nan, array if array.dtype.kind in "biufc" else array.astype(object))


def _starts_with_text(values: Any) -> bool:
    first = values[0] if isinstance(values, list | tuple) and values else None
    return isinstance(first, list | tuple) and any(isinstance(cell, str) for cell in first)


def _rows_with_text(rows: Any) -> Array:
    """Left to itself, NumPy would first pad every cell to the length of the longest text."""
    array = np.array(rows, object)
    if array.ndim == 1:
        raise ValueError("ragged rows")
    return array


def _floats(values: Array, name: str) -> Array:
    kind = values.dtype.kind
    if kind in "biuf":
        return values.astype(np.float32 if kind == "f" and values.itemsize <= 4 else np.float64)
    if kind in "OUST":
        return _from_objects(values.astype(object), name, range(values.shape[1]))
    raise ValueError(f"The dtype {values.dtype} is not supported: {name} must hold real numbers")


def _from_objects(values: Array, name: str, columns: Any) -> Array:
    if set(map(type, values.flat)) <= _PLAIN:
        # A value that does not convert is located below.
        with contextlib.suppress(ValueError, OverflowError):
            return values.astype(np.float64, order="C")
    floats = np.empty(values.shape)
    for (row, column), value in np.ndenumerate(values):
        try:
            if isinstance(value, str | bytes):
                raise ValueError(f"text is not read as one; {_MIXED_METHODS}")
            if isinstance(value, dt.date | dt.time | dt.timedelta):
                raise ValueError(f"a time is not read as one; {_MIXED_METHODS}")
            # `float` would drop the imaginary part or the unit of these without an error.
            if isinstance(value, np.complexfloating | np.datetime64 | np.timedelta64):
                raise TypeError("it must be a real number")
            floats[row, column] = np.nan if value is None else float(value)
        except (TypeError, ValueError, OverflowError) as error:
            place = f"row {row}, column {columns[column]!r} of {name}"
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"{place} is {value!r:.60}, which is not a number ({error})") from None
    return floats


def weights(sample_weight: Any, n_rows: int) -> Array | None:
    """One ``float64`` weight for each row, or ``None``."""
    if sample_weight is None:
        return None
    values = _array(sample_weight, "sample_weight")
    if values.ndim > 1:
        raise ValueError(f"sample_weight has shape {values.shape}; it needs one value a row")
    if values.ndim == 0:
        values = np.full(n_rows, values)
    if values.dtype != np.float64:
        values = _floats(values[:, None], "sample_weight")[:, 0]
    return np.require(values, np.float64, ("C", "A"))


def warn_if_distances(X: Array) -> None:
    """Warns if features look like a matrix of distances."""
    size = len(X)
    if size == X.shape[1] and size > 2 and not X.diagonal().any():
        corner = X[:64, :64]
        if corner.any() and (corner >= 0).all() and np.allclose(corner, corner.T):
            warn(
                "X looks like a matrix of distances, but its rows are being read as features; "
                "for distances, use a method that takes metric='precomputed'"
            )


def narrowed(distances: Array, dtype: Any) -> Array:
    """Distances in the precision of their rows, unless one is too large for it."""
    try:
        with np.errstate(over="raise"):
            return distances.astype(dtype, copy=False)
    except FloatingPointError:
        return distances


def take_rows(X: Array, rows: Array) -> Array:
    """A copy of some rows. ``take`` is quick only along the order in memory."""
    return X.take(rows, axis=0) if X.flags.c_contiguous else X.T.take(rows, axis=1).T
