"""The automatic box of a grid, which leaves out wild values."""

from __future__ import annotations

import math

import numpy as np

from coterie._types import Array

#: The fewest rows that are looked at to rule out wild values in a column.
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
    share = share_to_cut(total, len(rows), least)
    sample = slice(None, None, max(len(rows) // max(_SAMPLE, 25 * math.isqrt(len(rows))), 1))
    sample_weights = None if weights is None else weights[sample]
    sampled = len(rows[sample]) if sample_weights is None else float(sample_weights.sum())
    # Cutting no less weight from a sample puts its fences inside those of all the rows.
    deeper = max(share * total / sampled, 0.01)
    box = list(ends)
    for column, (low, high) in enumerate(ends):
        values = rows[:, column]
        if deeper < 0.5:
            below, above = fences(values[sample], sample_weights, deeper)
            if below <= low and high <= above:
                continue
        box[column] = _tame_ends(values, (low, high), fences(values, weights, share))
    return None if box == list(ends) else box


def share_to_cut(total: float, n_rows: int, least: float | None) -> float:
    """The share of the weight that a column's bulk leaves out at each end."""
    share = 0.25 / math.sqrt(max(total, n_rows))
    return share if least is None else min(share, least / total)


def tail(values: Array, weights: Array | None, cut: float) -> tuple[Array, Array]:
    """The lowest values in order, up to the first at which the weight reaches `cut`; and weights.

    The tail of the tails of some parts is that of the whole.
    """
    needed = max(cut / (1.0 if weights is None else float(weights.min())), 0.0)
    if needed + 1 < len(values):
        some = np.flatnonzero(values <= np.partition(values, int(needed) + 1)[int(needed) + 1])
        values, weights = values[some], None if weights is None else weights[some]
    order = np.argsort(values)
    weights = np.ones(len(order)) if weights is None else weights[order]
    length = np.searchsorted(np.cumsum(weights), cut) + 1
    return values[order[:length]].astype(np.float64), weights[:length].copy()


def ends_within(lowest: tuple[Array, Array], negated: tuple[Array, Array]) -> tuple[float, float]:
    """What `box_without` gives for a column, from its `tail` and that of its negation."""
    lows, highs = lowest[0], -negated[0]
    limits = _beyond(float(lows[-1]), float(highs[-1]))
    return _tame_ends(np.append(lows, highs), (float(lows[0]), float(highs[0])), limits)


def _tame_ends(
    values: Array, ends: tuple[float, float], limits: tuple[float, float]
) -> tuple[float, float]:
    below, above = limits
    if not (below < above and (ends[0] < below or above < ends[1])):
        return ends
    values = values.astype(np.float64)
    tame = values[(below <= values) & (values <= above)]
    return float(tame.min()), float(tame.max())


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
    return _beyond(low, high)


def _beyond(low: float, high: float) -> tuple[float, float]:
    return low - (high - low), high + (high - low)
