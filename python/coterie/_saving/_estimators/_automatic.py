"""The saved fields of `AutoCluster`."""

from __future__ import annotations

from coterie._base import Estimator
from coterie._saving._automatic import plan_suits
from coterie._saving._estimators._shared import (
    DICT,
    LABELS,
    estimator,
    part,
)
from coterie._saving._forms import Either, Part, Size
from coterie.automatic import AutoCluster

AUTOMATIC = {
    "AutoCluster": estimator(
        AutoCluster,
        {
            "_projection": Either(None, part("AutoProjection", "d")),
            "_reader": part("AutoReader"),
            "_plan": part("AutoPlan"),
            "left_out_": DICT,
            "n_clusters_": Size("k"),
            "has_clusters_": bool,
            "estimator_": Either(None, Part(Estimator)),
            "reason_": str,
            **LABELS,
        },
        rules={"the plan suits the columns and the clusters": plan_suits},
    ),
}
