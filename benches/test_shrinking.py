"""Shrinking against the same rounds in NumPy and SciPy, as no package has the method."""

from functools import partial

import numpy as np
import pytest

from . import data
from .harness import Peer


def ours(X, n_cells):
    from coterie.preprocessing import Shrinking

    return lambda: Shrinking(n_cells, tol=0).fit_transform(X), lambda moved: moved


def clustering(X):
    from coterie import ShrinkingClustering

    return lambda: ShrinkingClustering().fit(X), lambda model: model.labels_


def baseline(X, n_cells):
    """Cells by integer keys, touching cells by a KD-tree, and sums by sparse products."""
    from scipy.sparse import coo_array
    from scipy.spatial import KDTree

    def group(at):
        keys = np.ravel_multi_index(at.T, (n_cells + 1,) * at.shape[1])
        if keys.max() > len(keys):
            return np.unique(keys, return_inverse=True)[1]
        return (np.cumsum(np.bincount(keys) > 0) - 1)[keys]

    def fit():
        low, ranges = X.min(axis=0), np.ptp(X, axis=0)
        U = np.asfortranarray((X - low) / ranges)
        for is_offset in [0, 1] * 5:
            at = (U * n_cells + (is_offset / 2 + 1e-7)).astype(np.int32)
            of_row = group(at.clip(0, n_cells - 1 + is_offset, out=at))
            counts = np.bincount(of_row)
            sums = np.column_stack([np.bincount(of_row, column) for column in U.T])
            members = np.empty(len(counts), int)
            members[of_row] = np.arange(len(U))
            pairs = KDTree(at[members]).query_pairs(1, p=np.inf, output_type="ndarray")
            half = coo_array((np.ones(len(pairs)), pairs.T), (len(counts),) * 2)
            around, pull = half @ counts + half.T @ counts, half @ sums + half.T @ sums
            moves = pull / np.maximum(around, 1)[:, None] - sums / counts[:, None]
            moves[(around <= counts) | (np.linalg.norm(moves, axis=1) < 0.5 / n_cells)] = 0
            for column, move in zip(U.T, moves.T, strict=True):
                column += move[of_row]
        return low + U * ranges

    return fit, lambda moved: moved


def same_rows(X, moved, reference):
    differing = np.mean((abs(moved - reference) > 1e-9 * np.ptp(X, axis=0)).any(axis=1))
    return f"{differing:.2%} of rows elsewhere" if differing else None


ROWS = {
    "2d": ("1M x 2, walks", lambda: data.walks(1_000_000, 2), 160),
    "5d": ("100k x 5, mixture", lambda: data.mixture(100_000, 5, 20), 20),
    "16d": ("10k x 16, mixture", lambda: data.mixture(10_000, 16, 20), 7),
}


@pytest.mark.parametrize("row", ROWS)
def test_shrinking(bench, row):
    shape, make, n_cells = ROWS[row]
    work = f"Shrinking {shape}, {n_cells} cells a side, 10 rounds"
    bench.race(work, make(), ours, [Peer("scipy", baseline)], same_rows, n_cells=n_cells)


def test_shrinking_clustering_growth(bench):
    work = "ShrinkingClustering at its defaults, 2 columns, mixture"
    bench.growth(work, partial(data.mixture, columns=2, groups=20, spread=20), 30_000, clustering)
