"""The saved fields of the density methods."""

from __future__ import annotations

import numpy as np

from coterie import _input
from coterie._saving._estimators._shared import (
    BOUND,
    ENDS,
    LABELS,
    SOME_LABELS,
    estimator,
    labels_below,
    part,
)
from coterie._saving._forms import Either, Part, Size, Where
from coterie._saving._parts import POSITIVE, is_linkage
from coterie._spaces._labelled import LabelledRows
from coterie.density import DBSCAN, DENCLUE, HDBSCAN, OPTICS, ShrinkingClustering

_WEIGHTS = Either(None, "f8[n]")
_VALUES = Either("cell[_,d]", Where("a sparse matrix", _input.is_sparse))

DENSITY = {
    "DBSCAN": estimator(
        DBSCAN,
        {
            "core_sample_indices_": "i8[_] 0..n",
            "eps_": float,
            "_cores": Part(LabelledRows, "d metric"),
            **SOME_LABELS,
            **BOUND,
        },
        rules={"the cores have the labels": lambda f: labels_below(f._cores, f.labels_.max() + 1)},
    ),
    "HDBSCAN": estimator(
        HDBSCAN,
        {
            "probabilities_": "f8[n]",
            "outlier_scores_": "f8[n]",
            "core_distances_": "f8[n]",
            "selected_clusters_": "i8[k] 0..n+c",
            "centroids_": "real[k,d]",
            "medoids_": _VALUES,
            "_linkage": "f8[n-1,4]",
            "_condensed": ("i4[c] -1..c", "f8[c]", "f8[c]", "i4[n] 0..c", "f8[n]"),
            "_weights": _WEIGHTS,
            "_reaches": "f8[k+1]",
            "_min_samples": int,
            "_alpha": POSITIVE,
            "_rows": Part(LabelledRows, "n d metric"),
            **LABELS,
            **BOUND,
        },
        optional=("centroids_", "medoids_"),
        rules={
            "the rows have the labels": lambda f: labels_below(f._rows, len(f._reaches)),
            "the merges make a tree": lambda f: is_linkage(f._linkage),
        },
    ),
    "OPTICS": estimator(
        OPTICS,
        {
            "cluster_hierarchy_": "i8[_,2] 0..n",
            "ordering_": "i8[n] 0..n",
            "predecessor_": "i8[n] -1..n",
            "reachability_": "f8[n]",
            "core_distances_": "f8[n]",
            "labels_": "i8[n] -1..k",
            "_noise": Size("k"),
            "_weights": _WEIGHTS,
            "_steepness": part("OpticsSteepness"),
            "_max_eps": float,
            "_rows": Part(LabelledRows, "n d metric"),
            **BOUND,
        },
        optional=("cluster_hierarchy_",),
        rules={
            "the rows have the labels": lambda f: labels_below(f._rows, f._noise + 1),
            "the ordering has every row": lambda f: (np.bincount(f.ordering_) == 1).all(),
        },
    ),
    "DENCLUE": estimator(
        DENCLUE,
        {
            "attractors_": "f8[a,d]",
            "attractor_densities_": "f8[a]",
            "attractor_labels_": "i4[a] -1..a",
            "attractor_indices_": "i4[n] -1..a",
            "labels_": "int[n] -1..a",
            "bandwidth_": POSITIVE,
            "noise_level_": float,
            "n_iter_": int,
            "_survey": part("DenclueSurvey"),
            "_total_weight": POSITIVE,
        },
        rules={
            "the survey has the attractors": lambda f: (
                list(map(len, f._survey.arrays[1])) == [f.n_features_in_, f.attractors_.size]
            )
        },
    ),
    "ShrinkingClustering": estimator(
        ShrinkingClustering,
        {
            "compactness_": "f8[k]",
            "cluster_scales_": "i8[k]",
            "n_cells_": "i8[_]",
            "n_iter_": int,
            "bounds_": "f8[d,2]",
            "_ends": ENDS,
            "_nearest": Part(LabelledRows, "d"),
            **LABELS,
        },
        rules={
            "the rows have the labels": lambda f: labels_below(f._nearest, len(f.compactness_) + 1)
        },
    ),
}
