"""Odd tables, weights, labels and parameter values, drawn from a `random.Random`."""

import inspect
import re

import numpy as np
import pandas as pd
import polars as pl
import scipy.sparse

from coterie.distance import Gower, Minkowski
from tests.estimators import blobs
from tests.saved import models

EXTREMES = [0.0, -0.0, 5e-324, 1e-310, 1e-160, 1e-99, 1e-40, 1e19, 3e38, -3e38, 1e99, -1e99]
EXTREMES += [1e154, 1.7e308, -1.7e308, np.inf, np.nan]

INTEGERS = [-1, 0, 1, 1, 2, 2, 3, 5, 31, 64, 65, 1000, 2**31, 2**32, 2**62, 2**63 - 1, 2**64]
FLOATS = [*EXTREMES, -1.0, 1e-9, 0.01, 0.5, 0.5, 1 - 1e-16, 1.0, 1.0, 2.0, 1e9]
OTHERS = [None, True, False, "", "auto", b"a", 1j, 10**400, np.int8(2), np.float32(0.5), len]
OTHERS += [[], (), {}, [0], [1, 2], (2, 2), (1, 1), (0, 3), [[0, 1]], [[]], ["a"], [None], {0: 1}]
OTHERS += [np.array(2), np.ones(3), np.ones((3, 4)), np.empty((0, 2)), {"a": "b"}, range(2, 4)]

METRICS = ["euclidean", "sqeuclidean", "manhattan", "chebyshev", "cosine", "correlation", "gower"]
METRICS += ["hamming", "jaccard", "haversine", "great_circle", "precomputed", "minkowski", Gower()]


def _some(rng, X, share):
    return np.random.default_rng(rng.getrandbits(32)).random(X.shape) < share


def _column(rng, X):
    return np.arange(X.shape[1]) == rng.randrange(X.shape[1] or 1)


def _row(rng, X):
    return _column(rng, X.T)[:, None]


#: Each makes rows odd, from the generator, the rows and an extreme value.
CHANGES = {
    "scaled": lambda rng, X, value: X * value,
    "shifted": lambda rng, X, value: X + value,
    "constant": lambda rng, X, value: np.full_like(X, value),
    "one cell": lambda rng, X, value: np.where(_row(rng, X) & _column(rng, X), value, X),
    "one row": lambda rng, X, value: np.where(_row(rng, X), value, X),
    "constant column": lambda rng, X, value: np.where(_column(rng, X), value, X),
    "scaled column": lambda rng, X, value: np.where(_column(rng, X), X * value, X),
    "both signs": lambda rng, X, value: np.where(_some(rng, X, 0.5), value, -value),
    "blanks": lambda rng, X, _: np.where(_some(rng, X, rng.choice([0.1, 0.9])), np.nan, X),
    "mostly zero": lambda rng, X, _: np.where(_some(rng, X, 0.9), 0, X),
    "repeats": lambda rng, X, _: X[np.arange(len(X)) % rng.choice([1, 2, 3])],
    "rounded": lambda rng, X, _: (X / 4).round(),
    "on a line": lambda rng, X, _: X[:, :1] * np.arange(1, X.shape[1] + 1),
    "last digit": lambda rng, X, _: 1 + _some(rng, X, 0.5) * 2.0**-52,
    "powers": lambda rng, X, _: 10.0 ** (20 * X - 100).clip(-99, 99),
}

CONTAINERS = {
    "float32": lambda X: X.astype("f4"),
    "float32 by column": lambda X: np.asfortranarray(X, "f4"),
    "float16": lambda X: X.astype("f2"),
    "int64": lambda X: np.nan_to_num(X).clip(-9e18, 9e18).astype("i8"),
    "bool": lambda X: X > 4,
    "backwards": lambda X: X[::-1, ::-1],
    "list": np.ndarray.tolist,
    "pandas": models.named,
    "polars": lambda X: pl.DataFrame({f"x{at}": column for at, column in enumerate(X.T)}),
    "words": lambda X: models.named(X).assign(town=np.resize(["Ely", None, "Rye"], len(X))),
    "sparse": scipy.sparse.csr_array,
    "batches": lambda X: Batches(X),
}


class Batches:
    """Rows that come a few at a time, as often as they are asked for."""

    def __init__(self, rows):
        self.rows = rows

    def __iter__(self):
        return iter(np.array_split(self.rows, 3))


def rows(rng, shape):
    """What was done, and rows with up to two oddities."""
    X, story = blobs(*shape, rng.randrange(9)) if shape[1] else np.empty(shape), [str(shape)]
    for name in rng.sample(list(CHANGES), rng.choice([0, 1, 1, 2])):
        value = rng.choice(EXTREMES)
        with np.errstate(all="ignore"):
            X = CHANGES[name](rng, X, value)
        story.append(f"{name} {value}")
    return ", ".join(story), X


def shape(rng):
    return rng.choice([0, 1, 2, 3, 4, 9, 9, 30, 30, 64, 65, 130]), rng.choice(
        [0, 1, 2, 2, 4, 4, 9, 33]
    )


def contained(name, X):
    with np.errstate(all="ignore"):
        return CONTAINERS[name](X) if name else X


def distances(X):
    with np.errstate(all="ignore"):
        return np.abs(X[:, None] - X).sum(axis=2)


def weights(rng, count):
    value, ones = rng.choice(EXTREMES), np.ones(count)
    is_first = np.arange(count) == 0
    return rng.choice(
        [ones * value, np.where(is_first, value, 1), is_first * 1.0, np.arange(count) % 3, ones / 7]
    )


def labels(rng, count):
    each = np.arange(count)
    kinds = [each, each * 0, each * 0 - 1, each % 3 - 1, each % 2 * 2**62, each % 3 - 5, each == 0]
    kinds += [each[1:], each % 2 / 2, np.where(each % 3, each % 2, np.nan), each[:, None] % 2]
    words = np.resize(["a", "b", None], count)
    return rng.choice([*kinds, words, pd.Series(words, dtype="category"), (each % 2).astype("u8")])


def words(owner, name):
    """The words that a docstring quotes in its entry for a parameter."""
    entry = re.search(
        rf"^(\w+, )*{name}(, \w+)* :.*\n((    .*)?\n)*", inspect.getdoc(owner) or "", re.M
    )
    return re.findall(r'"([\w+-]+)"', entry[0]) if entry else []


def number(rng):
    return rng.choice(rng.choice([INTEGERS, FLOATS]))


def _shaped(rng, name, count, width):
    """A value of the right build for a parameter that takes several numbers, or `None`."""
    value, whole = rng.choice(FLOATS), rng.choice(INTEGERS)
    pairs = [[rng.randrange(count + 1), rng.randrange(count + 1)] for _ in range(3)]
    kinds = ["interval", "ratio", "ratio_rank", "ordinal", "nominal", "asymmetric_binary"]
    square = np.array([[2, 2], [2, 4], [4, 4], [4, 2]])
    makers = {
        "init means_init centers": lambda: rows(rng, (3, width))[1],
        "weights_init": lambda: [value, 0.5, 0.5],
        "precisions_init": lambda: [np.diag([value] * width)] * 3,
        "bounds": lambda: [rng.choice([(0, value), (-value, value), (value, 9)])] * width,
        "center_box": lambda: (-value, value),
        "shape n_cells candidates position": lambda: (whole, rng.choice(INTEGERS)),
        "hidden_layers": lambda: [[whole, 2]],
        "min_size max_size n_samples": lambda: [whole, 1, count],
        "must_link cannot_link": lambda: pairs,
        "types": lambda: [rng.choice(kinds) for _ in range(width)],
        "weights acuity error cluster_std": lambda: [value] + [1] * (width - 1),
        "metric": lambda: rng.choice(
            [*METRICS, Minkowski(abs(value) + 1 if value == value else 1)]
        ),
        "metric_params": lambda: rng.choice([{"p": value}, {"w": [value] * width}]),
        "obstacles": lambda: [[[x * value, y] for x, y in square.tolist()], square + 1],
        "connectivity": lambda: scipy.sparse.eye_array(count, k=rng.randrange(2) % (count or 1)),
        "where": lambda: {width - 1: (value, rng.choice(FLOATS))},
        "sample_weight sizes": lambda: weights(rng, count),
        "labels labels_true labels_pred reference customer_type": lambda: labels(rng, count),
    }
    return next((make() for names, make in makers.items() if name in names.split()), None)


def value(rng, owner, name, usual, shape):
    """A value for a parameter of `owner`. Most are of the right type, and so reach its checks."""
    if rng.random() < 0.15:
        return rng.choice(OTHERS)
    if rng.random() < 0.7 and (shaped := _shaped(rng, name, *shape)) is not None:
        return shaped
    if rng.random() < 0.6 and (choices := words(owner, name)):
        return rng.choice(choices)
    if isinstance(usual, bool):
        return not usual
    if isinstance(usual, int):
        return rng.choice([*INTEGERS, shape[0], shape[0] - 1])
    return rng.choice(FLOATS) if isinstance(usual, float) else number(rng)
