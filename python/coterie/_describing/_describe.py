"""Describing clusters in the table's own units and levels."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from coterie import _input, _labels, _parameters, _sparse, _text
from coterie._describing._description import ClusterSummary, Description, Layout, Trait, title
from coterie._describing._traits import Conditions, Survey
from coterie._tables import _cells, _table
from coterie._tables._table import BLANK, Column, Schema, Types
from coterie._types import Array


class _Middles(NamedTuple):
    """The typical row of each cluster, and some columns by their places."""

    typical: list[dict[Any, Any]]
    columns: dict[int, Column]
    layouts: dict[int, Layout]


def describe(X: Any, labels: Any, *, types: Types = None, max_traits: int = 3) -> Description:
    """The size, the typical row and the distinguishing columns of each cluster.

    The typical row has the median of numbers, times and ordered levels, and the commonest of other
    levels. A trait is a condition on one column, with the share of the cluster that meets it and
    the share of all other rows that do. Blank cells are left out of both, but being blank can be a
    trait. Differences that chance would explain are not listed.

    Parameters
    ----------
    X : array, table or sparse matrix
        The rows, in the units to report. It may have columns that the clustering did not use.
    labels : sequence
        The cluster of each row, as numbers or words. Rows labelled -1 are noise, and come last.
    types : str, dict or sequence, optional
        The kinds of the columns, as in `coterie.distance.Gower`; by default they are inferred.
    max_traits : int, default=3
        The most traits of a cluster.

    Returns
    -------
    Description
        It prints as a table, and has ``clusters`` and ``to_table``.

    Examples
    --------
    >>> from coterie import describe
    >>> X = [[21, "bike"], [25, "bike"], [30, "bike"], [58, "car"], [64, "car"], [None, "bus"]]
    >>> describe(X, [0, 0, 0, 1, 1, 1])
    cluster  size  share  column 0     column 1
    0           3    50%        25  bike (100%)
    1           3    50%        61    car (67%)
    <BLANKLINE>
    cluster  what sets it apart
    0        column 0 at most 30 (100%, others 0%)
             column 1 is bike (100%, others 0%)
    1        column 0 at least 58 (100%, others 0%)
    """
    most = _parameters.count("max_traits", max_traits)
    members, names = _labels.places(labels)
    if _input.is_sparse(X):
        if types is not None:
            raise ValueError("types is given, but a sparse matrix holds only numbers; leave it out")
        survey = _survey(members, X.shape)
        middles = _of_sparse(X, survey)
    else:
        source = _cells.read(X)
        survey = _survey(members, source.shape)
        middles = _of_table(source, types, survey)

    traits: list[list[Trait]] = [[] for _ in names]
    for found, at in survey.strongest(most):
        place = int(found.columns[at])
        column = middles.columns.setdefault(place, Column(place, "interval"))
        traits[found.clusters[at]].append(_trait(column, found, at))
    clusters = [
        ClusterSummary(name, size, size / len(members), typical, own)
        for name, size, typical, own in zip(
            names, survey.sizes.tolist(), middles.typical, traits, strict=True
        )
    ]
    layouts = {
        column.name: middles.layouts.get(at) or Layout(np.inf)
        for at, column in sorted(middles.columns.items())
    }
    return Description(clusters, layouts, survey.width)


def _survey(members: Array, shape: tuple[int, ...]) -> Survey:
    _input.check_shape(shape)
    if len(members) != shape[0]:
        raise ValueError(f"labels has {len(members)} values, but X has {shape[0]} rows")
    return Survey(members, shape[-1])


def _of_table(source: _cells.Source, types: Types, survey: Survey) -> _Middles:
    names = list(range(source.shape[1])) if source.names is None else source.names.tolist()
    # Only the order of numbers matters here, and logarithms would not come back exactly.
    kinds = [
        "interval" if kind in ("ratio", "ratio_rank") else kind
        for kind in _table.wanted_kinds(types, names)
    ]
    schema, numbers, codes = Schema.of_source(source, kinds)
    is_numeric = np.array([column.is_numeric for column in schema.columns])
    numeric = np.flatnonzero(is_numeric)
    is_stepped = np.array([c.kind != "interval" or bool(c.clock) for c in schema.numeric], bool)
    medians, spreads = survey.numbers(numbers.T, numeric, is_stepped)
    middles = dict(zip(numeric.tolist(), medians, strict=True))
    layouts = dict(zip(numeric.tolist(), _layouts(spreads), strict=True))
    for at, cells in zip(np.flatnonzero(~is_numeric).tolist(), codes.T, strict=True):
        middles[at], most, filled = survey.codes(cells, len(schema.columns[at].levels), at)
        pairs = zip(most.tolist(), filled.tolist(), strict=True)
        layouts[at] = Layout(shares=[n / of if n > 1 or of == 1 else None for n, of in pairs])
    values = (
        [value if value == value else None for value in column.decode(middles[at])]
        for at, column in enumerate(schema.columns)
    )
    typical = [dict(zip(names, row, strict=True)) for row in zip(*values, strict=True)]
    return _Middles(typical, dict(enumerate(schema.columns)), layouts)


def _of_sparse(X: Any, survey: Survey) -> _Middles:
    """Columns that are mostly filled are read as in a table, and the others as 0 or not."""
    rows = _sparse.from_scipy(X)
    starts, columns, values, width = rows
    if not (is_finite := np.isfinite(values)).all():
        bad = int(is_finite.argmin())
        row = np.searchsorted(starts, bad, side="right") - 1
        raise ValueError(
            f"row {row}, column {columns[bad]} is {values[bad]}; a sparse matrix must be finite"
        )
    is_dense = 2 * np.bincount(columns[values != 0], minlength=width) > len(survey.members)
    dense = np.flatnonzero(is_dense)
    numbers = _sparse.to_scipy(rows)[:, dense].astype(float).toarray(order="F").T
    medians, spreads = survey.numbers(numbers, dense, np.zeros(len(dense), bool))
    at, clusters = np.nonzero(medians)
    cells = zip(clusters.tolist(), dense[at].tolist(), medians[at, clusters].tolist(), strict=True)
    typical: list[dict[Any, Any]] = [{} for _ in survey.sizes]
    for cluster, place, median in sorted([*cells, *survey.sparse(rows, ~is_dense)]):
        typical[cluster][place] = median
    used = {place: Column(place, "interval") for place in set().union(*typical)}
    return _Middles(typical, used, dict(zip(dense.tolist(), _layouts(spreads), strict=True)))


def _layouts(spreads: Array) -> list[Layout]:
    """Each column prints with the digits that its tightest cluster needs."""
    least = np.where(spreads > 0, spreads, np.inf).min(axis=1)
    return [Layout(spread) for spread in np.where(least < np.inf, least, 0).tolist()]


def _trait(column: Column, found: Conditions, at: int) -> Trait:
    terms = found.terms[at]
    if found.form == "levels":
        condition = "is " + " or ".join(map(_text.shown, column.decode(terms[terms != BLANK])))
    elif found.form == "range":
        condition = _range(column, terms)
    else:
        condition = "is blank" if found.form == "blank" else "is not 0"
    inside, outside = float(found.inside[at]), float(found.outside[at])
    shares = f"{_text.percent(inside)}, others {_text.percent(outside)}"
    return Trait(column.name, f"{title(column.name)} {condition} ({shares})", inside - outside)


def _range(column: Column, ends: Array) -> str:
    is_closed = np.isfinite(ends)
    texts = [_text.shown(value) for value in column.decode(ends[is_closed])]
    if not is_closed.all():
        return f"{'at least' if is_closed[0] else 'at most'} {texts[0]}"
    return f"is {texts[0]}" if ends[0] == ends[1] else f"from {texts[0]} to {texts[1]}"
