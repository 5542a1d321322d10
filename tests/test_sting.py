"""STING against a naive version that works from the rows of each cell."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage, stats

from coterie import STING
from coterie.metrics import adjusted_rand_score
from tests.support import assert_same_partition, real

SQUARE = [(0, 8), (0, 8)]
STATISTICS = ("mean", "std", "min", "max", "distribution")


def table(n_rows, n_axes=2, seed=0):
    """Positions in [0, 8] with ties, some on borders, then three attributes."""
    rng = np.random.default_rng(seed)
    at = (rng.choice([1, 4, 7], (n_rows, n_axes)) + rng.normal(0, 1, (n_rows, n_axes))).clip(0, 8)
    trend = at[:, 0] + rng.normal(0, 1, n_rows)
    mixed = np.where(at[:, 0] < 4, rng.random(n_rows), rng.exponential(1, n_rows))
    return np.column_stack([(at * 16).round() / 16, trend, mixed, rng.integers(3, size=n_rows)])


def coordinates(X, bounds, level):
    low, high = np.transpose(bounds)
    offsets = (X[:, : len(low)] - low) / (high - low) * 2**level
    return np.minimum(offsets.astype(int), 2**level - 1)


def groups(X, bounds, level):
    cells, inverse = np.unique(coordinates(X, bounds, level), axis=0, return_inverse=True)
    return cells, [X[inverse == cell] for cell in range(len(cells))]


def models(values):
    low, mean = values.min(), values.mean()
    return {
        "normal": stats.norm(mean, values.std()),
        "uniform": stats.uniform(low, np.ptp(values)),
        "exponential": stats.expon(low, mean - low),
    }


def fitted_type(values):
    if len(values) < 30 or np.ptp(values) == 0:
        return "none"
    bins = max(5, min(20, len(values) // 10))
    chances = {}
    for name, model in models(values).items():
        found = np.minimum(model.cdf(values) * bins, bins - 1).astype(int)
        chances[name] = stats.chisquare(np.bincount(found, minlength=bins), ddof=2).pvalue
    best = max(chances, key=lambda name: round(chances[name], 12))
    return best if chances[best] >= 0.05 else "none"


def interval(values, kind, low, high, confidence):
    if high < values.min() or low > values.max():
        return 0, 0
    if low <= values.min() and values.max() <= high:
        return 1, 1
    if kind == "none":
        gap = max(low - values.mean(), values.mean() - high, 0)
        return 0, values.var() / (values.var() + gap**2)
    n, p = len(values), np.diff(models(values)[kind].cdf([low, high]))[0]
    if n <= 30 or min(p, 1 - p) * n < 5:
        return np.array(stats.binom.interval(confidence, n, p)) / n
    return np.clip(stats.norm.interval(confidence, p, (p * (1 - p) / n) ** 0.5), 0, 1)


def assert_same_index(found, expected):
    assert_array_equal(found.bounds_, expected.bounds_)
    assert found.depth_ == expected.depth_
    for level in range(found.depth_ + 1):
        ours, theirs = found.cells(level), expected.cells(level)
        assert_array_equal(ours.coordinates, theirs.coordinates)
        assert_array_equal(ours.count, theirs.count)
        for name in STATISTICS:
            np.testing.assert_equal(getattr(ours, name), getattr(theirs, name))
    assert_array_equal(found.regions_.leaf_region, expected.regions_.leaf_region)


def bell(n, mean, deviation):
    values = stats.norm.ppf((np.arange(n) + 0.5) / n)
    return mean + deviation * values / values.std()


@pytest.mark.parametrize(("n_axes", "depth"), [(1, 0), (1, 30), (2, 4), (2, 30), (3, 3), (3, 20)])
def test_every_cell_has_the_statistics_of_its_rows(n_axes, depth):
    X, bounds = table(600, n_axes), [(0, 8)] * n_axes
    # These differ only far down the tree.
    X[:100, :n_axes] = 3 + np.random.default_rng(0).random((100, n_axes)) * 8 / 2 ** max(
        depth - 2, 1
    )
    model = STING(depth=depth, bounds=bounds).fit(X)
    for level in {0, depth // 2, max(depth - 1, 0), depth}:
        cells, (expected, members) = model.cells(level), groups(X, bounds, level)
        assert_array_equal(cells.coordinates, expected)
        assert_array_equal(cells.count, [len(rows) for rows in members])
        assert_allclose(cells.high - cells.low, 8 / 2**level)
        assert_allclose(cells.low, expected * 8 / 2**level)
        for name in STATISTICS[:4]:
            found = np.column_stack(list(getattr(cells, name).values()))
            naive = [getattr(rows[:, n_axes:], name)(axis=0) for rows in members]
            assert_allclose(found, naive, atol=1e-12)


def test_leaves_have_the_type_that_fits_best():
    X = table(6000)
    leaves, (_, members) = STING(depth=3, bounds=SQUARE).fit(X).cells(), groups(X, SQUARE, 3)
    for column in (2, 3, 4):
        expected = [fitted_type(rows[:, column]) for rows in members]
        assert leaves.distribution[column].tolist() == expected
    assert len({*leaves.distribution[2], *leaves.distribution[3]}) == 4


@pytest.mark.parametrize(
    ("last", "limit", "expected"),
    [((20.5, 2.1), 0.05, "normal"), ((20.5, 2.1), 0.04, "none"), ((25, 2.1), 0.05, "none")],
)
def test_a_parent_comes_from_its_children(last, limit, expected):
    children = [(100, 20.1, 2.3), (50, 19.7, 2.2), (60, 21.0, 2.4), (10, *last)]
    X = [[at // 2, at % 2, value] for at, child in enumerate(children) for value in bell(*child)]
    model = STING(depth=1, conflict_limit=limit).fit(X)
    assert model.cells().distribution[2].tolist() == ["normal"] * 3 + ["none"]
    root = model.cells(0)
    assert (root.count[0], root.distribution[2][0]) == (220, expected)
    if last[0] == 20.5:
        assert_allclose([root.mean[2][0], root.std[2][0]], [20.272727, 2.347471], atol=1e-6)


def test_the_interval_of_a_normal_cell():
    model = STING(depth=0, position=[0]).fit(np.column_stack([np.arange(100), bell(100, 20, 2)]))
    assert_allclose(model.query({1: (18, 22)}).share, [[0.591467, 0.773912]], atol=1e-6)


@pytest.mark.parametrize("kind", ["auto", "none", "normal", "uniform", "exponential"])
@pytest.mark.parametrize(("limits", "confidence"), [((3, 5), 0.95), ((-1, 6.5), 0.7)])
def test_intervals_match_scipy(kind, limits, confidence):
    X = table(2500)
    model = STING(0, depth=3, bounds=SQUARE, distributions={2: kind}).fit(X)
    cells, members = groups(X, SQUARE, 3)
    kinds = model.cells().distribution[2]
    assert kind == "auto" or set(kinds) == {kind}
    pairs = zip(members, kinds, strict=True)
    shares = np.array([interval(rows[:, 2], own, *limits, confidence) for rows, own in pairs])
    found = model.query({2: limits}, share=0.011, confidence=confidence, start_level=3)
    assert_array_equal(found.leaves.coordinates, cells[shares[:, 1] >= 0.011])
    assert_allclose(found.leaf_share, shares[shares[:, 1] >= 0.011], atol=1e-9)


@pytest.mark.parametrize("n_axes", [1, 2, 3])
@pytest.mark.parametrize("diagonal", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_an_exact_query_equals_brute_force(n_axes, diagonal, seed):
    X, bounds, depth = table(1500, n_axes, seed), [(0, 8)] * n_axes, [6, 4, 3][n_axes - 1]
    where = dict([(n_axes, (1, 6)), (n_axes + 2, (1, 2))][: seed % 3])
    meets = np.all(
        [np.full(1500, True)] + [(a <= X[:, c]) & (X[:, c] <= b) for c, (a, b) in where.items()], 0
    )
    at, area = tuple(coordinates(X, bounds, depth).T), (8 / 2**depth) ** n_axes
    counts, matches = np.zeros((2, *[2**depth] * n_axes))
    np.add.at(counts, at, 1)
    np.add.at(matches, at, meets)
    least = [20, 7, 4][n_axes - 1]
    structure = np.ones([3] * n_axes) if diagonal else None
    image, _ = ndimage.label((counts >= least) & (matches >= counts / 2), structure)
    image[np.bincount(image.ravel())[image] < 2] = 0
    expected = np.unique(np.append(image[at], 0), return_inverse=True)[1][:-1] - 1
    assert expected.max() >= 0

    model = STING(depth=depth, bounds=bounds, diagonal=diagonal).fit(X)
    for level in (0, 2, depth):
        found = model.query(
            where, density=least / area, min_area=2 * area, start_level=level, exact=True
        )
        assert_array_equal(found.predict(X), expected)
    for region in range(len(found)):
        inside = expected == region
        assert found.count[region] == inside.sum()
        assert_allclose(found.area[region], area * (image == image[at][inside][0]).sum())
        assert_allclose(found.share[region], meets[inside].mean())
        assert_allclose(found.std[n_axes][region], X[inside, n_axes].std())


@pytest.mark.parametrize("offset", [0, 1e9])
def test_without_types_no_true_leaf_is_pruned(offset):
    X = table(3000)
    # Two values make Cantelli's bound tight.
    X[:, 4] = offset + (X[:, 4] > 0)
    model = STING(10, depth=4, bounds=SQUARE, distributions="none").fit(X)
    for where in ({2: (3, 4)}, {4: (offset + 1, None)}, {2: (None, 4), 3: (0.5, None)}):
        cells = (model.query(where, share=2 / 3, exact=exact).leaves for exact in (True, False))
        true, kept = ({*map(tuple, leaves.coordinates)} for leaves in cells)
        assert true
        assert true <= kept
    cells, members = groups(X, SQUARE, 4)
    is_true = [
        len(rows) >= 3 and 3 * (rows[:, 4] > offset).sum() >= 2 * len(rows) for rows in members
    ]
    found = model.query({4: (offset + 1, None)}, share=2 / 3, exact=True)
    assert_array_equal(found.leaves.coordinates, cells[is_true])


@pytest.mark.parametrize("n_axes", [1, 2, 3])
def test_a_border_row_takes_the_nearest_region_that_its_leaf_touches(n_axes):
    X, depth = table(900, n_axes), [6, 4, 3][n_axes - 1]
    model = STING(depth=depth, bounds=[(0, 8)] * n_axes, diagonal=False).fit(X)
    X[:, :n_axes] = np.random.default_rng(1).uniform(-1.5, 9.5, (900, n_axes))
    leaves, rows = model.regions_.leaves, X[:, None, :n_axes]
    touches = (abs(np.floor(rows / leaves.side) - leaves.coordinates) <= 1).all(axis=2)
    gaps = np.square(np.maximum(leaves.low - rows, rows - leaves.high).clip(0)).sum(axis=2)
    nearest = model.regions_.leaf_region[np.where(touches, gaps, np.inf).argmin(axis=1)]
    assert_array_equal(model.predict(X), np.where(touches.any(axis=1), nearest, -1))
    assert_array_equal(model.regions_.predict(X), np.where(gaps.min(axis=1) == 0, nearest, -1))


@pytest.mark.parametrize("border", [False, True])
def test_the_clusters_are_the_query_with_no_condition(border):
    X = table(3000)
    model = STING(border=border).fit(X)
    assert_array_equal(model.query().predict(X, border=border), model.labels_)


def test_a_small_dense_region_is_found_by_visiting_few_cells():
    rng = np.random.default_rng(0)
    X = np.vstack([rng.uniform(0, 8, (20_000, 2)), np.full((500, 2), 5.01)])
    model = STING(depth=8, bounds=SQUARE).fit(X)
    found = model.query(density=400 * 32**2)
    assert found.leaves.coordinates.tolist() == [[160, 160]]
    assert found.n_visited < 130
    assert model.query(density=400 * 32**2, start_level=8).n_visited == len(model.cells())


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("n_rows", "depth"), [(300, 0), (300, 6), (40_000, 4)])
def test_an_updated_index_equals_a_rebuilt_one(n_rows, depth, weighted):
    rng = np.random.default_rng(0)
    X = table(n_rows)[rng.integers(n_rows, size=n_rows)]
    weights = rng.choice([0, 0.1, 1, 2.7], n_rows) if weighted else np.ones(n_rows)
    weights[[0, -1]] = 1

    def built(rows):
        return STING(depth=depth, bounds=SQUARE).fit(X[rows], sample_weight=weights[rows])

    first, second, last = np.split(np.arange(n_rows), [n_rows // 3, n_rows - 1])
    model = built(first).insert(X[second], weights[second]).insert(X[last])
    assert_same_index(model, built(rng.permutation(n_rows)))
    other = built(np.append(second, last))
    assert_same_index(built(first).merge(other), model)
    assert_same_index(model.delete(X[first], weights[first]), other)
    assert_same_index(pickle.loads(pickle.dumps(model)), other)


def test_an_emptied_index_can_be_queried_saved_and_filled():
    X = table(200)
    model = pickle.loads(pickle.dumps(STING().fit(X).delete(X)))
    assert (
        len(model.cells()) == len(model.query({2: (0, 1)}).share) == len(model.regions_.area) == 0
    )
    assert (model.predict(X) == -1).all()
    assert_same_index(model.insert(X), STING().fit(X))


def test_an_automatic_box_doubles_and_keeps_its_leaves():
    X, far = table(500), table(100, seed=1) + np.array([-30, 50, 0, 0, 0])
    model = STING().fit(X)
    side = model.cells().side
    model.partial_fit(far)
    assert_allclose(model.cells().side, side)
    assert_array_equal(model.labels_, model.predict(far))
    assert_same_index(model, STING(bounds=model.bounds_, depth=model.depth_).fit([*X, *far]))


def test_indexes_on_other_grids_merge_by_column_name():
    frame = pd.DataFrame(table(900), columns=["x", "y", "a", "b", "c"])
    model = STING().fit(frame[:300]).merge(STING().fit(frame.iloc[300:, ::-1]))
    assert_same_index(model, STING(bounds=model.bounds_, depth=model.depth_).fit(frame))
    with pytest.raises(ValueError, match="other has the columns"):
        model.merge(STING().fit(frame[["x", "y"]]))


def test_a_refused_update_changes_nothing():
    X = table(200)
    fixed, free = STING(bounds=SQUARE).fit(X), STING().fit(X)
    with pytest.raises(ValueError, match=r"row 1, column 1 is 9.0, outside the bounds"):
        fixed.insert([X[0], [1, 9, 0, 0, 0]])
    with pytest.raises(ValueError, match=r"row 0, column 0 .*too far"):
        free.insert([[1e30, 0, 0, 0, 0]])
    for rows, weights in [(X[[0, 1, 1]], None), (X[:3], [1, 1, 2]), ([*X[:2], [8, 0, 0, 0, 0]], 1)]:
        with pytest.raises(ValueError, match="row 2 is not in the index"):
            fixed.delete(rows, weights)
    assert_same_index(fixed, STING(bounds=SQUARE).fit(X))
    assert_same_index(free, STING().fit(X))


def test_columns_go_by_name():
    X = table(2000)
    frame = pd.DataFrame(X[:, [2, 1, 0]], columns=["price", "y", "x"])
    model = STING(position=["x", "y"]).fit(frame)
    assert (model.position_, model.attributes_) == (["x", "y"], ["price"])
    found, expected = model.query({"price": (5, None)}), STING().fit(X).query({2: (5, None)})
    assert_array_equal(found.mean["price"], expected.mean[2])
    assert_array_equal(found.predict(frame[["x", "y", "price"]]), expected.predict(X))
    assert STING().fit(frame.assign(price=1)).position_ == ["y", "x"]


@pytest.mark.parametrize("scale", [(1e-200, 1e-200), (1e-6, 1e9), (1e90, 1e90)])
def test_defaults_do_not_depend_on_units(scale):
    X = table(3000)
    model, plain = STING().fit(X * [*scale, scale[0], 1, 1]), STING().fit(X)
    assert_same_partition(model.labels_, plain.labels_)
    assert_allclose(model.cells(0).std[2], scale[0] * X[:, 2].std())


@pytest.mark.parametrize("n_rows", [150, 5000, 300_000])
@pytest.mark.parametrize("outlier", [0, 1e6])
def test_defaults_find_blobs(n_rows, outlier):
    truth = np.arange(n_rows) % 3
    X = np.random.default_rng(0).normal(size=(n_rows, 2)) + 12 * np.eye(3, 2)[truth]
    X[0, 0] += outlier
    labels = STING().fit_predict(X)
    assert labels.max() == 2
    assert adjusted_rand_score(truth[labels >= 0], labels[labels >= 0]) == 1
    assert (labels >= 0).mean() > 0.7


@pytest.mark.parametrize("copies", [1, 50_000])
def test_defaults_part_a_few_repeated_positions(copies):
    labels = STING().fit_predict(np.repeat([[0, 0], [5, 5], [9, 0]], copies, axis=0))
    assert_array_equal(labels, np.repeat([0, 1, 2], copies))


@pytest.mark.parametrize("name", ["chameleon_t7_10k", "chameleon_t4_8k", "aggregation", "r15"])
def test_defaults_find_public_shapes(name):
    rows = real(f"shapes/{name}", 3)
    scored = rows[:, 2] >= 0
    assert adjusted_rand_score(rows[scored, 2], STING().fit_predict(rows[:, :2])[scored]) > 0.75


def test_a_row_too_far_for_any_grid_is_named():
    X = table(500)
    X[7, 1] = -3e38
    with pytest.raises(ValueError, match=r"row 7, column 1 .*too far"):
        STING().fit(X)


BAD_PARAMETERS = {
    "density": [-1, np.nan, "high", None],
    "min_area": [-1, np.inf, None],
    "position": [[], [0, 0], [0, 1, 2, 3], [5], ["x"], "x", 0, [True]],
    "bounds": [[], (0, 8), [(8, 0)], [(0, None)], [(0, 1, 2)], [(0, 1)], [(0, 8)] * 4],
    "depth": [-1, 31, 2**40, 1.5],
    "distributions": ["gamma", {9: "normal"}, {2: 1}, None],
    "conflict_limit": [-0.1, 2, None],
    "diagonal": ["yes"],
    "border": [None],
}
BAD_QUERIES = {
    "where": ["a", {0: (0, 1)}, {9: (0, 1)}, {2: (1, 0)}, {2: 1}, {2: (np.nan, 1)}, {2: ("a", 1)}],
    "share": [0, 1.1, None],
    "density": [-1, "high"],
    "confidence": [0, 1, np.nan],
    "start_level": [-1, 25, 2**40],
    "exact": ["yes"],
}


def test_bad_parameters_and_queries_are_named():
    X = table(100)
    model = STING().fit(X)
    calls = [(BAD_PARAMETERS, lambda **given: STING(**given).fit(X)), (BAD_QUERIES, model.query)]
    for cases, call in [*calls, ({"level": [-1, 25]}, model.cells)]:
        for name, values in cases.items():
            for value in values:
                with pytest.raises((ValueError, TypeError), match=name):
                    call(**{name: value})


def test_a_pile_of_copies_does_not_hide_the_other_clusters():
    centres = np.array([[0, 0], [10, 0], [5, 9], [-9, -9]])
    blobs = np.random.default_rng(0).normal(centres[:3].repeat(1000, axis=0))
    model = STING().fit(np.r_[blobs, centres[[3] * 4000]])
    assert sorted(model.predict(centres)) == [0, 1, 2, 3]
    weighted = STING().fit(np.r_[blobs, centres[3:]], sample_weight=[1] * 3000 + [4000])
    assert weighted.density_ == model.density_


@pytest.mark.parametrize("n_rows", [300, 3000, 30_000])
def test_the_defaults_keep_groups_on_one_column_whole(n_rows):
    for seed in range(5):
        X = 10 * (np.arange(n_rows) % 3) + np.random.default_rng(seed).normal(size=n_rows)
        assert STING().fit_predict(X[:, None]).max() == 2
