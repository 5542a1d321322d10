"""Pictures of one bicluster."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from coterie._types import Array
from coterie.pattern import Bicluster
from coterie.pattern._family import Biclusterer
from coterie.plot import _drawing

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_SHOWN = 500


def bicluster_heat_map(
    model: Biclusterer, X: Any, bicluster: int | Bicluster = 0, *, ax: Axes | None = None
) -> Axes:
    """The fitted matrix `X` in colour, with a bicluster moved to the top left corner and framed.

    `bicluster` is a place in ``biclusters_``, or a record. Rows are sorted by their means.
    Beside its own rows and columns, at most as many others are shown, or 20.
    """
    from matplotlib.patches import Rectangle

    values, chosen = _read(model, X, bicluster)
    rows, n_rows = _with_others(chosen.rows, values.shape[0])
    # Sorting the bicluster's rows alone would make even noise look like a pattern.
    means = values[np.ix_(rows, chosen.columns)].mean(axis=(1, 2))
    rows = rows[np.lexsort((-means, np.arange(len(rows)) >= n_rows))]
    columns, n_columns = _with_others(chosen.columns, values.shape[1])
    cells, n_times = values[np.ix_(rows, columns)].reshape(len(rows), -1), values.shape[2]
    low, high = np.nanquantile(cells, [0.01, 0.99])
    ax, extent = _drawing.axes(ax, (7.0, 5.5)), (0, len(columns), len(rows), 0)
    style: dict[str, Any] = {
        "vmin": low,
        "vmax": high,
        "aspect": "auto",
        "interpolation": "nearest",
    }
    ax.figure.colorbar(ax.imshow(cells, extent=extent, **style), ax=ax, label="value")
    frame = Rectangle((0, 0), n_columns, n_rows, fill=False, ec=_drawing.ACCENT, lw=2, zorder=3)
    ax.add_patch(frame).set_clip_on(False)
    found = model.biclusters_
    for axis, shown, lists in ((ax.xaxis, columns, found._columns), (ax.yaxis, rows, found._rows)):
        names = shown if lists.names is None else lists.names[shown]
        _drawing.name_ticks(axis, np.arange(len(shown)) + 0.5, names, 30)
    ax.set_title(_title(chosen, n_times))
    return ax


def bicluster_profiles(
    model: Biclusterer, X: Any, bicluster: int | Bicluster = 0, *, ax: Axes | None = None
) -> Axes:
    """A line for each row of a bicluster across its columns, and their mean in black.

    Inverted rows are orange. The arguments are those of `bicluster_heat_map`.
    """
    values, chosen = _read(model, X, bicluster)
    inside, n_times = values[np.ix_(chosen.rows, chosen.columns)], values.shape[2]
    if n_times > 1:
        # A gap ends the series of each sample.
        inside = np.pad(inside, ((0, 0), (0, 0), (0, 1)), constant_values=np.nan)
    period, profiles = inside.shape[2], inside.reshape(len(inside), -1)
    inverted = np.zeros(len(inside), bool) if chosen.inverted is None else chosen.inverted
    shown, across = _drawing.evenly(len(inside), _MOST_SHOWN), np.arange(profiles.shape[1])
    points = np.dstack(np.broadcast_arrays(across, profiles[shown]))
    ax, alpha = _drawing.axes(ax), float(np.clip(4 / len(shown) ** 0.6, 0.1, 0.9))
    _drawing.lines(ax, points, colors=_drawing.colours(inverted[shown] * 1), lw=1, alpha=alpha)
    ax.plot(across, profiles[~inverted if not inverted.all() else inverted].mean(axis=0), "k", lw=2)
    names = chosen.columns if chosen.column_names is None else chosen.column_names
    _drawing.name_ticks(ax.xaxis, across[::period] + (n_times - 1) / 2, names, 30)
    ax.set(ylabel="value", title=_title(chosen, n_times))
    return ax


def _read(model: Biclusterer, X: Any, bicluster: int | Bicluster) -> tuple[Array, Bicluster]:
    """The values by row, column and time, and the bicluster."""
    if not isinstance(model, Biclusterer):
        raise TypeError(f"model is of type {type(model).__name__}; give one with biclusters_")
    found = model._fitted()
    values = model._cells(X, np.arange(found._rows.limit), np.arange(found._columns.limit))
    chosen = bicluster if isinstance(bicluster, Bicluster) else found[bicluster]
    return values.reshape(*values.shape[:2], -1), chosen


def _with_others(own: Array, limit: int) -> tuple[Array, int]:
    """Some of the bicluster's rows or columns and then some others, and the number of the first."""
    others = np.setdiff1d(np.arange(limit), own)
    own = own[_drawing.evenly(len(own), _MOST_SHOWN)]
    return np.append(own, others[_drawing.evenly(len(others), max(len(own), 20))]), len(own)


def _title(bicluster: Bicluster, n_times: int) -> str:
    rows, columns = bicluster.shape
    return f"{rows:,} rows x {columns:,} columns" + f" x {n_times} times" * (n_times > 1)
