"""BIRCH: its features, its tree, its budget, its streams and its last phases."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn.cluster
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.mixture import GaussianMixture

from coterie import DBSCAN, DIANA, AgglomerativeClustering, Birch, Chameleon, KMeans, NotFittedError
from coterie.datasets import make_moons
from coterie.metrics import adjusted_rand_score
from tests import naive
from tests.estimators import blobs, cloud
from tests.support import assert_same_fit, assert_same_partition, python, real

TRIANGLE = np.array([[2, 5], [3, 2], [4, 3]])


def six_blobs(n_rows=30_000, width=2):
    truth = np.arange(n_rows) % 6
    X = cloud(n_rows, width)
    X[:, :2] += 14 * np.c_[truth % 3, truth // 3]
    return X, truth


def inertia(X, labels):
    return sum(
        X[labels == label].var(axis=0).sum() * (labels == label).sum() for label in {*labels}
    )


def test_the_feature_of_three_points():
    group = Birch(1, threshold=2).fit(TRIANGLE).subclusters_
    assert_allclose([*group.n, *group.linear_sum[0], *group.square_sum], [3, 9, 10, 67])
    assert_allclose([*group.radius, *group.diameter], [1.490712, 2.581989], atol=1e-6)


@pytest.mark.parametrize(("criterion", "size"), [("radius", 1.490712), ("diameter", 2.581989)])
def test_the_threshold_bounds_the_size_of_the_union(criterion, size):
    for threshold, count in [(size + 1e-5, 1), (size - 1e-5, 2)]:
        model = Birch(None, threshold=threshold, criterion=criterion).fit(TRIANGLE[::-1])
        assert (len(model.subclusters_), model.threshold_) == (count, threshold)


def test_radii_keep_their_digits_far_from_the_origin():
    X = blobs(3000)
    near, far = (Birch(threshold=1).fit(X + shift).subclusters_ for shift in (0, 1e8))
    assert_allclose(far.radius, near.radius, rtol=1e-6)


@pytest.mark.parametrize(("width", "threshold", "branching"), [(2, 0.1, 50), (5, 0.7, 20)])
def test_the_subclusters_are_scikit_learns(width, threshold, branching):
    X = cloud(1000, width)
    shared = {"n_clusters": None, "threshold": threshold, "branching_factor": branching}
    ours = Birch(**shared, distance="D0", merging_refinement=False).fit(X)
    theirs = sklearn.cluster.Birch(**shared).fit(X)
    assert len(ours.tree_.levels) > 1
    found, expected = (np.unique(m.subcluster_centers_, axis=0) for m in (ours, theirs))
    assert_allclose(found, expected)
    assert_same_partition(ours.labels_, theirs.labels_)
    assert_allclose(np.sort(ours.transform(X)), np.sort(theirs.transform(X)), atol=1e-6)


@pytest.mark.parametrize("criterion", ["radius", "diameter"])
@pytest.mark.parametrize("distance", ["D0", "D1", "D2", "D3", "D4"])
def test_every_rule_keeps_the_budget_and_finds_the_groups(distance, criterion):
    X, truth = six_blobs()
    model = Birch(6, max_subclusters=300, branching_factor=6, leaf_size=9)
    tree = model.set_params(distance=distance, criterion=criterion).fit(X).tree_
    assert_same_partition(model.labels_, truth)
    assert 150 <= len(tree.entries) <= 300
    assert model.n_rebuilds_ > 0
    assert getattr(tree.entries, criterion).max() <= model.threshold_ * (1 + 1e-12)
    leaves = tree.levels[-1]
    assert (tree.sizes[: leaves.start].max(), tree.sizes[leaves].max()) <= (6, 9)
    for level in tree.levels:
        assert tree.nodes.n[level].sum() == len(X)
        assert_allclose(tree.nodes.linear_sum[level].sum(axis=0), X.sum(axis=0))
        assert_allclose(tree.nodes.square_sum[level].sum(), np.square(X).sum())


def test_merging_refinement_packs_sorted_rows_into_fewer_nodes():
    X = np.sort(cloud(4000, 1), axis=0) + 0.01 * cloud(4000, 1, seed=1)
    models = [Birch(None, threshold=0, leaf_size=8, merging_refinement=on) for on in (True, False)]
    refined, plain = (len(model.fit(X).tree_.nodes) for model in models)
    assert refined < plain


@pytest.mark.parametrize("X", [1.05 ** np.c_[:3000], np.eye(400)], ids=["growing", "equidistant"])
def test_the_tree_stays_low(X):
    model = Birch(None, threshold=0, branching_factor=2).fit(X)
    assert len(model.tree_.levels) <= np.log2(len(X)) + 1


@pytest.mark.parametrize("scale", [1e-4, 1e4, 1e-90, 1e90])
def test_the_default_threshold_does_not_depend_on_units(scale):
    X, truth = six_blobs()
    model = Birch(n_clusters=6).fit(X * scale)
    assert_same_partition(model.labels_, truth)
    assert model.threshold_ / scale == pytest.approx(Birch(6).fit(X).threshold_, rel=0.2)


def test_one_far_row_does_not_decide_the_threshold():
    X, truth = six_blobs()
    X[0], truth[0] = 1e12, 6
    assert_same_partition(Birch(7).fit_predict(X), truth)


def test_many_columns_do_not_collapse_the_tree():
    model = Birch(20, max_subclusters=200).fit(cloud(10_000, 100))
    assert len(model.subclusters_) >= 100
    assert np.unique(model.labels_).tolist() == list(range(20))


def test_sorted_rows_give_the_same_groups():
    X, truth = six_blobs(60_000)
    order = X[:, 0].argsort()
    assert_same_partition(Birch(6).fit_predict(X[order]), truth[order])


def test_a_given_threshold_has_no_budget_unless_one_is_given():
    X = cloud(3000, 3)
    assert len(Birch(None, threshold=0).fit(X).subclusters_) == 3000
    model = Birch(None, threshold=0.01, max_subclusters=100).fit(X)
    assert len(model.subclusters_) <= 100
    assert model.threshold_ > 0.01


@pytest.mark.parametrize("params", [{}, {"outlier_ratio": 0.25}, {"condense_to": 50}], ids=str)
@pytest.mark.parametrize("batch", [1700, 11_000])
def test_batches_give_the_model_of_all_rows_at_once(batch, params):
    X, weights = cloud(27_000, 3), np.arange(27_000) % 3
    whole, stream = (Birch(5, max_subclusters=200, **params) for _ in range(2))
    for at in range(0, len(X), batch):
        stream.partial_fit(X[at : at + batch], sample_weight=weights[at : at + batch])
    assert_array_equal(stream.labels_, stream.predict(X[at:]))
    assert_array_equal(stream.predict(X), whole.fit_predict(X, sample_weight=weights))
    assert_array_equal(stream.subclusters_.values, whole.subclusters_.values)
    assert stream.subclusters_.n.sum() + stream.outliers_.n.sum() == weights.sum()


def test_a_stream_takes_constant_memory():
    model = Birch(5, max_subclusters=200)
    sizes = [len(pickle.dumps(model.partial_fit(cloud(8192, 2, seed)))) for seed in range(30)]
    assert max(sizes) < 1.5 * sizes[0]


def test_a_saved_model_goes_on_in_a_new_process(tmp_path):
    X = cloud(20_000, 2)
    model = Birch(4, threshold=1e-9).partial_fit(X[:9000])
    (tmp_path / "model").write_bytes(pickle.dumps((model, X)))
    code = (
        "import pickle; m, X = pickle.load(open('model', 'rb')); before = m.predict(X); "
        "open('model', 'wb').write(pickle.dumps((before, m.partial_fit(X[9000:]))))"
    )
    python("-c", code, cwd=tmp_path)
    before, after = pickle.loads((tmp_path / "model").read_bytes())
    assert_array_equal(before, model.predict(X))
    assert_same_fit(after, model.partial_fit(X[9000:]))


def test_the_global_phase_can_wait_for_the_end_of_a_stream():
    X, truth = six_blobs()
    table, model = pd.DataFrame(X, columns=["a", "b"]), Birch(None, compute_labels=False)
    with pytest.raises(NotFittedError):
        model.partial_fit()
    model.partial_fit(table[:1]).partial_fit(table[1:][["b", "a"]])
    assert not hasattr(model, "labels_")
    assert_same_partition(model.set_params(n_clusters=6).partial_fit().predict(table), truth)


def test_a_bad_batch_loses_nothing():
    model, expected = (Birch().partial_fit(blobs()) for _ in range(2))
    for X, cause in [(blobs(width=3), "3 features"), (blobs() * np.nan, "NaN")]:
        with pytest.raises(ValueError, match=cause):
            model.partial_fit(X)
    assert_same_fit(model.partial_fit(blobs(seed=1)), expected.partial_fit(blobs(seed=1)))


def test_smaller_nodes_can_be_asked_for_in_mid_stream():
    model = Birch(threshold=0).partial_fit(cloud(3000, 2))
    model.set_params(branching_factor=2).partial_fit(cloud(3000, 2, seed=1))
    assert model.tree_.nodes.n[0] == len(model.subclusters_) == 6000


@pytest.mark.parametrize("refine", [0, 1])
def test_outliers_are_set_aside_and_are_noise(refine):
    X, truth = six_blobs()
    strays = np.arange(15) * 2100 + 7
    X[strays] = 1000 * cloud(15, 2, seed=1)
    model = Birch(6, max_subclusters=500, outlier_ratio=0.25, refine=refine).fit(X)
    assert (model.labels_[strays] == -1).all()
    kept = model.labels_ >= 0
    assert kept.mean() > 0.98
    assert_same_partition(model.labels_[kept], truth[kept])
    assert_array_equal(model.predict(X), model.labels_)
    assert model.outliers_.n.max() < 0.25 * 1.1 * model.subclusters_.n.mean()


def test_an_early_outlier_is_taken_back_once_its_group_arrives():
    X = np.vstack([[[50, 50]], cloud(10_000, 2), 50 + cloud(10_000, 2, seed=1)])
    X[1:3000] = X[1:31].repeat(100, axis=0)[1:]
    model = Birch(2, max_subclusters=500, outlier_ratio=0.25)
    assert [50, 50] in model.partial_fit(X[:10_000]).outliers_.mean.tolist()
    assert [50, 50] not in model.partial_fit(X[10_000:]).outliers_.mean.tolist()
    assert model.predict(X[:1]) == 1


def test_rows_beyond_the_radii_are_noise():
    X, truth = six_blobs()
    model = Birch(6, noise_radii=2).fit(X)
    distances = naive.distances(X, model.cluster_centers_).min(axis=1)
    radii = np.sqrt(np.bincount(truth, distances**2) / np.bincount(truth))
    assert_array_equal(model.labels_ == -1, distances > 2 * radii[truth])
    assert_array_equal(model.predict(X), model.labels_)
    assert model.predict([[1e6, 0]]) == -1


def test_condensing_leaves_few_subclusters():
    X, truth = six_blobs()
    model = Birch(6, condense_to=40).fit(X)
    assert 20 <= len(model.subclusters_) <= 40
    assert model.threshold_ > Birch(6).fit(X).threshold_
    assert adjusted_rand_score(model.labels_, truth) > 0.99


def test_the_global_phase_is_ward_on_weighted_subclusters():
    X = cloud(5000, 2)
    model = Birch(7, max_subclusters=100, refine=0).fit(X)
    ward = AgglomerativeClustering(7).fit(model.subcluster_centers_, None, model.subclusters_.n)
    assert_same_partition(model.subcluster_labels_, ward.labels_)
    assert_same_partition(model.subcluster_labels_, model.dendrogram_.cut(n_clusters=7))
    assert_array_equal(model.labels_, model.subcluster_labels_[model.transform(X).argmin(axis=1)])


@pytest.mark.parametrize("method", [6, DIANA(6)])
def test_the_dendrogram_counts_rows_and_not_subclusters(method):
    X, truth = six_blobs(3000)
    model = Birch(method, max_subclusters=100).fit(X)
    assert_array_equal(model.dendrogram_.sizes, model.subclusters_.n)
    assert model.dendrogram_.truncate(6).sizes.sum() == len(truth)
    assert model.dendrogram_.cut(2, min_size=200).max() == 1


def test_there_is_a_dendrogram_only_if_its_leaves_are_the_subclusters():
    assert Birch(1).fit(np.ones((9, 2))).dendrogram_.sizes.tolist() == [9]
    assert Birch(Chameleon(3)).fit(blobs()).dendrogram_ is None


@pytest.mark.parametrize("refine", [0, 1])
def test_copies_in_different_leaves_give_one_true_warning(refine):
    X = cloud(300, 2)[np.random.default_rng(0).integers(300, size=6000)]
    with pytest.warns(UserWarning, match="n_clusters is 900, but X has only 300") as caught:
        model = Birch(900, branching_factor=4, refine=refine).fit(X)
    assert len(model.subclusters_) > 300
    assert len(caught) == 1
    assert_array_equal(np.unique(model.labels_), np.arange(300))


def test_weights_reach_the_global_phase():
    X, weights = np.c_[[0, 2, 4.5]], [1000, 1000, 1]
    for method in (2, KMeans(2, n_init=5, random_state=0)):
        assert_same_partition(Birch(method).fit_predict(X), [0, 0, 1])
        assert_same_partition(Birch(method).fit_predict(X, sample_weight=weights), [0, 1, 1])


def test_any_estimator_can_cluster_the_subclusters():
    X, truth = make_moons(20_000, noise=0.04, random_state=0)
    X[0], truth[0] = 9, -1
    method = DBSCAN(0.1, min_samples=50)
    model = Birch(method).fit(X)
    assert not hasattr(method, "labels_")
    assert model.labels_[0] == -1
    assert adjusted_rand_score(model.labels_, truth) > 0.99
    assert model.dendrogram_ is None
    X, truth = six_blobs(3000)
    for method in (GaussianMixture(6, random_state=0), sklearn.cluster.AgglomerativeClustering(6)):
        assert_same_partition(Birch(method).fit_predict(X), truth)


def test_an_estimator_may_call_everything_noise():
    assert (Birch(DBSCAN(1e-9), refine=2, noise_radii=2).fit_predict(blobs()) == -1).all()


def test_the_parameters_of_the_estimator_can_be_searched():
    model = clone(Birch(KMeans(5))).set_params(n_clusters__n_clusters=3)
    assert model.get_params()["n_clusters__n_clusters"] == 3
    assert len(clone(model).fit(blobs()).cluster_centers_) == 3


def test_each_refinement_pass_is_a_round_of_k_means():
    X = cloud(10_000, 6)
    fits = [Birch(12, max_subclusters=100, refine=passes).fit(X) for passes in (0, 1, 2, 5)]
    costs = [inertia(X, model.labels_) for model in fits]
    assert costs == sorted({*costs}, reverse=True)
    rounds = KMeans(12, init=fits[1].cluster_centers_, max_iter=4, tol=0).fit(X)
    assert_array_equal(fits[3].labels_, rounds.labels_)
    assert_array_equal(fits[3].predict(X), rounds.labels_)


def test_labels_have_no_gaps_where_a_subcluster_is_nearest_to_no_row():
    # The first two rows merge at 0, and then each gets a nearer subcluster.
    X = np.c_[[-1, 1, 1.6, -1.6]]
    model = Birch(3, threshold=1, refine=0).fit(X)
    assert model.subcluster_centers_.ravel().tolist() == [0, 1.6, -1.6]
    assert model.labels_.tolist() == model.predict(X).tolist() == [0, 1, 1, 0]
    assert {*model.set_params(refine=1).fit_predict(X)} == {0, 1, 2}


def test_too_few_subclusters_get_a_warning():
    with pytest.warns(UserWarning, match="only 3 subclusters; lower threshold"):
        assert np.bincount(Birch(5, threshold=1).fit_predict(blobs())).tolist() == [50] * 3
    with pytest.warns(UserWarning, match="only 3 distinct rows"):
        Birch(5).fit(TRIANGLE.repeat(9, axis=0))


def test_sparse_rows_give_the_dense_tree():
    X = cloud(20_000, 6).clip(0)
    dense, sparse = (Birch(max_subclusters=99).fit(rows) for rows in (X, scipy.sparse.csr_array(X)))
    assert_array_equal(sparse.subclusters_.values, dense.subclusters_.values)


def test_sparse_rows_too_wide_for_a_dense_tree_are_refused_before_it_is_begun():
    X = scipy.sparse.eye_array(3, 2**31 - 1, format="csr")
    with pytest.raises(MemoryError, match="the CF-tree, which is dense"):
        Birch().fit(X)


def test_tiny_weights_work_with_diameters():
    X, truth = six_blobs()
    model = Birch(6, criterion="diameter", distance="D3")
    assert_same_partition(model.fit_predict(X, sample_weight=1 / len(X)), truth)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("n_clusters", [KMeans]),
        ("threshold", [np.inf]),
        ("max_subclusters", [1, 5, 2.5, "all"]),
        ("condense_to", [0, 5, "auto"]),
        ("branching_factor", [1, None]),
        ("leaf_size", [1, 2.5]),
        ("distance", ["D5", 2]),
        ("criterion", ["width"]),
        ("outlier_ratio", [-0.1, 2, np.nan, None]),
        ("noise_radii", [0, np.nan, "two"]),
        ("refine", [-1, "all", None]),
        ("merging_refinement", ["yes"]),
    ],
)
def test_a_bad_parameter_is_named(name, values):
    for value in values:
        with pytest.raises((ValueError, TypeError), match=name):
            Birch(**{name: value}).fit(blobs())


def test_the_grid_of_the_paper():
    X = real("shapes/birch1", 2)
    labels = Birch(100).fit_predict(X)
    assert inertia(X, labels) <= inertia(X, KMeans(100, random_state=0).fit_predict(X))
