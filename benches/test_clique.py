"""CLIQUE. An answer is the columns and the number of rows of each cluster.

pyclustering clusters the grid of all the columns alone, so it races on few columns, where coterie
also searches every subspace. On many columns the baseline is the same search written with NumPy.
"""

import itertools
from functools import partial

import numpy as np
import pytest

from . import data
from .harness import Peer


def boxes(n, columns, count=5, width=5, seed=0):
    """Even rows, of which 90% lie in boxes in `width` columns each."""
    rng = np.random.default_rng(seed)
    X, box = rng.random((n, columns)), rng.integers(count, size=n)
    box[rng.random(n) < 0.1] = -1
    for at in range(count):
        cells = np.ix_(box == at, rng.choice(columns, width, replace=False))
        X[cells] = 0.1 * rng.integers(9, size=width) + 0.12 * X[cells]
    return X


def coterie_fit(X, intervals, threshold):
    from coterie import CLIQUE

    model = CLIQUE(intervals, density_threshold=threshold)
    return partial(model.fit, X), lambda fit: [(c.columns, c.weight) for c in fit.clusters_]


def pyclustering_fit(X, intervals, threshold):
    from pyclustering.cluster.clique import clique

    rows, columns = X.tolist(), tuple(range(X.shape[1]))
    return (
        lambda: clique(rows, intervals, int(threshold * len(X)), ccore=True).process(),
        lambda fit: [(columns, len(cluster)) for cluster in fit.get_clusters()],
    )


def numpy_fit(X, intervals, threshold):
    """A histogram of each subspace whose projections all have dense units. It labels no rows."""
    from scipy import ndimage

    def run():
        scaled = (X - X.min(axis=0)) * intervals / np.ptp(X, axis=0)
        codes = np.minimum(scaled, intervals - 1).T.astype(np.intp, order="C")
        found, level = [], [(at,) for at in range(X.shape[1])]
        while level:
            dense, shape = set(), (intervals,) * len(level[0])
            for columns in level:
                keys = codes[columns[0]]
                for column in columns[1:]:
                    keys = keys * intervals + codes[column]
                counts = np.bincount(keys, minlength=intervals ** len(shape)).reshape(shape)
                if (is_dense := counts / len(X) > threshold).any():
                    dense.add(columns)
                    sizes = np.bincount(ndimage.label(is_dense)[0][is_dense], counts[is_dense])
                    found += [(columns, size) for size in sizes[1:]]
            grown = ((*own, at) for own in dense for at in range(own[-1] + 1, X.shape[1]))
            level = [own for own in grown if set(itertools.combinations(own, len(shape))) <= dense]
        return found

    return run, list


def same_clusters(X, answer, reference):
    return None if sorted(answer) == sorted(reference) else "other clusters"


def same_in_all_columns(X, answer, reference):
    return same_clusters(X, [own for own in answer if len(own[0]) == X.shape[1]], reference)


@pytest.mark.parametrize(
    ("shape", "make", "intervals", "threshold"),
    [
        ("100k x 2, walks", lambda: data.walks(100_000, 2), 50, 4e-4),
        ("30k x 4, mixture", lambda: data.mixture(30_000, 4, 8), 8, 1e-3),
        ("500 x 2, mixture", lambda: data.mixture(500, 2, 4), 10, 0.011),
    ],
)
def test_clique_on_few_columns(bench, shape, make, intervals, threshold):
    peers = [Peer("pyclustering", pyclustering_fit)]
    settings = {"intervals": intervals, "threshold": threshold, "target": "10x"}
    bench.race(f"CLIQUE {shape}", make(), coterie_fit, peers, same_in_all_columns, **settings)


@pytest.mark.parametrize(("n", "columns"), [(500_000, 20), (20_000, 100)])
def test_clique_in_subspaces(bench, n, columns):
    work, X = f"CLIQUE {n // 1000}k x {columns}, boxes in 5 columns", boxes(n, columns)
    peers = [Peer("numpy", numpy_fit)]
    bench.race(work, X, coterie_fit, peers, same_clusters, intervals=10, threshold=0.04)


def test_clique_growth(bench):
    work, make = "CLIQUE, 20 columns, boxes", partial(boxes, columns=20)
    bench.growth(work, make, 100_000, coterie_fit, intervals=10, threshold=0.04)
