"""KMeans on partitions against KMeans in memory."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import coterie
from coterie import KMeans, _core, _job
from coterie.distributed import Batches
from coterie.distributed._open import open_partitions
from coterie.partitioning import _kmeans_parts
from tests.distributed.splits import any_split, collected, in_batches, in_dask, in_spark


def blobs(n=600, width=3, k=5, seed=0, spread=3):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(k, width))[rng.integers(k, size=n)] * spread + rng.normal(
        size=(n, width)
    )


def assert_same_fit(X, parts, weights=None, **params):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("ignore")
        warnings.filterwarnings("always", "n_clusters is")
        expected = KMeans(len(params["init"]), **params).fit(X, sample_weight=weights)
        in_memory = [str(warning.message) for warning in caught]
        found = KMeans(len(params["init"]), **params).fit(parts, sample_weight=weights)
    assert [str(warning.message) for warning in caught] == 2 * in_memory
    assert found.cluster_centers_.dtype == expected.cluster_centers_.dtype
    np.testing.assert_allclose(found.cluster_centers_, expected.cluster_centers_, 1e-15, 1e-15)
    assert found.n_iter_ == expected.n_iter_
    assert found.inertia_ == pytest.approx(expected.inertia_, rel=1e-12)
    np.testing.assert_array_equal(collected(found.labels_), expected.labels_)
    return found


CASES = {
    "plain": lambda X: (X, {}),
    "float32": lambda X: (X.astype(np.float32), {}),
    "far from the origin": lambda X: (X + 1e9, {"tol": 1e-2}),
    "cosine": lambda X: (X, {"metric": "cosine"}),
    "rounded": lambda X: (np.round(X / 3), {"tol": 0}),
    "cut short": lambda X: (np.asfortranarray(X), {"max_iter": 2}),
    "empty clusters": lambda X: (X, {"init": np.vstack([X[:2], np.full((3, 3), 1e3)])}),
    "wild row": lambda X: (np.vstack([X, [[1e60] * 3]]), {"init": X[[0, 1, 1]], "max_iter": 3}),
    "few distinct rows": lambda X: (X[np.arange(len(X)) % 3], {}),
}


@any_split
@pytest.mark.parametrize("case", CASES)
def test_same_start_gives_the_same_fit(split, case):
    X, params = CASES[case](blobs())
    assert_same_fit(X, split(X), **{"init": X[:5]} | params)


@pytest.mark.parametrize("seed", range(3))
def test_ties_repairs_and_weights_in_tiny_batches(seed):
    rng = np.random.default_rng(seed)
    for _ in range(40):
        n, width, k = rng.integers(8, 30), rng.integers(1, 4), rng.integers(1, 9)
        X = rng.integers(1, 5, (n, width)).astype(rng.choice(["f4", "f8"]))
        weights = np.append(1, rng.choice([0, 0.5, 1, 3], n - 1)) if rng.random() < 0.5 else None
        params = {"tol": rng.choice([0, 1e-4, 0.3]), "max_iter": rng.choice([1, 2, 50])}
        init = rng.integers(-3, 9, (k, width))
        assert_same_fit(X, Batches(X, size=rng.integers(1, 9)), weights, init=init, **params)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_sparse_batches(metric):
    X = scipy.sparse.random(300, 40, density=0.3, format="csr", random_state=0)
    batches = Batches([X[:1], X[1:200], X[200:]])
    assert_same_fit(X, batches, init=X[[0, 1, 2, 2]].toarray(), metric=metric)
    drawn, whole = (KMeans(4, metric=metric, random_state=0).fit(rows) for rows in (batches, X))
    assert drawn.inertia_ < 1.02 * whole.inertia_


def test_threads_change_no_bit():
    X = blobs(60_000, 8)
    one, all_ = (KMeans(5, random_state=0, n_jobs=n).fit(Batches([X])) for n in (1, 4))
    assert one.inertia_ == all_.inertia_
    np.testing.assert_array_equal(one.cluster_centers_, all_.cluster_centers_)
    assert_same_fit(X, Batches([X]), init=X[:5], max_iter=3)


@any_split
@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_starts_do_not_depend_on_the_partitioning(split, init):
    X = blobs()
    model = KMeans(5, init=init, n_init=2, max_iter=2, random_state=1)
    expected = model.fit(Batches(X, size=250)).cluster_centers_
    np.testing.assert_allclose(model.fit(split(X)).cluster_centers_, expected, 1e-14)


def test_rows_are_drawn_by_weight_and_cost():
    X, weights = np.array([[0.0], [1], [2], [3], [9]]), np.array([5.0, 4, 2, 1, 0])
    rows = open_partitions(Batches(X, size=3), weights).numeric()
    draws = _kmeans_parts._Draws(rows, _kmeans_parts._Kernels("euclidean", None), 1, 0)
    for draw, rates in [
        (lambda: draws.by_weight(2), weights),
        (lambda: draws.by_cost(X[:1], 2)[2], weights * X[:, 0] ** 2),
    ]:
        shares = (np.array([draw()[0] for _ in range(600)]) == X.T).mean(axis=0)
        np.testing.assert_allclose(shares, rates / rates.sum(), atol=0.06)
        assert not shares[rates == 0].any()


@pytest.mark.parametrize("width", [2, 20])
def test_inertia_is_about_that_of_kmeans_plus_plus(width):
    X = blobs(4000, width, 20, spread=10)
    found, expected = (
        np.mean([KMeans(20, random_state=seed).fit(rows).inertia_ for seed in range(4)])
        for rows in (in_batches(X), X)
    )
    assert found < 1.03 * expected


def test_rare_far_clusters_on_many_scales_are_found():
    rng = np.random.default_rng(0)
    sizes = [50_000, *[60] * 5]
    X = np.repeat([0, 1e3, 1e5, 1e7, 1e9, 1e11], sizes)[:, None] + rng.normal(size=(sum(sizes), 2))
    model = KMeans(6, max_iter=1, random_state=0).fit(in_batches(X))
    assert sorted(np.bincount(model.labels_)) == sorted(sizes)


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_drawn_starts_with_few_distinct_rows(init):
    X = np.repeat([[0.1], [0.7], [5.3], [99]], [500, 2, 1, 1], axis=0)
    with pytest.warns(UserWarning, match="only 3 distinct rows"):
        model = KMeans(5, init=init).fit(in_batches(X), sample_weight=X[:, 0] < 99)
    assert (sorted(model.cluster_centers_[:, 0]), model.inertia_) == ([0.1, 0.7, 5.3], 0)


def test_passes():
    X = blobs(5000, 8)
    rows = open_partitions(in_batches(X)).numeric()
    start = _kmeans_parts.seeds(rows, 5, 0)
    assert (start.shape, rows.ledger.passes) == ((5, 8), 5)
    assert _kmeans_parts.lloyd(rows, X[:9], 3, 0).n_iter == 3
    assert rows.ledger.passes == 5 + 3 + 1


@any_split
def test_tables_weights_and_score(split):
    table = pd.DataFrame(blobs(), columns=list("abc"))
    weighted, weights = table.assign(w=np.arange(600) % 3), np.arange(600) % 3
    model = KMeans(3, init=table.iloc[:3, ::-1], max_iter=2)
    expected = model.fit(table, sample_weight=weights).inertia_
    assert model.fit(split(weighted), sample_weight="w").inertia_ == pytest.approx(expected)
    assert model.feature_names_in_.tolist() == list("abc")
    assert model.score(split(weighted), sample_weight="w") == pytest.approx(-expected)
    np.testing.assert_array_equal(collected(model.labels_), model.predict(table))


def test_a_fit_is_saved_and_refitted(tmp_path):
    X = blobs()
    model = KMeans(3, random_state=0).fit(X[:50]).fit(in_batches(X))
    coterie.save(model, tmp_path / "model")
    for copy in coterie.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        np.testing.assert_array_equal(copy.predict(X), model.labels_)
    assert len(model.fit(X[:50]).labels_) == 50


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"init": lambda X, k, random_state: X[:k]}, "init is a function"),
        ({"init": np.zeros((3, 3))}, r"init has shape \(3, 3\)"),
        ({"tol": -1}, "tol is -1"),
        ({"n_clusters": 10**9}, "n_samples=600"),
        ({"n_clusters": 601, "init": np.zeros((601, 3))}, "n_samples=600"),
    ],
)
def test_bad_parameters(params, cause):
    with pytest.raises(ValueError, match=cause):
        KMeans(**params).fit(in_batches(blobs()))


def test_bad_data():
    X = blobs()
    with pytest.raises(ValueError, match="only once"):
        KMeans().fit(iter([X]))
    with pytest.raises(ValueError, match="rescale"):
        KMeans().fit(in_batches(X * 1e-200))
    X[400] = 0
    with pytest.raises(ValueError, match="row 400"):
        KMeans(metric="cosine").fit(in_batches(X))
    X[400, 1] = np.nan
    with pytest.raises(ValueError, match="row 400, column 'b'"):
        KMeans().fit(in_batches(pd.DataFrame(X, columns=list("abc"))))


@pytest.mark.parametrize("name", ["MiniBatchKMeans", "BisectingKMeans", "ConstrainedKMeans"])
def test_the_variants_refuse_partitions(name):
    with pytest.raises(TypeError, match="fits on partitions"):
        getattr(coterie, name)(2).fit(in_batches(blobs()))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_notes_change_no_bit_of_a_tally(metric, dtype):
    X, notes = blobs(3000, 33, spread=1).round().astype(dtype), _core.KMeansNotes()
    rng = np.random.default_rng(0)
    # They drift, change in number, leave the box of the rows, and come back.
    drifting = [X[:9] + rng.normal(size=(9, 33)) / 20 for _ in range(4)]
    for centres in *drifting, X[:1], X[[0, 0, 1]], X[:9] * 1e6, X[:9], X[9:18]:
        fresh, noted = (
            _job.run(_core.kmeans_tally, (((X, metric), None, centres, kept), []), 1)
            for kept in (None, notes)
        )
        np.testing.assert_equal(noted, fresh)


def test_on_a_cluster(cluster):
    X = blobs(width=32)
    assert_same_fit(X, in_dask(X), init=X[[0, 1, 1]], max_iter=2)
    model = KMeans(3, max_iter=1, random_state=0)
    assert model.fit(in_dask(X)).inertia_ == pytest.approx(model.fit(in_batches(X)).inertia_)


def test_on_spark(spark):
    X = blobs()
    assert_same_fit(X, in_spark(spark, X), init=X[:3], max_iter=1)
