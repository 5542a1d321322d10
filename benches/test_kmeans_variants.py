"""Mini-batch and bisecting k-means, and sparse rows, against scikit-learn."""

from functools import partial
from importlib import import_module

import numpy as np
import pytest

from . import data, test_density
from .test_partitioning import SEEDING_TOLERANCE, peers

SHAPES = {  # work, data, k
    "2d": ("500k x 2, walks", lambda: data.walks(500_000, 2), 100),
    "16d": ("200k x 16, mixture", lambda: data.mixture(200_000, 16, 50), 50),
    "16d_gaussian": ("200k x 16, one Gaussian", lambda: data.gaussian(200_000, 16), 50),
    "384d": ("50k x 384 float32, embeddings", lambda: data.embeddings(50_000, 384, 100), 64),
    "sparse": ("50k x 30k, sparse documents", lambda: data.documents(50_000, 30_000, 20), 20),
}


def default_fits(module, X, name, k, fits):
    cls = getattr(import_module(module), name)
    return (
        lambda: [cls(k, random_state=seed).fit(X) for seed in range(fits)],
        lambda models: [(model.cluster_centers_, model.labels_) for model in models],
    )


def from_start(module, X, start, rounds):
    KMeans = import_module(module).KMeans
    return (
        lambda: KMeans(len(start), init=start, n_init=1, max_iter=rounds, tol=0).fit(X),
        lambda model: [(model.cluster_centers_, model.labels_)],
    )


def inertia(X, centres, labels):
    """From products, which keep sparse rows sparse."""
    X, centres = X.astype(np.float64), centres.astype(np.float64)
    squares = X**2 if isinstance(X, np.ndarray) else X.power(2)
    products = (X @ centres.T)[np.arange(len(labels)), labels]
    return squares.sum() - 2 * products.sum() + np.square(centres).sum(axis=1)[labels].sum()


def inertia_no_worse(X, answers, references):
    ours, theirs = (sum(inertia(X, *fit) for fit in fits) for fits in (answers, references))
    return None if ours / theirs - 1 <= SEEDING_TOLERANCE else f"inertia {ours / theirs - 1:+.2%}"


def race_default_fits(bench, name, shape):
    work, make, k = SHAPES[shape]
    # The inertia of one mini-batch fit varies by 2% with the seed, so it takes more to compare.
    fits = 15 if name == "MiniBatchKMeans" else 5
    work, ours = f"`{name}` {work}, k={k}, {fits} default fits", partial(default_fits, "coterie")
    settings = {"name": name, "k": k, "fits": fits}
    bench.race(work, make(), ours, peers(default_fits), inertia_no_worse, target="2x", **settings)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("name", ["MiniBatchKMeans", "BisectingKMeans"])
def test_variant(bench, name, shape):
    race_default_fits(bench, name, shape)


def test_sparse_kmeans_default_fits(bench):
    race_default_fits(bench, "KMeans", "sparse")


def test_sparse_kmeans_given_start(bench):
    work, make, _ = SHAPES["sparse"]
    X, ours = make(), partial(from_start, "coterie")
    work, settings = (
        f"`KMeans` {work}, k=100, 10 rounds",
        {"start": X[:100].toarray(), "rounds": 10},
    )
    bench.race(work, X, ours, peers(from_start), inertia_no_worse, target="2x", **settings)


def test_sparse_dbscan(bench):
    work, X = "DBSCAN 20k x 30k, sparse documents, cosine", data.documents(20_000, 30_000, 20)
    contenders = test_density.COTERIE, [test_density.SKLEARN], test_density.same_dbscan
    bench.race(work, X, *contenders, eps=0.8, min_samples=10, metric="cosine")
