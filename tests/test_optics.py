"""OPTICS against a naive reference and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn.cluster
from numpy.testing import assert_allclose, assert_array_equal

from coterie import DBSCAN, OPTICS, datasets
from coterie.distance import pairwise
from coterie.metrics import adjusted_rand_score
from tests.support import assert_same_fit, assert_same_partition, real


def naive(distances, min_samples, max_eps=np.inf, weights=None):
    """The ordering, reachabilities, core distances and predecessors, from every distance."""
    n = len(distances)
    nearest = distances.argsort(axis=1)
    held = (np.ones(n) if weights is None else weights)[nearest].cumsum(axis=1)
    cores = distances[np.arange(n), nearest[np.arange(n), (held < min_samples).sum(axis=1)]]
    cores[cores > max_eps] = np.inf
    order, reach, sources, waits = [], np.full(n, np.inf), np.full(n, -1), np.ones(n, bool)
    for _ in range(n):
        row = np.flatnonzero(waits)[reach[waits].argmin()]
        order.append(row)
        waits[row] = False
        offers = np.maximum(distances[row], cores[row])
        better = waits & (offers < reach) & (offers <= max_eps)
        reach[better], sources[better] = offers[better], row
    return order, reach, cores, sources


def assert_is(model, expected):
    order, reach, cores, sources = expected
    assert_array_equal(model.ordering_, order)
    assert_array_equal(model.predecessor_, sources)
    assert_allclose(model.reachability_, reach, rtol=1e-12)
    assert_allclose(model.core_distances_, cores, rtol=1e-12)


def groups(n_rows, width, seed):
    """Groups of differing density, far enough apart to leave sources asleep."""
    rng = np.random.default_rng(seed)
    group = rng.integers(6, size=n_rows)
    spread = 2 ** rng.uniform(-1, 2, (6, 1))
    return rng.normal(0, 12, (6, width))[group] + spread[group] * rng.normal(size=(n_rows, width))


@pytest.mark.filterwarnings("ignore:no row is reached")
@pytest.mark.parametrize("width", [1, 2, 3, 8, 11, 20])
@pytest.mark.parametrize("seed", range(12))
def test_equals_the_naive_order_with_ties_copies_weights_and_limits(width, seed):
    rng = np.random.default_rng([seed, width])
    n = [7, 64, 65, 450, 900, 1400][seed % 6]
    X = (groups(n, width, seed) * rng.choice([0.2, 1, 50])).round()
    X = X[rng.integers(n, size=n)] if seed % 4 == 1 else X
    metric = rng.choice(["euclidean", "manhattan", "chebyshev", "sqeuclidean"])
    distances = pairwise(X, metric=metric)
    weights = rng.integers(0, 4, n) + (np.arange(n) < 7) if rng.random() < 0.4 else None
    min_samples = min(n, int(rng.choice([2, 3, 5, 20, 130])))
    max_eps = np.inf if rng.random() < 0.6 else np.floor(np.quantile(distances, 0.05))
    model = OPTICS(min_samples=min_samples, max_eps=max_eps, metric=metric)
    model.fit(X, sample_weight=weights)
    assert_is(model, naive(distances, min_samples, max_eps, weights))


@pytest.mark.parametrize("width", [2, 3, 7])
def test_equals_the_naive_order_in_a_deep_tree(width):
    X = np.random.default_rng(0).standard_t(3, (4200, width))
    assert_is(OPTICS().fit(X), naive(pairwise(X), 5))


def test_a_tie_at_the_core_distance_survives_the_root():
    """Here scikit-learn rounds one distance in two ways, and swaps three rows."""
    X = groups(400, 2, 3)
    assert_is(
        OPTICS(min_samples=12, p=3).fit(X), naive((abs(X[:, None] - X) ** 3).sum(2) ** (1 / 3), 12)
    )


@pytest.mark.parametrize(
    ("metric", "width"),
    [("cosine", 4), ("cosine", 40), ("correlation", 6), ("great_circle", 2), ("gower", 3)],
)
def test_other_metrics(metric, width):
    X = groups(700, width, 1)
    assert_is(OPTICS(metric=metric).fit(X), naive(pairwise(X, metric=metric), 5))


@pytest.mark.parametrize("metric", ["gower", "hamming"])
def test_a_table_with_words_and_blanks(metric):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({name: rng.choice(list("uvwxy"), 900) for name in "abc"})
    table["size"] = np.where(rng.random(900) < 0.1, np.nan, rng.integers(9, size=900))
    assert_is(OPTICS(metric=metric).fit(table), naive(pairwise(table, metric=metric), 5))


def test_every_form_of_the_same_distances():
    X = groups(200, 3, 2).round()
    distances = pairwise(X)
    expected = naive(distances, 5)
    assert_is(OPTICS(metric="precomputed").fit(distances), expected)
    assert_is(OPTICS(metric="precomputed").fit(distances[np.triu_indices(200, 1)]), expected)
    assert_is(OPTICS().fit(scipy.sparse.csr_array(X)), expected)
    assert_is(OPTICS(metric=lambda a, b: ((a - b) ** 2).sum() ** 0.5).fit(X), expected)
    stored = np.nonzero(distances <= 4)
    graph = scipy.sparse.csr_array((distances[stored], stored), distances.shape)
    assert_is(OPTICS(metric="precomputed").fit(graph), naive(distances, 5, 4))


def test_a_row_counts_itself():
    model = OPTICS(min_samples=2).fit([[0], [1], [3], [7]])
    assert model.core_distances_.tolist() == [1, 1, 2, 4]


def test_groups_and_a_loner_beyond_max_eps():
    X = np.array([0, 100, 200, 1, 101, 201, 500, 2, 102, 202])[:, None]
    model = OPTICS(min_samples=3, max_eps=5, cluster_method="dbscan").fit(X)
    assert_is(model, naive(pairwise(X), 3, 5))
    assert model.labels_.tolist() == [0, 1, 2, 0, 1, 2, -1, 0, 1, 2]


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"min_samples": 0.03, "min_cluster_size": 0.1, "xi": 0.02},
        {"max_eps": 1.5, "predecessor_correction": False, "p": 1},
        {"cluster_method": "dbscan", "eps": 1.0},
    ],
    ids=str,
)
def test_agrees_with_scikit_learn(params):
    X = groups(400, 2, 3)
    params = {"min_samples": 5} | params
    ours, theirs = OPTICS(**params).fit(X), sklearn.cluster.OPTICS(**params).fit(X)
    assert_is(
        ours, (theirs.ordering_, theirs.reachability_, theirs.core_distances_, theirs.predecessor_)
    )
    assert theirs.labels_.max() > 1
    assert_array_equal(ours.labels_, theirs.labels_)
    assert_array_equal(*(getattr(model, "cluster_hierarchy_", None) for model in (ours, theirs)))
    assert set(theirs.get_params()) <= set(ours.get_params())


@pytest.mark.filterwarnings("ignore:divide by zero")
@pytest.mark.parametrize("seed", range(12))
def test_extractions_are_those_of_scikit_learn_on_plots_with_ties_zeros_and_gaps(seed):
    X, min_samples = groups(500, 2, seed), 2 + seed % 5
    max_eps = 2 if seed % 3 == 0 else np.inf
    model = OPTICS(min_samples=min_samples, max_eps=max_eps).fit(X.round() if seed % 2 else X)
    plot = {"reachability": model.reachability_, "ordering": model.ordering_}
    for xi, size, corrects in [(0, 2, True), (0.01, 9, True), (0.1, 0.1, False), (0.3, 3, True)]:
        settings = {"xi": xi, "min_cluster_size": size, "predecessor_correction": corrects}
        expected = sklearn.cluster.cluster_optics_xi(
            **plot, **settings, predecessor=model.predecessor_, min_samples=min_samples
        )
        labels, hierarchy = model.extract_xi(**settings)
        assert_array_equal(labels, expected[0])
        assert hierarchy.tolist() == expected[1].tolist()
    for eps in (0, 0.5, 1, 2):
        expected = sklearn.cluster.cluster_optics_dbscan(
            **plot, core_distances=model.core_distances_, eps=eps
        )
        assert_array_equal(model.extract_dbscan(eps), expected)


def test_extraction_equals_a_refit_and_changes_nothing():
    X = groups(600, 2, 4)
    model = OPTICS().fit(X)
    labels, hierarchy = model.extract_xi(0.2, min_cluster_size=20)
    refit = OPTICS(xi=0.2, min_cluster_size=20).fit(X)
    assert_array_equal(labels, refit.labels_)
    assert_array_equal(hierarchy, refit.cluster_hierarchy_)
    assert_array_equal(model.set_params(xi=0.9).extract_xi()[0], model.labels_)
    assert_same_fit(model, OPTICS().fit(X))
    model.set_params(cluster_method="dbscan").fit(X)
    assert not hasattr(model, "cluster_hierarchy_")
    assert not model.labels_.any()


@pytest.mark.parametrize("eps", [0.3, 1, 3])
def test_a_cut_has_the_cores_of_dbscan(eps):
    X, weights = groups(3000, 2, 5), np.random.default_rng(0).uniform(0, 2, 3000)
    model, dbscan = OPTICS().fit(X, None, weights), DBSCAN(eps).fit(X, None, weights)
    cores, labels = dbscan.core_sample_indices_, model.extract_dbscan(eps)
    assert_array_equal(np.flatnonzero(model.core_distances_ <= eps), cores)
    assert_same_partition(labels[cores], dbscan.labels_[cores])
    assert (labels[dbscan.noise_sample_indices_] == -1).all()


def test_the_size_of_a_cluster_is_its_weight():
    X = np.array([0, 1, 2, 3, 50, 51, 52, 53])[:, None]
    model = OPTICS(min_samples=2, min_cluster_size=5)
    assert model.fit(X).labels_.tolist() == [0] * 8
    weights = [1] * 4 + [1.5] * 4
    assert model.fit(X, sample_weight=weights).labels_.tolist() == [-1] * 4 + [0] * 4


@pytest.mark.parametrize("width", [2, 20])
def test_heavy_copies_are_taken_in_the_order_of_their_rows(width):
    group = np.random.default_rng(0).integers(3, size=60_000)
    group[0] = 0
    model = OPTICS().fit(np.repeat(group[:, None] * 1.0, width, axis=1))
    assert_array_equal(model.ordering_, group.argsort(kind="stable"))
    assert_array_equal(model.labels_, group)


@pytest.mark.parametrize("scale", [2.0**-70, 2.0**70])
def test_units_change_nothing(scale):
    X, _ = datasets.make_moons(500, noise=0.05, random_state=0)
    assert_array_equal(OPTICS().fit_predict(X * scale), OPTICS().fit_predict(X))


def test_predict_from_precomputed_distances():
    X, new = groups(300, 2, 6), groups(300, 2, 6) + 0.3
    expected = OPTICS().fit(X).predict(new)
    assert expected.min() == -1 < expected.max()
    model = OPTICS(metric="precomputed").fit(pairwise(X))
    assert_array_equal(model.predict(pairwise(new, X)), expected)


def test_a_radius_that_reaches_nothing_warns():
    with pytest.warns(UserWarning, match="raise max_eps"):
        model = OPTICS(max_eps=1e-9).fit(groups(50, 2, 0))
    assert (model.labels_ == -1).all()
    assert model.cluster_hierarchy_.shape == (0, 2)


@pytest.mark.parametrize(
    "params",
    [
        {"min_samples": 1},
        {"min_samples": 2.5},
        {"min_samples": 51},
        {"min_cluster_size": -0.1},
        {"max_eps": np.nan},
        {"xi": 1},
        {"cluster_method": "leaf"},
        {"eps": 2, "max_eps": 1, "cluster_method": "dbscan"},
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(params):
    with pytest.raises(ValueError, match=f"^{next(iter(params))} is"):
        OPTICS(**params).fit(groups(50, 2, 0))


def test_no_cut_above_max_eps():
    with pytest.raises(ValueError, match="at most max_eps"):
        OPTICS(max_eps=3).fit(groups(50, 2, 0)).extract_dbscan(4)


def test_the_tree_and_the_lists_agree_on_many_rows():
    X = (groups(66_000, 4, 0) * 4).round()
    # A constant column changes no distance, but makes the rows too wide for the tree.
    wide = OPTICS().fit(np.insert(X, 4, 0, axis=1))
    model = OPTICS().fit(X)
    assert_array_equal(model.ordering_, wide.ordering_)
    assert_array_equal(model.predecessor_, wide.predecessor_)


@pytest.mark.parametrize("scale", [1e-30, 1e30])
@pytest.mark.parametrize("name", ["aggregation", "r15", "unbalance", "chameleon_t5_8k"])
def test_the_defaults_find_whole_clusters(name, scale):
    rows = real(f"shapes/{name}", 3)
    scored, labels = rows[:, 2] >= 0, OPTICS().fit_predict(rows[:, :2] * scale)
    assert adjusted_rand_score(rows[scored, 2], labels[scored]) > 0.85
