"""What a model is asked about each part of its rows, and the form of the answer."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np


class Form(NamedTuple):
    """What an answer looks like. A lazy result must say so before it is computed."""

    #: The name of its column in a table.
    name: str
    #: ``np.floating`` stands for the precision of an array.
    dtype: type[np.generic]
    #: Values for each row, or ``None`` for a single one.
    width: int | None = None


LABELS = Form("cluster", np.int32)
WIDE_LABELS = Form("cluster", np.int64)


@dataclass(frozen=True)
class Asking:
    """A call of a model's method on one part."""

    model: Any
    method: str
    options: dict[str, Any]

    def __call__(self, part: Any) -> Any:
        return getattr(self.model, self.method)(part.rows, **self.options)
