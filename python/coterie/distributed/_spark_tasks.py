"""What runs on Spark's executors."""

from __future__ import annotations

import functools
import gc
import itertools
import pickle
import socket
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from operator import itemgetter
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark import TaskContext, cloudpickle

from coterie import _lists
from coterie._answers import Form
from coterie.distributed._part import Part, Reader, answers, to_keep

Task: TypeAlias = Callable[[Iterable[Part]], Any]

#: The first of some neighbouring partitions, the one after the last, and their pickled result.
Run: TypeAlias = tuple[int, int, bytes]

#: Spark's batches of 10,000 rows are joined up to this size.
_PART_BYTES = 2**22

#: An array of this size is kept as a cell of its own.
_CELL_BYTES = 2**16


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


def as_cells(make: Callable[[Iterable[Any]], Iterable[Any]], batches: Iterable[Any]) -> Any:
    """Each buffer that `make` yields as a batch of one cell, without a copy."""
    _hurry_the_connection()
    for cell in map(pa.py_buffer, make(batches)):
        ends = pa.array([0, cell.size], pa.int32()).buffers()[1]
        yield pa.record_batch({"cell": pa.Array.from_buffers(pa.binary(), 1, [None, ends, cell])})
    _spare_the_collector(len(sys.modules))


def pack(names: list[str], reader: Reader, batches: Iterable[Any]) -> Iterator[Any]:
    """The parts of one partition as buffers, for Spark to keep. A last column has its number."""
    for partition, group in itertools.groupby(filter(len, batches), lambda at: at[-1][0].as_py()):
        tables = _tables(names, (batch.remove_column(len(names)) for batch in group))
        yield from _packed(partition, to_keep(reader.parts(partition, tables, this_task()[1])))


def repack(reader: Reader, cells: Iterable[bytes]) -> Iterator[bytes]:
    """Like `pack`, from parts that are kept already."""
    for partition, parts in _unpacked(reader, cells):
        yield from map(bytes, _packed(partition, to_keep(parts)))


def _packed(partition: int, parts: Iterable[Part | Exception]) -> Iterator[Any]:
    """The pickle of each part, and then its large arrays, which are thus read without a copy."""
    for part in parts:
        large: list[pickle.PickleBuffer] = []
        yield cloudpickle.dumps(
            (partition, part), protocol=5, buffer_callback=functools.partial(_stays_inside, large)
        )
        yield from (buffer.raw() for buffer in large)


def _stays_inside(large: list[pickle.PickleBuffer], buffer: pickle.PickleBuffer) -> bool:
    if buffer.raw().nbytes < _CELL_BYTES:
        return True
    large.append(buffer)
    return False


def _unpacked(reader: Reader, cells: Iterable[bytes]) -> Iterator[tuple[int, Iterator[Part]]]:
    """Each of the partitions that Spark has given to one task of its own, with its parts."""
    _hurry_the_connection()
    cells = iter(cells)
    pairs = (pickle.loads(cell, buffers=cells) for cell in cells)
    for partition, group in itertools.groupby(pairs, itemgetter(0)):
        yield partition, reader.parts(partition, map(itemgetter(1), group), this_task()[1])
    _spare_the_collector(len(sys.modules))


def run_on_kept(reader: Reader, task: Task, cells: Iterable[bytes]) -> Iterator[Run]:
    """The `Run` of each kept partition that has rows."""
    return (as_run((partition, task(parts))) for partition, parts in _unpacked(reader, cells))


def run_on_batches(
    names: list[str], reader: Reader, task: Task, batches: Iterable[Any]
) -> Iterator[bytes]:
    """The pickled `Run` of one partition, unless it has no rows."""
    tables = _tables(names, batches)
    if (first := next(tables, None)) is not None:
        partition, threads = this_task()
        result = task(reader.parts(partition, itertools.chain([first], tables), threads))
        yield pickle.dumps(as_run((partition, result)))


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


def _hurry_the_connection() -> None:
    """Spares the task TCP's 40 ms wait for an acknowledgement between this worker and its JVM."""
    if link := _connection():
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        if sys.platform == "linux":
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, True)


@functools.cache
def _connection() -> socket.socket | None:
    """The worker's own socket, if it is TCP. Only the call that started the worker has it."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if frame.f_code.co_name == "worker" and frame.f_globals.get("__package__") == "pyspark":
            link = frame.f_locals.get("sock")
            if isinstance(link, socket.socket) and link.family in (socket.AF_INET, socket.AF_INET6):
                return link
    return None


@functools.cache
def _spare_the_collector(modules: int) -> None:
    """Spark collects garbage after each task, and walking the imported modules delays the next."""
    gc.collect()
    gc.freeze()
