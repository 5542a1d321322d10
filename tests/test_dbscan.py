import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn.cluster
from numpy.testing import assert_array_equal
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import radius_neighbors_graph

from coterie import DBSCAN, datasets
from coterie.distance import Minkowski
from tests import naive
from tests.estimators import cloud
from tests.support import assert_same_partition

METRICS = [
    *[(name, {}) for name in ("euclidean", "sqeuclidean", "manhattan", "chebyshev")],
    *[(name, {}) for name in ("cosine", "correlation")],
    *[("minkowski", {"p": p}) for p in (0.5, 1.5, 3)],
    *[("minkowski", {"p": p, "w": True}) for p in (1, 2, 3)],
]


def clumps(n_rows, width, seed=0):
    """Groups of differing density, among scattered rows."""
    spreads = np.geomspace(0.3, 1.2, 6)
    X, _ = datasets.make_blobs(n_rows, width, centers=6, cluster_std=spreads, random_state=seed)
    X[::10] = np.random.default_rng(seed).uniform(-12, 12, X[::10].shape)
    return X


def lattice(n_rows, width, side, seed=0):
    return np.random.default_rng(seed).integers(0, side, (n_rows, width)).astype(float)


def telling_radius(D, min_samples=5, share=0.6):
    """A radius that makes about this share of the rows cores, and is close to no distance."""
    reach = np.quantile(np.sort(D, axis=1)[:, min_samples - 1], share)
    return 1.000123 * reach


def assert_found(model, labels, cores):
    assert_array_equal(model.core_sample_indices_, cores)
    assert_array_equal(model.labels_, labels)


def assert_agrees(ours, theirs):
    """Cores, their labels and noise are scikit-learn's. A border row may join another cluster."""
    cores = theirs.core_sample_indices_
    assert_array_equal(ours.core_sample_indices_, cores)
    assert_array_equal(ours.labels_[cores], theirs.labels_[cores])
    assert_array_equal(ours.labels_ < 0, theirs.labels_ < 0)


def assert_equals_naive(X, new, metric="euclidean", weights=None, **params):
    D = naive.distances(X, X, metric, **params)
    eps = telling_radius(D)
    labels, cores = naive.dbscan(D, eps, 5, weights, X)
    assert 0 < len(cores) < len(X)
    model = DBSCAN(eps, metric=metric, metric_params=params).fit(X, sample_weight=weights)
    assert_found(model, labels, cores)
    assert_array_equal(model.components_, X[cores], strict=True)
    assert_array_equal(model.predict(X), labels)
    to_cores = naive.distances(new, X[cores], metric, **params)
    assert_array_equal(model.predict(new), naive.nearest_core(to_cores, eps, labels[cores]))
    return model


@pytest.mark.filterwarnings("ignore:Mind that for 0 < p < 1", "ignore:Parameter p is found")
@pytest.mark.parametrize(("metric", "params"), METRICS, ids=str)
@pytest.mark.parametrize("width", [2, 3, 6, 16, 40])
def test_equals_naive_and_scikit_learn(metric, params, width):
    # Two columns have only two correlations.
    width = 4 if (metric, width) == ("correlation", 2) else width
    if "w" in params:
        params = params | {"w": np.linspace(0, 3, width) if width > 2 else np.array([0.2, 3])}
    X, new = np.split(clumps(600, width), [500])
    model = assert_equals_naive(X, new, metric, **params)
    peer = {"p": params.get("p"), "metric_params": {"w": params["w"]} if "w" in params else None}
    theirs = sklearn.cluster.DBSCAN(model.eps, metric=metric, algorithm="brute", **peer)
    assert_agrees(model, theirs.fit(X))


@pytest.mark.parametrize("width", [1, 2, 3, 4, 5, 8, 15, 17, 32, 33, 100])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_equals_naive_with_weights(width, dtype):
    X, new = np.split(clumps(900, width, seed=1).astype(dtype), [800])
    weights = np.random.default_rng(0).choice(
        [0, 0.25, 1, 1.5, 6], 800, p=[0.1, 0.3, 0.4, 0.15, 0.05]
    )
    model = assert_equals_naive(X, new, weights=weights)
    theirs = sklearn.cluster.DBSCAN(model.eps).fit(X.astype(float), sample_weight=weights)
    assert_agrees(model, theirs)


AWKWARD = {
    "far row": lambda X: np.vstack([np.full(X.shape[1], 1e15), X[1:]]),
    "far halves": lambda X: X + 1e9 * (np.arange(len(X)) % 2)[:, None],
    "unequal columns": lambda X: X * np.geomspace(1e-8, 1e8, X.shape[1]),
    "heavy tails": lambda X: X**7,
    "huge": lambda X: X * 1e95,
    "minute": lambda X: X * 1e-95,
}


@pytest.mark.parametrize("distort", AWKWARD.values(), ids=list(AWKWARD))
@pytest.mark.parametrize("width", [2, 3, 8, 20, 48])
def test_equals_naive_on_awkward_values(distort, width):
    assert_equals_naive(*np.split(distort(clumps(600, width)), [500]))


@pytest.mark.parametrize(("n_rows", "width"), [(30_000, 2), (20_000, 3), (6000, 7), (4000, 32)])
@pytest.mark.parametrize("share", [0.1, 0.8])
def test_equals_scikit_learn_on_many_rows(n_rows, width, share):
    X = clumps(n_rows, width)
    eps = telling_radius(naive.distances(X, X[:100]).T, 10, share)
    theirs = sklearn.cluster.DBSCAN(eps, min_samples=10).fit(X)
    assert_agrees(DBSCAN(eps, min_samples=10).fit(X), theirs)


def places(n_rows):
    """Latitudes and longitudes that crowd around the poles and the date line."""
    rng = np.random.default_rng(0)
    towns = np.array([[89, 0], [-89.5, 70], [0, 180], [50, -180], [48, 2]])
    X = towns[rng.integers(0, 5, n_rows)] + rng.normal(0, [1, 3], (n_rows, 2))
    X[:, 0] = np.degrees(np.arcsin(np.sin(np.radians(X[:, 0]))))
    X[:, 1] = (X[:, 1] + 180) % 360 - 180
    return X


def test_on_the_sphere():
    X, new = np.split(places(900), [800])
    in_metres = assert_equals_naive(X, new, "great_circle")
    model = assert_equals_naive(np.radians(X), np.radians(new), "haversine")
    assert_array_equal(in_metres.labels_, model.labels_)
    assert_agrees(model, sklearn.cluster.DBSCAN(model.eps, metric="haversine").fit(np.radians(X)))


@pytest.mark.parametrize(
    ("metric", "eps"),
    [
        ("haversine", 3.2),
        ("haversine", 6.3),
        ("great_circle", 4e7),
        ("cosine", 2),
        ("cosine", 1e300),
    ],
)
def test_a_radius_past_the_greatest_distance_joins_everything(metric, eps):
    X = np.array([[0, 90], [0, -90], [45, 1], [-45, -1]])
    X = np.radians(X) if metric == "haversine" else X
    assert len(DBSCAN(eps, min_samples=4, metric=metric).fit(X).core_sample_indices_) == 4


@pytest.mark.parametrize("eps", [5e-324, 1e-200, 1e-30, 1e30, 1e200, 1.7e308])
@pytest.mark.parametrize("width", [2, 20])
def test_extreme_radii(eps, width):
    labels = DBSCAN(eps, min_samples=2).fit_predict(cloud(100, width).repeat(2, axis=0))
    assert_array_equal(labels, np.arange(200) // 2 * (eps < 1))


@pytest.mark.parametrize(
    ("width", "side", "eps", "min_samples"),
    [(1, 400, 2, 7), (2, 30, 1, 5), (2, 40, 2, 6), (3, 11, 1, 5), (6, 4, 1, 4), (16, 2, 2, 30)],
)
@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "manhattan", "chebyshev"])
def test_ties_and_duplicates_in_any_row_order(width, side, eps, min_samples, metric):
    X = lattice(600, width, side)
    D = naive.distances(X, X, metric)
    model = DBSCAN(eps, min_samples=min_samples, metric=metric)
    labels, cores = naive.dbscan(D, eps, min_samples, X=X)
    assert_found(model.fit(X), labels, cores)
    assert_array_equal(model.predict(X), labels)
    for seed in range(3):
        order = np.random.default_rng(seed).permutation(len(X))
        assert_same_partition(model.fit_predict(X[order]), labels[order])
    model.set_params(metric="precomputed")
    assert_found(model.fit(D), *naive.dbscan(D, eps, min_samples))


def test_small_random_tables_equal_naive():
    rng = np.random.default_rng(0)
    for seed in range(300):
        X = lattice(rng.integers(4, 140), rng.integers(1, 4), rng.integers(1, 14), seed)
        eps, min_samples = rng.choice([0.5, 1, 1.5, 2, 3, 5]), rng.integers(1, 12)
        weights = rng.integers(0, 4, len(X)) + (np.arange(len(X)) == 0) if seed % 2 else None
        model = DBSCAN(eps, min_samples=min_samples).fit(X, sample_weight=weights)
        assert_found(model, *naive.dbscan(naive.distances(X, X), eps, min_samples, weights, X))


@pytest.mark.parametrize("eps", [0.1, 0.2, 0.3, 0.5, 0.1 * 2**0.5])
@pytest.mark.parametrize("width", [1, 2, 3])
def test_a_pair_is_near_when_its_square_is_at_most_that_of_eps(eps, width):
    # Tenths are inexact, so pairs fall a rounding error to either side of the radius.
    X = lattice(500, width, [600, 50, 16][width - 1]) * 0.1
    theirs = sklearn.cluster.DBSCAN(eps, min_samples=4, algorithm="kd_tree").fit(X)
    assert_agrees(DBSCAN(eps, min_samples=4).fit(X), theirs)


# The row at 0 is a border of both groups. The upper group has more cores.
BRIDGE = np.array([4, 5, 6, 7, 8, 0, -4, -5, -6, -7], float)[:, None]


def test_a_border_row_joins_its_nearest_core():
    for at, expected in [(0.25, 0), (-0.25, 1)]:
        X = np.where(BRIDGE == 0, at, BRIDGE)
        assert DBSCAN(4.5, min_samples=4).fit_predict(X)[5] == expected


@pytest.mark.parametrize("step", [1, -1])
def test_a_tied_border_row(step):
    X = BRIDGE[::step]
    by_values = DBSCAN(4, min_samples=4).fit_predict(X)[::step]
    assert by_values[5] == by_values[-1] != by_values[0]
    by_size = DBSCAN(4, min_samples=4, metric="precomputed").fit_predict(abs(X - X.T))[::step]
    assert by_size[5] == by_size[0] != by_size[-1]


def test_clusters_are_numbered_by_first_core_and_kinds_are_told_apart():
    model = DBSCAN(1, min_samples=3).fit(np.c_[[0, 50, 11, 10, 12, 1, 2]])
    assert model.labels_.tolist() == [1, -1, 0, 0, 0, 1, 1]
    assert model.core_sample_indices_.tolist() == [2, 5]
    assert model.border_sample_indices_.tolist() == [0, 3, 4, 6]
    assert model.noise_sample_indices_.tolist() == [1]
    assert model.predict(np.c_[[2, 2.001, 10, 50]]).tolist() == [1, -1, 0, -1]


def test_a_weightless_row_can_be_a_core_as_in_scikit_learn():
    X, weights = np.c_[[0, 1, 2]], [1, 0, 1]
    ours = DBSCAN(1, min_samples=2).fit(X, sample_weight=weights)
    assert ours.core_sample_indices_.tolist() == [1]
    assert_agrees(ours, sklearn.cluster.DBSCAN(1, min_samples=2).fit(X, sample_weight=weights))


@pytest.mark.parametrize("parts", [3, 7, 10])
def test_fractions_of_a_weight_add_up(parts):
    model = DBSCAN(min_samples=1)
    assert (model.fit_predict(np.zeros((parts, 1)), sample_weight=1 / parts) == 0).all()
    assert (model.fit_predict(np.zeros((parts - 1, 1)), sample_weight=1 / parts) == -1).all()


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "great_circle", "precomputed"])
def test_without_cores_every_row_is_noise(metric):
    X = 1 - np.eye(2)
    model = DBSCAN(min_samples=10**18, metric=metric).fit(X)
    assert model.labels_.tolist() == model.predict(X).tolist() == [-1, -1]
    with pytest.raises(ValueError, match="row 1, column 0"):
        model.predict([[1, 1], [np.nan, 1]])


def test_takes_every_parameter_of_scikit_learn():
    assert sklearn.cluster.DBSCAN().get_params().items() <= DBSCAN().get_params().items()


@pytest.mark.parametrize(
    ("params", "metric"),
    [
        ({"metric": "l2"}, "euclidean"),
        ({"metric": "l1"}, "manhattan"),
        ({"metric": "cityblock"}, "manhattan"),
        ({"metric": "minkowski"}, "euclidean"),
        ({"metric": "minkowski", "p": 1}, "manhattan"),
        ({"metric": Minkowski(np.inf)}, "chebyshev"),
        ({"metric": lambda a, b: abs(a - b).max()}, "chebyshev"),
        (
            {"metric": lambda a, b, p: (abs(a - b) ** p).sum(), "metric_params": {"p": 2}},
            "sqeuclidean",
        ),
    ],
)
def test_other_ways_to_give_a_metric(params, metric):
    X, new = np.split(clumps(150, 3), [120])
    model, expected = DBSCAN(0.9, **params).fit(X), DBSCAN(0.9, metric=metric).fit(X)
    assert_found(model, expected.labels_, expected.core_sample_indices_)
    assert_array_equal(model.predict(new), expected.predict(new))


@pytest.mark.parametrize("by_name", [dict, pd.Series])
def test_column_weights_by_name(by_name):
    X = pd.DataFrame(clumps(200, 3), columns=list("abc"))
    model = DBSCAN(metric=Minkowski(2, by_name({"c": 4, "a": 0}))).fit(X)
    expected = DBSCAN().fit_predict(X * [0, 1, 2])
    assert_array_equal(model.labels_, expected)
    assert_array_equal(model.predict(X[list("cab")]), expected)


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"metric": Minkowski(0)}, "p is 0"),
        ({"metric": Minkowski(np.nan)}, "p is NaN"),
        ({"metric": Minkowski(2, [1, 1])}, "weights.* 2 values for 3 columns"),
        ({"metric": Minkowski(2, [1, -1, 1])}, "weights.*column 1"),
        ({"metric": Minkowski(2, {"z": 1})}, "weights.*'z'"),
        ({"metric": Minkowski(2, {1, 2, 3})}, "weights"),
        ({"metric": Minkowski(2, 1.0)}, "weights"),
        ({"metric_params": {"p": 3}}, "metric_params.*'p'"),
        ({"metric_params": 3}, "metric_params"),
        ({"metric": "haversine"}, "2 columns"),
        ({"metric": lambda a, b: np.nan}, "metric gave NaN for rows"),
        ({"metric": lambda a, b: -1.0}, "metric gave -1 for rows"),
        ({"metric": lambda a, b: None}, "metric"),
        ({"metric": lambda a, b: abs(a - b)}, "metric"),
    ],
)
def test_a_bad_metric_is_named(params, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        DBSCAN(**params).fit(clumps(20, 3))


def test_an_error_in_a_callable_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        DBSCAN(metric=lambda a, b: 1 / 0).fit(clumps(3000, 2))


def stored_within(D, radius):
    rows, columns = np.nonzero(radius >= D)
    return scipy.sparse.coo_array((D[rows, columns], (rows, columns)), shape=D.shape)


PRECOMPUTED = {
    "dense": lambda D, radius: D,
    "column-major": lambda D, radius: np.asfortranarray(D),
    "float32": lambda D, radius: D.astype(np.float32),
    "coo": stored_within,
    "csr matrix": lambda D, radius: scipy.sparse.csr_matrix(stored_within(D, radius)),
    "csc float32": lambda D, radius: stored_within(D, radius).tocsc().astype(np.float32),
}


@pytest.mark.parametrize("store", PRECOMPUTED.values(), ids=list(PRECOMPUTED))
def test_precomputed_distances(store):
    X, new = np.split(clumps(500, 3), [400])
    D, weights = naive.distances(X, X), np.arange(400) % 3
    eps = telling_radius(D)
    expected = DBSCAN(eps).fit(X, sample_weight=weights)
    model = DBSCAN(eps, metric="precomputed").fit(store(D, 2 * eps), sample_weight=weights)
    assert_found(model, expected.labels_, expected.core_sample_indices_)
    to_fitted = store(naive.distances(new, X), 2 * eps)
    assert_array_equal(model.predict(to_fitted), expected.predict(new))
    with pytest.raises(ValueError, match="expecting 400"):
        model.predict(store(D[:, :399], eps))


def test_a_neighbour_graph_from_scikit_learn():
    X = clumps(500, 2)
    graph = radius_neighbors_graph(X, 0.5, mode="distance")
    theirs = sklearn.cluster.DBSCAN(0.4).fit(X)
    assert_agrees(DBSCAN(0.4, metric="precomputed").fit(graph), theirs)


SHAPES = {
    "moons": lambda n, seed: datasets.make_moons(n, noise=0.05, random_state=seed),
    "circles": lambda n, seed: datasets.make_circles(n, noise=0.04, factor=0.5, random_state=seed),
    "spirals": lambda n, seed: datasets.make_spirals(n, noise=0.015, random_state=seed),
    "blobs": lambda n, seed: datasets.make_blobs(n, centers=12 * np.eye(3, 2), random_state=seed),
    "wide blobs": lambda n, seed: datasets.make_blobs(n, 20, centers=5, random_state=seed),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("n_rows", [1000, 10_000])
def test_automatic_eps_finds_generated_shapes(shape, n_rows):
    scores = []
    for seed in range(3):
        X, truth = SHAPES[shape](n_rows, seed)
        scores.append(adjusted_rand_score(truth, DBSCAN("auto").fit_predict(X)))
    assert min(scores) > 0.8, scores


def test_automatic_eps_leaves_scattered_rows_as_noise():
    X, truth = SHAPES["moons"](2000, 0)
    scattered = np.random.default_rng(0).uniform(-8, 8, (100, 2))
    labels = DBSCAN("auto").fit_predict(np.vstack([X, scattered, [[1e9, 1e9]]]))
    assert adjusted_rand_score(truth, labels[:2000]) > 0.9
    assert (labels[2000:] < 0).mean() > 0.9


@pytest.mark.parametrize("scale", [1e-80, 1e-4, 3, 1e4, 1e80])
def test_automatic_eps_follows_the_scale(scale):
    X = clumps(1000, 2)
    plain, scaled = DBSCAN("auto").fit(X), DBSCAN("auto").fit(X * scale)
    assert scaled.eps_ / scale == pytest.approx(plain.eps_)
    assert_array_equal(scaled.labels_, plain.labels_)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine", "great_circle"])
def test_automatic_eps_is_a_k_distance_that_can_be_given_back(metric):
    X = places(600)
    D, model = naive.distances(X, X, metric), DBSCAN("auto", metric=metric).fit(X)
    assert np.isclose(np.sort(D, axis=1)[:, [4, 12]], model.eps_, rtol=1e-6, atol=0).any()
    assert_found(
        DBSCAN(model.eps_, metric=metric).fit(X), model.labels_, model.core_sample_indices_
    )
    assert DBSCAN("auto", metric=metric).fit(X[::-1]).eps_ == model.eps_
    assert DBSCAN("auto", metric="precomputed").fit(D.clip(0)).eps_ == pytest.approx(model.eps_)


def test_automatic_eps_on_repeated_rows_can_be_given_back():
    X = np.c_[[0.0, 1, 5]].repeat(10, axis=0)
    model = DBSCAN("auto").fit(X)
    assert_array_equal(model.labels_, np.arange(30) // 10)
    assert_array_equal(DBSCAN(model.eps_).fit_predict(X), model.labels_)


def test_automatic_eps_needs_enough_rows():
    with pytest.raises(ValueError, match=r"eps.*min_samples"):
        DBSCAN("auto").fit(cloud(4, 2))


@pytest.mark.parametrize("width", [2, 20])
def test_copies_that_miss_the_radius_by_one_bit_stay_apart(width):
    X = np.zeros((200_000, width))
    X[:, 0] = np.repeat([0.2, 0.1 + 0.2], 100_000)
    assert_array_equal(DBSCAN(0.1).fit_predict(X), np.repeat([0, 1], 100_000))


def test_unit_weights_meet_a_quota_of_millions():
    X = np.zeros((3_000_001, 1))
    assert (DBSCAN(min_samples=len(X)).fit_predict(X, sample_weight=1) == 0).all()
