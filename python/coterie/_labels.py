"""Labels of any kind, as the integers that the core takes."""

from __future__ import annotations

from typing import Any

import numpy as np

from coterie import _input
from coterie._tables import _cells
from coterie._tables._column import in_order
from coterie._types import Array


def integers(labels: Any, name: str = "labels") -> Array:
    """Integers that are equal where the labels are. Only the number -1, for noise, becomes -1."""
    cells = column(labels, name)
    if cells is None:
        return np.empty(0, np.int64)
    if isinstance(cells, _cells.Times):
        ranks = np.unique(cells.values, return_inverse=True)[1]
        cells = _cells.Numbers(ranks, np.isnat(cells.values))
    if isinstance(cells, _cells.Numbers):
        if cells.blank is None and (whole := _whole(cells.values)) is not None:
            return whole
        cells = _cells.distinct(cells)
    _check_filled(cells, name)
    numbers = [-1 if level == -1 else at for at, level in enumerate(cells.levels)]
    return cells.look_up(numbers, _cells.BLANK, np.int64)


def places(labels: Any, name: str = "labels") -> tuple[Array, list[Any]]:
    """The place of each label among the distinct ones, and those: sorted, with -1 last."""
    cells = column(labels, name)
    if cells is None:
        return np.empty(0, np.intp), []
    if isinstance(cells, _cells.Numbers) and cells.values.dtype.kind == "f":
        whole = _whole(cells.values)
        cells = cells if whole is None else cells._replace(values=whole)
    words = _cells.as_words(cells).keeping()
    _check_filled(words, name)
    levels = words.levels if words.origin == "ordered" else in_order(words.levels)
    levels = sorted(levels, key=lambda level: bool(level == -1))
    place = {level: at for at, level in enumerate(levels)}
    return words.look_up([place[level] for level in words.levels], 0, np.intp), levels


def _check_filled(words: _cells.Words, name: str) -> None:
    if (is_blank := words.codes == _cells.BLANK).any():
        raise ValueError(
            f"row {is_blank.argmax()} of {name} is blank; give it a label, or -1 for noise"
        )


def column(labels: Any, name: str) -> _cells.Cells | None:
    """The cells of a series, an array or a table of one column; ``None`` if there are no rows."""
    table = labels.to_frame() if hasattr(labels, "to_frame") else labels
    if isinstance(table, list) and table and isinstance(table[0], tuple):
        table = np.fromiter(table, object)  # NumPy would make the tuples rows
    if _input.as_frame(table) is None:
        table = _input._array(table, name)
        table = table[:, None] if table.ndim == 1 else table
    if table.shape[1:] != (1,):
        raise ValueError(f"{name} has shape {np.shape(labels)}; it needs one label for each row")
    return next(_cells.read(table, name=name).columns) if len(table) else None


def _whole(values: Array) -> Array | None:
    if np.can_cast(values.dtype, np.int64):
        return np.require(values, np.int64, ("C", "A"))
    with np.errstate(invalid="ignore"):
        whole = values.astype(np.int64)
    return whole if (whole == values).all() else None
