"""Promises on scikit-learn's protocol: pickling, cloning, its checks, and pipelines."""

import copy
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_array_equal
from sklearn.base import ClusterMixin, clone, is_clusterer
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils import estimator_checks

from tests.support import answer, assert_same_fit

needs = pytest.mark.needs

# The checks fit tiny tables of repeated rows, and skip what needs optional libraries.
pytestmark = pytest.mark.filterwarnings(
    "ignore:.*does not inherit from",
    "ignore:.*distinct rows",
    "ignore::sklearn.exceptions.SkipTestWarning",
)


@pytest.mark.parametrize("twin", [lambda model: pickle.loads(pickle.dumps(model)), copy.deepcopy])
def test_a_used_model_can_be_copied(subject, twin):
    X = pd.DataFrame(subject.rows(), columns=list("abcd"))
    model = subject.make().fit(X)
    expected = answer(model, X)
    assert_same_fit(twin(model), model)
    order = "abcd" if hasattr(model, "biclusters_") else "dcba"
    assert_array_equal(answer(twin(model), X[list(order)]), expected)


def test_a_pickle_works_in_a_new_process(subject, tmp_path, in_child):
    X = subject.rows()
    model = subject.make().fit(X)
    (tmp_path / "model").write_bytes(pickle.dumps((model, X)))
    assert in_child("unpickle", tmp_path / "model") == [str(answer(model, X).tolist())]


def test_a_clone_has_the_parameters_and_no_fit(subject):
    model = subject.make().fit(subject.rows())
    assert vars(clone(model)) == vars(subject.make())
    assert is_clusterer(model) == hasattr(model, "fit_predict")


def test_repr_rebuilds_the_model(subject):
    model = subject.make()
    assert vars(eval(repr(model), {subject.cls.__name__: subject.cls})) == vars(model)


def test_check_estimator(subject, monkeypatch):
    model, excused = subject.make(), dict(subject.profile.exceptions)
    if subject.takes("random_state"):
        for kind in ("dense", "sparse"):
            excused[f"check_sample_weight_equivalence_on_{kind}_data"] = "the start is drawn"
    if is_clusterer(model):
        # Without this base, scikit-learn silently leaves out its clustering checks.
        name = subject.cls.__name__
        checked = type(name, (subject.cls, ClusterMixin), {"__module__": __name__})
        monkeypatch.setitem(globals(), name, checked)
        model = checked(**model.get_params())
    results = estimator_checks.check_estimator(model, expected_failed_checks=excused, on_fail=None)
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}
    passed = {r["check_name"] for r in results if r["status"] == "passed"}
    other = "check_transformer_general" if hasattr(model, "transform") else "check_fit_idempotent"
    assert ("check_clustering" if is_clusterer(model) else other) in {*passed, *excused}


@needs("transform")
@pytest.mark.parametrize(
    "check",
    [
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_set_output_transform_polars",
        "check_global_output_transform_pandas",
        "check_global_set_output_transform_polars",
        "check_get_feature_names_out_error",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
    ],
)
def test_checks_that_check_estimator_leaves_out(subject, check):
    getattr(estimator_checks, check)(subject.cls.__name__, subject.make())


@needs("fit_predict")
def test_as_the_last_step_of_a_pipeline(subject):
    X = pd.DataFrame(subject.rows(), columns=list("abcd"))
    pipeline = make_pipeline(StandardScaler(), subject.make()).set_output(transform="pandas")
    labels = pipeline.fit_predict(X)
    assert_array_equal(labels, subject.make().fit_predict(StandardScaler().fit_transform(X)))
    assert_array_equal(pipeline.predict(X), labels)
    assert subject.cls.__name__ in sklearn.utils.estimator_html_repr(pipeline)


def test_a_pipeline_matches_columns_by_name(subject):
    X = pd.DataFrame(subject.rows(), columns=list("abcd"))
    pipeline = make_pipeline(subject.make()).fit(X)
    assert_array_equal(answer(pipeline, X[list("dcba")]), answer(pipeline, X))


@needs("transform")
@pytest.mark.parametrize("library", [pd, pl])
def test_as_a_middle_step_that_gives_frames(subject, library):
    X = pd.DataFrame(subject.rows(), columns=list("abcd"))
    pipeline = make_pipeline(subject.make(), StandardScaler())
    pipeline = clone(pipeline.set_output(transform=library.__name__))
    table = pipeline.fit_transform(X)
    assert isinstance(table, library.DataFrame)
    assert list(table.columns) == pipeline[0].get_feature_names_out().tolist()


@needs("sample_weight")
def test_weights_are_routed_on_request(subject):
    model, X = subject.on_cloud(300, 3)
    weights = np.random.default_rng(0).integers(1, 9, len(X))
    expected = clone(model).fit(X, sample_weight=weights)
    with sklearn.config_context(enable_metadata_routing=True):
        with pytest.raises(UnsetMetadataPassedError):
            make_pipeline(FunctionTransformer(), model).fit(X, sample_weight=weights)
        model.set_fit_request(sample_weight="mass")
        pipeline = clone(make_pipeline(FunctionTransformer(), model))
        assert_same_fit(pipeline.fit(X, mass=weights)[-1], expected)
        if hasattr(model, "fit_predict"):
            assert_array_equal(pipeline.fit_predict(X, mass=weights), expected.labels_)


@needs("score", "n_clusters", "sample_weight")
def test_a_grid_search_with_routed_weights(subject):
    with sklearn.config_context(enable_metadata_routing=True):
        model = subject.make().set_fit_request(sample_weight=True)
        model.set_score_request(sample_weight=True)
        search = GridSearchCV(model, {"n_clusters": [1, 3, 2]}, cv=2, error_score="raise")
        search.fit(subject.rows(), sample_weight=np.linspace(1, 2, 150))
    assert search.best_params_ == {"n_clusters": 3}
