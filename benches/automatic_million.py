"""Prints the time and the extra memory of `coterie.cluster` on a million rows.

Run it as `python -m benches.automatic_million`. Memory is the peak of what NumPy and Python
allocate, in a second call; the core holds only the sample and a block of rows.
"""

import time
import tracemalloc

import numpy as np

import coterie
from coterie.metrics import adjusted_rand_score

from .automatic_scores import blobs, customers
from .report import table

N_ROWS = 1_000_000


def tables():
    rng = np.random.default_rng(0)
    frame, truth = customers(rng, N_ROWS)
    yield "Customers, 9 mixed columns", frame, truth
    shuffled = frame.apply(lambda column: column.array.take(rng.permutation(N_ROWS)))
    yield (
        "One population, 9 mixed columns",
        shuffled.assign(
            age=rng.normal(45, 10, N_ROWS).round(),
            spend=rng.lognormal(5, 1, N_ROWS),
            height=rng.normal(1.7, 0.1, N_ROWS),
            joined=np.datetime64("2020-01-01") + rng.integers(1000, size=N_ROWS).astype("m8[D]"),
        ),
        0 * truth,
    )
    yield "Moons", *coterie.datasets.make_moons(N_ROWS, noise=0.08, random_state=0)
    yield "10 blobs in 32 columns", *blobs(rng, N_ROWS, 32, 10)


def measure(name, X, truth):
    start = time.perf_counter()
    labels = coterie.cluster(X).labels
    seconds = time.perf_counter() - start
    tracemalloc.start()
    coterie.cluster(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    index = adjusted_rand_score(truth, labels)
    return [name, str(labels.max() + 1), f"{index:.2f}", f"{seconds:.1f} s", f"{peak / 1e6:.0f} MB"]


if __name__ == "__main__":
    rows = [measure(*each) for each in tables()]
    print(table("A million rows | Clusters | Adjusted Rand index | Time | Memory", rows))
