"""Genetic clustering from random partitions, for ten generations. An answer is the least inertia.

No library has it. The baseline is the same algorithm in NumPy, with sums by a sparse product and
distances by BLAS. Its draws differ, so the same answer is an inertia at most 3% above its own.
"""

from importlib import import_module

import numpy as np
import pytest

from . import data
from .harness import Peer

POPULATION, GENERATIONS = 50, 10


def coterie_fit(X, k, method, frame=None):
    from coterie import GeneticClustering

    X = import_module(frame).DataFrame(X) if frame else X
    limits = {"population_size": POPULATION, "max_iter": GENERATIONS, "refine": False}
    model = GeneticClustering(k, method=method, init="random-partition", random_state=0, **limits)
    return lambda: model.fit(X).inertia_, float


def numpy_fit(X, k, method, **_):
    from scipy.sparse import csc_array

    n, lengths = len(X), (X**2).sum(axis=1)
    ones, starts, total = np.ones(n), np.arange(n + 1), lengths.sum()

    def solution(labels):
        sizes = np.bincount(labels, minlength=k)
        if not sizes.all():
            return np.inf, labels, None
        means = csc_array((ones, labels, starts), shape=(k, n)) @ X / sizes[:, None]
        return total - sizes @ (means**2).sum(axis=1), labels, means

    def kmeans_child(parent, rng):
        labels, means = parent[1].copy(), parent[2]
        rows = rng.choice(n, rng.binomial(n, 0.05), replace=False)
        squared = lengths[rows, None] + (means**2).sum(axis=1) - 2 * X[rows] @ means.T
        distances = np.sqrt(squared.clip(0))
        odds = (1.01 * distances.max(axis=1, keepdims=True) - distances).cumsum(axis=1)
        labels[rows] = (odds < rng.random((len(rows), 1)) * odds[:, -1:]).sum(axis=1)
        means = means if (mutated := solution(labels)[2]) is None else mutated
        squared = X @ (-2 * means.T)
        squared += (means**2).sum(axis=1)
        labels = squared.argmin(axis=1)
        while not (sizes := np.bincount(labels, minlength=k)).all():
            own = lengths + squared[np.arange(n), labels]
            costliest = (np.bincount(labels, own, k) * (sizes > 1)).argmax()
            labels[(own * (labels == costliest)).argmax()] = sizes.argmin()
        return solution(labels)

    def bitmap_child(parent, rng):
        labels, swap, pair = parent[1].copy(), np.arange(k), rng.choice(k, 2, replace=False)
        swap[pair], cut = pair[::-1], rng.integers(1, n)
        labels[cut:] = swap[labels[cut:]]
        parent = min(parent, solution(labels), key=lambda found: found[0])
        labels, rows = parent[1].copy(), rng.integers(n, size=rng.binomial(n, 1 / n))
        labels[rows] = (labels[rows] + rng.integers(1, k, len(rows))) % k
        return min(parent, solution(labels), key=lambda found: found[0]) if len(rows) else parent

    def fit():
        rng, best = np.random.default_rng(0), np.inf
        population = [solution(rng.integers(k, size=n)) for _ in range(POPULATION)]
        for _ in range(GENERATIONS):
            costs = np.array([found[0] for found in population])
            if method == "kmeans":
                fitness = (costs.mean() + 2 * costs.std() - costs).clip(0) + 1e-300
                parents = rng.choice(POPULATION, POPULATION, p=fitness / fitness.sum())
            else:
                a, b = rng.integers(POPULATION, size=(2, POPULATION))
                parents = [costs.argmin(), *np.where(costs[a] < costs[b], a, b)[1:]]
            child = kmeans_child if method == "kmeans" else bitmap_child
            population = [child(population[at], rng) for at in parents]
            best = min(best, *(found[0] for found in population))
        return best

    return fit, float


def no_worse(X, answer, reference):
    return f"inertia {answer / reference - 1:.1%} higher" if answer > 1.03 * reference else None


ROWS = {  # work, data, clusters, method, frame
    "16d": ("50k x 16", lambda: data.mixture(50_000, 16, 16, spread=1), 16, "kmeans", None),
    "gaussian": ("20k x 64, one Gaussian", lambda: data.gaussian(20_000, 64), 32, "kmeans", None),
    "pandas": ("20k x 4 in pandas", lambda: data.mixture(20_000, 4, 8), 8, "kmeans", "pandas"),
    "polars": ("20k x 4 in Polars", lambda: data.mixture(20_000, 4, 8), 8, "kmeans", "polars"),
    "small": ("300 x 4", lambda: data.mixture(300, 4, 4), 4, "kmeans", None),
    "bitmap": ("20k x 16", lambda: data.mixture(20_000, 16, 8), 8, "bitmap", None),
    "bitmap_small": ("300 x 4", lambda: data.gaussian(300, 4), 4, "bitmap", None),
}


@pytest.mark.parametrize("row", ROWS)
def test_genetic(bench, row):
    shape, make, k, method, frame = ROWS[row]
    work = f"Genetic {'k-means' if method == 'kmeans' else 'bit maps'} {shape}, k={k}"
    params = {"k": k, "method": method, "frame": frame}
    bench.race(work, make(), coterie_fit, [Peer("numpy", numpy_fit)], no_worse, **params)
