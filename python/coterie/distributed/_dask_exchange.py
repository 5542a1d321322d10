"""The exchange on Dask, as layers of a task graph. A group is a partition of a bag."""

from __future__ import annotations

import itertools
import math
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self, TypeVar

import dask
import dask.array as da
import dask.bag as db
import numpy as np
from dask.highlevelgraph import HighLevelGraph

from coterie._answers import Form
from coterie.distributed._dask import _THREADS, DaskPartitions, delayed
from coterie.distributed._exchange import (
    Ask,
    Group,
    Groups,
    Mail,
    Reply,
    rows_by_group,
    sorted_mail,
)
from coterie.distributed._part import Part

T = TypeVar("T")

Boxes = dict[int, list[Any]]

#: Up to this many senders or receivers, relays would save no tasks.
_MOST_DIRECT = 8

#: The box for what a partition keeps while it waits for its answers.
_KEPT = -1


class DaskGroups(Groups):
    """The partitions of a bag."""

    def __init__(self, bag: Any) -> None:
        self._bag, self._keys = bag, bag.__dask_keys__()

    @classmethod
    def of(cls, data: DaskPartitions, post: Callable[[Part], Mail], count: int) -> Self:
        graph = _Graph()
        senders = graph.each_partition(data, partial(_post_parts, post))
        return cls(graph.bag(graph.deliver(senders, count)))

    def send(self, post: Callable[[Group], Mail]) -> Self:
        graph = _Graph(self._bag)
        senders = graph.each("post", partial(_post_group, post), self._keys)
        return type(self)(graph.bag(graph.deliver(senders, len(self._keys))))

    def keep(self, task: Callable[[Group], Any]) -> Self:
        graph = _Graph(self._bag)
        return type(self)(
            graph.bag(graph.each("keep", partial(_apply, task), self._keys)).persist()
        )

    def collect(
        self, task: Callable[[Group], T], numbers: Iterable[int] | None = None
    ) -> dict[int, T]:
        graph = _Graph(self._bag)
        results = graph.bag(graph.each("collect", partial(_apply, task), self._keys)).to_delayed()
        wanted = range(len(results)) if numbers is None else numbers
        (found,) = dask.compute({at: results[at] for at in wanted})
        return {at: result[0] for at, result in found.items() if result}

    def answer(
        self, data: DaskPartitions, ask: Ask, reply: Reply, form: Form, as_column: bool
    ) -> Any:
        X, graph = data.source, _Graph(self._bag)
        if as_column and data.is_array:
            raise TypeError("X is a Dask array, so it takes no column; use predict")
        askers = graph.each_partition(data, partial(_ask, ask, as_column))
        questions = graph.deliver(askers, len(self._keys))
        replies = graph.each("reply", partial(_reply, reply), self._keys, questions)
        answers = graph.deliver(replies, len(askers))
        kept = graph.layer("kept", [(_opened, [asker], _KEPT) for asker in askers])
        is_indexed = not data.is_array and X.known_divisions and X.npartitions == len(askers)
        # Without divisions Dask would match a Series to X by an index that may repeat. It matches
        # an array by position.
        empty = X._meta if as_column else X._meta.index if is_indexed else None
        keys = graph.each("answer", partial(_assemble, form, empty), answers, kept)
        if empty is None:
            chunks = X.chunks[0] if data.is_array else (math.nan,) * len(keys)
            return da.Array(graph.whole(), keys[0][0], (chunks,), form.dtype)
        from dask.dataframe import from_graph

        divisions = X.divisions if is_indexed else (None,) * (len(keys) + 1)
        meta = _assemble(form, empty, 0, [], [])
        return from_graph(dict(graph.whole()), meta, divisions, keys, form.name)


@dataclass(frozen=True)
class _Task:
    """Keeps Dask from searching a function's arguments."""

    call: Callable[..., Any]

    def run(self, *arguments: Any) -> Any:
        return self.call(*arguments)


class _Graph:
    """New tasks on top of some collections."""

    def __init__(self, *inputs: Any) -> None:
        self._inputs, self._tasks, self._last = list(inputs), dict[Any, Any](), ""

    def layer(self, title: str, tasks: Sequence[Any]) -> list[Any]:
        self._last = f"{title}-{uuid.uuid4().hex}"
        keys = [(self._last, at) for at in range(len(tasks))]
        self._tasks.update(zip(keys, tasks, strict=True))
        return keys

    def each(self, title: str, call: Callable[..., Any], *columns: list[Any]) -> list[Any]:
        """Calls with each number and the inputs of that number. `call` is sent once."""
        self._inputs.append(task := delayed(_Task(call), traverse=False))
        rows = enumerate(zip(*columns, strict=True))
        return self.layer(title, [(_Task.run, task.key, at, *keys) for at, keys in rows])

    def each_partition(
        self, data: DaskPartitions, task: Callable[[Iterable[Part]], Any]
    ) -> list[Any]:
        results = data.each(task)
        self._inputs += results
        return [result.key for result in results]

    def deliver(self, senders: list[Any], count: int) -> list[Any]:
        """The messages for each of `count` groups, from the senders' boxes.

        A relay joins a run of senders to a run of groups. With n of both, that takes about
        2 n^1.5 tasks in place of n^2.
        """
        step = min(len(senders), count)
        step = math.isqrt(step) if step > _MOST_DIRECT else 1
        picks = []
        for first in range(0, count, step):
            stop = min(first + step, count)
            boxes = self.layer("pick", [(_picked, [key], first, stop) for key in senders])
            if step == 1:
                picks.append(boxes)
                continue
            runs = [boxes[at : at + step] for at in range(0, len(boxes), step)]
            relays = self.layer("relay", [(_picked, run, first, stop) for run in runs])
            for at in range(first, stop):
                picks.append(self.layer("pick", [(_picked, [key], at, at + 1) for key in relays]))
        return self.layer("deliver", [(_opened, boxes, at) for at, boxes in enumerate(picks)])

    def whole(self) -> Any:
        return HighLevelGraph.from_collections(self._last, self._tasks, self._inputs)

    def bag(self, keys: list[Any]) -> Any:
        return db.Bag(self.whole(), keys[0][0], len(keys))


def _picked(senders: list[Boxes], first: int, stop: int) -> Boxes:
    return {at: box for at in range(first, stop) if (box := _opened(senders, at))}


def _opened(senders: list[Boxes], number: int) -> list[Any]:
    return [message for boxes in senders for message in boxes.get(number, ())]


def _post_parts(post: Callable[[Part], Mail], parts: Iterable[Part]) -> Boxes:
    return sorted_mail(itertools.chain.from_iterable(map(post, parts)))


def _post_group(post: Callable[[Group], Mail], number: int, values: list[Any]) -> Boxes:
    return sorted_mail(post(Group(number, values, _THREADS))) if values else {}


def _apply(task: Callable[[Group], T], number: int, values: list[Any]) -> list[T]:
    return [task(Group(number, values, _THREADS))] if values else []


def _ask(ask: Ask, keeps_rows: bool, parts: Iterable[Part]) -> Boxes:
    def post(part: Part) -> Iterator[tuple[int, Any]]:
        with part.at_work():
            questions, groups = ask(part)
        for number, places in rows_by_group(groups):
            yield number, (part.partition, places, questions.take(places, axis=0))
        yield _KEPT, part.rows if keeps_rows else getattr(part.rows, "index", None)

    return _post_parts(post, parts)


def _reply(reply: Reply, number: int, values: list[Any], asked: list[Any]) -> Boxes:
    group = Group(number, values, _THREADS)
    return sorted_mail((sender, (places, reply(group, rows))) for sender, places, rows in asked)


def _assemble(form: Form, empty: Any, _: int, answers: list[Any], kept: list[Any]) -> Any:
    values = np.empty(sum(len(places) for places, _ in answers), form.dtype)
    for places, found in answers:
        values[places] = found
    if empty is None:
        return values
    import pandas as pd

    held = kept[0] if kept else empty
    if isinstance(held, pd.DataFrame):
        return held.assign(**{form.name: values})
    return pd.Series(values, held, name=form.name)
