"""Fitted models for the tests of saving, and everything that can be asked of one."""

import datetime as dt
import inspect
import warnings
import zoneinfo

import numpy as np
import pandas as pd
import scipy.sparse

from coterie.distance import Gower, Minkowski
from tests.estimators import TAKES_TABLES

#: The methods that answer from the fitted state, given rows.
ANSWERS = ("predict", "predict_proba", "score_samples", "score", "transform")


# The samples' recorded answers depend on `TABLES`, so its entries must not change.
def named(rows):
    return pd.DataFrame(rows, columns=[f"x{at}" for at in range(np.shape(rows)[1])])


def mixed(rows):
    rows = np.asarray(rows)
    group = (rows[:, 1] / 4).round().astype(int) % 3
    start = dt.datetime(2024, 3, 1, tzinfo=zoneinfo.ZoneInfo("Europe/Paris"))
    return named(rows).assign(
        town=np.array(["Ely", "Köln", None], object)[group],
        size=pd.Categorical.from_codes(group, ["S", "M", "L"], ordered=True),
        member=group == 1,
        seen=[start + dt.timedelta(days=round(8 * day)) for day in rows[:, 2]],
    )


TABLES = {
    "array": np.asarray,
    "named": named,
    "mixed": mixed,
    "places": lambda rows: pd.DataFrame(np.asarray(rows)[:, :2], columns=["lat", "lon"]),
    "wide": lambda rows: np.tile(rows, 7),
}


def mixed_params(subject):
    """The parameters under which an estimator takes a mixed table, or ``None``."""
    if subject.takes("metric_params"):
        usual = {"linkage": "average", "eps": 0.1, "threshold": 0.1}
        params = {name: value for name, value in usual.items() if subject.takes(name)}
        return params | {"metric": Gower(weights={"town": 2})}
    words = "test_a_column_that_is_not_numeric_is_named"
    return {} if subject.profile.exceptions.get(words) == TAKES_TABLES[words] else None


def cases(subject):
    """The name, the parameters and the table of each way to fit that leaves another state."""
    rows = subject.rows()
    yield "array", {}, rows
    yield "single", {}, np.asfortranarray(rows, np.float32)
    yield "named", {}, named(rows)
    if (params := mixed_params(subject)) is not None:
        yield "mixed", params, mixed(rows)
        yield "codes", params and params | {"metric": "hamming"}, (rows / 4).round().astype(int)
    if subject.make().__sklearn_tags__().input_tags.sparse:
        yield "sparse", {}, scipy.sparse.csr_array(rows)
    if subject.takes("metric_params"):
        weighted = Minkowski(1, [1, 2, 1, 1])
        yield "minkowski", params | {"metric": weighted}, rows
        distances = np.linalg.norm(rows[:, None] - rows, axis=2) / 10
        yield "precomputed", params | {"metric": "precomputed"}, distances


def fit(subject, params, X, **more):
    with warnings.catch_warnings(action="ignore"):
        return subject.make(**params).fit(X, **more)


def answers(model, X):
    """What the model says of rows, as arrays by method."""
    found = {name: getattr(model, name)(X) for name in ANSWERS if hasattr(model, name)}
    return {
        name: np.asarray(value.select_dtypes("number") if hasattr(value, "columns") else value)
        for name, value in found.items()
    }


def results(value):
    """All that a model shows, by way of its public attributes and theirs, as plain values."""
    if scipy.sparse.issparse(value):
        value = value.toarray()
    if isinstance(value, np.ndarray | np.generic):
        return results(value.tolist()) if value.dtype.kind in "OV" else value.tolist()
    if isinstance(value, dict):
        return {str(name): results(item) for name, item in value.items()}
    if isinstance(value, list | tuple | range):
        return list(map(results, value))
    if not type(value).__module__.startswith("coterie"):
        return value if value is None or isinstance(value, int | float) else str(value)
    is_estimator = hasattr(value, "fit")
    names = [
        name for name in dir(value) if name[0] != "_" and (name[-1] == "_" or not is_estimator)
    ]
    # These repeat `biclusters_`, with a mark for every row however many there are said to be.
    names = [name for name in names if name not in ("rows_", "columns_")]
    # An estimator lacks some attributes by design, such as the names of an array's columns.
    shown = {name: getattr(value, name) for name in names if hasattr(value, name)}
    if hasattr(value, "__getitem__") and not is_estimator:
        shown["items"] = list(value)
    return results({name: item for name, item in shown.items() if not inspect.isroutine(item)})
