"""Renumbering a refit's clusters after earlier ones."""

from __future__ import annotations

import heapq
import itertools
from typing import Any

import numpy as np

from coterie import _labels
from coterie._describing._traits import tally
from coterie._types import Array


def match_labels(labels: Any, reference: Any) -> Array:
    """`labels`, renumbered so that as many rows as possible keep their label in `reference`.

    The clusters stay as they are, and no two get the same label. One that is left without a match
    gets a number above all in `reference`, so a label that has gone is not used again. Noise stays
    -1, and a row that is noise on either side has no say.

    Parameters
    ----------
    labels : sequence
        The new cluster of each row.
    reference : sequence
        The earlier cluster of the same rows, as numbers or words. If the rows have changed, give
        what the earlier model predicts for the new ones.

    Returns
    -------
    ndarray of shape (n_samples,)
        Integers, or objects if `reference` holds anything else.

    Examples
    --------
    >>> from coterie import match_labels
    >>> match_labels([2, 2, 0, 0, 1, -1], [0, 0, 1, 1, 1, 1]).tolist()
    [0, 0, 1, 1, 2, -1]
    """
    new, new_names = _labels.places(labels)
    old, old_names = _labels.places(reference, "reference")
    if len(new) != len(old):
        raise ValueError(
            f"labels has {len(new)} values, but reference has {len(old)}; both must label the same "
            "rows, so give what the earlier model predicts for them"
        )
    n_new, n_old = (sum(name != -1 for name in names) for names in (new_names, old_names))
    rows, columns, counts = tally(new, old, len(new_names), len(old_names))
    is_real = (rows < n_new) & (columns < n_old)
    matches = _heaviest_matching(rows[is_real], columns[is_real], counts[is_real], n_new, n_old)

    whole = [name for name in old_names if type(name) is int]
    fresh = itertools.count(max(max(whole, default=n_old - 1) + 1, 0))
    names = [old_names[at] if at < n_old else next(fresh) for at in matches]
    names += [-1] * (len(new_names) - n_new)
    is_whole = len(whole) == len(old_names) and max(map(abs, names), default=0) < 2**63
    return np.fromiter(names, np.int64 if is_whole else object)[new]


def _heaviest_matching(
    rows: Array, columns: Array, weights: Array, height: int, width: int
) -> list[int]:
    """The column of each row; `width` or more for none. The edges are sorted by row.

    This is the Hungarian method by shortest augmenting paths, over the edges alone, so memory is
    linear in them. Each row has a column of its own at weight 0, which stands for no match.
    """
    starts = np.searchsorted(rows, np.arange(height + 1))
    ends = starts[1:]
    columns = np.insert(columns, ends, width + np.arange(height))
    costs = np.insert(-weights, ends, 0)
    bounds = (starts + np.arange(height + 1)).tolist()
    prices, distances = np.zeros(width + height, np.int64), np.full(width + height, np.inf)
    owners, came_from = np.full((2, width + height), -1)
    matches = [-1] * height

    for root in range(height):
        heap: list[tuple[int, bool, int]] = []
        settled: dict[int, int] = {}
        touched, row, distance, shortest = [], root, 0, np.inf
        while row >= 0:
            edges = slice(bounds[row], bounds[row + 1])
            targets = columns[edges]
            lengths = costs[edges] - prices[targets]
            # A row's own edge is its cheapest.
            lengths += distance - lengths.min()
            is_taken = owners[targets] >= 0
            is_better = lengths < np.minimum(distances[targets], shortest)
            shortest = min(shortest, lengths[~is_taken].min())
            is_better &= lengths + is_taken <= shortest
            targets, lengths = targets[is_better], lengths[is_better]
            distances[targets], came_from[targets] = lengths, row
            touched.append(targets)
            for entry in zip(
                lengths.tolist(), is_taken[is_better].tolist(), targets.tolist(), strict=True
            ):
                heapq.heappush(heap, entry)
            distance, _, column = heapq.heappop(heap)
            while column in settled:
                distance, _, column = heapq.heappop(heap)
            settled[column], row = distance, owners[column]
        for reached, length in settled.items():
            prices[reached] -= distance - length
        distances[np.concatenate(touched)] = np.inf
        while column >= 0:
            owners[column] = row = came_from[column]
            matches[row], column = column, matches[row]
    return matches
