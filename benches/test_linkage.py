"""Linkage, DIANA and the dendrogram's tools against their peers. An answer is the heights."""

from functools import partial
from importlib import import_module

import numpy as np
import pytest

from . import data
from .harness import Peer
from .r import r_runner


def heights(matrix):
    return np.sort(matrix[:, 2])


def linkage(module, function, X, method, condensed=False, **options):
    from scipy.spatial.distance import pdist

    call = getattr(import_module(module), function)
    return partial(call, pdist(X) if condensed else X, method, **options), heights


def quitefastmst_tree(X, method):
    """It is charged for the spanning tree alone, and coterie for the linkage matrix too."""
    from quitefastmst import mst_euclid

    return partial(mst_euclid, X), lambda tree: np.sort(tree[0])


def coterie_diana(X):
    from coterie import DIANA

    return lambda: DIANA().fit(X), lambda model: model.distances_


def r_diana(X):
    run = r_runner(X, "cluster", "diana(x)$height")
    return run, lambda line: np.sort(np.array(line.split(), float))


def same_heights(X, answer, reference):
    return None if np.allclose(answer, reference, rtol=1e-9, atol=0) else "other heights"


COTERIE = partial(linkage, "coterie.hierarchy", "linkage")
MATRIX = Peer("fastcluster", partial(linkage, "fastcluster", "linkage"))
VECTOR = Peer("fastcluster", partial(linkage, "fastcluster", "linkage_vector"))
SCIPY = Peer("scipy", partial(linkage, "scipy.cluster.hierarchy", "linkage"))
QUITEFASTMST = Peer("quitefastmst", quitefastmst_tree)

SHAPES = {
    "1M x 3, walks": lambda: data.walks(1_000_000, 3),
    "300k x 3, uniform": lambda: data.uniform(300_000, 3),
    "30k x 8, mixture": lambda: data.mixture(30_000, 8, 30),
    "20k x 16, mixture": lambda: data.mixture(20_000, 16, 30),
    "10k x 16, mixture": lambda: data.mixture(10_000, 16, 30),
    "10k x 16, one Gaussian": lambda: data.gaussian(10_000, 16),
    "6k x 128, embeddings": lambda: data.embeddings(6_000, 128, 50).astype(float),
    "300 x 4": lambda: data.mixture(300, 4, 4),
}
ROWS = [  # method, shape, peer, target
    ("single", "1M x 3, walks", QUITEFASTMST, "2x"),
    ("single", "300k x 3, uniform", QUITEFASTMST, ""),
    ("single", "20k x 16, mixture", QUITEFASTMST, ""),
    ("ward", "30k x 8, mixture", VECTOR, "10x, linear memory"),
    ("ward", "10k x 16, one Gaussian", VECTOR, ""),
    ("ward", "6k x 128, embeddings", MATRIX, ""),
    ("ward", "300 x 4", VECTOR, ""),
    ("average", "20k x 16, mixture", MATRIX, "4x, half the memory"),
    ("average", "10k x 16, one Gaussian", MATRIX, ""),
    ("average", "300 x 4", MATRIX, ""),
    ("complete", "10k x 16, mixture", MATRIX, "2x"),
    ("weighted", "10k x 16, mixture", MATRIX, "2x"),
    ("centroid", "10k x 16, mixture", VECTOR, "2x"),
    ("median", "10k x 16, mixture", VECTOR, "2x"),
]


@pytest.mark.parametrize("row", ROWS, ids=lambda row: f"{row[0]} {row[1]}")
def test_linkage(bench, row):
    method, shape, peer, target = row
    work, X = f"{method.title()} linkage {shape}", SHAPES[shape]()
    bench.race(work, X, COTERIE, [peer], same_heights, target=target, method=method)


@pytest.mark.parametrize(
    "method", ["single", "complete", "average", "weighted", "ward", "centroid", "median"]
)
def test_linkage_from_a_matrix(bench, method):
    work, X = f"{method.title()} linkage 10k, condensed matrix", SHAPES["10k x 16, mixture"]()
    bench.race(work, X, COTERIE, [MATRIX], same_heights, target="2x", method=method, condensed=True)


def test_optimal_order(bench):
    work, X = "Ward linkage 2k x 8 with the optimal order", data.mixture(2000, 8, 10)
    bench.race(work, X, COTERIE, [SCIPY], same_heights, method="ward", optimal_ordering=True)


def test_diana(bench):
    X, peers = data.mixture(2000, 8, 10), [Peer("R cluster", r_diana, program="Rscript")]
    bench.race("DIANA 2k x 8", X, coterie_diana, peers, same_heights, target="100x")


@pytest.mark.parametrize("method", ["single", "ward"])
def test_linkage_growth(bench, method):
    work, make = f"{method.title()} linkage, 3 columns, walks", partial(data.walks, columns=3)
    bench.growth(work, make, 100_000, COTERIE, method=method)
