"""The back end for Spark DataFrames. Spark schedules, retries, spills and broadcasts."""

from __future__ import annotations

import copy
import pickle
import uuid
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, Self, TypeVar

import numpy as np
import pyarrow as pa
from pyspark import RDD, StorageLevel
from pyspark.serializers import NoOpSerializer
from pyspark.sql import DataFrame, functions, types
from pyspark.sql.pandas.types import from_arrow_type, to_arrow_schema

from coterie import _lists
from coterie._answers import Form
from coterie._types import Array
from coterie.distributed import _spark_tasks as tasks
from coterie.distributed._part import Part, Reader
from coterie.distributed._partitions import Partitions, columns_of

T = TypeVar("T")

#: Summaries that one task, or the driver, merges.
_FAN_IN = 64

#: Starting a task costs as much as reading about this many kept rows.
_TASK_ROWS = 2**20

#: PySpark's own levels compress, which takes longer than a pass.
_AS_THEY_ARE = StorageLevel(useDisk=True, useMemory=True, useOffHeap=False, deserialized=True)


class SparkPartitions(Partitions):
    """The partitions of a DataFrame."""

    def __init__(self, X: Any, sample_weight: Any) -> None:
        if not isinstance(X, DataFrame):
            raise TypeError(
                f"X is a {type(X).__module__}.{type(X).__name__}, not a pyspark.sql.DataFrame; "
                "convert a pandas-on-Spark frame with to_spark(), and an RDD with toDF()"
            )
        if not (sample_weight is None or isinstance(sample_weight, str)):
            raise TypeError("sample_weight must name a column of the Spark DataFrame")
        self.names: list[str] = X.columns
        if repeated := [name for name, times in Counter(self.names).items() if times > 1]:
            raise ValueError(f"X has several columns named {repeated[0]!r}; rename or drop one")
        super().__init__(X, Reader(sample_weight))
        #: An RDD of the bytes that `tasks.pack` made of the parts, while they are kept.
        self._kept: Any = None
        self._first_row = cache(partial(_first_row, X))

    def _example(self) -> Any:
        return to_arrow_schema(self.source.schema, timezone="UTC").empty_table()

    def columns(self) -> tuple[int, Array | None]:
        example = self.example()
        if not _lists.has_lists(example):
            return columns_of(example)
        # Only a row can tell their lengths.
        with _cancelled_on_interrupt(self._context()):
            first = self._first_row()
        return columns_of(first.rename_columns(self.names).select(example.column_names))

    def _context(self) -> Any:
        """The SparkContext, if the source is one that passes can be made over."""
        if self.source.isStreaming:
            raise ValueError("X is a streaming DataFrame, which has no end; fit on a static one")
        if type(self.source).__module__.startswith("pyspark.sql.connect"):
            raise TypeError(
                "X belongs to a Spark Connect session, which has no RDDs to keep its rows in; "
                "fit in a classic session"
            )
        return self.source.sparkSession.sparkContext

    def _over_kept(self, task: Callable[[Iterable[Part]], Any]) -> Any:
        """An RDD of the runs of the partitions that have rows."""
        cells, cores = self._kept, self._context().defaultParallelism
        if sizes := self.ledger.sizes:
            count = cores * max(1, sum(sizes) // (_TASK_ROWS * cores))
            cells = cells.coalesce(count) if count < len(sizes) else cells
        return cells.mapPartitions(partial(tasks.run_on_kept, self.reader, task))

    def _to_read(self) -> Any:
        """The source in the form that is quickest to read, where it need not pass through."""
        vectors = _vectors(self.source)
        # The first row is the guide: sparse vectors are best sent as they are.
        dense = [at for at in vectors if _starts_dense(self._first_row()[at])]
        return _numbered(self.source, dense)

    def _combine(self, task: Callable[[Iterable[Part]], T], merge: Callable[[T, T], T]) -> T:
        context = self._context()
        with _cancelled_on_interrupt(context):
            if self._kept is None:
                # The rows go no further than the process that Spark gives the batches to.
                run = partial(tasks.run_on_batches, self.names, self.reader, task)
                runs = _cells(self._to_read(), run).map(pickle.loads)
                count = runs.getNumPartitions()
            else:
                runs = self._over_kept(task)
                count = self._kept.getNumPartitions()
            span = 1
            while count > span * _FAN_IN:
                span *= _FAN_IN
                mergers = min(-(-count // span), context.defaultParallelism)
                groups = runs.keyBy(partial(tasks.group_of, span)).groupByKey(mergers)
                runs = groups.values().map(partial(tasks.merged, task, merge))
            found = runs.collect()
        if all(first for first, _, _ in found):
            found.append(tasks.as_run((0, task([]))))
        result: T = pickle.loads(tasks.merged(task, merge, found)[2])
        return result

    @contextmanager
    def kept(self) -> Iterator[Self]:
        view = copy.copy(self)
        with _cancelled_on_interrupt(self._context()):
            if self._kept is None:
                # A task that takes several partitions does not know their numbers.
                placed = self._to_read().withColumn("partition", functions.spark_partition_id())
                cells = _cells(placed, partial(tasks.pack, self.names, self.reader))
            else:
                cells = self._kept.mapPartitions(partial(tasks.repack, self.reader))
                cells = cells._reserialize(NoOpSerializer())
            view._kept, view.reader = cells.persist(_AS_THEY_ARE), Reader()
        try:
            yield view
        finally:
            view._kept.unpersist()

    def answer(self, call: Callable[[Part], Any], form: Form) -> Any:
        return self.with_column(call, form)

    def with_column(self, call: Callable[[Part], Any], form: Form) -> Any:
        return self.map_parts(partial(tasks.with_answers, call, form), self.schema_with(form))

    def schema_with(self, form: Form) -> Any:
        """The source's columns, and one for the answers."""
        # By default Spark tells no capitals from small letters.
        if form.name.lower() in map(str.lower, self.names):
            raise ValueError(
                f"X has a column {form.name!r} already; rename it, or for labels use "
                "coterie.distributed.add_clusters(model, X, column=...)"
            )
        kind = from_arrow_type(pa.from_numpy_dtype(np.dtype(form.dtype)))
        field = types.StructField(form.name, kind if form.width is None else types.ArrayType(kind))
        return types.StructType([*self.source.schema, field])

    def map_parts(self, task: Callable[[Iterable[Part]], Iterator[Any]], schema: Any) -> Any:
        """A lazy DataFrame of the Arrow batches that `task` makes of each partition's parts."""
        run = partial(tasks.on_parts, self.names, self.reader, task)
        return _numbered(self.source).mapInArrow(run, schema)


def _cells(table: Any, make: Callable[[Iterable[Any]], Iterable[Any]]) -> Any:
    """An RDD of the buffers that `make` yields from the Arrow batches of each partition."""
    context, schema = table.sparkSession.sparkContext, types.StructType().add("cell", "binary")
    cells = table.mapInArrow(partial(tasks.as_cells, make), schema)
    # `cells.rdd` would pickle each of them again, and take another Python process to undo that.
    as_bytes = getattr(cells._jdf, "as")(context._jvm.org.apache.spark.sql.Encoders.BINARY())
    return RDD(as_bytes.javaRDD(), context, NoOpSerializer())


def _vectors(table: Any) -> list[int]:
    kinds = (type(field.dataType).__name__ for field in table.schema)
    return [at for at, kind in enumerate(kinds) if kind == "VectorUDT"]


def _starts_dense(vectors: Any) -> bool:
    return any(vector and vector["type"] == 1 for vector in vectors.to_pylist())


def _numbered(table: Any, as_lists: Container[int] = ()) -> Any:
    """The table under plain names, since Spark reads dots and backticks in them as syntax."""
    vectors = {
        f"c{at}": (_listed if at in as_lists else _filled)(f"c{at}") for at in _vectors(table)
    }
    table = table.toDF(*(f"c{at}" for at in range(len(table.schema))))
    return table.withColumns(vectors) if vectors else table


def _listed(name: str) -> Any:
    """Vectors as plain lists, which Spark writes to Arrow in half the time."""
    from pyspark.ml.functions import vector_to_array

    vector, most = functions.unwrap_udt(name), _lists.LONGEST_SPARSE
    too_long = f"X has sparse vectors of over {most} values, which would be made dense"
    return (
        functions.when(vector["type"] == 1, vector["values"])
        .when(vector["size"] <= most, vector_to_array(functions.col(name)))
        .when(vector["size"] > most, functions.raise_error(too_long))
    )


def _filled(name: str) -> Any:
    """Vectors whose indices are never null. Spark writes null lists to Arrow very slowly."""
    vector = functions.unwrap_udt(name)
    indices = functions.coalesce(vector["indices"], functions.array().cast("array<int>"))
    return vector.withField("indices", indices)


def _first_row(table: Any) -> Any:
    return _numbered(table).limit(1).toArrow()


@contextmanager
def _cancelled_on_interrupt(context: Any) -> Iterator[None]:
    """PySpark cancels jobs in a signal handler, but notebooks replace that."""
    tag = f"coterie-{uuid.uuid4()}"
    context.addJobTag(tag)
    try:
        yield
    except KeyboardInterrupt:
        context.cancelJobsWithTag(tag)
        raise
    finally:
        context.removeJobTag(tag)
