"""Gaussian mixtures against scikit-learn, gmmx and pyfuel."""

import warnings
from functools import partial
from importlib import import_module

import numpy as np
import pytest

from . import data
from .harness import Peer


def start(X, k, form):
    """The same first parameters for everyone: some rows, with unit covariances."""
    width = X.shape[1]
    units = {"full": np.array([np.eye(width)] * k), "tied": np.eye(width)}
    units |= {"diag": np.ones((k, width)), "spherical": np.ones(k)}
    return {
        "weights_init": np.full(k, 1 / k),
        "means_init": np.nan_to_num(data.sample_rows(X, k)),
        "precisions_init": units[form],
    }


def model(module, X, k, form, rounds):
    warnings.filterwarnings("ignore", ".*did not converge")
    fixed = {} if rounds is None else start(X, k, form) | {"max_iter": rounds, "tol": 0}
    return import_module(module).GaussianMixture(k, covariance_type=form, random_state=0, **fixed)


def fit(module, X, **params):
    mixture = model(module, X, **params)
    return lambda: mixture.fit(X), lambda fitted: fitted.score(X)


def answer(module, X, method, batch, **params):
    call = getattr(model(module, X[:5000], **params).fit(X[:5000]), method)
    return lambda: [call(X[at : at + batch]) for at in range(0, len(X), batch)], np.concatenate


def gmmx(X, k, form, rounds):
    """It works in float32 only."""
    import jax
    from gmmx import EMFitter, GaussianMixtureModelJax

    weights, means, units = (part.astype(np.float32) for part in start(X, k, form).values())
    first = GaussianMixtureModelJax.from_squeezed(means, units, weights)
    fitter, rows = EMFitter(max_iter=rounds, tol=0), jax.numpy.asarray(X, np.float32)

    def call():
        return jax.block_until_ready(fitter.fit(rows, first).gmm)

    return call, lambda fitted: float(fitted.score(rows))


def pyfuel(X, k, form, rounds):
    from fuel.cluster import em

    call = partial(em, X, k=k, model="multivariate", min_iter=rounds, max_iter=rounds, seed=0)
    return call, lambda fitted: fitted.log_likelihood


def same(X, found, reference):
    return None if np.allclose(found, reference, rtol=1e-6) else "another likelihood"


def same_in_float32(X, found, reference):
    return None if np.allclose(found, reference, rtol=1e-4) else "another likelihood"


def no_worse(X, found, reference):
    return None if found >= reference - 0.01 * abs(reference) else "a lower likelihood"


COTERIE, SKLEARN = partial(fit, "coterie"), Peer("scikit-learn", partial(fit, "sklearn.mixture"))
OTHERS = [Peer("gmmx", gmmx), Peer("pyfuel", pyfuel, caveat="its own start")]

SHAPES = {  # work, data, k, rounds
    "16d": ("200k x 16", lambda: data.mixture(200_000, 16, 16), 16, 20),
    "2d": ("500k x 2", lambda: data.mixture(500_000, 2, 8), 8, 5),
    "128d": ("20k x 128", lambda: data.mixture(20_000, 128, 8, spread=0.3), 8, 3),
    "gaussian": ("50k x 16, one Gaussian", lambda: data.gaussian(50_000, 16), 16, 5),
    "small": ("300 x 4", lambda: data.mixture(300, 4, 3), 3, 20),
}
ROUNDS = [("16d", form) for form in ("full", "tied", "diag", "spherical")]
ROUNDS += [("2d", "full"), ("128d", "full"), ("128d", "diag"), ("gaussian", "full")]


@pytest.mark.parametrize(("shape", "form"), [*ROUNDS, ("small", "full")])
def test_gaussian_rounds(bench, shape, form):
    work, make, k, rounds = SHAPES[shape]
    is_main = (shape, form) == ("16d", "full")
    work, peers = f"{work}, k={k}, {form}, {rounds} rounds", [SKLEARN, *OTHERS * is_main]
    target = "10x" if is_main else "5x" if shape == "16d" else "2x"
    check = same_in_float32 if is_main else same
    bench.race(work, make(), COTERIE, peers, check, target=target, k=k, form=form, rounds=rounds)


@pytest.mark.parametrize("n", [300, 50_000])
def test_gaussian_defaults(bench, n):
    work, X = f"{n:,} x 8, k=5, default fit", data.mixture(n, 8, 5)
    bench.race(work, X, COTERIE, [SKLEARN], no_worse, target="2x", k=5, form="full", rounds=None)


def test_gaussian_blanks(bench):
    X = data.mixture(200_000, 16, 16)
    X[np.random.default_rng(0).random(X.shape) < 0.15] = np.nan
    work = "200k x 16, k=16, full, 20 rounds, 15% of cells blank"
    bench.race(work, X, COTERIE, [], same, k=16, form="full", rounds=20)


@pytest.mark.parametrize(
    ("method", "n", "batch"), [("predict_proba", 200_000, 200_000), ("predict", 1000, 1)]
)
def test_gaussian_answers(bench, method, n, batch):
    work = f"`{method}` {n:,} x 16, k=8, full" + ", a row at a time" * (batch == 1)
    ours, peer = (
        partial(answer, "coterie"),
        Peer("scikit-learn", partial(answer, "sklearn.mixture")),
    )
    params = {"method": method, "batch": batch, "k": 8, "form": "full", "rounds": 3}
    bench.race(work, data.mixture(n, 16, 8), ours, [peer], same, target="2x", **params)
