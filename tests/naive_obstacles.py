"""Shortest paths among polygons that do not touch, by cutting each segment at every edge."""

from itertools import combinations, pairwise

import numpy as np
from scipy.sparse.csgraph import csgraph_from_dense, floyd_warshall


def area(a, b, c):
    return (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])


def edges(polygon):
    return pairwise([*polygon, polygon[0]])


def is_inside(point, polygon, scale=1):
    """Whether `point / scale` is strictly inside. Integers make it exact."""
    inside = False
    for a, b in edges([(x * scale, y * scale) for x, y in polygon]):
        turn = area(a, b, point)
        if turn == 0 and min(a, b) <= point <= max(a, b):
            return False
        inside ^= (a[1] > point[1]) != (b[1] > point[1]) and (turn > 0) == (b[1] > a[1])
    return inside


def enters(p, q, polygon):
    cuts = {(0, 1), (1, 1)}
    for a, b in edges(polygon):
        start, end = area(a, b, p), area(a, b, q)
        if start * end < 0 and area(p, q, a) * area(p, q, b) <= 0:
            cuts.add((abs(start), abs(start - end)))
    for (a, b), (c, d) in pairwise(sorted(cuts, key=lambda cut: cut[0] / cut[1])):
        part, whole = a * d + b * c, 2 * b * d
        middle = tuple(u * whole + part * (v - u) for u, v in zip(p, q, strict=True))
        if is_inside(middle, polygon, whole):
            return True
    return False


def distances(points, polygons):
    """Among points with integer coordinates."""
    nodes = [*map(tuple, points), *(corner for polygon in polygons for corner in polygon)]
    direct = np.full((len(nodes),) * 2, np.inf)
    for (i, p), (j, q) in combinations(enumerate(nodes), 2):
        if not any(enters(p, q, polygon) for polygon in polygons):
            direct[i, j] = np.hypot(p[0] - q[0], p[1] - q[1])
    graph = csgraph_from_dense(direct, null_value=np.inf)
    return floyd_warshall(graph, directed=False)[: len(points), : len(points)]
