"""Names for the types that pass between the layers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]

#: Row pointers, columns, values and width of a CSR matrix.
Sparse: TypeAlias = tuple[Array, Array, Array, int]

#: A name, Minkowski's order and weights, or a function of two rows.
NativeMetric: TypeAlias = str | tuple[float, list[float] | None] | Callable[[Array, Array], float]

#: Data bound to a metric.
Space: TypeAlias = tuple[Array | Sparse, NativeMetric]

#: ``n_jobs``, a function told of (stage, done, total), and the column names for errors.
Job: TypeAlias = tuple[int | None, Callable[[str, int, int], None] | None, Array | None]

#: In quotes, because touching ``np.random`` imports it.
RandomState: TypeAlias = "int | np.random.RandomState | np.random.Generator | None"
