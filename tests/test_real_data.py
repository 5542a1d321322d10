"""Public data sets, read from the folder that `COTERIE_DATA` names."""

import numpy as np
import pytest
import sklearn.cluster
from numpy.testing import assert_allclose, assert_array_equal

from coterie import DBSCAN, KMeans
from tests import naive
from tests.support import real
from tests.test_dbscan import assert_agrees
from tests.test_kmeans import distinct_rows


def test_dbscan_on_the_worlds_towns():
    X, metres = real("geo/geonames_cities1000", 2), 10_000
    ours = DBSCAN(metres, metric="great_circle").fit(X)
    theirs = sklearn.cluster.DBSCAN(metres / naive.EARTH_RADIUS, metric="haversine")
    assert_agrees(ours, theirs.fit(np.radians(X)))
    assert_array_equal(ours.predict(X), ours.labels_)


@pytest.mark.parametrize(
    ("name", "width", "k"), [("tables/pendigits", 16, 10), ("shapes/birch1", 2, 100)]
)
def test_kmeans_equals_scikit_learn(name, width, k):
    X = real(name, width)
    start = distinct_rows(X, k)
    ours, theirs = KMeans(k, init=start).fit(X), sklearn.cluster.KMeans(k, init=start).fit(X)
    assert_array_equal(ours.labels_, theirs.labels_)
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-9)
    assert (ours.inertia_, ours.n_iter_) == (pytest.approx(theirs.inertia_), theirs.n_iter_)


def test_kmeans_on_letter_which_is_full_of_ties():
    X = real("tables/letter", 16)
    start = distinct_rows(X, 26)
    ours = KMeans(26, init=start).fit(X)
    assert_array_equal(ours.labels_, naive.lloyd(X, start, tol=1e-4).labels)
    theirs = sklearn.cluster.KMeans(26, init=start).fit(X)
    assert ours.inertia_ == pytest.approx(theirs.inertia_, rel=5e-3)


def test_kmeans_reaches_the_known_optimum_of_iris():
    model = KMeans(3, n_init=20, random_state=0).fit(real("tables/iris", 4))
    assert model.inertia_ == pytest.approx(78.85144, abs=1e-5)


@pytest.mark.parametrize(
    ("name", "width", "eps"), [("tables/letter", 16, 3), ("shapes/chameleon_t7_10k", 2, 10)]
)
def test_dbscan_equals_scikit_learn(name, width, eps):
    X = real(name, width)
    theirs = sklearn.cluster.DBSCAN(eps, min_samples=12).fit(X)
    assert_agrees(DBSCAN(eps, min_samples=12).fit(X), theirs)
