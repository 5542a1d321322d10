"""Competitive learning, against the same rule in NumPy and MiniSom with a vanishing radius."""

import numpy as np
import pytest

from . import data
from .harness import Peer

RATE = 0.05

SHAPES = {  # work, data, k, passes
    "32d": ("20k x 32, mixture", lambda: data.mixture(20_000, 32, 20), 20, 1),
    "small": ("150 x 4, mixture", lambda: data.mixture(150, 4, 3), 3, 50),
    "large": ("100k x 2, walks", lambda: data.walks(100_000, 2), 100, 1),
    "wide": ("5k x 384, embeddings", lambda: data.embeddings(5000, 384, 30).astype(float), 30, 1),
    "gaussian": ("20k x 16, one Gaussian", lambda: data.gaussian(20_000, 16), 8, 1),
}


def ours(X, start, passes, form="prototype"):
    from coterie import CompetitiveLearning

    model = CompetitiveLearning(len(start), form=form, init=start, max_iter=passes)
    model.set_params(learning_rate=RATE, dead_units="ignore", shuffle=False)
    return lambda: model.fit(X), lambda model: (model.cluster_centers_, model.labels_)


def nearest(X, units):
    return (np.square(units).sum(axis=1) - 2 * X @ units.T).argmin(axis=1)


def in_numpy(X, start, passes, form="prototype"):
    def prototypes():
        units = start.copy()
        for _ in range(passes):
            for row in X:
                gaps = row - units
                winner = np.einsum("ij,ij->i", gaps, gaps).argmin()
                units[winner] += RATE * gaps[winner]
        return units, nearest(X, units)

    def binary():
        units, targets = start.copy(), X / X.sum(axis=1, keepdims=True)
        for _ in range(passes):
            for row, target in zip(X, targets, strict=True):
                winner = units[(units @ row).argmax()]
                winner += RATE * (target - winner)
        return units, (X @ units.T).argmax(axis=1)

    return binary if form == "binary" else prototypes, lambda answer: answer


def minisom(X, start, passes):
    from minisom import MiniSom

    def fit():
        som = MiniSom(len(start), 1, X.shape[1], 0.01, RATE, decay_function=lambda rate, *_: rate)
        som.get_weights()[:, 0] = start
        som.train(X, passes, use_epochs=True)
        return som.get_weights()[:, 0], nearest(X, som.get_weights()[:, 0])

    return fit, lambda answer: answer


def same_units(X, answer, reference):
    if not np.allclose(answer[0], reference[0], rtol=1e-9, atol=1e-9):
        return "other units"
    return None if np.array_equal(answer[1], reference[1]) else "other labels"


@pytest.mark.parametrize("shape", SHAPES)
def test_prototypes(bench, shape):
    work, make, k, passes = SHAPES[shape]
    X, peers = make(), [Peer("numpy", in_numpy), Peer("minisom", minisom)]
    work = f"{work}, k={k}, {passes} pass{'es' * (passes > 1)}"
    bench.race(work, X, ours, peers, same_units, start=data.sample_rows(X, k), passes=passes)


def test_binary(bench):
    X = (data.mixture(20_000, 64, 16) > 1) * 1.0
    start = np.random.default_rng(0).dirichlet(np.ones(64), 16)
    work, peers = "Binary form, 20k x 64, k=16, 1 pass", [Peer("numpy", in_numpy)]
    bench.race(work, X, ours, peers, same_units, start=start, passes=1, form="binary")


def our_labels(X, units):
    from coterie import CompetitiveLearning

    model = CompetitiveLearning(len(units), init=units).partial_fit(units)
    return lambda: model.predict(X), lambda labels: (units, labels)


def numpy_labels(X, units):
    return lambda: nearest(X, units), lambda labels: (units, labels)


def test_predict(bench):
    X, peers = data.mixture(200_000, 32, 20), [Peer("numpy", numpy_labels)]
    work = "`predict` 200k x 32, k=20"
    bench.race(work, X, our_labels, peers, same_units, units=data.sample_rows(X, 20))
