"""Random rows of data in partitions. The draw does not depend on how the rows are split."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from coterie import _input
from coterie._types import Array
from coterie.distributed._part import Part
from coterie.distributed._partitions import Partitions

S = TypeVar("S")

#: The size of a sample, its seed, and what takes some rows of a part.
Drawing = tuple[int, int, Callable[[Part, Array], tuple[Array, ...]]]


class Sample(NamedTuple):
    """Rows in the order in which they were drawn, so that any first few are a sample too."""

    keys: Array
    #: Their places in the whole data.
    indices: Array
    weights: Array
    #: Arrays with one entry for each of them.
    values: tuple[Array, ...]


def uniform(seed: int, stream: int, first_row: int, size: int) -> Array:
    """For each of some rows, a number in [0, 1) that depends on its place alone."""
    return np.random.Generator(np.random.PCG64([seed, stream]).advance(first_row)).random(size)


def _matrix_rows(part: Part, listed: Array) -> tuple[Array, ...]:
    return (_input.take_rows(part.rows, listed),)


def sample(data: Partitions, size: int, seed: int) -> Sample:
    """Up to `size` equally likely rows of some weight, in one pass after the rows are counted."""
    draw = partial(_draw, size, seed, False, _matrix_rows, data.offsets())
    drawn: Sample = data.reduce(draw, partial(merge_samples, size))
    return drawn


def weighted_sample(
    data: Partitions, size: int, seed: int, importance: Callable[[Array, int | None], Array]
) -> tuple[Array, Array]:
    """`size` numeric rows, with weights under which sums over them are unbiased.

    A row's chance follows its weight times its `importance`, a function of rows and threads.
    """
    drawn = reweighed_sample(data, (size, seed, _matrix_rows), partial(_by_importance, importance))
    return drawn.values[0], drawn.weights / importance(drawn.values[0], 1)


def _by_importance(importance: Any, part: Part) -> Part:
    rates = importance(part.rows, part.n_jobs)
    return replace(part, weights=rates if part.weights is None else rates * part.weights)


def reweighed_sample(data: Partitions, drawing: Drawing, reweigh: Callable[[Part], Part]) -> Sample:
    """The sample of `sample_and_summary`, by the weights that `reweigh` gives each part."""
    return sample_and_summary(data, drawing, lambda part: 0, max, reweigh)[0]


def sample_and_summary(
    data: Partitions,
    drawing: Drawing,
    summarise: Callable[[Part], S],
    merge: Callable[[S, S], S],
    reweigh: Callable[[Part], Part] | None = None,
) -> tuple[Sample, S]:
    """A `Partitions.reduce`, and in its pass a sample by weight (Efraimidis and Spirakis 2006).

    Its rows are in the order of the data, with weights under which they stand for all.
    """
    size, seed, take = drawing
    draw = partial(_draw, size + 1, seed, True, take, data.offsets())

    def both(part: Part) -> tuple[Sample, S]:
        summary = summarise(part)
        return draw(reweigh(part) if reweigh else part), summary

    drawn, summary = data.reduce(
        both, lambda a, b: (merge_samples(size + 1, a[0], b[0]), merge(a[1], b[1]))
    )
    order = drawn.indices[:size].argsort()
    keys, indices, weights, *values = (each[order] for each in (*drawn[:3], *drawn.values))
    if len(drawn.keys) > size:
        # Given the first key that was left out, the divisor is each row's chance.
        weights = weights / -np.expm1(-weights * drawn.keys[size])
    return Sample(keys, indices, weights, tuple(values)), summary


def _draw(size: int, seed: int, by_weight: bool, take: Any, offsets: Array, part: Part) -> Sample:
    first_row = part.first_row(offsets)
    weights = np.ones(part.size) if part.weights is None else part.weights
    keys, listed = uniform(seed, 0, first_row, part.size), np.flatnonzero(weights)
    keys = -np.log1p(-keys[listed]) / weights[listed] if by_weight else keys[listed]
    least = least_of(keys, size)
    listed = listed[least]
    return Sample(keys[least], first_row + listed, weights[listed], take(part, listed))


def merge_samples(size: int, left: Sample, right: Sample) -> Sample:
    """The rows of least key in two samples."""
    least = least_of(np.concatenate([left.keys, right.keys]), size)
    pairs = zip((*left[:3], *left.values), (*right[:3], *right.values), strict=True)
    keys, indices, weights, *values = (np.concatenate(pair)[least] for pair in pairs)
    return Sample(keys, indices, weights, tuple(values))


def least_of(keys: Array, size: int) -> Array:
    """The places of the least keys, the least first."""
    some = np.argpartition(keys, size)[:size] if size < len(keys) else np.arange(len(keys))
    return some[np.argsort(keys[some], kind="stable")]
