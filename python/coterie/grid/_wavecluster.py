"""WaveCluster."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from coterie import _box, _core, _input, _parameters, _wild
from coterie._base import Clusterer
from coterie._engines import is_partitioned
from coterie._predictions import by_partition
from coterie._types import Array, WaveSettings

if TYPE_CHECKING:
    from coterie.distributed._partitions import Partitions


@dataclass(frozen=True, eq=False)
class Resolution:
    """One level of a wavelet transform: its stored cells, in lexicographic order."""

    #: The coordinates of each cell. A filter's tails reach beyond the grid, so some are negative.
    cells: Array
    #: The transformed weight of each cell.
    values: Array
    #: The cluster of each cell, or -1.
    labels: Array
    #: The value that significant cells exceed.
    threshold: float


class WaveCluster(Clusterer):
    """Clusters of any shape among many rows of few columns, at several resolutions.

    Rows are counted in cells. A wavelet's low-pass filter smooths the counts and halves the grid,
    and touching cells above a threshold make a cluster. Time is linear in the rows.

    Parameters
    ----------
    n_cells : int, sequence or dict of int, or "auto", default="auto"
        Cells along each column, before the transform. "auto" takes about ``3 * n ** (1 / d)`` for
        n distinct rows and d columns, a third more for the longer filters, and from 8 to 1024.
    wavelet : {"haar", "cdf22", "daubechies4"}, default="haar"
        The filter. "cdf22" sharpens borders where cells hold many rows, and "daubechies4" bridges
        small gaps. Only "haar" suits more than about 8 columns.
    n_levels : int, default=1
        How often the grid is halved. Each level gives a clustering.
    threshold : float or "auto", default="auto"
        The transformed weight that a significant cell exceeds. "auto" takes 0.15 of the mean
        positive value, or the level of the background noise if that is higher.
    quantile : float, optional
        Instead of `threshold`, this quantile of the positive values at each level.
    adjacency : {"full", "face"}, default="full"
        Whether cells touch by as little as a corner, or only by a face.
    min_cluster_size : float or "auto", default="auto"
        The least rows, or weight, of a cluster. "auto" is a quarter of the root of the total.
    bounds : sequence or dict of (low, high), optional
        The range that the cells divide in each column; by default that of the rows, without wild
        values. Rows outside it are not counted.
    n_jobs : int, optional
        Threads; by default every core. The result does not depend on it.
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The cluster of each row at the last level, numbered by first cell, or -1 for noise.
    level_labels_ : ndarray of shape (n_levels, n_samples)
        The same at each level, from fine to coarse. After a fit on partitions, use
        ``predict(X, level)``.
    levels_ : list of Resolution
        The transformed grid at each level: ``cells``, ``values``, ``labels`` and ``threshold``.
    n_cells_ : ndarray of shape (n_features,)
        The cells along each column; 1 for a constant one.
    bounds_ : ndarray of shape (n_features, 2)
        The range that they divide.

    Examples
    --------
    >>> from coterie import WaveCluster
    >>> X = [[0], [1], [2], [3], [8], [9], [10], [11], [31]]
    >>> model = WaveCluster(16, n_levels=2, min_cluster_size=2).fit(X)
    >>> model.level_labels_.tolist()
    [[0, 0, 0, 0, 1, 1, 1, 1, -1], [0, 0, 0, 0, 0, 0, 0, 0, -1]]
    >>> model.predict([[9.5], [20]], level=1).tolist()
    [1, -1]
    """

    def __init__(
        self,
        n_cells: int | Collection[Any] | str = "auto",
        *,
        wavelet: str = "haar",
        n_levels: int = 1,
        threshold: float | str = "auto",
        quantile: float | None = None,
        adjacency: str = "full",
        min_cluster_size: float | str = "auto",
        bounds: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_cells = n_cells
        self.wavelet = wavelet
        self.n_levels = n_levels
        self.threshold = threshold
        self.quantile = quantile
        self.adjacency = adjacency
        self.min_cluster_size = min_cluster_size
        self.bounds = bounds
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: object = None, sample_weight: Any = None) -> Self:
        """Finds the clusters of the rows of `X`, each counted `sample_weight` times."""
        if is_partitioned(X):
            self._fit_partitions(X, sample_weight)
            if isinstance(X, np.ndarray):
                finer = [self.predict(X, level) for level in range(1, len(self.levels_))]
                self.level_labels_ = np.stack([*finer, self.labels_])
            return self
        rows, names = _input.numeric(X)
        _input.warn_if_distances(rows)
        weights, width = _input.weights(sample_weight, len(rows)), rows.shape[1]
        bounds, settings = _box.ends(self.bounds, names, width), self._settings(names, width)

        fit = self._run(_core.wavecluster, rows, weights, bounds, settings, names=names)
        if bounds is None and (box := _wild.box_without(rows, weights, fit[2], settings[2][2])):
            fit = self._run(_core.wavecluster, rows, weights, box, settings, names=names)
        self.level_labels_, self.labels_ = fit[0], fit[0][-1]
        self._keep(fit[1], fit[2:], settings[1][0], names)
        return self

    def _fit_parts(self, data: Partitions) -> None:
        from coterie.grid import _parts

        if not (is_given := self.bounds is not None and not _box.is_auto("n_cells", self.n_cells)):
            data.require_passes("WaveCluster", "give both bounds and n_cells, for one pass")
        width, names = data.columns()
        box, settings = _box.ends(self.bounds, names, width), self._settings(names, width)
        # The parameters are checked before any row is read.
        self._apply(_core.wavecluster_sides, box or [(0.0, 0.0)] * width, (1, 1), settings)
        rows, kept = data.numeric(), (1, 1)
        with nullcontext(rows) if is_given else rows.kept() as rows:
            if box is None or not is_given:
                box, kept = _parts.lay_out(rows, names, box, settings[2][2])
            grid = box, self._apply(_core.wavecluster_sides, box, kept, settings)
            counts = _parts.count(rows, names, grid)
        levels = self._apply(_core.wavecluster_resolve, counts, grid, settings)
        vars(self).pop("level_labels_", None)
        self._keep(levels, grid, settings[1][0], names)

    def _keep(
        self, levels: list[Any], grid: tuple[Any, Any], wavelet: str, names: Array | None
    ) -> None:
        self.levels_ = [Resolution(*level) for level in levels]
        self.bounds_, self.n_cells_, self._wavelet = np.array(grid[0]), np.array(grid[1]), wavelet
        self._remember_columns(len(self.n_cells_), names)

    @by_partition()
    def predict(self, X: Any, level: int | None = None) -> Array:
        """The cluster of each row's cell, or -1, at a level from 1; by default at the last."""
        rows, last = self._new_rows(X), len(self.levels_)
        level = last if level is None else _parameters.count("level", level)
        if level > last:
            raise ValueError(f"level is {level}, but the model was fitted with n_levels={last}")
        grid = [(low, high) for low, high in self.bounds_.tolist()], self.n_cells_.tolist()
        at = self.levels_[level - 1]
        fitted = at.cells, at.values, at.labels, at.threshold
        return self._apply(_core.wavecluster_predict, rows, grid, (self._wavelet, level), fitted)

    def _settings(self, names: Array | None, width: int) -> WaveSettings:
        wavelet = _parameters.choice("wavelet", self.wavelet, ("haar", "cdf22", "daubechies4"))
        transform = wavelet, _parameters.count("n_levels", self.n_levels)
        by_corners = _parameters.choice("adjacency", self.adjacency, ("full", "face")) == "full"
        threshold = _box.number_or_auto("threshold", self.threshold)
        quantile = None if self.quantile is None else _parameters.number("quantile", self.quantile)
        if threshold is not None and quantile is not None:
            raise ValueError("threshold and quantile are both given; give at most one")
        cut = threshold, quantile, _box.number_or_auto("min_cluster_size", self.min_cluster_size)
        return (self._sides(names, width), by_corners), transform, cut

    def _sides(self, names: Array | None, width: int) -> list[int] | None:
        if _box.is_auto("n_cells", self.n_cells):
            return None
        if not isinstance(self.n_cells, Collection):
            return [_parameters.count("n_cells", self.n_cells)] * width
        given = _box.for_each_column("n_cells", self.n_cells, names, width)
        return [_parameters.count("n_cells", side) for side in given]
