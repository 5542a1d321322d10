"""ObstacleKMedoids against Shapely, SciPy and FasterPAM. An answer is the cost."""

from functools import partial

import numpy as np
import pytest

from .harness import Peer


def lakes(side):
    """A river with three bridges, and `side` squared concave lakes of twelve corners."""
    rng = np.random.default_rng(side)
    banks = [(-0.5, 0.15), (0.16, 0.5), (0.51, 0.85), (0.86, 1.5)]
    polygons = [np.array([(a, 0.497), (b, 0.497), (b, 0.503), (a, 0.503)]) for a, b in banks]
    for cell in np.ndindex(side, side):
        turns = (np.arange(12) + rng.uniform(0, 0.8, 12)) * np.pi / 6
        rays = np.column_stack([np.cos(turns), np.sin(turns)]) * rng.uniform(0.1, 0.4, (12, 1))
        polygons.append((np.add(cell, 0.5) + rays) / side)
    return polygons


def homes(n, side, towns=30):
    """Points on land, in some towns, or evenly spread."""
    shapely = pytest.importorskip("shapely")
    rng = np.random.default_rng(0)
    X = rng.random((2 * n, 2))
    if towns:
        X = X[rng.integers(towns, size=len(X))] + rng.normal(0, 0.05, X.shape)
    water = shapely.multipolygons([shapely.Polygon(each) for each in lakes(side)])
    return X[~shapely.intersects_xy(water, *X.T)][:n]


def ours(X, side, predicts=False, **params):
    from coterie import ObstacleKMedoids

    polygons, model = lakes(side), ObstacleKMedoids(random_state=0, **params)
    if predicts:
        model.set_params(obstacles=polygons).fit(X[: model.n_clusters])
        return lambda: model.predict(X), lambda _: -model.score(X)

    def fit():
        # A new far corner each time, or the visibility graph would be remembered.
        polygons[0][:1, 0] -= 1e-9
        return model.set_params(obstacles=polygons).fit(X)

    return fit, lambda model: model.inertia_


def shapely_matrix(X, side, n_clusters, sample_size=2048, predicts=False):
    """Shapely's visibility, SciPy's paths, FasterPAM on the sample's matrix, and pruned labels."""
    import kmedoids
    import shapely
    from scipy.sparse.csgraph import shortest_path
    from scipy.spatial.distance import cdist

    corners = np.concatenate(lakes(side))
    # Shrunk by a hair, so that the prepared `intersects` lets a path touch an outline.
    water = shapely.multipolygons([shapely.Polygon(each) for each in lakes(side)]).buffer(-1e-10)
    shapely.prepare(water)

    def is_hidden(A, B):
        return shapely.intersects(water, shapely.linestrings(np.stack([A, B], axis=1)))

    def direct(A, B):
        lengths = cdist(A, B)
        i, j = np.triu_indices(len(A), 1) if A is B else np.indices(lengths.shape).reshape(2, -1)
        lengths[i, j] += np.where(is_hidden(A[i], B[j]), np.inf, 0)
        return np.maximum(lengths, lengths.T) if A is B else lengths

    def onward(first, second):
        best = np.empty((len(first), second.shape[1]))
        for out, row in zip(best, first, strict=True):
            seen = np.isfinite(row)
            (row[seen, None] + second[seen]).min(axis=0, initial=np.inf, out=out)
        return best

    def graph():
        return shortest_path(direct(corners, corners), directed=False)

    def cost(sites, ways):
        straight = cdist(X, sites)
        lengths, hidden = straight.min(axis=1), is_hidden(X, sites[straight.argmin(axis=1)])
        bent = onward(direct(X[hidden], corners), ways.T)
        lengths[hidden] = np.minimum(bent, direct(X[hidden], sites)).min(axis=1)
        return lengths @ lengths

    def fit():
        sample = X[:sample_size]
        seen = direct(sample, corners)
        ways = onward(seen, graph())
        squares = np.minimum(direct(sample, sample), onward(seen, ways.T.copy())) ** 2
        runs = (kmedoids.fasterpam(squares, n_clusters, random_state=seed) for seed in range(4))
        best = min(runs, key=lambda run: run.loss)
        return (
            best.loss if len(sample) == len(X) else cost(sample[best.medoids], ways[best.medoids])
        )

    if predicts:
        sites = X[:n_clusters]
        return partial(cost, sites, onward(direct(sites, corners), graph())), float
    return fit, float


def no_worse(X, cost, reference):
    return None if cost <= 1.01 * reference else f"cost {cost / reference - 1:.1%} higher"


ROWS = {  # points, lakes a side, towns, parameters
    "small": (200, 2, 30, {"n_clusters": 5}),
    "uniform": (1000, 4, 0, {"n_clusters": 10}),
    "large": (10_000, 4, 30, {"n_clusters": 20, "sample_size": 1000}),
    "predict": (10_000, 4, 30, {"n_clusters": 20, "predicts": True}),
}


@pytest.mark.parametrize("row", ROWS)
def test_obstacles(bench, row):
    n, side, towns, params = ROWS[row]
    work = (
        f"ObstacleKMedoids{'.predict' * (row == 'predict')} {n:,} {'in towns' if towns else row}, "
        f"{sum(map(len, lakes(side)))} corners, k={params['n_clusters']}"
    )
    peers = [Peer("shapely", shapely_matrix)]
    bench.race(work, homes(n, side, towns), ours, peers, no_worse, side=side, **params)


def test_obstacles_growth(bench):
    work = "ObstacleKMedoids in towns, 448 corners, k=20"
    bench.growth(work, partial(homes, side=6), 10_000, partial(ours, side=6, n_clusters=20))
