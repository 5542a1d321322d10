"""What sets the size of a step in competitive learning and in the self-organising map."""

from __future__ import annotations

import numpy as np

from coterie._types import Array

#: A first and a last value, between which a schedule falls geometrically.
Ends = tuple[float, float]


def between(ends: Ends, progress: float) -> float:
    """The value at a share of the way. Past the end it stays."""
    first, last = ends
    return float(min(first * (last / first) ** min(progress, 1), max(ends)))


def in_pass(ends: Ends, number: int, n_passes: int) -> Ends:
    """The part of the fall that belongs to one pass."""
    return between(ends, number / n_passes), between(ends, (number + 1) / n_passes)


def usual_weight(weights: Array | None) -> float:
    """The mean of the weights above zero. Rates depend on ratios to it, and so on no unit."""
    return 1.0 if weights is None else float(weights.sum() / np.count_nonzero(weights))
