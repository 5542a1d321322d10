"""Self-organising maps."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from coterie import _core, _input, _job, _parameters
from coterie._answers import LABELS, Form
from coterie._base import Clusterer, Transformer
from coterie._engines import is_partitioned
from coterie._predictions import by_partition, weighted_total
from coterie._types import Array, Job, RandomState
from coterie._warn import warn
from coterie.hierarchy import AgglomerativeClustering
from coterie.model import _schedule
from coterie.model._lattice import Lattice
from coterie.model._schedule import Ends
from coterie.model._som_rows import Rows, Tally

if TYPE_CHECKING:
    from coterie.distributed._partitions import Partitions
    from coterie.model._som_parts import PartRows


class SOM(Clusterer, Transformer):
    """A self-organising map: units on a lattice that learn so that neighbours stand for like rows.

    Each row is won by its nearest unit. Every unit learns from it by ``exp(-g² / (2 sigma²))``,
    where ``g`` is its distance from the winner on the lattice. `transform` gives the position of
    each row's winner. Rows over 100 times further out than the bulk of the data are labelled but
    not learned from, with a warning.

    Parameters
    ----------
    shape : (int, int), default=(10, 10)
        The rows and columns of the lattice.
    topology : {"rectangular", "hexagonal"}, default="rectangular"
        A unit has 8 neighbours, corners included, or 6.
    n_clusters : int, optional
        Groups the units by Ward's method, each weighted by its hits. By default each unit is a
        cluster.
    method : {"batch", "online"}, default="batch"
        "batch" moves each unit once an epoch, to the mean of the rows under its neighbourhood.
        "online" moves the units after every row, on one thread.
    init : {"pca", "random"} or array, default="pca"
        The first units: a grid on the first two principal axes, found from at most 1,024 rows;
        random rows; or values in the shape of `units_`, or with a row for each unit.
    max_iter : int, default=20
        Epochs, all of which are run.
    sigma : float or "auto", default="auto"
        The first width of the neighbourhood, in units of the lattice. "auto" is a quarter of the
        longer side, and at least `final_sigma`.
    final_sigma : float, default=0.5
        The last width, to which it falls geometrically. A greater one gives a smoother map that
        is further from the rows.
    learning_rate, final_learning_rate : float, default=0.5 and 0.01
        Online only: the share of the way to a row that its winner moves, first and last.
    shuffle : bool, default=True
        Online only: whether each epoch takes the rows in a new random order.
    random_state : int, RandomState or Generator, optional
        Decides a random start and the online order. The default fit leaves nothing to chance.
    n_jobs : int, optional
        Threads; by default every core. The result does not depend on it.
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    units_ : ndarray of shape (rows, columns, n_features)
        The units, in the precision of the data. They are numbered row by row.
    unit_positions_ : ndarray of shape (rows, columns, 2)
        The x and y of each unit; x runs along a row, and the nearest units are 1 apart.
    u_matrix_ : ndarray of shape (rows, columns)
        The mean distance from each unit to its neighbours. Ridges are borders between clusters.
    hits_ : ndarray of shape (rows, columns)
        The weight of the rows that each unit wins.
    unit_labels_ : ndarray of shape (rows, columns)
        The cluster of each unit. One without hits has that of the nearest unit that has some.
    labels_ : ndarray of shape (n_samples,)
        The cluster of each row's winner. Without `n_clusters`, units without hits leave gaps.
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The units one after another or, with `n_clusters`, each group's mean, weighted by hits.
    quantization_error_ : float
        The weighted mean distance from the rows to their winners.
    inertia_ : float
        The weighted sum of the squares of those distances.
    n_iter_ : int
        Epochs run.

    Examples
    --------
    >>> from coterie import SOM
    >>> X = [[0], [1], [10], [11], [20], [21]]
    >>> model = SOM((1, 3), final_sigma=0.1).fit(X)
    >>> model.units_.round(1).tolist(), model.hits_.tolist()
    ([[[0.5], [10.5], [20.5]]], [[2.0, 2.0, 2.0]])
    >>> model.transform([[19]]).tolist(), model.topographic_error(X)
    ([[2.0, 0.0]], 0.0)
    """

    _takes_sparse = False

    def __init__(
        self,
        shape: tuple[int, int] = (10, 10),
        *,
        topology: str = "rectangular",
        n_clusters: int | None = None,
        method: str = "batch",
        init: str | Any = "pca",
        max_iter: int = 20,
        sigma: float | str = "auto",
        final_sigma: float = 0.5,
        learning_rate: float = 0.5,
        final_learning_rate: float = 0.01,
        shuffle: bool = True,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.shape = shape
        self.topology = topology
        self.n_clusters = n_clusters
        self.method = method
        self.init = init
        self.max_iter = max_iter
        self.sigma = sigma
        self.final_sigma = final_sigma
        self.learning_rate = learning_rate
        self.final_learning_rate = final_learning_rate
        self.shuffle = shuffle
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: object = None, sample_weight: Any = None) -> Self:
        """Learns a map of the rows of `X`, each counted `sample_weight` times."""
        # A memory map is an array too, which the online rule can read row by row.
        if is_partitioned(X) and not (isinstance(X, np.ndarray) and self._is_online()):
            return self._fit_partitions(X, sample_weight)
        values, names = _input.numeric(X)
        rows = Rows(values, _input.weights(sample_weight, len(values)), names)
        self._fit_rows(rows)
        self.labels_ = self.unit_labels_.take(rows.winners)
        return self

    def _fit_parts(self, data: Partitions) -> None:
        from coterie.model._som_parts import PartRows

        if self._is_online():
            raise ValueError(
                "method='online' moves the units after every row, so it cannot share the rows "
                "among batches or partitions; use method='batch'"
            )
        data.require_passes(type(self).__name__)
        with data.numeric().kept() as kept:
            self._fit_rows(PartRows(kept, data.columns()))

    def _is_online(self) -> bool:
        return _parameters.choice("method", self.method, ("batch", "online")) == "online"

    def _fit_rows(self, rows: Rows | PartRows) -> None:
        lattice = Lattice.checked(self.shape, self.topology)
        n_epochs = _parameters.count("max_iter", self.max_iter)
        n_clusters, learn = self._n_clusters(lattice), partial(self._learn, lattice, n_epochs, rows)
        if isinstance(rows, Rows):
            units, (hits, weight, distances, squares) = self._run(learn, names=rows.names)
            _input.warn_if_distances(rows.values)
        else:
            # Partitions have a progress bar of their own.
            units, (hits, weight, distances, squares) = _job.run(learn, (), self.n_jobs, rows.names)
        groups, centres = np.arange(lattice.size, dtype=np.int32), units.copy()
        if n_clusters is not None:
            groups, centres = _group(units, hits, n_clusters, self.n_jobs)
        units = units.reshape(*lattice.shape, -1)
        u_matrix = lattice.u_matrix(units)

        self.units_, self.unit_positions_, self.u_matrix_ = units, lattice.positions(), u_matrix
        self.hits_, self.unit_labels_ = hits.reshape(lattice.shape), groups.reshape(lattice.shape)
        self.cluster_centers_ = centres
        self.quantization_error_, self.inertia_ = distances / weight, squares
        self.n_iter_, self._hexagonal = n_epochs, lattice.hexagonal
        self._remember_columns(rows.width, rows.names)

    @by_partition(Form("unit", np.int32))
    def best_units(self, X: Any) -> Array:
        """The number of each row's nearest unit, ``row * columns + column``; the lower on a tie."""
        self._check_fitted()
        units = self._flat_units()
        if type(X) is np.ndarray and (few := _core.nearest_centres_of_few(X, units)) is not None:
            return few
        return self._apply(_core.nearest_centres, _space(self._new_rows(X)), units)

    @property
    def _label_form(self) -> Form:  # type: ignore[override]
        return LABELS._replace(dtype=self.unit_labels_.dtype.type)

    @by_partition()
    def predict(self, X: Any) -> Array:
        """The cluster of each row's nearest unit."""
        winners = self.best_units(X)
        return self.unit_labels_.take(winners)

    def quantization_error(self, X: Any, sample_weight: Any = None) -> float:
        """The mean distance from the rows to their nearest units."""
        total, weight = weighted_total(self, "_distances", X, sample_weight)
        return total / weight

    def topographic_error(self, X: Any, sample_weight: Any = None) -> float:
        """The share of the rows whose two nearest units are not neighbours on the lattice."""
        total, weight = weighted_total(self, "_are_torn", X, sample_weight)
        return total / weight

    def _distances(self, X: Any) -> Array:
        space = _space(self._new_rows(X))
        return np.sqrt(self._apply(_core.som_epochs, space, None, self._flat_units(), None)[1])

    def _are_torn(self, X: Any) -> Array:
        space = _space(self._new_rows(X))
        pairs = self._apply(_core.som_two_nearest, space, None, self._flat_units())
        lattice = Lattice(self.units_.shape[0], self.units_.shape[1], self._hexagonal)
        return ~lattice.touch(*pairs.T)

    def _transform(self, X: Any) -> Array:
        rows = self._new_rows(X)
        positions = self.unit_positions_.reshape(-1, 2).take(self.best_units(rows), axis=0)
        return positions.astype(rows.dtype, copy=False)

    def _output_names(self, input_names: list[str]) -> list[str]:
        return ["som_x", "som_y"]

    def _flat_units(self) -> Array:
        return _input.matrix(self.units_.reshape(-1, self.units_.shape[-1]), "units_")

    def _learn(
        self, lattice: Lattice, n_epochs: int, rows: Rows | PartRows, job: Job
    ) -> tuple[Array, Tally]:
        """The units, and the tally of the rows under them."""
        is_online, sigmas, rates = self._is_online(), self._sigmas(lattice), self._rates()
        shuffles = _parameters.switch("shuffle", self.shuffle)
        seed, quietly = _parameters.seed(self.random_state), (job[0], None, job[2])
        units = self._start(lattice, rows, seed, quietly)
        if is_online and isinstance(rows, Rows):
            plan = n_epochs, sigmas, rates, seed if shuffles else None
            units = _online(lattice, (rows.values, rows.tame), units, plan, job).astype(rows.dtype)
            return units, rows.train(units, None, job)
        batch = _Batch(lattice, units, (n_epochs, sigmas), rows.dtype, quietly)
        tally = rows.train(units, (n_epochs, batch.origin, batch.update), job)
        return batch.units.astype(rows.dtype), tally

    def _start(self, lattice: Lattice, rows: Rows | PartRows, seed: int, job: Job) -> Array:
        given = None
        if isinstance(self.init, str):
            _parameters.choice("init", self.init, ("pca", "random"))
        else:
            given = _given(self.init, lattice, rows.width, job)
        rows.survey(lattice.size, job)
        if given is not None:
            return given
        if self.init == "pca":
            return lattice.on_plane(*rows.plane(job))
        return np.ascontiguousarray(rows.random(lattice.size, seed), np.float64)

    def _sigmas(self, lattice: Lattice) -> Ends:
        last = _within("final_sigma", self.final_sigma, 1e9)
        if not isinstance(self.sigma, str):
            return _within("sigma", self.sigma, 1e9), last
        _parameters.choice("sigma", self.sigma, ("auto",))
        return max(max(lattice.shape) / 4, last), last

    def _rates(self) -> Ends:
        first = _within("learning_rate", self.learning_rate, 1)
        return first, _within("final_learning_rate", self.final_learning_rate, 1)

    def _n_clusters(self, lattice: Lattice) -> int | None:
        if self.n_clusters is None:
            return None
        if (count := _parameters.count("n_clusters", self.n_clusters)) > lattice.size:
            raise ValueError(
                f"n_clusters is {count}, but the map has {lattice.size} units; give a larger shape"
            )
        return count


class _Batch:
    """The half of a batch epoch that needs no rows, only their totals by unit."""

    def __init__(
        self, lattice: Lattice, start: Array, plan: tuple[int, Ends], dtype: Any, job: Job
    ) -> None:
        self.smooth, self.dtype, self.job = lattice.smoother(), dtype, job
        self.n_epochs, self.sigmas = plan
        self.units: Array = start
        #: Rows are summed as differences from this point, which keeps their digits.
        self.origin = start[len(start) // 2].copy()

    def update(self, epoch: int, totals: Array) -> Array:
        """The next units, from each one's sum of rows and, in the last column, their weight."""
        is_last = epoch == self.n_epochs - 1
        sigma = _schedule.between(self.sigmas, 1 if is_last else epoch / (self.n_epochs - 1))
        totals = self.smooth(totals, sigma, self.job)
        sums, weights = totals[:, :-1], totals[:, -1:]
        if weights.all():
            units = sums / weights + self.origin
        else:
            # A unit out of reach of every row stays where it is.
            moved = sums / np.where(weights, weights, 1) + self.origin
            units = np.where(weights, moved, self.units)
        # The labels must be those of the units as they are returned.
        self.units = units.astype(self.dtype).astype(np.float64) if is_last else units
        return np.asarray(self.units)


def _online(
    lattice: Lattice,
    data: tuple[Array, Array | None],
    units: Array,
    plan: tuple[int, Ends, Ends, int | None],
    job: Job,
) -> Array:
    """The units after a step for each row in each epoch. Without a seed, rows keep their order."""
    (rows, weights), (n_epochs, sigmas, rates, seed) = data, plan
    threads, show, names = job
    if weights is not None:
        weights = weights / _schedule.usual_weight(weights)
    wins, rng = np.zeros(lattice.size), None if seed is None else np.random.default_rng([seed, 1])
    for epoch in range(n_epochs):
        if show:
            show("epochs", epoch, n_epochs)
        sigma, rate = (_schedule.in_pass(ends, epoch, n_epochs) for ends in (sigmas, rates))
        order = None if rng is None else int(rng.integers(2**63))
        rule = lattice.shape, lattice.hexagonal, sigma
        units, _ = _core.online_pass(
            (rows, weights), (units, wins), order, rate, rule, (threads, None, names)
        )
    return units


def _given(init: Any, lattice: Lattice, width: int, job: Job) -> Array:
    """A user's start, with a row for each unit."""
    nested = np.array(init, object) if isinstance(init, list | tuple) else init
    if getattr(nested, "ndim", 0) == 3:
        if nested.shape[:2] != lattice.shape:
            raise ValueError(f"init has shape {nested.shape}, but the map's is {lattice.shape}")
        init = nested.reshape(lattice.size, -1)
    units = _input.numeric(init, job[2], "init")[0]
    if units.shape != (lattice.size, width):
        raise ValueError(
            f"init has shape {units.shape}, but (units, columns) is {(lattice.size, width)}"
        )
    if not np.abs(units).max() <= 1e100:
        raise ValueError("init holds NaN, or a value out of the range of ±1e100")
    return np.array(units, np.float64, order="C")


def _group(units: Array, hits: Array, n_clusters: int, n_jobs: int | None) -> tuple[Array, Array]:
    """The group of each unit, and the mean of each group."""
    used = np.flatnonzero(hits)
    if len(used) < n_clusters:
        warn(
            f"n_clusters is {n_clusters}, but the distinct rows of X fall on only {len(used)} "
            f"units, so there are {len(used)} clusters"
        )
    ward = AgglomerativeClustering(min(n_clusters, len(used)), n_jobs=n_jobs)
    groups = np.zeros(len(units), np.int32)
    if n_clusters > 1 and len(used) > 1:
        groups = ward.fit(units[used], sample_weight=hits[used] / hits.max()).predict(units)
    shares = hits / np.bincount(groups, hits)[groups]
    centres = np.zeros((groups.max() + 1, units.shape[1]))
    np.add.at(centres, groups, shares[:, None] * units)
    return groups, centres.astype(units.dtype)


def _within(name: str, value: object, most: float) -> float:
    if not 1e-9 <= (number := _parameters.number(name, value)) <= most:
        raise ValueError(f"{name} is {number}; it must be from 1e-09 to {most:g}")
    return number


def _space(rows: Array) -> tuple[Array, str]:
    return rows, "euclidean"
