"""BIRCH's last two phases: clustering the subclusters, and labelling the rows."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from coterie import _core
from coterie._types import Array, Space
from coterie.hierarchy._cf_tree import ClusterFeatures

#: Calls a function of the core, with the job added to its arguments.
Call = Callable[..., Any]

#: The most rounds of k-means over the subclusters.
_POLISH_ROUNDS = 100


def cluster_with(estimator: Any, subclusters: ClusterFeatures) -> tuple[Any, Array]:
    """A fitted copy of the estimator, and its labels, without gaps and with -1 for noise."""
    fitted, centres = copy.deepcopy(estimator), subclusters.mean.copy()
    is_weighted = "sample_weight" in inspect.signature(fitted.fit).parameters
    weights = {"sample_weight": subclusters.n.copy()} if is_weighted else {}
    found = np.asarray(fitted.fit_predict(centres, **weights))
    if found.shape != (len(centres),) or found.dtype.kind not in "iu":
        raise ValueError(f"n_clusters is {estimator!r}, which gave no integer for each subcluster")
    labels = np.full(len(found), -1, np.int32)
    labels[found >= 0] = np.unique(found[found >= 0], return_inverse=True)[1]
    return fitted, labels


def unused(labels: Array, count: int) -> Array:
    """Whether no row has each of `count` labels."""
    # The first rows nearly always settle it.
    for some in (labels[: 200 * count], labels):
        if not (is_unused := np.bincount(some + 1, minlength=count + 1)[1:] == 0).any():
            break
    return np.asarray(is_unused)


@dataclass(frozen=True, eq=False)
class Clusters:
    """Clusters of subclusters, and the rule that gives each row to one."""

    subclusters: ClusterFeatures
    outliers: ClusterFeatures
    #: The cluster of each subcluster, or -1.
    labels: Array
    centres: Array
    #: Whether a row goes to the nearest centre, and not with the nearest subcluster.
    by_centre: bool = False
    #: How far from each centre its rows may lie.
    reach: Array | None = None

    @classmethod
    def of(cls, subclusters: ClusterFeatures, outliers: ClusterFeatures, labels: Array) -> Clusters:
        """Clusters whose centres are the means of their rows."""
        pooled = _core.pool_features(subclusters.values, labels, int(labels.max()) + 1)
        return cls(subclusters, outliers, labels, ClusterFeatures(pooled).mean)

    def in_order(self, order: Array) -> Clusters:
        """The same clusters, with cluster ``order[i]`` numbered i."""
        numbers = np.append(order.argsort(), -1).astype(np.int32)
        return replace(self, labels=numbers[self.labels], centres=self.centres[order])

    def polished(self, call: Call) -> Clusters:
        """After k-means over the subclusters, so that each lies nearest to its own centre."""
        counts = self.labels >= 0 if self.labels.min() < 0 else slice(None)
        space = self.subclusters.mean[counts], "euclidean"
        return self.moved(call, space, self.subclusters.n[counts].copy(), _POLISH_ROUNDS)[0]

    def moved(
        self, call: Call, space: Space, weights: Array | None, rounds: int
    ) -> tuple[Clusters, Array]:
        """After some rounds of k-means over rows; and the nearest centre of each of those."""
        settings = self.centres, False, 0, (len(self.centres), 1, rounds, 0.0)
        centres, nearest, *_ = call(_core.kmeans, space, weights, settings)
        return self.around(call, centres), nearest

    def around(self, call: Call, centres: Array) -> Clusters:
        """With each subcluster, and each row, in the cluster of the nearest of these centres."""
        labels = call(_core.nearest_centres, (self.subclusters.mean, "euclidean"), centres)
        labels[self.labels < 0] = -1
        return replace(self, labels=labels, centres=centres, by_centre=True)

    def within(self, radii: float) -> Clusters:
        """With rows as noise beyond this many times their cluster's radius about its centre."""
        pooled = _core.pool_features(self.subclusters.values, self.labels, len(self.centres))
        groups = ClusterFeatures(pooled)
        with np.errstate(invalid="ignore"):
            radius = np.hypot(groups.radius, np.linalg.norm(groups.mean - self.centres, axis=1))
        # A centre that has rows but no subcluster has no known radius.
        return replace(self, reach=np.where(groups.n > 0, radii * radius, np.inf))

    def nearest(self, call: Call, space: Space) -> Array:
        """The cluster of each row, before `without_noise`."""
        if self.by_centre:
            return np.asarray(call(_core.nearest_centres, space, self.centres))
        return self._of_nearest_subcluster(call, space)

    def without_noise(self, call: Call, space: Space, labels: Array) -> Array:
        """The labels, with -1 for rows that are nearest to an outlier or out of reach."""
        if self.by_centre and (len(self.outliers) or self.labels.min() < 0):
            labels = np.where(self._of_nearest_subcluster(call, space) < 0, np.int32(-1), labels)
        if self.reach is not None and len(self.centres):
            labels = call(_core.mark_far_rows, space, (self.centres, self.reach), labels)
        return labels

    def label_all(
        self, call: Call, space: Space, weights: Array | None, passes: int
    ) -> tuple[Clusters, Array]:
        """Refines the clusters on all their rows, and labels those without gaps in the numbers."""
        if passes < 2 or not self.by_centre:
            labels = self.nearest(call, space)
            if not (is_unused := unused(labels, len(self.centres))).any():
                return self, labels
            if not self.by_centre:
                order = is_unused.argsort(kind="stable")
                return self.in_order(order), np.append(order.argsort(), -1).astype("i4")[labels]
        return self.moved(call, space, weights, max(passes - 1, 1))

    def _of_nearest_subcluster(self, call: Call, space: Space) -> Array:
        means, labels = self.subclusters.mean, self.labels
        if len(self.outliers):
            means = np.concatenate([means, self.outliers.values[:, 2:]])
            labels = np.append(labels, np.full(len(self.outliers), -1, np.int32))
        return np.asarray(labels.take(call(_core.nearest_centres, space, means)))
