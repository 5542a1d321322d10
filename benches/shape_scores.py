"""Prints the adjusted Rand index on each set in `$COTERIE_DATA/shapes`, given only k.

Run it as `python -m benches.shape_scores`. Noise is clustered, but not scored; nor is the chain
that cure_t2_4k has as its smallest class.
"""

import os
from functools import partial
from pathlib import Path

import numpy as np

from coterie import CURE, Chameleon
from coterie.metrics import adjusted_rand_score

from .report import table

SEEDS = 10


def scores(path: Path) -> list[float]:
    """Chameleon's criteria, the first also with classic settings, and CURE's median and worst."""
    rows = np.loadtxt(path, delimiter=",", skiprows=1)
    X, truth = rows[:, :-1], rows[:, -1].astype(int)
    if path.name.startswith("cure_t2_4k"):
        truth[truth == np.bincount(truth[truth >= 0]).argmin()] = -1
    scored = truth >= 0
    k = len(set(truth[scored]))
    first, size = partial(Chameleon, k, criterion="chameleon"), max(5, len(X) // 40)
    models = [Chameleon(k), first(), first(n_neighbors=10, mutual=False, part_size=size, alpha=2)]
    fits = [*models, *(CURE(k, random_state=seed) for seed in range(SEEDS))]
    found = [adjusted_rand_score(truth[scored], model.fit(X).labels_[scored]) for model in fits]
    return [*found[:3], float(np.median(found[3:])), min(found[3:])]


if __name__ == "__main__":
    paths = sorted(Path(os.environ["COTERIE_DATA"], "shapes").glob("*.csv.gz"))
    results = {path.name.removesuffix(".csv.gz"): scores(path) for path in paths}
    results["Mean"] = np.mean(list(results.values()), axis=0).tolist()
    cells = [[name, *(f"{score:z.2f}" for score in row)] for name, row in results.items()]
    print(table("Set | Chameleon 2 | Chameleon | Classic | CURE, median | CURE, worst", cells))
