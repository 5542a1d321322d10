"""Pictures of lattices and grids."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from coterie.grid import STING, Regions
from coterie.model import SOM
from coterie.plot import _drawing

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_NAMED = 30


def u_matrix(model: SOM, *, hits: bool = True, ax: Axes | None = None) -> Axes:
    """Each unit's mean distance to its neighbours. Dark ridges are borders between clusters.

    With `hits`, a dot on each unit shows by its area how many rows it wins, and by its colour the
    unit's cluster, if units were grouped.
    """
    centres = _drawing.expect("model", model, SOM).unit_positions_.reshape(-1, 1, 2)
    sides, radius = (6, 3**-0.5) if model._hexagonal else (4, 2**-0.5)
    angles = np.pi * (1 + 2 * np.arange(sides)) / sides
    outline, ax = np.column_stack([np.cos(angles), np.sin(angles)]), _drawing.axes(ax, (6.5, 5.0))
    cells = _drawing.polygons(
        ax, centres + radius * outline, array=model.u_matrix_.ravel(), cmap="Greys"
    )
    if hits:
        from matplotlib.collections import EllipseCollection

        widths, labels = (
            0.55 * np.sqrt(model.hits_ / model.hits_.max()).ravel(),
            model.unit_labels_.ravel(),
        )
        colours = _drawing.colours(labels * (len(model.cluster_centers_) < len(labels)))
        place: dict[str, Any] = {"offsets": centres[:, 0], "offset_transform": ax.transData}
        ax.add_collection(
            EllipseCollection(widths, widths, 0, units="xy", color=colours, lw=0, **place)
        )
    ax.figure.colorbar(cells, ax=ax, label="distance to neighbours", shrink=0.8)
    ax.yaxis.set_inverted(True)
    ax.set_aspect("equal")
    ax.set_axis_off()
    return ax


def regions(model: STING, found: Regions | None = None, *, ax: Axes | None = None) -> Axes:
    """The regions of a `STING` index in colour, over its occupied cells in grey.

    `found` is the answer to a query; by default the model's clusters. With more than two position
    columns, the grid is seen along the others.
    """
    model = _drawing.expect("model", model, STING)
    found = model.regions_ if found is None else _drawing.expect("found", found, Regions)
    ax, cells = _drawing.axes(ax, (6.5, 5.0)), model.cells(min(model.depth_, 7))
    shades = 0.08 + 0.3 * np.sqrt(cells.count / cells.count.max(initial=0))
    greys = np.column_stack([1 - shades] * 3)
    for shown, colours in ((cells, greys), (found.leaves, _drawing.colours(found.leaf_region))):
        # One axis is drawn as a strip.
        ends = [*zip(shown.low.T, shown.high.T, strict=True), (0, 1)]
        _drawing.boxes(ax, ends[0], ends[1], facecolors=colours, rasterized=len(shown) > 2000)
    middles = np.pad(
        found.leaves.low + found.leaves.side / 2, ((0, 0), (0, 1)), constant_values=0.5
    )
    for region in np.argsort(-found.count, kind="stable")[:_MOST_NAMED]:
        own = middles[found.leaf_region == region, :2]
        x, y = own[np.square(own - own.mean(axis=0)).sum(axis=1).argmin()]
        frame = {"boxstyle": "round,pad=0.15", "fc": "white", "lw": 0, "alpha": 0.8}
        ax.text(x, y, str(region), ha="center", va="center", size="small", bbox=frame)
    for axis, name in zip((ax.xaxis, ax.yaxis), model.position_, strict=False):
        axis.set_label_text(f"column {name}" if isinstance(name, int) else _drawing.text(name, 60))
    if len(model.position_) == 1:
        ax.set_yticks([])
    return ax
