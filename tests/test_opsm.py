"""OPSM against brute force, a naive beam, and planted patterns."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import binom

from coterie import OPSM
from tests.support import assert_same_fit, real

each_method = pytest.mark.parametrize("method", ["exact", "beam"])


def pairs(found):
    return [(tuple(each.rows.tolist()), tuple(each.columns.tolist())) for each in found]


def mine(X, *limits, **params):
    return pairs(OPSM(*limits, **params).fit(X).biclusters_)


def ranks(X, ties="break", tolerance=0):
    """Ranks without gaps, from exact arithmetic on the decimals."""
    out = np.full(X.shape, np.nan)
    for row, own in zip(X, out, strict=True):
        least, keys = None, {}
        for value, at in sorted((Fraction(str(v)), at) for at, v in enumerate(row) if v == v):
            if least is None or value >= least + Fraction(str(tolerance)) * abs(least):
                least = value
            keys[at] = (least, at if ties == "column_order" else 0)
        own[list(keys)] = [sorted(set(keys.values())).index(key) for key in keys.values()]
    return out


def support(R, columns):
    return tuple(np.flatnonzero((np.diff(R[:, columns]) > 0).all(axis=1)).tolist())


def insertions(columns, width):
    places = itertools.product(range(len(columns) + 1), range(width))
    return [(*columns[:at], new, *columns[at:]) for at, new in places if new not in columns]


def brute_force(R, min_rows, min_columns):
    width = R.shape[1]
    orders = (itertools.permutations(range(width), n) for n in range(min_columns, width + 1))
    rows = {columns: support(R, columns) for columns in itertools.chain(*orders)}
    found = [
        (own, columns)
        for columns, own in rows.items()
        if len(own) >= min_rows and all(rows[c] != own for c in insertions(columns, width))
    ]
    return sorted(found, key=lambda pair: (-len(pair[0]) * len(pair[1]), pair[1]))


def merit(R, low, high, length, min_rows):
    """The share of planted rows by bisection, and the ways to complete the model."""
    (n, m), fixed = R.shape, len(low) + len(high)
    rows = R[support(R, low + high), :]
    gaps = rows[:, high[0]] - rows[:, low[-1]] - 1
    ways = np.array([w for gap in gaps if (w := math.comb(int(gap), length - fixed))])
    if len(ways) < min_rows:
        return None
    planted, random = ways / math.comb(m, length), 1 / math.perm(m, fixed)
    share = 0.0
    for step in 0.5 ** np.arange(1, 45):
        p = share + step
        slope = ((planted - random) / (p * planted + (1 - p) * random)).sum()
        share = p if slope > (n - len(ways)) / (1 - p) else share
    return -round(share * 1e9), -ways.sum()


def naive_beam(R, min_rows, length, beam_width):
    width, found = R.shape[1], []
    while length <= width:
        beam = [((first,), ()) for first in range(width)]
        for step in range(length - 1):
            models = [
                ((*low, new), high) if step % 2 else (low, (new, *high))
                for low, high in beam
                for new in range(width)
                if new not in low + high
            ]
            merits = {model: own for model in models if (own := merit(R, *model, length, min_rows))}
            beam = sorted(merits, key=merits.get)[:beam_width]
        if not beam:
            break
        columns = max((low + high for low, high in beam), key=lambda c: len(support(R, c)))
        rows = support(R, columns)
        while longer := [c for c in insertions(columns, width) if support(R, c) == rows]:
            columns = longer[0]
        found.append((rows, columns))
        length = len(columns) + 1
    return found


def small_case(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(2, 25), rng.integers(2, 7)
    X = rng.integers(-3, rng.choice([0, 6, 40]), shape) + rng.integers(3) * np.arange(shape[1])
    X = np.where(rng.random(shape) < rng.choice([0, 0.15]), np.nan, X / 10)
    rule = {"ties": ["break", "column_order"][seed % 2], "tolerance": [0, 0, 0.5][seed % 3]}
    return X[rng.integers(len(X), size=len(X))], rng.integers(1, 5), rng.integers(2, 5), rule


def planted(n_rows, width, members, length, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.random((n_rows, width))
    rows, columns = rng.permutation(n_rows)[:members], rng.permutation(width)[:length]
    X[np.ix_(rows, columns)] = np.sort(X[np.ix_(rows, columns)])
    return X, (support(X, columns), tuple(columns.tolist()))


def test_exact_equals_brute_force():
    total = 0
    for seed in range(120):
        X, min_rows, min_columns, rule = small_case(seed)
        expected = brute_force(ranks(X, **rule), min_rows, min_columns)
        assert mine(X, min_rows, min_columns, **rule) == expected, seed
        total += len(expected)
    assert total > 1000


@pytest.mark.parametrize("min_columns", [2, 5])
def test_exact_equals_brute_force_where_sets_are_narrowed(min_columns):
    rng = np.random.default_rng(0)
    X = rng.integers(12, size=(21_000, 5)).astype(float)
    X[rng.random(X.shape) < 0.05] = np.nan
    assert mine(X, 20, min_columns) == brute_force(X, 20, min_columns)


def test_the_beam_equals_a_naive_one_and_never_beats_the_exact_search():
    total = 0
    for seed in range(40):
        X, min_rows, min_columns, rule = small_case(seed)
        beam_width = [1, 2, 5, 8][seed % 4]
        model = OPSM(min_rows, min_columns, method="beam", beam_width=beam_width, **rule)
        found = pairs(model.iter_biclusters(X))
        assert found == naive_beam(ranks(X, **rule), min_rows, min_columns, beam_width), seed
        assert set(found) <= set(mine(X, min_rows, min_columns, **rule))
        total += len(found)
    assert total > 40


def test_the_beam_equals_a_naive_one_on_more_columns():
    X = planted(200, 9, 20, 6)[0]
    found = pairs(OPSM(3, 4, method="beam", beam_width=3).iter_biclusters(X))
    assert found == naive_beam(ranks(X), 3, 4, 3)


def test_a_beam_that_drops_nothing_finds_the_most_rows():
    X = np.random.default_rng(0).random((300, 6))
    exact = mine(X, 1, 2)
    for rows, columns in mine(X, 1, 2, method="beam", beam_width=720):
        assert len(rows) == max(len(own) for own, its in exact if len(its) >= len(columns))


@each_method
def test_the_textbook_example_of_coherent_evolutions(method):
    X = [
        [10, 50, 30, 70, 20],
        [20, 100, 50, 1000, 30],
        [50, 100, 90, 120, 80],
        [0, 80, 20, 100, 10],
    ]
    assert mine(X, method=method) == [((0, 1, 2, 3), (0, 4, 2, 1, 3))]


@each_method
@pytest.mark.parametrize("seed", range(3))
def test_the_defaults_put_a_planted_pattern_first(method, seed):
    X, expected = planted(1000, 25, 100, 8, seed)
    assert mine(X, method=method)[0] == expected


def test_the_defaults_find_nothing_significant_in_noise():
    X = np.random.default_rng(0).random((1000, 20))
    assert mine(X) == []
    assert OPSM(method="beam").fit(X).biclusters_.scores.min() > -2


def test_a_limit_that_is_not_given_is_the_least_that_is_significant():
    X = np.random.default_rng(0).random((500, 8))

    def bound(rows, length):
        return math.perm(8, length) * binom.sf(rows - 1, 500, 1 / math.factorial(length))

    rows, length = OPSM(min_columns=5).fit(X).min_rows_, OPSM(min_rows=9).fit(X).min_columns_
    assert bound(rows, 5) <= 0.01 < bound(rows - 1, 5)
    assert bound(9, length) <= 0.01 < bound(9, length - 1)


@each_method
def test_one_long_rise_takes_no_exponential_work(method):
    X, expected = planted(3000, 40, 3000, 40)
    assert mine(X, 2, 3, method=method) == [expected]


def test_short_rises_are_not_searched_for_a_long_one():
    X = np.random.default_rng(0).permuted(np.tile(np.arange(60) // 3, (500, 1)), axis=1)
    assert mine(X, 2, 21) == []


@each_method
def test_only_the_order_within_a_row_counts(method):
    X = planted(100, 7, 20, 5)[0]
    bent = np.exp(X * np.arange(1, 101)[:, None]) - 7
    assert mine(bent, 5, 3, method=method) == mine(X, 5, 3, method=method)


@each_method
def test_flat_rows_rise_only_in_column_order(method):
    X = [[0.0, -0.0, 0.0]] * 4
    assert mine(X, 2, 2, method=method) == []
    assert mine(X, 2, 2, method=method, ties="column_order") == [((0, 1, 2, 3), (0, 1, 2))]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_decimal_at_the_tolerance_starts_a_group(dtype):
    least = np.arange(1, 500)
    at, below = (np.column_stack([least / 10, least * top / 1000]) for top in (110, 109))
    assert OPSM(1, 2, tolerance=0.1).fit(at.astype(dtype)).get_shape(0) == (499, 2)
    assert mine(below.astype(dtype), 1, 2, tolerance=0.1) == []


def test_scores_are_the_bound_in_exact_arithmetic():
    n, X = 300, planted(300, 7, 150, 7)[0]
    found = OPSM(2, 2).fit(X).biclusters_

    def bound(rows, length):
        orders = math.factorial(length)
        tail = sum(math.comb(n, k) * (orders - 1) ** (n - k) for k in range(rows, n + 1))
        return math.log10(math.perm(7, length) * tail) - n * math.log10(orders)

    shapes, firsts = np.unique(found.shapes, axis=0, return_index=True)
    assert_allclose(found.scores[firsts], [bound(*shape) for shape in shapes.tolist()], atol=1e-8)
    assert found.scores.min() < -400


@each_method
def test_the_stream_and_any_threads_give_the_same(method):
    X = planted(3000, 10, 300, 6)[0]
    model = OPSM(25, 4, method=method, n_jobs=1).fit(X)
    threaded = OPSM(25, 4, method=method, n_jobs=3)
    streamed, fitted = list(threaded.iter_biclusters(X)), model.biclusters_
    assert sorted(zip(pairs(streamed), [each.score for each in streamed], strict=True)) == sorted(
        zip(pairs(fitted), fitted.scores, strict=True)
    )
    assert_same_fit(threaded.fit(X), model)


def test_a_huge_answer_is_streamed_or_marked_as_cut_short():
    X = np.random.default_rng(0).random((200, 40))
    assert len(list(itertools.islice(OPSM(2, 3).iter_biclusters(X), 1000))) == 1000
    with pytest.warns(UserWarning, match="max_biclusters=100"):
        found = OPSM(2, 3, max_biclusters=100).fit(X).biclusters_
    assert (len(found), found.complete) == (100, False)


@each_method
def test_names_and_cells_follow_the_rise(method):
    table = pd.DataFrame([[3, 1, 2], [30, 10, 20]], index=["p", "q"], columns=list("abc"))
    model = OPSM(method=method).fit(table)
    assert model.biclusters_[0].column_names.tolist() == ["b", "c", "a"]
    assert model.get_submatrix(0, table).tolist() == [[1, 2, 3], [10, 20, 30]]


@each_method
@pytest.mark.parametrize("limits", [(10**18, 2), (2, 10**18), (10**18, "auto")])
def test_limits_beyond_the_matrix_give_nothing(method, limits):
    assert mine(np.arange(20).reshape(4, 5), *limits, method=method) == []


@pytest.mark.parametrize(
    ("name", "values"),
    {
        "min_rows": [0, 0.5, "all", None],
        "min_columns": [1, 2.5, "all"],
        "method": ["greedy"],
        "ties": ["allow", None],
        "tolerance": [-1, np.nan, np.inf, "small"],
        "beam_width": [0, None],
    }.items(),
)
def test_a_bad_parameter_is_named(name, values):
    for value in values:
        with pytest.raises((TypeError, ValueError), match=name):
            OPSM(**{name: value}).fit(np.eye(3))


def test_the_defaults_on_yeast():
    X = real("genes/yeast_tavazoie", 17)
    exact, beam = (OPSM(method=method).fit(X).biclusters_ for method in ("exact", "beam"))
    assert exact.complete
    assert exact.scores.max() < -2
    assert len(exact) > 100
    assert exact.scores.min() == beam.scores[beam.shapes[:, 1] >= 4].min() < -50
    for rows, columns in pairs(exact[:20]) + pairs(beam):
        assert rows == support(X, columns)
