"""The saved fields of the transformers."""

from __future__ import annotations

import numpy as np

from coterie._saving._estimators._shared import (
    ENDS,
    estimator,
    part,
)
from coterie._saving._forms import Either, Size
from coterie.preprocessing import Shrinking, Standardizer

PREPROCESSING = {
    "Standardizer": estimator(
        Standardizer,
        {
            "center_": "f8[s]",
            "scale_": "f8[s]",
            "scaled_columns_": "i8[s] 0..d",
            "_schema": Either(None, part("Schema", d="s")),
        },
        rules={"the scaled columns are in order": lambda f: (np.diff(f.scaled_columns_) > 0).all()},
    ),
    "Shrinking": estimator(
        Shrinking,
        {
            "movement_": "f8[r]",
            "n_iter_": Size("r"),
            "n_cells_": int,
            "bounds_": "f8[d,2]",
            "_ends": ENDS,
            "_rules": (float, float, int, float),
            "_rounds": [("i4[_,d]", "f8[_]")],
        },
    ),
}
