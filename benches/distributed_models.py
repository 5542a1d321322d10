"""GaussianMixture, SOM and CURE in batches and on Dask, against their fits in memory.

Run ``python -m benches.distributed_models [times|starts]``; it prints Markdown tables.
"""

import sys
from functools import partial
from timeit import repeat

import numpy as np

from coterie import CURE, SOM, GaussianMixture
from coterie.distributed import Batches

from .distributed_kmeans import PARTITIONS, make
from .engines import dask_options
from .harness import THREADS

#: Rows, columns, whether the rows have clusters, and the model.
CASES = [
    (1_000_000, 16, True, GaussianMixture(10, random_state=0)),
    (1_000_000, 16, False, GaussianMixture(10, tol=0, max_iter=10, init_params="k-means++")),
    (200_000, 128, True, GaussianMixture(10, covariance_type="diag", random_state=0)),
    (20_000, 4, True, GaussianMixture(10, random_state=0)),
    (1_000_000, 16, True, SOM()),
    (4_000_000, 2, True, CURE(10, random_state=0)),
]
SEEDS = 20


def times() -> None:
    import dask.array as da
    from distributed import Client, wait

    print("| Rows | Model | In memory | Batches | Dask |\n|---|---|--:|--:|--:|")
    with Client(**dask_options(THREADS)):
        for n, width, is_clustered, model in CASES:
            X = make(n, width, 10, is_clustered)
            rows = da.from_array(X, (n // PARTITIONS, width)).persist()
            wait(rows)
            spent = (
                min(repeat(partial(model.fit, data), number=1, repeat=2))
                for data in (X, Batches(X), rows)
            )
            name = f"{n:,} x {width}, {'blobs' if is_clustered else 'noise'} | `{model}`"
            print(f"| {name} | {' | '.join(f'{t:.2f} s' for t in spent)} |", flush=True)


def starts() -> None:
    """Eight large clusters, and two small ones at some distance from the origin."""
    print("| Rare clusters | Start | Both found | Mean log-likelihood |\n|---|---|--:|--:|")
    for size, distance in (1000, 30), (100, 100), (10, 1000):
        X = make(300_000, 8, 8, True)
        X[: 2 * size] = make(2 * size, 8, 1, False) + distance * np.eye(8)[:2].repeat(size, 0)
        for name, data in ("all rows", X), ("sample", Batches(X)):
            fits = [GaussianMixture(10, random_state=seed).fit(data) for seed in range(SEEDS)]
            found = sum(
                np.allclose(fit.weights_[fit.predict(X[[0, size]])] * len(X), size, 0.1)
                for fit in fits
            )
            score = np.mean([fit.lower_bound_ for fit in fits])
            print(f"| {size:,} rows at {distance:,} | {name} | {found} of {SEEDS} | {score:.3f} |")


if __name__ == "__main__":
    for table in times, starts:
        if sys.argv[1:] in ([], [table.__name__]):
            table()
