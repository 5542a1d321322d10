"""CURE."""

from __future__ import annotations

import math
import sys
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from coterie import _core, _input, _job, _parameters
from coterie._base import Clusterer
from coterie._dendrogram import Dendrogram
from coterie._engines import is_partitioned
from coterie._predictions import by_partition
from coterie._types import Array, RandomState
from coterie._warn import warn_if_fewer

if TYPE_CHECKING:
    from coterie.distributed._partitions import Partitions

#: A sample of partitions that lacks distinct rows stops growing at this many values.
_MOST_GROWN_VALUES = 2**22


class CURE(Clusterer):
    """Clusters of uneven size and of round or long shape, each described by a few points.

    A cluster's *representatives* are well-scattered rows of it, moved towards its mean. The two
    clusters whose representatives come closest merge. This is done on a sample, from which
    outliers are dropped, and then every row takes the cluster of its nearest representative.
    Distances are Euclidean.

    Parameters
    ----------
    n_clusters : int, default=2
        The number of clusters. There are fewer, with a warning, only if distinct rows run out.
    n_representatives : int, default=10
        The most representatives of a cluster. More of them follow a shape more closely.
    shrink : float, default=0.4
        The share of the way to the mean that they move: 0 is like single linkage, and 1 is
        centroid linkage.
    sample_size : int, "auto" or None, default="auto"
        The rows to draw; ``None`` takes all. "auto" is 2,500, or 100 for each cluster if that is
        more. It grows if the sample has fewer distinct rows than there are clusters.
    n_partitions : int, default=1
        Random parts of the sample that are first merged on their own, side by side.
    reduction : float, default=3
        A partition is merged until it has this many rows to a cluster.
    remove_outliers : bool, default=True
        Whether to drop clusters that stay small from the sample. Their rows still get a label.
    random_state : int, generator or None
        Decides the sample and its partitions.
    n_jobs : int, optional
        Threads; by default every core. The result does not depend on it.
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The cluster of each row's nearest representative.
    representatives_ : ndarray of shape (n_points, n_features)
        The representatives of all clusters. A cluster whose shrunken points would win no row has
        them unshrunken.
    representative_labels_ : ndarray of shape (n_points,)
        The cluster of each.
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The mean of each cluster's sampled rows.
    sample_indices_, outlier_indices_ : ndarray
        The sampled rows that were kept, and those that were dropped.
    dendrogram_ : Dendrogram
        The merges, carried on to one cluster. Leaf ``i`` is row ``sample_indices_[i]``. Heights
        are distances between representatives, and need not rise.

    Examples
    --------
    >>> from coterie import CURE
    >>> model = CURE(2, shrink=0.5).fit([[0], [2], [4], [20], [24]])
    >>> model.labels_.tolist()
    [0, 0, 0, 1, 1]
    >>> model.representatives_.ravel().tolist()
    [1.0, 2.0, 3.0, 21.0, 23.0]
    >>> model.predict([[11], [13]]).tolist()
    [0, 1]
    """

    def __init__(
        self,
        n_clusters: int = 2,
        *,
        n_representatives: int = 10,
        shrink: float = 0.4,
        sample_size: int | str | None = "auto",
        n_partitions: int = 1,
        reduction: float = 3,
        remove_outliers: bool = True,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_representatives = n_representatives
        self.shrink = shrink
        self.sample_size = sample_size
        self.n_partitions = n_partitions
        self.reduction = reduction
        self.remove_outliers = remove_outliers
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: object = None, sample_weight: Any = None) -> Self:
        """Finds the clusters of the rows of `X`, each counted `sample_weight` times."""
        # A memory map is an array too, of which every row can be taken.
        if is_partitioned(X) and not (isinstance(X, np.ndarray) and self.sample_size is None):
            return self._fit_partitions(X, sample_weight)
        merging, pipeline = self._settings()
        rows, names = _input.numeric(X)
        _input.warn_if_distances(rows)
        pipeline = (self._rows_to_draw(len(rows), merging[0]), *pipeline, 0)
        weights = _input.weights(sample_weight, len(rows))
        fit = self._run(_core.cure, (rows, "euclidean"), weights, merging, pipeline, names=names)
        self._keep(fit, merging[0], names)
        self.labels_ = fit[0]
        return self

    def _fit_parts(self, data: Partitions) -> None:
        from coterie.distributed._drawing import Population

        if self.sample_size is None:
            raise ValueError("sample_size=None would collect every row of X; give a number")
        (count, *merging), pipeline = self._settings()
        if (size := self._rows_to_draw(sys.maxsize, count)) < count:
            raise ValueError(f"sample_size is {size}, below n_clusters={count}")
        data.require_passes(type(self).__name__)
        (width, names), skip = data.columns(), 0
        with data.numeric().kept() as kept:
            everyone = Population.of(kept, names)
            while True:
                places, rows, weights, _ = everyone.draw(
                    min(size, len(everyone)), pipeline[-1], skip=skip
                )
                size, skip = 4 * size, skip + len(everyone)
                is_last = len(rows) == len(everyone) or size * width > _MOST_GROWN_VALUES
                if is_last or len(np.unique(rows, axis=0)) >= count:
                    break
        # Rows without weight make up the number of clusters too, though not the sample.
        found = count if count > data.offsets()[-1] else min(count, len(rows))
        settings = (found, *merging), (len(rows), *pipeline, skip - len(rows))
        arguments = (rows, "euclidean"), weights, *settings
        labels, clusters, (stay, go, linkage) = _job.run(_core.cure, arguments, self.n_jobs, names)
        self._keep((labels, clusters, (places[stay], places[go], linkage)), count, names)

    def _settings(self) -> tuple[tuple[int, int, float], tuple[Any, ...]]:
        """How clusters merge, and how the sample is handled once it is drawn."""
        return (
            _parameters.count("n_clusters", self.n_clusters),
            _parameters.count("n_representatives", self.n_representatives),
            _parameters.number("shrink", self.shrink),
        ), (
            _parameters.count("n_partitions", self.n_partitions),
            _parameters.number("reduction", self.reduction),
            _parameters.switch("remove_outliers", self.remove_outliers),
            _parameters.seed(self.random_state),
        )

    def _keep(self, fit: tuple[Any, ...], n_clusters: int, names: Array | None) -> None:
        _, (points, owners, means), (kept, dropped, linkage) = fit
        dendrogram = Dendrogram(linkage)
        warn_if_fewer(n_clusters, len(means))
        self.cluster_centers_: Array = means
        self.representatives_: Array = points
        self.representative_labels_: Array = owners
        self.sample_indices_, self.outlier_indices_, self.dendrogram_ = kept, dropped, dendrogram
        self._remember_columns(means.shape[1], names)

    def _rows_to_draw(self, n_rows: int, n_clusters: int) -> int:
        if self.sample_size is None:
            return n_rows
        if isinstance(self.sample_size, str):
            _parameters.choice("sample_size", self.sample_size, ("auto",))
            return min(n_rows, max(2500, 100 * n_clusters))
        return _parameters.count("sample_size", self.sample_size)

    @by_partition()
    def predict(self, X: Any) -> Array:
        """The cluster of each row's nearest representative; the first one on a tie."""
        rows = self._new_rows(X)
        nearest = _core.nearest_centres_of_few(rows, self.representatives_)
        if nearest is None:
            nearest = self._apply(_core.nearest_centres, (rows, "euclidean"), self.representatives_)
        return self.representative_labels_.take(nearest)

    @staticmethod
    def sample_size_for(n_rows: int, cluster_size: int, share: float, risk: float = 0.001) -> int:
        """A `sample_size` that holds a `share` of any one cluster of `cluster_size` rows or more.

        By Chernoff's bound, the chance that it holds less is at most `risk`.

        >>> CURE.sample_size_for(100_000, cluster_size=10_000, share=0.01)
        1448
        """
        n_rows = _parameters.count("n_rows", n_rows)
        if (size := _parameters.count("cluster_size", cluster_size)) > n_rows:
            raise ValueError(f"cluster_size is {size}, more than n_rows={n_rows}")
        for name, value in (("share", share), ("risk", risk)):
            if not 0 < _parameters.number(name, value) <= 1:
                raise ValueError(f"{name} is {value}; it must be above 0 and at most 1")
        log = -math.log(risk)
        margin = log + math.sqrt(log**2 + 2 * share * size * log)
        return min(n_rows, math.ceil(share * n_rows + n_rows / size * margin))
