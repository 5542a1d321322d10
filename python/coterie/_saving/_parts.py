"""The saved fields of the objects that estimators hold. `_forms` explains the notation.

Throughout, n counts the fitted rows, d the columns and k the clusters.
"""

from __future__ import annotations

import datetime as dt
from typing import Any

import numpy as np

from coterie import _attributes, _core
from coterie._clock import Clock
from coterie._column import CODED_KINDS, NONZERO, NUMERIC_KINDS, Column
from coterie._dendrogram import Dendrogram
from coterie._labelled import LabelledRows
from coterie._metric import Gower, Minkowski
from coterie._mixed import Encoder
from coterie._saving._forms import ANY, Either, Form, Part, Same, Saved, Size, Sizes, Where, check
from coterie._space import _NAMES, Bound
from coterie._table import Schema
from coterie._types import Array, Encoded
from coterie.density._denclue import _Survey
from coterie.density._optics import _Steepness
from coterie.grid import _sting_index
from coterie.grid._sting import _Query
from coterie.grid._sting_results import DISTRIBUTIONS, Cells, Regions
from coterie.grid._wavecluster import Resolution
from coterie.hierarchy._birch_phases import Clusters
from coterie.hierarchy._cf_tree import CFTree, ClusterFeatures
from coterie.model._attributes import Attribute, Scale
from coterie.model._autoclass import Classification
from coterie.model._class_report import ClassAttribute
from coterie.model._classes import Classes
from coterie.model._concepts import Concepts
from coterie.pattern._biclusters import Biclusters, Lists


class _Labels(Form):
    """The names of d columns."""

    def check(self, value: Any, sizes: Sizes) -> None:
        check("O[d]", value, sizes)
        check(Where("a distinct name for each column", _are_distinct), value, sizes)


def _are_distinct(values: Any) -> bool:
    return len(set(values)) == len(values)


def is_linkage(matrix: Array) -> bool:
    """Whether the merges make one tree. The core's own check says what is wrong."""
    return np.array_equal(_core.checked_linkage(np.ascontiguousarray(matrix)), matrix)


def rows(count: str) -> Either:
    """Dense, sparse or mixed rows of d columns."""
    starts = "u8[_]" if count == "_" else f"u8[{count}+1]"
    sparse = starts, "u4[_] 0..d", "real[_]", Size("d")
    return Either(f"real[{count},d]", sparse, Part(Encoded, n=count))


NAMES = Same("names", Either(None, _Labels()))
POSITIVE = Where("a positive number", lambda value: isinstance(value, float) and value > 0)
SIGNED = Where("an integer", lambda value: type(value) is int and abs(value) < 2**63)
THREADS = Either(None, Where("an integer", lambda value: isinstance(value, int | np.integer)))
METRIC = Same(
    "metric",
    Either(set(_NAMES), (float, Either(None, [float, "d"])), [(str, float, float, float), "d"]),
)
SCHEMA = Part(Schema, "d names")
_LAYOUT = Part(_sting_index.Layout, "d names p")


def _levels_suit(column: Any) -> bool:
    levels = column.levels
    if column.kind in ("interval", "ratio") or column.is_empty:
        return len(levels) == 0
    if isinstance(levels, np.ndarray):
        return column.kind in NUMERIC_KINDS and len(levels) > 0 and (levels[1:] > levels[:-1]).all()
    return type(levels) is range or (type(levels) is list and _are_distinct(levels))


def _is_ascending(ends: Array, total: int) -> bool:
    return bool((np.diff(ends, prepend=0) >= 0).all() and ends[-1:].sum() == total)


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
            "name": Where("a name", lambda name: _are_distinct([name])),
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
    "Encoder": Saved(Encoder, {"schema": SCHEMA, "is_uniform": bool}),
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
        rules={
            "a table's metric comes with its columns": lambda f: (
                isinstance(f.metric, list) == (f.encoder is not None)
            )
        },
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
            "arrays": (
                POSITIVE,
                ("f8[d]", "f8[_]"),
                ("f8[_]", "f8[_]", "f8[c]", "f8[_]"),
                "u4[_]",
            ),
            "settings": (float, float, int),
        },
        caches=("_index",),
    ),
    "OpticsSteepness": Saved(
        _Steepness,
        {"xi": float, "min_samples": int, "min_cluster_size": int, "predecessor_correction": bool},
    ),
}

_STATISTICS = {
    "_layout": _LAYOUT,
    "count": "f8[n]",
    "_numbers": "f8[n,d-p,4]",
    "_types": f"u1[n,d-p] 0..{len(DISTRIBUTIONS)}",
}
_INDEX = {
    "layout": _LAYOUT,
    "typing": ([Either(None, int), "d"], float),
    "rows": "f8[n,d]",
    "weights": "f8[n]",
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
        export=lambda index: dict(zip(_INDEX, index.__reduce__()[1], strict=True)),
        restore=lambda fields: _sting_index._rebuilt(**fields),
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
    "StingCells": Saved(
        Cells,
        _STATISTICS | {"level": int, "coordinates": "i4[n,p]"},
        rules={"the cells are leaves": lambda f: f.level == f._layout.grid[2]},
    ),
    "StingRegions": Saved(
        Regions,
        _STATISTICS
        | {
            "density": float,
            "n_visited": int,
            "leaves": Part(Cells, "d p", n="m"),
            "_keys": "i8[m]",
            "leaf_region": "i4[m] 0..n",
            "leaf_share": "f8[m,2]",
            "_n_jobs": THREADS,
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
            "names": Either(None, "O[n]"),
        },
        rules={"the lists follow one another": lambda f: _is_ascending(f.ends, len(f.members))},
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
