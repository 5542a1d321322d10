"""k-means against its peers. An answer is (centres, labels), or a list of those."""

from functools import partial
from importlib import import_module

import numpy as np
import pytest

from . import data
from .harness import Peer

FLOAT32_TOLERANCE = 1e-4  # relative inertia: rounding moves a few rows, and later rounds follow
TIES_TOLERANCE = 1e-2  # another way to break ties leads to another local optimum
SEEDING_TOLERANCE = 1e-2  # so does another random stream


def fitted(model):
    return np.array(model.cluster_centers_), np.array(model.labels_)


def from_start(module, X, start, rounds):
    KMeans = import_module(module).KMeans
    return lambda: KMeans(len(start), init=start, n_init=1, max_iter=rounds, tol=0).fit(X), fitted


def aoclda_from_start(X, start, rounds):
    from aoclda.clustering import kmeans

    def fit():
        model = kmeans(len(start), C=start, n_init=1, max_iter=rounds, tol=0.0)
        model.fit(X)
        return model

    def read(model):
        # Its labels predate the last move of the centres, and its `predict` misplaces some rows.
        # It is judged by its centres, and the last assignment is not charged to it.
        from sklearn.metrics import pairwise_distances_argmin

        return model.cluster_centres, pairwise_distances_argmin(X, model.cluster_centres)

    return fit, read


def faiss_from_start(X, start, rounds):
    import faiss

    X, start = X.astype(np.float32), start.astype(np.float32)

    def fit():
        # By default faiss trains on a sample.
        model = faiss.Kmeans(X.shape[1], len(start), niter=rounds, max_points_per_centroid=len(X))
        model.train(X, init_centroids=start)
        return model.centroids, model.assign(X)[1]

    return fit, tuple


def superkmeans_own_start(X, start, rounds):
    from superkmeans import SuperKMeans

    def fit():
        model = SuperKMeans(
            *start.shape,
            iters=rounds,
            hierarchical=False,
            sampling_fraction=1.0,
            max_points_per_cluster=len(X),
            early_termination=False,
        )
        centres = model.train(X)
        return centres, model.assign_training_points(X, centres)

    return fit, tuple


def seeded_fits(module, X, k, fits, **options):
    KMeans = import_module(module).KMeans
    return (
        lambda: [KMeans(k, random_state=seed, **options).fit(X) for seed in range(fits)],
        lambda models: [fitted(model) for model in models],
    )


def predict_one_row(module, X, k):
    model = import_module(module).KMeans(k, n_init=10, random_state=0).fit(X)

    def every_row(_):
        return fitted(model)[0], np.concatenate([model.predict(row[None]) for row in X])

    return partial(model.predict, X[:1].copy()), every_row


def inertia(X, answer):
    centres, labels = answer
    return np.square(X - centres[labels], dtype=np.float64).sum()


def same_inertia(X, answer, reference, tolerance):
    gap = inertia(X, answer) / inertia(X, reference) - 1
    return None if abs(gap) <= tolerance else f"inertia {gap:+.2%}"


def same_lloyd(X, answer, reference):
    """The same labels and centres, or the same inertia where the work was done in float32."""
    if answer[0].dtype == np.float32:
        return same_inertia(X, answer, reference, FLOAT32_TOLERANCE)
    if moved := np.count_nonzero(answer[1] != reference[1]):
        return f"{moved:,} other labels"
    close = np.allclose(answer[0], reference[0], rtol=0, atol=1e-9 * X.std())
    return None if close else "other centres"


def inertia_no_worse(X, answers, references):
    gap = sum(inertia(X, a) for a in answers) / sum(inertia(X, r) for r in references) - 1
    return None if gap <= SEEDING_TOLERANCE else f"inertia {gap:+.2%}"


def peers(prepare, *packages):
    """scikit-learn, as the reference, and other packages that share its interface."""
    modules = {"scikit-learn": "sklearn.cluster", "scikit-learn-intelex": "sklearnex.cluster"}
    return [Peer(p, partial(prepare, modules.get(p, p))) for p in ("scikit-learn", *packages)]


LLOYD = partial(from_start, "coterie")
LLOYD_PEERS = [
    *peers(from_start, "scikit-learn-intelex"),
    Peer("aoclda", aoclda_from_start),
    Peer("faiss-cpu", faiss_from_start),
]
SUPERKMEANS = Peer("superkmeans", superkmeans_own_start, caveat="approximate, own start")

GIVEN_START = {  # work, data, k, target
    "2d_walks": ("2M x 2, walks", lambda: data.walks(2_000_000, 2), 100, "3x"),
    "2d_uniform": ("2M x 2, uniform", lambda: data.uniform(2_000_000, 2), 100, ""),
    "16d_mixture": ("1M x 16, mixture", lambda: data.mixture(1_000_000, 16, 64), 64, "2x"),
    "16d_gaussian": ("1M x 16, one Gaussian", lambda: data.gaussian(1_000_000, 16), 64, ""),
    "384d_embeddings": (
        "100k x 384 float32, embeddings",
        lambda: data.embeddings(100_000, 384, 300),
        512,
        "2x, then 2x superkmeans",
    ),
    "384d_gaussian": (
        "100k x 384 float32, one Gaussian",
        lambda: data.gaussian(100_000, 384, np.float32),
        512,
        "",
    ),
}


@pytest.mark.parametrize("row", GIVEN_START)
def test_kmeans_given_start(bench, row):
    shape, make, k, target = GIVEN_START[row]
    X = make()
    rivals = [*LLOYD_PEERS, SUPERKMEANS] if X.dtype == np.float32 else LLOYD_PEERS
    work, start = f"k-means {shape}, k={k}, 20 rounds", data.sample_rows(X, k)
    bench.race(work, X, LLOYD, rivals, same_lloyd, target=target, start=start, rounds=20)


def test_kmeans_default_fits(bench):
    work, X = "k-means 200k x 16, k=50, 5 default fits", data.mixture(200_000, 16, 50, spread=1.5)
    ours, rivals = partial(seeded_fits, "coterie"), peers(seeded_fits, "scikit-learn-intelex")
    bench.race(work, X, ours, rivals, inertia_no_worse, target="4x", k=50, fits=5)


@pytest.mark.parametrize("runs", [None, 1], ids=["defaults", "one_run"])
def test_kmeans_tiny(bench, runs):
    """By default rustcluster makes ten runs, and the others one."""
    work = f"k-means 300 x 4, k=4, one fit, {'one run each' if runs else 'default settings'}"
    X, options = data.mixture(300, 4, 4, spread=20.0), {"n_init": runs} if runs else {}
    ours, rivals = partial(seeded_fits, "coterie"), peers(seeded_fits, "rustcluster")
    bench.race(work, X, ours, rivals, inertia_no_worse, target="3x", k=4, fits=1, **options)


def test_kmeans_predict(bench):
    X, target = data.mixture(300, 4, 4, spread=20.0), "30x scikit-learn, then rustcluster"
    ours, rivals = partial(predict_one_row, "coterie"), peers(predict_one_row, "rustcluster")
    compare = partial(same_inertia, tolerance=SEEDING_TOLERANCE)
    bench.race("`predict` on one row", X, ours, rivals, compare, target=target, k=4)


@pytest.mark.parametrize(
    ("folder", "name", "columns", "k", "compare"),
    [
        ("tables", "letter", 16, 26, partial(same_inertia, tolerance=TIES_TOLERANCE)),
        ("tables", "pendigits", 16, 10, same_lloyd),
        ("shapes", "birch1", 2, 100, same_lloyd),
    ],
    ids=["letter", "pendigits", "birch1"],
)
def test_kmeans_real(bench, folder, name, columns, k, compare):
    X = data.real(f"{folder}/{name}", columns)
    work = f"k-means on {name}, {len(X):,} x {columns}, k={k}, to convergence"
    bench.race(
        work, X, LLOYD, peers(from_start), compare, start=data.sample_rows(X, k), rounds=1000
    )


@pytest.mark.parametrize(("columns", "n"), [(2, 500_000), (16, 200_000)], ids=["2d", "16d"])
def test_kmeans_growth(bench, columns, n):
    # With no clusters to settle into, neither size converges before the last round.
    make = partial(data.gaussian, columns=columns)
    work = f"k-means, {columns} columns, one Gaussian, k=64, 20 rounds"
    bench.growth(work, make, n, LLOYD, start=make(64, seed=1), rounds=20)
