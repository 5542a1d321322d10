"""Self-organising maps against XPySom and MiniSom, from the same start and on one schedule."""

from functools import partial

import numpy as np
import pytest

from . import data
from .harness import Peer

FINAL_SIGMA, RATES = 0.5, (0.5, 0.01)

BATCH = {  # work, data, side of the map, target
    "32d": ("50k x 32, mixture", lambda: data.mixture(50_000, 32, 20), 20, "3x"),
    "32d_gaussian": ("50k x 32, one Gaussian", lambda: data.gaussian(50_000, 32), 20, ""),
    "2d": ("200k x 2, walks", lambda: data.walks(200_000, 2), 20, ""),
    "384d": ("20k x 384 float32, embeddings", lambda: data.embeddings(20_000, 384, 50), 20, ""),
    "large_map": ("10k x 16, mixture", lambda: data.mixture(10_000, 16, 20), 100, ""),
    "small": ("300 x 4, mixture", lambda: data.mixture(300, 4, 4), 6, ""),
}
ONLINE = {
    "32d": ("50k x 32, mixture", lambda: data.mixture(50_000, 32, 20), 20, "20x"),
    "2d": ("50k x 2, walks", lambda: data.walks(50_000, 2), 20, "20x"),
    "384d": ("5k x 384 float32, embeddings", lambda: data.embeddings(5000, 384, 50), 20, ""),
    "large_map": ("2k x 16, mixture", lambda: data.mixture(2000, 16, 20), 100, ""),
    "small": ("300 x 4, mixture", lambda: data.mixture(300, 4, 4), 6, ""),
}


def start_of(X, side):
    """Rows, nudged so that no two units are equal."""
    rng = np.random.default_rng(0)
    return rng.choice(X, (side, side)) + rng.normal(0, 0.01, (side, side, X.shape[1])) * X.std()


def coterie_fit(X, start, epochs, method):
    from coterie import SOM

    sigma, last = len(start) / 4, FINAL_SIGMA
    if method == "batch":
        # XPySom stops one step short of its last width.
        last = np.geomspace(sigma, last, epochs, endpoint=False)[-1]
    model = SOM(start.shape[:2], method=method, init=start, max_iter=epochs, shuffle=False)
    model.set_params(sigma=sigma, final_sigma=last)
    return lambda: model.fit(X), lambda model: model.units_


def xpysom_fit(X, start, epochs, method):
    from xpysom import XPySom

    X = X.astype(np.float32)

    def fit():
        # Its sigma is two standard deviations.
        som = XPySom(*start.shape, sigma=len(start) / 2, sigmaN=2 * FINAL_SIGMA)
        som._weights = start.astype(np.float32)
        som.train(X, epochs)
        return som

    return fit, lambda som: som.get_weights()


def minisom_fit(X, start, epochs, method):
    from minisom import MiniSom

    def falling_to(last):
        return lambda first, step, steps: first * (last / first) ** (step / steps)

    def fit():
        som = MiniSom(*start.shape, len(start) / 4, RATES[0], falling_to(RATES[1]))
        som._weights, som._sigma_decay_function = start.copy(), falling_to(FINAL_SIGMA)
        som.train(X, epochs * len(X))
        return som

    return fit, lambda som: som.get_weights()


def errors(X, units):
    """Quantisation and topographic error."""
    from sklearn.neighbors import NearestNeighbors

    index = NearestNeighbors(n_neighbors=2).fit(units.reshape(-1, X.shape[1]).astype(float))
    distances, pairs = index.kneighbors(X.astype(float))
    gaps = np.abs(np.diff(np.divmod(pairs, units.shape[1]))).max(axis=0)
    return distances[:, 0].mean(), (gaps > 1).mean()


def errors_no_worse(X, units, reference):
    (ours, torn), (theirs, their_torn) = errors(X, units), errors(X, reference)
    if ours > 1.005 * theirs:
        return f"quantisation error {ours / theirs - 1:+.1%}"
    return f"topographic error {torn - their_torn:+.3f}" if torn > their_torn + 0.005 else None


def race(bench, case, peer, method, epochs):
    work, make, side, target = case
    length = "1 epoch" if epochs == 1 else f"{epochs} epochs"
    X, work = make(), f"SOM, {method}, {work}, {side} x {side}, {length}"
    settings = {"start": start_of(X, side), "epochs": epochs, "method": method}
    bench.race(work, X, coterie_fit, [peer], errors_no_worse, target=target, **settings)


@pytest.mark.parametrize("case", BATCH)
def test_som_batch(bench, case):
    race(bench, BATCH[case], Peer("xpysom", xpysom_fit), "batch", 10)


@pytest.mark.parametrize("case", ONLINE)
def test_som_online(bench, case):
    race(bench, ONLINE[case], Peer("minisom", minisom_fit), "online", 1)


def coterie_use(use, X, units):
    from coterie import SOM

    model = SOM(units.shape[:2], max_iter=1).fit(X[:100])
    model.units_ = units
    return partial(getattr(model, use), X), np.asarray


def xpysom_use(use, X, units):
    from xpysom import XPySom

    som = XPySom(*units.shape)
    som._weights = units.astype(np.float32)
    X = X.astype(np.float32)
    if use == "predict":
        return partial(som.winner, X), lambda places: np.asarray(places) @ [units.shape[1], 1]
    return partial(getattr(som, use), X), np.asarray


def nearly_equal(X, answer, reference):
    """The peer works in float32, which settles a few near ties otherwise."""
    return None if np.mean(np.abs(answer - reference) > 1e-3) < 1e-3 else "other values"


@pytest.mark.parametrize("use", ["predict", "topographic_error"])
def test_som_fitted(bench, use):
    from coterie import SOM

    X, peer = data.mixture(50_000, 32, 20), Peer("xpysom", partial(xpysom_use, use))
    work, units = f"SOM, `{use}`, 50k x 32, 20 x 20", SOM((20, 20)).fit(X[::5]).units_
    bench.race(work, X, partial(coterie_use, use), [peer], nearly_equal, units=units)
