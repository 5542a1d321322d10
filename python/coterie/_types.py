"""Names for the types that pass between the layers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]

#: Row pointers, columns, values and width of a CSR matrix.
Sparse: TypeAlias = tuple[Array, Array, Array, int]


@dataclass(frozen=True, eq=False)
class Encoded:
    """The rows of a mixed table: column-major numbers, and codes of one byte or of four."""

    numbers: Array
    codes: Array

    def __len__(self) -> int:
        return len(self.codes)


#: A kind, a weight, and either the fitted range or 0 and the number of levels.
NativeColumn: TypeAlias = tuple[str, float, float, float]

#: A name, Minkowski's order and weights, a function of two rows, or the columns of a table.
NativeMetric: TypeAlias = (
    str | tuple[float, list[float] | None] | Callable[[Array, Array], float] | list[NativeColumn]
)

#: Data bound to a metric.
Space: TypeAlias = tuple[Array | Sparse | Encoded, NativeMetric]

#: The level counts, the numbers and codes of the centres, and the offsets, scales and gamma.
PrototypeModel: TypeAlias = tuple[
    list[int], tuple[Array, Array], tuple[list[float], list[float], float]
]

#: The given centres or else a rule, and the seed; (n_clusters, n_init, max_iter, tol); and gamma
#: and whether to standardize.
PrototypeSettings: TypeAlias = tuple[
    tuple[tuple[Array, Array] | None, str, int],
    tuple[int, int, int, float],
    tuple[float | None, bool],
]

#: The centres; the offsets, scales and gamma; labels, inertia, rounds, and the blank rows.
PrototypeFit: TypeAlias = tuple[
    tuple[Array, Array], tuple[list[float], list[float], float], Array, float, int, int
]

#: The means, deviations and weights of the numbers, and the frequencies in each column of words.
PrototypeSummary: TypeAlias = tuple[Array, Array, Array, list[Array]]

#: The clusters' means, the weights of those, counts of levels and sizes; the inertia; and the
#: greatest cost with its row.
PrototypeTally: TypeAlias = tuple[
    Array, Array, Array, Array, float, tuple[float, list[float], list[int]] | None
]

#: The level counts of the nominal columns, and the weight, blur and floor of each numeric one.
ConceptColumns: TypeAlias = tuple[list[int], list[tuple[float, float, float]]]

#: The numbers and the codes, flat and column after column, and the number of rows.
ConceptRows: TypeAlias = tuple[Array, Array, int]

#: ``n_jobs``, a function told of (stage, done, total), and the column names for errors.
Job: TypeAlias = tuple[int | None, Callable[[str, int, int], None] | None, Array | None]

#: Given centres, whether to use k-means++, the seed, and (n_clusters, n_init, max_iter, tol).
KMeansSettings: TypeAlias = tuple[Array | None, bool, int, tuple[int, int, int, float]]

#: Centres, labels, inertia and rounds.
KMeansFit: TypeAlias = tuple[Array, Array, float, int]

#: What rows add up to by nearest centre: totals, sizes, cost, and whether the rows are float32.
KMeansTally: TypeAlias = tuple[Array, Array, float, bool]

#: A row that could refill an empty cluster: squared distance, coordinates, cluster and copies.
FarRow: TypeAlias = tuple[float, list[float], int, int]

#: The members of the lists of rows and where each list ends; then the same for columns.
NativeBiclusters: TypeAlias = tuple[tuple[Array, Array], tuple[Array, Array]]

#: The covariance type, weights, means, and the roots of the precisions.
NativeMixture: TypeAlias = tuple[str, Array, Array, Array]

#: The sizes of a CF-tree's nodes; the features of the nodes, the entries, what is set aside and the
#: waiting rows; the threshold; and the counts of rows and of rebuilds.
BirchState: TypeAlias = tuple[Array, Array, Array, Array, Array, float, int, int]

#: The cells along each column, and whether corners touch; the wavelet and the levels; and the
#: threshold, the quantile and the least size of a cluster.
WaveSettings: TypeAlias = tuple[
    tuple[list[int] | None, bool], tuple[str, int], tuple[float | None, float | None, float | None]
]

#: The position columns, their bounds and the depth; and the same with any left to the rows.
StingGrid: TypeAlias = tuple[list[int], list[tuple[float, float]], int]
StingGridChoice: TypeAlias = tuple[list[int] | None, list[tuple[float, float]] | None, int | None]

#: The number of each column's type of distribution, if it is given, and the conflict limit.
StingTyping: TypeAlias = tuple[list[int | None], float]

#: Counts; the mean, deviation, minimum and maximum of each attribute; and the types. All are flat.
StingStatistics: TypeAlias = tuple[Array, Array, Array]

#: Coordinates and statistics.
StingCells: TypeAlias = tuple[Array, StingStatistics]

#: The leaves with their keys, regions and shares; the regions; the density; the cells visited.
StingRegions: TypeAlias = tuple[StingCells, tuple[Array, Array, Array], StingStatistics, float, int]

#: The least weight of a dense cell, the shortest move, ``max_iter`` and ``tol``.
ShrinkingRules: TypeAlias = tuple[float, float, int, float]

#: In quotes, because touching ``np.random`` imports it.
RandomState: TypeAlias = "int | np.random.RandomState | np.random.Generator | None"
