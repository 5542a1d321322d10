"""STING beside a baseline in NumPy and SciPy.

No library has STING. The baseline is a flat, dense grid: `bincount` for the counts and the sums,
and `ndimage.label` for the regions. It is given the grid and the density, and keeps no rows, no
hierarchy, no extremes and no types. Its query has to read the rows again.
"""

import numpy as np
import pytest

from . import data
from .harness import Peer


def with_prices(X):
    """Two more columns: one that rises from left to right, and one that is skewed."""
    rng = np.random.default_rng(0)
    trend = 100 * (X[:, 0] - X[:, 0].min()) / np.ptp(X[:, 0]) + rng.normal(0, 5, len(X))
    return np.column_stack([X, trend, rng.exponential(size=len(X))])


def grid_of(X, depth):
    """Bounds, and the density of twice the mean leaf."""
    bounds = [(column.min(), column.max()) for column in X.T[:2]]
    return {"bounds": bounds, "depth": depth, "density": 2 * len(X) / np.diff(bounds).prod()}


def coterie(X, **params):
    from coterie import STING

    return lambda: STING(border=not params, **params).fit_predict(X), np.asarray


def leaves_of(X, bounds, depth):
    side = 2**depth
    x, y = (
        np.minimum(((X[:, axis] - low) / (high - low) * side).astype(np.intp), side - 1)
        for axis, (low, high) in enumerate(bounds)
    )
    return x * side + y


def regions_of(counts, is_relevant, bounds, depth, density):
    from scipy.ndimage import label

    is_dense = counts >= density * np.diff(bounds).prod() / 4**depth
    return label((is_dense & is_relevant).reshape(2**depth, -1), np.ones((3, 3)))[0].ravel() - 1


def baseline(X, bounds, depth, density):
    import scipy.ndimage  # noqa: F401

    def call():
        leaves = leaves_of(X, bounds, depth)
        counts = np.bincount(leaves, minlength=4**depth)
        sums = [np.bincount(leaves, column**power) for column in X.T[2:] for power in (1, 2)]
        return regions_of(counts, True, bounds, depth, density)[leaves], sums

    return call, lambda output: output[0]


def coterie_query(X, exact=True, **grid):
    from coterie import STING

    model = STING(**grid).fit(X)
    return lambda: model.query({2: (40, 60)}, exact=exact), lambda found: found.predict(X)


def baseline_query(X, bounds, depth, density):
    import scipy.ndimage  # noqa: F401

    leaves, prices = leaves_of(X, bounds, depth), X[:, 2].copy()
    counts = np.bincount(leaves, minlength=4**depth)

    def call():
        matches = np.bincount(leaves[(prices >= 40) & (prices <= 60)], minlength=4**depth)
        return regions_of(counts, 2 * matches >= counts, bounds, depth, density)

    return call, lambda regions: regions[leaves]


def update(X):
    from coterie import STING

    model = STING().fit(X)
    return lambda: model.insert(X[:100]).delete(X[:100]), lambda model: model.bounds_


def same_labels(X, labels, reference):
    return None if np.array_equal(labels, reference) else "other labels"


SHAPES = {  # work, data, depth
    "10m": ("10M x 2, walks", lambda: data.walks(10_000_000, 2), 9),
    "attributes": ("1M x 4, two attributes", lambda: with_prices(data.walks(1_000_000, 2)), 8),
    "fine": ("1M x 2, 8192 leaves a side", lambda: data.walks(1_000_000, 2), 13),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_sting(bench, shape):
    work, make, depth = SHAPES[shape]
    X, peers = make(), [Peer("scipy", baseline)]
    bench.race(f"`STING` {work}", X, coterie, peers, same_labels, **grid_of(X, depth))


def test_sting_query(bench):
    X, peers = with_prices(data.walks(2_000_000, 2)), [Peer("scipy", baseline_query)]
    work = "`STING.query`, exact, 2M x 4"
    bench.race(work, X, coterie_query, peers, same_labels, **grid_of(X, 8))


def test_sting_growth(bench):
    work = "`STING` at its defaults, 2 columns"
    bench.growth(work, lambda n: data.walks(n, 2), 1_000_000, coterie)


def test_sting_query_growth(bench):
    work = "`STING.query` on 64 x 64 leaves"
    grid = {"depth": 6, "density": 0}
    bench.growth(
        work, lambda n: with_prices(data.uniform(n, 2)), 300_000, coterie_query, exact=False, **grid
    )


def test_sting_update_growth(bench):
    work = "`STING.insert` and `delete` of 100 rows"
    bench.growth(work, lambda n: with_prices(data.walks(n, 2)), 300_000, update)
