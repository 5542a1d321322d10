"""COBWEB and CLASSIT, which are one tree of concepts."""

from __future__ import annotations

import math
import sys
from typing import Any, ClassVar, Self

import numpy as np

from coterie import _parameters
from coterie._attributes import Acuity, Attributes
from coterie._base import UnweightedClusterer
from coterie._engines import require_one_batch
from coterie._predictions import by_partition
from coterie._tables import _cells
from coterie._tables._table import BLANK, Types
from coterie._types import Array, ConceptRows
from coterie._warn import warn
from coterie.model._concept_tree import ConceptTree
from coterie.model._concepts import Concepts


class _ConceptFormation(UnweightedClusterer):
    """A tree of concepts that grows a row at a time."""

    _takes_sparse = False
    _takes_blanks = True
    #: Whether a few whole numbers and ordered categories are read as plain categories.
    _prefers_codes: ClassVar[bool]
    _concepts: Concepts
    #: Whether the last batch is all that the tree has read.
    _is_whole: bool

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        depth: int | None = None,
        acuity: Acuity = "auto",
        cutoff: float = 0.0,
        max_children: int | None = 64,
        types: Types = None,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.depth = depth
        self.acuity = acuity
        self.cutoff = cutoff
        self.max_children = max_children
        self.types = types
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: object = None) -> Self:
        """Grows a new tree from the rows of `X`, in their order."""
        limits = _limits(self.n_clusters, self.depth)
        attributes, rows = Attributes.fit(X, self.types, self.acuity, self._prefers_codes)
        if self.n_clusters is not None and limits[1] > rows[2]:
            raise ValueError(f"n_clusters is {limits[1]}, but X has only n_samples={rows[2]} rows")
        self._start(attributes, rows, limits, is_whole=True)
        if self.n_clusters is not None and self.depth is None and self.n_clusters_ < limits[1]:
            warn(
                f"n_clusters is {limits[1]}, but the tree tells only {self.n_clusters_} distinct "
                "rows of X apart, so there are that many clusters"
            )
        return self

    def partial_fit(self, X: Any, y: object = None) -> Self:
        """Takes further rows into the tree; they may have new levels. ``labels_`` is then theirs.

        A batch that is refused changes nothing. After Ctrl-C the tree has the rows read so far.
        """
        require_one_batch(X)
        limits = _limits(self.n_clusters, self.depth)
        if not self.__sklearn_is_fitted__():
            first = Attributes.fit(X, self.types, self.acuity, self._prefers_codes)
            self._start(*first, limits, is_whole=False)
            return self
        concepts, rules = self._concepts, self._rules()
        _parameters.threads(self.n_jobs)
        attributes, rows = concepts.attributes.read_on(X, type(self).__name__)
        concepts.adapt(attributes)
        try:
            self._run(concepts.grow, rows, *rules)
            concepts.reached = self._apply(concepts.native.reach, rows)
        finally:
            self._label(concepts, limits, is_whole=False)
        return self

    @by_partition()
    def predict(self, X: Any, *, n_clusters: int | None = None, depth: int | None = None) -> Array:
        """The cluster that each row reaches, going to the child that it suits best each time.

        `n_clusters` or `depth` asks for the labels of that `cut`, in place of the fitted ones.
        """
        rows, cut = self._encode(X), self._cut(n_clusters, depth)
        return self._apply(self._concepts.native.label, rows, cut)

    def cut(self, n_clusters: int | None = None, *, depth: int | None = None) -> Array:
        """``labels_`` for another number of clusters or another depth, without a new fit."""
        cut = self._cut(n_clusters, depth)
        return self._concepts.native.label_leaves(self._concepts.reached, cut)

    def apply(self, X: Any) -> Array:
        """The leaf of ``tree_`` that each row reaches."""
        rows = self._encode(X)
        return self._concepts.numbers(self._apply(self._concepts.native.reach, rows))

    def predict_column(self, X: Any, column: Any, *, min_count: int = 1) -> Array:
        """The likeliest level or the mean of a column for each row, judged by the other columns.

        Parameters
        ----------
        X : array or table
            Rows with the fitted columns. What they have in `column` is not looked at, and a table
            with names need not have it.
        column : str or int
            Its name, or its place if the fitted table had no names.
        min_count : int, default=1
            The answer is that of the deepest concept on the row's way that has this many values
            in the column, or else of the root. More suits noisy data.
        """
        self._check_fitted()
        attributes = self._concepts.attributes
        labels = attributes.schema.labels.tolist()
        if column not in labels:
            raise ValueError(f"column is {column!r}; it must be one of {labels!r:.200}")
        place = labels.index(column)
        fitted = attributes.schema.columns[place]
        rows = attributes.encode(X, type(self).__name__, without=place)
        values = self._fill(rows, min_count)[not fitted.is_numeric]
        found = fitted.decode(values[:, attributes.places(fitted.is_numeric).index(place)])
        is_plain = fitted.kind in ("interval", "ratio") and not fitted.clock
        return np.fromiter(found, float if is_plain else object)

    def impute(self, X: Any, *, min_count: int = 1) -> Array:
        """The rows as an array of objects, with every blank predicted as by `predict_column`."""
        rows = self._encode(X)
        attributes = self._concepts.attributes
        table = attributes.schema.decode(*self._fill(rows, min_count))
        is_blank = (rows[1] == BLANK).reshape(-1, rows[2]), np.isnan(rows[0]).reshape(-1, rows[2])
        blanks = iter(is_blank[0]), iter(is_blank[1])
        for at, cells in enumerate(_cells.read(X, attributes.schema.names).columns):
            # Encoding loses new levels and the last digits, so given values come from `X` itself.
            is_given = ~next(blanks[attributes.schema.columns[at].is_numeric])
            table[is_given, at] = _objects(cells)[is_given]
        return table

    @property
    def tree_(self) -> ConceptTree:
        """The concepts as arrays; printing it shows the probabilities of the top ones."""
        self._check_fitted()
        return self._concepts.tree()

    @property
    def leaves_(self) -> Array:
        """The leaf of ``tree_`` that counts each row of the last batch."""
        self._check_fitted()
        return self._concepts.numbers(self._concepts.leaves)

    @property
    def cluster_concepts_(self) -> list[list[int]]:
        """For each label, its concepts in ``tree_``."""
        self._check_fitted()
        ends, labels = zip(*self._concepts.cut, strict=True)
        clusters: list[list[int]] = [[] for _ in range(self.n_clusters_)]
        for concept, label in zip(self._concepts.numbers(ends).tolist(), labels, strict=True):
            clusters[label].append(concept)
        return clusters

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        return tags

    def _rules(self) -> tuple[float, int]:
        if not 0 <= (cutoff := _parameters.number("cutoff", self.cutoff)) < math.inf:
            raise ValueError(f"cutoff is {cutoff}; it must be finite, and 0 or more")
        if self.max_children is None:
            return cutoff, sys.maxsize
        return cutoff, _parameters.count("max_children", self.max_children, 2)

    def _start(
        self, attributes: Attributes, rows: ConceptRows, limits: tuple[int, int], is_whole: bool
    ) -> None:
        concepts = Concepts(attributes)
        self._run(concepts.grow, rows, *self._rules())
        concepts.reached = self._apply(concepts.native.reach, rows)
        self._label(concepts, limits, is_whole)
        self._remember_columns(attributes.schema.width, attributes.schema.names)

    def _label(self, concepts: Concepts, limits: tuple[int, int], is_whole: bool) -> None:
        # Of a whole table, concepts that no row reaches would be labels without rows.
        cut = self._apply(concepts.native.cut, limits, concepts.reached if is_whole else None)
        self.labels_ = concepts.native.label_leaves(concepts.reached, cut)
        self._concepts, self._is_whole, concepts.cut = concepts, is_whole, cut
        self.n_clusters_ = cut[-1][1] + 1
        self.acuity_ = concepts.attributes.acuity()

    def _cut(self, n_clusters: int | None, depth: int | None) -> list[tuple[int, int]]:
        self._check_fitted()
        if n_clusters is None and depth is None:
            return self._concepts.cut
        reached = self._concepts.reached if self._is_whole else None
        return self._apply(self._concepts.native.cut, _limits(n_clusters, depth), reached)

    def _encode(self, X: Any) -> ConceptRows:
        self._check_fitted()
        return self._concepts.attributes.encode(X, type(self).__name__)

    def _fill(self, rows: ConceptRows, min_count: int) -> tuple[Array, Array]:
        least = _parameters.count("min_count", min_count)
        numbers, codes = self._apply(self._concepts.native.fill, rows, least)
        origins, units = self._concepts.attributes.frame()
        return numbers.reshape(-1, rows[2]).T * units + origins, codes.reshape(-1, rows[2]).T


def _limits(n_clusters: object, depth: object) -> tuple[int, int]:
    """The greatest depth and the greatest number of clusters."""
    if n_clusters is None:
        return 1 if depth is None else _parameters.count("depth", depth, 0), sys.maxsize
    most = _parameters.count("n_clusters", n_clusters)
    return sys.maxsize if depth is None else _parameters.count("depth", depth, 0), most


def _objects(cells: _cells.Cells) -> Array:
    if isinstance(cells, _cells.Words):
        return cells.look_up(np.fromiter(cells.levels, object), None, object)
    if isinstance(cells, _cells.Times):
        return np.fromiter(cells.objects(), object)
    return cells.values.astype(object)


class COBWEB(_ConceptFormation):
    """COBWEB: a tree of concepts, grown a row at a time by category utility.

    At each concept a row is inserted into the best child or given a new one, or the best two
    children are merged, or the best one is split: whichever lets most values be guessed right.
    The tree depends on the order of the rows. Any cell may be blank.

    Words, booleans and whole numbers with at most 20 distinct values are categories. Other numbers
    and times are measured, as in `CLASSIT`.

    Parameters
    ----------
    n_clusters : int, optional
        The number of flat clusters, taken from the top of the tree. It may have fewer.
    depth : int, optional
        The greatest depth of the flat clusters. With neither, they are the root's children.
    acuity : "auto", float, dict or list, default="auto"
        The least standard deviation that counts, in the units of the numbers: one for all, or by
        column. A column that is given one is measured, even if its numbers are whole. "auto" is a
        quarter of each column's deviation, as a soft floor, and makes units irrelevant.
    cutoff : float, default=0.0
        A concept whose children have a lower category utility becomes a leaf. 0 keeps them all.
    max_children : int or None, default=64
        The most children of a concept. Rows that differ only in an identifier would each get one.
    types : str, dict or list, optional
        Kinds of column, as for `coterie.distance.Gower`. Interval, ratio and ordinal columns are
        measured, and the others are categories.
    n_jobs : int, optional
        Threads for labelling and predicting; by default every core. No result depends on it.
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        What `predict` says of the rows of the last batch.
    n_clusters_ : int
        The number of flat clusters.
    cluster_concepts_ : list of list of int
        For each label, its concept, or the siblings that were joined to make `n_clusters`.
    tree_ : coterie.model.ConceptTree
        The concepts, with their counts and probabilities.
    leaves_ : ndarray of shape (n_samples,)
        The leaf that counts each row of the last batch.
    acuity_ : ndarray of shape (n_features,)
        The acuity of each column; NaN for one of categories.

    Examples
    --------
    >>> from coterie import COBWEB
    >>> X = [["fur", "walks"], ["scales", "swims"], ["fur", "walks"], ["scales", "swims"]]
    >>> model = COBWEB().fit(X)
    >>> model.labels_.tolist()
    [0, 1, 0, 1]
    >>> model.partial_fit([["feathers", "flies"]]).impute([["feathers", None]]).tolist()
    [['feathers', 'flies']]
    >>> model.tree_.concept(0)[0]
    {'fur': 0.4, 'scales': 0.4, 'feathers': 0.2}
    """

    _prefers_codes = True


class CLASSIT(_ConceptFormation):
    """CLASSIT: the tree of `COBWEB`, in which every column of numbers is measured.

    A concept has a mean and a standard deviation for each, and the smaller that is, the better it
    guesses. Ordered categories are measured by rank; words and booleans are categories.

    Parameters
    ----------
    n_clusters, depth, acuity, cutoff, max_children, types, n_jobs, verbose
        As in `COBWEB`.

    Attributes
    ----------
    labels_, n_clusters_, cluster_concepts_, tree_, leaves_, acuity_
        As in `COBWEB`.

    Examples
    --------
    >>> from coterie import CLASSIT
    >>> model = CLASSIT().fit([[1, 10], [9, 90], [2, 12], [8, 94]])
    >>> model.labels_.tolist()
    [0, 1, 0, 1]
    >>> print(model.tree_.to_text(0, concept=1))
    concept 1: 2 rows (50%)
      0: 1.5 ± 0.5
      1: 11 ± 1
    >>> model.predict_column([[9, None]], 1, min_count=2).tolist()
    [92.0]
    """

    _prefers_codes = False
