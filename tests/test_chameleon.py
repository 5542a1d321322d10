"""Chameleon against a dense reference, worked values, and the data sets of its authors."""

import itertools

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist, pdist

from coterie import Chameleon
from coterie.distance import pairwise
from coterie.metrics import adjusted_rand_score
from tests.estimators import blobs, cloud
from tests.support import assert_same_partition, real

each_criterion = pytest.mark.parametrize("criterion", ["chameleon", "chameleon2"])


def naive_graph(D, k, mutual, part_size):
    """The weights, as a dense matrix."""
    rows = np.arange(len(D))[:, None]
    nearest = np.argsort(D + np.diag(np.full(len(D), np.inf)), axis=1, kind="stable")[:, :k]
    lists = np.zeros(D.shape, bool)
    lists[rows, nearest] = True
    if mutual:
        groups = connected_components(lists & lists.T)[1]
        lists &= lists.T | (np.bincount(groups)[groups] < max(k, part_size))[:, None]
    usual = np.quantile(D[rows[:, 0], nearest[:, k // 2]], 0.5, method="lower")
    return (lists | lists.T) / (0.1 + D / usual)


def edges(W, a, b):
    return (block := W[np.ix_(a, b)])[block > 0]


def best_cut(W, rows):
    sizes = range(-(-len(rows) // 4), len(rows) // 2 + 1)
    sides = (side for size in sizes for side in itertools.combinations(rows, size))
    return min((edges(W, side, sorted({*rows} - {*side})) for side in sides), key=np.sum)


def first_score(W, a, b, alpha, beta):
    cuts, between = [best_cut(W, a), best_cut(W, b)], edges(W, a, b)
    usual = np.average([cut.mean() for cut in cuts], weights=[len(a), len(b)])
    return 2 * between.sum() / np.hstack(cuts).sum() * (between.mean() / usual) ** alpha


def second_score(W, a, b, alpha, beta):
    inner, between = [edges(W, a, a), edges(W, b, b)], edges(W, a, b)
    low, high = sorted(each.mean() for each in inner)
    connectivity = len(between) / (min(map(len, inner)) / 2) * (low / high) ** beta
    return connectivity * (between.mean() / np.hstack(inner).mean()) ** alpha


def naive_merges(W, parts, score, alpha, beta):
    """Yields the score of each merge, and the labels after it."""

    def rank(pair):
        a, b = (np.flatnonzero(labels == label) for label in pair)
        if min(len(a), len(b)) == 1:
            return np.inf, edges(W, a, b).mean()
        return score(W, a, b, alpha, beta), 0

    labels = parts.copy()
    while pairs := {(a, b) for a, b in labels[np.argwhere(W)].tolist() if a < b}:
        best = max(sorted(pairs), key=rank)
        found = rank(best)[0]
        labels[labels == best[1]] = best[0]
        yield found, labels.copy()


@pytest.mark.parametrize("mutual", [True, False])
@pytest.mark.parametrize(
    ("width", "metric", "k", "alpha", "beta"),
    [(2, "euclidean", 7, 2, 1), (3, "cityblock", 4, 1, 3), (20, "euclidean", 9, 0.5, 0)],
)
def test_the_second_criterion_equals_the_naive_one(mutual, width, metric, k, alpha, beta):
    X = cloud(200, width)
    params = {"mutual": mutual, "metric": metric, "alpha": alpha, "beta": beta}
    model = Chameleon(n_neighbors=k, part_size=14, **params).fit(X)
    W = naive_graph(cdist(X, X, metric), k, mutual, 14)
    assert model.n_connected_components_ == connected_components(W)[0]
    assert np.bincount(model.parts_).max() <= 14
    same_part = model.parts_[:, None] == model.parts_
    assert_same_partition(connected_components(W * same_part)[1], model.parts_)

    merges = list(naive_merges(W, model.parts_, second_score, alpha, beta))
    assert len(merges) == model.dendrogram_.n_leaves - model.n_connected_components_
    for found, (score, labels) in zip(model.merge_scores_, merges, strict=False):
        assert found == pytest.approx(score, rel=1e-4)
        cut = model.dendrogram_.cut(n_clusters=len(set(labels)))
        assert_same_partition(cut[model.parts_], labels)
    assert_same_partition(model.dendrogram_.cut(n_clusters=2)[model.parts_], model.labels_)


def test_the_first_criterion_equals_the_naive_one_with_the_best_cuts():
    agreed = 0
    for seed in range(20):
        X = cloud(14, 2, seed)
        model = Chameleon(n_neighbors=5, mutual=False, part_size=4, criterion="chameleon", alpha=2)
        W = naive_graph(cdist(X, X), 5, mutual=False, part_size=4)
        scores = [score for score, _ in naive_merges(W, model.fit(X).parts_, first_score, 2, 1)]
        agreed += np.allclose(model.merge_scores_[: len(scores)], scores, rtol=1e-4)
    assert agreed >= 18  # the bisection is a heuristic


@pytest.mark.parametrize(("criterion", "score"), [("chameleon", 0.0625), ("chameleon2", 1 / 12)])
def test_two_triangles_joined_by_an_edge_of_half_their_weight(criterion, score):
    D = np.kron(np.eye(2), 1 - np.eye(3))
    D[2, 3] = D[3, 2] = 2.1
    params = {"n_neighbors": 3, "part_size": 3, "alpha": 2, "beta": 1, "metric": "precomputed"}
    model = Chameleon(1, criterion=criterion, **params).fit(scipy.sparse.csr_array(D))
    assert model.parts_.tolist() == [0, 0, 0, 1, 1, 1]
    assert_allclose(model.merge_scores_, [score], rtol=1e-5)


@each_criterion
@pytest.mark.parametrize("scale", [2.0**-300, 2.0**300])
def test_units_change_no_score(criterion, scale):
    X = cloud(600, 2)
    plain, scaled = (Chameleon(criterion=criterion).fit(rows) for rows in (X, X * scale))
    assert_array_equal(scaled.merge_scores_, plain.merge_scores_)


def test_one_far_row_changes_little():
    X = real("shapes/chameleon_t8_8k", 2)
    labels = Chameleon(8).fit_predict(np.vstack([X, [1e60, 0]]))
    assert adjusted_rand_score(labels[:-1], Chameleon(8).fit_predict(X)) > 0.9


def test_spare_components_are_joined_by_least_distance():
    X = np.repeat(100 * cloud(9, 2), 20, axis=0) + cloud(180, 2) / 100
    model = Chameleon(3, n_neighbors=8, mutual=False).fit(X)
    assert model.n_connected_components_ == 9
    assert not model.merge_scores_[-8:].any()
    assert_same_partition(model.labels_, fcluster(linkage(X, "single"), 3, "maxclust"))


def test_a_sparse_graph_without_edges_still_gives_the_clusters_asked_for():
    model = Chameleon(2, metric="precomputed").fit(scipy.sparse.csr_array((5, 5)))
    assert (model.n_connected_components_, len(set(model.labels_))) == (5, 2)


def test_a_metric_that_finds_nothing_near_is_refused():
    with pytest.raises(ValueError, match="infinite distance"):
        Chameleon(2, metric=lambda a, b: np.inf).fit(cloud(5, 2))


@each_criterion
def test_every_way_to_give_the_distances_has_one_result(criterion):
    X = np.random.default_rng(0).integers(0, 25, (400, 2)).astype(float)  # ties and copies
    expected = Chameleon(4, metric="manhattan", criterion=criterion).fit(X)
    D = cdist(X, X, "cityblock")
    given = [(D, "precomputed"), (pdist(X, "cityblock"), "precomputed")]
    for data, metric in [*given, (X, lambda a, b: abs(a[0] - b[0]) + abs(a[1] - b[1]))]:
        model = Chameleon(4, metric=metric, criterion=criterion).fit(data)
        assert_array_equal(model.parts_, expected.parts_)
        assert_array_equal(model.labels_, expected.labels_)
        assert_array_equal(model.predict(D if metric == "precomputed" else X), model.labels_)


def test_a_row_with_blanks_that_matches_all_others_is_no_copy_of_them():
    X = blobs(150, 2)
    table = pd.DataFrame({"size": X[:, 0], "colour": (X[:, 1] // 4).astype(str), "kind": "a"})
    assert_same_partition(
        Chameleon(3, metric="gower", mutual=False).fit_predict(table), X[:, 1] // 4
    )
    table.loc[0, ["size", "colour"]] = None
    model = Chameleon(3, metric="gower", part_size=1).fit(table)
    assert model.dendrogram_.n_leaves == len(table.drop_duplicates())
    given = Chameleon(3, metric="precomputed", part_size=1).fit(pairwise(table, metric="gower"))
    assert_array_equal(given.labels_, model.labels_)


def test_copies_are_one_vertex_however_many():
    X = cloud(300, 2)
    rows = np.r_[np.arange(300), np.random.default_rng(0).integers(0, 3, 300_000)]
    model, plain = (Chameleon(5, n_neighbors=9).fit(data) for data in (X[rows], X))
    assert_array_equal(model.parts_, plain.parts_[rows])
    assert_array_equal(model.labels_, plain.labels_[rows])


@pytest.mark.parametrize(
    ("name", "values"),
    {
        "n_neighbors": [0, 1.5, "auto"],
        "part_size": [0, 0.1],
        "mutual": ["no"],
        "criterion": ["best", 2],
        "alpha": [-1, np.nan, np.inf],
        "beta": [-1, np.nan, None],
    }.items(),
)
def test_a_bad_parameter_is_named(name, values):
    for value in values:
        with pytest.raises((ValueError, TypeError), match=name):
            Chameleon(3, **{name: value}).fit(blobs())


@pytest.mark.parametrize("name", ["t4_8k", "t5_8k", "t7_10k", "t8_8k"])
@pytest.mark.parametrize("seed", [None, 0, 1, 2])
def test_the_shapes_of_the_authors_in_any_order(name, seed):
    table = real(f"shapes/chameleon_{name}", 3)
    table = table if seed is None else np.random.default_rng(seed).permutation(table)
    truth = table[:, 2].astype(int)
    labels = Chameleon(truth.max()).fit_predict(table[:, :2])
    assert adjusted_rand_score(truth[truth >= 0], labels[truth >= 0]) >= 0.85
