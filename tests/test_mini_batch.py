import pickle

import numpy as np
import pytest
import scipy.sparse as sp
import sklearn.cluster
from numpy.testing import assert_allclose, assert_array_equal

from coterie import KMeans, MiniBatchKMeans
from coterie.datasets import make_blobs
from tests import naive
from tests.estimators import cloud
from tests.support import assert_same_fit


def sculley(batches, start, metric):
    """Each centre is the mean of every row that it was ever given."""
    place = naive.unit if metric == "cosine" else np.asarray
    centres = place(np.array(start, float))
    sums, totals = np.zeros_like(centres), np.zeros(len(start))
    for X, weights in batches:
        labels = naive.distances(place(X), centres, "sqeuclidean").argmin(axis=1)
        np.add.at(sums, labels, place(X) * weights[:, None])
        np.add.at(totals, labels, weights)
        centres[totals > 0] = place(sums[totals > 0] / totals[totals > 0, None])
    return centres


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("container", [np.asarray, np.asfortranarray, sp.csr_array])
@pytest.mark.parametrize(("width", "k"), [(2, 3), (9, 40), (70, 20)])
def test_partial_fit_follows_the_plain_algorithm(metric, container, width, k):
    X, rng = cloud(300, width)[np.arange(900) % 300], np.random.default_rng(1)
    batches = [(part, rng.integers(1, 4, len(part)) / 2) for part in np.split(X, [1, 30, 200, 700])]
    model = MiniBatchKMeans(k, init=X[100 : 100 + k], metric=metric, reassignment_ratio=0)
    for part, weights in batches[2:] + batches[:2]:
        model.partial_fit(container(part), sample_weight=weights)
        assert_array_equal(model.labels_, model.predict(container(part)))
    expected = sculley(batches[2:] + batches[:2], X[100 : 100 + k], metric)
    assert_allclose(model.cluster_centers_, expected, atol=1e-12)
    assert model.n_steps_ == 5


def test_partial_fit_agrees_with_scikit_learn():
    X = cloud(2000, 5)
    classes = MiniBatchKMeans, sklearn.cluster.MiniBatchKMeans
    ours, theirs = (cls(6, init=X[:6], n_init=1, reassignment_ratio=0) for cls in classes)
    for part in np.split(X, 10):
        assert_allclose(
            ours.partial_fit(part).cluster_centers_, theirs.partial_fit(part).cluster_centers_
        )
        assert ours.inertia_ == pytest.approx(theirs.inertia_)


def test_the_cost_is_near_lloyds_and_no_worse_than_scikit_learns():
    X, _ = make_blobs(20_000, 6, centers=30, cluster_std=2.0, random_state=0)
    ours, full, theirs = (
        np.mean([cls(30, random_state=seed).fit(X).inertia_ for seed in range(5)])
        for cls in (MiniBatchKMeans, KMeans, sklearn.cluster.MiniBatchKMeans)
    )
    assert ours < min(1.05 * full, theirs)


@pytest.mark.parametrize("k", range(10, 25))
@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_as_many_clusters_as_asked_for(k, init):
    X = cloud(24, 2).repeat(np.arange(1, 25) ** 2, axis=0)
    model = MiniBatchKMeans(k, init=init, batch_size=32, random_state=k).fit(X)
    assert np.unique(model.labels_).tolist() == list(range(k))
    assert_array_equal(model.predict(X), model.labels_)


def test_too_few_distinct_rows():
    with pytest.warns(UserWarning, match="3 distinct"):
        model = MiniBatchKMeans(5, random_state=0).fit(cloud(3, 2).repeat([50, 3, 1], axis=0))
    assert model.inertia_ == 0


@pytest.mark.parametrize("container", [np.asarray, sp.csr_array])
def test_a_starved_centre_moves_to_the_rows(container):
    X, _ = make_blobs(4000, centers=[[0, 0], [50, 0]], random_state=0)
    stuck, moved = (
        MiniBatchKMeans(2, init=[[25, 0], [1e4, 0]], reassignment_ratio=r) for r in (0, 0.01)
    )
    for part in np.split(X, 40):
        stuck.partial_fit(container(part))
        moved.partial_fit(container(part))
    assert stuck.cluster_centers_[1, 0] == 1e4
    assert_allclose(np.sort(moved.cluster_centers_[:, 0]), [0, 50], atol=3)


def test_rows_are_drawn_by_weight():
    X, weights = np.c_[np.tile([0.0, 10, 900], 3000)], np.tile([3, 1, 0], 3000)
    model = MiniBatchKMeans(1, max_no_improvement=None, max_iter=20, random_state=0)
    assert model.fit(X, sample_weight=weights).cluster_centers_[0, 0] == pytest.approx(2.5, abs=0.1)


def test_stopping_rules():
    X = cloud(5000, 3)

    def steps(**params):
        return (
            MiniBatchKMeans(4, batch_size=100, max_iter=20, random_state=0, **params)
            .fit(X)
            .n_steps_
        )

    assert steps(max_no_improvement=None) == 1000
    assert steps(max_no_improvement=2) < steps(max_no_improvement=30) < 1000
    assert steps(max_no_improvement=None, tol=0.1) < steps(max_no_improvement=None, tol=1e-4) < 1000


def test_a_stream_goes_on_after_pickling_and_after_an_error():
    X = cloud(600, 3).astype(np.float32)
    model = MiniBatchKMeans(5, random_state=0).fit(X[:400])
    copy = pickle.loads(pickle.dumps(model))
    with pytest.raises(ValueError, match="row 0, column 0 is NaN"):
        copy.partial_fit(np.full((2, 3), np.nan))
    assert_same_fit(copy.partial_fit(X[400:]), model.partial_fit(X[400:]))
    assert copy.partial_fit(X[:1].tolist()).cluster_centers_.dtype == np.float32


def test_without_labels_the_inertia_is_estimated():
    X = cloud(20_000, 3)
    full, bare = (
        MiniBatchKMeans(4, compute_labels=on, random_state=0).fit(X) for on in (True, False)
    )
    assert not hasattr(bare, "labels_")
    assert bare.inertia_ == pytest.approx(full.inertia_, rel=0.1)
    assert_array_equal(bare.fit_predict(X), full.labels_)


@pytest.mark.parametrize(
    "params",
    [{"batch_size": 0}, {"init_size": 0}, {"reassignment_ratio": -1}, {"max_no_improvement": -1}],
)
def test_bad_parameters_are_named(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        MiniBatchKMeans(2, **params).fit(cloud(9, 2))
