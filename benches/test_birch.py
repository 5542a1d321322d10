"""BIRCH against betula-cluster and scikit-learn."""

from functools import partial

import numpy as np
import pytest

from . import data
from .harness import Peer

SHAPES = {  # work, data, k
    "8d": ("1M x 8, mixture", lambda: data.mixture(1_000_000, 8, 30), 30),
    "8d_gaussian": ("1M x 8, one Gaussian", lambda: data.gaussian(1_000_000, 8), 30),
    "2d": ("2M x 2, walks", lambda: data.walks(2_000_000, 2), 100),
    "32d": ("300k x 32, mixture", lambda: data.mixture(300_000, 32, 50), 50),
    "128d": ("100k x 128 float32, embeddings", lambda: data.embeddings(100_000, 128, 40), 40),
    "small": ("20k x 4, mixture", lambda: data.mixture(20_000, 4, 10), 10),
    "birch1": ("birch1, 100k x 2", lambda: data.real("shapes/birch1", 2), 100),
}


def coterie(X, k, **params):
    from coterie import Birch

    return lambda: Birch(k, **params).fit_predict(X), np.asarray


def betula(X, k):
    from betula_cluster import Betula

    # Its quickest features, and the global phase that aims at this cost.
    model = partial(Betula, k, feature="spherical", method="kmeans")
    return lambda: model().fit_predict(X), np.asarray


def sklearn(X, k, **params):
    from sklearn.cluster import Birch

    return lambda: Birch(n_clusters=k, **params).fit_predict(X), np.asarray


def stream(X, k, batch):
    from coterie import Birch

    def call():
        model = Birch(k)
        for at in range(0, len(X), batch):
            model.partial_fit(X[at : at + batch])
        return model.cluster_centers_

    return call, np.asarray


def cost(X, labels):
    sizes = np.maximum(np.bincount(labels), 1)
    columns = (column.astype(np.float64) for column in X.T)
    return sum(np.square(x - (np.bincount(labels, x) / sizes)[labels]).sum() for x in columns)


def cost_no_worse(X, labels, reference, tolerance=0.0):
    excess = cost(X, labels) / cost(X, reference) - 1
    return None if excess <= tolerance else f"cost {excess:+.2%}"


@pytest.mark.parametrize("shape", SHAPES)
def test_birch(bench, shape):
    work, make, k = SHAPES[shape]
    work, peers = f"`Birch` {work}, to {k} labelled clusters", [Peer("betula-cluster", betula)]
    # The peer's restarts of k-means find a slightly better optimum on these few rows.
    compare = partial(cost_no_worse, tolerance=0.01 if shape == "small" else 0.0)
    bench.race(work, make(), coterie, peers, compare, target="2x", k=k)


def test_birch_given_threshold(bench):
    work, X = "`Birch` 200k x 8, mixture, threshold 2.5", data.mixture(200_000, 8, 30)
    peers = [Peer("scikit-learn", sklearn)]
    bench.race(work, X, coterie, peers, cost_no_worse, target="2x", k=30, threshold=2.5)


def test_birch_stream_growth(bench):
    work, make = "`Birch.partial_fit`, 8 columns, batches of 50k", partial(data.mixture, columns=8)
    bench.growth(work, partial(make, groups=30), 500_000, stream, k=30, batch=50_000)
