"""Tables of mixed columns, encoded as one matrix of numbers and one of codes."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from coterie import _input, _parameters
from coterie._tables import _cells, _column
from coterie._tables._cells import BLANK
from coterie._tables._column import CODED_KINDS, NUMERIC_KINDS, UNSEEN, Column
from coterie._types import Array

__all__ = ["BLANK", "UNSEEN", "Column", "Schema", "Types"]

#: One kind for every column, kinds by column name or place, or one for each column in turn.
Types: TypeAlias = str | Mapping[Any, Any] | Sequence[Any] | None


@dataclass(frozen=True, eq=False)
class Schema:
    """The fitted columns of a table.

    A table is encoded as two column-major matrices, either of which may have no columns:

    - ``float64`` numbers for the `numeric` columns, finite or NaN for a blank. Times are seconds,
      ratios are logarithms, and ranks count from 0.
    - ``int32`` codes for the `coded` columns: the place in ``levels``, `BLANK` or `UNSEEN`.
    """

    columns: tuple[Column, ...]
    #: The labels of the columns, if the table had any.
    names: Array | None

    @classmethod
    def fit(cls, X: Any, types: Types = None) -> tuple[Schema, Array, Array]:
        """The columns of `X`, and what `encode` makes of it, in one reading.

        They are of the kinds in `types`, or else of those that their values imply.
        """
        return cls.of_source(_cells.read(X), types)

    @classmethod
    def of_source(cls, source: _cells.Source, types: Types) -> tuple[Schema, Array, Array]:
        """Like `fit`, for a table that is already being read."""
        labels = list(range(source.shape[1])) if source.names is None else source.names.tolist()
        # Pages that are never written cost nothing, so each matrix has room for every column.
        numbers, codes = np.empty(source.shape[::-1]), np.empty(source.shape[::-1], np.int32)
        columns, numeric = [], 0
        for at, (label, wanted) in enumerate(zip(labels, wanted_kinds(types, labels), strict=True)):
            with blaming(label, source.seam):
                column, cells = _column.fit(label, next(source.columns), wanted)
                column.encode(cells, numbers[numeric] if column.is_numeric else codes[at - numeric])
            columns.append(column)
            numeric += column.is_numeric
        schema = cls(tuple(columns), source.names)
        return schema, numbers[:numeric].T, codes[: len(labels) - numeric].T

    @classmethod
    def of_numbers(cls, names: Array | None, width: int) -> Schema:
        """Columns of plain numbers."""
        labels = range(width) if names is None else names
        return cls(tuple(Column(label, "interval") for label in labels), names)

    @property
    def labels(self) -> Array:
        """What errors call the columns: their names, or else their places."""
        return np.fromiter((column.name for column in self.columns), object)

    @property
    def width(self) -> int:
        """The number of columns."""
        return len(self.columns)

    @property
    def numeric(self) -> list[Column]:
        """The interval, ratio and ordinal columns."""
        return [column for column in self.columns if column.is_numeric]

    @property
    def coded(self) -> list[Column]:
        """The nominal and binary columns."""
        return [column for column in self.columns if not column.is_numeric]

    def encode(
        self, X: Any, owner: str = "coterie", unranked: float = np.nan
    ) -> tuple[Array, Array]:
        """The numbers and the codes of new rows. `owner` names the model in errors.

        A word outside the order of an ordinal column becomes `unranked`.
        """
        source = _cells.read(X, self.names)
        _input.check_width(source.shape[1], self.width, owner)
        numbers = np.empty((len(self.numeric), source.shape[0]))
        codes = np.empty((self.width - len(numbers), source.shape[0]), np.int32)
        outputs = iter(codes), iter(numbers)
        for column in self.columns:
            with blaming(column.name):
                column.encode(next(source.columns), next(outputs[column.is_numeric]), unranked)
        return numbers.T, codes.T

    def decode(self, numbers: Array, codes: Array) -> Array:
        """Encoded rows as objects, in the table's order of columns and in the user's own values.

        A blank is NaN among plain numbers, and otherwise ``None``.
        """
        values = np.empty((max(len(numbers), len(codes)), self.width), object)
        inputs = iter(codes.T), iter(numbers.T)
        for at, column in enumerate(self.columns):
            values[:, at] = np.fromiter(column.decode(next(inputs[column.is_numeric])), object)
        return values


@contextmanager
def blaming(label: Any, seam: int | None = None, knows_rows: bool = True) -> Iterator[None]:
    """Begins an error about a column with its name, and with the row if that is known."""
    try:
        yield
    except _cells.CellError as error:
        if not knows_rows:
            raise error.kind(f"a cell of column {label!r} {error}") from None
        row, table = (error.row - seam, " of Y") if seam and error.row >= seam else (error.row, "")
        raise error.kind(f"row {row}, column {label!r}{table} {error}") from None
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"column {label!r} {error}") from None


def wanted_kinds(types: Types, labels: list[Any]) -> list[Any]:
    """For each column: ``None``, a kind, a list of levels, or the pair that names a presence."""
    if types is None or isinstance(types, str):
        return [_checked(types)] * len(labels)
    return [_checked(wanted) for wanted in _parameters.per_column("types", types, labels, None)]


def _checked(wanted: Any) -> Any:
    if (
        isinstance(wanted, Collection)
        and not isinstance(wanted, str | Set | Mapping)
        and len(wanted)
    ):
        listed = list(wanted)
        return tuple(listed) if len(listed) == 2 and listed[0] == "asymmetric_binary" else listed
    if wanted is None or wanted is _column.NONZERO:
        return wanted
    return _parameters.choice("a kind in types", wanted, NUMERIC_KINDS + CODED_KINDS)
