"""CURE and Chameleon. An answer is the adjusted Rand index against the last column, the truth.

pyclustering has CURE's core alone. On large data its baseline clusters a sample of the same size,
and labels the rows with SciPy's KD-tree. No library has Chameleon: its baseline takes the graph
from that KD-tree, on every core, cuts it into parts with METIS, and merges those in NumPy.
"""

from functools import partial
from importlib import import_module

import numpy as np
import pytest

from . import data
from .harness import Peer


def ellipses(n, columns=2):
    """Six uniform ellipsoids of uneven size and length."""
    rng = np.random.default_rng(0)
    truth = rng.choice(6, n, p=[0.35, 0.2, 0.15, 0.1, 0.1, 0.1])
    X = rng.normal(size=(n, columns))
    X *= rng.random((n, 1)) ** (1 / columns) / np.linalg.norm(X, axis=1, keepdims=True)
    X[:, :2] *= np.array([[3, 3], [3, 1], [1, 2.5], [1, 1], [2, 1], [1, 1]])[truth]
    X[:, :2] += 8 * np.c_[truth % 3, truth // 3]
    return np.c_[X, truth]


def rings(n):
    """Four nested rings of differing density, in 3% of uniform noise."""
    rng = np.random.default_rng(0)
    truth = rng.choice([-1, 0, 1, 2, 3], n, p=[0.03, 0.25, 0.24, 0.24, 0.24])
    radii, angles = 1 + 2 * truth + rng.random(n), rng.uniform(0, 2 * np.pi, n)
    X = np.c_[radii * np.cos(angles), radii * np.sin(angles)]
    return np.c_[np.where(truth[:, None] < 0, rng.uniform(-8, 8, (n, 2)), X), truth]


def split(table):
    """The rows, the number of clusters, and what scores labels on the rows that are no noise."""
    from sklearn.metrics import adjusted_rand_score

    truth = table[:, -1].astype(int)
    scored = truth >= 0

    def score(labels):
        return adjusted_rand_score(truth[scored], labels[scored])

    return table[:, :-1].copy(), len(set(truth[scored])), score


def coterie_fit(table, name, frame=None, **params):
    X, k, score = split(table)
    X = import_module(frame).DataFrame(X) if frame else X
    model = getattr(import_module("coterie"), name)(k, **params)
    return lambda: model.fit(X).labels_, score


def pyclustering_fit(table, sample_size=2500, **_):
    from pyclustering.cluster.cure import cure
    from scipy.spatial import KDTree

    X, k, score = split(table)

    def fit():
        sample = data.sample_rows(X, min(len(X), sample_size or len(X)))
        points = cure(sample.tolist(), k, 10, 0.4).process().get_representors()
        owners = np.repeat(np.arange(k), list(map(len, points)))
        return owners[KDTree(np.vstack(points)).query(X, workers=-1)[1]]

    return fit, score


def metis_fit(table, **_):
    import pymetis
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    X, k, score = split(table)
    n, count = len(X), min(28, round(2 * np.log2(len(X))))

    def neighbours(rows):
        lengths, near = (found[:, 1:] for found in KDTree(rows).query(rows, count + 1, workers=-1))
        weights = 1 / (0.1 + lengths / np.median(lengths[:, count // 2]))
        listed = csr_array((weights.ravel(), near.ravel(), np.arange(n + 1) * count), (n, n))
        groups = connected_components(mutual := listed.minimum(listed.T), directed=False)[1]
        strays = listed * (np.bincount(groups)[groups] < max(count, n / 200))[:, None]
        return mutual.maximum(strays.maximum(strays.T)).tocsr()

    def fit():
        order = KDTree(X, balanced_tree=False).indices  # keeps neighbours near in memory
        graph = neighbours(X[order])
        adjacency = pymetis.CSRAdjacency(graph.indptr, graph.indices)
        weights = (1 + 100 * graph.data).astype(np.int64)
        parts = pymetis.part_graph(min(300, n // 5), adjacency, eweights=weights, recursive=False)
        parts = np.unique(parts.vertex_part, return_inverse=True)[1]
        size, edges = parts.max() + 1, graph.tocoo()
        cells = parts[edges.row] * size + parts[edges.col]
        sums = np.stack([np.bincount(cells, w, size**2) for w in (None, edges.data)])
        labels = np.empty(n, int)
        labels[order] = merge(sums.reshape(2, size, size), k)[parts]
        return labels

    return fit, score


def merge(sums, k):
    """Chameleon 2's merges, from the count and the weight of the edges between parts."""
    labels = np.arange(sums.shape[1])
    for _ in range(len(labels) - k):
        with np.errstate(all="ignore"):
            (counts, weights), means = sums.diagonal(axis1=1, axis2=2), sums[1] / sums[0]
            closeness = means * np.add.outer(counts, counts) / np.add.outer(weights, weights)
            ratios = np.divide.outer(means.diagonal(), means.diagonal())
            shares = sums[0] / np.minimum.outer(counts, counts)
            scores = np.nan_to_num(closeness**2.5 * shares * np.minimum(ratios, ratios.T) ** 0.5)
        a, b = np.unravel_index(np.triu(scores, 1).argmax(), scores.shape)
        labels[labels == b] = a
        for side in (sums, sums.transpose(0, 2, 1)):
            side[:, a] += side[:, b]
            side[:, b] = 0
    return labels


def no_worse(X, answer, reference):
    return f"ARI {answer:.2f}, not {reference:.2f}" if answer < reference - 0.02 else None


WHOLE = {"sample_size": None, "remove_outliers": False}

CURE_ROWS = {  # work, data, options
    "2d": ("1M x 2, a sample of 2,500", lambda: ellipses(10**6), {}),
    "2d_pandas": ("1M x 2 in pandas", lambda: ellipses(10**6), {"frame": "pandas"}),
    "2d_whole": ("10k x 2, no sample", lambda: ellipses(10_000), WHOLE),
    "16d": ("200k x 16, a sample of 2,500", lambda: ellipses(200_000, 16), {}),
    "small": ("300 x 2", lambda: ellipses(300), {}),
}

CHAMELEON_ROWS = {  # work, data, options
    "2d": ("1M x 2, rings in noise", lambda: rings(10**6), {}),
    "2d_polars": ("100k x 2, rings in Polars", lambda: rings(100_000), {"frame": "polars"}),
    "16d": ("20k x 16", lambda: ellipses(20_000, 16), {}),
    "t7": ("t7.10k", lambda: data.real("shapes/chameleon_t7_10k", 3), {}),
    "small": ("300 x 2", lambda: ellipses(300), {}),
}


@pytest.mark.parametrize("row", CURE_ROWS)
def test_cure(bench, row):
    shape, make, options = CURE_ROWS[row]
    ours, peers = partial(coterie_fit, name="CURE"), [Peer("pyclustering", pyclustering_fit)]
    bench.race(f"CURE {shape}", make(), ours, peers, no_worse, random_state=0, **options)


@pytest.mark.parametrize("row", CHAMELEON_ROWS)
def test_chameleon(bench, row):
    shape, make, options = CHAMELEON_ROWS[row]
    ours, peers = partial(coterie_fit, name="Chameleon"), [Peer("pymetis", metis_fit)]
    bench.race(f"Chameleon {shape}", make(), ours, peers, no_worse, **options)


def test_cure_growth(bench):
    bench.growth("CURE, 2 columns, no sample", ellipses, 100_000, coterie_fit, name="CURE", **WHOLE)


@pytest.mark.parametrize("criterion", ["chameleon2", "chameleon"])
def test_chameleon_growth(bench, criterion):
    work = f"Chameleon, 2 columns, criterion {criterion}"
    bench.growth(work, rings, 100_000, coterie_fit, name="Chameleon", criterion=criterion)
