"""What every estimator does with partitions: it predicts on them, and fits or refuses."""

import pickle
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import coterie
from tests.distributed.splits import collected, in_batches, in_dask, in_spark
from tests.estimators import SUBJECTS, blobs
from tests.support import answer, assert_same_partition

ON_ALL = {"KMeans", "KModes", "KPrototypes", "GaussianMixture", "SOM", "Birch"} | {
    "STING",
    "WaveCluster",
    "CLARA",
    "CURE",
}
ROW_METHODS = ("predict", "predict_proba", "score_samples", "density", "transform")


def assert_answers_alike(model, X, partitioned):
    for method in filter(callable, (getattr(model, name, None) for name in ROW_METHODS)):
        assert_allclose(collected(method(partitioned)), method(X), rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("split", [in_batches, in_dask])
def test_any_fitted_model_answers_on_partitions(subject, split):
    X = subject.rows()
    assert_answers_alike(subject.make().fit(X), X, split(X, "empty and skewed"))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_answers_have_the_type_that_they_have_in_memory(subject, dtype):
    X = subject.rows().astype(dtype)
    model = subject.make().fit(X)
    for method in filter(callable, (getattr(model, name, None) for name in ROW_METHODS)):
        assert method(in_batches(X)).dtype == method(X).dtype, method.__name__


def test_a_model_works_when_its_arrays_arrive_misaligned(subject):
    X, buffers = subject.rows(), []
    model = subject.make().fit(X)
    message = pickle.dumps(model, 5, buffer_callback=buffers.append)
    shifted = [memoryview(b"." + bytes(buffer.raw()))[1:] for buffer in buffers]
    assert_array_equal(answer(pickle.loads(message, buffers=shifted), X), answer(model, X))


def test_any_fitted_model_answers_in_worker_processes(cluster):
    for subject in SUBJECTS.values():
        if hasattr(subject.cls, "predict"):
            X = subject.rows()
            model = subject.make().fit(X)
            assert_array_equal(collected(model.predict(in_dask(X))), model.predict(X))


@pytest.mark.parametrize("name", ["HDBSCAN", "COBWEB"])
def test_models_with_native_parts_answer_on_spark(name, spark):
    X = SUBJECTS[name].rows()
    model = SUBJECTS[name].make().fit(X)
    assert_array_equal(collected(model.predict(in_spark(spark, X, "whole"))), model.predict(X))


def unreadable():
    raise AssertionError("the rows were read")


@pytest.mark.parametrize("name", sorted(SUBJECTS.keys() - ON_ALL - {"DBSCAN"}))
def test_other_methods_refuse_without_reading_and_name_those_that_fit(name):
    import dask
    import dask.array as da

    lazy = da.from_delayed(dask.delayed(unreadable)(), (150, 4), float)
    for X, names in [(unreadable, ON_ALL), (lazy, ON_ALL | {"DBSCAN"})]:
        with pytest.raises(TypeError, match="needs all of it in memory") as refusal:
            SUBJECTS[name].make().fit(X)
        assert set(re.findall(r"\w+", str(refusal.value))) & SUBJECTS.keys() == names


@pytest.mark.parametrize(
    "call",
    [
        coterie.cluster,
        coterie.choose_k,
        coterie.distance.pdist,
        coterie.distance.pairwise,
        coterie.hierarchy.linkage,
        lambda X: coterie.hierarchy.linkage(X[:, 0]),
        lambda X: coterie.describe(X, np.arange(150) % 2),
        lambda X: coterie.metrics.silhouette_score(X, np.arange(150) % 2),
        lambda X: coterie.metrics.adjusted_rand_score(X[:, 0], np.arange(150)),
        lambda X: coterie.KMeans(2).fit(blobs(), sample_weight=X[:, 0]),
    ],
)
def test_no_function_collects_partitions(call):
    with pytest.raises(TypeError, match="is a Dask collection"):
        call(in_dask(blobs()))


@pytest.mark.parametrize("name", sorted(ON_ALL))
class TestAFitOnPartitions:
    def test_has_lazy_labels_that_a_refit_replaces(self, name):
        X = SUBJECTS[name].rows()
        model = SUBJECTS[name].make().fit(X[:100]).fit(in_dask(X))
        lazy, expected = model.labels_, model.predict(X)
        assert lazy.chunks == in_dask(X).chunks[:1]
        assert len(model.fit(X[50:]).labels_) == 100
        assert_array_equal(lazy.compute(), expected)

    def test_finds_the_groups_that_a_fit_in_memory_finds(self, name):
        X = SUBJECTS[name].rows()
        found = SUBJECTS[name].make().fit_predict(in_batches(X, "empty and skewed"))
        assert_same_partition(found, SUBJECTS[name].make().fit_predict(X))

    def test_is_saved_and_pickled_without_its_rows(self, name, tmp_path):
        X = SUBJECTS[name].rows()
        model = SUBJECTS[name].make().fit(lambda: iter([X[:70], X[70:]]))
        coterie.save(model, tmp_path / "model")
        for copy in coterie.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
            assert_array_equal(copy.predict(X), model.labels_)
            with pytest.raises(AttributeError, match="use predict"):
                _ = copy.labels_

    def test_that_fails_leaves_the_model_as_it_was(self, name):
        X = SUBJECTS[name].rows()
        model = SUBJECTS[name].make().fit(X)
        before, broken = model.labels_, X.copy()
        broken[140, 1] = np.inf
        # To KModes, infinity is a level like any other.
        rest, cause = (
            (X[:, :2], "2 columns") if name == "KModes" else (broken[100:], "row 140, col")
        )
        with pytest.raises(ValueError, match=cause):
            model.fit(coterie.distributed.Batches([X[:100], rest]))
        assert model.labels_ is before
