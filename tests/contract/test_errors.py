"""Promises on bad input: the error names the row, column or parameter, and nothing is lost."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
import sklearn.exceptions
from numpy.testing import assert_array_equal

import coterie
from tests.support import answer, assert_same_fit, assert_same_partition

needs = pytest.mark.needs
REFUSAL = (ValueError, TypeError)


@pytest.fixture(params=["fit", "answer"])
def call(request, subject):
    """A way in for rows of four columns."""
    model = subject.make().fit(subject.rows())
    return model.fit if request.param == "fit" else lambda X: answer(model, X)


@pytest.mark.parametrize(
    ("value", "cause"),
    [(np.nan, "NaN"), (np.inf, "infinity"), (-np.inf, "-infinity"), (1e200, "rescale")],
)
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("n_rows", [8, 30_000])
def test_the_first_bad_value_is_located(subject, call, value, cause, order, n_rows):
    X = np.array(subject.rows(n_rows), order=order)
    X[n_rows - 3, 2] = X[n_rows - 1, 2] = value
    with pytest.raises(ValueError, match=f"row {n_rows - 3}, column 2 .*{cause}"):
        call(X)


@pytest.mark.parametrize(
    "value",
    [None, "tall", "1.5", b"1", {}, 1j, np.complex128(1j), pd.NA, pd.NaT, 10**400],
    ids=type,
)
def test_a_cell_that_is_no_number_is_located(subject, call, value):
    X = subject.rows().astype(object)
    X[7, 1] = value
    with pytest.raises(REFUSAL, match="row 7, column 1"):
        call(X)


def test_text_in_a_list_is_located(subject, call):
    X = subject.rows().tolist()
    X[7][1] = "n/a"
    with pytest.raises(ValueError, match=r"row 7, column 1.*'n/a'"):
        call(X)


def test_a_masked_value_is_a_blank(subject, call):
    X = np.ma.array(subject.rows())
    X[7, 1] = np.ma.masked
    with pytest.raises(ValueError, match="row 7, column 1"):
        call(X)


FRAMES = {
    "pandas": pd.DataFrame,
    "nullable pandas": lambda table: pd.DataFrame(table).convert_dtypes(),
    "pandas on arrow": lambda table: pd.DataFrame(table).convert_dtypes(dtype_backend="pyarrow"),
    "polars": pl.DataFrame,
    "arrow": pa.table,
}
each_frame = pytest.mark.parametrize("frame", FRAMES.values(), ids=list(FRAMES))


def with_column(subject, values):
    return dict(zip("abc", subject.rows(len(values)).T.copy(), strict=False)) | {"price": values}


@each_frame
@pytest.mark.parametrize("value", [1.5, 2, True])
def test_a_blank_in_a_frame_is_located_by_name(subject, frame, value):
    table = frame(with_column(subject, [value] * 5 + [None] + [value] * 4))
    model = subject.make().fit(frame(with_column(subject, [value] * 10)))
    for call in (subject.make().fit, lambda X: answer(model, X)):
        with pytest.raises(ValueError, match=r"row 5, column 'price'.*blank"):
            call(table)


@each_frame
@pytest.mark.parametrize("value", ["cheap", "1.5", pd.Timestamp("2020").to_pydatetime(), None])
def test_a_column_that_is_not_numeric_is_named(subject, call, frame, value):
    with pytest.raises(REFUSAL, match="'price'"):
        call(frame(with_column(subject, [value] * 10)))


SHAPELESS = {
    "no rows": (np.empty((0, 4)), "no rows"),
    "empty list": ([], "no rows"),
    "empty pandas": (pd.DataFrame(columns=list("abcd")), "no rows"),
    "empty polars": (pl.DataFrame(schema=list("abcd")), "no rows"),
    "no columns": (np.empty((5, 0)), "no columns"),
    "records": (np.zeros(5, "f8,f8,f8,f8"), "structured"),
    "one dimension": (np.ones(4), r"shape \(4,\).*reshape"),
    "series": (pd.Series([1.0, 2, 3, 4]), r"shape \(4,\).*reshape"),
    "three dimensions": (np.ones((5, 4, 2)), r"shape \(5, 4, 2\)"),
    "ragged": ([[1, 2, 3, 4], [1, 2]], "differ in length"),
    "none": (None, "X is of type NoneType"),
    "path": ("rows.csv", "X is of type str"),
    "dict": ({"a": [1, 2]}, "X is of type dict"),
    "complex": (np.ones((5, 4), complex), "real numbers"),
    "twin names": (pd.DataFrame(np.ones((5, 4)), columns=list("abca")), "'a'"),
}


@pytest.mark.parametrize(("X", "cause"), SHAPELESS.values(), ids=list(SHAPELESS))
def test_what_is_no_table_of_numbers_is_refused(subject, call, X, cause):
    if subject.takes("n_times") and getattr(X, "ndim", 2) == 3:
        pytest.skip("time is a third axis")
    with pytest.raises(REFUSAL, match=cause):
        call(X)


def test_sparse_rows_are_refused_or_give_the_dense_result(subject):
    model, X = subject.make(), subject.rows()
    if not model.__sklearn_tags__().input_tags.sparse:
        with pytest.raises(REFUSAL, match=r"sparse.*toarray"):
            model.fit(scipy.sparse.eye_array(4))
        return
    expected, rows = subject.make().fit(X).labels_, scipy.sparse.csr_array(X)
    assert_same_partition(model.fit(rows).labels_, expected)
    assert_array_equal(model.predict(rows), model.labels_)
    assert_array_equal(model.predict(X), model.labels_)


def test_an_array_of_dates_is_refused(subject, call):
    with pytest.raises(REFUSAL, match="real numbers"):
        call(np.ones((5, 4), "datetime64[s]"))


@pytest.mark.parametrize("shape", [(1, 3), (1, 5), (100, 1)], ids=str)
def test_the_wrong_width_is_refused(subject, shape):
    with pytest.raises(ValueError, match=f"{shape[1]} features.*expecting 4"):
        answer(subject.make().fit(subject.rows()), subject.rows(*shape))


@needs("sample_weight")
@pytest.mark.parametrize("value", [-1.0, np.nan, np.inf, None, "heavy"])
def test_a_bad_weight_is_located(subject, value):
    weights = [1.0] * 150
    weights[11] = value
    with pytest.raises(ValueError, match=r"sample_weight.*row 11|row 11.*sample_weight"):
        subject.make().fit(subject.rows(), sample_weight=weights)


@needs("sample_weight")
@pytest.mark.parametrize("weights", [[], np.ones(149), np.ones((150, 2)), np.zeros(150), -1, "w"])
def test_unusable_weights_are_refused(subject, weights):
    with pytest.raises(ValueError, match="sample_weight"):
        subject.make().fit(subject.rows(), sample_weight=weights)


BAD_VALUES = {
    "n_clusters": [0, -1, 151, 2.5, "3", None, True, 10**30],
    "n_init": [0, -1, 1.5, "many"],
    "max_iter": [0, -1, 1.5, None],
    "tol": [-1, np.nan, np.inf, "small"],
    "eps": [0, -1, np.nan, np.inf, "knee", None, [1.0]],
    "min_samples": [0, -1, 2.5, None],
    "metric": ["euclid", "", None, 2, np.ones(3), coterie.distance.Minkowski],
    "threshold": [-1, np.nan, "near", None],
    "population_size": [0, 1.5, None],
    "n_iter_no_change": [0, 1.5, None],
    "mutation_rate": [-0.1, 1.1, np.nan, "often"],
    "init": ["best", None, 3],
    "algorithm": ["quick"],
    "random_state": [-1, 0.5, "seed"],
    "n_jobs": [0, 1.5, "all"],
    "verbose": ["no"],
}


def test_a_bad_parameter_is_named_at_fit(subject):
    for name in filter(subject.takes, BAD_VALUES):
        for value in BAD_VALUES[name]:
            if value is None and name in subject.profile.takes_none:
                continue
            if value in subject.profile.takes_numbers.get(name, ()):
                continue
            model = subject.make(**{name: value})
            with pytest.raises(REFUSAL, match=rf"\b{name}\b"):
                model.fit(subject.rows())


def test_an_unknown_parameter_is_named(subject):
    with pytest.raises(ValueError, match="'n_clutsers'"):
        subject.make().set_params(n_clutsers=3)


def test_an_unfitted_model_says_so(subject):
    with pytest.raises(coterie.NotFittedError, match="call fit") as caught:
        answer(subject.make(), subject.rows(1))
    # Worker processes send their errors back pickled.
    assert isinstance(pickle.loads(pickle.dumps(caught.value)), sklearn.exceptions.NotFittedError)


def test_a_failed_refit_leaves_the_model_as_it_was(subject):
    X = subject.rows()
    model, expected = subject.make().fit(X), subject.make().fit(X)
    with pytest.raises(ValueError, match="NaN"):
        model.fit(pd.DataFrame({"a": [1, 2, 3, np.nan]}))
    assert_same_fit(model, expected)
    assert_array_equal(answer(model, X), answer(expected, X))


def test_work_past_the_memory_limit_is_refused_with_its_size(subject, monkeypatch):
    X = subject.rows(20_000)
    monkeypatch.setenv("COTERIE_MEMORY_LIMIT", "50000")
    with pytest.raises(MemoryError, match=r"needs [\d.]*[1-9][\d.]* [kMG]i?B.*; \w+"):
        subject.make().fit(X)
    monkeypatch.setenv("COTERIE_MEMORY_LIMIT", str(10**9))
    assert subject.make().fit(X[:3000]).n_features_in_ == 4


def test_an_unreadable_memory_limit_is_named(subject, monkeypatch):
    monkeypatch.setenv("COTERIE_MEMORY_LIMIT", "plenty")
    with pytest.raises(ValueError, match="COTERIE_MEMORY_LIMIT"):
        subject.make().fit(subject.rows())
