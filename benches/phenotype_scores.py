"""Prints how well PhenotypeMiner and k-means, at their defaults, recover known phenotypes.

Run it as `python -m benches.phenotype_scores`, with `$COTERIE_DATA/genes/golub_38.csv.gz`. The
labels serve only to score.
"""

from functools import partial

import numpy as np
import pandas as pd
from sklearn.metrics import rand_score

from coterie import KMeans, PhenotypeMiner
from coterie.metrics import adjusted_rand_score

from .data import real_path
from .report import table
from .test_phenotypes import planted

SEEDS = range(10)
METHODS = {
    "mutual": partial(PhenotypeMiner, algorithm="mutual"),
    "heuristic": partial(PhenotypeMiner, algorithm="heuristic"),
    "k-means, `n_init=20`": partial(KMeans, n_init=20),
}
PLANTED = [(30, 500, 2), (45, 500, 3), (40, 3000, 2)]


def recovered(method, n_samples, n_genes, k):
    tables = (planted(n_samples, n_genes, k, seed=seed) for seed in SEEDS)
    fits = ((method(k, random_state=0).fit_predict(X), truth) for X, truth in tables)
    return f"{sum(rand_score(*pair) == 1 for pair in fits)} of {len(SEEDS)}"


def on_golub(method, X, truth):
    fits = [method(2, random_state=seed).fit(X) for seed in SEEDS]
    scores = [
        [score(truth, fit.labels_) for fit in fits] for score in (rand_score, adjusted_rand_score)
    ]
    return [f"{np.mean(each):z.2f} ({min(each):z.2f} to {max(each):z.2f})" for each in scores]


if __name__ == "__main__":
    X = pd.read_csv(real_path("genes/golub_38"))
    truth = pd.factorize(X.pop("label"))[0]
    cells = [
        [name, *(recovered(method, *shape) for shape in PLANTED), *on_golub(method, X, truth)]
        for name, method in METHODS.items()
    ]
    shapes = " | ".join(f"{n} x {genes}, k={k}" for n, genes, k in PLANTED)
    print(table(f"Method | {shapes} | golub_38, Rand | golub_38, adjusted Rand", cells))
