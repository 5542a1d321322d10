"""`dbcv_score` against its definition and against the hdbscan package."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from scipy.spatial.distance import squareform
from scipy.special import logsumexp

from coterie import datasets, distance
from coterie.metrics import dbcv_score
from tests.support import lehmer_table


def naive_cores(within, d):
    with np.errstate(divide="ignore"):
        logs = logsumexp(np.where(within > 0, -d * np.log(within), -np.inf), axis=1)
    return np.where(np.isfinite(logs), np.exp((np.log(len(within) - 1) - logs) / d), 0)


def naive_interior(reach):
    """The inner rows and the sparseness of Prim's tree, with ties to the lower row."""
    is_in, edges = np.arange(len(reach)) == 0, []
    while not is_in.all():
        offers = np.where(~is_in[:, None] & is_in, reach, np.inf)
        edges.append(np.unravel_index(offers.argmin(), offers.shape))
        is_in[edges[-1][0]] = True
    is_inner = np.bincount(np.ravel(edges)) > 1
    counted = [edge for edge in edges if is_inner[list(edge)].all()] or edges
    return np.flatnonzero(is_inner) if is_inner.any() else [0], max(reach[e] for e in counted)


def naive_dbcv(distances, labels, d):
    clusters = [np.flatnonzero(labels == label) for label in set(labels) - {-1}]
    clusters, cores = [rows for rows in clusters if len(rows) > 1], np.zeros(len(labels))
    for rows in clusters:
        cores[rows] = naive_cores(distances[np.ix_(rows, rows)], d)
    reach = np.maximum(distances, np.maximum.outer(cores, cores))
    interiors = [naive_interior(reach[np.ix_(rows, rows)]) for rows in clusters]
    inner = [rows[interior[0]] for rows, interior in zip(clusters, interiors, strict=True)]
    total = 0
    for rows, own, (_, sparseness) in zip(clusters, inner, interiors, strict=True):
        gap = min(reach[np.ix_(own, other)].min() for other in inner if other is not own)
        total += len(rows) * (gap - sparseness) / max(gap, sparseness)
    return total / len(labels)


def sample(seed, n_rows, width):
    """Five groups with copies of rows, some noise, a pair, a triple and a lone row."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(-1, 5, n_rows)
    X = rng.normal(0, 6, (6, width))[labels] + rng.normal(size=(n_rows, width))
    X[-9:], labels[-9:] = X[10:19], labels[10:19]
    labels[:6] = [7, 7, 8, 8, 8, 9]
    return X, labels


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine", "gower"])
@pytest.mark.parametrize(("n_rows", "width"), [(60, 3), (900, 4), (600, 33)])
def test_it_follows_the_definition(metric, n_rows, width):
    X, labels = sample(n_rows, n_rows, width)
    distances = distance.pairwise(X, metric=metric)
    expected = pytest.approx(naive_dbcv(distances, labels, width))
    assert dbcv_score(X, labels, metric=metric) == expected
    assert dbcv_score(distances, labels, metric="precomputed", d=width) == expected
    assert dbcv_score(squareform(distances), labels, metric="precomputed", d=width) == expected


def test_a_cluster_of_many_tiles_with_any_threads():
    X = np.random.default_rng(0).normal(size=(1150, 2))
    labels = (np.arange(1150) >= 1100).astype(int)
    X[1100:] += 9
    score = dbcv_score(X, labels, n_jobs=1)
    distances = distance.pairwise(X)
    assert score == pytest.approx(naive_dbcv(distances, labels, 2))
    assert score == dbcv_score(X, labels, n_jobs=3)


#: From `hdbscan.validity.validity_index`.
HDBSCAN = [
    (1, 2, "euclidean", 0.38871177332066476),
    (2, 3, "euclidean", 0.44341316775120765),
    (3, 5, "cityblock", 0.5036076529118122),
    (4, 4, "sqeuclidean", 0.6559199848689679),
    (5, 2, "chebyshev", 0.28907340030971934),
]


@pytest.mark.parametrize(("seed", "width", "metric", "expected"), HDBSCAN)
def test_values_of_the_hdbscan_package(seed, width, metric, expected):
    labels = np.arange(240) % 4 - 1
    X = lehmer_table(seed, 240, width, 10007) / 1000 + 12 * np.maximum(labels, 0)[:, None]
    assert dbcv_score(X, labels, metric=metric) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("scale", [1e-50, 1, 1e50])
def test_many_columns_do_not_overflow(scale):
    X, labels = sample(0, 80, 2001)
    expected = naive_dbcv(distance.pairwise(X), labels, 2001)
    assert dbcv_score(X * scale, labels) == pytest.approx(expected)


def test_sparse_rows_functions_and_words():
    X, labels = sample(1, 60, 3)
    expected = pytest.approx(dbcv_score(X, labels))
    assert dbcv_score(scipy.sparse.csr_array(X), labels) == expected
    assert dbcv_score(X, labels, metric=lambda a, b: np.linalg.norm(a - b)) == expected
    table = pd.DataFrame({"kind": list("aaabbb")})
    assert dbcv_score(table, table["kind"], metric="gower") == 1


def test_rules_for_noise():
    X, labels = sample(2, 100, 2)
    kept, as_cluster = labels >= 0, np.where(labels < 0, 99, labels)
    without = dbcv_score(X[kept], labels[kept])
    assert dbcv_score(X, labels, noise="ignore") == pytest.approx(without)
    assert dbcv_score(X, labels) == pytest.approx(without * kept.mean())
    assert dbcv_score(X, labels, noise="cluster") == dbcv_score(X, as_cluster)


def test_it_prefers_shapes_to_halves():
    X, truth = datasets.make_moons(600, noise=0.04, random_state=0)
    assert dbcv_score(X, truth) > 0 > dbcv_score(X, X[:, 0] > 0.5)


def test_identical_rows_score_zero():
    assert dbcv_score(np.ones((6, 2)), [0, 0, 0, 1, 1, 1]) == 0


@pytest.mark.parametrize(
    ("X", "labels", "options", "cause"),
    [
        (np.eye(4, 2), [0, 0, 1, -1], {}, "1 cluster"),
        (np.eye(4, 2), [0, 0, 1], {}, "3 values for 4 rows"),
        (np.eye(4, 2), [0, 0, 1, 1], {"d": 0}, "d is 0"),
        (1 - np.eye(4), [0, 0, 1, 1], {"metric": "precomputed"}, "d is None"),
        (scipy.sparse.csr_array((4, 4)), [0, 0, 1, 1], {"metric": "precomputed", "d": 2}, "sparse"),
    ],
)
def test_bad_input_is_named(X, labels, options, cause):
    with pytest.raises(ValueError, match=cause):
        dbcv_score(X, labels, **options)
