"""The back end for Dask arrays and frames. Dask schedules, retries and spills."""

from __future__ import annotations

import copy
import functools
import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Self, TypeVar

import cloudpickle
import dask
import dask.array as da
import numpy as np
from dask.sizeof import sizeof

from coterie._answers import Form
from coterie._types import Array
from coterie.distributed._part import Notes, Part, Reader, Weighted, answers, to_keep
from coterie.distributed._partitions import Partitions

T = TypeVar("T")

#: Summaries that one task merges.
_FAN_IN = 16

#: Work up to this size is sent with each task, and not through a key of its own.
_SMALL_WORK = 2**18

#: Dask runs a task on each of a worker's cores already.
_THREADS = 1

delayed: Any = dask.delayed

# A worker spills by these sizes.
sizeof.register(Part, lambda part: sizeof(part.rows) + sizeof(part.weights))


class DaskPartitions(Partitions):
    """The blocks of rows of an array, or the partitions of a frame."""

    def __init__(self, X: Any, sample_weight: Any) -> None:
        if getattr(X, "ndim", None) != 2:
            raise ValueError(f"X is a {type(X).__name__} without rows and columns")
        is_column = isinstance(sample_weight, str)
        self.is_array = isinstance(X, da.Array)
        if self.is_array and X.numblocks[1] > 1:
            X = X.rechunk({1: -1})
        super().__init__(X, Reader(sample_weight if is_column else None))
        #: For each partition, a lazy list of its batches.
        self.blocks = [delayed(_listed)(block) for block in _blocks(X)]
        #: The futures of the blocks, while they are kept.
        self._futures: list[Any] = []
        if sample_weight is not None and not is_column:
            pairs = zip(self.blocks, self._weight_blocks(sample_weight), strict=True)
            self.blocks = [delayed(_weighted)(block, weights) for block, weights in pairs]

    def _weight_blocks(self, weights: Any) -> list[Any]:
        X = self.source
        if np.isscalar(weights):
            return [weights] * X.npartitions
        if self.is_array and not np.isnan(X.shape[0]) and not hasattr(weights, "divisions"):
            weights = da.asarray(weights)
            if weights.shape != X.shape[:1]:
                raise ValueError(f"sample_weight has shape {weights.shape} for {len(X)} rows")
            weights = weights.rechunk(X.chunks[:1])
        if getattr(weights, "npartitions", None) != X.npartitions:
            raise ValueError(
                "sample_weight must name a column of X, or be a Dask collection with the same "
                "partitions"
            )
        return _blocks(weights)

    def _example(self) -> Any:
        X = self.source
        return np.empty((0, X.shape[1]), X.dtype) if self.is_array else X._meta

    def each(self, task: Callable[[Iterable[Part]], Any]) -> list[Any]:
        """The lazy result of `task` for each partition."""
        # One key holds the work, so that it is sent once and Dask does not search it.
        work = delayed(_Work(self.reader, task), traverse=False)
        return [delayed(_Work.run)(work, at, block) for at, block in enumerate(self.blocks)]

    def _combine(self, task: Callable[[Iterable[Part]], T], merge: Callable[[T, T], T]) -> T:
        if 0 < len(self._futures) <= _FAN_IN:
            # A graph, and each step between workers, would take longer than a small pass.
            work = cloudpickle.dumps(_Work(self.reader, task))
            if len(work) <= _SMALL_WORK:
                client, places = self._futures[0].client, range(len(self._futures))
                runs = client.map(_run_pickled, places, self._futures, work=work, pure=False)
                summaries: list[T] = client.gather(runs)
                return functools.reduce(merge, summaries)
        results = self.each(task)
        merge_all = functools.partial(functools.reduce, merge)
        while len(results) > 1:
            groups = (results[at : at + _FAN_IN] for at in range(0, len(results), _FAN_IN))
            results = [delayed(merge_all)(group) for group in groups]
        merged: T = results[0].compute()
        return merged

    @contextmanager
    def kept(self) -> Iterator[Self]:
        # Without a cluster nothing spills, so keeping the parts would collect them.
        if not _has_cluster():
            yield self
            return
        from distributed import futures_of

        view = copy.copy(self)
        view.blocks, view.reader = list(dask.persist(*self.each(_kept))), Reader()
        view._futures = [futures_of(block)[0] for block in view.blocks]
        try:
            yield view
        finally:
            view.blocks, view._futures = [], []

    def answer(self, call: Callable[[Part], Any], form: Form) -> Any:
        X, asker = self.source, _Answer(self.reader, call, form)
        # One key holds the model, so that a worker gets it and builds its index once.
        work = delayed(asker, traverse=False)
        if not self.is_array:
            return X.map_partitions(_answer_frame, work, meta=_answer_frame(X._meta, asker))
        meta = asker.of(self._example(), 0)
        shape = {"drop_axis": 1} if form.width is None else {"chunks": (X.chunks[0], (form.width,))}
        return X.map_blocks(_answer_block, work, meta=meta, dtype=form.dtype, **shape)

    def with_column(self, call: Callable[[Part], Any], form: Form) -> Any:
        if self.is_array:
            raise TypeError("X is a Dask array, so it takes no column; use predict")
        return self.source.assign(**{form.name: self.answer(call, form)})


def _blocks(collection: Any) -> list[Any]:
    return list(
        np.ravel(collection.to_delayed())
        if isinstance(collection, da.Array)
        else collection.to_delayed()
    )


def _listed(block: Any) -> list[Any]:
    return [block]


def _weighted(block: list[Any], weights: Any) -> list[Weighted]:
    return [Weighted(block[0], weights)]


def _kept(parts: Iterable[Part]) -> list[Part | Exception]:
    return list(to_keep(replace(part, notes=Notes()) for part in parts))


def _run_pickled(partition: int, batches: list[Any], work: bytes) -> Any:
    return pickle.loads(work).run(partition, batches)


def _has_cluster() -> bool:
    return hasattr(getattr(dask.base.get_scheduler(), "__self__", None), "scheduler_info")


class _Work:
    def __init__(self, reader: Reader, task: Callable[[Iterable[Part]], Any]) -> None:
        self.reader, self.task = reader, task

    def run(self, partition: int, batches: list[Any]) -> Any:
        return self.task(self.reader.parts(partition, batches, _THREADS))


class _Answer:
    def __init__(self, reader: Reader, call: Callable[[Part], Any], form: Form) -> None:
        self.reader, self.call, self.form = reader, call, form

    def of(self, block: Any, partition: int) -> Array:
        _, dtype, width = self.form
        for part in self.reader.parts(partition, [block], _THREADS):
            return answers(part, self.call, dtype)
        return np.empty((0,) if width is None else (0, width), dtype)


def _answer_block(block: Array, work: _Answer, block_id: tuple[int, ...] = (0,)) -> Array:
    return work.of(block, block_id[0])


def _answer_frame(frame: Any, work: _Answer, partition_info: Any = None) -> Any:
    import pandas as pd

    values = work.of(frame, partition_info["number"] if partition_info else 0)
    name, _, width = work.form
    if width is None:
        return pd.Series(values, frame.index, name=name)
    return pd.DataFrame(values, frame.index, [f"{name}{at}" for at in range(width)])
