"""Telling data that comes in partitions from data in memory, without importing any engine."""

from __future__ import annotations

from typing import Any, Literal, TypeAlias

import numpy as np

Engine: TypeAlias = Literal["batches", "dask", "spark"]

#: A smaller memory map is an ordinary array. joblib hands such maps to its workers unasked.
LEAST_MAPPED_BYTES = 2**27

#: The most distinct values in a column of partitions that is read as levels or ranks.
MOST_LEVELS = 100_000
TOO_MANY_LEVELS = (
    f"has over {MOST_LEVELS:,} distinct values, the most that a fit on partitions reads as levels "
    "or ranks; drop it if it identifies rows, or group its values"
)

_NAMES = {"batches": "a source of batches", "dask": "a Dask collection", "spark": "a Spark table"}


def engine_of(X: Any) -> Engine | None:
    """What holds the partitions of `X`, if it has any."""
    if isinstance(X, np.ndarray | list | tuple):
        return None
    homes = {kind.__module__.partition(".")[0] for kind in type(X).__mro__}
    if "dask" in homes:
        return "dask"
    if "pyspark" in homes:
        return "spark"
    if "pyarrow" in homes:
        readers = ("to_batches", "iter_batches", "read_next_batch")
        is_source = not hasattr(X, "shape") and any(hasattr(type(X), name) for name in readers)
        return "batches" if is_source else None
    if "polars" in homes:
        return "batches" if hasattr(X, "collect_batches") else None
    is_stream = hasattr(X, "__iter__") and not any(
        hasattr(type(X), name) for name in ("__len__", "__array__", "shape", "collect")
    )
    return "batches" if is_stream or (callable(X) and not hasattr(X, "shape")) else None


def is_partitioned(X: Any) -> bool:
    """Whether a method that can take `X` a part at a time should do so."""
    if isinstance(X, np.ndarray):
        # A copy of a map keeps its class, but has no mode.
        is_mapped = isinstance(X, np.memmap) and X.mode is not None
        return is_mapped and X.ndim == 2 and X.nbytes >= LEAST_MAPPED_BYTES
    return engine_of(X) is not None


def refuse_partitions(X: Any, name: str = "X") -> None:
    """Fails if reading `X` as one array would collect it."""
    if engine := engine_of(X):
        also = "" if engine == "batches" else ", DBSCAN"
        raise TypeError(
            f"{name} is {_NAMES[engine]} ({type(X).__name__}), and this call needs all of it in "
            "memory. Collect it yourself, fit on a sample and then predict, or use a method that "
            "fits on partitions: KMeans, KModes, KPrototypes, GaussianMixture, batch SOM, Birch, "
            f"STING, WaveCluster, CLARA, CURE{also}"
        )


def require_one_batch(X: Any, method: str = "partial_fit") -> None:
    """Fails if a method that updates a model by one batch is given many."""
    if engine := engine_of(X):
        raise TypeError(
            f"X is {_NAMES[engine]} ({type(X).__name__}), but {method} takes one batch in memory. "
            "Call it for each batch"
        )
