"""SOM and CURE on partitions, against their fits in memory."""

import contextlib

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import coterie
from coterie import CURE, SOM, _core
from coterie.distributed._open import open_partitions
from coterie.hierarchy import _cure
from tests.distributed.splits import any_split, collected, in_batches, in_dask, in_spark


def blobs(n=3000):
    rng = np.random.default_rng(0)
    return rng.normal(size=(n, 3)) + 7 * np.eye(3)[np.arange(n) * 3 // n]


WEIGHTS = np.arange(3000) % 4 * (np.arange(3000) > 40)
RESULTS = {
    SOM: "units_ hits_ unit_labels_ cluster_centers_ quantization_error_ inertia_",
    CURE: "representatives_ representative_labels_ sample_indices_ outlier_indices_",
}


def som(**options):
    return SOM((3, 4), **{"max_iter": 2, "n_clusters": 3, "random_state": 0} | options)


def cure(**options):
    return CURE(3, **{"sample_size": 200, "random_state": 0} | options)


def assert_same(found, wanted, atol=1e-10):
    for name in RESULTS[type(found)].split():
        assert_allclose(getattr(found, name), getattr(wanted, name), 1e-12, atol, err_msg=name)
    assert_array_equal(collected(found.labels_), wanted.labels_)


@pytest.mark.parametrize("before", [1, 255, 256, 257, 100_003])
def test_a_draw_can_begin_anywhere(before):
    assert_array_equal(_core.lucks(7, before, 9), _core.lucks(7, 0, before + 9)[before:])


@any_split
@pytest.mark.parametrize("make", [som, cure])
def test_the_fit_is_that_in_memory(split, make):
    X = blobs()
    assert_same(make().fit(split(X), None, WEIGHTS), make().fit(X, None, WEIGHTS))


@pytest.mark.parametrize(
    "model",
    [
        som(topology="hexagonal", n_clusters=None),
        som(init="random"),
        som(init=blobs(12)),
        cure(n_partitions=3),
        cure(sample_size=5000),
    ],
)
@pytest.mark.parametrize("n", [5, 1500])
def test_other_options_and_few_rows(model, n, tmp_path):
    X = pd.DataFrame(blobs(n).astype(np.float32), columns=list("abc"))
    wanted = type(model)(**model.get_params()).fit(X)
    assert_same(model.fit(in_batches(X, "many")), wanted, 1e-4)
    coterie.save(model, tmp_path / "model")
    assert_array_equal(coterie.load(tmp_path / "model").predict(X), wanted.labels_)


def test_far_rows_keep_their_digits():
    X = blobs() + 1e9
    assert_allclose(som().fit(in_batches(X, "many")).units_, som().fit(X).units_, 0, 2e-6)


def test_a_random_start_takes_only_rows_of_some_weight():
    X, weights = np.arange(100.0)[:, None], np.arange(100) % 25 == 7
    model = SOM((1, 4), init="random", sigma=1e-3, final_sigma=1e-3, max_iter=1)
    assert sorted(model.fit(in_batches(X), None, weights).units_.ravel()) == [7, 32, 57, 82]


@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize("tails", ["wild", "heavy", "constant"])
def test_the_same_rows_are_wild(weights, tails):
    X = blobs() ** (5 if tails == "heavy" else tails == "wild")
    X[[42, 1701, 2999], 0] = 1e3, 1e12, -3e6
    fits, messages = [], []
    for rows in (in_batches(X, "empty and skewed"), X):
        is_quiet = tails == "constant"
        with contextlib.nullcontext([]) if is_quiet else pytest.warns(match="further out") as said:
            fits.append(som(n_clusters=None).fit(rows, None, weights))
        messages.append([str(warning.message) for warning in said])
    assert messages[0] == messages[1]
    assert_allclose(fits[0].units_, fits[1].units_, 1e-9, 1e-9 * abs(fits[1].units_).max())
    assert_allclose(fits[0].inertia_, fits[1].inertia_)


@any_split
def test_a_maps_answers(split):
    X = blobs()
    model = som().fit(X)
    for answer in (model.transform, model.best_units):
        assert_array_equal(collected(answer(split(X))), answer(X))
    for error in (model.quantization_error, model.topographic_error):
        assert_allclose(error(split(X), WEIGHTS), error(X, WEIGHTS))


def test_a_sample_without_distinct_rows_grows_up_to_its_bound(monkeypatch):
    X = np.zeros((3000, 1))
    X[[1000, 2000], 0] = 5, 9
    assert_same(cure(sample_size=10).fit(in_batches(X)), cure(sample_size=10).fit(X))
    monkeypatch.setattr(_cure, "_MOST_GROWN_VALUES", 100)
    with pytest.warns(match="n_clusters is 3"):
        assert len(cure(sample_size=10).fit(in_batches(X)).sample_indices_) == 40


@pytest.mark.parametrize(("model", "passes"), [(som(), 5), (som(init="random"), 6), (cure(), 2)])
def test_passes(model, passes):
    model._fit_parts(data := open_partitions(in_batches(blobs())))
    assert data.ledger.passes == passes


def test_refusals():
    X = blobs()
    for model in (som(method="online"), cure(sample_size=None), cure(sample_size=2)):
        with pytest.raises(ValueError, match=r"method='batch'|sample_size"):
            model.fit(lambda: pytest.fail("X was read"))
    with pytest.raises(ValueError, match="n_clusters is 3; it must be from 1 to"):
        cure().fit(in_batches(X[:2]))
    for model in (som(), cure()):
        with pytest.raises(ValueError, match="can be read only once"):
            model.fit(iter([X]))
        with pytest.raises(ValueError, match="sample_weight"):
            model.fit(in_batches(X), None, WEIGHTS - 1)
        with pytest.raises(ValueError, match="row 2000"):
            model.fit(in_batches(np.where(X[2000, 1] == X, np.nan, X)))


@pytest.mark.parametrize("make", [som, cure])
def test_on_workers(cluster, make):
    X = blobs()
    assert_same(make().fit(in_dask(X)), make().fit(X))


@pytest.mark.parametrize("make", [lambda: som(max_iter=1), cure], ids=["som", "cure"])
def test_on_spark(spark, make):
    X = blobs()
    assert_same(make().fit(in_spark(spark, X)), make().fit(X))
