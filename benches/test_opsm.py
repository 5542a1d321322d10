"""OPSM. An answer is the columns and the number of rows of each submatrix.

The baselines are the same searches in NumPy: the exact one on packed bits with the same cuts, and
the beam with all the children of a step scored at once.
"""

import math
from functools import partial

import numpy as np
import pytest

from . import data
from .harness import Peer


def planted(n, columns, length=8, seed=0):
    """Even values, of which a tenth of the rows rise along `length` columns."""
    rng = np.random.default_rng(seed)
    X = rng.random((n, columns))
    cells = np.ix_(rng.permutation(n)[: n // 10], rng.permutation(columns)[:length])
    X[cells] = np.sort(X[cells])
    return X


def yeast():
    return data.real("genes/yeast_tavazoie", 17)


def coterie_fit(X, min_rows, min_columns, method="exact"):
    from coterie import OPSM

    min_rows = min_rows or len(X) // 20
    model = OPSM(min_rows, min_columns, method=method)
    return partial(model.fit, X), lambda fit: [
        (tuple(each.columns.tolist()), len(each.rows)) for each in fit.biclusters_
    ]


def heights(X):
    from scipy.stats import rankdata

    return rankdata(-X, "dense", axis=1).T.astype(np.int16, order="C")


def numpy_exact(X, min_rows, min_columns):
    def pack(marks):
        padded = np.pad(marks, [(0, 0), (0, -len(X) % 64)])
        return np.packbits(padded, axis=1, bitorder="little").view(np.uint64)

    def run():
        H, found = heights(X), []
        rises = np.array([pack(own > H) for own in (*H, len(H) + 1)])
        room = [pack(min_columns - fixed <= H) for fixed in range(len(H) + 1)]

        def visit(path, rows, support, followers):
            between = rises[path[:-1]] & rises[:, path[1:]][:-1].swapaxes(0, 1)
            if not (rows & ~between).any(axis=2).all():
                return
            rising = rows & rises[path[-1], followers]
            counts = np.bitwise_count(rising).sum(axis=1)
            if len(path) > min_columns and support not in counts:
                members = np.unpackbits(rows.view(np.uint8), bitorder="little").view(bool)
                found.append((tuple(path[1:]), np.flatnonzero(members)))
            followers, rising = followers[counts >= min_rows], rising[counts >= min_rows]
            rising &= room[len(path) - 1][followers]
            counts = np.bitwise_count(rising).sum(axis=1)
            for at in np.flatnonzero(counts >= min_rows):
                visit([*path, int(followers[at])], rising[at], counts[at], followers)

        for first in range(len(H)):
            visit([len(H), first], room[0][first], None, np.arange(len(H)))
        return found

    return run, lambda found: [(columns, len(rows)) for columns, rows in found]


def planted_shares(counts, odds, n):
    shares, moving = np.zeros(len(counts)), np.arange(len(counts))
    for _ in range(100):
        weights = 1 / (odds + shares[moving, None] * (1 - odds))
        weighted = counts[moving] * weights
        total, slope = weighted.sum(axis=1), (weighted * weights) @ (1 - odds)
        rises = (total > n) & (slope > 0)
        steps = np.where(rises, total * (total / n - 1), 0) / np.where(rises, slope, 1)
        shares[moving] = np.minimum(shares[moving] + steps, 1)
        if not len(moving := moving[steps > 1e-13]):
            break
    return np.round(shares * 1e9)


def numpy_beam(X, min_rows, min_columns, method):
    n, m = X.shape

    def search(H, length):
        beam = [((first,), (), np.arange(n)) for first in range(m)]
        for left in reversed(range(length - 1)):
            is_high, tallies = len(beam[0][0]) > len(beam[0][1]), []

            def spare(low, high, rows, new, is_high=is_high, left=left):
                own, top, bottom = (
                    H[new][..., rows],
                    H[low[-1], rows],
                    H[high[0], rows] if high else 0,
                )
                gaps = (top - own if is_high else own - bottom) - left
                return np.where((own < top) & (own > bottom) & (gaps > 0), gaps, 0)

            for model in beam:
                keys = spare(*model, slice(None)) + m * np.arange(m)[:, None]
                tallies.append(np.bincount(keys.ravel(), minlength=m * m).reshape(m, m))
            counts = np.concatenate(tallies)[:, 1 : m - left].astype(float)
            if not len(places := np.flatnonzero(counts.sum(axis=1) >= min_rows)):
                return None
            ways = np.array([math.comb(gap, left) for gap in range(left, m - 1)], float)
            odds = math.comb(m, length) / math.perm(m, length - left) / ways
            order = np.lexsort((-counts[places] @ ways, -planted_shares(counts[places], odds, n)))
            parents, beam = beam, []
            for place in places[order[:100]].tolist():
                (low, high, rows), new = parents[place // m], place % m
                rows = rows[spare(low, high, rows, new) > 0]
                beam.append((low, (new, *high), rows) if is_high else ((*low, new), high, rows))
        return [*beam[0][0], *beam[0][1]], beam[0][2]

    def run():
        H, found, length = heights(X), [], min_columns
        while length <= m and (best := search(H, length)):
            (columns, rows), gap = best, 0
            own = H[:, rows]
            while gap <= len(columns):
                edges = [m + 1, *own[columns], 0]
                fits = ((own < edges[gap]) & (own > edges[gap + 1])).all(axis=1)
                if fits.any():
                    columns.insert(gap, int(fits.argmax()))
                else:
                    gap += 1
            found.append((tuple(columns), len(rows)))
            length = len(columns) + 1
        return found

    return run, list


def same_submatrices(X, answer, reference):
    return None if sorted(answer) == sorted(reference) else "other submatrices"


@pytest.mark.parametrize(
    ("shape", "make", "min_rows", "min_columns"),
    [
        ("yeast, defaults", yeast, 180, 4),
        ("yeast, 20 rows on 6 columns", yeast, 20, 6),
        ("100 x 8, planted", partial(planted, 100, 8), 10, 5),
        ("100k x 20, planted", partial(planted, 100_000, 20), 5000, 5),
        ("1k x 40, planted", partial(planted, 1000, 40), 80, 5),
        ("30k x 9, no structure", partial(planted, 30_000, 9, 0), 50, 6),
    ],
)
def test_opsm_exact(bench, shape, make, min_rows, min_columns):
    peers, limits = [Peer("numpy", numpy_exact)], {"min_rows": min_rows, "min_columns": min_columns}
    bench.race(f"Exact, {shape}", make(), coterie_fit, peers, same_submatrices, **limits)


@pytest.mark.parametrize(
    ("shape", "make"),
    [
        ("yeast, defaults", yeast),
        ("20k x 20, planted", partial(planted, 20_000, 20)),
        ("1k x 100, planted", partial(planted, 1000, 100)),
    ],
)
def test_opsm_beam(bench, shape, make):
    peers, params = (
        [Peer("numpy", numpy_beam)],
        {"min_rows": 10, "min_columns": 3, "method": "beam"},
    )
    bench.race(f"Beam, {shape}", make(), coterie_fit, peers, same_submatrices, **params)


@pytest.mark.parametrize("method", ["exact", "beam"])
def test_opsm_growth(bench, method):
    work, make = (
        f"OPSM, {method}, 20 columns, planted, 5% of the rows",
        partial(planted, columns=20),
    )
    bench.growth(work, make, 10_000, coterie_fit, min_rows=None, min_columns=5, method=method)
