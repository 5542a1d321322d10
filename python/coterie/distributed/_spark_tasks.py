"""What runs on Spark's executors."""

from __future__ import annotations

import functools
import gc
import itertools
import pickle
import sys
from collections.abc import Callable, Iterable, Iterator
from operator import itemgetter
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark import TaskContext, cloudpickle

from coterie import _lists
from coterie._predictions import Form
from coterie.distributed._part import Part, Reader, answers

Task: TypeAlias = Callable[[Iterable[Part]], Any]

#: The first of some neighbouring partitions, the one after the last, and their pickled result.
Run: TypeAlias = tuple[int, int, bytes]

#: Spark's batches of 10,000 rows are joined up to this size.
_PART_BYTES = 2**22


def _tables(names: list[str], batches: Iterable[Any]) -> Iterator[Any]:
    """Larger batches, under their own column names."""
    held, size = [], 0
    for batch in batches:
        held.append(pa.record_batch([_unfilled(column) for column in batch.columns], names))
        size += batch.get_total_buffer_size()
        # A struct may be a sparse vector, which is small only until it is read.
        if size >= _PART_BYTES or any(map(pa.types.is_struct, batch.schema.types)):
            yield pa.Table.from_batches(held)
            held, size = [], 0
    if held:
        yield pa.Table.from_batches(held)


def _unfilled(column: Any) -> Any:
    """Gives dense vectors their null indices back, so that they pass through unchanged."""
    if not _lists.is_vector(column.type):
        return column
    kind, size, indices, values = column.flatten()
    indices = pc.if_else(pc.equal(kind, 0), indices, pa.scalar(None, indices.type))
    fields = [kind.fill_null(0), size, indices, values]
    return pa.StructArray.from_arrays(fields, fields=list(column.type), mask=column.is_null())


def pack(names: list[str], batches: Iterable[Any]) -> Iterator[Any]:
    """Turns each table into one cell, since an RDD would get its rows one by one."""
    for table in _tables(names, batches):
        yield pa.record_batch({"batch": pa.array([pickle.dumps(table, 5)], pa.binary())})


def unpack(partition: int, cells: Iterable[Any]) -> Iterator[tuple[int, Any]]:
    """Undoes `pack`."""
    return ((partition, pickle.loads(cell)) for (cell,) in cells)


def by_partition(reader: Reader, task: Task, batches: Iterable[tuple[int, Any]]) -> Iterator[Any]:
    """Runs `task` on each of the partitions that Spark has given to one task of its own."""
    for partition, group in itertools.groupby(batches, itemgetter(0)):
        for value in task(reader.parts(partition, map(itemgetter(1), group), this_task()[1])):
            yield partition, value
    _spare_the_collector(len(sys.modules))


def run_on_batches(
    names: list[str], reader: Reader, task: Task, batches: Iterable[Any]
) -> Iterator[Any]:
    """The `Run` of one partition, unless it has no rows."""
    tables = _tables(names, batches)
    if (first := next(tables, None)) is not None:
        partition, threads = this_task()
        result = task(reader.parts(partition, itertools.chain([first], tables), threads))
        schema = pa.schema({"first": pa.int32(), "stop": pa.int32(), "value": pa.binary()})
        yield pa.record_batch([[cell] for cell in as_run((partition, result))], schema)


def on_parts(names: list[str], reader: Reader, task: Task, batches: Iterable[Any]) -> Any:
    """What `task` makes of the batches of one partition."""
    partition, threads = this_task()
    return task(reader.parts(partition, _tables(names, batches), threads))


def with_answers(call: Callable[[Part], Any], form: Form, parts: Iterable[Part]) -> Iterator[Any]:
    """Arrow batches with one more column."""
    for part in parts:
        values = answers(part, call, form.dtype)
        column = pa.array(values.ravel())
        if form.width is not None:
            starts = np.arange(part.size + 1, dtype=np.int32) * form.width
            column = pa.ListArray.from_arrays(starts, column)
        yield from part.rows.append_column(form.name, column).to_batches()


def as_run(found: tuple[int, Any]) -> Run:
    """The run of one partition with its result."""
    partition, result = found
    return partition, partition + 1, cloudpickle.dumps(result)


def group_of(span: int, run: Run) -> int:
    """The node of the merging tree, on the level where each has `span` partitions."""
    return run[0] // span


def merged(task: Task, merge: Callable[[Any, Any], Any], runs: Iterable[Run]) -> Run:
    """Merges runs in the order of the rows. The partitions between them have no rows."""
    (first, stop, packed), *rest = sorted(runs, key=itemgetter(0))
    result = pickle.loads(packed)
    for start, end, packed in rest:
        for _ in range(stop, start):
            result = merge(result, task([]))
        result, stop = merge(result, pickle.loads(packed)), end
    return first, stop, cloudpickle.dumps(result)


def this_task() -> tuple[int, int]:
    """The partition of the running task, and the cores that Spark gave it."""
    task = TaskContext.get()
    assert task is not None
    return task.partitionId(), task.cpus()


@functools.cache
def _spare_the_collector(modules: int) -> None:
    """Spark collects garbage after each task, and walking the imported modules delays the next."""
    gc.collect()
    gc.freeze()
