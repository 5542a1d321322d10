"""Gower's distance, simple matching and Jaccard's, against R, SciPy and a naive version."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.spatial.distance as scipy_distance
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline

from coterie import DBSCAN
from coterie.distance import Gower, pairwise, pdist
from tests.support import ROOT, assert_same_partition, real_table

SIZES = ["XS", "S", "M", "L", "XL", "XXL"]
BINARY = {"member": "symmetric_binary", "fever": "asymmetric_binary", "cough": "asymmetric_binary"}
DAISY = {
    "inferred": Gower(),
    "binary": Gower(BINARY),
    "logarithm": Gower(BINARY | {"dose": "ratio"}),
    "rank": Gower(BINARY | {"dose": "ratio_rank"}),
    "weighted": Gower(BINARY, [2, 0.1, 1, 3, 0.7, 0, 5, 1, 1, 0.25]),
    "indicators": Gower({"colour": "nominal_indicators"}),
}


@pytest.mark.filterwarnings("ignore:.*blank in every column")
@pytest.mark.parametrize("case", DAISY)
@pytest.mark.parametrize("part", ["full", "holes"])
def test_equals_r_daisy(case, part):
    folder = ROOT / "tests/reference"
    ordered = {"size": pd.CategoricalDtype(SIZES, ordered=True)}
    table = pd.read_csv(folder / "daisy_table.csv", dtype=ordered, parse_dates=["day"])
    table = table[:16] if part == "full" else table[16:]
    table = table[["height", "colour"]] if case == "indicators" else table
    # R gives NA where two rows share no column.
    expected = pd.read_csv(folder / "daisy_distances.csv")[f"{part}.{case}"].fillna(1)
    assert_allclose(pdist(table, DAISY[case]), expected, atol=1e-13)


def naive_gower(table, kinds, weights):
    apart, compared, shared = np.zeros((3, len(table), len(table)))
    for values, kind, weight in zip(table.T, kinds, weights, strict=True):
        a, b = values[:, None], values[None, :]
        counts = ~np.isnan(a + b) * 1.0
        shared += counts * weight
        gap = (a != b) * 1.0
        if kind == "interval" and counts.any():
            gap = np.nan_to_num(abs(a - b)) / (np.nanmax(values) - np.nanmin(values) or 1)
        elif kind == "nominal_indicators":
            counts *= 1 + gap
        elif kind == "asymmetric_binary":
            counts *= a + b > 0
        apart += weight * counts * gap
        compared += weight * counts
    distances = np.divide(apart, compared, out=(shared == 0) * 1.0, where=compared > 0)
    np.fill_diagonal(distances, 0)
    return distances


def random_table(rng, n_rows, width, blanks):
    choices = ["interval", "nominal", "nominal_indicators", "asymmetric_binary"]
    kinds = rng.choice(choices[: rng.integers(1, 5)], width).tolist()
    levels = [2 if "binary" in kind else rng.choice([1, 3, 40, 10**6]) for kind in kinds]
    table = rng.integers(0, levels, (n_rows, width)).astype(float)
    table[rng.random(table.shape) < blanks * (rng.random(width) < 0.7)] = np.nan
    table[-1] = table[0]
    return table, kinds


@pytest.mark.filterwarnings("ignore:.*blank in every column")
@pytest.mark.parametrize("seed", range(24))
def test_equals_the_naive_version(seed):
    rng = np.random.default_rng(seed)
    n_rows, width = [(2, 1), (330, 3), (130, 9), (66, 600)][seed % 4]
    table, kinds = random_table(rng, n_rows, width, blanks=[0, 0.1, 0.6][seed % 3])
    weights = np.ones(width) if seed % 8 < 4 else np.r_[1, rng.choice([0, 0.1, 1, 7], width - 1)]
    found = pairwise(table, metric=Gower(kinds, weights))
    assert_allclose(found, naive_gower(table, kinds, weights), atol=1e-12)
    assert_array_equal(found, found.T)
    assert found.max() <= 1
    assert_array_equal(scipy_distance.squareform(pdist(table, Gower(kinds, weights))), found)


@pytest.mark.parametrize("count", [253, 254, 255, 256, 65_024, 65_025, 65_026])
def test_every_level_of_a_column_differs_from_every_other(count):
    levels = np.arange(count)[:, None] * 1000
    probes = [0, 1, count // 2, count - 2, count - 1]
    expected = levels[probes] != levels.T
    assert_array_equal(pairwise(levels[probes], levels, "hamming"), expected)


def test_one_kind_of_column():
    assert pdist([[1, 10], [2, 30], [3, 20]], "gower")[0] == 0.75
    assert pdist([["a", "x"], ["a", "y"]], "gower").tolist() == [0.5]


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
def test_two_tables_share_one_set_of_ranges_and_levels(library):
    x = {"n": [1, 2, 3], "r": [5, 50, 7], "w": ["a", "b", None]}
    y = {"w": ["b", "c", "c", "a", "d"], "n": [0.0, 9, None, 4, 5], "r": [1, 6, 7, 900, 2]}
    metric = Gower({"r": "ratio_rank"})
    both = pairwise(pd.concat([pd.DataFrame(x), pd.DataFrame(y)]), metric=metric)
    assert_array_equal(pairwise(pd.DataFrame(x), library(y), metric), both[:3, 3:])


def test_two_blanks_are_no_evidence_of_likeness():
    words = pd.Series([None, np.nan, pd.NA, None, "a"], dtype=object)
    table = pd.DataFrame({"word": words, "n": [0, 1, 2, 3, 4]})
    assert_array_equal(pdist(table, "gower"), pdist(table[["n"]], "gower"))


def test_rows_with_nothing_to_compare():
    table = [[1, None], [None, "a"], [None, None], [None, None]]
    with pytest.warns(UserWarning, match="2 rows are blank"):
        assert_array_equal(pairwise(table, metric="gower"), 1 - np.eye(4))


def test_the_blank_row_of_the_votes():
    votes = real_table("tables/votes").iloc[:, :16]
    with pytest.warns(UserWarning, match="1 row is blank"):
        distances = pairwise(votes, metric="gower")
    assert_array_equal(distances[248], np.arange(len(votes)) != 248)
    assert np.isfinite(distances).all()


def test_a_shift_loses_no_digits():
    table = np.random.default_rng(0).integers(0, 1024, (50, 3)) / 1024
    assert_array_equal(pdist(table + 1e9, "gower"), pdist(table, "gower"))


@pytest.mark.parametrize("scale", [1e-310, 1e-200, 1e99])
def test_the_unit_does_not_matter(scale):
    assert_allclose(pdist(np.array([[0], [1], [4]]) * scale, "gower"), [0.25, 1, 0.75])


@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        ([1], "1 values for 2 columns"),
        ([1, -1], "-1.0 for column 1"),
        ([np.nan, 1], "NaN for column 0"),
        ([0, 0], "all zero"),
        ({"c": 1}, r"\['c'\]"),
        (["x", "y"], "one number for each"),
        (2, "dict by column"),
    ],
)
def test_bad_weights_are_named(weights, cause):
    with pytest.raises((ValueError, TypeError), match=f"weights.*{cause}"):
        pdist(pd.DataFrame({"a": [1, 2], "b": ["x", "y"]}), Gower(weights=weights))


ARRAYS = {
    "booleans": lambda rng, shape: rng.random(shape) < 0.2,
    "bytes": lambda rng, shape: rng.integers(0, 4, shape, np.uint8),
    "signed bytes": lambda rng, shape: rng.choice(np.int8([-128, 0, 127]), shape),
    "negative": lambda rng, shape: rng.integers(-3, 2, shape),
    "whole floats": lambda rng, shape: rng.integers(0, 2, shape).astype(np.float32),
    "fractions": lambda rng, shape: rng.integers(-1, 3, shape) / 3,
    "large": lambda rng, shape: rng.integers(0, 3, shape) * 2**40,
}


@pytest.mark.parametrize("metric", ["hamming", "jaccard"])
@pytest.mark.parametrize("make", ARRAYS.values(), ids=list(ARRAYS))
@pytest.mark.parametrize("width", [1, 10, 64, 150])
def test_matching_and_jaccard_equal_scipy(metric, make, width):
    rng = np.random.default_rng(width)
    X, w = make(rng, (70, width)), rng.random(width)
    X[:2] = 0
    expected = scipy_distance.cdist(X, X, "hamming")
    if metric == "jaccard":
        expected = scipy_distance.cdist(X != 0, X != 0, metric)
    for given in (X, np.asfortranarray(X), pd.DataFrame(X), X.tolist()):
        assert_array_equal(pairwise(given, metric=metric), expected)
        assert_array_equal(pairwise(given[:9], X[9:], metric), expected[:9, 9:])
    weighted = scipy_distance.pdist(X if metric == "hamming" else X != 0, metric, w=w)
    assert_allclose(pdist(X, metric, w=w), weighted, atol=1e-13)


def test_jaccard_on_words_compares_sets_of_traits():
    # {a, x, p} and {a, y, p} share two of four.
    assert pdist([["a", "x", "p"], ["a", "y", "p"]], "jaccard").tolist() == [0.5]


@pytest.mark.parametrize("convert", [np.array, pd.DataFrame, list])
def test_new_values_under_matching_are_mismatches(convert):
    model = DBSCAN(0.1, min_samples=1, metric="hamming").fit(np.repeat([[0], [1]], 10, axis=1))
    rows = [[2] + [1] * 9, [0.5] + [0] * 9, [256, 65536] + [0] * 8, [np.nan] * 5 + [1] * 5]
    assert model.predict(convert(rows)).tolist() == [1, 0, -1, 1]


def people(n_rows, seed, blanks=0.0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "age": rng.integers(0, 9, n_rows),
            "pay": rng.integers(0, 5, n_rows) * 1000.0,
            "town": rng.choice(list("abcdef"), n_rows),
            "size": pd.Categorical(rng.choice(SIZES[:5], n_rows), SIZES, ordered=True),
            "member": rng.random(n_rows) < 0.5,
        }
    )
    return table.mask(rng.random(table.shape) < blanks)


@pytest.mark.parametrize("blanks", [0, 0.02])
@pytest.mark.parametrize("eps", [0.05, 0.1, 0.22, "auto"])
@pytest.mark.parametrize(
    "types", [None, {"member": "asymmetric_binary", "town": "nominal_indicators"}]
)
def test_dbscan_equals_dbscan_on_the_matrix(blanks, eps, types):
    table, metric = people(900, 0, blanks), Gower(types)
    model = DBSCAN(eps, min_samples=5, metric=metric).fit(table)
    expected = DBSCAN(eps, min_samples=5, metric="precomputed").fit(pairwise(table, metric=metric))
    cores = expected.core_sample_indices_
    assert model.eps_ == expected.eps_
    assert_array_equal(model.core_sample_indices_, cores)
    assert_array_equal(model.labels_[cores], expected.labels_[cores])
    assert_array_equal(model.labels_ < 0, expected.labels_ < 0)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(table), model.labels_)


@pytest.mark.parametrize("seed", range(4))
def test_dbscan_ties_do_not_follow_the_order_of_the_rows(seed):
    table, model = people(3000, seed, 0.002), DBSCAN(0.051, min_samples=10, metric="gower")
    labels = model.fit_predict(table)
    assert labels.max() > 3
    assert len(model.border_sample_indices_) > 20
    order = np.random.default_rng(seed).permutation(len(table))
    assert_same_partition(model.fit_predict(table.iloc[order]), labels[order])


def test_the_model_remembers_its_columns():
    table = pd.DataFrame({"n": [0, 1, 99, 100], "w": list("aabb"), "size": list("SSLL"), "c": 5})
    model = DBSCAN(0.3, min_samples=2, metric=Gower({"size": SIZES}))
    pipeline = make_pipeline(model).fit(table)
    assert model.components_.tolist() == table.to_numpy().tolist()
    rows = [
        (5, "L", "new", 99),  # one mismatch is within reach
        (5, "huge", "a", 0),
        (6e9, "S", "a", 0),
        (5, "huge", "new", 0),  # two are not
        (5, "S", "a", -1000),  # a number outside the range is as far as it is
        (None, None, "b", None),
    ]
    new = pl.DataFrame(rows, schema={"c": float, "size": str, "w": str, "n": int}, orient="row")
    assert pipeline.predict(new).tolist() == [1, 0, 0, -1, -1, 1]


def test_a_model_without_cores_calls_new_rows_noise():
    model = DBSCAN(0.01, metric="gower").fit(people(20, 0))
    assert model.components_.shape == (0, 5)
    assert model.predict(people(3, 1)).tolist() == [-1] * 3
