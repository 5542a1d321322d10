"""MaPle and ConstantBiclusters. An answer is the rows and columns of every bicluster.

No package lists maximal δ-pClusters, so the baseline is a depth-first search in NumPy. It keeps the
maximal sets of rows of each set of columns, as the paper does, and drops columns that keep none.
"""

from functools import partial

import numpy as np
import pytest

from . import data
from .harness import Peer


def planted(n, columns, noise, constant=False, seed=0):
    """Even values up to 1,000, and ten blocks of 1% of the rows on 8 columns, within `noise`."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(0, 1000, (n, columns))
    for rows in rng.permutation(n)[: n // 10].reshape(10, -1):
        block = rng.uniform(0, 500, 8) + rng.uniform(0, noise / 2, (len(rows), 8))
        shifts = 0 if constant else rng.uniform(0, 500, (len(rows), 1))
        X[np.ix_(rows, rng.choice(columns, 8, replace=False))] = block + shifts
    return X


def coterie_fit(X, settings, constant=False):
    from coterie import ConstantBiclusters, MaPle

    model = ConstantBiclusters(*settings, constant="columns") if constant else MaPle(*settings)
    return partial(model.fit, X), lambda fit: [
        (each.rows.tolist(), each.columns.tolist()) for each in fit.biclusters_
    ]


def numpy_fit(X, settings, constant=False):
    delta, min_rows, min_columns = settings
    lines, delta = X.T.copy(), delta + 1e-9

    def windows(rows, keys):
        ranked = np.sort(keys)
        if not (ranked[min_rows - 1 :] - ranked[: 1 - min_rows] <= delta).any():
            return []
        ends, order = ranked.searchsorted(ranked + delta, "right"), keys.argsort()
        is_kept = (ends - np.arange(len(rows)) >= min_rows) & (np.diff(ends, prepend=0) > 0)
        return [np.sort(rows[order[at : ends[at]]]) for at in np.flatnonzero(is_kept)]

    def add(sets, columns, column):
        for other in [None] if constant else columns:
            keys = lines[column] if other is None else lines[column] - lines[other]
            sets = [part for rows in sets for part in windows(rows, keys[rows])]
        if delta < 1e-6 or len(sets) < 2:
            return sets
        kept = {}
        for rows in sorted(sets, key=len, reverse=True):
            members = frozenset(rows.tolist())
            if not any(members <= larger for larger in kept):
                kept[members] = rows
        return list(kept.values())

    def can_grow(rows, columns):
        block = lines[:, rows]
        keys = block[None] if constant else block - block[columns, None]
        return (np.ptp(keys, axis=2).max(axis=0) <= delta).sum() > len(columns)

    def walk(sets, columns, later):
        if len(columns) >= min_columns:
            yield from ((rows.tolist(), columns) for rows in sets if not can_grow(rows, columns))
        children = {column: kept for column in later if (kept := add(sets, columns, column))}
        for at, (column, kept) in enumerate(children.items()):
            if len(columns) + len(children) - at >= min_columns:
                yield from walk(kept, [*columns, column], list(children)[at + 1 :])

    return lambda: list(walk([np.arange(len(X))], [], range(len(lines)))), list


def same_biclusters(X, answer, reference):
    return None if sorted(answer) == sorted(reference) else "other biclusters"


def race(bench, work, X, settings, has_baseline=True, **params):
    peers = [Peer("numpy", numpy_fit)] * has_baseline
    work += ", delta {}, at least {} x {}".format(*settings)
    bench.race(work, X, coterie_fit, peers, same_biclusters, settings=settings, **params)


@pytest.mark.parametrize("settings", [(0, 30, 9), (0, 50, 7), (0, 30, 5)], ids=str)
def test_maple_on_yeast(bench, settings):
    X = data.real("genes/yeast_tavazoie", 17)
    race(bench, "MaPle yeast 2,884 x 17", X, settings, target="1 s")


@pytest.mark.parametrize(
    ("n", "columns", "delta"),
    [
        (2000, 50, 1),
        (20_000, 12, 1),
        (20_000, 25, 1),
        *((20_000, 50, delta) for delta in (0, 1, 2, 4)),
    ],
)
def test_maple_on_planted_blocks(bench, n, columns, delta):
    work, settings = f"MaPle {n // 1000}k x {columns}, planted", (delta, n // 125, 6)
    race(bench, work, planted(n, columns, delta), settings, has_baseline=delta <= 1)


def test_maple_on_few_rows(bench):
    race(bench, "MaPle 50 x 20k, planted", planted(20_000, 50, 1).T, (1, 6, 160), False)


def test_maple_without_structure(bench):
    race(bench, "MaPle 300 x 10, even", data.uniform(300, 10), (0.01, 8, 3))


def test_constant_columns(bench):
    X = planted(20_000, 50, 4, constant=True)
    race(bench, "Constant columns 20k x 50, planted", X, (4, 160, 6), constant=True)
