"""Threshold nearest-neighbour clustering against its definition and worked examples."""

import copy
import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import squareform

from coterie import DBSCAN, NearestNeighborClustering, _core
from coterie.distance import Minkowski, pairwise
from tests import naive
from tests.support import assert_same_fit


def naive_fit(D, threshold):
    """Labels and neighbours, one row after another."""
    labels, neighbors = [0], [-1]
    for row in range(1, len(D)):
        nearest = D[row, :row].argmin()
        joins = D[row, nearest] <= threshold
        labels.append(labels[nearest] if joins else max(labels) + 1)
        neighbors.append(nearest if joins else -1)
    return labels, neighbors


def assert_follows_the_definition(model, D, threshold):
    labels, neighbors = naive_fit(D, threshold)
    assert_array_equal(model.neighbor_indices_, neighbors)
    assert_array_equal(model.labels_, labels)
    assert model.n_clusters_ == max(labels) + 1
    distances = np.where(np.array(neighbors) < 0, np.inf, D[np.arange(len(D)), neighbors])
    assert_allclose(model.neighbor_distances_, distances, atol=1e-12)


def lattice(n_rows, width, seed=0):
    """Whole numbers: copies, and exact ties at every distance."""
    side = 2 + int((2 * n_rows) ** (1 / width))
    rng = np.random.default_rng(seed)
    return rng.integers(side, size=(n_rows, width))[rng.integers(n_rows, size=n_rows)] * 1.0


def in_batches(model, X, sizes):
    for batch in np.split(X, np.cumsum(sizes)):
        model.partial_fit(batch)
    return model


def test_five_items():
    D = squareform([1, 2, 2, 3, 2, 4, 3, 1, 5, 3])
    labels = NearestNeighborClustering(2, metric="precomputed").fit_predict(D)
    assert labels.tolist() == [0, 0, 0, 0, 1]


def test_six_cities_are_two_clusters_where_single_linkage_has_one():
    D = squareform([662, 877, 255, 412, 996, 295, 468, 268, 400, 754, 564, 138, 219, 869, 669])
    labels = NearestNeighborClustering(300, metric="precomputed").fit_predict(D)
    assert labels.tolist() == [0, 1, 1, 0, 0, 1]


@pytest.mark.parametrize(("order", "labels"), [([0, 1, 2], [0, 0, 0]), ([0, 2, 1], [0, 1, 0])])
def test_the_order_matters_and_a_bridge_merges_nothing(order, labels):
    assert NearestNeighborClustering(1).fit_predict(np.c_[order]).tolist() == labels


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev", "sqeuclidean"])
@pytest.mark.parametrize("width", [1, 2, 5, 17, 40])
@pytest.mark.parametrize("is_sorted", [False, True])
def test_ties_go_to_the_earliest_and_the_threshold_is_inclusive(metric, width, is_sorted):
    X = lattice(600, width)
    X = X[np.lexsort(X.T)] if is_sorted else X
    D = naive.distances(X, X, metric)
    for threshold in (0, np.unique(D)[1], np.quantile(D, 0.02, method="lower"), np.inf):
        model = NearestNeighborClustering(threshold, metric=metric).fit(X)
        assert_follows_the_definition(model, D, threshold)


def test_a_distance_whose_square_rounds_down_is_within_itself():
    assert np.sqrt(3) ** 2 < 3
    assert NearestNeighborClustering(np.sqrt(3)).fit([[0, 0, 0], [1, 1, 1]]).n_clusters_ == 1
    below = np.nextafter(np.sqrt(3), 0)
    assert NearestNeighborClustering(below).fit([[0, 0, 0], [1, 1, 1]]).n_clusters_ == 2


@pytest.mark.parametrize(
    ("metric", "width", "reference"),
    [
        ("cosine", 20, {"metric": "cosine"}),
        ("correlation", 5, {"metric": "correlation"}),
        ("great_circle", 2, {"metric": "great_circle"}),
        (Minkowski(3, [1, 0, 2]), 3, {"metric": "minkowski", "p": 3, "w": [1, 0, 2]}),
        (lambda a, b: abs(a - b).sum(), 2, {"metric": "manhattan"}),
    ],
)
def test_other_metrics_at_once_and_in_batches(metric, width, reference):
    X = np.random.default_rng(0).normal(size=(200, width))
    D = naive.distances(X, X, **reference)
    threshold = np.quantile(D, 0.02) * (1 + 1e-9)
    model = NearestNeighborClustering(threshold, metric=metric)
    assert_follows_the_definition(in_batches(model, X, [1, 90, 3, 20]), D, threshold)
    assert_follows_the_definition(model.fit(X), D, threshold)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_precomputed_distances_at_once_and_in_batches(form):
    D = np.random.default_rng(0).integers(1, 400, (150, 150)) * (1 - np.eye(150))
    model = NearestNeighborClustering(4, metric="precomputed")
    for start, end in [(0, 1), (1, 70), (70, 150)]:
        model.partial_fit(form(D[start:end, :end]))
    assert_follows_the_definition(model, D, 4)
    assert_array_equal(model.predict(form(D[:9] + 1e-9)), model.labels_[:9])
    with pytest.raises(ValueError, match="150 columns of distances, but needs 152"):
        model.partial_fit(form(D[:2]))
    assert_follows_the_definition(model.fit(form(D)), D, 4)


@pytest.mark.parametrize(("width", "threshold"), [(2, 1), (2, np.inf), (4, 2), (20, 3)])
def test_any_batches_give_the_bits_of_one_fit(width, threshold):
    X = lattice(6000, width)
    sizes = (2 ** np.random.default_rng(0).uniform(0, 8, 90)).astype(int)
    streamed = in_batches(NearestNeighborClustering(threshold), X, sizes)
    assert_same_fit(streamed, NearestNeighborClustering(threshold).fit(X))


@pytest.mark.parametrize("width", [2, 20])
@pytest.mark.parametrize("n_rows", [3, 900])
def test_predict_takes_the_earliest_nearest_row_within_the_threshold(width, n_rows):
    X, new = lattice(1000, width), lattice(n_rows, width, seed=1)
    D = naive.distances(new, X)
    threshold = np.median(D.min(axis=1))
    model = in_batches(NearestNeighborClustering(threshold), X, [700, 200, 70])
    expected = np.where(D.min(axis=1) <= threshold, model.labels_[D.argmin(axis=1)], -1)
    assert_array_equal(model.predict(new), expected)


def test_each_cluster_lies_inside_one_of_single_linkage():
    X = np.random.default_rng(0).random((20_000, 2))
    model = NearestNeighborClustering(0.007).fit(X)
    components = DBSCAN(0.007, min_samples=1).fit_predict(X)
    assert len(set(zip(model.labels_, components, strict=True))) == model.n_clusters_
    assert model.n_clusters_ > components.max() + 1


@pytest.mark.parametrize("twin", [lambda model: pickle.loads(pickle.dumps(model)), copy.copy])
def test_a_copy_made_mid_stream_goes_its_own_way(twin):
    X, other = lattice(400, 2), lattice(50, 2, seed=1)
    model = in_batches(NearestNeighborClustering(1), X[:350], [100, 200, 10])
    copied = twin(model).partial_fit(X[350:])
    model.partial_fit(other)
    assert_same_fit(copied, NearestNeighborClustering(1).fit(X))
    assert_same_fit(model, NearestNeighborClustering(1).fit(np.vstack([X[:350], other])))


def test_a_refused_batch_leaves_the_stream_as_it_was():
    X = lattice(100, 2)
    model = NearestNeighborClustering(1).partial_fit(X[:40]).set_params(threshold=50)
    with pytest.raises(ValueError, match="NaN"):
        model.partial_fit([[1, np.nan]])
    assert_same_fit(model.partial_fit(X[40:]), NearestNeighborClustering(1).fit(X))


def test_a_row_is_indexed_again_only_a_few_times(monkeypatch):
    indexed, segment = [], _core.Segment

    def counting(rows, *arguments):
        indexed.append(len(rows[0]))
        return segment(rows, *arguments)

    monkeypatch.setattr(_core, "Segment", counting)
    in_batches(NearestNeighborClustering(1), lattice(2000, 2), [1] * 1999)
    assert 2000 < sum(indexed) < 2000 * np.log2(2000)


@pytest.mark.parametrize(
    "metric",
    ["euclidean", "cosine", Minkowski(1, [1, 0])],
    ids=["copies", "multiples", "unweighted"],
)
def test_very_many_ties_and_a_huge_threshold_finish(metric):
    """Measuring every pair would take minutes."""
    X = np.zeros((600_000, 2))
    X[:, 0] = np.arange(len(X)) % 2 * 2 - 1
    if metric == "cosine":
        X *= 2.0 ** (np.arange(len(X))[:, None] % 60)
    elif metric != "euclidean":
        X[:, 1] = np.arange(len(X))
    model = NearestNeighborClustering(1e300, metric=metric).fit(X)
    assert_array_equal(model.neighbor_indices_[2:], np.arange(2, len(X)) % 2)
    assert not model.predict(X + np.array([0.25, 0])).any()


def test_a_mixed_table_learns_new_words_as_they_arrive():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"size": np.r_[0, 8, rng.integers(9, size=698)], "new": np.arange(700) // 2}
    )
    table["new"] = [f"word {at}" for at in table["new"]]
    table["colour"] = rng.choice(["red", "green", None], 700)
    model = NearestNeighborClustering(0.3, metric="gower")
    for start, end in itertools.pairwise([0, 3, 4, 200, 205, 700]):
        model = pickle.loads(pickle.dumps(model)) if start == 205 else model
        model.partial_fit(table[start:end])
    D = pairwise(table, metric="gower")
    assert_follows_the_definition(model, D, 0.3)
    assert_follows_the_definition(model.fit(table), D, 0.3)


@pytest.mark.parametrize("metric", ["hamming", "jaccard"])
def test_codes_in_batches(metric):
    X = (np.random.default_rng(0).random((400, 9)) ** 2 * np.arange(400)[:, None] / 60).astype(int)
    model = in_batches(NearestNeighborClustering(0.25, metric=metric), X, [5, 100, 30])
    assert_follows_the_definition(model, pairwise(X, metric=metric), 0.25)


def test_sparse_rows_in_batches():
    X = (lattice(500, 12) - 1).clip(0)
    model = NearestNeighborClustering(1)
    for start, end in itertools.pairwise([0, 3, 200, 205, 500]):
        model.partial_fit(scipy.sparse.csr_array(X[start:end]))
    assert_follows_the_definition(model, naive.distances(X, X), 1)
    assert_array_equal(model.predict(X), model.labels_)
