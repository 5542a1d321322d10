"""DBSCAN against its peers. An answer is (labels, indices of the core rows or None)."""

from functools import partial
from importlib import import_module

import numpy as np
import pytest

from . import data
from .harness import Peer

EARTH_RADIUS_METRES = 6_371_008.8


def estimator(module, X, eps, min_samples, **options):
    DBSCAN = import_module(module).DBSCAN
    return (
        lambda: DBSCAN(eps, min_samples=min_samples, **options).fit(X),
        lambda model: (model.labels_, model.core_sample_indices_),
    )


def sklearn_haversine(X, eps, min_samples):
    options = {"metric": "haversine", "algorithm": "ball_tree", "n_jobs": -1}
    angle = eps / EARTH_RADIUS_METRES
    return estimator("sklearn.cluster", np.radians(X), angle, min_samples, **options)


def dbscan_package(X, eps, min_samples):
    from dbscan import DBSCAN

    return lambda: DBSCAN(X, eps, min_samples), lambda out: (out[0], np.flatnonzero(out[1]))


def aoclda_dbscan(X, eps, min_samples):
    from aoclda.clustering import DBSCAN

    def fit():
        model = DBSCAN(eps=eps, min_samples=min_samples)
        model.fit(X)
        return model

    return fit, lambda model: (model.labels, model.core_sample_indices)


def pyfuel_dbscan(X, eps, min_samples):
    from fuel.cluster import dbscan

    return lambda: dbscan(X, eps, min_samples, variant="parallel"), lambda labels: (labels, None)


def same_dbscan(X, answer, reference):
    """The same cores, noise and clusters of cores. A border row may join any of its clusters."""
    (labels, cores), (true_labels, true_cores) = answer, reference
    if cores is not None and (wrong := len(np.setxor1d(cores, true_cores))):
        return f"{wrong:,} other cores"
    if wrong := np.count_nonzero((labels < 0) != (true_labels < 0)):
        return f"{wrong:,} other noise rows"
    ours, theirs = labels[true_cores].tolist(), true_labels[true_cores].tolist()
    one_to_one = len(set(ours)) == len(set(theirs)) == len(set(zip(ours, theirs, strict=True)))
    return None if one_to_one else "other clusters"


COTERIE = partial(estimator, "coterie")
SKLEARN = Peer("scikit-learn", partial(estimator, "sklearn.cluster", n_jobs=-1))
INTELEX = Peer("scikit-learn-intelex", partial(estimator, "sklearnex.cluster", n_jobs=-1))
DBSCAN = Peer("dbscan", dbscan_package)
AOCLDA = Peer("aoclda", aoclda_dbscan)
PYFUEL = Peer("pyfuel", pyfuel_dbscan)

# dbscan takes at most 20 columns; scikit-learn-intelex compares all pairs, however few the columns.
PEERS_BY_WIDTH = {
    2: [SKLEARN, DBSCAN],
    7: [SKLEARN, DBSCAN, AOCLDA, PYFUEL],
    64: [SKLEARN, INTELEX, AOCLDA],
}

ROWS = {  # work, data, eps, target
    "2d_walks": ("2M x 2, walks", lambda: data.walks(2_000_000, 2), 2.5, "3x, +150 MB"),
    "2d_uniform": ("2M x 2, uniform", lambda: data.uniform(2_000_000, 2), 1.6, ""),
    "7d_walks": ("200k x 7, walks", lambda: data.walks(200_000, 7), 6.0, "6x"),
    "7d_uniform": ("200k x 7, uniform", lambda: data.uniform(200_000, 7), 1.1, ""),
    "64d_embeddings": (
        "50k x 64 float32, embeddings",
        lambda: data.embeddings(50_000, 64, 100, spread=2.0),
        0.5,
        "4x",
    ),
    "64d_gaussian": (
        "50k x 64 float32, one Gaussian",
        lambda: data.gaussian(50_000, 64, np.float32),
        8.0,
        "",
    ),
}


@pytest.mark.parametrize("row", ROWS)
def test_dbscan(bench, row):
    shape, make, eps, target = ROWS[row]
    X = make()
    work, peers = f"DBSCAN {shape}, eps={eps:g}", PEERS_BY_WIDTH[X.shape[1]]
    bench.race(work, X, COTERIE, peers, same_dbscan, target=target, eps=eps, min_samples=10)


def test_dbscan_real_geonames(bench):
    X = data.real("geo/geonames_cities1000", 2)
    work = f"DBSCAN on GeoNames, {len(X):,} places, great circle, eps=20 km"
    ours, peers = partial(COTERIE, metric="great_circle"), [Peer("scikit-learn", sklearn_haversine)]
    bench.race(work, X, ours, peers, same_dbscan, eps=20_000.0, min_samples=10)


@pytest.mark.parametrize(("columns", "eps"), [(2, 1.7), (3, 1.2)], ids=["2d", "3d"])
def test_dbscan_growth(bench, columns, eps):
    make = partial(data.uniform, columns=columns)
    work = f"DBSCAN, {columns} columns, uniform at constant density, eps={eps}"
    bench.growth(work, make, 500_000, COTERIE, eps=eps, min_samples=10)
