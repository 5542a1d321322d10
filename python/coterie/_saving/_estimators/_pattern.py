"""The saved fields of the methods that find patterns."""

from __future__ import annotations

from coterie._saving._estimators._shared import (
    SOME_LABELS,
    estimator,
    part,
)
from coterie.pattern import (
    OPSM,
    ChengChurch,
    CoherentGeneClusters,
    ConstantBiclusters,
    MaPle,
    PhenotypeMiner,
)

_BICLUSTERS = {"biclusters_": part("Biclusters", "d")}

PATTERN = {
    "ChengChurch": estimator(ChengChurch, _BICLUSTERS | {"delta_": float}),
    "MaPle": estimator(MaPle, _BICLUSTERS),
    "ConstantBiclusters": estimator(ConstantBiclusters, _BICLUSTERS),
    "OPSM": estimator(OPSM, _BICLUSTERS | {"min_rows_": int, "min_columns_": int}),
    "CoherentGeneClusters": estimator(
        CoherentGeneClusters,
        {"biclusters_": part("Biclusters")},
        rules={
            "the samples divide the columns": lambda f: (
                f.n_features_in_ % f.biclusters_._columns.limit == 0
            )
        },
    ),
    "PhenotypeMiner": estimator(
        PhenotypeMiner,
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
            **SOME_LABELS,
            **_BICLUSTERS,
        },
    ),
}
