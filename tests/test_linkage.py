import itertools
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.cluster.hierarchy as scipy_tree
import scipy.sparse
import sklearn.cluster
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist, squareform
from sklearn.neighbors import kneighbors_graph

from coterie import AgglomerativeClustering, Dendrogram, distance
from coterie.datasets import make_blobs
from coterie.hierarchy import linkage, minimum_spanning_tree
from tests.estimators import cloud
from tests.support import CITIES, assert_same_partition

ANY_METRIC = ["single", "complete", "average", "weighted"]
METHODS = [*ANY_METRIC, "ward", "centroid", "median"]
each_method = pytest.mark.parametrize("method", METHODS)


def assert_same_matrix(found, expected):
    assert_array_equal(found[:, [0, 1, 3]], expected[:, [0, 1, 3]])
    assert_allclose(found[:, 2], expected[:, 2], rtol=1e-9)


def assert_merges_a_closest_pair_each_time(matrix, distances, method):
    """Replays the tree by the definition, which allows any way to settle ties."""
    n, has_centres = len(distances), method not in ANY_METRIC
    apart = np.full((2 * n - 1, 2 * n - 1), np.inf)
    apart[:n, :n] = np.where(np.eye(n), np.inf, distances ** (2 if has_centres else 1))
    sizes = np.r_[np.ones(n), matrix[:, 3]]
    for node, (a, b, height, _) in enumerate(matrix, n):
        a, b = int(a), int(b)
        cost, to_a, to_b, p, q = apart[a, b], apart[a], apart[b], sizes[a], sizes[b]
        assert cost == pytest.approx(apart.min(), abs=1e-9)
        assert height ** (2 if has_centres else 1) == pytest.approx(cost, abs=1e-9)
        apart[node] = apart[:, node] = {
            "single": np.minimum(to_a, to_b),
            "complete": np.maximum(to_a, to_b),
            "average": (p * to_a + q * to_b) / (p + q),
            "weighted": (to_a + to_b) / 2,
            "ward": ((p + sizes) * to_a + (q + sizes) * to_b - sizes * cost) / (p + q + sizes),
            "centroid": (p * to_a + q * to_b) / (p + q) - p * q * cost / (p + q) ** 2,
            "median": (to_a + to_b) / 2 - cost / 4,
        }[method]
        apart[[a, b]] = apart[:, [a, b]] = np.inf


@each_method
@pytest.mark.parametrize("shape", [(2, 1), (65, 1), (2100, 2), (900, 7), (700, 20), (600, 70)])
def test_equals_scipy_without_ties(method, shape):
    for X in (cloud(*shape), make_blobs(*shape, centers=2, random_state=0)[0]):
        expected = scipy_tree.linkage(X, method)
        assert_same_matrix(linkage(X, method), expected)
        assert_same_matrix(linkage(pdist(X), method), expected)
    assert_same_matrix(linkage(squareform(pdist(X)), method, "precomputed"), expected)


@each_method
@pytest.mark.parametrize(("seed", "width"), list(itertools.product(range(3), [1, 2, 4])))
def test_ties_and_copies_give_a_valid_tree(method, seed, width):
    X = np.random.default_rng(seed).integers(0, 5 if width > 1 else 60, (150, width))
    # With enough columns, even these few centres are kept in a tree.
    X = np.pad(X, [(0, 0), (0, 100 * (seed == 2))])
    for given in (X, pdist(X)):
        assert_merges_a_closest_pair_each_time(linkage(given, method), squareform(pdist(X)), method)


@pytest.mark.parametrize("method", ANY_METRIC)
@pytest.mark.parametrize("metric", ["cityblock", "chebyshev", "cosine", "sqeuclidean", "minkowski"])
@pytest.mark.parametrize("width", [3, 30])
def test_other_metrics_equal_scipy(method, metric, width):
    X, params = cloud(600, width), {"p": 3} if metric == "minkowski" else {}
    expected = scipy_tree.linkage(pdist(X, metric, **params), method)
    assert_allclose(linkage(X, method, metric, **params), expected, rtol=1e-8)


@pytest.mark.parametrize("method", ANY_METRIC)
def test_tables_functions_and_sparse_rows(method):
    table = pd.DataFrame(cloud(600, 2)).assign(word=list("abc") * 200)
    expected = scipy_tree.linkage(distance.pdist(table, "gower"), method)
    assert_same_matrix(linkage(table, method, "gower"), expected)
    X = cloud(80, 9) * (cloud(80, 9, seed=1) > -0.5)
    expected = scipy_tree.linkage(X, method)
    assert_same_matrix(linkage(X, method, lambda a, b: np.linalg.norm(a - b)), expected)
    assert_same_matrix(linkage(scipy.sparse.csr_array(X), method), expected)


FIVE_LETTERS = [1, 2, 2, 3, 2, 4, 3, 1, 5, 3]
FIVE_NUMBERS = [2, 6, 10, 9, 3, 9, 8, 7, 5, 4]


@pytest.mark.parametrize(
    ("distances", "method", "heights"),
    [
        (CITIES, "single", [138, 219, 255, 268, 295]),
        (CITIES, "complete", [138, 219, 400, 412, 996]),
        (CITIES, "average", [138, 219, 333.5, 347.5, 680.777778]),
        (CITIES, "weighted", [138, 219, 333.5, 347.5, 670.125]),
        (FIVE_LETTERS, "single", [1, 1, 2, 3]),
        (FIVE_LETTERS, "complete", [1, 1, 3, 5]),
        (FIVE_LETTERS, "average", [1, 1, 2.5, 3.5]),
        (FIVE_NUMBERS, "single", [2, 3, 4, 5]),
        (FIVE_NUMBERS, "complete", [2, 4, 6, 10]),
        (FIVE_NUMBERS, "average", [2, 4, 4.5, 8]),
    ],
)
def test_textbook_examples(distances, method, heights):
    assert_allclose(linkage(distances, method)[:, 2], heights)


def test_the_cities_join_in_the_textbook_order():
    tree = Dendrogram(linkage(CITIES), ["BA", "FI", "MI", "NA", "RM", "TO"])
    assert tree.to_linkage()[:, :2].tolist() == [[2, 5], [3, 4], [0, 7], [1, 8], [6, 9]]


@each_method
def test_weights_act_as_repeats(method):
    X, counts = cloud(700, 3), np.random.default_rng(0).integers(0, 4, 700)
    expected = scipy_tree.linkage(X.repeat(counts, axis=0), method)[:, 2]
    for metric, given in (("euclidean", X), ("precomputed", pdist(X))):
        model = AgglomerativeClustering(linkage=method, metric=metric)
        heights = model.fit(given, sample_weight=counts).distances_
        assert_allclose(heights[heights > 0], expected[expected > 1e-7])


@each_method
@pytest.mark.parametrize(
    "X",
    [
        np.zeros((6000, 2)),
        np.c_[np.arange(6000.0)],
        np.c_[np.arange(6000.0) ** 2],
        np.eye(300)[:, 1:],
    ],
    ids=["copies", "even", "widening", "all tied"],
)
def test_chains_and_ties_finish(method, X):
    matrix = linkage(X, method)
    assert scipy_tree.is_valid_linkage(matrix)
    assert matrix[0, 2] == pdist(X[:300]).min()


@pytest.mark.parametrize(("width", "levels"), [(2, 40), (3, 6), (5, 4), (20, 2), (2, 10**6)])
@pytest.mark.parametrize("metric", ["euclidean", "cityblock"])
def test_the_spanning_tree_is_minimal_amid_ties(width, levels, metric):
    X = np.random.default_rng(0).integers(0, levels, (1500, width))
    edges, lengths = minimum_spanning_tree(X, metric)
    assert_allclose(lengths, scipy_tree.linkage(X, "single", metric)[:, 2])
    assert_allclose(lengths, squareform(pdist(X, metric))[tuple(edges.T)])
    graph = scipy.sparse.coo_array((np.ones(1499), edges.T), (1500, 1500))
    assert scipy.sparse.csgraph.connected_components(graph)[0] == 1
    assert_array_equal(minimum_spanning_tree(X, metric, n_jobs=5)[0], edges)


@pytest.mark.parametrize(("width", "distinct"), [(2, 1), (2, 30), (20, 30), (20, 700)])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_the_spanning_tree_joins_copies(width, distinct, metric):
    X = np.random.default_rng(0).choice(cloud(distinct, width), 1000)
    edges, lengths = minimum_spanning_tree(X, metric)
    assert_allclose(lengths, scipy_tree.linkage(X, "single", metric)[:, 2], atol=1e-12)
    assert_allclose(lengths, squareform(pdist(X, metric))[tuple(edges.T)], atol=1e-12)
    graph = scipy.sparse.coo_array((np.ones(999), edges.T), (1000, 1000))
    assert scipy.sparse.csgraph.connected_components(graph)[0] == 1


def test_single_link_of_a_sparse_graph():
    X = cloud(200, 2)
    graph = kneighbors_graph(X, 30, mode="distance")
    assert_same_matrix(linkage(graph, "single", "precomputed"), scipy_tree.linkage(X))
    apart = scipy.sparse.block_diag([graph, graph])
    assert len(minimum_spanning_tree(apart, "precomputed")[0]) == 398
    with pytest.raises(ValueError, match="2 groups"):
        linkage(apart, "single", "precomputed")
    with pytest.raises(ValueError, match="sparse"):
        linkage(graph, "average", "precomputed")


@pytest.mark.parametrize("method", ["single", "complete", "average", "ward"])
@pytest.mark.parametrize("neighbours", [None, 6])
@pytest.mark.parametrize(
    "cut", [{"n_clusters": 7}, {"n_clusters": None, "distance_threshold": 0.6}]
)
def test_equals_scikit_learn(method, neighbours, cut):
    X = cloud(300, 3)
    graph = neighbours and kneighbors_graph(X, neighbours)
    settings = {"linkage": method, "connectivity": graph, "compute_distances": True, **cut}
    ours = AgglomerativeClustering(**settings).fit(X)
    theirs = sklearn.cluster.AgglomerativeClustering(compute_full_tree=True, **settings).fit(X)
    assert_allclose(ours.distances_, theirs.distances_)
    assert_array_equal(ours.children_, np.sort(theirs.children_))
    assert_same_partition(ours.labels_, theirs.labels_)
    assert (ours.n_clusters_, ours.n_leaves_) == (theirs.n_clusters_, theirs.n_leaves_)


@each_method
def test_a_complete_graph_constrains_nothing(method):
    X = cloud(60, 3)
    model = AgglomerativeClustering(linkage=method, connectivity=lambda X: np.ones((60, 60)))
    assert_same_matrix(model.fit(X).dendrogram_.to_linkage(), scipy_tree.linkage(X, method))


def test_parts_of_the_graph_are_joined_by_their_nearest_rows():
    X = np.r_[cloud(50, 2), cloud(50, 2, seed=1) + 20]
    settings = {"n_clusters": 5, "connectivity": kneighbors_graph(X, 8), "linkage": "average"}
    with pytest.warns(UserWarning, match="2 connected parts"):
        ours = AgglomerativeClustering(**settings).fit(X)
    with warnings.catch_warnings(action="ignore"):
        theirs = sklearn.cluster.AgglomerativeClustering(**settings).fit(X)
    assert ours.n_connected_components_ == 2
    assert_same_partition(ours.labels_, theirs.labels_)


def test_similarities():
    X = cloud(40, 6)
    alike = np.corrcoef(X)
    found = linkage(distance.from_similarities(alike), "average", "precomputed")
    assert_same_matrix(found, scipy_tree.linkage(X, "average", "correlation"))
    found = linkage(distance.from_similarities(X @ X.T, "gram"), "ward", "precomputed")
    assert_same_matrix(found, scipy_tree.linkage(X, "ward"))
    assert distance.from_similarities([1, 4, 2]).tolist() == [3, 0, 2]
    with pytest.raises(ValueError, match="rows 0 and 1 are more like each other"):
        distance.from_similarities([[0, 5], [5, 0]], "gram")
    with pytest.raises(ValueError, match="similarities"):
        linkage(alike.clip(0), "average", "precomputed")


@pytest.mark.parametrize("method", ["complete", "average", "weighted", "ward"])
@pytest.mark.parametrize("seed", range(3))
def test_ties_that_rounding_settles_by_direction(method, seed):
    distances = 1 + 1e-7 * np.random.default_rng(seed).random((100, 100))
    np.fill_diagonal(distances, 0)
    assert_allclose(linkage(distances, method, "precomputed")[:, 2], 1, rtol=1e-5)


@pytest.mark.parametrize("method", ["ward", "centroid", "median"])
def test_distances_too_small_to_square_are_refused(method):
    distances = pdist(cloud(20, 2))
    found = linkage(distances * 1e-90, method)
    assert_allclose(found[:, 2] * 1e90, linkage(distances, method)[:, 2])
    with pytest.raises(ValueError, match="rescale"):
        linkage(distances * 1e-200, method)


def test_single_link_around_a_hub():
    X = cloud(100_000, 2)
    rows = np.arange(len(X))
    star = scipy.sparse.coo_array((np.ones(len(X)), (0 * rows, rows)), (len(X), len(X)))
    model = AgglomerativeClustering(linkage="single", connectivity=star).fit(X)
    assert_allclose(model.distances_, np.sort(np.linalg.norm(X[1:] - X[0], axis=1)))


def test_a_linkage_that_cannot_fit_is_refused_at_once():
    with pytest.raises(MemoryError, match=r"GB.*Ward"):
        linkage(cloud(3_000_000, 1), "average")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"linkage": "nearest"}, "linkage"),
        ({"metric": "cosine"}, "euclidean for ward"),
        ({"n_clusters": None}, "one of n_clusters"),
        ({"distance_threshold": 1}, "one of n_clusters"),
        ({"n_clusters": None, "distance_threshold": np.nan}, "distance_threshold"),
        ({"connectivity": np.ones((3, 3))}, r"connectivity has shape \(3, 3\)"),
        ({"metric": lambda a, b: np.inf, "linkage": "average"}, "infinite"),
        ({"metric": lambda a, b: np.inf, "linkage": "single"}, "infinite"),
    ],
)
def test_bad_settings_are_named(settings, cause):
    with pytest.raises(ValueError, match=cause):
        AgglomerativeClustering(**settings).fit(cloud(9, 2))
