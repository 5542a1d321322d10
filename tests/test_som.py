"""Self-organising maps, against plain NumPy and against MiniSom."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import cdist

from coterie import SOM, KMeans, _core
from coterie.metrics import adjusted_rand_score
from tests.estimators import blobs, cloud
from tests.support import assert_same_fit, assert_same_partition

each_topology = pytest.mark.parametrize("topology", ["rectangular", "hexagonal"])
each_method = pytest.mark.parametrize("method", ["batch", "online"])
each_shape = pytest.mark.parametrize("shape", [(4, 9), (9, 4), (1, 6), (6, 1), (1, 1)], ids=str)


def positions(shape, topology):
    rows, columns = np.indices(shape).reshape(2, -1)
    if topology == "hexagonal":
        return np.column_stack([columns + rows % 2 / 2, rows * 3**0.5 / 2])
    return np.column_stack([columns, rows])


def apart(shape, topology):
    return cdist(*[positions(shape, topology)] * 2)


def neighbours(shape, topology):
    return (apart(shape, topology) > 0) & (apart(shape, topology) < 1.42)


def naive_batch(X, weights, units, gaps, sigmas):
    for sigma in sigmas:
        shares = np.exp(-(gaps**2) / (2 * sigma**2))[:, cdist(X, units).argmin(axis=1)] * weights
        units = shares @ X / shares.sum(axis=1, keepdims=True)
    return units


def flat(model):
    return model.units_.reshape(-1, model.n_features_in_)


@each_topology
@each_shape
@pytest.mark.parametrize("width", [1, 3, 9, 43])
def test_batch_is_the_plain_algorithm(shape, topology, width):
    X = cloud(300, width)[np.arange(400) % 300]
    weights = np.random.default_rng(0).integers(0, 4, 400) / 3
    start = cloud(np.prod(shape), width, seed=1)
    start[-1] = start[0]
    model = SOM(shape, topology=topology, init=start, sigma=2, final_sigma=0.7, max_iter=6)
    model.fit(X, sample_weight=weights)
    units = naive_batch(X, weights, start, apart(shape, topology), np.geomspace(2, 0.7, 6))
    assert_allclose(flat(model), units, atol=1e-10)
    distances = cdist(X, units)
    assert_array_equal(model.labels_, distances.argmin(axis=1))
    assert_allclose(model.hits_.ravel(), np.bincount(model.labels_, weights, len(units)))
    assert model.inertia_ == pytest.approx(weights @ distances.min(axis=1) ** 2)
    error = np.average(distances.min(axis=1), weights=weights)
    assert model.quantization_error_ == pytest.approx(error)
    assert model.quantization_error(X, weights) == pytest.approx(error)


@each_topology
def test_a_large_map_whose_neighbourhood_has_short_tails(topology):
    shape, X = (41, 37), np.random.default_rng(0).random((3000, 2))
    start = X[: 41 * 37] + 1e-3
    model = SOM(shape, topology=topology, init=start, sigma=1, final_sigma=0.6, max_iter=2).fit(X)
    units = naive_batch(X, 1, start, apart(shape, topology), [1, 0.6])
    assert_allclose(flat(model), units, atol=1e-9)


def test_wide_rows_on_many_units():
    X, start = cloud(1200, 70), cloud(132, 70, seed=1)
    model = SOM((11, 12), init=start, sigma=3, max_iter=4).fit(X)
    units = naive_batch(X, 1, start, apart((11, 12), "rectangular"), np.geomspace(3, 0.5, 4))
    assert_allclose(flat(model), units, atol=1e-10)


@each_topology
@each_shape
def test_online_is_the_plain_algorithm(shape, topology):
    X, start = cloud(120, 5), cloud(np.prod(shape), 5, seed=1)
    model = SOM(shape, topology=topology, method="online", init=start, sigma=2, max_iter=3)
    model.set_params(shuffle=False).fit(X)
    units, gaps = start.copy(), apart(shape, topology)
    sigmas, rates = (np.geomspace(*ends, 360, endpoint=False) for ends in ((2, 0.5), (0.5, 0.01)))
    for row, sigma, rate in zip(np.tile(X, (3, 1)), sigmas, rates, strict=True):
        gap = gaps[cdist([row], units).argmin()]
        units += rate * np.exp(-(gap**2) / (2 * sigma**2))[:, None] * (row - units)
    assert_allclose(flat(model), units, atol=1e-6)
    assert_array_equal(model.labels_, cdist(X, flat(model)).argmin(axis=1))


def test_online_and_its_scores_are_minisoms():
    minisom = pytest.importorskip("minisom")
    X, start = cloud(300, 4), cloud(35, 4, seed=1).reshape(5, 7, 4)
    peer = minisom.MiniSom(5, 7, 4, 2, 0.5, lambda rate, t, steps: rate * 0.02 ** (t / steps))
    peer._sigma_decay_function = lambda sigma, t, steps: sigma * 0.25 ** (t / steps)
    peer._weights = start.copy()
    peer.train(X, 600)
    model = SOM((5, 7), method="online", init=start, sigma=2, max_iter=2, shuffle=False).fit(X)
    assert_allclose(model.units_, peer.get_weights(), atol=1e-6)
    assert model.quantization_error_ == pytest.approx(peer.quantization_error(X))
    assert 0 < model.topographic_error(X) == pytest.approx(peer.topographic_error(X))
    assert_allclose(model.u_matrix_ / model.u_matrix_.max(), peer.distance_map("mean"), atol=1e-6)


def test_without_a_neighbourhood_it_is_kmeans():
    X = cloud(500, 3)
    model = SOM((2, 3), init=X[:6], sigma=0.01, final_sigma=0.01, max_iter=5).fit(X)
    kmeans = KMeans(6, init=X[:6], max_iter=5, tol=0).fit(X)
    assert_allclose(model.cluster_centers_, kmeans.cluster_centers_)


def test_a_unit_out_of_reach_stays_where_it_is():
    model = SOM((1, 2), init=[[[0], [99]]], sigma=0.01, final_sigma=0.01).fit([[1], [3]])
    assert model.units_.tolist() == [[[2], [99]]]


def test_totals_add_across_parts_of_a_table():
    X, units, weights = cloud(500, 4) + 1e6, cloud(12, 4, seed=1) + 1e6, np.linspace(0, 2, 500)

    def totals(part):
        kept = []
        training = 1, units[0], lambda _, totals: kept.append(totals) or units
        _core.som_epochs((X[part], "euclidean"), weights[part], units, training, (None,) * 3)
        return kept[0]

    expected = np.zeros((12, 5))
    terms = np.column_stack([X - units[0], np.ones(500)]) * weights[:, None]
    np.add.at(expected, cdist(X, units).argmin(axis=1), terms)
    assert_allclose(totals(np.s_[:7]) + totals(np.s_[7:]), expected, atol=1e-7)


@each_topology
@each_shape
def test_the_lattice_its_u_matrix_and_its_topographic_error(shape, topology):
    X, weights = cloud(400, 6), np.linspace(0, 1, 400)
    model = SOM(shape, topology=topology, init="random", sigma=0.5, max_iter=2, random_state=0)
    units, near = flat(model.fit(X)), neighbours(shape, topology)
    assert_allclose(model.unit_positions_.reshape(-1, 2), positions(shape, topology))
    inner = near.sum(axis=1).reshape(shape)[1:-1, 1:-1]
    assert (inner == (6 if topology == "hexagonal" else 8)).all()
    means = (cdist(units, units) * near).sum(axis=1) / near.sum(axis=1).clip(1)
    assert_allclose(model.u_matrix_.ravel(), means)
    ranks = cdist(X, units).argsort(axis=1)
    torn = ~near[ranks[:, 0], ranks[:, 1]] if len(units) > 1 else np.zeros(400)
    assert model.topographic_error(X, weights) == pytest.approx(np.average(torn, weights=weights))
    assert_array_equal(model.best_units(X), ranks[:, 0])
    assert_allclose(model.transform(X), positions(shape, topology)[ranks[:, 0]])


@pytest.mark.parametrize("width", [2, 40])
def test_ties_for_second_place_go_to_the_lower_unit(width):
    model = SOM((9, 9)).fit(cloud(100, width))
    model.units_, X = model.units_.round(), cloud(500, width, seed=1).round()
    ranks = cdist(X, flat(model), "sqeuclidean").argsort(axis=1, kind="stable")
    torn = ~neighbours((9, 9), "rectangular")[ranks[:, 0], ranks[:, 1]]
    assert model.topographic_error(X) == torn.mean()


@pytest.mark.parametrize(("n_rows", "tolerance"), [(500, 1e-6), (20_000, 0.4)])
@pytest.mark.parametrize("scale", [1e-60, 1, 1e90])
def test_the_start_spans_the_principal_axes(n_rows, tolerance, scale):
    turn = np.linalg.qr(cloud(5, 5, seed=1)).Q
    X, weights = cloud(n_rows, 5) * [5, 2, 1, 0.5, 0] @ turn + 7, np.linspace(0, 1, n_rows)
    mean, *axes = _core.som_plane((X * scale, "euclidean"), weights, 0, (None,) * 3) / scale
    variances, directions = np.linalg.eigh(np.cov(X.T, aweights=weights, bias=True))
    assert_allclose(mean, np.average(X, axis=0, weights=weights), atol=tolerance)
    for axis, expected in zip(axes, (directions * np.abs(variances) ** 0.5).T[::-1], strict=False):
        assert_allclose(axis, expected * np.sign(expected @ axis), atol=tolerance)


@each_method
@each_topology
@pytest.mark.parametrize("shape", [(4, 12), (12, 4)], ids=str)
def test_a_sheet_of_sorted_rows_unfolds_along_the_longer_side(method, topology, shape):
    X = np.random.default_rng(0).random((1500, 2)) * [3, 1]
    X = X[X[:, 0].argsort()]
    model = SOM(shape, topology=topology, method=method, random_state=0).fit(X)
    along = model.transform(X)[:, int(shape[0] > shape[1])]
    assert abs(np.corrcoef(along, X[:, 0])[0, 1]) > 0.98
    assert model.topographic_error(X) < 0.05
    assert model.hits_.all()


@pytest.mark.parametrize("direction", [[1], [1, 2, 0]])
def test_rows_on_a_line_use_the_whole_map(direction):
    X = np.linspace(0, 1, 1000)[:, None] * direction
    assert np.count_nonzero(SOM((5, 5)).fit(X).hits_) >= 23


@each_method
def test_the_units_of_rows_and_of_weights_change_nothing(method):
    X, weights = cloud(300, 3), np.linspace(1, 2, 300)
    plain = SOM((4, 5), method=method, random_state=0).fit(X, sample_weight=weights)
    scaled = SOM((4, 5), method=method, random_state=0).fit(X / 2**40, None, weights * 2**30)
    assert_allclose(scaled.units_ * 2**40, plain.units_)


def test_only_a_random_start_or_order_depends_on_the_seed():
    X = cloud(3000, 3)
    assert_same_fit(SOM((4, 5), random_state=1).fit(X), SOM((4, 5), random_state=2).fit(X))
    first, again, other = (
        SOM((4, 5), method="online", max_iter=2, random_state=seed).fit(X) for seed in (1, 1, 2)
    )
    assert_same_fit(first, again)
    assert not np.array_equal(first.units_, other.units_)


def test_units_are_grouped_by_ward_with_their_hits():
    X = cloud(200, 3)
    model = SOM((9, 9), n_clusters=5).fit(X)
    own = flat(model)[model.best_units(X)]
    assert_same_partition(model.labels_, fcluster(linkage(own, "ward"), 5, "maxclust"))
    assert_allclose(model.cluster_centers_, pd.DataFrame(own).groupby(model.labels_).mean())
    assert not model.hits_.all()
    nearest = cdist(flat(model), own).argmin(axis=1)
    assert_array_equal(model.unit_labels_.ravel(), model.labels_[nearest])


@each_method
def test_fewer_rows_than_units(method):
    with pytest.warns(UserWarning, match="only 2 units"):
        model = SOM(n_clusters=3, method=method, init="random").fit([[0, 1], [5, 5], [5, 5]])
    assert_same_partition(model.labels_, [0, 1, 1])
    assert SOM(method=method).fit([[3, 4]]).quantization_error_ == 0


@each_method
@pytest.mark.parametrize("wild", [-9999, 1e30])
def test_a_wild_row_is_labelled_but_not_learned_from(method, wild):
    X = blobs(600)
    table = np.insert(X, 5, [wild, 0, 0, 0], axis=0)
    with pytest.warns(UserWarning, match="row 5"):
        model = SOM(n_clusters=3, method=method, random_state=0).fit(table)
    clean = SOM(n_clusters=3, method=method, random_state=0).fit(X)
    assert adjusted_rand_score(model.predict(X), clean.labels_) == 1
    assert model.quantization_error(X) < 1.05 * clean.quantization_error_
    assert model.hits_.sum() == 601


def test_a_far_cluster_is_not_wild():
    X = cloud(600, 2)
    X[:20] += 1e4
    assert SOM().fit(X).units_.max() > 9000


@pytest.mark.parametrize(
    ("name", "values"),
    {
        "shape": [5, (5,), (0, 3), (2.5, 2), "55", None, (2, 2, 2), (10**6, 10**6), (2, [1, 2])],
        "topology": ["hex", None],
        "method": ["minibatch"],
        "sigma": [0, -1, np.nan, np.inf, "wide", None],
        "final_sigma": [0, np.nan, "auto"],
        "learning_rate": [0, 1.5, np.nan],
        "final_learning_rate": [0, 2],
        "shuffle": ["yes"],
        "n_clusters": [7],
        "init": [np.ones((3, 2, 4)), np.ones((6, 3)), np.ones((5, 4)), np.full((6, 4), np.nan)],
    }.items(),
)
def test_a_bad_parameter_is_named(name, values):
    for value in values:
        with pytest.raises((ValueError, TypeError), match=rf"\b{name}\b"):
            SOM((2, 3)).set_params(**{name: value}).fit(blobs())


def test_a_map_too_large_for_memory_is_refused(monkeypatch):
    monkeypatch.setenv("COTERIE_MEMORY_LIMIT", str(10**8))
    with pytest.raises(MemoryError, match="units"):
        SOM((2000, 2000)).fit(cloud(20, 10_000))
