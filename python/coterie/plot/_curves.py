"""Curves that help to judge clusters and to choose parameters."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from coterie import _core, _job, _parameters, metrics
from coterie._choosing._choose_k import ChosenK
from coterie._spaces import _space
from coterie.density import OPTICS
from coterie.plot import _drawing
from coterie.plot._drawing import ACCENT, INK
from coterie.plot._groups import Groups

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: More than a page has dots for.
_MOST_BARS = 2000


def reachability(model: OPTICS, *, labels: Any = None, ax: Axes | None = None) -> Axes:
    """The reachability of each row along the ordering. Valleys are clusters.

    Bars are coloured by `labels`, by default the model's, and infinite ones reach the top. On many
    rows a bar is the highest of a run, so that no peak is lost.
    """
    order = _drawing.expect("model", model, OPTICS).ordering_
    groups = Groups.of(model.labels_ if labels is None else labels, len(order))
    values = model.reachability_[order]
    top = 1.05 * values[np.isfinite(values)].max(initial=0) or 1.0
    edges = _drawing.evenly(len(order) + 1, _MOST_BARS + 1)
    heights = np.maximum.reduceat(values, edges[:-1]).clip(max=top)
    colours = _drawing.colours(groups.labels[order[(edges[:-1] + edges[1:]) // 2]])
    ax = _drawing.axes(ax, (9.0, 3.5))
    _drawing.boxes(ax, (edges[:-1], edges[1:]), (0, heights), facecolors=colours)
    ax.set(xlim=(0, len(order)), ylim=(0, top), xlabel="rows, in order", ylabel="reachability")
    return ax


def k_distance(
    X: Any,
    min_samples: int = 5,
    *,
    metric: _space.Metric = "euclidean",
    eps: float | None = None,
    n_jobs: int | None = None,
    ax: Axes | None = None,
    **params: Any,
) -> Axes:
    """The radius at which each row becomes a core of `DBSCAN`, in rising order.

    The knee is a good radius. `eps`, such as the ``eps_`` of a fit, is drawn as a line. `params`
    are those of the metric.
    """
    k = _parameters.count("min_samples", min_samples)
    eps = None if eps is None else _parameters.number("eps", eps)
    space, bound = _space.fit_space(X, metric, params)
    if k > (n_rows := _space.n_rows(space)):
        raise ValueError(f"min_samples is {k}, but X has only {n_rows} rows")
    radii = np.sort(_job.run(_core.core_distances, (space, k), n_jobs, bound.names))
    places = _drawing.evenly(n_rows, _MOST_BARS)
    ax = _drawing.axes(ax)
    ax.plot(places + 1, radii[places])
    if eps is not None:
        cores = radii.searchsorted(eps, "right") / n_rows
        ax.axhline(eps, color=ACCENT, ls="--", lw=1, label=f"eps = {eps:.3g}: {cores:.0%} cores")
        ax.legend(frameon=False, loc="upper left")
    ax.set(xlabel="rows, sorted", ylabel=f"radius that holds {k} rows", ylim=(0, None))
    return ax


def elbow(chosen: ChosenK, *, ax: Axes | None = None) -> Axes:
    """The curve from which `coterie.choose_k` chose, by any of its methods, with the choice.

    A gap has a bar of one standard error to each side, since the choice depends on it.
    """
    chosen = _drawing.expect("chosen", chosen, ChosenK)
    ax = _drawing.axes(ax)
    ax.errorbar(chosen.candidates, chosen.scores, chosen.errors, marker="o", markersize=4)
    ax.axvline(chosen.k, color=ACCENT, ls="--", lw=1, label=f"k = {chosen.k}")
    ax.legend(frameon=False)
    ax.locator_params(axis="x", integer=True)
    names = {
        "elbow": "cost",
        "gap": "gap statistic",
        "bic": "BIC",
        "rule_of_thumb": "distance from sqrt(n / 2)",
    }
    ax.set(xlabel="clusters", ylabel=names.get(chosen.method, chosen.method))
    return ax


def silhouette(
    X: Any,
    labels: Any,
    *,
    metric: _space.Metric = "euclidean",
    max_rows: int = 20_000,
    n_jobs: int | None = None,
    ax: Axes | None = None,
    **params: Any,
) -> Axes:
    """Each row's silhouette, cluster by cluster, with their mean. Noise is left out.

    Above `max_rows`, they are those of a sample that keeps some rows of every cluster. `params` are
    those of the metric.
    """
    space, bound = _space.fit_space(X, metric, params)
    groups = Groups.of(labels, _space.n_rows(space))
    kept = groups.labels
    if len(kept) > _parameters.count("max_rows", max_rows) and not bound.is_precomputed:
        rows = groups.sample(max_rows)
        space, kept = _space.take(space, rows), kept[rows]
    scored = metrics._labelled(space, kept, "ignore")
    values = _job.run(_core.silhouette_samples, (scored,), n_jobs, bound.names)

    ax, ticks, names, means, sizes = _drawing.axes(ax, (6.0, 5.0)), [], [], [], []
    total, start = groups.sizes[groups.distinct >= 0].sum(), 0.0
    ranked = values[order := np.lexsort((-values, kept))]
    parts = np.split(ranked, kept[order].searchsorted(groups.distinct[1:]))
    colours = _drawing.colours(groups.distinct)
    for at, part in enumerate(parts):
        if groups.distinct[at] == -1 or not len(part):
            continue
        size, drawn = groups.sizes[at], part[_drawing.evenly(len(part), 300)]
        edges = start + np.linspace(0, size, len(drawn) + 1)
        ax.stairs(drawn, edges, orientation="horizontal", fill=True, color=colours[at])
        ticks.append(start + size / 2)
        names.append(groups.names[at])
        means.append(part.mean())
        sizes.append(size)
        start += size + 0.15 * total / len(parts)
    mean = np.average(means, weights=sizes)
    ax.axvline(mean, color=INK, ls="--", lw=1)
    _drawing.name_ticks(ax.yaxis, np.array(ticks), names, 25)
    sampled = f", from {len(kept):,} rows" * (len(kept) < len(groups.labels))
    ax.set(xlabel=f"silhouette (mean {mean:.2f}{sampled})", ylabel="cluster")
    ax.set(xlim=(min(np.nanmin(values), 0) - 0.02, 1), ylim=(start, -0.02 * start))
    return ax
