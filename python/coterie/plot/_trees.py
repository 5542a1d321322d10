"""Dendrograms, alone and face to face."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from coterie import _core, _parameters
from coterie._dendrogram import Dendrogram
from coterie._types import Array
from coterie.hierarchy import CURE, Birch, Chameleon
from coterie.partitioning import BisectingKMeans
from coterie.plot import _drawing

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_LINKS = 600


def dendrogram(
    tree: Any,
    *,
    n_clusters: int | None = None,
    height: float | None = None,
    max_leaves: int | None = 40,
    ax: Axes | None = None,
) -> Axes:
    """The top of a tree, readable however many leaves it has.

    Parameters
    ----------
    tree : Dendrogram, linkage matrix, or fitted model with ``dendrogram_``
    n_clusters, height : optional
        A cut, as in `Dendrogram.cut`, whose clusters are coloured. By default, a model's own.
    max_leaves : int or None, default=40
        A larger tree is drawn down to this many groups, each marked with its rows in brackets.
    ax : matplotlib Axes, optional
    """
    whole, labels = _cut(tree, n_clusters, height)
    top, groups = _top(whole, max_leaves)
    places = top.leaves().argsort()
    ax = _drawing.axes(ax, (9.0, 4.5))
    points, colours = _branches(top, places, _shared(labels, groups))
    _drawing.lines(ax, points, colors=colours, linewidths=1.3 if len(places) <= 200 else 0.5)

    _, first, counts = np.unique(groups, return_index=True, return_counts=True)
    names = first if whole.names is None else whole.names[first]
    sizes, order = top.sizes, top.leaves()
    shown = [names[at] if counts[at] == sizes[at] == 1 else f"({sizes[at]:,.0f})" for at in order]
    _drawing.name_ticks(ax.xaxis, np.arange(len(order)), shown, 60)
    if height is not None:
        ax.axhline(height, color=_drawing.INK, ls="--", lw=0.8)
    ax.tick_params(axis="x", length=0)
    ax.set(xlim=(-1, len(order)), ylim=(0, 1.05 * top.heights.max(initial=0) or 1), ylabel="height")
    return ax


def tanglegram(
    left: Any,
    right: Any,
    *,
    n_clusters: int | None = None,
    max_leaves: int | None = 40,
    ax: Axes | None = None,
) -> Axes:
    """Two trees of the same leaves, face to face, with a line from each leaf to its twin.

    Both are rotated so that few lines cross, and each is scaled to its own height. Lines take the
    colours of the left tree's clusters. Leaves are matched by name if both trees have names. The
    parameters are those of `dendrogram`; of a large tree, a sample of the lines is drawn.
    """
    first, labels = _cut(left, n_clusters, None)
    second = first._matched(_cut(right, None, None)[0])
    for _ in range(4):
        second = _facing(second, first)
        first = _facing(first, second)
    ax, n_leaves = _drawing.axes(ax, (9.0, 6.0)), first.n_leaves
    is_named = n_leaves <= 60
    inner, outer = (0.2, 0.55) if is_named else (0.45, 0.45)
    ends = []
    for side, tree in ((-1, first), (1, second)):
        places, (top, groups) = tree.leaves().argsort(), _top(tree, max_leaves)
        counts = np.bincount(groups)
        middles, shared = np.bincount(groups, places) / counts, _shared(labels, groups)
        points, colours = _branches(top, middles, shared)
        across = side * (outer + points[..., 1] / (top.heights.max(initial=0) or 1))
        _drawing.lines(ax, np.dstack([across, points[..., 0]]), colors=colours, linewidths=1.2)
        spans = middles - 0.4 * (counts - 1), middles + 0.4 * (counts - 1)
        ax.vlines(np.full(len(counts), side * outer), *spans, color=_colours(shared), lw=2.5)
        for leaf in range(n_leaves * is_named):
            name = _drawing.text(leaf if first.names is None else first.names[leaf], 14)
            align = "left" if side < 0 else "right"
            ax.text(side * (outer - 0.02), places[leaf], name, ha=align, va="center", size="small")
        ends.append(np.column_stack([np.full(n_leaves, side * inner), places]))
    linked = first.leaves()[_drawing.evenly(n_leaves, _MOST_LINKS)]
    style = {"colors": _colours(labels[linked]), "linewidths": 1.0 if is_named else 0.4}
    _drawing.lines(ax, np.stack(ends, axis=1)[linked], **style)
    ax.set_ylim(1.02 * n_leaves, -0.02 * n_leaves - 1)
    ax.set_axis_off()
    return ax


def _cut(given: Any, n_clusters: int | None, height: float | None) -> tuple[Dendrogram, Array]:
    """The tree, and the cluster of each leaf; -1 for all if there is no cut."""
    if hasattr(given, "fit"):
        if (tree := getattr(given, "dendrogram_", None)) is None:
            raise TypeError(f"this {type(given).__name__} has no dendrogram_; fit one that has")
        if n_clusters is None and height is None:
            return tree, _leaf_labels(given, tree)
    else:
        tree = given if isinstance(given, Dendrogram) else Dendrogram(given)
    if n_clusters is None and height is None:
        return tree, np.full(tree.n_leaves, -1)
    return tree, tree.cut(n_clusters, height=height)


def _leaf_labels(model: Any, tree: Dendrogram) -> Array:
    """A model's own label for each leaf. A cut can number its clusters otherwise, or miss them."""
    labels: Array
    if isinstance(model, BisectingKMeans):
        labels = np.arange(tree.n_leaves)
    elif isinstance(model, Birch):
        labels = model.subcluster_labels_
    elif isinstance(model, CURE):
        labels = model.labels_[model.sample_indices_]
    elif isinstance(model, Chameleon):
        labels = _shared(model.labels_, model.parts_)
    else:
        labels = model.labels_.clip(min=-1)
    return labels


def _top(tree: Dendrogram, max_leaves: int | None) -> tuple[Dendrogram, Array]:
    """What is drawn of a tree, and the drawn leaf that each of its own falls in."""
    if max_leaves is None or _parameters.count("max_leaves", max_leaves) >= tree.n_leaves:
        return tree, np.arange(tree.n_leaves)
    return tree.truncate(max_leaves), tree.cut(max_leaves)


def _shared(labels: Array, groups: Array) -> Array:
    """The label that all the leaves of each group have, or else -1."""
    shared = np.empty(groups.max() + 1, labels.dtype)
    shared[groups] = labels
    shared[groups[shared[groups] != labels]] = -1
    return shared


def _colours(labels: Array) -> Array:
    colours = _drawing.colours(labels)
    colours[labels < 0, :3] = 0.3
    return colours


def _branches(tree: Dendrogram, places: Array, labels: Array) -> tuple[Array, Array]:
    """For each node but the root, the three points (place, height) of its way up, and a colour."""
    children = tree.children
    across, shared = places.tolist(), labels.tolist()
    for a, b in children.tolist():
        across.append((across[a] + across[b]) / 2)
        shared.append(shared[a] if shared[a] == shared[b] else -1)
    xs, ys = np.array(across, float), np.append(np.zeros(tree.n_leaves), tree.heights)
    nodes, parents = children.ravel(), np.arange(tree.n_leaves, len(xs)).repeat(2)
    points = np.column_stack(
        [xs[nodes], ys[nodes], xs[nodes], ys[parents], xs[parents], ys[parents]]
    )
    # A cluster that is one drawn leaf would otherwise have no colour anywhere.
    coloured = np.where(nodes < tree.n_leaves, nodes, parents)
    return points.reshape(-1, 3, 2), _colours(np.array(shared)[coloured])


def _facing(tree: Dendrogram, other: Dendrogram) -> Dendrogram:
    """`tree`, with each merge turned to follow the mean order of the leaves in `other`."""
    totals, counts = (
        _core.accumulate(tree._matrix, tree._at_nodes(values, 0), True)
        for values in (other.leaves().argsort(), 1)
    )
    left, right = (totals / counts)[tree.children].T
    return tree._flipped(left > right)
