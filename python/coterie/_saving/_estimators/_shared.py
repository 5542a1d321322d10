"""Fields and checks that several families have."""

from __future__ import annotations

from typing import Any

from coterie._base import Estimator
from coterie._saving._automatic import AUTOMATIC_PARTS
from coterie._saving._forms import Part, Saved, Size, Where
from coterie._saving._parts import NAMES, PARTS
from coterie._spaces._labelled import LabelledRows

_PARTS = PARTS | AUTOMATIC_PARTS


def estimator(cls: type[Estimator], fields: dict[str, Any], **more: Any) -> Saved:
    return Saved(cls, {"n_features_in_": Size("d"), "_names": NAMES} | fields, **more)


def part(name: str, shared: str = "", **renamed: str) -> Part:
    return Part(_PARTS[name].cls, shared, **renamed)


def labels_below(rows: LabelledRows, count: int) -> bool:
    return bool(rows.labels.max(initial=-1) < count)


LABELS = {"labels_": "int[n] -1..k"}
SOME_LABELS = {"labels_": "int[n] -1..n"}
BOUND = {"_bound": part("Bound", "d names metric")}
NEAREST = BOUND | {"_rows": Part(LabelledRows, "d metric")}
DICT = Where("a dict", lambda value: type(value) is dict)
ENDS = [(float, float), "d"]
RUN = LABELS | {"inertia_": float, "n_iter_": int}
