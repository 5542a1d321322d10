"""Binding data to a ``metric`` parameter, for every method that takes one."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from coterie import _input, _parameters
from coterie._types import Array, NativeMetric, Space, Sparse
from coterie.distance import Minkowski

Metric: TypeAlias = str | Minkowski | Callable[..., float]

_NAMES = (
    "euclidean",
    "sqeuclidean",
    "manhattan",
    "chebyshev",
    "minkowski",
    "cosine",
    "correlation",
    "haversine",
    "great_circle",
    "precomputed",
)

# Programs written for scikit-learn or SciPy use these spellings.
_SPELLINGS = {"l2": "euclidean", "l1": "manhattan", "cityblock": "manhattan"}


def read(
    X: Any, metric: object, columns: Array | None = None
) -> tuple[Array | Sparse, Array | None]:
    """The data in the form that its metric needs, and the names of its columns."""
    if isinstance(metric, str) and metric == "precomputed" and _input.is_sparse(X):
        return _input.sparse(X), None
    return _input.numeric(X, columns)


@dataclass(frozen=True, eq=False)
class Bound:
    """A metric bound to the columns of a fit. It holds no rows."""

    metric: NativeMetric
    names: Array | None
    width: int

    @property
    def is_precomputed(self) -> bool:
        """Whether rows are distances to the fitted rows."""
        return self.metric == "precomputed"

    def read(self, X: Any, owner: str = "coterie") -> Space:
        """New rows, comparable with the fitted ones. `owner` names the model in errors."""
        data, _ = read(X, self.metric, self.names)
        _input.check_width(_width(data), self.width, owner)
        return data, self.metric

    def values(self, space: Space) -> Array:
        """The rows of a space as the user would write them."""
        rows: Any = space[0]
        return rows  # type: ignore[no-any-return]


def fit_space(
    X: Any, metric: object, params: Mapping[str, Any] | None = None, p: float | None = None
) -> tuple[Space, Bound]:
    """`X` under a metric, and what reads new rows alike. Warns of distances given as features."""
    data, names = read(X, metric)
    bound = Bound(native_metric(metric, names, params, p), names, _width(data))
    if not bound.is_precomputed and not isinstance(data, tuple):
        _input.warn_if_distances(data)
    return (data, bound.metric), bound


def n_rows(space: Space) -> int:
    """The number of rows."""
    data = space[0]
    return len(data[0]) - 1 if isinstance(data, tuple) else len(data)


def take(space: Space, rows: Array) -> Space:
    """A copy of some rows. Not for precomputed distances, which have none."""
    data: Any = space[0]
    return _input.take_rows(data, rows), space[1]


def _width(data: Array | Sparse) -> int:
    return data[3] if isinstance(data, tuple) else int(data.shape[-1])


def native_metric(
    metric: object,
    names: Array | None,
    params: Mapping[str, Any] | None = None,
    p: float | None = None,
) -> NativeMetric:
    """The metric as the core takes it. `params` and `p` are as in scikit-learn."""
    if params is not None and not isinstance(params, Mapping):
        raise TypeError(f"metric_params is {params!r}; it must be a dict")
    params = dict(params or {})
    if isinstance(metric, type):
        raise TypeError(f"metric is the class {metric.__name__}; give an instance of it")
    if callable(metric):
        return functools.partial(_measure, metric, params)
    if isinstance(metric, str) and metric == "minkowski":
        metric = Minkowski(params.pop("p", 2 if p is None else p), params.pop("w", None))
    if params:
        raise ValueError(
            f"metric_params has {list(params)}, which the metric {metric!r} does not take"
        )
    if isinstance(metric, Minkowski):
        return metric._native(names)
    if isinstance(metric, str):
        metric = _SPELLINGS.get(metric, metric)
    return _parameters.choice("metric", metric, _NAMES)


def _measure(metric: Callable[..., float], params: dict[str, Any], a: Array, b: Array) -> float:
    distance = metric(a, b, **params)
    try:
        return float(distance)
    except (TypeError, ValueError):
        raise TypeError(f"metric gave {distance!r:.60}; it must return one number") from None
