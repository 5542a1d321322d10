"""ObstacleKMedoids and obstructed distances, against naive geometry and brute force."""

from itertools import combinations, pairwise, permutations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from scipy.optimize import LinearConstraint, milp

from coterie import KMedoids, ObstacleKMedoids, load, save
from coterie.constrained import obstructed_distances
from tests import naive_obstacles as naive
from tests.support import assert_same_fit


def box(left, low, right, high):
    return [(left, low), (right, low), (right, high), (left, high)]


def distance(p, q, *obstacles):
    there, back = obstructed_distances([p, q], obstacles=obstacles)[[0, 1], [1, 0]]
    assert there == pytest.approx(back)
    return there


def town(seed, n_points):
    """Concave polygons and points on a small lattice, so that many are in line or on an outline."""
    rng = np.random.default_rng(seed)
    rays = [(1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1)]
    polygons = []
    for u, v in [(0, 0), (7, 1), (2, 7)]:
        sizes = rng.integers(1, 4, 8).tolist()
        corners = [(u + x * size, v + y * size) for (x, y), size in zip(rays, sizes, strict=True)]
        polygons.append(corners[:: rng.choice([1, -1])])
    points = map(tuple, rng.integers(-4, 12, (4 * n_points, 2)).tolist())
    free = [p for p in points if not any(naive.is_inside(p, each) for each in polygons)]
    return free[:n_points], polygons


RING = [box(0, 0, 9, 1), box(0, 8, 9, 9), box(0, 1, 1, 8), box(8, 1, 9, 8)]
RIVER = [box(-9, -1e-9, 0.5, 1e-9), box(0.6, -1e-9, 9, 1e-9)]


@pytest.mark.parametrize(
    "lake",
    [
        box(1, -1, 3, 1),
        box(1, -1, 3, 1)[::-1],
        [*box(1, -1, 3, 1), (1, -1)],
        [(1, 0), (1, -1), (2, -1), (2, -1), (3, -1), (3, 0), (3, 1), (1, 1)],
    ],
)
def test_the_way_round_a_square_however_it_is_written(lake):
    assert distance((0, 0), (4, 0), lake) == pytest.approx(4.828427)
    assert distance((1, -1), (3, 1), lake) == 4
    assert distance((0, 1), (4, 1), lake) == 4
    assert distance((1, 0), (3, 0), lake) == 4


@pytest.mark.parametrize("seed", range(12))
def test_distances_and_paths_are_those_of_a_naive_visibility_graph(seed):
    points, polygons = town(seed, 22)
    expected = naive.distances(points, polygons)
    assert_allclose(obstructed_distances(points, obstacles=polygons), expected, rtol=1e-12)
    moved = [np.add(each, 1e9) for each in (points, *polygons)]
    assert_allclose(obstructed_distances(moved[0], obstacles=moved[1:]), expected, rtol=1e-12)

    model = ObstacleKMedoids(2, polygons, random_state=0).fit(points)
    labels = np.arange(len(points)) % 2
    for row, path in enumerate(model.paths(points, labels)):
        site = model.medoid_indices_[labels[row]]
        assert (tuple(path[0]), tuple(path[-1])) == (points[row], points[site])
        assert np.hypot(*np.diff(path, axis=0).T).sum() == pytest.approx(expected[row, site])
        for p, q in pairwise(path.astype(int).tolist()):
            assert not any(naive.enters(p, q, each) for each in polygons)


def test_no_path_slips_between_obstacles_that_touch():
    whole = distance((0, 0), (4, 0), box(1, -1, 3, 1))
    assert distance((0, 0), (4, 0), box(1, -1, 3, 0), box(1, 0, 3, 1)) == whole
    assert distance((0, 0), (4, 0), box(1, -1, 2, 0), box(2, 0, 3, 1)) > 4.4
    assert distance((-1, 1), (1, -1), box(-2, -2, 0, 0), box(0, 0, 2, 2)) == pytest.approx(
        4 + 2 * 2**0.5
    )
    tip_on_edge = [(2, 0), (3, 1), (1, 1)]
    assert distance((0, 0), (4, 0), box(1, -1, 3, 0), tip_on_edge) == whole
    assert distance((0, 0), (4, 0), box(1, -1, 3, 0), np.add(tip_on_edge, (0, 1e-300))) == 4


@pytest.mark.parametrize("seed", range(8))
def test_touching_tiles_cut_off_what_a_flood_fill_does(seed):
    filled = np.random.default_rng(seed).random((8, 8)) < 0.45
    tiles = [box(x, y, x + 1, y + 1) for x, y in np.argwhere(filled).tolist()]
    points = np.argwhere(~filled) + 0.5
    found = obstructed_distances(points, obstacles=tiles)
    regions = ndimage.label(np.pad(~filled, 1, constant_values=True))[0][1:-1, 1:-1][~filled]
    assert_array_equal(np.isfinite(found), regions[:, None] == regions)
    rows = [
        box(run.start, y, run.stop, y + 1)
        for y in range(8)
        for (run,) in ndimage.find_objects(ndimage.label(filled[:, y])[0])
    ]
    assert_allclose(obstructed_distances(points, obstacles=rows), found, rtol=1e-12)
    sizes = np.unique(regions, return_counts=True)[1]
    model = ObstacleKMedoids(len(sizes), tiles, sample_size=1, random_state=0).fit(points)
    assert sorted(np.bincount(model.labels_)) == sorted(sizes)


@pytest.mark.parametrize(
    ("obstacles", "cause"),
    [
        ([box(5, 5, 6, 6), [(0, 0), (2, 2), (2, 0), (0, 2)]], "obstacle 1 crosses itself"),
        ([[(0, 0), (1, 1), (2, 2), (2, 0), (1, 1), (0, 2)]], "obstacle 0 crosses itself"),
        ([box(0, 0, 2, 2), box(5, 5, 6, 6), box(1, 1, 3, 3)], "obstacles 0 and 2 overlap"),
        ([box(0, 0, 4, 4), box(1, 1, 2, 2)], "obstacles 0 and 1 overlap"),
        ([box(0, 0, 2, 2), box(0, 0, 2, 2)[::-1]], "obstacles 0 and 1 overlap"),
        ([box(0, 0, 2, 1), box(1, 0, 3, 1)], "obstacles 0 and 1 overlap"),
        ([box(0, 0, 2, 2), [(1, 0), (2, 1), (1, 2), (0, 1)]], "obstacles 0 and 1 overlap"),
        ([[(0, 0), (1, 1), (0, 0)]], "obstacle 0 has 2 distinct corners"),
        ([[(0, 0), (1, 1), (2, 2)]], "obstacle 0 doubles back"),
        ([[(0, 0), (1, np.nan), (2, 0)]], "obstacle 0 .*NaN.* corner 1"),
        (box(0, 0, 1, 1), "obstacle 0 .*list of polygons"),
        ([np.ones((4, 3))], r"obstacle 0 has shape \(4, 3\)"),
        ("river", "list of polygons"),
        ([box(0, 0, 1, 1), box(8, 8, 10, 10)], r"row 1, at \[9.0, 9.0\], is inside obstacle 1"),
        ([box(8, 8, 9, 10), box(9, 8, 10, 10)], "row 1.*obstacle 0 touches obstacle 1"),
    ],
)
def test_bad_obstacles_are_named(obstacles, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        ObstacleKMedoids(1, obstacles).fit([(-1, -1), (9, 9)])


def test_obstacles_need_two_columns_and_are_matched_by_name():
    with pytest.raises(ValueError, match=r"3 columns.*needs two"):
        ObstacleKMedoids(1, RIVER).fit(np.ones((4, 3)))
    lake = pd.DataFrame(box(1, -1, 3, 1), columns=["x", "y"])[["y", "x"]]
    X = pd.DataFrame({"x": [0, 4], "y": [0, 0]})
    assert obstructed_distances(X, obstacles=[lake])[0, 1] == pytest.approx(4.828427)


@pytest.mark.parametrize("seed", range(8))
def test_small_towns_get_the_best_of_all_sets_of_sites(seed):
    points, polygons = town(seed, 16)
    weights = np.random.default_rng(seed).integers(0, 5, 16)
    squares = naive.distances(points, polygons) ** 2
    sets = combinations(np.flatnonzero(weights), 3)
    best = min(weights @ squares[:, sites].min(axis=1) for sites in sets)
    model = ObstacleKMedoids(3, polygons, n_init=10, random_state=0)
    assert model.fit(points, sample_weight=weights).inertia_ == pytest.approx(best)
    assert model.score(points, sample_weight=weights) == pytest.approx(-best)


def test_without_obstacles_it_is_k_medoids_on_squares():
    X = np.random.default_rng(0).normal(size=(500, 2))
    model = ObstacleKMedoids(6, random_state=3).fit(X)
    plain = KMedoids(6, metric="sqeuclidean", n_init=4, random_state=3).fit(X)
    assert_array_equal(model.medoid_indices_, plain.medoid_indices_)
    assert model.inertia_ == pytest.approx(plain.inertia_)


def test_pruning_changes_no_label_and_a_sample_costs_little():
    X = np.random.default_rng(0).normal(size=(3000, 2))
    model = ObstacleKMedoids(7, RIVER, sample_size=500, random_state=0).fit(X)
    every = model.transform(X)
    assert_array_equal(model.labels_, every.argmin(axis=1))
    assert_array_equal(model.predict(X), model.labels_)
    assert_allclose(model.distances_, every.min(axis=1))
    whole = ObstacleKMedoids(7, RIVER, sample_size=3000, random_state=0).fit(X)
    assert model.inertia_ < 1.05 * whole.inertia_


@pytest.mark.parametrize("limits", [{}, {"max_size": 650}])
def test_threads_change_no_bit(limits):
    X = np.random.default_rng(0).normal(size=(3000, 2))
    one, many = (
        ObstacleKMedoids(5, RIVER, sample_size=200, random_state=0, n_jobs=n_jobs, **limits).fit(X)
        for n_jobs in (1, 5)
    )
    assert_same_fit(one, many)


def test_the_heaviest_regions_are_served_and_the_rest_reported():
    X = [(4, 4), (5, 5), (20, 0), (90, 0), (-900, 0)]
    with pytest.warns(UserWarning, match="cut off 3 rows.*row 2"):
        model = ObstacleKMedoids(1, RING).fit(X, sample_weight=[3, 1, 1, 1, 1])
    assert model.labels_.tolist() == model.predict(X).tolist() == [0, 0, -1, -1, -1]
    assert model.inertia_ == pytest.approx(2)
    assert np.isinf(model.distances_[2:]).all()
    assert [len(path) for path in model.paths(X)] == [2, 2, 0, 0, 0]
    labels = ObstacleKMedoids(2, RING).fit_predict(X, sample_weight=[1e-9, 1e-9, 1, 1, 1])
    assert labels.tolist() == [0, 0, 1, 1, 1]
    with pytest.raises(ValueError, match="labels of row 1"):
        model.paths(X, [0, 1, 0, 0, 0])


KINDS = np.array(["home", "shop", "home"] * 20)
LIMITS = [
    {"min_size": 18},
    {"max_size": 21},
    {"min_size": [5, 30, 0], "max_size": [10, 60, 22]},
    {"min_size": {"shop": 6}, "max_size": {"home": 14}},
    {"min_size": {"shop": 6, "home": 11}, "max_size": 21},
    {"min_size": 19, "max_size": {"shop": 7}},
    {"min_size": 20, "max_size": {"shop": [2, 10, 10], "home": 18}},
]


def least_cost(costs, kinds, min_size=0, max_size=np.inf):
    """The best assignment to given sites, as an integer programme."""
    n, k = costs.shape
    rules = [LinearConstraint(np.kron(np.eye(n), np.ones(k)), 1, 1)]
    for side, limit in (("lb", min_size), ("ub", max_size)):
        for kind, size in limit.items() if isinstance(limit, dict) else [(None, limit)]:
            counted = np.ones(n) if kind is None else kinds == kind
            rules.append(LinearConstraint(np.kron(counted, np.eye(k)), **{side: size}))
    return milp(costs.ravel(), constraints=rules, integrality=1).fun, rules


@pytest.mark.parametrize("limits", LIMITS, ids=str)
@pytest.mark.parametrize("seed", range(2))
def test_limits_are_met_at_the_least_cost_for_the_sites(limits, seed):
    points, polygons = town(seed, 60)
    weights = np.random.default_rng(seed).integers(0, 4, 60)
    model = ObstacleKMedoids(3, polygons, random_state=seed, **limits)
    labels = model.fit_predict(points, sample_weight=weights, customer_type=KINDS)
    costs = weights[:, None] * model.transform(points) ** 2
    best, rules = least_cost(costs, KINDS, **limits)
    assert model.inertia_ == pytest.approx(best)
    assert costs[np.arange(60), labels].sum() == pytest.approx(best)
    for rule in rules:
        assert np.min(rule.residual(np.eye(3)[labels].ravel())) >= 0


@pytest.mark.parametrize("seed", range(5))
def test_limited_small_towns_get_the_best_of_all_sites_and_assignments(seed):
    points, polygons = town(seed, 9)
    squares = naive.distances(points, polygons) ** 2
    groups = {rows: squares[list(rows)].sum(axis=0) for rows in combinations(range(9), 3)}
    splits = (s for s in combinations(groups, 3) if len({*s[0], *s[1], *s[2]}) == 9)
    sites = np.array(list(permutations(range(9), 3))).T
    best = min(sum(groups[g][at] for g, at in zip(s, sites, strict=True)).min() for s in splits)
    model = ObstacleKMedoids(3, polygons, max_size=3, n_init=10, random_state=0).fit(points)
    assert model.inertia_ == pytest.approx(best)


def test_limits_decide_how_many_sites_a_cut_off_region_gets():
    inner, outer = [(4, 4 + at / 99) for at in range(9)], [(20, 0), (90, 0), (-900, 0)]
    model = ObstacleKMedoids(4, RING, max_size=3, random_state=0).fit(inner + outer)
    assert np.bincount(model.labels_).tolist() == [3, 3, 3, 3]
    with pytest.raises(ValueError, match=r"max_size calls for 4 sites in the 2 regions"):
        ObstacleKMedoids(3, RING, max_size=4).fit(inner + outer)
    with pytest.raises(ValueError, match=r"the 3 rows that obstacles cut off with row 9"):
        ObstacleKMedoids(3, RING, min_size=4).fit(inner + outer)


def test_a_saved_model_keeps_its_obstacles_and_limits(tmp_path):
    points, polygons = town(0, 60)
    model = ObstacleKMedoids(3, polygons, max_size={"shop": 7}).fit(points, customer_type=KINDS)
    save(model, tmp_path / "sites.coterie")
    loaded = load(tmp_path / "sites.coterie")
    assert loaded.get_params() == model.get_params()
    assert_array_equal(loaded.set_params(obstacles=None).transform(points), model.transform(points))


def test_copies_of_one_point_are_shared_among_sites():
    labels = ObstacleKMedoids(3, max_size=2).fit_predict(np.ones((6, 2)))
    assert np.bincount(labels).tolist() == [2, 2, 2]


@pytest.mark.parametrize(
    ("limits", "cause"),
    [
        ({"min_size": 21}, "min_size asks for 63 rows .* there are 60"),
        ({"max_size": 19}, "max_size has room for 57 rows .* there are 60"),
        ({"min_size": 9, "max_size": 8}, "min_size .*9.*above max_size"),
        ({"min_size": {"shop": 7}}, "21 rows of type 'shop' .* there are 20"),
        ({"max_size": {"home": 13}}, "39 rows of type 'home' .* there are 40"),
        ({"min_size": {"home": 13, "shop": 6}, "max_size": 18}, "19 rows of all types .* 18"),
        ({"max_size": {"bank": 3}}, "max_size names the type 'bank'"),
        ({"max_size": [30, 30]}, "max_size"),
        ({"min_size": -1}, "min_size"),
    ],
)
def test_limits_that_cannot_be_met_are_named(limits, cause):
    with pytest.raises(ValueError, match=cause):
        ObstacleKMedoids(3, **limits).fit(town(0, 60)[0], customer_type=KINDS)


@pytest.mark.parametrize("kinds", [None, KINDS[:9], [None, *KINDS[1:]]])
def test_limits_by_type_need_a_type_for_each_row(kinds):
    with pytest.raises(ValueError, match="customer_type"):
        ObstacleKMedoids(3, max_size={"shop": 9}).fit(town(0, 60)[0], customer_type=kinds)


@pytest.mark.parametrize("column", [list, pd.Series, pd.Categorical, np.array])
@pytest.mark.parametrize("names", [("a", "b"), (7, -1), (True, False)])
def test_types_are_words_or_numbers_in_any_column(column, names):
    X, kinds = [(0, 0), (0, 1), (9, 0), (9, 1)], column([names[0]] * 2 + [names[1]] * 2)
    labels = ObstacleKMedoids(2, max_size={names[1]: 1}).fit_predict(X, customer_type=kinds)
    assert labels[2] != labels[3]
