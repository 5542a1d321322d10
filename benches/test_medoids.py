"""The medoid methods against their peers. An answer is the cost."""

from functools import partial
from importlib import import_module

import numpy as np
import pytest

from . import data
from .harness import Peer

SAME_START_TOLERANCE = 1e-3  # peers try the rows in another order, or round to float32
SAMPLING_TOLERANCE = 2e-2  # another random stream


def inertia(model):
    return model.inertia_


def loss(result):
    return result.loss


def as_form(X, form):
    """The rows as a table of some library, or their distances as a matrix."""
    from scipy.spatial.distance import pdist, squareform

    if form in ("pandas", "polars"):
        return import_module(form).DataFrame({f"x{at}": column for at, column in enumerate(X.T)})
    return X if form == "rows" else pdist(X) if form == "condensed" else squareform(pdist(X))


def coterie_pam(X, k, metric="euclidean", form="rows", method="fasterpam"):
    from coterie import KMedoids

    metric = "precomputed" if form in ("square", "condensed") else metric
    model = KMedoids(k, metric=metric, method=method, init="build" if method == "pam" else range(k))
    return partial(model.fit, as_form(X, form)), inertia


def kmedoids_pam(X, k, metric="euclidean", form="rows", method="fasterpam"):
    import kmedoids
    from scipy.spatial.distance import squareform
    from sklearn.metrics import pairwise_distances

    X = as_form(X, form)
    matrix = {"square": np.asarray, "condensed": squareform}.get(form)
    matrix = matrix or partial(pairwise_distances, metric=metric)
    if method == "pam":
        return lambda: kmedoids.fastpam1(matrix(X), k, init="build"), loss
    # On two cores, one thread is its faster setting.
    return lambda: kmedoids.fasterpam(matrix(X), np.arange(k), n_cpu=1), loss


def pyfuel_pam(X, k, metric="euclidean"):
    from fuel.cluster import kmedoids

    return lambda: kmedoids(X, np.arange(k), distance=metric), loss


def coterie_sampling(name, X, k, **options):
    return partial(
        getattr(import_module("coterie"), name)(k, random_state=0, **options).fit, X
    ), inertia


def stitched_clara(X, k):
    """The baseline: CLARA from the kmedoids package and scikit-learn, on coterie's sizes."""
    import kmedoids
    from sklearn.metrics import pairwise_distances, pairwise_distances_argmin_min

    def fit():
        rng, best, least = np.random.default_rng(0), np.empty(0, int), np.inf
        for _ in range(5):
            sample = np.union1d(best, rng.choice(len(X), 1000 - len(best), replace=False))
            found = kmedoids.fasterpam(pairwise_distances(X[sample]), k, random_state=0, n_cpu=1)
            medoids = sample[found.medoids]
            if (cost := pairwise_distances_argmin_min(X, X[medoids])[1].sum()) < least:
                best, least = medoids, cost
        return least

    return fit, float


def numpy_clarans(X, k):
    """The baseline: the paper's algorithm with one vectorised scan a trial."""
    from scipy.spatial.distance import cdist

    def run(rng):
        medoids = rng.choice(len(X), k, replace=False)
        distances = cdist(X[medoids], X)
        while True:
            labels, (first, second) = distances.argmin(0), np.partition(distances, 1, axis=0)[:2]
            for _ in range(max(250, k * (len(X) - k) // 80)):
                leaving, row = rng.integers(k), rng.integers(len(X))
                new = cdist(X[row : row + 1], X)[0]
                after = np.minimum(new, np.where(labels == leaving, second, first))
                if after.sum() < first.sum() * (1 - 1e-12):
                    distances[leaving] = new
                    break
            else:
                return first.sum()

    return lambda: min(map(run, np.random.default_rng(0).spawn(2))), float


def coterie_on_adult(name, X, path, n_rows=None):
    import pandas as pd

    table = pd.read_csv(path).drop(columns="label")
    if n_rows:
        table = table.sample(n_rows, replace=True, random_state=0)
    return coterie_sampling(name, table, 8, metric="gower")


def cost_no_worse(X, cost, reference, tolerance=SAME_START_TOLERANCE):
    return None if cost <= reference * (1 + tolerance) else f"cost {cost / reference - 1:+.2%}"


KMEDOIDS, PYFUEL = Peer("kmedoids", kmedoids_pam), Peer("pyfuel", pyfuel_pam)


def test_pam_from_rows(bench):
    X, work = data.mixture(15_000, 16, 30), "PAM 15k x 16, k=30, from rows"
    bench.race(work, X, coterie_pam, [KMEDOIDS, PYFUEL], cost_no_worse, target="5x", k=30)


ROWS = {
    "8k x 16 without structure, k=30": (lambda: data.gaussian(8000, 16), {"k": 30}),
    "8k x 2, k=300": (lambda: data.walks(8000, 2), {"k": 300}),
    "8k x 16, Manhattan, k=5": (lambda: data.mixture(8000, 16, 5), {"k": 5, "metric": "manhattan"}),
    "8k x 384 float32, cosine, k=30": (
        lambda: data.embeddings(8000, 384, 30),
        {"k": 30, "metric": "cosine"},
    ),
    "300 x 4, k=4": (lambda: data.mixture(300, 4, 4), {"k": 4}),
    "3k x 16, k=30, BUILD and SWAP": (
        lambda: data.mixture(3000, 16, 30),
        {"k": 30, "method": "pam"},
    ),
}


@pytest.mark.parametrize("work", ROWS)
def test_pam_on_other_rows(bench, work):
    make, params = ROWS[work]
    bench.race(f"PAM {work}", make(), coterie_pam, [KMEDOIDS], cost_no_worse, target="2x", **params)


@pytest.mark.parametrize("form", ["square", "condensed", "pandas", "polars"])
def test_pam_from_other_forms(bench, form):
    X, work = data.mixture(8000, 16, 30), f"PAM 8k x 16, k=30, from {form}"
    bench.race(work, X, coterie_pam, [KMEDOIDS], cost_no_worse, target="2x", k=30, form=form)


@pytest.mark.parametrize(
    ("name", "n_rows", "baseline"),
    [
        ("CLARA", 1_000_000, Peer("kmedoids", stitched_clara)),
        ("CLARANS", 5000, Peer("scipy", numpy_clarans)),
    ],
    ids=["clara", "clarans"],
)
def test_sampling_methods(bench, name, n_rows, baseline):
    X, work = data.mixture(n_rows, 16, 30), f"{name} {n_rows:,} x 16, k=30, beside a baseline"
    compare = partial(cost_no_worse, tolerance=SAMPLING_TOLERANCE)
    bench.race(work, X, partial(coterie_sampling, name), [baseline], compare, target="2x", k=30)


@pytest.mark.parametrize(
    ("name", "n_rows"), [("KMedoids", None), ("CLARA", None), ("CLARANS", None), ("CLARA", 10**6)]
)
def test_medoids_on_adult(bench, name, n_rows):
    rows = f"{n_rows:,} rows drawn from adult" if n_rows else "adult with its blanks"
    work, params = f"{name}, Gower, {rows}, k=8", {"path": data.real_path("tables/adult")}
    coterie = partial(coterie_on_adult, name, n_rows=n_rows)
    bench.race(work, np.empty(0), coterie, [], cost_no_worse, **params)


def test_clara_growth(bench):
    make, coterie = partial(data.mixture, columns=16, groups=30), partial(coterie_sampling, "CLARA")
    bench.growth("CLARA n x 16, k=30", make, 100_000, coterie, k=30)
