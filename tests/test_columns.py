"""Kinds of column: what is inferred, from any library, and what is refused."""

import datetime as dt
import tracemalloc
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from coterie import DBSCAN, KMeans
from coterie._tables import _cells
from coterie._tables._table import BLANK, UNSEEN, Schema
from coterie.distance import Gower, pairwise, pdist

PARIS = ZoneInfo("Europe/Paris")

#: Each column's kind, and three values, of which the second is a quarter of the way to the third.
COLUMNS = {
    "whole": ("interval", [-1, 0, 3]),
    "float": ("interval", [0.5, 1.0, 2.5]),
    "decimal": ("interval", [Decimal("0.10"), Decimal("0.35"), Decimal("1.10")]),
    "date": ("interval", [dt.date(1969, 12, 31), dt.date(1970, 1, 1), dt.date(1970, 1, 4)]),
    "moment": ("interval", [dt.datetime(2024, 1, 1, 0, 0, 0, us) for us in (1, 2, 5)]),
    # The clocks go forward between the first two.
    "zoned": ("interval", [dt.datetime(2024, 3, 31, hour, tzinfo=PARIS) for hour in (1, 3, 6)]),
    "time": ("interval", [dt.time(8), dt.time(8, 30), dt.time(10)]),
    "duration": ("interval", [dt.timedelta(seconds=s) for s in (-0.5, 0, 1.5)]),
    "word": ("nominal", ["größe", "", "1"]),
    "flag": ("symmetric_binary", [True, False, True]),
}

LIBRARIES = {
    "pandas": pd.DataFrame,
    "nullable pandas": lambda table: pd.DataFrame(table).convert_dtypes(),
    "pandas objects": lambda table: pd.DataFrame(table, dtype=object),
    "pandas on arrow": lambda table: pa.table(table).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "chunked arrow": lambda table: pa.Table.from_batches(pa.table(table).to_batches(2)),
    "rows": lambda table: list(zip(*table.values(), strict=True)),
    "object array": lambda table: np.array(list(table.values()), object).T,
}
each_library = pytest.mark.parametrize("library", LIBRARIES.values(), ids=list(LIBRARIES))


def schema_of(X, types=None):
    return Schema.fit(X, types)[0]


def everything(blank):
    return {name: values + [None] * blank for name, (_, values) in COLUMNS.items()}


@each_library
@pytest.mark.parametrize("blank", [False, True])
@pytest.mark.parametrize("types", [None, "nominal"])
def test_equal_tables_encode_alike_in_any_library(library, blank, types):
    table = everything(blank)
    schema, numbers, codes = Schema.fit(library(table), types)
    reference = schema_of(pa.table(table), types)
    assert [column.kind for column in schema.columns] == [types or k for k, _ in COLUMNS.values()]
    for other in (reference.encode(library(table)), schema.encode(pl.DataFrame(table))):
        assert_array_equal(numbers, other[0])
        assert_array_equal(codes, other[1])
    if not types:
        assert_allclose((numbers[1] - numbers[0]) / (numbers[2] - numbers[0]), 0.25)
    if blank:
        assert np.isnan(numbers[3]).all()
        assert (codes[3] == BLANK).all()


@each_library
def test_values_come_back_as_they_were_written(library):
    table = everything(blank=True) | {"decimal": [0.1, 0.35, 1.1, None]}
    schema, numbers, codes = Schema.fit(library(table))
    values = pd.DataFrame(schema.decode(numbers, codes), columns=list(table), dtype=object)
    for name, column in table.items():
        expected = column[:3]
        if name == "date" and isinstance(values[name][0], dt.datetime):
            expected = [dt.datetime.combine(day, dt.time()) for day in expected]
        assert values[name][:3].tolist() == expected
    assert values.iloc[3].isna().all()


@each_library
@pytest.mark.parametrize("other", [pd.DataFrame, pl.DataFrame, LIBRARIES["rows"]])
def test_two_tables_may_come_from_two_libraries(library, other):
    table = everything(blank=False)
    expected = pairwise(pa.table(table), metric="gower")
    assert_allclose(pairwise(library(table), other(table), "gower"), expected, atol=1e-15)


ORDER = ["low", "mid", "high", "top"]
RANKED = ["top", "low", None, "mid"]
ORDERED = {
    "pandas": pd.DataFrame({"x": pd.Categorical(RANKED, ORDER, ordered=True)}),
    "polars": pl.DataFrame({"x": pl.Series(RANKED, dtype=pl.Enum(ORDER))}),
    "arrow": pa.table({"x": pa.DictionaryArray.from_arrays([3, 0, None, 1], ORDER, ordered=True)}),
}


@pytest.mark.parametrize("table", ORDERED.values(), ids=list(ORDERED))
def test_ordered_categories_are_ranks(table):
    schema, numbers, _ = Schema.fit(table)
    assert_array_equal(numbers[:, 0], [3, 0, np.nan, 1])
    assert_array_equal(schema.encode([["high"], ["new"]])[0][:, 0], [2, np.nan])
    assert schema.decode(np.array([[1.8]]), np.empty((1, 0))).tolist() == [["high"]]
    assert schema_of(table, "nominal").columns[0].levels == ["low", "mid", "top"]


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"x": pd.Categorical(["b", None, "a"], ["z", "b", "a"])}),
        pl.DataFrame({"x": pl.Series(["z", "b", None, "a"], dtype=pl.Categorical)})[1:],
        pa.table({"x": pa.DictionaryArray.from_arrays([0, 1, 2], ["b", None, "a", "z"])}),
        pa.table({"x": pa.array(["b", None, "a"], pa.string_view())}),
        pa.table(
            {"x": pa.chunked_array([pa.array(p).dictionary_encode() for p in (["b", None], ["a"])])}
        ),
        np.ma.array([["b"], ["z"], ["a"]], mask=[[0], [1], [0]]),
    ],
)
def test_levels_are_those_in_use_in_sorted_order(table):
    schema, _, codes = Schema.fit(table)
    assert codes[:, 0].tolist() == [1, BLANK, 0]
    assert schema.encode(np.array([["z"], ["a"]]))[1][:, 0].tolist() == [UNSEEN, 0]


def test_categories_of_numbers_are_labels_unless_told_otherwise():
    table = pd.DataFrame({"zip": pd.Categorical([10, 20, 50])})
    assert pdist(table, "gower").tolist() == [1, 1, 1]
    assert pdist(table, Gower("interval")).tolist() == [0.25, 1, 0.75]
    assert pdist(table, Gower("ordinal")).tolist() == [0.5, 1, 0.5]


@pytest.mark.parametrize("library", list(LIBRARIES.values())[2:], ids=list(LIBRARIES)[2:])
def test_long_identifiers_stay_apart(library):
    table = library({"id": [2**60, 2**60 + 1, None, 2**60]})
    assert Schema.fit(table, "nominal")[2][:, 0].tolist() == [0, 1, BLANK, 0]


def test_units_and_zones_do_not_change_a_time():
    moments = pd.Series(
        pd.to_datetime(["2024-01-01 00:00:00.123", "2031-06-01 12:00:00.001"], utc=True)
    )
    schema, expected, _ = Schema.fit(moments.to_frame("t"))
    for unit in ("ms", "us", "ns"):
        table = moments.dt.as_unit(unit).dt.tz_convert("Asia/Tokyo").to_frame("t")
        for given in (table, pl.from_pandas(table), pa.table(table)):
            assert_array_equal(schema.encode(given)[0], expected)
    with pytest.raises(ValueError, match="'t' holds dates without a time zone, where dates with"):
        schema.encode(moments.dt.tz_localize(None).to_frame("t"))


@pytest.mark.parametrize("unit", ["M8[ns]", "M8[D]", "M8[h]", "m8[ns]", "m8[W]"])
def test_numpy_times_keep_their_last_digit(unit):
    start = 1_700_000_000 * 10**9 if unit == "M8[ns]" else 0
    assert_allclose(
        pdist((start + np.array([[0], [1], [4]])).astype(unit), "gower"), [0.25, 1, 0.75], rtol=1e-9
    )


def test_new_values_are_ranked_between_the_fitted_ones():
    schema = schema_of([[1], [10], [10], [1000]], "ratio_rank")
    assert_array_equal(schema.encode([[5.5], [0], [1e9], [None]])[0][:, 0], [0.5, 0, 2, np.nan])


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ((False, True), "asymmetric_binary"),
        ((0.0, 1.0), "asymmetric_binary"),
        (("No", "Yes"), "asymmetric_binary"),
        (("N", "P"), "asymmetric_binary"),
        (("normal", "abnormal"), ("asymmetric_binary", "abnormal")),
        ((1, 0), ("asymmetric_binary", 0)),
    ],
)
def test_which_value_is_present(values, kind):
    absent, present = values
    rows = [[absent, present, absent], [absent, present, present]]
    assert pdist(rows, Gower([kind] * 3)).tolist() == [0.5]


def test_a_value_that_the_fit_never_saw_in_an_asymmetric_column():
    metric = Gower({0: "asymmetric_binary"})
    model = DBSCAN(0.1, min_samples=1, metric=metric).fit([["yes", 1], ["yes", 2]])
    assert model.predict([["yes", 1], ["no", 1]]).tolist() == [0, -1]


@each_library
def test_a_column_of_blanks_is_never_compared(library):
    model = DBSCAN(0.1, min_samples=1, metric="gower").fit(library({"a": [1, 2], "b": [None] * 2}))
    assert model.predict([[2, "word"], [1, None]]).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("values", "kind", "cause"),
    [
        ([1, "n/a", 3], None, "row 1, column 'x' is 'n/a', in a column of numbers.*'nominal'"),
        ([dt.date.min, "?"], None, "row 1, column 'x' is '[?]', in a column of times"),
        ([1, np.inf], None, "row 1, column 'x' is infinity"),
        ([1, 10**400], None, "row 1, column 'x' is too large"),
        ([[1], [2]], None, "row 0, column 'x' is .1.; .*a string, a time or a real number"),
        ([1j, 2j], None, "row 0, column 'x' is 1j; .*real number"),
        ([dt.datetime(2020, 1, 1), dt.datetime(2020, 1, 1, tzinfo=PARIS)], None, "'x'.*zone"),
        (["a", "b"], "interval", "row 0, column 'x' is 'a'"),
        ([3, 0], "ratio", "row 1, column 'x' is 0.*'ratio_rank'"),
        ([dt.date.min, dt.date.max], "ratio", "column 'x' holds dates.*'ratio_rank'"),
        (["a", "b"], "ordinal", "column 'x'.*no known order"),
        (["a", "b"], ["a"], "row 1, column 'x' is 'b'.*order"),
        (["a", "b"], ["a", "b", "a"], "column 'x'.*repeats"),
        ([1, 2, 3], "symmetric_binary", "column 'x' has 3 values"),
        (["ill", "well"], "asymmetric_binary", "column 'x'.*which value means present"),
        ([1, 2], "asymmetric_binary", "column 'x'.*which value means present"),
        (["ill", "well"], ("asymmetric_binary", "sick"), "column 'x'.*'sick'"),
        ([1, 2], "numeric", "types is 'numeric'.*'interval'"),
    ],
)
def test_a_bad_column_is_named(values, kind, cause):
    table = pd.DataFrame({"w": "a", "x": pd.Series(values, dtype=object)})
    with pytest.raises((ValueError, TypeError), match=cause):
        pdist(table, Gower({"x": kind}))


def test_a_bad_cell_of_the_second_table_is_counted_from_its_own_top():
    with pytest.raises(ValueError, match="row 1, column 0 of Y is infinity"):
        pairwise([[1], [2]], [[3], [np.inf]], "gower")


def test_unused_categories_do_not_count():
    new = pd.DataFrame({"n": pd.Categorical([5], ["unknown", 5])})
    assert schema_of([[1], [9]]).encode(new)[0].tolist() == [[5]]


@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas, pa.table])
@pytest.mark.parametrize("dtype", [object, "category"])
def test_a_few_rows_of_a_large_table_encode_as_they_did_in_it(library, dtype):
    words = [None if row % 7 == 0 else f"{row * 37 % 1500:04}" for row in range(3000)]
    table = library(pd.DataFrame({"id": pd.Series(words, dtype=dtype)}))
    schema, _, codes = Schema.fit(table)
    assert schema.decode(np.empty((3000, 0)), codes)[:, 0].tolist() == words
    for rows in (slice(0, 1), slice(40, 60)):
        assert_array_equal(schema.encode(table[rows])[1], codes[rows])
        levels = schema_of(table[rows], "nominal").columns[0].levels
        assert levels == sorted(filter(None, words[rows]))


@pytest.mark.parametrize("ordered", [False, True])
def test_an_arrow_dictionary_may_repeat_a_value(ordered):
    column = pa.DictionaryArray.from_arrays([0, 1, 2, 3], ["a", "a", "b", "c"], ordered=ordered)
    table = pa.table({"x": column})
    assert pairwise(table[:1], table, "gower").tolist() == [[0, 0, 0.5 if ordered else 1, 1]]


@pytest.mark.parametrize("dtype", [pl.Int128, pl.UInt128])
def test_integers_of_128_bits(dtype):
    small, long = (
        pl.DataFrame({"x": pl.Series([start, start + 1, start + 4], dtype=dtype)})
        for start in (0, 2**100)
    )
    assert pdist(small).tolist() == [1, 4, 3]
    assert pdist(small, "gower").tolist() == [0.25, 1, 0.75]
    assert pdist(long, "hamming").tolist() == [1, 1, 1]


def test_dates_can_be_the_levels_of_an_order():
    days = pd.to_datetime(["2020-01-01", "2020-01-02", "2024-01-01"])
    table = pd.DataFrame({"x": days})
    assert pdist(table, Gower({"x": list(days)})).tolist() == [0.5, 1, 0.5]
    schema = schema_of(pd.DataFrame({"x": pd.Categorical(days, ordered=True)}))
    assert schema.encode(table)[0].tolist() == [[0], [1], [2]]


def test_dates_that_were_text_in_the_fit_are_refused():
    with pytest.raises(ValueError, match="column 0 holds times, where values such as '2020-01-01'"):
        schema_of([["2020-01-01"]]).encode(np.array([["2020-01-01"]], "M8[D]"))


def test_one_long_text_does_not_widen_every_cell_of_a_list():
    rows = [[row, "short"] for row in range(1000)] + [[0, "x" * 10_000]]
    tracemalloc.start()
    try:
        assert Schema.fit(rows)[2][-2:].tolist() == [[0], [1]]
        assert tracemalloc.get_traced_memory()[1] < 2_000_000
    finally:
        tracemalloc.stop()


def test_rows_of_text_must_be_of_one_length():
    with pytest.raises(ValueError, match="rows of X differ in length"):
        pdist([[1, "a"], [2]], "gower")


def test_the_class_of_a_metric_is_refused_before_the_words_are():
    with pytest.raises(TypeError, match="metric is the class Gower"):
        pdist([["a"], ["b"]], Gower)


def test_types_must_name_columns_of_the_table():
    with pytest.raises(ValueError, match=r"types names the columns \['y'\]"):
        pdist(pd.DataFrame({"x": [1, 2]}), Gower({"y": "nominal"}))


@each_library
@pytest.mark.parametrize("method", [KMeans(1), DBSCAN()], ids=repr)
@pytest.mark.parametrize("column", ["word", "date"])
def test_a_numeric_method_names_the_methods_that_take_the_column(library, method, column):
    table = library({"n": [1, 2, 3], "odd": COLUMNS[column][1]})
    with pytest.raises(
        (ValueError, TypeError), match=r"column ('odd'|1).*KPrototypes.*CLARA.*gower"
    ):
        method.fit(table)


@pytest.mark.parametrize("dtype", [np.float32, ">f8", np.int16, bool])
def test_a_wide_and_long_array_is_read_as_its_columns(dtype):
    X = np.random.default_rng(0).integers(0, 9, (4200, 38)).astype(dtype)[::-1, ::2]
    assert_array_equal([cells.values for cells in _cells.read(X).columns], X.T)
