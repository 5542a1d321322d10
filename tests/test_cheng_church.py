"""Cheng and Church's biclusters."""

from functools import partial
from itertools import product

import numpy as np
import pandas as pd
import pytest

from coterie import ChengChurch
from tests import naive_cheng_church as naive
from tests.support import assert_same_fit, real


def members(model):
    return [(own.rows.tolist(), own.columns.tolist()) for own in model.biclusters_]


def assert_naive(X, count, delta, seed, alpha=1.2, least=(2, 2), inverted_rows=True, fill=True):
    draws = partial(np.fromiter, naive.uniforms(seed), float)
    expected = naive.cheng_church(X, count, delta, draws, alpha, least, inverted_rows, fill)
    sizes = {"min_rows": least[0], "min_columns": least[1]}
    model = ChengChurch(count, delta=delta, alpha=alpha, inverted_rows=inverted_rows, **sizes)
    found = model.set_params(fill=fill, random_state=seed).fit(X).biclusters_
    assert members(model) == [own[:2] for own in expected]
    np.testing.assert_allclose(found.scores, [own[3] for own in expected], atol=1e-12)
    assert (found.scores <= delta).all()
    if inverted_rows:
        assert [own.inverted.tolist() for own in found] == [own[2] for own in expected]


def planted(shape, size, count, noise=0.0, seed=0):
    """Even values from 0 to 100, with shifting patterns in rows of their own."""
    rng = np.random.default_rng(seed)
    X, truth = rng.uniform(0, 100, shape), []
    for rows in rng.permutation(shape[0])[: count * size[0]].reshape(count, -1):
        columns = rng.choice(shape[1], size[1], replace=False)
        pattern = rng.uniform(20, 50, (size[0], 1)) + rng.uniform(0, 30, size[1])
        X[np.ix_(rows, columns)] = pattern + rng.normal(0, noise, size)
        truth.append((sorted(rows.tolist()), sorted(columns.tolist())))
    return X, truth


@pytest.mark.filterwarnings("ignore:no bicluster")
@pytest.mark.parametrize("seed", range(48))
def test_small_matrices_equal_the_naive_search(seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(0, 5, rng.integers(5, 40, 2))
    if seed % 2:
        X = X.round()[rng.integers(len(X), size=len(X))]
    if seed % 3 == 0:
        X[rng.random(X.shape) < 0.06] = np.nan
    alpha, least = rng.choice([1, 1.2, 1e9]), rng.integers(2, 5, 2).tolist()
    assert_naive(X, 4, rng.uniform(0.1, 1.5), seed, alpha, least, seed % 4 > 0, seed % 5 > 1)


@pytest.mark.parametrize("shape", [(1500, 9), (9, 1500), (130, 140), (2300, 50)])
@pytest.mark.parametrize("is_binary", [False, True])
def test_long_runs_of_deletions_equal_the_naive_search(shape, is_binary):
    X = np.random.default_rng(0).random(shape)
    X = X.round() if is_binary else X
    assert_naive(X, 1, X.var() * (0.92 if shape[1] == 50 else 0.45), 0, alpha=3, fill=False)


COHERENT = [[10, 50, 30, 70, 20], [20, 60, 40, 80, 30], [50, 90, 70, 110, 60], [0, 40, 20, 60, 10]]
RISING = [
    [10, 50, 30, 70, 20],
    [20, 100, 50, 1000, 30],
    [50, 100, 90, 120, 80],
    [0, 80, 20, 100, 10],
]


@pytest.mark.parametrize("X", [[[60] * 4] * 3, [[v] * 5 for v in (10, 20, 50, 0)], COHERENT])
@pytest.mark.parametrize("unit", [1, 0.1])
def test_the_textbooks_perfect_blocks_are_found_whole_and_once(X, unit):
    (found,) = ChengChurch(delta=0, random_state=0).fit(np.multiply(X, unit)).biclusters_
    assert found.shape == np.shape(X)
    assert found.score == pytest.approx(0, abs=1e-24)


def test_the_textbooks_coherent_evolution_scores_badly():
    assert ChengChurch(1, delta=24308).fit(RISING).biclusters_[0].score == pytest.approx(24307.5)
    assert ChengChurch(1, delta=24307).fit(RISING).biclusters_[0].size < 20


@pytest.mark.parametrize("seed", range(3))
def test_perfect_planted_patterns_are_recovered(seed):
    X, truth = planted((400, 24), (80, 12), 3, seed=seed)
    found = members(ChengChurch(6, delta=1e-9, random_state=seed).fit(X))
    assert all(own in found for own in truth)


def test_noisy_planted_patterns_are_recovered_by_default():
    shares = []
    for seed in range(12):
        X, truth = planted((400, 24), (80, 12), 3, noise=1, seed=seed)
        found = [{*product(*own)} for own in members(ChengChurch(random_state=seed).fit(X))]
        for cells in ({*product(*own)} for own in truth):
            shares.append(max(len(cells & own) / len(cells | own) for own in found))
    assert np.mean(shares) > 0.97
    assert min(shares) > 0.6


def test_mirrored_rows_join_only_when_asked():
    X, [(rows, columns)] = planted((200, 16), (60, 10), 1)
    X[rows[:5]] = 100 - X[rows[:5]]
    assert members(ChengChurch(1, delta=1e-9).fit(X)) == [(rows[5:], columns)]
    model = ChengChurch(1, delta=1e-9, inverted_rows=True).fit(X)
    assert members(model) == [(rows, columns)]
    assert model.biclusters_[0].inverted.tolist() == [True] * 5 + [False] * 55


@pytest.mark.parametrize(("scale", "shift"), [(1e-30, 0), (1e60, 0), (1, 1e9)])
def test_the_default_depends_on_neither_unit_nor_origin(scale, shift):
    X, _ = planted((300, 20), (70, 10), 2, noise=1)
    near, far = (ChengChurch(4, random_state=0).fit(own) for own in (X, X * scale + shift))
    assert members(far) == members(near)
    np.testing.assert_allclose(far.biclusters_.scores / scale**2, near.biclusters_.scores, 1e-5)


@pytest.mark.parametrize("value", [np.nan, 1e30, -9999])
def test_a_missing_or_wild_cell_costs_only_its_row(value):
    X, [(rows, columns)] = planted((200, 16), (60, 10), 1)
    X[rows[0], columns[0]] = value
    model = ChengChurch(1, random_state=0).fit(X)
    assert model.delta_ == pytest.approx(0.005 * 100**2 / 12, rel=0.02)
    assert members(model) == [(rows[1:], columns)]


def test_noise_whose_squares_underflow_is_not_taken_for_a_pattern():
    with pytest.raises(ValueError, match=r"span .*rescale"):
        ChengChurch().fit(np.random.default_rng(0).random((30, 8)) * 1e-200)


def test_finding_nothing_is_explained():
    X = np.random.default_rng(0).random((30, 8))
    for own in (X, X * np.nan):
        with pytest.warns(UserWarning, match="raise delta"):
            assert not ChengChurch(min_rows=10, min_columns=5).fit(own).biclusters_


def test_threads_change_no_bit():
    X, _ = planted((6000, 40), (1500, 20), 2, noise=1)
    assert_same_fit(*(ChengChurch(2, random_state=0, n_jobs=n).fit(X) for n in (1, 3)))


def test_names_are_kept():
    table = pd.DataFrame(COHERENT, index=list("wxyz"), columns=list("abcde"))
    found = ChengChurch().fit(table).biclusters_.to_table()
    assert (found["rows"][0], found["columns"][0]) == (list("wxyz"), list("abcde"))


BAD = {
    "n_biclusters": [0, 1.5],
    "delta": [-1, np.nan, np.inf, "small", None],
    "alpha": [0.9, np.nan],
    "fill": ["yes"],
    "min_rows": [1],
    "min_columns": [1],
    "inverted_rows": ["yes"],
}


@pytest.mark.parametrize(("name", "value"), [(name, bad) for name in BAD for bad in BAD[name]])
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises((TypeError, ValueError), match=name):
        ChengChurch(**{name: value}).fit(COHERENT)


@pytest.mark.parametrize("value", [np.inf, -1e308])
def test_a_value_out_of_range_is_located(value):
    with pytest.raises(ValueError, match="row 1, column 0"):
        ChengChurch().fit([[1, 2], [value, 3]])


def test_the_yeast_matrix():
    X = real("genes/yeast_tavazoie", 17)
    X = np.where(X < 0, np.nan, X)
    assert_naive(X, 2, 300, 0)
    found = ChengChurch(100, delta=300, random_state=0).fit(X).biclusters_
    scores = [naive.squares(X[np.ix_(own.rows, own.columns)]).mean() for own in found]
    np.testing.assert_allclose(found.scores, scores)
    assert len(found) == 100
    assert max(scores) <= 300
    # The mean of the paper's hundred biclusters.
    assert found.shapes.prod(axis=1).mean() > 1577
