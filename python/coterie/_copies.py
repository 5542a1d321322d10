"""Rows that are too precise to agree by chance are copies, and no further evidence."""

from __future__ import annotations

import numpy as np

from coterie._types import Array


def originals(numbers: Array, codes: Array) -> Array | None:
    """The first of each set of equal rows, or ``None`` if any that agree may do so by chance."""
    if not numbers.size or len(np.unique(numbers[:, 0])) == len(numbers):
        return None
    rows = np.ascontiguousarray(np.hstack([numbers, codes]))
    firsts = np.sort(np.unique(rows.view(f"V{rows[0].nbytes}"), return_index=True)[1])
    if not 30 <= len(firsts) < len(rows):
        return None
    # The chance that two distinct rows would agree in every column, were the columns independent.
    shares = (np.unique(each, return_counts=True)[1] / len(firsts) for each in numbers[firsts].T)
    chance = np.prod([np.square(each).sum() for each in shares])
    return firsts if chance * len(firsts) < 0.1 else None
