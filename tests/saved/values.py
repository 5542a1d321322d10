"""One value of each kind that a level, a column name or a parameter can be."""

import datetime as dt
import pathlib
import uuid
from decimal import Decimal
from fractions import Fraction
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import scipy.sparse

PARIS = ZoneInfo("Europe/Paris")

#: By name, since the sample of each format holds those of its day.
LABELS = {
    "text": 'K\xf6ln "\U0001f600"\0\udc80',
    "bytes": b"\xff\0",
    "boolean": True,
    "long integer": -(2**80) - 1,
    "float": 0.1,
    "infinity": -np.inf,
    "decimal": Decimal("1.10"),
    "fraction": Fraction(1, 3),
    "uuid": uuid.UUID(int=7),
    "tuple": ("a", (1, None), dt.date(2024, 1, 1)),
    "frozenset": frozenset({1, 2}),
    "date": dt.date(1, 2, 3),
    "datetime": dt.datetime(2024, 1, 2, 3, 4, 5, 6),
    "repeated hour": dt.datetime(2024, 10, 27, 2, 30, tzinfo=PARIS, fold=1),
    "offset": dt.datetime(2024, 1, 2, tzinfo=dt.timezone(dt.timedelta(hours=-3.5))),
    "time": dt.time(1, 2, 3, 4, dt.UTC),
    "duration": dt.timedelta(-1, 2, 3),
    "float32": np.float32(0.1),
    "longdouble": np.longdouble(1.5),
    "uint64": np.uint64(2**64 - 1),
    "bool_": np.True_,
    "str_": np.str_("z"),
    "bytes_": np.bytes_(b"a"),
    "datetime64": np.datetime64("2024-01-02T03:04:05.000000006"),
    "timedelta64": np.timedelta64(3, "D"),
    "Timestamp": pd.Timestamp("2024-10-27 01:30:00.000000001", tz=dt.UTC).tz_convert(PARIS),
    "Timedelta": pd.Timedelta(1),
    "Period": pd.Period("2024Q3"),
    "Interval": pd.Interval(0.5, 2.0, "left"),
}

OTHERS = {
    "blanks": [None, np.nan, pd.NA, pd.NaT, np.datetime64("NaT", "s")],
    "dict": {1: "a", ("b", 2): [3.0], "array": {"class": 0, "fields": {4}}},
    "range": range(-3, 9, 2),
    "path": pathlib.Path("cache"),
    "arrays": [np.eye(2, 3, order="F"), np.array(["a", "bc"]), np.array(5), np.empty((0, 2))],
    "objects": np.array([["a", 1], [None, 2.5]], object),
    "sparse": [scipy.sparse.csr_array(np.eye(2)), scipy.sparse.csr_matrix(np.eye(2))],
    "Series": pd.Series([1.0, 2.0], ["a", "b"], name="weights"),
    "DataFrame": pd.DataFrame({"a": [1, 2], "b": [0.5, None]}, [5, 7]),
    "polars": pl.DataFrame({"a": [1, 2], "b": ["x", None]}),
    "pyarrow": pa.table({"a": [1, 2], "b": ["x", None]}),
    "RandomState": np.random.RandomState(0),
    "Generator": np.random.default_rng(0),
}

VALUES = LABELS | OTHERS


def shown(value):
    """Text that is equal only for equal values of one type."""
    if isinstance(value, np.random.RandomState):
        return repr(value.get_state()[1].tolist())
    if isinstance(value, np.random.Generator):
        return repr(value.bit_generator.state)
    if isinstance(value, list):
        return list(map(shown, value))
    return type(value), repr(value.toarray() if scipy.sparse.issparse(value) else value)
