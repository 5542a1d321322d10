"""The saved fields of the hierarchical methods."""

from __future__ import annotations

from typing import Any

from coterie._base import Estimator
from coterie._dendrogram import Dendrogram
from coterie._saving._estimators._shared import (
    LABELS,
    NEAREST,
    SOME_LABELS,
    estimator,
    labels_below,
    part,
)
from coterie._saving._forms import Either, Part, Size
from coterie.hierarchy import CURE, DIANA, AgglomerativeClustering, Birch, Chameleon


def _sample_is_among_rows(f: Any) -> bool:
    last = max(f.sample_indices_.max(initial=-1), f.outlier_indices_.max(initial=-1))
    return not hasattr(f, "labels_") or bool(last < len(f.labels_))


_ROW_TREE = LABELS | NEAREST | {"dendrogram_": Part(Dendrogram, "n"), "n_clusters_": Size("k")}
_ROW_RULES = {"the rows have the labels": lambda f: labels_below(f._rows, f.labels_.max() + 1)}
_FEATURES = "f8[_,d+2]"

HIERARCHY = {
    "AgglomerativeClustering": estimator(
        AgglomerativeClustering,
        _ROW_TREE | {"n_connected_components_": int},
        rules=_ROW_RULES,
    ),
    "DIANA": estimator(DIANA, _ROW_TREE | {"divisive_coefficient_": float}, rules=_ROW_RULES),
    "Birch": estimator(
        Birch,
        {
            "_stream": ("u4[m]", "f8[m,d+2]", _FEATURES, _FEATURES, _FEATURES, float, int, int),
            "_clusters": part("BirchClusters", "d k s"),
            "_knows_noise": bool,
            "tree_": part("CFTree", "d s"),
            "threshold_": float,
            "n_rebuilds_": int,
            "subclusters_": part("ClusterFeatures", "d", n="s"),
            "outliers_": part("ClusterFeatures", "d"),
            "subcluster_centers_": "f8[s,d]",
            "subcluster_labels_": "i4[s] -1..k",
            "cluster_centers_": "f8[k,d]",
            "clusterer_": Either(None, Part(Estimator, "d")),
            "dendrogram_": Either(None, Part(Dendrogram, n="s")),
            **LABELS,
        },
        optional=("labels_",),
    ),
    "CURE": estimator(
        CURE,
        {
            "cluster_centers_": "real[k,d]",
            "representatives_": "real[r,d]",
            "representative_labels_": "i4[r] 0..k",
            "sample_indices_": "int[s] 0..9223372036854775807",
            "outlier_indices_": "int[_] 0..9223372036854775807",
            "dendrogram_": Part(Dendrogram, n="s"),
            **LABELS,
        },
        optional=("labels_",),
        rules={"the sample is among the rows": _sample_is_among_rows},
    ),
    "Chameleon": estimator(
        Chameleon,
        {
            "parts_": "i4[n] 0..p",
            "dendrogram_": Part(Dendrogram, n="p"),
            "merge_scores_": "f8[p-1]",
            "n_connected_components_": int,
            "n_neighbors_": int,
            **SOME_LABELS,
            **NEAREST,
        },
        rules=_ROW_RULES,
    ),
}
