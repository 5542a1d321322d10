"""GaussianMixture on partitions, against its fit in memory."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import coterie
from coterie import GaussianMixture
from coterie.distributed import Batches
from coterie.distributed._open import open_partitions
from coterie.distributed._sample import sample, weighted_sample
from coterie.model import _gaussian_parts
from coterie.model._gaussian_start import METHODS
from coterie.model._gaussians import FORMS
from tests.distributed.splits import any_split, collected, in_batches, in_dask, in_spark

pytestmark = pytest.mark.filterwarnings("ignore:the best run did not converge")


def blobs(n=400, blanks=0.0):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 3)) + 6 * np.eye(3)[np.arange(n) * 3 // n]
    return np.where(rng.random(X.shape) < blanks, np.nan, X)


def given(form="full", offset=0, unit=1):
    spread = {"full": [np.eye(3)] * 3, "tied": np.eye(3), "diag": np.ones((3, 3))}
    return {
        "covariance_type": form,
        "weights_init": [0.2, 0.3, 0.5],
        "means_init": 4 * unit * np.eye(3) + offset,
        "precisions_init": np.array(spread.get(form, np.ones(3))) / unit**2,
    }


def assert_same(found, wanted, rtol=1e-9):
    for name in ("weights_", "means_", "covariances_", "lower_bounds_"):
        value = getattr(wanted, name)
        assert_allclose(getattr(found, name), value, rtol, rtol * np.abs(value).max(), err_msg=name)


@pytest.fixture
def small_sample(monkeypatch):
    monkeypatch.setattr(_gaussian_parts, "_SAMPLE_ROWS", 256)


@any_split
@pytest.mark.parametrize("form", FORMS)
def test_a_given_start_leads_to_the_fit_in_memory(split, form):
    X = pd.DataFrame(blobs(blanks=0.1), columns=list("abc"))
    X.iloc[:110, 2] = np.nan
    weights = np.arange(400) % 3 * (np.arange(400) > 30)
    model = GaussianMixture(3, max_iter=2, **given(form))
    wanted = pickle.loads(pickle.dumps(model)).fit(X, sample_weight=weights)
    assert_same(model.fit(split(X.assign(w=weights)), sample_weight="w"), wanted)
    assert_array_equal(collected(model.labels_), wanted.labels_)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("blanks", [0, 0.1])
def test_rows_that_fit_in_the_sample_start_as_in_memory(method, blanks):
    X = blobs(blanks=blanks)
    options = {"init_params": method, "n_init": 2, "max_iter": 3, "random_state": 1}
    found = GaussianMixture(3, **options).fit(in_batches(X, "empty and skewed"))
    assert_same(found, GaussianMixture(3, **options).fit(X))


@pytest.mark.parametrize("method", METHODS)
def test_a_sampled_start_does_not_depend_on_the_split(small_sample, method):
    X = blobs(2000, 0.05)
    first, second = (
        GaussianMixture(3, init_params=method, max_iter=2, random_state=0).fit(in_batches(X, cuts))
        for cuts in ("whole", "empty and skewed")
    )
    assert_same(first, second)


def test_a_cluster_far_rarer_than_the_sample_is_found(small_sample):
    X = blobs(30_000)
    X[7000:7004] += 3000
    model = GaussianMixture(4, random_state=0).fit(in_batches(X))
    assert_allclose(np.sort(model.weights_) * len(X), [4, 9996, 10_000, 10_000], rtol=0.01)


def test_a_rare_cluster_that_the_pilot_meets_is_in_the_sample():
    X = blobs(200_000)
    drawn = sample(open_partitions(Batches(X)), 4100, 0).indices
    X[[drawn[0], *drawn[-2:]]] += 3000
    kept = _gaussian_parts.PartRows(open_partitions(Batches(X)), (3, None), None)
    kept.plan(4, 3)
    assert (kept.for_start().values[:, 0] > 2000).sum() == 3


def test_a_weighted_sample_is_unbiased():
    X = np.arange(1.0, 201)[:, None]
    data = open_partitions(Batches(X), X[:, 0] % 3)
    draws = (weighted_sample(data, 20, seed, lambda x, _: x[:, 0] ** 0.5) for seed in range(300))
    totals = [weights @ rows[:, 0] for rows, weights in draws]
    assert_allclose(np.mean(totals), X[:, 0] % 3 @ X[:, 0], rtol=0.04)


def test_a_column_whose_values_the_sample_misses(small_sample):
    X = blobs(5000)
    X[1:, 2] = np.nan
    assert_allclose(GaussianMixture(2).fit(in_batches(X)).means_[:, 2], X[0, 2])
    X[0, 2] = np.nan
    with pytest.raises(ValueError, match="column 2 of X holds only blanks"):
        GaussianMixture(2).fit(in_batches(X))


def test_far_rows_keep_their_digits():
    X, start = blobs() + 1e9, given(offset=1e9)
    found = GaussianMixture(3, **start).fit(in_batches(X, "many"))
    assert_allclose(found.covariances_, GaussianMixture(3, **start).fit(X).covariances_, atol=1e-7)


def test_the_ridge_of_small_units_ignores_a_wild_value(small_sample):
    X, start = blobs(3000) * 1e-6, given("diag", unit=1e-6)
    X[5, 0], start["means_init"][2], start["precisions_init"][2] = 1, [1, 0, 0], 1
    found = GaussianMixture(3, max_iter=3, **start).fit(in_batches(X))
    wanted = GaussianMixture(3, max_iter=3, **start).fit(X)
    assert_allclose(found.covariances_, wanted.covariances_, rtol=1e-8)


@pytest.mark.parametrize(("n", "start", "extra"), [(900, given(), 0), (200, {}, 2), (900, {}, 3)])
def test_passes(small_sample, n, start, extra):
    data, model = open_partitions(in_batches(blobs(n))), GaussianMixture(3, random_state=0, **start)
    model._fit_parts(data)
    assert data.ledger.passes == model.n_iter_ + extra


def test_a_warm_start_crosses_between_memory_and_partitions(tmp_path):
    X = pd.DataFrame(blobs().astype(np.float32), columns=list("abc"))
    model = GaussianMixture(3, max_iter=1, warm_start=True, **given()).fit(X)
    model.fit(in_batches(X[["c", "a", "b"]]))
    coterie.save(model, tmp_path / "model")
    for copy in (coterie.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert not hasattr(copy, "labels_")
        assert_array_equal(copy.predict(X), model.labels_)
    wanted = GaussianMixture(3, max_iter=3, tol=0, **given()).fit(X)
    assert_allclose(model.fit(X).means_, wanted.means_, atol=1e-5)
    assert "_fitted_on" not in vars(model)


@any_split
def test_answers_and_scores(split):
    X, weights = blobs(blanks=0.1), np.arange(400) % 3
    model = GaussianMixture(3, random_state=0).fit(X)
    for name in ("predict_proba", "score_samples"):
        answer = getattr(model, name)
        assert_allclose(collected(answer(split(X))), answer(X), atol=1e-12)
    for score in (model.score, model.bic, model.aic):
        assert_allclose(score(split(X), sample_weight=weights), score(X, sample_weight=weights))


def test_refusals(small_sample):
    X = blobs(900)
    with pytest.raises(ValueError, match="can be read only once"):
        GaussianMixture().fit(iter([X]))
    for start in ({}, given()):
        with pytest.raises(ValueError, match="n_components is 3, but X has only 2"):
            GaussianMixture(3, **start).fit(in_batches(X[:2]))
    with pytest.raises(ValueError, match="sample_weight"):
        GaussianMixture().fit(in_batches(X), sample_weight=np.arange(900) - 1)
    X[700, 1] = np.inf
    with pytest.raises(ValueError, match="row 700"):
        GaussianMixture().fit(in_batches(X))


def check_engine(X, data):
    found, wanted = (GaussianMixture(3, max_iter=2, random_state=0).fit(rows) for rows in (data, X))
    assert_same(found, wanted)
    assert_allclose(collected(found.predict_proba(data)), wanted.predict_proba(X), atol=1e-9)


def test_on_workers(cluster, small_sample):
    X = blobs(200)
    check_engine(X, in_dask(X))


def test_on_spark(spark):
    X = blobs(200)
    check_engine(X, in_spark(spark, X))
