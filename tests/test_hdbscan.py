import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn.cluster
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse.csgraph import connected_components
from sklearn.neighbors import kneighbors_graph

from coterie import DBSCAN, HDBSCAN, distance
from coterie.datasets import make_blobs
from coterie.metrics import adjusted_rand_score
from tests import naive
from tests.estimators import cloud
from tests.support import assert_same_partition, real


def naive_hdbscan(distances, min_size, min_samples, method, epsilon=0):
    """By the definition: the components of the graph, as its longest edges go."""
    cores = np.sort(distances)[:, min_samples - 1]
    reach = np.maximum(distances, np.maximum.outer(cores, cores))

    def follow(rows, birth):
        """The best stability at or below a cluster, and the clusters that have it."""
        members, stability = rows, 0.0
        for height in np.unique(reach[np.ix_(rows, rows)])[::-1]:
            parts = connected_components(reach[np.ix_(rows, rows)] < height)[1]
            large = [rows[parts == part] for part in np.flatnonzero(np.bincount(parts) >= min_size)]
            staying = large[0] if len(large) == 1 else []
            stability += (len(rows) - len(staying)) * (1 / height - 1 / birth)
            if not len(rows := staying):
                break
        below = [follow(part, height) for part in large]
        theirs = sum(child[0] for child in below)
        wins = stability >= theirs - 1e-9 if method == "eom" else not below
        best, chosen = theirs, [cluster for child in below for cluster in child[1]]
        if birth < np.inf and (wins or any(born < epsilon for born, _ in chosen)):
            best, chosen = stability if wins else theirs, [(birth, members)]
        return best, chosen

    labels = np.full(len(distances), -1)
    for label, (_, rows) in enumerate(follow(np.arange(len(distances)), np.inf)[1]):
        labels[rows] = label
    return cores, labels


@pytest.mark.parametrize("method", ["eom", "leaf"])
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("width", "levels", "metric"),
    [(1, 400, "euclidean"), (2, 30, "euclidean"), (3, 12, "manhattan"), (20, 2, "euclidean")],
)
def test_equals_the_definition_amid_ties_in_any_order(method, seed, width, levels, metric):
    rng = np.random.default_rng(seed)
    X = np.unique(rng.integers(0, levels, (200, width)), axis=0)
    X = rng.permutation(np.r_[X, X[:40]])
    cores, labels = naive_hdbscan(naive.distances(X, X, metric), 4, 3, method)
    model = HDBSCAN(4, 3, metric=metric, cluster_selection_method=method).fit(X)
    assert_allclose(model.core_distances_, cores)
    assert_same_partition(model.labels_, labels)
    assert_array_equal(model.predict(X), model.labels_)
    scores = model.outlier_scores_
    assert_same_partition(model.fit_predict(X[::-1])[::-1], labels)
    assert_allclose(model.outlier_scores_[::-1], scores)


@pytest.mark.parametrize("method", ["eom", "leaf"])
def test_clusters_that_part_below_epsilon_stay_together(method):
    X = np.random.default_rng(0).integers(0, 60, (300, 2))
    counts = set()
    for epsilon in (0, 4.5, 5, 5.5):
        model = HDBSCAN(4, 2, epsilon, metric="manhattan", cluster_selection_method=method).fit(X)
        expected = naive_hdbscan(naive.distances(X, X, "manhattan"), 4, 2, method, epsilon)[1]
        assert_same_partition(model.labels_, expected)
        counts.add(expected.max())
    assert len(counts) > 2


@pytest.mark.parametrize("k", [1, 2, 9, 64, 65])
@pytest.mark.parametrize(("width", "metric"), [(2, "euclidean"), (5, "chebyshev"), (40, "cosine")])
def test_core_distances_count_the_row_itself(k, width, metric):
    X = cloud(700, width)[np.arange(900) % 700]
    expected = np.sort(naive.distances(X, X, metric))[:, k - 1]
    assert_allclose(HDBSCAN(5, k, metric=metric).fit(X).core_distances_, expected, atol=1e-14)


def test_min_samples_is_not_off_by_one():
    assert HDBSCAN(2).fit([[0], [1], [3], [7]]).core_distances_.tolist() == [1, 1, 2, 4]


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"cluster_selection_method": "leaf"},
        {"max_cluster_size": 80},
        {"allow_single_cluster": True},
        {"alpha": 2.0},
        {"min_cluster_size": 400, "allow_single_cluster": True},
    ],
    ids=str,
)
def test_equals_scikit_learn_where_no_reaches_tie(settings):
    """With min_samples=1, a reach is the distance itself."""
    X, _ = make_blobs(600, 2, centers=6, random_state=1)
    settings = {"min_cluster_size": 8, "min_samples": 1, "copy": True} | settings
    ours = HDBSCAN(store_centers="both", **settings).fit(X)
    theirs = sklearn.cluster.HDBSCAN(store_centers="both", **settings).fit(X)
    assert_same_partition(ours.labels_, theirs.labels_)
    assert_allclose(ours.probabilities_, theirs.probabilities_)
    assert_same_partition(ours.dbscan_clustering(0.3), theirs.dbscan_clustering(0.3))
    for name in ("centroids_", "medoids_"):
        assert_allclose(*(np.sort(getattr(model, name), axis=0) for model in (ours, theirs)))


@pytest.mark.parametrize("width", [2, 10])
def test_agrees_with_scikit_learn_up_to_ties(width):
    X, _ = make_blobs(3000, width, centers=8, cluster_std=1.5, random_state=0)
    ours, theirs = HDBSCAN(30).fit(X), sklearn.cluster.HDBSCAN(30, copy=True).fit(X)
    assert_allclose(ours.dendrogram_.heights, theirs._single_linkage_tree_["value"])
    assert adjusted_rand_score(ours.labels_, theirs.labels_) > 0.99


def test_a_cut_gives_the_cores_of_dbscan():
    X = cloud(1000, 2)
    dbscan = DBSCAN(0.15, min_samples=6).fit(X)
    cores, labels = dbscan.core_sample_indices_, HDBSCAN(6).fit(X).dbscan_clustering(0.15, 1)
    assert_same_partition(labels[cores], dbscan.labels_[cores])


def test_scores_follow_from_the_condensed_tree():
    model = HDBSCAN(10).fit(make_blobs(500, 2, centers=4, random_state=0)[0])
    tree = pd.DataFrame(model.condensed_tree_).set_index("child")
    peaks = tree.groupby("parent")["lambda_val"].max()
    for cluster in peaks.index[:0:-1]:
        parent = tree.loc[cluster, "parent"]
        peaks[parent] = max(peaks[parent], peaks[cluster])
    rows = tree.loc[:499]
    expected = 1 - rows["lambda_val"] / peaks[rows["parent"]].to_numpy()
    assert_allclose(model.outlier_scores_, expected, atol=1e-12)
    sizes = tree.loc[model.selected_clusters_, "child_size"]
    assert_array_equal(sizes, np.bincount(model.labels_ + 1)[1:])


def test_reselection_equals_a_new_fit_and_leaves_the_model():
    X = cloud(800, 2)
    model, settings = (
        HDBSCAN(6).fit(X),
        {"min_cluster_size": 12, "cluster_selection_method": "leaf"},
    )
    before, found = model.labels_.copy(), model.reselect(**settings)
    expected = HDBSCAN(min_samples=6, **settings).fit(X)
    assert found.get_params() == expected.get_params()
    assert_array_equal(found.probabilities_, expected.probabilities_)
    assert_array_equal(found.predict(X + 0.01), expected.predict(X + 0.01))
    assert_array_equal(model.predict(X), before)
    with pytest.raises(ValueError, match="min_samples needs a new fit"):
        model.reselect(min_samples=3)


@pytest.mark.parametrize("single", [False, True])
@pytest.mark.parametrize("epsilon", [0.0, 0.2, 5.0])
def test_predict_gives_only_fitted_labels(single, epsilon):
    X = cloud(500, 2)
    model = HDBSCAN(5, cluster_selection_epsilon=epsilon, allow_single_cluster=single).fit(X)
    assert_array_equal(model.predict(X), model.labels_)
    assert set(model.predict(3 * cloud(500, 2, seed=1))) <= {-1, *model.labels_}


def test_copies_give_finite_scores_and_equal_labels():
    X = np.r_[np.zeros((40, 2)), np.full((40, 2), 3.0), 5 * cloud(15, 2)]
    model = HDBSCAN().fit(X)
    for scores in (model.probabilities_, model.outlier_scores_):
        assert ((scores >= 0) & (scores <= 1)).all()
    assert model.labels_[:80].tolist() == [0] * 40 + [1] * 40
    assert not HDBSCAN(allow_single_cluster=True).fit_predict(np.ones((50_000, 2))).any()


def test_a_tree_that_never_splits():
    X = cloud(70, 2)
    assert set(HDBSCAN(50).fit_predict(X)) == {-1}
    for method in ("eom", "leaf"):
        model = HDBSCAN(50, allow_single_cluster=True, cluster_selection_method=method)
        assert (model.fit_predict(X) == 0).sum() >= 50


@pytest.mark.parametrize("seed", range(5))
def test_heavy_rows_act_as_copies(seed):
    X, counts = cloud(150, 2, seed), np.random.default_rng(seed).integers(0, 3, 150) ** 3
    weighted = HDBSCAN(6, 11).fit(X, sample_weight=counts)
    repeated = HDBSCAN(6, 11).fit(X.repeat(counts, axis=0))
    assert_array_equal(weighted.labels_, repeated.predict(X))
    assert_allclose(weighted.probabilities_.repeat(counts), repeated.probabilities_)


def test_any_kind_of_input_gives_the_result_of_its_distances():
    X = cloud(600, 6) * (cloud(600, 6, seed=1) > -1)
    table = pd.DataFrame(X).assign(word=list("abc") * 200)
    for rows, metric in (
        (table, "gower"),
        (scipy.sparse.csr_array(X), "cosine"),
        (X[:90], naive_l1),
    ):
        given = HDBSCAN(4, metric="precomputed").fit(distance.pdist(rows, metric))
        assert_array_equal(HDBSCAN(4, metric=metric).fit_predict(rows), given.labels_)
        assert_array_equal(given.predict(distance.pairwise(rows, metric=metric)), given.labels_)


def naive_l1(a, b):
    return abs(a - b).sum()


def test_a_sparse_graph_in_parts():
    X = np.r_[cloud(60, 2), cloud(60, 2, seed=1) + 50]
    graph = scipy.sparse.block_diag([kneighbors_graph(X, 20, mode="distance"), [[0.0]]])
    model = HDBSCAN(40, 5, metric="precomputed").fit(graph)
    assert model.labels_.tolist() == [0] * 60 + [1] * 60 + [-1]
    assert model.outlier_scores_[-1] == 1


@pytest.mark.parametrize("scale", [1e-60, 1, 1e60])
@pytest.mark.parametrize(("name", "width"), [("hepta", 3), ("atom", 3), ("lsun", 2), ("spiral", 2)])
def test_defaults_find_clear_shapes_at_any_scale(name, width, scale):
    rows = real(f"shapes/{name}", width + 1)
    assert adjusted_rand_score(rows[:, -1], HDBSCAN().fit_predict(rows[:, :-1] * scale)) > 0.9


@pytest.mark.parametrize(
    "settings",
    [
        {"min_cluster_size": 1},
        {"min_samples": 21},
        {"alpha": 0},
        {"cluster_selection_epsilon": -1},
        {"cluster_selection_method": "best"},
        {"max_cluster_size": 0},
        {"store_centers": "mean"},
    ],
    ids=str,
)
def test_bad_settings_are_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        HDBSCAN(**settings).fit(cloud(20, 2))


def test_a_cut_counts_weights_as_copies():
    rows = np.array([[0], [100], [101]])
    heavy = HDBSCAN(5, 10).fit(rows, sample_weight=[6, 6, 6]).dbscan_clustering(2)
    copies = HDBSCAN(5, 10).fit(rows.repeat(6, axis=0)).dbscan_clustering(2)
    assert heavy.tolist() == copies[::6].tolist() == [-1, 0, 0]
    light = HDBSCAN(2).fit(np.arange(10.0)[:, None], sample_weight=[0.2] * 10)
    assert light.dbscan_clustering(100, 2).tolist() == [0] * 10


@pytest.mark.parametrize("radius", [-1, np.nan])
def test_a_bad_cut_is_named(radius):
    with pytest.raises(ValueError, match="cut_distance"):
        HDBSCAN(2).fit([[0], [1], [2]]).dbscan_clustering(radius)


@pytest.mark.parametrize("name", ["condensed_tree_", "dendrogram_"])
def test_the_trees_ask_for_a_fit(name):
    with pytest.raises(AttributeError, match="fit"):
        getattr(HDBSCAN(), name)
