"""Clustering by shrinking at several scales."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, Self

import numpy as np

from coterie import _box, _core, _input, _parameters, _wild
from coterie._base import Clusterer
from coterie._predictions import by_partition
from coterie._shrinking import rules_of
from coterie._spaces._labelled import LabelledRows
from coterie._types import Array


class ShrinkingClustering(Clusterer):
    """Compact clusters of differing size and density, with no number of clusters and no radius.

    The rows are shrunk, as by `coterie.preprocessing.Shrinking`, on grids of several scales. At
    each, the groups of touching dense cells are candidates. Compact candidates are accepted, those
    that recur at the most scales first, unless they share a row with an accepted one.

    Parameters
    ----------
    n_cells : int, sequence of int or "auto", default="auto"
        Cells along each column at each scale. "auto" takes 5, 7, 10, 14, 20 and so on, until the
        cells around the median row hold few others, or are finer than the steps of rounded data.
    min_cluster_size : float or "auto", default="auto"
        The least rows, or weight, of a cluster. "auto" is 0.5% of the total, and at least 5 rows.
    min_cell_weight : float, default=0.0
        The rows, or the weight, that make a cell dense; by default any.
    min_move : float, default=0.5
        The shortest move that a cell makes, in cells.
    max_iter : int, default=10
        The most rounds at each scale.
    tol : float, default=0.01
        Two rounds in a row whose mean move is below this many cells end a scale.
    bounds : sequence or dict of (low, high), optional
        The range that the cells divide in each column; by default that of the rows, without wild
        values. Rows more than two cells outside it are noise.
    n_jobs : int, optional
        Threads; by default every core. The result does not depend on it.
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The cluster of each row, numbered in the order of acceptance, or -1 for noise.
    compactness_ : ndarray of shape (n_clusters,)
        The mean length of the spanning tree's edges that leave a cluster, over that of the edges
        within it. It is NaN if no candidate was accepted, and the largest was taken.
    cluster_scales_ : ndarray of shape (n_clusters,)
        The cells along each column at which each cluster was found.
    n_cells_ : ndarray of shape (n_scales,)
        All scales.
    n_iter_ : int
        The most rounds made at a scale.
    bounds_ : ndarray of shape (n_features, 2)
        The range that the cells divide.

    Examples
    --------
    >>> from coterie import ShrinkingClustering
    >>> X = [[0], [1], [2], [3], [4], [50], [96], [97], [98], [99], [100]]
    >>> model = ShrinkingClustering().fit(X)
    >>> model.labels_.tolist(), model.predict([[6], [500]]).tolist()
    ([0, 0, 0, 0, 0, -1, 1, 1, 1, 1, 1], [0, -1])
    """

    def __init__(
        self,
        n_cells: int | Collection[int] | str = "auto",
        *,
        min_cluster_size: float | str = "auto",
        min_cell_weight: float = 0.0,
        min_move: float = 0.5,
        max_iter: int = 10,
        tol: float = 0.01,
        bounds: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_cells = n_cells
        self.min_cluster_size = min_cluster_size
        self.min_cell_weight = min_cell_weight
        self.min_move = min_move
        self.max_iter = max_iter
        self.tol = tol
        self.bounds = bounds
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: object = None, sample_weight: Any = None) -> Self:
        """Finds the clusters of the rows of `X`, each counted `sample_weight` times."""
        rules, scales = rules_of(self), None
        if not _box.is_auto("n_cells", self.n_cells):
            given = self.n_cells if isinstance(self.n_cells, Collection) else [self.n_cells]
            scales = sorted({_parameters.count("n_cells", scale) for scale in given})
        least = _box.number_or_auto("min_cluster_size", self.min_cluster_size)
        rows, names = _input.numeric(X)
        _input.warn_if_distances(rows)
        weights, width = _input.weights(sample_weight, len(rows)), rows.shape[1]
        kept = slice(None) if weights is None or weights.all() else weights > 0

        def run(*grid: Any) -> Any:
            arguments = rows, weights, grid, rules, least
            return self._run(_core.shrinking_clusters, *arguments, names=names)

        fit = run(_box.ends(self.bounds, names, width), scales)
        if self.bounds is None and (box := _wild.box_without(rows, weights, fit[3], least)):
            fit = run(box, scales)
        if scales is None and (coarser := _without_finer_than_steps(fit[4], rows[kept], fit[3])):
            fit = run(fit[3], coarser)
        labels, compactness, found_at, ends, scales, n_iter = fit
        positions = self._apply(_core.in_unit_cube, rows, ends)
        # Noise gets a label of its own, so that a new row can be nearest to it.
        noise, diagonal = len(compactness), width**0.5 / scales[0]
        known = np.where(labels < 0, noise, labels)
        nearest = LabelledRows((positions[kept], "euclidean"), known[kept], diagonal)
        if not isinstance(kept, slice):
            labels[~kept] = self._nearest_labels(nearest, positions[~kept], noise)

        self.labels_, self.compactness_, self.n_iter_ = labels, compactness, n_iter
        self.cluster_scales_, self.n_cells_ = np.array(found_at, int), np.array(scales)
        self.bounds_, self._ends, self._nearest = np.array(ends), ends, nearest
        self._remember_columns(width, names)
        return self

    @by_partition()
    def predict(self, X: Any) -> Array:
        """The label of each row's nearest fitted row, or -1 beyond a coarsest cell's diagonal."""
        rows = self._new_rows(X)
        positions = self._apply(_core.in_unit_cube, rows, self._ends)
        return self._nearest_labels(self._nearest, positions, len(self.compactness_))

    def _nearest_labels(self, nearest: LabelledRows, positions: Array, noise: int) -> Array:
        labels = nearest.predict((positions, "euclidean"), self._apply).astype(np.int32)
        labels[labels == noise] = -1
        return labels


def _without_finer_than_steps(
    scales: list[int], rows: Array, ends: list[tuple[float, float]]
) -> list[int] | None:
    """The scales that do not part each rounded value from the next; None if that is all of them."""
    finest = float(scales[0])
    for values, (low, high) in zip(rows.T, ends, strict=True):
        steps = np.diff(np.unique(values))
        if len(steps):
            finest = max(finest, (high - low) / float(steps.min()) + 1)
        if finest >= scales[-1]:
            return None
    return [scale for scale in scales if scale <= finest]
