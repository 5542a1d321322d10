"""A few far values do not squeeze an automatic grid."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from coterie import CLIQUE, ShrinkingClustering, WaveCluster
from coterie.metrics import adjusted_rand_score
from coterie.preprocessing import Shrinking


def blobs(n_rows):
    truth = np.arange(n_rows) % 3
    noise = np.random.default_rng(0).normal(size=(n_rows, 2))
    return np.array([[0, 0], [12, 0], [6, 12]])[truth] + noise, truth


@pytest.mark.parametrize("method", [WaveCluster, ShrinkingClustering])
@pytest.mark.parametrize("wild", [100, -9999, 1e30])
@pytest.mark.parametrize(("n_rows", "weight"), [(600, None), (600, 0.5), (9000, None)])
def test_a_wild_row_is_noise(method, wild, n_rows, weight):
    X, truth = blobs(n_rows)
    table = np.vstack([X, [[wild, 0]]])
    model = method().fit(table, sample_weight=weight)
    assert_array_equal(model.bounds_, np.column_stack([X.min(axis=0), X.max(axis=0)]))
    assert adjusted_rand_score(truth, model.labels_[:-1]) > 0.9
    assert model.labels_[-1] == -1
    assert_array_equal(model.predict(table), model.labels_)


@pytest.mark.parametrize("wild", [100, -9999, 1e30])
def test_a_wild_row_does_not_widen_the_intervals_of_clique(wild):
    X, _ = blobs(900)
    labels = CLIQUE().fit_predict(np.vstack([X, [[wild, 0]]]))
    assert labels.tolist() == [*CLIQUE().fit_predict(X), -1]


def test_shrinking_leaves_a_wild_row_where_it_is():
    X, _ = blobs(600)
    moved = Shrinking().fit_transform(np.vstack([X, [[1e9, 0]]]))
    assert_allclose(moved, np.vstack([Shrinking().fit_transform(X), [[1e9, 0]]]), atol=1e-9)


def test_a_far_cluster_and_a_rare_flag_stay_in_the_box():
    X = np.column_stack([blobs(600)[0], np.arange(600) == 7])
    X[:3, 0] = 1000
    assert WaveCluster(min_cluster_size=3).fit(X).bounds_[[0, 2], 1].tolist() == [1000, 1]
    weights = np.where(X[:, 0] == 1000, 50, 1)
    assert WaveCluster().fit(X, sample_weight=weights).bounds_[0, 1] == 1000
