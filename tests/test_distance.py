"""`pairwise` and `pdist` under the numeric metrics."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import scipy.spatial.distance as scipy_distance
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics.pairwise import haversine_distances

from coterie.distance import Minkowski, pairwise, pdist

METRICS = [
    ("euclidean", {}),
    ("sqeuclidean", {}),
    ("cityblock", {}),
    ("chebyshev", {}),
    ("minkowski", {"p": 3}),
    ("minkowski", {"p": 0.5}),
    ("cosine", {}),
    ("correlation", {}),
]


@pytest.mark.parametrize(("metric", "params"), METRICS, ids=str)
@pytest.mark.parametrize("shape", [(1, 3), (2, 3), (64, 5), (65, 40), (700, 3), (200, 90)], ids=str)
def test_equals_scipy_and_is_exactly_symmetric(metric, params, shape):
    X = np.random.default_rng(0).standard_normal(shape)
    X[-1] = X[0]
    square, condensed = pairwise(X, metric=metric, **params), pdist(X, metric, **params)
    assert_allclose(condensed, scipy_distance.pdist(X, metric, **params), rtol=1e-12, atol=1e-14)
    assert_array_equal(square, scipy_distance.squareform(condensed))
    assert square[0, -1] == 0
    for count in (1, 9, 150):
        assert_array_equal(pairwise(X, X[:count], metric, **params), square[:, :count])
    assert_array_equal(pairwise(X, metric=metric, n_jobs=1, **params), square)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_sparse_rows(metric):
    X = scipy.sparse.random_array((150, 40), density=0.4, format="csr", rng=0)
    square = pairwise(X, metric=metric)
    assert_array_equal(square, scipy_distance.squareform(pdist(X, metric)))
    assert_allclose(square, pairwise(X.toarray(), metric=metric), atol=1e-12)


def test_places_on_a_sphere():
    places = np.random.default_rng(0).uniform(-1.5, 1.5, (80, 2))
    assert_allclose(pairwise(places, metric="haversine"), haversine_distances(places), atol=1e-12)
    assert pdist([[0, 179.9995], [0, -179.9995]], "great_circle").round().tolist() == [111]


def test_a_function_is_made_symmetric_with_a_zero_diagonal():
    def lopsided(a, b, extra):
        return a[0] + 2 * b[0] + extra

    found = pairwise([[0], [1], [2]], metric=lopsided, extra=1)
    assert found.tolist() == [[0, 3, 5], [3, 0, 6], [5, 6, 0]]


def test_precomputed_distances_are_checked_and_condensed():
    square = pairwise(np.arange(5.0)[:, None])
    assert_array_equal(pdist(square, "precomputed"), scipy_distance.squareform(square))
    with pytest.raises(ValueError, match="diagonal"):
        pairwise(square + 1, metric="precomputed")
    with pytest.raises(ValueError, match="Y must be None"):
        pairwise(square, square.copy(), "precomputed")


def test_no_digits_are_lost_far_from_the_origin():
    assert pdist(1.8e9 + np.array([[0, 0], [3, 4]])).tolist() == [5]


def test_columns_and_weights_are_matched_by_name():
    X, Y = pd.DataFrame({"a": [0], "b": [10]}), pd.DataFrame({"b": [11], "a": [2]})
    assert pairwise(X, Y, Minkowski(1, {"b": 5})).tolist() == [[7]]


@pytest.mark.parametrize("metric", ["euclidean", "gower", "hamming"])
def test_tables_that_do_not_match_are_refused(metric):
    with pytest.raises(ValueError, match="X has 2 columns, but Y has 3"):
        pairwise(np.ones((4, 2)), np.ones((4, 3)), metric)
    with pytest.raises(ValueError, match=r"Y lacks the columns \['a'\], which X has"):
        pairwise(pd.DataFrame({"a": [1]}), pd.DataFrame({"b": [1]}), metric)
    with pytest.raises(ValueError, match=r"\['p'\].*does not take"):
        pdist(np.ones((4, 2)), metric, p=3)


@pytest.mark.parametrize("call", [pairwise, pdist])
def test_a_matrix_that_cannot_fit_is_refused_at_once(call):
    with pytest.raises(MemoryError, match=r"needs \d+\.\d+ GB.*batches"):
        call(np.arange(3e6)[:, None])
