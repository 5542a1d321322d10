"""Threshold nearest-neighbour clustering. An answer is the labels.

No library has it. The baseline asks SciPy's KD-tree, on every core, for more and more neighbours of
the rows that have not yet met an earlier one; it always takes all rows at once.
"""

from functools import partial
from importlib import import_module

import numpy as np
import pytest

from . import data
from .harness import Peer


def coterie_fit(X, threshold, batch=None, frame=None):
    from coterie import NearestNeighborClustering

    batches = [X[at : at + batch] for at in range(0, len(X), batch)] if batch else [X]
    batches = [import_module(frame).DataFrame(rows) for rows in batches] if frame else batches

    def fit():
        model = NearestNeighborClustering(threshold)
        for rows in batches:
            model.partial_fit(rows)
        return model.labels_

    return fit, np.asarray


def scipy_fit(X, threshold, **_):
    from scipy.spatial import KDTree

    def fit():
        tree = KDTree(X, balanced_tree=False)
        roots, rows, count = np.arange(len(X)), tree.indices, 3
        while len(rows):
            _, near = tree.query(X[rows], count, distance_upper_bound=threshold, workers=-1)
            is_earlier = near < rows[:, None]
            found = is_earlier.any(axis=1)
            roots[rows[found]] = near[found, is_earlier[found].argmax(axis=1)]
            rows, count = rows[~found & (near[:, -1] < len(X))], 3 * count
        while not np.array_equal(roots, roots := roots[roots]):
            pass
        return ((roots == np.arange(len(X))).cumsum() - 1)[roots]

    return fit, np.asarray


def same_labels(X, answer, reference):
    wrong = np.count_nonzero(answer != reference)
    return f"{wrong:,} other labels" if wrong else None


WALKS = partial(data.walks, 10**6, 2)

ROWS = {  # work, data, threshold, options
    "2d_walks": ("1M x 2, walks", WALKS, 2.5, {}),
    "2d_no_limit": ("1M x 2, walks", WALKS, np.inf, {}),
    "2d_uniform": ("1M x 2, uniform", lambda: data.uniform(10**6, 2), 1.0, {}),
    "2d_batches": ("1M x 2, walks in batches of 1,000", WALKS, 2.5, {"batch": 1000}),
    "2d_pandas": ("1M x 2, walks in pandas", WALKS, 2.5, {"frame": "pandas"}),
    "2d_polars": ("1M x 2, walks in Polars", WALKS, 2.5, {"frame": "polars"}),
    "7d_walks": ("200k x 7, walks", lambda: data.walks(200_000, 7), 6.0, {}),
    "32d_gaussian": ("10k x 32, one Gaussian", lambda: data.gaussian(10_000, 32), 5.0, {}),
    "small": ("300 x 4", lambda: data.mixture(300, 4, 4), 1.5, {}),
}


@pytest.mark.parametrize("row", ROWS)
def test_nearest_neighbor(bench, row):
    shape, make, threshold, options = ROWS[row]
    work = f"Nearest-neighbour clustering {shape}, threshold={threshold:g}"
    peers = [Peer("scipy", scipy_fit)]
    bench.race(work, make(), coterie_fit, peers, same_labels, threshold=threshold, **options)


def test_nearest_neighbor_growth(bench):
    work = "Nearest-neighbour clustering, 2 columns, uniform, in batches of 100"
    bench.growth(
        work, partial(data.uniform, columns=2), 50_000, coterie_fit, threshold=1, batch=100
    )
