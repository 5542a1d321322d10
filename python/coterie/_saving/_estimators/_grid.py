"""The saved fields of the grid methods."""

from __future__ import annotations

from typing import Any

import numpy as np

from coterie._saving._estimators._shared import (
    LABELS,
    estimator,
    part,
)
from coterie._saving._forms import Size
from coterie.grid import CLIQUE, STING, WaveCluster


def _subspaces_suit(f: Any) -> bool:
    (sizes, values), _, _ = f._found
    if f.n_clusters_ > len(sizes) or sum(sizes.ravel().tolist()) != len(values):
        return False
    # The columns, units and boxes of each cluster follow one another.
    limits = np.tile([f.n_features_in_, f.n_intervals_, f.n_intervals_], len(sizes))
    return bool((values < limits.repeat(sizes.ravel().astype(np.intp))).all())


GRID = {
    "CLIQUE": estimator(
        CLIQUE,
        {
            "_found": (("u8[c,3]", "u4[_]"), "f8[c]", "b1[c]"),
            "n_clusters_": Size("k"),
            "edges_": "f8[d,i+1] tame",
            "n_intervals_": Size("i"),
            "density_threshold_": float,
            **LABELS,
        },
        rules={"the clusters lie within the grid": _subspaces_suit},
        caches=("_clusters",),
    ),
    "STING": estimator(
        STING,
        {
            "_index": part("StingIndex", "d names p"),
            "_clusters": part("StingQuery"),
            "_border": bool,
            "_may_grow": bool,
            "bounds_": "f8[p,2]",
            "depth_": int,
            "labels_": "i4[_] -1..2147483647",
        },
        optional=("labels_",),
        caches=("_regions",),
    ),
    "WaveCluster": estimator(
        WaveCluster,
        {
            "levels_": [part("WaveResolution", "d"), "l"],
            "level_labels_": "i4[l,n] -1..2147483647",
            "labels_": "i4[n] -1..2147483647",
            "bounds_": "f8[d,2]",
            "n_cells_": "i8[d] 1..4294967296",
            "_wavelet": {"haar", "cdf22", "daubechies4"},
        },
        optional=("labels_", "level_labels_"),
    ),
}
