"""The saved fields of what `AutoCluster` holds. `_forms` explains the notation."""

from __future__ import annotations

from typing import Any

import numpy as np

from coterie._saving._forms import Either, Part, Saved, Size
from coterie._spaces._labelled import LabelledRows
from coterie._tables._table import Schema
from coterie.automatic._plan import Plan
from coterie.automatic._projection import Projection
from coterie.automatic._reading import Reader
from coterie.automatic._scaling import Globe, Scaling
from coterie.automatic._search import Rule
from coterie.model import AutoClass, GaussianMixture


def _every_part_has_a_cluster(f: Any) -> bool:
    if isinstance(f.parts, LabelledRows):
        return bool(f.parts.labels.min() >= 0 and f.parts.labels.max() < len(f.clusters))
    return len(f.parts.weights_) == len(f.clusters)


def plan_suits(f: Any) -> bool:
    """Whether the plan of an `AutoCluster` is for its columns and its clusters."""
    schema, plan = f._reader.schema, f._plan
    n_measured = int(np.isnan(plan.thresholds).sum())
    return (
        (len(plan.thresholds), len(plan.is_used))
        == (len(schema.numeric), schema.width - n_measured)
        and len(plan.scaling.knees) == n_measured
        and f._reader.width == (len(f._projection.origin) if f._projection else f.n_features_in_)
        and (plan.rule is None or bool(plan.rule.clusters.max() < f.n_clusters_))
    )


AUTOMATIC_PARTS = {
    "AutoReader": Saved(
        Reader,
        {"schema": Part(Schema, d="u"), "places": "i8[u] 0..w", "width": Size("w")},
        rules={"the columns are in order": lambda f: (np.diff(f.places) > 0).all()},
    ),
    "AutoProjection": Saved(Projection, {"axes": "f8[d,c]", "origin": "f8[c]"}),
    "AutoGlobe": Saved(Globe, {"places": [int, "2"], "axes": "f8[3,3]"}),
    "AutoScaling": Saved(
        Scaling,
        {
            "globe": Either(None, Part(Globe)),
            "knees": "f8[d]",
            "centres": "f8[d]",
            "units": "f8[d]",
            "lows": "f8[d]",
            "highs": "f8[d]",
            "is_shared": bool,
            "projection": Either(None, Part(Projection, "d")),
            "donors": Either(None, "f8[_,_]"),
        },
        rules={
            "the position is among the columns": lambda f: (
                f.globe is None or max(f.globe.places) < len(f.knees)
            )
        },
    ),
    "AutoRule": Saved(
        Rule,
        {
            "parts": Either(Part(GaussianMixture), Part(AutoClass), Part(LabelledRows)),
            "clusters": "int[p] -1..p",
            "evidence": [str],
        },
        rules={"every part has a cluster": _every_part_has_a_cluster},
    ),
    "AutoPlan": Saved(
        Plan,
        {
            "thresholds": "f8[_]",
            "is_used": "b1[_]",
            "scaling": Part(Scaling),
            "rule": Either(None, Part(Rule)),
        },
    ),
}
