"""Promises on results: labels, weights, seeds, shifts and degenerate tables."""

import pickle
import re
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils import estimator_checks

from tests.estimators import PROFILES, SUBJECTS
from tests.support import ROOT, answer, assert_same_fit, assert_same_partition

needs = pytest.mark.needs


def test_the_table_names_only_real_classes_and_tests():
    assert {"KMeans", "DBSCAN"} <= set(SUBJECTS)
    assert set(PROFILES) <= set(SUBJECTS)
    source = "".join(path.read_text() for path in (ROOT / "tests/contract").glob("*.py"))
    known = {*re.findall(r"def (test_\w+)", source), *dir(estimator_checks)}
    for profile in PROFILES.values():
        assert set(profile.exceptions) <= known


def test_fit_returns_the_model_and_keeps_its_parameters(subject):
    model = subject.make()
    before = model.get_params()
    assert model.fit(subject.rows()) is model
    assert model.get_params() == before
    assert model.n_features_in_ == 4


@needs("fit_predict")
def test_clear_groups_are_found_and_numbered_without_gaps(subject):
    X = subject.rows()
    labels = subject.make().fit_predict(X)
    assert labels.dtype.kind == "i"
    assert np.bincount(labels).tolist() == [50, 50, 50]
    assert_array_equal(labels, subject.make().fit(X).labels_)


@needs("predict")
@pytest.mark.parametrize("width", [2, 20, 40])
def test_predict_gives_the_fitted_rows_their_labels(subject, width):
    model, X = subject.on_cloud(1500, width)
    assert_array_equal(model.fit(X).predict(X), model.labels_, strict=True)


@needs("predict")
def test_new_rows_join_their_group(subject):
    X = subject.rows(300)
    assert_same_partition(subject.make().fit(X[:200]).predict(X), subject.make().fit_predict(X))


def test_a_row_has_one_answer_in_any_batch(subject):
    model, X = subject.on_cloud(600, 5)
    whole = answer(model.fit(X[:400]), X)
    for size in (1, 7, 16, 17, 65):
        parts = [answer(model, X[at : at + size]) for at in range(0, len(X), size)]
        assert_array_equal(np.concatenate(parts), whole)


def test_answering_changes_nothing(subject):
    model = subject.make().fit(subject.rows())
    before = pickle.dumps(model)
    answer(model, subject.rows(seed=1))
    assert pickle.dumps(model) == before


@needs("predict")
def test_a_far_row_is_noise_or_has_a_fitted_label(subject):
    model = subject.make().fit(subject.rows())
    (label,) = model.predict(subject.rows()[:1] + 1e6)
    assert label in ([-1] if subject.profile.knows_noise else model.labels_)


def test_a_refit_forgets_the_first_fit(subject):
    first, second = subject.rows(), subject.rows(90, 6, seed=1)
    model, fresh = subject.make().fit(first), subject.make().fit(second)
    answer(model, first)
    assert_same_fit(model.fit(second), fresh)
    assert_array_equal(answer(model, second), answer(fresh, second))


def test_the_model_does_not_follow_later_changes_to_its_input(subject):
    X = subject.rows()
    model = subject.make().fit(X)
    X[:] = X[0]
    X = subject.rows()
    assert_array_equal(answer(model, X), answer(subject.make().fit(X), X))


@needs("metric")
def test_parameters_set_after_a_fit_wait_for_the_next(subject):
    model, X = subject.on_cloud(300, 3)
    expected = answer(pickle.loads(pickle.dumps(model)).fit(X), X)
    assert_array_equal(answer(model.fit(X).set_params(metric="cosine"), X), expected)


def assert_weights_act_as_repeats(subject, least):
    model, X = subject.on_cloud(400, 3)
    counts = np.random.default_rng(0).integers(least, 4, len(X))
    start = subject.profile.same_start(X)
    model = subject.make(**start) if start else model
    weighted = answer(model.fit(X, sample_weight=counts), X)
    assert_allclose(weighted, answer(model.fit(X.repeat(counts, axis=0)), X))
    assert not np.array_equal(weighted, answer(model.fit(X), X))


@needs("sample_weight")
def test_integer_weights_are_repeated_rows(subject):
    assert_weights_act_as_repeats(subject, least=1)


@needs("sample_weight")
def test_zero_weight_is_a_dropped_row(subject):
    assert_weights_act_as_repeats(subject, least=0)


@needs("sample_weight")
@pytest.mark.parametrize("ones", [1, [1] * 150, np.ones(150, bool), np.ones(300)[::2]], ids=type)
def test_unit_weights_are_no_weights(subject, ones):
    X = subject.rows()
    start = subject.profile.same_start(X)
    weighted = subject.make(**start).fit(X, sample_weight=ones)
    assert_allclose(answer(weighted, X), answer(subject.make(**start).fit(X), X))


@needs("n_jobs")
@pytest.mark.parametrize("shape", [(30_000, 2), (6000, 5), (3000, 20), (4000, 48)], ids=str)
def test_same_bits_for_any_n_jobs(subject, shape):
    model, X = subject.on_cloud(*shape, n_jobs=1)
    weights = {"sample_weight": 1 + X[:, 0] ** 2} if subject.takes_weights else {}
    model.fit(X, **weights)
    for n_jobs in (2, 7):
        assert_same_fit(subject.on_cloud(*shape, n_jobs=n_jobs)[0].fit(X, **weights), model)


@needs("random_state")
@pytest.mark.parametrize("state", [int, np.int64, np.random.RandomState, np.random.default_rng])
def test_the_seed_decides_the_result(subject, state):
    def fit(seed):
        model, X = subject.on_cloud(400, 3, random_state=state(seed))
        return answer(model.fit(X), X)

    assert_array_equal(fit(1), fit(1))
    assert not np.array_equal(fit(1), fit(2))


@needs("fit_predict")
@pytest.mark.parametrize("width", [1, 2, 5, 20, 40])
def test_a_shift_of_1e9_changes_no_partition(subject, width):
    model, X = subject.on_cloud(2500, width)
    # Rounded as the shift will round them, so that the differences are the same.
    X = (X + 1e9) - 1e9
    assert_same_partition(model.fit_predict(X + 1e9), model.fit_predict(X))


@needs("fit_predict")
def test_copies_of_a_row_share_its_label(subject):
    labels = subject.make().fit_predict(np.tile(subject.rows(), (3, 1))).reshape(3, -1)
    assert (labels == labels[0]).all()
    assert_same_partition(labels[0], subject.make().fit_predict(subject.rows()))


@needs("fit_predict")
@pytest.mark.parametrize("width", [1, 3, 40])
def test_identical_rows_are_one_cluster(subject, width):
    X = subject.rows(width=width)[:1].repeat(200, axis=0)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*distinct")
        model = subject.make().fit(X)
    assert not model.labels_.any()
    assert not model.predict(X).any()


@needs("fit_predict")
@pytest.mark.parametrize("value", [0, 7, -1e15])
def test_constant_columns_change_no_partition(subject, value):
    X = subject.rows()
    padded = np.insert(X, [0, 2], value, axis=1)
    assert_same_partition(subject.make().fit_predict(padded), subject.make().fit_predict(X))


@needs("fit_predict")
def test_one_column(subject):
    labels = subject.make().fit_predict(subject.rows(width=1))
    assert np.bincount(labels[labels >= 0]).tolist() == [50, 50, 50]


@needs("n_clusters")
@pytest.mark.parametrize(("n_rows", "n_clusters"), [(1, 1), (30, 1), (2, 2), (30, 30), (200, 200)])
def test_one_cluster_and_one_for_each_row(subject, n_rows, n_clusters):
    labels = subject.make(n_clusters=n_clusters).fit_predict(subject.rows(n_rows))
    assert np.unique(labels).tolist() == list(range(n_clusters))
