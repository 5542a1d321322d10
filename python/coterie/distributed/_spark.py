"""The back end for Spark DataFrames, which are read as Arrow batches."""

from __future__ import annotations

import copy
import functools
import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Self, TypeVar

import pyarrow as pa
from pyspark import TaskContext, cloudpickle
from pyspark.sql import types
from pyspark.sql.pandas.types import to_arrow_schema

from coterie._predictions import Form
from coterie.distributed._part import Part, Reader, answers, to_keep
from coterie.distributed._partitions import Partitions

T = TypeVar("T")

_PICKLED = "partition int, value binary"


class SparkPartitions(Partitions):
    """The partitions of a DataFrame."""

    def __init__(self, X: Any, sample_weight: Any) -> None:
        if not (sample_weight is None or isinstance(sample_weight, str)):
            raise TypeError("sample_weight must name a column of the Spark DataFrame")
        super().__init__(X, Reader(sample_weight))
        #: The source, or a table of pickled parts.
        self.table, self.is_pickled = X, False

    def _example(self) -> Any:
        return to_arrow_schema(self.source.schema).empty_table()

    def each(self, task: Callable[[Iterable[Part]], Iterable[Any]]) -> Any:
        """A table of what `task` yields for each partition, pickled."""
        reader, is_pickled = self.reader, self.is_pickled

        def run(batches: Iterable[Any]) -> Iterator[Any]:
            partition, threads = _this_task()
            if is_pickled:
                batches = (pickle.loads(v.as_buffer()) for b in batches for v in b["value"])
            for value in task(reader.parts(partition, batches, threads)):
                yield pa.record_batch(
                    {
                        "partition": pa.array([partition], pa.int32()),
                        "value": pa.array([cloudpickle.dumps(value)], pa.binary()),
                    }
                )

        return self.table.mapInArrow(run, _PICKLED)

    def _combine(self, task: Callable[[Iterable[Part]], T], merge: Callable[[T, T], T]) -> T:
        found = dict(self.each(lambda parts: [task(parts)]).collect())
        count = max(found, default=0) + 1
        results = (pickle.loads(found[at]) if at in found else task([]) for at in range(count))
        merged: T = functools.reduce(merge, results)
        return merged

    @contextmanager
    def kept(self) -> Iterator[Self]:
        view = copy.copy(self)
        view.table, view.is_pickled, view.reader = self.each(to_keep).persist(), True, Reader()
        try:
            yield view
        finally:
            view.table.unpersist()

    def answer(self, call: Callable[[Part], Any], form: Form) -> Any:
        return self.with_column(call, form)

    def with_column(self, call: Callable[[Part], Any], form: Form) -> Any:
        reader = self.reader

        def run(batches: Iterable[Any]) -> Iterator[Any]:
            partition, threads = _this_task()
            for part in reader.parts(partition, batches, threads):
                yield part.rows.append_column(form.name, pa.array(answers(part, call, form.dtype)))

        field = types.StructField(form.name, types.IntegerType())
        return self.source.mapInArrow(run, types.StructType([*self.source.schema, field]))


def _this_task() -> tuple[int, int]:
    """The partition of the running task, and the cores that Spark gave it."""
    task = TaskContext.get()
    assert task is not None
    return task.partitionId(), task.cpus()
