"""The rows of a cell, and the containers in which users hold them."""

import os
from functools import lru_cache
from importlib import import_module
from pathlib import Path

import numpy as np

from .. import data

GROUPS = 8
GENERATORS = {
    "clusters": lambda n, columns: data.mixture(n, columns, GROUPS, spread=4),
    "no clusters": data.gaussian,
    "duplicates": lambda n, columns: np.random.default_rng(0).choice(
        data.mixture(min(100, n // 4), columns, GROUPS, spread=4), n
    ),
}


def real_sets():
    folder = os.environ.get("COTERIE_DATA")
    paths = sorted(Path(folder).glob("*/*.csv.gz")) if folder else []
    return [f"{path.parent.name}/{path.name.removesuffix('.csv.gz')}" for path in paths]


@lru_cache(4)
def real_table(name):
    import pandas as pd

    return pd.read_csv(data.real_path(name)).drop(columns="label", errors="ignore")


@lru_cache(4)
def numbers(kind, n, columns, folder):
    """Float64 rows. They are kept in `folder`, since a stopped worker loses its own copy."""
    path = Path(folder, f"{kind.replace('/', ' ')} {n} {columns}.npy")
    if not path.exists():
        if kind in GENERATORS:
            X = GENERATORS[kind](n, columns)
        else:
            X = real_table(kind).select_dtypes("number").dropna().to_numpy(float)
        np.save(draft := path.with_name("draft.npy"), np.ascontiguousarray(X))
        draft.replace(path)
    return np.load(path)


def codes(X):
    """Six levels in each column."""
    return np.digitize(X, np.quantile(X[:1000], np.arange(1, 6) / 6)).astype(float)


def labels_of(X, seed=0):
    import coterie

    start = data.sample_rows(X, GROUPS, seed=seed)
    return coterie.KMeans(GROUPS, init=start, max_iter=1).fit(X[:1000]).predict(X)


def radius(X):
    """The distance within which a usual row has ten others, not counting its copies."""
    from coterie.distance import pairwise

    distances = pairwise(data.sample_rows(X, 8), X)
    distances[distances < 1e-6 * distances.max()] = distances.max()
    rank = min(10, len(X) - 1)
    # Off the tie with the tenth row itself, which rounding would decide.
    return 1.001 * float(np.median(np.partition(distances, rank, axis=1)[:, rank]))


def frame(library, X):
    columns = np.asfortranarray(X).T
    return import_module(library).DataFrame({f"x{at}": each for at, each in enumerate(columns)})


CONTAINERS = {
    "float64": lambda X: X,
    "float32": lambda X: X.astype(np.float32),
    "column-major": np.asfortranarray,
    "pandas": lambda X: frame("pandas", X),
    "polars": lambda X: frame("polars", X),
    "sparse": lambda X: import_module("scipy.sparse").csr_matrix(X),
    "precomputed": lambda X: import_module("coterie.distance").pairwise(X),
}
