"""choose_k against the same sweep written with scikit-learn. An answer is the chosen k."""

from functools import partial

import numpy as np
import pytest

from . import data
from .harness import Peer

SAMPLE, REFERENCES = 5000, 10


def coterie_sweep(X, name, method, ks):
    import coterie

    model = getattr(coterie, name)()
    return lambda: coterie.choose_k(X, model, method=method, candidates=ks), lambda found: found.k


def sklearn_sweep(X, name, method, ks):
    from sklearn import cluster, metrics, mixture

    def fit(rows, k):
        seed = {} if name == "AgglomerativeClustering" else {"random_state": 0}
        return getattr(mixture if method == "bic" else cluster, name)(k, **seed).fit(rows)

    def silhouette():
        sample = {"sample_size": SAMPLE, "random_state": 0}
        return np.argmax([metrics.silhouette_score(X, fit(X, k).labels_, **sample) for k in ks])

    def log_costs(rows):
        return np.log([fit(rows, k).inertia_ for k in ks])

    def elbow():
        slopes = -np.diff(log_costs(X)) / np.diff(np.log(ks))
        return 1 + np.argmax(slopes[:-1] / np.maximum.accumulate(slopes[::-1])[::-1][1:])

    def gap():
        rng, box = np.random.default_rng(0), (X.min(axis=0), X.max(axis=0))
        logs = np.array([log_costs(rng.uniform(*box, X.shape)) for _ in range(REFERENCES)])
        gaps = logs.mean(axis=0) - log_costs(X)
        return np.argmax(gaps >= gaps.max() - 2 * logs.std(axis=0)[gaps.argmax()])

    def bic():
        return np.argmin([fit(X, k).bic(X) for k in ks])

    sweeps = {"silhouette": silhouette, "elbow": elbow, "gap": gap, "bic": bic}
    return sweeps[method], lambda best: ks[best]


def same_k(X, answer, reference, planted):
    return None if answer in (reference, planted) else f"k={answer}"


ROWS = {  # rows, columns, planted clusters, estimator, method
    "silhouette": (100_000, 16, 6, "KMeans", "silhouette"),
    "small": (300, 4, 3, "KMeans", "silhouette"),
    "wide": (3000, 384, 6, "KMeans", "silhouette"),
    "elbow": (300_000, 16, 6, "KMeans", "elbow"),
    "structureless": (3000, 8, 1, "KMeans", "gap"),
    "tree": (3000, 16, 6, "AgglomerativeClustering", "silhouette"),
    "bic": (10_000, 8, 6, "GaussianMixture", "bic"),
}


@pytest.mark.parametrize("row", ROWS)
def test_choose_k(bench, row):
    n, columns, groups, name, method = ROWS[row]
    X, ks = data.mixture(n, columns, groups, spread=6), range(1 + (method == "silhouette"), 11)
    work = f"`{name}`, {method}, {n:,} x {columns}, {groups} planted, k up to 10"
    settings = {"name": name, "method": method, "ks": ks}
    peers = [Peer("scikit-learn", sklearn_sweep)]
    bench.race(
        work, X, coterie_sweep, peers, partial(same_k, planted=groups), target="5x", **settings
    )
