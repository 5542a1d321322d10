"""Shrinking and its clustering against plain versions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from scipy.spatial.distance import cdist
from sklearn.pipeline import make_pipeline

from coterie import KMeans, ShrinkingClustering
from coterie.metrics import adjusted_rand_score
from coterie.preprocessing import Shrinking
from tests.support import assert_same_partition, real_table


def groups(n_rows, width, seed=0, spread=0.06):
    rng = np.random.default_rng(seed)
    truth = rng.integers(4, size=n_rows)
    return rng.uniform(size=(4, width))[truth] + rng.normal(0, spread, (n_rows, width)), truth


def unit(X):
    return (X - X.min(axis=0)) / np.ptp(X, axis=0)


def naive_cells(U, side, is_offset):
    """Each row's cell, and which cells touch."""
    at = np.floor(U * side + is_offset / 2 + 1e-7).clip(0, side - 1 + is_offset)
    cells, of_row = np.unique(at, axis=0, return_inverse=True)
    return of_row.ravel(), cdist(cells, cells, "chebyshev") == 1


def naive_shrink(U, weights, side, least, rounds):
    for index in range(rounds):
        of_row, touches = naive_cells(U, side, index % 2)
        counts = np.bincount(of_row, weights)
        sums = np.column_stack([np.bincount(of_row, weights * column) for column in U.T])
        touches &= np.outer(counts >= least, counts >= least)
        around = touches @ counts
        moves = touches @ sums / np.maximum(around, 1)[:, None] - sums / counts[:, None]
        moves[(around <= counts) | (np.linalg.norm(moves, axis=1) < 0.5 / side)] = 0
        U = U + moves[of_row]
    return U


def naive_clusters(U, scales, least):
    tree, candidates = minimum_spanning_tree(cdist(U, U)).tocoo(), []
    for side in scales:
        of_row, touches = naive_cells(naive_shrink(U, np.ones(len(U)), side, 0, 4), side, 0)
        labels = connected_components(touches)[1][of_row]
        found = [labels == label for label in np.flatnonzero(np.bincount(labels) >= least)]
        candidates += found if len(found) > 1 else []

    def support(rows):
        return sum(((rows & other).sum() / (rows | other).sum()) ** 4 for other in candidates)

    labels, compactness = np.full(len(U), -1), []
    for rows in sorted(candidates, key=support, reverse=True):
        a, b = rows[tree.row], rows[tree.col]
        ratio = tree.data[a ^ b].mean() / tree.data[a & b].mean()
        if ratio > 1 and (labels[rows] < 0).all():
            labels[rows] = len(compactness)
            compactness.append(ratio)
    return labels, compactness


def test_a_worked_example():
    X = np.array([[0.05], [0.14], [0.15], [0.16], [0.95]])
    model = Shrinking(10, max_iter=1, bounds=[(0, 1)])
    moved = model.fit_transform(X)
    assert moved[0, 0] == pytest.approx(0.15)
    assert_array_equal(moved[1:], X[1:])
    assert_allclose(model.movement_, [0.2])


def test_three_gaussians_shrink_and_stay_apart():
    centres = np.array([[0.25, 0.25], [0.75, 0.3], [0.5, 0.75]])[:, None]
    X = centres + np.random.default_rng(0).normal(0, 0.07, (3, 200, 2))
    model = Shrinking(10, min_cell_weight=2, bounds=[(0, 1)] * 2)
    moved = model.fit_transform(X.reshape(-1, 2)).reshape(X.shape)
    assert 0.03 < moved.std(axis=1).mean() < 0.04
    assert_allclose(moved.mean(axis=1), centres[:, 0], atol=0.03)


@pytest.mark.parametrize("least", [0, 3])
@pytest.mark.parametrize(
    ("width", "side"), [(1, 40), (2, 25), (3, 12), (5, 9), (4, 90), (16, 6), (70, 4)]
)
def test_rows_move_as_in_the_plain_version(width, side, least):
    X, _ = groups(900, width, seed=width, spread=0.01 if side == 90 else 0.06)
    X = np.vstack([X, X[:100]])
    weights = np.random.default_rng(0).integers(1, 4, len(X)).astype(float)
    model = Shrinking(side, min_cell_weight=least, max_iter=4, tol=0)
    moved = model.fit_transform(X, sample_weight=weights)
    expected = naive_shrink(unit(X), weights, side, least, 4)
    assert_allclose(moved, X.min(axis=0) + expected * np.ptp(X, axis=0), atol=1e-9)
    assert model.movement_[0] > 0
    assert_array_equal(model.transform(X), moved)


def test_searches_by_masks_equal_those_of_the_trie_among_many_cells():
    X = np.random.default_rng(0).random((12_000, 6))
    model = Shrinking(9, max_iter=2, min_move=0.1)
    moved = model.fit_transform(X)
    few = np.vstack([model.transform(X[at : at + 20]) for at in range(0, 400, 20)])
    assert_array_equal(few, moved[:400])
    assert (few != X[:400]).any(axis=1).mean() > 0.9


def test_a_round_moves_whole_cells_and_not_far():
    U = unit(groups(2000, 3)[0])
    moves = Shrinking(8, max_iter=1).fit_transform(U) - U
    of_row, _ = naive_cells(U, 8, 0)
    first = np.unique(of_row, return_index=True)[1]
    assert_allclose(moves, moves[first[of_row]], atol=1e-12)
    assert 0 < np.linalg.norm(moves, axis=1).max() <= 2 * 3**0.5 / 8


def test_it_stops_after_a_still_round_on_each_grid():
    model = Shrinking(10, max_iter=100).fit(groups(2000, 2)[0])
    is_still = model.movement_ < 0.01
    assert np.flatnonzero(is_still[1:] & is_still[:-1]).tolist() == [model.n_iter_ - 2]


def test_order_and_units_change_nothing():
    X, units = groups(2000, 2)[0], np.array([1e-30, 3e40])
    moved, labels = Shrinking().fit_transform(X), ShrinkingClustering().fit_predict(X)
    assert_allclose(Shrinking().fit_transform(X[::-1] * units)[::-1] / units, moved, atol=1e-9)
    assert_same_partition(ShrinkingClustering().fit_predict(X[::-1] * units)[::-1], labels)


@pytest.mark.parametrize("width", [2, 16, 100])
def test_new_rows_shrink_too_in_a_pipeline(width):
    X, truth = groups(3000, width, seed=3, spread=0.04)
    pipeline = make_pipeline(Shrinking(), KMeans(4, n_init=5, random_state=0)).fit(X[:2000])
    new, truth = X[2000:], truth[2000:]
    moved = pipeline[0].transform(new)
    for group in range(4):
        assert moved[truth == group].var(axis=0).sum() < 0.8 * new[truth == group].var(axis=0).sum()
    unshrunk = KMeans(4, n_init=5, random_state=0).fit(X[:2000]).predict(new)
    score = adjusted_rand_score(truth, pipeline.predict(new))
    assert score > adjusted_rand_score(truth, unshrunk) - 0.05
    assert_array_equal(pipeline[0].transform(new + 50), new + 50)


@pytest.mark.parametrize(("width", "seed"), [(1, 0), (2, 1), (2, 2), (3, 3), (8, 4)])
def test_clusters_are_those_of_the_plain_version(width, seed):
    X, scales = groups(500, width, seed)[0], [5, 7, 10, 14, 20]
    model = ShrinkingClustering(scales, min_cluster_size=8, max_iter=4, tol=0).fit(X)
    labels, compactness = naive_clusters(unit(X), scales, 8)
    assert len(compactness) > 1
    assert_same_partition(model.labels_, labels)
    assert_allclose(np.sort(model.compactness_), np.sort(compactness))
    assert set(model.cluster_scales_) <= set(scales)


def test_without_two_candidates_the_largest_is_taken():
    model = ShrinkingClustering(5).fit([[0], [1], [2], [3], [4], [5], [100]])
    assert model.labels_.tolist() == [0] * 6 + [-1]
    assert np.isnan(model.compactness_).all()
    assert model.predict([[1.5], [99]]).tolist() == [0, -1]
    assert ShrinkingClustering().fit_predict([[0], [1]]).tolist() == [-1, -1]


@pytest.mark.parametrize("width", [30, 200])
def test_clusters_on_many_columns(width):
    X, truth = groups(1000, width, spread=0.02)
    assert adjusted_rand_score(truth, ShrinkingClustering().fit_predict(X)) > 0.95


@pytest.mark.parametrize("method", [Shrinking, ShrinkingClustering])
@pytest.mark.parametrize(
    "params",
    [
        *({"n_cells": value} for value in (0, 2.5, "many", [], 2**40)),
        {"min_cell_weight": -1},
        {"min_move": np.nan},
        {"bounds": [(7, 8)] * 2},
        {"bounds": [(0, 1)]},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(method, params):
    with pytest.raises((ValueError, TypeError), match=next(iter(params))):
        method(**params).fit([[0, 0], [1, 1]])


@pytest.mark.parametrize("name", ["aggregation", "a3", "hepta", "r15", "s1", "unbalance"])
def test_shapes_at_the_defaults(name):
    rows = real_table(f"shapes/{name}").to_numpy()
    labels = ShrinkingClustering().fit_predict(rows[:, :-1])
    assert adjusted_rand_score(rows[:, -1].astype(int), labels) > 0.9


@pytest.mark.parametrize("step", [1, 2])
def test_rounded_values_are_not_each_a_cluster(step):
    truth = np.arange(6000) % 3
    noise = np.random.default_rng(0).normal(size=(6000, 2))
    X = ((np.array([[0, 0], [12, 0], [6, 12]])[truth] + noise) / step).round()
    assert adjusted_rand_score(truth, ShrinkingClustering().fit_predict(X)) > 0.98
