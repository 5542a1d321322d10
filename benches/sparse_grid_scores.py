"""Prints the adjusted Rand index at the defaults on each set in `$COTERIE_DATA/shapes`.

Run it as `python -m benches.sparse_grid_scores`. True noise is clustered, but not scored.
"""

import os
from pathlib import Path

import numpy as np

from coterie import ShrinkingClustering, WaveCluster
from coterie.metrics import adjusted_rand_score

from .report import table


def scores(path: Path) -> list[str]:
    rows = np.loadtxt(path, delimiter=",", skiprows=1)
    X, truth = rows[:, :-1], rows[:, -1].astype(int)
    found = [method().fit_predict(X)[truth >= 0] for method in (WaveCluster, ShrinkingClustering)]
    return [f"{adjusted_rand_score(truth[truth >= 0], labels):z.2f}" for labels in found]


if __name__ == "__main__":
    paths = sorted(Path(os.environ["COTERIE_DATA"], "shapes").glob("*.csv.gz"))
    cells = [[path.name.removesuffix(".csv.gz"), *scores(path)] for path in paths]
    print(table("Set | WaveCluster | ShrinkingClustering", cells))
