"""MaPle and ConstantBiclusters against brute force, worked examples and published counts."""

import itertools

import numpy as np
import pytest

from coterie import ConstantBiclusters, MaPle
from coterie.pattern import maximal_dimension_sets, p_score
from tests.support import real

KINDS = ["shifting", "values", "rows", "columns"]
each_kind = pytest.mark.parametrize("kind", KINDS)


def mine(X, kind="shifting", *settings):
    model = MaPle(*settings) if kind == "shifting" else ConstantBiclusters(*settings, constant=kind)
    found = model.fit(X).biclusters_
    assert found.complete
    return sorted((tuple(each.rows.tolist()), tuple(each.columns.tolist())) for each in found)


def spreads(X, kind):
    """For each two rows, the spread of what `kind` holds equal. NaN if a cell is missing."""
    x, y = np.broadcast_arrays(X[:, None], X[None])
    return {
        "shifting": lambda: np.ptp(x - y, axis=2),
        "values": lambda: np.ptp(np.concatenate([x, y], axis=2), axis=2),
        "rows": lambda: np.maximum(np.ptp(x, axis=2), np.ptp(y, axis=2)),
        "columns": lambda: abs(x - y).max(axis=2),
    }[kind]()


def cliques(agrees):
    """The maximal sets of rows in which every two agree."""
    friends = [set(np.flatnonzero(row).tolist()) - {at} for at, row in enumerate(agrees)]

    def grow(members, free, barred):
        if not free | barred:
            yield tuple(sorted(members))
            return
        for row in free - max((friends[row] for row in free | barred), key=len):
            yield from grow([*members, row], free & friends[row], barred & friends[row])
            free, barred = free - {row}, barred | {row}

    return grow([], set(np.flatnonzero(agrees.diagonal()).tolist()), set())


def brute_force(X, kind, delta, min_rows, min_columns):
    blocks = {
        (rows, columns)
        for size in range(min_columns, X.shape[1] + 1)
        for columns in itertools.combinations(range(X.shape[1]), size)
        for rows in cliques(spreads(X[:, columns], kind) <= delta)
        if len(rows) >= min_rows
    }
    smaller = {
        (rows, part) for rows, cs in blocks for part in itertools.combinations(cs, len(cs) - 1)
    }
    return sorted(blocks - smaller)


def random_case(seed, most_rows=9):
    rng = np.random.default_rng(seed)
    shape = rng.integers(2, most_rows + 1), rng.integers(2, 8)
    X = rng.integers(rng.choice([2, 4, 8]), size=shape).astype(float)
    if seed % 3 == 0:
        X[rng.random(shape) < 0.1] = np.nan
    if seed % 4 == 0:
        X[:, -1], X[-1] = X[:, 0] + seed % 8, X[0]
    return X, (int(rng.integers(4)), int(rng.integers(2, 4)), int(rng.integers(2, 5)))


@each_kind
def test_equals_brute_force(kind):
    total = 0
    for seed in range(150):
        X, settings = random_case(seed)
        expected = brute_force(X, kind, *settings)
        assert mine(X, kind, *settings) == expected, seed
        total += len(expected)
    assert total > 200


@each_kind
@pytest.mark.parametrize(("delta", "levels", "least"), [(0, 2, 8), (2, 6, 8), (5, 12, 6)])
def test_equals_brute_force_on_more_rows(kind, delta, levels, least):
    X = np.random.default_rng(delta).integers(levels, size=(60, 6)).astype(float)
    X[::17, 2] = np.nan
    assert mine(X, kind, delta, least, 3) == brute_force(X, kind, delta, least, 3) != []


@each_kind
def test_equals_brute_force_where_most_columns_nearly_agree(kind):
    for seed in range(3):
        rng = np.random.default_rng(seed)
        X = rng.integers(3, size=(12, 10)) + rng.choice([0, 3, -3], (12, 10), p=[0.9, 0.05, 0.05])
        assert mine(X, kind, 4, 3, 4) == brute_force(X, kind, 4, 3, 4) != []


@each_kind
@pytest.mark.parametrize(("dtype", "offset"), [(float, 0), (float, 1e9), (np.float32, 70)])
def test_decimal_data_exactly_at_delta_is_included(kind, dtype, offset):
    for seed in range(40):
        X, (delta, *least) = random_case(seed)
        decimals = ((X + 10 * offset) / 10).astype(dtype)
        assert mine(decimals, kind, delta / 10, *least) == mine(X, kind, delta, *least), seed


def test_a_score_just_past_delta_is_left_out():
    assert mine([[0.1, 0.2], [0.7, 0.9]], "shifting", 0.1)
    assert not mine([[0.1, 0.2], [0.7, 0.9 + 1e-13]], "shifting", 0.1)


@each_kind
@pytest.mark.parametrize("unit", [1e-200, 1e-7, 1e60])
def test_units_and_a_wild_cell_change_nothing(kind, unit):
    X = np.random.default_rng(0).integers(5, size=(30, 5)).astype(float)
    X[3, 1] = np.nan
    expected = mine(X, kind, 1, 3, 2)
    X[3, 1] = 1e30
    assert mine(X * unit, kind, unit, 3, 2) == expected


@pytest.mark.parametrize("dtype", [float, np.float32])
def test_scaling_patterns_are_shifts_of_logarithms(dtype):
    for seed in range(40):
        X, (delta, *least) = random_case(seed)
        model = MaPle(delta * np.log(1.1), *least, pattern="scaling")
        found = model.fit((0.9 * 1.1**X).astype(dtype)).biclusters_
        pairs = sorted((tuple(each.rows), tuple(each.columns)) for each in found)
        assert pairs == mine(X, "shifting", delta, *least)
    with pytest.raises(ValueError, match=r"row 1, column 2 is 0.*positive"):
        model.fit([[1, 2, 3], [1, 2, 0]])


def test_transposing_and_shifting():
    rng = np.random.default_rng(0)
    X = rng.integers(9, size=(12, 12))
    expected = mine(X, "shifting", 2, 3, 4)
    assert sorted(pair[::-1] for pair in mine(X.T, "shifting", 2, 4, 3)) == expected != []
    shifted = X + rng.integers(999, size=12) + rng.integers(999, size=(12, 1))
    assert mine(shifted, "shifting", 2, 3, 4) == expected


@pytest.mark.parametrize(
    ("delta", "expected"), [(0, "ad"), (1, "eg cg abd bh"), (2, "ceg abdh fh"), (3, "ceg abdh bfh")]
)
def test_dimension_sets_of_the_worked_example(delta, expected):
    x, y = [13, 11, 9, 7, 9, 13, 2, 15], [7, 4, 10, 1, 12, 3, 4, 7]
    found = maximal_dimension_sets(x, y, delta)
    assert ["".join("abcdefgh"[at] for at in each) for each in found] == expected.split()
    assert len(maximal_dimension_sets(x, y, delta, 3)) == sum(len(s) > 2 for s in expected.split())
    with pytest.raises(ValueError, match="one length"):
        maximal_dimension_sets(x, y[1:])


def test_the_textbook_blocks():
    whole = [((0, 1, 2, 3), (0, 1, 2, 3, 4))]
    X = np.random.default_rng(0).random((100, 100))
    X[np.ix_([1, 33, 86], [6, 12, 36, 99])] = 60
    assert mine(X, "values") == mine(X) == [((1, 33, 86), (6, 12, 36, 99))]

    rows = np.repeat([[10], [20], [50], [0]], 5, axis=1)
    assert mine(rows, "rows") == mine(rows) == whole
    assert mine(rows.T, "columns") == [whole[0][::-1]]
    assert mine(rows, "values") == mine(rows, "columns") == []

    coherent = rows + np.array([0, 40, 20, 60, 10])
    assert mine(coherent) == whole
    assert mine(coherent, "rows") == []
    assert p_score(rows) == p_score(coherent) == 0

    rising = [[10, 50, 30, 70, 20], [20, 100, 50, 1000, 30], [50, 100, 90, 120, 80]]
    rising.append([0, 80, 20, 100, 10])
    assert p_score(rising) == 930
    assert mine(rising, "shifting", 930) == whole != mine(rising, "shifting", 929)


def test_p_score_is_the_largest_of_any_four_cells():
    for seed in range(20):
        X = random_case(seed)[0]
        np.testing.assert_equal(p_score(X), spreads(X, "shifting").max())


@pytest.mark.parametrize(
    ("min_columns", "min_rows", "count", "without_missing"),
    [(9, 30, 5, 1), (7, 50, 11, 7), (5, 30, 9370, 8182)],
)
def test_published_counts_on_yeast(min_columns, min_rows, count, without_missing):
    X, model = real("genes/yeast_tavazoie", 17), MaPle(0, min_rows, min_columns)
    assert len(model.fit(X).biclusters_) == count
    assert len(model.fit(np.where(X < 0, np.nan, X)).biclusters_) == without_missing


@each_kind
@pytest.mark.parametrize("is_wide", [False, True])
def test_planted_blocks_are_recovered(kind, is_wide):
    rng = np.random.default_rng(0)
    X, planted = rng.uniform(0, 1000, (600, 45)), []
    for rows in np.sort(rng.permutation(600)[:120].reshape(3, 40)):
        columns = np.sort(rng.choice(45, 30, replace=False))
        by_row = rng.uniform(0, 500, (40, 1)) * (kind in ("shifting", "rows"))
        by_column = rng.uniform(0, 500, 30) * (kind in ("shifting", "columns"))
        X[np.ix_(rows, columns)] = by_row + by_column + rows[0] * 3 + rng.uniform(0, 0.5, (40, 30))
        planted.append((tuple(rows), tuple(columns)))
    if is_wide:
        kind = {"rows": "columns", "columns": "rows"}.get(kind, kind)
        assert mine(X.T, kind, 1, 28, 20) == sorted(pair[::-1] for pair in planted)
    else:
        assert mine(X, kind, 1, 20, 28) == sorted(planted)


@each_kind
@pytest.mark.parametrize("delta", [0, 1])
def test_flat_and_repeated_columns_are_not_searched_subset_by_subset(kind, delta):
    assert mine(np.full((300, 200), 0.1), kind, delta) == [(tuple(range(300)), tuple(range(200)))]
    X = np.random.default_rng(0).integers(6, size=(130, 3))
    expected = [
        (rows, tuple(at for at in range(120) if at % 3 in columns))
        for rows, columns in brute_force(X, kind, delta, 2, 1)
    ]
    assert mine(np.tile(X, 40), kind, delta) == sorted(expected)


@each_kind
def test_two_rows_that_clash_in_a_wide_noisy_block(kind):
    X = np.random.default_rng(0).uniform(0, 0.05, (80, 60))
    X[:2, 30] += 0.7, -0.7
    assert len(mine(X, kind, 1, 10, 20)) == (1 if kind == "rows" else 3)


def test_stray_cells_in_a_noisy_block_give_each_maximal_bicluster_once():
    rng = np.random.default_rng(0)
    X = rng.integers(4, size=(25, 9))
    X[rng.choice(25, 6), rng.choice(9, 6)] += rng.choice([-6, 6], 6)
    assert mine(X, "shifting", 9, 8, 3) == brute_force(X, "shifting", 9, 8, 3) != []


@pytest.mark.parametrize("cls", [MaPle, ConstantBiclusters])
def test_bad_input_is_named(cls):
    bad = {"delta": [-1, np.nan, np.inf, "1"], "min_rows": [1, 2.5], "min_columns": [1, None]}
    bad |= {"max_biclusters": [0, 1.5], "pattern" if cls is MaPle else "constant": ["both"]}
    for name, values in bad.items():
        for value in values:
            with pytest.raises((ValueError, TypeError), match=name):
                cls(**{name: value}).fit(np.eye(3))
    with pytest.raises(ValueError, match=r"row 1, column 0.*infinity"):
        cls().fit([[np.nan, 1], [np.inf, 2]])
    for X in ([[1, 1]], [[1], [1]], np.full((4, 4), np.nan)):
        assert not cls().fit(X).biclusters_
    assert not cls(0, 2**62, 2**62).fit(np.ones((3, 3))).biclusters_


def test_large_whole_numbers_in_float32_are_told_apart():
    X = np.float32([[0, 0], [0, 1], [5, 5]]) + 8_000_000
    assert [found.rows.tolist() for found in MaPle(0, 2, 2).fit(X).biclusters_] == [[0, 2]]
