"""The saved fields of the methods that fit a model."""

from __future__ import annotations

from typing import Any

from coterie._saving._estimators._shared import (
    DICT,
    LABELS,
    RUN,
    estimator,
    part,
)
from coterie._saving._forms import Either, Size
from coterie._saving._parts import POSITIVE, SCHEMA
from coterie.model import CLASSIT, COBWEB, SOM, AutoClass, CompetitiveLearning, GaussianMixture
from coterie.model._gaussians import FORMS, covariance_shape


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


_CONCEPTS = LABELS | {
    "_concepts": part("Concepts", "d names n"),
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

MODEL = {
    "GaussianMixture": estimator(
        GaussianMixture,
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
            **LABELS,
        },
        optional=("labels_",),
        rules={"the covariances have the shape of their type": _covariances_suit},
    ),
    "AutoClass": estimator(
        AutoClass,
        {
            "_schema": SCHEMA,
            "_attributes": [part("ClassColumn"), "d"],
            "_whole": part("Classes", "a s", k="1"),
            "_native": ("f8[k]", "f8[k,a,3]", "f8[k,s]"),
            "models_": [part("Classification", "n a s")],
            "cluster_centers_": "O[k,d]",
            "class_influence_": "f8[k,d]",
            "attributes_": DICT,
            "influence_": "f8[d]",
            "n_clusters_": Size("k"),
            "weights_": "f8[k]",
            "n_iter_": int,
            "log_evidence_": float,
            **LABELS,
        },
        rules={"the classes suit the columns": _classes_suit},
    ),
    "COBWEB": estimator(COBWEB, _CONCEPTS, rules=_CONCEPT_RULES),
    "CLASSIT": estimator(CLASSIT, _CONCEPTS, rules=_CONCEPT_RULES),
    "SOM": estimator(
        SOM,
        {
            "units_": "real[h,w,d]",
            "unit_positions_": "f8[h,w,2]",
            "u_matrix_": "real[h,w]",
            "hits_": "f8[h,w]",
            "unit_labels_": "int[h,w] 0..k",
            "cluster_centers_": "real[k,d]",
            "quantization_error_": float,
            "_hexagonal": bool,
            **RUN,
        },
        optional=("labels_",),
    ),
    "CompetitiveLearning": estimator(
        CompetitiveLearning,
        {
            "cluster_centers_": "f8[k,_]",
            "wins_": "f8[k]",
            "mean_error_": float,
            "hidden_weights_": [["f8[_,_]"], "l"],
            "_hidden_wins": [["f8[_]"], "l"],
            "_binary": bool,
            "_usual_weight": POSITIVE,
            **RUN,
        },
        rules={"each layer takes the outputs of the one below": _layers_suit},
    ),
}
