"""The top of a tree of concepts."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from coterie import _parameters
from coterie.model import ConceptTree
from coterie.plot import _drawing

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_BOXES = 500


def concept_tree(
    tree: Any,
    *,
    depth: int = 2,
    concept: int = 0,
    max_children: int = 4,
    max_traits: int = 2,
    ax: Axes | None = None,
) -> Axes:
    """Concepts from left to right, each with its size and what sets it apart from its parent.

    Parameters
    ----------
    tree : fitted COBWEB or CLASSIT, or its ``tree_``
    depth, concept : int
        How many levels to draw, and below which concept; by default the root.
    max_children : int, default=4
        The children drawn for each concept, the largest first. The rest are counted in one box.
    max_traits : int, default=2
        The columns named in each box.
    ax : matplotlib Axes, optional
    """
    tree = _drawing.expect("tree", tree.tree_ if hasattr(tree, "fit") else tree, ConceptTree)
    depth, max_traits = (
        _parameters.count("depth", depth, 0),
        _parameters.count("max_traits", max_traits, 0),
    )
    max_children = _parameters.count("max_children", max_children)
    # In reading order: each box's parent, level, colour and text.
    boxes: list[tuple[int, int, int, str]] = []
    waiting: list[tuple[int, int, int, int | str]] = [(-1, 0, -1, tree._checked(concept))]
    while waiting:
        parent, level, colour, at = waiting.pop()
        if len(boxes) == _MOST_BOXES:
            raise ValueError(f"that is over {_MOST_BOXES} concepts; lower depth or max_children")
        boxes.append(
            (parent, level, colour, at if isinstance(at, str) else _text(tree, at, max_traits))
        )
        if isinstance(at, str) or level == depth:
            continue
        children = tree.children(at)
        children = children[np.argsort(-tree.sizes[children], kind="stable")]
        if len(rest := children[max_children:]):
            summary = f"{len(rest)} more: {_rows(tree.sizes[rest].sum())}"
            waiting.append((len(boxes) - 1, level + 1, -1, summary))
        for rank, child in reversed(list(enumerate(children[:max_children].tolist()))):
            waiting.append((len(boxes) - 1, level + 1, colour if level else rank, child))

    parents, levels, colours = np.array([box[:3] for box in boxes]).T
    is_end = ~np.isin(np.arange(len(boxes)), parents)
    rows = is_end.cumsum().astype(float)
    for box in np.flatnonzero(~is_end)[::-1]:
        rows[box] = rows[parents == box][[0, -1]].mean()
    size = 2.7 * (levels.max() + 1), 0.6 + is_end.sum() * (0.32 + 0.14 * max_traits)
    ax = _drawing.axes(ax, size)
    # On a given Axes that is too small for the boxes, the type shrinks.
    points = 8 * min(1, *(1.25 * np.array(ax.bbox.size) / ax.figure.dpi / size))
    for box, colour in enumerate(_drawing.colours(colours)):
        if (parent := parents[box]) >= 0:
            across = levels[box] - np.array([1, 0.5, 0.5, 0])
            ax.plot(across, rows[[parent, parent, box, box]], color=_drawing.NOISE, lw=1)
        frame = {"boxstyle": "round,pad=0.35", "fc": 0.85 + 0.15 * colour, "ec": colour}
        ax.text(
            levels[box], rows[box], boxes[box][3], ha="center", va="center", size=points, bbox=frame
        )
    ax.set(xlim=(-0.5, levels.max() + 0.5), ylim=(is_end.sum() + 0.6, 0.4))
    ax.set_axis_off()
    return ax


def _rows(count: Any) -> str:
    return f"{count:,} row{'s' * int(count != 1)}"


def _text(tree: ConceptTree, concept: int, max_traits: int) -> str:
    traits, parent = [], int(tree.parents[concept])
    if parent >= 0:
        above, numeric = tree.concept(parent), tree.numeric_columns.tolist()
        places = {name: at for at, name in enumerate(tree.columns)}
        for name, summary in tree.concept(concept).items():
            if isinstance(summary, dict):
                # The level whose share has risen most; a rise of a half is like one deviation.
                level = max(summary, key=lambda level: summary[level] - above[name].get(level, 0))
                strength = 2 * (summary[level] - above[name].get(level, 0))
                value = f"{_drawing.text(level, 12)} ({summary[level]:.0%})"
            else:
                at = numeric.index(places[name])
                gap = abs(tree.means[concept, at] - tree.means[parent, at])
                strength = gap / (tree.deviations[parent, at] or np.inf)
                value = f"about {_drawing.text(summary[0], 12)}"
            traits.append((strength, f"{_drawing.text(name, 20)}: {value}"))
    traits.sort(key=lambda trait: -trait[0])
    title = f"concept {concept}: {_rows(tree.sizes[concept])}"
    return "\n".join([title, *(line for strength, line in traits[:max_traits] if strength > 0)])
