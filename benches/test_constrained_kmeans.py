"""k-means within limits on size. An answer is the sizes and the sum of squares about the means."""

from functools import partial
from importlib import import_module

import numpy as np
import pytest

from . import data
from .harness import Peer


def model_of(library, k, sizes, **params):
    name = "ConstrainedKMeans" if library == "coterie" else "KMeansConstrained"
    # The peer shares only whole runs among cores, and fails if it tries to on large input.
    n_jobs = 1 if library != "coterie" and params.get("n_init") == 1 else -1
    return getattr(import_module(library), name)(k, *sizes, random_state=0, n_jobs=n_jobs, **params)


def answer(X, labels):
    parts = [X[labels == cluster] for cluster in np.unique(labels)]
    return np.bincount(labels), sum(len(part) * part.var(axis=0).sum() for part in parts)


def fit(library, X, k, sizes, rounds):
    start = {"init": data.sample_rows(X, k), "n_init": 1, "max_iter": rounds, "tol": 1e-12}
    model = model_of(library, k, sizes, **start if rounds else {})
    return lambda: model.fit(X).labels_, partial(answer, X)


def predict(library, X, k, sizes, rounds):
    model = model_of(library, k, (1, None), n_init=1, max_iter=1).fit(X[: 2 * k])
    model.cluster_centers_ = data.sample_rows(X, k)
    names = ("min_size", "max_size") if library == "coterie" else ("size_min", "size_max")
    call = partial(model.predict, X, **dict(zip(names, sizes, strict=True)))
    return call, lambda labels: (
        np.bincount(labels),
        ((X - model.cluster_centers_[labels]) ** 2).sum(),
    )


def no_worse(sizes, slack, X, found, reference):
    if found[0].min() < sizes[0] or found[0].max() > sizes[1]:
        return "a size is out of its limits"
    rise = found[1] / reference[1] - 1
    return f"cost {rise:.2%} higher" if rise > slack else None


ROWS = {  # work, data, call, clusters, sizes, rounds
    "target": ("100k x 16", lambda: data.mixture(100_000, 16, 20), fit, 20, (4000, 6000), 3),
    "gaussian": (
        "10k x 8, one Gaussian",
        lambda: data.gaussian(10_000, 8),
        fit,
        10,
        (1000,) * 2,
        10,
    ),
    "wide": ("5k x 512", lambda: data.mixture(5000, 512, 10), fit, 10, (400, 600), 5),
    "many": ("2k x 2", lambda: data.mixture(2000, 2, 10), fit, 200, (10, 10), 3),
    "small": ("300 x 4", lambda: data.mixture(300, 4, 4), fit, 4, (60, 90), None),
    "predict": (
        "`predict` 10k x 16",
        lambda: data.mixture(10_000, 16, 20),
        predict,
        20,
        (400, 600),
        0,
    ),
}


@pytest.mark.parametrize("row", ROWS)
def test_constrained_kmeans(bench, row):
    shape, make, call, k, sizes, rounds = ROWS[row]
    length = {None: ", defaults", 0: ""}.get(rounds, f", {rounds} rounds")
    bench.race(
        f"{shape}, k={k}, sizes {sizes[0]} to {sizes[1]}{length}",
        make(),
        partial(call, "coterie"),
        [Peer("k-means-constrained", partial(call, "k_means_constrained"))],
        partial(no_worse, sizes, 1e-12 if row in ("target", "predict") else 0.01),
        target="2x" if row == "target" else "",
        k=k,
        sizes=sizes,
        rounds=rounds,
    )
