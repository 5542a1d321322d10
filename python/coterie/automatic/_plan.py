"""Choosing, on a sample of encoded rows, how to place them and how to label them."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from coterie._copies import originals
from coterie._tables._table import Schema
from coterie._types import Array
from coterie.automatic import _classes, _scaling, _search
from coterie.automatic._scaling import Scaling
from coterie.automatic._search import Rule
from coterie.model import AutoClass


@dataclass(frozen=True, eq=False)
class Plan:
    """From numbers and codes to labels."""

    #: For each column of numbers: NaN, or else the value that splits it as a flag of two values.
    thresholds: Array
    #: Which of the flags, and then of the columns of codes, are used.
    is_used: Array
    scaling: Scaling
    #: ``None`` if there are no clusters.
    rule: Rule | None

    def labels(
        self, numbers: Array, codes: Array, is_date: Array, apply: Callable[..., Any]
    ) -> Array:
        """The cluster of each row; -1 if it has a wild value, or no value at all."""
        if self.rule is None:
            return np.zeros(len(codes), np.intp)
        numbers, codes = _with_flags(numbers, codes, self.thresholds)
        if (is_date := is_date[np.isnan(self.thresholds)]).any():
            # In time every new row is later than the fitted ones; its other values place it.
            latest = self.scaling.centres + self.scaling.highs * self.scaling.units
            numbers = np.where(is_date & (numbers > latest), np.nan, numbers)
        rows, is_wild = self.scaling.place(numbers)
        is_blank = np.isnan(numbers).all(axis=1)
        if isinstance(self.rule.parts, AutoClass):
            rows = _classes.joined(rows, codes[:, self.is_used])
            is_blank = np.isnan(rows).all(axis=1)
        labels = self.rule.labels(self.scaling.filled(rows), apply)
        return np.where(is_wild | is_blank, -1, labels)


def _with_flags(numbers: Array, codes: Array, thresholds: Array) -> tuple[Array, Array]:
    if not (is_flag := ~np.isnan(thresholds)).any():
        return numbers, codes
    flags = np.where(np.isnan(numbers[:, is_flag]), -1, numbers[:, is_flag] > thresholds[is_flag])
    return numbers[:, ~is_flag], np.hstack([flags, codes])


def choose(
    schema: Schema,
    table: tuple[Array, Array],
    seed: int,
    n_jobs: int | None,
    advance: Callable[[], object],
) -> tuple[Plan, list[str]]:
    """A plan, and sentences on how it treats the columns."""
    rng, thresholds = np.random.default_rng(seed), _thresholds(table[0])
    numbers, codes = _with_flags(*table, thresholds)
    if (kept := originals(numbers, codes)) is not None:
        numbers, codes = numbers[kept], codes[kept]
    columns = list(itertools.compress(schema.numeric, np.isnan(thresholds)))
    words = [*itertools.compress(schema.numeric, ~np.isnan(thresholds)), *schema.coded]
    scalings = _scaling.candidates(columns, numbers, seed)
    # Spread over its step, a rounded value leaves no valley between itself and the next.
    smooth = numbers + _scaling.steps(numbers) * (rng.random(numbers.shape) - 0.5)

    scaling, rule = scalings[0], None
    (rows, is_wild), spread = scaling.place(numbers), scaling.place(smooth)[0]
    is_used = _classes.related(rows, codes)
    is_spike = np.zeros(rows.shape, bool)
    if not (scaling.is_shared or scaling.projection or scaling.globe):
        is_spike = _scaling.spikes(numbers)
    has_few_whole = (~np.isnan(rows).any(axis=1)).sum() < min(len(rows) / 2, 500)
    if is_used.any() or is_spike.any() or has_few_whole:
        flags = np.hstack([codes[:, is_used], is_spike[:, is_spike.any(axis=0)]])
        tame = rows[~is_wild], codes[~is_wild][:, is_used]
        spread = np.where(is_spike, np.nan, spread)
        rule = _classes.search(tame, (spread[~is_wild], flags[~is_wild]), seed, n_jobs)
        advance()
    if rule is None and columns and not has_few_whole:
        is_used[:] = False
        for each in scalings:
            rows, is_wild = each.place(smooth)
            rows = rows[~(is_wild | np.isnan(rows).any(axis=1) | is_spike.any(axis=1))]
            if rule := _search.search(rows, seed, n_jobs, advance):
                scaling = each.with_donors(rows, rng)
                break
    notes = _notes([column.name for column in columns], scaling)
    if rule is None and is_wild.any():
        notes.append(f"Wild values, in {is_wild.mean():.2%} of the rows, were set aside.")
    if rule and not is_used.all():
        unused = [word.name for word, used in zip(words, is_used, strict=True) if not used]
        notes.append(f"The clusters do not depend on {listing(unused)}.")
    return Plan(thresholds, is_used, scaling, rule), notes


def _thresholds(numbers: Array) -> Array:
    levels = (np.unique(column[~np.isnan(column)]) for column in numbers.T)
    thresholds = np.array([each.mean() if len(each) == 2 else np.nan for each in levels])
    # Very many flags are a wide matrix, like any other.
    return thresholds if (~np.isnan(thresholds)).sum() <= 200 else thresholds * np.nan


def listing(names: list[Any], most: int = 6) -> str:
    """Some names of columns, for a sentence."""
    shown = [repr(name) if isinstance(name, str) else f"column {name}" for name in names[:most]]
    shown += [f"{len(names) - most} more"] * (len(names) > most)
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def _notes(names: list[Any], scaling: Scaling) -> list[str]:
    notes, n_free = [], len(names)
    if scaling.globe:
        places = listing([names[at] for at in scaling.globe.places])
        notes.append(f"Distances in {places} are those on the globe.")
        n_free -= 1
    if scaling.is_shared:
        notes.append("The numbers seem to share a unit, and keep their proportions.")
    elif n_free > 1:
        notes.append("Each column of numbers is scaled by its own spread.")
    if skewed := [name for name, knee in zip(names, scaling.knees, strict=True) if knee]:
        notes.append(f"Skewed amounts count by their logarithms: {listing(skewed)}.")
    if scaling.projection:
        count = len(scaling.projection.origin)
        notes.append(f"The {len(names)} columns are reduced to {count} principal components.")
    return notes
