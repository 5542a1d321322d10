import itertools

import numpy as np
import pandas as pd
import pytest
import sklearn.cluster
from numpy.testing import assert_allclose, assert_array_equal

from coterie import KMeans
from coterie.datasets import make_blobs
from tests import naive
from tests.estimators import cloud
from tests.support import assert_same_fit, assert_same_partition

# Rows, columns and centres that reach each way of finding the nearest centre.
SHAPES = {
    "tiny": [(5, 1, 2), (23, 3, 4), (64, 2, 1), (65, 33, 3)],
    "tree": [(5000, 1, 70), (6000, 2, 100), (8000, 3, 130)],
    "float sketch": [(700, 2, 5), (900, 7, 17), (1000, 8, 33), (600, 16, 9), (513, 31, 65)],
    "byte sketch": [(800, 32, 10), (700, 47, 33), (400, 65, 70), (1500, 100, 12)],
}
each_shape = pytest.mark.parametrize(
    ("n_rows", "width", "k"), [shape for shapes in SHAPES.values() for shape in shapes]
)


def column(*values):
    return np.array(values, float)[:, None]


def overlapping(n_rows, width):
    return make_blobs(n_rows, width, centers=5, cluster_std=6, random_state=width)[0]


def distinct_rows(X, k):
    return np.random.default_rng(0).permutation(np.unique(X, axis=0))[:k]


def assert_follows_lloyd(X, start, weights=None, **params):
    params = {"max_iter": 8, "tol": 0} | params
    model = KMeans(len(start), init=start, **params).fit(X, sample_weight=weights)
    expected = naive.lloyd(X, start, weights, **params)
    single = X.dtype == np.float32
    assert_array_equal(model.labels_, expected.labels)
    assert model.cluster_centers_.dtype == X.dtype
    assert_allclose(model.cluster_centers_, expected.centres, 2e-7 if single else 1e-11, 1e-12)
    assert model.inertia_ == pytest.approx(expected.inertia, rel=1e-6 if single else 1e-9)
    assert model.n_iter_ == expected.n_iter
    assert_array_equal(model.predict(X), expected.labels)


@each_shape
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_follows_lloyd(n_rows, width, k, dtype):
    X = overlapping(n_rows, width).astype(dtype)
    assert_follows_lloyd(X, X[:k])


@each_shape
def test_follows_lloyd_with_weights(n_rows, width, k):
    X, rng = overlapping(n_rows, width), np.random.default_rng(1)
    weights = rng.lognormal(0, 2, n_rows) * (np.arange(n_rows) % 7 < 6)
    assert_follows_lloyd(X, distinct_rows(X, k), weights)


@each_shape
def test_follows_lloyd_with_ties_and_duplicates(n_rows, width, k):
    rng = np.random.default_rng(2)
    lattice = rng.integers(0, 2 + int((8 * k) ** (1 / width)), (n_rows, width)).astype(float)
    X = lattice[rng.integers(0, n_rows, n_rows)]
    assert_follows_lloyd(X, distinct_rows(X, k))


@pytest.mark.parametrize(
    ("n_rows", "width", "k"), [(30, 2, 3), (6000, 2, 80), (900, 9, 12), (700, 40, 20)]
)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_follows_lloyd_under_cosine(n_rows, width, k, dtype):
    X = (overlapping(n_rows, width) * np.geomspace(1e-6, 1e6, n_rows)[:, None]).astype(dtype)
    assert_follows_lloyd(X, X[:k], np.linspace(1, 3, n_rows), metric="cosine")


def test_follows_lloyd_at_every_width():
    for width in range(1, 101):
        X = overlapping(130 + width, width)
        assert_follows_lloyd(X, X[: 2 + width % 19], max_iter=3)


def with_far_row(X):
    X[-1] = 1e9
    return X


# Each leaves a low-precision sketch unable to tell the centres apart.
AWKWARD = {
    "far row": with_far_row,
    "far halves": lambda X: X + 1e7 * (np.arange(len(X)) % 2)[:, None],
    "unequal columns": lambda X: X * np.geomspace(1e-8, 1e8, X.shape[1]),
    "heavy tails": lambda X: X**7,
    "mostly zero": lambda X: X * (abs(X) > 8),
    "huge": lambda X: X * 1e95,
    "minute": lambda X: X * 1e-95,
}


@pytest.mark.parametrize("distort", AWKWARD.values(), ids=list(AWKWARD))
@pytest.mark.parametrize(("n_rows", "width", "k"), [(4000, 2, 60), (600, 12, 9), (600, 40, 9)])
def test_follows_lloyd_on_awkward_values(distort, n_rows, width, k):
    X = distort(overlapping(n_rows, width))
    assert_follows_lloyd(X, distinct_rows(X, k))


@pytest.mark.parametrize("tol", [0, 1e-4, 1e-2, 10])
def test_stops_where_lloyd_does(tol):
    X = overlapping(1000, 3)
    assert_follows_lloyd(X, X[:8], np.linspace(0.1, 5, 1000), tol=tol, max_iter=300)


@pytest.mark.parametrize(("n_rows", "width", "k"), [(6000, 2, 60), (2000, 10, 8), (1500, 64, 20)])
@pytest.mark.parametrize("weighted", [False, True])
def test_equals_scikit_learn(n_rows, width, k, weighted):
    X, new = np.split(overlapping(n_rows + 100, width), [n_rows])
    weights = np.linspace(0.9, 1.1, n_rows) if weighted else None
    ours = KMeans(k, init=X[:k]).fit(X, sample_weight=weights)
    theirs = sklearn.cluster.KMeans(k, init=X[:k]).fit(X, sample_weight=weights)
    assert_array_equal(ours.labels_, theirs.labels_, strict=True)
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_)
    assert (ours.inertia_, ours.n_iter_) == (pytest.approx(theirs.inertia_), theirs.n_iter_)
    assert_array_equal(ours.predict(new), theirs.predict(new), strict=True)
    assert_allclose(ours.transform(new), theirs.transform(new))
    assert ours.score(new) == pytest.approx(theirs.score(new))
    assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out())


def test_takes_every_parameter_of_scikit_learn():
    theirs = sklearn.cluster.KMeans().get_params()
    assert theirs.items() <= KMeans().get_params().items()


def test_textbook_five_points():
    X = column(1, 2, 5, 6, 7)
    first = KMeans(2, init=[[5], [6]], max_iter=1).fit(X)
    assert_allclose(first.cluster_centers_, column(8 / 3, 6.5))
    model = KMeans(2, init=[[5], [6]]).fit(X)
    assert model.labels_.tolist() == [0, 0, 1, 1, 1]
    assert_array_equal(model.cluster_centers_, column(1.5, 6))
    assert (model.inertia_, model.n_iter_) == (2.5, 3)


def test_textbook_nine_points():
    X = column(2, 4, 10, 12, 3, 20, 30, 11, 25)
    for rounds, means in enumerate([(2.5, 16), (3, 18), (4.75, 19.6), (7, 25), (7, 25)], 1):
        model = KMeans(2, init=[[3], [4]], max_iter=rounds).fit(X)
        assert_allclose(model.cluster_centers_, column(*means))
    assert model.labels_.tolist() == [0, 0, 0, 0, 0, 1, 1, 0, 1]
    assert model.inertia_ == 150
    assert KMeans(2, n_init=10, random_state=0).fit(X).inertia_ == 150


@pytest.mark.parametrize("width", [2, 10, 50])
def test_seeding_is_as_good_as_scikit_learns(width):
    X, _ = make_blobs(1000, width, centers=25, cluster_std=0.5, random_state=0)

    def typical(cls, **params):
        fits = [cls(25, max_iter=1, n_init=1, random_state=s, **params).fit(X) for s in range(20)]
        return np.mean([fit.inertia_ for fit in fits])

    assert typical(KMeans) < 1.15 * typical(sklearn.cluster.KMeans)
    assert typical(KMeans) < 0.6 * typical(KMeans, init="random")


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_the_first_centre_is_drawn_in_proportion_to_weight(init):
    X, weights = column(0, 1, 2), [1, 3, 6]
    fits = (KMeans(3, init=init, n_init=1, random_state=seed) for seed in range(2000))
    first = [int(fit.fit(X, sample_weight=weights).cluster_centers_[0, 0]) for fit in fits]
    assert_allclose(np.bincount(first) / 2000, [0.1, 0.3, 0.6], atol=0.04)


def test_restarts_find_the_optimum_of_a_small_table():
    X = cloud(8, 2)
    splits = (np.array(split) for split in itertools.product(range(3), repeat=7))
    best = min(
        sum(X[labels == c].var(axis=0).sum() * (labels == c).sum() for c in set(labels))
        for labels in (np.append(split, 0) for split in splits)
    )
    assert KMeans(3, n_init=100, random_state=0).fit(X).inertia_ == pytest.approx(best)


def test_more_restarts_are_never_worse():
    X = cloud(300, 4)
    found = [KMeans(12, n_init=n, random_state=0).fit(X).inertia_ for n in (1, 2, 5, 64, 65, 130)]
    assert found == sorted(found, reverse=True)
    assert found[-1] < found[0]


def test_no_seed_follows_numpys_global_generator():
    def fit(seed):
        np.random.seed(seed)  # noqa: NPY002
        return KMeans(10).fit(cloud(200, 2)).inertia_

    assert fit(0) == fit(0) != fit(1)


def test_the_best_of_callable_starts_is_kept():
    X, starts = cloud(200, 2), []

    def init(rows, k, random_state):
        starts.append(rows[random_state.permutation(len(rows))[:k]])
        return starts[-1]

    model = KMeans(6, init=init, n_init=4, random_state=0).fit(X)
    inertias = {KMeans(6, init=start).fit(X).inertia_ for start in starts}
    assert len(inertias) == 4
    assert model.inertia_ == min(inertias)


def test_a_start_is_matched_by_name_and_left_unchanged():
    X = pd.DataFrame(cloud(100, 2), columns=["a", "b"])
    start = X.to_numpy()[:3].copy()
    assert_same_fit(KMeans(3, init=X[["b", "a"]][:3]).fit(X), KMeans(3, init=start).fit(X))
    assert_array_equal(start, X[:3])


@pytest.mark.parametrize(
    ("init", "cause"),
    [
        (np.ones((2, 2)), r"init has shape \(2, 2\)"),
        (np.ones((3, 1)), r"init has shape \(3, 1\)"),
        ([[0, 0], [1, np.nan], [2, 2]], "init.*row 1, column 1"),
        (pd.DataFrame({"a": [1, 2, 3]}), r"init lacks.*'b'"),
        (pd.DataFrame({"a": [1, 2, 3], "b": ["x", "y", "z"]}), "'b' of init"),
    ],
)
def test_a_bad_start_is_named(init, cause):
    with pytest.raises(ValueError, match=cause):
        KMeans(3, init=init).fit(pd.DataFrame(cloud(20, 2), columns=["a", "b"]))


def test_an_empty_cluster_takes_the_furthest_row():
    model = KMeans(2, init=[[1], [100]]).fit(column(0, 1, 2, 9))
    assert_array_equal(model.cluster_centers_, column(1, 9))


@pytest.mark.parametrize(("n_rows", "width", "k"), [(40, 2, 6), (5000, 2, 70), (500, 40, 8)])
@pytest.mark.parametrize("offset", [0, 1e3, 1e12])
def test_repair_of_a_start_that_is_one_point(n_rows, width, k, offset):
    X = overlapping(n_rows, width).repeat(2, axis=0)
    start = np.full((k, width), offset, float)
    if offset < 1e12:
        assert_follows_lloyd(X, start)
    for max_iter in (1, 2, 300):
        model = KMeans(k, init=start, max_iter=max_iter).fit(X)
        assert np.unique(model.labels_).tolist() == list(range(k))
        assert_array_equal(model.predict(X), model.labels_)


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_small_tables_of_repeats_always_fill_their_clusters(init):
    rng = np.random.default_rng(0)
    for seed in range(400):
        X = rng.integers(0, 4, (rng.integers(1, 40), rng.integers(1, 4))) * 0.1
        X = X.astype(rng.choice(["f4", "f8"]))
        k = rng.integers(len(np.unique(X, axis=0))) + 1
        params = {"init": init, "n_init": 1, "max_iter": 1 + seed % 3, "random_state": seed}
        model = KMeans(k, **params).fit(X)
        assert np.unique(model.labels_).tolist() == list(range(k))
        assert_array_equal(model.predict(X), model.labels_)


@pytest.mark.parametrize("weight", [1e-90, 1e90])
def test_the_unit_of_the_weights_does_not_matter(weight):
    X, weights = overlapping(500, 3), np.linspace(1, 2, 500)
    plain = KMeans(6, random_state=0).fit(X, sample_weight=weights)
    scaled = KMeans(6, random_state=0).fit(X, sample_weight=weights * weight)
    assert_array_equal(scaled.labels_, plain.labels_)
    assert scaled.inertia_ / weight == pytest.approx(plain.inertia_)


@pytest.mark.parametrize("heavy", [1e17, 1e40])
def test_a_heavy_row_leaves_no_trace_in_a_cluster_that_it_passed_through(heavy):
    X, weights = column(0.1, 0.2, 0.4, 1.3, 6.1, 6.3, 7.1), [1, 1, 1, heavy, 0.07 * heavy, 1, heavy]
    assert_follows_lloyd(X, column(0, 13), weights)


@pytest.mark.parametrize("far", [1e17, 1e25, 1e38, 1e90])
def test_far_rows_leave_no_trace_in_a_cluster_that_they_passed_through(far):
    X = column(0.1, 0.2, 0.4, *far * np.array([0.71, 0.83, 0.97, 1.1, 1.2]))
    assert_follows_lloyd(X, column(0, 2 * far))


@pytest.mark.parametrize("fill", [9.96921e36, -3.4028235e38])
def test_fill_values_leave_the_other_centres_exact(fill):
    # What NetCDF files and rasters hold where a value is missing.
    X = overlapping(1000, 3)
    X[10::97] = fill
    model = KMeans(5, init=X[:5], tol=0).fit(X)
    means = [X[model.labels_ == cluster].mean(axis=0) for cluster in range(5)]
    assert_allclose(model.cluster_centers_, means, rtol=1e-12)


def test_rows_that_cancel_out_under_cosine_leave_a_unit_centre():
    model = KMeans(1, metric="cosine", random_state=0).fit([[1, 0], [-1, 0]])
    assert np.linalg.norm(model.cluster_centers_) == pytest.approx(1)
    assert model.inertia_ == pytest.approx(2)


def test_only_direction_counts_under_cosine():
    X = overlapping(400, 6)
    model = KMeans(5, metric="cosine", random_state=0)
    stretched = X * np.geomspace(1e-200, 1e90, 400)[:, None]
    assert_same_partition(model.fit_predict(stretched), model.fit_predict(X))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("n_rows", "width", "k"), [(9, 2, 2), (700, 5, 70), (300, 50, 130)])
def test_transform_score_and_predict_agree_with_distances(metric, dtype, n_rows, width, k):
    X, new = np.split(overlapping(2 * n_rows, width).astype(dtype), 2)
    model = KMeans(k, metric=metric, random_state=0)
    assert_array_equal(model.fit_transform(X), model.transform(X))
    expected = naive.distances(new, model.cluster_centers_, metric)
    assert model.transform(new).dtype == dtype
    assert_allclose(model.transform(new), expected, rtol=1e-6, atol=1e-12)
    assert_array_equal(model.predict(new), expected.argmin(axis=1))
    weights, costs = np.arange(n_rows), expected.min(axis=1) ** (1 if metric == "cosine" else 2)
    assert model.score(new, sample_weight=weights) == pytest.approx(-weights @ costs, rel=1e-5)
    assert model.score(X) == pytest.approx(-model.inertia_, rel=1e-12)


@pytest.mark.parametrize("n_rows", [1, 16, 17, 5000])
@pytest.mark.parametrize("width", [1, 8, 40])
def test_predict_settles_ties_for_the_lower_centre(n_rows, width):
    centres = np.arange(80, 0, -2.0)[:, None].repeat(width, axis=1)
    model = KMeans(40, init=centres).fit(centres)
    lower = np.arange(n_rows) % 39
    assert_array_equal(model.predict(centres[lower] - 1), lower)


def test_a_matrix_of_distances_past_the_memory_limit_is_refused(monkeypatch):
    X = cloud(20_000, 2)
    model = KMeans(100, random_state=0).fit(X[:500])
    monkeypatch.setenv("COTERIE_MEMORY_LIMIT", str(10**7))
    with pytest.raises(MemoryError, match="batches"):
        model.transform(X)
    assert len(model.predict(X)) == len(X)


def test_weights_do_not_disturb_a_large_constant_column():
    X = np.c_[np.full(4, 1.7e18), [0.0, 1, 10, 11]]
    for share in np.arange(1, 97) / 97:
        model = KMeans(2, init=X[[0, 2]]).fit(X, sample_weight=[share, 1 - share / 3, 1, 1])
        assert_array_equal(model.labels_, [0, 0, 1, 1])
        assert_array_equal(model.cluster_centers_[:, 0], 1.7e18)
