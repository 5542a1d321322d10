"""k-means and Birch over Parquet files four times the memory that they may use (Linux).

`python -m benches.parquet_limit FOLDER` writes the files there, unless they are there already.
"""

import multiprocessing
import resource
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import coterie
from coterie.distributed import Batches

from .data import mixture
from .worker import peak_memory

FILES, ROWS, COLUMNS, GROUPS = 17, 2_000_000, 16, 30
LIMIT = 10**9


def write(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    base = mixture(ROWS, COLUMNS, GROUPS)
    for at in range(FILES):
        if not (path := folder / f"{at:02}.parquet").exists():
            rows = base + np.random.default_rng(at).uniform(-0.5, 0.5, base.shape)
            pq.write_table(pa.table({f"x{at}": values for at, values in enumerate(rows.T)}), path)


WORK = {
    "Reading alone": lambda source: sum(len(batch) for batch in source),
    "`KMeans.fit`, 10 rounds at most": coterie.KMeans(GROUPS, max_iter=10, random_state=0).fit,
    "`Birch.fit`": coterie.Birch(n_clusters=GROUPS).fit,
}


def run(folder: Path, work: str, files: int) -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (LIMIT, LIMIT))
    paths, passes = sorted(folder.glob("*.parquet"))[:files], []

    def read():
        passes.append(1)
        return (batch for path in paths for batch in Batches(path))

    started = time.perf_counter()
    model = WORK[work](Batches(read))
    cells = [f"{time.perf_counter() - started:.1f} s", len(passes)]
    if hasattr(model, "predict"):
        started = time.perf_counter()
        assert len(model.labels_) == files * ROWS
        cells.append(f"{time.perf_counter() - started:.1f} s")
    else:
        cells.append("")
    size = f"{sum(path.stat().st_size for path in paths) / 1e9:.1f} GB"
    print(f"| {work}", size, *cells, f"{peak_memory() / 1e6:.0f} MB |", sep=" | ", flush=True)


def main(folder: Path, *chosen: str) -> None:
    write(folder)
    print("| Work | Files | Time | Passes | `labels_` | Peak of the process |\n" + "|---" * 6 + "|")
    for work in WORK:
        for files in (2, FILES) if work.startswith(chosen or "") else ():
            child = multiprocessing.get_context("spawn").Process(
                None, run, args=(folder, work, files)
            )
            child.start()
            child.join()
            assert child.exitcode == 0, f"{work} failed under the limit"


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
