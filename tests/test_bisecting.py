import itertools

import numpy as np
import pytest
import sklearn.cluster
from numpy.testing import assert_allclose, assert_array_equal

from coterie import BisectingKMeans
from coterie.datasets import make_blobs
from tests import naive
from tests.estimators import cloud
from tests.support import assert_same_partition

STRATEGIES = ["biggest_inertia", "largest_cluster"]


def cost(X, weights):
    return weights @ ((X - np.average(X, 0, weights)) ** 2).sum(axis=1)


def bisect_by_brute_force(X, weights, k, strategy):
    """One column only, where the best split of a cluster is at one of its gaps."""
    clusters = [np.argsort(X[:, 0])]
    size = cost if strategy == "biggest_inertia" else lambda _, weights: weights.sum()
    while len(clusters) < k:
        clusters.sort(key=lambda rows: (len(rows) > 1, size(X[rows], weights[rows])))
        rows = clusters.pop()
        splits = (np.split(rows, [at]) for at in range(1, len(rows)))
        clusters += min(splits, key=lambda sides: sum(cost(X[s], weights[s]) for s in sides))
    labels = np.empty(len(X), int)
    for label, rows in enumerate(clusters):
        labels[rows] = label
    return labels


@pytest.mark.parametrize(("strategy", "seed"), list(itertools.product(STRATEGIES, range(5))))
def test_many_trials_find_the_best_split_each_time(strategy, seed):
    X, weights = cloud(25, 1, seed), np.random.default_rng(seed).uniform(0.5, 2, 25)
    model = BisectingKMeans(
        7, bisecting_strategy=strategy, init="random", n_init=200, tol=0, random_state=0
    )
    labels = model.fit_predict(X, sample_weight=weights)
    assert_same_partition(labels, bisect_by_brute_force(X, weights, 7, strategy))


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("width", [3, 40])
def test_the_tree_describes_the_rows(strategy, metric, width):
    X = cloud(500, width)[np.arange(700) % 500]
    model = BisectingKMeans(
        12, bisecting_strategy=strategy, metric=metric, tol=0, random_state=0
    ).fit(X)
    measure = "cosine" if metric == "cosine" else "sqeuclidean"
    distances, node = naive.distances(X, model.node_centers_, measure), np.zeros(len(X), int)
    priority = model.node_inertias_ if strategy == "biggest_inertia" else model.node_weights_
    for split, parent in enumerate(model.splits_):
        inside, first = node == parent, 2 * split + 1
        assert priority[parent] == priority[np.unique(node)].max()
        assert model.node_weights_[parent] == inside.sum()
        assert model.node_inertias_[parent] == pytest.approx(distances[inside, parent].sum())
        node[inside] = first + distances[inside, first : first + 2].argmin(axis=1)
    assert_same_partition(model.labels_, node)
    assert_array_equal(model.cluster_centers_[model.labels_], model.node_centers_[node])
    assert_array_equal(model.predict(X), model.labels_)
    assert model.inertia_ == pytest.approx(distances[np.arange(len(X)), node].sum())
    if metric == "euclidean":
        assert_allclose(
            model.cluster_centers_, [X[model.labels_ == c].mean(0) for c in range(12)], atol=1e-12
        )


def test_integer_weights_act_as_repeated_rows_in_the_best_splits():
    X, counts = cloud(60, 2), np.random.default_rng(0).integers(0, 4, 60)
    model = BisectingKMeans(5, init="random", n_init=300, tol=0, random_state=0)
    weighted = model.fit_predict(X, sample_weight=counts)
    assert_same_partition(weighted, model.fit(X.repeat(counts, axis=0)).predict(X))


def test_the_cost_is_that_of_scikit_learn():
    """On one data set either can win by several per cent, so the mean over many is compared."""
    ratios = []
    for seed in range(40):
        X, _ = make_blobs(2000, 6, centers=20, cluster_std=2.0, random_state=seed)
        ours, theirs = (
            cls(20, random_state=seed).fit(X).inertia_
            for cls in (BisectingKMeans, sklearn.cluster.BisectingKMeans)
        )
        ratios.append(ours / theirs)
    assert np.mean(ratios) < 1.01


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_no_split_has_an_empty_side(strategy, init):
    X = np.vstack([np.full((400, 2), 0.1), cloud(12, 2)])
    model = BisectingKMeans(8, bisecting_strategy=strategy, init=init, random_state=0).fit(X)
    assert np.unique(model.labels_).tolist() == list(range(8))
    with pytest.warns(UserWarning, match="13 distinct"):
        assert model.set_params(n_clusters=20).fit(X).inertia_ == 0


def test_a_tree_that_is_one_long_chain():
    X = np.c_[2.0 ** np.arange(300)]
    model = BisectingKMeans(300, random_state=0).fit(X)
    assert_array_equal(model.cluster_centers_[model.predict(X)], X)


def test_a_damaged_tree_is_refused():
    model = BisectingKMeans(4, random_state=0).fit(X := cloud(50, 2))
    model.splits_[1] = 0
    with pytest.raises(ValueError, match="splits do not form a tree"):
        model.predict(X)
