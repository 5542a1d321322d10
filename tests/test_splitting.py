"""The walks over trees that automatic clustering makes, against plain relabelling."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from coterie import _core, _job, hierarchy
from tests.support import assert_same_partition


def run(call, *arguments):
    return _job.run(call, arguments, 1)


@pytest.mark.parametrize("n", [2, 3, 60])
def test_edges_join_and_flood_as_relabelling_does(n):
    rng = np.random.default_rng(0)
    edges = rng.permutation([(row, rng.integers(row)) for row in range(1, n)]).astype(np.uint32)
    seeds = rng.choice([-1, -1, -1, 0, 5], n).astype(np.int32)
    groups, pools, labels, joins = np.arange(n), np.arange(n), seeds.copy(), []
    for at, (a, b) in enumerate(edges):
        assert_same_partition(run(_core.tree_groups, n, edges[:at].ravel()), groups)
        if min((groups == groups[row]).sum() for row in (a, b)) >= 3:
            joins.append(at)
        groups[groups == groups[a]] = groups[b]
        if min(labels[a], labels[b]) < 0:
            pools[pools == pools[a]] = pools[b]
            labels[pools == pools[b]] = max(labels[a], labels[b])
    assert run(_core.tree_joins, n, edges.ravel(), 3).tolist() == joins
    assert_array_equal(run(_core.tree_flood, seeds, edges.ravel()), labels)


def test_peaks_are_the_large_branches_that_lie_deep_below_their_pass():
    X = np.array([0, 1, 2, 10, 11, 12, 30, 31, 32, 90.0])[:, None]
    linkage = hierarchy.linkage(X, "single")

    def peaks(depth, fewest):
        return run(_core.tree_peaks, linkage, np.full(10, depth), linkage[:, 2].copy(), fewest)

    assert_same_partition(peaks(1.0, 3), np.array([0, 0, 0, 1, 1, 1, 2, 2, 2, -1]))
    assert_same_partition(peaks(8.0, 3), np.array([0, 0, 0, 0, 0, 0, 1, 1, 1, -1]))
    assert (peaks(1.0, 4) == -1).all()


@pytest.mark.parametrize(("edges", "cause"), [([0, 2], "rows below 2"), ([0, 1, 1, 0], "cycle")])
def test_edges_that_make_no_tree_are_refused(edges, cause):
    with pytest.raises(ValueError, match=cause):
        run(_core.tree_groups, 2, np.array(edges, np.uint32))
