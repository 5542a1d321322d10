"""What the pictures share: axes, colours, text and shapes."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from coterie._types import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.collections import PolyCollection

T = TypeVar("T")

INK, NOISE, ACCENT = "#444444", "#bbbbbb", "#d62728"


def axes(ax: Axes | None, size: tuple[float, float] = (7.0, 4.5)) -> Axes:
    """The given Axes, or one on a new figure."""
    if ax is None:
        try:
            from matplotlib import pyplot
        except ImportError as error:
            raise ImportError("coterie.plot needs matplotlib; install the plot extra") from error
        ax = pyplot.subplots(figsize=size, layout="constrained")[1]
        ax.spines[["top", "right"]].set_visible(False)
    from matplotlib.axes import Axes

    return expect("ax", ax, Axes)


def expect(name: str, value: object, kind: type[T]) -> T:
    """The value, if it is of this type and is no unfitted model."""
    if not isinstance(value, kind):
        raise TypeError(f"{name} is of type {type(value).__name__}, not {kind.__name__}")
    getattr(value, "_check_fitted", lambda: None)()
    return value


def colours(labels: Array) -> Array:
    """A colour for each label, the same in every picture. Grey is kept for noise."""
    from matplotlib import colormaps, colors

    pairs = np.delete(colormaps["tab20"](np.arange(20)).reshape(10, 2, 4), 7, axis=0)
    listed = pairs.transpose(1, 0, 2).reshape(-1, 4)
    distinct, places = np.unique(labels, return_inverse=True)
    # Steps of the golden ratio keep the hues of neighbouring labels far apart.
    tones = [distinct * 0.618034 % 1, 0.85 - 0.25 * (distinct % 2), 0.9 - 0.15 * (distinct % 3)]
    table: Array = colors.to_rgba_array(colors.hsv_to_rgb(np.column_stack(tones)))
    is_listed = (distinct >= 0) & (distinct < len(listed))
    table[is_listed], table[distinct < 0] = listed[distinct[is_listed]], colors.to_rgba(NOISE)
    return table.take(places, axis=0)


def text(value: object, limit: int = 28) -> str:
    """A value on one short line, in which matplotlib will find no formula."""
    whole = format(value, ".4g") if isinstance(value, float) else str(value)
    whole = "".join(letter if letter.isprintable() else " " for letter in whole[: limit + 1])
    return (whole if len(whole) <= limit else whole[: limit - 1] + "…").replace("$", r"\$")


def name_ticks(axis: Any, places: Array, names: Iterable[Any], most: int = 40) -> None:
    """Names the places along an axis; only some, if there are too many to read."""
    step = -(-len(places) // most) or 1
    shown = [text(name) for name in list(names)[::step]]
    is_crowded = axis.axis_name == "x" and sum(len(name) + 2 for name in shown) > 70
    size = "small" if len(shown) > 12 else "medium"
    axis.set_ticks(places[::step], shown, rotation=90 * is_crowded, fontsize=size)


def evenly(count: int, most: int) -> Array:
    """At most `most` places below `count`, evenly spread, with the first and the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)


def boxes(ax: Axes, across: tuple[Any, Any], up: tuple[Any, Any], **style: Any) -> PolyCollection:
    """Rectangles, from their two ends along each axis."""
    left, right, low, high = np.broadcast_arrays(*across, *up)
    corners = np.stack([left, low, right, low, right, high, left, high], axis=1)
    return polygons(ax, corners.reshape(-1, 4, 2), **style)


def polygons(ax: Axes, corners: Any, **style: Any) -> PolyCollection:
    """Shapes that tile without seams."""
    from matplotlib.collections import PolyCollection

    shapes = PolyCollection(corners, edgecolors="face", linewidths=0.3, **style)
    ax.add_collection(shapes)
    ax.autoscale_view()
    return shapes


def lines(ax: Axes, points: Any, **style: Any) -> None:
    """Many lines of as many points each."""
    from matplotlib.collections import LineCollection

    ax.add_collection(LineCollection(points, **style))
    ax.autoscale_view()
