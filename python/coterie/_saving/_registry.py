"""Every class that a file can name, and the saved fields of the estimators.

The names are part of the format: a class keeps its name here when it is moved or renamed. A change
of fields or parameters needs a migration; see docs/saving.md. `_forms` explains the notation.
Throughout, n counts the fitted rows, d the columns and k the clusters.
"""

from __future__ import annotations

from typing import Any

import numpy as np

import coterie
from coterie import _input
from coterie._base import Estimator
from coterie._dendrogram import Dendrogram
from coterie._saving._automatic import AUTOMATIC_PARTS, plan_suits
from coterie._saving._forms import Either, Part, Saved, Size, Where
from coterie._saving._parts import (
    METRIC,
    NAMES,
    PARTS,
    POSITIVE,
    SCHEMA,
    is_linkage,
    rows,
)
from coterie._spaces import _space
from coterie._spaces._labelled import LabelledRows
from coterie.model._gaussians import FORMS, covariance_shape

_PARTS = PARTS | AUTOMATIC_PARTS


def _estimator(cls: type[Estimator], fields: dict[str, Any], **more: Any) -> Saved:
    return Saved(cls, {"n_features_in_": Size("d"), "_names": NAMES} | fields, **more)


def _part(name: str, shared: str = "", **renamed: str) -> Part:
    return Part(_PARTS[name].cls, shared, **renamed)


_LABELS = {"labels_": "int[n] -1..k"}
_SOME_LABELS = {"labels_": "int[n] -1..n"}
_BOUND = {"_bound": _part("Bound", "d names metric")}
_NEAREST = _BOUND | {"_rows": Part(LabelledRows, "d metric")}
_DICT = Where("a dict", lambda value: type(value) is dict)
_WEIGHTS = Either(None, "f8[n]")
_ENDS = [(float, float), "d"]
_RUN = _LABELS | {"inertia_": float, "n_iter_": int}
_CENTRES = _RUN | {"cluster_centers_": "real[k,d]", "_metric": {"euclidean", "cosine"}}
_VALUES = Either("cell[_,d]", Where("a sparse matrix", _input.is_sparse))


def _labels_below(rows: LabelledRows, count: int) -> bool:
    return bool(rows.labels.max(initial=-1) < count)


def _sample_is_among_rows(f: Any) -> bool:
    last = max(f.sample_indices_.max(initial=-1), f.outlier_indices_.max(initial=-1))
    return not hasattr(f, "labels_") or bool(last < len(f.labels_))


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
    **_RUN,
    **_BOUND,
}
_PROTOTYPES = _RUN | {
    "cluster_centers_": "cell[k,d]",
    "_schema": SCHEMA,
    "_model": (
        [int, "b"],
        ("f8[k,a]", "i4[k,b] -1..2147483647"),
        ([float, "a"], [float, "a"], float),
    ),
}
_PROTOTYPE_RULES = {"the centres suit the columns": _prototypes_suit}

_PARTITIONING = {
    "KMeans": _estimator(coterie.KMeans, _CENTRES, optional=("labels_",)),
    "MiniBatchKMeans": _estimator(
        coterie.MiniBatchKMeans,
        _CENTRES | {"_stream": ("f8[_] tame", "f8[_]", int, int), "n_steps_": int},
        optional=("labels_",),
        rules={
            "the centres have weights": lambda f: (
                (f._stream[1] >= 0) & (f._stream[1] < np.inf)
            ).all()
        },
    ),
    "BisectingKMeans": _estimator(
        coterie.BisectingKMeans,
        _CENTRES
        | {
            "splits_": "i4[k-1] 0..2*k-1",
            "node_inertias_": "f8[2*k-1]",
            "node_weights_": "f8[2*k-1]",
            "node_centers_": "real[2*k-1,d]",
        },
    ),
    "GeneticClustering": _estimator(
        coterie.GeneticClustering, _CENTRES | {"inertia_history_": "f8[_]"}
    ),
    "ConstrainedKMeans": _estimator(coterie.ConstrainedKMeans, _CENTRES),
    "KMedoids": _estimator(coterie.KMedoids, _MEDOIDS),
    "CLARA": _estimator(
        coterie.CLARA,
        _MEDOIDS | {"medoid_indices_": "i8[k] 0..9223372036854775807"},
        optional=("labels_",),
        rules={
            "the medoids are among the rows": lambda f: (
                not hasattr(f, "labels_") or (f.medoid_indices_ < len(f.labels_)).all()
            )
        },
    ),
    "CLARANS": _estimator(coterie.CLARANS, _MEDOIDS),
    "KModes": _estimator(
        coterie.KModes, _PROTOTYPES, optional=("labels_",), rules=_PROTOTYPE_RULES
    ),
    "KPrototypes": _estimator(
        coterie.KPrototypes,
        _PROTOTYPES | {"gamma_": float},
        optional=("labels_",),
        rules=_PROTOTYPE_RULES,
    ),
    "ObstacleKMedoids": _estimator(
        coterie.ObstacleKMedoids,
        _RUN
        | {
            "medoid_indices_": "i8[k] 0..n",
            "cluster_centers_": "real[k,d]",
            "distances_": "f8[n]",
            "_corners": "f8[c,2]",
            "_ends": "i8[_] 1..c+1",
        },
    ),
    "NearestNeighborClustering": _estimator(
        coterie.NearestNeighborClustering,
        {
            "labels_": "i4[n] 0..k",
            "neighbor_indices_": "i4[n] -1..n",
            "neighbor_distances_": "f8[n]",
            "n_clusters_": Size("k"),
            "_parts": [rows("_")],
            "_threshold": float,
            **_BOUND,
        },
        rules={
            "there is a row for each label": _parts_hold_every_row,
            "every cluster has a row": lambda f: f.n_clusters_ == f.labels_.max() + 1,
        },
    ),
}

_ROW_TREE = _LABELS | _NEAREST | {"dendrogram_": Part(Dendrogram, "n"), "n_clusters_": Size("k")}
_ROW_RULES = {"the rows have the labels": lambda f: _labels_below(f._rows, f.labels_.max() + 1)}
_FEATURES = "f8[_,d+2]"

_HIERARCHY = {
    "AgglomerativeClustering": _estimator(
        coterie.AgglomerativeClustering,
        _ROW_TREE | {"n_connected_components_": int},
        rules=_ROW_RULES,
    ),
    "DIANA": _estimator(
        coterie.DIANA, _ROW_TREE | {"divisive_coefficient_": float}, rules=_ROW_RULES
    ),
    "Birch": _estimator(
        coterie.Birch,
        {
            "_stream": ("u4[m]", "f8[m,d+2]", _FEATURES, _FEATURES, _FEATURES, float, int, int),
            "_clusters": _part("BirchClusters", "d k s"),
            "_knows_noise": bool,
            "tree_": _part("CFTree", "d s"),
            "threshold_": float,
            "n_rebuilds_": int,
            "subclusters_": _part("ClusterFeatures", "d", n="s"),
            "outliers_": _part("ClusterFeatures", "d"),
            "subcluster_centers_": "f8[s,d]",
            "subcluster_labels_": "i4[s] -1..k",
            "cluster_centers_": "f8[k,d]",
            "clusterer_": Either(None, Part(Estimator, "d")),
            "dendrogram_": Either(None, Part(Dendrogram, n="s")),
            **_LABELS,
        },
        optional=("labels_",),
    ),
    "CURE": _estimator(
        coterie.CURE,
        {
            "cluster_centers_": "real[k,d]",
            "representatives_": "real[r,d]",
            "representative_labels_": "i4[r] 0..k",
            "sample_indices_": "int[s] 0..9223372036854775807",
            "outlier_indices_": "int[_] 0..9223372036854775807",
            "dendrogram_": Part(Dendrogram, n="s"),
            **_LABELS,
        },
        optional=("labels_",),
        rules={"the sample is among the rows": _sample_is_among_rows},
    ),
    "Chameleon": _estimator(
        coterie.Chameleon,
        {
            "parts_": "i4[n] 0..p",
            "dendrogram_": Part(Dendrogram, n="p"),
            "merge_scores_": "f8[p-1]",
            "n_connected_components_": int,
            "n_neighbors_": int,
            **_SOME_LABELS,
            **_NEAREST,
        },
        rules=_ROW_RULES,
    ),
}

_DENSITY = {
    "DBSCAN": _estimator(
        coterie.DBSCAN,
        {
            "core_sample_indices_": "i8[_] 0..n",
            "eps_": float,
            "_cores": Part(LabelledRows, "d metric"),
            **_SOME_LABELS,
            **_BOUND,
        },
        rules={"the cores have the labels": lambda f: _labels_below(f._cores, f.labels_.max() + 1)},
    ),
    "HDBSCAN": _estimator(
        coterie.HDBSCAN,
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
            **_LABELS,
            **_BOUND,
        },
        optional=("centroids_", "medoids_"),
        rules={
            "the rows have the labels": lambda f: _labels_below(f._rows, len(f._reaches)),
            "the merges make a tree": lambda f: is_linkage(f._linkage),
        },
    ),
    "OPTICS": _estimator(
        coterie.OPTICS,
        {
            "cluster_hierarchy_": "i8[_,2] 0..n",
            "ordering_": "i8[n] 0..n",
            "predecessor_": "i8[n] -1..n",
            "reachability_": "f8[n]",
            "core_distances_": "f8[n]",
            "labels_": "i8[n] -1..k",
            "_noise": Size("k"),
            "_weights": _WEIGHTS,
            "_steepness": _part("OpticsSteepness"),
            "_max_eps": float,
            "_rows": Part(LabelledRows, "n d metric"),
            **_BOUND,
        },
        optional=("cluster_hierarchy_",),
        rules={
            "the rows have the labels": lambda f: _labels_below(f._rows, f._noise + 1),
            "the ordering has every row": lambda f: (np.bincount(f.ordering_) == 1).all(),
        },
    ),
    "DENCLUE": _estimator(
        coterie.DENCLUE,
        {
            "attractors_": "f8[a,d]",
            "attractor_densities_": "f8[a]",
            "attractor_labels_": "i4[a] -1..a",
            "attractor_indices_": "i4[n] -1..a",
            "labels_": "int[n] -1..a",
            "bandwidth_": POSITIVE,
            "noise_level_": float,
            "n_iter_": int,
            "_survey": _part("DenclueSurvey"),
            "_total_weight": POSITIVE,
        },
        rules={
            "the survey has the attractors": lambda f: (
                list(map(len, f._survey.arrays[1])) == [f.n_features_in_, f.attractors_.size]
            )
        },
    ),
    "ShrinkingClustering": _estimator(
        coterie.ShrinkingClustering,
        {
            "compactness_": "f8[k]",
            "cluster_scales_": "i8[k]",
            "n_cells_": "i8[_]",
            "n_iter_": int,
            "bounds_": "f8[d,2]",
            "_ends": _ENDS,
            "_nearest": Part(LabelledRows, "d"),
            **_LABELS,
        },
        rules={
            "the rows have the labels": lambda f: _labels_below(f._nearest, len(f.compactness_) + 1)
        },
    ),
}


def _subspaces_suit(f: Any) -> bool:
    (sizes, values), _, _ = f._found
    if f.n_clusters_ > len(sizes) or sum(sizes.ravel().tolist()) != len(values):
        return False
    # The columns, units and boxes of each cluster follow one another.
    limits = np.tile([f.n_features_in_, f.n_intervals_, f.n_intervals_], len(sizes))
    return bool((values < limits.repeat(sizes.ravel().astype(np.intp))).all())


_GRID = {
    "CLIQUE": _estimator(
        coterie.CLIQUE,
        {
            "_found": (("u8[c,3]", "u4[_]"), "f8[c]", "b1[c]"),
            "n_clusters_": Size("k"),
            "edges_": "f8[d,i+1] tame",
            "n_intervals_": Size("i"),
            "density_threshold_": float,
            **_LABELS,
        },
        rules={"the clusters lie within the grid": _subspaces_suit},
        caches=("_clusters",),
    ),
    "STING": _estimator(
        coterie.STING,
        {
            "_index": _part("StingIndex", "d names p"),
            "_clusters": _part("StingQuery"),
            "_border": bool,
            "_may_grow": bool,
            "bounds_": "f8[p,2]",
            "depth_": int,
            "labels_": "i4[_] -1..2147483647",
        },
        optional=("labels_",),
        caches=("_regions",),
    ),
    "WaveCluster": _estimator(
        coterie.WaveCluster,
        {
            "levels_": [_part("WaveResolution", "d"), "l"],
            "level_labels_": "i4[l,n] -1..2147483647",
            "labels_": "i4[n] -1..2147483647",
            "bounds_": "f8[d,2]",
            "n_cells_": "i8[d] 1..4294967296",
            "_wavelet": {"haar", "cdf22", "daubechies4"},
        },
        optional=("labels_", "level_labels_"),
    ),
}


def _classes_suit(f: Any) -> bool:
    _, normals, chances = f._native
    n_states = 1 + sum(each.n_states for each in f._attributes if each.n_states > 1)
    n_measured = sum(each.scale is not None for each in f._attributes)
    return (normals.shape[1], chances.shape[1]) == (n_measured, n_states) and all(
        (each.column.kind, len(each.column.levels)) == (column.kind, len(column.levels))
        for each, column in zip(f._attributes, f._schema.columns, strict=True)
    )


def _layers_suit(f: Any) -> bool:
    width = f.n_features_in_
    for groups, wins in zip(f.hidden_weights_, f._hidden_wins, strict=True):
        if [units.shape for units in groups] != [(len(each), width) for each in wins]:
            return False
        width = sum(map(len, groups))
    return bool(f.cluster_centers_.shape[1] == width)


def _covariances_suit(f: Any) -> bool:
    shapes = {each.shape for each in (f.covariances_, f.precisions_, f.precisions_cholesky_)}
    return shapes == {tuple(covariance_shape(f._form, *f.means_.shape))}


_CONCEPTS = _LABELS | {
    "_concepts": _part("Concepts", "d names n"),
    "_is_whole": bool,
    "n_clusters_": Size("k"),
    "acuity_": "f8[d]",
}
_CONCEPT_RULES = {
    "the cut has the clusters": lambda f: (
        max(label for _, label in f._concepts.cut) + 1 == f.n_clusters_
    )
}
_SPREADS = Either("f8[_]", "f8[_,_]", "f8[_,_,_]")

_MODEL = {
    "GaussianMixture": _estimator(
        coterie.GaussianMixture,
        {
            "_form": set(FORMS),
            "weights_": "f8[k]",
            "means_": "f8[k,d]",
            "covariances_": _SPREADS,
            "precisions_": _SPREADS,
            "precisions_cholesky_": _SPREADS,
            "converged_": bool,
            "n_iter_": int,
            "lower_bounds_": [float],
            "lower_bound_": float,
            **_LABELS,
        },
        optional=("labels_",),
        rules={"the covariances have the shape of their type": _covariances_suit},
    ),
    "AutoClass": _estimator(
        coterie.AutoClass,
        {
            "_schema": SCHEMA,
            "_attributes": [_part("ClassColumn"), "d"],
            "_whole": _part("Classes", "a s", k="1"),
            "_native": ("f8[k]", "f8[k,a,3]", "f8[k,s]"),
            "models_": [_part("Classification", "n a s")],
            "cluster_centers_": "O[k,d]",
            "class_influence_": "f8[k,d]",
            "attributes_": _DICT,
            "influence_": "f8[d]",
            "n_clusters_": Size("k"),
            "weights_": "f8[k]",
            "n_iter_": int,
            "log_evidence_": float,
            **_LABELS,
        },
        rules={"the classes suit the columns": _classes_suit},
    ),
    "COBWEB": _estimator(coterie.COBWEB, _CONCEPTS, rules=_CONCEPT_RULES),
    "CLASSIT": _estimator(coterie.CLASSIT, _CONCEPTS, rules=_CONCEPT_RULES),
    "SOM": _estimator(
        coterie.SOM,
        {
            "units_": "real[h,w,d]",
            "unit_positions_": "f8[h,w,2]",
            "u_matrix_": "real[h,w]",
            "hits_": "f8[h,w]",
            "unit_labels_": "int[h,w] 0..k",
            "cluster_centers_": "real[k,d]",
            "quantization_error_": float,
            "_hexagonal": bool,
            **_RUN,
        },
        optional=("labels_",),
    ),
    "CompetitiveLearning": _estimator(
        coterie.CompetitiveLearning,
        {
            "cluster_centers_": "f8[k,_]",
            "wins_": "f8[k]",
            "mean_error_": float,
            "hidden_weights_": [["f8[_,_]"], "l"],
            "_hidden_wins": [["f8[_]"], "l"],
            "_binary": bool,
            "_usual_weight": POSITIVE,
            **_RUN,
        },
        rules={"each layer takes the outputs of the one below": _layers_suit},
    ),
}

_BICLUSTERS = {"biclusters_": _part("Biclusters", "d")}

_PATTERN = {
    "ChengChurch": _estimator(coterie.ChengChurch, _BICLUSTERS | {"delta_": float}),
    "MaPle": _estimator(coterie.MaPle, _BICLUSTERS),
    "ConstantBiclusters": _estimator(coterie.ConstantBiclusters, _BICLUSTERS),
    "OPSM": _estimator(coterie.OPSM, _BICLUSTERS | {"min_rows_": int, "min_columns_": int}),
    "CoherentGeneClusters": _estimator(
        coterie.CoherentGeneClusters,
        {"biclusters_": _part("Biclusters")},
        rules={
            "the samples divide the columns": lambda f: (
                f.n_features_in_ % f.biclusters_._columns.limit == 0
            )
        },
    ),
    "PhenotypeMiner": _estimator(
        coterie.PhenotypeMiner,
        {
            "informative_genes_": "i8[g] 0..d",
            "gene_qualities_": "f8[g]",
            "_origin": "f8[g]",
            "_scales": "f8[g]",
            "_samples": "f8[n,g]",
            "quality_": float,
            "n_iter_": int,
            "partitions_": "i4[p,n] -1..n",
            "partition_qualities_": "f8[p]",
            **_SOME_LABELS,
            **_BICLUSTERS,
        },
    ),
}

_PREPROCESSING = {
    "Standardizer": _estimator(
        coterie.preprocessing.Standardizer,
        {
            "center_": "f8[s]",
            "scale_": "f8[s]",
            "scaled_columns_": "i8[s] 0..d",
            "_schema": Either(None, _part("Schema", d="s")),
        },
        rules={"the scaled columns are in order": lambda f: (np.diff(f.scaled_columns_) > 0).all()},
    ),
    "Shrinking": _estimator(
        coterie.preprocessing.Shrinking,
        {
            "movement_": "f8[r]",
            "n_iter_": Size("r"),
            "n_cells_": int,
            "bounds_": "f8[d,2]",
            "_ends": _ENDS,
            "_rules": (float, float, int, float),
            "_rounds": [("i4[_,d]", "f8[_]")],
        },
    ),
}

_AUTOMATIC = {
    "AutoCluster": _estimator(
        coterie.AutoCluster,
        {
            "_projection": Either(None, _part("AutoProjection", "d")),
            "_reader": _part("AutoReader"),
            "_plan": _part("AutoPlan"),
            "left_out_": _DICT,
            "n_clusters_": Size("k"),
            "has_clusters_": bool,
            "estimator_": Either(None, Part(Estimator)),
            "reason_": str,
            **_LABELS,
        },
        rules={"the plan suits the columns and the clusters": plan_suits},
    ),
}

REGISTRY = (
    _PARTS
    | _PARTITIONING
    | _HIERARCHY
    | _DENSITY
    | _GRID
    | _MODEL
    | _PATTERN
    | _AUTOMATIC
    | _PREPROCESSING
)
