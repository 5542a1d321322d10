"""KMedoids, CLARA and CLARANS against naive versions, R's pam and known optima."""

import csv
import itertools
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist, pdist, squareform

from coterie import CLARA, CLARANS, DBSCAN, KMedoids, distance
from tests.estimators import blobs, cloud
from tests.support import ROOT, lehmer_table, real_path, real_table

each_class = pytest.mark.parametrize("cls", [KMedoids, CLARA, CLARANS])

TEN_POINTS = [(2, 6), (3, 4), (3, 8), (4, 7), (6, 2), (6, 4), (7, 3), (7, 4), (8, 5), (7, 6)]
FIVE_ITEMS = np.array([1.0, 2, 2, 3, 2, 4, 3, 1, 5, 3])


def cost(D, medoids, weights=1):
    return (D[list(medoids)].min(axis=0) * weights).sum()


def swaps(D, medoids, row, weights):
    """The cost and the medoids after each way of bringing in a row."""
    trials = ([*(set(medoids) - {old}), row] for old in sorted(medoids))
    return [(cost(D, trial, weights), trial) for trial in trials]


def naive_fasterpam(D, medoids, weights):
    rows, waited = np.flatnonzero(weights), 0
    for row in itertools.cycle(rows):
        if (waited := waited + 1) > len(rows):
            return sorted(medoids)
        after, trial = min(swaps(D, medoids, row, weights), key=lambda swap: swap[0])
        if after < cost(D, medoids, weights) * (1 - 1e-13):
            medoids, waited = trial, 0


def assert_no_swap_helps(D, model, weights=1):
    medoids = model.medoid_indices_.tolist()
    best = min(swap[0] for row in range(len(D)) for swap in swaps(D, medoids, row, weights))
    assert best >= model.inertia_ * (1 - 1e-11)
    assert model.inertia_ == pytest.approx(cost(D, medoids, weights))


def mixed_table(n_rows, blanks):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "age": rng.integers(18, 90, n_rows),
            "pay": rng.lognormal(size=n_rows),
            "town": rng.choice(["Oslo", "Lima", "Pune"], n_rows),
            "size": pd.Categorical(rng.choice(list("SML"), n_rows), list("SML"), ordered=True),
            "since": pd.Timestamp("2020") + pd.to_timedelta(rng.integers(0, 999, n_rows), "D"),
        }
    )
    for name in ("pay", "town") if blanks else ():
        table[name] = table[name].mask(rng.random(n_rows) < 0.2)
    return table


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cityblock", "chebyshev", "cosine"])
@pytest.mark.parametrize(("width", "k"), [(2, 12), (3, 1), (7, 2), (70, 5)])
def test_fasterpam_makes_the_swaps_of_the_naive_version(metric, width, k):
    X = cloud(300, width) + 3 * (np.arange(300) % 4)[:, None]
    weights = np.random.default_rng(k).uniform(0, 2, 300) * (np.arange(300) % 7 != 6)
    start = list(range(0, 7 * k, 7))
    model = KMedoids(k, metric=metric, init=start).fit(X, sample_weight=weights)
    D = cdist(X, X, metric)
    assert model.medoid_indices_.tolist() == naive_fasterpam(D, start, weights)
    assert_array_equal(model.labels_, D[model.medoid_indices_].argmin(axis=0))
    assert_array_equal(model.cluster_centers_, X[model.medoid_indices_])
    assert_allclose(model.transform(X), D[:, model.medoid_indices_], atol=1e-12)
    assert model.score(X, sample_weight=weights) == -model.inertia_
    assert model.inertia_ == pytest.approx(cost(D, model.medoid_indices_, weights))


@pytest.mark.parametrize("seed", range(8))
def test_ties_and_copies_are_settled_as_in_the_naive_version(seed):
    X = np.random.default_rng(seed).integers(0, 6, (150, 2))
    D, start = cdist(X, X, "cityblock"), list(range(2 + seed))
    expected = naive_fasterpam(D, start, np.ones(150))
    for metric, data in [("manhattan", X), ("precomputed", D), ("precomputed", squareform(D))]:
        model = KMedoids(len(start), metric=metric, init=start).fit(data)
        assert model.medoid_indices_.tolist() == expected
        assert_array_equal(model.labels_, D[expected].argmin(axis=0))


R_CASES = list(csv.DictReader((ROOT / "tests/reference/pam.csv").read_text().splitlines()))


@pytest.mark.parametrize("case", R_CASES, ids=lambda case: case["seed"])
def test_pam_equals_r(case):
    X = lehmer_table(*(int(float(case[name])) for name in ("seed", "rows", "columns", "levels")))
    model = KMedoids(int(case["k"]), metric=case["metric"], method="pam").fit(X)
    assert model.inertia_ == pytest.approx(float(case["cost"]), rel=1e-12)
    assert model.medoid_indices_.tolist() == [int(row) for row in case["medoids"].split()]


@pytest.mark.parametrize("method", ["pam", "fasterpam"])
def test_ten_points_end_at_18_from_any_start(method):
    D = cdist(TEN_POINTS, TEN_POINTS, "cityblock")
    assert cost(D, [1, 7]) == 20
    for start in ["build", *itertools.combinations(range(10), 2)]:
        model = KMedoids(2, metric="manhattan", method=method, init=start).fit(TEN_POINTS)
        assert model.inertia_ == 18
        assert model.medoid_indices_.tolist() in ([0, 7], [2, 7], [3, 7])


def test_five_items_go_from_7_to_5():
    assert cost(squareform(FIVE_ITEMS), [0, 1]) == 7
    for start in ("build", [0, 1]):
        model = KMedoids(2, metric="precomputed", method="pam", init=start).fit(FIVE_ITEMS)
        assert model.inertia_ == 5


def test_a_round_of_pam_makes_the_one_best_swap():
    X = cloud(80, 2)
    D = cdist(X, X)
    best = min(swap for row in range(3, 80) for swap in swaps(D, [0, 1, 2], row, 1))
    model = KMedoids(3, method="pam", init=[0, 1, 2], max_iter=1).fit(X)
    assert (model.medoid_indices_.tolist(), model.n_iter_) == (sorted(best[1]), 1)


def test_ten_starts_come_near_the_or_library_optima():
    gaps = []
    folder = real_path("medoids/pmed_optima").parent
    optima = np.loadtxt(folder / "pmedopt.txt", skiprows=1, usecols=1)
    for number, optimum in enumerate(optima, 1):
        head, *edges = np.loadtxt(folder / f"pmed{number}.txt", int)
        graph = np.zeros((head[0], head[0]))
        for a, b, length in edges:
            graph[a - 1, b - 1] = graph[b - 1, a - 1] = length
        D = shortest_path(scipy.sparse.csr_array(graph))
        model = KMedoids(int(head[2]), metric="precomputed", n_init=10, random_state=0).fit(D)
        gaps.append(model.inertia_ / optimum - 1)
    assert len(gaps) == 40
    assert min(gaps) == 0
    assert np.mean(gaps) < 0.001


HARD_FOR_BOUNDS = {
    "a far outlier": np.vstack([cloud(200, 3), [[1e30, 0, 0]]]),
    "tight groups far apart": cloud(260, 70) * 1e-3 + 1e5 * (np.arange(260) % 2)[:, None],
    "tiny": cloud(200, 3) * 1e-80,
    "huge": cloud(200, 3) * 1e90,
}


@pytest.mark.parametrize("X", HARD_FOR_BOUNDS.values(), ids=list(HARD_FOR_BOUNDS))
@pytest.mark.parametrize("init", ["random", "k-medoids++", "build"])
def test_a_run_ends_where_no_swap_helps(X, init):
    assert_no_swap_helps(cdist(X, X), KMedoids(5, init=init, random_state=0).fit(X))


@each_class
@pytest.mark.parametrize("k", [4, 20])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_every_form_of_matrix_gives_the_result_of_the_rows(cls, k, dtype):
    X = np.random.default_rng(0).integers(0, 999, (1300, 3))
    condensed = pdist(X, "cityblock").astype(dtype)
    expected = cls(k, metric="manhattan", random_state=0).fit(X)
    for D in (condensed, squareform(condensed), np.asfortranarray(squareform(condensed))):
        model = cls(k, metric="precomputed", random_state=0).fit(D)
        assert_array_equal(model.medoid_indices_, expected.medoid_indices_)
        assert_array_equal(model.predict(D), expected.labels_)
        assert_array_equal(model.transform(D), expected.transform(X))
    new = cdist(X[:9] + 40, X, "cityblock")
    assert_array_equal(model.predict(new), expected.predict(X[:9] + 40))
    assert model.score(new) == expected.score(X[:9] + 40)


@pytest.mark.parametrize("form", [np.asarray, squareform, lambda half: squareform(half).T])
def test_a_matrix_is_not_copied(form):
    D = form(pdist(cloud(1000, 2)))
    model = KMedoids(3, metric="precomputed").fit(D)
    tracemalloc.start()
    model.fit(D)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < D.nbytes / 20


def test_dbscan_takes_a_condensed_matrix_too():
    X = cloud(300, 2)
    assert_array_equal(
        DBSCAN(0.3, metric="precomputed").fit_predict(pdist(X)), DBSCAN(0.3).fit_predict(X)
    )


@each_class
def test_a_function_is_called_about_once_a_pair(cls):
    calls = itertools.count()

    def blocks(a, b):
        next(calls)
        return abs(a - b).sum()

    X = blobs(90)
    model = cls(3, metric=blocks, random_state=0).fit(X)
    assert next(calls) < 0.6 * 90**2
    expected = cls(3, metric="manhattan", random_state=0).fit(X)
    assert_array_equal(model.medoid_indices_, expected.medoid_indices_)


@pytest.mark.parametrize("metric", ["haversine", "correlation", distance.Minkowski(0.5)], ids=str)
def test_other_metrics_end_where_no_swap_helps(metric):
    X = np.random.default_rng(0).uniform(-1.5, 1.5, (400, 2 if metric == "haversine" else 4))
    model = KMedoids(9, metric=metric, random_state=0).fit(X)
    assert_no_swap_helps(distance.pairwise(X, metric=metric), model)


@each_class
@pytest.mark.parametrize("blanks", [False, True])
@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas])
def test_a_mixed_table_gives_the_result_of_its_matrix(cls, blanks, library):
    plain = mixed_table(1100, blanks)
    table = library(plain)
    model = cls(6, metric="gower", random_state=0).fit(table)
    D = distance.pairwise(table, metric="gower")
    expected = cls(6, metric="precomputed", random_state=0).fit(D)
    assert_array_equal(model.medoid_indices_, expected.medoid_indices_)
    model = pickle.loads(pickle.dumps(model))
    assert_array_equal(model.predict(table[list(plain)[::-1]]), expected.labels_)
    assert_array_equal(model.transform(table), D[:, model.medoid_indices_])
    centres = pd.DataFrame(model.cluster_centers_, columns=plain.columns)
    rows = plain.iloc[model.medoid_indices_].reset_index(drop=True)
    assert ((centres == rows.astype(object)) | (centres.isna() & rows.isna())).all(axis=None)


@each_class
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_sparse_rows_give_the_result_of_dense_ones(cls, metric):
    X = cloud(300, 30) * (cloud(300, 30, seed=1) > 0.3)
    rows = scipy.sparse.csr_array(X)
    model, expected = (cls(5, metric=metric, random_state=0).fit(data) for data in (rows, X))
    assert_array_equal(model.predict(rows), expected.labels_)
    assert_array_equal(model.cluster_centers_.toarray(), expected.cluster_centers_)


@each_class
def test_votes_with_a_row_that_is_all_blank(cls):
    table = real_table("tables/votes").drop(columns="label")
    with pytest.warns(UserWarning, match="1 row is blank"):
        model = cls(2, metric="gower", random_state=0).fit(table)
    with pytest.warns(UserWarning, match="1 row is blank"):
        D = distance.pairwise(table, metric="gower")
    assert_array_equal(model.predict(table), model.labels_)
    assert_array_equal(model.labels_, cls(2, metric="precomputed", random_state=0).fit_predict(D))


def test_clara_on_all_rows_is_pam():
    X = cloud(300, 3)
    clara, pam = CLARA(7, method="pam").fit(X), KMedoids(7, method="pam").fit(X)
    assert_array_equal(clara.medoid_indices_, pam.medoid_indices_)


def test_each_sample_of_clara_can_only_help():
    X = cloud(4000, 2)
    models = [CLARA(6, n_samples=n, sample_size=52, random_state=0).fit(X) for n in range(1, 12)]
    costs = [model.inertia_ for model in models]
    assert costs == sorted(costs, reverse=True)
    assert costs[-1] < costs[0]
    assert costs[-1] == pytest.approx(cdist(X, models[-1].cluster_centers_).min(axis=1).sum())
    assert (
        CLARA(6, random_state=0).fit(X).inertia_ < 1.02 * KMedoids(6, init="build").fit(X).inertia_
    )


def test_clara_does_not_miss_a_heavy_row():
    weights = np.ones(5000)
    weights[1234] = 1e6
    for seed in range(10):
        model = CLARA(2, n_samples=1, sample_size=20, random_state=seed)
        assert 1234 in model.fit(cloud(5000, 2), sample_weight=weights).medoid_indices_


def test_clarans_with_every_neighbour_ends_where_no_swap_helps():
    X, weights = cloud(120, 2), np.arange(120) % 5 + 1
    for seed in range(40):
        model = CLARANS(2, metric="manhattan", n_init=1, max_neighbors=16, random_state=seed)
        assert model.fit(TEN_POINTS).inertia_ == 18
    for seed in range(5):
        model = CLARANS(6, n_init=1, max_neighbors=6 * 114, random_state=seed)
        assert_no_swap_helps(cdist(X, X), model.fit(X, sample_weight=weights), weights)


def test_clarans_counts_failures_anew_after_each_swap():
    X = cloud(2000, 2)
    fits = [CLARANS(30, n_init=1, max_neighbors=20, random_state=s).fit(X) for s in range(10)]
    assert max(model.n_iter_ for model in fits) > 20


def test_more_patience_and_more_runs_only_help_clarans():
    X = cloud(500, 2)
    for name, values in [("max_neighbors", [1, 10, 100, 1000]), ("n_init", [1, 2, 20])]:
        costs = [CLARANS(8, random_state=0, **{name: n}).fit(X).inertia_ for n in values]
        assert costs == sorted(costs, reverse=True)
        assert costs[-1] < costs[0]


def test_clarans_is_never_below_the_optimum():
    X = cloud(14, 2)
    optimum = min(cost(cdist(X, X), trial) for trial in itertools.combinations(range(14), 3))
    costs = [CLARANS(3, max_neighbors=5, random_state=seed).fit(X).inertia_ for seed in range(60)]
    assert min(costs) == pytest.approx(optimum)


@each_class
def test_a_row_without_weight_plays_no_part(cls):
    X, weights = cloud(200, 2), np.arange(200) % 3
    kept = np.flatnonzero(weights)
    model = cls(5, random_state=0).fit(X, sample_weight=weights)
    expected = cls(5, random_state=0).fit(X[kept], sample_weight=weights[kept])
    assert_array_equal(model.medoid_indices_, kept[expected.medoid_indices_])
    for seed in range(20):
        model = cls(2, random_state=seed).fit([[0], [2], [900]], sample_weight=[5, 5, 0])
        assert model.medoid_indices_.tolist() == [0, 1]


MODELS = [
    lambda k, seed: KMedoids(k, random_state=seed),
    lambda k, seed: KMedoids(k, init="random", max_iter=1, method="pam", random_state=seed),
    lambda k, seed: KMedoids(k, init="build"),
    lambda k, seed: CLARA(k, sample_size=k + 1, random_state=seed),
    lambda k, seed: CLARANS(k, max_neighbors=1, random_state=seed),
]


@pytest.mark.parametrize("make", MODELS)
def test_no_medoid_is_drawn_twice(make):
    for seed in range(300):
        assert len(set(make(7, seed).fit(cloud(9, 2)).medoid_indices_)) == 7


@pytest.mark.parametrize("make", MODELS)
def test_copies_leave_no_cluster_empty(make):
    X = np.vstack([np.zeros((400, 2)), cloud(12, 2)])
    assert np.unique(make(8, 0).fit(X).labels_).tolist() == list(range(8))
    with pytest.warns(UserWarning, match="only 3 distinct rows"):
        model = make(5, 0).fit(np.repeat([[0], [1], [5]], [50, 3, 1], axis=0))
    assert np.bincount(model.labels_).tolist() == [50, 3, 1]
    assert model.inertia_ == 0


@pytest.mark.parametrize(
    ("init", "cause"),
    [
        ([2, 2, 5], "row 2 twice"),
        ([2, 5], "has 2 rows"),
        ([2, 5, 9], "row 9"),
        ([2, 5, 2**40], "row 1099511627776"),
        ([2, 5, -1], "is -1"),
        ([2, 5, 1.5], "integer"),
        (np.ones((3, 2)), "row number"),
    ],
)
def test_a_bad_start_is_refused(init, cause):
    with pytest.raises((ValueError, TypeError), match=f"(?s)init.*{cause}"):
        KMedoids(3, init=init).fit(cloud(9, 2))


@pytest.mark.parametrize(
    ("cls", "name", "value"),
    [
        (KMedoids, "method", "alternate"),
        (CLARA, "method", None),
        (CLARA, "n_samples", 0),
        (CLARA, "sample_size", 3),
        (CLARA, "sample_size", 0.1),
        (CLARANS, "max_neighbors", 0),
    ],
)
def test_a_bad_parameter_is_named(cls, name, value):
    with pytest.raises((ValueError, TypeError), match=name):
        cls(3, **{name: value}).fit(cloud(9, 2))


def spoilt(matrix, at, value):
    matrix[at] = value
    return matrix


@each_class
def test_the_wrong_kind_of_matrix(cls):
    half = pdist(cloud(400, 2))
    with pytest.warns(UserWarning, match="looks like a matrix of distances"):
        cls(3).fit(squareform(half)[:30, :30])
    defects = {
        "zero diagonal": squareform(half) + np.eye(400),
        "must be square": squareform(half)[:20],
        "row 3, column 7 is -1.*negative": spoilt(squareform(half), (3, 7), -1),
        "symmetric, but from row 70 to row 333 is .*, and back is 99": spoilt(
            squareform(half), (333, 70), 99
        ),
        "row 7, column 3 is -1": spoilt(squareform(half), (3, 7), -1).T,
        "row 1, column 3 is -1.*negative": spoilt(half.copy(), 400, -1),
        "row 398, column 399 is NaN": spoilt(half.copy(), -1, np.nan),
        "row 0, column 1 is infinity": spoilt(half.copy(), 0, np.inf),
        "condensed.*79799": half[1:],
        "sparse": scipy.sparse.csr_array(squareform(half)),
    }
    for cause, D in defects.items():
        with pytest.raises(ValueError, match=cause):
            cls(3, metric="precomputed").fit(D)


@pytest.mark.parametrize("call", ["predict", "score", "transform"])
def test_the_wrong_kind_of_new_distances(call):
    D = squareform(pdist(cloud(60, 2)))
    method = getattr(KMedoids(3, metric="precomputed").fit(D), call)
    with pytest.raises(ValueError, match=r"one new row, pass \[X\]"):
        method(D[0])
    with pytest.raises(TypeError, match="sparse, but every distance"):
        method(scipy.sparse.csr_array(D))


def test_sparse_medoids_name_their_columns():
    model = KMedoids(2).fit(scipy.sparse.csr_array(cloud(20, 3)))
    assert model.get_feature_names_out().tolist() == ["kmedoids0", "kmedoids1"]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean"])
@pytest.mark.parametrize(("width", "k"), [(1, 3), (2, 12), (9, 2), (33, 40), (70, 1)])
def test_labels_are_the_lowest_nearest_medoids_far_from_the_origin(width, k, metric, dtype):
    rng = np.random.default_rng(width)
    X, new = (30_000 + rng.integers(spread, size=(700, width)) for spread in (5, 900))
    model = CLARA(k, metric=metric, sample_size=100, random_state=0).fit(X.astype(dtype))
    D = cdist(X, X[model.medoid_indices_], metric)
    assert_array_equal(model.labels_, D.argmin(axis=1))
    assert model.inertia_ == pytest.approx(D.min(axis=1).sum(), rel=1e-12)
    D, weights = cdist(new, X[model.medoid_indices_], metric), rng.random(700)
    assert_array_equal(model.predict(new), D.argmin(axis=1))
    assert model.score(new, sample_weight=weights) == pytest.approx(-D.min(axis=1) @ weights)


def test_rounding_is_no_asymmetry():
    X = cloud(200, 5).astype(np.float32)
    squares = (X * X).sum(axis=1)
    D = np.sqrt((squares[:, None] - 2 * X @ X.T + squares).clip(0))
    assert (D != D.T).any()
    assert_array_equal(
        KMedoids(4, metric="precomputed", init="build").fit(D).medoid_indices_,
        KMedoids(4, init="build").fit(X).medoid_indices_,
    )
