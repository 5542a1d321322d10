"""Clusters of any shape, from the gaps in a spanning tree and the peaks of HDBSCAN's hierarchy."""

from __future__ import annotations

import math

import numpy as np

from coterie import _core, _job
from coterie._types import Array

#: The fewest rows of a cluster that a gap sets apart.
_FEWEST = 3

#: About how often rows spread evenly along a line, which is the worst case, show a gap.
_CHANCE = 0.001

#: Densities are measured over this many neighbours: few for narrow valleys, more for shallow ones.
_NEIGHBOURS = (10, 30)

#: Standard errors that a peak needs beyond those that the luckiest one is expected to have.
_SPARE = 0.5


class Tree:
    """The minimum spanning tree of some rows, which may be part of `n_total` that are searched."""

    def __init__(self, rows: Array, n_jobs: int | None) -> None:
        self.rows, self.n_jobs = rows, n_jobs
        ends, self.lengths = _job.run(_core.spanning_tree, ((rows, "euclidean"),), n_jobs)
        self.ends = ends.reshape(-1, 2).astype(np.intp)

    def n_cut(self, labels: Array) -> int:
        """The edges that join two clusters."""
        return int((labels[self.ends[:, 0]] != labels[self.ends[:, 1]]).sum())

    def split_at_gaps(self, n_total: int) -> Array | None:
        """Labels, if some edges between groups are far longer than those within them."""
        n_rows = len(self.rows)
        fewest = max(_FEWEST, least_size(n_total))
        if n_rows < 2 * fewest:
            return None
        order = np.argsort(self.lengths, kind="stable")
        joins = _job.run(_core.tree_joins, (n_rows, self._pairs(order), fewest), self.n_jobs)
        lengths = self.lengths[order]
        usual = _usual(np.delete(lengths, joins))
        heights = lengths[joins]
        within = np.maximum(np.r_[0.0, heights[:-1]], usual)
        for at in np.flatnonzero(heights > within * _gap_factor(n_rows)).tolist():
            seeds = self._tight_groups(order[: joins[at]], heights[at], fewest)
            if len(np.unique(seeds[seeds >= 0])) > 1:
                return self._flood(seeds, order)
        return None

    def _tight_groups(self, edges: Array, gap: float, fewest: int) -> Array:
        """The groups that `edges` join, and -1 for those so sparse that `gap` is usual in them."""
        groups = _job.run(_core.tree_groups, (len(self.rows), self._pairs(edges)), self.n_jobs)
        owners, is_tight = groups[self.ends[edges, 0]], np.zeros(len(groups), bool)
        for group in np.flatnonzero(np.bincount(groups) >= fewest):
            lengths = self.lengths[edges[owners == group]]
            is_tight[group] = gap > _usual(lengths) * _gap_factor(len(lengths) + 1)
        return np.where(is_tight[groups], groups, -1)

    def split_at_valleys(self, n_total: int) -> Array | None:
        """Labels, if several regions are significantly denser than the passes between them."""
        n_rows = len(self.rows)
        if n_rows < 2 * _NEIGHBOURS[-1]:
            return None
        space = self.rows, "euclidean"
        hierarchies = [
            _job.run(_core.hdbscan_hierarchy, (space, None, count + 1, 1.0), self.n_jobs)
            for count in _NEIGHBOURS
        ]
        near, far = (cores for _, cores in hierarchies)
        if near.min() <= 0:
            return None
        # Counts grow as the radius to the power of the dimension that the rows really fill.
        growth = max(float(np.median(np.log(far / near))), 1e-9)
        dimension = min(math.log(_NEIGHBOURS[1] / _NEIGHBOURS[0]) / growth, self.rows.shape[1])
        found = []
        for count, (linkage, cores) in zip(_NEIGHBOURS, hierarchies, strict=True):
            # A log density has the error count ** -0.5, and the lowest of many passes is tested.
            errors = math.sqrt(2 * math.log(n_total / count)) + _SPARE
            margin = errors / math.sqrt(count) / dimension
            # A peak's mean log core distance is `margin` below the log of the height of its pass.
            levels, fewest = np.log(linkage[:, 2]) - margin, max(count, least_size(n_total))
            arguments = linkage, np.log(cores), levels, fewest
            found.append(_job.run(_core.tree_peaks, arguments, self.n_jobs))
        seeds = max(found, key=lambda each: len(np.unique(each[each >= 0])))
        if seeds.max() < 0:
            return None
        heights = np.maximum(self.lengths, near[self.ends].mean(axis=1))
        return self._flood(seeds, np.argsort(heights, kind="stable"))

    def _flood(self, seeds: Array, order: Array) -> Array:
        """Spreads labels to the rows that have -1, along the edges in `order`."""
        flooded = _job.run(_core.tree_flood, (seeds, self._pairs(order)), self.n_jobs)
        labels: Array = np.unique(flooded, return_inverse=True)[1]
        return labels

    def _pairs(self, edges: Array) -> Array:
        """The ends of some edges, as the core takes them."""
        return self.ends[edges].astype(np.uint32).ravel()


def _usual(lengths: Array) -> float:
    """The longest of some sorted edges, but for a twentieth that may lead to stray rows."""
    return float(lengths[int(0.95 * len(lengths))])


def _gap_factor(n_rows: int) -> float:
    """How many times longer than the usual edges a gap is.

    Among n even rows the longest edge is about log(n) spacings, and one that is f times as long
    has a chance of n ** (1 - f).
    """
    return 1 - math.log(_CHANCE) / math.log(n_rows)


def least_size(n_total: int) -> int:
    """The fewest rows of a cluster: it grows with the table, but its share falls."""
    return round(math.sqrt(n_total) / 3)
