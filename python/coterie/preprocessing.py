"""Preparing rows for clustering: columns on one scale, and tighter clusters."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Self

import numpy as np

from coterie import _core, _input, _job, _parameters
from coterie._base import Transformer
from coterie._shrinking import Shrinking
from coterie._tables import _frames
from coterie._tables._table import Schema
from coterie._types import Array

__all__ = ["Shrinking", "Standardizer"]


class Standardizer(Transformer):
    """Puts columns on one scale, so that none decides the distances by its unit alone.

    Blanks are skipped by `fit` and stay blank. A constant column becomes 0.

    Columns of numbers, dates and durations are scaled. Words, categories and booleans stay as they
    are, for a method that takes mixed tables; `transform` then returns the kind of table that it
    was given, and otherwise an array.

    Parameters
    ----------
    method : str, default="mean_absolute_deviation"
        "mean_absolute_deviation" subtracts the mean and divides by the mean absolute deviation
        from it, which outliers inflate less than they do the standard deviation. "zscore" divides
        by the standard deviation, like scikit-learn's ``StandardScaler``. "range" maps the least
        value to 0 and the greatest to 1, like its ``MinMaxScaler``.
    n_jobs : int, optional
        Threads; by default every core. The result does not depend on it.
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    center_, scale_ : ndarray of shape (n_scaled,)
        A value becomes ``(value - center_) / scale_``. Times count in seconds, and dates from the
        earliest one.
    scaled_columns_ : ndarray of shape (n_scaled,)
        The places of the scaled columns.

    Examples
    --------
    >>> from coterie.preprocessing import Standardizer
    >>> Standardizer().fit_transform([[1, 10], [3, None], [5, 30]]).tolist()
    [[-1.5, -1.0], [0.0, nan], [1.5, 1.0]]
    >>> Standardizer("range").fit_transform([[20, "tea"], [30, "milk"], [60, "tea"]]).tolist()
    [[0.0, 'tea'], [0.25, 'milk'], [1.0, 'tea']]
    """

    _takes_blanks = True

    def __init__(
        self,
        method: str = "mean_absolute_deviation",
        *,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.method = method
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: object = None, sample_weight: Any = None) -> Self:
        """Measures the columns of `X`, with each row counted `sample_weight` times."""
        methods = ("mean_absolute_deviation", "zscore", "range")
        method = _parameters.choice("method", self.method, methods)
        schema = None
        if _holds_only_numbers(X):
            values, names = _input.numeric(X)
            width, scaled = values.shape[1], list(range(values.shape[1]))
        else:
            schema, values, _ = Schema.fit(X)
            names, width = schema.names, schema.width
            scaled = [at for at, column in enumerate(schema.columns) if column.kind == "interval"]
            if len(scaled) < values.shape[1]:
                values = values.T[[column.kind == "interval" for column in schema.numeric]].T
            # A column that is blank in the fit keeps whatever numbers it has later.
            kept = tuple(replace(schema.columns[at], is_empty=False) for at in scaled)
            schema = Schema(kept, None if names is None else names[scaled])
        weights = _input.weights(sample_weight, len(values))
        labels = schema.labels if schema else names
        fit = np.empty(0), np.empty(0)
        if scaled:
            fit = self._run(_core.fit_scaling, values, method, weights, names=labels)

        self.center_, self.scale_ = fit
        self.scaled_columns_, self._schema = np.array(scaled, np.intp), schema
        self._remember_columns(width, names)
        return self

    def transform(self, X: Any) -> Any:
        """The rows on the common scale."""
        self._check_fitted()
        if len(self.scaled_columns_) == self.n_features_in_:
            return super().transform(X)
        table = self._fitted_columns(X)
        return self._as_chosen(self._replaced(table, list(self._rescaled(table, False).T)), X)

    def inverse_transform(self, X: Any) -> Any:
        """The rows in their own units again, dates as dates."""
        self._check_fitted()
        table = self._fitted_columns(X)
        values = self._rescaled(table, True)
        clocks = [column.clock for column in self._schema.columns] if self._schema else []
        if values.shape[1] == self.n_features_in_ and not any(clocks):
            return values
        return self._replaced(table, list(values.T), clocks)

    def _transform(self, X: Any) -> Array:
        return self._rescaled(self._fitted_columns(X), False)

    def _output_names(self, input_names: list[str]) -> list[str]:
        return input_names

    def _fitted_columns(self, X: Any) -> Any:
        """A narwhals frame or an array, with the columns of the fit in their order."""
        frame = _input.as_frame(X)
        if frame is None:
            table: Any = _input.grid(X)
        else:
            table, _ = _input.named(frame, self._names)
            _input.check_shape(table.shape)
        _input.check_width(table.shape[1], self.n_features_in_, type(self).__name__)
        return table

    def _rescaled(self, table: Any, undo: bool) -> Array:
        scaled = self.scaled_columns_
        if len(scaled) == 0:
            return np.empty((len(table), 0))
        if len(scaled) < self.n_features_in_:
            table = table[:, scaled.tolist()]
        schema = self._schema or Schema.of_numbers(self._names, len(scaled))
        has_times = any(column.clock for column in schema.columns)
        if undo and has_times:
            schema, has_times = Schema.of_numbers(schema.labels, len(scaled)), False
        if not has_times and _holds_only_numbers(table):
            values, _ = _input.numeric(table)
        else:
            values, _ = replace(schema, names=None).encode(table)
        arguments = values, self.center_, self.scale_, undo
        flat = _job.run(_core.rescale, arguments, self.n_jobs, schema.labels)
        return flat.reshape(values.shape, order="C" if values.flags.c_contiguous else "F")

    def _replaced(self, table: Any, columns: list[Array], clocks: Any = None) -> Any:
        """A copy of the table with new values in the scaled columns."""
        places = self.scaled_columns_.tolist()
        new = zip(places, columns, clocks or [None] * len(columns), strict=True)
        if not isinstance(table, np.ndarray):
            return _frames.with_columns(
                table, {at: clock.times(values) if clock else values for at, values, clock in new}
            )
        keeps_floats = table.dtype.kind in "biuf" and not any(clocks or ())
        rows = table.astype(float if keeps_floats else object)
        for at, values, clock in new:
            rows[:, at] = clock.values(values) if clock else values
        return rows


def _holds_only_numbers(X: Any) -> bool:
    """Whether the types say so; a plain array of booleans counts."""
    if (frame := _input.as_frame(X)) is None:
        return _input.grid(X, keeps_objects=True).dtype.kind in "biuf"
    if frame.implementation.is_pandas():
        return all(dtype.kind in "iuf" for dtype in set(frame.to_native().dtypes))
    return all(dtype.is_numeric() for dtype in frame.schema.dtypes())
