"""Regrouping data: parts send messages to numbered groups, and get answers back for their rows."""

from __future__ import annotations

import operator
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Self, TypeAlias, TypeVar

import numpy as np

from coterie import _job
from coterie._answers import Form
from coterie._types import Array
from coterie.distributed._part import Part
from coterie.distributed._partitions import Partitions

T = TypeVar("T")

#: Messages, each after the number of the group that it goes to.
Mail: TypeAlias = Iterable[tuple[int, Any]]

#: For each row of a part, a question and the group that can answer it.
Ask: TypeAlias = Callable[[Part], tuple[Array, Array]]


@dataclass(frozen=True)
class Group:
    """What has arrived under one number, in no set order."""

    number: int
    values: list[Any]
    n_jobs: int

    def run(self, call: Callable[..., T], *arguments: Any) -> T:
        """Calls the core."""
        return _job.run(call, arguments, self.n_jobs)


#: A group's answer to each of some questions. The group may be empty.
Reply: TypeAlias = Callable[[Group, Array], Array]


class Groups(ABC):
    """Numbered groups of values that an engine holds, or can make again.

    Tasks follow the rules of `Partitions`, and pass over empty groups.
    """

    @classmethod
    @abstractmethod
    def of(cls, data: Any, post: Callable[[Part], Mail], count: int) -> Self:
        """The `count` groups of what the parts of `data` send."""

    @abstractmethod
    def send(self, post: Callable[[Group], Mail]) -> Self:
        """As many new groups, of what these send."""

    @abstractmethod
    def keep(self, task: Callable[[Group], Any]) -> Self:
        """Groups that hold the result of `task`. The engine keeps them while they are in use."""

    @abstractmethod
    def collect(
        self, task: Callable[[Group], T], numbers: Iterable[int] | None = None
    ) -> dict[int, T]:
        """Brings the result of `task` for all groups, or for some, to the driver."""

    @abstractmethod
    def answer(self, data: Any, ask: Ask, reply: Reply, form: Form, as_column: bool) -> Any:
        """Like `Partitions.answer` or `with_column`, with each row answered by a group."""


def gather(data: Partitions, task: Callable[[Part], T]) -> list[T]:
    """One pass: the result for every part, those of no weight included."""
    found: list[T] = data._combine(partial(_listed, task), operator.add)
    count_pass(data)
    return found


def _listed(task: Callable[[Part], T], parts: Iterable[Part]) -> list[T]:
    return [task(part) for part in parts]


def count_pass(data: Partitions) -> None:
    """Notes a pass that did not go through `Partitions.fold`."""
    data.ledger.passes += 1
    data.ledger.on_pass()


def sorted_mail(mail: Mail) -> dict[int, list[Any]]:
    """The messages for each group."""
    boxes = defaultdict(list)
    for number, message in mail:
        boxes[number].append(message)
    return dict(boxes)


def rows_by_group(groups: Array) -> Iterator[tuple[int, Array]]:
    """Each number that occurs, with the places where it does."""
    counts = np.bincount(groups)
    # NumPy sorts short integers by radix.
    order = np.argsort(groups.astype(np.min_scalar_type(len(counts))), kind="stable")
    ends = np.cumsum(counts)
    for number in np.flatnonzero(counts).tolist():
        yield number, order[ends[number] - counts[number] : ends[number]]
