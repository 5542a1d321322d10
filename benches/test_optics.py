"""OPTICS with no radius limit. An answer is the core distances and the reachabilities."""

from functools import partial
from importlib import import_module

import numpy as np
import pytest

from . import data
from .harness import Peer
from .r import r_runner


def estimator(module, X, **params):
    model = import_module(module).OPTICS(**params)
    return partial(model.fit, X), lambda fit: (fit.core_distances_, fit.reachability_)


def r_optics(X, min_samples):
    """It is charged for the ordering alone, and coterie for the xi clusters too."""
    plot = (
        f'unlist(optics(x, minPts = {min_samples})[c("coredist", "reachdist")], use.names = FALSE)'
    )
    return r_runner(X, "dbscan", plot), lambda line: np.array(line.split(), float).reshape(2, -1)


def same_plot(X, answer, reference):
    """R breaks ties the other way, which moves a few reachabilities."""
    if not np.allclose(answer[0], reference[0], rtol=1e-5, atol=0):
        return "other core distances"
    ours, theirs = (reach[np.isfinite(reach)].sum() for _, reach in (answer, reference))
    return None if abs(ours / theirs - 1) < 1e-3 else "other reachabilities"


COTERIE = partial(estimator, "coterie")
R = Peer("R dbscan", r_optics, program="Rscript")
SKLEARN = Peer("scikit-learn", partial(estimator, "sklearn.cluster"))

ROWS = {  # data, peers, target
    "30k x 2, walks": (lambda: data.walks(30_000, 2), [R], "20x"),
    "8k x 7, mixture": (lambda: data.mixture(8000, 7, 20), [R], ""),
    "4k x 64, embeddings": (lambda: data.embeddings(4000, 64, 30).astype(float), [R], ""),
    "500 x 4": (lambda: data.mixture(500, 4, 4), [SKLEARN, R], ""),
}


@pytest.mark.parametrize("shape", ROWS)
def test_optics(bench, shape):
    make, peers, target = ROWS[shape]
    bench.race(f"OPTICS {shape}", make(), COTERIE, peers, same_plot, target=target, min_samples=10)


def test_optics_growth(bench):
    make = partial(data.walks, columns=2)
    bench.growth("OPTICS, 2 columns, walks", make, 100_000, COTERIE, min_samples=10)
