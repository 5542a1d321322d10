"""One batch of rows, and what every engine does with the batches of a partition."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from coterie import _input, _job, _parameters
from coterie._types import Array

T = TypeVar("T")

#: The errors that bad input causes. They travel as values, so no engine retries or wraps them.
INPUT_ERRORS = (ValueError, TypeError, MemoryError)

_ROW = re.compile(r"\brow (\d+)")


class Notes(dict[Any, Any]):
    """What tasks leave with a part to speed up later ones. They are lost when the part moves."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Notes, ()


@dataclass(frozen=True)
class Part:
    """Some consecutive rows of a partition; never none."""

    #: An array or a table, or what `Partitions.convert` made of it.
    rows: Any
    weights: Array | None
    size: int
    #: The partition, or ``None`` where the data is one stream.
    partition: int | None
    #: Rows before these in the partition.
    start: int
    #: The threads that work on it may use.
    n_jobs: int | None
    #: Only where the same object serves every pass. No result may depend on them.
    notes: Notes | None = None

    def run(self, call: Callable[..., T], *arguments: Any, names: Array | None = None) -> T:
        """Calls the core. `names` label the columns in errors."""
        return _job.run(call, arguments, self.n_jobs, names)

    @contextmanager
    def at_work(self) -> Iterator[None]:
        """Holds every call of the core to the part's threads, and locates errors."""
        before = _parameters.THREADS_OF_TASK.set(self.n_jobs)
        try:
            with locating(self.partition, self.start):
                yield
        finally:
            _parameters.THREADS_OF_TASK.reset(before)

    def first_row(self, offsets: Array) -> int:
        """Its place in the whole data, from `Partitions.offsets`."""
        return int(offsets[self.partition or 0]) + self.start


@contextmanager
def locating(partition: int | None, start: int) -> Iterator[None]:
    """Makes an error about a batch count its rows from the start of the partition."""
    try:
        yield
    except INPUT_ERRORS as error:
        message = _ROW.sub(lambda at: f"row {int(at[1]) + start}", str(error), count=1)
        kind = next(kind for kind in INPUT_ERRORS if isinstance(error, kind))
        place = "" if partition is None else f"in partition {partition}, "
        raise kind(place + message) from None


@dataclass(frozen=True)
class Reader:
    """Turns the batches of a partition into parts."""

    #: The column of a table that holds the weights.
    weight_column: Any = None
    steps: tuple[Callable[[Part], Any], ...] = ()

    def parts(
        self, partition: int | None, batches: Iterable[Any], n_jobs: int | None
    ) -> Iterator[Part]:
        """A batch is rows, a `Weighted` pair, or a part that an engine has kept."""
        start = 0
        for batch in batches:
            if isinstance(batch, Exception):
                raise batch
            with locating(partition, start):
                part = self._part(batch, partition, start, n_jobs)
            for step in self.steps if part.size else ():
                with part.at_work():
                    made = step(part)
                rows, weights = (
                    self.split(made) if isinstance(made, Weighted) else (made, part.weights)
                )
                part = replace(part, rows=rows, weights=weights, notes=None)
            start += part.size
            if part.size:
                yield part

    def _part(self, batch: Any, partition: int | None, start: int, n_jobs: int | None) -> Part:
        if isinstance(batch, Part):
            return replace(batch, n_jobs=n_jobs)
        rows, weights = self.split(batch)
        size = rows.shape[0] if hasattr(rows, "shape") else len(rows)
        weights = _input.weights(weights, size)
        if weights is not None and len(weights) != size:
            raise ValueError(f"sample_weight has {len(weights)} values for {size} rows")
        return Part(rows, weights, size, partition, start, n_jobs)

    def split(self, batch: Any) -> tuple[Any, Any]:
        """The rows of a batch, and their weights if they have any."""
        if isinstance(batch, Weighted):
            return batch.rows, batch.weights
        if self.weight_column is None:
            return batch, None
        frame, name = _input.as_frame(batch), self.weight_column
        if frame is None or name not in frame.columns:
            raise ValueError(f"sample_weight names the column {name!r}, which X does not have")
        return frame.drop(name).to_native(), frame[name].to_numpy()


@dataclass(frozen=True)
class Weighted:
    """A batch whose weights come from outside it."""

    rows: Any
    weights: Any


def to_keep(parts: Iterable[Part]) -> Iterator[Part | Exception]:
    """The parts for an engine's cache. An error is kept too, for the first pass to raise."""
    try:
        yield from parts
    except INPUT_ERRORS as error:
        yield error


def answers(part: Part, call: Callable[[Part], Any], dtype: type[np.generic]) -> Array:
    """What `call` says of each row."""
    with part.at_work():
        return np.asarray(call(part), dtype)
