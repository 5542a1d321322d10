"""Principal components of wide or sparse rows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from coterie._types import Array

_MOST_COMPONENTS = 24

#: The components that are computed; the later ones show the level of the noise.
_SKETCH = 64

#: Blanks are estimated from the nearest few of at most this many rows.
_DONORS, _NEAREST = 512, 8

#: Each round shrinks the error of a row's blanks to about their share of the row.
_ROUNDS = 10


@dataclass(frozen=True, eq=False)
class Projection:
    """Maps dense or sparse rows to their leading components."""

    axes: Array
    #: Where the mean row goes.
    origin: Array

    def apply(self, rows: Any) -> Array:
        """The components of each row."""
        return np.ascontiguousarray(rows @ self.axes - self.origin)

    def fill(self, rows: Array) -> Array:
        """Gives the blanks of centred rows, in place, the values that their components imply."""
        lacking = np.flatnonzero(np.isnan(rows).any(axis=1))
        is_blank, block = np.isnan(rows[lacking]), np.nan_to_num(rows[lacking])
        for _ in range(_ROUNDS):
            np.copyto(block, block @ self.axes @ self.axes.T, where=is_blank)
        rows[lacking] = block
        return rows


def completed(rows: Array) -> Array:
    """The rows, each blank the mean of nearby rows.

    One value for all the blanks of a column would set their rows apart, as a cluster.
    """
    is_known, values = ~np.isnan(rows), np.nan_to_num(rows)
    known, step = is_known.astype(float), -(-len(rows) // _DONORS)
    given, donors = known[::step], values[::step]
    costs = values**2 @ given.T + known @ donors.T**2 - 2 * values @ donors.T
    shared = known @ given.T
    costs = np.where(shared > 0, costs / np.maximum(shared, 1), np.inf)
    last = min(_NEAREST, len(donors)) - 1
    is_near = (costs <= np.partition(costs, last)[:, [last]]).astype(float)
    return np.where(is_known, rows, is_near @ donors / np.maximum(is_near @ given, 1))


def fit(rows: Any, seed: int) -> Projection:
    """The components that stand above the noise, by randomised subspace iteration."""
    (n_rows, width), mean = rows.shape, np.asarray(rows.mean(axis=0)).ravel()
    axes = np.random.default_rng(seed).standard_normal((width, min(_SKETCH, width, n_rows)))
    for _ in range(4):
        scores = np.linalg.qr(rows @ axes - mean @ axes)[0]
        axes = rows.T @ scores - np.outer(mean, scores.sum(axis=0))
    axes, strengths, _ = np.linalg.svd(axes, full_matrices=False)
    # The singular values of noise end near (1 + sqrt(aspect)) times their middle one.
    aspect = min(n_rows, width) / max(n_rows, width)
    is_whole = len(strengths) > min(n_rows, width) / 2
    edge = np.median(strengths) * (1 + np.sqrt(aspect)) if is_whole else 1.15 * np.median(strengths)
    count = max(min(int((strengths > edge).sum()), _MOST_COMPONENTS, n_rows // 10), 2)
    axes = np.ascontiguousarray(axes[:, :count])
    return Projection(axes, mean @ axes)


def fit_sparse(rows: Any, seed: int) -> Projection:
    """Like `fit`, at no cost for the columns that are empty."""
    columns = np.union1d(rows.indices, [0])
    narrow = fit(rows[:, columns], seed)
    axes = np.zeros((rows.shape[1], len(narrow.origin)))
    axes[columns] = narrow.axes
    return Projection(axes, narrow.origin)


def directions(rows: Any) -> Any:
    """A copy of SciPy's CSR rows at length 1, so that long and short documents compare."""
    rows = rows.astype(np.float64)
    owners = np.repeat(np.arange(rows.shape[0]), np.diff(rows.indptr))
    if (is_bad := ~(np.abs(rows.data) <= 1e100)).any():
        at = is_bad.argmax()
        raise ValueError(
            f"row {owners[at]}, column {rows.indices[at]} is {rows.data[at]}; "
            "sparse values must lie within ±1e100"
        )
    lengths = np.sqrt(np.bincount(owners, rows.data**2, rows.shape[0]))
    rows.data /= np.where(lengths > 0, lengths, 1)[owners]
    return rows
