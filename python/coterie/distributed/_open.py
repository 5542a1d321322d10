"""Choosing the back end for some data."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

from coterie import _input
from coterie._answers import LABELS, Asking
from coterie._engines import engine_of, is_partitioned
from coterie.distributed._exchange import Groups, Mail
from coterie.distributed._local import LocalPartitions
from coterie.distributed._part import Part
from coterie.distributed._partitions import Partitions


def open_partitions(X: Any, sample_weight: Any = None, n_jobs: int | None = None) -> Partitions:
    """`X` behind the one interface. Nothing is read yet."""
    engine = engine_of(X)
    if engine == "dask":
        from coterie.distributed._dask import DaskPartitions

        return DaskPartitions(X, sample_weight)
    if engine == "spark":
        from coterie.distributed._spark import SparkPartitions

        return SparkPartitions(X, sample_weight)
    return LocalPartitions(X, sample_weight, n_jobs)


def scatter(data: Any, post: Callable[[Part], Mail], count: int) -> Groups:
    """The `count` groups of what the parts of a Dask collection or a Spark table send. Lazy."""
    if engine_of(data.source) == "dask":
        from coterie.distributed._dask_exchange import DaskGroups

        return DaskGroups.of(data, post, count)
    from coterie.distributed._spark_exchange import SparkGroups

    return SparkGroups.of(data, post, count)


def add_clusters(model: Any, X: Any, column: str = "cluster") -> Any:
    """A table in partitions, with the cluster of each row as one more column. It is lazy.

    Parameters
    ----------
    model : fitted estimator or pipeline
        Anything with ``predict``. It picks its columns by name, and the others pass through.
    X : Spark DataFrame, Dask frame, or source of batches
        The rows to label.
    column : str, default="cluster"
        The name of the new column.

    Returns
    -------
    Spark DataFrame, Dask frame, or iterator of tables
    """
    if not is_partitioned(X):
        raise TypeError(f"X is a {type(X).__name__} in memory; use predict, or wrap it in Batches")
    is_ours = hasattr(type(model), "_check_fitted")
    if is_ours:
        model._check_fitted()
    data = open_partitions(X)
    if (frame := _input.as_frame(data.example())) is not None and column in frame.columns:
        raise ValueError(f"X has a column {column!r} already; give another name as column")
    form = getattr(model, "_label_form", LABELS)._replace(name=column)
    if tiled := getattr(model, "_tiled", None):
        return tiled.answer(data, form, as_column=True)
    # The result is lazy, and a refit of a pipeline changes its steps in place.
    model = copy.copy(model) if is_ours else copy.deepcopy(model)
    return data.with_column(Asking(model, "predict", {}), form)
