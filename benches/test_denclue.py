"""DENCLUE against scikit-learn's nearest methods, as no package has it; and DBCV."""

from functools import partial

import numpy as np
import pytest

from . import data
from .harness import Peer


def denclue(X, **options):
    from coterie import DENCLUE

    return lambda: DENCLUE(**options).fit(X), lambda model: model.labels_


def mean_shift(X, bandwidth):
    from sklearn.cluster import MeanShift

    # Its kernel is a disc, and one of radius two has the variance of the Gaussian.
    model = MeanShift(bandwidth=2 * bandwidth, bin_seeding=True)
    return lambda: model.fit(X), lambda model: model.labels_


def denclue_density(X, bandwidth):
    from coterie import DENCLUE

    return lambda: DENCLUE(bandwidth).fit(X).score_samples(X), np.asarray


def kernel_density(X, bandwidth):
    from sklearn.neighbors import KernelDensity

    model = KernelDensity(bandwidth=bandwidth, rtol=0.01)
    return lambda: model.fit(X).score_samples(X), np.asarray


def dbcv(X):
    from coterie.metrics import dbcv_score

    rows, labels = X[:, :-1].copy(), X[:, -1].astype(int)
    return lambda: dbcv_score(rows, labels), float


def validity_index(X):
    from hdbscan.validity import validity_index

    rows, labels = X[:, :-1].copy(), X[:, -1].astype(int)
    return lambda: validity_index(rows, labels), float


def same_clusters(X, answer, reference):
    from coterie.metrics import adjusted_rand_score

    score = adjusted_rand_score(reference, answer)
    return None if score > 0.95 else f"adjusted Rand index {score:.2f}"


def within(tolerance, X, answer, reference):
    gap = np.max(np.abs(answer - reference))
    return None if gap <= tolerance else f"off by {gap:.2g}"


def labelled_blobs(n, columns):
    """Nine Gaussians, with each row's as a last column."""
    labels = np.arange(n) % 9
    X = data.gaussian(n, columns)
    X[:, :2] += 8 * np.column_stack(np.divmod(labels, 3))
    return np.column_stack([X, labels])


def test_denclue_clusters(bench):
    X, peers = labelled_blobs(50_000, 2)[:, :2].copy(), [Peer("scikit-learn", mean_shift)]
    work = "DENCLUE 50k x 2, centred, against MeanShift from binned seeds"
    bench.race(work, X, partial(denclue, shape="centred"), peers, same_clusters, bandwidth=0.7)


def test_denclue_density(bench):
    X, peers = data.mixture(10_000, 2, 20, spread=6), [Peer("scikit-learn", kernel_density)]
    work = "DENCLUE 10k x 2, fit and density at each row, against KernelDensity(rtol=0.01)"
    bench.race(work, X, denclue_density, peers, partial(within, 0.05), bandwidth=0.5)


def test_denclue_growth(bench):
    make = partial(data.mixture, columns=2, groups=20, spread=10)
    bench.growth("DENCLUE, 2 columns, mixture, defaults", make, 100_000, denclue)


@pytest.mark.parametrize("columns", [2, 32])
def test_dbcv(bench, columns):
    X, peers = labelled_blobs(9000, columns), [Peer("hdbscan", validity_index)]
    bench.race(f"DBCV 9k x {columns}, 9 clusters", X, dbcv, peers, partial(within, 0.001))
