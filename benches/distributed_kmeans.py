"""KMeans against dask-ml on one local Dask cluster, and in batches against in memory.

Run ``python -m benches.distributed_kmeans [PATTERN]``; it prints a Markdown table.
"""

import re
import sys
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from coterie import KMeans
from coterie.distributed import Batches

from .data import Array
from .engines import dask_options
from .harness import THREADS

PARTITIONS = 8
ROUNDS = 10

#: Rows, columns, clusters, the kind of rows, and whether the start is given.
CASES = [
    (4_000_000, 2, 10, "blobs", True),
    (2_000_000, 16, 20, "blobs", True),
    (2_000_000, 16, 20, "blobs, frame", True),
    (1_000_000, 16, 100, "noise", True),
    (250_000, 128, 50, "blobs", True),
    (50_000, 8, 8, "noise", True),
    (500_000, 16, 20, "blobs", False),
    (200_000, 2, 8, "noise, frame", False),
]


def make(n: int, width: int, k: int, is_clustered: bool) -> Array:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, width))
    if is_clustered:
        X += rng.uniform(-10, 10, (k, width))[rng.integers(k, size=n)]
    return X


def timed(model: Any, X: Any) -> float:
    start = time.perf_counter()
    model.fit(X)
    return time.perf_counter() - start


def inertia(X: Array, model: Any) -> float:
    """By one measure for both libraries."""
    judge = KMeans(len(model.cluster_centers_), max_iter=1).fit(X[:1000])
    judge.cluster_centers_ = np.asarray(model.cluster_centers_)
    return -judge.score(X)


def cases(pattern: str) -> Iterator[tuple[str, Array, bool, dict[str, Any]]]:
    for n, width, k, kind, is_given in CASES:
        start = f"given, {ROUNDS} rounds" if is_given else "defaults"
        if re.search(pattern, name := f"{n:,} x {width}, k={k}, {kind} | {start}"):
            X = make(n, width, k, "blobs" in kind)
            given = {"init": X[:k], "max_iter": ROUNDS, "tol": 0} if is_given else {}
            yield name, X, "frame" in kind, {"n_clusters": k, "random_state": 0} | given


def main(pattern: str = "") -> None:
    import dask.array as da
    import dask.dataframe as dd
    from dask_ml.cluster import KMeans as Peer
    from distributed import Client, wait

    print("| Rows | Start | In memory | Batches | Dask | dask-ml | Ratio | Rounds | Inertia |")
    print("|---|---|--:|--:|--:|--:|--:|--:|--:|")
    with Client(**dask_options(THREADS)) as client:
        few = make(1000, 2, 2, True)
        for library in KMeans, Peer:  # imports and compiles in every worker
            library(2, init=few[:2], max_iter=2).fit(da.from_array(few, chunks=(100, 2)))
        for name, X, is_frame, params in cases(pattern):
            blocks = np.array_split(X, PARTITIONS)
            pairs = zip(client.scatter(blocks, hash=False), blocks, strict=True)
            rows = da.concatenate([da.from_delayed(at, b.shape, b.dtype) for at, b in pairs])
            rows = (dd.from_dask_array(rows) if is_frame else rows).persist()
            wait(rows)
            model, peer = KMeans(**params), Peer(**params)
            memory, batches, ours = (timed(model, source) for source in (X, Batches(X), rows))
            theirs = timed(peer, rows)
            times = " | ".join(f"{t:.2f} s" for t in (memory, batches, ours, theirs))
            print(
                f"| {name} | {times} | {theirs / ours:.1f}x | {model.n_iter_}, {peer.n_iter_} "
                f"| {inertia(X, model) / inertia(X, peer):.3f} |",
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
