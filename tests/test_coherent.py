"""Coherent gene clusters, against brute force over every set of samples."""

import itertools

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from coterie import CoherentGeneClusters

each_search = pytest.mark.parametrize("algorithm", ["sample-gene", "gene-sample"])

EXAMPLE = np.array(
    [
        [[1, 2, 3], [2, 4, 6], [0, 1, 2]],
        [[1, 2, 3], [5, 6, 7], [3, 2, 1]],
        [[3, 1, 2], [1, 2, 3], [2, 3, 4]],
    ]
)


def listed(biclusters):
    return [(tuple(each.rows.tolist()), tuple(each.columns.tolist())) for each in biclusters]


def mine(X, *rules, **params):
    return listed(CoherentGeneClusters(*rules, **params).fit(X).biclusters_)


def brute_force(X, delta, min_genes, min_samples):
    """Exact for small whole numbers and a delta in quarters, as nothing is rounded."""
    centred = X * X.shape[2] - X.sum(axis=2, keepdims=True)
    products = centred @ centred.transpose(0, 2, 1)
    squares = np.einsum("gss->gs", products)
    scale = squares[:, :, None] * squares[:, None]
    coherent = (products * abs(products) >= delta * abs(delta) * scale) & (scale > 0)
    samples = range(X.shape[1])
    genes = {
        chosen: tuple(np.flatnonzero(coherent[:, chosen][:, :, chosen].all(axis=(1, 2))).tolist())
        for size in range(min_samples, len(samples) + 1)
        for chosen in itertools.combinations(samples, size)
    }
    return sorted(
        (own, chosen)
        for chosen, own in genes.items()
        if len(own) >= min_genes
        and all(genes[tuple(sorted({*chosen, t}))] != own for t in samples if t not in chosen)
    )


@each_search
def test_the_worked_example(algorithm):
    expected = [((0, 1), (0, 1)), ((0, 2), (1, 2)), ((0,), (0, 1, 2))]
    assert mine(EXAMPLE, 0.8, 1, 2, algorithm=algorithm) == expected


@pytest.mark.parametrize("seed", range(6))
def test_both_searches_equal_brute_force(seed):
    rng, total = np.random.default_rng(seed), 0
    for _ in range(50):
        shape = rng.choice([1, 3, 6, 12, 70, 150]), rng.integers(1, 9), rng.integers(2, 6)
        X = rng.integers(3, size=shape) + rng.choice([0.0, 0, 1]) * np.arange(shape[2])
        X[rng.random(shape) < rng.choice([0, 0.03])] = np.nan
        X[rng.integers(len(X))] = X[0]
        rules = rng.choice([-1, -0.5, 0, 0.5, 0.75, 1]), rng.choice([1, 2, 5]), rng.integers(2, 6)
        found = mine(X, *rules)
        assert sorted(found) == brute_force(X, *rules)
        assert mine(X, *rules, algorithm="gene-sample") == found
        total += len(found)
    assert total > 200


def test_the_searches_agree_on_many_samples():
    X = np.random.default_rng(0).normal(size=(90, 70, 5))
    found = mine(X, 0.85, 1, 3)
    assert len(found) > 1000
    assert mine(X, 0.85, 1, 3, algorithm="gene-sample") == found
    assert sorted(listed(CoherentGeneClusters(0.85, 1, 3).iter_biclusters(X))) == sorted(found)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("delta", [0, 0.5, 1])
def test_decimal_series_exactly_at_delta_are_coherent(dtype, delta):
    rng = np.random.default_rng(0)
    X = rng.integers(3, size=(200, 5, 3)).astype(float)
    moved = (X * rng.integers(1, 30, (200, 5, 1)) + rng.integers(-99, 99, (200, 5, 1))) / 10
    assert sorted(mine(moved.astype(dtype), delta, 1, 2)) == brute_force(X, delta, 1, 2)


def test_the_tolerance_is_only_rounding():
    X = [[[0, 1, 2], [0, 2, 1]]]
    assert mine(X, 0.5, 1, 2) == [((0,), (0, 1))]
    assert mine(X, 0.5 + 1e-13, 1, 2) == []


@pytest.mark.parametrize(("scale", "shift"), [(1e-200, 0), (1e90, 0), (1, 1e9)])
def test_units_change_nothing(scale, shift):
    assert mine(EXAMPLE * scale + shift, 0.8, 1, 2) == mine(EXAMPLE, 0.8, 1, 2)


@each_search
def test_a_tiny_answer_takes_little_work(algorithm):
    """There are 2**90 coherent sets of samples, and 2**100 of genes."""
    X = np.tile([1.0, 2, 3], (200, 90, 1))
    X[100:, 45:] *= -1
    every, first, last = tuple(range(200)), tuple(range(45)), tuple(range(45, 90))
    expected = [(every, first), (every[:100], first + last), (every, last)]
    assert mine(X, algorithm=algorithm) == expected


@each_search
def test_planted_clusters_are_recovered(algorithm):
    rng = np.random.default_rng(0)
    X, planted = rng.normal(size=(2000, 30, 12)), []
    for genes in np.sort(rng.permutation(2000)[:120].reshape(3, 40)):
        samples = np.sort(rng.choice(30, 9, replace=False))
        X[np.ix_(genes, samples)] += 10 * rng.normal(size=(40, 1, 12))
        planted.append((tuple(genes.tolist()), tuple(samples.tolist())))
    assert sorted(mine(X, 0.8, 10, 6, algorithm=algorithm)) == sorted(planted)


def test_every_form_of_input_gives_the_same_clusters():
    X = np.random.default_rng(0).normal(size=(80, 5, 4))
    X[3, 2, 1] = np.nan
    expected, flat = mine(X, 0.3), X.reshape(80, 20)
    assert expected
    for cube in (X.tolist(), list(X), np.asfortranarray(X), np.ma.masked_invalid(X)):
        assert mine(cube, 0.3) == expected
    for table in (flat, np.asfortranarray(flat), pl.DataFrame(flat)):
        assert mine(table, 0.3, n_times=4) == expected


def test_two_levels_keep_names_and_match_times_by_label():
    columns = pd.MultiIndex.from_product([["ann", "bo", "cy"], [0, 6, 24]])
    table = pd.DataFrame(EXAMPLE.reshape(3, 9), ["p53", "myc", "ras"], columns)
    table = table.iloc[:, [0, 5, 7, 1, 3, 8, 2, 4, 6]]
    model = CoherentGeneClusters(min_samples=2).fit(table)
    assert model.biclusters_[1].row_names.tolist() == ["p53", "ras"]
    assert model.biclusters_[1].column_names.tolist() == ["bo", "cy"]
    assert model.get_submatrix(1, table).shape == (2, 2, 3)
    assert_array_equal(model.get_submatrix(1, EXAMPLE), EXAMPLE[::2, 1:])
    with pytest.raises(ValueError, match=r"no column \('cy', 0\)"):
        model.fit(table.iloc[:, :-1])


def test_cells_are_taken_by_the_names_of_samples():
    columns = pd.MultiIndex.from_product([["ann", "bo", "cy"], [0, 6, 24]])
    table = pd.DataFrame(EXAMPLE.reshape(3, 9), columns=columns)
    model = CoherentGeneClusters(min_samples=2).fit(table)
    assert_array_equal(model.get_submatrix(1, table[["cy", "ann", "bo"]]), EXAMPLE[::2, 1:])
    with pytest.raises(ValueError, match="columns of data cannot be matched by name"):
        model.get_submatrix(1, table.rename(columns={"bo": "di"}))


def test_a_limit_marks_the_result():
    with pytest.warns(UserWarning, match="incomplete"):
        found = CoherentGeneClusters(0.8, 1, 2, max_biclusters=2).fit(EXAMPLE).biclusters_
    assert (len(found), found.complete) == (2, False)


@pytest.mark.parametrize(
    ("X", "params", "cause"),
    [
        (np.ones((4, 6)), {}, "n_times is None"),
        (np.ones((4, 6)), {"n_times": 4}, "6 columns and n_times is 4"),
        (EXAMPLE, {"n_times": 4}, "has 3 time points"),
        (np.ones((4, 6, 1)), {}, "one time point"),
        (np.ones((0, 6, 3)), {}, "no rows"),
        (EXAMPLE, {"delta": 1.1}, "delta"),
        (EXAMPLE, {"delta": np.nan}, "delta"),
        (EXAMPLE, {"min_samples": 1}, "min_samples"),
        (EXAMPLE, {"min_genes": 0}, "min_genes"),
        (np.where(EXAMPLE == 7, np.inf, EXAMPLE), {}, "gene 1, sample 1, time 2 is infinity"),
    ],
)
def test_bad_input_is_named(X, params, cause):
    with pytest.raises(ValueError, match=cause):
        mine(X, **params)
