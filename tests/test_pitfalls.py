"""Faults that users have met in clustering libraries, each as a small input."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

from coterie import DBSCAN, AgglomerativeClustering, Birch, KMeans, load, plot, save
from coterie.distance import pairwise, pdist
from tests import naive
from tests.estimators import blobs, cloud
from tests.support import assert_same_fit, assert_same_partition, python


def test_restarts_do_not_vary_with_threads():
    X = cloud(6000, 5)
    first, *others = (KMeans(4, n_init=8, random_state=0, n_jobs=n).fit(X) for n in (1, 2, 7))
    for model in others:
        assert_same_fit(model, first)


@pytest.mark.parametrize(("dtype", "origin", "gap"), [("f4", 30_000, 2), ("f8", 1.8e9, 4)])
@pytest.mark.parametrize("width", [1, 3, 20, 40])
def test_no_digits_are_lost_far_from_the_origin(dtype, origin, gap, width):
    truth = np.arange(400) % 2
    X = (origin + gap * truth[:, None] + 0.1 * cloud(400, width)).astype(dtype)
    assert_same_partition(DBSCAN(0.3 * width**0.5).fit_predict(X), truth)
    model = KMeans(2, random_state=0).fit(X)
    assert_same_partition(model.labels_, truth)
    assert not model.transform(model.cluster_centers_).diagonal().any()
    assert_allclose(model.transform(X), naive.distances(X, model.cluster_centers_), rtol=1e-6)


@pytest.mark.parametrize("scale", [1e200, 1e101, 1e-102, 1e-200, 1e-320])
def test_values_out_of_range_are_refused(scale):
    for model in (KMeans(3), DBSCAN(scale), DBSCAN("auto")):
        with pytest.raises(ValueError, match=r"range.*rescale"):
            model.fit(blobs(15, 2) * scale)


@pytest.mark.parametrize(
    ("dtype", "scale"), [("f8", 1e99), ("f8", 1e-99), ("f4", 1e37), ("f4", 1e-37)]
)
@pytest.mark.parametrize("shape", [(15, 2), (600, 20), (600, 40)], ids=str)
def test_values_at_the_ends_of_the_range_keep_their_partition(dtype, scale, shape):
    X = blobs(*shape)
    expected, scaled = KMeans(3, random_state=0).fit_predict(X), (X * scale).astype(dtype)
    assert_same_partition(KMeans(3, random_state=0).fit_predict(scaled), expected)
    assert_same_partition(DBSCAN(scale, min_samples=3).fit_predict(scaled), expected)


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_seeding_heeds_weights(init):
    for seed in range(100):
        model = KMeans(2, init=init, n_init=1, random_state=seed)
        model.fit([[0], [2], [900]], sample_weight=[5, 5, 0])
        assert sorted(model.cluster_centers_.ravel()) == [0, 2]


@pytest.mark.parametrize(
    "init", ["k-means++", "random", np.zeros((5, 2))], ids=["++", "random", "0"]
)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_repair_does_not_cycle_when_distinct_rows_run_out(init, dtype):
    X = np.array([[0.1, 0.7], [0.3, 0.3], [0.9, 0.1]], dtype).repeat([50, 3, 1], axis=0)
    with pytest.warns(UserWarning, match="3 distinct rows"):
        model = KMeans(5, init=init, random_state=0).fit(X)
    assert sorted(np.bincount(model.labels_)) == [1, 3, 50]
    assert model.n_iter_ <= 2
    assert_array_equal(model.cluster_centers_[model.labels_], X)
    assert model.transform(X).shape == (54, len(model.get_feature_names_out())) == (54, 3)


def test_as_many_clusters_as_asked_for():
    X = np.vstack([np.zeros((400, 2)), cloud(23, 2)])
    for k in range(10, 25):
        for init in ("k-means++", "random"):
            labels = KMeans(k, init=init, n_init=1, random_state=k).fit_predict(X)
            assert np.unique(labels).tolist() == list(range(k))


@pytest.mark.parametrize("seed", range(5))
def test_results_are_all_of_the_best_restart(seed):
    X = cloud(500, 3)
    model = KMeans(7, n_init=6, random_state=seed).fit(X)
    squared = naive.distances(X, model.cluster_centers_, "sqeuclidean")
    assert_array_equal(model.labels_, squared.argmin(axis=1))
    assert model.inertia_ == pytest.approx(squared.min(axis=1).sum())


@pytest.mark.parametrize("model", [KMeans(2), DBSCAN()], ids=repr)
@pytest.mark.parametrize("method", ["fit", "fit_predict"])
def test_distances_as_features_get_a_warning_at_the_callers_line(model, method):
    X = cloud(20, 2)
    with pytest.warns(UserWarning, match="precomputed") as caught:
        getattr(model, method)(naive.distances(X, X))
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize("store", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize(
    ("D", "defect"),
    [
        ([[1, 0.2], [0.2, 1]], "diagonal"),
        ([[0, 1, 2], [1, 0, 3]], "square"),
        ([[0, 1], [-1, 0]], "row 1, column 0.*negative"),
        ([[0, np.nan], [1, 0]], "row 0, column 1.*NaN"),
    ],
)
def test_the_defect_of_a_precomputed_matrix_is_named(store, D, defect):
    with pytest.raises(ValueError, match=defect):
        DBSCAN(metric="precomputed").fit(store(D))


@pytest.mark.parametrize(
    ("model", "value"),
    [
        (KMeans(2, metric="cosine"), 0),
        (DBSCAN(metric="cosine"), 0),
        (DBSCAN(metric="correlation"), 0.1),
    ],
    ids=repr,
)
def test_a_row_with_no_direction_is_named(model, value):
    X = cloud(12, 3)
    model.fit(X)
    X[7] = value
    for method in ("fit", "predict", "transform", "score"):
        if hasattr(model, method):
            with pytest.raises(ValueError, match=r"row 7 .*no direction"):
                getattr(model, method)(X)


@pytest.mark.parametrize("spread", [1, 0])
def test_dbscan_stores_no_neighbourhoods(spread, monkeypatch):
    # The neighbourhoods would take some 40 GB.
    monkeypatch.setenv("COTERIE_MEMORY_LIMIT", str(50 * 10**6))
    X = spread * np.random.default_rng(0).random((120_000, 2))
    model = DBSCAN(0.6).fit(X)
    assert not model.labels_.any()
    assert len(model.core_sample_indices_) == len(X)


def test_a_sparse_graph_with_an_empty_row_and_a_stored_zero():
    # The columns of the third row are out of order, as scikit-learn leaves them.
    parts = [0.0, 9, 0, 9], [2, 3, 1, 2], [0, 0, 1, 3, 4]
    graph = scipy.sparse.csr_array(parts, shape=(4, 4))
    labels = DBSCAN(min_samples=2, metric="precomputed").fit_predict(graph)
    assert labels.tolist() == [-1, 0, 0, -1]
    assert (graph.data.tolist(), graph.indices.tolist(), graph.indptr.tolist()) == parts


def test_places_across_the_date_line_are_111_metres_apart():
    X = [[0, 179.9995], [0, -179.9995]]
    for eps, label in [(111.3, 0), (111.1, -1)]:
        model = DBSCAN(eps, min_samples=2, metric="great_circle")
        assert model.fit_predict(X).tolist() == [label] * 2


@pytest.mark.parametrize("metric", ["great_circle", "haversine"])
def test_a_latitude_of_140_points_to_the_order_of_the_axes(metric):
    X = pd.DataFrame({"lon": [1, 140], "lat": [1, 1]})
    with pytest.raises(ValueError, match=r"row 1, column 'lon'.*order of the axes"):
        DBSCAN(metric=metric).fit(X)


def test_min_samples_counts_the_row_itself():
    X, core_distances = np.c_[[0, 1, 3, 7]], np.array([1, 1, 2, 4])
    for eps in (0.99, 1, 1.99, 2, 3.99, 4):
        cores = DBSCAN(eps, min_samples=2).fit(X).core_sample_indices_
        assert_array_equal(cores, np.flatnonzero(core_distances <= eps))


def test_a_long_chain_is_one_cluster():
    X = np.random.default_rng(0).permutation(200_000)[:, None]
    assert not DBSCAN(1, min_samples=2).fit_predict(X).any()


def test_a_tree_of_identical_rows_is_cut_exported_drawn_and_pickled():
    tree = AgglomerativeClustering(1, linkage="single").fit(np.ones((6000, 2))).dendrogram_
    assert len(set(tree.cut(7))) == 7
    assert tree.to_newick().count("(") == 5999
    assert plot.dendrogram(tree, ax=Figure().subplots()).has_data()
    assert pickle.loads(pickle.dumps(tree)).equals(tree)


def test_average_link_on_300_000_rows_is_refused_with_its_size(monkeypatch):
    monkeypatch.setenv("COTERIE_MEMORY_LIMIT", str(16 * 10**9))
    with pytest.raises(MemoryError, match=r"needs \d{3}\.\d+ GB.*Ward"):
        AgglomerativeClustering(linkage="average").fit(cloud(300_000, 2))


def test_birch_goes_on_from_its_file_in_a_new_process(tmp_path):
    X, path = cloud(3000, 2), tmp_path / "birch.coterie"
    model = Birch(4, threshold=1e-9).partial_fit(X[:2000])
    save(model, path)
    np.save(tmp_path / "rows.npy", X)
    code = (
        "import sys, numpy, coterie; m, X = coterie.load(sys.argv[1]), numpy.load(sys.argv[2]); "
        "print(m.predict(X).tolist()); coterie.save(m.partial_fit(X[2000:]), sys.argv[1])"
    )
    assert python("-c", code, path, tmp_path / "rows.npy") == f"{model.predict(X).tolist()}\n"
    assert_same_fit(load(path), model.partial_fit(X[2000:]))


def test_no_two_kinds_of_blank_are_alike():
    notes = pd.Series([None, np.nan, pd.NA, None, "x"], dtype=object)
    assert set(pdist(pd.DataFrame({"kind": list("abcde"), "note": notes}), "gower")) == {1}


@pytest.mark.parametrize(("dtype", "origin", "gap"), [("f4", 30_000, 2), ("f8", 1.8e9, 4)])
def test_distances_far_from_the_origin_are_those_of_the_centred_rows(dtype, origin, gap):
    X = (origin + gap * (np.arange(200) % 2)[:, None] + 0.1 * cloud(200, 20)).astype(dtype)
    assert_allclose(pairwise(X), naive.distances(X - origin, X - origin), rtol=1e-6, atol=0)


@pytest.mark.needs("metric")
def test_one_rule_for_a_row_with_no_direction(subject):
    X = subject.rows(12)
    X[7] = 0
    with pytest.raises(ValueError, match=r"row 7 .*no direction"):
        subject.make(metric="cosine", **subject.profile.with_cosine).fit(X)


@pytest.mark.needs("n_clusters")
@pytest.mark.parametrize("scale", [1e200, 1e-200])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_extreme_units_keep_the_partition_or_are_refused(subject, scale):
    X = subject.rows(15, 2)
    try:
        found = subject.make().fit_predict(X * scale)
    except ValueError as error:
        refusal = str(error)
    else:
        return assert_same_partition(found, subject.make().fit_predict(X))
    assert "rescale" in refusal
