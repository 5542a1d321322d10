"""From a table to labels, a model and a reason, with no parameters."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from coterie import _input, _job, _parameters, _sparse
from coterie._answers import WIDE_LABELS
from coterie._base import UnweightedClusterer
from coterie._predictions import by_partition
from coterie._spaces._labelled import LabelledRows
from coterie._tables._table import Types
from coterie._types import Array, RandomState
from coterie.automatic import _plan, _projection, _reading, _scaling
from coterie.automatic._plan import Plan
from coterie.automatic._projection import Projection
from coterie.automatic._reading import Reader

#: The most rows that the clusters are chosen on.
_SAMPLE = 10_000


class AutoCluster(UnweightedClusterer):
    """Clusters any table without parameters, and says how, or that it has no clusters.

    It leaves out identifiers and constant columns, scales the rest, and splits the rows wherever
    a gap or a significant valley in their density lies between them. Past 10,000 rows it chooses
    on a sample, and then labels every row. `coterie.cluster` is the short way to call it.

    Parameters
    ----------
    types : str, dict or list, optional
        Kinds of column, as for `coterie.distance.Gower`; by default they follow from the dtypes.
        A column that is given a kind is never taken for an identifier.
    ignore : column or list of columns, default=()
        Columns to leave out: names, or places in a table without names.
    random_state : int, RandomState or Generator, default=0
        Decides the sample and the starts.
    n_jobs : int, optional
        Threads; by default every core. The result does not depend on it.
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The cluster of each row, numbered from the largest; -1 for a row with a wild value or with
        only blanks. All are 0 if there are no clusters.
    n_clusters_ : int
        1 if there are no clusters.
    has_clusters_ : bool
        Whether there are at least two.
    reason_ : str
        What was found, on what evidence, and how the columns were treated.
    left_out_ : dict
        Why each column was left out. New tables with names need not have those.
    estimator_ : GaussianMixture, AutoClass or None
        The model that labels the scaled rows; a cluster may join several of its classes. It is
        ``None`` if rows take the cluster of the nearest fitted row, or if there are no clusters.

    Examples
    --------
    >>> from coterie import AutoCluster
    >>> X = [[f"c{at}", age] for at, age in enumerate([21, 22, 24, 25, 27, 61, 63, 64, 66])]
    >>> model = AutoCluster().fit(X)
    >>> model.labels_.tolist(), list(model.left_out_)
    ([0, 0, 0, 0, 0, 1, 1, 1, 1], [0])
    >>> model.predict([["new", 58]]).tolist()
    [1]
    """

    _label_form = WIDE_LABELS
    _takes_blanks = True

    def __init__(
        self,
        *,
        types: Types = None,
        ignore: Iterable[Any] = (),
        random_state: RandomState = 0,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.types = types
        self.ignore = ignore
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: object = None) -> Self:
        """Finds the clusters of the rows of `X`, if it has any."""
        seed, projection = _parameters.seed(self.random_state), None
        _parameters.threads(self.n_jobs)
        table = (
            _sparse.to_scipy(_sparse.from_scipy(X)) if _input.is_sparse(X) else _reading.as_table(X)
        )
        _input.check_shape(table.shape)
        n_rows, width = table.shape
        sample = np.sort(np.random.default_rng(seed).choice(n_rows, min(n_rows, _SAMPLE), False))
        if _input.is_sparse(table) and width > _scaling.WIDE:
            if self.types is not None or np.array(self.ignore, object).size:
                raise ValueError("types and ignore do not apply to wide sparse rows; slice X")
            projection = _projection.fit_sparse(_projection.directions(table)[sample], seed)
        table = _reading.as_table(_dense(table, projection))

        with _job.steps(type(self).__name__, self.verbose, "steps") as advance:
            reader, encoded, left_out = _reading.fit(table, sample, self.types, self.ignore)
            plan, notes = _plan.choose(reader.schema, encoded, seed, self.n_jobs, advance)
            if plan.rule is None and (thin := _mostly_blank(reader, encoded[0])):
                # Shapes are sought in whole rows, of which such columns leave too few.
                fewer, encoded, _ = _reading.fit(table, sample, self.types, [*left_out, *thin])
                second = _plan.choose(fewer.schema, encoded, seed, self.n_jobs, advance)
                if second[0].rule:
                    reader, (plan, notes) = fewer, second
                    left_out |= dict.fromkeys(thin, "mostly blank")
            plan, labels = _by_size(plan, self._label(reader, plan, table))
        if projection:
            count, left_out = len(projection.origin), {}
            notes = [f"The sparse rows are compared by direction, in {count} principal components."]

        self._projection, self._reader, self._plan = projection, reader, plan
        self.labels_, self.left_out_ = labels, left_out
        self.n_clusters_, self.has_clusters_ = int(labels.max()) + 1, plan.rule is not None
        parts = plan.rule.parts if plan.rule else None
        self.estimator_ = None if isinstance(parts, LabelledRows) else parts
        self.reason_ = _reason(plan, labels, notes, left_out, len(reader.places))
        self._remember_columns(width, _reading.names_of(table))
        return self

    @by_partition()
    def predict(self, X: Any) -> Array:
        """The cluster of each raw row; -1 if it has a wild value or only blanks."""
        self._check_fitted()
        if self._projection or _input.is_sparse(X):
            rows = _sparse.as_sparse(_sparse.numeric(X)[0])
            self._check_width(rows)
            X = _dense(_sparse.to_scipy(rows), self._projection)
        return self._label(self._reader, self._plan, X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.sparse = True
        return tags

    def _label(self, reader: Reader, plan: Plan, X: Any) -> Array:
        def apply(call: Any, *arguments: Any) -> Any:
            return _job.run(call, arguments, self.n_jobs)

        blocks = reader.blocks(X, type(self).__name__)
        forms = [column.clock and column.clock.form for column in reader.schema.numeric]
        is_date = np.array([form in ("date", "datetime") for form in forms], bool)
        labels = [plan.labels(*block, is_date, apply) for block in blocks]
        return np.concatenate(labels).astype(np.int64)


def _dense(table: Any, projection: Projection | None) -> Any:
    if projection:
        return projection.apply(_projection.directions(table))
    return table.toarray() if _input.is_sparse(table) else table


def _mostly_blank(reader: Reader, numbers: Array) -> list[Any]:
    """The columns of numbers that most rows lack, if there are others."""
    shares = zip(reader.schema.numeric, np.isnan(numbers).mean(axis=0), strict=True)
    names = [column.name for column, share in shares if share > 0.5]
    return names if len(names) < numbers.shape[1] else []


def _by_size(plan: Plan, labels: Array) -> tuple[Plan, Array]:
    """Clusters renumbered from the largest. One that no row took becomes noise."""
    if plan.rule is None:
        return plan, labels
    sizes = np.bincount(labels[labels >= 0], minlength=plan.rule.clusters.max() + 1)
    if np.count_nonzero(sizes) < 2:
        return replace(plan, rule=None), np.zeros_like(labels)
    ranks = np.argsort(np.argsort(-sizes, kind="stable"))
    ranks = np.r_[np.where(sizes > 0, ranks, -1), -1]
    return replace(plan, rule=replace(plan.rule, clusters=ranks[plan.rule.clusters])), ranks[labels]


def _reason(
    plan: Plan, labels: Array, notes: list[str], left_out: dict[Any, str], n_used: int
) -> str:
    if n_used == 0:
        sentences = ["Found no clusters: no column is left to tell the rows apart."]
    elif plan.rule is None:
        sentences = [
            "Found no clusters: no gap or significant valley in density separates any of the rows."
        ]
    else:
        evidence, parts = " and ".join(plan.rule.evidence), plan.rule.parts
        how = (
            "the cluster of the nearest fitted row, which follows any shape"
            if isinstance(parts, LabelledRows)
            else f"its likeliest cluster under {type(parts).__name__}"
        )
        sentences = [f"Found {labels.max() + 1} clusters, separated by {evidence}."]
        sentences.append(f"Each row takes {how}.")
    if len(labels) > _SAMPLE:
        sentences.append(
            f"This was decided on a sample of {_SAMPLE:,} of the {len(labels):,} rows."
        )
    if n_noise := int((labels < 0).sum()):
        sentences.append(f"Rows with a wild value or only blanks are noise: {n_noise:,}.")
    sentences += notes
    for why in dict.fromkeys(left_out.values()):
        names = [name for name, each in left_out.items() if each == why]
        sentences.append(f"Left out {_plan.listing(names)} ({why}).")
    return " ".join(sentences)


@dataclass(frozen=True, eq=False)
class Clustering:
    """What `cluster` found.

    Attributes
    ----------
    labels : ndarray of shape (n_samples,)
        The cluster of each row, numbered from the largest. Noise is -1.
    model : AutoCluster
        Predicts on raw rows.
    reason : str
        What was chosen, and why.
    left_out : dict
        Why each unused column was left out.
    has_clusters : bool
        False if the rows are one population.
    """

    labels: Array = field(repr=False)
    model: AutoCluster = field(repr=False)
    reason: str
    left_out: dict[Any, str]
    has_clusters: bool

    def __str__(self) -> str:
        return self.reason


def cluster(
    X: Any,
    *,
    types: Types = None,
    ignore: Iterable[Any] = (),
    random_state: RandomState = 0,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> Clustering:
    """Clusters a table as it is, choosing the scaling, the method and the number of clusters.

    Parameters
    ----------
    X : table, array, sparse matrix or list of rows
        Numbers, words, dates and blanks.
    types, ignore, random_state, n_jobs, verbose
        As in `AutoCluster`.

    Returns
    -------
    Clustering
        With ``labels``, the ``model``, a readable ``reason``, the columns ``left_out`` and why,
        and ``has_clusters``.

    Examples
    --------
    >>> import coterie
    >>> X, _ = coterie.datasets.make_moons(400, noise=0.05, random_state=0)
    >>> found = coterie.cluster(X)
    >>> found.has_clusters, int(found.labels.max()) + 1
    (True, 2)
    """
    model = AutoCluster(
        types=types, ignore=ignore, random_state=random_state, n_jobs=n_jobs, verbose=verbose
    ).fit(X)
    return Clustering(model.labels_, model, model.reason_, model.left_out_, model.has_clusters_)
