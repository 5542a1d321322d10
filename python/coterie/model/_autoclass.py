"""AutoClass: a Bayesian mixture over mixed tables that finds its own number of classes."""

from __future__ import annotations

import copy
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from coterie import _core, _input, _job, _parameters
from coterie._answers import Form
from coterie._base import Clusterer, WeightedScore
from coterie._predictions import by_partition
from coterie._tables._table import Schema, Types
from coterie._types import Array, RandomState
from coterie.model import _attributes, _class_report
from coterie.model._attributes import Attribute, Encoded
from coterie.model._class_search import Search
from coterie.model._classes import Classes, Prior


@dataclass(frozen=True, eq=False)
class Classification:
    """One of the models that `AutoClass` kept.

    Attributes
    ----------
    n_clusters : int
        Its classes.
    log_evidence : float
        The Cheeseman-Stutz score.
    n_iter : int
        Its rounds of EM.
    labels : ndarray of shape (n_samples,)
        The likeliest class of each fitted row.
    """

    n_clusters: int
    log_evidence: float
    n_iter: int
    labels: Array = field(repr=False)
    _classes: Classes = field(repr=False)


class AutoClass(Clusterer, WeightedScore):
    """A Bayesian mixture over a table of numbers, words and blanks, which finds its own size.

    Within a class the columns are independent: words are categorical, numbers are normal, and
    being blank is a value like any other. Many tries of EM are ranked by the Cheeseman-Stutz
    estimate of their evidence, which charges each class for its parameters. A level that the fit
    did not see says nothing of a row's class, and nor does a blank in a column that had none.

    Parameters
    ----------
    n_clusters : int or "auto", default="auto"
        The number of classes. "auto" takes that of the greatest evidence. Of a given number, some
        may be the likeliest class of no row.
    max_clusters : int, default=50
        The most classes that "auto" tries.
    types : str, dict or list, optional
        Kinds of column, as for `coterie.distance.Gower`; by default they follow from the dtypes.
        Interval and ordinal columns are normal, and ratio columns are normal in their logarithms.
    error : "auto", float, dict or list, default="auto"
        The measurement error of each column of numbers, which is the least deviation of a class:
        in the column's units, in seconds for times, and relative for ratios. "auto" finds it from
        the step between values, and gives a probability in place of a density to values that are
        far more frequent than their neighbours, and to those of flags, ratings and small counts.
    n_init : int, default=50
        Tries. The first eight start with 1, 2, 3, 5, 7, 10, 15 and 25 classes. With fewer, those
        eight go on for as long as the largest model is the best.
    n_models : int, default=3
        The most models in `models_`.
    max_iter : int, default=200
        The most rounds in a try, and again in finishing each of the best.
    tol : float, default=1e-6
        A model is finished once three rounds in a row change the log-likelihood by less than this
        for each row.
    random_state : int, RandomState or Generator, optional
        Decides the starts.
    n_jobs : int, optional
        Threads; by default every core. The result does not depend on it.
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    n_clusters_ : int
        The number of classes. They are numbered from the largest.
    labels_ : ndarray of shape (n_samples,)
        The likeliest class of each row.
    weights_ : ndarray of shape (n_clusters,)
        The probability of each class.
    cluster_centers_ : object ndarray of shape (n_clusters, n_features)
        The mean or the likeliest level of each class, in the values of `X`.
    attributes_ : dict
        By column, a `coterie.model.ClassAttribute` with each class's distribution.
    class_influence_ : ndarray of shape (n_clusters, n_features)
        The Kullback-Leibler divergence of each class from the whole table, in each column.
    influence_ : ndarray of shape (n_features,)
        Its mean over the classes, by their weights: how far each column sets them apart, in nats.
    log_evidence_ : float
        The Cheeseman-Stutz score. Scores within about 5 of each other are as good as tied.
    models_ : list of coterie.model.Classification
        The best model of each of the best numbers of classes, the best first, with its
        ``n_clusters``, ``log_evidence``, ``n_iter`` and ``labels``. See `alternative`.
    n_iter_ : int
        Rounds in the try that was kept.

    Examples
    --------
    >>> from coterie import AutoClass
    >>> X = [[age, "basic"] for age in range(20, 32)] + [[age, "gold"] for age in range(60, 68)]
    >>> model = AutoClass(random_state=0).fit(X)
    >>> model.n_clusters_, model.attributes_[0].mean.round().tolist()
    (2, [26.0, 63.0])
    >>> model.predict([[None, "gold"], [24, "trial"]]).tolist()
    [1, 0]
    """

    _takes_blanks = True

    def __init__(
        self,
        n_clusters: int | str = "auto",
        *,
        max_clusters: int = 50,
        types: Types = None,
        error: str | float | Mapping[Any, Any] | Sequence[Any] = "auto",
        n_init: int = 50,
        n_models: int = 3,
        max_iter: int = 200,
        tol: float = 1e-6,
        random_state: RandomState = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.max_clusters = max_clusters
        self.types = types
        self.error = error
        self.n_init = n_init
        self.n_models = n_models
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: object = None, sample_weight: Any = None) -> Self:
        """Finds the classes of the rows of `X`, each counted `sample_weight` times.

        Weights whose mean is below 1 are scaled up to that, as each row was seen at least once.
        """
        n_init = _parameters.count("n_init", self.n_init)
        n_models = _parameters.count("n_models", self.n_models)
        max_iter, tol = _parameters.count("max_iter", self.max_iter), _finite("tol", self.tol)
        rng = np.random.default_rng(_parameters.seed(self.random_state))
        schema, numbers, codes = Schema.fit(X, self.types)
        columns, weights = _columns(schema, numbers, codes), _counts(sample_weight, len(codes))
        limit, is_fixed = self._limit(len(codes))
        attributes = [
            _attributes.fit(column, cells, weights, error)
            for column, cells, error in zip(
                schema.columns, columns, self._errors(schema), strict=True
            )
        ]
        table, prior = _attributes.encode(attributes, columns), _prior(attributes)
        rows = self._apply(_core.ClassRows, *table, weights)
        weights = np.ones(len(codes)) if weights is None else weights

        def add_up(model: tuple[Array, Array, Array]) -> Array:
            return self._apply(rows.expect, model)

        search = Search(table, weights.cumsum(), prior, add_up, limit, is_fixed, max_iter, tol, rng)
        with _job.steps(type(self).__name__, self.verbose, "tries") as advance:
            best = search.run(n_init, n_models, advance)
        units = float((_attributes.log_factors(attributes, columns, table) * weights).sum())
        models = []
        for each in best:
            classes = each.classes.take(np.argsort(-each.classes.weights, kind="stable"))
            labels = self._apply(rows.classify, classes.native(prior.spikes))[0]
            models.append(
                Classification(each.n_classes, each.score + units, each.n_iter, labels, classes)
            )
        self._schema, self._attributes, self._whole = schema, attributes, search.whole
        self.models_ = models
        self._adopt(models[0])
        self._remember_columns(schema.width, schema.names)
        return self

    def alternative(self, rank: int) -> Self:
        """A copy that describes, and predicts with, ``models_[rank]``."""
        self._check_fitted()
        if _parameters.count("rank", rank, 0) >= len(self.models_):
            raise ValueError(f"rank is {rank}, but there are only {len(self.models_)} models")
        other = copy.copy(self)
        other._adopt(self.models_[rank])
        return other

    @by_partition()
    def predict(self, X: Any) -> Array:
        """The likeliest class of each row."""
        rows = self._packed(self._encode(X)[1])
        return self._apply(rows.classify, self._native)[0]

    @by_partition(lambda model: Form("probability", np.float64, model.n_clusters_))
    def predict_proba(self, X: Any) -> Array:
        """The probability of each class for each row."""
        rows = self._packed(self._encode(X)[1])
        return self._apply(rows.memberships, self._native)

    @by_partition(Form("log_density", np.float64))
    def score_samples(self, X: Any) -> Array:
        """The log density of each row, in the units of `X`. Unseen levels are left out."""
        columns, table = self._encode(X)
        densities = self._apply(self._packed(table).classify, self._native)[1]
        densities += _attributes.log_factors(self._attributes, columns, table)
        return densities

    def score(self, X: Any, y: object = None, sample_weight: Any = None) -> float:
        """The mean log density of the rows: higher is better."""
        densities = self.score_samples(X)
        return float(np.average(densities, weights=_counts(sample_weight, len(densities))))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        return tags

    def _limit(self, n_rows: int) -> tuple[int, bool]:
        """The most classes, and whether there must be that many."""
        most = _parameters.count("max_clusters", self.max_clusters)
        if isinstance(self.n_clusters, str):
            _parameters.choice("n_clusters", self.n_clusters, ("auto",))
            return min(most, n_rows), False
        if (count := _parameters.count("n_clusters", self.n_clusters)) > n_rows:
            raise ValueError(f"n_clusters is {count}, but X has only n_samples={n_rows} rows")
        return count, True

    def _errors(self, schema: Schema) -> list[float | None]:
        if isinstance(self.error, str) or not hasattr(self.error, "__len__"):
            return [_error(self.error)] * schema.width
        given = _parameters.per_column("error", self.error, schema.labels.tolist(), "auto")
        errors = [_error(each) for each in given]
        for column, error in zip(schema.columns, errors, strict=True):
            if error is not None and not column.is_numeric:
                raise ValueError(f"error is given for column {column.name!r}, which holds words")
        return errors

    def _adopt(self, model: Classification) -> None:
        classes, prior = model._classes, _prior(self._attributes)
        self._native = classes.native(prior.spikes)
        described, self.cluster_centers_, self.class_influence_ = _class_report.describe(
            self._attributes, prior, classes, self._whole
        )
        self.attributes_ = dict(zip(self._schema.labels.tolist(), described, strict=True))
        self.influence_ = np.average(self.class_influence_, axis=0, weights=classes.weights)
        self.n_clusters_, self.weights_ = model.n_clusters, classes.weights.copy()
        self.labels_, self.n_iter_ = model.labels, model.n_iter
        self.log_evidence_ = model.log_evidence

    def _encode(self, X: Any) -> tuple[list[Array], Encoded]:
        self._check_fitted()
        columns = _columns(self._schema, *self._schema.encode(X, type(self).__name__))
        return columns, _attributes.encode(self._attributes, columns)

    def _packed(self, table: Encoded) -> _core.ClassRows:
        return self._apply(_core.ClassRows, *table, None)


def _columns(schema: Schema, numbers: Array, codes: Array) -> list[Array]:
    kinds = iter(codes.T), iter(numbers.T)
    return [next(kinds[column.is_numeric]) for column in schema.columns]


def _counts(sample_weight: Any, n_rows: int) -> Array | None:
    if (weights := _input.weights(sample_weight, n_rows)) is None:
        return None
    _job.run(_core.check_weights, (weights, n_rows), None)
    return weights / min(float(weights[weights > 0].mean()), 1.0)


def _prior(attributes: list[Attribute]) -> Prior:
    scales = [attribute.scale for attribute in attributes if attribute.scale is not None]
    means, errors = np.array([each.mean for each in scales]), [each.error for each in scales]
    n_states = np.array(_attributes.varying(attributes), np.intp)
    return Prior(means, np.square(errors), n_states, _attributes.spikes(attributes))


def _error(given: object) -> float | None:
    if isinstance(given, str):
        _parameters.choice("error", given, ("auto",))
        return None
    return _finite("error", given)


def _finite(name: str, given: object) -> float:
    if not 0 <= (value := _parameters.number(name, given)) < math.inf:
        raise ValueError(f"{name} is {value}; it must be finite and not negative")
    return value
