"""STING."""

from __future__ import annotations

import copy
import math
from collections.abc import Collection, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from coterie import _core, _input, _parameters
from coterie._base import Clusterer, WeightedPartialFit
from coterie._engines import is_partitioned, require_one_batch
from coterie._types import Array, StingGridChoice, StingTyping
from coterie.grid._sting_index import Index, Layout, column_of
from coterie.grid._sting_results import DISTRIBUTIONS, Cells, Regions

if TYPE_CHECKING:
    from coterie.distributed._partitions import Partitions

#: Deeper than any grid, yet small enough for the core to read, and to refuse by name.
_PAST_ANY_LEVEL = 2**31


@dataclass(frozen=True)
class _Query:
    """A checked query. The core reads it by name."""

    density: float | None
    min_area: float
    diagonal: bool
    conditions: tuple[tuple[int, tuple[float, float]], ...] = ()
    share: float = 0.5
    confidence: float = 0.95
    start_level: int = 0
    exact: bool = False


class STING(Clusterer, WeightedPartialFit):
    """STING: a hierarchy of cells with statistics, which answers region queries without the rows.

    One to three columns are a row's *position*, and every other column is an *attribute*. Each
    occupied cell knows its count and, for each attribute, the mean, deviation, minimum, maximum
    and type of distribution. `query` finds the regions with a given density, area and range of
    attributes. The clusters are the query with no condition, so attributes play no part in them.

    After a fit on batches, partitions or a large memory map the index keeps no rows, so it refuses
    `delete` and exact queries. ``np.asarray(the_map)`` gives the fit in memory.

    Parameters
    ----------
    density : float or "auto", default="auto"
        The least rows per unit of area in each leaf of a cluster. "auto" is 0.65 of the density
        around the median row, and drops regions with fewer rows to spare than that row's leaf.
    min_area : float, default=0
        The least area of a cluster.
    position : list of column names or numbers, optional
        By default the first two columns that vary or, with `bounds`, the first columns.
    bounds : list of (low, high), optional
        The box, for each position column; rows outside it are refused. By default it lies around
        the fitted rows, and doubles as often as later rows need.
    depth : int, optional
        Levels below the root: there are ``2**depth`` leaves along each axis. By default leaves are
        as small as the rows can fill.
    distributions : str, or dict by column, default="auto"
        An attribute's type in every leaf: "normal", "uniform", "exponential" or "none". "auto"
        chooses for each leaf of 30 rows or more by a chi-squared test.
    conflict_limit : float, default=0.05
        A cell has its children's commonest type unless more than this share of its rows conflict.
    diagonal : bool, default=True
        Whether leaves join across a corner, and not only across a side.
    border : bool, default=True
        Whether a row in a leaf that only touches clusters takes the nearest, or is noise.
    n_jobs : int, optional
        Threads; by default every core. The result does not depend on it.
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The cluster of each row, or -1 for noise. After `partial_fit`, of the last batch; other
        updates remove it.
    regions_ : Regions
        The clusters, with their leaves, areas and statistics.
    density_ : float
        The density used.
    position_, attributes_ : list
        The columns of each kind, by name if they have names.
    bounds_ : ndarray of shape (n_axes, 2)
    depth_ : int
        The grid.

    Examples
    --------
    >>> from coterie import STING
    >>> homes = [[0, 0, 100], [1, 1, 120], [7, 7, 300], [7, 8, 340], [1, 7, 90]]  # x, y, price
    >>> model = STING(density=0.5, depth=2, bounds=[(0, 8), (0, 8)]).fit(homes)
    >>> model.labels_.tolist()
    [0, 0, 1, 1, -1]
    >>> dear = model.query({2: (250, None)})
    >>> dear.area.tolist(), dear.mean[2].tolist()
    ([4.0], [320.0])
    >>> model.insert([[0, 8, 95]]).predict(homes).tolist()
    [0, 0, 2, 2, 1]
    """

    _takes_sparse = False
    _regions: Regions | None

    def __init__(
        self,
        density: float | str = "auto",
        *,
        min_area: float = 0.0,
        position: Any = None,
        bounds: Any = None,
        depth: int | None = None,
        distributions: Any = "auto",
        conflict_limit: float = 0.05,
        diagonal: bool = True,
        border: bool = True,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.density = density
        self.min_area = min_area
        self.position = position
        self.bounds = bounds
        self.depth = depth
        self.distributions = distributions
        self.conflict_limit = conflict_limit
        self.diagonal = diagonal
        self.border = border
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: object = None, sample_weight: Any = None) -> Self:
        """Indexes the rows of `X`, each counted `sample_weight` times, and finds their clusters."""
        if is_partitioned(X):
            return self._fit_partitions(X, sample_weight)
        clusters, border = self._rules()
        rows, names = _input.numeric(X)
        weights, width = _input.weights(sample_weight, len(rows)), rows.shape[1]
        columns = list(range(width) if names is None else names)
        grid, typing = self._grid(columns), self._typing(columns)
        native = self._run(_core.StingIndex.fit, rows, weights, grid, typing, names=names)
        index = Index(native, Layout(names, width, native.grid()), typing)
        regions = self._answer(index, clusters)
        labels = regions._label(rows, border, self.n_jobs)

        self._clusters, self._border, self._may_grow = clusters, border, self.bounds is None
        self._remember_columns(width, names)
        return self._hold(index, regions, labels)

    def _fit_parts(self, data: Partitions) -> None:
        from coterie.grid import _sting_parts

        clusters, border = self._rules()
        if not (is_given := self.bounds is not None and self.depth is not None):
            data.require_passes("STING", "give both bounds and depth, for one pass")
        width, names = data.columns()
        columns = list(range(width) if names is None else names)
        grid, typing, rows = self._grid(columns), self._typing(columns), data.numeric()
        with nullcontext(rows) if is_given else rows.kept() as rows:
            layout = _sting_parts.layout_for(rows, (width, names), grid)
            empty = _sting_parts.empty_index(layout, typing)
            # The query is checked before the rows are indexed.
            self._answer(empty, clusters)
            index = _sting_parts.index_of(rows, empty, self.n_jobs)
        regions = self._answer(index, clusters)

        self._clusters, self._border, self._may_grow = clusters, border, self.bounds is None
        self._remember_columns(width, names)
        self._hold(index, regions)

    def predict(self, X: Any) -> Array:
        """The cluster that each row lies in or, with `border`, beside; otherwise -1."""
        if is_partitioned(X):
            # The regions travel to the workers, without the index.
            regions = copy.copy(self.regions_)
            regions._n_jobs = self.n_jobs
            return regions.predict(X, border=self._border)
        rows = self._new_rows(X)
        return self.regions_._label(rows, self._border, self.n_jobs)

    def query(
        self,
        where: Mapping[Any, Any] | None = None,
        *,
        share: float = 0.5,
        density: float | str | None = None,
        min_area: float | None = None,
        confidence: float = 0.95,
        start_level: int = 0,
        exact: bool = False,
    ) -> Regions:
        """The maximal regions whose leaves are dense and have enough rows within some ranges.

        Parameters
        ----------
        where : dict, optional
            By an attribute's column, ``(low, high)``. Both ends count, and ``None`` is no limit.
        share : float, default=0.5
            The least share of a leaf's rows that lie in all those ranges. A leaf is kept if the
            upper end of its interval reaches this.
        density, min_area : optional
            By default as in the fit.
        confidence : float, default=0.95
            The level of the intervals.
        start_level : int, default=0
            The first level whose cells are tested.
        exact : bool, default=False
            Whether to assume no type of distribution, and count the rows of the leaves in doubt.
        """
        self._check_fitted()
        query = replace(
            self._clusters,
            conditions=_conditions({} if where is None else where, self._index.layout),
            share=_parameters.number("share", share),
            confidence=_parameters.number("confidence", confidence),
            start_level=_level("start_level", start_level),
            exact=_parameters.switch("exact", exact),
        )
        if density is not None:
            query = replace(query, density=_density(density))
        if min_area is not None:
            query = replace(query, min_area=_parameters.number("min_area", min_area))
        return self._answer(self._index, query)

    def cells(self, level: int | None = None) -> Cells:
        """The occupied cells of a level, from 0 for the root to ``depth_``; by default the last."""
        self._check_fitted()
        level = self.depth_ if level is None else _level("level", level)
        return Cells(self._index.layout, level, self._apply(self._index.native.cells, level))

    def insert(self, X: Any, sample_weight: Any = None) -> Self:
        """Adds rows to the index. Only their leaves and the cells above those are recomputed."""
        require_one_batch(X, "insert")
        return self._hold(self._inserted(self._new_rows(X), sample_weight))

    def delete(self, X: Any, sample_weight: Any = None) -> Self:
        """Removes rows. Each must equal one in the index, in every column and in weight."""
        require_one_batch(X, "delete")
        rows = self._new_rows(X)
        weights = _input.weights(sample_weight, len(rows))
        native = self._run(self._index.native.delete, rows, weights, names=self._names)
        return self._hold(self._index.updated(native))

    def merge(self, other: STING) -> Self:
        """Adds the rows of another index: cell by cell on the same grid, or else by `insert`."""
        if not isinstance(other, STING):
            raise TypeError(f"other is of type {type(other).__name__}; give a fitted STING")
        self._check_fitted()
        other._check_fitted()
        mine, theirs = self._index, other._index
        wanted, found = mine.layout.labels, theirs.layout.labels
        if wanted == found and mine.native.is_like(theirs.native):
            return self._hold(mine.updated(self._run(mine.native.merge, theirs.native)))
        if set(wanted) != set(found):
            raise ValueError(f"other has the columns {found}, but this index has {wanted}")
        rows, weights = self._apply(theirs.native.rows)
        if wanted != found:
            rows = rows.take([found.index(label) for label in wanted], axis=1)
        return self._hold(self._inserted(rows, weights) if len(rows) else mine)

    def partial_fit(self, X: Any, y: object = None, sample_weight: Any = None) -> Self:
        """Fits a first batch, which sets the size of the leaves, or inserts and labels the next."""
        require_one_batch(X)
        if not self.__sklearn_is_fitted__():
            return self.fit(X, y, sample_weight)
        rows = self._new_rows(X)
        index = self._inserted(rows, sample_weight)
        regions = self._answer(index, self._clusters)
        return self._hold(index, regions, regions._label(rows, self._border, self.n_jobs))

    @property
    def regions_(self) -> Regions:
        """The clusters. After an update they are found when they are first needed."""
        self._check_fitted()
        if self._regions is None:
            self._regions = self._answer(self._index, self._clusters)
        return self._regions

    @property
    def density_(self) -> float:
        """The least density of a cluster's leaves."""
        return self.regions_.density

    @property
    def position_(self) -> list[Any]:
        """The columns that place a row."""
        self._check_fitted()
        return self._index.layout.position

    @property
    def attributes_(self) -> list[Any]:
        """The other columns."""
        self._check_fitted()
        return self._index.layout.attributes

    def _answer(self, index: Index, query: _Query) -> Regions:
        return Regions(index.layout, self._apply(index.native.query, query), self.n_jobs)

    def _inserted(self, rows: Array, sample_weight: Any) -> Index:
        weights, index = _input.weights(sample_weight, len(rows)), self._index
        native = self._run(index.native.insert, rows, weights, self._may_grow, names=self._names)
        return index.updated(native)

    def _hold(
        self, index: Index, regions: Regions | None = None, labels: Array | None = None
    ) -> Self:
        self._index, self._regions, layout = index, regions, index.layout
        self.bounds_, self.depth_ = np.array(layout.grid[1]), layout.grid[2]
        vars(self).pop("_fitted_on", None)
        if labels is None:
            vars(self).pop("labels_", None)
        else:
            self.labels_ = labels
        return self

    def _rules(self) -> tuple[_Query, bool]:
        """The query that gives the clusters, and `border`."""
        clusters = _Query(
            _density(self.density),
            _parameters.number("min_area", self.min_area),
            _parameters.switch("diagonal", self.diagonal),
        )
        return clusters, _parameters.switch("border", self.border)

    def _grid(self, columns: list[Any]) -> StingGridChoice:
        position = bounds = None
        if self.position is not None:
            listed = _listed("position", self.position, "a list of columns")
            position = [column_of("position", given, columns) for given in listed]
        if self.bounds is not None:
            pairs = _listed("bounds", self.bounds, "(low, high) for each position column")
            bounds = [_range("bounds", pair) for pair in pairs]
        return position, bounds, None if self.depth is None else _level("depth", self.depth)

    def _typing(self, columns: list[Any]) -> StingTyping:
        given = self.distributions
        if isinstance(given, str):
            given = [given] * len(columns)
        types = [
            _parameters.choice("distributions", name, ("auto", *DISTRIBUTIONS))
            for name in _parameters.per_column("distributions", given, columns, "auto")
        ]
        numbers = [None if name == "auto" else DISTRIBUTIONS.index(name) for name in types]
        return numbers, _parameters.number("conflict_limit", self.conflict_limit)


def _density(value: object) -> float | None:
    is_automatic = isinstance(value, str) and _parameters.choice("density", value, ("auto",))
    return None if is_automatic else _parameters.number("density", value)


def _level(name: str, value: object) -> int:
    return min(_parameters.count(name, value, 0), _PAST_ANY_LEVEL)


def _listed(name: str, given: Any, wanted: str) -> list[Any]:
    if isinstance(given, str | set | Mapping) or not isinstance(given, Collection):
        raise TypeError(f"{name} has {given!r:.60}; give {wanted}")
    return list(given)


def _range(name: str, given: Any) -> tuple[float, float]:
    if len(ends := _listed(name, given, "a pair (low, high) for each column")) != 2:
        raise ValueError(f"{name} has {given!r:.60}; give a pair (low, high) for each column")
    low, high = ends
    return (
        -math.inf if low is None else _parameters.number(name, low),
        math.inf if high is None else _parameters.number(name, high),
    )


def _conditions(where: Any, layout: Layout) -> tuple[tuple[int, tuple[float, float]], ...]:
    if not isinstance(where, Mapping):
        raise TypeError(f"where is {where!r:.60}; give a dict of (low, high) by column")
    labels, attributes, conditions = layout.labels, layout.attributes, []
    for given, limits in where.items():
        if (label := labels[column_of("where", given, labels)]) not in attributes:
            raise ValueError(f"where names {given!r}, a position; the attributes are {attributes}")
        conditions.append((attributes.index(label), _range("where", limits)))
    return tuple(conditions)
