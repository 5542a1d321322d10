"""k-modes and k-prototypes against their peers. An answer is the labels.

coterie runs with its default restarts, and each peer makes one run. On small tables, where coterie
makes ten, further rows give the peers ten as well.
"""

from functools import partial

import numpy as np
import pytest

from . import data
from .harness import Peer

WORDS = np.array(["red", "green", "blue", "yellow", "violet", "grey"])
SEEDING_TOLERANCE = 1e-3  # how far a cost may exceed the reference's


def categories(n, columns, groups, *, typical=0.6, seed=0):
    """Codes of six levels in uneven groups; a `typical` share of cells has its group's value."""
    rng = np.random.default_rng(seed)
    modes = rng.integers(len(WORDS), size=(groups, columns))
    group = rng.choice(groups, size=n, p=rng.dirichlet(np.full(groups, 2.0)))
    others = rng.integers(len(WORDS), size=(n, columns))
    return np.where(rng.random((n, columns)) < typical, modes[group], others)


def mixed(n, n_numbers, n_words, groups, *, spread=1.5):
    """Standardised numbers and then codes, which are the intervals of further noisy numbers."""
    X = data.mixture(n, n_numbers + n_words, groups, spread=spread)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    X[:, n_numbers:] = np.digitize(X[:, n_numbers:], [-1, -0.5, 0, 0.5, 1])
    return X


def contain(X, library, n_numbers=0):
    """The rows as they are, or as a frame in which codes are text."""
    if library == "numpy":
        return X
    columns = {
        f"c{at}": column if at < n_numbers else WORDS[column.astype(int)]
        for at, column in enumerate(X.T)
    }
    return __import__(library).DataFrame(columns)


def coterie_modes(X, k, library="numpy", runs=1):
    from coterie import KModes

    return partial(KModes(k, random_state=0).fit_predict, contain(X, library)), np.array


def kluster_fudge(X, k, library="numpy", runs=1):
    from kluster_fudge import KModes

    # It takes no Polars frame, and is quicker on an array of text than on one of objects.
    rows = X if library == "numpy" else WORDS[X]
    return partial(KModes(k, n_init=runs).fit_predict, rows), np.array


def faster_modes(X, k, library="numpy", runs=1):
    from FasterKModes import FasterKModes

    model, X = FasterKModes(k, n_init=runs, random_state=0, print_log=False), X.astype(np.uint8)
    return partial(model.fit, X), lambda _: model.predict(X)


def kmodes_modes(X, k, library="numpy", runs=1):
    from kmodes.kmodes import KModes

    return partial(KModes(k, n_init=runs).fit_predict, X), np.array


def coterie_prototypes(X, k, n_numbers, library="numpy", runs=1):
    from coterie import KPrototypes

    types = ["interval"] * n_numbers + ["nominal"] * (X.shape[1] - n_numbers)
    model = KPrototypes(k, gamma=1, types=types, random_state=0)
    return partial(model.fit_predict, contain(X, library, n_numbers)), np.array


def faster_prototypes(X, k, n_numbers, library="numpy", runs=1):
    from FasterKModes import FasterKPrototypes

    # Random rows are its quickest start.
    model = FasterKPrototypes(
        k, gamma=1.0, init="random", n_init=runs, random_state=0, print_log=False
    )
    X, words = X.astype(np.float32), list(range(n_numbers, X.shape[1]))
    return partial(model.fit, X, words), lambda _: model.predict(X)


def kmodes_prototypes(X, k, n_numbers, library="numpy", runs=1):
    from kmodes.kprototypes import KPrototypes

    model, words = (
        KPrototypes(k, gamma=1, n_init=runs, random_state=0),
        range(n_numbers, X.shape[1]),
    )
    return partial(model.fit_predict, X, categorical=list(words)), np.array


def cost(X, labels, n_numbers):
    """Of the clusters around their own means and modes, with a gamma of 1."""
    total = 0.0
    for label in np.unique(labels):
        numbers, codes = np.hsplit(X[labels == label], [n_numbers])
        total += np.square(numbers - numbers.mean(axis=0)).sum()
        total += sum(len(column) - np.bincount(column).max() for column in codes.T.astype(int))
    return total


def cost_no_worse(X, answer, reference, n_numbers=0):
    gap = cost(X, answer, n_numbers) / cost(X, reference, n_numbers) - 1
    return None if gap <= SEEDING_TOLERANCE else f"cost {gap:+.2%}"


FUDGE = Peer("kluster-fudge", kluster_fudge)
FASTER = Peer("FasterKModes", faster_modes)
KMODES = Peer("kmodes", kmodes_modes)


@pytest.mark.parametrize(
    ("work", "typical"), [("", 0.6), (", noisy", 0.35), (", no structure", 0.0)], ids=str
)
def test_kmodes(bench, work, typical):
    X, work = categories(100_000, 24, 12, typical=typical), f"k-modes 100k x 24, k=12{work}"
    bench.race(work, X, coterie_modes, [FUDGE, FASTER], cost_no_worse, target="3x", k=12)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_kmodes_on_text(bench, library):
    X, work = categories(100_000, 24, 12), f"k-modes 100k x 24, k=12, text in {library}"
    bench.race(work, X, coterie_modes, [FUDGE], cost_no_worse, target="3x", k=12, library=library)


@pytest.mark.parametrize("runs", [1, 10])
def test_kmodes_small(bench, runs):
    X, peers = categories(500, 16, 4), [FUDGE, FASTER, KMODES]
    work = f"k-modes 500 x 16, k=4, 10 runs against {runs}"
    bench.race(work, X, coterie_modes, peers, cost_no_worse, k=4, runs=runs)


@pytest.mark.parametrize(
    ("work", "n", "spread", "library"),
    [
        ("100k", 100_000, 1.5, "numpy"),
        ("30k, no structure", 30_000, 0.0, "numpy"),
        ("30k, text in pandas", 30_000, 1.5, "pandas"),
        ("30k, text in polars", 30_000, 1.5, "polars"),
    ],
    ids=str,
)
def test_kprototypes(bench, work, n, spread, library):
    peers = [Peer("FasterKModes", faster_prototypes)]
    bench.race(
        f"k-prototypes, 8 numbers + 8 words, k=12, {work}",
        mixed(n, 8, 8, 12, spread=spread),
        coterie_prototypes,
        peers,
        partial(cost_no_worse, n_numbers=8),
        target="2x",
        k=12,
        n_numbers=8,
        library=library,
    )


@pytest.mark.parametrize("runs", [1, 10])
def test_kprototypes_small(bench, runs):
    peers = [Peer("FasterKModes", faster_prototypes), Peer("kmodes", kmodes_prototypes)]
    work = f"k-prototypes, 8 numbers + 8 words, k=12, 500, 10 runs against {runs}"
    X, compare = mixed(500, 8, 8, 12), partial(cost_no_worse, n_numbers=8)
    bench.race(work, X, coterie_prototypes, peers, compare, k=12, n_numbers=8, runs=runs)


def coterie_on_file(_, path, k):
    import pandas as pd

    from coterie import KPrototypes

    table = pd.read_csv(path).drop(columns="label")
    return partial(KPrototypes(k, random_state=0).fit_predict, table), np.array


def test_kprototypes_on_adult(bench):
    work, path = "k-prototypes, adult with its blanks, k=8", data.real_path("tables/adult")
    bench.race(work, np.empty(0), coterie_on_file, [], cost_no_worse, path=path, k=8)


def test_kmodes_growth(bench):
    bench.growth(
        "k-modes n x 24, k=12", lambda n: categories(n, 24, 12), 100_000, coterie_modes, k=12
    )


def test_kprototypes_growth(bench):
    work = "k-prototypes, 8 numbers + 8 words, k=12"
    bench.growth(work, lambda n: mixed(n, 8, 8, 12), 50_000, coterie_prototypes, k=12, n_numbers=8)
