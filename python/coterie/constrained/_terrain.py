"""Obstacles as the core takes them, and distances among them."""

from __future__ import annotations

import functools
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from coterie import _core, _input, _job
from coterie._types import Array


def outlines(obstacles: Any, columns: Array | None) -> tuple[Array, Array]:
    """The corners of all obstacles, and where those of each end."""
    if obstacles is None:
        obstacles = ()
    if isinstance(obstacles, str | Mapping) or not isinstance(obstacles, Collection):
        raise TypeError(f"obstacles is {obstacles!r:.60}; give a list of polygons")
    polygons = [_corners(given, columns, f"obstacle {at}") for at, given in enumerate(obstacles)]
    ends = np.cumsum([len(polygon) for polygon in polygons], dtype=np.int64)
    return np.concatenate([np.empty((0, 2)), *polygons]), ends


def _corners(polygon: Any, columns: Array | None, name: str) -> Array:
    advice = "obstacles is a list of polygons, and each is a list of (x, y) corners"
    if isinstance(polygon, list | tuple | np.ndarray) and any(map(np.isscalar, polygon[:1])):
        raise ValueError(f"{name} is {polygon!r:.60}, but {advice}")
    corners, _ = _input.numeric(polygon, columns, name)
    if corners.shape[1] != 2:
        raise ValueError(f"{name} has shape {corners.shape}, but {advice}")
    return corners


@dataclass(frozen=True)
class _Request:
    """Obstacles as the key of a cache."""

    polygons: tuple[bytes, ...]
    n_jobs: object = field(compare=False)


@functools.lru_cache(maxsize=4)
def _build(request: _Request) -> _core.Terrain:
    polygons = [np.frombuffer(each).reshape(-1, 2).tolist() for each in request.polygons]
    return _job.run(_core.Terrain, (polygons,), request.n_jobs)


def terrain(corners: Array, ends: Array, n_jobs: object) -> _core.Terrain:
    """The visibility graph. The last few are kept, so that a call for one row builds none."""
    values, stops = corners.astype(np.float64).tobytes(), (16 * ends).tolist()
    polygons = tuple(values[start:stop] for start, stop in zip([0, *stops], stops, strict=False))
    return _build(_Request(polygons, n_jobs))


def obstructed_distances(
    X: Any, Y: Any = None, *, obstacles: Any, n_jobs: int | None = None
) -> Array:
    """The length of the shortest path from each row of `X` to each row of `Y`.

    A path may run along an edge and round a corner. It never enters an obstacle, nor passes
    between two that touch.

    Parameters
    ----------
    X : array or table of shape (n, 2)
        Points outside the obstacles, or on their outlines.
    Y : array or table of shape (m, 2), optional
        More such points; by default, `X`.
    obstacles : list of polygons
        As for `ObstacleKMedoids`.
    n_jobs : int, optional
        Threads; by default every core.

    Returns
    -------
    ndarray of shape (n, m)
        The lengths, which are infinite where there is no path.

    Examples
    --------
    >>> from coterie.constrained import obstructed_distances
    >>> lake = [(1, -1), (3, -1), (3, 1), (1, 1)]
    >>> obstructed_distances([(0, 0)], [(4, 0), (0, 2)], obstacles=[lake]).round(3)
    array([[4.828, 2.   ]])
    """
    rows, names = _input.numeric(X)
    others = rows if Y is None else _input.numeric(Y, names, "Y")[0]
    _input.check_same_width(rows.shape[1], others.shape[1])
    graph = terrain(*outlines(obstacles, names), n_jobs)
    return _job.run(graph.distances, (rows, others), n_jobs, names)
