"""Cheng and Church's method. An answer is the score and the cells of each bicluster.

The baseline is the tests' plain NumPy version. `cheng_church_scores.py` races ELKI.
"""

from functools import partial

import numpy as np
import pytest

from . import data
from .harness import Peer


def shifted(n, columns, seed=0):
    """Even values from 0 to 100, with three noisy patterns in a fifth of the rows each."""
    rng = np.random.default_rng(seed)
    X, shape = rng.uniform(0, 100, (n, columns)), (n // 5, columns // 2)
    for rows in rng.permutation(n)[: 3 * shape[0]].reshape(3, -1):
        pattern = rng.uniform(20, 50, (shape[0], 1)) + rng.uniform(0, 30, shape[1])
        X[np.ix_(rows, rng.permutation(columns)[: shape[1]])] = rng.normal(pattern)
    return X


def coterie_fit(X, count, delta):
    from coterie import ChengChurch

    model = ChengChurch(count, delta=delta, random_state=0)
    return partial(model.fit, X), lambda fit: [(own.score, own.size) for own in fit.biclusters_]


def numpy_fit(X, count, delta):
    from tests.naive_cheng_church import cheng_church, uniforms

    draws = np.fromiter(uniforms(0), float, count * X.size // 4)

    def run():
        left = draws

        def draw(n):
            nonlocal left
            drawn, left = left[:n], left[n:]
            return drawn

        return cheng_church(X, count, delta, draw)

    return run, lambda found: [(own[3], len(own[0]) * len(own[1])) for own in found]


def same_biclusters(X, answer, reference):
    is_same = len(answer) == len(reference) and np.allclose(answer, reference, rtol=1e-9)
    return None if is_same else "other biclusters"


@pytest.mark.parametrize(
    ("shape", "make", "count", "delta"),
    [
        ("yeast", lambda: data.real("genes/yeast_tavazoie", 17), 20, 300),
        ("100 x 12, patterns", lambda: shifted(100, 12), 10, 4),
        ("3k x 50, patterns", lambda: shifted(3000, 50), 2, 4),
        ("50 x 3k, patterns", lambda: shifted(3000, 50).T.copy(), 2, 4),
        ("400 x 400, noise", lambda: np.random.default_rng(0).uniform(0, 100, (400, 400)), 2, 4),
    ],
)
def test_cheng_church(bench, shape, make, count, delta):
    work, peers = f"ChengChurch {shape}, {count} biclusters", [Peer("numpy", numpy_fit)]
    bench.race(work, make(), coterie_fit, peers, same_biclusters, count=count, delta=delta)


def wide(n):
    return shifted(n, 50).T.copy()


@pytest.mark.parametrize(
    ("shape", "make"), [("50 columns", partial(shifted, columns=50)), ("transposed", wide)]
)
def test_cheng_church_growth(bench, shape, make):
    bench.growth(f"ChengChurch, {shape}, 1 bicluster", make, 20_000, coterie_fit, count=1, delta=4)
