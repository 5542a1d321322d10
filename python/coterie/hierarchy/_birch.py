"""BIRCH."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from coterie import _core, _parameters, _sparse
from coterie._base import WeightedPartialFit
from coterie._centres import CentreModel, Data
from coterie._dendrogram import Dendrogram
from coterie._engines import is_partitioned, require_one_batch
from coterie._predictions import by_partition
from coterie._types import Array, BirchState
from coterie._warn import warn
from coterie.hierarchy._agglomerative import DIANA, AgglomerativeClustering
from coterie.hierarchy._birch_phases import Call, Clusters, cluster_with
from coterie.hierarchy._cf_tree import CFTree, ClusterFeatures

if TYPE_CHECKING:
    from coterie.distributed._partitions import Partitions

_DISTANCES = ("D0", "D1", "D2", "D3", "D4")

#: The automatic budget: this many subclusters, or this many for each cluster if that is more.
_SUBCLUSTERS, _SUBCLUSTERS_A_CLUSTER = 2000, 20


@dataclass(frozen=True)
class _Settings:
    """The checked parameters. The core reads those of the first phase by name."""

    threshold: float
    by_diameter: bool
    distance: int
    branching_factor: int
    leaf_size: int
    merging_refinement: bool
    max_subclusters: int | None
    outlier_ratio: float
    condense_to: int | None
    n_clusters: int | None
    refine: int
    noise_radii: float | None
    compute_labels: bool


class Birch(CentreModel, WeightedPartialFit):
    """BIRCH: one pass sums up the rows in a tree of subclusters, which are then clustered.

    Memory does not depend on the number of rows, and `partial_fit` learns from a stream. `X` may
    be a SciPy sparse matrix, a source of batches, a Dask collection or a Spark table. `transform`
    gives the distance from each row to each subcluster.

    Parameters
    ----------
    n_clusters : int, estimator or None, default=3
        A number of clusters, found by Ward's method on the weighted subclusters; or any estimator
        with ``fit_predict``, of which a copy is given the weights if it takes them; or ``None``
        to make each subcluster a cluster.
    threshold : float or "auto", default="auto"
        The greatest radius, or diameter, of a subcluster. "auto" starts at 0.
    max_subclusters : int, "auto" or None, default="auto"
        The memory budget. Past it, the threshold rises and the tree is rebuilt from its own
        subclusters. "auto" is 2000, or 20 for each cluster if that is more; with a given
        `threshold` it is no limit.
    branching_factor : int, default=50
        The most children of a node.
    leaf_size : int, optional
        The most subclusters in a leaf; by default `branching_factor`.
    distance : {"D0", "D1", "D2", "D3", "D4"}, default="D4"
        What "closest" means in the tree: Euclidean or Manhattan distance between the means, root
        mean square distance across two groups, diameter of their union, or rise in squared error.
    criterion : {"radius", "diameter"}, default="radius"
        What `threshold` bounds.
    merging_refinement : bool, default=True
        Whether a split is followed by pooling the two closest nodes.
    outlier_ratio : float, default=0
        Subclusters with less than this share of the mean weight (the paper uses 0.25) are set
        aside. Rows are noise if they lie nearest to one that is never absorbed again.
    condense_to : int, optional
        Raises the threshold, in a copy of the tree, until at most this many subclusters remain.
    refine : int or "auto", default="auto"
        Passes that give the rows to their nearest cluster centres, which are recomputed between
        passes. With 0, a row goes with its nearest subcluster, which suits clusters of any shape.
        "auto" is 1 if `n_clusters` is a number, and otherwise 0.
    noise_radii : float, optional
        A row is noise beyond this many times its cluster's radius (the paper uses 2).
    compute_labels : bool, default=True
        Whether to set ``labels_``. Without, the rows are read only once.
    n_jobs : int, optional
        Threads; by default every core. The result does not depend on it.
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The cluster of each row, or -1 for noise. After `partial_fit`, of the last batch.
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
    subcluster_centers_ : ndarray of shape (n_subclusters, n_features)
    subcluster_labels_ : ndarray of shape (n_subclusters,)
    subclusters_, outliers_ : ClusterFeatures
        The weights, means and radii, and the classic (N, LS, SS).
    tree_ : CFTree
        The tree whose entries are the subclusters.
    threshold_ : float
        The threshold reached.
    n_rebuilds_ : int
        Times that it rose.
    clusterer_ : estimator or None
        The model that clustered the subclusters.
    dendrogram_ : Dendrogram or None
        The hierarchy from a number of clusters, `AgglomerativeClustering` or `DIANA`. Leaf ``i`` is
        subcluster ``i``, and its size is that subcluster's weight.

    Examples
    --------
    >>> from coterie import Birch
    >>> model = Birch(n_clusters=2, threshold=0.5).fit([[0, 1], [0.5, 1], [0, 9], [0.5, 9]])
    >>> model.labels_.tolist(), model.subcluster_centers_.tolist()
    ([0, 0, 1, 1], [[0.25, 1.0], [0.25, 9.0]])
    >>> model.partial_fit([[1, 8], [0.25, 1]]).subclusters_.n.tolist()
    [3.0, 2.0, 1.0]
    """

    n_clusters: Any
    _metric = "euclidean"
    _stream: BirchState | None = None

    def __init__(
        self,
        n_clusters: Any = 3,
        *,
        threshold: float | str = "auto",
        max_subclusters: int | str | None = "auto",
        branching_factor: int = 50,
        leaf_size: int | None = None,
        distance: str = "D4",
        criterion: str = "radius",
        merging_refinement: bool = True,
        outlier_ratio: float = 0.0,
        condense_to: int | None = None,
        refine: int | str = "auto",
        noise_radii: float | None = None,
        compute_labels: bool = True,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.threshold = threshold
        self.max_subclusters = max_subclusters
        self.branching_factor = branching_factor
        self.leaf_size = leaf_size
        self.distance = distance
        self.criterion = criterion
        self.merging_refinement = merging_refinement
        self.outlier_ratio = outlier_ratio
        self.condense_to = condense_to
        self.refine = refine
        self.noise_radii = noise_radii
        self.compute_labels = compute_labels
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: object = None, sample_weight: Any = None) -> Self:
        """Finds the clusters of the rows of `X`, forgetting anything learnt before."""
        if is_partitioned(X):
            return self._fit_partitions(X, sample_weight, self._settings().compute_labels)
        return self._learn(Data.read(X, self._metric, sample_weight), None, is_whole=True)

    def partial_fit(self, X: Any = None, y: object = None, sample_weight: Any = None) -> Self:
        """Adds the rows of `X` to the tree, if there are any, and clusters its subclusters anew."""
        require_one_batch(X)
        if X is None:
            self._check_fitted()
            return self._learn(None, self._stream, is_whole=False)
        if self._stream is None:
            return self._learn(Data.read(X, self._metric, sample_weight), None, is_whole=False)
        data = Data(self._new_space(X), self._names, sample_weight)
        return self._learn(data, self._stream, is_whole=False)

    def fit_predict(self, X: Any, y: object = None, sample_weight: Any = None) -> Array:
        """Fits, and returns the label of each row."""
        self._require_second_look(X)
        self.fit(X, y, sample_weight)
        return self.labels_ if self.compute_labels else self.predict(X)

    @by_partition()
    def predict(self, X: Any) -> Array:
        """The cluster of each row, by the rule that `refine` chose, or -1 for noise."""
        self._check_fitted()
        clusters = self._clusters
        if clusters.by_centre and not self._knows_noise:
            return super().predict(X)
        space = self._new_space(X)
        return clusters.without_noise(self._apply, space, clusters.nearest(self._apply, space))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters by name and, if `deep`, an estimator's own as ``n_clusters__name``."""
        is_instance = not isinstance(self.n_clusters, type)
        has_inner = deep and is_instance and hasattr(self.n_clusters, "get_params")
        inner = self.n_clusters.get_params() if has_inner else {}
        return super().get_params() | {f"n_clusters__{name}": inner[name] for name in inner}

    def set_params(self, **params: Any) -> Self:
        """Changes parameters, for the next fit."""
        nested = [name for name in params if name.startswith("n_clusters__")]
        if not hasattr(params.get("n_clusters", self.n_clusters), "set_params"):
            nested = []
        inner = {name.removeprefix("n_clusters__"): params.pop(name) for name in nested}
        super().set_params(**params)
        if inner:
            self.n_clusters.set_params(**inner)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _transform(self, X: Any) -> Array:
        space = self._new_space(X)
        distances = self._apply(_core.centre_distances, space, self.subcluster_centers_)
        return distances.astype(_sparse.describe(space[0])[2], copy=False)

    def _output_names(self, input_names: list[str]) -> list[str]:
        return [f"{type(self).__name__.lower()}{at}" for at in range(len(self.subclusters_))]

    def _settings(self) -> _Settings:
        count, number, choice = _parameters.count, _parameters.number, _parameters.choice

        def is_auto(name: str) -> bool:
            value = getattr(self, name)
            return isinstance(value, str) and choice(name, value, ("auto",)) == "auto"

        def limit(name: str) -> int | None:
            if (value := getattr(self, name)) is not None and count(name, value, 2) < 2 * (k or 1):
                raise ValueError(f"{name} is {value}; it must be at least twice n_clusters, {k}")
            return None if value is None else int(value)

        if isinstance(self.n_clusters, type):
            name = self.n_clusters.__name__
            raise TypeError(f"n_clusters is the class {name}; give an instance, as in {name}()")
        is_count = self.n_clusters is not None and not hasattr(self.n_clusters, "fit_predict")
        k = count("n_clusters", self.n_clusters) if is_count else None
        budget = None
        if not is_auto("max_subclusters"):
            budget = limit("max_subclusters")
        elif is_auto("threshold"):
            asked = k or getattr(self.n_clusters, "n_clusters", None)
            clusters = asked if isinstance(asked, int | np.integer) else 0
            budget = min(max(_SUBCLUSTERS, _SUBCLUSTERS_A_CLUSTER * int(clusters)), 2**31)
        radii = None if self.noise_radii is None else number("noise_radii", self.noise_radii)
        if radii is not None and not 0 < radii < math.inf:
            raise ValueError(f"noise_radii is {radii}; it must be finite and above zero")
        branching = count("branching_factor", self.branching_factor, 2)
        return _Settings(
            0.0 if is_auto("threshold") else number("threshold", self.threshold),
            choice("criterion", self.criterion, ("radius", "diameter")) == "diameter",
            _DISTANCES.index(choice("distance", self.distance, _DISTANCES)),
            branching,
            branching if self.leaf_size is None else count("leaf_size", self.leaf_size, 2),
            _parameters.switch("merging_refinement", self.merging_refinement),
            budget,
            number("outlier_ratio", self.outlier_ratio),
            limit("condense_to"),
            k,
            int(is_count) if is_auto("refine") else count("refine", self.refine, 0),
            radii,
            _parameters.switch("compute_labels", self.compute_labels),
        )

    def _learn(self, data: Data | None, saved: BirchState | None, is_whole: bool) -> Self:
        settings = self._settings()
        if data and is_whole:
            _check_enough(settings.n_clusters, _sparse.describe(data.space[0])[0])
        names = data.names if data else self._names
        rows = (data.space, data.weights, data.width) if data else (None, None, self.n_features_in_)
        resume = saved, not is_whole
        stream, settled = self._run(
            _core.birch_summarise, rows, settings, resume, settings.condense_to, names=names
        )
        state, labels = settled or stream, None
        clusterer, clusters = self._cluster(state, settings, self._apply)
        if data and settings.compute_labels:
            if is_whole and (self.n_clusters is not None or clusters.by_centre):
                call = partial(self._run, names=names) if settings.refine > 1 else self._apply
                clusters, labels = clusters.label_all(
                    call, data.space, data.weights, settings.refine
                )
            else:
                labels = clusters.nearest(self._apply, data.space)
        if settings.noise_radii is not None:
            clusters = clusters.within(settings.noise_radii)
        if data and labels is not None:
            labels = clusters.without_noise(self._apply, data.space, labels)
        self._keep(settings.n_clusters, (stream, state), clusterer, clusters)
        if labels is None:
            vars(self).pop("labels_", None)
        else:
            self.labels_ = labels
        self._remember_columns(rows[2], names)
        return self

    def _fit_parts(self, data: Partitions) -> None:
        from coterie.hierarchy._birch_parts import summarise
        from coterie.partitioning._kmeans_parts import lloyd

        settings = self._settings()
        if rounds := max(settings.refine - 1, 0) * settings.compute_labels:
            data.require_passes(f"Birch with refine={settings.refine}", "set refine to 1")
        # The core checks the parameters before any row is read.
        self._apply(_core.BirchSummary, 1, settings)
        width, names = data.columns()
        resume = summarise(data, settings), False
        _check_enough(settings.n_clusters, int(data.offsets()[-1]))
        arguments = (None, None, width), settings, resume, settings.condense_to
        stream, settled = self._apply(_core.birch_summarise, *arguments)
        clusterer, clusters = self._cluster(settled or stream, settings, self._apply)
        if rounds and clusters.by_centre:
            with data.numeric(sparse=True).kept() as rows:
                centres = lloyd(rows, clusters.centres, rounds, 0.0).centres
            clusters = clusters.around(self._apply, centres)
        if settings.noise_radii is not None:
            clusters = clusters.within(settings.noise_radii)
        self._keep(settings.n_clusters, (stream, settled or stream), clusterer, clusters)
        self._remember_columns(width, names)

    def _keep(
        self,
        k: int | None,
        states: tuple[BirchState, BirchState],
        clusterer: Any,
        clusters: Clusters,
    ) -> None:
        """Sets the results. `states` are the one to go on from, and the one that was clustered."""
        stream, state = states
        if k and (found := len(clusters.centres)) < k:
            if state[5] == 0:
                self._warn_if_fewer(found)
            else:
                warn(f"n_clusters is {k}, but there are only {found} subclusters; lower threshold")

        self._stream, self._clusters, self.tree_ = stream, clusters, CFTree.of(state)
        self.threshold_, self.n_rebuilds_ = state[5], state[7]
        self.subclusters_, self.outliers_ = clusters.subclusters, clusters.outliers
        self.subcluster_centers_ = clusters.subclusters.mean
        self.subcluster_labels_, self.cluster_centers_ = clusters.labels, clusters.centres
        self.clusterer_, self.dendrogram_ = clusterer, _hierarchy(clusterer, clusters.subclusters)
        self._knows_noise = bool(
            len(clusters.outliers) or clusters.reach is not None or clusters.labels.min() < 0
        )

    def _cluster(self, state: BirchState, settings: _Settings, call: Call) -> tuple[Any, Clusters]:
        """Phase 3: the model that clustered the subclusters, if one did, and its clusters."""
        subclusters, outliers = ClusterFeatures(state[2]), ClusterFeatures(state[3])
        clusterer, k = None, settings.n_clusters
        if self.n_clusters is None or (k and len(subclusters) == 1):
            labels = np.arange(len(subclusters), dtype=np.int32)
        elif k:
            clusterer = AgglomerativeClustering(_distinct(subclusters.mean, k), n_jobs=self.n_jobs)
            labels = clusterer.fit_predict(subclusters.mean, None, subclusters.n).astype(np.int32)
        else:
            clusterer, labels = cluster_with(self.n_clusters, subclusters)
        clusters = Clusters.of(subclusters, outliers, labels)
        if k:
            # Numbers then do not depend on where the subclusters happen to lie in the tree.
            clusters = clusters.in_order(np.lexsort(clusters.centres.T[::-1]))
        if settings.refine and len(clusters.centres):
            clusters = clusters.polished(call)
        return clusterer, clusters


def _check_enough(k: int | None, n_rows: int) -> None:
    if k and k > n_rows:
        raise ValueError(f"n_clusters is {k}, but X has only n_samples={n_rows} rows")


def _distinct(means: Array, most: int) -> int:
    """The distinct means, up to `most`. Copies of a row can end up in different leaves."""
    if len(np.unique(means[:, 0])) >= most:
        return most
    return min(most, len({mean.tobytes() for mean in means + 0.0}))


def _hierarchy(clusterer: Any, subclusters: ClusterFeatures) -> Dendrogram | None:
    """The tree of a method whose leaves are the subclusters, with their weights as sizes."""
    if isinstance(clusterer, AgglomerativeClustering | DIANA):
        return Dendrogram(clusterer.dendrogram_, sizes=subclusters.n)
    return Dendrogram(np.empty((0, 4)), sizes=subclusters.n) if len(subclusters) == 1 else None
