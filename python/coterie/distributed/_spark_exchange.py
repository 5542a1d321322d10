"""The exchange on Spark, as shuffles of a table of pickled messages."""

from __future__ import annotations

import contextlib
import itertools
import operator
import pickle
import weakref
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, Self, TypeVar

import numpy as np
import pyarrow as pa
from pyspark.sql import functions

from coterie._answers import Form
from coterie.distributed._exchange import Ask, Group, Groups, Mail, Reply, rows_by_group
from coterie.distributed._part import Part
from coterie.distributed._spark import SparkPartitions, _cancelled_on_interrupt
from coterie.distributed._spark_tasks import this_task

T = TypeVar("T")

#: A group reads its messages by rising turn.
_MESSAGES = "number int, turn long, sender int, piece long, value binary"
_SCHEMA = pa.schema(
    {
        "number": pa.int32(),
        "turn": pa.int64(),
        "sender": pa.int32(),
        "piece": pa.int64(),
        "value": pa.binary(),
    }
)

#: The turn of what a group holds, which comes before any question.
_HELD = -1

#: Messages are joined or cut to about this size, for Spark holds several copies in its heap.
_BATCH_BYTES = 2**22

#: The group, the turn and the value.
_Message = tuple[int, int, Any]


class SparkGroups(Groups):
    """A table of messages in which each group lies together in one partition."""

    def __init__(self, table: Any, count: int) -> None:
        self._table, self._count = table, count

    @classmethod
    def of(cls, data: SparkPartitions, post: Callable[[Part], Mail], count: int) -> Self:
        mail = _from_parts(data, lambda part: _held(post(part)))
        return cls(_delivered(mail, count), count)

    def send(self, post: Callable[[Group], Mail]) -> Self:
        mail = _from_groups(self._table, lambda group, _: _held(post(group)))
        return type(self)(_delivered(mail, self._count), self._count)

    def keep(self, task: Callable[[Group], Any]) -> Self:
        table = _from_groups(self._table, partial(_apply, task)).persist()
        kept = type(self)(table, self._count)
        weakref.finalize(kept, _release, table).atexit = False
        return kept

    def collect(
        self, task: Callable[[Group], T], numbers: Iterable[int] | None = None
    ) -> dict[int, T]:
        table = self._table
        if numbers is not None:
            table = table.where(functions.col("number").isin(list(numbers)))
        with _cancelled_on_interrupt(table.sparkSession.sparkContext):
            found = _from_groups(table, partial(_apply, task)).toArrow()
        return {number: value for number, _, value in _unpacked(found.to_batches())}

    def answer(
        self, data: SparkPartitions, ask: Ask, reply: Reply, form: Form, as_column: bool
    ) -> Any:
        # Whole rows make the trip. Spark may give a table's rows in another order each time, so
        # answers that came back alone could meet the wrong rows.
        # They come first in the union, which then leaves their partitions' numbers as they are.
        asked = _from_parts(data, partial(_ask, ask)).union(self._table)
        replies = _from_groups(_delivered(asked, self._count), partial(_reply, reply, form))
        count = len(data.ledger.sizes or ()) or self._count
        table = _delivered(replies, count).mapInArrow(_assemble, data.schema_with(form))
        # The cache then outlives a model that was dropped after `fit_predict`.
        table._coterie_groups = self
        return table


def _release(table: Any) -> None:
    # The session may have stopped, and taken the cache with it.
    with contextlib.suppress(Exception):
        table.unpersist()


def _delivered(mail: Any, count: int) -> Any:
    # Before Spark 4.1 there is only hashing, which puts some groups in the same task.
    spread = getattr(mail, "repartitionById", mail.repartition)
    return spread(count, "number").sortWithinPartitions("number", "turn", "sender", "piece")


def _from_parts(data: SparkPartitions, task: Callable[[Part], Iterable[_Message]]) -> Any:
    def run(parts: Iterable[Part]) -> Iterator[Any]:
        return _packed(itertools.chain.from_iterable(map(task, parts)))

    return data.map_parts(run, _MESSAGES)


def _from_groups(
    table: Any, task: Callable[[Group, Iterator[_Message]], Iterable[_Message]]
) -> Any:
    """Runs `task` on what each group holds, with the stream of the questions to it."""

    def messages(batches: Iterable[Any]) -> Iterator[_Message]:
        for number, stream in itertools.groupby(_unpacked(batches), operator.itemgetter(0)):
            group, rest = Group(number, [], this_task()[1]), []
            for message in stream:
                if message[1] != _HELD:
                    rest.append(message)
                    break
                group.values.append(message[2])
            yield from task(group, itertools.chain(rest, stream))  # noqa: B031

    return table.mapInArrow(lambda batches: _packed(messages(batches)), _MESSAGES)


def _held(mail: Mail) -> Iterator[_Message]:
    return ((number, _HELD, message) for number, message in mail)


def _apply(task: Callable[[Group], Any], group: Group, _: object) -> Iterator[_Message]:
    return _held([(group.number, task(group))])


def _ask(ask: Ask, part: Part) -> Iterator[_Message]:
    with part.at_work():
        questions, groups = ask(part)
    turn = (part.partition or 0) << 40 | part.start
    for number, places in rows_by_group(groups):
        yield number, turn, (places, questions.take(places, axis=0), part.rows.take(places))


def _reply(reply: Reply, form: Form, group: Group, asked: Iterator[_Message]) -> Iterator[_Message]:
    for _, turn, (places, questions, rows) in asked:
        found = pa.array(np.asarray(reply(group, questions), form.dtype))
        yield turn >> 40, turn, (places, rows.append_column(form.name, found))


def _assemble(batches: Iterable[Any]) -> Iterator[Any]:
    for _, messages in itertools.groupby(_unpacked(batches), operator.itemgetter(1)):
        places, rows = zip(*(message[2] for message in messages), strict=True)
        listed = np.concatenate(places)
        order = np.empty_like(listed)
        order[listed] = np.arange(len(listed))
        yield from pa.concat_tables(rows).take(order).to_batches()


def _packed(messages: Iterable[_Message]) -> Iterator[Any]:
    sender, counter = this_task()[0], itertools.count()
    rows, size = [], 0
    for number, turn, value in messages:
        whole = pickle.dumps(value, 5)
        for start in range(0, len(whole), _BATCH_BYTES):
            # An odd count says that more follows.
            piece = 2 * next(counter) + (start + _BATCH_BYTES < len(whole))
            rows.append((number, turn, sender, piece, whole[start : start + _BATCH_BYTES]))
            if (size := size + len(rows[-1][-1])) >= _BATCH_BYTES:
                yield _batch(rows)
                rows, size = [], 0
    if rows:
        yield _batch(rows)


def _batch(rows: list[Any]) -> Any:
    return pa.record_batch([list(column) for column in zip(*rows, strict=True)], schema=_SCHEMA)


def _unpacked(batches: Iterable[Any]) -> Iterator[_Message]:
    begun = []
    for batch in batches:
        heads = (batch[name].to_pylist() for name in ("number", "turn", "piece"))
        for number, turn, piece, value in zip(*heads, batch["value"], strict=True):
            begun.append(value.as_buffer())
            if piece % 2 == 0:
                yield number, turn, pickle.loads(b"".join(begun) if begun[1:] else begun[0])
                begun = []
