"""HDBSCAN against its peers. An answer is the labels."""

from functools import partial
from importlib import import_module

import numpy as np
import pytest

from . import data
from .harness import Peer

#: Peers settle tied reaches by the order of the rows, which moves rows at the borders and
#: tips a few selections.
LEAST_AGREEMENT = 0.95


def fit(module, X, **options):
    HDBSCAN = import_module(module).HDBSCAN
    return lambda: HDBSCAN(**options).fit_predict(X), np.array


def on_unit_rows(module, X, metric, **options):
    """Between unit rows Euclidean distance rises with cosine distance, and peers are quicker."""
    return fit(module, X / np.linalg.norm(X, axis=1, keepdims=True), **options)


def fast_hdbscan(X, min_cluster_size, min_samples):
    """It does not count a row among its own neighbours."""
    return fit("fast_hdbscan", X, min_cluster_size=min_cluster_size, min_samples=min_samples - 1)


def same_clusters(X, answer, reference):
    from sklearn.metrics import adjusted_rand_score

    score = adjusted_rand_score(answer, reference)
    return None if score >= LEAST_AGREEMENT else f"adjusted Rand {score:.2f}"


COTERIE = partial(fit, "coterie")
RUST = Peer("hdbscan-rs", partial(fit, "hdbscan_rs"))
SIZES = {"min_cluster_size": 50, "min_samples": 10}
ROWS = {  # work, data, target
    "2d": ("500k x 2, walks", lambda: data.walks(500_000, 2), "4x"),
    "10d": ("100k x 10, mixture", lambda: data.mixture(100_000, 10, 30), "3x"),
    "10d_walks": ("100k x 10, walks", lambda: data.walks(100_000, 10), "3x"),
    "5d_gaussian": ("100k x 5, one Gaussian", lambda: data.gaussian(100_000, 5), ""),
    "small": ("500 x 4, mixture", lambda: data.mixture(500, 4, 3, spread=8), ""),
}


@pytest.mark.parametrize("row", ROWS)
def test_hdbscan(bench, row):
    work, make, target = ROWS[row]
    # On these rows hdbscan-rs also differs from scikit-learn, so it cannot be the reference.
    peers = [Peer("fast_hdbscan", fast_hdbscan), RUST] if row == "2d" else [RUST]
    bench.race(f"HDBSCAN {work}", make(), COTERIE, peers, same_clusters, target=target, **SIZES)


def test_hdbscan_on_embeddings(bench):
    work, X = "HDBSCAN 10k x 384 float32, cosine", data.embeddings(10_000, 384, 20, spread=2)
    peers = [Peer("hdbscan-rs", partial(on_unit_rows, "hdbscan_rs"))]
    bench.race(work, X, COTERIE, peers, same_clusters, metric="cosine", **SIZES)


def test_hdbscan_growth(bench):
    bench.growth(
        "HDBSCAN, 2 columns, walks", partial(data.walks, columns=2), 100_000, COTERIE, **SIZES
    )
