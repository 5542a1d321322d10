"""Prints the scores of OPTICS on `$COTERIE_DATA/tables/pendigits`, before and after `Shrinking`.

Run it as `python -m benches.shrinking_scores`. In an adjusted Rand index, all noise is one group.
"""

import numpy as np
from sklearn.cluster import OPTICS, cluster_optics_dbscan

from coterie.metrics import adjusted_rand_score, silhouette_score
from coterie.preprocessing import Shrinking

from . import data
from .report import table


def describe(truth: data.Array, labels: data.Array) -> str:
    score, noise = adjusted_rand_score(truth, labels), np.mean(labels < 0)
    count = labels.max() + 1
    return f"{score:.2f} ({count} cluster{'s' * int(count != 1)}, {noise:.0%} noise)"


def scores(X: data.Array, truth: data.Array) -> list[str]:
    """The digits' silhouette, the clusters by xi, and the best of 60 cuts by the true digits."""
    model = OPTICS(min_samples=20, min_cluster_size=0.02).fit(X)
    plot = {
        "reachability": model.reachability_,
        "core_distances": model.core_distances_,
        "ordering": model.ordering_,
    }
    cuts = (cluster_optics_dbscan(**plot, eps=eps) for eps in range(1, 61))
    best = max(cuts, key=lambda labels: adjusted_rand_score(truth, labels))
    found = [describe(truth, labels) for labels in (model.labels_, best)]
    return [f"{silhouette_score(X, truth):.2f}", *found]


if __name__ == "__main__":
    rows = data.real("tables/pendigits", 17)
    X, truth = rows[:, :-1], rows[:, -1].astype(int)
    cells = [["As they are", *scores(X, truth)]]
    for model in (Shrinking(), Shrinking(4), Shrinking(10)):
        cells.append([f"`{model}`", *scores(model.fit_transform(X), truth)])
    print(table("Rows | Silhouette of the digits | By xi | At the best `eps`", cells))
