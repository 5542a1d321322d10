"""Rows as points in a plane, coloured by cluster."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from coterie import _input, _text
from coterie._tables._table import Column, Schema
from coterie._types import Array
from coterie.plot import _drawing
from coterie.plot._groups import Groups

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_IN_LEGEND, _MOST_NAMED = 12, 60
#: What enters a projection: levels of one column, columns of sparse rows, and spreads of a value.
_MOST_LEVELS, _MOST_SPARSE, _FARTHEST = 20, 300, 8.0


def clusters(
    X: Any,
    labels: Any,
    *,
    columns: Sequence[Any] | None = None,
    max_rows: int = 20_000,
    ax: Axes | None = None,
) -> Axes:
    """The rows in two dimensions, coloured by cluster, with noise in grey.

    Parameters
    ----------
    X : array, table or sparse matrix
        One or two columns are drawn as they are. More are standardised, with an indicator for each
        common word, and projected on their first two principal components.
    labels : sequence
        The cluster of each row.
    columns : sequence, optional
        The columns to use, by name or, without names, by place.
    max_rows : int, default=20000
        About how many rows to draw. A sample keeps some rows of every cluster.
    ax : matplotlib Axes, optional
    """
    if columns is not None and (isinstance(columns, str) or not np.iterable(columns)):
        columns = [columns]
    if _input.is_sparse(X):
        X = X.tocsr()
        groups = Groups.of(labels, X.shape[0])
        X = X[rows := groups.sample(max_rows)]
        if columns is None:
            columns = np.argsort(-np.bincount(X.indices, minlength=X.shape[1]))[
                :_MOST_SPARSE
            ].tolist()
        _check_columns(columns, range(X.shape[1]))
        values = X[:, list(columns)].toarray().T.astype(float)
        shown = [(Column(at, "interval"), cells) for at, cells in zip(columns, values, strict=True)]
    else:
        schema, numbers, codes = Schema.fit(X)
        groups = Groups.of(labels, len(numbers))
        rows = groups.sample(max_rows)
        encoded = iter(codes[rows].T), iter(numbers[rows].T)
        found = {each.name: (each, next(encoded[each.is_numeric])) for each in schema.columns}
        names = list(found) if columns is None else columns
        _check_columns(names, found.keys())
        shown = [found[name] for name in names]

    ax, rng = _drawing.axes(ax, (7.0, 5.0)), np.random.default_rng(0)
    if len(shown) > 2:
        points, shares = _projected(shown)
        ax.set_xlabel(f"component 1 ({shares[0]:.0%} of the variance)")
        ax.set_ylabel(f"component 2 ({shares[1]:.0%})")
    else:
        points = rng.uniform(-0.3, 0.3, (len(rows), 2))
        for at, (column, cells) in enumerate(shown):
            points[:, at] = _along((ax.xaxis, ax.yaxis)[at], column, cells, points[:, at])
        if len(shown) == 1:
            ax.set_yticks([])
    _draw(ax, points, groups.labels[rows], groups)
    return ax


def _check_columns(names: Sequence[Any], known: Collection[Any]) -> None:
    if not len(names) or any(name not in known for name in names):
        raise ValueError(f"columns is {names!r}; choose among {list(known)!r:.200}")


def _along(axis: Any, column: Column, cells: Array, jitter: Array) -> Array:
    """Names and marks an axis for a column, and gives the place of each cell on it."""
    name = (
        f"column {column.name}" if isinstance(column.name, int) else _drawing.text(column.name, 60)
    )
    if column.kind != "interval":
        axis.set_label_text(name)
        levels, is_filled = column.decode(np.arange(len(column.levels))), cells >= 0
        names = levels if is_filled.all() else [*levels, "blank"]
        _drawing.name_ticks(axis, np.arange(len(names)), names, 20)
        return np.where(is_filled, cells, len(levels)) + jitter
    is_blank = np.isnan(cells)
    left_out = f" (blank in {_text.percent(is_blank.mean())} of rows, not drawn)"
    axis.set_label_text(name + left_out if is_blank.any() else name)
    clock = column.clock
    if clock and clock.form in ("date", "datetime") and _suits_calendar(cells + clock.origin):
        import matplotlib.dates

        dates: Any = matplotlib.dates  # it has no annotations
        locator = dates.AutoDateLocator(clock.zone, minticks=3)
        axis.set_major_locator(locator)
        axis.set_major_formatter(dates.ConciseDateFormatter(locator, clock.zone))
        epoch = np.datetime64(dates.get_epoch(), "s").astype(np.int64)
        days: Array = (cells + (clock.origin - epoch)) / dates.SEC_PER_DAY
        return days
    if clock:
        axis.set_major_formatter(lambda at, _: str(column.decode(np.array([at]))[0])[:16])
        axis.get_major_locator().set_params(nbins=4)
    return cells


def _suits_calendar(seconds: Array) -> bool:
    """matplotlib fails on an axis that leaves the years 1 to 9999, as 9999-12-31 would make it."""
    return bool(np.fmax.reduce(np.abs(seconds)) < 1000 * 365 * 86_400)


def _projected(shown: list[tuple[Column, Array]]) -> tuple[Array, Array]:
    """The first two principal components, and their shares of the variance."""
    parts = [np.zeros((2, len(shown[0][1])))]
    for column, cells in shown:
        if column.is_numeric and not np.isnan(cells).all():
            gaps = np.nan_to_num(cells - np.nanmedian(cells))
            # A spread that wild values do not widen.
            spread = np.quantile(np.abs(gaps), 0.7) or np.abs(gaps).max() / 3 or 1.0
            parts.append((gaps / spread).clip(-_FARTHEST, _FARTHEST)[None])
        elif not column.is_numeric:
            counts = np.bincount(cells[cells >= 0])
            common = np.argsort(-counts, kind="stable")[:_MOST_LEVELS]
            parts.append((cells == common[counts[common] > 1, None]).astype(float))
    table = np.concatenate(parts)
    table -= table.mean(axis=1, keepdims=True)
    # Repeated products cost far less than a full decomposition of a wide table.
    basis = np.random.default_rng(0).normal(size=(len(table), min(len(table), 10)))
    for _ in range(8):
        basis = np.linalg.qr(table @ (table.T @ basis))[0]
    points, lengths, _ = np.linalg.svd(table.T @ basis, full_matrices=False)
    points, lengths = np.pad(points, ((0, 0), (0, 1)))[:, :2], np.append(lengths, 0)[:2]
    return points * lengths, lengths**2 / (np.square(table).sum() or 1.0)


def _draw(ax: Axes, points: Array, labels: Array, groups: Groups) -> None:
    from matplotlib.lines import Line2D
    from matplotlib.patheffects import withStroke

    order, area = np.argsort(labels >= 0, kind="stable"), np.clip(12_000 / len(points), 2, 30)
    colours = _drawing.colours(labels[order])
    across, up = points[order].T
    ax.scatter(across, up, s=area, c=colours, linewidths=0, rasterized=len(points) > 2000)
    if len(groups.names) <= _MOST_IN_LEGEND:
        places = np.argsort(groups.distinct < 0, kind="stable")
        marks = [
            Line2D([], [], color=tuple(colour), marker="o", linestyle="")
            for colour in _drawing.colours(groups.distinct[places])
        ]
        names = [f"{groups.names[at]} ({groups.sizes[at]:,})" for at in places]
        place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
        ax.legend(marks, names, title="cluster (rows)", frameon=False, **place)
    elif len(groups.names) <= _MOST_NAMED:
        halo = [withStroke(linewidth=2.5, foreground="white")]
        for label, name in zip(groups.distinct, groups.names, strict=True):
            members = points[(labels == label) & np.isfinite(points).all(axis=1)]
            if label >= 0 and len(members):
                x, y = members[np.square(members - np.median(members, axis=0)).sum(axis=1).argmin()]
                ax.text(x, y, name, ha="center", va="center", size="small", path_effects=halo)
