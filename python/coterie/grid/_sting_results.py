"""What a STING index answers with: cells and regions, as plain arrays."""

from __future__ import annotations

from typing import Any

import numpy as np

from coterie import _core, _input, _job, _parameters
from coterie._answers import LABELS, Asking
from coterie._engines import is_partitioned
from coterie._types import Array, StingCells, StingRegions, StingStatistics
from coterie.grid._sting_index import Layout

#: In the order of the core's numbers.
DISTRIBUTIONS = ("none", "normal", "uniform", "exponential")


class _Statistics:
    """Counts, and by attribute the statistics, of some cells or regions."""

    def __init__(self, layout: Layout, statistics: StingStatistics) -> None:
        self._layout = layout
        self.count, numbers, types = statistics
        shape = len(self.count), layout.width - len(layout.grid[0])
        self._numbers, self._types = numbers.reshape(*shape, 4), types.reshape(shape)

    def __len__(self) -> int:
        return len(self.count)

    def _by_attribute(self, table: Array) -> dict[Any, Array]:
        return dict(zip(self._layout.attributes, table.T, strict=True))

    @property
    def mean(self) -> dict[Any, Array]:
        """The means of each attribute."""
        return self._by_attribute(self._numbers[..., 0])

    @property
    def std(self) -> dict[Any, Array]:
        """The standard deviations of each attribute, as of a population."""
        return self._by_attribute(self._numbers[..., 1])

    @property
    def min(self) -> dict[Any, Array]:
        """The least values of each attribute."""
        return self._by_attribute(self._numbers[..., 2])

    @property
    def max(self) -> dict[Any, Array]:
        """The greatest values of each attribute."""
        return self._by_attribute(self._numbers[..., 3])

    @property
    def distribution(self) -> dict[Any, Array]:
        """The types of each attribute: "normal", "uniform", "exponential" or "none"."""
        return self._by_attribute(np.array(DISTRIBUTIONS)[self._types])


class Cells(_Statistics):
    """Occupied cells of one level, in the order of their coordinates.

    Attributes
    ----------
    level : int
        The root is level 0, and level ``i`` has ``2**i`` cells along each axis.
    coordinates : ndarray of shape (n_cells, n_axes)
        Each cell's place along each axis.
    low, high : ndarray of shape (n_cells, n_axes)
        Its corners.
    count : ndarray of shape (n_cells,)
        Its rows, or their total weight.
    mean, std, min, max, distribution : dict of ndarray of shape (n_cells,)
        By the attribute's column.
    """

    def __init__(self, layout: Layout, level: int, cells: StingCells) -> None:
        super().__init__(layout, cells[1])
        self.level = level
        self.coordinates = cells[0].view(np.int32).reshape(-1, len(layout.grid[0]))

    def __repr__(self) -> str:
        return f"<{len(self)} cells of level {self.level}>"

    @property
    def side(self) -> Array:
        """The length of a cell along each axis."""
        return np.array([(high - low) / 2**self.level for low, high in self._layout.grid[1]])

    @property
    def low(self) -> Array:
        """The lower corner of each cell."""
        corners: Array = np.array(self._layout.grid[1])[:, 0] + self.coordinates * self.side
        return corners

    @property
    def high(self) -> Array:
        """The upper corner of each cell."""
        corners: Array = self.low + self.side
        return corners


class Regions(_Statistics):
    """The answer to a query: regions, numbered in the order of their first leaves.

    Attributes
    ----------
    area, count : ndarray of shape (n_regions,)
    mean, std, min, max, distribution : dict of ndarray of shape (n_regions,)
        Pooled from the leaves, by the attribute's column.
    share : ndarray of shape (n_regions, 2)
        An interval for the share of each region's rows that meet the condition.
    leaves : Cells
        The leaves of all regions.
    leaf_region : ndarray of shape (n_leaves,)
    leaf_share : ndarray of shape (n_leaves, 2)
        The region of each, and its own interval.
    density : float
        The density that was asked for, or chosen.
    n_visited : int
        Cells that were tested, at all levels.
    """

    def __init__(self, layout: Layout, found: StingRegions, n_jobs: int | None) -> None:
        leaves, of_leaves, statistics, self.density, self.n_visited = found
        super().__init__(layout, statistics)
        self.leaves = Cells(layout, layout.grid[2], leaves)
        self._keys, self.leaf_region, self.leaf_share = of_leaves
        self._n_jobs = n_jobs

    def __repr__(self) -> str:
        return f"<{len(self)} regions of {len(self.leaves)} leaves>"

    @property
    def area(self) -> Array:
        """The length, area or volume of each region."""
        areas: Array = np.bincount(self.leaf_region) * self.leaves.side.prod()
        return areas

    @property
    def share(self) -> Array:
        """The intervals of each region's leaves, averaged by their counts."""
        ends = self.leaf_share.T * self.leaves.count
        return np.column_stack([np.bincount(self.leaf_region, end) / self.count for end in ends])

    def predict(self, X: Any, *, border: bool = False) -> Array:
        """The region that each row lies in, or -1.

        With `border`, a row in a leaf that only touches regions takes the nearest of them.
        """
        border = _parameters.switch("border", border)
        if is_partitioned(X):
            from coterie.distributed._open import open_partitions

            lazy: Array = open_partitions(X).answer(
                Asking(self, "predict", {"border": border}), LABELS
            )
            return lazy
        rows, _ = _input.numeric(X, self._layout.names)
        _input.check_width(rows.shape[1], self._layout.width, "STING")
        return self._label(rows, border, self._n_jobs)

    def _label(self, rows: Array, border: bool, n_jobs: int | None) -> Array:
        arguments = rows, self._layout.grid, (self._keys, self.leaf_region), border
        return _job.run(_core.sting_labels, arguments, n_jobs, self._layout.names)
