"""Batches of Arrow datasets and Parquet files.

Arrow's own scan reads ahead without limit when its consumer is the slower, so Parquet files are
read one by one, and on demand.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

#: Bytes that are read at once from each column.
_BUFFER = 2**16


def batches(source: Any, columns: list[Any], rows_for: Callable[[int], int]) -> Iterator[Any]:
    """The `columns` of a dataset, scanner or file. `rows_for` sizes a batch by its width."""
    if isinstance(source, pq.ParquetFile):
        yield from _of_file(source, columns, rows_for)
    elif isinstance(source, ds.Scanner):
        yield from (batch.select(columns) for batch in source.to_batches())
    elif (files := _parquet_files(source)) is None:
        size = rows_for(len(columns))
        yield from source.to_batches(
            columns=columns, batch_size=size, batch_readahead=1, fragment_readahead=1
        )
    else:
        schema = pa.schema(map(source.schema.field, columns))
        for fragment in files:
            yield from _of_fragment(fragment, schema, rows_for)


def names(source: Any, keeps_index: bool) -> list[str]:
    """The columns, with or without those in which pandas stored its index."""
    attributes = ("schema_arrow", "projected_schema", "schema")
    schema = next(getattr(source, name) for name in attributes if hasattr(source, name))
    index = [] if keeps_index else (schema.pandas_metadata or {}).get("index_columns", [])
    return [name for name in schema.names if name not in index]


def _parquet_files(dataset: Any) -> list[Any] | None:
    if not isinstance(getattr(dataset, "format", None), ds.ParquetFileFormat):
        return None
    try:
        return list(dataset.get_fragments())
    except ValueError:  # a filtered dataset keeps its files to itself
        return None


def _of_fragment(fragment: Any, schema: Any, rows_for: Callable[[int], int]) -> Iterator[Any]:
    """A column that the file lacks comes from its folder's name, or is blank."""
    keys = ds.get_partition_keys(fragment.partition_expression)
    with (
        fragment.open() as opened,
        pq.ParquetFile(opened, buffer_size=_BUFFER, pre_buffer=False) as file,
    ):
        held = set(file.schema_arrow.names)
        for batch in _of_file(file, [name for name in schema.names if name in held], rows_for):
            columns = [
                batch[field.name].cast(field.type)
                if field.name in held
                else pa.repeat(pa.scalar(keys.get(field.name), field.type), len(batch))
                for field in schema
            ]
            yield pa.record_batch(columns, schema=schema)


def _of_file(file: Any, columns: list[Any], rows_for: Callable[[int], int]) -> Iterator[Any]:
    width = len(columns)
    if file.num_row_groups and (group := file.metadata.row_group(0)).num_rows:
        # A column of lists counts for its items.
        chunks = map(group.column, range(group.num_columns))
        listed = (c for c in chunks if c.path_in_schema.partition(".")[0] in columns)
        width = max(width, sum(chunk.num_values for chunk in listed) // group.num_rows)
    yield from file.iter_batches(rows_for(width), columns=columns)
