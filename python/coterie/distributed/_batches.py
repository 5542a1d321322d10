"""Sources of batches on one machine."""

from __future__ import annotations

import mmap
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from coterie import _input, _parameters
from coterie._engines import engine_of

#: Values in a batch that coterie cuts itself: enough to keep all threads busy.
_BATCH_VALUES = 2**21


class Batches:
    """Rows that are read a batch at a time, so that only one batch is in memory.

    An Arrow dataset, a Polars query, a function that returns batches, an iterator of batches and
    a large memory-mapped array need no wrapper. Wrap a path, a list of batches, or anything of
    which only some columns count.

    Parameters
    ----------
    source : path, Arrow dataset, array, table, function or iterable
        A Parquet file or folder; an array or a table to cut up; or batches, each an array or a
        table. A function must return the same batches at every call. An iterator can be read once.
    columns : sequence of str, optional
        The columns to read; by default all.
    size : int, optional
        The most rows in a batch; by default about two million values.

    Examples
    --------
    >>> from coterie import KMeans
    >>> from coterie.distributed import Batches
    >>> model = KMeans(2, init=[[0], [9]]).fit([[0], [1], [8], [9]])
    >>> model.predict(Batches([[[2], [7]], [[3]]])).tolist()
    [0, 1, 0]
    """

    def __init__(
        self, source: Any, *, columns: Sequence[Any] | None = None, size: int | None = None
    ) -> None:
        if isinstance(source, str | os.PathLike):
            import pyarrow.dataset

            source = pyarrow.dataset.dataset(source, format="parquet", partitioning="hive")
        if engine_of(source) in ("dask", "spark"):
            raise TypeError("source has partitions already; give it to the estimator as it is")
        if not (callable(source) or isinstance(source, Iterable) or engine_of(source)):
            raise TypeError(
                f"source is of type {type(source).__name__}; give a path, an Arrow dataset, an "
                "array, a table, batches, or a function that returns batches"
            )
        self.source = source
        self.columns = None if columns is None else list(columns)
        self.size = None if size is None else _parameters.count("size", size)

    @property
    def is_rereadable(self) -> bool:
        """Whether the batches can be read again."""
        if isinstance(self.source, Batches):
            return self.source.is_rereadable
        return not (isinstance(self.source, Iterator) or hasattr(self.source, "read_next_batch"))

    def __iter__(self) -> Iterator[Any]:
        return self.read()

    def read(self, keeps_index: bool = False) -> Iterator[Any]:
        """The batches. A pandas index that a file stores is a column only with `keeps_index`."""
        for batch in self._given(keeps_index):
            yield from self._cut(self._narrowed(batch))

    def _given(self, keeps_index: bool) -> Any:
        source = self.source
        if hasattr(source, "shape"):
            return [source]
        if hasattr(source, "collect_batches"):
            chosen = source if self.columns is None else source.select(self.columns)
            return chosen.collect_batches(chunk_size=self._rows(len(chosen.collect_schema())))
        if hasattr(source, "iter_batches") or hasattr(source, "to_batches"):
            from coterie.distributed import _arrow

            self._check_columns(_arrow.names(source, True))
            columns = self.columns or _arrow.names(source, keeps_index)
            return _arrow.batches(source, columns, self._rows)
        given = source() if callable(source) else source
        return [given] if len(getattr(given, "shape", ())) == 2 else given

    def _rows(self, width: int) -> int:
        return self.size or max(1, _BATCH_VALUES // max(1, width))

    def _check_columns(self, present: list[Any]) -> None:
        if missing := [name for name in self.columns or () if name not in present]:
            raise ValueError(f"columns names {missing}, which a batch does not have")

    def _narrowed(self, batch: Any) -> Any:
        if self.columns is None:
            return batch
        if (frame := _input.as_frame(batch)) is None:
            raise ValueError("columns picks by name, but a batch is no table")
        self._check_columns(frame.columns)
        return _input.named(frame, np.fromiter(self.columns, object))[0].to_native()

    def _cut(self, batch: Any) -> Iterator[Any]:
        frame = _input.as_frame(batch)
        if frame is None and len(getattr(batch, "shape", ())) != 2:
            yield _input.grid(batch, "a batch", keeps_objects=True) if len(batch) else batch
            return
        length, width = batch.shape
        step = self._rows(width)
        for start in range(0, max(length, 1), step):
            if frame is not None:
                yield frame[start : start + step].to_native()
            elif isinstance(batch, np.memmap):
                yield np.asarray(batch[start : start + step])
                _release_pages(batch)
            else:
                yield batch[start : start + step]


def _release_pages(mapped: np.memmap[Any, Any]) -> None:
    """Keeps a file's pages from counting as this process's. Private changes would be lost."""
    owner: Any = mapped
    while isinstance(owner, np.ndarray):
        owner = owner.base
    if owner is not None and mapped.mode != "c" and hasattr(mmap, "MADV_DONTNEED"):
        owner.madvise(mmap.MADV_DONTNEED)
