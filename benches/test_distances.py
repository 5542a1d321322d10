"""Matrices of distances, DBSCAN on mixed tables, and scaling. An answer is a sample of cells."""

from functools import partial
from importlib import import_module

import numpy as np
import pytest

from . import data
from .harness import Peer
from .test_density import same_dbscan

WORDS = np.array([f"level {at}" for at in range(8)], object)


def mixed(n, blanks=0.0, groups=20):
    """Six numbers and the codes of six words. With one group there is no structure."""
    rng = np.random.default_rng(0)
    group = rng.integers(groups, size=n)
    numbers = rng.normal(scale=3, size=(groups, 6))[group] + rng.normal(size=(n, 6))
    usual, other = rng.integers(8, size=(groups, 6))[group], rng.integers(8, size=(n, 6))
    X = np.hstack([numbers, np.where(rng.random((n, 6)) < 0.8 * (groups > 1), usual, other)])
    X[rng.random(X.shape) < blanks] = np.nan
    return X


def table_of(X, library="pandas"):
    columns = {f"number {at}": X[:, at].copy() for at in range(6)}
    for at, codes in enumerate(X[:, 6:].T):
        columns[f"word {at}"] = np.append(WORDS, None)[
            np.nan_to_num(codes, nan=8).astype(int)
        ].tolist()
    return import_module(library).DataFrame(columns)


def sampled(values):
    return np.asarray(values).ravel()[::997].copy()


def same_cells(X, answer, reference, tolerance=1e-6):
    worst = np.nanmax(np.abs(answer - reference))
    return None if worst <= tolerance else f"off by {worst:.1g}"


def gower(X, library="pandas"):
    from coterie.distance import pairwise

    return partial(pairwise, table_of(X, library), metric="gower"), sampled


def gower_exp(X):
    from gower_exp import gower_matrix

    table = table_of(X).astype({f"word {at}": object for at in range(6)})
    return partial(gower_matrix, table, cat_features=np.arange(12) >= 6), sampled


@pytest.mark.parametrize(
    ("n", "library", "target"),
    [(10_000, "pandas", "15x"), (2000, "polars", ""), (100, "pandas", "")],
)
def test_gower(bench, n, library, target):
    work = f"Gower {n:,} rows, 6 numbers + 6 words, square, from {library}"
    ours, peers = partial(gower, library=library), [Peer("gower-exp", gower_exp)]
    bench.race(work, mixed(n), ours, peers, same_cells, target=target)


def function(module, name, X, metric, copies=1, **options):
    call = getattr(import_module(module), name)
    return partial(call, *[X] * copies, metric=metric, **options), sampled


SQUARE = partial(function, "coterie.distance", "pairwise")
SCIPY = Peer("scipy", partial(function, "scipy.spatial.distance", "cdist", copies=2))
SKLEARN = Peer("scikit-learn", partial(function, "sklearn.metrics", "pairwise_distances"))

MATRICES = {
    "euclidean 100 x 8": lambda: data.gaussian(100, 8),
    "euclidean 5k x 16": lambda: data.gaussian(5000, 16),
    "euclidean 3k x 128": lambda: data.gaussian(3000, 128),
    "euclidean 2k x 768": lambda: data.gaussian(2000, 768),
    "hamming 3k x 256 of 4 values": lambda: np.digitize(data.gaussian(3000, 256), [-1, 0, 1]),
    "jaccard 2k x 1024 booleans": lambda: data.gaussian(2000, 1024) > 1,
}


@pytest.mark.parametrize("work", MATRICES)
def test_pairwise(bench, work):
    metric = work.split()[0]
    peers = [SCIPY, SKLEARN] if metric == "euclidean" else [SCIPY]
    bench.race(f"Square matrix, {work}", MATRICES[work](), SQUARE, peers, same_cells, metric=metric)


def test_pdist(bench):
    ours = partial(function, "coterie.distance", "pdist")
    peers = [Peer("scipy", partial(function, "scipy.spatial.distance", "pdist"))]
    X = data.gaussian(10_000, 16)
    bench.race(
        "Condensed matrix, euclidean 10k x 16", X, ours, peers, same_cells, metric="euclidean"
    )


def cores_of(model):
    return model.labels_, model.core_sample_indices_


def dbscan(X, eps):
    from coterie import DBSCAN

    return partial(DBSCAN(eps, min_samples=10, metric="gower").fit, table_of(X)), cores_of


def dbscan_on_a_matrix(X, eps):
    from sklearn.cluster import DBSCAN

    matrix, model = gower_exp(X)[0], DBSCAN(eps, min_samples=10, metric="precomputed")
    return lambda: model.fit(matrix()), cores_of


def test_dbscan_on_a_table(bench):
    work, peers = "DBSCAN 4k mixed rows, eps=0.05", [Peer("gower-exp", dbscan_on_a_matrix)]
    bench.race(work, mixed(4000), dbscan, peers, same_dbscan, eps=0.05)


@pytest.mark.parametrize(("blanks", "groups"), [(0, 20), (0.02, 20), (0, 1)])
def test_dbscan_on_a_table_growth(bench, blanks, groups):
    work = f"DBSCAN, 6 numbers + 6 words, {groups} group(s), {blanks:.0%} blank, eps=0.05"
    bench.growth(work, partial(mixed, blanks=blanks, groups=groups), 20_000, dbscan, eps=0.05)


def scaler(module, name, X, library=None, **options):
    model = getattr(import_module(module), name)(**options)
    if library:
        X = import_module(library).DataFrame({str(at): X[:, at].copy() for at in range(X.shape[1])})
    return partial(model.fit_transform, X), sampled


@pytest.mark.parametrize(
    ("method", "shape", "library"),
    [
        ("zscore", (1_000_000, 16), None),
        ("range", (1_000_000, 16), None),
        ("zscore", (1_000_000, 16), "pandas"),
        ("zscore", (1_000_000, 16), "polars"),
        ("zscore", (20_000, 768), None),
        ("zscore", (300, 4), None),
    ],
    ids=str,
)
def test_standardizer(bench, method, shape, library):
    work = f"Standardizer, {method}, {shape[0]:,} x {shape[1]}, from {library or 'NumPy'}"
    ours = partial(scaler, "coterie.preprocessing", "Standardizer", method=method)
    name = {"zscore": "StandardScaler", "range": "MinMaxScaler"}[method]
    peers = [Peer("scikit-learn", partial(scaler, "sklearn.preprocessing", name))]
    bench.race(work, data.gaussian(*shape), ours, peers, same_cells, library=library)
