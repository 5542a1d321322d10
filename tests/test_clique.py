"""CLIQUE against brute force over every subspace, and its descriptions, labels and limits."""

import itertools
import math

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import ndimage

from coterie import CLIQUE
from coterie.metrics import adjusted_rand_score
from tests.support import assert_same_partition, real_table


def codes_of(X, intervals):
    low, high = X.min(axis=0), X.max(axis=0)
    return np.minimum((X - low) * intervals / (high - low), intervals - 1).astype(int)


def brute_force(X, intervals, threshold, weights=None):
    """(columns, units) -> rows, from the whole grid of each subspace."""
    codes, found = codes_of(X, intervals), {}
    for width in range(1, X.shape[1] + 1):
        for columns in itertools.combinations(range(X.shape[1]), width):
            cells, totals = tuple(codes[:, columns].T), np.zeros((intervals,) * width)
            np.add.at(totals, cells, 1 if weights is None else weights)
            parts, count = ndimage.label(totals / totals.sum() > threshold)
            for part in range(1, count + 1):
                units = frozenset(map(tuple, np.argwhere(parts == part).tolist()))
                found[columns, units] = parts[cells] == part
    return found


def naive_labels(clusters, intervals, weights, width):
    """The documented rule, on the result of `brute_force`."""
    mass = {cluster: weights[rows].sum() for cluster, rows in clusters.items()}

    def lift(*parts):
        volume = sum(len(units) for _, units in parts) / intervals ** len(parts[0][0])
        return sum(map(mass.get, parts)) / weights.sum() / volume

    def is_shadow(own):
        for added in set(range(width)) - set(own[0]):
            columns = tuple(sorted([*own[0], added]))
            parts = [
                other
                for other in clusters
                if other[0] == columns and (clusters[other] & clusters[own]).any()
            ]
            if sum(map(mass.get, parts)) > mass[own] / 2 and lift(*parts) > 1.25 * lift(own):
                return True
        return False

    labels = np.full(len(weights), -1)
    for at, own in enumerate(sorted(clusters, key=lambda c: -mass[c] * math.log(lift(c)))):
        free = clusters[own] & (labels < 0)
        is_dense = lift(own) > 2 or len(own[0]) == width
        if is_dense and weights[free].sum() > mass[own] / 2 and not is_shadow(own):
            labels[free] = at
    return labels


def key(cluster):
    return cluster.column_indices, frozenset(map(tuple, cluster.units.tolist()))


def planted(n_rows, width, boxes, seed=0):
    """Even rows, among which each of (columns, start, share) is a box 0.1 wide; and the truth."""
    rng = np.random.default_rng(seed)
    X, truth, first = rng.random((n_rows, width)), np.full(n_rows, -1), 0
    for label, (columns, start, share) in enumerate(boxes):
        rows = slice(first, first := first + int(share * n_rows))
        X[rows, columns] = start + 0.1 * X[rows, columns]
        truth[rows] = label
    return X, truth


def random_case(seed):
    rng = np.random.default_rng(seed)
    n_rows, width = rng.integers(30, 400), rng.integers(1, 6)
    X = rng.normal(size=(n_rows, width)) + 3 * rng.integers(2, size=(n_rows, width))
    weights = rng.integers(1, 5, n_rows) if seed % 3 == 0 else None
    threshold = rng.choice([0, 2 / n_rows, 0.02, 0.05, 0.2])
    return X.round() if seed % 2 else X, int(rng.integers(2, 7)), threshold, weights


def assert_equals_brute_force(X, intervals, threshold, weights):
    model = CLIQUE(intervals, density_threshold=threshold).fit(X, sample_weight=weights)
    expected = brute_force(X, intervals, threshold, weights)
    assert len(model.clusters_) == len(expected)
    assert set(map(key, model.clusters_)) == set(expected)
    subspaces = {frozenset(columns) for columns, _ in expected}
    labels = np.full(len(X), -1)
    weights = np.ones(len(X)) if weights is None else weights
    for at, cluster in enumerate(model.clusters_):
        rows = expected[key(cluster)]
        assert_array_equal(cluster.contains(X), rows)
        assert cluster.weight == weights[rows].sum()
        assert cluster.is_maximal != any(set(cluster.columns) < other for other in subspaces)
        if at < model.n_clusters_:
            labels[rows & (labels < 0)] = at
            assert weights[labels == at].sum() > cluster.weight / 2
    assert_array_equal(model.labels_, labels)
    assert_array_equal(model.predict(X), labels)
    assert_same_partition(labels, naive_labels(expected, intervals, weights, X.shape[1]))


@pytest.mark.parametrize("seed", range(30))
def test_equals_brute_force(seed):
    assert_equals_brute_force(*random_case(seed))


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize(("width", "intervals", "threshold"), [(4, 6, 0.01), (2, 60, 3e-4)])
def test_equals_brute_force_over_several_blocks(width, intervals, threshold, is_weighted):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(70_001, width)), rng.integers(1, 4, 70_001)
    assert_equals_brute_force(X, intervals, threshold, weights if is_weighted else None)


@pytest.mark.parametrize("seed", range(12))
def test_boxes_cover_exactly_and_none_can_grow_or_go(seed):
    X, intervals, threshold, _ = random_case(seed)
    model = CLIQUE(intervals, density_threshold=min(threshold, 0.05)).fit(X)
    assert model.clusters_
    for cluster in model.clusters_:
        columns, units = key(cluster)
        edges = model.edges_[list(columns)]
        boxes = [list(map(np.searchsorted, edges, box)) for box in cluster.boxes]
        covered = [set(itertools.product(*(range(*side) for side in box))) for box in boxes]
        assert set().union(*covered) == units
        for at, own in enumerate(covered):
            assert own - set().union(*covered[:at], *covered[at + 1 :])
            for step in np.vstack([np.eye(len(columns)), -np.eye(len(columns))]):
                assert not {tuple(unit + step) for unit in own} <= units


@pytest.mark.parametrize(
    ("picture", "boxes"),
    [("#.. #.. ###", [2]), (".#. ### .#.", [2]), ("#.. .#. ..#", [1, 1, 1]), ("### #.# ###", [4])],
)
def test_the_boxes_of_small_shapes(picture, boxes):
    X = np.argwhere(np.array([list(line) for line in picture.split()]) == "#")
    clusters = CLIQUE(3, density_threshold=0).fit(X).clusters_
    assert [len(cluster.boxes) for cluster in clusters if cluster.is_maximal] == boxes


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-9, 0), (1e7, -3e8), (0.1, 0)])
def test_descriptions_select_their_rows_in_the_users_names_and_units(scale, shift):
    X = np.random.default_rng(0).normal(0, 20, (500, 3)).round() * scale + shift
    table = pd.DataFrame(X.round(9), columns=["age", "net pay", "größe"])
    model = CLIQUE(7, density_threshold=0.01).fit(table)
    assert ("age", "net pay", "größe") in [cluster.columns for cluster in model.clusters_]
    for cluster in model.clusters_:
        assert_array_equal(table.eval(cluster.description), cluster.contains(table))


def test_edges_are_exact_to_the_last_bit():
    X = np.random.default_rng(0).normal(size=(100, 1))
    edges = CLIQUE(50).fit(X).edges_[0]
    assert_array_equal(codes_of(edges, 50)[:-1], np.arange(50))
    below = np.append(np.nextafter(edges[1:], -np.inf), edges[[0, -1]])
    assert_array_equal(codes_of(below, 50)[:-2], np.arange(50))


def test_a_unit_at_the_threshold_is_not_dense():
    X = np.repeat([[0], [1]], [29, 71], axis=0)
    assert [cluster.weight for cluster in CLIQUE(3, density_threshold=0.29).fit(X).clusters_] == [
        71
    ]


def best_cut(coverages):
    def bits(part):
        mean = math.ceil(np.mean(part)) if part else 0
        return sum(math.log2(abs(value) or 1) for value in [mean, *(x - mean for x in part)])

    cuts = range(len(coverages), 0, -1)
    return min((bits(coverages[:cut]) + bits(coverages[cut:]), -cut) for cut in cuts)


def test_pruning_keeps_three_of_six_known_coverages():
    coverages = [1000, 980, 950, 120, 100, 90]
    assert best_cut(coverages) == (pytest.approx(37.303, abs=1e-3), -3)
    # Each pair of columns shares one unit; elsewhere rows are spread thinly.
    pairs, rng = list(itertools.combinations(range(4), 2)), np.random.default_rng(0)
    X = rng.integers(6, 100, (sum(coverages), 4))
    for at, rows in enumerate(np.split(X, np.cumsum(coverages)[:-1])):
        rows[:, pairs[at]] = at
    X = np.vstack([X, np.zeros(4) + np.array([0, 6, 0, 0]), [6, 0, 6, 6]])
    for prune, kept in [(False, 6), (True, 3)]:
        model = CLIQUE(100, density_threshold=0.02, prune=prune).fit(X)
        found = {c.columns: c.weight for c in model.clusters_ if len(c.columns) == 2}
        assert found == dict(zip(pairs[:kept], coverages, strict=False))


@pytest.mark.parametrize("seed", range(5))
def test_pruning_equals_a_naive_search(seed):
    X = np.random.default_rng(seed).gamma([1, 2, 4, 8, 16], size=(3000, 5))
    everything, kept = brute_force(X, 6, 0.03), {(at,) for at in range(5)}
    for width in range(2, 6):
        coverage = {}
        for (columns, _), rows in everything.items():
            if len(columns) == width and set(itertools.combinations(columns, width - 1)) <= kept:
                coverage[columns] = coverage.get(columns, 0) + rows.sum()
        if ranked := sorted(coverage, key=coverage.get, reverse=True):
            kept |= set(ranked[: -best_cut([coverage[columns] for columns in ranked])[1]])
    found = set(map(key, CLIQUE(6, density_threshold=0.03, prune=True).fit(X).clusters_))
    assert found == {cluster for cluster in everything if cluster[0] in kept} != set(everything)


@pytest.mark.parametrize("share", [0.05, 0.1, 0.3])
def test_a_box_in_two_of_fifty_columns_is_found_in_little_memory(share, monkeypatch):
    monkeypatch.setenv("COTERIE_MEMORY_LIMIT", str(20_000_000))
    X, truth = planted(3000, 50, [([4, 31], 0.45, share)])
    model = CLIQUE(12).fit(X)
    assert model.clusters_[0].columns == (4, 31)
    assert (model.labels_[truth == 0] == 0).mean() > (0.99 if share > 0.05 else 0.8)
    assert (model.labels_[truth < 0] < 0).mean() > 0.95


@pytest.mark.parametrize("n_rows", [2000, 100_000])
def test_defaults_find_clusters_of_different_columns_in_any_units(n_rows):
    boxes = [([0, 1], 0.2, 0.2), ([3, 5, 7], 0.6, 0.3), ([2, 5, 8, 9], 0.1, 0.3)]
    X, truth = planted(n_rows, 12, boxes)
    model = CLIQUE().fit(X)
    assert adjusted_rand_score(truth, model.labels_) > 0.9
    assert_same_partition(CLIQUE().fit_predict(X * np.logspace(-9, 9, 12)), model.labels_)
    shares = np.full(n_rows, 2.0**-30)
    assert_array_equal(CLIQUE().fit_predict(X, sample_weight=shares), model.labels_)


def test_even_rows_are_noise():
    assert CLIQUE().fit(planted(5000, 10, [])[0]).n_clusters_ == 0


def test_a_row_in_two_clusters_takes_the_stronger():
    X, _ = planted(5000, 4, [([0, 1], 0.2, 0.3), ([2, 3], 0.6, 0.2)])
    model = CLIQUE(10, density_threshold=0.05).fit(X)
    row = [[0.25, 0.25, 0.65, 0.65]]
    assert [(c.columns, c.contains(row)[0]) for c in model.clusters_[: model.n_clusters_]] == [
        ((0, 1), True),
        ((2, 3), True),
    ]
    assert model.predict([*row, [1e6, 0.25, 0.65, 0.65]]).tolist() == [0, 1]


def test_no_dense_unit_and_no_varying_column():
    model = CLIQUE(density_threshold=0.9).fit(planted(100, 3, [])[0])
    assert (model.clusters_, set(model.labels_)) == ([], {-1})
    assert model.predict([[0, 0, 0]]).tolist() == [-1]
    (cluster,) = CLIQUE().fit(np.ones((5, 2))).clusters_
    assert (cluster.columns, cluster.description, cluster.weight) == ((), "every row", 5)


def test_an_exploding_search_names_a_setting_that_works():
    X = np.repeat([[0], [1]], 50, axis=0) * np.ones(60)
    with pytest.raises(ValueError, match=r"max_candidates is 2000000.* set max_dimensions=4"):
        CLIQUE().fit(X)
    with pytest.raises(ValueError, match="max_dimensions=2"):
        CLIQUE(max_candidates=10_000).fit(X)
    assert CLIQUE(max_candidates=10_000, max_dimensions=2).fit(X).n_clusters_ == 2


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("n_intervals", [0, 1, 4097, 2.5, "many", None]),
        ("density_threshold", [-0.1, 1, 20, np.nan, "high", None]),
        ("prune", ["yes"]),
        ("max_dimensions", [0, 1.5]),
        ("max_candidates", [0, 1, None]),
    ],
)
def test_a_bad_parameter_is_named(name, values):
    for value in values:
        with pytest.raises((TypeError, ValueError), match=name):
            CLIQUE(**{name: value}).fit([[0], [1]])


@pytest.mark.parametrize("name", ["chameleon_t4_8k", "hepta"])
def test_defaults_on_public_shapes(name):
    table = real_table(f"shapes/{name}").to_numpy()
    labels, scored = CLIQUE().fit_predict(table[:, :-1]), table[:, -1] >= 0
    assert adjusted_rand_score(table[scored, -1], labels[scored]) > 0.8


@pytest.mark.parametrize("kind", ["rounded", "copied", "heavy"])
def test_defaults_keep_clusters_of_repeated_rows_whole(kind):
    truth = np.arange(30_000 if kind == "rounded" else 900) % 3
    X = np.random.default_rng(0).normal(np.array([[0, 0], [10, 0], [5, 9]])[truth])
    fitted = {"rounded": X.round(), "copied": X.repeat(100, axis=0), "heavy": X}[kind]
    weights = np.full(len(X), 1000) if kind == "heavy" else None
    labels = CLIQUE().fit(fitted, sample_weight=weights).predict(X)
    assert all((labels[truth == blob] >= 0).mean() > 0.9 for blob in range(3))
    assert np.sort(np.bincount(labels[labels >= 0]))[-3:].sum() > 0.9 * len(X)
