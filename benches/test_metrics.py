"""The scores against their peers. An answer is one number."""

from functools import partial
from importlib import import_module

import numpy as np
import pytest

from . import data
from .harness import Peer


def on_data(module, X, score, labels, frame=None, **options):
    function = getattr(import_module(module), score)
    if frame:
        library = import_module(frame)
        X, labels = library.DataFrame(X), library.Series([f"group {label}" for label in labels])
    return lambda: function(X, labels, **options), float


def on_labels(module, X, score, words=False):
    function = getattr(import_module(module), score)
    true, predicted = np.ascontiguousarray(X.T)
    if words:
        true = import_module("pandas").Series([f"group {label}" for label in true])
    return lambda: function(true, predicted), float


def same_score(X, answer, reference, tolerance=1e-6):
    return None if abs(answer - reference) <= tolerance * abs(reference) else f"{answer:.6g}"


def nearest_of_some_rows(X, count):
    centres = data.sample_rows(X, count)
    parts = np.array_split(X, 1 + len(X) * count // 10**7)
    return np.concatenate(
        [((centres**2).sum(1) - 2 * part @ centres.T).argmin(1) for part in parts]
    )


COTERIE = partial(on_data, "coterie.metrics")
SKLEARN = Peer("scikit-learn", partial(on_data, "sklearn.metrics"))
RUSTCLUSTER = Peer("rustcluster", partial(on_data, "rustcluster"))

SILHOUETTES = {  # work, data, clusters, options, target
    "16d": ("40k x 16", lambda: data.mixture(40_000, 16, 20), 20, {}, "10x, linear memory"),
    "128d": ("40k x 128", lambda: data.mixture(40_000, 128, 20), 20, {}, "10x"),
    "manhattan": (
        "20k x 16, Manhattan",
        lambda: data.mixture(20_000, 16, 20),
        20,
        {"metric": "manhattan"},
        "10x",
    ),
    "cosine": (
        "20k x 384 float32, cosine",
        lambda: data.embeddings(20_000, 384, 50),
        50,
        {"metric": "cosine"},
        "",
    ),
    "gaussian": ("20k x 16, one Gaussian", lambda: data.gaussian(20_000, 16), 5000, {}, ""),
    "pandas": ("10k x 4, pandas", lambda: data.mixture(10_000, 4, 8), 8, {"frame": "pandas"}, ""),
    "polars": ("10k x 4, Polars", lambda: data.mixture(10_000, 4, 8), 8, {"frame": "polars"}, ""),
    "small": ("300 x 4", lambda: data.mixture(300, 4, 4), 4, {}, ""),
}


@pytest.mark.parametrize("row", SILHOUETTES)
def test_silhouette(bench, row):
    shape, make, count, options, target = SILHOUETTES[row]
    X = make()
    params = {"score": "silhouette_score", "labels": nearest_of_some_rows(X, count)} | options
    # rustcluster takes only Euclidean arrays, and on large ones it is the slower.
    peers = [SKLEARN, RUSTCLUSTER] if row == "small" else [SKLEARN]
    same = partial(same_score, tolerance=1e-4 if X.dtype == np.float32 else 1e-6)
    bench.race(f"Silhouette {shape}, k={count}", X, COTERIE, peers, same, target=target, **params)


@pytest.mark.parametrize("name", ["Calinski-Harabasz", "Davies-Bouldin"])
@pytest.mark.parametrize(("n", "shape"), [(10**6, "1M"), (300, "300")], ids=["large", "small"])
def test_dispersion(bench, name, n, shape):
    X = data.mixture(n, 16, 20)
    params = {"score": f"{name.lower().replace('-', '_')}_score"}
    params["labels"] = nearest_of_some_rows(X, 20)
    work = f"{name} {shape} x 16, k=20"
    bench.race(work, X, COTERIE, [SKLEARN, RUSTCLUSTER], same_score, **params)


@pytest.mark.parametrize("score", ["adjusted_rand_score", "normalized_mutual_info_score"])
@pytest.mark.parametrize(("count", "words"), [(20, False), (100_000, False), (20, True)])
def test_agreement(bench, score, count, words):
    rng = np.random.default_rng(0)
    X = rng.integers(count, size=(10**6, 2))
    X[::2, 1] = X[::2, 0]
    name = "Adjusted Rand" if "rand" in score else "Mutual information"
    work = f"{name} 1M, k={count:,}{', words in pandas' if words else ''}"
    peers = [Peer("scikit-learn", partial(on_labels, "sklearn.metrics"))]
    ours = partial(on_labels, "coterie.metrics")
    bench.race(work, X, ours, peers, same_score, score=score, words=words)
