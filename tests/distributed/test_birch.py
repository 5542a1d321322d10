"""BIRCH on partitions, against the fit in memory."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

import coterie
from coterie import Birch
from coterie.distributed import Batches
from tests.distributed.splits import (
    CUTS,
    any_split,
    collected,
    in_batches,
    in_dask,
    in_spark,
    pieces,
)


def blobs(n=3000):
    rng = np.random.default_rng(0)
    truth = np.sort(rng.integers(4, size=n))
    return 1e9 + 15 * np.eye(4)[truth] + rng.normal(size=(n, 4)), truth


@pytest.mark.parametrize("cuts", CUTS)
@pytest.mark.parametrize(
    "options",
    [{}, {"outlier_ratio": 0.25, "noise_radii": 2}, {"n_clusters": None, "condense_to": 20}],
)
def test_one_stream_gives_the_tree_of_the_fit_in_memory(cuts, options):
    X, _ = blobs(20_000)
    weights = np.arange(len(X)) % 3.0
    options = {"n_clusters": 4, "max_subclusters": 100} | options
    whole = Birch(**options).fit(X, sample_weight=weights)
    model = Birch(**options).fit(iter(pieces(X, cuts)), sample_weight=weights)
    np.testing.assert_array_equal(model.subclusters_.values, whole.subclusters_.values)
    np.testing.assert_array_equal(model.outliers_.values, whole.outliers_.values)
    np.testing.assert_array_equal(model.predict(X), whole.labels_)
    assert not hasattr(model, "labels_")


@any_split
def test_merged_trees_keep_every_row_and_the_budget(split):
    X, truth = blobs()
    model = Birch(4, max_subclusters=60).fit(split(X))
    found = model.subclusters_
    assert 30 <= len(found) <= 60
    assert found.n.sum() == len(X)
    mean = found.n @ (found.mean - 1e9) / len(X)
    np.testing.assert_allclose(mean, (X - 1e9).mean(axis=0), atol=1e-5)
    scatter = found.n @ (found.radius**2 + ((found.mean - 1e9 - mean) ** 2).sum(axis=1))
    assert scatter == pytest.approx(len(X) * (X - 1e9).var(axis=0).sum(), rel=1e-5)
    assert found.radius.max() <= model.threshold_ * (1 + 1e-9)
    assert adjusted_rand_score(truth, collected(model.labels_)) == 1


def test_refinement_reads_the_rows_again():
    X = np.random.default_rng(0).normal(size=(2000, 2))
    model, whole = (Birch(max_subclusters=20, refine=3).fit(rows) for rows in (in_batches(X), X))
    np.testing.assert_allclose(model.cluster_centers_, whole.cluster_centers_, atol=1e-12)
    np.testing.assert_array_equal(model.labels_, whole.labels_)
    assert (model.labels_ != Birch(max_subclusters=20).fit_predict(X)).any()
    with pytest.raises(ValueError, match="refine=3 reads its rows more than once"):
        model.fit(iter([X]))


def test_sparse_batches():
    X = sparse.random(300, 8, density=0.3, format="csr", random_state=0)
    model = Birch().fit(Batches([X[:100], X[100:]]))
    np.testing.assert_array_equal(model.labels_, Birch().fit(X).labels_)


def test_partial_fit_goes_on_and_leaves_no_stale_labels(tmp_path):
    X, _ = blobs(400)
    model = Birch(4).fit(in_dask(X))
    coterie.save(model, tmp_path / "model")
    for copy in (coterie.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.predict(X), collected(model.labels_))
    assert not hasattr(model.partial_fit(), "labels_")
    assert len(model.partial_fit(X[:7]).labels_) == 7
    assert model.subclusters_.n.sum() == 407
    assert not hasattr(Birch(compute_labels=False).fit(in_batches(X)), "labels_")


def test_refusals_use_up_nothing():
    X, _ = blobs(8)
    once = iter([X])
    with pytest.raises(TypeError, match="partial_fit takes one batch"):
        Birch().partial_fit(once)
    with pytest.raises(ValueError, match="fit_predict reads its rows more than once"):
        Birch().fit_predict(once)
    with pytest.raises(ValueError, match="only n_samples=8 rows"):
        Birch(9).fit(once)


def test_on_a_cluster(cluster):
    X, truth = blobs(400)
    assert adjusted_rand_score(truth, collected(Birch(4).fit_predict(in_dask(X)))) == 1


def test_on_spark(spark):
    X, truth = blobs(400)
    table = in_spark(spark, pd.DataFrame(X, columns=list("abcd")))
    assert adjusted_rand_score(truth, collected(Birch(4).fit_predict(table))) == 1
