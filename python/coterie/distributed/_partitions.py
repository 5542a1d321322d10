"""The one interface that methods are written against: summarise each part, and merge in order."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Generic, Self, TypeVar

import numpy as np

from coterie import _input, _lists, _sparse
from coterie._answers import Form
from coterie._engines import engine_of
from coterie._types import Array
from coterie.distributed._batches import Batches
from coterie.distributed._part import INPUT_ERRORS, Part, Reader

S = TypeVar("S")
T = TypeVar("T")

_ONE_PASS = (
    "use a method of one pass: Birch, STING with bounds and depth, or WaveCluster with bounds "
    "and n_cells"
)


@dataclass
class Ledger:
    """What the passes so far have shown. Every view of the same data shares one."""

    #: The rows of each partition.
    sizes: list[int] | None = None
    passes: int = 0
    on_pass: Callable[[], object] = lambda: None


class Partitions(ABC):
    """Rows in partitions, each of which is a run of parts.

    Functions that are given here may run in other processes, and more than once. So they must
    pickle, and may change neither their part nor anything that they captured.
    """

    #: Whether a second pass is possible.
    is_rereadable = True

    def __init__(self, source: Any, reader: Reader) -> None:
        self.source, self.reader, self.ledger = source, reader, Ledger()

    @abstractmethod
    def _example(self) -> Any:
        """A batch, perhaps without rows, that has the columns of all."""

    @abstractmethod
    def _combine(self, task: Callable[[Iterable[Part]], T], merge: Callable[[T, T], T]) -> T:
        """Runs `task` on each partition, and merges the results in a fixed order."""

    @abstractmethod
    def answer(self, call: Callable[[Part], Any], form: Form) -> Any:
        """An array from `call` for each part, joined in the engine's own kind of container."""

    @abstractmethod
    def with_column(self, call: Callable[[Part], Any], form: Form) -> Any:
        """The table, with the answers of `call` as one more column."""

    @contextmanager
    def kept(self) -> Iterator[Self]:
        """The same parts, which the engine keeps in their converted form until the block ends."""
        yield self

    def example(self) -> Any:
        """An array or a table, perhaps without rows, that has the columns and their types."""
        return self.reader.split(self._example())[0]

    def columns(self) -> tuple[int, Array | None]:
        """The number of columns, and their names if they have any."""
        return columns_of(self.example())

    def to_label(self) -> Any:
        """The source as it is now, in the form that the fitted model's `predict` takes."""
        X, weight_column = self.source, self.reader.weight_column
        # `predict` passes over other columns by name, which numbered columns do not have.
        is_in_the_way = weight_column is not None and self.columns()[1] is None
        if engine_of(X) == "dask":
            # Assigning to a column changes a Dask collection in place.
            return X.drop(columns=weight_column) if is_in_the_way else X.copy()
        return Batches(X, columns=range(self.columns()[0])) if is_in_the_way else X

    def convert(self, step: Callable[[Part], Any]) -> Self:
        """A view in which the rows of each part are what `step` makes of it.

        To change the weights too, it returns a `Weighted`.
        """
        view = copy.copy(self)
        view.reader = replace(self.reader, steps=(*self.reader.steps, step))
        return view

    def numeric(
        self, sparse: bool = False, columns: tuple[int, Array | None] | None = None
    ) -> Self:
        """A view whose rows are float matrices, with its own `columns` or those of a past fit."""
        return self.convert(partial(_numeric, *(columns or self.columns()), sparse))

    def reduce(
        self, summarise: Callable[[Part], S], merge: Callable[[S, S], S], every_part: bool = False
    ) -> S:
        """One pass: the summaries of all parts, merged with the earlier rows on the left.

        `merge` must leave its arguments as they are. Parts of no weight are passed over, unless
        `every_part` counts.
        """
        return self.fold(partial(_summarise_and_merge, summarise, merge), merge, None, every_part)

    def fold(
        self,
        absorb: Callable[[Any, Part], Any],
        merge: Callable[[S, S], S],
        finish: Callable[[Any], S] | None = None,
        every_part: bool = False,
    ) -> S:
        """Like `reduce`, with a state that is ``None`` at the start of each partition.

        `absorb` returns it with one more part taken in, and `finish` turns it into a summary.
        """
        outcome = self._combine(partial(_fold, absorb, finish, every_part), partial(_merge, merge))
        if outcome.error:
            raise outcome.error
        ledger = self.ledger
        if ledger.sizes not in (None, outcome.sizes):
            raise ValueError(
                f"X gave {sum(ledger.sizes or ())} rows in one pass and {sum(outcome.sizes)} in "
                "another, or split them differently; it must give the same rows every time"
            )
        ledger.sizes, ledger.passes = outcome.sizes, ledger.passes + 1
        ledger.on_pass()
        if outcome.summary is None:
            _input.check_shape((sum(outcome.sizes), 1))
            raise ValueError("sample_weight is zero for every row; some must count")
        summary: S = outcome.summary
        return summary

    def offsets(self) -> Array:
        """The rows before each partition, and then all. It takes a pass if there was none yet."""
        if self.ledger.sizes is None:
            self.reduce(lambda part: 0, max)
        return np.cumsum([0, *(self.ledger.sizes or ())])

    def require_passes(self, method: str, instead: str = _ONE_PASS) -> None:
        """Fails before anything is read, unless the data can be read again."""
        if not self.is_rereadable:
            raise ValueError(
                f"{method} reads its rows more than once, but X can be read only once. Give a "
                f"function that returns the batches anew, or an Arrow dataset; or {instead}"
            )


def columns_of(batch: Any) -> tuple[int, Array | None]:
    """The number and names of a batch's columns. Each place in a list of numbers is one."""
    if (frame := _input.as_frame(batch)) is not None:
        frame = _lists.spread(frame, None, "X")
        return frame.shape[1], _input.named(frame, None)[1]
    has_columns = len(getattr(batch, "shape", ())) == 2
    return (batch if has_columns else _input.grid(batch)).shape[1], None


def _numeric(width: int, names: Array | None, sparse: bool, part: Part) -> Any:
    rows = (_sparse.numeric if sparse else _input.numeric)(part.rows, names)[0]
    check_batch_width(_sparse.describe(rows)[1], width)
    return rows


def check_batch_width(found: int, width: int) -> None:
    """Fails unless a batch has as many columns as the first."""
    if found != width:
        raise ValueError(f"the batch from row 0 has {found} columns, but the first has {width}")


@dataclass
class _Outcome(Generic[S]):
    """What a run of partitions came to."""

    sizes: list[int] = field(default_factory=lambda: [0])
    summary: S | None = None
    error: Exception | None = None


def _summarise_and_merge(
    summarise: Callable[[Part], S], merge: Callable[[S, S], S], state: S | None, part: Part
) -> S:
    return summarise(part) if state is None else merge(state, summarise(part))


def _fold(
    absorb: Callable[[Any, Part], Any],
    finish: Callable[[Any], Any] | None,
    every_part: bool,
    parts: Iterable[Part],
) -> _Outcome[Any]:
    outcome: _Outcome[Any] = _Outcome()
    try:
        for part in parts:
            outcome.sizes[0] += part.size
            if every_part or part.weights is None or part.weights.any():
                with part.at_work():
                    outcome.summary = absorb(outcome.summary, part)
        if finish and outcome.summary is not None:
            outcome.summary = finish(outcome.summary)
    except INPUT_ERRORS as error:
        return _Outcome(error=error)
    return outcome


def _merge(merge: Callable[[S, S], S], left: _Outcome[S], right: _Outcome[S]) -> _Outcome[S]:
    sizes = left.sizes + right.sizes
    if error := left.error or right.error:
        return _Outcome(error=error)
    if left.summary is None or right.summary is None:
        return _Outcome(sizes, right.summary if left.summary is None else left.summary)
    try:
        return _Outcome(sizes, merge(left.summary, right.summary))
    except INPUT_ERRORS as failure:
        return _Outcome(error=failure)


def add(left: Any, right: Any) -> Any:
    """Merges numbers, arrays or tuples of them by adding."""
    if isinstance(left, tuple):
        return tuple(add(a, b) for a, b in zip(left, right, strict=True))
    return left + right
