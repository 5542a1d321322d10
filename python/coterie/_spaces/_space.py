"""Binding data to a ``metric`` parameter, for every method that takes one."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from coterie import _input, _parameters, _sparse
from coterie._spaces import _mixed
from coterie._spaces._metric import Gower, Minkowski
from coterie._types import Array, Encoded, NativeMetric, Space, Sparse
from coterie._warn import warn

Metric: TypeAlias = str | Gower | Minkowski | Callable[..., float]

_NAMES = (
    "euclidean",
    "sqeuclidean",
    "manhattan",
    "chebyshev",
    "minkowski",
    "cosine",
    "correlation",
    "hamming",
    "jaccard",
    "haversine",
    "great_circle",
    "gower",
    "precomputed",
)

# Programs written for scikit-learn or SciPy use these spellings.
_SPELLINGS = {"l2": "euclidean", "l1": "manhattan", "cityblock": "manhattan"}


@dataclass(frozen=True, eq=False)
class Bound:
    """A metric bound to the columns of a fit. It holds no rows."""

    metric: NativeMetric
    names: Array | None
    width: int
    #: Kinds and levels, under the metrics that take mixed tables.
    encoder: _mixed.Encoder | None = None
    is_sparse: bool = False

    @property
    def is_precomputed(self) -> bool:
        """Whether rows are distances to the fitted rows."""
        return self.metric == "precomputed"

    def read(self, X: Any, owner: str = "coterie") -> Space:
        """New rows, comparable with the fitted ones. `owner` names the model in errors."""
        if self.encoder:
            return self.encoder.encode(X, owner), self.metric
        if self.is_sparse or self.is_precomputed:
            data, _ = _read(X, self.metric, self.names)
        else:
            data, _ = _input.numeric(X, self.names)
        if self.is_sparse and not self.is_precomputed:
            data = _sparse.as_sparse(data)
        if not isinstance(data, tuple) and data.ndim == 1 and _width(data) != self.width:
            raise ValueError(
                f"X has one dimension, but is no condensed matrix of the {self.width} fitted rows; "
                "for the distances from one new row, pass [X]"
            )
        _input.check_width(_width(data), self.width, owner)
        return data, self.metric

    def values(self, space: Space) -> Array:
        """The rows of a space as the user would write them."""
        rows: Any = space[0]
        if self.encoder:
            return self.encoder.schema.decode(rows.numbers, rows.codes)
        return _sparse.to_scipy(rows) if self.is_sparse else rows  # type: ignore[no-any-return]


def fit_space(
    X: Any, metric: object, params: Mapping[str, Any] | None = None, p: float | None = None
) -> tuple[Space, Bound]:
    """`X` under a metric, and what reads new rows alike. Warns of distances given as features."""
    if takes_tables(metric):
        return _fit_table(X, None, metric, params)
    data, names = _read(X, metric)
    bound = Bound(
        native_metric(metric, names, params, p),
        names,
        _width(data),
        is_sparse=isinstance(data, tuple),
    )
    if not bound.is_precomputed and not isinstance(data, tuple):
        _input.warn_if_distances(data)
    return (data, bound.metric), bound


def fit_spaces(
    X: Any, Y: Any, metric: object, params: Mapping[str, Any] | None = None
) -> tuple[Space, Space, Array | None]:
    """Two tables under one metric, with kinds, ranges and levels from both, and their names."""
    if takes_tables(metric):
        both, bound = _fit_table(X, Y, metric, params)
        rows, count = np.arange(n_rows(both)), len(X)
        return take(both, rows[:count]), take(both, rows[count:]), bound.names
    if isinstance(metric, str) and metric == "precomputed":
        raise ValueError("Y must be None if metric is 'precomputed': X holds the distances")
    queries, names = _sparse.numeric(X)
    targets, _ = _sparse.numeric(Y, names, "Y")
    if isinstance(queries, tuple) or isinstance(targets, tuple):
        queries, targets = _sparse.as_sparse(queries), _sparse.as_sparse(targets)
    _input.check_same_width(_width(queries), _width(targets))
    native = native_metric(metric, names, params)
    return (queries, native), (targets, native), names


def _read(
    X: Any, metric: object, names: Array | None = None
) -> tuple[Array | Sparse, Array | None]:
    is_precomputed = isinstance(metric, str) and metric == "precomputed"
    half = _input.condensed(X) if is_precomputed else None
    return _sparse.numeric(X, names) if half is None else (half, None)


def takes_tables(metric: object) -> bool:
    """Whether a metric reads mixed columns."""
    if isinstance(metric, type):
        raise TypeError(f"metric is the class {metric.__name__}; give an instance of it")
    return isinstance(metric, Gower) or (isinstance(metric, str) and metric in _mixed.KINDS)


def table_weights(metric: object, params: object) -> Any:
    """The weights of the columns, which are all that such a metric takes in its parameters."""
    params = _checked_params(params)
    weights = params.pop("w", None) if isinstance(metric, str) else None
    _check_all_taken(params, metric)
    return weights


def warn_of_blank_rows(count: int) -> None:
    """Warns if there are any, under a metric that reads mixed columns."""
    if count:
        rows = "1 row is" if count == 1 else f"{count} rows are"
        warn(f"{rows} blank in every column, and so at distance 1 from every other row")


def _fit_table(X: Any, Y: Any, metric: Any, params: object) -> tuple[Space, Bound]:
    table, columns, encoder = _mixed.fit(X, metric, table_weights(metric, params), Y)
    warn_of_blank_rows(_mixed.count_blank_rows(table, columns))
    return (table, columns), Bound(columns, encoder.schema.names, len(columns), encoder)


def n_rows(space: Space) -> int:
    """The number of rows."""
    data = space[0]
    if isinstance(data, np.ndarray) and data.ndim == 1:
        return _width(data)
    return len(data[0]) - 1 if isinstance(data, tuple) else len(data)


def take(space: Space, rows: Array) -> Space:
    """A copy of some rows. Not for precomputed distances, which have none."""
    data: Any = space[0]
    if isinstance(data, Encoded):
        numbers = data.numbers.T.take(rows, axis=1).T
        return Encoded(numbers, _input.take_rows(data.codes, rows)), space[1]
    return (_sparse.take if isinstance(data, tuple) else _input.take_rows)(data, rows), space[1]


def _width(data: Array | Sparse) -> int:
    if isinstance(data, tuple):
        return data[3]
    return int(data.shape[1]) if data.ndim == 2 else math.isqrt(2 * len(data)) + 1


def native_metric(
    metric: object,
    names: Array | None,
    params: Mapping[str, Any] | None = None,
    p: float | None = None,
) -> NativeMetric:
    """The metric as the core takes it. `params` and `p` are as in scikit-learn."""
    params = _checked_params(params)
    if callable(metric):
        return functools.partial(_measure, metric, params)
    if isinstance(metric, str) and metric == "minkowski":
        metric = Minkowski(params.pop("p", 2 if p is None else p), params.pop("w", None))
    _check_all_taken(params, metric)
    if isinstance(metric, Minkowski):
        return metric._native(names)
    if isinstance(metric, str):
        metric = _SPELLINGS.get(metric, metric)
    return _parameters.choice("metric", metric, _NAMES)


def _checked_params(params: object) -> dict[str, Any]:
    if params is not None and not isinstance(params, Mapping):
        raise TypeError(f"metric_params is {params!r}; it must be a dict")
    return dict(params or {})


def _check_all_taken(params: dict[str, Any], metric: object) -> None:
    if params:
        raise ValueError(
            f"metric_params has {list(params)}, which the metric {metric!r} does not take"
        )


def _measure(metric: Callable[..., float], params: dict[str, Any], a: Array, b: Array) -> float:
    distance = metric(a, b, **params)
    try:
        return float(distance)
    except (TypeError, ValueError):
        raise TypeError(f"metric gave {distance!r:.60}; it must return one number") from None
