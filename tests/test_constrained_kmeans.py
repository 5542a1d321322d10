"""ConstrainedKMeans against SciPy's assignment solver, and every partition of a few rows."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linear_sum_assignment

from coterie import ConstrainedKMeans, KMeans
from coterie.metrics import adjusted_rand_score


def squared(X, centres):
    return ((X[:, None] - centres) ** 2).sum(axis=2)


def cheapest(costs, least, most):
    """The least cost, with a column for each place and dummy rows for the optional ones."""
    cluster = np.repeat(np.arange(len(most)), most)
    required = np.concatenate([np.arange(b) < a for a, b in zip(least, most, strict=True)])
    dummies = np.tile(np.where(required, np.inf, 0), (len(cluster) - len(costs), 1))
    square = np.vstack([costs[:, cluster], dummies])
    return square[linear_sum_assignment(square)].sum()


def limits_around(counts, rng, slack):
    k = len(counts)
    return np.maximum(counts - rng.integers(slack, size=k), 1), counts + rng.integers(slack, size=k)


def meets(labels, k, least=1, most=np.inf, must_link=(), cannot_link=()):
    """Whether each of some partitions, along the last axis, meets the constraints."""
    counts = (labels[..., None] == np.arange(k)).sum(axis=-2)
    must, cannot = (np.reshape(pairs, (-1, 2)).astype(int).T for pairs in (must_link, cannot_link))
    return (
        ((least <= counts) & (counts <= most)).all(axis=-1)
        & (labels[..., must[0]] == labels[..., must[1]]).all(axis=-1)
        & (labels[..., cannot[0]] != labels[..., cannot[1]]).all(axis=-1)
    )


def pairs_from(truth, count, rng):
    pairs = rng.integers(len(truth), size=(count, 2))
    same = truth[pairs[:, 0]] == truth[pairs[:, 1]]
    return {"must_link": pairs[same], "cannot_link": pairs[~same]}


@pytest.mark.parametrize("kind", ["smooth", "ties", "copies", "weights", "wild"])
def test_labels_are_the_cheapest_within_the_limits(kind):
    for seed in range(60):
        rng = np.random.default_rng(seed)
        k, n = rng.integers(1, 9 if seed % 4 else 40), rng.integers(40, 200)
        X = rng.normal(size=(n, 2)) * rng.choice([1, 3], size=(n, 1))
        X = {"ties": X.round(), "copies": X[rng.integers(3, size=n)]}.get(kind, X)
        X[0] *= 1e4 if kind == "wild" else 1
        weights = rng.integers(4, size=n) if kind == "weights" else np.ones(n)
        counts = 1 + rng.multinomial(n - k, rng.dirichlet(np.ones(k)))
        least, most = limits_around(counts, rng, rng.choice([1, 4, 20]))
        model = ConstrainedKMeans(k, least, most, n_init=1, max_iter=1 + seed % 7, random_state=0)
        model.fit(X, sample_weight=weights)
        costs = weights[:, None] * squared(X, model.cluster_centers_)
        assert meets(model.labels_, k, least, most)
        assert_allclose(model.inertia_, costs[np.arange(n), model.labels_].sum(), atol=1e-20)
        assert_allclose(model.inertia_, cheapest(costs, least, most), rtol=1e-11, atol=1e-20)


def test_rounds_are_those_of_the_plain_algorithm():
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(300, 3)), rng.uniform(0.5, 2, 300)
    centres = X[:5]
    for rounds in range(6):
        costs = weights[:, None] * squared(X, centres)
        labels = linear_sum_assignment(np.repeat(costs, 60, axis=1))[1] // 60
        if rounds:
            model = ConstrainedKMeans(5, max_size=60, init=X[:5], max_iter=rounds, tol=0)
            assert_array_equal(model.fit_predict(X, sample_weight=weights), labels)
            assert_allclose(model.cluster_centers_, centres)
        centres = [np.average(X[labels == c], 0, weights[labels == c]) for c in range(5)]


def test_predict_is_the_nearest_centre_unless_it_is_given_limits():
    rng = np.random.default_rng(0)
    model = ConstrainedKMeans(4, 25, random_state=0).fit(rng.normal(size=(100, 2)))
    new = rng.normal(1, size=(41, 2))
    costs = squared(new, model.cluster_centers_)
    assert_array_equal(model.predict(new), costs.argmin(axis=1))
    least, most = [0, 0, 12, 3], [0, 15, 20, 15]
    labels = model.predict(new, min_size=least, max_size=most)
    assert meets(labels, 4, least, most)
    assert_allclose(costs[np.arange(41), labels].sum(), cheapest(costs, least, most))
    assert len(set(model.predict(new[:2], max_size=1))) == 2


def test_without_constraints_it_is_kmeans():
    X = np.random.default_rng(0).normal(size=(200, 3))
    expected = KMeans(6, n_init=10, random_state=1).fit_predict(X)
    assert_array_equal(ConstrainedKMeans(6, random_state=1).fit_predict(X), expected)


def test_each_limit_finds_the_group_of_its_size():
    sizes = [40, 5, 100, 20, 60, 10]
    truth = np.repeat(np.arange(6), sizes)
    X = 20 * np.eye(6)[truth] + np.random.default_rng(0).normal(size=(len(truth), 6))
    model = ConstrainedKMeans(6, sizes, sizes, n_init=1, random_state=0)
    assert_array_equal(model.fit_predict(X), truth)


@pytest.mark.parametrize("has_limits", [False, True])
def test_small_problems_are_solved_or_refused_as_enumeration_says(has_limits):
    n, solved, optimal = 8, 0, 0
    everything = {k: np.array(list(itertools.product(range(k), repeat=n))) for k in (2, 3)}
    for seed in range(200):
        rng = np.random.default_rng(seed)
        k, X = 2 + seed % 2, rng.normal(size=(n, 2)).round(1)
        drawn = rng.permutation(list(itertools.combinations(range(n), 2)))
        pairs = {"must_link": drawn[: rng.integers(5)], "cannot_link": drawn[5:][: seed % (5 * k)]}
        counts = 1 + rng.multinomial(n - k, np.ones(k) / k)
        least, most = limits_around(counts, rng, 2) if has_limits else (1, n)
        allowed = everything[k][meets(everything[k], k, least, most, **pairs)]
        model = ConstrainedKMeans(k, least, most, random_state=seed)
        if not len(allowed):
            with pytest.raises(ValueError, match="_link") as caught:
                model.fit(X, **pairs)
            assert "may exist" not in str(caught.value)
            continue
        assert meets(model.fit_predict(X, **pairs), k, least, most, **pairs)
        best = squared(X, model.cluster_centers_)[np.arange(n), allowed].sum(axis=1).min()
        solved, optimal = solved + 1, optimal + (model.inertia_ < best + 1e-9)
    assert 50 < solved < 170
    assert optimal >= 0.95 * solved


@pytest.mark.parametrize("k", [2, 3, 8])
@pytest.mark.parametrize("n_pairs", [60, 600, 3000])
@pytest.mark.parametrize("size", [None, "exact"])
def test_pairs_drawn_from_a_partition_are_met_at_about_its_cost_or_less(k, n_pairs, size):
    rng = np.random.default_rng(k)
    truth = np.arange(600) % k
    X = 3 * np.eye(k)[truth] + rng.normal(size=(600, k))
    pairs, size = pairs_from(truth, n_pairs, rng), size and 600 // k
    model = ConstrainedKMeans(k, size, size, n_init=3, random_state=0).fit(X, **pairs)
    assert meets(model.labels_, k, size or 1, size or 600, **pairs)
    assert (
        model.inertia_ <= 1.001 * sum(X[truth == c].var(axis=0).sum() for c in range(k)) * 600 / k
    )
    assert adjusted_rand_score(truth, model.labels_) > 0.7


def test_the_dead_end_of_a_greedy_pass_is_avoided():
    # Rows 0 and 1 take different centres, which leaves none for row 2.
    model = ConstrainedKMeans(2, init=[[0], [10]])
    labels = model.fit_predict([[0], [10], [5]], cannot_link=[(0, 2), (1, 2)])
    assert labels[0] == labels[1] != labels[2]


def test_a_long_chain_of_cannot_links_alternates():
    X, rows = np.random.default_rng(0).normal(size=(5000, 2)), np.arange(5000)
    model = ConstrainedKMeans(2, n_init=1, random_state=0)
    assert np.diff(model.fit_predict(X, cannot_link=np.c_[rows[1:], rows[:-1]])).all()


@pytest.mark.parametrize(("k", "degree"), [(3, 4), (3, 10), (5, 10)])
def test_cannot_links_that_ignore_the_values_are_met(k, degree):
    rng = np.random.default_rng(0)
    cannot = pairs_from(np.arange(300) % k, 150 * degree * k // (k - 1), rng)["cannot_link"]
    model = ConstrainedKMeans(k, max_size=300 // k, n_init=1, random_state=0)
    labels = model.fit_predict(rng.normal(size=(300, 2)), cannot_link=cannot)
    assert meets(labels, k, 1, 300 // k, cannot_link=cannot)


def chains(lengths):
    ends = set(np.cumsum(lengths))
    return [(row - 1, row) for row in range(1, sum(lengths)) if row not in ends]


def test_groups_are_packed_into_full_clusters():
    lengths = [7, 6, 7, 9, 8, 3, 11, 5, 4, 10, 5, 5, 13, 4, 3, 8, 6, 6]
    X, must = np.random.default_rng(0).normal(size=(120, 2)), chains(lengths)
    labels = ConstrainedKMeans(6, max_size=20, random_state=0).fit_predict(X, must_link=must)
    assert meets(labels, 6, 20, 20, must_link=must)


def test_couples_in_full_clusters_are_assigned_exactly():
    X = np.random.default_rng(0).normal(size=(200, 2))
    model = ConstrainedKMeans(5, 40, random_state=0).fit(X, must_link=chains([2] * 100))
    costs = squared(X, model.cluster_centers_).reshape(100, 2, 5).sum(axis=1)
    assert_allclose(model.inertia_, cheapest(costs, [20] * 5, [20] * 5))


def test_pairs_give_the_same_bits_for_any_n_jobs():
    rng = np.random.default_rng(0)
    X, pairs = rng.normal(size=(6000, 4)), pairs_from(np.arange(6000) % 6, 2000, rng)
    settings = {"n_init": 2, "max_iter": 5, "random_state": 0}
    a, b = (ConstrainedKMeans(6, 990, n_jobs=n, **settings).fit(X, **pairs) for n in (1, 3))
    assert_array_equal(a.labels_, b.labels_)
    assert_array_equal(a.cluster_centers_, b.cluster_centers_)


RING = [(0, 1), (1, 2), (2, 3), (3, 4), (4, 0)]
WHEEL = RING + [(7, row) for row in range(5)]


@pytest.mark.parametrize(
    ("params", "must_link", "cannot_link", "cause"),
    [
        ((3, 5), None, None, "min_size asks for 15 rows in 3 clusters, but there are 12"),
        ((3, None, [3, 4, 4]), None, None, "max_size leaves room for 11 rows .* there are 12"),
        ((2, [2, 7], 6), None, None, "min_size is 7 for cluster 1, more than its max_size of 6"),
        ((3, [2]), None, None, "min_size has 1 values for 3 clusters"),
        ((3, 2.5), None, None, "min_size is 2.5; it must be an integer"),
        ((2, 1, [9, -1]), None, None, r"max_size\[1\] is -1"),
        ((2,), [(1, 5), (9, 5), (9, 3), (0, 1)], [(1, 3)], "rows 1 and 3, .*: 1 - 5 - 9 - 3$"),
        ((2,), None, [(4, 4)], "row 4 from itself"),
        ((1,), None, [(4, 6)], "takes 2 clusters, but n_clusters=1: 4, 6"),
        ((2,), [(2, 8)], [(0, 1), (1, 2), (8, 0)], r"n_clusters=2: 0, 1, \{2, 8\}"),
        ((2,), None, [*RING, (4, 9)], "ring of 5 pairs.*: 2 - 1 - 0 - 4 - 3 - 2"),
        ((3,), None, [*WHEEL, (7, 9)], "n_clusters=3 among the rows 0, 1, 2, 3, 4, 7$"),
        ((3,), chains([6, 6]), None, "into 2 groups, too few for n_clusters=3"),
        ((3, 1, 4), chains([5]), None, r"joins 5 rows, .* at most 4 .*\{0, 1, 2, 3, 4\}"),
        ((3, 1, 5), chains([3] * 4), None, "4 groups of 3 rows or more, .* room for 3"),
        ((3, 3), chains([7]), None, "at least 6 rows in 2 of the clusters, but only 5"),
        ((2, 6), None, [(0, row) for row in range(1, 8)], "no partition .* min_size=6"),
        ((2,), [(0, 12)], None, r"must_link has the pair \(0, 12\), but rows count from 0 to 11"),
        ((2,), None, [(0, 1), (3, -1)], r"cannot_link has the pair \(3, -1\)"),
        ((2,), (0, 1), None, r"must_link must be pairs .* shape \(2,\)"),
        ((2,), [(0, 1), (2, 3, 4)], None, "must_link must be pairs .* differ in length"),
        ((2,), [(0, 1.5)], None, "must_link must be pairs .* not integers"),
    ],
)
def test_a_conflict_is_named(params, must_link, cannot_link, cause):
    X = np.arange(12.0)[:, None]
    with pytest.raises((ValueError, TypeError), match=cause):
        ConstrainedKMeans(*params).fit(X, must_link=must_link, cannot_link=cannot_link)


def test_a_search_that_gives_up_does_not_claim_a_proof():
    rng = np.random.default_rng(0)
    cannot = np.argwhere(np.triu(rng.random((200, 200)) < 0.5, 1))
    with pytest.raises(ValueError, match=r"found no partition .* one may exist"):
        ConstrainedKMeans(18, random_state=0).fit(rng.normal(size=(200, 2)), cannot_link=cannot)


@pytest.mark.parametrize(
    "convert", [set, iter, np.uint8, pd.DataFrame, lambda pairs: pd.DataFrame(pairs, dtype="Int64")]
)
def test_pairs_in_any_container(convert):
    model, X = ConstrainedKMeans(2, init=[[0], [9]]), [[0], [1], [2], [8], [9], [10]]
    labels = model.fit_predict(X, must_link=convert([(2, 3), (3, 4), (5, 5)]))
    assert labels.tolist() == [0, 0, 1, 1, 1, 1]


def test_a_max_size_of_zero_is_not_blamed_on_min_size():
    with pytest.raises(
        ValueError, match="max_size is 0 for cluster 1, but no cluster may be empty"
    ):
        ConstrainedKMeans(2, max_size=[3, 0]).fit([[0], [1], [2]])
