"""The back end for one machine: a single partition, whose batches use every thread in turn."""

from __future__ import annotations

import itertools
import tempfile
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import numpy as np

from coterie import _input
from coterie._answers import Form
from coterie._types import Array
from coterie.distributed._batches import Batches
from coterie.distributed._part import Part, Reader, Weighted, answers
from coterie.distributed._partitions import Partitions

T = TypeVar("T")

#: Larger answers go to a temporary file.
_MOST_HELD_BYTES = 2**24


class LocalPartitions(Partitions):
    """Batches that this process reads."""

    def __init__(self, X: Any, sample_weight: Any, n_jobs: int | None) -> None:
        is_column = isinstance(sample_weight, str)
        batches = X if isinstance(X, Batches) else Batches(X)
        super().__init__(X, Reader(sample_weight if is_column else None))
        self.is_rereadable = batches.is_rereadable
        self._stream = _Stream(batches, None if is_column else sample_weight)
        self._n_jobs = n_jobs

    def _example(self) -> Any:
        return self._stream.first()

    def _parts(self) -> Iterator[Part]:
        return self.reader.parts(None, self._stream.read(), self._n_jobs)

    def _combine(self, task: Callable[[Iterable[Part]], T], merge: Callable[[T, T], T]) -> T:
        return task(self._parts())

    def answer(self, call: Callable[[Part], Any], form: Form) -> Array:
        shape = (-1,) if form.width is None else (-1, form.width)
        with tempfile.SpooledTemporaryFile(_MOST_HELD_BYTES) as file:
            for part in self._parts():
                file.write(np.ascontiguousarray(answers(part, call, form.dtype)).data)
            if file.tell() > _MOST_HELD_BYTES:
                return np.asarray(np.memmap(file, form.dtype, "r+")).reshape(shape)
            file.seek(0)
            return np.frombuffer(bytearray(file.read()), form.dtype).reshape(shape)

    def with_column(self, call: Callable[[Part], Any], form: Form) -> Iterator[Any]:
        import narwhals as nw

        stream = self._stream
        batches = stream.batches.read(keeps_index=True) if self.is_rereadable else stream.read()
        for part in self.reader.parts(None, batches, self._n_jobs):
            if (frame := _input.as_frame(part.rows)) is None:
                raise TypeError("a batch of X is no table, so it takes no column; use predict")
            values = answers(part, call, form.dtype)
            column = nw.new_series(form.name, values, backend=frame.implementation)
            yield frame.with_columns(column).to_native()


class _Stream:
    """The batches with their weights. A look at the first uses up nothing."""

    def __init__(self, batches: Batches, weights: Any) -> None:
        self.batches, self._weights = batches, weights
        self._begun: Iterator[Any] | None = None
        self._first: Any = None
        self._was_read = False

    def first(self) -> Any:
        if self._first is None:
            rest = self._open()
            self._first = next((batch for batch in rest if np.shape(batch)[0]), None)
            if self._first is None:
                _input.check_shape((0, 1))
            self._begun = itertools.chain([self._first], rest)
        return self._first

    def read(self) -> Iterator[Any]:
        batches, self._begun = self._begun or self._open(), None
        return batches if self._weights is None else self._weighted(batches)

    def _open(self) -> Iterator[Any]:
        if self._was_read and not self.batches.is_rereadable:
            raise ValueError("X could be read only once, and that is done; give the rows anew")
        self._was_read = True
        return iter(self.batches)

    def _weighted(self, batches: Iterator[Any]) -> Iterator[Weighted]:
        weights, start = _input.weights(self._weights, 1), 0
        assert weights is not None
        is_scalar = np.ndim(self._weights) == 0
        for batch in batches:
            stop = start + np.shape(batch)[0]
            if not is_scalar and stop > len(weights):
                raise ValueError(f"sample_weight has {len(weights)} values, but X has more rows")
            yield Weighted(batch, weights[0] if is_scalar else weights[start:stop])
            start = stop
        if not is_scalar and start < len(weights):
            raise ValueError(f"sample_weight has {len(weights)} values for {start} rows")
