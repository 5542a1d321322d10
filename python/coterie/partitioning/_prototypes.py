"""k-modes and k-prototypes, which share one implementation."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from coterie import _core, _input, _job, _parameters
from coterie._centres import Centred
from coterie._engines import is_partitioned
from coterie._predictions import by_partition, summed_score
from coterie._tables._table import Schema, Types
from coterie._types import Array, PrototypeFit, PrototypeModel, PrototypeSettings, RandomState
from coterie._warn import warn
from coterie.partitioning import _codes

if TYPE_CHECKING:
    from coterie.distributed._partitions import Partitions

_RULES = ("auto", "k-means++", "cao", "huang", "random")

#: Runs that read this many cells in all take no noticeable time.
_FREE_CELLS = 2_000_000

#: On partitions, starts are chosen among this many rows, or this many for each cluster.
_SAMPLE_ROWS = 10_000
_SAMPLE_ROWS_A_CLUSTER = 50


class _Prototypes(Centred):
    """A model that gives each row of a table to the prototype at which it costs least."""

    init: Any
    n_init: int | str
    max_iter: int
    random_state: RandomState
    _schema: Schema
    _model: PrototypeModel
    _output_type = np.float64

    def fit(self, X: Any, y: object = None, sample_weight: Any = None) -> Self:
        """Finds the clusters of the rows of `X`, each counted `sample_weight` times."""
        if self._fit_if_partitioned(X, sample_weight):
            return self
        return self._fit_table(self._read(X), sample_weight)

    def _read(self, X: Any) -> tuple[Schema, Array, Array]:
        raise NotImplementedError

    def _learn_schema(self, data: Partitions) -> Schema:
        raise NotImplementedError

    def _measuring(self) -> tuple[float, tuple[float | None, bool]]:
        """The tolerance; and gamma, unless it is automatic, and whether to standardize."""
        return 0.0, (1.0, True)

    @by_partition()
    def predict(self, X: Any) -> Array:
        """The nearest centre of each row; the lower one on a tie."""
        return self._apply(_core.nearest_prototypes, self._encode(X), self._model, None)[0]

    def score(self, X: Any, y: object = None, sample_weight: Any = None) -> float:
        """Minus the inertia of the rows around their nearest centres: higher is better."""
        if is_partitioned(X):
            return summed_score(self, X, sample_weight)
        rows = self._encode(X)
        weights = _input.weights(sample_weight, len(rows[0]))
        return -self._apply(_core.nearest_prototypes, rows, self._model, weights)[1]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.input_tags.categorical = isinstance(self, KModes)
        tags.transformer_tags.preserves_dtype = ["float64"]
        return tags

    def _transform(self, X: Any) -> Array:
        return self._apply(_core.prototype_costs, self._encode(X), self._model)

    def _encode(self, X: Any) -> tuple[Array, Array]:
        self._check_fitted()
        return _codes.encode(self._schema, X, type(self).__name__)

    def _fit_table(self, table: tuple[Schema, Array, Array], sample_weight: Any = None) -> Self:
        schema, numbers, codes = table
        settings = self._settings(schema, len(codes))
        weights = _input.weights(sample_weight, len(codes))
        fit = self._run(_core.kprototypes, ((numbers, codes), _levels(schema)), weights, settings)
        self._keep(schema, fit)
        return self

    def _fit_parts(self, data: Partitions) -> None:
        from coterie.partitioning import _prototype_parts as parts

        name = type(self).__name__
        data.require_passes(name)
        self._limits(1)  # for its checks, which should not wait for a pass
        schema = self._learn_schema(data)
        levels, n_rows = _levels(schema), int(data.offsets()[-1])
        settings = (given, _, seed), (n_clusters, *_), _ = self._settings(schema, n_rows)
        size = 1 if given else min(max(_SAMPLE_ROWS, _SAMPLE_ROWS_A_CLUSTER * n_clusters), n_rows)
        with parts.encoded(data, schema, name).kept() as rows:
            sample, (summary, n_blank) = parts.survey(rows, levels, size, seed)
            table = tuple(map(np.asfortranarray, sample.values)), levels
            arguments = (
                table,
                sample.weights,
                settings,
                (summary, n_rows),
                partial(parts.tally, rows, levels),
            )
            fit = _job.run(_core.kprototypes_of_parts, arguments, self.n_jobs)
        self._keep(schema, (*fit[:5], n_blank))

    def _limits(self, n_cells: int) -> tuple[int, int, int, float]:
        n_clusters = _parameters.count("n_clusters", self.n_clusters)
        max_iter = _parameters.count("max_iter", self.max_iter)
        return n_clusters, self._restarts(n_cells), max_iter, self._measuring()[0]

    def _settings(self, schema: Schema, n_rows: int) -> PrototypeSettings:
        limits = self._limits(n_rows * schema.width)
        start = (*self._start(schema), _parameters.seed(self.random_state))
        return start, limits, self._measuring()[1]

    def _keep(self, schema: Schema, fit: PrototypeFit) -> None:
        centres, fitted_balance, labels, inertia, n_iter, n_blank = fit
        if n_blank:
            rows = "1 row of X is" if n_blank == 1 else f"{n_blank} rows of X are"
            warn(f"{rows} blank in every column; with nothing to compare, the label is 0")
        self._warn_if_fewer(len(centres[0]))
        self.cluster_centers_ = _plainest(schema.decode(*centres))
        self.labels_, self.inertia_, self.n_iter_ = labels, inertia, n_iter
        self._schema, self._model = schema, (_levels(schema), centres, fitted_balance)
        self._remember_columns(schema.width, schema.names)

    def _restarts(self, n_cells: int) -> int:
        if not isinstance(self.n_init, str):
            return _parameters.count("n_init", self.n_init)
        _parameters.choice("n_init", self.n_init, ("auto",))
        return min(max(_FREE_CELLS // n_cells, 3), 10)

    def _start(self, schema: Schema) -> tuple[tuple[Array, Array] | None, str]:
        if isinstance(self.init, str):
            return None, _parameters.choice("init", self.init, _RULES)
        try:
            return schema.encode(self.init, type(self).__name__), ""
        except (TypeError, ValueError) as error:
            raise type(error)(f"init must be one of {_RULES}, or rows like X's: {error}") from None


def _levels(schema: Schema) -> list[int]:
    return [len(column.levels) for column in schema.coded]


def _plainest(values: Array) -> Array:
    """Objects as an array of floats or of integers, if that is what they all are."""
    classes = set(map(type, values.flat))
    if classes == {int} and abs(values).max() < 2**63:
        return values.astype(np.int64)
    # Either zero may have come to stand for the level of both.
    return values.astype(float) + 0.0 if classes <= {float, np.longdouble} else values


class KModes(_Prototypes):
    """k-modes: clusters of categories, each centred on its most frequent values.

    Every column is read as categories, numbers and dates too; `KPrototypes` measures those. The
    cost of a row is the number of columns in which it differs from a centre, and `transform` gives
    it for each centre. A blank costs nothing and is never a mode. A level that the fit did not see
    differs from every centre.

    Parameters
    ----------
    n_clusters : int, default=8
        Clusters to find. With fewer distinct rows there are fewer, and a warning.
    init : {"auto", "k-means++", "cao", "huang", "random"} or table, default="auto"
        The first centres: by greedy k-means++, Cao's dense and distant rows, the rows nearest to
        Huang's draws by frequency, random rows, or the given rows. "auto" is Cao's rule for the
        first run and k-means++ for the others.
    n_init : int or "auto", default="auto"
        Runs from different starts; the one of least inertia is kept. "auto" falls from 10, up to
        200,000 cells, to 3 past 500,000. "cao" and given centres are run once.
    max_iter : int, default=100
        The most rounds in a run.
    random_state : int, RandomState or Generator, optional
        Decides the starts.
    n_jobs : int, optional
        Threads; by default every core. The result does not depend on it.
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The modes, in the values of `X`: objects, unless all are integers or all are floats.
    labels_ : ndarray of shape (n_samples,)
        The nearest centre of each row.
    inertia_ : float
        The weighted number of cells that differ from their centres.
    n_iter_ : int
        Rounds in the run that was kept.

    Examples
    --------
    >>> from coterie import KModes
    >>> X = [["red", "round", "sweet"], ["red", None, "sweet"], ["green", "round", "sweet"],
    ...      ["yellow", "long", "sour"], ["yellow", "long", None]]
    >>> model = KModes(2, init="cao").fit(X)
    >>> model.cluster_centers_.tolist(), model.inertia_
    ([['red', 'round', 'sweet'], ['yellow', 'long', 'sour']], 1.0)
    >>> model.predict([["purple", "long", None]]).tolist()
    [1]
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: str | Any = "auto",
        n_init: int | str = "auto",
        max_iter: int = 100,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _read(self, X: Any) -> tuple[Schema, Array, Array]:
        return _codes.fit(X)

    def _learn_schema(self, data: Partitions) -> Schema:
        from coterie.distributed._schema import learn_schema

        return _codes.spanning(learn_schema(data, "nominal").schema)


class KPrototypes(_Prototypes):
    """k-prototypes: clusters of a mixed table, centred on means of numbers and modes of words.

    The cost of a row is the sum of its squared differences from a centre, in standard deviations,
    plus `gamma` for each word that differs; `transform` gives it for each centre. A blank costs
    nothing and moves no centre. A level that the fit did not see differs from every centre.

    Parameters
    ----------
    n_clusters : int, default=8
        Clusters to find. With fewer distinct rows there are fewer, and a warning.
    gamma : float or "auto", default="auto"
        The cost of a word that differs. "auto" is half the mean variance of the numbers, as they
        are measured, over the mean chance that two rows differ in a column of words.
    standardize : bool, default=True
        Whether numbers are measured in standard deviations of their columns, so that their units
        do not matter. If not, they and `gamma` are in the units of `X`.
    types : str, dict or list, optional
        Kinds of column, as for `coterie.distance.Gower`; by default they follow from the dtypes.
        Interval, ratio and ordinal columns are numbers, and the others words.
    init : {"auto", "k-means++", "cao", "huang", "random"} or table, default="auto"
        The first centres, as for `KModes`. If there are numbers, "auto" is k-means++.
    n_init : int or "auto", default="auto"
        Runs from different starts; the one of least inertia is kept. "auto" falls from 10, up to
        200,000 cells, to 3 past 500,000. "cao" and given centres are run once.
    max_iter : int, default=100
        The most rounds in a run.
    tol : float, default=1e-4
        A run stops once no mode changes, and the means' squared moves add up to no more than this
        share of the mean variance of the columns.
    random_state : int, RandomState or Generator, optional
        Decides the starts.
    n_jobs : int, optional
        Threads; by default every core. The result does not depend on it.
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The centres, in the columns, units and values of `X`: objects, unless all are floats or
        all are integers. Dates are dates, and an ordinal column has the level nearest to its mean.
    labels_ : ndarray of shape (n_samples,)
        The nearest centre of each row.
    inertia_ : float
        The weighted sum of the costs of the rows.
    gamma_ : float
        The cost of a word that differs.
    n_iter_ : int
        Rounds in the run that was kept.

    Examples
    --------
    >>> from datetime import date
    >>> from coterie import KPrototypes
    >>> X = [[20, "basic", date(2024, 1, 1)], [24, "basic", date(2024, 1, 5)],
    ...      [None, "basic", date(2024, 1, 3)], [61, "gold", date(2020, 6, 1)],
    ...      [65, None, date(2020, 6, 3)]]
    >>> model = KPrototypes(2, init="cao").fit(X)
    >>> model.cluster_centers_.tolist()
    [[22.0, 'basic', datetime.date(2024, 1, 3)], [63.0, 'gold', datetime.date(2020, 6, 2)]]
    >>> model.predict([[58, "trial", None]]).tolist()
    [1]
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        gamma: float | str = "auto",
        standardize: bool = True,
        types: Types = None,
        init: str | Any = "auto",
        n_init: int | str = "auto",
        max_iter: int = 100,
        tol: float = 1e-4,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.gamma = gamma
        self.standardize = standardize
        self.types = types
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _read(self, X: Any) -> tuple[Schema, Array, Array]:
        return Schema.fit(X, self.types)

    def _learn_schema(self, data: Partitions) -> Schema:
        from coterie.distributed._schema import learn_schema

        return learn_schema(data, self.types).schema

    def _measuring(self) -> tuple[float, tuple[float | None, bool]]:
        gamma = None
        if isinstance(self.gamma, str):
            _parameters.choice("gamma", self.gamma, ("auto",))
        else:
            gamma = _parameters.number("gamma", self.gamma)
        balance = (gamma, _parameters.switch("standardize", self.standardize))
        return _parameters.number("tol", self.tol), balance

    def _keep(self, schema: Schema, fit: PrototypeFit) -> None:
        super()._keep(schema, fit)
        self.gamma_ = self._model[2][2]
