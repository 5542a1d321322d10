"""Sparse rows give the dense result, and are never made dense."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.cluster
from numpy.testing import assert_allclose, assert_array_equal

from coterie import DBSCAN, OPTICS, BisectingKMeans, KMeans, MiniBatchKMeans
from coterie.distance import pairwise
from coterie.hierarchy import linkage
from tests import naive
from tests.support import assert_same_fit, assert_same_partition

FAMILY = [KMeans, MiniBatchKMeans, BisectingKMeans]
each_metric = pytest.mark.parametrize("metric", ["euclidean", "cosine"])


def documents(n_rows=400, width=300, seed=0):
    """Five topics of rare words, with a few common ones and some repeated rows."""
    rng = np.random.default_rng(seed)
    own = np.arange(width) % 5 == rng.integers(5, size=(n_rows, 1))
    chance = np.where(np.arange(width) < 4, 0.9, np.where(own, 0.2, 0.01))
    X = (rng.random((n_rows, width)) < chance) * rng.exponential(size=(n_rows, width))
    X[:, 0] += 0.1
    X[-20:] = X[50:70]
    return X


@each_metric
@pytest.mark.parametrize("k", [1, 2, 7, 8, 21, 45])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_kmeans_follows_plain_lloyd(metric, k, dtype):
    X = documents().astype(dtype)
    weights = np.random.default_rng(0).integers(1, 4, len(X))
    model = KMeans(k, init=X[:k], metric=metric, tol=0).fit(sp.csr_array(X), None, weights)
    expected = naive.lloyd(X, X[:k], weights, metric=metric)
    assert_array_equal(model.labels_, expected.labels)
    assert_allclose(model.cluster_centers_, expected.centres, rtol=1e-6, atol=1e-12)
    assert model.cluster_centers_.dtype == dtype
    assert model.inertia_ == pytest.approx(expected.inertia, rel=1e-6)
    distances = naive.distances(X, model.cluster_centers_, metric)
    assert_allclose(model.transform(sp.csr_array(X)), distances, atol=1e-5)
    assert model.score(sp.csr_array(X), None, weights) == pytest.approx(-model.inertia_)


def test_ties_go_to_the_lower_centre():
    X = (np.random.default_rng(0).random((500, 40)) < 0.08).astype(float)
    model = KMeans(30, init=X[:30], max_iter=1).fit(sp.csr_array(X))
    model.cluster_centers_ = X[:30]
    expected = naive.distances(X, X[:30], "sqeuclidean").argmin(axis=1)
    assert_array_equal(model.predict(sp.csr_array(X)), expected)


def test_kmeans_agrees_with_scikit_learn():
    X = sp.csr_matrix(documents())
    start = X[:6].toarray()
    ours, theirs = (cls(6, init=start, n_init=1).fit(X) for cls in (KMeans, sklearn.cluster.KMeans))
    assert_array_equal(ours.labels_, theirs.labels_)
    assert ours.n_iter_ == theirs.n_iter_


@each_metric
@pytest.mark.parametrize("cls", FAMILY)
def test_a_seeded_fit_is_the_dense_one(cls, metric):
    X = documents(3000)
    dense, sparse = (
        cls(9, metric=metric, random_state=1).fit(rows) for rows in (X, sp.csr_array(X))
    )
    assert_array_equal(sparse.labels_, dense.labels_)
    assert_allclose(sparse.cluster_centers_, dense.cluster_centers_, atol=1e-9)
    for n_jobs in (1, 7):
        assert_same_fit(
            cls(9, metric=metric, random_state=1, n_jobs=n_jobs).fit(sp.csr_array(X)), sparse
        )


@pytest.mark.parametrize("cls", FAMILY)
def test_a_column_far_from_the_origin_costs_no_digits(cls):
    X = np.round(documents() * 64) / 64
    far = X + 1e9 * (np.arange(X.shape[1]) == 0)
    near, moved = (cls(5, random_state=0).fit(sp.csr_array(rows)) for rows in (X, far))
    assert_same_partition(moved.labels_, near.labels_)
    assert moved.inertia_ == pytest.approx(near.inertia_)


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cosine"])
@pytest.mark.parametrize("offset", [0, 1e9])
def test_dbscan_is_the_dense_one(metric, offset):
    X = documents(width=40)
    X[:, 0] += offset * (metric != "cosine")
    dense = DBSCAN("auto", metric=metric).fit(X)
    dense = DBSCAN(0.6 * dense.eps_, metric=metric).fit(X)
    sparse = DBSCAN(dense.eps_, metric=metric).fit(sp.csr_array(X))
    assert 0 < len(dense.core_sample_indices_) < len(X)
    assert_array_equal(sparse.labels_, dense.labels_)
    assert_array_equal(sparse.components_.toarray(), dense.components_)
    assert_array_equal(sparse.predict(sp.csr_array(X[::-1])), dense.labels_[::-1])


@pytest.mark.parametrize("n_rows", [1025, 2300])
def test_rows_in_several_bands_give_the_dense_answers(n_rows):
    X = documents(n_rows, width=120)
    given = sp.csr_array(X)
    distances = pairwise(given)
    assert_allclose(distances, pairwise(X), rtol=1e-11)
    assert_array_equal(distances, distances.T)
    for share in (0.002, 0.02):
        eps = 1.000001 * np.quantile(distances, share)
        sparse, dense = DBSCAN(eps).fit(given), DBSCAN(eps).fit(X)
        assert 0 < len(dense.core_sample_indices_) < len(X)
        assert_array_equal(sparse.labels_, dense.labels_)
        assert_array_equal(sparse.predict(given[::-3]), dense.labels_[::-3])
    sparse, dense = OPTICS().fit(given), OPTICS(metric="precomputed").fit(distances)
    assert_array_equal(sparse.core_distances_, dense.core_distances_)
    assert_allclose(np.sort(sparse.reachability_), np.sort(dense.reachability_))
    for method in ("single", "average", "ward"):
        assert_allclose(linkage(given, method)[:, 2], linkage(X, method)[:, 2], atol=1e-9)


@pytest.mark.parametrize("form", [sp.csc_array, sp.coo_matrix, sp.lil_array, sp.dok_array])
def test_any_format_and_integers(form):
    X = documents(100).round().astype(int)
    expected = KMeans(4, init=X[:4]).fit(X).labels_
    assert_array_equal(KMeans(4, init=sp.csr_array(X[:4])).fit(form(X)).labels_, expected)


def test_unsorted_and_repeated_entries_are_summed_and_left_alone():
    X = sp.csr_array(([1.0, 2, 3, 9], [1, 0, 1, 0], [0, 3, 3, 4]), shape=(3, 2))
    assert KMeans(3, init=X.toarray()).fit(X).cluster_centers_.tolist() == [[2, 4], [0, 0], [9, 0]]
    assert X.indices.tolist() == [1, 0, 1, 0]


def test_a_million_columns_stay_sparse():
    rng = np.random.default_rng(0)
    columns = rng.integers(10, size=(5000, 3)) + 999_990 * (np.arange(5000)[:, None] % 2)
    X = sp.csr_array((np.ones(15_000), columns.ravel(), np.arange(5001) * 3), (5000, 10**6))
    tracemalloc.start()
    for model in [cls(2, init="k-means++", n_init=3, random_state=0) for cls in FAMILY] + [
        DBSCAN(1.5)
    ]:
        assert_same_partition(model.fit(X).labels_, np.arange(5000) % 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6


def test_bad_sparse_input_is_named():
    X = documents(100)
    X[7] = 0
    with pytest.raises(ValueError, match="row 7 is all zero"):
        KMeans(2, metric="cosine").fit(sp.csr_array(X))
    with pytest.raises(ValueError, match=r"metric.*sparse.*toarray"):
        DBSCAN(metric="manhattan").fit(sp.csr_array(X))
    with pytest.raises(ValueError, match="rescale"):
        KMeans(2).fit(sp.csr_array(X * 1e-200))
    X[3, 5] = np.nan
    with pytest.raises(ValueError, match="row 3, column 5 is NaN"):
        KMeans(2).fit(sp.csr_array(X))
    with pytest.raises(ValueError, match="0 rows"):
        KMeans(2).fit(sp.csr_array((0, 3)))
    with pytest.warns(UserWarning, match="1 distinct"):
        assert not KMeans(2).fit(sp.csr_array((5, 3))).labels_.any()
