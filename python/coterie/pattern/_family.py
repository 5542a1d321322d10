"""What the pattern methods share: reading a matrix, the accessors, and exhaustive searches."""

from __future__ import annotations

import operator
import re
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from coterie import _core, _input, _job, _parameters
from coterie._base import Estimator
from coterie._types import Array, Job
from coterie._warn import warn
from coterie.pattern._biclusters import Axes, Bicluster, Biclusters

_NUMBER = re.compile(r"\s*[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?\s*")


def read(X: Any, columns: Array | None = None) -> tuple[Array, Axes]:
    """The numbers of a matrix, with NaN for a missing cell, and its names.

    Rows are named by a first column of text, or else by a pandas index.
    """
    if _input.is_sparse(X):
        raise TypeError(
            "X is sparse, but dense data is needed here; use toarray(), and then set the cells "
            "that are missing to NaN, or they will count as zeros"
        )
    row_names = None
    if (frame := _input.as_frame(X)) is not None:
        import narwhals as nw

        kinds = frame.schema.dtypes()
        if len(kinds) > 1 and kinds[0] in (nw.String, nw.Categorical, nw.Enum):
            row_names, X = _names_in(frame[:, 0]), frame[:, 1:]
        elif (index := nw.maybe_get_index(frame)) is not None:
            import pandas as pd

            if not index.equals(pd.RangeIndex(len(frame))):
                row_names = np.fromiter(index, object)
                row_names[pd.isna(row_names)] = None
    values, column_names = _input.numeric(X, columns)
    return values, Axes(values.shape, row_names, column_names)


def _names_in(column: Any) -> Array:
    """A first column of text, unless it is one of values that a CSV reader took for text."""
    names = np.fromiter(column.to_list(), object)
    names[column.is_null().to_numpy()] = None
    present, words = set(names) - {None}, set()
    if len(names) and not present:
        raise ValueError(f"column {column.name!r} of X holds only blanks; drop it")
    for name in present:
        if not _NUMBER.fullmatch(str(name)):
            words.add(str(name))
            if len(words) > 1:
                return names
    if words and len(present) > 1 and not re.search(r"\d", word := words.pop()):
        raise ValueError(
            f"column {column.name!r} of X holds numbers and the text {word!r}; read that as a "
            "missing value or, if the column names the rows, make its names all text or all digits"
        )
    return names


def _places(members: Array, wanted: Array | None, given: Array | None, side: str) -> Array:
    """Where some fitted rows or columns are among the `given` ones, by name if both have names."""
    if wanted is None or given is None or wanted.tolist() == given.tolist():
        return members
    places = {name: at for at, name in enumerate(given)}
    if len(places) < len(given) or places.keys() != set(wanted):
        raise ValueError(
            f"the {side} of data cannot be matched by name with the fitted ones; "
            "give an array to take them by place"
        )
    return np.array([places[name] for name in wanted[members]], np.intp)


class Biclusterer(Estimator):
    """An estimator whose result is ``biclusters_``, with scikit-learn's accessors."""

    biclusters_: Biclusters
    _takes_sparse = False
    _takes_blanks = True

    @property
    def rows_(self) -> Array:
        """For each bicluster, whether it holds each row. Built anew each time."""
        return self._fitted()._rows.indicators()

    @property
    def columns_(self) -> Array:
        """For each bicluster, whether it holds each column. Built anew each time."""
        return self._fitted()._columns.indicators()

    def get_indices(self, i: int) -> tuple[Array, Array]:
        """The rows and the columns of bicluster `i`."""
        bicluster = self._fitted()[operator.index(i)]
        return bicluster.rows, bicluster.columns

    def get_shape(self, i: int) -> tuple[int, int]:
        """The numbers of rows and of columns of bicluster `i`."""
        return self._fitted()[operator.index(i)].shape

    def get_submatrix(self, i: int, data: Any) -> Array:
        """The cells of bicluster `i` in `data`, which has the shape of the fitted matrix.

        Rows and columns are matched by name if both have names.
        """
        return self._cells(data, *self.get_indices(i))

    def _cells(self, data: Any, rows: Array, columns: Array) -> Array:
        """The cells of `data` in some rows and columns of the fitted matrix."""
        found = self._fitted()
        values, axes = self._matrix(data)
        if values.shape[:2] != (fitted := (found._rows.limit, found._columns.limit)):
            raise ValueError(f"data has shape {values.shape}, but the fitted matrix had {fitted}")
        rows = _places(rows, found._rows.names, axes.row_names, "rows")
        columns = _places(columns, found._columns.names, axes.column_names, "columns")
        cells: Array = values[np.ix_(rows, columns)]
        return cells

    def _matrix(self, data: Any) -> tuple[Array, Axes]:
        """`data` with the rows and columns of biclusters as its first two axes."""
        return read(data, self._names)

    def _fitted(self) -> Biclusters:
        self._check_fitted()
        return self.biclusters_


class Miner(Biclusterer):
    """A method that lists every bicluster of a kind, of which there can be very many."""

    max_biclusters: int | None

    def _read(self, X: Any) -> tuple[Array, Axes]:
        """The values to search, and what the biclusters' rows and columns refer to."""
        return read(X)

    def _start(self, values: Array, axes: Axes, job: Job) -> _core.BiclusterStream:
        """Checks the parameters and the values, and sets up the search."""
        raise NotImplementedError

    def fit(self, X: Any, y: object = None) -> Self:
        """Finds the biclusters of `X`, up to `max_biclusters`."""
        limit = self.max_biclusters
        limit = None if limit is None else _parameters.count("max_biclusters", limit)
        values, axes = self._read(X)
        found, is_complete = self._run(
            lambda job: self._start(values, axes, job).gather(limit, job), names=axes.column_names
        )
        if not is_complete:
            warn(
                f"X has more than max_biclusters={limit} biclusters, so biclusters_ is incomplete "
                "and may lack the largest; ask for larger ones, raise the limit, or use "
                "iter_biclusters"
            )
        self.biclusters_ = axes.biclusters(found, is_complete)
        self._remember_columns(values.shape[1], axes.column_names)
        return self

    def iter_biclusters(self, X: Any) -> Iterator[Bicluster]:
        """Every bicluster of `X`, as it is found, in memory that does not grow with their number.

        The order does not depend on threads. `max_biclusters` does not apply, and the model is
        left as it is.
        """
        values, axes = self._read(X)
        stream = _job.run(self._start, (values, axes), self.n_jobs, axes.column_names)
        return _drain(stream, axes, self.n_jobs)


def _drain(stream: _core.BiclusterStream, axes: Axes, n_jobs: int | None) -> Iterator[Bicluster]:
    while (batch := _job.run(stream.next_batch, (), n_jobs)) is not None:
        yield from axes.biclusters(batch)
