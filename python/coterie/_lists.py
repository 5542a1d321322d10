"""Reading an Arrow column of lists of numbers, or of MLlib's vectors, as several columns."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from coterie._types import Array

if TYPE_CHECKING:
    import narwhals as nw

#: Sparse vectors are made dense, so 10,000 of this length take 328 MB.
LONGEST_SPARSE = 4096

_VECTOR_FIELDS = ["type", "size", "indices", "values"]


def has_lists(table: Any) -> bool:
    """Whether an Arrow table has a column that `spread` would replace."""
    return any(kind.num_fields and _is_listed(kind) for kind in table.schema.types)


def spread(frame: nw.DataFrame[Any], fitted: Array | None, name: str) -> nw.DataFrame[Any]:
    """The table with ``v[0]``, ``v[1]`` and so on for each such column ``v``.

    If there are `fitted` columns, a list that is not among them is left as it is.
    """
    if not (frame.implementation.is_pyarrow() and has_lists(table := frame.to_native())):
        return frame
    import narwhals as nw
    import pyarrow as pa

    wanted = set() if fitted is None else set(fitted.tolist())
    labels, columns = [], []
    for label, column in zip(table.column_names, table.columns, strict=True):
        width = 0
        while f"{label}[{width}]" in wanted:
            width += 1
        if _is_listed(column.type) and (width or fitted is None):
            values = _matrix(column.combine_chunks(), width, f"column {label!r} of {name}")
            labels += _places(label, values.shape[1])
            columns += list(np.ascontiguousarray(values.T))
        else:
            labels.append(label)
            columns.append(column)
    spread_out: nw.DataFrame[Any] = nw.from_native(pa.table(columns, labels), eager_only=True)
    return spread_out


def sole(frame: nw.DataFrame[Any], fitted: Array | None, name: str) -> tuple[Array, Array] | None:
    """The values and names that `spread` would give, if the table is just one such column.

    Its lists are the rows of a matrix already, so they need not be taken apart.
    """
    if not (frame.implementation.is_pyarrow() and (table := frame.to_native()).num_columns == 1):
        return None
    (label,), width = table.column_names, 0 if fitted is None else len(fitted)
    if not has_lists(table) or (fitted is not None and fitted.tolist() != _places(label, width)):
        return None
    values = _matrix(table[0].combine_chunks(), width, f"column {label!r} of {name}")
    return values, np.array(_places(label, values.shape[1]), object)


def _places(label: str, width: int) -> list[str]:
    return [f"{label}[{at}]" for at in range(width)]


def is_vector(kind: Any) -> bool:
    """Whether an Arrow type is that of MLlib's vectors."""
    return [kind.field(at).name for at in range(kind.num_fields)] == _VECTOR_FIELDS


def _is_listed(kind: Any) -> bool:
    from pyarrow import types

    if is_vector(kind):
        return True
    is_list = types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind)
    numbers = types.is_integer, types.is_floating, types.is_decimal, types.is_boolean
    return is_list and any(is_number(kind.value_type) for is_number in numbers)


def _matrix(column: Any, width: int, place: str) -> Array:
    """A row for each list. All must have `width` values, or else as many as the first."""
    import pyarrow as pa

    if not len(column):
        return np.empty((0, width or 1))
    if column.null_count:
        raise ValueError(f"row {column.is_null().index(True)}, {place} is blank, not a list")
    has_vectors = is_vector(column.type)
    lists = column.field("values") if has_vectors else column
    lengths = stored = lists.value_lengths().to_numpy(zero_copy_only=False)
    is_sparse = column.field("type").to_numpy() == 0 if has_vectors else np.zeros(0, bool)
    if is_sparse.any():
        lengths = np.where(is_sparse, column.field("size").fill_null(0).to_numpy(), stored)
    width = width or int(lengths[0])
    if len(odd := np.flatnonzero(lengths != width)):
        raise ValueError(f"row {odd[0]}, {place} has {lengths[odd[0]]} values, not {width}")
    flat = lists.flatten()
    flat = flat if flat.type == pa.float32() else flat.cast(pa.float64(), safe=False)
    values: Array = flat.to_numpy(zero_copy_only=False)
    if not is_sparse.any():
        return values.reshape(len(column), width)
    if width > LONGEST_SPARSE:
        raise ValueError(
            f"{place} has sparse vectors of {width} values, which would be made dense; "
            f"the most is {LONGEST_SPARSE}"
        )
    rows, dense = np.repeat(np.arange(len(column)), stored), np.zeros((len(column), width))
    is_placed = is_sparse[rows]
    dense[rows[is_placed], column.field("indices").flatten().to_numpy()] = values[is_placed]
    dense[~is_sparse] = values[~is_placed].reshape(-1, width)
    return dense
