"""Birch, STING and WaveCluster on partitions, against their fits in memory.

Run as ``python -m benches.distributed_merged``. It prints the table of docs/benchmarks.md.
"""

from __future__ import annotations

import timeit
from functools import partial

import dask.array as da

from coterie import STING, Birch, WaveCluster, datasets
from coterie.distributed import Batches

ROWS, PARTITIONS = 2_000_000, 8


def main() -> None:
    X, _ = datasets.make_moons(ROWS, noise=0.05, random_state=0)
    size, box = ROWS // PARTITIONS, [(-2, 3), (-2, 3)]
    sources = X, Batches(X, size=size), da.from_array(X, chunks=(size, -1))
    models = {
        "Birch()": Birch(),
        "WaveCluster()": WaveCluster(),
        "WaveCluster(512, bounds=...)": WaveCluster(512, bounds=box),
        "STING()": STING(),
        "STING(bounds=..., depth=8)": STING(bounds=box, depth=8),
    }
    print("| Fit | In memory | Batches | Dask |\n|---|---|---|---|")
    for name, model in models.items():
        times = (timeit.repeat(partial(model.fit, rows), number=1, repeat=3) for rows in sources)
        print(f"| `{name}` |", *(f"{1000 * min(each):.0f} ms |" for each in times))


if __name__ == "__main__":
    main()
