"""The automatic box of a grid, which leaves out wild values."""

from __future__ import annotations

import math

import numpy as np

from coterie._types import Array

#: The rows that are looked at to rule out wild values in a column.
_SAMPLE = 4096


def box_without(
    rows: Array, weights: Array | None, ends: list[tuple[float, float]], least: float | None = None
) -> list[tuple[float, float]] | None:
    """`ends`, the range of the rows, without their wild values; None if they have none.

    A column's bulk is what is left when less than a cluster's weight is cut from each end: a
    quarter of the root of the total, or `least` if that is lower. A wild value is further from the
    bulk than the bulk is long.
    """
    if weights is not None and not weights.all():
        rows, weights = rows[weights > 0], weights[weights > 0]
    total = len(rows) if weights is None else float(weights.sum())
    share = 0.25 / math.sqrt(max(total, len(rows)))
    share = share if least is None else min(share, least / total)
    sample = slice(None, None, max(len(rows) // _SAMPLE, 1))
    sample_weights = None if weights is None else weights[sample]
    box = list(ends)
    for column, (low, high) in enumerate(ends):
        values = rows[:, column]
        # A deeper cut puts the sample's fences inside those of all the rows.
        below, above = fences(values[sample], sample_weights, max(share, 0.01))
        if below <= low and high <= above:
            continue
        below, above = fences(values, weights, share)
        if below < above and (low < below or above < high):
            values = values.astype(np.float64)
            tame = values[(below <= values) & (values <= above)]
            box[column] = float(tame.min()), float(tame.max())
    return None if box == list(ends) else box


def fences(values: Array, weights: Array | None, share: float) -> tuple[float, float]:
    """One length beyond what is left when less than `share` is cut from each end."""
    if weights is None:
        cut = max(math.ceil(share * len(values)) - 1, 0)
        low, high = np.partition(values, (cut, -1 - cut))[[cut, -1 - cut]].tolist()
    else:
        order = np.argsort(values)
        low, high = (
            float(values[way[np.searchsorted(np.cumsum(weights[way]), share * weights.sum())]])
            for way in (order, order[::-1])
        )
    return low - (high - low), high + (high - low)
