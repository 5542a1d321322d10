"""The saved fields of the partitioning and the constrained methods."""

from __future__ import annotations

from typing import Any

import numpy as np

from coterie import _input
from coterie._saving._estimators._shared import (
    BOUND,
    RUN,
    estimator,
)
from coterie._saving._forms import Either, Size, Where
from coterie._saving._parts import METRIC, SCHEMA, rows
from coterie._spaces import _space
from coterie.constrained import ConstrainedKMeans, ObstacleKMedoids
from coterie.partitioning import (
    CLARA,
    CLARANS,
    BisectingKMeans,
    GeneticClustering,
    KMeans,
    KMedoids,
    KModes,
    KPrototypes,
    MiniBatchKMeans,
    NearestNeighborClustering,
)

_CENTRES = RUN | {"cluster_centers_": "real[k,d]", "_metric": {"euclidean", "cosine"}}


def _prototypes_suit(f: Any) -> bool:
    levels = [len(column.levels) for column in f._schema.coded]
    counts, (numbers, codes), _ = f._model
    fits = counts == levels and numbers.shape[1] == len(f._schema.numeric)
    return fits and bool((codes < levels).all())


def _parts_hold_every_row(f: Any) -> bool:
    total = sum(_space.n_rows((part, "")) for part in f._parts)
    return total == (0 if f._bound.is_precomputed else len(f.labels_))


_MEDOIDS = {
    "medoid_indices_": "i8[k] 0..n",
    "cluster_centers_": Either("cell[k,d]", "f8[k,0]", Where("a sparse matrix", _input.is_sparse)),
    "_medoids": Either("u4[k] 0..d", (rows("k"), METRIC)),
    **RUN,
    **BOUND,
}
_PROTOTYPES = RUN | {
    "cluster_centers_": "cell[k,d]",
    "_schema": SCHEMA,
    "_model": (
        [int, "b"],
        ("f8[k,a]", "i4[k,b] -1..2147483647"),
        ([float, "a"], [float, "a"], float),
    ),
}
_PROTOTYPE_RULES = {"the centres suit the columns": _prototypes_suit}

PARTITIONING = {
    "KMeans": estimator(KMeans, _CENTRES, optional=("labels_",)),
    "MiniBatchKMeans": estimator(
        MiniBatchKMeans,
        _CENTRES | {"_stream": ("f8[_] tame", "f8[_]", int, int), "n_steps_": int},
        optional=("labels_",),
        rules={
            "the centres have weights": lambda f: (
                (f._stream[1] >= 0) & (f._stream[1] < np.inf)
            ).all()
        },
    ),
    "BisectingKMeans": estimator(
        BisectingKMeans,
        _CENTRES
        | {
            "splits_": "i4[k-1] 0..2*k-1",
            "node_inertias_": "f8[2*k-1]",
            "node_weights_": "f8[2*k-1]",
            "node_centers_": "real[2*k-1,d]",
        },
    ),
    "GeneticClustering": estimator(GeneticClustering, _CENTRES | {"inertia_history_": "f8[_]"}),
    "ConstrainedKMeans": estimator(ConstrainedKMeans, _CENTRES),
    "KMedoids": estimator(KMedoids, _MEDOIDS),
    "CLARA": estimator(
        CLARA,
        _MEDOIDS | {"medoid_indices_": "i8[k] 0..9223372036854775807"},
        optional=("labels_",),
        rules={
            "the medoids are among the rows": lambda f: (
                not hasattr(f, "labels_") or (f.medoid_indices_ < len(f.labels_)).all()
            )
        },
    ),
    "CLARANS": estimator(CLARANS, _MEDOIDS),
    "KModes": estimator(KModes, _PROTOTYPES, optional=("labels_",), rules=_PROTOTYPE_RULES),
    "KPrototypes": estimator(
        KPrototypes,
        _PROTOTYPES | {"gamma_": float},
        optional=("labels_",),
        rules=_PROTOTYPE_RULES,
    ),
    "ObstacleKMedoids": estimator(
        ObstacleKMedoids,
        RUN
        | {
            "medoid_indices_": "i8[k] 0..n",
            "cluster_centers_": "real[k,d]",
            "distances_": "f8[n]",
            "_corners": "f8[c,2]",
            "_ends": "i8[_] 1..c+1",
        },
    ),
    "NearestNeighborClustering": estimator(
        NearestNeighborClustering,
        {
            "labels_": "i4[n] 0..k",
            "neighbor_indices_": "i4[n] -1..n",
            "neighbor_distances_": "f8[n]",
            "n_clusters_": Size("k"),
            "_parts": [rows("_")],
            "_threshold": float,
            **BOUND,
        },
        rules={
            "there is a row for each label": _parts_hold_every_row,
            "every cluster has a row": lambda f: f.n_clusters_ == f.labels_.max() + 1,
        },
    ),
}
