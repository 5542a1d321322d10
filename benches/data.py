"""Seeded inputs for the races, and the loader of real data."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]


def mixture(n: int, columns: int, groups: int, *, spread: float = 2.0, seed: int = 0) -> Array:
    """Gaussians of uneven size and width. They overlap more as `spread` falls."""
    rng = np.random.default_rng(seed)
    centres = rng.normal(scale=spread, size=(groups, columns))
    widths = rng.uniform(0.7, 1.5, size=(groups, 1))
    group = rng.choice(groups, size=n, p=rng.dirichlet(np.full(groups, 2.0)))
    return centres[group] + widths[group] * rng.normal(size=(n, columns))


def walks(n: int, columns: int, count: int = 100, *, noise: float = 0.03, seed: int = 0) -> Array:
    """Shuffled random walks with steps from 0.5 to 2, in a box of uniform noise."""
    rng = np.random.default_rng(seed)
    length = int(n * (1 - noise)) // count
    side = 4 * length**0.5 * count ** (1 / columns)  # room for each walk, so only some cross
    step_sizes = 2 ** rng.uniform(-1, 1, size=(count, 1, 1))
    paths = (step_sizes * rng.normal(size=(count, length, columns))).cumsum(axis=1)
    paths += rng.uniform(0, side, size=(count, 1, columns))
    background = rng.uniform(0, side, size=(n - count * length, columns))
    return rng.permutation(np.concatenate([paths.reshape(-1, columns), background]))


def embeddings(n: int, columns: int, topics: int, *, spread: float = 1.0, seed: int = 0) -> Array:
    """Float32 unit vectors around topics, with variance 1/i along the i-th of rotated axes."""
    rng = np.random.default_rng(seed)
    rotation = np.linalg.qr(rng.normal(size=(columns, columns))).Q
    spectrum = np.arange(1, columns + 1) ** -0.5
    X = (mixture(n, columns, topics, spread=spread, seed=seed + 1) * spectrum) @ rotation
    return np.asarray(X / np.linalg.norm(X, axis=1, keepdims=True), dtype=np.float32)


def uniform(n: int, columns: int, *, seed: int = 0) -> Array:
    """No structure: a cube that holds one row per unit of volume, whatever `n` is."""
    return np.random.default_rng(seed).uniform(0, n ** (1 / columns), size=(n, columns))


def gaussian(n: int, columns: int, dtype: DTypeLike = np.float64, *, seed: int = 0) -> Array:
    """No structure: one standard Gaussian."""
    return np.random.default_rng(seed).normal(size=(n, columns)).astype(dtype)


def sample_rows(X: Array, count: int, *, seed: int = 0) -> Array:
    """Rows drawn without replacement, as a start that every contender shares."""
    return X[np.random.default_rng(seed).choice(len(X), size=count, replace=False)]


def real_path(name: str) -> Path:
    """`$COTERIE_DATA/<name>.csv.gz`; skips the row if that is not set."""
    folder = os.environ.get("COTERIE_DATA")
    if not folder:
        pytest.skip("set COTERIE_DATA to the folder of real data sets")
    return Path(folder, f"{name}.csv.gz")


def real(name: str, columns: int) -> Array:
    """The first columns of a real data set."""
    return np.loadtxt(real_path(name), delimiter=",", skiprows=1, usecols=range(columns))


def documents(n: int, words: int, topics: int, *, length: int = 80, seed: int = 0) -> Any:
    """TF-IDF rows of unit length, as CSR. Words follow Zipf's law, in a topic's own order."""
    from scipy.sparse import csr_matrix
    from sklearn.feature_extraction.text import TfidfTransformer

    rng = np.random.default_rng(seed)
    ranks = (words ** rng.random((n, length))).astype(int) - 1
    shifts = rng.integers(words, size=topics)[rng.integers(topics, size=(n, 1))]
    columns = (ranks + shifts * (rng.random((n, length)) < 0.4)) % words
    counts = csr_matrix(
        (np.ones(n * length), columns.ravel(), np.arange(n + 1) * length), (n, words)
    )
    counts.sum_duplicates()
    return TfidfTransformer().fit_transform(counts).sorted_indices()
