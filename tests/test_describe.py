"""describe, against pandas and against what its own texts claim."""

import datetime as dt
import re

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from coterie import describe
from coterie._text import percent, width


def customers(n=2000):
    rng = np.random.default_rng(0)
    labels = rng.integers(-1, 3, n)
    cities = np.array(["Oslo", "Rome", "Lima", "Pune"])
    days = rng.integers(200, size=n) + 400 * (labels == 1)
    table = {
        "age": np.where(rng.random(n) < 0.1, np.nan, rng.normal(35 + 15 * labels, 3).round()),
        "city": cities[np.where(rng.random(n) < 0.8, labels, rng.integers(4, size=n))],
        "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"),
        "plan": pd.Categorical.from_codes(2 * (labels == 0), ["S", "M", "L"], ordered=True),
        "score": np.where(labels == -1, np.nan, rng.random(n)),
        "id": [f"c{row}" for row in range(n)],
    }
    return pd.DataFrame(table), labels


def texts(cluster):
    return [trait.text for trait in cluster.traits]


def test_sizes_and_typical_rows_are_those_of_pandas():
    table, labels = customers()
    clusters = describe(table, labels).clusters
    assert [each.label for each in clusters] == [0, 1, 2, -1]
    for each in clusters:
        rows = table[labels == each.label]
        assert (each.size, each.share) == (len(rows), len(rows) / len(table))
        assert each.typical["age"] == rows.age.median()
        assert each.typical["city"] == rows.city.mode()[0]
        assert each.typical["joined"] == rows.joined.quantile(0.5, "lower")
        assert each.typical["plan"] == rows.plan.mode()[0]
    assert clusters[-1].typical["score"] is None


def test_finds_the_planted_traits_and_no_others():
    found = describe(*customers(), max_traits=9).clusters
    assert texts(found[0])[0] == "plan is L (100%, others 0%)"
    assert re.fullmatch(r"joined at least 2021-02-0\d \(100%, others 0%\)", texts(found[1])[0])
    assert texts(found[2])[0].startswith("age at least 5")
    assert texts(found[3])[0] == "score is blank (100%, others 0%)"
    assert not {"id", "score"} & {trait.column for each in found[:3] for trait in each.traits}


@pytest.mark.parametrize("seed", range(8))
def test_every_text_is_true_of_the_rows(seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(4, size=600)
    X = rng.normal(rng.normal(0, 2, (4, 6))[labels]).round(seed % 3) * 10.0 ** rng.integers(
        -6, 7, 6
    )
    X[:, 0] += 1e9
    X[rng.random(X.shape) < 0.05] = np.nan
    checked = 0
    for each in describe(X, labels, max_traits=6).clusters:
        assert sorted(each.traits, key=lambda trait: -trait.strength) == each.traits
        for trait in each.traits:
            form, ends = re.match(
                r"column \d (at least|at most|from|is) (.*) \(", trait.text
            ).groups()
            ends = [float(end.replace(",", "")) for end in ends.split(" to ")]
            low, high = -np.inf if form == "at most" else ends[0], ends[-1]
            values = X[:, trait.column]
            meets = (low <= values) & (values <= (np.inf if form == "at least" else high))
            own, filled = labels == each.label, ~np.isnan(values)
            inside, outside = meets[own & filled].mean(), meets[~own & filled].mean()
            assert trait.strength == pytest.approx(inside - outside)
            assert trait.text.endswith(f"({percent(inside)}, others {percent(outside)})")
            checked += 1
    assert checked > 10


def test_several_levels_make_one_trait():
    X = np.array(list("abcd"))[np.arange(400) % 4, None]
    first = describe(X, np.arange(400) % 2).clusters[0]
    assert texts(first) == ["column 0 is a or c (100%, others 0%)"]


@pytest.mark.parametrize("shape", [(40, 3000), (5000, 10)])
def test_nothing_stands_out_by_chance(shape):
    rng = np.random.default_rng(0)
    description = describe(rng.normal(size=shape), np.arange(shape[0]) % 2)
    assert not any(each.traits for each in description.clusters)
    assert max(map(len, str(description).splitlines())) <= 100


def test_a_wild_value_changes_nothing():
    X, labels = np.r_[np.arange(100.0), 200 + np.arange(100)][:, None], np.arange(200) // 100
    before = describe(X, labels).clusters
    X[-1] = 1e30
    assert describe(X, labels).clusters == before


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
def test_every_library_gives_the_same(convert):
    table, labels = customers(300)
    table = table.drop(columns="plan")
    assert str(describe(convert(table), labels)) == str(describe(table, labels))


def test_types():
    X = [["low", 10.1, 1], ["high", 30.3, 1], ["mid", 20.2, 7]]
    types = [["low", "mid", "high"], "ratio", "nominal"]
    assert describe(X, [0, 0, 0], types=types).clusters[0].typical == {0: "mid", 1: 20.2, 2: 1}


def test_dates_times_and_durations_print_as_such():
    row = [dt.date(2024, 2, 29), dt.time(9, 30), dt.timedelta(days=-2), 2021, 1234567.891]
    assert str(describe([row], [0])).split()[-6:] == [
        *("2024-02-29", "09:30:00", "-2", "days", "2021", "1,234,568")
    ]


@pytest.mark.parametrize("seed", range(4))
def test_sparse_medians_are_those_of_the_dense_matrix(seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(12, size=90)
    X = rng.integers(-3, 4, (90, 30)) * (rng.random((90, 30)) < rng.random(30))
    for each in describe(sparse.csc_array(X), labels).clusters:
        medians = np.median(X[labels == each.label], axis=0)
        assert each.typical == {at: value for at, value in enumerate(medians) if value}


def test_a_sparse_matrix_too_wide_to_be_dense():
    labels = np.arange(3000) % 3
    X = sparse.csr_array((np.ones(3000), (np.arange(3000), 10**6 * labels)), (3000, 3 * 10**6))
    description = describe(X, labels)
    assert texts(description.clusters[1]) == ["column 1000000 is not 0 (100%, others 0%)"]
    assert description.to_table()["1000000"].tolist() == [0, 1, 0]


def test_many_clusters_print_the_largest_and_the_noise():
    labels = np.r_[np.arange(100), 99, -1]
    text = str(describe(labels[:, None], labels))
    assert "\n99 " in text
    assert "\nnoise " in text
    assert text.endswith("Not shown: 70 smaller clusters.")


def test_users_text_stays_text():
    bad = "<img src=x>\x1b[2J\n\u202e"
    table = pd.DataFrame({bad: [bad, bad, "東京", "東京"], "x": [1, 1, 2, 2]})
    description = describe(table, [bad, bad, "b", "b"])
    lines = str(description).split("\n")
    assert all(line.isprintable() for line in lines)
    assert len({width(line) for line in lines[:3]}) == 1
    assert "<img" not in description._repr_html_()
    assert "&lt;img" in description._repr_html_()
    assert description.clusters[0].typical[bad] == bad


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_to_table(library):
    X = pd.DataFrame({"size": [1.0, 2, None], "day": [dt.date(2020, 1, 1)] * 3})
    table = pa.table(describe(X, ["a", "a", -1]).to_table(library)).to_pydict()
    assert list(table) == ["cluster", "size_", "share", "size", "day", "traits"]
    assert (table["cluster"], table["size_"], table["size"]) == (["a", "-1"], [2, 1], [1.5, None])


@pytest.mark.parametrize(
    ("X", "labels", "message"),
    [
        ([[1], [2]], [0], "labels has 1 values, but X has 2 rows"),
        ([[1], [2]], [0, None], "row 1 of labels is blank"),
        ([[1], ["n/a"]], [0, 1], "row 1, column 0 is 'n/a'"),
        (np.empty((0, 2)), [], "no rows"),
        (sparse.csr_array([[0, 1], [np.nan, 0]]), [0, 1], "row 1, column 0 is nan"),
    ],
)
def test_bad_input(X, labels, message):
    with pytest.raises(ValueError, match=message):
        describe(X, labels)
