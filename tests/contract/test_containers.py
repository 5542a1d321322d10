"""Promises on input: any layout, dtype or table, unchanged, uncopied, and matched by name."""

import decimal
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.estimators import SUBJECTS
from tests.support import answer, assert_same_fit, assert_same_partition

NAMES = ["height", "größe", "a b", "0"]

FRAMES = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "arrow": pa.table}
FRAMES["arrow batch"] = pa.record_batch
each_frame = pytest.mark.parametrize("frame", FRAMES.values(), ids=list(FRAMES))


def columns(X):
    return dict(zip(NAMES, X.T.copy(), strict=True))


def unaligned(X):
    moved = np.empty(X.nbytes + 1, np.uint8)[1:].view(X.dtype).reshape(X.shape)
    moved[:] = X
    return moved


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


CONTAINERS = {
    "column-major": np.asfortranarray,
    "strided rows": lambda X: X.repeat(2, axis=0)[::2],
    "strided columns": lambda X: X.repeat(2, axis=1)[:, ::2],
    "reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "unaligned": unaligned,
    "read-only": read_only,
    "byte-swapped": lambda X: X.astype(X.dtype.newbyteorder()),
    "long double": lambda X: X.astype(np.longdouble),
    "objects": lambda X: X.astype(object),
    "masked": np.ma.masked_invalid,
    "lists": np.ndarray.tolist,
    "tuples": lambda X: tuple(map(tuple, X)),
    "list of arrays": list,
    "unnamed pandas": pd.DataFrame,
    "nullable pandas": lambda X: pd.DataFrame(columns(X), dtype="Float64"),
    "pandas on arrow": lambda X: pd.DataFrame(columns(X), dtype="float64[pyarrow]"),
    "pandas objects": lambda X: pd.DataFrame(columns(X), dtype=object),
    "pandas with an index": lambda X: pd.DataFrame(columns(X), index=-np.arange(len(X)) // 2),
    "chunked arrow": lambda X: pa.concat_tables([pa.table(columns(p)) for p in (X[:2], X[2:])]),
} | {name: lambda X, frame=frame: frame(columns(X)) for name, frame in FRAMES.items()}


@pytest.mark.parametrize("convert", CONTAINERS.values(), ids=list(CONTAINERS))
def test_any_container_gives_the_same_bits(subject, convert):
    plain, X = subject.on_cloud(300, 4)
    model = subject.on_cloud(300, 4)[0].fit(convert(X))
    assert_same_fit(model, plain.fit(X))
    for rows in (X, X[:3]):
        assert_array_equal(answer(model, convert(rows)), answer(plain, rows))


@pytest.mark.parametrize("width", [2, 20, 40])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_large_column_major_input_gives_the_same_bits(subject, width, dtype):
    (by_row, X), (by_column, _) = subject.on_cloud(3000, width), subject.on_cloud(3000, width)
    X = X.astype(dtype)
    assert_same_fit(by_column.fit(np.asfortranarray(X)), by_row.fit(X))


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i4", "u8", "i8", "f2", "f4", ">f4", ">i2"])
def test_any_real_dtype_is_read_as_its_values(subject, dtype):
    X = (subject.rows().round() % 5 - 1).clip(0).astype(dtype)
    model, plain = subject.make().fit(X), subject.make().fit(X.astype(float))
    expected = answer(plain, X.astype(float))
    assert_allclose(answer(model, X), expected, rtol=1e-5)
    assert_allclose(answer(plain, X), expected, rtol=1e-5)


@each_frame
def test_columns_of_mixed_numeric_types(subject, frame):
    X = subject.rows().round()
    # Times in nanoseconds, say: too large for a float to hold exactly.
    large = np.full(len(X), 2**60 + 1)
    table = {"a": X[:, 0].astype(np.int8), "b": X[:, 1].astype(np.float32), "c": X[:, 2] > 4}
    table |= {"d": [decimal.Decimal(int(value)) for value in X[:, 3]], "e": large}
    plain = np.column_stack(list(table.values())).astype(float)
    assert_same_fit(subject.make().fit(frame(table)), subject.make().fit(plain))


@pytest.mark.parametrize("order", "CF")
def test_input_is_never_changed(subject, order):
    X, weights = np.array(subject.rows(), order=order), np.linspace(1, 2, 150)
    model = subject.make().fit(X, **{"sample_weight": weights} if subject.takes_weights else {})
    answer(model, X)
    assert_array_equal(X, subject.rows())
    assert_array_equal(weights, np.linspace(1, 2, 150))
    assert X.flags.writeable


def passing_bytes(work):
    """The most that NumPy held during the work, beyond what the result keeps."""
    tracemalloc.start()
    try:
        _result = work()
        kept, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    return peak - kept


@pytest.mark.parametrize(
    ("convert", "dtype"),
    [
        (np.ascontiguousarray, np.float32),
        (np.asfortranarray, np.float64),
        (pd.DataFrame, np.float32),
    ],
)
def test_contiguous_floats_are_not_copied(subject, convert, dtype):
    values = subject.rows(3000, 64).astype(dtype)
    X, model = convert(values), subject.make().fit(pd.DataFrame(values[:150]))
    assert passing_bytes(lambda: model.fit(X)) < values.nbytes / 4
    assert passing_bytes(lambda: answer(model, X)) < values.nbytes / 4


def test_the_measure_sees_a_copy():
    strided = SUBJECTS["KMeans"].rows(3000, 128)[:, ::2]
    assert passing_bytes(lambda: SUBJECTS["KMeans"].make().fit(strided)) > strided.nbytes / 2


@each_frame
@pytest.mark.parametrize("other", FRAMES.values(), ids=list(FRAMES))
def test_columns_are_matched_by_name(subject, frame, other):
    X = subject.rows()
    model = subject.make().fit(frame(columns(X)))
    assert model.feature_names_in_.tolist() == NAMES
    shuffled = {"note": ["text"] * len(X)} | dict(reversed(columns(X).items()))
    assert_array_equal(answer(model, other(shuffled)), answer(model, X))


@each_frame
def test_a_missing_column_is_named(subject, frame):
    table = columns(subject.rows())
    model = subject.make().fit(frame(table))
    table["size"] = table.pop("größe")
    with pytest.raises(ValueError, match="größe"):
        answer(model, frame(table))


@pytest.mark.parametrize(
    "labels",
    [
        ["a", 1, "c", 2],
        [2020, 2021, 2022, 2023],
        pd.MultiIndex.from_product([["a", "b"], ["x", "y"]]),
    ],
    ids=["mixed", "years", "two levels"],
)
def test_pandas_labels_that_are_not_text_are_matched_too(subject, labels):
    table = pd.DataFrame(subject.rows(), columns=labels)
    model = subject.make().fit(table)
    assert_array_equal(answer(model, table.iloc[:, ::-1]), answer(model, table))


def test_a_refit_on_an_array_forgets_the_names(subject):
    X = subject.rows()
    assert not hasattr(subject.make().fit(pd.DataFrame(columns(X))).fit(X), "feature_names_in_")


@pytest.mark.needs("predict")
@pytest.mark.parametrize("n_rows", [1, 150])
def test_another_dtype_at_predict(subject, n_rows):
    X = subject.rows().round().astype(np.float32)
    model = subject.make().fit(X)
    for convert in (np.float64, np.int64, *CONTAINERS.values()):
        assert_array_equal(model.predict(convert(X[:n_rows])), model.labels_[:n_rows])


@pytest.mark.needs("fit_predict")
def test_a_memory_mapped_file(subject, tmp_path):
    X = subject.rows()
    np.save(tmp_path / "rows.npy", X)
    mapped = np.load(tmp_path / "rows.npy", mmap_mode="r")
    assert_same_partition(subject.make().fit_predict(mapped), subject.make().fit_predict(X))
