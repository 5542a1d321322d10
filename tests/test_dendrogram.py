import copy
import itertools
import pickle

import numpy as np
import pytest
import scipy.cluster.hierarchy as scipy_tree
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist, squareform
from sklearn.metrics import fowlkes_mallows_score

from coterie import BisectingKMeans, Dendrogram
from coterie.hierarchy import linkage
from tests.estimators import cloud
from tests.support import assert_same_partition

X = cloud(90, 3)
each_tree = pytest.mark.parametrize(
    "tree", [Dendrogram(linkage(X, method)) for method in ("single", "ward", "centroid")]
)


def tree_of(values, method="single", **settings):
    return Dendrogram(linkage(np.c_[values], method), **settings)


def rotated(tree, flips):
    matrix = tree.to_linkage()
    matrix[flips, :2] = matrix[flips, 1::-1]
    return Dendrogram(matrix)


def test_cuts_at_the_edges():
    tree = tree_of([2, 9, 11])
    assert [tree.cut(k).tolist() for k in (1, 2, 3)] == [[0, 0, 0], [0, 1, 1], [0, 1, 2]]
    for k in (0, 4):
        with pytest.raises(ValueError, match="n_clusters"):
            tree.cut(k)
    assert [tree.cut(height=h).max() for h in (-1, 1.9, 2, 7, np.inf)] == [2, 2, 1, 0, 0]


def test_a_cut_gives_exactly_k_clusters_amid_ties():
    tree = tree_of(np.arange(12) // 2)
    assert [len(set(tree.cut(k))) for k in range(1, 13)] == list(range(1, 13))


@each_tree
def test_cuts_equal_scipy_in_any_order_of_the_leaves(tree):
    for height in tree.heights[::7]:
        expected = scipy_tree.fcluster(tree, height, "distance")
        assert_same_partition(tree.cut(height=height), expected)
    for k, other in itertools.product([2, 9, 60], [tree.canonical(), tree.optimal(X)]):
        assert_array_equal(other.cut(k), tree.cut(k))
        if scipy_tree.is_monotonic(tree):
            assert_same_partition(tree.cut(k), scipy_tree.fcluster(tree, k, "maxclust"))


def test_the_largest_gap_and_the_least_size():
    tree = tree_of([0, 1, 2, 10, 11, 12, 22, 23, 24, 100])
    assert tree.cut(largest_gap=True).tolist() == [0] * 9 + [1]
    three = [0, 0, 0, 1, 1, 1, 2, 2, 2, -1]
    assert tree.cut(min_size=3).tolist() == tree.cut(height=5, min_size=2).tolist() == three
    assert tree.cut(2, min_size=3).tolist() == [0] * 6 + [1] * 3 + [-1]
    assert tree.cut(min_size=4).tolist() == [0] * 10
    assert tree.cut(min_size=11).tolist() == [-1] * 10
    with pytest.raises(ValueError, match="at most 3 clusters of 3 rows"):
        tree.cut(4, min_size=3)
    for rules in ({}, {"n_clusters": 2, "height": 1}):
        with pytest.raises(ValueError, match="give one of"):
            tree.cut(**rules)


@each_tree
@pytest.mark.parametrize("k", [1, 2, 5])
def test_a_cut_by_count_and_size_gives_that_many_large_clusters(tree, k):
    labels = tree.cut(k, min_size=2)
    assert len(sizes := np.bincount(labels[labels >= 0])) == k
    assert sizes.min() >= 2


@each_tree
def test_leaves_and_cophenetic_distances_equal_scipy(tree):
    assert_array_equal(tree.leaves(), scipy_tree.leaves_list(tree))
    correlation, distances = scipy_tree.cophenet(tree, pdist(X))
    assert_array_equal(tree.cophenetic(), distances)
    assert tree.cophenetic_correlation(X) == pytest.approx(correlation)
    assert tree.cophenetic_correlation(pdist(X) + 1e6) == pytest.approx(correlation)


@pytest.mark.parametrize("seed", range(12))
def test_the_optimal_order_is_the_best_of_all(seed):
    rows = np.random.default_rng(seed).integers(0, 5 if seed % 2 else 1000, (9, 2))
    tree, distances = Dendrogram(linkage(rows, "average")), squareform(pdist(rows))
    flips = map(np.array, itertools.product([False, True], repeat=8))
    orders = [tree.optimal(rows).leaves(), *(rotated(tree, some).leaves() for some in flips)]
    lengths = [distances[order[:-1], order[1:]].sum() for order in orders]
    assert lengths[0] == pytest.approx(min(lengths))


def test_the_optimal_order_is_no_longer_than_scipys():
    rows = cloud(300, 4)
    ours, theirs = (
        np.linalg.norm(np.diff(rows[scipy_tree.leaves_list(matrix)], axis=0), axis=1).sum()
        for matrix in (
            f(rows, "ward", optimal_ordering=True) for f in (linkage, scipy_tree.linkage)
        )
    )
    assert ours <= theirs + 1e-9


@each_tree
def test_rotations_are_equal_and_share_a_canonical_form(tree):
    other = rotated(tree, cloud(89, 1)[:, 0] > 0)
    assert tree.equals(other)
    assert_array_equal(other.canonical(), tree.canonical())
    assert tree.canonical().leaves()[0] == 0
    taller = Dendrogram(tree.to_linkage() * [1, 1, 2, 1])
    assert not tree.equals(taller)
    assert tree.equals(taller, heights=False)
    assert not tree.equals(Dendrogram(linkage(X, "complete")), heights=False)
    assert not tree_of([0, 1, 3]).equals(tree_of([0, 2, 3]), heights=False)
    assert not tree.equals(tree.truncate(5))


@each_tree
def test_two_trees_are_compared(tree):
    other = Dendrogram(linkage(X, "complete", "manhattan"))
    expected = np.corrcoef(tree.cophenetic(), other.cophenetic())[0, 1]
    assert tree.cophenetic_correlation(other) == pytest.approx(expected)
    expected = [fowlkes_mallows_score(tree.cut(k), other.cut(k)) for k in range(1, 90)]
    assert_allclose(tree.fowlkes_mallows(other), expected)


def test_leaves_are_matched_by_name():
    order = np.random.default_rng(0).permutation(90)
    tree, shuffled = Dendrogram(linkage(X), range(90)), Dendrogram(linkage(X[order]), order)
    assert tree.equals(shuffled)
    assert_allclose(tree.fowlkes_mallows(shuffled), 1)
    assert tree.cophenetic_correlation(shuffled) == pytest.approx(1)
    with pytest.raises(ValueError, match="different leaves"):
        tree.fowlkes_mallows(Dendrogram(linkage(X), range(1, 91)))


@each_tree
@pytest.mark.parametrize("p", [1, 2, 12, 90])
def test_a_truncated_tree_has_the_top_cuts(tree, p):
    top, groups = tree.truncate(p), tree.cut(p)
    assert_array_equal(top.sizes, np.bincount(groups))
    for k in range(1, p + 1):
        assert_same_partition(top.cut(k)[groups], tree.cut(k))


def test_newick_quotes_whatever_is_not_plain():
    tree = tree_of([0, 1, 3, 7])
    assert tree.to_newick() == "(3:4.0,(2:2.0,(0:1.0,1:1.0):1.0):2.0);"
    names = ["it's", "a_b", "(x:1,y);[é]", ""]
    assert tree.to_newick(names) == "('':4.0,('(x:1,y);[é]':2.0,('it''s':1.0,'a_b':1.0):1.0):2.0);"
    with pytest.raises(ValueError, match="names"):
        tree.to_newick("ab")


def test_one_leaf():
    tree = tree_of([5])
    assert (tree.cut(1).tolist(), tree.cut(largest_gap=True).tolist()) == ([0], [0])
    assert (tree.to_newick(), tree.coefficient(), len(tree.cophenetic())) == ("0;", 0, 0)
    assert tree.equals(tree.optimal([[5]]))
    assert np.isnan(tree.cophenetic_correlation(tree))


def test_a_chain_of_200_000_leaves():
    tree = tree_of(np.arange(200_000.0) ** 2)
    assert np.bincount(tree.cut(3)).tolist() == [199_998, 1, 1]
    assert tree.to_newick().count("(") == 199_999
    assert pickle.loads(pickle.dumps(tree)).equals(copy.deepcopy(tree).canonical())
    assert tree.fowlkes_mallows(tree).min() == pytest.approx(1)


@pytest.mark.parametrize(
    ("matrix", "cause"),
    [
        ([1, 2, 3], "shape"),
        ([[0, 2, 1, 2]], "no leaf and no earlier merge"),
        ([[0, 0.5, 1, 2]], "no leaf"),
        ([[0, np.nan, 1, 2]], "no leaf"),
        ([[0, 1, 1, 2], [1, 2, 2, 2]], "row 1 merges 1, which is already merged"),
        ([[0, 1, -1, 2]], "height -1"),
    ],
)
def test_a_bad_matrix_is_refused(matrix, cause):
    with pytest.raises(ValueError, match=cause):
        Dendrogram(matrix)


@pytest.mark.parametrize("k", [1, 2, 9])
def test_bisecting_keeps_its_tree(k):
    model = BisectingKMeans(k, random_state=0).fit(X)
    tree = model.dendrogram_
    assert_array_equal(tree.sizes, np.bincount(model.labels_))
    assert_array_equal(tree.leaves(), np.arange(k))
    for fewer in range(1, k + 1):
        expected = BisectingKMeans(fewer, random_state=0).fit_predict(X)
        assert_same_partition(tree.cut(fewer)[model.labels_], expected)
