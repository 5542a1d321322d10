"""KMeans against dask-ml on one local Dask cluster, and in batches against in memory.

Run ``python -m benches.distributed_kmeans [PATTERN]``; it prints Markdown tables.
"""

import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from coterie import KMeans
from coterie.distributed import Batches

from .data import Array
from .harness import THREADS

PARTITIONS = 8
ROUNDS = 10

#: Rows, columns, clusters, whether the rows have any, and whether they are in a frame.
SHAPES = [
    (4_000_000, 2, 10, True, False),
    (2_000_000, 16, 20, True, False),
    (2_000_000, 16, 20, True, True),
    (1_000_000, 16, 100, False, False),
    (250_000, 128, 50, True, False),
    (50_000, 8, 8, False, False),
]


def make(n: int, width: int, k: int, is_clustered: bool) -> Array:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, width))
    if is_clustered:
        X += rng.uniform(-10, 10, (k, width))[rng.integers(k, size=n)]
    return X


def timed(fit: Callable[[], Any], runs: int) -> tuple[float, Any]:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        model = fit()
        times.append(time.perf_counter() - start)
    return min(times), model


def inertia(X: Array, model: Any) -> float:
    """By one measure for both libraries."""
    judge = KMeans(len(model.cluster_centers_), max_iter=1).fit(X[:1000])
    judge.cluster_centers_ = np.asarray(model.cluster_centers_)
    return -judge.score(X)


def cases(pattern: str) -> Iterator[tuple[str, Array, bool, dict[str, Any]]]:
    for n, width, k, is_clustered, is_frame in SHAPES:
        kind = ("blobs" if is_clustered else "noise") + (", frame" if is_frame else "")
        for start in f"{ROUNDS} rounds", "defaults":
            if pattern in (name := f"{n:,} x {width}, k={k}, {kind} | {start}"):
                X = make(n, width, k, is_clustered)
                given = {"init": X[:k], "max_iter": ROUNDS, "tol": 0} if "rounds" in start else {}
                yield name, X, is_frame, {"n_clusters": k, "random_state": 0} | given


def main(pattern: str = "") -> None:
    import dask.array as da
    import dask.dataframe as dd
    from dask_ml.cluster import KMeans as Peer
    from distributed import Client, wait

    print("| Rows | Start | In memory | Batches | Dask | dask-ml | Ratio | Rounds | Inertia |")
    print("|---|---|--:|--:|--:|--:|--:|--:|--:|")
    with Client(
        n_workers=THREADS, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as client:
        for library in KMeans, Peer:
            library(2, max_iter=2).fit(da.random.random((1000, 2), chunks=(100, 2)))
        for name, X, is_frame, params in cases(pattern):
            blocks = np.array_split(X, PARTITIONS)
            pairs = zip(client.scatter(blocks, hash=False), blocks, strict=True)
            rows = da.concatenate([da.from_delayed(at, b.shape, b.dtype) for at, b in pairs])
            rows = (dd.from_dask_array(rows) if is_frame else rows).persist()
            wait(rows)
            memory, batches, (ours, model) = (
                timed(partial(KMeans(**params).fit, source), 2) for source in (X, Batches(X), rows)
            )
            theirs, peer = timed(partial(Peer(**params).fit, rows), 1)
            times = " | ".join(f"{t:.2f} s" for t in (memory[0], batches[0], ours, theirs))
            print(
                f"| {name} | {times} | {theirs / ours:.1f}x | {model.n_iter_}, {peer.n_iter_} "
                f"| {inertia(X, model) / inertia(X, peer):.3f} |",
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
