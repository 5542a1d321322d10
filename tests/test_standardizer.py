"""`Standardizer` against NumPy and scikit-learn, and on mixed tables."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from coterie import DBSCAN, KMeans
from coterie._tables._table import Schema
from coterie.preprocessing import Standardizer
from tests.test_columns import LIBRARIES, each_library, everything

each_method = pytest.mark.parametrize("method", ["mean_absolute_deviation", "zscore", "range"])


def naive(X, method):
    if method == "range":
        return (X - np.nanmin(X, 0)) / (np.nanmax(X, 0) - np.nanmin(X, 0))
    deviations = X - np.nanmean(X, 0)
    return deviations / (np.nanstd(X, 0) if method == "zscore" else np.nanmean(abs(deviations), 0))


def holed(shape, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.exponential(size=shape) * rng.uniform(0.1, 50, shape[1])
    X[2:][rng.random(X[2:].shape) < 0.1] = np.nan
    return X


@each_method
@pytest.mark.parametrize("shape", [(2, 1), (65, 3), (70_001, 2), (300, 700)], ids=str)
@pytest.mark.parametrize("order", "CF")
def test_equals_the_naive_version_and_inverts(method, shape, order):
    X = np.array(holed(shape), order=order)
    model = Standardizer(method).fit(X)
    assert_allclose(model.transform(X), naive(X, method), atol=1e-11)
    assert_allclose(model.inverse_transform(model.transform(X)), X, atol=1e-12)


@pytest.mark.parametrize(("method", "peer"), [("zscore", StandardScaler), ("range", MinMaxScaler)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_equals_scikit_learn(method, peer, dtype):
    X, new = holed((500, 5)).astype(dtype), holed((9, 5), 1).astype(dtype)
    found = Standardizer(method).fit(X).transform(new)
    assert found.dtype == dtype
    assert_allclose(found, peer().fit(X).transform(new), rtol=1e-5, atol=1e-6)


@each_method
def test_weights_are_repeated_rows_with_blanks_too(method):
    X, counts = holed((200, 3)), np.arange(200) % 4
    X[0] = 1e9
    weighted = Standardizer(method).fit_transform(X, sample_weight=counts)
    assert_allclose(weighted.repeat(counts, axis=0), naive(X.repeat(counts, axis=0), method))


@each_method
@pytest.mark.parametrize(("scale", "shift"), [(1e-200, 0), (1e95, 0), (1, 1e9)])
def test_unit_and_origin_do_not_matter(method, scale, shift):
    X = np.random.default_rng(0).integers(0, 1024, (5000, 2)) / 64
    assert_allclose(
        Standardizer(method).fit_transform(X * scale + shift), naive(X, method), atol=1e-7
    )


@each_method
@pytest.mark.parametrize("convert", [np.array, list])
def test_constant_and_blank_columns(method, convert):
    model = Standardizer(method).fit(convert([[0.1, np.nan]] * 7))
    assert_array_equal(model.transform(convert([[0.1, np.nan], [2.1, 3]])), [[0, np.nan], [2, 3]])


@each_library
def test_only_numbers_and_times_of_a_mixed_table_are_scaled(library):
    table = library(everything(blank=True))
    model = Standardizer("range").fit(table)
    scaled = model.transform(table)
    assert type(scaled) is (np.ndarray if isinstance(table, list) else type(table))
    assert model.scaled_columns_.tolist() == list(range(8))
    (_, numbers, codes), (schema, *expected) = Schema.fit(scaled), Schema.fit(table)
    assert_allclose(numbers, np.tile([[0], [0.25], [1], [np.nan]], 8))
    assert_array_equal(codes, expected[1])
    restored = schema.encode(model.inverse_transform(scaled))
    assert_allclose(restored[0], expected[0], atol=1e-12)
    assert_array_equal(restored[1], expected[1])
    assert_array_equal(schema.encode(table)[0], expected[0])


def test_a_pandas_table_keeps_its_index_and_categories():
    size = pd.Categorical(["S", "L"], ["S", "L"], ordered=True)
    table = pd.DataFrame({"size": size, "n": [1, 3], "flag": [True, False]}, index=[7, 7])
    scaled = Standardizer().fit(table).transform(table[["flag", "n", "size"]].assign(extra=1))
    pd.testing.assert_frame_equal(scaled, table.assign(n=[-1.0, 1.0]))


@each_library
@pytest.mark.parametrize("container", [pd, pl])
def test_set_output_on_a_mixed_table(library, container):
    model = Standardizer().set_output(transform=container.__name__)
    scaled = model.fit_transform(library({"n": [1, 3], "w": ["a", "b"]}))
    assert isinstance(scaled, container.DataFrame)
    assert scaled.to_numpy().tolist() == [[-1, "a"], [1, "b"]]


@pytest.mark.parametrize("library", [pd.DataFrame, pa.table])
def test_times_at_a_fixed_offset_come_back(library):
    zone = dt.timezone(dt.timedelta(hours=2))
    table = library(
        {"w": ["a", "b"], "t": [dt.datetime(2024, 1, day, tzinfo=zone) for day in (1, 2)]}
    )
    model = Standardizer().fit(table)
    assert model.inverse_transform(model.transform(table)).equals(table)


def test_a_table_with_nothing_to_scale():
    table = pa.table({"w": ["a", "b"]})
    model = Standardizer().fit(table)
    assert model.transform(table) == model.inverse_transform(table) == table


@pytest.mark.parametrize("library", [LIBRARIES["pandas"], pl.DataFrame])
def test_before_a_clusterer(library):
    days = [dt.date(2024, 1, day) for day in (1, 2, 29, 30)]
    columns = {"pay": [1e4, 3e4, 2e4, 4e4], "day": days, "flag": [True, True, False, False]}
    means = make_pipeline(Standardizer(), KMeans(2, n_init=5, random_state=0))
    assert len(set(zip(means.fit_predict(library(columns)), columns["flag"], strict=True))) == 2
    table = library(columns | {"town": list("aabb")})
    dense = make_pipeline(Standardizer(), DBSCAN(0.2, min_samples=2, metric="gower"))
    assert dense.fit(table).predict(table).tolist() == [0, 0, 1, 1]
    with pytest.raises(ValueError, match=r"'town'.*KPrototypes"):
        means.fit(table)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(("value", "cause"), [(np.inf, "infinity"), (-1e200, "rescale")])
def test_a_bad_value_is_located(order, value, cause):
    X = np.array(holed((30_000, 4)), order=order)
    model = Standardizer().fit(X)
    X[29_000, 2] = X[29_500, 1] = value
    for call in (model.fit, model.transform, model.inverse_transform):
        with pytest.raises(ValueError, match=f"row 29000, column 2 .*{cause}"):
            call(X)


def test_words_where_the_fit_had_numbers_are_located():
    model = Standardizer().fit(pd.DataFrame({"w": ["a", "b"], "n": [1, 2]}))
    with pytest.raises(ValueError, match="row 0, column 'n' is 'many'"):
        model.transform(pd.DataFrame({"w": ["a"], "n": ["many"]}))


def test_a_result_past_the_memory_limit_is_refused(monkeypatch):
    monkeypatch.setenv("COTERIE_MEMORY_LIMIT", "50000")
    with pytest.raises(MemoryError, match="rescaled rows"):
        Standardizer().fit_transform(np.ones((20_000, 4)))


def test_an_unknown_method_is_named():
    with pytest.raises(ValueError, match=r"method is 'mad'.*'mean_absolute_deviation'"):
        Standardizer("mad").fit([[1]])
