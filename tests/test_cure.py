"""CURE against a cubic reference, SciPy's linkages, and the data set of its paper."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import cdist

from coterie import CURE
from coterie.metrics import adjusted_rand_score
from tests.estimators import blobs, cloud
from tests.support import assert_same_partition, real

CORE = {"sample_size": None, "remove_outliers": False}


def squared(A, B):
    """Summed column by column, so that ties are the core's ties."""
    return sum((a[:, None] - b) ** 2 for a, b in zip(A.T, B.T, strict=True))


class NaiveCluster:
    def __init__(self, X, rows, mean, pool, count, shrink):
        self.rows, self.mean, self.scattered = rows, mean, []
        pool, gaps = sorted(pool), squared(mean[None], X[sorted(pool)])[0]
        while len(self.scattered) < count and (gaps.any() or not self.scattered):
            self.scattered.append(pool[gaps.argmax()])
            gaps = squared(X[self.scattered], X[pool]).min(axis=0)
        self.points = X[self.scattered] + shrink * (mean - X[self.scattered])


def naive_cure(X, k, count=10, shrink=0.4, drops=()):
    """The clusters and the heights. `drops` has the outlier pass for some numbers of clusters."""
    X, heights, drops = X - X[0], [], dict(drops)
    clusters = [NaiveCluster(X, [row], X[row], [row], count, shrink) for row in range(len(X))]
    while len(clusters) > k:
        if drop := drops.pop(len(clusters), None):
            clusters = drop(clusters)
            continue
        points = np.vstack([cluster.points for cluster in clusters])
        owners = np.repeat(range(len(clusters)), [len(cluster.points) for cluster in clusters])
        pairs = np.where(owners[:, None] < owners, squared(points, points), np.inf)
        i, j = min(owners[np.argwhere(pairs == pairs.min())].tolist())
        a, b = clusters[i], clusters.pop(j)
        mean = a.mean + len(b.rows) / len(a.rows + b.rows) * (b.mean - a.mean)
        pool = a.scattered + b.scattered
        clusters[i] = NaiveCluster(X, a.rows + b.rows, mean, pool, count, shrink)
        heights.append(pairs.min() ** 0.5)
    return clusters, heights


def assert_same_clusters(model, X, clusters):
    labels = model.dendrogram_.cut(n_clusters=len(clusters))
    found = [model.sample_indices_[labels == label].tolist() for label in range(len(clusters))]
    assert sorted(found) == [sorted(cluster.rows) for cluster in clusters]
    for label, cluster in enumerate(clusters):
        assert_allclose(model.cluster_centers_[label], X[cluster.rows].mean(axis=0), atol=1e-12)
        apart = cdist(
            model.representatives_[model.representative_labels_ == label], cluster.points + X[0]
        )
        assert max(apart.min(axis=0).max(), apart.min(axis=1).max()) < 1e-12


@pytest.mark.parametrize("width", [1, 2, 5, 20])
@pytest.mark.parametrize(("count", "shrink"), [(1, 0.5), (3, 0.2), (10, 0.3), (4, 0.8)])
def test_the_core_equals_the_naive_one(width, count, shrink):
    X = cloud(200, width, seed=count)
    model = CURE(4, n_representatives=count, shrink=shrink, **CORE).fit(X)
    clusters, heights = naive_cure(X, 4, count, shrink)
    assert_allclose(model.dendrogram_.heights[:-3], heights)
    if count > 1:  # one representative is either of two points that tie, up to rounding
        assert_same_clusters(model, X, clusters)
    nearest = cdist(X, model.representatives_).argmin(axis=1)
    assert_array_equal(model.labels_, model.representative_labels_[nearest])


@pytest.mark.parametrize("k", [1, 2, 5])
def test_twins_on_a_lattice(k):
    X = np.tile(list(itertools.product(range(7), repeat=2)), (3, 1)).astype(float)
    model, (clusters, heights) = CURE(k, **CORE).fit(X), naive_cure(X, k)
    assert_same_clusters(model, X, clusters)
    assert_allclose(model.dendrogram_.heights[: len(X) - k], heights)


@pytest.mark.parametrize(("method", "count", "shrink"), [("centroid", 3, 1), ("single", 900, 0)])
@pytest.mark.parametrize("width", [2, 9])
def test_the_extremes_are_scipys_linkages(method, count, shrink, width):
    X = cloud(900, width)
    model = CURE(3, n_representatives=count, shrink=shrink, **CORE).fit(X)
    assert_allclose(model.dendrogram_.to_linkage(), linkage(X, method))


def test_both_outlier_passes_equal_the_naive_ones():
    # The three close strays outlast the first pass.
    X = np.vstack([blobs(450, 2) + cloud(450, 2) / 99, 40 + cloud(3, 2) / 999, 99 * cloud(9, 2)])
    drops = {
        154: lambda clusters: [each for each in clusters if len(each.rows) > 2],
        6: lambda clusters: [
            each for each in clusters if 60 * len(each.rows) >= sum(len(c.rows) for c in clusters)
        ],
    }
    model, (clusters, _) = CURE(3).fit(X), naive_cure(X, 3, drops=drops)
    assert_same_clusters(model, X, clusters)
    assert set(range(450, 462)) <= set(model.outlier_indices_)
    assert sorted([*model.sample_indices_, *model.outlier_indices_]) == list(range(462))
    assert np.bincount(model.labels_[:450]).tolist() == [150] * 3
    assert len(set(CURE(3, remove_outliers=False).fit(X).labels_[:450])) == 1


@pytest.mark.parametrize("n_partitions", [1, 2, 7, 10**6])
def test_a_partitioned_sample_labels_every_row(n_partitions):
    X = blobs(30_000)
    model = CURE(3, sample_size=900, n_partitions=n_partitions, random_state=0).fit(X)
    assert np.bincount(model.labels_).tolist() == [10_000] * 3
    assert len(model.sample_indices_) + len(model.outlier_indices_) == 900
    assert_same_partition(model.dendrogram_.cut(n_clusters=3), model.labels_[model.sample_indices_])


def test_partitions_merge_apart_until_they_are_reduced():
    X = cloud(300, 2)
    whole = CURE(**CORE).fit(X).dendrogram_.to_linkage()
    unreduced = CURE(n_partitions=3, reduction=1, **CORE).fit(X).dendrogram_.to_linkage()
    assert_array_equal(unreduced, whole)
    # The closest pairs of a third of the rows are farther apart.
    heights = CURE(n_partitions=3, random_state=0, **CORE).fit(X).dendrogram_.heights
    assert heights[:200].mean() > 1.3 * whole[:200, 2].mean()


def test_the_sample_grows_until_it_has_enough_distinct_rows():
    X = np.vstack([np.zeros((100_000, 2)), cloud(12, 2)])
    assert np.unique(CURE(8, random_state=0).fit_predict(X)).tolist() == list(range(8))
    with pytest.warns(UserWarning, match="only 13 distinct rows"):
        assert len(CURE(20).fit(X).cluster_centers_) == 13


def test_the_scale_of_the_weights_does_not_matter():
    X, weights = cloud(500, 2), np.random.default_rng(0).integers(1, 5, 500)
    small, large = (CURE(4).fit(X, sample_weight=weights * 2.0**power) for power in (-20, 20))
    assert_array_equal(small.representatives_, large.representatives_)


def test_the_sample_size_of_the_bound_catches_its_share():
    size = CURE.sample_size_for(100_000, 10_000, share=0.01, risk=0.001)
    assert size == 1448
    X = cloud(100_000, 1)
    for seed in range(10):
        model = CURE(sample_size=size, remove_outliers=False, random_state=seed).fit(X)
        assert 100 <= np.count_nonzero(model.sample_indices_ >= 90_000) < 200


@pytest.mark.parametrize(
    ("name", "values"),
    {
        "n_representatives": [0, 1.5, None],
        "shrink": [-0.1, 1.1, np.nan, "half"],
        "sample_size": [0, 2, 0.5, "all"],
        "n_partitions": [0, 1.5],
        "reduction": [0.5, np.inf, np.nan],
        "remove_outliers": ["no"],
    }.items(),
)
def test_a_bad_parameter_is_named(name, values):
    for value in values:
        with pytest.raises((ValueError, TypeError), match=name):
            CURE(3, **{name: value}).fit(blobs())


@pytest.mark.parametrize("seed", range(10))
def test_the_five_shapes_of_the_paper(seed):
    table = real("shapes/cure_t2_4k", 3)
    truth = table[:, 2].astype(int)
    chain = np.bincount(truth[truth >= 0]).argmin()
    scored = (truth >= 0) & (truth != chain)
    labels = CURE(5, random_state=seed).fit_predict(table[:, :2])
    assert adjusted_rand_score(truth[scored], labels[scored]) >= 0.9
