"""The saved fields of the objects that estimators hold. `_forms` explains the notation.

Throughout, n counts the fitted rows, d the columns and k the clusters.
"""

from __future__ import annotations

import datetime as dt
from collections.abc import Hashable
from typing import Any

import numpy as np

from coterie import _attributes, _core
from coterie._dendrogram import Dendrogram
from coterie._saving._forms import ANY, Both, Either, Part, Same, Saved, Size, Where, are_ends
from coterie._spaces._labelled import LabelledRows
from coterie._spaces._metric import Gower, Minkowski
from coterie._spaces._mixed import Encoder
from coterie._spaces._space import _NAMES, Bound
from coterie._tables._clock import Clock
from coterie._tables._column import CODED_KINDS, NONZERO, NUMERIC_KINDS, Column
from coterie._tables._table import Schema
from coterie._types import Array, Encoded
from coterie.density._denclue import _Survey
from coterie.density._optics import _Steepness
from coterie.grid import _sting_index
from coterie.grid._sting import _Query
from coterie.grid._wavecluster import Resolution
from coterie.hierarchy._birch_phases import Clusters
from coterie.hierarchy._cf_tree import CFTree, ClusterFeatures
from coterie.model._attributes import Attribute, Scale
from coterie.model._autoclass import Classification
from coterie.model._class_report import ClassAttribute
from coterie.model._classes import Classes
from coterie.model._concepts import Concepts
from coterie.pattern._biclusters import Biclusters, Lists


def _is_hashable(values: Any) -> bool:
    return all(isinstance(value, Hashable) for value in values)


def _are_distinct(values: Any) -> bool:
    return _is_hashable(values) and len(set(values)) == len(values)


def is_linkage(matrix: Array) -> bool:
    """Whether the merges make one tree. The core's own check says what is wrong."""
    return np.array_equal(_core.checked_linkage(np.ascontiguousarray(matrix)), matrix)


def rows(count: str) -> Either:
    """Dense, sparse or mixed rows of d columns."""
    starts = "u8[_]" if count == "_" else f"u8[{count}+1]"
    # SciPy, which shows such rows to the user, takes their starts on trust.
    sparse = Both(
        (starts, "u4[_] 0..d", "real[_]", Size("d")),
        Where("rows end to end", lambda x: x[0][0] == 0 and are_ends(x[0], len(x[1]))),
    )
    return Either(f"real[{count},d]", sparse, Part(Encoded, n=count))


NAMES = Same("names", Either(None, Both("O[d]", Where("distinct names", _are_distinct))))
POSITIVE = Where("a positive number", lambda value: isinstance(value, float) and value > 0)
SIGNED = Where("an integer", lambda value: type(value) is int and abs(value) < 2**63)
METRIC = Same(
    "metric",
    Either(set(_NAMES), (float, Either(None, [float, "d"])), [(str, float, float, float), "d"]),
)
SCHEMA = Part(Schema, "d names")


def _levels_suit(column: Any) -> bool:
    levels = column.levels
    if column.kind in ("interval", "ratio") or column.is_empty:
        return len(levels) == 0
    if isinstance(levels, np.ndarray):
        is_rising = len(levels) > 0 and bool((levels[1:] > levels[:-1]).all())
        return column.kind in NUMERIC_KINDS and is_rising
    return type(levels) is range or (type(levels) is list and _are_distinct(levels))


def _metric_suits(f: Any) -> bool:
    if f.encoder is None:
        return not isinstance(f.metric, list)
    return isinstance(f.metric, list) and all(
        kind == column.kind and (column.is_numeric or n_levels == len(column.levels))
        for (kind, _, _, n_levels), column in zip(f.metric, f.encoder.schema.columns, strict=True)
    )


def _is_uniform(columns: tuple[Column, ...]) -> bool:
    """Whether all have the same few whole numbers as levels."""
    levels = columns[0].levels
    is_run = 0 < len(levels) <= 128 and levels == list(range(levels[0], levels[0] + len(levels)))
    return is_run and abs(levels[0]) <= 2048 and all(each.levels == levels for each in columns)


_TABLES = {
    "Minkowski": Saved(Minkowski, {"p": ANY, "weights": ANY}),
    "Gower": Saved(Gower, {"types": ANY, "weights": ANY}),
    "Clock": Saved(
        Clock,
        {
            "form": {"date", "datetime", "time", "duration"},
            "zone": Either(None, Where("a zone", lambda zone: isinstance(zone, dt.tzinfo))),
            "origin": SIGNED,
        },
    ),
    "Column": Saved(
        Column,
        {
            "name": Where("a name", lambda name: _is_hashable([name])),
            "kind": {*NUMERIC_KINDS, *CODED_KINDS, NONZERO},
            "levels": Either((), "f8[_]", Where("levels", lambda x: type(x) in (list, range))),
            "clock": Either(None, Part(Clock)),
            "is_empty": bool,
        },
        rules={"the levels are distinct and suit the kind": _levels_suit},
    ),
    "Schema": Saved(
        Schema,
        {"columns": [Part(Column), "d"], "names": NAMES},
        rules={
            "the columns have the table's names": lambda f: (
                f.names is None or repr(list(f.names)) == repr([each.name for each in f.columns])
            )
        },
    ),
    "Encoder": Saved(
        Encoder,
        {"schema": SCHEMA, "is_uniform": bool},
        rules={
            "uniform columns share their levels": lambda f: (
                not f.is_uniform or _is_uniform(f.schema.columns)
            )
        },
    ),
    "Encoded": Saved(Encoded, {"numbers": "f8[n,_]", "codes": "code[n,_]"}),
    "Bound": Saved(
        Bound,
        {
            "metric": METRIC,
            "names": NAMES,
            "width": Size("d"),
            "encoder": Either(None, Part(Encoder, "d names")),
            "is_sparse": bool,
        },
        rules={"the metric is for these columns": _metric_suits},
    ),
    "LabelledRows": Saved(
        LabelledRows,
        {
            "rows": Either(None, (rows("n"), METRIC)),
            "labels": "i4[n] -1..2147483647",
            "radius": float,
        },
        caches=("_index",),
    ),
}

_HIERARCHIES = {
    "Dendrogram": Saved(
        Dendrogram,
        {"_matrix": "f8[n-1,4]", "names": Either(None, "O[n]"), "_sizes": Either(None, "f8[n]")},
        rules={"the merges make a tree": lambda f: is_linkage(f._matrix)},
    ),
    "ClusterFeatures": Saved(ClusterFeatures, {"values": "f8[n,d+2]"}),
    "CFTree": Saved(
        CFTree,
        {
            "sizes": "u4[m] 1..m+s+1",
            "nodes": Part(ClusterFeatures, "d", n="m"),
            "entries": Part(ClusterFeatures, "d", n="s"),
        },
        rules={
            "every node but the root has a parent": lambda f: (
                f.sizes.sum() == len(f.nodes) - 1 + len(f.entries)
            )
        },
    ),
    "BirchClusters": Saved(
        Clusters,
        {
            "subclusters": Part(ClusterFeatures, "d", n="s"),
            "outliers": Part(ClusterFeatures, "d"),
            "labels": "i4[s] -1..k",
            "centres": "f8[k,d]",
            "by_centre": bool,
            "reach": Either(None, "f8[k]"),
        },
    ),
}

_DENSITY = {
    "DenclueSurvey": Saved(
        _Survey,
        {
            "arrays": (POSITIVE, ["f8[_]", "2"], ["f8[_]", "4"], "u4[_]"),
            "settings": (float, float, int),
        },
        caches=("_index",),
    ),
    "OpticsSteepness": Saved(
        _Steepness,
        {"xi": float, "min_samples": int, "min_cluster_size": int, "predecessor_correction": bool},
    ),
}

_INDEX = {
    "layout": Part(_sting_index.Layout, "d names p"),
    "typing": ([Either(None, int), "d"], float),
    "rows": Either("f8[n,d]", ("f8[_,_]", "f8[_]")),
    "weights": Either("f8[n]", None),
}

_GRIDS = {
    "StingLayout": Saved(
        _sting_index.Layout,
        {"names": NAMES, "width": Size("d"), "grid": ([int, "p"], [(float, float), "p"], int)},
        rules={
            "the position is of distinct columns": lambda f: (
                _are_distinct(f.grid[0]) and max(f.grid[0]) < f.width
            )
        },
    ),
    "StingIndex": Saved(
        _sting_index.Index,
        _INDEX,
        rules={
            "rows have weights, and sums have none": lambda f: (
                isinstance(f.rows, tuple) == (f.weights is None)
            )
        },
        export=lambda index: dict(zip(_INDEX, index.__reduce__()[1], strict=True)),
        restore=lambda fields: _sting_index.rebuilt(**fields),
    ),
    "StingQuery": Saved(
        _Query,
        {
            "density": Either(None, float),
            "min_area": float,
            "diagonal": bool,
            "conditions": (),
            "share": float,
            "confidence": float,
            "start_level": int,
            "exact": bool,
        },
    ),
    "WaveResolution": Saved(
        Resolution,
        {"cells": "i4[n,d]", "values": "f8[n]", "labels": "i4[n] -1..n", "threshold": float},
    ),
}


def _concepts(fields: dict[str, Any]) -> Concepts:
    concepts = Concepts.__new__(Concepts)
    concepts.__setstate__(fields)
    return concepts


def _states_suit(f: Any) -> bool:
    if f.column.is_numeric:
        return f.values.dtype == float and np.array_equal(f.states, np.arange(len(f.states)))
    are_codes = f.values.dtype.kind == "i" and f.scale is None and f.widths is None
    return bool(are_codes and ((f.values >= 0) & (f.values < len(f.column.levels))).all())


_MODELS = {
    "Gauge": Saved(
        _attributes.Gauge,
        {
            "origin": float,
            "unit": POSITIVE,
            "spread": float,
            "sample": "f8[_]",
            "stride": int,
            "count": int,
            "measured_at": int,
        },
        rules={"the stride is positive": lambda f: f.stride > 0},
    ),
    "ConceptColumns": Saved(
        _attributes.Attributes,
        {
            "schema": SCHEMA,
            "wanted": [ANY, "d"],
            "has_codes": bool,
            "acuities": [Either(None, POSITIVE), "d"],
            "gauges": [Part(_attributes.Gauge), "d"],
        },
    ),
    "Concepts": Saved(
        Concepts,
        {
            "attributes": Part(_attributes.Attributes, "d names"),
            "arrays": ("int[c] -1..c", "int[c]", "f8[_]", "int[_]"),
            "leaves": "i8[n] 0..c",
            "reached": "i8[n] 0..c",
            "cut": "i8[_,2] 0..c",
        },
        export=Concepts.__getstate__,
        restore=_concepts,
    ),
    "ClassScale": Saved(
        Scale,
        {"centre": float, "spread": POSITIVE, "mean": float, "error": float, "takes_logs": bool},
    ),
    "ClassColumn": Saved(
        Attribute,
        {
            "column": Part(Column),
            "values": Either("f8[v]", "i8[v]"),
            "states": "i4[v] 0..v",
            "shares": "f8[v]",
            "scale": Either(None, Part(Scale)),
            "has_blanks": bool,
            "widths": Either(None, "f8[v]"),
        },
        rules={"the states suit the column": _states_suit},
    ),
    "Classes": Saved(
        Classes,
        {"weights": "f8[k]", "means": "f8[k,a]", "variances": "f8[k,a]", "chances": "f8[k,s]"},
    ),
    "Classification": Saved(
        Classification,
        {
            "n_clusters": Size("k"),
            "log_evidence": float,
            "n_iter": int,
            "labels": "i4[n] 0..k",
            "_classes": Part(Classes, "k a s"),
        },
    ),
    "ClassAttribute": Saved(
        ClassAttribute,
        {
            "levels": [ANY, "v"],
            "probabilities": "f8[k,v]",
            "measured": "f8[k]",
            "blank": "f8[k]",
            "mean": Either(None, "cell[k]"),
            "std": Either(None, "f8[k]"),
            "error": Either(None, float),
            "is_logarithmic": bool,
        },
    ),
}

_PATTERNS = {
    "BiclusterLists": Saved(
        Lists,
        {
            "members": "i4[m] 0..n",
            "ends": "i8[k]",
            "limit": Size("n"),
            "names": Either(None, Both("O[n]", Where("names", _is_hashable))),
        },
        rules={"the lists follow one another": lambda f: are_ends(f.ends, len(f.members))},
    ),
    "Biclusters": Saved(
        Biclusters,
        {
            "_rows": Part(Lists, "k m n"),
            "_columns": Part(Lists, "k", n="d"),
            "complete": bool,
            "scores": Either(None, "f8[k]"),
            "_inverted": Either(None, "b1[m]"),
        },
    ),
}

PARTS = _TABLES | _HIERARCHIES | _DENSITY | _GRIDS | _MODELS | _PATTERNS
