"""The passes of k-modes and k-prototypes over partitions. The core runs the rounds."""

from __future__ import annotations

from functools import partial
from typing import Any, TypeAlias

import numpy as np

from coterie import _core, _input
from coterie._spaces import _mixed
from coterie._tables._table import Schema
from coterie._types import Array, Encoded, PrototypeModel, PrototypeSummary, PrototypeTally
from coterie.distributed._part import Part
from coterie.distributed._partitions import Partitions, add
from coterie.distributed._sample import Sample, sample_and_summary
from coterie.partitioning import _codes

#: The statistics of the columns, and the rows that are blank in all.
Survey: TypeAlias = tuple[PrototypeSummary, int]


def encoded(data: Partitions, schema: Schema, owner: str) -> Partitions:
    """A view whose rows are numbers and codes."""
    return data.convert(partial(_encode, schema, owner))


def _encode(schema: Schema, owner: str, part: Part) -> tuple[Array, Array]:
    return _codes.encode(schema, part.rows, owner)


def survey(rows: Partitions, levels: list[int], size: int, seed: int) -> tuple[Sample, Survey]:
    """A sample for the starts, and what holds for all rows, in one pass."""
    return sample_and_summary(rows, (size, seed, _take), partial(_survey, levels), _merge_surveys)


def _take(part: Part, listed: Array) -> tuple[Array, ...]:
    return tuple(_input.take_rows(matrix, listed) for matrix in part.rows)


def _survey(levels: list[int], part: Part) -> Survey:
    summary = part.run(_core.prototype_summary, (part.rows, levels), part.weights)
    return summary, _mixed.count_blank_rows(Encoded(*part.rows))


def _merge_surveys(left: Survey, right: Survey) -> Survey:
    (means, deviations, totals, frequencies), n_blank = left
    (more_means, more_deviations, more_totals, more_frequencies), more_blank = right
    whole = totals + more_totals
    share, more = (np.sqrt(_share(each, whole)) for each in (totals, more_totals))
    # Squares of the deviations could vanish.
    within = np.hypot(share * deviations, more * more_deviations)
    between = share * more * np.nan_to_num(more_means - means)
    summary = (
        _pooled(means, more_means, _share(more_totals, whole)),
        np.hypot(within, between),
        whole,
        list(map(np.add, frequencies, more_frequencies)),
    )
    return summary, n_blank + more_blank


def _share(part: Array, whole: Array) -> Array:
    return part / np.where(whole > 0, whole, 1)


def _pooled(means: Array, more: Array, share: Array) -> Array:
    """Two means as one, in which `more` has this share. Equal means stay as they are."""
    pooled = means + (more - means) * share
    return np.where(np.isnan(means) | (share == 1), more, np.where(share > 0, pooled, means))


def tally(
    rows: Partitions, levels: list[int], centres: Any, balance: Any, sets: list[int]
) -> list[PrototypeTally]:
    """One pass: what all rows come to under each set of centres."""
    return rows.reduce(partial(_tallies, (levels, centres, balance), sets), _merge_tallies)


def _tallies(model: PrototypeModel, sets: list[int], part: Part) -> list[PrototypeTally]:
    return part.run(_core.prototype_tallies, part.rows, model, sets, part.weights)


def _merge_tallies(left: list[PrototypeTally], right: list[PrototypeTally]) -> list[PrototypeTally]:
    merged: list[PrototypeTally] = []
    for (means, *sums, costliest), (more_means, *more, rival) in zip(left, right, strict=True):
        totals, counts, sizes, inertia = map(add, sums, more)
        means = _pooled(means, more_means, _share(np.asarray(more[0]), totals))
        costliest = max(costliest, rival, key=lambda row: row[0] if row else 0)
        merged.append((means, totals, counts, sizes, float(inertia), costliest))
    return merged
